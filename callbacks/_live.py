"""The callback."""

import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

import numpy as np
from event_model import DocumentNames

from ..analysis import InputError, Result, Step, describe
from ..profiles import Profile
from ..storage import RESULT_STREAMS, Fetch, Record
from .inputs import RunSource
from .outputs import LiveTable, ResultDocuments
from .runtime import CurrentProfile, Progress, Threads

_DOCUMENTS = frozenset(DocumentNames.__members__)


class LiveAnalysis:
    """Analyses the frames of Bluesky runs, and stores the results in Tiled.

    Subscribe it to a RunEngine. It only queues each document; threads of its own journal, analyse
    and store them, so no failure here reaches the scan.

    Parameters
    ----------
    profile
        The settings, from `load_profile`. Edits to its file apply from the next frame.
    steps
        Your own analyses, which run after ours and those that the profile names.
    table
        Whether to print a line a frame. By default, if standard output is a terminal.
    label
        With one, a raw run's results always get the same uid, so that analysing it again adds
        only the rows that Tiled lacks.
    journal
        Another folder for the journal than `store.folder`/journal.
    earlier
        An archive to find dark and background runs in, other than the profile's `raw`.
    upload_every
        Seconds between uploads to Tiled. A run's end is uploaded at once.
    """

    def __init__(
        self,
        profile: Profile,
        *,
        steps: Sequence[Step] = (),
        table: bool | None = None,
        label: str = "",
        journal: Path | None = None,
        earlier: RunSource | None = None,
        upload_every: float = 0.6,
    ) -> None:
        if not isinstance(profile, Profile):
            raise InputError("LiveAnalysis takes a profile; make one with load_profile(...)")
        self._profile = CurrentProfile(profile, steps, label)
        self._threads = Threads(
            self._profile,
            journal_folder=Path(journal) if journal else None,
            earlier=earlier,
            upload_every=upload_every,
        )
        self._futures = self._threads.analysis.futures
        self._subscribers = self._threads.analysis.subscribers
        if sys.stdout.isatty() if table is None else table:
            self.subscribe(LiveTable())

    def __call__(self, name: str, doc: Mapping[str, Any]) -> None:
        """Take a Bluesky document. This never raises, and never waits."""
        arrived = time.time()
        try:
            self._threads.check_open()
            if name not in _DOCUMENTS:
                raise InputError("Bluesky has no document of that name")
            self._threads.intake.put_document(name, doc, arrived)
            self._threads.start()
            self._futures.see(name, doc, arrived, self._profile.in_force.profile)
        except Exception as error:
            self._futures.last_event = ""
            self._threads.health.set_aside(f"{name} documents are left out: {describe(error)}")

    def start(self) -> None:
        """Start Tiled, load the models and finish any backlog. The first document does this too.

        If no run follows at once, the fits' kernels are compiled meanwhile. Raises InputError if
        the journal cannot be opened.
        """
        self._threads.start()
        self._threads.await_journal()

    @property
    def profile(self) -> Profile:
        """The settings. Assign another profile to change them from the next frame on."""
        return self._profile.refresh().profile

    @profile.setter
    def profile(self, profile: Profile) -> None:
        self._profile.replace(profile)

    @property
    def steps(self) -> tuple[Step, ...]:
        """Your own steps: those that the profile names, then those that were given."""
        return self._profile.refresh().steps

    @property
    def client(self) -> Any:
        """A plain Tiled client of the results."""
        self._threads.start()
        return self._threads.store.client

    def subscribe(self, subscriber: Callable[[Result], None]) -> Callable[[], None]:
        """Call a function with each Result, on the analysis thread. Returns the way to stop."""
        self._subscribers.to_results.append(subscriber)
        return lambda: self._subscribers.to_results.remove(subscriber)

    def subscribe_documents(self, callback: Callable[[str, Any], None]) -> Callable[[], None]:
        """Send the results to a Bluesky callback, as runs of documents. Returns the way to stop."""
        documents = ResultDocuments(callback)
        self._subscribers.to_rows.append(documents)
        return lambda: self._subscribers.to_rows.remove(documents)

    def result_of(self, event_uid: str) -> Future[Result]:
        """The result of one of the last 16 events: its first detector's last frame.

        The future fails with InputError if this analysis was not sent that event, if the event
        holds no frame, or once the analysis is closed or has stopped.

        Parameters
        ----------
        event_uid
            For an event page, the last.
        """
        return self._futures.result_of(event_uid)

    def last_result(self) -> Future[Result]:
        """The result of the last event that this analysis was sent, as `result_of` gives it."""
        return self._futures.result_of(self._futures.last_event)

    def record(self, raw_uid: str, stream: str, row: Mapping[str, Any]) -> None:
        """Store a row beside a raw run's results.

        Parameters
        ----------
        raw_uid
            The raw run. It may have ended.
        stream
            A plain word that names none of our streams, and no step.
        row
            Numbers, texts and arrays, by plain words.
        """
        taken = (*RESULT_STREAMS, *(step.name for step in self._profile.in_force.steps))
        if stream in taken or not all(re.fullmatch(r"[A-Za-z]\w{0,50}", n) for n in (stream, *row)):
            raise InputError(
                f"a stream and its keys must be plain words, and not {', '.join(taken)}"
            )
        values = {
            k: np.array(v) if np.ndim(v) else np.nan if v is None else v for k, v in row.items()
        }
        self._command(Record(raw_uid, stream, values))

    def fetch(self, raw_uid: str | None = None) -> None:
        """Analyse a run from the profile's `raw` server; by default, all that are new there."""
        if self.profile.raw is None:
            raise InputError("the profile does not say where raw runs are; set raw.url")
        self._command(Fetch(raw_uid))

    def progress(self) -> Progress:
        """Rate, lag, backlog and problems, now."""
        return self._threads.progress()

    def journalled(self) -> bool:
        """Whether every document so far is safe on disk."""
        return self._threads.intake.written == self._threads.intake.received

    def drain(self, timeout: float | None = None) -> None:
        """Wait until all that has arrived is analysed and in Tiled, or has been set aside.

        Parameters
        ----------
        timeout
            Seconds after which to raise TimeoutError.
        """
        self._threads.start()
        self._threads.drain(timeout)

    def close(self, timeout: float | None = None) -> None:
        """Finish the backlog and stop. What cannot be finished waits in the journal.

        Parameters
        ----------
        timeout
            Seconds to go on for. By default, for as long as there is progress.
        """
        self._threads.close(timeout)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close(0)
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(10 if kind is KeyboardInterrupt else None)

    def _command(self, command: Record | Fetch) -> None:
        self._threads.start()
        self._threads.intake.put(command, time.time())
