"""How an output is declared. Rows, descriptors, the Dataset, exports and the reference follow."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

TEMPERATURE = "the beamline's"
"""The unit of a column that holds a temperature as the beamline reports it."""
MOST_CHARACTERS = 1000
_BLANKS = {float: math.nan, int: 0, bool: False, str: "", list: "[]", dict: "{}"}


@dataclass(frozen=True)
class Column:
    """One value that is stored.

    Parameters
    ----------
    name
        Letters, digits and underscores.
    unit
        As pint spells it, such as "1/angstrom"; "1" for a fraction.
    meaning
        One sentence, for descriptors, the Dataset and the reference.
    kind
        `float`, `int`, `bool` or `str`; or `list` or `dict`, which are stored as JSON text.
    dims
        The dimensions of an array of numbers: `("q",)` or `("r",)` for a curve on the frame's
        own grid, or names of your own.
    value
        Takes the value from the step's output. By default it is the entry or attribute `name`.
    amount
        In the Dataset it is 0, not NaN, for a phase that a frame lacks while it has others.
    plot
        Whether the page draws this number through the series. By default a user's numbers are.
    """

    name: str
    unit: str = ""
    meaning: str = ""
    kind: type = float
    dims: tuple[str, ...] = ()
    value: Callable[[Any], Any] | None = None
    amount: bool = False
    plot: bool | None = None

    @property
    def blank(self) -> Any:
        """What stands for a missing value. A missing array is None."""
        return None if self.dims else _BLANKS[self.kind]

    def of(self, item: Any) -> Any:
        """This column's value for an output, or for one item of a stream, as it is stored."""
        if item is None:
            return self.blank
        if self.value is not None:
            return self.stored(self.value(item))
        if isinstance(item, Mapping):
            return self.stored(item.get(self.name))
        return self.stored(getattr(item, self.name))

    def stored(self, value: Any) -> Any:
        """A value in this column's type."""
        if value is None:
            return self.blank
        if self.dims:
            return np.asarray(value, np.float32)
        if self.kind in (list, dict):
            return json.dumps(value, default=_plain)
        if self.kind is str:
            return str(value)[:MOST_CHARACTERS]
        return self.kind(value)


@dataclass(frozen=True)
class Stream:
    """A table beside the primary one, in which a frame may have any number of rows.

    Parameters
    ----------
    name
        The Bluesky stream's name.
    each
        What there is a row for, such as "frame and phase".
    rows
        Takes the items, one a row, from a Result that has the step's output.
    columns
        Each takes its value from an item. `frame` is added unless it is among them.
    dimension
        With one, the numbers are frames × names in the Dataset and the CSV, by the column `name`.
        Without, each row is an entry of the Dataset's dimension `entry`, if that is given.
    bare
        Whether its columns keep their own names in the Dataset, where they are free. Otherwise
        the stream's name leads them.
    identity
        With it, a row is stored only the first time in a run that an item has this text.
    """

    name: str
    each: str
    rows: Callable[[Any], Iterable[Any]]
    columns: tuple[Column, ...]
    dimension: str = ""
    entry: str = ""
    bare: bool = False
    identity: Callable[[Any], str] | None = None


def structures_stream(
    kind: str,
    items: Callable[[Any], Iterable[Any]],
    data: Callable[[Any], Mapping[str, Any]],
    version: Callable[[Any], str] = lambda _: "",
) -> Stream:
    """A step's share of the stream that holds each structure once.

    The items have a `name` and a `formula`, and `data` gives what else is kept of one. It is stored
    again if its `version` changes, as when its file is edited.
    """

    def identity(item: Any) -> str:
        return f"{kind} {item.name}{version(item)}"

    about = "A phase's `hkl` and `structure`, or a cluster's `elements` and `xyz`."
    columns = (
        Column("kind", "", "Such as `phase` or `cluster`.", str, value=lambda _: kind),
        Column("name", "", "As in the library.", str),
        Column("formula", "", "The chemical formula.", str),
        Column("data", "", about, dict, value=data),
    )
    each = "structure, at first sight"
    return Stream("structures", each, items, columns, identity=identity)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be stored as JSON")
