"""One detector in one stream of a raw run: its series of fits, and its results run."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from ...analysis import Analyser, BackgroundAverage, Result, Sample, Series, describe, digest
from ...storage import ResultRun, Row
from ..inputs import RunContext, find_sample, sample_stamp
from ._reducer import ReducedExposure


class DetectorRun:
    """Completes Results in order, and makes their rows.

    Parameters
    ----------
    find_background
        Gives what the earlier run of a sample name left for this detector, or None.
    """

    def __init__(
        self, results: ResultRun, analyser: Analyser, find_background: Callable[[Any], Any]
    ) -> None:
        self.results = results
        self.average = BackgroundAverage()
        self.scaled_by = ""
        self._analyser = analyser
        self._find_background = find_background
        self._series: Series | None = None
        self._geometry: Any = None
        self._context: RunContext | None = None
        self._sample = Sample()
        self._sample_key: Any = None
        self._sample_record: dict[str, Any] = {}
        self._record_parts: list[Any] = []
        self._record: tuple[dict[str, Any], str] = {}, ""

    def analyse(
        self, batch: Sequence[ReducedExposure], context: RunContext
    ) -> tuple[list[Result], list[Row]]:
        done = []
        rows = []
        # A fit cannot carry on across a change of geometry.
        for _, same in groupby(batch, lambda reduced: reduced.record.get("geometry")):
            group = list(same)
            for reduced, result in zip(group, self._complete(group, context), strict=True):
                record, name = self._describe(reduced, result)
                result = replace(result, settings=name)
                lag = time.time() - reduced.exposure.arrived
                rows += self.results.rows(result, reduced.exposure.seq_num, lag, record)
                done.append(result)
        return done, rows

    def _complete(self, group: Sequence[ReducedExposure], context: RunContext) -> list[Result]:
        results = [
            replace(reduced.result, frame=frame)
            for frame, reduced in enumerate(group, self.results.frames)
        ]
        first = next((reduced for reduced in group if reduced.result.status == "ok"), None)
        if first is None:
            return results
        try:
            for result in results:
                self.average.add(result)
            return self._series_for(first, context)(results)
        except Exception as error:
            return [r.failed(describe(error)) if r.status == "ok" else r for r in results]

    def _series_for(self, first: ReducedExposure, context: RunContext) -> Series:
        profile = context.profile
        geometry = first.record.get("geometry")
        sample_key = profile.sample, profile.metadata, sample_stamp(profile), geometry
        if sample_key != self._sample_key:
            self.scaled_by = first.scaled_by
            self._sample, self._sample_record = find_sample(
                context.start, profile, first.result, first.scaled_by, self._find_background
            )
            self._sample_key = sample_key
            self._context = None
        steps = context.in_force.steps
        if self._series is None or geometry != self._geometry:
            self._series = Series(self._analyser, context.settings, self._sample, steps)
        elif context is not self._context:
            self._series.update(context.settings, self._sample, steps)
        self._geometry = geometry
        self._context = context
        return self._series

    def _describe(self, reduced: ReducedExposure, result: Result) -> tuple[dict[str, Any], str]:
        """The record of all that made a result, and its digest."""
        if result.pattern is None and result.pdf is None:
            return {}, ""
        parts = [self._sample_record, self._series.record if self._series else {}, reduced.record]
        if pattern := result.pattern:
            about = {
                "wavelength": pattern.wavelength,
                "doublet": pattern.doublet,
                "pattern_geometry": pattern.geometry,
                "corrections": sorted(pattern.corrections),
            }
            parts.append(about)
        if result.pdf:
            parts.append({"qmin": result.pdf.qmin, "qmax": result.pdf.qmax})
        parts.append({"temperature_unit": result.temperature_unit})
        if parts != self._record_parts:
            record = {key: value for part in parts for key, value in part.items()}
            self._record_parts = parts
            self._record = record, digest(record)
        return self._record
