"""The callback."""

import re
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..analysis import InputError, Result, describe
from ..profiles import Profile
from ..storage import RESULT_STREAMS
from ._archive import Earlier
from ._crew import Crew
from ._documents import ResultDocuments
from ._health import Progress
from ._table import LiveTable


class LiveAnalysis:
    """Analyses the frames of Bluesky runs, and stores the results in Tiled.

    Subscribe it to a RunEngine. It only queues each document; threads of its own journal, analyse
    and store them, so no failure here reaches the scan. `table` prints a line a frame, by default
    when standard output is a terminal. With a `label`, a raw run's results always get the same
    uid, so that analysing it again adds only the rows that Tiled lacks. `journal` is another
    folder for the journal, and `earlier` an archive to find dark and background runs in.
    Results go to Tiled every `upload_every` seconds, and when a run ends.
    """

    def __init__(
        self,
        profile: Profile,
        *,
        table: bool | None = None,
        label: str = "",
        journal: Path | None = None,
        earlier: Earlier | None = None,
        upload_every: float = 0.6,
    ) -> None:
        if not isinstance(profile, Profile):
            raise InputError("LiveAnalysis takes a profile; make one with load_profile(...)")
        self._crew = Crew(profile, label, journal, earlier, upload_every)
        self._worker = self._crew.worker
        if sys.stdout.isatty() if table is None else table:
            self.subscribe(LiveTable())

    def __call__(self, name: str, doc: Mapping[str, Any]) -> None:
        """Take a Bluesky document."""
        try:
            self._crew.start()
            self._worker.receive(name, doc)
        except Exception as error:
            problem = f"documents are not analysed: {describe(error)}"
            self._crew.health.report("the callback", problem)

    def start(self) -> None:
        """Start Tiled, load the models and finish any backlog. The first document does this too."""
        self._crew.start()

    @property
    def profile(self) -> Profile:
        """The settings. Assign another profile to change them from the next frame on."""
        return self._worker.profile

    @profile.setter
    def profile(self, profile: Profile) -> None:
        if (profile.store, profile.raw) != (self.profile.store, self.profile.raw):
            raise InputError("[store] and [raw] cannot change while running; start again")
        self._worker.profile = profile

    @property
    def client(self) -> Any:
        """A plain Tiled client of the results."""
        self.start()
        return self._crew.store.client

    def subscribe(self, subscriber: Callable[[Result], None]) -> Callable[[], None]:
        """Call a function with each Result, on the worker's thread. Returns the way to stop."""
        self._worker.subscribers.append(subscriber)
        return lambda: self._worker.subscribers.remove(subscriber)

    def subscribe_documents(self, callback: Callable[[str, Any], None]) -> Callable[[], None]:
        """Send the results to a Bluesky callback, as runs of documents."""
        documents = ResultDocuments(callback)
        self._worker.row_subscribers.append(documents)
        return lambda: self._worker.row_subscribers.remove(documents)

    def last_result(self) -> Future[Result]:
        """The result of the event just taken: its first detector's last frame."""
        future = self._worker.last_frame.future()
        if not self._crew.alive:
            self._worker.last_frame.give_up()
        return future

    def record(self, raw_uid: str, stream: str, row: Mapping[str, Any]) -> None:
        """Store a row of numbers, texts and arrays in a stream beside a raw run's results."""
        if stream in RESULT_STREAMS or not all(
            re.fullmatch(r"[A-Za-z]\w{0,50}", n) for n in (stream, *row)
        ):
            raise InputError(
                f"a stream and its keys must be plain words, and not {', '.join(RESULT_STREAMS)}"
            )
        values = {
            k: np.array(v) if np.ndim(v) else np.nan if v is None else v for k, v in row.items()
        }
        self._submit("record", {"raw_uid": raw_uid, "stream": stream, "row": values})

    def fetch(self, raw_uid: str | None = None) -> None:
        """Analyse a run from the profile's `raw` server; by default, all that are new there."""
        if self.profile.raw is None:
            raise InputError("the profile does not say where raw runs are; set raw.url")
        self._submit(*(("fetch", {"uid": raw_uid}) if raw_uid else ("catch_up", {})))

    def progress(self) -> Progress:
        """Rate, lag, backlog and problems, now."""
        return self._crew.progress()

    def journalled(self) -> bool:
        """Whether every document so far is safe on disk."""
        return self._crew.intake.written == self._crew.intake.received

    def drain(self, timeout: float | None = None) -> None:
        """Wait until all that has arrived is analysed and in Tiled, or raise TimeoutError."""
        self._crew.drain(timeout)

    def close(self, timeout: float | None = None) -> None:
        """Finish the backlog and stop. What cannot be finished waits in the journal."""
        self._crew.close(timeout)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(10 if kind is KeyboardInterrupt else None)

    def _submit(self, name: str, doc: dict[str, Any]) -> None:
        self.start()
        self._worker.submit(name, doc)
