"""A geometry refined on a calibrant's frame. We find the control points, and pyFAI refines."""

from dataclasses import dataclass

import numpy as np

from ..._errors import InputError
from .._geometry import Geometry
from .._matrix import private_copy
from .._pixels import as_mask
from ._calibrants import Calibrant, all_spacings_of, name_of, usable_counts
from ._check import Trial, check_calibration
from ._rings import STEPS_A_PIXEL, Polar, centre_of_symmetry, ring_windows, top_of_arc

SECTORS = 48
RINGS_BY_ROUND = (3, 6, 12, 24, 24)
"""The inner rings are far apart, so they find the way for the outer ones."""
LEAST_POINTS = 12
LEAST_CONTRAST = 8.0
"""How many times a ring must exceed the differences between sectors beside it."""
MOST_DEVIATIONS = 4.0
"""A control point further off than this is a spot or a neighbouring ring."""
RINGS_FOR_WAVELENGTH = 4
WRONG_WAVELENGTH = 0.01
BETTER_FIT = 0.7
"""A wavelength that moves by more than that share, and shrinks the scatter so, was wrong."""


@dataclass(frozen=True, eq=False)
class Refined:
    """A geometry that fits its calibrant's frame."""

    geometry: Geometry
    rings: int
    points: int
    """The places on those rings that it was refined on."""
    scatter: float
    """Their root-mean-square distance from where it puts them, in pixels."""


def refine_geometry(
    frame: np.ndarray,
    ai: Geometry,
    calibrant: Calibrant,
    *,
    mask: np.ndarray | None = None,
    dark: np.ndarray | None = None,
    wavelength: bool = False,
) -> Refined:
    """Refine the distance, the beam's place and the two tilts on a calibrant's rings.

    Parameters
    ----------
    frame
        The calibrant's image.
    ai
        pyFAI's integrator to start from, which is left as it is. Its detector must be right;
        its distance and centre may be rough.
    calibrant
        A name that pyFAI knows, or d-spacings in Å.
    mask, dark
        The mask is non-zero where masked.
    wavelength
        Whether to refine that too, which only rings at wide angles tell from the distance.
        It is refined anyway if they show it to be over 1% off.

    Raises
    ------
    InputError
        If no refined geometry fits, with the likely cause.
    """
    spacings = all_spacings_of(calibrant)
    counts = usable_counts(frame, None, dark)
    if mask is not None:  # One that hides most of the frame is doubted only if no geometry fits.
        counts[as_mask(mask, counts.shape, "masked")] = np.nan
    start = private_copy(ai, counts.shape)
    trial = Trial(start, counts)
    # With another distance, one cubic calibrant passes for another.
    mistaken = trial.other_calibrants() if not trial.fit(spacings).sound else []
    for recentre in () if mistaken else (False, True):
        rough = _recentred(start, counts, spacings) if recentre else start
        refined = _refine(rough, counts, spacings, wavelength)
        if refined and Trial(refined.geometry, counts).fit(spacings).sound:
            return refined
    cause = check_calibration(frame, ai, calibrant, mask, dark)
    if cause.sound:
        raise InputError(
            f"the rings of {name_of(calibrant)} are too weak to refine on; count longer"
        )
    raise InputError(cause.message.replace("calibrate again", "start from a closer geometry"))


def _recentred(ai: Geometry, counts: np.ndarray, spacings: np.ndarray) -> Geometry:
    """An untilted geometry with the rings' own centre, at the distance that suits them best."""
    rough = private_copy(ai, counts.shape)
    centre = centre_of_symmetry(counts)
    if centre is not None:
        along, across, _ = rough.detector.calc_cartesian_positions(*centre.reshape(2, 1))
        rough.poni1 = along.item()
        rough.poni2 = across.item()
        rough.rot1 = rough.rot2 = 0.0
    rough.dist *= Trial(rough, counts).brightest(spacings, "distance")
    return rough


