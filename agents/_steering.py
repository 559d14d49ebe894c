"""What plans that act on results share: a fresh result or none, a time limit and a fallback."""

import logging
import math
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import bluesky.plan_stubs as bps
import bluesky.preprocessors as bpp
from bluesky.utils import Msg, short_uid

from ..analysis import InputError, Result

if TYPE_CHECKING:
    from ..callbacks import LiveAnalysis

Plan = Generator[Msg, Any, Any]
Fallback = Callable[[], Plan]
log = logging.getLogger("phasewatch")
_POLL = 0.01  # s
_RETAKE = 1.0  # s between frames while they fail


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


class Steering:
    """The steps of one run. Any of them ends the run when time or patience runs out."""

    def __init__(
        self, analysis: "LiveAnalysis", devices: Sequence[Any], time_limit: float, patience: float
    ) -> None:
        check_positive(time_limit=time_limit, patience=patience)
        self._analysis, self._devices = analysis, list(dict.fromkeys(devices))
        self._time_limit, self._patience = time_limit, patience
        self._deadline = math.inf
        self._uid = ""
        self._result: Result | None = None
        self.note = ""
        """Why the plan is not done yet, for when time runs out."""
        self.retaken = False
        """Whether frames failed just before the last good one."""

    def run(
        self, body: Plan, fallback: Fallback | None, md: Mapping[str, Any]
    ) -> Generator[Msg, Any, Ending]:
        """Run `body`, which returns the reason that it is done, as one Bluesky run."""
        if fallback is not None and not callable(fallback):
            raise InputError("fallback must make a plan when called; write it as lambda: plan(...)")

        def steer() -> Generator[Msg, Any, Ending]:
            self._deadline = time.monotonic() + self._time_limit
            self._uid = yield from bps.open_run(dict(md))
            try:
                status, reason = "done", (yield from body)
            except _GiveUp as stop:
                status, reason = stop.status, stop.reason
                log.warning("%s stopped: %s", md["plan_name"], reason)
            yield from bps.close_run("fail" if status == "no result" else "success", reason)
            return Ending(status, reason, self._uid, self._result)

        ending = yield from bpp.stage_wrapper(steer(), self._devices)
        if ending.status == "no result":
            if fallback is None:
                raise RuntimeError(f"{ending.reason}; give a fallback to go on without results")
            yield from fallback()
        return ending

    def measure(self) -> Generator[Msg, Any, Result]:
        """The good result of a frame taken now. Nothing moves while frames are late or fail."""
        give_up_at, self.retaken = math.inf, False
        while True:
            self._left()
            yield from bps.checkpoint()
            yield from bps.trigger_and_read(self._devices)
            future, taken = self._analysis.last_result(), time.monotonic()
            give_up_at = min(give_up_at, taken + self._patience)
            while True:
                yield from bps.checkpoint()
                if future.done() or time.monotonic() > give_up_at:
                    break
                yield from self.rest(_POLL)
            if not future.done():
                raise _GiveUp("no result", f"no good result came within {self._patience:g} s")
            if error := future.exception():
                raise _GiveUp("no result", str(error))
            result = future.result()
            if result.raw_uid != self._uid:
                raise _GiveUp("no result", "the analysis is not subscribed to this RunEngine")
            if time.monotonic() > taken + self._patience + _RETAKE:
                give_up_at = math.inf  # The RunEngine was paused, so this is old news.
            elif result.status == "ok":
                self._result = result
                return result
            elif (left := give_up_at - time.monotonic()) > 0:
                yield from self.rest(min(_RETAKE, left))
            else:
                fault = ": ".join(filter(None, [result.status, result.reason]))
                raise _GiveUp("no result", f"frames were bad for {self._patience:g} s ({fault})")
            self.retaken = True

    def move(self, positioner: Any, target: float) -> Plan:
        """Move, waiting no longer than the time limit allows."""
        group = short_uid("move")
        self._left()
        yield from bps.checkpoint()
        yield from bps.abs_set(positioner, target, group=group)
        while not (yield from bps.wait(group, timeout=self._left(), error_on_timeout=False)):
            pass

    def rest(self, seconds: float) -> Plan:
        """Sleep, no longer than the time limit allows."""
        if seconds > 0:
            yield from bps.sleep(min(seconds, self._left()))

    def _left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            reason = f"the time limit of {self._time_limit:g} s was reached"
            raise _GiveUp("time limit", ": ".join(filter(None, [reason, self.note])))
        return left
