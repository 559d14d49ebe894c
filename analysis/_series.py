"""One detector's frames through the steps, in order."""

import copy
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ._analyser import Analyser, AnalysisSettings, built_in_steps
from ._errors import describe
from ._layout import built_in_streams, primary_columns
from ._result import Result
from ._sample import Sample
from ._step import Step
from ._temperature import kelvin
from ._threads import one_blas_thread
from ._user_steps import check_declarations, full_columns, run_user_step, step_record

log = logging.getLogger("phasewatch")

_OTHER_STREAMS = ("primary", "settings", "start", "stop", "internal", "spread", "decisions")


def check_steps(steps: Sequence[Step]) -> None:
    """Raise InputError unless these steps of a user's are well declared, and none clashes."""
    ours = [*built_in_steps(), "pattern"]
    streams = [stream.name for _, stream in built_in_streams()]
    taken = [*ours, *streams, *_OTHER_STREAMS, *primary_columns(), *Result.__dataclass_fields__]
    check_declarations(steps, [*taken, "seq_num", "raw_seq_num"], ours)


@dataclass(frozen=True)
class _Started:
    """A step, and the copy of it that follows this series."""

    step: Step
    copy: Step | None
    bundle: str = ""
    record: Mapping[str, Any] | None = None
    error: str = ""
    """Why there is no copy."""


class Series:
    """Analyses one detector's frames in order, each fit starting from the last.

    Parameters
    ----------
    analyser
        Holds the models.
    settings
        Which of our steps run, and how.
    sample
        Its composition and background.
    steps
        A user's steps, which run after ours.
    """

    def __init__(
        self,
        analyser: Analyser,
        settings: AnalysisSettings,
        sample: Sample | None = None,
        steps: Sequence[Step] = (),
    ) -> None:
        self.record: dict[str, Any] = {}
        """The settings, models' hashes and user's steps that made the last results."""
        self._analyser = analyser
        self._started: list[_Started] = []
        self._sample = Sample()
        self.update(settings, sample, steps)

    def update(
        self, settings: AnalysisSettings, sample: Sample | None = None, steps: Sequence[Step] = ()
    ) -> None:
        """Go on with other settings. The steps before the first that changed are not disturbed."""
        sample = sample or Sample()
        if sample != self._sample:
            self._started = []
        self._settings = settings
        self._sample = sample
        self._user_steps = tuple(steps)
        self._user_columns = {step.name: full_columns(step) for step in steps}
        self._start(changed=True)

    def __call__(self, results: Sequence[Result]) -> list[Result]:
        """Complete results that hold a pattern or a G(r). No error escapes, or spreads."""
        self._start()
        done = [self._prepared(result) for result in results]
        with one_blas_thread():
            for started in self._started:
                self._run(started, done)
        # Only now, so that the steps after one that failed have still had the frame.
        required = {started.step.name for started in self._started if started.step.required}
        return [replace(r, status="failed") if required & r.errors.keys() else r for r in done]

    def _start(self, changed: bool = False) -> None:
        """Start the first step that is new or could not start, and all those after it."""
        steps = [*self._analyser.steps(self._settings), *self._user_steps]
        before = {started.step.name: started for started in self._started}
        kept = 0
        for step, started in zip(steps, self._started, strict=False):
            if step is not started.step:
                break
            kept += 1
        all_running = not any(started.error for started in self._started)
        if kept == len(steps) == len(self._started) and all_running and not changed:
            return
        self._started = [
            before[step.name]
            if place < kept and not before[step.name].error
            else self._start_one(step, before.get(step.name))
            for place, step in enumerate(steps)
        ]
        record: dict[str, Any] = {
            "bundles": {each.step.name: each.bundle for each in self._started if each.bundle},
            "analysis": self._settings.model_dump(mode="json"),
        }
        if noted := {each.step.name: each.record for each in self._started if each.record}:
            record["noted"] = noted
        if self._user_steps:
            record["steps"] = {step.name: step_record(step) for step in self._user_steps}
        if record != self.record:
            self.record = record

    def _start_one(self, step: Step, before: _Started | None) -> _Started:
        earlier = before.copy if before and type(before.step) is type(step) else None
        try:
            bundle = step.load()
            own = copy.copy(step)
            own.start(self._sample, earlier)
            return _Started(step, own, bundle, json.loads(json.dumps(step.record())))
        except Exception as error:
            log.debug("%s did not start", step.name, exc_info=True)
            return _Started(step, None, error=describe(error))

    def _prepared(self, result: Result) -> Result:
        """The frame and its pattern with one temperature, and the user's columns."""
        pattern = result.pattern
        if pattern is not None:
            measured = kelvin(result.temperature, result.temperature_unit)
            if measured is not None:
                result = replace(result, pattern=replace(pattern, temperature=measured))
            elif result.temperature is None and pattern.temperature is not None:
                result = replace(result, temperature=pattern.temperature, temperature_unit="K")
        return replace(result, user_columns=self._user_columns) if self._user_columns else result

    def _run(self, started: _Started, done: list[Result]) -> None:
        step = started.step
        chosen = [
            place
            for place, result in enumerate(done)
            if result.status == "ok" and (not step.needs or result.output(step.needs) is not None)
        ]
        if started.copy is None:
            for place in chosen:
                done[place] = _with_error(done[place], step.name, started.error)
            return
        is_users = step.name in self._user_columns
        run = partial(run_user_step, started.copy) if is_users else started.copy.run
        for batch in [chosen] if step.batched and chosen else [[place] for place in chosen]:
            found = _guarded(step.name, run, [done[place] for place in batch])
            for place, result in zip(batch, found, strict=True):
                done[place] = result


def _guarded(
    name: str, run: Callable[[Sequence[Result]], list[Result]], results: Sequence[Result]
) -> list[Result]:
    """Run a step on a batch. If it fails, find the frames to blame by running them alone."""
    try:
        return run(results)
    except (Exception, SystemExit) as error:
        if len(results) > 1:
            return [_guarded(name, run, [result])[0] for result in results]
        log.debug("%s failed on frame %d", name, results[0].frame, exc_info=True)
        return [_with_error(results[0], name, describe(error))]


def _with_error(result: Result, step: str, cause: str) -> Result:
    return replace(result, errors={**result.errors, step: cause}).remark(f"{step}: {cause}")
