"""Which pixels count: frames, masks and the values that detectors use as markers."""

from collections.abc import Iterable

import numpy as np

from .._errors import InputError

MAX_PIXELS = 40_000_000
MAX_MASKED = 0.6
# Beyond this a square would overflow, and no detector counts so far.
_HUGE = 1e18
_MOST_COUNTS = 2.0**27
_LEAST_MARKER = 2.0**30


def as_image(array: np.ndarray, shape: tuple[int, int], what: str) -> np.ndarray:
    """Return it as the kernels take it, which for a detector's own frame needs no copy."""
    array = np.asarray(array)
    if array.shape[-2:] != shape or array.size != shape[0] * shape[1]:
        found = "×".join(map(str, array.shape)) or "a single value"
        raise InputError(
            f"the {what} is {found}, not {shape[0]}×{shape[1]}; "
            f"use a {what} of this detector and binning"
        )
    if array.dtype.kind not in "biuf":
        raise InputError(f"the {what} holds {array.dtype}, not numbers; give a detector image")
    plain = array.dtype.kind in "iu" or array.dtype == np.float64
    dtype = array.dtype.newbyteorder("=") if plain else np.float32
    image = np.ascontiguousarray(array, dtype).reshape(shape)
    image.flags.writeable = False  # on our view only; numba would compile each kind apart
    return image


def as_mask(mask: np.ndarray, shape: tuple[int, int], nonzero: str | None) -> np.ndarray:
    """Return True where masked, and refuse a mask that looks inverted."""
    marked = as_image(mask, shape, "mask") != 0
    if nonzero is None and marked.mean() > MAX_MASKED:
        raise InputError(
            f"the mask hides {marked.mean():.0%} of the frame, so it looks inverted; set "
            "mask_nonzero (--mask-nonzero) to 'kept' if it is, or to 'masked' if that is meant"
        )
    return ~marked if nonzero == "kept" else marked


def valid_range(image: np.ndarray, saturation: float | None) -> tuple[float, float]:
    """Return the limits of a good pixel, low ≤ counts < high.

    Counting detectors mark gaps and dead pixels with one or two negative values, while a frame
    whose dark is already subtracted has many, and leaving those out would bias it.
    """
    whole = image.dtype.kind in "iu"
    high = min(float(np.iinfo(image.dtype).max) if whole else _HUGE, saturation or _HUGE, _HUGE)
    sample = image[:: max(image.shape[0] // 24, 1) | 1]
    if not whole or image.itemsize == 8:
        high = min(high, _converted_limit(sample))
    if image.dtype.kind == "u":
        return 0.0, high
    negative = sample[sample < 0]
    negative = negative[negative != bad_pixel_marker(image.dtype)]
    usual = whole and negative.min(initial=0) >= -2
    if usual or negative.size < 16:
        marked = usual
    else:
        counts = np.unique(negative[:: negative.size // 2000 + 1], return_counts=True)[1]
        marked = np.sort(counts)[-2:].sum() > 0.99 * counts.sum()
    if marked:
        return 0.0, high
    return (0.999 * float(np.iinfo(image.dtype).min) if whole else -_HUGE), high


def bad_pixel_marker(dtype: np.dtype) -> float:
    """Return a value that lies outside every `valid_range` of frames of this type."""
    if dtype.kind == "f":
        return np.nan
    return np.iinfo(dtype).max if dtype.kind == "u" else np.iinfo(dtype).min


def _converted_limit(sample: np.ndarray) -> float:
    """A frame turned into floats keeps its detector's marker, the top of the type that it had.

    A flat or a dark may have moved the marker since, but not to anywhere near real counts.
    """
    top = np.fmax.reduce(sample, axis=None)
    if top == 2**16 - 1:
        return float(top)
    if top < _MOST_COUNTS:
        return _LEAST_MARKER
    below_markers = sample[sample < _LEAST_MARKER]
    if below_markers.size > sample.size / 2 and below_markers.max() < _MOST_COUNTS:
        return _LEAST_MARKER
    return 2.0**32 - 1 if (sample == 2**32 - 1).any() else _HUGE


def mean_frame(frames: Iterable[np.ndarray]) -> np.ndarray:
    """Return the mean of some frames, or a lone frame as it is.

    A pixel that is saturated in any of them is infinite, and one that is otherwise bad is NaN.
    """
    frames = iter(frames)
    first = next(frames)
    total = None
    count = 1
    for frame in frames:
        total = (_marked(first) if total is None else total) + _marked(frame)
        count += 1
    return first if total is None else (total / count).astype(np.float32)


def _marked(frame: np.ndarray) -> np.ndarray:
    low, high = valid_range(frame, None)
    counts = frame.astype(np.float64)
    counts[counts < low] = np.nan
    counts[counts >= high] = np.inf
    return counts
