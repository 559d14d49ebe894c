"""pyFAI's integration matrix, repacked so that a pixel costs the same at any bin count."""

import copy
from typing import NamedTuple

import numpy as np

from .._errors import InputError
from ._geometry import Geometry, check_geometry
from ._kernel import sum_responses
from ._settings import MAX_BINS, IntegrationSettings

MAX_WEIGHTS = 600_000_000
MATRIX_SETTINGS = {
    "bins",
    "polarisation",
    "azimuth_range",
    "geometry",
    "incidence_angle",
    "tilt_angle",
    "sample_orientation",
}


class Matrix(NamedTuple):
    """Where each pixel's counts go.

    Bounding-box splitting gives a pixel a run of bins: one share to the first, one to the last,
    and the rest evenly to those between. Pixels with the same run form a group. Group 0 is masked.
    """

    q: np.ndarray
    """Å⁻¹, the centre of each bin."""
    wavelength: np.ndarray
    """Å, a scalar."""
    group: np.ndarray
    """Each pixel's group."""
    weights: np.ndarray
    """`pixel_weights`, flat, with a spare at the end because the kernel loads four at a time."""
    first: np.ndarray
    """Each group's first bin."""
    span: np.ndarray
    """Each group's number of bins."""
    responses: np.ndarray
    """Each group's sums of response × head, response × tail, 1 and response."""
    mean_share: np.ndarray
    """Each bin's Σ share² / Σ share, by which splitting lowers its variance."""
    has_sensor: np.ndarray
    """Whether the calibration names a sensor, whose efficiency is then in the response."""

    @property
    def pixel_weights(self) -> np.ndarray:
        """Each pixel's head (share for its first bin), tail (for its last) and 1 / response.

        The response is solid angle × polarisation × the sensor's efficiency × flat.
        """
        return self.weights[:-1].reshape(*self.group.shape, 3)


