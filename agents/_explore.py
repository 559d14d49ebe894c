"""The agent as a plan in the RunEngine."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import bluesky.plan_stubs as bps
import bluesky.preprocessors as bpp
from bluesky.utils import MsgGenerator, RunEngineControlException

from ..analysis import InputError, Result, describe
from ._agent import Limits, SpreadAgent
from ._campaign import Campaign, Decision

if TYPE_CHECKING:
    from ..callbacks import LiveAnalysis

Measure = Callable[[Sequence[Any]], MsgGenerator]


def explore_spread(
    detectors: Sequence[Any],
    x_motor: Any,
    y_motor: Any,
    agent: SpreadAgent,
    analysis: "LiveAnalysis",
    budget: int | None = None,
    *,
    measure: Measure = bps.trigger_and_read,
    batch: int = 1,
    until_settled: bool = False,
    timeout: float = 120.0,
    watch: Callable[[Decision], None] | None = None,
    md: Mapping[str, Any] | None = None,
) -> MsgGenerator[str]:
    """Measure where the agent says, until it holds `budget` points or, without one, settles.

    At each point `measure(readables)` runs. It may align the sample first, and must end by
    reading the detectors and motors that it is given. A point that fails, or has no result in
    `timeout` seconds, is skipped. `watch` gets each row of the `decisions` stream.
    """
    motors = [x_motor, y_motor]
    agent.motors = x_motor.name, y_motor.name
    agent.limit((yield from _limits(x_motor)), (yield from _limits(y_motor)))
    campaign = Campaign(agent, analysis, budget, batch, until_settled, watch)
    start = {"plan_name": "explore_spread", "detectors": [each.name for each in detectors]}
    frames = _FrameCount()

    @bpp.subs_decorator(frames)
    @bpp.stage_decorator([*detectors, *motors])
    @bpp.run_decorator(md=start | dict(md or {}) | campaign.metadata)
    def run() -> MsgGenerator:
        while campaign.queue:
            point, before = campaign.queue[0], frames.count
            yield from bps.checkpoint()
            outcome = yield from _attempt(detectors, motors, agent.position(point), measure)
            if not outcome and frames.count == before:
                outcome = "the plan for one point took no frame"
            outcome = outcome or (yield from _result(analysis, frames.run, timeout))
            campaign.report(frames.run, point, outcome)

    return (yield from run())


def measure_point(
    detectors: Sequence[Any],
    x_motor: Any,
    y_motor: Any,
    position: Sequence[float],
    *,
    measure: Measure = bps.trigger_and_read,
    md: Mapping[str, Any] | None = None,
) -> MsgGenerator:
    """Measure one point in a run of its own. A failure ends the run, but not a queue."""
    start = {"plan_name": "measure_point", "detectors": [each.name for each in detectors]}

    @bpp.stage_decorator([*detectors, x_motor, y_motor])
    def run() -> MsgGenerator:
        yield from bps.open_run(start | dict(md or {}))
        yield from bps.checkpoint()
        failure = yield from _attempt(detectors, [x_motor, y_motor], position, measure)
        yield from bps.close_run("fail" if failure else "success", failure)

    yield from run()


def _attempt(
    detectors: Sequence[Any], motors: Sequence[Any], position: Sequence[float], measure: Measure
) -> MsgGenerator[str]:
    """Move and measure. Return what went wrong, or nothing."""
    try:
        yield from bps.mv(motors[0], position[0], motors[1], position[1])
        yield from measure([*detectors, *motors])
    except RunEngineControlException:
        raise
    except Exception as error:
        return f"failed: {describe(error.__cause__ or error)}"
    return ""


def _result(analysis: "LiveAnalysis", run: str, timeout: float) -> MsgGenerator[Result | str]:
    future, deadline = analysis.last_result(), time.monotonic() + timeout
    yield from bps.checkpoint()  # A pause from here on need not measure again.
    while not future.done():
        if time.monotonic() > deadline:
            return f"no result within {timeout:g} s"
        yield from bps.sleep(0.002)
        yield from bps.checkpoint()
    if future.exception() or future.result().raw_uid != run:
        raise InputError(
            "the analysis has no result for this run's frame; subscribe it to the RunEngine, "
            "and check that its profile finds the detector's data"
        )
    return future.result()


def _limits(motor: Any) -> MsgGenerator[Limits]:
    if hasattr(motor, "limits"):
        return tuple(motor.limits)
    if hasattr(motor, "low_limit_travel"):  # ophyd-async
        low = yield from bps.rd(motor.low_limit_travel)
        return low, (yield from bps.rd(motor.high_limit_travel))
    return None


class _FrameCount:
    """Counts primary events, so that an earlier point's result is never taken for this one's."""

    def __init__(self) -> None:
        self.run, self.count = "", 0
        self._primary = ""

    def __call__(self, name: str, doc: Any) -> None:
        if name == "start":
            self.run = self.run or doc["uid"]
        elif name == "descriptor" and (doc["run_start"], doc.get("name")) == (self.run, "primary"):
            self._primary = doc["uid"]
        elif name in ("event", "event_page"):
            self.count += doc["descriptor"] == self._primary
