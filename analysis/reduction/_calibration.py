"""Whether a calibrant's frame fits a geometry, and if not, why."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._errors import InputError
from ._geometry import Geometry
from ._matrix import private_copy
from ._pixels import MAX_MASKED, as_image, valid_range
from ._rings import RINGS, Polar, RingFit, centre_of_symmetry, fit_rings, ring_contrast

SOUND_SHARE = 0.7
COMMON_CALIBRANTS = ("Ni", "CeO2", "LaB6", "Si", "Cr2O3", "alpha_Al2O3", "Au")
_TURNS = {
    "flipped upside down": np.flipud,
    "flipped left to right": np.fliplr,
    "flipped both ways": np.flip,
    "transposed": np.transpose,
    "turned a quarter": np.rot90,
    "turned three quarters": lambda image: np.rot90(image, -1),
}


@dataclass(frozen=True)
class CalibrationCheck:
    """The verdict on a calibration."""

    sound: bool
    message: str
    """One sentence: how well the rings fit, or the likely cause and its cure."""


def check_calibration(
    frame: np.ndarray,
    ai: Geometry,
    calibrant: str | Sequence[float],
    mask: np.ndarray | None = None,
    dark: np.ndarray | None = None,
) -> CalibrationCheck:
    """Test that the rings of a calibrant, a pyFAI name or d-spacings in Å, are where `ai` says."""
    spacings = _spacings(calibrant)
    name = calibrant if isinstance(calibrant, str) else "the calibrant"
    rows, columns = np.atleast_2d(frame).shape[-2:]
    try:
        ai = private_copy(ai, (rows, columns))
        counts = _counts(frame, (rows, columns), "frame")
        if dark is not None:
            counts -= _counts(dark, counts.shape, "dark")
        masked = np.zeros(counts.shape, bool)
        if mask is not None:
            masked = as_image(mask, counts.shape, "mask") != 0
    except InputError as error:
        return CalibrationCheck(False, str(error))
    if masked.mean() > MAX_MASKED:
        return CalibrationCheck(
            False,
            f"the mask hides {masked.mean():.0%} of the frame, so it is probably inverted; "
            "non-zero must mean masked, or set mask_nonzero to 'kept'",
        )
    counts[masked] = np.nan
    trial = _Trial(ai, counts)
    fit = trial.fit(spacings)
    if _is_sound(fit):
        return CalibrationCheck(
            True, f"{fit.rings} rings of {name} fit the geometry, to {fit.offset:.2f} pixels"
        )
    cause = (
        trial.turned(spacings)
        or trial.scaled(spacings)
        or trial.off_centre(spacings)
        or "no flip, wavelength or distance explains it; check the sample and the shutter, "
        "then calibrate the beam centre and the tilt again"
    )
    return CalibrationCheck(False, f"the rings of {name} do not fit the geometry: {cause}")


def _is_sound(fit: RingFit) -> bool:
    return fit.share >= SOUND_SHARE and fit.rings >= 2


def _counts(image: np.ndarray, shape: tuple[int, int], what: str) -> np.ndarray:
    image = as_image(image, shape, what)
    low, high = valid_range(image, None)
    return np.where((image >= low) & (image < high), image, np.nan)


def _spacings(calibrant: str | Sequence[float]) -> np.ndarray:
    from pyFAI.calibrant import CALIBRANT_FACTORY

    if isinstance(calibrant, str):
        known = {name.lower(): name for name in CALIBRANT_FACTORY.keys()}  # noqa: SIM118
        known["al2o3"] = "alpha_Al2O3"
        name = known.get(calibrant.lower().removesuffix(".d"))
        if name is None:
            examples = ", ".join(COMMON_CALIBRANTS)
            raise InputError(f"pyFAI knows no calibrant {calibrant!r}; use one such as {examples}")
        calibrant = CALIBRANT_FACTORY(name).dspacing
    spacings = np.unique(np.array(calibrant, float))[::-1]
    if spacings.size < 2 or not (spacings > 0).all():
        raise InputError("the calibrant needs at least two d-spacings; give them in Å")
    return spacings


class _Trial:
    """One frame, tried against the geometry and against likely mistakes in it."""

    def __init__(self, ai: Geometry, counts: np.ndarray) -> None:
        self._polar, self._counts = Polar(ai, counts.shape), counts
        self._cake = self._polar.cake(counts)
        self._wavelength, self._distance = ai.wavelength * 1e10, ai.dist * 1e3

    def _positions(
        self, spacings: np.ndarray, wavelength: float = 1.0, distance: float = 1.0
    ) -> np.ndarray:
        """Where the rings appear, if the true wavelength and distance are these multiples."""
        sine = self._wavelength * wavelength / (2 * spacings)
        angle = 2 * np.arcsin(sine[sine < 1])
        return np.arctan2(distance * np.sin(angle), np.cos(angle)) / self._polar.step

    def fit(self, spacings: np.ndarray, **multiples: float) -> RingFit:
        # Another distance also moves the beam on a tilted detector, so a trial gets more room.
        tolerance = 2.0 if multiples else 1.0
        return fit_rings(self._cake, self._positions(spacings, **multiples), tolerance)

    def turned(self, spacings: np.ndarray) -> str | None:
        for how, turn in _TURNS.items():
            image = turn(self._counts)
            if image.shape == self._counts.shape and _is_sound(
                fit_rings(self._polar.cake(image), self._positions(spacings))
            ):
                return (
                    f"they fit with the frame {how}; set the PONI's orientation, or calibrate again"
                )
        return None

    def scaled(self, spacings: np.ndarray) -> str | None:
        """Another wavelength, distance or calibrant. At small angles these can look alike."""
        cures = [
            (self.fit(_spacings(name)), f"{name} as the calibrant") for name in COMMON_CALIBRANTS
        ]
        for what, now, unit in (
            ("wavelength", self._wavelength, "Å"),
            ("distance", self._distance, "mm"),
        ):
            multiple, fit = self._best_multiple(spacings, what)
            cures.append((fit, f"a {what} of {now * multiple:.4g} {unit} instead of {now:.4g}"))
        sound = sorted((fit.offset, text) for fit, text in cures if _is_sound(fit))
        likely = [text for offset, text in sound if offset < 2 * sound[0][0] + 0.05]
        if not likely:
            return None
        return f"they fit with {', or with '.join(likely)}; correct that, or calibrate again"

    def off_centre(self, spacings: np.ndarray) -> str | None:
        centre = centre_of_symmetry(self._counts)
        if centre is None:
            return None
        shift = np.rint(self._polar.beam - centre).astype(int)
        if np.hypot(*shift) < 2:
            return None
        cause = f"their centre is {np.hypot(*shift):.0f} pixels from where it puts the beam"
        centred = self._polar.cake(np.roll(self._counts, shift, (0, 1)))
        size = self._brightest(centred, spacings, "distance")
        if fit_rings(centred, self._positions(spacings, distance=size), 3.0).share < 0.5:
            return None
        if abs(size - 1) > 0.02:
            cause += (
                f", and they are {abs(size - 1):.0%} too {'large' if size > 1 else 'small'} "
                "for its wavelength and distance"
            )
        return f"{cause}; calibrate again"

    def _brightest(self, cake: np.ndarray, spacings: np.ndarray, what: str) -> float:
        """The multiple of the wavelength or distance that best puts the rings on peaks."""
        contrast = ring_contrast(cake)
        steps = np.arange(contrast.size, dtype=float)

        def brightness(multiple: float) -> float:
            positions = self._positions(spacings[:RINGS], **{what: multiple})
            return np.interp(positions, steps, contrast, right=0).sum()

        return max(np.geomspace(0.2, 5, 5001).tolist(), key=brightness)

    def _best_multiple(self, spacings: np.ndarray, what: str) -> tuple[float, RingFit]:
        rough = self._brightest(self._cake, spacings, what)
        nearby = (rough * np.linspace(0.998, 1.002, 17)).tolist()
        fits = [(multiple, self.fit(spacings, **{what: multiple})) for multiple in nearby]
        return min(fits, key=lambda pair: pair[1].offset)
