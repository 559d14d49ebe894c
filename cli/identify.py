"""`phasewatch identify`."""

import re
from collections.abc import Iterator
from dataclasses import is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ._crystals import crystals_record, print_crystal_files
from ._output import (
    AsJson,
    Unit,
    Wavelength,
    fail,
    print_json,
    print_table,
    progress_bar,
    warnings_shown,
)

if TYPE_CHECKING:
    from ..analysis.phases import CellRange, FoundPhase, PhaseResult

_COLUMNS = ("file", "Rwp", "phase", "formula", "probability", "weight", "a b c (Å)", "size (Å)")
_ARRAYS = {"hkl", "curve", "structure", "fit", "background"}


def command(
    files: Annotated[
        list[Path], typer.Argument(help="Powder patterns or G(r), or folders of them.")
    ],
    model: Annotated[
        str, typer.Option(help="A shipped library, a folder of CIFs, or a built library's folder.")
    ] = "inorganic",
    elements: Annotated[
        str | None, typer.Option(help="The sample's, as Li,Mn,F or as a formula.")
    ] = None,
    unit: Unit = None,
    wavelength: Wavelength = None,
    container: Annotated[
        list[str] | None, typer.Option(help="A phase to fit but not weigh; may be repeated.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(help="A phase known to be present; may be repeated.")
    ] = None,
    watch: Annotated[
        list[str] | None, typer.Option(help="A phase to get a detection limit; may be repeated.")
    ] = None,
    cell: Annotated[
        list[str] | None,
        typer.Option(help="A phase's range in Å, as ZnO:a=3.2:3.3,c=5.1:5.3; may be repeated."),
    ] = None,
    background: Annotated[
        Path | None, typer.Option(help="The pattern of the empty cell or capillary.")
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
    resolution: Annotated[
        Path | None, typer.Option(help="The peak widths that `calibrate` wrote, for true sizes.")
    ] = None,
    qdamp: Annotated[
        float | None, typer.Option(help="For G(r): the instrument's, in Å⁻¹. By default refined.")
    ] = None,
    rmax: Annotated[float, typer.Option(help="For G(r): where the fit ends, in Å.")] = 60.0,
    series: Annotated[
        bool, typer.Option("--series", help="Start each fit from that of the file before.")
    ] = False,
    curves: Annotated[
        Path | None, typer.Option(help="A folder for curves, ticks, refined CIFs and GSAS-II.")
    ] = None,
    device: Annotated[str, typer.Option(help="For the network: cpu or cuda.")] = "cpu",
    as_json: AsJson = False,
) -> None:
    """Name and weigh the crystalline phases in powder patterns or G(r)."""
    from ..analysis.crystals import CrystalSettings
    from ..analysis.phases import PhaseSettings
    from ..analysis.reduction import parse_composition
    from ..storage.files import data_files
    from ..workflows.identify import identify

    files = data_files(files, "patterns", "tables")
    settings = PhaseSettings(
        model=model,
        elements=tuple(parse_composition(elements.replace(",", " "))) if elements else None,
        container=tuple(container or ()),
        keep=tuple(keep or ()),
        watch=tuple(watch or ()),
        cells=tuple(map(_cell_range, cell or ())),
        exclude=tuple(map(_range, exclude or ())),
        standard=standard,
        standard_fraction=standard_fraction,
        film=film,
        absorption=absorption,
        instrument_fwhm=instrument_fwhm,
        resolution=resolution and str(resolution),
        device=device,
    )
    crystals = CrystalSettings(model=model, elements=settings.elements, qdamp=qdamp, rmax=rmax)
    bound = "" if instrument_fwhm or resolution else "≥ "
    rows = []
    from_pdfs = []
    failed = False
    with warnings_shown(), progress_bar() as progress:
        for file, result in identify(
            files,
            settings,
            crystals=crystals,
            unit=unit,
            wavelength=wavelength,
            series=series,
            background=background,
            curves=curves,
            progress=progress,
        ):
            if isinstance(result, Exception):
                fail(result)
                failed = True
            elif result.phases and as_json:
                print_json({"file": str(file), **_record(result.phases)})
            elif result.phases:
                rows += _rows(file, result.phases, bound)
            elif result.crystals and as_json:
                print_json(crystals_record(file, result.crystals))
            elif result.crystals:
                from_pdfs.append((file, result.crystals))
    if rows:
        print_table(_COLUMNS, rows)
    print_crystal_files(from_pdfs)
    raise typer.Exit(int(failed))


def _range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise ValueError(f"{text!r} is no Q range; write it as 2.6:2.75") from None
    return low, high


def _cell_range(text: str) -> CellRange:
    from ..analysis.phases import CellRange

    edge = r"([abc])=(\d+\.?\d*):(\d+\.?\d*)"
    parts = re.fullmatch(rf"(.+?):({edge}(,{edge})*)", text)
    if not parts:
        raise ValueError(f"{text!r} is no range for a cell; write it as NaCl:a=5.6:5.9")
    edges = {name: (float(low), float(high)) for name, low, high in re.findall(edge, parts[2])}
    return CellRange(phase=parts[1], **edges)


def _record(value: Any) -> Any:
    """A result as plain values, without its curves and structures."""
    if is_dataclass(value):
        return {key: _record(item) for key, item in vars(value).items() if key not in _ARRAYS}
    return [_record(item) for item in value] if isinstance(value, tuple) else value


def _rows(file: Path, result: PhaseResult, bound: str) -> Iterator[tuple[object, ...]]:
    lines: list[tuple[str, ...]] = []
    for phase in result.phases:
        lines.append(_phase_line(phase, bound))
        lines += [(f"  or {other.name}", other.formula) for other in phase.alternatives]
    if result.unknown_phase:
        share = f"{result.unexplained_share:.0%} of peaks, not counted"
        peaks = ", ".join(f"{q:.3f}" for q in result.unexplained_q[:4])
        lines.append(("unknown phase", "", "", share, f"peaks at Q = {peaks}"))
    for miss in result.near_misses[:3]:
        lines.append((f"near miss: {miss.name}", miss.formula, "", "", miss.reason))
    if result.amorphous_fraction is not None:
        lines.append(("amorphous", "", "", f"{result.amorphous_fraction:.1%} of sample"))
    lines = lines or [("none",)]
    lines += [
        (f"not {name}", "", "", f"< {at:.1%}") for name, at in result.detection_limits.items()
    ]
    lines += [("note", "", "", "", remark) for remark in result.remarks]
    for i, line in enumerate(lines):
        row = (*(("", "") if i else (file, f"{result.rwp:.3f}")), *line)
        yield row + ("",) * (len(_COLUMNS) - len(row))


def _phase_line(phase: FoundPhase, bound: str) -> tuple[str, ...]:
    weight = ""
    if phase.weight_sigma is not None:
        weight = f"{phase.weight_fraction:.1%} ± {phase.weight_sigma:.1%}"
    edges = zip(phase.cell[:3], phase.cell_sigma or (0, 0, 0), strict=False)
    size = ""
    if phase.size:
        size = f"{bound}{phase.size:.0f}" + ("" if bound else f" ± {phase.size_sigma:.0f}")
    return (
        phase.name,
        phase.formula,
        f"{min(phase.probability, 0.99):.2f}",
        weight,
        " ".join(f"{length:.4f}({max(round(sigma * 1e4), 1)})" for length, sigma in edges),
        size,
    )
