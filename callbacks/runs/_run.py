"""The analysis of one raw run: each frame gets one row, however often its documents arrive."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Protocol

from ...analysis import Analyser, Result
from ...storage import Commit, Fetch, Journal, Record, ResultRun
from ...storage.files import MOST_FRAMES_AN_EVENT
from ..documents import Exposure, RawRun
from ..documents.metadata import look_up
from ..inputs import RunContext, background_key
from ._detector import DetectorRun
from ._earlier import EarlierRuns
from ._reducer import ReducedExposure, Reducer
from ._results import begin_results, detector_of, results_name, settings_digest

_BATCH = 8
_MOST_DARK_FRAMES = 100


class Outlet(Protocol):
    """Where the analysis sends what it makes."""

    def announce(self, context: RunContext, made: Sequence[tuple[Exposure, Result]]) -> None:
        """Tell those who wait for results."""

    def commit(self, commit: Commit) -> None:
        """Write to the journal."""

    def ask(self, fetch: Fetch) -> None:
        """Queue a command behind the documents so far."""

    def set_aside(self, problem: str) -> None:
        """Say what cannot be handled, and is left out."""


class OpenRun:
    """After a restart it takes up from the journal's note of the run."""

    def __init__(
        self,
        raw: RawRun,
        context: RunContext,
        *,
        journal: Journal,
        reducer: Reducer,
        analyser: Analyser,
        earlier: EarlierRuns,
        outlet: Outlet,
    ) -> None:
        self.uid = raw.start["uid"]
        self.raw = raw
        self.context = context
        self.positions: list[int] = []
        """Of the entries that must stay in the journal until the run is finished."""
        self.heard = time.time()
        """When its last document arrived."""
        self.followed = False
        """Whether its documents come from the archive, not from a transport."""
        self.is_dark = bool(look_up(raw.start, context.profile.metadata.is_dark))
        self._reducer = reducer
        self._analyser = analyser
        self._earlier = earlier
        self._outlet = outlet
        self._darks: list[Exposure] = []
        self._records: list[tuple[int, Record]] = []
        self._takes: dict[tuple[Any, ...], list[str]] = {}
        for *identity, take in journal.seen(self.uid):
            self._takes.setdefault(tuple(identity), []).append(take)
        self._detectors: dict[str, DetectorRun] = {}
        note = journal.note("run", self.uid)
        if note and not note["finished"]:
            context.shapes.update(note.get("shapes", {}))
            for name, fields in note["runs"].items():
                self._add(name, ResultRun(**fields))

    @property
    def keeps_events(self) -> bool:
        """Whether a restart would need the events that have been through here."""
        return self.is_dark or self.raw.waiting

    def analyse(self, exposures: Iterable[Exposure]) -> None:
        fresh = filter(self._claim, exposures)
        if self.is_dark:
            self._darks = [*self._darks, *fresh][:_MOST_DARK_FRAMES]
            return
        while chunk := list(islice(fresh, 256)):
            for detector, stream in {(each.source.name, each.stream): None for each in chunk}:
                self._begin(detector, stream)
            reduced = self._reducer(chunk, self.context)
            while batch := list(islice(reduced, _BATCH)):
                self._analyse_batch(batch)

    def record(self, position: int, record: Record) -> None:
        """Add a caller's row to the main results run, as soon as there is one."""
        self._records.append((position, record))
        if self._detectors:
            self._commit(Commit())

    def has_gap(self, exposure: Exposure) -> bool:
        """Whether the event before this exposure's is unaccounted for."""
        detector, stream, seq_num, _ = exposure.identity
        return seq_num > 1 and (detector, stream, seq_num - 1, 0) not in self._takes

    def lacks_documents(self) -> bool:
        """Whether the stop document counts events that never arrived."""
        counted = {name for name, count in self._counts().items() if count}
        unknown = counted - {stream.name for stream in self.raw.streams.values()}
        return bool(unknown) or next(self._missing(), None) is not None

    def finish(self, exit_status: str, reason: str) -> None:
        self.analyse(self.raw.incomplete())
        now = time.time()
        self.analyse(each for lost in list(self._missing()) for each in self.raw.lost(*lost, now))
        if self._darks:
            self._earlier.keep_dark(self._darks, self.context)
        if self._records and not self._detectors:
            self._begin("", "primary")
        commit = Commit(spent=self.positions, finished=[self.uid])
        start = self.raw.start
        profile = self.context.profile
        sample = look_up(start, profile.metadata.sample_name)
        for name, run in self._detectors.items():
            commit.rows.append(run.results.stop(exit_status, reason))
            if sample is not None and (note := run.average.note(self.uid, run.scaled_by)):
                key = background_key(start, profile, sample, detector_of(name))
                commit.notes.setdefault(("background", key), note)
        self._commit(commit)

    def _analyse_batch(self, batch: Sequence[ReducedExposure]) -> None:
        commit = Commit(
            seen=[(self.uid, [*each.exposure.identity, each.exposure.take]) for each in batch],
            notes=self._reducer.frames.reused_names.take_notes(),
        )
        names = [results_name(each.exposure.source.name, each.exposure.stream) for each in batch]
        for name in dict.fromkeys(names):
            own = [each for each, its in zip(batch, names, strict=True) if its == name]
            results, rows = self._detectors[name].analyse(own, self.context)
            made = [(each.exposure, result) for each, result in zip(own, results, strict=True)]
            self._outlet.announce(self.context, made)
            commit.rows += rows
        self._commit(commit)

    def _counts(self) -> Mapping[str, int]:
        return (self.raw.stop or {}).get("num_events") or {}

    def _missing(self) -> Iterator[tuple[str, int]]:
        for uid, stream in self.raw.streams.items():
            count = min(self._counts().get(stream.name, 0), MOST_FRAMES_AN_EVENT)
            for seq_num in range(1, count + 1) if stream.role == "data" else ():
                if any(
                    (s.name, stream.name, seq_num, 0) not in self._takes for s in stream.sources
                ):
                    yield uid, seq_num

    def _claim(self, exposure: Exposure) -> bool:
        takes = self._takes.setdefault(exposure.identity, [])
        if takes and (not exposure.take or exposure.take in takes or "" in takes):
            return False
        takes.append(exposure.take)
        return True

    def _begin(self, detector: str, stream: str) -> None:
        name = results_name(detector, stream)
        if name not in self._detectors:
            self._earlier.fetch_dark(self.context, detector)
            results, start = begin_results(self.context, detector, stream)
            self._add(name, results)
            self._commit(Commit(rows=[start]))

    def _add(self, name: str, results: ResultRun) -> None:
        def find_background(sample_name: Any) -> Any:
            return self._earlier.background(self.context, sample_name, detector_of(name))

        self._detectors[name] = DetectorRun(results, self._analyser, find_background)
        # The primary stream's come first: the main results run, and the run's background.
        in_order = sorted(self._detectors, key=lambda name: name != detector_of(name))
        self._detectors = {name: self._detectors[name] for name in in_order}

    def _commit(self, commit: Commit) -> None:
        if self._detectors:
            main = next(iter(self._detectors.values())).results
            commit.rows += [main.row(record.stream, record.row) for _, record in self._records]
            commit.spent = commit.spent + [position for position, _ in self._records]
            self._records = []
        commit.notes["run", self.uid] = {
            "runs": {name: vars(run.results) for name, run in self._detectors.items()},
            "shapes": dict(self.context.shapes),
            "finished": settings_digest(self.context.in_force) if commit.finished else "",
        }
        self._outlet.commit(commit)
