"""Rows into Tiled, as a Bluesky run. Writing a row twice leaves it there once.

Bluesky's TiledWriter has no timed flush, blocks through an outage, and pairs arrays with the wrong
rows once a document is repeated.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...analysis import describe
from .._codec import plain
from .._schema import Row
from ._node import Node, TiledError, TooLarge
from ._stream import StreamWriter

_RUN_SPECS = [{"name": "BlueskyRun", "version": "3.0"}]


class NotStored(Exception):
    """Tiled did not take a stream's rows."""

    def __init__(self, stream: str | None, error: TiledError) -> None:
        super().__init__(str(error))
        self.stream = stream
        """None if the run itself could not be made, or found."""
        self.error = error


class RunWriter:
    """Writes one results run. After any error make a new one, which asks Tiled what it has.

    Parameters
    ----------
    client
        Tiled's client, or the Node, of the container of runs.
    uid
        The results run's.
    """

    def __init__(self, client: Any, uid: str) -> None:
        self._runs = client if isinstance(client, Node) else Node.of(client)
        self._uid = uid
        self._node = self._runs / uid
        self._stored: dict[str, Any] | None = None
        """The streams that were there before us, by name. None until the run is made or found."""
        self._access_tags: list[str] | None = None
        self._stopped = False
        self._streams: dict[str, StreamWriter] = {}

    def write(self, rows: Sequence[Row]) -> None:
        """Store these rows, or raise NotStored."""
        streams = defaultdict(list)
        for row in rows:
            streams[row.stream].append(row)
        start = streams.pop("start", None)
        stop = streams.pop("stop", None)
        with _blaming(None):
            if self._stored is None and not (start and self._create(start[0].values)):
                self._look()
        # Last, so that a reader who sees a frame's primary row finds the rest.
        for name in sorted(streams, key=lambda name: name == "primary"):
            with _blaming(name):
                self._stream(name).write(streams[name])
        if stop:
            with _blaming("stop"):
                self._stop(stop[-1].values)

    def _create(self, start: dict[str, Any]) -> bool:
        """Make the run, unless it is there."""
        start = plain(start)
        self._access_tags = _access_tags(start)
        while True:
            try:
                self._runs.create(
                    self._uid,
                    metadata={"start": start},
                    specs=_RUN_SPECS,
                    access_tags=self._access_tags,
                )
            except TooLarge:
                if not _drop_largest(start["raw"]):
                    raise
            except TiledError as error:
                if error.code == 409:
                    return False
                raise
            else:
                self._stored = {}
                return True

    def _look(self) -> None:
        metadata = self._node.metadata()
        self._access_tags = _access_tags(metadata["start"])
        self._stopped = bool(metadata.get("stop"))
        self._stored = self._node.search({})

    def _stream(self, name: str) -> StreamWriter:
        if name not in self._streams:
            self._streams[name] = StreamWriter(
                self._node,
                name,
                stored=(self._stored or {}).get(name),
                access_tags=self._access_tags,
                run_stopped=self._stopped,
            )
        return self._streams[name]

    def _stop(self, stop: dict[str, Any]) -> None:
        for name in {*(self._stored or ()), *self._streams}:
            self._stream(name).finish()
        self._node.update({"/stop": plain(stop)})
        self._stopped = True


@contextmanager
def _blaming(stream: str | None) -> Iterator[None]:
    try:
        yield
    except TiledError as error:
        raise NotStored(stream, error) from None
    except (ValueError, TypeError, LookupError) as error:  # rows that make no table or array
        cause = describe(error)
        raise NotStored(stream, TiledError(cause, 422, cause)) from error


def _access_tags(start: dict[str, Any]) -> list[str] | None:
    """Results are as private as the run that they come from."""
    return start["raw"].get("tiled_access_tags")


def _drop_largest(raw: dict[str, Any]) -> bool:
    """Leave the largest value, such as a mask, to the raw run. False if none is large."""
    sizes = {key: len(json.dumps(value)) for key, value in raw.items()}
    key = max(sizes, key=sizes.__getitem__, default="")
    if sizes.get(key, 0) < 1000:
        return False
    raw[key] = "(too large to store again; see the raw run)"
    return True
