"""`phasewatch explore`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ._output import AsJson, Unit, Wavelength, print_json, print_table, progress_bar
from ._spreads import Measure, PointTable, Range, Regions, Run, Source, Window


def command(
    source: Source,
    points: PointTable = None,
    budget: Annotated[
        int | None,
        typer.Option(min=1, help="How many points to measure; by default until the map settles."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides the first point.")] = 0,
    regions: Regions = None,
    measure: Measure = None,
    window: Window = None,
    limits: Range = None,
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
    from ..storage.spreads import read_spread

    rows = []
    with progress_bar() as progress:
        spread = read_spread(
            source, points, unit=unit, wavelength=wavelength, run=run, progress=progress
        )
        spread = spread.within(*limits) if limits else spread
        q_per_x = (spread.q[-1] - spread.q[0]) / (spread.x[-1] - spread.x[0])
        settings = AgentSettings.model_validate(
            {
                "regions": regions,
                "measure": measure,
                "window": window and window * q_per_x,
                "seed": seed,
            }
        )

        def watch(decision: dict[str, Any]) -> None:
            progress("Measuring", decision["measured"], budget or len(spread.points))
            if as_json:
                print_json(
                    {
                        key: value
                        for key, value in decision.items()
                        if key not in ("confidence", "names")
                    }
                )
                return
            why = decision["reason"] if decision["status"] == "ok" else decision["status"]
            row = [
                len(rows) + 1,
                decision["point"],
                why,
                decision["n_regions"],
                f"{decision['mean_confidence']:.2f}",
            ]
            if spread.labels is not None:
                row.append(f"{fowlkes_mallows(spread.labels, decision['regions']):.2f}")
            rows.append(row)

        from ..workflows.explore import explore

        explore(spread, settings, budget, store=store, name=Path(source).stem, watch=watch)
    if not as_json:
        scored = [] if spread.labels is None else ["Fowlkes–Mallows"]
        print_table(["step", "point", "why", "regions", "confidence", *scored], rows)
