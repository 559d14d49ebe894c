from pathlib import Path
from typing import Annotated

import typer

from .._output import AsJson, progress_bar
from ._built import Extend, Output, print_built


def command(
    sources: Annotated[
        list[Path], typer.Argument(help="Folders of CIFs, single ones, and tar or zip archives.")
    ],
    output: Output,
    extend: Extend = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes that read CIFs; by default one a core.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Index up to 500,000 CIFs as a library. Run it again to resume, or to add new files."""
    from ...training.library import build_library

    with progress_bar() as progress:
        built = build_library(sources, output, extend=extend, workers=workers, progress=progress)
    print_built(built, as_json)
