"""What plans that act on results share: a fresh result or none, a time limit and a fallback."""

import inspect
import logging
import math
import time
from annotationlib import Format
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import bluesky.plan_stubs as bps
from bluesky.utils import (
    Msg,
    RunEngineControlException,
    root_ancestor,
    separate_devices,
    short_uid,
)

from ..analysis import InputError, Result, describe
from ._conditions import Condition, check_condition
from ._findings import NoVerdict
from ._stopping import Unfinished, halt, relay
from ._waiting import Frames

if TYPE_CHECKING:
    from ..callbacks import LiveAnalysis

Plan = Generator[Msg, Any, Any]
Fallback = Callable[[], Plan]
log = logging.getLogger("phasewatch")
_RETAKE = 1.0  # s between frames while they fail
_UNSTAGE = 10.0  # s that the fallback waits for a device to unstage


@dataclass(frozen=True)
class Ending:
    """How a plan that acts on results ended."""

    status: Literal["done", "time limit", "no result"]
    reason: str
    uid: str
    """Of the run."""
    result: Result | None
    """The last good one."""


class _GiveUp(Exception):
    def __init__(self, status: Literal["time limit", "no result"], reason: str) -> None:
        self.status: Literal["time limit", "no result"] = status
        self.reason = reason


def check_positive(**values: float) -> None:
    """Refuse what is not a finite number above zero."""
    for name, value in values.items():
        if not 0 < value < math.inf:
            raise InputError(f"{name} is {value}; give a finite number above 0")


def check_wait(**seconds: float) -> None:
    """Refuse what is not a finite time."""
    for name, value in seconds.items():
        if not 0 <= value < math.inf:
            raise InputError(f"{name} is {value}; give a finite number of seconds, from 0")


