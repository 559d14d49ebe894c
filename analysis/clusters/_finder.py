"""G(r) in, clusters out."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from .._data import PDF, Pattern
from .._errors import InputError
from ._bundle import load_bundle
from ._features import feature_row
from ._offer import Offer, offer
from ._report import report
from ._results import ClusterResult
from ._search import Search
from ._series import Memory, identify
from ._settings import PARTICLES, SHIPPED, ClusterSettings
from ._spectrum import Spectrum, SpectrumGrid, grid_of, measure
from ._verdict import doubt
from .structures._cluster import Cluster, metals_among
from .structures._particles import particles_of

if TYPE_CHECKING:
    from ._explain import Explanation

_LEAST_FITS = 5
_PARTICLE_FITS = 30  # neighbours in a series correlate alike
_BY_CLASSIFIER = 3
# These form particles in solution, so the shipped catalogue offers those as well.
_NOBLE = frozenset({"Ru", "Rh", "Pd", "Ag", "Ir", "Pt", "Au"})

Others = Mapping[str, PDF | Pattern] | None
Memories = tuple[Memory, Memory]
"""That of the plain fit, and that of the fit which allows for ligands."""


class ClusterFinder:
    """Identifies clusters: XGBoost and correlation propose, and a fit decides."""

    def __init__(self, settings: ClusterSettings | None = None) -> None:
        self.settings = settings or ClusterSettings()
        self.bundle = load_bundle(self.settings.model)
        self.digest = self.bundle.digest
        self._excluded = frozenset(self.structure(name).name for name in self.settings.exclude)
        if self._excluded and self._excluded == {c.name for c in self.bundle.clusters}:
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
        return self._identify(pdf, self._metals(elements), (Memory(), Memory()), others=others)[0]

    def series(self, elements: Iterable[str] | None = None) -> ClusterSeries:
        """A finder for one sample's frames, which holds its answer steady."""
        return ClusterSeries(self, self._metals(elements))

    def stale(self) -> bool:
        """Whether a user's structure files have changed since they were read."""
        return not self.bundle.forest and load_bundle(self.settings.model).digest != self.digest

    def structure(self, name: str) -> Cluster:
        """The atoms of the cluster of this name."""
        if self.settings.model in (SHIPPED, PARTICLES) and name.endswith(")"):
            for particle in particles_of(name.split()[0].rstrip("0123456789")):
                if particle.name == name:
                    return particle
        return self.bundle.cluster(name)

    def explain(self, pdf: PDF, name: str, *, others: Others = None) -> Explanation:
        """The SHAP values behind the classifier's opinion of the named cluster, for this G(r)."""
        from ._explain import explain

        spectrum = measure(pdf, grid_of(pdf))
        if spectrum is None:
            raise InputError("this G(r) is zero everywhere; give one with a signal")
        if self.structure(name) not in self.bundle.clusters:
            raise InputError(f"no classifier proposes particles such as {name}; omit --explain")
        row = self._features(pdf, spectrum, others)
        return explain(self.bundle, row[None], [self.bundle.index(name)])

    def _metals(self, elements: Iterable[str] | None) -> frozenset[str] | None:
        """The metals that the user has named, or None."""
        if self.settings.metals is not None:
            return metals_among(self.settings.metals)
        return None if elements is None else _metals_of(elements)

    def _features(self, pdf: PDF, spectrum: Spectrum, others: Others) -> np.ndarray:
        filled = PDF(pdf.r, spectrum.g, pdf.qmin, spectrum.qmax)
        return feature_row(self.bundle.probes, filled, others or {})

    def _offer(self, metals: frozenset[str], reach: float) -> Offer:
        if self.settings.model == PARTICLES and not metals:
            raise InputError("particles need their metal; give --metals, or the composition")
        particles = {SHIPPED: metals & _NOBLE, PARTICLES: metals}.get(self.settings.model)
        return offer(self.bundle, metals, particles or frozenset(), self._excluded, reach)

    def _identify(
        self,
        pdf: PDF,
        named: frozenset[str] | None,
        memories: Memories,
        *,
        others: Others = None,
        beside: np.ndarray | None = None,
    ) -> tuple[ClusterResult, Memories]:
        grid = grid_of(pdf)
        metals = _metals_of(pdf.composition or ()) if named is None else named
        offered = self._offer(metals, grid.reach)
        made_of = " or ".join(sorted(metals))
        lacking = "" if offered.clusters else f"the catalogue has no cluster of {made_of} alone"
        if lacking and named is not None:
            return _nothing(grid, lacking), memories
        if lacking:
            # A header can be stale, and another metal's cluster still suggests the shape.
            offered = self._offer(frozenset(), grid.reach)
        most = 1 if lacking else self.settings.max_components
        plain, ligated = memories
        result = None
        if not offered.only_particles:
            result, plain = self._fit(pdf, grid, offered, most, plain, others, beside)
        # Particles lack their ligands, and so may a user's structures.
        lacks_ligands = result is None or (
            bool(result.candidates)
            and (
                self.structure(result.candidates[0].name).is_particle
                or (result.unknown_cluster and not self.bundle.forest)
            )
        )
        if lacks_ligands:
            beyond = grid_of(pdf, offered.ligands_end)
            again, ligated = self._fit(pdf, beyond, offered, 1, ligated, others, beside)
            if result is None or not (result.unknown_cluster and again.unknown_cluster):
                result = again
        assert result
        if lacking and result.candidates:
            result = _unknown(result, lacking)
        elif result.unknown_cluster and result.candidates and metals:
            result = _unknown(result, f"{result.reason}; only clusters of {made_of} were tried")
        return replace(result, settings=self.settings), (plain, ligated)

    def _fit(
        self,
        pdf: PDF,
        grid: SpectrumGrid,
        offered: Offer,
        most: int,
        memory: Memory,
        others: Others,
        beside: np.ndarray | None,
    ) -> tuple[ClusterResult, Memory]:
        spectrum = measure(pdf, grid, beside)
        if spectrum is None:
            return _nothing(grid, "G(r) is zero everywhere"), Memory()
        classifier = np.zeros(len(offered.clusters))
        if forest := self.bundle.forest:
            every = forest.probabilities(self._features(pdf, spectrum, others))
            classifier = np.append(every, 0)[offered.classes]
        proposed = [n for n in np.argsort(-classifier)[:_BY_CLASSIFIER].tolist() if classifier[n]]
        top = self.settings.top
        count = max(top, _PARTICLE_FITS if offered.has_particles else _LEAST_FITS)
        search = Search(offered.library, spectrum, memory.members)
        named = frozenset() if memory.unknown else memory.members
        singles, found, memory = identify(search, proposed, count, most, memory)
        result = report(search, grid, classifier, singles, top, found)
        is_held = named >= set(found.fit.ids)
        if reason := doubt(found, grid, result.rw, held=is_held, whole=bool(forest)):
            result = _unknown(result, reason)
        return result, memory._replace(unknown=bool(reason))


