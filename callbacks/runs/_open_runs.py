"""The runs that are open, and their exposures that wait to be analysed together."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby

from event_model import RunStart

from ...analysis import describe
from ...storage import Commit, Journal
from ..documents import Exposure, RawRun
from ..inputs import InForce, RunContext, is_results
from ._results import settings_digest
from ._run import OpenRun, Outlet

log = logging.getLogger("phasewatch")

MOST_OPEN_RUNS = 32


class OpenRuns:
    """Begins and finishes runs. An error in one is set aside, and the others go on."""

    def __init__(
        self,
        in_force: InForce,
        *,
        journal: Journal,
        outlet: Outlet,
        writing_until: Callable[[str], float],
        make_run: Callable[[RawRun, RunContext], OpenRun],
    ) -> None:
        self.in_force = in_force
        self.by_uid: dict[str, OpenRun] = {}
        """Oldest first."""
        self.spent: list[int] = []
        """Positions of the entries that the next flush makes unnecessary."""
        self._journal = journal
        self._outlet = outlet
        self._writing_until = writing_until
        self._make_run = make_run
        self._queued: list[tuple[OpenRun, Exposure]] = []

    def reconfigure(self, in_force: InForce) -> None:
        self.in_force = in_force
        for run in self.by_uid.values():
            run.raw.profile = in_force.profile
            run.context = replace(run.context, in_force=in_force)

    def begin(self, start: RunStart) -> OpenRun | None:
        """The run, unless it is our own output or has been analysed already."""
        uid = start["uid"]
        if uid in self.by_uid:
            return self.by_uid[uid]
        if is_results(start):
            self._outlet.commit(Commit(notes={("run", uid): {"runs": {}, "finished": "-"}}))
            return None
        note = self._journal.note("run", uid)
        if note and note["finished"] == settings_digest(self.in_force):
            self._outlet.commit(Commit(finished=[uid]))
            return None
        if len(self.by_uid) >= MOST_OPEN_RUNS:
            self.finish(min(self.by_uid.values(), key=lambda run: run.heard))
        context = RunContext(start, self.in_force, self._writing_until)
        self.by_uid[uid] = self._make_run(RawRun(start, self.in_force.profile), context)
        return self.by_uid[uid]

    def queue(self, run: OpenRun, exposures: Iterable[Exposure]) -> None:
        self._queued += [(run, exposure) for exposure in exposures]

    def follows_gap(self, run: OpenRun, exposure: Exposure) -> bool:
        """Whether the event before this exposure's is neither analysed nor queued."""
        queued = {each.seq_num for its, each in self._queued[-64:] if its is run}
        return run.has_gap(exposure) and not {exposure.seq_num - 1, exposure.seq_num} & queued

    def flush(self) -> None:
        """Analyse the queued exposures."""
        queued = self._queued
        self._queued = []
        for run, own in groupby(queued, lambda pair: pair[0]):
            with self._setting_aside(run):
                run.analyse(exposure for _, exposure in own)
        if self.spent:
            self._outlet.commit(Commit(spent=self.spent))
            self.spent = []

    def finish(self, run: OpenRun) -> None:
        self.flush()
        del self.by_uid[run.uid]
        stop = run.raw.stop or {"exit_status": "abort", "reason": "the run has no stop document"}
        exit_status = stop.get("exit_status", "success")
        with self._setting_aside(run):
            try:
                run.finish(exit_status, stop.get("reason") or "")
            except Exception:  # Or each restart would meet the same error.
                self._outlet.commit(Commit(spent=run.positions, finished=[run.uid]))
                raise
        if exit_status != "success":
            cause = stop.get("reason") or exit_status
            log.warning("run %s ended early (%s); its results so far are kept", run.uid[:8], cause)

    @contextmanager
    def _setting_aside(self, run: OpenRun) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.debug("its traceback", exc_info=True)
            self._outlet.set_aside(f"frames of run {run.uid[:8]} were left out: {describe(error)}")
