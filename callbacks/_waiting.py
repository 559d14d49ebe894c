"""Futures for the frame just taken, which never give an older one's result."""

import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

from cachetools import FIFOCache

from ..analysis import InputError, Result
from ..profiles import Profile
from ._raw_run import Shot, Stream

_REMEMBERED = 16


class LastFrame:
    """Follows documents on the caller's thread, and results on the worker's."""

    def __init__(self) -> None:
        self._streams: FIFOCache[str, Stream] = FIFOCache(256)
        self._last: tuple[Stream, int, float] | None = None
        """The last event's stream and seq_num, and when the event before it arrived."""
        self._arrived = 0.0
        self._recent: FIFOCache[tuple[str, int], tuple[float, Result]] = FIFOCache(_REMEMBERED)
        self._waiting: list[tuple[tuple[Stream, int, float], Future[Result]]] = []
        self._lock = threading.Lock()

    def see(self, name: str, doc: Any, arrived: float, profile: Profile) -> None:
        if name == "start":
            self._last = None
        elif name == "descriptor":
            stream = Stream(doc, profile)
            if stream.role == "data" and (stream.sources or stream.name == "primary"):
                self._streams[doc["uid"]] = stream
        elif name in ("event", "event_page") and (stream := self._streams.get(doc["descriptor"])):
            seq_num = doc["seq_num"] if name == "event" else int(doc["seq_num"][-1])
            self._last, self._arrived = (stream, seq_num, self._arrived), arrived

    def future(self) -> Future[Result]:
        future: Future[Result] = Future()
        if self._last is None or not self._last[0].sources:
            future.set_exception(
                InputError("no frame has just been taken; read the detector first")
            )
            return future
        with self._lock:
            self._waiting.append((self._last, future))
        self._resolve()
        return future

    def deliver(self, shot: Shot, result: Result) -> None:
        stream = self._streams.get(shot.descriptor["uid"])
        if stream and stream.sources and shot.source.name == stream.sources[0].name and shot.last:
            with self._lock:
                self._recent[shot.descriptor["uid"], shot.seq_num] = shot.arrived, result
            self._resolve()

    def give_up(self, run: str | None = None) -> None:
        """Fail the futures that wait on a finished run, or all of them."""
        with self._lock:
            lost = [w for w in self._waiting if run in (None, w[0][0].descriptor["run_start"])]
            self._waiting = [waiter for waiter in self._waiting if waiter not in lost]
        for _, future in lost:
            with suppress(InvalidStateError):
                future.set_exception(InputError("the analysis ended without that frame's result"))

    def _resolve(self) -> None:
        ready = []
        with self._lock:
            for waiter in list(self._waiting):
                (stream, seq_num, after), future = waiter
                # After a rewind the same seq_num has an older result, which is too early.
                arrived, result = self._recent.get((stream.descriptor["uid"], seq_num), (0.0, None))
                if result and arrived > after:
                    self._waiting.remove(waiter)
                    ready.append((future, result))
        for future, result in ready:
            with suppress(InvalidStateError):
                future.set_result(result)
