"""The structure's side of the proposer: where a phase's lines look up their evidence."""

import numpy as np
from numba import njit

from ._evidence import GRID, SHIFTS, STRENGTHS

LINES = 24
"""Of a phase's lines, the first so many count. It is a multiple of 4."""
ROWS = len(GRID) + SHIFTS
"""Of the evidence for one class of strength."""
_FIRST, _STEP, _POINTS = np.log(GRID[0]), np.log(GRID[1] / GRID[0]), len(GRID)
_CLASS_RATIO = np.log(1.7)
_MERGED = 2.5  # steps of the grid within which two lines make one peak


@njit(cache=True, nogil=True, error_model="numpy")
def look_ups(q: np.ndarray, area: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each line's first row in the table of evidence, and its weight.

    `q` (Å⁻¹) and `area` have a row for each phase, padded with areas of 0. Lines that overlap
    take the strength of their sum, and share one line's weight.
    """
    rows, weights = np.zeros((len(q), LINES), np.int32), np.zeros((len(q), LINES), np.float32)
    place, own, summed = np.empty((3, min(q.shape[1], LINES)))
    for phase in range(len(q)):
        for i in range(len(place)):
            place[i] = (np.log(q[phase, i]) - _FIRST) / _STEP if area[phase, i] > 0 else -1
            own[i] = area[phase, i] if 0 <= place[i] <= _POINTS - 1 else 0
        for i in range(len(place)):
            summed[i] = 0
            for j in range(len(place)):
                summed[i] += own[j] * max(1 - ((place[i] - place[j]) / _MERGED) ** 2, 0)
        for i in range(len(place)):
            if own[i] > 0:
                strength = min(int(np.log(summed.max() / summed[i]) / _CLASS_RATIO), STRENGTHS - 1)
                rows[phase, i] = strength * ROWS + round(place[i])
                weights[phase, i] = own[i] / summed[i]
    return rows, weights


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def add_up(
    lines: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    computed: np.ndarray,
    offered: np.ndarray,
) -> np.ndarray:
    """For each offered phase, the log of the summed exp(score) of all its shifts and readings.

    `lines` is the table of evidence, flat, and `offsets` has a flat row for each kind of cell.
    """
    size = np.uint64(offsets.shape[1])
    readings = offsets.shape[1] // SHIFTS
    scores, sums = np.empty(len(offered), np.float32), np.empty(offsets.shape[1], np.float32)
    bits = sums.view(np.int32)
    for at, phase in enumerate(offered):
        kind = int(computed[phase])
        for i in range(size):  # unsigned, so that the loops vectorise
            sums[i] = offsets[kind, i] + np.float32(1000)
        for n in range(0, LINES, 4):  # four at a time, so that the sums are stored less often
            a, b = np.uint64(rows[phase, n] * readings), np.uint64(rows[phase, n + 1] * readings)
            c, d = (
                np.uint64(rows[phase, n + 2] * readings),
                np.uint64(rows[phase, n + 3] * readings),
            )
            wa, wb, wc, wd = weights[phase, n : n + 4]
            for i in range(size):
                sums[i] += (
                    wa * lines[a + i] + wb * lines[b + i] + wc * lines[c + i] + wd * lines[d + i]
                )
        # Positive floats order as their bits do, and the greatest integer is found sooner.
        most = np.int32(0)
        for i in range(size):
            most = max(most, bits[i])
        best = np.int32(most).view(np.float32)
        total = np.float32(0)
        for i in range(size):
            term = max(np.float32(1) + (sums[i] - best) * np.float32(1 / 256), np.float32(0.9))
            for _ in range(8):  # (1 + x / 256) ** 256 is exp(x), to 2% wherever it counts
                term *= term
            total += term
        scores[at] = best - 1000 + np.log(total)
    return scores
