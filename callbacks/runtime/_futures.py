"""Futures for the results of the events just taken, which never give another frame's."""

import threading
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, NamedTuple

from cachetools import FIFOCache

from ...analysis import InputError, Result
from ...profiles import Profile
from ..documents import Exposure, RawStream

_REMEMBERED = 16
_NO_FRAME = "no frame has just been taken; read the detector first"
_ENDED = "the analysis ended without that frame's result"


class _Event(NamedTuple):
    uid: str
    stream: RawStream
    seq_num: int
    after: float
    """When the event before it arrived."""
    arrived: float

    @property
    def run(self) -> str:
        return self.stream.descriptor["run_start"]


class _Made(NamedTuple):
    descriptor: str
    seq_num: int
    event_uid: str
    arrived: float
    result: Result

    def is_of(self, event: _Event) -> bool:
        if self.event_uid:
            return self.event_uid == event.uid
        # Stream datums come just before their event. After a rewind, seq_nums repeat.
        same = (self.descriptor, self.seq_num) == (event.stream.descriptor["uid"], event.seq_num)
        return same and event.after < self.arrived <= event.arrived


class ResultFutures:
    """Sees documents on the caller's thread, and results on the analysis thread."""

    def __init__(self) -> None:
        self.last_event = ""
        """The uid of this run's last event, of those in streams that can hold frames."""
        self._streams: FIFOCache[str, RawStream] = FIFOCache(256)
        self._events: FIFOCache[str, _Event] = FIFOCache(_REMEMBERED)
        self._arrived = 0.0
        self._made: deque[_Made] = deque(maxlen=2 * _REMEMBERED)
        self._waiting: list[tuple[_Event, Future[Result]]] = []
        self._finished_runs: deque[str] = deque(maxlen=64)
        self._ended = ""
        self._lock = threading.Lock()

    def see(self, name: str, doc: Mapping[str, Any], arrived: float, profile: Profile) -> None:
        if name == "start":
            self.last_event = ""
            with self._lock, suppress(ValueError):  # It may be analysed again.
                self._finished_runs.remove(doc["uid"])
        elif name == "descriptor":
            stream = RawStream(doc, profile)  # pyright: ignore[reportArgumentType]
            if stream.role == "data" and (stream.sources or stream.name == "primary"):
                self._streams[doc["uid"]] = stream
        elif name in ("event", "event_page") and (stream := self._streams.get(doc["descriptor"])):
            uid = doc["uid"] if name == "event" else str(doc["uid"][-1])
            seq_num = doc["seq_num"] if name == "event" else int(doc["seq_num"][-1])
            if uid not in self._events:
                self._events[uid] = _Event(uid, stream, seq_num, self._arrived, arrived)
                self._arrived = arrived
            self.last_event = uid

    def result_of(self, event_uid: str) -> Future[Result]:
        future: Future[Result] = Future()
        event = self._events.get(event_uid)
        with self._lock:
            made = event and next(
                (each for each in reversed(self._made) if each.is_of(event)), None
            )
            if self._ended:
                future.set_exception(InputError(self._ended))
            elif not event_uid or (event and not event.stream.sources):
                future.set_exception(InputError(_NO_FRAME))
            elif not event:
                cause = (
                    "the analysis was sent no frame in that event; subscribe it to the RunEngine"
                )
                future.set_exception(InputError(cause))
            elif made:
                future.set_result(made.result)
            elif event.run in self._finished_runs:
                future.set_exception(InputError(_ENDED))
            else:
                self._waiting.append((event, future))
        return future

    def deliver(self, exposure: Exposure, result: Result) -> None:
        """An event's result is that of its first detector's last frame."""
        descriptor = exposure.descriptor["uid"]
        stream = self._streams.get(descriptor)
        first = stream.sources[0].name if stream and stream.sources else None
        if exposure.source.name != first or not exposure.last:
            return
        made = _Made(descriptor, exposure.seq_num, exposure.event_uid, exposure.arrived, result)
        with self._lock:
            self._made.append(made)
            ready = [future for event, future in self._waiting if made.is_of(event)]
            self._waiting = [each for each in self._waiting if each[1] not in ready]
        for future in ready:
            with suppress(InvalidStateError):
                future.set_result(result)

    def finish_run(self, uid: str) -> None:
        """Fail the futures that still wait on a run."""
        with self._lock:
            self._finished_runs.append(uid)
            lost = [future for event, future in self._waiting if event.run == uid]
            self._waiting = [each for each in self._waiting if each[1] not in lost]
        _fail(lost, _ENDED)

    def end(self, cause: str) -> None:
        """Fail all futures, now and from now on."""
        with self._lock:
            self._ended = self._ended or cause
            lost = [future for _, future in self._waiting]
            self._waiting = []
        _fail(lost, cause)


def _fail(futures: list[Future[Result]], cause: str) -> None:
    for future in futures:
        with suppress(InvalidStateError):
            future.set_exception(InputError(cause))
