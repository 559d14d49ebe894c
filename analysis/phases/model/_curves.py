"""Small kernels that describe a measured curve: bins, baseline, noise and peak width."""

from statistics import median

import numpy as np
from numba import njit

# Each takes microseconds, less than it would take to get the GIL back. They hold only loops,
# since numba takes seconds to compile numpy's sorting, interpolation and algebra.
_kernel = njit(cache=True, error_model="numpy")


def rebin(q: np.ndarray, y: np.ndarray, variance: np.ndarray, step: float) -> np.ndarray:
    """Means of runs of neighbours, as rows of Q, y and variance. Runs lengthen gently with Q."""
    starts = np.flatnonzero(_run_starts(q, step))
    counts = np.diff(starts, append=len(q))
    return np.add.reduceat([q, y, variance], starts, axis=1) / [counts, counts, counts**2]


@_kernel
def _run_starts(q: np.ndarray, step: float) -> np.ndarray:
    starts = np.zeros(len(q))
    start = 0
    while start < len(q):
        starts[start] = 1
        stop = start + 1
        reach = step * (0.75 + q[start] / 10)
        while stop < len(q) and (q[stop] - q[start]) * (1 + 0.6 / (stop - start)) < reach:
            stop += 1
        start = stop
    return starts


@_kernel
def baseline(q: np.ndarray, y: np.ndarray, reach: float) -> np.ndarray:
    """The curve with peaks narrower than about `reach` clipped away (SNIP, on coarse bins)."""
    step = reach / 10
    x, level, before = np.zeros(len(q)), np.zeros(len(q)), np.zeros(len(q))
    count = members = 0
    for i in range(len(q)):
        members += 1
        x[count] += (q[i] - x[count]) / members
        level[count] += (y[i] - level[count]) / members
        if i + 1 == len(q) or int((q[i + 1] - q[0]) / step) > int((q[i] - q[0]) / step):
            count, members = count + 1, 0
    for distance in (10, 8, 6, 5, 4, 3, 2, 1):
        for i in range(count):
            before[i] = level[i]
        for i in range(1, count - 1):
            low, high = max(i - distance, 0), min(i + distance, count - 1)
            along = (x[i] - x[low]) / (x[high] - x[low])
            level[i] = min(before[i], before[low] + along * (before[high] - before[low]))
    curve, low = np.zeros(len(q)), 0
    for i in range(len(q)):
        while low < count - 2 and x[low + 1] < q[i]:
            low += 1
        along = min(max((q[i] - x[low]) / (x[low + 1] - x[low]), 0.0), 1.0) if count > 1 else 0.0
        curve[i] = level[low] + along * (level[min(low + 1, count - 1)] - level[low])
    return curve


def noise_ratio(y: np.ndarray, variance: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """The variance seen between the peaks over the variance supposed, along the curve."""
    # Fourth differences ignore slopes. Taking every other point undoes pixel splitting.
    rough = y[:-8] + y[8:] - 4 * (y[2:-6] + y[6:-2]) + 6 * y[4:-4]
    rough = abs(rough) / np.sqrt(70 * variance[4:-4])
    busy = np.convolve(signal, np.ones(9), "valid")
    blocks = min(max(len(rough) // 120, 1), 12)
    size = len(rough) // blocks
    rough, busy = (values[: blocks * size].reshape(blocks, size) for values in (rough, busy))
    quiet = busy <= np.partition(busy, (size - 1) // 2, axis=1)[:, (size - 1) // 2, None]
    ratios = np.pi / 2 * (np.sum(rough * quiet, axis=1) / quiet.sum(axis=1)) ** 2
    centres = 4 + size * (np.arange(blocks) + 0.5)
    # A block crowded with peaks overstates the noise.
    return np.interp(np.arange(len(y)), centres, np.minimum(ratios, 2 * median(ratios.tolist())))


def peak_width(q: np.ndarray, signal: np.ndarray) -> float:
    """The full width at half maximum of the narrower among the tallest peaks."""
    left, widths = signal.copy(), []
    least = 0.12 * signal.max()
    for _ in range(8):
        top = int(left.argmax())
        if left[top] <= least:
            break
        low, high, start, stop = half_heights(q, signal, top)
        if np.isfinite(stop - start):
            widths.append(stop - start)
        left[max(2 * low - top, 0) : 2 * high - top + 1] = 0
    return sorted(widths)[len(widths) // 3] if widths else 0.03


@_kernel
def half_heights(q: np.ndarray, y: np.ndarray, top: int) -> tuple[int, int, float, float]:
    """The first point below half a peak's height on each side, and the two Q of that height.

    A Q is infinite if the curve ends before it falls so far.
    """
    half = y[top] / 2
    low = high = top
    while low > 0 and y[low] > half:
        low -= 1
    while high < len(q) - 1 and y[high] > half:
        high += 1
    start, stop = -np.inf, np.inf
    if y[low] <= half:
        start = q[low] + (half - y[low]) / (y[low + 1] - y[low]) * (q[low + 1] - q[low])
    if y[high] <= half:
        stop = q[high] - (half - y[high]) / (y[high - 1] - y[high]) * (q[high] - q[high - 1])
    return low, high, start, stop


@_kernel
def smooth(y: np.ndarray, passes: int) -> np.ndarray:
    """Repeated averaging with weights 1, 2, 1."""
    out = y.copy()
    for _ in range(passes):
        before = out[0]
        for i in range(1, len(y) - 1):
            before, out[i] = out[i], 0.25 * (before + out[i + 1]) + 0.5 * out[i]
    return out


@_kernel
def splines(u: np.ndarray) -> np.ndarray:
    """Cubic B-splines, one a row, with knots at whole values of `u`, which ascends from 0."""
    rows = np.zeros((int(u[-1]) + 4, len(u)), np.float32)
    for i in range(len(u)):
        first = int(u[i])
        t = u[i] - first
        rows[first, i] = (1 - t) ** 3 / 6
        rows[first + 1, i] = (3 * t**3 - 6 * t**2 + 4) / 6
        rows[first + 2, i] = (-3 * t**3 + 3 * t**2 + 3 * t + 1) / 6
        rows[first + 3, i] = t**3 / 6
    return rows