class Steering:
    """One run that acts on results. Any of its steps ends it when time or patience runs out."""

    def __init__(
        self,
        analysis: LiveAnalysis,
        devices: Sequence[Any],
        condition: Condition | None,
        *,
        time_limit: float,
        patience: float,
    ) -> None:
        self._analysis = analysis
        self._devices = list(dict.fromkeys(devices))
        self._condition = condition
        self._time_limit = time_limit
        self._patience = patience
        self._frames = Frames(analysis)
        self._unfinished = Unfinished()
        self._deadline = math.inf
        self._staged: list[Any] = []
        self._targets: dict[Any, float] = {}
        """Where each positioner was last sent."""
        self._moving: Any = None
        self._pauses = 0
        """Those that have been made up for."""
        self._since_pause = math.inf
        """Frames taken since the last pause."""
        self._rolling = 1
        self._result: Result | None = None
        self.streak = 0
        """Good frames in a row, with no pause among them, for which the condition has held."""
        self.note = ""
        """What the plan is waiting for, or has found."""

    def run(
        self, check: Plan, body: Plan, fallback: Fallback | None, md: Mapping[str, Any]
    ) -> Generator[Msg, Any, Ending]:
        """Run `check`, then `body` as one Bluesky run, then `fallback` unless all went well.

        `body` returns the reason that it is done.
        """
        _check_fallback(fallback)
        try:
            ending = yield from self._frames.watch(self._conduct(check, body, md))
        except GeneratorExit:  # RE.halt(), after which no plan may act.
            raise
        except BaseException:
            if fallback:
                yield from self._unfinished.shield(fallback())
            raise
        if ending.status != "done" and fallback:
            yield from self._unfinished.shield(fallback())
        elif ending.status == "no result":
            raise RuntimeError(f"{ending.reason}; give a fallback to go on without results")
        return ending

    def measure(
        self, positions: Mapping[Any, float] | None = None, settle: float = 0.0
    ) -> Generator[Msg, Any, Result]:
        """Go to `positions`, and give the good result of a frame taken there now.

        Nothing moves while frames are late or fail. A pause stops the positioners and lets anyone
        move them, so after one they are sent to their places again, and the frame is taken again.
        """
        give_up_at = math.inf
        there = not positions
        self._targets.update(positions or {})
        while True:
            self._left()
            if self._paused:
                self._pauses = self._frames.pauses
                self._since_pause = self.streak = 0
                give_up_at = math.inf
                there = not self._targets
            if not there:
                yield from self._go(settle)
                there = True
                continue
            yield from self._expose()
            give_up_at = min(give_up_at, time.monotonic() + self._patience)
            result = yield from self._await(give_up_at)
            if self._paused:
                continue
            if result is None:
                raise _GiveUp("no result", f"no good result came within {self._patience:g} s")
            if self._since_pause < self._rolling:  # A rolling sum still holds older frames.
                give_up_at = math.inf
                continue
            if not (fault := self._judge(result)):
                self._result = result
                return result
            self.streak = 0
            if time.monotonic() + _RETAKE >= give_up_at:
                yield from self.rest(give_up_at - time.monotonic())
                if not self._paused:
                    raise _GiveUp(
                        "no result", f"frames were bad for {self._patience:g} s ({fault})"
                    )
            yield from self.rest(_RETAKE)

    def rest(self, seconds: float) -> Plan:
        """Sleep, no longer than the time limit allows. A pause cuts it short."""
        if seconds > 0 and not self._paused:
            yield from bps.sleep(min(seconds, self._left()))

    @property
    def _paused(self) -> bool:
        return self._frames.pauses != self._pauses

    def _conduct(
        self, check: Plan, body: Plan, md: Mapping[str, Any]
    ) -> Generator[Msg, Any, Ending]:
        try:
            reason = yield from self._unfinished.track(self._steer(check, body, md))
        except _GiveUp as stop:
            log.warning("%s stopped: %s", md["plan_name"], stop.reason)
            exit_status = "fail" if stop.status == "no result" else "success"
            if errors := (yield from self._wind_down(exit_status, stop.reason, halting=True)):
                raise errors[0] from None
            return Ending(stop.status, stop.reason, self._frames.run, self._result)
        except GeneratorExit:
            raise
        except RunEngineControlException as request:
            yield from self._wind_down(getattr(request, "exit_status", "abort"), "", halting=True)
            raise
        except BaseException as error:
            yield from self._wind_down("fail", describe(error.__cause__ or error), halting=True)
            raise
        if errors := (yield from self._wind_down("success", reason, halting=False)):
            raise errors[0]
        return Ending("done", reason, self._frames.run, self._result)

    def _steer(self, check: Plan, body: Plan, md: Mapping[str, Any]) -> Plan:
        check_positive(time_limit=self._time_limit, patience=self._patience)
        self._deadline = time.monotonic() + self._time_limit
        yield from check
        self._staged = separate_devices([root_ancestor(device) for device in self._devices])
        yield from relay(bps.stage_all(*self._staged), self._within_time_limit)
        yield from bps.open_run(dict(md))
        # Only the start document has all the metadata that can change the profile.
        tables = self._frames.start.get("phasewatch")
        if self._condition is not None:
            check_condition(self._analysis, self._condition, self._devices, tables)
        self._rolling = self._analysis.profile.analysis(tables).background.rolling
        self._frames.replay = False
        self._pauses = self._frames.pauses
        return (yield from body)

    def _wind_down(
        self, exit_status: str, reason: str, *, halting: bool
    ) -> Generator[Msg, Any, list[Exception]]:
        """Stop, close the run and unstage, whichever of them fails. Returns the errors."""
        self._frames.replay = False
        steps: list[Plan] = []
        if halting:
            for device in self._devices:
                target = self._targets[device] if device is self._moving else None
                steps.append(self._unfinished.track(halt(device, target)))
            steps.append(self._unfinished.wait())
        if self._frames.run:
            steps.append(bps.close_run(exit_status, reason))
        for device in reversed(self._staged):
            steps.append(_unstage(device, _UNSTAGE if halting else None))
        errors = []
        for step in steps:
            try:
                yield from self._unfinished.shield(step)
            except Exception as error:
                log.error("while the plan was ending: %s", describe(error.__cause__ or error))
                errors.append(error)
        return errors

    def _go(self, settle: float) -> Plan:
        for positioner, target in self._targets.items():
            group = short_uid("move")
            self._moving = positioner
            yield from bps.abs_set(positioner, target, group=group)
            yield from self._wait(group)
            if self._paused:
                return
            self._moving = None
        yield from self.rest(settle)

    def _expose(self) -> Plan:
        yield from bps.checkpoint()
        # A device that was paused in mid-exposure expects to be triggered again.
        self._frames.replay = True
        yield from relay(bps.trigger_and_read(self._devices), self._within_time_limit)
        self._frames.replay = False
        self._since_pause += 1

    def _await(self, give_up_at: float) -> Generator[Msg, Any, Result | None]:
        try:
            timeout = min(give_up_at, self._deadline) - time.monotonic()
            result = yield from self._frames.result(timeout)
        except InputError as error:
            raise _GiveUp("no result", str(error)) from None
        if result is None:
            self._left()
        return result

    def _judge(self, result: Result) -> str:
        """Put a result to the condition. Returns why it cannot be used, if it cannot."""
        if result.status != "ok":
            return ": ".join(filter(None, [result.status, result.reason]))
        if self._condition is not None:
            try:
                self.streak = self.streak + 1 if self._condition(result) else 0
            except NoVerdict as doubt:
                return str(doubt)
            self.note = getattr(self._condition, "finding", "")
        return ""

    def _within_time_limit(self, message: Msg) -> Plan:
        if message.command == "wait":
            return (yield from self._wait(message.kwargs["group"]))
        return (yield message)

    def _wait(self, group: str) -> Plan:
        while not (yield from bps.wait(group, timeout=self._left(), error_on_timeout=False)):
            pass

    def _left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            reason = f"the time limit of {self._time_limit:g} s was reached"
            raise _GiveUp("time limit", ": ".join(filter(None, [reason, self.note])))
        return left


def _unstage(device: Any, timeout: float | None) -> Plan:
    group = short_uid("unstage")
    yield Msg("unstage", device, group=group)
    yield from bps.wait(group, timeout=timeout)


def _check_fallback(fallback: Fallback | None) -> None:
    """A fault in it must not come to light only when the sample is hot."""
    try:
        if fallback is not None:
            inspect.signature(fallback, annotation_format=Format.STRING).bind()
    except TypeError:
        raise InputError(
            "fallback must make a plan when called with no arguments; write it as lambda: plan(...)"
        ) from None
