"""How much better than chance a phase's lines sit on the data.

Each line has decoys: the same piece of the phase's curve, slid to every other place nearby. How
well the line matches, over how well its decoys do on average, is a likelihood ratio whose mean is
1 if the phase is absent, however strong or crowded the pattern's peaks are. So one tall peak is
worth no more than one small one, and a missing line counts against the phase.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from .._thresholds import THRESHOLDS as T
from ..model._fit import Fit

_MOST_LINES = 48
_WINDOW = 1.3  # a line's half length, in peak widths
_NEAR, _FEWEST_WIDTHS, _MOST_WIDTHS = 0.7, 6, 50  # decoys lie within 0.7 Å⁻¹, and these widths
_f = np.float32


@dataclass(frozen=True, eq=False)
class Lines:
    """A phase's separate, visible lines. Each array has a value for each."""

    column: np.ndarray
    """In the phase's table of peaks."""
    evidence: np.ndarray
    """The logarithm of the likelihood ratio."""
    on_area: np.ndarray
    """What the match tells of the line's log area: an inverse variance."""
    on_position: np.ndarray
    """The same for its Q, in Å²."""
    ratio: np.ndarray
    """The observed area over the fitted one."""
    clarity: np.ndarray
    """From 0 to 1: how far that is free of noise and of other phases."""


def lines_of(fit: Fit, place: int) -> Lines:
    """Test the lines of one phase of a fit against their decoys."""
    peaks = fit.entries[place].peaks
    centres, widths, heights = peaks.profile(fit.thetas[place])
    curve = fit.curves[place]
    others = fit.bragg - curve
    found = _test_lines(
        fit.data.q,
        fit.data.y - others,
        fit.residual + curve,
        curve,
        others,
        fit.variance_beside(place),
        np.searchsorted(fit.data.q, centres),
        widths,
        np.argsort(-heights)[: 4 * _MOST_LINES],
        np.array([T.area_tolerance, T.position_tolerance, T.line_hidden, T.line_missing]),
    )
    return Lines(found[0].astype(int), *found[1:])


