from typing import Annotated

import typer

from .._output import AsJson, progress_bar
from ._built import Extend, Output, print_built


def command(
    elements: Annotated[str, typer.Option(help="Up to eight, such as Li,Mn,O; name O and H too.")],
    output: Output,
    extend: Extend = None,
    databases: Annotated[
        str, typer.Option("--from", help="cod, mp (the Materials Project), or both.")
    ] = "cod,mp",
    cod_url: Annotated[str | None, typer.Option(help="A mirror of COD.")] = None,
    optimade_url: Annotated[
        str | None, typer.Option(help="Another OPTIMADE service of computed structures.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Download a chemical system as a library. This is the one command that goes online."""
    from ...training.library import fetch_library

    with progress_bar() as progress:
        built = fetch_library(
            elements.replace(",", " ").split(),
            output,
            extend=extend,
            databases=databases.lower().replace(",", " ").split(),
            cod_url=cod_url,
            optimade_url=optimade_url,
            progress=progress,
        )
    print_built(built, as_json)
