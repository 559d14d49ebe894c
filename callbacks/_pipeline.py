"""Journalled documents to their runs' jobs, and the raw archive to the gaps between them."""

import dataclasses
import logging
import time
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import event_model

from ..analysis import describe
from ..profiles import Profile
from ..storage import Entry, Step
from ._archive import is_results
from ._job import Job, record_late
from ._raw_run import Shot
from ._workshop import Workshop

log = logging.getLogger("phasewatch")

MOST_OPEN_RUNS = 32
ABANDONED_AFTER = 24 * 3600.0
_ASK_EVERY = 2.0
_PAGES = {"event_page": event_model.unpack_event_page, "datum_page": event_model.unpack_datum_page}


class Pipeline:
    """Besides Bluesky's documents it takes "record", "fetch" and "catch_up"."""

    def __init__(self, shop: Workshop) -> None:
        self._shop = shop
        self._jobs: dict[str, Job] = {}
        self._shots: list[tuple[Job, Shot]] = []
        self._spent: list[int] = []
        self._followed: set[str] = set()
        """Runs whose documents come from the archive, not from a transport."""
        self._wanted: dict[str, list[int]] = {}
        """Runs to fetch as soon as the archive answers, and the entries that ask for them."""
        self._asked: dict[str, float] = {}
        self._unreachable = False

    @property
    def open_runs(self) -> list[str]:
        return list(self._jobs)

    @property
    def waiting(self) -> bool:
        """Whether a run that has ended, or was asked for, still awaits the archive."""
        return bool(self._wanted) or any(job.raw.stop for job in list(self._jobs.values()))

    def reconfigure(self, profile: Profile) -> None:
        self._shop.profile = profile
        for job in self._jobs.values():
            job.raw.profile, job.context = profile, self._shop.context(job.raw.start)

    def process(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            try:
                self._route(entry)
            except Exception as error:
                log.error("a %s document was left out: %s", entry.name, describe(error))
                log.debug("its traceback", exc_info=True)
                self._spent.append(entry.position)
        self._flush()

    def idle(self) -> None:
        """With no documents waiting: ask the archive about runs that have gone quiet."""
        now = time.time()
        for uid in [*self._wanted, *self._jobs]:
            job = self._jobs.get(uid)
            if job and job.raw.stop:
                self._settle(job)
            elif job and now - job.heard > ABANDONED_AFTER:
                self._finish(job)
            elif uid in self._wanted or uid in self._followed:
                self._fill(uid)
            elif job and now - job.heard > 5 * _ASK_EVERY:
                self._fill(uid, if_stopped=True)
        self._flush()
        if not self._jobs:
            self._shop.files.close()

    def _route(self, entry: Entry) -> None:
        name, doc = entry.name, entry.doc
        if name == "start":
            if (job := self._job(doc)) is not None:
                self._followed.discard(job.uid)
                return job.positions.append(entry.position)
        elif name == "record":
            self._flush()
            if job := self._jobs.get(doc["raw_uid"]):
                return job.record(entry.position, doc)
            if step := record_late(doc, self._shop):
                return self._shop.outlet.commit(dataclasses.replace(step, spent=[entry.position]))
            log.warning(
                "run %s has no results, so its %s row is left out", doc["raw_uid"], doc["stream"]
            )
        elif name == "fetch":
            return self._wanted.setdefault(doc["uid"], []).append(entry.position)
        elif name == "catch_up":
            self._catch_up()
        elif job := self._owner(name, doc):
            return self._take(job, entry)
        elif name == "stop" and not self._shop.journal.note("run", doc["run_start"]):
            if self._shop.archive:
                return self._wanted.setdefault(doc["run_start"], []).append(entry.position)
            log.warning("run %s began before we listened; set [raw] to fetch it", doc["run_start"])
        self._spent.append(entry.position)

    def _job(self, start: dict[str, Any]) -> Job | None:
        uid = start["uid"]
        if uid not in self._jobs:
            if is_results(start):
                self._shop.outlet.commit(Step(notes={("run", uid): {"runs": {}, "finished": "-"}}))
                return None
            if Job.is_finished(uid, self._shop):
                return None
            if len(self._jobs) >= MOST_OPEN_RUNS:
                self._finish(min(self._jobs.values(), key=lambda job: job.heard))
            self._jobs[uid] = Job(start, self._shop)
        return self._jobs[uid]

    def _owner(self, name: str, doc: dict[str, Any]) -> Job | None:
        if doc.get("run_start"):
            return self._jobs.get(doc["run_start"])
        jobs = reversed(self._jobs.values())
        if name == "resource":  # Before 2018 a resource did not name its run.
            return next(jobs, None)
        descriptor, resource = doc.get("descriptor"), doc.get("resource")
        return next(
            (j for j in jobs if descriptor in j.raw.streams or resource in j.raw.resources), None
        )

    def _take(self, job: Job, entry: Entry) -> None:
        job.heard = entry.arrived
        name, docs = entry.name.removesuffix("_page"), _unpaged(entry)
        shots = [shot for doc in docs for shot in job.raw.take(name, doc, entry.arrived)]
        if shots and self._shop.archive and self._follows_gap(job, shots[0]):
            self._flush()
            self._fill(job.uid, before=shots[0])
        self._shots += [(job, shot) for shot in shots]
        stream = job.raw.streams.get(entry.doc.get("descriptor", ""))
        spent = name == "event" and stream and stream.role == "data" and not job.keeps_events
        (self._spent if spent else job.positions).append(entry.position)
        if name == "stop":
            self._settle(job)

    def _follows_gap(self, job: Job, shot: Shot) -> bool:
        queued = (s.seq_num for j, s in self._shots[-64:] if j is job)
        return job.has_gap(shot) and not {shot.seq_num - 1, shot.seq_num} & set(queued)

    def _flush(self) -> None:
        shots, self._shots = self._shots, []
        for job, own in groupby(shots, lambda pair: pair[0]):
            job.analyse(shot for _, shot in own)
        if self._spent:
            self._shop.outlet.commit(Step(spent=self._spent))
            self._spent = []

    def _settle(self, job: Job) -> None:
        """Finish a run that has stopped, unless the archive may yet supply what it lacks."""
        self._flush()
        raw = self._shop.profile.raw
        if raw and job.lacks_documents() and time.time() < job.heard + raw.wait:
            self._fill(job.uid)
        else:
            self._finish(job)

    def _finish(self, job: Job) -> None:
        self._flush()
        stop = job.raw.stop or {"exit_status": "abort", "reason": "the run has no stop document"}
        job.positions += self._wanted.pop(job.uid, [])
        job.finish(stop.get("exit_status", "success"), stop.get("reason") or "")
        del self._jobs[job.uid]
        self._followed.discard(job.uid)
        self._asked.pop(job.uid, None)
        self._shop.files.close()
        if stop.get("exit_status") != "success":
            cause = stop.get("reason") or stop.get("exit_status")
            log.warning("run %s ended early (%s); its results so far are kept", job.uid[:8], cause)

    def _fill(self, uid: str, before: Shot | None = None, if_stopped: bool = False) -> None:
        """Analyse what the archive has of a run and we have not."""
        archive = self._shop.archive
        if not archive or time.time() < self._asked.get(uid, 0) + _ASK_EVERY:
            return
        try:
            if not if_stopped or archive.has_stopped(uid):
                self._fetch(uid, before)
            self._unreachable = False
        except Exception as error:
            self._complain(error)
        if uid in self._jobs or uid in self._wanted:
            self._asked[uid] = time.time()

    def _fetch(self, uid: str, before: Shot | None) -> None:
        known = uid in self._jobs
        raw, shots = self._shop.archived(uid, self._shop.archive)
        job = self._job(raw.start) if raw else self._jobs.get(uid)
        (job.positions if job else self._spent).extend(self._wanted.pop(uid, []))
        if not raw or not job:
            return
        if not known:
            self._followed.add(uid)
        job.analyse(
            dataclasses.replace(shot, take="")
            for shot in shots
            if before is None or shot.seq_num < before.seq_num
        )
        job.raw.adopt(raw)
        if raw.stop and before is None:
            job.raw.stop = job.raw.stop or raw.stop
            self._finish(job)

    def _catch_up(self) -> None:
        """Ask for the archive's runs that began since we last looked."""
        archive, journal = self._shop.archive, self._shop.journal
        assert archive
        since = journal.note("archive", "since")
        try:
            if since is None:
                newest = archive.newest()
                running = newest and not archive.has_stopped(newest["uid"])
                since, starts = (newest["time"] if newest else 0.0), [newest] * bool(running)
            else:
                starts = archive.starts_since(since)
        except Exception as error:
            return self._complain(error)
        step = Step(notes={("archive", "since"): max([since, *(s["time"] for s in starts if s)])})
        for start in filter(None, starts):
            if not journal.note("run", start["uid"]) and start["uid"] not in self._jobs:
                self._shop.outlet.submit("fetch", {"uid": start["uid"]})
        self._shop.outlet.commit(step)

    def _complain(self, error: Exception) -> None:
        if self._shop.archive and not self._unreachable:
            log.warning("raw runs cannot be fetched: %s", self._shop.archive.store.explain(error))
        self._unreachable = True


def _unpaged(entry: Entry) -> Iterator[Any]:
    return _PAGES[entry.name](entry.doc) if entry.name in _PAGES else iter([entry.doc])  # pyright: ignore[reportArgumentType]
