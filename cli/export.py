"""`phasewatch export`"""

from pathlib import Path
from typing import Annotated

import typer

from ._output import AsJson, print_json, print_table, progress_bar


def command(
    run: Annotated[
        str, typer.Argument(help="A scan_id, a sample's name, the start of a uid, or latest.")
    ] = "latest",
    store: Annotated[
        str,
        typer.Option(help="A results folder, or a Tiled address with its key in TILED_API_KEY."),
    ] = "phasewatch-results",
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The files go here, in a folder for the sample.")
    ] = Path("phasewatch-export"),
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            "-f",
            help="Of xye, chi, sq, fq, gr, csv, nxs and html, by default all; and of fit, parts, "
            "ticks, cif and instprm, which with xye are called rietveld.",
        ),
    ] = None,
    frames: Annotated[
        str | None,
        typer.Option(help="Which get files of their own: 42, -1 for the last, or FROM:TO:STEP."),
    ] = None,
    unit: Annotated[
        str | None,
        typer.Option(help="q_A^-1, q_nm^-1 or 2th_deg. By default .xye is in 2θ and .chi in Q."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that exist.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write a run's curves, table of results, NeXus file and report."""
    from ..workflows.export import export

    kinds = [kind for listed in formats or () for kind in listed.split(",")]
    with progress_bar() as progress:
        written = export(
            store,
            run,
            output,
            kinds,
            frames=_slice(frames),
            unit=unit,
            overwrite=overwrite,
            progress=progress,
        )
    if as_json:
        for kind, paths in written.items():
            print_json({"format": kind, "files": list(map(str, paths))})
    else:
        rows = [(kind, len(paths), paths[0]) for kind, paths in written.items()]
        print_table(("format", "files", "first"), rows)


def _slice(text: str | None) -> slice | None:
    """As in Python, where the frame TO is left out."""
    if text is None:
        return None
    try:
        if ":" not in text:
            return slice(int(text), int(text) + 1 or None)
        chosen = slice(*(int(part) if part.strip() else None for part in text.split(":")))
        chosen.indices(1)
    except ValueError, TypeError:
        raise ValueError(f"--frames {text} names no frames; write 42, 10:20 or ::5") from None
    return chosen
