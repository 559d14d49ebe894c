"""Shots to Results that hold a pattern: reading and integration, overlapped on a few threads."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..analysis import AnalysisSettings, InputError, Result, default_threads, describe, reduction
from ..profiles import Profile
from . import _metadata
from ._curves import read_curve
from ._darks import Dark, Darks
from ._files import Files
from ._places import Place
from ._raw_run import Shot
from ._setups import Setup, Setups
from ._sources import declared_shape

log = logging.getLogger("phasewatch")


@dataclass
class Context:
    """What the shots of one run share."""

    start: Mapping[str, Any]
    profile: Profile
    settings: AnalysisSettings | InputError
    """The error, if the run's metadata asks for something that cannot be done."""
    writing_until: Callable[[], float]
    """The last time at which the run was known to be going on."""
    shapes: dict[tuple[str, str], tuple[int, ...]] = field(default_factory=dict)
    """The shape of each detector's frames, by its name and setup."""


class Reduced(NamedTuple):
    """A shot's Result so far, and a record of the calibration, mask and dark that made it."""

    shot: Shot
    result: Result
    record: Mapping[str, Any]
    scaled_by: str = ""
    """What the result's monitor is: "monitor", "exposure" or nothing."""
    temperature_unit: str = ""


class Reducer:
    """Each frame's errors end in its own Result."""

    def __init__(self, files: Files, darks: Darks) -> None:
        self._files, self._darks, self._setups = files, darks, Setups()
        self._threads = default_threads()
        self._pool = ThreadPoolExecutor(self._threads, "phasewatch-frames")
        self._lock = threading.Lock()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def __call__(self, shots: Iterable[Shot], context: Context) -> Iterator[Reduced]:
        """Results in the order of the shots. Only a few frames are in memory at once."""
        shots = list(shots)
        if len(shots) == 1 or all(shot.source.kind != "frame" for shot in shots):
            yield from (self._prepare(shot, context)(None) for shot in shots)
            return
        running: deque[Future[Reduced]] = deque()
        for shot in shots:
            running.append(self._pool.submit(self._prepare(shot, context), 1))
            # The first frame decides the shape, so it must not race the second.
            while len(running) > (8 * self._threads if context.shapes else 0):
                yield running.popleft().result()
        yield from (future.result() for future in running)

    def read(self, shot: Shot, context: Context) -> np.ndarray:
        """The shot's frame."""
        if isinstance(shot.frame, InputError):
            raise shot.frame
        frame = (
            self._read(shot.frame, shot, context) if isinstance(shot.frame, Place) else shot.frame
        )
        return np.squeeze(np.asarray(frame))

    def _read(self, place: Place, shot: Shot, context: Context) -> np.ndarray:
        def since(locked: bool) -> float:
            return context.writing_until() if locked else shot.arrived

        return self._files.read(place, context.profile.detector, since)

    def _prepare(self, shot: Shot, context: Context) -> Callable[[int | None], Reduced]:
        """Look up the calibration and the dark here; the job that is returned may run anywhere."""
        bare = Result(time=shot.time, raw_uid=context.start["uid"], detector=shot.source.name)
        found: tuple[Setup, Dark] | Exception | None = None
        if shot.source.kind == "frame" and not isinstance(shot.frame, InputError):
            given = shot, context.start, context.profile, lambda other: self.read(other, context)
            try:
                found = self._setups.find(*given), self._darks.find(*given)
            except Exception as error:
                found = error

        def job(threads: int | None) -> Reduced:
            done = Reduced(shot, bare, {})
            try:
                done = self._with_readings(done, context)
                for error in (context.settings, shot.frame, found):
                    if isinstance(error, Exception):
                        raise InputError(describe(error))
                if isinstance(found, tuple):
                    return self._integrate(done, context, *found, threads)
                return done._replace(result=replace(done.result, **read_curve(shot, context.start)))
            except Exception as error:
                log.debug("event %d failed", shot.seq_num, exc_info=True)
                failed = replace(done.result, status="failed", reason=describe(error))
                return done._replace(result=failed)

        return job

    def _with_readings(self, done: Reduced, context: Context) -> Reduced:
        shot, settings = done.shot, context.profile.detector
        data = {
            key: self._read(value, shot, context) if isinstance(value, Place) else value
            for key, value in shot.data.items()
            if key not in shot.source.keys.values()
        }
        readings = _metadata.scalars(data)
        thermometer = _metadata.thermometer(readings, settings)
        unit = shot.descriptor["data_keys"].get(thermometer, {}).get("units") or ""
        monitor, seconds = _metadata.monitor(readings, settings), _metadata.exposure(shot, settings)
        result = replace(
            done.result,
            readings=readings,
            temperature=float(readings[thermometer]) if thermometer else None,
            monitor=seconds if monitor is None else monitor,
        )
        if monitor is not None and not monitor > 0:
            result = replace(result, status="no beam", reason=f"the monitor reads {monitor:g}")
        scaled_by = "monitor" if monitor is not None else "exposure" if seconds else ""
        return done._replace(result=result, scaled_by=scaled_by, temperature_unit=unit)

    def _integrate(
        self, done: Reduced, context: Context, setup: Setup, dark: Dark, threads: int | None
    ) -> Reduced:
        assert isinstance(context.settings, AnalysisSettings)
        shot, frame = done.shot, self.read(done.shot, context)
        with self._lock:
            expected = context.shapes.get((shot.source.name, setup.key), frame.shape)
            # The first frame may be the odd one, so a shape that is vouched for always passes.
            declared = declared_shape(shot.descriptor["data_keys"][shot.source.name])[-2:]
            if frame.shape not in (expected, tuple(declared), setup.geometry.detector.shape):
                raise InputError(
                    f"the frame has shape {frame.shape} and those before it {expected}; "
                    "check the detector's binning and region"
                )
            integrate = self._setups.integrator(setup, frame.shape, context.settings.integration)
            context.shapes[shot.source.name, setup.key] = frame.shape
        reduced = integrate.reduce(frame, dark.frame, threads=threads)
        result = replace(done.result, pattern=reduced.pattern, preview=reduced.preview)
        if reduced.saturated:
            result = replace(result, status="saturated", reason="shorten the exposure or attenuate")
        elif dark.stale:
            result = replace(result, status="stale dark", reason=dark.stale)
        elif reduced.no_beam:
            result = replace(result, status="no beam", reason="the detector is unlit")
        elif result.status == "ok":
            result = _check_rings(result, frame, dark, setup, context)
        record = {
            **setup.record,
            "dark": dark.origin,
            "shape": frame.shape,
            "preview_step": integrate.preview_step,
        }
        return done._replace(result=result.remark(setup.remark), record=record)


def _check_rings(
    result: Result, frame: np.ndarray, dark: Dark, setup: Setup, context: Context
) -> Result:
    """On a calibration run, whether the calibrant's rings fit the geometry."""
    names = context.profile.metadata
    if not _metadata.look_up(context.start, names.is_calibration):
        return result
    calibrant = str(_metadata.look_up(context.start, names.calibrant)).removesuffix("_calib")
    try:
        assert isinstance(context.settings, AnalysisSettings)
        mask = setup.mask(frame.shape, context.settings.integration.mask_nonzero)
        check = reduction.check_calibration(frame, setup.geometry, calibrant, mask, dark.frame)
    except InputError as error:
        return result.remark(f"the rings were not checked: {error}")
    return replace(result, status="ok" if check.sound else "failed").remark(check.message)
