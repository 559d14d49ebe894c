"""`phasewatch map`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ._output import AsJson, Unit, Wavelength, fail, print_json, print_table, progress_bar
from ._spreads import Measure, PointTable, Range, Regions, Run, Source, Window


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
    model: Annotated[
        str | None, typer.Option(help="A phase bundle or folder of CIFs, to name the regions.")
    ] = None,
    figure: Annotated[Path | None, typer.Option(help="Save the map as an HTML page.")] = None,
    run: Run = "latest",
    unit: Unit = None,
    wavelength: Wavelength = None,
    as_json: AsJson = False,
) -> None:
    """Make a phase map of a measured spread."""
    from ..analysis.regions import MapSettings
    from ..storage.spreads import read_spread
    from ..workflows.map import map_and_name

    settings = MapSettings.model_validate(
        {"regions": regions, "measure": measure, "window": window}
    )
    options: dict[str, Any] = {"linkage": linkage, "model": model, "figure": figure}
    errors: list[Exception] = []
    with progress_bar() as progress:
        spread = read_spread(
            source,
            points,
            unit=unit,
            wavelength=wavelength,
            run=run,
            skip=errors.append,
            progress=progress,
        )
        spread = spread.within(*limits) if limits else spread
        found, names = map_and_name(spread, settings, progress=progress, **options)
    if as_json:
        print_json(
            {
                "regions": found.regions,
                "measure": found.measure,
                "window": found.window,
                "confidence": found.confidence.astype(float).round(3),
                "typical": list(found.typical.values()),
                "names": list(names.values()),
            }
        )
    else:
        width = "" if found.window is None else f", window {found.window:.3g} {spread.unit or ''}"
        title = f"{len(found.regions)} points by {found.measure}{width}"
        columns = [
            "region",
            "points",
            "centre",
            "confidence",
            "typical point",
            *(["phases"] if names else []),
        ]
        rows = []
        for region, typical in found.typical.items():
            members = found.regions == region
            sure = f"{found.confidence[members].mean():.2f}"
            row = [region, members.sum(), spread.points.describe(members), sure, typical]
            rows.append([*row, names[region]] if names else row)
        print_table(columns, rows, title)
    for error in errors:
        fail(error)
    if errors:
        raise typer.Exit(1)
