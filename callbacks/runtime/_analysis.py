"""The analysis thread: the journal's entries through the router, and its results onward."""

import threading
import time
from collections.abc import Callable, Sequence

from ...analysis import Result
from ...storage import Commit, Fetch, Journal
from ..documents import Exposure
from ..inputs import Interrupted, RunContext, RunSource
from ..outputs import Subscribers
from ..runs import Router
from ._futures import ResultFutures
from ._health import Health
from ._intake import Intake
from ._profile import CurrentProfile
from ._upload import Upload

_IDLE_BEFORE_WARM_UP = 10.0  # seconds; a script that scans at once gains nothing from it


class Analysis:
    """Drives the router, and is its outlet. Other threads only wake it, and read its progress."""

    def __init__(
        self,
        *,
        profile: CurrentProfile,
        earlier: RunSource | None,
        intake: Intake,
        upload: Upload,
        health: Health,
    ) -> None:
        self.futures = ResultFutures()
        self.subscribers = Subscribers()
        self.wake = threading.Event()
        self.cursor = 0
        """The position of the last entry that has been analysed."""
        self.busy = True
        self.open_runs: list[str] = []
        self._profile = profile
        self._earlier = earlier
        self._intake = intake
        self._upload = upload
        self._health = health

    def run(self, journal: Journal, notify: Callable[[], None]) -> None:
        self._journal = journal
        router = Router(
            self._profile.in_force,
            journal=journal,
            outlet=self,
            earlier=self._earlier,
            writing_until=self._intake.writing_until,
            closing=self._health.closing,
        )
        cold = True
        try:
            while not self._health.closing.is_set():
                self.wake.clear()
                entries = journal.entries(self.cursor, 256)
                if (in_force := self._profile.refresh()) is not router.runs.in_force:
                    router.runs.reconfigure(in_force)
                if entries:
                    self.busy = True
                    router.process(entries)
                    self.cursor = entries[-1].position
                    continue
                router.idle()
                self.open_runs = list(router.runs.by_uid)
                self.busy = router.unfinished
                notify()
                if router.watching or self._health.frames or not cold:
                    self.wake.wait(0.5 if router.watching else None)
                elif not self.wake.wait(_IDLE_BEFORE_WARM_UP):
                    cold = False
                    router.warm_up()
        finally:
            router.close()

    def announce(self, context: RunContext, made: Sequence[tuple[Exposure, Result]]) -> None:
        if self._health.closing.is_set():
            raise Interrupted
        for exposure, result in made:
            self._health.count(result.status == "ok", time.time() - exposure.arrived)
            self.futures.deliver(exposure, result)
            self.subscribers.tell_result(result, context)

    def commit(self, commit: Commit) -> None:
        self._health.persist("the journal of results", lambda: self._journal.commit(commit))
        if commit.rows:
            self._upload.rows_waiting.set()
        for row in commit.rows:
            self.subscribers.tell_row(row)
        for uid in commit.finished:
            self.futures.finish_run(uid)
            self._upload.hurry.set()

    def ask(self, fetch: Fetch) -> None:
        self._intake.put(fetch, time.time())

    def set_aside(self, problem: str) -> None:
        self._health.set_aside(problem)
