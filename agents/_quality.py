"""Whether a growing map is good enough to stop at."""

from collections import deque

import numpy as np

from ..analysis.regions import GrowingMap, fowlkes_mallows

GOOD, EXCELLENT = 0.8, 0.9
"""The estimates to stop at, with nearly a third of the points measured and with hardly any."""
FEWEST = 45
"""With fewer points a map can keep still because a region has not been met."""
UNRESOLVED = 0.45
"""What borders lose of the score, for each region over each point measured."""


class Quality:
    """Estimates the map's Fowlkes–Mallows score against the map of all the points.

    A map is good if the last third of the points confirmed it, if other points would have given
    the same regions, and if there are points enough for so many regions. One that has just
    collapsed, or that keeps still for want of points, is none of these.
    """

    def __init__(self) -> None:
        self.estimate = 0.0
        self._maps: deque[tuple[int, np.ndarray]] = deque()
        self._count = 0
        self._wanted = EXCELLENT

    def note(self, growing: GrowingMap) -> None:
        """Take the map as it now stands."""
        now, count = growing.current(), len(growing.measured)
        if count == self._count:
            return
        self._count = count
        self._wanted = np.interp(count / len(now.regions), [0.05, 0.3], [EXCELLENT, GOOD])
        while len(self._maps) > 1 and self._maps[1][0] <= 0.7 * count:
            self._maps.popleft()
        self.estimate = 0.0
        if self._maps and self._maps[0][0] <= 0.8 * count:
            confirmed = np.mean([fowlkes_mallows(then, now.regions) for _, then in self._maps])
            score = confirmed - UNRESOLVED * len(now.typical) / count
            self.estimate = max(0.0, float(min(score, growing.stability + 0.05)))
        if not self._maps or count >= 1.02 * self._maps[-1][0]:
            self._maps.append((count, now.regions))

    def finished(self) -> str | None:
        """Say why the map is good, if it is."""
        if self._count < FEWEST or self.estimate < self._wanted:
            return None
        return f"the map should agree with that of all the points to about {self.estimate:.2f}"
