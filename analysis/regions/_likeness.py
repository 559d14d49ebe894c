"""The dissimilarity that maps are made with, fitted to one spread's patterns."""

import numpy as np

from ._grids import evenly_chosen
from ._measures import compare
from ._merging import Neighbourhood
from ._peaks import SAMPLES_A_PEAK, PeakFilter
from ._settings import MapSettings, Measure
from ._shifts import estimate_drift
from ._warping import warped_distances

SHIFT_COST = 0.1
"""The most that a shift within the window adds: less than a new phase would."""
DISTINCT = 0.5
"""The silhouette from which groups count as distinct, as is usual."""
CLEARLY = 0.03
"""By how much warping must raise the silhouette, lest chance decide the measure."""
LENGTHS = ("l1", "l2", "emd", "dtw")


class PatternLikeness:
    """Turns patterns into features, and features into dissimilarities on the cosine's scale.

    `areas` say how much of the spread each pattern stands for, if they were not taken evenly.
    """

    def __init__(
        self,
        q: np.ndarray,
        intensities: np.ndarray,
        space: np.ndarray,
        settings: MapSettings,
        areas: np.ndarray | None = None,
    ) -> None:
        chosen = evenly_chosen(len(intensities), 300)
        self.peaks = PeakFilter(q, intensities)
        ratios, space = self.peaks(intensities[chosen]), space[chosen]
        areas = None if areas is None else areas[chosen]
        strong = self.peaks.features(ratios)

        step = self.peaks.strain_step * self.peaks.centre
        drift = estimate_drift(strong, self.peaks.strain_step, space)
        self.window = (np.ceil(drift) + 1) * step if settings.window is None else settings.window
        """How far a peak at `peaks.centre` may move, in the unit of `q`."""
        self._reach = round(self.window / step)

        plain, warped = (self._compare(strong, None, each) for each in ("cosine", "nc-dtw"))
        distinct = Neighbourhood(warped, space, areas).best_silhouette()
        self.mixing = len(chosen) >= 25 and distinct < DISTINCT
        """Whether the patterns change so gradually that only their components can show borders."""
        self.mixing &= settings.measure is None and settings.window is None
        self.drifting = drift > SAMPLES_A_PEAK
        """Whether peaks move by more than their width within a region."""
        one_phase = self.drifting and not settings.regions and warped.mean() < 1.2 * SHIFT_COST
        # Warping joins a drifting region, but blurs a border where only the cell changes.
        warp = one_phase or settings.window is not None
        warp = warp or distinct > Neighbourhood(plain, space, areas).best_silhouette() + CLEARLY
        self.measure: Measure = settings.measure or ("nc-dtw" if warp else "cosine")

        self._scale = 1.0
        if self.measure not in ("cosine", "nc-dtw"):
            few = self.peaks.features(ratios[evenly_chosen(len(ratios), 40)])
            self._scale = (1 - few @ few.T).mean() / (self.matrix(few, None).mean() or 1.0)

    def features(self, intensities: np.ndarray) -> np.ndarray:
        """Return a unit vector for each pattern."""
        blocks = np.array_split(intensities, -(-len(intensities) // 256))
        return np.vstack([self.peaks.features(self.peaks(each)) for each in blocks])

    def matrix(self, rows: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
        """Compare features with others, or with each other. The result is like a squared length."""
        return self._scale * self._compare(rows, columns, self.measure)

    def _compare(
        self, rows: np.ndarray, columns: np.ndarray | None, measure: Measure
    ) -> np.ndarray:
        if measure not in ("cosine", "nc-dtw"):
            return compare(rows, columns, measure) ** (2 if measure in LENGTHS else 1)
        others = rows if columns is None else columns
        cosine = (1 - rows @ others.T).clip(0)
        if measure == "cosine":
            return cosine
        warped = warped_distances(
            rows[:, :-1], None if columns is None else columns[:, :-1], self._reach
        )
        return np.minimum(cosine, (warped + (rows[:, -1:] - others[:, -1]) ** 2) / 2 + SHIFT_COST)
