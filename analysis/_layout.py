"""All the columns that there are: a frame's own, the built-in steps' and the user's."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from ._analyser import AnalysisSettings, built_in_steps
from ._columns import TEMPERATURE, Column, Stream
from ._errors import InputError
from ._result import Result
from ._step import Step
from ._user_steps import full_columns

FRAME = Column("frame", "", "The frame's place in the run, from 0.", int)


def _fq_on_q(result: Result) -> np.ndarray | None:
    pdf = result.pdf
    if result.pattern is None or pdf is None or pdf.q is None or pdf.fq is None:
        return None
    return np.interp(result.pattern.q, pdf.q, pdf.fq, left=np.nan, right=np.nan)


def _curve(part: str, name: str, unit: str, meaning: str) -> Column:
    def value(result: Result) -> np.ndarray | None:
        return getattr(getattr(result, part), name, None)

    return Column(name, unit, meaning, dims=("q",) if part == "pattern" else ("r",), value=value)


FRAME_COLUMNS = (
    FRAME,
    Column("status", "", "Only an `ok` frame may be acted on.", str),
    Column("reason", "", "Why the status is not `ok`, or what was left out.", str),
    Column("settings", "", "The digest of the row of `settings` that made it.", str),
    Column("temperature", TEMPERATURE, "The reading that is the sample's temperature."),
    Column("monitor", "", "The incident flux, or the exposure if the profile names no monitor."),
    Column("background_scale", "1", "What the measured background was multiplied by."),
    _curve("pattern", "q", "1/angstrom", "The pattern's grid."),
    _curve("pattern", "intensity", "counts", "The pattern, less any measured background."),
    _curve("pattern", "sigma", "counts", "The standard uncertainty of the intensity."),
    _curve("pdf", "r", "angstrom", "The grid of G(r)."),
    _curve("pdf", "g", "1/angstrom^2", "The pair distribution function G(r)."),
    Column("fq", "1/angstrom", "F(Q) = Q (S(Q) - 1).", dims=("q",), value=_fq_on_q),
)
"""Those that take their value from the Result itself."""


@cache
def primary_columns() -> dict[str, tuple[str, Column]]:
    """Our columns with one value a frame, by name, each after the name of its step, if any."""
    found = {column.name: ("", column) for column in FRAME_COLUMNS}
    for name, kind in built_in_steps().items():
        for column in kind.columns:
            assert column.name not in found, f"the column {column.name} is declared twice"
            found[column.name] = name, column
    return found


@cache
def built_in_streams() -> tuple[tuple[str, Stream], ...]:
    """Our other streams, each after the name of its step."""
    return tuple((name, s) for name, kind in built_in_steps().items() for s in kind.streams)


def primary_values(result: Result) -> Iterator[tuple[str, Any]]:
    """The name and value of each of our primary columns, but for arrays that the frame lacks."""
    for name, (step, column) in primary_columns().items():
        value = column.of(result.output(step) if step else result)
        if value is not None:
            yield name, value


def columns_of(settings: AnalysisSettings, steps: Sequence[Step] = ()) -> dict[str, Column]:
    """The columns with one value a frame that these settings and a user's steps fill, by name."""
    found = {
        name: column
        for name, (step, column) in primary_columns().items()
        if not step or getattr(settings, step) is not None
    }
    return found | {column.name: column for step in steps for column in full_columns(step)}


def value_of(result: Result, name: str) -> Any:
    """See `Result.value`."""
    for step, columns in result.user_columns.items():
        for column in columns:
            if column.name == name:
                return _or_nan(column, result.output(step))
    if name in primary_columns():
        step, column = primary_columns()[name]
        return _or_nan(column, result.output(step) if step else result)
    if name in result.readings:
        return result.readings[name]
    own = [column.name for columns in result.user_columns.values() for column in columns]
    examples = ", ".join([*own, *result.readings, "temperature", "rwp"][:8])
    raise InputError(f"no column or reading is named {name!r}; choose one such as {examples}")


def errors_behind(result: Result, name: str) -> dict[str, str]:
    """The errors, by step, that may have cost a frame its value of this column."""
    owners = {c.name: step for step, columns in result.user_columns.items() for c in columns}
    step, _ = primary_columns().get(name, (owners.get(name, ""), None))
    if step in result.errors:
        return {step: result.errors[step]}
    answered = not step or step in result.outputs or result.output(step) is not None
    return {} if answered else dict(result.errors)


def _or_nan(column: Column, item: Any) -> Any:
    """A count or a flag that is missing must not pass for 0."""
    return math.nan if item is None and column.kind in (int, bool) else column.of(item)
