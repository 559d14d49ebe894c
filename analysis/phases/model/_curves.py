"""Small kernels that describe a measured curve: bins, baseline, noise and peak width."""

import numpy as np
from numba import njit

# Each takes microseconds, less than it would take to get the GIL back.
_kernel = njit(cache=True, error_model="numpy")


@_kernel
def rebin(q: np.ndarray, y: np.ndarray, variance: np.ndarray, step: float) -> np.ndarray:
    """Means of runs of neighbours, as rows of Q, y and variance. Runs lengthen gently with Q."""
    out = np.empty((3, len(q)))
    count = start = 0
    while start < len(q):
        stop = start + 1
        reach = step * (0.75 + q[start] / 10)
        while stop < len(q) and (q[stop] - q[start]) * (1 + 0.6 / (stop - start)) < reach:
            stop += 1
        a = b = c = 0.0
        for i in range(start, stop):
            a, b, c = a + q[i], b + y[i], c + variance[i]
        n = stop - start
        out[0, count], out[1, count], out[2, count] = a / n, b / n, c / n**2
        count, start = count + 1, stop
    return out[:, :count].copy()


@_kernel
def baseline(q: np.ndarray, y: np.ndarray, reach: float) -> np.ndarray:
    """The curve with peaks narrower than about `reach` clipped away (SNIP, on coarse bins)."""
    step = reach / 10
    count = int((q[-1] - q[0]) / step) + 1
    sums = np.zeros((3, count))
    for i in range(len(q)):
        at = int((q[i] - q[0]) / step)
        sums[0, at] += 1
        sums[1, at] += q[i]
        sums[2, at] += y[i]
    filled = np.flatnonzero(sums[0])
    x, level = sums[1][filled] / sums[0][filled], sums[2][filled] / sums[0][filled]
    for distance in (10, 8, 6, 5, 4, 3, 2, 1):
        before = level.copy()
        for i in range(1, len(x) - 1):
            low, high = max(i - distance, 0), min(i + distance, len(x) - 1)
            along = (x[i] - x[low]) / (x[high] - x[low])
            level[i] = min(before[i], before[low] + along * (before[high] - before[low]))
    return np.interp(q, x, level)


@_kernel
def noise_ratio(y: np.ndarray, variance: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """The variance seen between the peaks over the variance supposed, along the curve."""
    n = len(y) - 8
    blocks = min(max(n // 120, 1), 12)
    centres, ratios = np.empty(blocks), np.empty(blocks)
    for block in range(blocks):
        low, high = 4 + block * n // blocks, 4 + (block + 1) * n // blocks
        # Fourth differences ignore slopes. Taking every other point undoes pixel splitting.
        busy = np.empty(high - low)
        for i in range(low, high):
            busy[i - low] = signal[i - 4 : i + 5].sum()
        quiet = np.median(busy)
        total = count = 0.0
        for i in range(low, high):
            if busy[i - low] <= quiet:
                d = y[i - 4] + y[i + 4] - 4 * (y[i - 2] + y[i + 2]) + 6 * y[i]
                total += abs(d) / np.sqrt(70 * variance[i])
                count += 1
        centres[block], ratios[block] = (low + high) / 2, np.pi / 2 * (total / count) ** 2
    # A block crowded with peaks overstates the noise.
    return np.interp(np.arange(len(y)), centres, np.minimum(ratios, 2 * np.median(ratios)))


@_kernel
def peak_width(q: np.ndarray, signal: np.ndarray) -> float:
    """The full width at half maximum of the narrower among the tallest peaks."""
    left = signal.copy()
    widths = []
    tallest = left.max()
    for _ in range(8):
        top = int(np.argmax(left))
        half = left[top] / 2
        if half <= 0.06 * tallest:
            break
        low = high = top
        while low > 0 and signal[low] > half:
            low -= 1
        while high < len(q) - 1 and signal[high] > half:
            high += 1
        if signal[low] <= half and signal[high] <= half:
            rise = (half - signal[low]) / (signal[low + 1] - signal[low])
            fall = (half - signal[high]) / (signal[high - 1] - signal[high])
            start = q[low] + rise * (q[low + 1] - q[low])
            widths.append(q[high] - fall * (q[high] - q[high - 1]) - start)
        left[max(2 * low - top, 0) : 2 * high - top + 1] = 0
    return sorted(widths)[len(widths) // 3] if widths else 0.03


@_kernel
def smooth(y: np.ndarray, passes: int) -> np.ndarray:
    """Repeated averaging with weights 1, 2, 1."""
    out = y.copy()
    for _ in range(passes):
        before = out.copy()
        for i in range(1, len(y) - 1):
            out[i] = 0.25 * (before[i - 1] + before[i + 1]) + 0.5 * before[i]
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
