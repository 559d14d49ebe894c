"""The search for the point with the best value of a property."""

from collections.abc import Sequence

import numpy as np

from ..analysis import InputError
from ..analysis.regions import Choice, GrowingMap, Points

NOTHING_LEFT = 0.002
"""The expected improvement, as a share of the values' range, that is not worth a measurement."""
PATIENCE = 8
"""So many measurements must bring no better value before the search ends."""


class Seeker:
    """Holds the values, and says where to look. `sign` is 1 to maximise and -1 to minimise."""

    def __init__(self, growing: GrowingMap, sign: int, points: Points) -> None:
        self.values: dict[int, float] = {}
        self._growing, self._sign = growing, sign
        extents = np.linalg.svd(points.coordinates(), compute_uv=False)
        self._survey = 1 + max(1, int(np.sum(extents > 0.1 * extents[0])))

    @property
    def ready(self) -> bool:
        """Whether there are values enough to show a slope. Until then the agent maps."""
        return len(self.values) >= self._survey

    @property
    def best(self) -> int | None:
        return max(self.values, key=lambda point: self._sign * self.values[point], default=None)

    def tell(self, point: int, value: object) -> None:
        """Take a point's value. NaN is none."""
        try:
            number = float(value)  # pyright: ignore[reportArgumentType]
        except TypeError, ValueError:
            raise InputError(
                f"the property at point {point} is {str(value)[:30]!r}; choose one that is a number"
            ) from None
        if np.isfinite(number):
            self.values[point] = number

    def choose(self, candidates: np.ndarray, cost: np.ndarray, promised: Sequence[int]) -> Choice:
        """Pick the greatest expected improvement for its `cost`."""
        scores = self._scores()
        if promised:  # They are taken to turn out as foreseen, so that a batch spreads out.
            foreseen = self._growing.forecast(scores, np.array(promised)).mean
            scores |= dict(zip(promised, foreseen.tolist(), strict=True))
        forecast = self._growing.forecast(scores, candidates)
        best = int(np.argmax(forecast.gain / cost[candidates]))
        point, gain = int(candidates[best]), float(forecast.gain[best])
        if forecast.unseen[best] > gain / 2:
            return Choice(point, "mapping, in case a better region is unseen", gain)
        region = self._growing.current().regions[point]
        expected = self._sign * forecast.mean[best]
        return Choice(point, f"search in region {region}, expecting {expected:.4g}", gain)

    def finished(self, candidates: np.ndarray) -> str | None:
        """Say why the search is over, if it is."""
        if self.best is None or not len(candidates):
            return None
        since = len(self.values) - 1 - list(self.values).index(self.best)
        if since < PATIENCE or len(self.values) < 5 * self._survey:
            return None
        gain = self._growing.forecast(self._scores(), candidates).gain.max()
        if gain > NOTHING_LEFT * (np.ptp(list(self.values.values())) or np.inf):
            return None
        return f"no point is expected to improve on {self.values[self.best]:.4g}"

    def _scores(self) -> dict[int, float]:
        return {point: self._sign * value for point, value in self.values.items()}
