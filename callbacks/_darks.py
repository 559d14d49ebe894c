"""The dark frame for each shot: from its run's stream, an earlier run or a file."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..analysis import digest
from ..analysis.reduction import mean_frame
from ..profiles import Profile
from ..storage import files
from . import _metadata
from ._cache import Cache, stamp
from ._raw_run import Shot
from ._setups import detector_files

_Read = Callable[[Shot], np.ndarray]


class Dark(NamedTuple):
    """A dark frame. If `stale` says why it does not fit, frames made with it are not to be used."""

    frame: np.ndarray | None = None
    origin: str = ""
    stale: str = ""


class Darks:
    """Chooses darks. `recall(kind, key)` gives what earlier runs left, or None."""

    def __init__(self, recall: Callable[[str, str], Any]) -> None:
        self._recall = recall
        self._frames = Cache(8)
        self._first_exposures = Cache(256)

    @staticmethod
    def notes(
        shots: list[Shot], start: Mapping[str, Any], profile: Profile, read: _Read
    ) -> dict[tuple[str, str], Any]:
        """What a dark run leaves for later ones, from one detector's shots."""
        detector, seconds = shots[0].source.name, _metadata.exposure(shots[0], profile.detector)
        about = {"uid": start["uid"], "time": start["time"], "exposure": seconds}
        return {
            ("dark", f"{start['uid']} {detector}"): mean_frame(map(read, shots)),
            ("run", f"dark {start['uid']} {detector}"): about,
            ("run", f"dark {detector} {seconds}"): about,
            ("run", f"dark {detector}"): about,
        }

    def find(self, shot: Shot, start: Mapping[str, Any], profile: Profile, read: _Read) -> Dark:
        settings, own = profile.detector, detector_files(shot, profile)
        seconds = _metadata.exposure(shot, settings)
        named = _metadata.look_up(start, profile.metadata.dark_run)
        streamed = shot.side.get(f"dark {shot.source.name}")
        if own.dark and (settings.prefer == "profile" or not (streamed or named)):
            key = stamp(own.dark)
            frame = self._frames.made(key, partial(files.read_dark, own.dark))
            theirs = own.dark_exposure or self._first_exposures.made(key, lambda: seconds)
            return Dark(frame, f"{own.dark.name} {digest(key)}", _mismatch(theirs, seconds))
        if streamed:
            frame = self._frames.made(streamed[0], lambda: mean_frame(map(read, streamed)))
            stale = _mismatch(_metadata.exposure(streamed[0], settings), seconds)
            return Dark(frame, f"stream, event {streamed[0].seq_num}", stale)
        if streamed is not None:
            return Dark(stale="the run has a dark stream, but no dark frame has arrived")
        return self._earlier(shot.source.name, seconds, named, start["time"], profile)

    def _earlier(
        self, detector: str, seconds: float | None, named: Any, now: float, profile: Profile
    ) -> Dark:
        keys = [f"{named} {detector}"] if named else [f"{detector} {seconds}", detector]
        about = next(filter(None, (self._recall("run", f"dark {key}") for key in keys)), None)
        if about is None and not named:
            return Dark()
        key = f"{about['uid'] if about else named} {detector}"
        frame = self._frames.made(key, lambda: self._recall("dark", key)) if about else None
        if about is None or frame is None:
            return Dark(stale=f"its dark run {key.split()[0]} is not at hand; take a new dark")
        stale, age = _mismatch(about["exposure"], seconds), abs(now - about["time"])
        if age > profile.detector.dark_max_age:
            stale = f"the dark is {age / 3600:.1f} hours old; take a new one"
        return Dark(frame, f"run {about['uid']}", stale)


def _mismatch(dark: float | None, light: float | None) -> str:
    if dark is None or light is None or math.isclose(dark, light, rel_tol=0.01):
        return ""
    return f"the dark is of {dark:g} s and the frame of {light:g} s; take a dark at this exposure"
