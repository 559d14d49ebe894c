"""The result for one pattern."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..._data import Pattern
from .._declared import Declared
from .._result import Alternative, FoundPhase, NearMiss, PhaseResult
from .._thresholds import THRESHOLDS as T
from ..library._library import Library
from ..model import _kernels as k
from ..model._catalogue import Entry, Phase
from ..model._fit import Fit
from ..search._cells import ROOM
from ..search._evidence import Miss
from ..search._verdict import Verdict
from ._curves import curves_of
from ._limits import detection_limits
from ._uncertainties import Uncertainties

_TICKS = 60
_NEAR_MISSES = 5
_MOST_DRIFT = 0.006  # a standard's strain beyond this is its own, not the sample's displacement
_ROOM_RANGE = 30.0  # K


@dataclass(frozen=True, eq=False)
class Findings:
    """What the search made of one pattern."""

    fit: Fit
    verdict: Verdict
    alternatives: Mapping[Phase, tuple[int, ...]]
    misses: Iterable[Miss]
    absent: Mapping[Entry, np.ndarray]
    """The phases that get a detection limit, with their expected strains."""
    proposals: Mapping[str, float]


def report(
    findings: Findings,
    pattern: Pattern,
    library: Library,
    declared: Declared,
    monitor: float | None,
) -> PhaseResult:
    """Name and weigh the sample's own phases. Scales are divided by the `monitor`."""
    fit, verdict, settings = findings.fit, findings.verdict, declared.settings
    numbers = np.array([phase.number for phase in fit.phases], int)
    is_standard = verdict.named & (numbers == declared.standard)
    sample = verdict.named & ~is_standard & ~np.isin(numbers, list(declared.container))
    weighable = np.array([entry.peaks.structure.weighable for entry in fit.entries], bool)
    film = settings.film or pattern.geometry == "grazing"
    masses = fit.masses
    found_mass = float(masses[sample & weighable].sum())
    fractions = np.where(sample & weighable, masses / (found_mass or 1), 0)

    scales = masses * fit.data.unit / (monitor or 1)
    amorphous, ruler, remarks = None, None, []
    if is_standard.any():
        scales = masses / masses[is_standard].sum()
        ruler = _ruler(fit, int(np.argmax(is_standard)), pattern.temperature)
        if ruler is None:
            remarks.append(f"the standard {settings.standard} has expanded, so corrects no cell")
        if (added := settings.standard_fraction) and not film:
            amorphous = float(max(1 - scales[sample & weighable].sum() * added / (1 - added), 0))
    elif settings.standard:
        remarks.append(f"the standard {settings.standard} was not found")

    broadening = declared.broadening
    if not broadening.holds_at(pattern.wavelength):
        remarks.append("the resolution was measured at another wavelength, so is not used")
        broadening = replace(broadening, resolution=None)

    curves = curves_of(fit, pattern, verdict.named)
    heights = np.nanmax(curves.phases, axis=1, initial=0) * sample
    errors = Uncertainties(fit, ruler)
    sigmas = errors.of_fractions(fractions)
    phases = []
    for place in sorted(
        np.flatnonzero(sample).tolist(), key=lambda i: (-fractions[i], -heights[i])
    ):
        phase, peaks = fit.phases[place], fit.entries[place].peaks
        measured = errors.measure(place, broadening)
        weighed = weighable[place] and not film
        alike = findings.alternatives.get(phase, ())
        phases.append(
            FoundPhase(
                name=_name(library, phase),
                formula=library.formulas[phase.number],
                probability=float(verdict.probability[place]),
                weight_fraction=float(fractions[place]) if weighed else None,
                weight_sigma=float(sigmas[place]) if weighed else None,
                scale=float(scales[place]),
                cell=tuple(measured.cell.tolist()),
                size=measured.size,
                hkl=peaks.hkl[peaks.area > 0.005][:_TICKS],
                height_fraction=float(heights[place] / (heights.sum() or 1)),
                space_group=peaks.structure.symbol,
                cell_sigma=tuple(measured.cell_sigma.tolist()),
                size_sigma=measured.size_sigma,
                microstrain=measured.microstrain,
                alternatives=tuple(
                    Alternative(library.names[i], library.formulas[i]) for i in alike
                ),
                curve=curves.phases[place],
                structure=peaks.structure,
            )
        )

    limits = {}
    if found_mass and not film:
        spare = fit.residual + fit.curves[~verdict.named].sum(axis=0)
        values = detection_limits(fit, findings.absent, found_mass, spare)
        limits = dict(zip((_name(library, e.phase) for e in findings.absent), values, strict=True))
    q, height, width = verdict.unexplained[:, verdict.unexplained[1] > T.unknown_height].tolist()
    return PhaseResult(
        phases=tuple(phases),
        unknown_phase=verdict.unknown,
        unexplained_q=tuple(round(value, 4) for value in q),
        rwp=curves.rwp,
        fit=curves.total,
        amorphous_fraction=amorphous,
        background=curves.background,
        unexplained_height=tuple(round(value, 4) for value in height),
        unexplained_width=tuple(round(value, 4) for value in width),
        unexplained_share=verdict.unexplained_share,
        near_misses=_near_misses(findings.misses, library),
        detection_limits=limits,
        proposals=findings.proposals,
        remarks=tuple(remarks),
    )


def _name(library: Library, phase: Phase) -> str:
    return library.names[phase.number] + " (2)" * phase.twin


def _ruler(fit: Fit, place: int, temperature: float | None) -> int | None:
    """The standard's place, if its cell is still the one in its file."""
    heated = temperature is not None and abs(temperature - ROOM) > _ROOM_RANGE
    return None if heated or abs(fit.thetas[place, k.EXPANSION]) > _MOST_DRIFT else place


def _near_misses(misses: Iterable[Miss], library: Library) -> tuple[NearMiss, ...]:
    nearest = sorted(misses, key=lambda miss: -miss.evidence.lines)[:_NEAR_MISSES]
    return tuple(
        NearMiss(
            name=_name(library, miss.phase),
            formula=library.formulas[miss.phase.number],
            expansion=round(miss.expansion, 4),
            reason=_reason(miss),
        )
        for miss in nearest
    )


def _reason(miss: Miss) -> str:
    evidence = miss.evidence
    if evidence.cell == -np.inf:
        return "fits only outside the range given for its cell"
    if evidence.against_relative < evidence.against_chance:
        size = f"{abs(miss.expansion):.1%} {'larger' if miss.expansion > 0 else 'smaller'}"
        return f"fits, {size}, but so would another compound of its structure"
    return "too few of its lines match to rule out chance"
