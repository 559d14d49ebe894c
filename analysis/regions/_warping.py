"""Dynamic time warping of many pairs at once, one pair to a vector lane."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from .._threads import default_threads, prepare_numba

LANES = 64
THREADED_CELLS = 2e8  # about 20 ms of work


def warped_distances(rows: np.ndarray, columns: np.ndarray | None, reach: int) -> np.ndarray:
    """Return the least sum of squared differences along a path, for each row and column.

    A path strays at most `reach` samples from the diagonal. Without `columns`, the rows are
    compared with each other.
    """
    rows = np.ascontiguousarray(rows, np.float32)
    others = rows if columns is None else columns
    count, length = others.shape
    blocks = -(-count // LANES)
    padded = np.zeros((blocks * LANES, length), np.float32)
    padded[:count] = others
    lanes = np.ascontiguousarray(padded.reshape(blocks, LANES, length).transpose(0, 2, 1))
    out = np.zeros((len(rows), blocks * LANES), np.float32)
    reach = min(reach, length - 1)
    task = (rows, lanes, reach, columns is None)
    if out.size * length * (2 * reach + 1) < THREADED_CELLS:
        _fill(*task, 0, 1, out)
    else:
        prepare_numba()
        threads = default_threads()
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda first: _fill(*task, first, threads, out), range(threads)))
    if columns is not None:
        return out[:, :count]
    upper = np.triu(out[:, :count], 1)
    return upper + upper.T


@numba.njit(cache=True, nogil=True, fastmath=True)
def _fill(
    rows: np.ndarray,
    lanes: np.ndarray,
    reach: int,
    upper_only: bool,
    first: int,
    stride: int,
    out: np.ndarray,
) -> None:
    length = rows.shape[1]
    far = np.float32(1e37)
    # One band of costs, overwritten in place: cell k is column i + k - reach - 1 of row i.
    band = np.empty((2 * reach + 3) * LANES, np.float32)
    for block in range(len(lanes)):
        others = lanes[block].ravel()
        last = min(len(rows), (block + 1) * LANES - 1) if upper_only else len(rows)
        for row in range(first, last, stride):
            band[:] = far
            band[(reach + 1) * LANES : (reach + 2) * LANES] = 0
            for i in range(length):
                value = rows[row, i]
                low, high = max(0, i - reach), min(length, i + reach + 1)
                cells = band[(low - i + reach) * LANES :]
                samples = others[low * LANES : high * LANES]
                for n in range(len(samples)):
                    step = value - samples[n]
                    best = min(cells[n], min(cells[n + LANES], cells[n + 2 * LANES]))
                    cells[n + LANES] = step * step + best
            out[row, block * LANES : (block + 1) * LANES] = band[
                (reach + 1) * LANES : (reach + 2) * LANES
            ]
