"""One detector in one raw run: its series of fits, and the rows of its results run."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from ..analysis import Analyser, AnalysisSettings, Result, Series, describe, digest
from ..storage import ResultRun, Row
from ._reducer import Context, Reduced
from ._samples import BackgroundRecorder, find_sample, sample_stamp


class Channel:
    """Completes Results in order, and starts its fits afresh when the settings change."""

    def __init__(
        self, run: ResultRun, analyser: Analyser, find_background: Callable[[Any], Any]
    ) -> None:
        self.run = run
        self.recorder = BackgroundRecorder()
        self.scaled_by = ""
        self._analyser, self._find_background = analyser, find_background
        self._series: Series | None = None
        self._key: Any = None
        self._record: dict[str, Any] = {}
        self._labelled: tuple[Any, dict[str, Any], str] = None, {}, ""

    def analyse(self, batch: Sequence[Reduced], context: Context) -> tuple[list[Result], list[Row]]:
        done, rows = [], []
        # Runs of frames with one geometry, since a fit cannot carry on across a change in it.
        for _, group in groupby(batch, lambda reduced: reduced.record.get("geometry")):
            group = list(group)
            results = [
                dataclasses.replace(reduced.result, frame=frame)
                for frame, reduced in enumerate(group, self.run.frames)
            ]
            for result in results:
                self.recorder.add(result)
            for reduced, result in zip(group, self._complete(results, group, context), strict=True):
                record, label = self._label(reduced, result)
                result = dataclasses.replace(result, settings=label)
                lag = time.time() - reduced.shot.arrived
                rows += self.run.rows(result, reduced.shot.seq_num, lag, record)
                done.append(result)
        return done, rows

    def _complete(
        self, results: list[Result], group: Sequence[Reduced], context: Context
    ) -> list[Result]:
        first = next((reduced for reduced in group if reduced.result.status == "ok"), None)
        if first is None:
            return results
        try:
            return self._current(first, context)(results)
        except Exception as error:
            reason = describe(error)
            return [
                dataclasses.replace(r, status="failed").remark(reason) if r.status == "ok" else r
                for r in results
            ]

    def _current(self, first: Reduced, context: Context) -> Series:
        settings, profile = context.settings, context.profile
        assert isinstance(settings, AnalysisSettings)
        bundles = self._analyser.bundles(settings)
        key = profile, bundles, sample_stamp(profile), first.record.get("geometry")
        if self._series is None or key != self._key:
            self.scaled_by = first.scaled_by
            sample, record = find_sample(
                context.start, profile, first.result, first.scaled_by, self._find_background
            )
            series = Series(self._analyser, settings, sample)
            self._series, self._key = series, key
            self._record = record | {
                "bundles": bundles,
                "analysis": settings.model_dump(mode="json"),
            }
        return self._series

    def _label(self, reduced: Reduced, result: Result) -> tuple[dict[str, Any], str]:
        """The record of all that made a result, and its digest."""
        if result.pattern is None and result.pdf is None:
            return {}, ""
        pattern = result.pattern
        about = pattern and {
            "wavelength": pattern.wavelength,
            "doublet": pattern.doublet,
            "pattern_geometry": pattern.geometry,
            "corrections": sorted(pattern.corrections),
        }
        limits = result.pdf and {"qmin": result.pdf.qmin, "qmax": result.pdf.qmax}
        unit = {"temperature_unit": reduced.temperature_unit}
        parts = [self._record, reduced.record, about or {}, limits or {}, unit]
        if parts != self._labelled[0]:
            record = {key: value for part in parts for key, value in part.items()}
            self._labelled = parts, record, digest(record)
        return self._labelled[1:]
