"""Collect the subcommands, and turn bad input into one sentence."""

import importlib
import logging
import pkgutil
import sys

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
            group.command(found.name)(module.command)
    return group


app = _collect("phasewatch.cli", "Live phase and cluster identification for X-ray beamlines.")


def main() -> None:
    """Run the command line."""
    for name in ("tifffile", "fabio", "silx"):  # They would add lines to our one-sentence errors.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        app()
    except (ValueError, OSError) as error:
        fail(error)
        sys.exit(1)
