"""What both commands take and print."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .._output import print_json, print_table

if TYPE_CHECKING:
    from ...training.library import Built

Output = Annotated[Path, typer.Option("--output", "-o", help="The library's folder.")]
Extend = Annotated[str | None, typer.Option(help="A library to add them to, such as inorganic.")]
_SHOWN = 5


def print_built(built: Built, as_json: bool) -> None:
    """The counts, and the first of the files that need a look."""
    for sentences, name in ((built.unreadable, "unreadable"), (built.doubtful, "doubtful")):
        for sentence in sentences[:_SHOWN]:
            typer.echo(f"warning: {sentence}", err=True)
        if more := len(sentences[_SHOWN:]):
            typer.echo(f"warning: {more:,} more are in {built.folder / name}.log.", err=True)
    if built.merged:
        where = built.folder / "merged.log"
        typer.echo(f"{built.merged:,} entries share a phase with others; see {where}.", err=True)
    summary = {
        "library": str(built.folder),
        "phases": built.phases,
        "entries": built.entries,
        "unreadable": len(built.unreadable),
        "doubtful": len(built.doubtful),
    }
    if as_json:
        print_json(summary)
    else:
        print_table(list(summary), [list(summary.values())])
