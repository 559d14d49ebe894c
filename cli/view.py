"""`phasewatch view`"""

from typing import Annotated

import typer

_STORE = "A results folder, or a Tiled address with its key in TILED_API_KEY."


def command(
    store: Annotated[str, typer.Argument(help=_STORE)] = "phasewatch-results",
    named: Annotated[str | None, typer.Option("--store", hidden=True)] = None,
    host: Annotated[
        str, typer.Option(help="Where to listen. The page has no login, so choose with care.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8765,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="Another name for this machine, such as a proxy's.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Follow live runs and browse old ones in a web page."""
    from ..workflows.view import view

    def ready(url: str) -> None:
        print(f"The page is at {url} until Ctrl-C.", flush=True)

    view(named or store, host, port, allowed_hosts=allow_host or (), browser=browser, ready=ready)
