"""Rows of results as Bluesky documents."""

import time
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from ...storage import Row, data_keys


class ResultDocuments:
    """Emits a descriptor for each stream, and another whenever its keys or shapes change."""

    def __init__(self, callback: Callable[[str, Any], None]) -> None:
        self._callback = callback
        self._descriptors: dict[str, dict[str, tuple[Any, str]]] = {}

    def __call__(self, row: Row) -> None:
        if row.stream in ("start", "stop"):
            self._descriptors.pop(row.run, None)
            self._callback(row.stream, row.values)
            return
        data = row.data
        when = row.values["time"]
        event = {
            "uid": f"{row.run}/{row.stream}/{row.number}",
            "descriptor": self._descriptor(row, data),
            "seq_num": row.number + 1,
            "time": when,
            "data": data,
            "timestamps": dict.fromkeys(data, when),
            "filled": {},
        }
        self._callback("event", event)

    def _descriptor(self, row: Row, data: dict[str, Any]) -> str:
        streams = self._descriptors.setdefault(row.run, {})
        shapes = [(k, v.shape if isinstance(v, np.ndarray) else ()) for k, v in data.items()]
        if streams.get(row.stream, (None,))[0] != shapes:
            streams[row.stream] = shapes, str(uuid.uuid4())
            descriptor = {
                "uid": streams[row.stream][1],
                "run_start": row.run,
                "name": row.stream,
                "time": time.time(),
                "data_keys": data_keys(row),
                "configuration": {},
                "object_keys": {},
                "hints": {},
            }
            self._callback("descriptor", descriptor)
        return streams[row.stream][1]
