"""One frame's fit as the files that a full refinement starts from."""

import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import gemmi
import numpy as np

from ...analysis import Pattern, Result, phases, reduction
from ...analysis.phases import PhaseResult
from .. import files
from ._paths import new_file, safe_name

HANDOVER_FORMATS = ("fit", "parts", "ticks", "cif", "instprm")
_SCHERRER = 0.9
_FWHM_OVER_SIGMA = math.sqrt(8 * math.log(2))


def write_handover(
    stem: Path,
    result: Result,
    record: Mapping[str, Any] | None = None,
    *,
    formats: Collection[str] = ("xye", *HANDOVER_FORMATS),
    overwrite: bool = False,
) -> list[Path]:
    """Write a result's pattern, fitted curves, ticks, refined CIFs and GSAS-II instrument file.

    Without a wavelength there is no 2θ, so no pattern and no instrument file.

    Parameters
    ----------
    stem
        Each file's name is this and an ending, such as `.fit` or `_1_NiO.cif`.
    record
        Of the settings that made the result, as `Series.record`, for the instrument's widths.
    formats
        Of "xye", "fit", "parts", "ticks", "cif" and "instprm".

    Returns
    -------
    The files that were written.
    """
    pattern = result.pattern
    if pattern is None or result.phases is None:
        return []
    written = []
    if "xye" in formats and pattern.wavelength:
        written.append(stem.with_name(f"{stem.name}.xye"))
        with new_file(written[-1], overwrite) as draft:
            files.write_pattern(draft, pattern, "2th_deg")
    for ending, text in _texts(pattern, result.phases, record or {}, formats):
        written.append(stem.with_name(stem.name + ending))
        with new_file(written[-1], overwrite) as draft:
            draft.write_text(text, encoding="utf-8", errors="replace")
    return written


def cif_ending(rank: int, formula: str) -> str:
    """What ends the name of a phase's CIF. The most abundant has rank 1."""
    return f"_{rank}_{safe_name(formula)[:30]}.cif"


def _texts(
    pattern: Pattern, found: PhaseResult, record: Mapping[str, Any], formats: Collection[str]
) -> Iterator[tuple[str, str]]:
    if "fit" in formats:
        residual = pattern.intensity - found.fit
        yield ".fit", _table(pattern, found, {"residual": residual})
    if "parts" in formats:
        parts = {f"phase_{rank}": phase.curve for rank, phase in enumerate(found.phases, 1)}
        table = _table(pattern, found, {"background": found.background, **parts})
        yield ".parts", "\n".join([*_legend(found), table])
    if "ticks" in formats:
        yield ".ticks", _ticks(pattern, found)
    if "instprm" in formats and pattern.wavelength:
        yield ".instprm", _instrument(pattern, _width_terms(pattern.wavelength, found, record))
    for rank, phase in enumerate(found.phases if "cif" in formats else (), 1):
        if phase.structure is not None and phase.structure.weighable:
            text = phases.refined_cif(
                phase.structure, phase.cell, phase.cell_sigma, pattern.temperature
            )
            yield cif_ending(rank, phase.formula), text


def _legend(found: PhaseResult) -> list[str]:
    """Names may hold spaces, so the tables number the phases."""
    return [f"# phase {n}: {' '.join(p.name.split())}" for n, p in enumerate(found.phases, 1)]


def _table(pattern: Pattern, found: PhaseResult, more: Mapping[str, np.ndarray | None]) -> str:
    columns = {"q_A^-1": pattern.q, "observed": pattern.intensity, "fitted": found.fit, **more}
    known = {name: values for name, values in columns.items() if values is not None}
    table = np.column_stack(list(known.values()))[np.isfinite(found.fit)]
    header = f"# {' '.join(known)}\n"
    row = " ".join(["%.7g"] * len(known)) + "\n"
    return header + row * len(table) % tuple(table.ravel().tolist())


def _ticks(pattern: Pattern, found: PhaseResult) -> str:
    lines = [*_legend(found), "# phase h k l d_A q_A^-1 2th_deg"]
    for rank, phase in enumerate(found.phases, 1):
        cell = gemmi.UnitCell(*phase.cell)
        spacings = {tuple(hkl): cell.calculate_d(hkl) for hkl in phase.hkl.astype(int).tolist()}
        for hkl, d in sorted(spacings.items(), key=lambda item: -item[1]):
            sine = (pattern.wavelength or math.inf) / (2 * d)
            angle = 2 * math.degrees(math.asin(sine)) if sine <= 1 else math.nan
            indices = " ".join(f"{index:3d}" for index in hkl)
            lines.append(f"{rank} {indices} {d:9.5f} {2 * math.pi / d:9.5f} {angle:9.4f}")
    return "\n".join([*lines, ""])


def _width_terms(
    wavelength: float, found: PhaseResult, record: Mapping[str, Any]
) -> dict[str, float]:
    """GSAS-II's Gaussian variance U tan²θ + V tanθ + W, and Lorentzian X and Y, in centidegrees."""
    if resolution := record.get("noted", {}).get("phases", {}).get("resolution"):
        return reduction.Resolution.model_validate(resolution).gsas_terms(wavelength)
    settings = record.get("analysis", {}).get("phases") or {}
    # If the instrument is not known, it is at most as wide as the sharpest phase's peaks.
    largest = max((phase.size or 0.0 for phase in found.phases), default=0.0)
    fwhm = settings.get("instrument_fwhm") or _SCHERRER * 2 * math.pi / (largest or 1000.0)
    # A width that is constant in Q goes in 2θ as 1 / cosθ, and 1 / cos²θ = 1 + tan²θ.
    sigma = 100 * math.degrees(fwhm * wavelength / (2 * math.pi)) / _FWHM_OVER_SIGMA
    return {"U": sigma**2, "V": 0.0, "W": sigma**2, "X": 0.0, "Y": 0.0}


def _instrument(pattern: Pattern, widths: Mapping[str, float]) -> str:
    """GSAS-II reads one line of comment, which must name it, and stops at the next."""
    values: dict[str, object] = {"Type": "PXC", "Bank": 1.0}
    if pattern.doublet:
        values["Lam1"] = pattern.wavelength
        values["Lam2"], values["I(L2)/I(L1)"] = pattern.doublet
    else:
        values["Lam"] = pattern.wavelength
    values |= {"Zero": 0.0, "Polariz.": _polarisation(pattern)}
    values |= {name: f"{widths[name]:.6g}" for name in "UVWXY"}
    values |= {"Z": 0.0, "SH/L": 0.002, "Azimuth": 0.0}
    values["Diff-type"] = "Bragg-Brentano" if pattern.geometry == "reflection" else "Debye-Scherrer"
    lines = [f"{name}:{value}" for name, value in values.items()]
    return "\n".join(["#GSAS-II instrument parameter file, from phasewatch", *lines, ""])


def _polarisation(pattern: Pattern) -> float:
    """P in GSAS-II's factor P + (1 - P) cos²2θ."""
    if "polarisation" in pattern.corrections:
        return 1.0
    # A whole ring averages the beam's polarisation away, as a tube does.
    unpolarised = pattern.doublet or pattern.geometry == "reflection"
    return 0.5 if unpolarised or "solid_angle" in pattern.corrections else 0.99
