"""Conditions on any number that a frame has: a step's column, ours or a user's, or a reading."""

import difflib
import inspect
import math
from dataclasses import dataclass, field
from typing import Any

from ..analysis import InputError, Result, columns_of, errors_behind
from ._conditions import Checked, Setup
from ._findings import NoVerdict


@dataclass
class _OnColumn(Checked):
    column: str
    limit: float
    finding: str = field(default="", init=False, repr=False)

    def __post_init__(self) -> None:
        if not math.isfinite(self.limit):
            raise InputError(f"the limit is {self.limit}; give a finite number")

    def check(self, setup: Setup) -> None:
        """Raise InputError unless each frame will have this number."""
        columns = columns_of(setup.settings, setup.steps)
        numbers = [n for n, c in columns.items() if c.kind in (float, int, bool) and not c.dims]
        if self.column in numbers or any(_reads(each, self.column) for each in setup.detectors):
            return
        nearest = " or ".join(difflib.get_close_matches(self.column, numbers, cutoff=0))
        raise InputError(
            f"no step of this profile, and no detector, gives a number called {self.column}; "
            f"add what does, or choose {nearest}"
        )

    def _value(self, result: Result) -> float:
        value = float(result.value(self.column))
        if math.isnan(value) and (errors := errors_behind(result, self.column)):
            raise NoVerdict("; ".join(f"{step}: {why}" for step, why in errors.items()))
        self.finding = f"{self.column} is {value:.4g}"
        return value


class Above(_OnColumn):
    """A number is above a limit. A frame that has no value for it does not count.

    Parameters
    ----------
    column
        A column with one number a frame, such as "peak_area", or the data key of a reading.
    limit
        In the column's unit.
    """

    def __call__(self, result: Result) -> bool:
        return self._value(result) > self.limit


class Below(_OnColumn):
    """A number is below a limit. The parameters are those of `Above`."""

    def __call__(self, result: Result) -> bool:
        return self._value(result) < self.limit


def _reads(device: Any, key: str) -> bool:
    """ophyd-async's devices describe themselves only when awaited, but name keys after theirs."""
    if inspect.iscoroutinefunction(device.describe):
        return key.startswith(device.name)
    return key in device.describe()
