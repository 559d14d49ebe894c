"""Filling in, from the raw archive, the frames and runs whose documents never arrived."""

import dataclasses
import logging
import time

from ..storage import Step
from ._jobs import Jobs
from ._raw_run import Shot
from ._workshop import Workshop

log = logging.getLogger("phasewatch")

_ASK_EVERY = 2.0
_SILENCE = 10.0


class Gaps:
    """Without an archive it does nothing. One that does not answer is asked again later."""

    def __init__(self, shop: Workshop, jobs: Jobs) -> None:
        self.wanted: dict[str, list[int]] = {}
        """Runs to fetch as soon as the archive answers, and the entries that ask for them."""
        self._shop, self._jobs = shop, jobs
        self._asked: dict[str, float] = {}
        self._unreachable = False

    def want(self, uid: str, position: int) -> None:
        self.wanted.setdefault(uid, []).append(position)

    def poll(self) -> None:
        """Ask about the runs that are wanted or followed, and those that have gone quiet."""
        jobs, now = self._jobs.open, time.time()
        self._asked = {uid: when for uid, when in self._asked.items() if when > now - _ASK_EVERY}
        for uid in [*self.wanted, *jobs]:
            job = jobs.get(uid)
            if uid in self.wanted or (job and job.followed):
                self.fill(uid)
            elif job and now - job.heard > _SILENCE:
                self.fill(uid, if_stopped=True)

    def fill(self, uid: str, before: Shot | None = None, if_stopped: bool = False) -> None:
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
        if uid in self._jobs.open or uid in self.wanted:
            self._asked[uid] = time.time()

    def catch_up(self) -> None:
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
            if not journal.note("run", start["uid"]) and start["uid"] not in self._jobs.open:
                self._shop.outlet.submit("fetch", {"uid": start["uid"]})
        self._shop.outlet.commit(step)

    def _fetch(self, uid: str, before: Shot | None) -> None:
        jobs = self._jobs
        known = uid in jobs.open
        raw, shots = self._shop.archived(uid, self._shop.archive)
        job = jobs.begin(raw.start) if raw else jobs.open.get(uid)
        (job.positions if job else jobs.spent).extend(self.wanted.pop(uid, []))
        if not raw or not job:
            return
        job.followed = job.followed or not known
        job.analyse(
            dataclasses.replace(shot, take="")
            for shot in shots
            if before is None or shot.seq_num < before.seq_num
        )
        job.raw.adopt(raw)
        if raw.stop and before is None:
            job.raw.stop = job.raw.stop or raw.stop
            jobs.finish(job)

    def _complain(self, error: Exception) -> None:
        if self._shop.archive and not self._unreachable:
            log.warning("raw runs cannot be fetched: %s", self._shop.archive.store.explain(error))
        self._unreachable = True
