"""The thread that analyses the journal's documents, and tells those who subscribed."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..analysis import InputError, Result, describe
from ..profiles import Profile
from ..storage import Journal, Row, Step, exports
from ._archive import Earlier
from ._files import Interrupted
from ._health import Health
from ._intake import Intake
from ._jobs import MOST_OPEN_RUNS
from ._metadata import look_up
from ._pipeline import Pipeline
from ._raw_run import Shot
from ._uploader import Uploader
from ._waiting import LastFrame
from ._workshop import Workshop

log = logging.getLogger("phasewatch")
_LONGEST_SILENCE = 600.0


class Worker:
    """Drives the pipeline, and is its outlet."""

    def __init__(
        self, profile: Profile, label: str, intake: Intake, uploader: Uploader, health: Health
    ) -> None:
        self.profile = profile
        """Replace it to change the settings from the next frame on."""
        self.wake = threading.Event()
        self.last_frame = LastFrame()
        self.subscribers: list[Callable[[Result], None]] = []
        self.row_subscribers: list[Callable[[Row], None]] = []
        self.cursor = 0
        """The position of the last document that has been analysed."""
        self.busy = True
        self.open_runs: list[str] = []
        self._running: dict[str, float] = {}
        """When each run that has not stopped was last heard of. The caller's thread keeps it."""
        self._stopped_at = 0.0
        self._label, self._intake, self._uploader, self._health = label, intake, uploader, health
        self._complaints: set[Any] = set()

    def run(self, journal: Journal, earlier: Earlier | None, notify: Callable[[], None]) -> None:
        self._journal = journal
        shop = Workshop(self.profile, self._label, journal, self, self._health.closing, earlier)
        pipeline = Pipeline(shop)
        with suppress(Exception):  # A bundle that cannot be loaded is reported with each frame.
            shop.analyser.bundles(self.profile.analysis())
        try:
            while not self._health.closing.is_set():
                self.wake.clear()
                entries = journal.documents(self.cursor, 256)
                if shop.profile is not self.profile:
                    pipeline.reconfigure(self.profile)
                self.busy = self.busy or bool(entries)
                if entries:
                    pipeline.process(entries)
                    self.cursor = entries[-1].position
                    continue
                pipeline.idle()
                self.busy, self.open_runs = pipeline.waiting, pipeline.open_runs
                notify()
                self.wake.wait(0.5 if self.open_runs or self.busy else None)
        except Interrupted:
            pass
        finally:
            shop.close()

    def receive(self, name: str, doc: Mapping[str, Any]) -> None:
        """Queue a Bluesky document, on the caller's thread."""
        arrived = time.time()
        self._intake.put(name, doc, arrived)
        self.last_frame.see(name, doc, arrived, self.profile)
        if name == "stop":
            self._stopped_at = arrived
            self._running.pop(doc["run_start"], None)
        else:
            uids = [*self._running, *([doc["uid"]] if name == "start" else [])]
            self._running = dict.fromkeys(uids[-MOST_OPEN_RUNS:], arrived)

    def submit(self, name: str, doc: dict[str, Any]) -> None:
        self._intake.put(name, doc, time.time())

    def writing_until(self, uid: str) -> float:
        heard = self._running.get(uid)
        return self._stopped_at if heard is None else min(time.time(), heard + _LONGEST_SILENCE)

    def announce(self, start: Mapping[str, Any], made: Sequence[tuple[Shot, Result]]) -> None:
        if self._health.closing.is_set():
            raise Interrupted
        for shot, result in made:
            self._health.count(1, result.status != "ok", time.time() - shot.arrived)
            self.last_frame.deliver(shot, result)
            if result.status != "ok":
                self._once(
                    result.status, "frame %d: %s: %s", result.frame, result.status, result.reason
                )
            for subscriber in list(self.subscribers):
                self._tell(subscriber, result)
            if export := self.profile.export:
                sample = str(look_up(start, self.profile.metadata.sample_name) or "")
                try:
                    exports.LiveExport(export.folder, export.formats)(result, sample)
                except (OSError, InputError) as error:
                    self._once("export", "files cannot be exported: %s", describe(error))

    def commit(self, step: Step) -> None:
        self._health.persist("the journal of results", lambda: self._journal.commit(step))
        if step.rows:
            self._uploader.rows_waiting.set()
        for subscriber in list(self.row_subscribers):
            for row in step.rows:
                self._tell(subscriber, row)
        for uid in step.finished:
            self.last_frame.give_up(uid)
            self._complaints.clear()
            self._uploader.hurry.set()

    def _tell(self, subscriber: Callable[[Any], None], news: Any) -> None:
        try:
            subscriber(news)
        except Exception as error:
            self._once(id(subscriber), "a subscriber failed: %s", describe(error))

    def _once(self, kind: Any, *message: Any) -> None:
        """Log the first of each kind of trouble in a run."""
        if kind not in self._complaints:
            self._complaints.add(kind)
            log.warning(*message)
