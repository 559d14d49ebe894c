"""Crystals from G(r) as a step, with its columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from .. import crystals
from .._columns import Column, Stream
from .._result import Result
from .._sample import Sample
from .._step import Step
from ._results import CrystalResult, FoundCrystal
from ._settings import CrystalSettings


def _formulas(found: CrystalResult) -> str:
    return " + ".join(crystal.formula for crystal in found.crystals)


def _share(found: CrystalResult) -> float | None:
    if not found.crystals:
        return None if found.unknown_phase else 0.0
    shares = [crystal.metal_share for crystal in found.crystals]
    return None if None in shares else sum(filter(None, shares), 0.0)


def _size(found: CrystalResult) -> float | None:
    return found.crystals[0].size if found.crystals else None


def _cell(name: str, n: int, unit: str) -> tuple[Column, Column]:
    def of(field: str) -> Callable[[FoundCrystal], float]:
        return lambda crystal: getattr(crystal, field)[n]

    return (
        Column(name, unit, "The refined cell.", value=of("cell")),
        Column(f"{name}_sigma", unit, "Its standard uncertainty.", value=of("cell_sigma")),
    )


_FRAME = (
    Column("crystal", "", "The formulas of the crystals in G(r).", str, value=_formulas),
    Column("crystal_share", "1", "The metal that is in crystals.", value=_share, plot=True),
    Column("crystal_size", "angstrom", "Of the most abundant crystal.", value=_size, plot=True),
    Column("crystal_rw", "1", "The residual of that fit to G(r).", value=lambda found: found.rw),
    Column(
        "unknown_crystal",
        "",
        "The crystals and clusters on offer do not explain G(r).",
        bool,
        value=lambda found: found.unknown_phase,
    ),
    Column(
        "crystal_misses",
        "",
        "Crystals that only resemble G(r).",
        list,
        value=lambda found: found.near_misses,
    ),
    Column(
        "crystal_fit",
        "1/angstrom^2",
        "Crystals and clusters, fitted together.",
        dims=("r",),
        value=lambda found: found.fit,
    ),
)
_CRYSTAL = (
    Column("name", "", "As in the library.", str),
    Column("formula", "", "The chemical formula.", str),
    Column("space_group", "", "The Hermann-Mauguin symbol.", str),
    Column("metal_share", "1", "Of the sample's metal atoms.", amount=True),
    Column("weight_fraction", "1", "Of the crystals.", amount=True),
    Column("size", "angstrom", "The diameter of a sphere of order; NaN if too large to measure."),
    Column("size_sigma", "angstrom", "Its standard uncertainty."),
    Column("size_is_limit", "", "The instrument may be all that limits the size.", bool),
    Column("scale", "1", "Of its G(r). It follows the amount in the beam."),
    *(column for n, name in enumerate("abc") for column in _cell(name, n, "angstrom")),
    *(c for n, name in enumerate(("alpha", "beta", "gamma"), 3) for c in _cell(name, n, "degree")),
    Column("u_iso", "angstrom^2", "Each element's mean square displacement.", dict),
    Column("u_iso_sigma", "angstrom^2", "Their standard uncertainties.", dict),
    Column("qdamp", "1/angstrom", "The instrument's damping, given or refined."),
    Column("alternatives", "", "The phases that these data cannot tell from it.", list),
)


def _crystals(result: Result) -> Sequence[FoundCrystal]:
    return result.crystals.crystals if result.crystals else ()


@dataclass
class CrystalStep(Step):
    """Names the crystals behind each G(r), in one fit with the clusters if those are sought."""

    settings: CrystalSettings
    name = "crystals"
    needs = "pdf"
    columns = _FRAME
    streams = (Stream("crystals", "frame and crystal", _crystals, _CRYSTAL, dimension="crystal"),)

    @cached_property
    def finder(self) -> crystals.CrystalFinder:
        """Loaded on first use."""
        return crystals.CrystalFinder(self.settings)

    def load(self) -> str:
        return self.finder.digest

    def stale(self) -> bool:
        return "finder" in vars(self) and self.finder.stale()

    def start(self, sample: Sample, before: Step | None) -> None:
        self._series = self.finder.series(tuple(sample.composition or ()) or None)

    def run(self, results: Sequence[Result]) -> list[Result]:
        return [self._with_crystals(result) for result in results]

    def _with_crystals(self, result: Result) -> Result:
        assert result.pdf
        found, clusters = self._series.beside(result.pdf, result.clusters)
        if clusters is None or clusters is result.clusters:
            return replace(result, crystals=found)
        structures = tuple(self._series.cluster(part.name) for part in clusters.mixture)
        return replace(result, crystals=found, clusters=clusters, structures=structures)
