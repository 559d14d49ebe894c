"""Stored frames as Results again, as far as the files need them."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ...analysis import PDF, Pattern, Result, kelvin, phases

if TYPE_CHECKING:
    from ..runs import StoredRun

_BLOCK = 256
_Curves = Mapping[str, np.ndarray]


def stored_results(
    run: StoredRun, frames: range | None = None, *, fits: bool = False
) -> Iterator[Result]:
    """Each frame's curves and status, and with `fits` its phases, read a block at a time."""
    frames = range(len(run)) if frames is None else frames
    wanted = ["q", "intensity", "sigma", "fq", "r", "g", *["fit", "fit_background"] * fits]
    keys = [key for key in wanted if run.has(key)]
    for first in range(0, len(frames), _BLOCK):
        rows = frames[first : first + _BLOCK]
        blocks = {key: run.array(key, rows) for key in keys}
        for place, row in enumerate(run.table("primary").iloc[rows].to_dict("records")):
            curves = {k: block[place] for k, block in blocks.items() if _has_values(block[place])}
            settings = run.settings(row["frame"])
            temperature = kelvin(row["temperature"], run.temperature_unit)
            yield Result(
                frame=row["frame"],
                status=row["status"],
                pattern=_pattern(curves, settings, temperature),
                pdf=_pdf(curves, settings),
                background_scale=_known(row["background_scale"]),
                phases=_phases(run, row, curves) if "fit" in curves else None,
            )


def _has_values(curve: np.ndarray) -> bool:
    return bool(np.isfinite(curve).any())


def _known(value: float) -> float | None:
    return value if np.isfinite(value) else None


def _pattern(
    curves: _Curves, settings: Mapping[str, Any], temperature: float | None
) -> Pattern | None:
    if "intensity" not in curves:
        return None
    kept = np.isfinite(curves["q"])
    return Pattern(
        curves["q"][kept].astype(float),
        curves["intensity"][kept],
        curves["sigma"][kept] if "sigma" in curves else None,
        wavelength=settings.get("wavelength"),
        doublet=settings.get("doublet"),
        geometry=settings.get("pattern_geometry", "transmission"),
        corrections=frozenset(settings.get("corrections", ())),
        temperature=temperature,
    )


def _pdf(curves: _Curves, settings: Mapping[str, Any]) -> PDF | None:
    if "g" not in curves:
        return None
    kept = np.isfinite(curves["r"])
    transformed = np.isfinite(curves["fq"]) if "fq" in curves else None
    return PDF(
        # Stored as float32, an r of 0.01 would otherwise be written as 0.00999999978.
        r=curves["r"][kept].astype(float).round(5),
        g=curves["g"][kept],
        qmin=settings.get("qmin"),
        qmax=settings.get("qmax"),
        q=None if transformed is None else curves["q"][transformed].astype(float),
        fq=None if transformed is None else curves["fq"][transformed],
        composition=settings.get("composition"),
    )


def _phases(run: StoredRun, row: Mapping[Any, Any], curves: _Curves) -> phases.PhaseResult:
    count = np.count_nonzero(np.isfinite(curves["q"]))
    table = run.table("phases")
    own_curves = run.phase_curves(row["frame"])
    found = []
    for phase in table.loc[table["frame"] == row["frame"]].to_dict("records") if len(table) else ():
        known = run.structure("phase", phase["name"], row["frame"])
        record = known.get("structure")
        sigmas = tuple(phase[f"{key}_sigma"] for key in phases.CELL)
        curve = own_curves.get(phase["name"])
        found.append(
            phases.FoundPhase(
                name=phase["name"],
                formula=phase["formula"],
                probability=phase["probability"],
                weight_fraction=_known(phase["weight_fraction"]),
                weight_sigma=_known(phase["weight_sigma"]),
                scale=phase["scale"],
                cell=tuple(phase[key] for key in phases.CELL),  # pyright: ignore[reportArgumentType]
                cell_sigma=sigmas if np.isfinite(sigmas).all() else None,  # pyright: ignore[reportArgumentType]
                size=_known(phase["size"]),
                hkl=np.reshape(known["hkl"], (-1, 3)),
                curve=None if curve is None else curve[:count],
                structure=phases.Structure.from_record(record) if record else None,
            )
        )
    return phases.PhaseResult(
        phases=tuple(found),
        unknown_phase=row["unknown_phase"],
        unexplained_q=tuple(json.loads(row["unexplained_q"])),
        rwp=row["rwp"],
        fit=curves["fit"][:count],
        background=curves["fit_background"][:count] if "fit_background" in curves else None,
    )