class ClusterSeries:
    """One sample's frames, in order. The answers do not depend on how they are batched."""

    def __init__(self, finder: ClusterFinder, metals: frozenset[str] | None) -> None:
        self.finder = finder
        self._metals = metals
        self._memories = Memory(), Memory()
        self._composition = None

    def __call__(self, pdfs: Iterable[PDF]) -> list[ClusterResult]:
        """Identify the next frames."""
        return [self.beside(pdf, None) for pdf in pdfs]

    def beside(self, pdf: PDF, curves: np.ndarray | None) -> ClusterResult:
        """Identify the next frame, which may also hold any amount of these curves on its r."""
        if pdf.composition != self._composition:  # other clusters may be on offer
            self._memories = Memory(), Memory()
            self._composition = pdf.composition
        result, self._memories = self.finder._identify(
            pdf, self._metals, self._memories, beside=curves
        )
        return result


def _unknown(result: ClusterResult, reason: str) -> ClusterResult:
    nearest = tuple(replace(candidate, probability=0.0) for candidate in result.candidates)
    return replace(
        result,
        candidates=nearest,
        mixture=(),
        curves=(),
        metal=(),
        unknown_cluster=True,
        reason=reason,
    )


def _metals_of(elements: Iterable[str]) -> frozenset[str]:
    """The metals among these symbols, or in this formula."""
    if isinstance(elements, str):
        from ..reduction import parse_composition

        elements = parse_composition(elements)
    return metals_among(elements)


def _nothing(grid: SpectrumGrid, reason: str) -> ClusterResult:
    return ClusterResult((), (), True, np.nan, np.full(len(grid.r), np.nan), reason)
