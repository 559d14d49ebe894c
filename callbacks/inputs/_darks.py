"""The dark frame for each exposure: from its run's stream, an earlier run or a file."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...analysis import digest
from ...analysis.reduction import mean_frame
from ...storage import Guards, Journal, files
from ..documents import Exposure, metadata
from ._cache import DetectorCache, stamp
from ._context import RunContext
from ._frames import FrameFiles
from ._setups import detector_files


class Dark(NamedTuple):
    """A dark frame. If `stale` says why it does not fit, frames made with it are not to be used."""

    frame: np.ndarray | None = None
    origin: str = ""
    stale: str = ""


class Darks:
    """Chooses darks. Those of earlier runs are in the journal's notes."""

    def __init__(self, frames: FrameFiles, journal: Journal, guards: Guards) -> None:
        self._frames = frames
        self._journal = journal
        self._guards = guards
        self._kept = DetectorCache(6)

    def has_run(self, uid: str, detector: str) -> bool:
        return self._journal.note("dark", f"{uid} {detector}") is not None

    def notes(
        self, exposures: Sequence[Exposure], context: RunContext
    ) -> dict[tuple[str, str], Any]:
        """What a dark run leaves for later ones, from one detector's exposures."""
        start = context.start
        detector = exposures[0].source.name
        seconds = metadata.exposure_time(exposures[0], context.profile.detector)
        about = {"uid": start["uid"], "time": start["time"], "exposure": seconds}
        return {
            ("dark", f"{start['uid']} {detector}"): self._mean(exposures, context),
            ("run", f"dark {start['uid']} {detector}"): about,
            ("run", f"dark {detector} {seconds}"): about,
            ("run", f"dark {detector}"): about,
        }

    def find(self, exposure: Exposure, context: RunContext) -> Dark:
        detector = exposure.source.name
        settings = context.profile.detector
        own = detector_files(exposure, context.profile)
        seconds = metadata.exposure_time(exposure, settings)
        named = metadata.look_up(context.start, context.profile.metadata.dark_run)
        streamed = exposure.side.get(f"dark {detector}")
        if own.dark and (settings.prefer == "profile" or not (streamed or named)):
            return self._from_file(detector, seconds, own.dark, own.dark_exposure)
        if streamed:
            frame = self._kept.get(detector, streamed[0], lambda: self._mean(streamed, context))
            stale = _mismatch(metadata.exposure_time(streamed[0], settings), seconds)
            return Dark(frame, f"stream, event {streamed[0].seq_num}", stale)
        if streamed is not None:
            return Dark(stale="the run has a dark stream, but no dark frame has arrived")
        return self._from_run(detector, seconds, named, context)

    def _mean(self, exposures: Sequence[Exposure], context: RunContext) -> np.ndarray:
        return mean_frame(self._frames.frame(exposure, context) for exposure in exposures)

    def _from_file(
        self, detector: str, seconds: float | None, path: Path, declared: float | None
    ) -> Dark:
        frame, name = self._kept.get(
            detector, stamp(path), lambda: ((image := files.read_dark(path)), digest(image))
        )
        origin = f"{path.name} {name}"
        if declared or seconds is None:
            return Dark(frame, origin, _mismatch(declared, seconds))
        assumed = self._guards.first(f"the exposure of the dark {name}", seconds)
        stale = _mismatch(assumed, seconds)
        return Dark(frame, origin, stale and f"{stale}, or set dark_exposure if the dark is of it")

    def _from_run(
        self, detector: str, seconds: float | None, named: Any, context: RunContext
    ) -> Dark:
        keys = [f"{named} {detector}"] if named else [f"{detector} {seconds}", detector]
        about = next(filter(None, (self._journal.note("run", f"dark {k}") for k in keys)), None)
        if about is None and not named:
            return Dark()
        uid = about["uid"] if about else named
        frame = None
        if about:
            key = f"{uid} {detector}"
            frame = self._kept.get(detector, key, lambda: self._journal.note("dark", key))
        if about is None or frame is None:
            return Dark(stale=f"its dark run {uid} is not at hand; take a new dark")
        stale = _mismatch(about["exposure"], seconds)
        age = abs(context.start["time"] - about["time"])
        if age > context.profile.detector.dark_max_age:
            stale = f"the dark is {age / 3600:.1f} hours old; take a new one"
        return Dark(frame, f"run {uid}", stale)


def _mismatch(dark: float | None, light: float | None) -> str:
    if dark is None or light is None or math.isclose(dark, light, rel_tol=0.01):
        return ""
    return f"the dark is of {dark:g} s and the frame of {light:g} s; take a dark at this exposure"
