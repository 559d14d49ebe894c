"""A user's steps: what is asked of them, and what keeps their faults their own."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from ._columns import Column
from ._data import PDF, Pattern
from ._errors import InputError
from ._result import Result
from ._step import Step

MOST_COLUMNS = 100
MOST_VALUES = 1 << 17
"""In one frame's array."""
_KINDS = (float, int, bool, str, list, dict)
# Tiled's keys end at 60 bytes, and a column's timestamp is stored as ts_STEP_COLUMN.
_WORD = re.compile(r"[a-z][a-z0-9_]{0,27}")
_RULE = "up to 28 lower-case letters, digits and underscores, starting with a letter"


def full_columns(step: Step) -> tuple[Column, ...]:
    """A user's columns as they are stored: named after their step, and plotted by default."""
    return tuple(
        replace(
            column,
            name=f"{step.name}_{column.name}",
            value=lambda output, name=column.name: output.get(name),
            plot=column.plot is not False and column.kind in (float, int) and not column.dims,
        )
        for column in step.columns
    )


def check_declarations(
    steps: Sequence[Step], taken: Collection[str], ours: Collection[str]
) -> None:
    """Raise InputError unless the steps can be stored beside what is `taken`.

    `ours` are the names of what a step may need, beside the steps before it.
    """
    taken = set(taken)
    known = {"", *ours}
    for step in steps:
        _check_step(step)
        if step.needs not in known:
            raise InputError(
                f"the step {step.name} needs {step.needs!r}, which nothing before it gives; "
                f"choose from {', '.join(sorted(filter(None, known)))}"
            )
        for name in (step.name, *(column.name for column in full_columns(step))):
            if name in taken or name.startswith("ts_"):
                raise InputError(f"the name {name} is in use; rename the step or its column")
            taken.add(name)
        known.add(step.name)


def _check_step(step: object) -> None:
    if isinstance(step, type):
        raise InputError(f"{step.__name__} is a class; give a step, as in {step.__name__}(...)")
    if not isinstance(step, Step):
        raise InputError(f"a {type(step).__name__} is no step; subclass phasewatch.analysis.Step")
    name = getattr(step, "name", None)
    if not isinstance(name, str) or not _WORD.fullmatch(name):
        raise InputError(f"{type(step).__name__} needs a name of {_RULE}")
    columns = step.columns
    if not isinstance(columns, Sequence) or not all(isinstance(c, Column) for c in columns):
        raise InputError(f"the columns of the step {name} must be a list, as in [Column('area')]")
    if not 1 <= len(columns) <= MOST_COLUMNS:
        raise InputError(f"the step {name} needs from 1 to {MOST_COLUMNS} columns; declare them")
    if step.streams:
        raise InputError(f"the step {name} has streams, which only ours may; declare columns")
    for column in columns:
        if isinstance(column.dims, str):
            raise InputError(f"the dims of {name}'s {column.name} must be a tuple, as in ('q',)")
        if not all(_WORD.fullmatch(str(word)) for word in (column.name, *column.dims)):
            raise InputError(f"{name}'s column {column.name!r} and its dims need names of {_RULE}")
        if {"time", "frame"} & set(column.dims):
            raise InputError(f"{name}'s {column.name} is one frame's; leave time out of its dims")
        if column.kind not in _KINDS:
            kinds = ", ".join(kind.__name__ for kind in _KINDS)
            raise InputError(f"the kind of {name}'s {column.name} must be one of {kinds}")
        if not isinstance(column.unit, str) or not isinstance(column.meaning, str):
            raise InputError(f"the unit and meaning of {name}'s {column.name} must be text")


def step_record(step: Step) -> dict[str, Any]:
    """Which code a step is, and its settings, as JSON values."""
    names = [field.name for field in fields(step) if field.init] if is_dataclass(step) else []
    settings = {name: _short(getattr(step, name)) for name in names}
    return {"class": f"{type(step).__module__}.{type(step).__qualname__}", "settings": settings}


def _short(value: object) -> Any:
    plain = to_jsonable_python(value, fallback=lambda v: type(v).__name__, inf_nan_mode="strings")
    return plain if len(str(plain)) < 10_000 else type(value).__name__


def run_user_step(step: Step, results: Sequence[Result]) -> list[Result]:
    """Run it on copies of the curves, and take nothing from it but its columns' values."""
    copies = [replace(r, pattern=_copied(r.pattern), pdf=_copied(r.pdf)) for r in results]
    return [
        replace(result, outputs={**result.outputs, step.name: _checked(step, done, result)})
        for result, done in zip(results, step.run(copies), strict=True)
    ]


def _copied[Curve: (Pattern, PDF)](curve: Curve | None) -> Curve | None:
    if curve is None:
        return None
    return replace(curve, **{k: v.copy() for k, v in vars(curve).items() if hasattr(v, "shape")})


def _checked(step: Step, done: Result, result: Result) -> dict[str, Any] | None:
    output = done.outputs.get(step.name)
    if output is None:
        return None
    names = [column.name for column in step.columns]
    if not isinstance(output, Mapping) or set(output) != set(names):
        gave = ", ".join(map(str, output)) if isinstance(output, Mapping) else type(output).__name__
        raise InputError(f"it gave {gave or 'nothing'}; return a dictionary of {', '.join(names)}")
    return {c.name: _checked_value(c, output[c.name], result) for c in step.columns}


def _checked_value(column: Column, value: Any, result: Result) -> Any:
    if value is None:
        if column.kind in (int, bool) and not column.dims:
            raise InputError(f"{column.name} is None; declare it as float, which can be missing")
        return None
    if column.dims:
        return _checked_array(column, np.array(value, np.float32), result)
    if column.kind in (float, int, bool) and np.ndim(value):
        raise InputError(f"{column.name} is an array; give one number, or declare its dims")
    stored = column.stored(value)
    if column.kind is int and (stored != value or abs(stored) >= 1 << 63):
        raise InputError(f"{column.name} is {value}, which is no 64-bit integer; declare it float")
    if column.kind in (list, dict) and len(stored) > MOST_VALUES:
        raise InputError(f"{column.name} is over {MOST_VALUES:,} characters; store less")
    return value if column.kind in (list, dict) else stored


def _checked_array(column: Column, array: np.ndarray, result: Result) -> np.ndarray:
    if array.ndim != len(column.dims) or not 0 < array.size <= MOST_VALUES:
        raise InputError(
            f"{column.name} has shape {array.shape}; give 1 to {MOST_VALUES:,} numbers "
            f"along {', '.join(column.dims)}"
        )
    lengths = {
        "q": len(result.pattern.q) if result.pattern else 0,
        "r": len(result.pdf.r) if result.pdf else 0,
    }
    for dim, length in zip(column.dims, array.shape, strict=True):
        if length != lengths.get(dim, length):
            raise InputError(f"{column.name} has {length} values; give one for each {dim}")
    return array
