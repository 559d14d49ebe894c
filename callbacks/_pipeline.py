"""Each journalled document to its run's job."""

import dataclasses
import logging
import time
from collections.abc import Iterator, Sequence
from typing import Any

import event_model

from ..analysis import describe
from ..profiles import Profile
from ..storage import Entry
from ._gaps import Gaps
from ._job import Job, record_late
from ._jobs import Jobs
from ._workshop import Workshop

log = logging.getLogger("phasewatch")

ABANDONED_AFTER = 24 * 3600.0
_PAGES = {"event_page": event_model.unpack_event_page, "datum_page": event_model.unpack_datum_page}


class Pipeline:
    """Besides Bluesky's documents it takes "record", "fetch" and "catch_up"."""

    def __init__(self, shop: Workshop) -> None:
        self._shop, self._jobs = shop, Jobs(shop)
        self._gaps = Gaps(shop, self._jobs)

    @property
    def open_runs(self) -> list[str]:
        return list(self._jobs.open)

    @property
    def waiting(self) -> bool:
        """Whether a run that has ended, or was asked for, still awaits the archive."""
        return bool(self._gaps.wanted) or any(job.raw.stop for job in self._jobs.open.values())

    def reconfigure(self, profile: Profile) -> None:
        self._shop.profile = profile
        for job in self._jobs.open.values():
            job.raw.profile, job.context = profile, self._shop.context(job.raw.start)

    def process(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            try:
                self._route(entry)
            except Exception as error:
                log.error("a %s document was left out: %s", entry.name, describe(error))
                log.debug("its traceback", exc_info=True)
                self._jobs.spent.append(entry.position)
        self._jobs.flush()

    def idle(self) -> None:
        """With no documents waiting: finish the runs that are over, and ask about the rest."""
        for job in list(self._jobs.open.values()):
            if job.raw.stop:
                self._settle(job)
            elif time.time() - job.heard > ABANDONED_AFTER:
                self._finish(job)
        self._gaps.poll()
        self._jobs.flush()
        if not self._jobs.open:
            self._shop.files.close()

    def _route(self, entry: Entry) -> None:
        name, doc, jobs = entry.name, entry.doc, self._jobs
        if name == "start":
            if (job := jobs.begin(doc)) is not None:
                job.followed = False
                return job.positions.append(entry.position)
        elif name == "record":
            jobs.flush()
            if job := jobs.open.get(doc["raw_uid"]):
                return job.record(entry.position, doc)
            if step := record_late(doc, self._shop):
                return self._shop.outlet.commit(dataclasses.replace(step, spent=[entry.position]))
            log.warning(
                "run %s has no results, so its %s row is left out", doc["raw_uid"], doc["stream"]
            )
        elif name == "fetch":
            return self._gaps.want(doc["uid"], entry.position)
        elif name == "catch_up":
            self._gaps.catch_up()
        elif job := jobs.owner(name, doc):
            return self._take(job, entry)
        elif name == "stop" and not self._shop.journal.note("run", doc["run_start"]):
            if self._shop.archive:
                return self._gaps.want(doc["run_start"], entry.position)
            log.warning("run %s began before we listened; set [raw] to fetch it", doc["run_start"])
        jobs.spent.append(entry.position)

    def _take(self, job: Job, entry: Entry) -> None:
        job.heard = entry.arrived
        name, docs = entry.name.removesuffix("_page"), _unpaged(entry)
        shots = [shot for doc in docs for shot in job.raw.take(name, doc, entry.arrived)]
        if shots and self._shop.archive and self._jobs.follows_gap(job, shots[0]):
            self._jobs.flush()
            self._gaps.fill(job.uid, before=shots[0])
        self._jobs.queue(job, shots)
        stream = job.raw.streams.get(entry.doc.get("descriptor", ""))
        spent = name == "event" and stream and stream.role == "data" and not job.keeps_events
        (self._jobs.spent if spent else job.positions).append(entry.position)
        if name == "stop":
            self._settle(job)

    def _settle(self, job: Job) -> None:
        """Finish a run that has stopped, unless the archive may yet supply what it lacks."""
        self._jobs.flush()
        raw = self._shop.profile.raw
        if raw and job.lacks_documents() and time.time() < job.heard + raw.wait:
            self._gaps.fill(job.uid)
        else:
            self._finish(job)

    def _finish(self, job: Job) -> None:
        job.positions += self._gaps.wanted.pop(job.uid, [])
        self._jobs.finish(job)


def _unpaged(entry: Entry) -> Iterator[Any]:
    return _PAGES[entry.name](entry.doc) if entry.name in _PAGES else iter([entry.doc])  # pyright: ignore[reportArgumentType]
