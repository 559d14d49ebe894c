"""phasewatch demo"""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ._output import AsJson, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from ..workflows.demo import Report

_WATCHING_PAUSE = 0.2


def command(
    experiment: Annotated[
        Literal["insitu", "solution", "spread"] | None,
        typer.Argument(help="One experiment. By default, all three."),
    ] = None,
    frames: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="Frames in each experiment.")
    ] = None,
    store: Annotated[
        str | None, typer.Option(help="The results' folder. By default, a new one in demo-output.")
    ] = None,
    view: Annotated[
        bool, typer.Option("--view", help="Watch on the live page, which stays until Ctrl-C.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run simulated experiments through the real path, from frames to results in Tiled."""
    import threading
    import webbrowser
    from contextlib import ExitStack, suppress

    from .. import viewer
    from ..workflows.demo import EXPERIMENTS, open_demo

    typer.echo("Starting a simulated beamline and a Tiled server.", err=True)
    with ExitStack() as stack:
        demo = stack.enter_context(open_demo(store))
        if view:
            url = stack.enter_context(viewer.serve(demo.analysis.client))
            typer.echo(f"Watch at {url}", err=True)
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
            demo.pause = _WATCHING_PAUSE
        try:
            for name in [experiment] if experiment else EXPERIMENTS:
                with progress_bar() as progress:
                    report = demo.run(name, frames, progress)
                _print(name, EXPERIMENTS[name].title, report, str(demo.folder), as_json)
        except KeyboardInterrupt:
            typer.echo(f"Stopped. The results so far are in {demo.folder}.", err=True)
            raise
        if not as_json:
            _print_next_steps(str(demo.folder))
        if view:
            with suppress(KeyboardInterrupt):
                typer.echo("The page stays up until Ctrl-C.", err=True)
                threading.Event().wait()


def _print(name: str, title: str, report: Report, store: str, as_json: bool) -> None:
    import textwrap

    outcome = report.outcome
    if as_json:
        counts = {key: getattr(report, key) for key in ("frames", "stored", "frames_per_second")}
        places = {"run": outcome.raw_uid, "store": store, "figure": str(report.figure)}
        print_json({"experiment": name, **counts, **places, "found": outcome.headline})
        return
    typer.secho(f"\n{title} ({name})", bold=True)
    print(textwrap.fill(outcome.headline, 80))
    print_table(outcome.columns, outcome.rows)
    rate = f"{report.frames_per_second:.1f} a second"
    print(f"{report.stored} of {report.frames} frames are in Tiled, at {rate}.")
    print(f"Figure: {report.figure}", flush=True)


def _print_next_steps(store: str) -> None:
    from shlex import quote

    typer.secho("\nTo read the results back", bold=True)
    print(f"""\
  in a browser:  phasewatch view {quote(store)}
  in Python:     from phasewatch.storage.runs import read_results
                 results = read_results({store!r})  # the latest run, as an xarray Dataset
To analyse the latest run's frames again:
                 phasewatch replay {quote(store + "/raw")}""")
