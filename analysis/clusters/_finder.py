"""G(r) in, clusters out."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, cast

import numpy as np

from .._data import PDF, Pattern
from .._errors import InputError
from ._bundle import Bundle, load_bundle
from ._debye import Probe
from ._features import feature_row
from ._library import Library
from ._report import report
from ._results import ClusterResult
from ._search import Search
from ._series import Memory, identify
from ._settings import ClusterSettings
from ._spectrum import Grid, Spectrum, measure
from ._structure import Cluster, metals_among
from ._verdict import doubt

if TYPE_CHECKING:
    from ._explain import Explanation

_LEAST_FITS = 5
_BY_CLASSIFIER = 3

Others = Mapping[str, PDF | Pattern] | None


@lru_cache(maxsize=4)
def _offered(
    bundle: Bundle, metals: frozenset[str], excluded: frozenset[int], reach: float
) -> tuple[np.ndarray, Library]:
    """The clusters of these metals (all, if none): their places, and their tables."""
    places = [
        n
        for n, cluster in enumerate(bundle.clusters)
        if n not in excluded and (not metals or set() < cluster.metals <= metals)
    ]
    clusters = [bundle.clusters[n] for n in places]
    return np.array(places, int), Library(
        clusters, bundle.modes[places], cast(Probe, bundle.probes[0]), reach
    )


class ClusterFinder:
    """Identifies clusters: XGBoost and correlation propose, and a fit decides."""

    def __init__(self, settings: ClusterSettings | None = None) -> None:
        self.settings = settings or ClusterSettings()
        self.bundle = load_bundle(self.settings.model)
        self.digest = self.bundle.digest
        self._grid: Grid | None = None
        self._excluded = frozenset(map(self.bundle.index, self.settings.exclude))
        if len(self._excluded) == len(self.bundle.clusters):
            raise InputError("every cluster is excluded; leave one in at least")
        for symbol in self.settings.metals or ():
            if not metals_among([symbol]):
                raise InputError(f"{symbol} is not a metal; list only metals, such as W or Mo")

    def __call__(
        self, pdf: PDF, elements: Iterable[str] | None = None, *, others: Others = None
    ) -> ClusterResult:
        """Identify one G(r). `elements` are all of the sample's; by default the PDF's own.

        A jointly trained bundle also takes the `others` it was trained on, such as "saxs".
        """
        return self._identify(pdf, self._metals(elements), others, Memory())[0]

    def series(self, elements: Iterable[str] | None = None) -> "ClusterSeries":
        """A finder for one sample's frames, which holds its answer steady."""
        return ClusterSeries(self, self._metals(elements))

    def structure(self, name: str) -> Cluster:
        """The atoms of the cluster of this name."""
        return self.bundle.cluster(name)

    def explain(self, pdf: PDF, name: str, *, others: Others = None) -> "Explanation":
        """The SHAP values behind the classifier's opinion of the named cluster, for this G(r)."""
        from ._explain import explain

        spectrum = measure(pdf, self._grid_of(pdf))
        if spectrum is None:
            raise InputError("this G(r) is zero everywhere; give one with a signal")
        row = self._features(pdf, spectrum, others)
        return explain(self.bundle, row[None], [self.bundle.index(name)])

    def _metals(self, elements: Iterable[str] | None) -> frozenset[str] | None:
        """The metals that the user has named, or None."""
        if self.settings.metals is not None:
            return metals_among(self.settings.metals)
        return None if elements is None else _metals_of(elements)

    def _grid_of(self, pdf: PDF) -> Grid:
        r, grid = np.asarray(pdf.r, float), self._grid
        if np.shape(pdf.g) != r.shape:
            raise InputError("r and G differ in length; give one G for each r")
        if grid is None or not np.array_equal(grid.r, r):
            self._grid = grid = Grid(r)
        return grid

    def _features(self, pdf: PDF, spectrum: Spectrum, others: Others) -> np.ndarray:
        filled = PDF(pdf.r, spectrum.g, pdf.qmin, spectrum.qmax)
        return feature_row(self.bundle.probes, filled, others or {})

    def _identify(
        self, pdf: PDF, named: frozenset[str] | None, others: Others, memory: Memory
    ) -> tuple[ClusterResult, Memory]:
        grid = self._grid_of(pdf)
        spectrum = measure(pdf, grid)
        if spectrum is None:
            return _nothing(grid, "G(r) is zero everywhere"), Memory()
        metals = _metals_of(pdf.composition or ()) if named is None else named
        places, library = _offered(self.bundle, metals, self._excluded, grid.reach)
        made_of, reason = " or ".join(sorted(metals)), ""
        if not len(places):
            reason = f"the catalogue has no cluster of {made_of} alone"
            if named is not None:
                return _nothing(grid, reason), Memory()
            # A header can be stale, and another metal's cluster still suggests the shape.
            places, library = _offered(self.bundle, frozenset(), self._excluded, grid.reach)
        classifier = self.bundle.forest.probabilities(self._features(pdf, spectrum, others))[places]
        top, most = self.settings.top, 1 if reason else self.settings.max_components
        search = Search(library, spectrum, memory.members)
        proposed = np.argsort(-classifier)[:_BY_CLASSIFIER].tolist()
        singles, found, memory = identify(search, proposed, max(top, _LEAST_FITS), most, memory)
        result = report(search, grid, classifier, singles, top, found)
        if not reason and (reason := doubt(found, result.rw)) and metals:
            reason += f"; only clusters of {made_of} were tried"
        if reason:
            result = replace(result, mixture=(), unknown_cluster=True, reason=reason)
        return result, memory._replace(unknown=bool(reason))


class ClusterSeries:
    """One sample's frames, in order. The answers do not depend on how they are batched."""

    def __init__(self, finder: ClusterFinder, metals: frozenset[str] | None) -> None:
        self._finder, self._metals = finder, metals
        self._memory, self._composition = Memory(), None

    def __call__(self, pdfs: Iterable[PDF]) -> list[ClusterResult]:
        """Identify the next frames."""
        results = []
        for pdf in pdfs:
            if pdf.composition != self._composition:  # other clusters may be on offer
                self._memory, self._composition = Memory(), pdf.composition
            result, self._memory = self._finder._identify(pdf, self._metals, None, self._memory)
            results.append(result)
        return results


def _metals_of(elements: Iterable[str]) -> frozenset[str]:
    """The metals among these symbols, or in this formula."""
    if isinstance(elements, str):
        from ..reduction import parse_composition

        elements = parse_composition(elements)
    return metals_among(elements)


def _nothing(grid: Grid, reason: str) -> ClusterResult:
    return ClusterResult((), (), True, np.nan, np.full(len(grid.r), np.nan), reason)
