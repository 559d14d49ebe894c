"""The runs that are open, and their shots that wait to be analysed together."""

import logging
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from ..storage import Step
from ._archive import is_results
from ._job import Job
from ._raw_run import Shot
from ._workshop import Workshop

log = logging.getLogger("phasewatch")

MOST_OPEN_RUNS = 32


class Jobs:
    """Opens and finishes each run's job."""

    def __init__(self, shop: Workshop) -> None:
        self.open: dict[str, Job] = {}
        """By the raw run's uid, oldest first."""
        self.spent: list[int] = []
        """Positions of the documents that the next flush makes unnecessary."""
        self._shop = shop
        self._shots: list[tuple[Job, Shot]] = []

    def begin(self, start: dict[str, Any]) -> Job | None:
        """The run's job, unless it is our own output or has been analysed already."""
        uid = start["uid"]
        if uid not in self.open:
            if is_results(start):
                self._shop.outlet.commit(Step(notes={("run", uid): {"runs": {}, "finished": "-"}}))
                return None
            if Job.is_finished(uid, self._shop):
                return None
            if len(self.open) >= MOST_OPEN_RUNS:
                self.finish(min(self.open.values(), key=lambda job: job.heard))
            self.open[uid] = Job(start, self._shop)
        return self.open[uid]

    def owner(self, name: str, doc: dict[str, Any]) -> Job | None:
        """The job that a document belongs to."""
        if doc.get("run_start"):
            return self.open.get(doc["run_start"])
        jobs = reversed(self.open.values())
        if name == "resource":  # Before 2018 a resource did not name its run.
            return next(jobs, None)
        descriptor, resource = doc.get("descriptor"), doc.get("resource")
        return next(
            (j for j in jobs if descriptor in j.raw.streams or resource in j.raw.resources), None
        )

    def queue(self, job: Job, shots: Iterable[Shot]) -> None:
        self._shots += [(job, shot) for shot in shots]

    def follows_gap(self, job: Job, shot: Shot) -> bool:
        """Whether the event before this shot's is neither analysed nor queued."""
        queued = (s.seq_num for j, s in self._shots[-64:] if j is job)
        return job.has_gap(shot) and not {shot.seq_num - 1, shot.seq_num} & set(queued)

    def flush(self) -> None:
        """Analyse the queued shots."""
        shots, self._shots = self._shots, []
        for job, own in groupby(shots, lambda pair: pair[0]):
            job.analyse(shot for _, shot in own)
        if self.spent:
            self._shop.outlet.commit(Step(spent=self.spent))
            self.spent = []

    def finish(self, job: Job) -> None:
        self.flush()
        stop = job.raw.stop or {"exit_status": "abort", "reason": "the run has no stop document"}
        job.finish(stop.get("exit_status", "success"), stop.get("reason") or "")
        del self.open[job.uid]
        self._shop.files.close()
        if stop.get("exit_status") != "success":
            cause = stop.get("reason") or stop.get("exit_status")
            log.warning("run %s ended early (%s); its results so far are kept", job.uid[:8], cause)
