"""How the crystals in a G(r) are printed."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from ._output import print_table

if TYPE_CHECKING:
    from ..analysis.crystals import CrystalResult, FoundCrystal

IN_FULL = 5
"""Files. More get one table between them."""

_COLUMNS = ("crystal", "weight", "metal", "cell (Å, °)", "size (Å)", "U (Å²)")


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


def print_crystal_files(answers: Sequence[tuple[Path, CrystalResult]]) -> None:
    """A few files' answers in full, and many as one table."""
    if len(answers) <= IN_FULL:
        for path, result in answers:
            print_crystals(path, result)
        return
    rows = []
    for path, result in answers:
        lines = [_row(found) for found in result.crystals]
        lines += [["unknown phase", "", "", "", "", ""]] * result.unknown_phase
        rw = f"{result.rw:.3f}" if result.crystals else ""
        rows += [[*(("", "") if n else (path, rw)), *line] for n, line in enumerate(lines)]
    print_table(["file", "Rw", *_COLUMNS], rows)


def print_crystals(path: Path | str, result: CrystalResult) -> None:
    """One file's answer in full."""
    if result.crystals:
        typer.echo(f"{path}: Rw {result.rw:.3f}, with data up to Q = {result.qmax:.1f} Å⁻¹")
        print_table(_COLUMNS, [_row(found) for found in result.crystals])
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
    if found.size_is_limit:
        size = f"≥ {found.size:.0f}"
    u = " ".join(f"{e} {_with_sigma(u, found.u_iso_sigma[e])}" for e, u in found.u_iso.items())
    metal = "" if found.metal_share is None else f"{found.metal_share:.0%}"
    return [found.name, f"{found.weight_fraction:.0%}", metal, cell, size, u]


def _with_sigma(value: float, sigma: float) -> str:
    """As crystallographers write it: 5.407(2)."""
    places = max(-int(f"{sigma:.0e}".partition("e")[2]), 0)
    return f"{value:.{places}f}({sigma * 10**places:.0f})"
