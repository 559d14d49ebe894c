"""How the crystals in a G(r) are printed."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from ._output import print_table

if TYPE_CHECKING:
    from ..analysis.crystals import CrystalResult, FoundCrystal


def crystals_record(path: Path | str, result: CrystalResult) -> dict[str, Any]:
    """The JSON line, with the fields of a pattern's. `rwp` is the Rw of G(r)."""
    phases = [
        vars(found) | {"alternatives": [vars(other) for other in found.alternatives]}
        for found in result.crystals
    ]
    return {
        "file": str(path),
        "phases": phases,
        "unknown_phase": result.unknown_phase,
        "near_misses": [vars(miss) for miss in result.near_misses],
        "rwp": result.rw,
        "rw": result.rw,
        "qmax": result.qmax,
        "reason": result.reason,
    }


def crystals_summary(result: CrystalResult) -> str:
    """The answer in a few words, for a table of many files."""
    found = [
        f"{each.formula} {each.weight_fraction:.0%}"
        + (f" ({each.size:.0f} Å)" if each.size else "")
        for each in result.crystals
    ]
    return ", ".join([*found, *["unknown"] * result.unknown_phase])


def print_crystals(path: Path | str, result: CrystalResult) -> None:
    """One file's answer in full."""
    if result.crystals:
        typer.echo(f"{path}: Rw {result.rw:.3f}, with data up to Q = {result.qmax:.1f} Å⁻¹")
        header = ["crystal", "weight", "cell (Å, °)", "size (Å)", "U (Å²)"]
        print_table(header, [_row(found) for found in result.crystals])
    for found in result.crystals:
        if others := ", ".join(other.name for other in found.alternatives):
            typer.echo(f"These data cannot tell {found.name} from {others}.")
    if result.unknown_phase:
        typer.echo(f"{path}: unknown phase ({result.reason})")
    for miss in result.near_misses:
        typer.echo(f"Near miss: {miss.name}, but {miss.reason}.")


def _row(found: FoundCrystal) -> list[str]:
    free = dict(zip(found.cell, found.cell_sigma, strict=True))  # equal edges once
    cell = " ".join(_with_sigma(value, sigma) for value, sigma in free.items() if sigma > 1e-7)
    size = _with_sigma(found.size, found.size_sigma or 0) if found.size else "too large to tell"
    u = " ".join(f"{e} {_with_sigma(u, found.u_iso_sigma[e])}" for e, u in found.u_iso.items())
    return [found.name, f"{found.weight_fraction:.0%}", cell, size, u]


def _with_sigma(value: float, sigma: float) -> str:
    """As crystallographers write it: 5.407(2)."""
    places = max(-int(f"{sigma:.0e}".partition("e")[2]), 0)
    return f"{value:.{places}f}({sigma * 10**places:.0f})"
