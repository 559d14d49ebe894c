"""Choose the crystals of one frame, and the clusters beside them, given the last frame's."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from .._data import PDF
from ..clusters import Cluster, ClusterFinder, ClusterResult, ClusterSeries, measured_qmax
from ._beside import Joint, rows, with_clusters, without_spent_precursor
from ._fit import Crystal, CrystalFit, refine
from ._precursor import Precursor
from ._report import no_crystal, report
from ._results import CrystalResult
from ._screen import Screen
from ._search import Found, search
from ._settings import CrystalSettings
from ._verdict import LEAST_SIGNIFICANCE, doubt, is_called_for
from ._window import Window

_NONE_OFFERED = "no crystal is on offer; give the sample's elements, or a library that has them"
_LONGEST_REST = 32  # frames
_GROWTH = 1.4  # of what is left or of a crystal's promise, to call for a new search


class CrystalSeries:
    """One sample's frames, in order. The answers do not depend on how they are batched."""

    def __init__(
        self,
        screen_for: Callable[[PDF, tuple[str, ...] | None], Screen],
        settings: CrystalSettings,
        elements: tuple[str, ...] | None,
    ) -> None:
        self._screen_for = screen_for
        self._settings = settings
        self._elements = elements
        self._metals: tuple[str, ...] = ()
        self._screen: Screen | None = None
        self._clusters: ClusterSeries | None = None
        self._precursor = Precursor()
        self._forget()

    def __call__(self, pdfs: Iterable[PDF]) -> list[CrystalResult]:
        """Identify the crystals of the next frames."""
        return [self.beside(pdf, None)[0] for pdf in pdfs]

    def beside(
        self, pdf: PDF, alone: ClusterResult | None
    ) -> tuple[CrystalResult, ClusterResult | None]:
        """Fit the next frame's crystals and clusters together.

        Parameters
        ----------
        pdf
            The frame's G(r).
        alone
            What a `ClusterFinder` says of it, or None to look for no clusters.

        Returns
        -------
        The crystals, and the clusters as they are beside them.
        """
        window = Window.of(pdf, measured_qmax(pdf), self._settings, in_solution=bool(alone))
        if alone is None or alone.settings is None:
            self._clusters = None
        elif self._clusters is None or self._clusters.finder.settings != alone.settings:
            self._clusters = ClusterFinder(alone.settings).series(self._elements)
        if self._clusters and alone and alone.mixture:
            metals = {metal for part in alone.mixture for metal in self.cluster(part.name).metals}
            self._metals = tuple(sorted(metals))
        screen = self._screen_for(pdf, self._metals if self._clusters else None)
        if screen is not self._screen:
            self._screen = screen
            self._forget()
        if not screen.structures:
            return no_crystal(pdf, window, alone, (), _NONE_OFFERED), alone
        if not window.y.any():
            return no_crystal(pdf, window, alone, (), "G(r) is zero everywhere"), alone
        self._rest -= 1
        joint = self._follow(pdf, window) or self._search(pdf, window, screen, alone)
        self._joint = joint
        if joint is None:
            self._precursor.add(window, is_named=bool(alone and alone.mixture))
            return no_crystal(pdf, window, alone, self._misses), alone
        return report(pdf, joint, self._ties, alone)

    def cluster(self, name: str) -> Cluster:
        """The atoms of a cluster that was found beside the crystals."""
        assert self._clusters
        return self._clusters.finder.structure(name)

    def _forget(self) -> None:
        self._joint: Joint | None = None
        self._ties: tuple[tuple[Crystal, ...], ...] = ()
        self._misses: tuple[CrystalFit, ...] = ()
        self._level = 0.0
        """At the last search: the share of the signal that was left, or that a crystal promised."""
        self._rest = 0
        self._pause = 0

    def _follow(self, pdf: PDF, window: Window) -> Joint | None:
        """The last frame's crystals, if they still serve and no search is due."""
        last = self._joint
        if last is None or self._rest < 0 or not np.array_equal(last.fit.window.r, window.r):
            return None
        others = rows(window, pdf.r, last.clusters, last.precursor)
        fit = refine(window, last.fit.crystals, others, self._settings.qdamp)
        joint = self._complete(pdf, last._replace(fit=fit))
        return None if _left(joint.fit) > _GROWTH * self._level or doubt(joint.fit) else joint

    def _search(
        self, pdf: PDF, window: Window, screen: Screen, alone: ClusterResult | None
    ) -> Joint | None:
        last = self._joint
        if last is None:
            without = refine(window, (), self._likely(window, pdf, alone), None, rounds=1)
            gain = float(screen(window, without.residual)[0].max())
            promise = gain / float(window.y @ window.y)
            if gain < LEAST_SIGNIFICANCE / 2 * without.noise / window.points:
                self._forget()
                return None
            if self._rest >= 0 and promise < _GROWTH * self._level:
                self._level = min(self._level, promise)
                return None
            self._level = promise
        found, joint = self._best(pdf, window, screen, alone)
        is_known = alone is not None and not alone.unknown_cluster
        if joint and (doubt(joint.fit) or (is_known and not _beats(joint.fit, pdf, alone))):
            self._misses = () if is_known or not found else (joint.fit, *found.runners_up)
            joint = None
        if joint and found:
            self._ties = found.ties
            self._misses = ()
            self._level = _left(joint.fit)
        is_same = _names(joint) == _names(last)
        self._pause = self._rest = min(3 * self._pause + 2, _LONGEST_REST) if is_same else 0
        return joint

    def _best(
        self, pdf: PDF, window: Window, screen: Screen, alone: ClusterResult | None
    ) -> tuple[Found | None, Joint | None]:
        """Search for crystals beside the clusters that are known, and again if those change."""
        last = self._joint
        clusters = last.clusters if last else None
        precursor = self._precursor.unknown(window)
        if last:
            others = rows(window, pdf.r, clusters, precursor)
        else:
            others = self._likely(window, pdf, alone)
        favoured = last.fit.crystals if last else ()
        found = joint = None
        for _ in range(2):
            found = search(screen, window, others, self._settings, favoured)
            if found is None:
                return None, None
            joint = self._complete(pdf, Joint(found.fit, clusters, precursor))
            has_same_rows = len(others) == len(joint.fit.others)
            if has_same_rows and _members(joint.clusters) == _members(clusters):
                break
            _, clusters, precursor = joint
            others = rows(window, pdf.r, clusters, precursor)
        return found, joint

    def _complete(self, pdf: PDF, joint: Joint) -> Joint:
        joint = without_spent_precursor(pdf, joint, self._settings.qdamp)
        if self._clusters is None:
            return joint
        return with_clusters(pdf, joint, self._clusters, self._settings.qdamp)

    def _likely(self, window: Window, pdf: PDF, alone: ClusterResult | None) -> np.ndarray:
        """The curves beside which a first crystal is sought.

        As it nucleates, clusters that are fitted alone bend to take it in, or fail. The earlier
        frames show them as they are; without those, their nearest fit stands in for them.
        """
        precursor = self._precursor.mean(window)
        if precursor is None and alone and alone.unknown_cluster and np.isfinite(alone.fit).any():
            alone = replace(alone, curves=(np.nan_to_num(alone.fit),))
        return rows(window, pdf.r, alone, precursor)


def _beats(fit: CrystalFit, pdf: PDF, alone: ClusterResult | None) -> bool:
    """Whether crystals are called for, where clusters alone would do."""
    others = rows(fit.window, pdf.r, alone, None)
    return is_called_for(fit, refine(fit.window, (), others, None, rounds=1))


def _left(fit: CrystalFit) -> float:
    return fit.square / float(fit.window.y @ fit.window.y)


def _names(joint: Joint | None) -> set[str]:
    return {crystal.lattice.structure.name for crystal in joint.fit.crystals} if joint else set()


def _members(clusters: ClusterResult | None) -> set[str]:
    return {part.name for part in clusters.mixture} if clusters else set()
