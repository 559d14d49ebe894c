"""What commands print: tables or JSON on standard output, the rest on standard error."""

import json
import logging
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from ..analysis import OnProgress, describe_fault, ignore_progress

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Unit = Annotated[
    str | None,
    typer.Option(help="The x axis, if the file does not say: q_A^-1, q_nm^-1 or 2th_deg."),
]
Wavelength = Annotated[
    str | None, typer.Option(help="In Å, or an anode such as Cu, if the file does not say.")
]


def print_json(record: dict[str, Any]) -> None:
    """Print one line of strict JSON, in which NaN is null."""
    print(json.dumps(_plain(record), allow_nan=False), flush=True)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print a table whose cells stay text, whatever brackets they hold."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    headers = (Column(name, overflow="fold") for name in columns)
    table = Table(*headers, title=title or None, title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(str, row))
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def fail(error: Exception) -> None:
    """Report bad input in one sentence."""
    from pydantic import ValidationError

    message = str(error)
    if isinstance(error, ValidationError):
        message = "; ".join(
            " ".join([*map(str, fault["loc"]), describe_fault(fault)]) for fault in error.errors()
        )
    elif isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}"
    print(f"error: {message}", file=sys.stderr)


@contextmanager
def warnings_shown() -> Iterator[None]:
    """Print what the analysis warns of, such as a CIF that was skipped, on standard error."""
    handler = logging.StreamHandler()
    handler.setLevel(logging.WARNING)
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    logging.getLogger("phasewatch").addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger("phasewatch").removeHandler(handler)


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    """Yield `report(stage, done, total)`, which draws bars when standard error is a terminal."""
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    from numba.core.event import Listener, install_listener
    from rich.console import Console
    from rich.progress import Progress

    tasks = {}
    bars = Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    )

    class Compiling(Listener):
        def on_start(self, event: object) -> None:
            if "compiling" not in tasks:
                tasks["compiling"] = bars.add_task("Compiling, on first use only", total=None)

        def on_end(self, event: object) -> None:
            """The notice stays, since more kernels follow."""

    with bars, install_listener("numba:compile", Compiling()):

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield report