@njit(inline="always", fastmath=True, error_model="numpy")
def _student(z2: np.float32) -> np.float32:
    """Like exp(-z² / 2), with the long tails that real errors have."""
    value = _f(1) / (_f(1) + z2 * _f(0.125))
    value *= value
    return value * value


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _templates(piece: np.ndarray, height: np.float32, points_per_width: float) -> np.ndarray:
    """Rows that, dotted with data, give a line's amplitude, its shift in widths, and its level.

    The first two ignore any straight background. The level does not.
    """
    n = len(piece)
    rows = np.zeros((3, n), np.float32)
    for i in range(n):
        rows[0, i] = rows[2, i] = piece[i] / height
        rise = (piece[min(i + 1, n - 1)] - piece[max(i - 1, 0)]) / height
        rows[1, i] = rise * points_per_width / 2
    for row in range(3):
        if row < 2:
            mean = slope = 0.0
            for i in range(n):
                mean += rows[row, i] / n
                slope += rows[row, i] * (i - (n - 1) / 2) * 12 / (n * (n * n - 1))
            for i in range(n):
                rows[row, i] -= mean + slope * (i - (n - 1) / 2)
        if row == 1:
            along = norm = 1e-30
            for i in range(n):
                along += rows[1, i] * rows[0, i]
                norm += rows[0, i] ** 2
            for i in range(n):
                rows[1, i] -= along / norm * rows[0, i]
        norm = 1e-30
        for i in range(n):
            norm += rows[row, i] ** 2
        for i in range(n):
            rows[row, i] /= norm
    return rows


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _test_lines(
    q: np.ndarray,
    with_background: np.ndarray,
    without_background: np.ndarray,
    curve: np.ndarray,
    others: np.ndarray,
    variance: np.ndarray,
    tops: np.ndarray,
    widths: np.ndarray,
    order: np.ndarray,
    constants: np.ndarray,
) -> np.ndarray:
    """The rows of `Lines`. The two data curves are the pattern less the other phases."""
    area_variance, shift_variance = _f(constants[0] ** 2), _f(constants[1] ** 2)
    hidden, missing = constants[2], constants[3]
    found = np.zeros((6, _MOST_LINES))
    taken = np.zeros(len(q), np.bool_)
    sums = np.empty((4, 1024), np.float32)
    count = 0
    for line in order:
        width = widths[line]
        top = tops[line]
        if top < 3 or top > len(q) - 4 or taken[top]:
            continue
        step = (q[top + 2] - q[top - 2]) / 4
        if q[top] - q[top - 1] > max(width, 2.5 * min(step, q[top + 1] - q[top])):
            continue  # in a gap
        half = max(int(_WINDOW * width / step + 0.5), 3)
        low, high = max(top - half, 0), min(top + half + 1, len(q))
        n, height = high - low, _f(0)
        for i in range(low, high):
            taken[i] = True
            height = max(height, curve[i])
        if curve[top] <= 0 or n < 1.5 * half:
            continue
        rows = _templates(curve[low:high], height, float(width / step))
        gains = np.zeros(3, np.float32)
        shared = 0.0
        for i in range(n):
            shared += rows[0, i] * others[low + i] / height
            for row in range(3):
                rows[row, i] /= height
                gains[row] += rows[row, i] ** 2
        if gains[2] * variance[top] > 0.5:
            continue  # lost in the noise

        stride = max(int(width / step / 4), 1)
        reach = min(max(_NEAR, _FEWEST_WIDTHS * width), _MOST_WIDTHS * width) / step
        own = min(int(reach / stride), low // stride, 500)
        places = own + 1 + min(int(reach / stride), (len(q) - high) // stride, 500)
        first = low - own * stride
        amplitude, shift, level, noise = sums[0], sums[1], sums[2], sums[3]
        for j in range(places):
            amplitude[j] = shift[j] = level[j] = noise[j] = 0
        for i in range(n):
            a, b, c = rows[0, i], rows[1, i], rows[2, i]
            share = c * c / gains[2]
            for j in range(places):
                at = np.uint64(first + i + j * stride)
                amplitude[j] += a * with_background[at]
                shift[j] += b * with_background[at]
                level[j] += c * without_background[at]
                noise[j] += share * variance[at]
        ratio = level[own]
        on_area = 1 / (area_variance + gains[0] * noise[own])
        on_shift = 1 / (shift_variance + gains[1] * noise[own])
        matches, covers = _f(1e-20), _f(1e-20)
        for j in range(places):
            # The data must reach most of the line's height; a match also has its shape.
            lack = max(_f(0.7) - level[j], _f(0))
            level[j] = _student(lack * lack / (_f(0.0225) + gains[2] * noise[j]))
            spread = area_variance + gains[0] * noise[j]
            blur = shift_variance + gains[1] * noise[j]
            z2 = (amplitude[j] - _f(1)) ** 2 / spread + shift[j] ** 2 / blur
            amplitude[j] = level[j] * _student(z2) / np.sqrt(spread * blur)
            matches += amplitude[j]
            covers += level[j]
        matched = (1 - hidden - missing) * amplitude[own] * places / matches
        likelihood = matched + hidden * level[own] * places / covers + missing
        # Where another phase has the same line, it could as well take all of it.
        alone = (1 - min(max(shared, 0.0), 1.0)) ** 2
        weight = alone * matched / likelihood
        found[0, count] = line
        found[1, count] = alone * np.log(likelihood)
        found[2, count] = weight * on_area
        found[3, count] = weight * on_shift / width**2
        found[4, count] = ratio
        found[5, count] = alone * area_variance / (area_variance + gains[2] * noise[own])
        count += 1
        if count == _MOST_LINES:
            break
    return found[:, :count]
