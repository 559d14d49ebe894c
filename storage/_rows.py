"""A Result as rows."""

import json
import math
import re
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from ..analysis import TEMPERATURE, Column, Result, Stream, built_in_streams, primary_values
from ._schema import ABOUT, STEP_SOURCE, Row, declared_columns, description

_MOST_READINGS = 500
_Values = dict[str, Any]


@dataclass
class ResultRun:
    """Numbers the rows of one results run. Its fields are all that a restart needs."""

    uid: str
    counts: dict[str, int] = field(default_factory=dict)
    structures: list[str] = field(default_factory=list)
    """What identifies each row that is stored only at first sight."""
    settings: str = ""

    @property
    def frames(self) -> int:
        return self.counts.get("primary", 0)

    def row(self, stream: str, values: Mapping[str, Any], when: float | None = None) -> Row:
        number = self.counts.get(stream, 0)
        self.counts[stream] = number + 1
        when = time.time() if when is None else when
        return Row(self.uid, stream, number, {"seq_num": number + 1, "time": when, **values})

    def start(self, **metadata: Any) -> Row:
        return Row(self.uid, "start", 0, {"uid": self.uid, "time": time.time(), **metadata})

    def stop(self, exit_status: str, reason: str) -> Row:
        doc = {
            "uid": str(uuid.uuid4()),
            "time": time.time(),
            "run_start": self.uid,
            "exit_status": exit_status,
            "reason": reason,
            "num_events": dict(self.counts),
        }
        return Row(self.uid, "stop", 0, doc)

    def rows(
        self, result: Result, raw_seq_num: int, lag: float, settings: Mapping[str, Any]
    ) -> list[Row]:
        """A result's rows. The primary one is last, so a reader that sees it has the rest."""
        rows: list[tuple[str, _Values]] = []
        if settings and result.settings != self.settings:
            self.settings = result.settings
            rows.append(("settings", {"settings": result.settings, "data": json.dumps(settings)}))
        for step, stream in built_in_streams():
            if result.output(step) is not None:
                rows += [(stream.name, values) for values in self._details(stream, result)]
        for step, columns in result.user_columns.items():
            if (output := result.output(step)) is not None:
                rows.append((step, _users(columns, output, result)))
        rows.append(("primary", _primary(result, raw_seq_num, lag)))
        return [
            self.row(stream, {"frame": result.frame, **values}, result.time)
            for stream, values in rows
        ]

    def _details(self, stream: Stream, result: Result) -> Iterator[_Values]:
        about = _temperature_units(stream.name, result)
        for item in stream.rows(result):
            if stream.identity:
                key = stream.identity(item)
                if key in self.structures:
                    continue
                self.structures.append(key)
            yield _described(_values(stream.columns, item), about)


def _values(columns: Sequence[Column], item: Any) -> _Values:
    return {c.name: value for c in columns if (value := c.of(item)) is not None}


def _described(values: _Values, about: Mapping[str, Any]) -> _Values:
    return values | {ABOUT: about} if about else values


def _temperature_units(stream: str, result: Result) -> dict[str, Any]:
    names = _temperatures(stream) if result.temperature_unit else ()
    return {name: {"units": result.temperature_unit} for name in names}


@lru_cache
def _temperatures(stream: str) -> list[str]:
    return [name for name, c in declared_columns(stream).items() if c.unit == TEMPERATURE]


def _users(columns: Sequence[Column], output: Any, result: Result) -> _Values:
    about = {
        column.name: description(column, result.temperature_unit) | {"source": STEP_SOURCE}
        for column in columns
    }
    return _described(_values(columns, output), about)


def _primary(result: Result, raw_seq_num: int, lag: float) -> _Values:
    preview, low, high = _eight_bit(result.preview)
    values = {
        "frame": result.frame,
        "raw_seq_num": raw_seq_num,
        "lag": lag,
        "analysed": time.time(),
    }
    values.update(primary_values(result))
    values.update(preview_low=low, preview_high=high)
    about = _temperature_units("primary", result)
    ours = ("seq_num", "time", *declared_columns("primary"))
    for key, column in _reading_columns(tuple(result.readings), ours).items():
        values[column] = result.readings[key]
        if unit := result.units.get(key):
            about[column] = {"units": unit}
    if preview is not None:
        values["preview"] = preview
    return _described(values, about)


@lru_cache(64)
def _reading_columns(keys: tuple[str, ...], ours: tuple[str, ...]) -> dict[str, str]:
    """Names that SQL accepts, and that differ from each other by more than case."""
    taken = {*ours, "internal"}
    columns = {}
    for key in keys[:_MOST_READINGS]:
        stem = re.sub(r"[^A-Za-z0-9_-]|-(?=-)", "_", key)[:48]
        if stem.lower() in taken or stem.lower().startswith("ts_") or not stem[:1].isalpha():
            stem = f"raw_{stem}"
        column = stem
        count = 1
        while column.lower() in taken:
            count += 1
            column = f"{stem}_{count}"
        taken.add(column.lower())
        columns[key] = column
    return columns


def _eight_bit(preview: np.ndarray | None) -> tuple[np.ndarray | None, float, float]:
    """0 where masked, else 1 to 255, linear in asinh(counts) between the two limits."""
    if preview is None:
        return None, math.nan, math.nan
    sample = preview.ravel()[::7]
    sample = np.sort(sample[np.isfinite(sample)])
    low, high = map(float, sample[[sample.size // 200, -1]]) if sample.size else (0.0, 1.0)
    bottom = math.asinh(low)
    top = math.asinh(high)
    levels = np.arcsinh(preview)
    levels -= bottom
    levels *= 254 / max(top - bottom, 1e-6)
    levels += 1.5
    return np.fmax(np.clip(levels, 1, 255, out=levels), 0).astype(np.uint8), low, high