def build_matrix(
    ai: Geometry,
    shape: tuple[int, int],
    mask: np.ndarray | None,
    flat: np.ndarray | None,
    settings: IntegrationSettings,
) -> Matrix:
    """Have pyFAI split the pixels and work out their responses."""
    ai = private_copy(ai, shape)
    response = ai.solidAngleArray(shape).astype(np.float32)
    if settings.polarisation is not None:
        response *= ai.polarization(shape, settings.polarisation)
    efficiency = _sensor_efficiency(ai, shape)
    if efficiency is not None:
        response *= efficiency
    if flat is not None:
        response *= flat
    masked = ~(np.isfinite(response) & (response > 1e-30))
    for extra in (mask, ai.detector.mask, _shadow(ai, shape, settings)):
        if extra is not None:
            masked |= extra != 0
    sector, outside = _sector(ai, shape, settings.azimuth_range)
    masked |= outside
    if masked.all():
        raise InputError("every pixel is masked; check the mask, the flat and the azimuth range")

    bins = settings.bins or _bins_of_a_pixel(ai, shape, masked)
    _check_size(ai, shape, masked, bins)
    engine = ai.setup_sparse_integrator(
        shape, bins, masked.view(np.int8), None, sector, unit="q_A^-1", split="bbox", algo="CSC"
    )
    shares, bin_of, starts = (np.asarray(part) for part in engine.lut)
    used = np.diff(starts).reshape(shape) > 0
    if not used.any():
        raise InputError("no pixel lies in the azimuth range; widen it")
    begin, end = starts[:-1][used.ravel()], starts[1:][used.ravel()] - 1
    first, span = bin_of[begin], bin_of[end] - bin_of[begin] + 1

    runs = span.astype(np.int64) * bins + first
    distinct = np.flatnonzero(np.bincount(runs))
    # In order of Q, so that a row of pixels walks through the sums instead of jumping about.
    distinct = distinct[np.argsort(distinct % bins, kind="stable")]
    numbers = np.zeros(distinct.max() + 1, np.uint16 if distinct.size < 2**16 else np.uint32)
    numbers[distinct] = np.arange(1, distinct.size + 1)

    group = np.zeros(shape, numbers.dtype)
    group[used] = numbers[runs]
    weights = np.zeros(3 * used.size + 1, np.float32)
    for at, values in enumerate([shares[begin], shares[end] * (span > 1), 1 / response[used]]):
        weights[at:-1:3][used.ravel()] = values
    responses = np.zeros((distinct.size + 1, 4))
    sum_responses(group.ravel(), weights, responses)
    return Matrix(
        q=np.asarray(engine.bin_centers, float) / 10,
        wavelength=np.array(ai.wavelength * 1e10),
        group=group,
        weights=weights,
        first=np.append(0, distinct % bins),
        span=np.append(0, distinct // bins),
        responses=responses,
        mean_share=_mean_share(shares, bin_of, bins),
        has_sensor=np.array(efficiency is not None),
    )


def _sensor_efficiency(ai: Geometry, shape: tuple[int, int]) -> np.ndarray | None:
    """A slanting ray crosses more of the sensor: (1 - exp(-μt / cos α)) / (1 - exp(-μt))."""
    sensor = ai.detector.sensor
    if not (sensor and sensor.material and sensor.thickness):
        return None
    try:
        depth = sensor.material.mu(ai.energy, unit="m") * sensor.thickness
    except RuntimeError:
        raise InputError(
            f"pyFAI has no absorption of the sensor at {ai.energy:.4g} keV; "
            "check the calibration's wavelength, or remove its sensor"
        ) from None
    cosine = np.fromfunction(ai.cos_incidence, shape, dtype=np.float32)
    return np.expm1(-depth / cosine) / np.expm1(-depth)


def private_copy(ai: Geometry, shape: tuple[int, int]) -> Geometry:
    """Copy the geometry for frames of this shape, without arrays cached for an older one."""
    check_geometry(ai)
    known = ai.detector.shape
    if known is not None and tuple(known) != shape:
        raise InputError(
            f"the calibration is for frames of {known[0]}×{known[1]}, not {shape[0]}×{shape[1]}; "
            "use the one made with this detector and binning"
        )
    fresh = copy.deepcopy(ai)
    fresh.auto_gc = False  # a full collection would stall every other thread
    if known is None:
        fresh.detector.shape = fresh.detector.max_shape = shape
    else:
        fresh.detector = ai.detector  # pyFAI's copy forgets that pixels were moved,
    fresh.parallax = ai.parallax  # and this, which also clears the cached arrays
    return fresh


def _shadow(
    ai: Geometry, shape: tuple[int, int], settings: IntegrationSettings
) -> np.ndarray | None:
    if settings.geometry != "grazing":
        return None
    from pyFAI.units import get_unit_fiber

    exit_angle = get_unit_fiber(
        "exit_angle_vert_rad",
        # The direct beam is below the horizon, where pyFAI's positive angle would put it above.
        -settings.incidence_angle,
        settings.tilt_angle,
        settings.sample_orientation,
        angle_unit="deg",
    )
    return ai.array_from_unit(shape, "center", exit_angle) <= 0


def _sector(
    ai: Geometry, shape: tuple[int, int], degrees: tuple[float, float] | None
) -> tuple[tuple[float, float] | None, np.ndarray | bool]:
    """Return the range for pyFAI, or a mask for one across ±180°, where pyFAI would stop short."""
    if degrees is None or degrees[1] - degrees[0] >= 360:
        return None, False
    low, width = (degrees[0] + 180) % 360 - 180, (degrees[1] - degrees[0]) % 360
    if low + width <= 180 and ai.chiDiscAtPi:
        return (np.radians(low), np.radians(low + width)), False
    return None, (ai.center_array(shape, "chi_deg") - low) % 360 > width


def _pixels_across(ai: Geometry, shape: tuple[int, int], masked: np.ndarray) -> float:
    """The range of Q, in mean widths of a pixel's bounding box."""
    q, half_width = (ai.array_from_unit(shape, kind, "q_A^-1") for kind in ("center", "delta"))
    return max(float(np.ptp(q[~masked]) / (2 * half_width[~masked].mean())), 1.0)


def _bins_of_a_pixel(ai: Geometry, shape: tuple[int, int], masked: np.ndarray) -> int:
    # Averaged round a ring, a square's bounding box is 4/π times as wide as its side.
    return min(round(_pixels_across(ai, shape, masked) * 4 / np.pi) + 1, MAX_BINS)


def _check_size(ai: Geometry, shape: tuple[int, int], masked: np.ndarray, bins: int) -> None:
    most = (MAX_WEIGHTS / (~masked).sum() - 1) * _pixels_across(ai, shape, masked)
    if bins > most:
        raise InputError(f"{bins} bins split these pixels too finely; use at most {int(most)}")


def _mean_share(shares: np.ndarray, bin_of: np.ndarray, bins: int) -> np.ndarray:
    squares, plain = np.zeros(bins), np.zeros(bins)
    piece = 1 << 22  # bincount copies its input at twice the width
    for at in range(0, shares.size, piece):
        some, where = shares[at : at + piece], bin_of[at : at + piece]
        squares += np.bincount(where, some * some, bins)
        plain += np.bincount(where, some, bins)
    return squares / np.maximum(plain, 1e-30)
