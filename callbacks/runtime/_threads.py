"""Starting the three threads, following them, and stopping them without losing anything."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...analysis import InputError, describe
from ...storage import Journal, Store, open_journal
from ..inputs import Interrupted, RunSource
from ._analysis import Analysis
from ._exit import close_at_exit, forget
from ._health import Health, Progress
from ._intake import Intake
from ._profile import CurrentProfile
from ._upload import Upload

log = logging.getLogger("phasewatch")
_STALLED_AFTER = 120.0
_CLOSED = "this LiveAnalysis is closed; make a new one"
_OPENING = "opening the journal"


class Threads:
    """The journal, analysis and upload threads. Its own methods run on the caller's."""

    def __init__(
        self,
        profile: CurrentProfile,
        *,
        journal_folder: Path | None,
        earlier: RunSource | None,
        upload_every: float,
    ) -> None:
        settings = profile.in_force.profile.store
        self.store = Store(settings.url or settings.folder, settings.key_variable)
        self.health = Health()
        self.intake = Intake(self.health)
        self._upload = Upload(self.store, self.health, upload_every)
        self.analysis = Analysis(
            profile=profile,
            earlier=earlier,
            intake=self.intake,
            upload=self._upload,
            health=self.health,
        )
        self._profile = profile
        self._journal_folder = journal_folder or settings.folder / "journal"
        self._journal: Journal | None = None
        self._opened = threading.Event()
        """Set when the journal is open, or never will be."""
        self._threads: list[threading.Thread] = []
        self._changed = threading.Condition()
        self._closed = False

    def check_open(self) -> None:
        if self._closed:
            raise InputError(_CLOSED)

    def start(self) -> None:
        """Start the threads, unless that has been done. This touches no disk and no server."""
        self.check_open()
        if self._threads:
            return
        with self._changed:
            if not self._threads:
                self._spawn("journal", self._journal_thread)
                self._spawn("analysis", lambda: self.analysis.run(self._await(), self._notify))
                self._spawn("upload", self._upload_thread)
                close_at_exit(self.close)

    def await_journal(self) -> None:
        """Wait until the journal is open, or raise InputError with what stands in its way."""
        while not self._opened.wait(0.01):
            if problem := self.health.problems.get(_OPENING):
                raise InputError(problem)

    def progress(self) -> Progress:
        health = self.health
        intake = self.intake
        journal = self._journal
        queued = intake.received - intake.written
        return Progress(
            frames=health.frames,
            unusable=health.unusable,
            rate=health.rate(),
            lag=health.lag,
            backlog=queued + max(0, intake.position - self.analysis.cursor),
            unstored=sum(journal.unstored().values()) if journal else 0,
            problems=tuple(dict.fromkeys(list(health.problems.values()))),
            set_aside=tuple(health.left_out),
            refused=tuple(health.refused),
        )

    def drain(self, timeout: float | None = None) -> None:
        deadline = None if timeout is None else time.monotonic() + timeout
        while not self._drained():
            if dead := self._dead():
                raise RuntimeError(self.health.problems.get(dead, "the analysis was closed"))
            if deadline is not None and time.monotonic() > deadline:
                now = self.progress()
                waiting = f"{now.backlog} documents and {now.unstored} rows are still waiting"
                raise TimeoutError("; ".join([waiting, *now.problems]))

    def close(self, timeout: float | None = None) -> None:
        with self._changed:
            running = bool(self._threads) and not self._closed
            self._closed = self._closed or not running
        forget(self.close)
        try:
            if running:
                self._finish(timeout)
        finally:
            self._closed = True
            self.analysis.futures.end(_CLOSED)
            if running:
                self._shut_down()

    def _journal_thread(self) -> None:
        profile, _, label = self._profile.in_force
        while (journal := self._journal) is None:
            try:
                opened = open_journal(self._journal_folder, profile.name, label)
                self.intake.position = opened.last_position()
                self._journal = opened
            except Exception as error:
                problem = f"documents are not analysed, and wait in memory: {describe(error)}"
                self.health.report(_OPENING, problem)
                if self.health.closing.wait(1):
                    return
        self.health.clear(_OPENING)
        self._opened.set()
        self.intake.run(journal, self.analysis.wake.set, lambda: self.analysis.cursor)

    def _upload_thread(self) -> None:
        with suppress(OSError):  # The first upload tries again, and says why.
            self.store.start()
        self._upload.run(self._await(), self._notify)

    def _await(self) -> Journal:
        self._opened.wait()
        if self._journal is None:
            raise Interrupted
        return self._journal

    def _spawn(self, name: str, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except BaseException as error:
                if not self.health.closing.is_set():
                    log.debug("its traceback", exc_info=True)
                    cure = "start again to finish what is in the journal"
                    problem = f"{thread.name} stopped ({describe(error)}); {cure}"
                    self.health.report(thread.name, problem)
                    self.analysis.futures.end(problem)

        thread = threading.Thread(target=run, name=f"phasewatch's {name}", daemon=True)
        thread.start()
        self._threads.append(thread)

    def _dead(self) -> str | None:
        return next((thread.name for thread in self._threads if not thread.is_alive()), None)

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _drained(self) -> bool:
        """Whether nothing is waiting. If something is, wait a moment for news."""
        if not (self.progress().backlog or self.analysis.busy):
            now = self.progress()
            if not (now.unstored or now.backlog):
                return True
            self._upload.hurry.set()
        with self._changed:
            self._changed.wait(0.05)
        return False

    def _finish(self, timeout: float | None) -> None:
        began = moved = time.monotonic()
        done = None
        while not self._drained() and not self._dead():
            now = time.monotonic()
            if done != (done := (self.analysis.cursor, self.health.frames, self._upload.stored)):
                moved = now
            patience = 3.0 if self.health.problems else _STALLED_AFTER
            if now - moved > patience or (timeout is not None and now - began > timeout):
                return

    def _shut_down(self) -> None:
        self.intake.end()
        deadline = time.monotonic() + 60
        while self._threads[0].is_alive() and time.monotonic() < deadline:
            if {_OPENING, "the journal"} & set(self.health.problems):
                break
            self._threads[0].join(0.05)
        self.health.closing.set()
        upload = self._upload
        for event in (self._opened, self.analysis.wake, upload.rows_waiting, upload.hurry):
            event.set()
        for thread in self._threads:
            thread.join(10)
        left = self.progress()
        journal = self._journal
        self._journal = None
        if lost := self.intake.received - self.intake.written:
            log.error("%d documents never reached the journal; replay their run", lost)
        if journal and (left.backlog > lost or left.unstored):
            log.warning(
                "unfinished work waits in %s; start again with this profile", journal.folder
            )
        for uid in self.analysis.open_runs:
            log.warning("run %s has no stop document yet; its results so far are kept", uid[:8])
        if journal:
            journal.close()
        self.store.close()
