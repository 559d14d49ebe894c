"""`phasewatch explore`."""

from typing import Annotated, Any

import typer

from ._output import AsJson, Unit, Wavelength, print_json, print_table, progress_bar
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

_PROPERTY = "a column of the table, an array of the .npz, a result column, or FILE:COLUMN."
_FOR_THE_PAGE = (
    "confidence",
    "names",
    "failures",
    "order",
    "values",
    "phase_ids",
    "phase_fractions",
    "phase_names",
)


def command(
    source: Source,
    points: PointTable = None,
    budget: Annotated[
        int | None,
        typer.Option(min=1, help="How many points to measure; by default until the agent is done."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides the first point.")] = 0,
    maximise: Annotated[
        str | None, typer.Option("--maximise", "--maximize", help=f"Seek the most of {_PROPERTY}")
    ] = None,
    minimise: Annotated[
        str | None, typer.Option("--minimise", "--minimize", help="Seek the least of it.")
    ] = None,
    regions: Regions = None,
    measure: Measure = None,
    window: Window = None,
    limits: Range = None,
    model: Model = None,
    elements: Elements = "",
    substrate: Substrate = "",
    figure: Figure = None,
    table: Table = None,
    columns: Columns = "",
    profile: Annotated[
        str, typer.Option(help="A TOML file or a ready profile, for its result columns.")
    ] = "spread",
    store: Annotated[
        str | None, typer.Option(help="A folder or Tiled URL in which to keep the results.")
    ] = None,
    run: Run = "latest",
    unit: Unit = None,
    wavelength: Wavelength = None,
    as_json: AsJson = False,
) -> None:
    """Let the agent scan an archived spread, on simulated devices."""
    from ..analysis.regions import AgentSettings, fowlkes_mallows
    from ..storage.spreads import parse_columns, read_spread
    from ..workflows.map import MapFiles

    files, rows = MapFiles(figure, table), []
    with progress_bar() as progress:
        spread = read_spread(
            source,
            points,
            columns=parse_columns(columns),
            unit=unit,
            wavelength=wavelength,
            run=run,
            progress=progress,
        )
        spread = spread.within(*limits) if limits else spread
        q_per_x = (spread.q[-1] - spread.q[0]) / (spread.x[-1] - spread.x[0])
        settings = AgentSettings.model_validate(
            {
                "regions": regions,
                "measure": measure,
                "window": window and window * q_per_x,
                "seed": seed,
                "maximise": maximise,
                "minimise": minimise,
            }
            | library_settings(model, elements, substrate)
        )

        def watch(decision: dict[str, Any]) -> None:
            progress("Measuring", decision["measured"], budget or len(spread.points))
            if as_json:
                print_json(
                    {key: value for key, value in decision.items() if key not in _FOR_THE_PAGE}
                )
                return
            why = decision["reason"] if decision["status"] == "ok" else decision["status"]
            row = [
                len(rows) + 1,
                decision["point"],
                why,
                decision["n_regions"],
                f"{decision['value']:.6g}" if settings.goal else f"{decision['quality']:.2f}",
            ]
            if spread.labels is not None:
                row.append(f"{fowlkes_mallows(spread.labels, decision['regions']):.2f}")
            rows.append(row)

        from ..workflows.explore import explore

        agent = explore(
            spread, settings, budget, store=store, profile=profile, files=files, watch=watch
        )
    if as_json:
        return
    scored = [] if spread.labels is None else ["Fowlkes–Mallows"]
    print_table(["step", "point", "why", "regions", settings.goal or "quality", *scored], rows)
    if (best := agent.best_point()) is not None:
        where = spread.points.describe([best])
        print(f"The best is {agent.values[best]:.6g}, at point {best}: {where}.")
    if budget is None:
        print(f"It stopped because {agent.should_stop()[1] or 'it can hold no more points'}.")
