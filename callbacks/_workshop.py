"""What all runs share: models, integrators, the journal, and what earlier runs left."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

from ..analysis import Analyser, AnalysisSettings, InputError, Result, describe
from ..profiles import Profile
from ..storage import Journal, Step
from ._archive import Earlier, RawArchive
from ._darks import Darks
from ._files import Files, local_path
from ._metadata import look_up
from ._raw_run import RawRun, Shot
from ._reducer import Context, Reducer
from ._samples import BackgroundRecorder, background_key

log = logging.getLogger("phasewatch")


class Outlet(Protocol):
    """Where the analysis sends what it makes."""

    def announce(self, start: Mapping[str, Any], made: Sequence[tuple[Shot, Result]]) -> None: ...
    def submit(self, name: str, doc: dict[str, Any]) -> None: ...
    def commit(self, step: Step) -> None: ...
    def writing_until(self, uid: str) -> float: ...


class Workshop:
    """Used by one thread."""

    def __init__(
        self,
        profile: Profile,
        label: str,
        journal: Journal,
        outlet: Outlet,
        closing: threading.Event,
        earlier: Earlier | None,
    ) -> None:
        self.profile, self.label, self.journal, self.outlet = profile, label, journal, outlet
        self.analyser = Analyser()
        self.files = Files(closing)
        self.reducer = Reducer(self.files, Darks(journal.note))
        self.archive = RawArchive(profile.raw) if profile.raw else None
        self.earlier = earlier or self.archive

    def close(self) -> None:
        self.reducer.close()
        self.files.close()
        if self.archive:
            self.archive.store.close()

    def context(self, start: Mapping[str, Any]) -> Context:
        try:
            settings: AnalysisSettings | InputError = self._settings(start.get("phasewatch"))
        except InputError as error:
            settings = error
        return Context(
            start, self.profile, settings, lambda: self.outlet.writing_until(start["uid"])
        )

    def archived(self, uid: str, archive: Earlier | None) -> tuple[RawRun | None, Any]:
        """A run in the raw archive, and its shots, which are fetched as they are asked for."""
        documents = archive.documents(uid) if archive else iter(())
        _, start = next(documents, (None, None))
        if start is None:
            return None, iter(())
        raw = RawRun(dict(start), self.profile)
        return raw, (shot for name, doc in documents for shot in raw.take(name, doc, time.time()))

    def keep_dark(self, shots: Sequence[Shot], context: Context) -> None:
        """Remember a dark run's frames for the runs after it."""

        def keep(detector: str) -> None:
            own = [shot for shot in shots if shot.source.name == detector]
            read = partial(self.reducer.read, context=context)
            self.outlet.commit(Step(notes=Darks.notes(own, context.start, self.profile, read)))

        for detector in {shot.source.name for shot in shots if shot.source.kind == "frame"}:
            self._attempt(f"the dark run {context.start['uid']}", partial(keep, detector))

    def fetch_dark(self, start: Mapping[str, Any], detector: str) -> None:
        """Get the run's dark run from the archive, if it was before our time."""
        names, earlier = self.profile.metadata, self.earlier

        def fetch(earlier: Earlier) -> None:
            last = (earlier.latest_before(start["time"], {key: True}) for key in names.is_dark)
            uid = look_up(start, names.dark_run) or next(filter(None, last), None)
            if uid and self.journal.note("dark", f"{uid} {detector}") is None:
                raw, shots = self.archived(uid, earlier)
                if raw:
                    self.keep_dark(list(shots), self.context(raw.start))

        if earlier:
            self._attempt("the dark run", partial(fetch, earlier))

    def background(self, start: Mapping[str, Any], name: Any, detector: str) -> Any:
        """What the last run of this sample name left, here or else in the archive."""
        key = background_key(start, self.profile, name, detector)
        note = self.journal.note("background", key)
        if note is None and self.earlier:
            note = self._attempt(
                f"the background {name!r}", lambda: self._measure(start, name, detector)
            )
            if note:
                self.outlet.commit(Step(notes={("background", key): note}))
        return note

    def _measure(self, start: Mapping[str, Any], name: Any, detector: str) -> Any:
        assert self.earlier
        names = self.profile.metadata
        shared = {key: value for key in names.beamtime if (value := look_up(start, [key]))}
        uids = (
            self.earlier.latest_before(start["time"], {key: name, **shared})
            for key in names.sample_name
        )
        uid = next(filter(None, uids), None)
        raw, shots = self.archived(uid, self.earlier) if uid else (None, ())
        if raw is None or look_up(raw.start, names.is_dark):
            return None
        self.fetch_dark(raw.start, detector)
        recorder, scaled_by = BackgroundRecorder(), ""
        own = [shot for shot in shots if shot.source.name == detector]
        for reduced in self.reducer(own, self.context(raw.start)):
            recorder.add(reduced.result)
            scaled_by = reduced.scaled_by
        return recorder.note(raw.start["uid"], scaled_by)

    def _settings(self, overrides: Any) -> AnalysisSettings:
        settings = self.profile.analysis(overrides)
        for name in ("phases", "clusters"):
            asked, own = getattr(settings, name), getattr(self.profile, name)
            model = str(asked.model) if asked else ""
            # A run may name a bundle's folder only where it may name frames.
            if model != str(own and own.model) and ("/" in model or model.startswith((".", "~"))):
                local_path(model, self.profile.detector)
        return settings

    @staticmethod
    def _attempt(what: str, work: Callable[[], Any]) -> Any:
        try:
            return work()
        except Exception as error:
            log.warning("%s cannot be used: %s", what, describe(error))
            return None
