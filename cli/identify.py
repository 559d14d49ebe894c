"""`phasewatch identify`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ._output import AsJson, Unit, Wavelength, fail, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from ..analysis.phases import PhaseResult

_COLUMNS = ("file", "Rwp", "phase", "formula", "probability", "weight", "a b c (Å)", "size (Å)")


def command(
    patterns: Annotated[list[Path], typer.Argument(help="Powder patterns, or folders of them.")],
    model: Annotated[
        str, typer.Option(help="A shipped bundle, a bundle's folder, or a folder of CIFs.")
    ] = "common-powders",
    elements: Annotated[
        str | None, typer.Option(help="The sample's, as Li,Mn,F or as a formula.")
    ] = None,
    unit: Unit = None,
    wavelength: Wavelength = None,
    container: Annotated[
        list[str] | None, typer.Option(help="A phase to fit but not weigh; may be repeated.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(help="A Q range in Å⁻¹, as 2.6:2.75; may be repeated.")
    ] = None,
    standard: Annotated[str | None, typer.Option(help="The internal standard's phase.")] = None,
    standard_fraction: Annotated[
        float | None, typer.Option(help="Its share of the weight, from 0 to 1.")
    ] = None,
    film: Annotated[bool, typer.Option("--film", help="Allow strong texture; no weights.")] = False,
    absorption: Annotated[float | None, typer.Option(help="μt of a flat sample.")] = None,
    instrument_fwhm: Annotated[
        float, typer.Option(help="Å⁻¹. Without it, sizes are lower limits.")
    ] = 0.0,
    series: Annotated[
        bool, typer.Option("--series", help="Start each fit from that of the file before.")
    ] = False,
    curves: Annotated[
        Path | None, typer.Option(help="A folder for the fitted and residual curves.")
    ] = None,
    device: Annotated[str, typer.Option(help="For the network: cpu or cuda.")] = "cpu",
    as_json: AsJson = False,
) -> None:
    """Name and weigh the crystalline phases in powder patterns."""
    from ..analysis.phases import PhaseFinder, PhaseSettings
    from ..analysis.reduction import parse_composition
    from ..storage.files import data_files
    from ..workflows.identify import identify_files

    patterns = data_files(patterns, "patterns", "tables")
    settings = PhaseSettings(
        model=model,
        elements=tuple(parse_composition(elements.replace(",", " "))) if elements else None,
        container=tuple(container or ()),
        exclude=tuple(map(_range, exclude or ())),
        standard=standard,
        standard_fraction=standard_fraction,
        film=film,
        absorption=absorption,
        instrument_fwhm=instrument_fwhm,
        device=device,
    )
    finder = PhaseFinder(settings)
    for sentence in finder.library.skipped:
        typer.echo(f"warning: {sentence}", err=True)
    rows, failed = [], False
    with progress_bar() as progress:
        options = {"unit": unit, "wavelength": wavelength, "series": series, "curves": curves}
        for file, result in identify_files(patterns, finder, progress=progress, **options):
            if isinstance(result, Exception):
                fail(result)
                failed = True
            elif as_json:
                print_json(_record(file, result))
            else:
                rows += _rows(file, result, "" if instrument_fwhm else "≥ ")
    if rows:
        print_table(_COLUMNS, rows)
    raise typer.Exit(int(failed))


def _range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise ValueError(f"{text!r} is no Q range; write it as 2.6:2.75") from None
    return low, high


def _record(file: Path, result: "PhaseResult") -> dict[str, Any]:
    phases = [{k: v for k, v in vars(phase).items() if k != "hkl"} for phase in result.phases]
    whole = {key: value for key, value in vars(result).items() if key != "fit"}
    return {"file": str(file), **whole, "phases": phases}


def _rows(file: Path, result: "PhaseResult", bound: str) -> Iterator[tuple[object, ...]]:
    lines = [
        (
            p.name,
            p.formula,
            f"{p.probability:.2f}",
            "" if p.weight_sigma is None else f"{p.weight_fraction:.1%} ± {p.weight_sigma:.1%}",
            " ".join(f"{length:.4f}" for length in p.cell[:3]),
            f"{bound}{p.size:.0f}" if p.size else "",
        )
        for p in result.phases
    ]
    if result.unknown_phase:
        peaks = ", ".join(f"{q:.3f}" for q in result.unexplained_q[:4])
        lines.append(("unknown phase", "", "", "not counted", f"peaks at Q = {peaks}", ""))
    if result.amorphous_fraction is not None:
        lines.append(("amorphous", "", "", f"{result.amorphous_fraction:.1%} of sample", "", ""))
    for i, line in enumerate(lines or [("none", "", "", "", "", "")]):
        yield (*(("", "") if i else (file, f"{result.rwp:.3f}")), *line)
