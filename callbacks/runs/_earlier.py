"""What dark and background runs leave for later ones: in the journal, or else in an archive."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...analysis import BackgroundAverage, describe
from ...storage import Commit, Journal
from ..documents import Exposure
from ..documents.metadata import look_up
from ..inputs import Darks, RunContext, RunSource, archived_run, background_key
from ._reducer import Reducer

log = logging.getLogger("phasewatch")


class EarlierRuns:
    """A run that cannot be used is logged, and the frames that needed it say that they lack it."""

    def __init__(
        self,
        *,
        journal: Journal,
        commit: Callable[[Commit], None],
        archive: RunSource | None,
        darks: Darks,
        reducer: Reducer,
    ) -> None:
        self._journal = journal
        self._commit = commit
        self._archive = archive
        self._darks = darks
        self._reducer = reducer

    def keep_dark(self, exposures: Sequence[Exposure], context: RunContext) -> None:
        """Remember a dark run's frames."""
        for detector in {each.source.name for each in exposures if each.source.kind == "frame"}:
            own = [each for each in exposures if each.source.name == detector]
            with _logging_errors(f"the dark run {context.start['uid']}"):
                self._commit(Commit(notes=self._darks.notes(own, context)))

    def fetch_dark(self, context: RunContext, detector: str) -> None:
        """Get a run's dark run from the archive, if it was before our time."""
        if self._archive is None:
            return
        start = context.start
        names = context.profile.metadata
        with _logging_errors("the dark run"):
            last = (self._archive.latest_before(start["time"], {k: True}) for k in names.is_dark)
            uid = look_up(start, names.dark_run) or next(filter(None, last), None)
            if uid and not self._darks.has_run(uid, detector):
                raw, exposures = archived_run(self._archive, uid, context.profile)
                if raw:
                    self.keep_dark(list(exposures), context.of(raw.start))

    def background(self, context: RunContext, name: Any, detector: str) -> Any:
        """The average of the last run of this sample name, as a note, or None."""
        key = background_key(context.start, context.profile, name, detector)
        note = self._journal.note("background", key)
        if note is None and self._archive:
            with _logging_errors(f"the background {name!r}"):
                note = self._average(self._archive, context, name, detector)
            if note:
                self._commit(Commit(notes={("background", key): note}))
        return note

    def _average(self, archive: RunSource, context: RunContext, name: Any, detector: str) -> Any:
        start = context.start
        names = context.profile.metadata
        shared = {key: value for key in names.beamtime if (value := look_up(start, [key]))}
        uids = (
            archive.latest_before(start["time"], {k: name, **shared}) for k in names.sample_name
        )
        uid = next(filter(None, uids), None)
        raw, exposures = archived_run(archive, uid, context.profile) if uid else (None, ())
        if raw is None or look_up(raw.start, names.is_dark):
            return None
        context = context.of(raw.start)
        self.fetch_dark(context, detector)
        own = [each for each in exposures if each.source.name == detector]
        primary = [each for each in own if each.stream == "primary"]
        average = BackgroundAverage()
        scaled_by = ""
        for reduced in self._reducer(primary or own, context):
            average.add(reduced.result)
            scaled_by = reduced.scaled_by
        return average.note(raw.start["uid"], scaled_by)


@contextmanager
def _logging_errors(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("%s cannot be used: %s", what, describe(error))
