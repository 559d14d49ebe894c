"""A map of regions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from .amounts._result import Amounts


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
    names: Mapping[int, str] = field(default_factory=dict)
    """The phases or components of each region, where the regions are phase fields."""
    amounts: Amounts | None = None
    """What each point is made of. A map that is still growing has them for measured points."""
    widths: np.ndarray | None = None
    """The full width of each pattern's main peak, in the axis's unit; NaN without a peak."""


def overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Count the points in each pair of labels, which run from 0."""
    shape = (a.max() + 1, b.max() + 1)
    return np.bincount(a * shape[1] + b, minlength=shape[0] * shape[1]).reshape(shape)


class Numbering:
    """Numbers regions so that one number always means one part of the spread."""

    def __init__(self) -> None:
        self._last: dict[int, np.ndarray] = {}
        """Where each number that was ever given last lay."""
        self._current: set[int] = set()

    def remember(self, regions: np.ndarray) -> None:
        """Take a map as the latest."""
        self._current = set(np.unique(regions[regions >= 0]).tolist())
        self._last |= {number: regions == number for number in self._current}

    def numbers(self, labels: np.ndarray) -> np.ndarray:
        """Number each label as the region that it continues or revives, or else anew."""
        numbers, sizes = np.full(labels.max() + 1, -1), np.bincount(labels)
        if self._last:
            known = np.array(list(self._last))
            shared = np.array(
                [np.bincount(labels[a], None, len(sizes)) for a in self._last.values()]
            )
            earlier = shared.sum(axis=1, keepdims=True)
            likeness = shared / (earlier + sizes - shared)
            # A region goes on wherever it mostly is; one that went must come back as it was.
            in_sight = np.isin(known, list(self._current))[:, None]
            goes_on = in_sight & (shared >= 0.4 * np.minimum(earlier, sizes))
            scores = np.where(goes_on, likeness + 0.25, likeness * (likeness > 0.25))
            old, new = linear_sum_assignment(scores, maximize=True)
            matched = scores[old, new] > 0
            numbers[new[matched]] = known[old[matched]]
        largest_first = np.argsort(-sizes, kind="stable")
        unnumbered = largest_first[numbers[largest_first] < 0]
        numbers[unnumbered] = max(self._last, default=-1) + 1 + np.arange(len(unnumbered))
        self.remember(numbers[labels])
        return numbers
