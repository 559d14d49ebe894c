"""The `phasewatch` command. Each public module here is a subcommand."""

from ._main import app, main

__all__ = ["app", "main"]
