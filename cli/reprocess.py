"""phasewatch reprocess"""

from typing import Annotated

import typer

from ._output import AsJson, print_json, print_table, progress_bar


def command(
    source: Annotated[
        str,
        typer.Argument(
            help="The raw runs: a Tiled or mongodb:// address, a databroker catalogue's name, "
            "or msgpack or JSONL files."
        ),
    ],
    profile: Annotated[str, typer.Option(help="A TOML file or a ready profile.")],
    where: Annotated[
        list[str] | None,
        typer.Option(
            help="A condition on the start document, such as sample_name=Ni, 'scan_id>=10' or "
            "'time>2026-03-01'. Repeat it for several."
        ),
    ] = None,
    store: Annotated[
        str | None, typer.Option(help="A folder or a Tiled address, in place of the profile's.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Local processes. By default, one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="The address of a Dask scheduler to use instead.")
    ] = None,
    label: Annotated[
        str, typer.Option(help="A name for these results. A new one analyses every run again.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Apply a new profile or bundle to archived runs, on Dask. Run it again to resume."""
    from ..workflows.reprocess import reprocess

    with progress_bar() as progress:
        runs = reprocess(
            source,
            profile,
            where=where or (),
            store=store,
            workers=workers,
            scheduler=scheduler,
            label=label,
            progress=progress,
        )
    if as_json:
        for run in runs:
            print_json(vars(run))
    else:
        rows = [
            (
                r.raw_uid[:8],
                r.scan_id or "",
                r.sample_name,
                r.status,
                r.frames,
                r.unusable,
                r.reason,
            )
            for r in runs
        ]
        print_table(("run", "scan", "sample", "status", "frames", "unusable", "why"), rows)
    if any(run.status == "failed" or run.frames == run.unusable > 0 for run in runs):
        raise typer.Exit(1)
