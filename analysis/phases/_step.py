"""Phase identification as a step, with its columns."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import phases
from .._columns import Column, Stream, structures_stream
from .._digest import digest
from .._result import Result
from .._sample import Sample
from .._step import Step
from ._result import FoundPhase, PhaseResult
from ._settings import PhaseSettings

log = logging.getLogger("phasewatch")

CELL = ("a", "b", "c", "alpha", "beta", "gamma")


def _names(found: PhaseResult) -> str:
    return " + ".join(phase.name for phase in found.phases)


def _numbers(name: str, unit: str, meaning: str) -> Column:
    def value(found: PhaseResult) -> list[float]:
        return [round(float(number), 4) for number in getattr(found, name)]

    return Column(name, unit, meaning, list, value=value)


def _by_name(name: str, meaning: str) -> Column:
    def value(found: PhaseResult) -> dict[str, float]:
        return {key: float(f"{number:.3g}") for key, number in getattr(found, name).items()}

    return Column(name, "1", meaning, dict, value=value)


def _cell_columns(field: str, ending: str, meaning: str) -> Iterator[Column]:
    for place, name in enumerate(CELL):

        def value(phase: FoundPhase, place: int = place) -> float | None:
            cell = getattr(phase, field)
            return None if cell is None else cell[place]

        yield Column(name + ending, "angstrom" if place < 3 else "degree", meaning, value=value)


def _phases(result: Result) -> Sequence[FoundPhase]:
    assert result.phases
    return result.phases.phases


def _with_curves(result: Result) -> list[FoundPhase]:
    return [phase for phase in _phases(result) if phase.curve is not None]


def _structure(phase: FoundPhase) -> dict[str, Any]:
    return {"hkl": phase.hkl, "structure": phase.structure and phase.structure.to_record()}


def _version(phase: FoundPhase) -> str:
    own = phase.structure
    return "" if own is None else digest(np.r_[own.cell, np.ravel(own.xyz), own.occupancy])


_FRAME = (
    Column("phases", "", "Their names, joined by ` + `, most abundant first.", str, value=_names),
    Column("unknown_phase", "", "Peaks remain that no phase on offer explains.", bool),
    _numbers("unexplained_q", "1/angstrom", "Where those peaks are, strongest first."),
    _numbers("unexplained_height", "1", "Their heights, over that of the pattern's tallest peak."),
    _numbers("unexplained_width", "1/angstrom", "Their full widths at half maximum."),
    Column("unexplained_share", "1", "Their summed area, over that of all peaks."),
    Column(
        "near_misses",
        "",
        "Phases that resemble the data too little to be named, nearest first: "
        "`name`, `formula`, `expansion` and `reason`.",
        list,
    ),
    _by_name("detection_limits", "The weight fraction ruled out, for phases sought and not found."),
    _by_name("proposals", "The network's score for each of its first few phases."),
    Column("rwp", "1", "The weighted profile residual."),
    Column("amorphous_fraction", "1", "Of the sample's weight, given an internal standard."),
    Column("fit", "counts", "The fit of the phases and the background.", dims=("q",)),
    Column(
        "fit_background",
        "counts",
        "The background's part of the fit.",
        dims=("q",),
        value=lambda found: found.background,
    ),
)
_NAME = Column("name", "", "As in the library; a second cell of one structure adds ` (2)`.", str)
_PHASE = (
    _NAME,
    Column("formula", "", "The chemical formula.", str),
    Column("probability", "1", "That this phase, or one of its alternatives, is in the sample."),
    Column("weight_fraction", "1", "Of the identified crystalline material.", amount=True),
    Column("weight_sigma", "1", "The standard uncertainty of the weight fraction."),
    Column("scale", "", "Proportional to its mass in the beam, over the monitor.", amount=True),
    Column("size", "angstrom", "The crystallites' size."),
    *_cell_columns("cell", "", "The refined cell."),
    *_cell_columns("cell_sigma", "_sigma", "The cell's standard uncertainty, or 0 if it is fixed."),
    Column("size_sigma", "angstrom", "The standard uncertainty of the size."),
    Column("microstrain", "1", "The spread of lattice spacings, if the instrument is known."),
    Column("space_group", "", "The Hermann-Mauguin symbol.", str),
    Column("alternatives", "", "Phases that would fit as well: `name` and `formula`.", list),
)
_CURVE = (
    _NAME,
    Column("phase_fit", "counts", "Its part of the fit.", dims=("q",), value=lambda p: p.curve),
)


@dataclass
class PhaseStep(Step):
    """Names and weighs the crystalline phases in each pattern."""

    settings: PhaseSettings
    name = "phases"
    batched = True
    required = True
    columns = _FRAME
    streams = (
        structures_stream("phase", _phases, _structure, _version),
        Stream("phases", "frame and phase", _phases, _PHASE, dimension="phase", bare=True),
        Stream(
            "phase_curves", "frame and phase", _with_curves, _CURVE, dimension="phase", bare=True
        ),
    )

    @cached_property
    def finder(self) -> phases.PhaseFinder:
        """Loaded on first use."""
        finder = phases.PhaseFinder(self.settings)
        for sentence in (*finder.library.skipped, *finder.library.notes):
            log.warning("%s", sentence)
        return finder

    def load(self) -> str:
        return self.finder.digest

    def record(self) -> dict[str, Any]:
        resolution = self.finder.declared.broadening.resolution
        return {"resolution": resolution.model_dump(mode="json")} if resolution else {}

    def stale(self) -> bool:
        return "finder" in vars(self) and self.finder.stale()

    def start(self, sample: Sample, before: Step | None) -> None:
        self._fit = self.finder.series(tuple(sample.composition or ()) or None)
        if isinstance(before, PhaseStep):
            self._fit.take_over(before._fit)

    def run(self, results: Sequence[Result]) -> list[Result]:
        patterns = [result.pattern for result in results if result.pattern]
        found = self._fit(patterns, [result.monitor or 1.0 for result in results])
        pairs = zip(results, found, strict=True)
        return [replace(r, phases=each).remark("; ".join(each.remarks)) for r, each in pairs]