def _refine(
    ai: Geometry, counts: np.ndarray, spacings: np.ndarray, wavelength: bool
) -> Refined | None:
    refined = None
    for rings in RINGS_BY_ROUND:
        points = _control_points(ai, counts, spacings, rings)
        if len(points) < LEAST_POINTS or np.ptp(points[:, 2]) == 0:
            continue
        refined = _fit(private_copy(ai, counts.shape), points, spacings, wavelength=False)
        if np.unique(points[:, 2]).size >= RINGS_FOR_WAVELENGTH:
            # At small angles the distance makes up for a wrong wavelength, but not further out.
            free = _fit(private_copy(refined.geometry, counts.shape), points, spacings, True)
            moved = abs(free.geometry.wavelength / ai.wavelength - 1) > WRONG_WAVELENGTH
            wavelength = wavelength or (moved and free.scatter < BETTER_FIT * refined.scatter)
            refined = free if wavelength else refined
        ai = refined.geometry
    return refined


def _fit(ai: Geometry, points: np.ndarray, spacings: np.ndarray, wavelength: bool) -> Refined:
    """Have pyFAI move `ai` to fit the points, less those that stay far off."""
    from pyFAI.calibrant import Calibrant as Rings
    from pyFAI.geometryRefinement import GeometryRefinement

    pixel = min(ai.detector.pixel1, ai.detector.pixel2)
    # Weights that make the misfit one of pixels, for the optimiser's tolerance is absolute.
    weights = np.full(len(points), ai.dist / pixel / np.sqrt(len(points)))
    points = np.column_stack([points, weights])
    fit = GeometryRefinement(
        points,
        calibrant=Rings(dspacing=spacings.tolist(), wavelength=ai.wavelength),
        detector=ai.detector,
        **{name: getattr(ai, name) for name in GeometryRefinement.PARAM_ORDER},
    )
    fit.auto_gc = False
    fit.parallax = ai.parallax
    fit.wavelength_min = ai.wavelength / 1.5
    fit.wavelength_max = min(ai.wavelength * 1.5, 1.99e-10 * spacings[int(points[:, 2].max())])
    misses = np.empty(0)
    for _ in range(3):
        fit.refine3(maxiter=100, fix=["rot3"] if wavelength else ["rot3", "wavelength"])
        rows, columns, numbers, _ = points.T
        misses = (fit.tth(rows, columns) - fit.calc_2th(numbers)) * fit.dist / pixel
        kept = np.abs(misses) < MOST_DEVIATIONS * 1.4826 * np.median(np.abs(misses)) + 0.01
        fit.data = points = points[kept]
        misses = misses[kept]
    for name in GeometryRefinement.PARAM_ORDER:
        setattr(ai, name, float(getattr(fit, name)))
    scatter = float(np.sqrt(np.mean(misses**2)))
    return Refined(ai, np.unique(points[:, 2]).size, len(misses), scatter)


def _control_points(
    ai: Geometry, counts: np.ndarray, spacings: np.ndarray, rings: int
) -> np.ndarray:
    """Return the row, the column and the ring's number of each clear arc's middle."""
    polar = Polar(ai, counts.shape, SECTORS)
    cake = polar.cake(counts)
    sines = ai.wavelength * 1e10 / (2 * spacings)
    expected = 2 * np.arcsin(sines[sines < 1]) / polar.step
    found = []
    for ring, start, stop in ring_windows(expected, cake.shape[1]):
        if len({point[2] for point in found}) == rings:
            break
        arcs = cake[:, start:stop]
        whole = np.flatnonzero(np.isfinite(arcs).all(axis=1))
        if whole.size < 2:
            continue
        noise = np.median(np.abs(np.diff(arcs[whole][:, [0, -1]], axis=0)))
        for sector in whole:
            centre, width = top_of_arc(arcs[sector])
            if width > STEPS_A_PIXEL / 2 and np.ptp(arcs[sector]) > LEAST_CONTRAST * noise:
                found.append((sector, start + centre, ring))
    if not found:
        return np.empty((0, 3))
    sectors, steps, numbers = np.array(found).T
    rows, columns = polar.pixel_in(sectors.astype(int), np.rint(steps).astype(int))
    # From a pixel near each point, along the gradient of 2θ to the point itself.
    slopes = [
        ai.tth(rows + down, columns + right) - ai.tth(rows - down, columns - right)
        for down, right in [(0.5, 0.0), (0.0, 0.5)]
    ]
    move = (steps * polar.step - ai.tth(rows, columns)) / (slopes[0] ** 2 + slopes[1] ** 2)
    points = np.column_stack([rows + move * slopes[0], columns + move * slopes[1], numbers])
    return points[np.isfinite(points).all(axis=1)]
