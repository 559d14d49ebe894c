"""Each of the journal's entries to its run."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import event_model

from ...analysis import Analyser, InputError, describe, warm_up
from ...storage import Document, Fetch, Guards, Journal, JournalEntry, Record
from ..inputs import Darks, FrameFiles, InForce, RawArchive, RunSource, Setups
from ._earlier import EarlierRuns
from ._early import EarlyDocuments
from ._gaps import Gaps
from ._open_runs import OpenRuns
from ._reducer import Reducer
from ._results import record_late
from ._run import OpenRun, Outlet

log = logging.getLogger("phasewatch")

ABANDONED_AFTER = 24 * 3600.0
_PAGES: dict[str, Callable[[Any], Any]] = {
    "event_page": event_model.unpack_event_page,
    "datum_page": event_model.unpack_datum_page,
}
_PARENTS = ("start", "descriptor", "resource", "stream_resource")


class Router:
    """It, and all that it builds here, belong to the analysis thread.

    Parameters
    ----------
    earlier
        Where to look for dark and background runs, if not in the profile's raw archive.
    writing_until
        Gives the last time at which the run of a uid was known to be going on.
    closing
        Ends any wait for a file.
    """

    def __init__(
        self,
        in_force: InForce,
        *,
        journal: Journal,
        outlet: Outlet,
        earlier: RunSource | None,
        writing_until: Callable[[str], float],
        closing: threading.Event,
    ) -> None:
        archive = RawArchive(in_force.profile.raw) if in_force.profile.raw else None
        guards = Guards(journal.folder.parent)
        frames = FrameFiles(journal, closing)
        darks = Darks(frames, journal, guards)
        reducer = Reducer(frames, Setups(frames, guards), darks)
        analyser = Analyser()
        earlier_runs = EarlierRuns(
            journal=journal,
            commit=outlet.commit,
            archive=earlier or archive,
            darks=darks,
            reducer=reducer,
        )
        make_run = partial(
            OpenRun,
            journal=journal,
            reducer=reducer,
            analyser=analyser,
            earlier=earlier_runs,
            outlet=outlet,
        )
        self.runs = OpenRuns(
            in_force, journal=journal, outlet=outlet, writing_until=writing_until, make_run=make_run
        )
        self._journal = journal
        self._outlet = outlet
        self._reducer = reducer
        self._analyser = analyser
        self._early = EarlyDocuments()
        self._gaps = Gaps(archive, self.runs, journal, outlet) if archive else None
        with suppress(Exception):  # A bundle that cannot be loaded is reported with each frame.
            analyser.bundles(in_force.profile.analysis())

    def warm_up(self) -> None:
        """Compile or load the steps' kernels. A step that fails will say so with each frame."""
        with suppress(InputError):
            warm_up(self._analyser, self.runs.in_force.profile.analysis())

    def close(self) -> None:
        self._reducer.close()
        if self._gaps:
            self._gaps.close()

    @property
    def unfinished(self) -> bool:
        """Whether a run that has ended, or was asked for, still awaits documents."""
        wanted = bool(self._gaps and self._gaps.wanted)
        return wanted or any(run.raw.stop for run in self.runs.by_uid.values())

    @property
    def watching(self) -> bool:
        """Whether `idle` may find something to do although nothing arrives."""
        return bool(self.runs.by_uid or self._early or self.unfinished)

    def process(self, entries: Sequence[JournalEntry]) -> None:
        for entry in entries:
            self._route(entry)
        self.runs.flush()

    def idle(self) -> None:
        """With no entries waiting: finish the runs that are over, and ask about the rest."""
        for run in list(self.runs.by_uid.values()):
            if run.raw.stop:
                self._settle(run)
            elif time.time() - run.heard > ABANDONED_AFTER:
                self._finish(run)
        if self._gaps:
            self._gaps.poll()
        self.runs.spent += self._early.give_up()
        self.runs.flush()
        if not self.runs.by_uid:
            self._reducer.frames.close()

    def _route(self, entry: JournalEntry) -> None:
        """Whoever takes an entry sees to it that its position is spent in the end."""
        try:
            match entry.item:
                case Document(name, doc):
                    self._document(entry, name, doc)
                case Record() as record:
                    self._record(entry.position, record)
                case Fetch(uid):
                    self._fetch(entry.position, uid)
                case None:
                    raise InputError("it is damaged in the journal")
        except Exception as error:
            log.debug("its traceback", exc_info=True)
            kind = entry.item.name if isinstance(entry.item, Document) else "journalled"
            self._outlet.set_aside(f"a {kind} document was left out: {describe(error)}")
            self.runs.spent.append(entry.position)

    def _record(self, position: int, record: Record) -> None:
        self.runs.flush()
        if run := self.runs.by_uid.get(record.raw_uid):
            run.record(position, record)
        elif commit := record_late(record, self._journal):
            self._outlet.commit(replace(commit, spent=[position]))
        else:
            log.warning(
                "run %s has no results, so its %s row is left out", record.raw_uid, record.stream
            )
            self.runs.spent.append(position)

    def _fetch(self, position: int, uid: str | None) -> None:
        if self._gaps and uid:
            return self._gaps.want(uid, position)
        if self._gaps:
            self._gaps.catch_up()
        self.runs.spent.append(position)

    def _document(self, entry: JournalEntry, name: str, doc: Any) -> None:
        if name in _PARENTS and not isinstance(doc["uid"], str):
            raise InputError("its uid is no text")
        run, lacking = self._owner(name, doc)
        if run and name == "start":
            run.followed = False
            run.positions.append(entry.position)
        elif run:
            self._take(run, entry, name, doc)
        elif name == "stop" and not self._journal.note("run", doc["run_start"]):
            return self._stop_without_start(entry, doc["run_start"])
        elif lacking and self._early.hold(lacking, entry):
            return
        else:
            self.runs.spent.append(entry.position)
            if name in _PARENTS:
                self._early.ignore(doc["uid"])
        for position in self._early.release(doc["uid"]) if name in _PARENTS else ():
            for overtaker in self._journal.entries(position - 1, 1):
                self._route(overtaker)

    def _owner(self, name: str, doc: Any) -> tuple[OpenRun | None, str]:
        """The run that a document belongs to, or else the uid of the document that it lacks."""
        if name == "start":
            return self.runs.begin(doc), ""
        if uid := doc.get("run_start"):
            return self.runs.by_uid.get(uid), "" if name == "stop" else uid
        runs = reversed(self.runs.by_uid.values())
        if name in ("resource", "stream_resource"):  # Before 2018 they did not name their run.
            return next(runs, None), ""
        descriptor = doc.get("descriptor")
        resource = doc.get("stream_resource") or doc.get("resource")
        if not descriptor:
            return next((run for run in runs if resource in run.raw.resources), None), resource
        run = next((run for run in runs if descriptor in run.raw.streams), None)
        if run and resource and resource not in run.raw.resources:
            return None, resource
        return run, descriptor

    def _stop_without_start(self, entry: JournalEntry, uid: str) -> None:
        if self._gaps:
            return self._gaps.want(uid, entry.position)
        log.warning("run %s began before we listened; set [raw] to fetch it", uid)
        if not self._early.hold(uid, entry):
            self.runs.spent.append(entry.position)

    def _take(self, run: OpenRun, entry: JournalEntry, name: str, doc: Any) -> None:
        run.heard = max(run.heard, entry.arrived) if run.raw.stop else entry.arrived
        docs = _PAGES[name](doc) if name in _PAGES else [doc]
        name = name.removesuffix("_page")
        exposures = [each for one in docs for each in run.raw.take(name, one, entry.arrived)]
        if exposures and self._gaps and self.runs.follows_gap(run, exposures[0]):
            self.runs.flush()
            self._gaps.fill(run.uid, before=exposures[0])
        self.runs.queue(run, exposures)
        stream = run.raw.streams.get(doc.get("descriptor", ""))
        spent = name == "event" and stream and stream.role == "data" and not run.keeps_events
        (self.runs.spent if spent else run.positions).append(entry.position)
        if name == "stop":
            self._settle(run, may_give_up=False)

    def _settle(self, run: OpenRun, may_give_up: bool = True) -> None:
        """Finish a run that has stopped, unless what it lacks may yet come."""
        self.runs.flush()
        profile = self.runs.in_force.profile
        wait = 0 if run.is_dark else profile.detector.wait  # The next run needs a dark at once.
        wait = profile.raw.wait if profile.raw else wait
        # In a backlog the time is long past, but the document may be the very next.
        overdue = not wait or (may_give_up and time.time() > run.heard + wait)
        try:
            whole = overdue or not run.lacks_documents()
        except TypeError, AttributeError:  # Its stop document counts no numbers.
            whole = True
        if whole:
            self._finish(run)
        elif self._gaps:
            self._gaps.fill(run.uid)

    def _finish(self, run: OpenRun) -> None:
        if self._gaps:
            run.positions += self._gaps.wanted.pop(run.uid, [])
        self.runs.finish(run)
        self._reducer.frames.close()
