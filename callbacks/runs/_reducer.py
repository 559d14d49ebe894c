"""Exposures to Results that hold a pattern: reading and integration, on a few threads."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...analysis import (
    InputError,
    Result,
    default_threads,
    describe,
    map_on_threads,
    reduction,
    with_flux,
    with_frame,
    with_rings,
)
from ...storage.files import FrameAddress
from ..documents import Exposure, metadata
from ..inputs import (
    Dark,
    Darks,
    DetectorSetup,
    FrameFiles,
    Integrators,
    RunContext,
    Setups,
    read_curve,
)

log = logging.getLogger("phasewatch")


class ReducedExposure(NamedTuple):
    """An exposure's Result so far, and a record of the calibration, mask and dark that made it."""

    exposure: Exposure
    result: Result
    record: Mapping[str, Any]
    scaled_by: str = ""
    """What the result's monitor is: "monitor", "exposure" or nothing."""


class _Task(NamedTuple):
    """All that one of the pool's threads needs."""

    exposure: Exposure
    inputs: tuple[DetectorSetup, Dark] | Exception | None
    threads: int | None


class Reducer:
    """Each frame's errors end in its own Result."""

    def __init__(self, frames: FrameFiles, setups: Setups, darks: Darks) -> None:
        self.frames = frames
        self._setups = setups
        self._darks = darks
        self._integrators = Integrators()
        self._pool = ThreadPoolExecutor(default_threads(), "phasewatch-frames")

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self.frames.close()

    def __call__(
        self, exposures: Iterable[Exposure], context: RunContext
    ) -> Iterator[ReducedExposure]:
        """Results in the order of the exposures. Only a few frames are in memory at once."""
        exposures = list(exposures)
        # The first is done alone, so it may have all the threads.
        tasks = (
            _Task(exposure, self._inputs(exposure, context), 1 if place else None)
            for place, exposure in enumerate(exposures)
        )
        reduce = partial(self._reduce, context=context)
        if all(exposure.source.kind != "frame" for exposure in exposures):
            return map(reduce, tasks)
        return map_on_threads(reduce, tasks, ahead=8, pool=self._pool)

    def _inputs(
        self, exposure: Exposure, context: RunContext
    ) -> tuple[DetectorSetup, Dark] | Exception | None:
        """The calibration and the dark, which only the analysis thread may look up."""
        try:
            _ = context.settings
            if isinstance(exposure.frame, InputError):
                return exposure.frame
            if exposure.source.kind != "frame":
                return None
            return self._setups.find(exposure, context), self._darks.find(exposure, context)
        except Exception as error:
            return error

    def _reduce(self, task: _Task, context: RunContext) -> ReducedExposure:
        exposure = task.exposure
        bare = Result(
            time=exposure.time,
            raw_uid=context.start["uid"],
            detector=exposure.source.name,
            stream=exposure.stream,
        )
        done = ReducedExposure(exposure, bare, {})
        try:
            done = self._with_readings(done, context)
            if isinstance(task.inputs, Exception):
                raise InputError(describe(task.inputs))
            if task.inputs:
                return self._integrate(done, context, *task.inputs, task.threads)
            return done._replace(result=replace(done.result, **read_curve(exposure, context.start)))
        except Exception as error:
            log.debug("event %d failed", exposure.seq_num, exc_info=True)
            return done._replace(result=done.result.failed(describe(error)))

    def _with_readings(self, done: ReducedExposure, context: RunContext) -> ReducedExposure:
        exposure = done.exposure
        settings = context.profile.detector
        data = {}
        unread = ""
        for key, value in exposure.data.items():
            try:
                if isinstance(value, FrameAddress):
                    value = self.frames.read(value, exposure, context)
            except InputError as error:
                value = None
                unread = f"{key}: {error}"
            if key not in exposure.source.keys.values():
                data[key] = value
        readings = metadata.scalars(data)
        units = metadata.units(exposure, readings)
        thermometer = metadata.thermometer(readings, settings)
        result = replace(
            done.result,
            readings=readings,
            units=units,
            temperature=float(readings[thermometer]) if thermometer else None,
            temperature_unit=settings.temperature_unit or units.get(thermometer or "", ""),
        )
        result, scaled_by = with_flux(
            result,
            metadata.monitor(readings, settings),
            metadata.exposure_time(exposure, settings),
        )
        result = result.failed(unread) if unread else result
        return done._replace(result=result, scaled_by=scaled_by)

    def _integrate(
        self,
        done: ReducedExposure,
        context: RunContext,
        setup: DetectorSetup,
        dark: Dark,
        threads: int | None,
    ) -> ReducedExposure:
        frame = self.frames.frame(done.exposure, context)
        integrator = self._integrators.find(done.exposure, context, setup, frame.shape)
        reduced = integrator.reduce(frame, dark.frame, threads=threads)
        result = with_frame(done.result, reduced, dark.stale)
        if metadata.look_up(context.start, context.profile.metadata.is_calibration):
            result = with_rings(result, partial(_check_rings, frame, dark, setup, context))
        record = {
            **setup.record,
            "dark": dark.origin,
            "shape": frame.shape,
            "preview_step": integrator.preview_step,
        }
        return done._replace(result=result.remark(setup.remark), record=record)


def _check_rings(
    frame: np.ndarray, dark: Dark, setup: DetectorSetup, context: RunContext
) -> reduction.CalibrationCheck:
    named = metadata.look_up(context.start, context.profile.metadata.calibrant)
    calibrant = str(named).removesuffix("_calib")
    mask = setup.mask(frame.shape, context.settings.integration.mask_nonzero)
    return reduction.check_calibration(frame, setup.geometry, calibrant, mask, dark.frame)
