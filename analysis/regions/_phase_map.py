"""A map of regions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment


@dataclass(frozen=True, eq=False)
class PhaseMap:
    """The region of every point of a spread, measured or not."""

    regions: np.ndarray
    """One integer a point; -1 while nothing is measured."""
    confidence: np.ndarray
    """From 0 to 1 for each point. It ranks points; it is no calibrated probability."""
    typical: Mapping[int, int]
    """For each region, the measured point whose pattern is most like the others in it."""
    measure: str = ""
    window: float | None = None
    """With NC-DTW, how far a typical peak may move, in the unit of the patterns' axis."""


def overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Count the points in each pair of labels, which run from 0."""
    shape = (a.max() + 1, b.max() + 1)
    return np.bincount(a * shape[1] + b, minlength=shape[0] * shape[1]).reshape(shape)


def lasting_numbers(labels: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Return a number for each label: that of the earlier region it continues, or a free one."""
    numbers = np.full(labels.max() + 1, -1)
    if earlier.min() >= 0:
        shared = overlaps(labels, earlier)
        new, old = linear_sum_assignment(shared, maximize=True)
        continued = shared[new, old] > 0
        numbers[new[continued]] = old[continued]
    free = np.setdiff1d(np.arange(len(numbers)), numbers)
    largest_first = np.argsort(-np.bincount(labels), kind="stable")
    unnumbered = largest_first[numbers[largest_first] < 0]
    numbers[unnumbered] = free[: len(unnumbered)]
    return numbers
