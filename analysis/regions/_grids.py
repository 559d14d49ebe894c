"""Moving patterns between axes."""

import numpy as np


def fill_gaps(x: np.ndarray, intensities: np.ndarray) -> np.ndarray:
    """Bridge unmeasured stretches with straight lines. A pattern with no readings becomes 0."""
    filled = np.array(intensities, float)
    measured = np.isfinite(filled)
    for row in np.flatnonzero(~measured.all(axis=1)):
        known = measured[row]
        filled[row] = np.interp(x, x[known], filled[row, known]) if known.any() else 0
    return filled


def rebin(x: np.ndarray, intensities: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Average each pattern between `edges`, so that a coarser grid misses no narrow peak."""
    bounds = np.r_[x[0], midpoints(x), x[-1]]
    area = np.pad(np.cumsum(intensities * np.diff(bounds), axis=1), ((0, 0), (1, 0)))
    return np.diff(interpolate(bounds, area, edges), axis=1) / np.diff(edges)


def interpolate(x: np.ndarray, rows: np.ndarray, new_x: np.ndarray) -> np.ndarray:
    """Interpolate every row linearly."""
    place = np.interp(new_x, x, np.arange(len(x)))
    left = np.minimum(place.astype(int), len(x) - 2)
    return rows[:, left] * (left + 1 - place) + rows[:, left + 1] * (place - left)


def midpoints(edges: np.ndarray) -> np.ndarray:
    """Return the middle of each interval."""
    return (edges[1:] + edges[:-1]) / 2


def evenly_chosen(count: int, most: int) -> np.ndarray:
    """Return at most `most` indices, spread over `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def farthest_first(space: np.ndarray, most: int) -> np.ndarray:
    """Choose up to `most` rows that cover the rest, each the farthest from those before it."""
    if len(space) <= most:
        return np.arange(len(space))
    chosen, gaps = [0], np.full(len(space), np.inf)
    while len(chosen) < most:
        gaps = np.minimum(gaps, ((space - space[chosen[-1]]) ** 2).sum(axis=1))
        gaps[chosen[-1]] = -1
        chosen.append(int(gaps.argmax()))
    return np.sort(chosen)


def compact_blocks(space: np.ndarray, most: int) -> list[np.ndarray]:
    """Halve the rows along their longest extent until no part has over `most`."""
    if len(space) <= most:
        return [np.arange(len(space))]
    halves = np.array_split(np.argsort(space[:, np.ptp(space, axis=0).argmax()], kind="stable"), 2)
    return [half[block] for half in halves for block in compact_blocks(space[half], most)]
