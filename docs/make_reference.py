"""Print docs/reference.md, from the settings, the commands and the columns themselves."""

import json
import os
from collections.abc import Iterator
from typing import Any

import typer.main
from phasewatch.analysis import TEMPERATURE, Column, built_in_streams
from phasewatch.cli import app
from phasewatch.profiles import Profile, tables_of
from phasewatch.storage import declared_columns

HEAD = """# Profile, command and column reference

`make reference` writes this page from the code. For Python, see the [API](api.md).

## Profiles

A profile is a TOML file. `extends` names ready profiles or other files to start from, and
`TABLE = false` turns off a table that they turn on. Paths are relative to the file that names them.
"""


def reference() -> str:
    commands = _commands(typer.main.get_command(app), "phasewatch")
    return "\n".join([HEAD, *_tables(), "## Commands\n", *commands, *_streams()])


def _tables() -> Iterator[str]:
    tables = tables_of(Profile)
    for prefix, model in tables.items():
        name = prefix.removesuffix(".")
        rows = [
            f"| `{key}` | {_default(field)} | {_cell(field.description)} |"
            for key, field in model.model_fields.items()
            if not {f"{prefix}{key}.", f"{prefix}{key}.*."} & tables.keys()
        ]
        if rows:
            parent, _, key = name.removesuffix(".*").rpartition(".")
            about = name and tables[parent and f"{parent}."].model_fields[key].description
            yield f"### `[{name.replace('*', 'NAME')}]`\n\n{_cell(about)}\n" if name else ""
            yield "\n".join(["| key | default | meaning |", "|---|---|---|", *rows, ""])


def _default(field: Any) -> str:
    if field.is_required():
        return "required"
    return "" if field.default is None else f"`{json.dumps(field.default, default=os.fspath)}`"


def _commands(command: Any, name: str) -> Iterator[str]:
    for word, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{name} {word}")
    if not hasattr(command, "commands"):
        arguments = [p.name.upper() for p in command.params if p.param_type_name == "argument"]
        yield f"### `{' '.join([name, *arguments])}`\n\n{_cell(command.help)}\n"
        yield "| | default | meaning |\n|---|---|---|"
        for p in command.params:
            words = p.name.upper() if p.param_type_name == "argument" else ", ".join(p.opts)
            unset = p.default is None or p.default is False
            default = "required" if p.required else "" if unset else f"`{p.default}`"
            yield f"| `{words}` | {default} | {_cell(p.help)} |"
        yield ""


def _streams() -> Iterator[str]:
    yield "## Stored columns\n"
    each = {stream.name: stream.each for _, stream in built_in_streams()}
    for name, row in {"primary": "frame", **each, "settings": "change of settings"}.items():
        yield f"### The stream `{name}`\n\nA row for each {row}.\n"
        yield "| column | holds | unit | meaning |\n|---|---|---|---|"
        for column in declared_columns(name).values():
            unit = column.unit if column.unit in ("", TEMPERATURE) else f"`{column.unit}`"
            yield f"| `{column.name}` | {_holds(column)} | {unit} | {_cell(column.meaning)} |"
        yield ""


def _holds(column: Column) -> str:
    if column.dims:
        return f"array on {', '.join(column.dims)}"
    kinds = {float: "number", int: "integer", bool: "flag", str: "text"}
    return kinds.get(column.kind, f"JSON {column.kind.__name__}")


def _cell(text: str | None) -> str:
    return " ".join((text or "").split()).replace("|", "\\|")


if __name__ == "__main__":
    print(reference(), end="")
