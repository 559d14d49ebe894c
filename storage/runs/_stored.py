"""One results run, as it stood at one moment."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from tiled.structures.array import ArrayStructure
from tiled.structures.table import TableStructure

from ...analysis import TEMPERATURE, Column, InputError
from .._schema import (
    FORMAT_VERSION,
    LAST_OWN_COLUMN,
    RESULT_STREAMS,
    STEP_SOURCE,
    declared_columns,
    described_column,
)
from ..tiled import Node
from ..tiled import TiledError as TiledError

_UNSTORED = {"status": "failed", "reason": "its row is not in Tiled"}
_BYTES_AT_ONCE = 1 << 26


class StoredRun:
    """Reads only what is asked for. Frames stored after the first look are not seen.

    Tiled gives rows in no set order. Here a table's index is each row's key, which is also its
    place in the stream's arrays, and in `primary` its frame.
    """

    def __init__(self, run: Any) -> None:
        """`run` is Tiled's client of a results run."""
        self._node = run if isinstance(run, Node) else Node.of(run)
        metadata = self._node.metadata()
        self.start: dict[str, Any] = metadata.get("start", {})
        self.stop: dict[str, Any] | None = metadata.get("stop")
        if "raw_uid" not in self.start:
            raise InputError("this is not a run of phasewatch results; choose one that is")
        if (version := self.start["phasewatch"]["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"this run is stored in format {version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade phasewatch"
            )
        self._listed: set[str] | None = None
        self._contents: dict[str, dict[str, Any]] = {}
        self._tables: dict[str, pd.DataFrame] = {}
        self._described: dict[str, dict[str, Any]] = {}

    @classmethod
    def of(cls, run: Any) -> StoredRun:
        return run if isinstance(run, cls) else cls(run)

    def again(self) -> StoredRun:
        """The run as it stands now; this very object if nothing has been added.

        A scan shares Tiled with the page, and every request costs it, so this makes few.
        """
        if self.stop:
            return self
        now = StoredRun(self._node)
        # A table's columns never change; arrays come, and grow wider.
        now._contents = {
            stream: found
            for stream, found in dict(self._contents).items()
            if "internal" in found and (stream == "primary" or len(found) == 1)
        }
        now._described = self._described
        growing = ("primary", "decisions") if "spread" in self._streams() else ("primary",)
        if not now.stop and all(now._length(s) == len(self.table(s)) for s in growing):
            return self
        added = now.table("primary").iloc[len(self) :]
        before = self.table("primary")
        if len(before):
            names = set(added["phases"]) <= set(before["phases"]) and not now.has("g_fit")
            same_settings = set(added["settings"]) <= {before["settings"].iloc[-1]}
            unchanged = {
                "changes": not added["changed"].any(),
                "settings": same_settings,
                "structures": names and same_settings,
            }
            now._tables |= {
                s: self._tables[s] for s in unchanged if unchanged[s] and s in self._tables
            }
        return now

    def __len__(self) -> int:
        return len(self.table("primary"))

    @property
    def sample(self) -> str:
        return str(self.start.get("sample_name") or "")

    @property
    def stream(self) -> str:
        """The raw run's stream that the frames came from."""
        return self.start.get("stream") or "primary"

    @cached_property
    def temperature_unit(self) -> str:
        if unit := self.settings(len(self) - 1).get("temperature_unit"):
            return unit
        return self._data_keys("primary").get("temperature", {}).get("units") or ""

    def table(self, stream: str) -> pd.DataFrame:
        """A stream's rows in order, with no columns if it has none.

        `primary` lacks the readings. Columns that are newer than the run are blank.
        """
        if stream not in self._tables:
            table = self._frames() if stream == "primary" else self._details(stream)
            if stream in RESULT_STREAMS and len(table.columns):
                declared = declared_columns(stream).values()
                blanks = {c.name: c.blank for c in declared if not c.dims and c.name not in table}
                table = table.assign(**blanks)
            self._tables.setdefault(stream, table)
        return self._tables[stream]

    def readings(self) -> pd.DataFrame:
        """The scalars that the beamline read with each frame."""
        frames = range(len(self))
        columns = self._columns("primary")[len(self._own_columns()) :]
        return self._read("primary", columns).reindex(frames)

    def step_columns(self) -> dict[str, list[Column]]:
        """The columns of each of the user's steps, by its name, which is that of its stream."""
        len(self)  # A step's stream begins before the frame that it is first seen in.
        found = {}
        for stream in sorted(self._streams() - set(RESULT_STREAMS)):
            keys = self._data_keys(stream)
            own = [name for name, key in keys.items() if key.get("source") == STEP_SOURCE]
            if own and not self.table(stream).empty:
                found[stream] = [described_column(name, keys[name]) for name in own]
        return found

    def column(self, name: str, stream: str | None = None) -> Column:
        """A column's unit and meaning. By default it is a user's step's, or else in `primary`."""
        if stream is None and name not in declared_columns("primary"):
            for columns in self.step_columns().values():
                if found := [column for column in columns if column.name == name]:
                    return found[0]
        stream = stream or "primary"
        if column := declared_columns(stream).get(name):
            is_temperature = column.unit == TEMPERATURE
            return replace(column, unit=self.temperature_unit) if is_temperature else column
        if key := self._data_keys(stream).get(name):
            return described_column(name, key)
        raise InputError(f"this run has no column {name!r} in {stream}; choose one that it has")

    def reading_units(self) -> dict[str, str]:
        """The unit of each reading that has one."""
        keys = self._data_keys("primary")
        # Without meanings, a run is from a release that guessed the readings' units by name.
        if "description" not in keys.get("frame", {}):
            return {}
        names = self._columns("primary")[len(self._own_columns()) :]
        return {name: unit for name in names if (unit := keys.get(name, {}).get("units"))}

    def traces(self) -> pd.DataFrame:
        """The numbers that steps ask to have plotted, a row a frame, NaN where there is none."""
        primary = self.table("primary")
        ours = [c.name for c in declared_columns("primary").values() if c.plot]
        found = {name: primary[name] for name in ours if name in primary}
        for stream, columns in self.step_columns().items():
            table = self.by_frame(stream)
            found |= {c.name: table[c.name] for c in columns if c.plot and c.name in table}
        return pd.DataFrame(found, index=primary.index, dtype=float).dropna(axis=1, how="all")

    def by_frame(self, stream: str) -> pd.DataFrame:
        """A user's step's table with a row for every frame, NaN where it gave nothing."""
        return self.table(stream).set_index("frame").reindex(range(len(self)))

    def phase_curves(self, frame: int) -> dict[str, np.ndarray]:
        """Each phase's part of a frame's fit, on that frame's `q`, by name."""
        table = self.table("phase_curves")
        if table.empty or (own := table.loc[table["frame"] == frame]).empty:
            return {}
        curves = self.array_at("phase_fit", own.index.to_numpy(), "phase_curves")
        return dict(zip(own["name"], curves, strict=True))

    def settings(self, frame: int) -> dict[str, Any]:
        """The geometry, wavelength and settings that made a frame."""
        table = self.table("settings")
        if table.empty:
            return {}
        row = max(np.searchsorted(table["frame"], frame, side="right") - 1, 0)
        return json.loads(table["data"].iloc[row])

    def structure(self, kind: str, name: str, frame: int | None = None) -> dict[str, Any]:
        """A phase's `hkl` and `structure`, or a cluster's `elements` and `xyz`, or nothing.

        It is as the library had it at `frame`, by default the last.
        """
        rows = [
            row
            for row in self.table("structures").to_dict("records")
            if (row["kind"], row["name"]) == (kind, name)
            and (frame is None or row["frame"] <= frame)
        ]
        return json.loads(rows[-1]["data"]) if rows else {}

    def has(self, key: str, stream: str = "primary") -> bool:
        """Whether the stream has this array."""
        return key in self._content(stream)

    def width(self, key: str) -> int:
        """The points of a curve."""
        return self._content("primary")[key]["structure"]["shape"][1]

    def array(self, key: str, rows: range, stream: str = "primary") -> np.ndarray:
        """Some rows of an array. Those that it does not reach yet are NaN, or 0 if integers."""
        structure = ArrayStructure.from_json(self._content(stream)[key]["structure"])
        dtype = structure.data_type.to_numpy_dtype()
        shape = structure.shape[1:]
        block = np.full((len(rows), *shape), np.nan if dtype.kind == "f" else 0, dtype)
        size = max(_BYTES_AT_ONCE // max(block[:1].nbytes, 1), 1)
        for first in range(0, len(rows), size):
            part = (self._node / stream / key).rows(rows[first : first + size], dtype, shape)
            block[first : first + len(part)] = part
        return block

    def array_at(self, key: str, places: np.ndarray, stream: str) -> np.ndarray:
        """The rows of an array that have these keys in the stream's table, which ascend."""
        # Stretches that lie near each other are read in one request.
        groups = np.split(places, np.flatnonzero(np.diff(places) > 64) + 1) if len(places) else []
        parts = [
            self.array(key, range(group[0], group[-1] + 1), stream)[group - group[0]]
            for group in groups
        ]
        return np.concatenate(parts) if parts else self.array(key, range(0), stream)

    def frame(self, frame: int, keys: Iterable[str]) -> dict[str, np.ndarray]:
        """Those of the named arrays that one frame has."""
        arrays = {key: self.array(key, range(frame, frame + 1))[0] for key in keys if self.has(key)}
        return {key: values for key, values in arrays.items() if np.nan_to_num(values).any()}

    def _frames(self) -> pd.DataFrame:
        table = self._read("primary", self._own_columns())
        # Its last frame may have begun a stream or an array.
        self._listed = None
        self._contents.pop("primary", None)
        if table.empty or table.index[-1] + 1 == len(table):
            return table
        blanks = {c.name: c.blank for c in declared_columns("primary").values() if not c.dims}
        whole = table.reindex(range(table.index[-1] + 1))
        whole["frame"] = whole.index
        whole["time"] = whole["time"].interpolate(limit_direction="both")
        return whole.fillna(blanks | _UNSTORED).astype(table.dtypes)

    def _details(self, stream: str) -> pd.DataFrame:
        # A frame's other rows are stored before its primary one, so they are read after it.
        count = len(self)
        table = self._read(stream, self._columns(stream))
        return table.loc[table["frame"] < count] if "frame" in table else table

    def _own_columns(self) -> list[str]:
        columns = self._columns("primary")
        return columns[: columns.index(LAST_OWN_COLUMN) + 1] if columns else []

    def _data_keys(self, stream: str) -> dict[str, Any]:
        if stream not in self._streams():
            return {}
        known = self._described.get(stream)
        if known is None or self._content(stream).keys() - known.keys() - {"internal"}:
            known = self._described[stream] = (self._node / stream).metadata().get("data_keys", {})
        return known

    def _streams(self) -> set[str]:
        listed = self._listed = self._listed or set(self._node.search({"fields": ""}))
        return listed

    def _content(self, stream: str) -> dict[str, Any]:
        contents = self._contents
        if stream not in contents:
            contents[stream] = (self._node / stream).search({}) if stream in self._streams() else {}
        return contents[stream]

    def _columns(self, stream: str) -> list[str]:
        if "internal" not in (content := self._content(stream)):
            return []
        columns = TableStructure.from_json(content["internal"]["structure"]).columns
        return [c for c in columns if not c.startswith("ts_") and c != "seq_num"]

    def _read(self, stream: str, columns: list[str]) -> pd.DataFrame:
        if not columns:
            return pd.DataFrame()
        table = (self._node / stream / "internal").table(["seq_num", *columns])
        table.index = pd.Index(table.pop("seq_num").to_numpy() - 1)
        return table.loc[~table.index.duplicated()].sort_index()

    def _length(self, stream: str) -> int:
        keys = self._read(stream, self._columns(stream)[:1]).index
        return int(keys[-1]) + 1 if len(keys) else 0
