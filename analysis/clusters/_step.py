"""Cluster identification as a step, with its columns."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from .. import clusters
from .._columns import Column, Stream, structures_stream
from .._result import Result
from .._sample import Sample
from .._step import Step
from ._results import ClusterResult
from ._settings import ClusterSettings

log = logging.getLogger("phasewatch")


def _formulas(found: ClusterResult) -> str:
    return " + ".join(part.formula for part in found.mixture)


def _candidates(result: Result) -> Iterator[dict[str, Any]]:
    """The candidates, then the components that are not among them."""
    assert result.clusters
    rows: dict[str, dict[str, Any]] = {}
    for found in (*result.clusters.candidates, *result.clusters.mixture):
        rows.setdefault(found.name, {"rank": len(rows)}).update(vars(found))
    yield from rows.values()


_FRAME = (
    Column("cluster", "", "The clusters' formulas, joined by ` + `.", str, value=_formulas),
    Column("unknown_cluster", "", "No cluster on offer explains G(r).", bool),
    Column("rw", "1", "The residual of the fit to G(r)."),
    Column("cluster_qmax", "1/angstrom", "Where the data really end.", value=lambda c: c.qmax),
    Column("g_fit", "1/angstrom^2", "The fit to G(r).", dims=("r",), value=lambda c: c.fit),
)
_CANDIDATE = (
    Column("rank", "", "From 0, for the best.", int),
    Column("name", "", "As in the catalogue.", str),
    Column("formula", "", "The chemical formula.", str),
    Column("common_name", "", "What chemists call its type, or a particle's motif.", str),
    Column("diameter", "angstrom", "Of a particle, that of a sphere of its volume."),
    Column("probability", "1", "That it is the right one, if the sample is one known cluster."),
    Column("rw", "1", "The residual of its fit alone."),
    Column("signal_share", "1", "Its share of the signal, if it is in the answer.", amount=True),
    Column("metal_share", "1", "Its share of the metal, if it is in the answer.", amount=True),
)


@dataclass
class ClusterStep(Step):
    """Names the clusters behind each G(r)."""

    settings: ClusterSettings
    name = "clusters"
    needs = "pdf"
    batched = True
    required = True
    columns = _FRAME
    streams = (
        structures_stream(
            "cluster", lambda r: r.structures, lambda c: {"elements": c.elements, "xyz": c.xyz}
        ),
        Stream(
            "clusters",
            "frame and candidate",
            _candidates,
            _CANDIDATE,
            dimension="cluster",
            bare=True,
        ),
    )

    @cached_property
    def finder(self) -> clusters.ClusterFinder:
        """Loaded on first use."""
        finder = clusters.ClusterFinder(self.settings)
        for sentence in finder.bundle.skipped:
            log.warning("%s", sentence)
        return finder

    def load(self) -> str:
        return self.finder.digest

    def stale(self) -> bool:
        return "finder" in vars(self) and self.finder.stale()

    def start(self, sample: Sample, before: Step | None) -> None:
        self._fit = self.finder.series(tuple(sample.composition or ()) or None)

    def run(self, results: Sequence[Result]) -> list[Result]:
        answers = self._fit([result.pdf for result in results if result.pdf])
        done = []
        for result, found in zip(results, answers, strict=True):
            shown = found.mixture or found.candidates[:1]
            structures = tuple(self.finder.structure(each.name) for each in shown)
            done.append(replace(result, clusters=found, structures=structures))
        return done
