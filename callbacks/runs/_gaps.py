"""Filling in, from the raw archive, the frames and runs whose documents never arrived."""

import logging
import time
from dataclasses import replace

from ...storage import Commit, Fetch, Journal
from ..documents import Exposure
from ..inputs import RawArchive, archived_run
from ._open_runs import OpenRuns
from ._run import Outlet

log = logging.getLogger("phasewatch")

_ASK_EVERY = 2.0
_SILENCE = 10.0


class Gaps:
    """An archive that does not answer is asked again later."""

    def __init__(
        self, archive: RawArchive, runs: OpenRuns, journal: Journal, outlet: Outlet
    ) -> None:
        self.wanted: dict[str, list[int]] = {}
        """Runs to fetch as soon as the archive answers, and the entries that ask for them."""
        self._archive = archive
        self._runs = runs
        self._journal = journal
        self._outlet = outlet
        self._asked: dict[str, float] = {}
        self._unreachable = False

    def close(self) -> None:
        self._archive.store.close()

    def want(self, uid: str, position: int) -> None:
        self.wanted.setdefault(uid, []).append(position)

    def poll(self) -> None:
        """Ask about the runs that are wanted or followed, and those that have gone quiet."""
        now = time.time()
        self._asked = {uid: when for uid, when in self._asked.items() if when > now - _ASK_EVERY}
        for uid in [*self.wanted, *self._runs.by_uid]:
            run = self._runs.by_uid.get(uid)
            if uid in self.wanted or (run and run.followed):
                self.fill(uid)
            elif run and now - run.heard > _SILENCE:
                self.fill(uid, if_stopped=True)

    def fill(self, uid: str, before: Exposure | None = None, if_stopped: bool = False) -> None:
        """Analyse what the archive has of a run and we have not."""
        if time.time() < self._asked.get(uid, 0) + _ASK_EVERY:
            return
        try:
            if not if_stopped or self._archive.has_stopped(uid):
                self._fetch(uid, before)
            self._unreachable = False
        except Exception as error:
            self._complain(error)
        if uid in self._runs.by_uid or uid in self.wanted:
            self._asked[uid] = time.time()

    def catch_up(self) -> None:
        """Ask for the archive's runs that began since we last looked."""
        since = self._journal.note("archive", "since")
        try:
            if since is None:
                newest = self._archive.newest()
                since = newest["time"] if newest else 0.0
                starts = [newest] if newest and not self._archive.has_stopped(newest["uid"]) else []
            else:
                starts = self._archive.starts_since(since)
        except Exception as error:
            return self._complain(error)
        for start in starts:
            if (
                not self._journal.note("run", start["uid"])
                and start["uid"] not in self._runs.by_uid
            ):
                self._outlet.ask(Fetch(start["uid"]))
        since = max([since, *(start["time"] for start in starts)])
        self._outlet.commit(Commit(notes={("archive", "since"): since}))

    def _fetch(self, uid: str, before: Exposure | None) -> None:
        runs = self._runs
        known = uid in runs.by_uid
        raw, exposures = archived_run(self._archive, uid, runs.in_force.profile)
        run = runs.begin(raw.start) if raw else runs.by_uid.get(uid)
        (run.positions if run else runs.spent).extend(self.wanted.pop(uid, []))
        if not raw or not run:
            return
        run.followed = run.followed or not known
        run.analyse(
            replace(exposure, take="", event_uid="")
            for exposure in exposures
            if before is None
            or (exposure.stream == before.stream and exposure.seq_num < before.seq_num)
        )
        run.raw.adopt(raw)
        if raw.stop and before is None:
            run.raw.stop = run.raw.stop or raw.stop
            runs.finish(run)

    def _complain(self, error: Exception) -> None:
        if not self._unreachable:
            log.warning("raw runs cannot be fetched: %s", self._archive.store.explain(error))
        self._unreachable = True
