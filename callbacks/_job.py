"""The analysis of one raw run: each frame gets one row, however often its documents arrive."""

import dataclasses
import itertools
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from ..analysis import digest
from ..storage import FORMAT_VERSION, ResultRun, Row, Step
from ._channel import Channel
from ._metadata import look_up
from ._places import MOST_FRAMES_AN_EVENT
from ._raw_run import RawRun, Shot
from ._samples import background_key
from ._workshop import Workshop

_BATCH = 8
_MOST_DARK_FRAMES = 100
_VERSIONED = ("phasewatch", "numpy", "numba", "pyFAI", "gemmi", "torch", "bluesky", "tiled")


class Job:
    """After a restart it takes up from the journal's note of the run."""

    def __init__(self, start: dict[str, Any], shop: Workshop) -> None:
        self.uid: str = start["uid"]
        self.raw = RawRun(start, shop.profile)
        self.context = shop.context(start)
        self.positions: list[int] = []
        """Of the documents that must stay in the journal until the run is finished."""
        self.heard = time.time()
        """When its last document arrived."""
        self.followed = False
        """Whether its documents come from the archive, not from a transport."""
        self._shop = shop
        self._takes: dict[tuple[Any, ...], list[str]] = {}
        for *identity, take in shop.journal.seen(self.uid):
            self._takes.setdefault(tuple(identity), []).append(take)
        note = shop.journal.note("run", self.uid)
        runs = note["runs"] if note and not note["finished"] else {}
        self._channels = {name: self._channel(name, ResultRun(**run)) for name, run in runs.items()}
        self._is_dark = bool(look_up(start, shop.profile.metadata.is_dark))
        self._darks: list[Shot] = []
        self._early: list[tuple[int, Mapping[str, Any]]] = []

    @staticmethod
    def is_finished(uid: str, shop: Workshop) -> bool:
        """Whether this run has been analysed to its end, with these settings."""
        note = shop.journal.note("run", uid)
        return bool(note) and note["finished"] == _settings_digest(shop)

    @property
    def keeps_events(self) -> bool:
        """Whether a restart would need the events that have been through here."""
        return self._is_dark or self.raw.waiting

    def analyse(self, shots: Iterable[Shot]) -> None:
        fresh = filter(self._claim, shots)
        if self._is_dark:
            self._darks += itertools.islice(fresh, max(0, _MOST_DARK_FRAMES - len(self._darks)))
            return
        while chunk := list(itertools.islice(fresh, 256)):
            for name in {shot.source.name: None for shot in chunk}:
                self._open(name)
            reduced = self._shop.reducer(chunk, self.context)
            while batch := list(itertools.islice(reduced, _BATCH)):
                step = Step(seen=[(self.uid, [*r.shot.identity, r.shot.take]) for r in batch])
                for name, channel in self._channels.items():
                    own = [r for r in batch if r.shot.source.name == name]
                    results, rows = channel.analyse(own, self.context)
                    made = [(r.shot, result) for r, result in zip(own, results, strict=True)]
                    self._shop.outlet.announce(self.raw.start, made)
                    step.rows += rows
                self._commit(step)

    def record(self, position: int, doc: Mapping[str, Any]) -> None:
        """Add a caller's row to the first results run, as soon as there is one."""
        self._early.append((position, doc))
        if self._channels:
            self._commit(Step())

    def has_gap(self, shot: Shot) -> bool:
        """Whether the event before this shot's is unaccounted for."""
        name, stream, seq_num, _ = shot.identity
        return seq_num > 1 and (name, stream, seq_num - 1, 0) not in self._takes

    def lacks_documents(self) -> bool:
        """Whether the stop document counts events that never arrived."""
        counted = {name for name, count in self._counts().items() if count}
        unknown = counted - {stream.name for stream in self.raw.streams.values()}
        return bool(unknown) or next(self._missing(), None) is not None

    def finish(self, exit_status: str, reason: str) -> None:
        self.analyse(self.raw.incomplete())
        now = time.time()
        self.analyse(shot for place in list(self._missing()) for shot in self.raw.lost(*place, now))
        if self._darks:
            self._shop.keep_dark(self._darks, self.context)
        if self._early:
            self._open(next(iter(self._channels), ""))
        step = Step(spent=self.positions, finished=[self.uid])
        start, profile = self.raw.start, self.context.profile
        sample = look_up(start, profile.metadata.sample_name)
        for name, channel in self._channels.items():
            step.rows.append(channel.run.stop(exit_status, reason))
            if sample is not None and (note := channel.recorder.note(self.uid, channel.scaled_by)):
                step.notes["background", background_key(start, profile, sample, name)] = note
        self._commit(step)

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

    def _claim(self, shot: Shot) -> bool:
        takes = self._takes.setdefault(shot.identity, [])
        if takes and (not shot.take or shot.take in takes or "" in takes):
            return False
        takes.append(shot.take)
        return True

    def _channel(self, detector: str, run: ResultRun) -> Channel:
        shop, start = self._shop, self.raw.start
        return Channel(run, shop.analyser, lambda name: shop.background(start, name, detector))

    def _open(self, detector: str) -> None:
        if detector in self._channels:
            return
        shop, start = self._shop, self.raw.start
        shop.fetch_dark(start, detector)
        name = f"phasewatch {self.uid} {detector} {shop.label}"
        run = ResultRun(str(uuid.uuid5(uuid.NAMESPACE_URL, name) if shop.label else uuid.uuid4()))
        self._channels[detector] = self._channel(detector, run)
        sample = look_up(start, shop.profile.metadata.sample_name)
        row = run.start(
            raw_uid=self.uid,
            detector=detector,
            sample_name="" if sample is None or isinstance(sample, Mapping) else str(sample),
            **{key: start[key] for key in ("scan_id", "plan_name") if key in start},
            raw=start,
            phasewatch={
                "format_version": FORMAT_VERSION,
                "label": shop.label,
                "profile": shop.profile.model_dump(mode="json"),
                "versions": _versions(),
            },
        )
        self._commit(Step(rows=[row]))

    def _commit(self, step: Step) -> None:
        if self._channels:
            run = next(iter(self._channels.values())).run
            step.rows += [run.row(doc["stream"], doc["row"]) for _, doc in self._early]
            step.spent = step.spent + [position for position, _ in self._early]
            self._early = []
        step.notes["run", self.uid] = {
            "runs": {name: vars(channel.run) for name, channel in self._channels.items()},
            "finished": _settings_digest(self._shop) if step.finished else "",
        }
        self._shop.outlet.commit(step)


def record_late(doc: Mapping[str, Any], shop: Workshop) -> Step | None:
    """The step that adds a caller's row to a run that has finished, if it has results."""
    note = shop.journal.note("run", doc["raw_uid"])
    if not note or not note["runs"]:
        return None
    name, fields = next(iter(note["runs"].items()))
    run = ResultRun(**fields)
    rows: list[Row] = [run.row(doc["stream"], doc["row"])]
    note["runs"][name] = dataclasses.asdict(run)
    return Step(rows=rows, notes={("run", doc["raw_uid"]): note})


def _settings_digest(shop: Workshop) -> str:
    return digest([shop.label, shop.profile.model_dump(mode="json")])


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _VERSIONED}
