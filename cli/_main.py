"""Collect the subcommands, and turn bad input into one sentence."""

import atexit
import gc
import importlib
import logging
import pkgutil
import sys
from typing import Annotated

import typer

from ._output import fail


def _collect(package_name: str, summary: str | None) -> typer.Typer:
    group = typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for found in pkgutil.iter_modules(sys.modules[package_name].__path__):
        if found.name.startswith("_"):
            continue
        module = importlib.import_module(f"{package_name}.{found.name}")
        if found.ispkg:
            group.add_typer(_collect(module.__name__, module.__doc__), name=found.name)
        else:
            group.command(found.name, short_help=module.command.__doc__)(module.command)
    return group


app = _collect("phasewatch.cli", "Live phase and cluster identification for X-ray beamlines.")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("phasewatch"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Take the options that come before a subcommand."""


def main() -> None:
    """Run the command line."""
    for name in ("tifffile", "fabio", "silx"):  # They would add lines to our one-sentence errors.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    gc.set_threshold(5_000)  # Importing makes much, and no garbage.
    atexit.register(gc.freeze)  # A last search for garbage would take up to a second.
    try:
        app()
    except (ValueError, OSError) as error:
        fail(error)
        sys.exit(1)
