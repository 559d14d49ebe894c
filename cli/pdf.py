"""`phasewatch pdf`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ._output import AsJson, Unit, Wavelength, print_json, print_table


def command(
    pattern: Annotated[Path, typer.Argument(help="The measured intensities.")],
    composition: Annotated[str, typer.Option(help="A chemical formula, such as W12O40.")],
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output", "-o", help="A .gr, .fq or .sq file; may be repeated. By default NAME.gr."
        ),
    ] = None,
    background: Annotated[Path | None, typer.Option(help="The container or solvent.")] = None,
    scale: Annotated[
        str | None, typer.Option(help="Multiplies the background: a number (1), or auto.")
    ] = None,
    qmin: Annotated[float | None, typer.Option(help="Å⁻¹; by default 0.7.")] = None,
    qmax: Annotated[float | None, typer.Option(help="Å⁻¹; by default the end, up to 24.")] = None,
    qmaxinst: Annotated[
        float | None, typer.Option(help="Å⁻¹, the end of the correction; by default qmax.")
    ] = None,
    rpoly: Annotated[float, typer.Option(help="Å, the reach of the correction.")] = 0.9,
    rmin: Annotated[float, typer.Option(help="Å.")] = 0.0,
    rmax: Annotated[float, typer.Option(help="Å.")] = 30.0,
    rstep: Annotated[float, typer.Option(help="Å.")] = 0.01,
    unit: Unit = None,
    wavelength: Wavelength = None,
    as_json: AsJson = False,
) -> None:
    """Turn a pattern into the pair distribution function G(r)."""
    from ..analysis.reduction import PDFSettings
    from ..workflows.pdf import transform_file

    settings = PDFSettings(
        qmin=qmin, qmax=qmax, qmaxinst=qmaxinst, rpoly=rpoly, rmin=rmin, rmax=rmax, rstep=rstep
    )
    outputs = outputs or [Path(f"{pattern.stem}.gr")]
    done = transform_file(
        pattern,
        composition,
        outputs,
        settings,
        background=background,
        scale=scale,
        unit=unit,
        wavelength=wavelength,
    )
    record = {
        "file": str(pattern),
        "qmin": done.pdf.qmin,
        "qmax": done.pdf.qmax,
        "scale": done.subtracted and done.subtracted.scale,
        "oversubtracted": bool(done.subtracted and done.subtracted.oversubtracted),
        "outputs": [str(output) for output in outputs],
    }
    if record["oversubtracted"]:
        print("warning: the pattern falls below zero; lower --scale, or use auto", file=sys.stderr)
    if as_json:
        print_json(record)
    else:
        numbers = (
            "" if record[key] is None else f"{record[key]:.4g}" for key in ("qmin", "qmax", "scale")
        )
        print_table(
            ("file", "qmin", "qmax", "scale", "output"),
            [(pattern, *numbers, ", ".join(record["outputs"]))],
        )
