"""One results run, as it stood at one moment."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from tiled.structures.array import ArrayStructure
from tiled.structures.table import TableStructure

from ...analysis import InputError
from .._schema import FORMAT_VERSION
from ._requests import Node

AXES = {"intensity": "q", "sigma": "q", "fit": "q", "fq": "q", "g": "r", "g_fit": "r"}
"""The curves that a frame can have, and the axis of each."""
_LAST_OWN_COLUMN = "preview_high"  # the beamline's readings follow it
_BYTES_AT_ONCE = 1 << 26


class StoredRun:
    """Reads only what is asked for. Frames stored after the first look are not seen."""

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

    @classmethod
    def of(cls, run: Any) -> "StoredRun":
        return run if isinstance(run, cls) else cls(run)

    def again(self) -> "StoredRun":
        """The run as it stands now; this very object if nothing has been added.

        A scan shares Tiled with the page, and every request costs it, so this makes few.
        """
        if self.stop:
            return self
        now = StoredRun(self._node)
        # A table's columns never change; only primary gains arrays, or wider ones.
        now._contents = {
            s: found for s, found in dict(self._contents).items() if "internal" in found
        }
        growing = ("primary", "decisions") if "spread" in self._streams() else ("primary",)
        if not now.stop and all(now._length(s) == len(self.table(s)) for s in growing):
            return self
        added, before = now.table("primary").iloc[len(self) :], self.table("primary")
        if len(before):
            names = set(added["phases"]) <= set(before["phases"]) and not now.has("g_fit")
            unchanged = {
                "changes": not added["changed"].any(),
                "settings": set(added["settings"]) <= {before["settings"].iloc[-1]},
                "structures": names,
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

    @cached_property
    def temperature_unit(self) -> str:
        return self.settings(len(self) - 1).get("temperature_unit") or ""

    def table(self, stream: str) -> pd.DataFrame:
        """A stream's rows, with no columns if it has none. `primary` lacks the readings."""
        if stream not in self._tables:
            # A frame's other rows are stored before its primary one, so they are read after it.
            count = None if stream == "primary" else len(self)
            columns = self._columns(stream)
            if _LAST_OWN_COLUMN in columns:
                columns = columns[: columns.index(_LAST_OWN_COLUMN) + 1]
            table = self._read(stream, columns)
            if count is not None and "frame" in table:
                table = table.loc[table["frame"] < count]
            if count is None:  # Its last frame may have begun a stream or an array.
                self._listed = None
                self._contents.pop(stream, None)
            self._tables.setdefault(stream, table)
        return self._tables[stream]

    def readings(self) -> pd.DataFrame:
        """The scalars that the beamline read with each frame."""
        columns = [c for c in self._columns("primary") if c not in self.table("primary")]
        return self._read("primary", columns).iloc[: len(self)]

    def settings(self, frame: int) -> dict[str, Any]:
        """The geometry, wavelength and settings that made a frame."""
        table = self.table("settings")
        if table.empty:
            return {}
        row = max(np.searchsorted(table["frame"], frame, side="right") - 1, 0)
        return json.loads(table["data"].iloc[row])

    def structure(self, kind: str, name: str) -> dict[str, Any]:
        """A phase's `hkl`, or a cluster's `elements` and `xyz`; empty if it was never stored."""
        rows = self.table("structures").to_dict("records")
        return next(
            (json.loads(r["data"]) for r in rows if (r["kind"], r["name"]) == (kind, name)), {}
        )

    def has(self, key: str, stream: str = "primary") -> bool:
        """Whether the stream has this array."""
        return key in self._content(stream)

    def width(self, key: str) -> int:
        """The points of a curve."""
        return self._content("primary")[key]["structure"]["shape"][1]

    def array(self, key: str, rows: range, stream: str = "primary") -> np.ndarray:
        """Some rows of an array. Those that it does not reach yet are NaN, or 0 if integers."""
        structure = ArrayStructure.from_json(self._content(stream)[key]["structure"])
        dtype, shape = structure.data_type.to_numpy_dtype(), structure.shape[1:]
        block = np.full((len(rows), *shape), np.nan if dtype.kind == "f" else 0, dtype)
        size = max(_BYTES_AT_ONCE // max(block[:1].nbytes, 1), 1)
        for first in range(0, len(rows), size):
            part = (self._node / stream / key).rows(rows[first : first + size], dtype, shape)
            block[first : first + len(part)] = part
        return block

    def frame(self, frame: int, keys: Iterable[str]) -> dict[str, np.ndarray]:
        """Those of the named arrays that one frame has."""
        arrays = {key: self.array(key, range(frame, frame + 1))[0] for key in keys if self.has(key)}
        return {key: values for key, values in arrays.items() if np.nan_to_num(values).any()}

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
        return (self._node / stream / "internal").table(columns) if columns else pd.DataFrame()

    def _length(self, stream: str) -> int:
        return len(self._read(stream, self._columns(stream)[:1]))
