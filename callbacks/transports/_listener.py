"""The analysis as a service, fed by a transport."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any, Protocol

from event_model import DocumentNames

from ...analysis import InputError, Step, describe
from ...profiles import Profile
from ...storage import Fetch
from .._live import LiveAnalysis

log = logging.getLogger("phasewatch")
_CONNECT = 5.0
_CATCH_UP_EVERY = 5.0
_REPORT_EVERY = 10.0
_LAST_ORDERS = 20.0


class Receiver(Protocol):
    """A source of documents."""

    def wait_until_connected(self, timeout: float) -> None: ...
    def receive(self, timeout: float) -> tuple[str, Any] | Fetch | None: ...
    def acknowledge(self) -> None: ...
    def close(self) -> None: ...


def open_receiver(profile: Profile) -> Receiver:
    """The transport that the profile's `listen` table names."""
    settings = profile.listen
    if settings.zmq and settings.kafka:
        raise InputError("the profile names both listen.zmq and listen.kafka; keep one")
    if settings.zmq:
        from ._zmq import ZmqReceiver

        return ZmqReceiver(settings.zmq)
    if settings.kafka:
        from ._kafka import KafkaReceiver

        return KafkaReceiver(settings.kafka)
    if profile.raw:
        from ._tiled import TiledReceiver

        return TiledReceiver(profile.raw)
    raise InputError(
        "the profile names no source of documents; add [listen.zmq], [listen.kafka] or [raw]"
    )


def open_senders(profile: Profile) -> list[Any]:
    """Callbacks for the transports that the profile's `publish` table names."""
    senders: list[Any] = []
    if profile.publish.zmq:
        from ._zmq import ZmqSender

        senders.append(ZmqSender(profile.publish.zmq))
    if profile.publish.kafka:
        from ._kafka import KafkaSender

        senders.append(KafkaSender(profile.publish.kafka))
    return senders


def listen(profile: Profile, stop: threading.Event, steps: Sequence[Step] = ()) -> None:
    """Analyse what arrives on the profile's transport.

    Parameters
    ----------
    profile
        Edits to its file apply from the next frame.
    stop
        Set it to finish, and return.
    steps
        Your own, besides those that the profile names.
    """
    if not profile.detector.data_roots:
        raise InputError(
            "documents from the network could name any file; set detector.data_roots to the "
            "folders that the detectors write to"
        )
    with ExitStack() as stack:
        receiver = stack.enter_context(closing(open_receiver(profile)))
        senders = [stack.enter_context(closing(sender)) for sender in open_senders(profile)]
        analysis = LiveAnalysis(profile, steps=steps, table=False)
        stack.callback(analysis.close, _LAST_ORDERS)
        for sender in senders:
            analysis.subscribe_documents(sender)
        service = _Service(analysis, receiver)
        for transport in (receiver, *senders):
            service.attempt(lambda transport=transport: transport.wait_until_connected(_CONNECT))
        analysis.start()
        service.step()
        log.info("listening; results go to %s", profile.store.url or profile.store.folder)
        while not stop.is_set():
            service.step()
        log.info("stopping")


class _Service:
    def __init__(self, analysis: LiveAnalysis, receiver: Receiver) -> None:
        self._analysis = analysis
        self._receiver = receiver
        self._said: dict[str, float] = {}
        self._due: dict[str, float] = {}
        self._reported = 0, 0, 0

    def step(self) -> None:
        self.attempt(self._receive)
        if self._every("second", 1.0):
            self.attempt(self._acknowledge)
        if self._every("catch up", _CATCH_UP_EVERY) and self._analysis.profile.raw:
            self._analysis.fetch()
        if self._every("report", _REPORT_EVERY):
            self._report()

    def attempt(self, work: Callable[[], None]) -> None:
        """Nothing that arrives may stop the service, or flood its log."""
        try:
            work()
        except Exception as error:
            now = time.monotonic()
            text = describe(error)
            self._said = {said: when for said, when in self._said.items() if when > now - 60}
            if text not in self._said and len(self._said) < 20:
                self._said[text] = now
                log.error("%s", text)

    def _receive(self) -> None:
        if (message := self._receiver.receive(0.2)) is None:
            return
        if isinstance(message, Fetch):
            return self._analysis.fetch(message.uid)
        name, doc = message
        if name not in DocumentNames.__members__ or not isinstance(doc, dict):
            raise InputError(f"a message named {str(name)[:40]!r} is no Bluesky document")
        self._analysis(name, doc)

    def _acknowledge(self) -> None:
        deadline = time.monotonic() + 0.2
        while not self._analysis.journalled():
            if time.monotonic() > deadline:
                return
            time.sleep(0.002)
        self._receiver.acknowledge()

    def _report(self) -> None:
        now = self._analysis.progress()
        if self._reported != (now.frames, now.backlog, now.unstored) or now.problems:
            self._reported = now.frames, now.backlog, now.unstored
            log.info(
                "%d frames, %d unusable, %.1f frames/s, lag %.1f s, %d documents to analyse, "
                "%d rows to store%s",
                now.frames, now.unusable, now.rate, now.lag, now.backlog, now.unstored,
                "".join(f"; {problem}" for problem in now.problems),
            )  # fmt: skip

    def _every(self, chore: str, seconds: float) -> bool:
        if time.monotonic() < self._due.get(chore, 0):
            return False
        self._due[chore] = time.monotonic() + seconds
        return True
