"""The agent as a plan in the RunEngine."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import bluesky.plan_stubs as bps
import bluesky.preprocessors as bpp
from bluesky.utils import MsgGenerator, RunEngineControlException

from ..analysis import describe
from ..callbacks import LiveAnalysis
from ._agent import Limits, SpreadAgent
from ._campaign import Campaign, Decision
from ._waiting import Frames

Measure = Callable[[Sequence[Any]], MsgGenerator]


def explore_spread(
    detectors: Sequence[Any],
    x_motor: Any,
    y_motor: Any,
    agent: SpreadAgent,
    analysis: LiveAnalysis,
    budget: int | None = None,
    *,
    measure: Measure = bps.trigger_and_read,
    batch: int = 1,
    until_settled: bool = False,
    timeout: float = 120.0,
    watch: Callable[[Decision], None] | None = None,
    md: Mapping[str, Any] | None = None,
) -> MsgGenerator[str]:
    """Measure where the agent says, until it holds `budget` points or, without one, is done.

    At each point `measure(readables)` runs. It may align the sample first, and must end by
    reading the detectors and motors that it is given. A point that fails, or has no result in
    `timeout` seconds, is skipped. `watch` gets each row of the `decisions` stream.
    """
    motors = [x_motor, y_motor]
    agent.motors = x_motor.name, y_motor.name
    agent.limit((yield from _limits(x_motor)), (yield from _limits(y_motor)))
    campaign = Campaign(agent, analysis, budget, batch, until_settled, watch)
    start = {"plan_name": "explore_spread", "detectors": [each.name for each in detectors]}
    frames = Frames(analysis)

    @bpp.stage_decorator([*detectors, *motors])
    @bpp.run_decorator(md=start | dict(md or {}) | campaign.metadata)
    def run() -> MsgGenerator:
        while campaign.queue:
            point, before = campaign.queue[0], frames.count
            yield from bps.checkpoint()
            outcome = yield from _attempt(detectors, motors, agent.position(point), measure)
            if not outcome and frames.count == before:
                outcome = "the plan for one point took no frame"
            outcome = outcome or (yield from frames.result(timeout))
            campaign.report(frames.run, point, outcome or f"no result within {timeout:g} s")

    return (yield from frames.watch(run()))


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


def _limits(motor: Any) -> MsgGenerator[Limits]:
    if hasattr(motor, "limits"):
        return tuple(motor.limits)
    if hasattr(motor, "low_limit_travel"):  # ophyd-async
        low = yield from bps.rd(motor.low_limit_travel)
        return low, (yield from bps.rd(motor.high_limit_travel))
    return None
