"""`phasewatch map`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from ._output import AsJson, Unit, Wavelength, fail, print_json, print_table, progress_bar
from ._spreads import (
    Columns,
    Elements,
    Figure,
    Measure,
    Model,
    PointTable,
    Range,
    Regions,
    Run,
    Source,
    Substrate,
    Table,
    Window,
    library_settings,
)

if TYPE_CHECKING:
    from ..analysis.regions import Amounts, PhaseMap, Spread


def command(
    source: Source,
    points: PointTable = None,
    regions: Regions = None,
    measure: Measure = None,
    window: Window = None,
    limits: Range = None,
    linkage: Annotated[
        str | None,
        typer.Option(
            help="Group the raw patterns alone, as Iwasaki et al. do: ward, average, centroid, "
            "complete, mcquitty, median or k-medoids."
        ),
    ] = None,
    model: Model = None,
    elements: Elements = "",
    substrate: Substrate = "",
    figure: Figure = None,
    table: Table = None,
    columns: Columns = "",
    run: Run = "latest",
    unit: Unit = None,
    wavelength: Wavelength = None,
    as_json: AsJson = False,
) -> None:
    """Make a phase map of a measured spread."""
    from ..analysis.regions import MapSettings
    from ..storage.spreads import parse_columns, read_spread
    from ..workflows.map import MapFiles, map_and_save

    settings = MapSettings.model_validate(
        {"regions": regions, "measure": measure, "window": window}
        | library_settings(model, elements, substrate)
    )
    files, options = MapFiles(figure, table), {"linkage": linkage}
    errors: list[Exception] = []
    with progress_bar() as progress:
        spread = read_spread(
            source,
            points,
            columns=parse_columns(columns),
            unit=unit,
            wavelength=wavelength,
            run=run,
            skip=errors.append,
            progress=progress,
        )
        spread = spread.within(*limits) if limits else spread
        found = map_and_save(spread, settings, files, progress=progress, **options)  # pyright: ignore
    if as_json:
        print_json(_record(found))
    else:
        _print_regions(spread, found)
        if model and found.amounts:
            _print_phases(found.amounts)
    for error in errors:
        fail(error)
    if errors:
        raise typer.Exit(1)


def _record(found: PhaseMap) -> dict[str, Any]:
    record = {
        "regions": found.regions,
        "measure": found.measure,
        "window": found.window,
        "confidence": found.confidence.astype(float).round(3),
        "typical": list(found.typical.values()),
        "names": list(found.names.values()),
        "widths": None if found.widths is None else found.widths.round(5),
    }
    if amounts := found.amounts:
        arrays = ("fractions", "sigma", "strain", "cells", "unexplained", "imbalance")
        record |= {"phases": amounts.names, "formulas": amounts.formulas}
        record |= {key: getattr(amounts, key).astype(float).round(5) for key in arrays}
        record |= {"alternatives": dict(amounts.alternatives), "substrate": amounts.substrate}
    return record


def _print_regions(spread: Spread, found: PhaseMap) -> None:
    width = "" if found.window is None else f", window {found.window:.3g} {spread.unit or ''}"
    method = "their phases" if found.names else found.measure + width
    rows = []
    for region, typical in found.typical.items():
        members = found.regions == region
        sure = f"{found.confidence[members].mean():.2f}"
        row = [region, members.sum(), spread.points.describe(members), sure, typical]
        rows.append([*row, found.names[region]] if found.names else row)
    columns = ["region", "points", "centre", "confidence", "typical point"]
    columns += ["phases"] if found.names else []
    print_table(columns, rows, f"{len(found.regions)} points by {method}")


def _print_phases(amounts: Amounts) -> None:
    import numpy as np

    rows = []
    for k, name in enumerate(amounts.names):
        present = amounts.fractions[:, k] > 0
        ends = zip(*np.quantile(amounts.cells[present, k, :3], [0, 1], axis=0), strict=True)
        cell = ", ".join(f"{low:.3f}–{high:.3f}" for low, high in ends)
        rows.append(
            [
                name,
                present.sum(),
                f"{amounts.fractions[present, k].max():.0%}",
                f"± {np.median(amounts.sigma[present, k]):.0%}",
                cell if amounts.formulas[k] else "",
                ", ".join(amounts.alternatives.get(name, ())),
            ]
        )
    print_table(["phase", "points", "at most", "by weight", "a, b, c (Å)", "or"], rows)
    if amounts.substrate:
        print(f"Fitted under the film: {', '.join(amounts.substrate)}.")
    if (unbalanced := np.sum(amounts.imbalance > 0.2)) > 0:
        print(
            f"At {unbalanced} points the phases miss the composition by over 20 at.%: some are "
            "solid solutions, or part of the film is a glass or is not in the library."
        )
