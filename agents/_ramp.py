"""Ramp with finer steps where the sample changes."""

import math
from collections.abc import Generator, Mapping, Sequence
from typing import Any

import bluesky.plan_stubs as bps
from bluesky.protocols import Checkable
from bluesky.utils import Msg, maybe_await, plan

from ..analysis import InputError, Result, describe
from ..analysis.changes import difference
from ..callbacks import LiveAnalysis
from ._conditions import Condition
from ._steering import Ending, Fallback, Plan, Steering, check_positive, check_wait

_NOISE_MARGIN = 1.3


@plan
def adaptive_ramp(
    analysis: LiveAnalysis,
    detectors: Sequence[Any],
    controller: Any,
    start: float,
    stop: float,
    *,
    coarse: float,
    fine: float,
    time_limit: float,
    change_per_step: float = 0.02,
    settle: float = 0.0,
    until: Condition | None = None,
    confirm: int = 3,
    patience: float = 60.0,
    fallback: Fallback | None = None,
    md: Mapping[str, Any] | None = None,
) -> Generator[Msg, Any, Ending]:
    """Step a controller from `start` to `stop`, finely where the sample changes.

    It never passes either end and never turns back, since a reaction cannot be undone. Two frames
    are taken at `start`, to learn the noise.

    Parameters
    ----------
    analysis, detectors, time_limit, patience, fallback, md
        As in `hold_until`.
    controller
        A furnace or any other positioner.
    start, stop
        The ends, in the controller's unit.
    coarse, fine
        The largest step and the smallest.
    change_per_step
        By how much a step should change the curve, on the scale of change detection.
    settle
        Seconds to wait after each move.
    until
        A condition that ends the ramp early. While it holds, the ramp stays where it is.
    confirm
        How many good frames in a row must meet `until`.

    Returns
    -------
    Ending
        "done" at `stop`, or once `until` is met; its reason says which.
    """
    devices = [*detectors, controller]
    steering = Steering(analysis, devices, until, time_limit=time_limit, patience=patience)

    def check() -> Plan:
        check_positive(coarse=coarse, fine=fine, change_per_step=change_per_step, confirm=confirm)
        check_wait(settle=settle)
        if fine > coarse:
            raise InputError(f"the fine step, {fine}, is above the coarse one, {coarse}; swap them")
        for end in (start, stop):
            yield from _check_reach(controller, end)

    def visit(position: float) -> Plan:
        steering.note = f"{controller.name} was last set to {position:g}"
        result = yield from steering.measure({controller: position}, settle)
        return (yield from confirmed(result))

    def confirmed(result: Result) -> Plan:
        while 0 < steering.streak < confirm:
            result = yield from steering.measure(settle=settle)
        return result

    def ramp() -> Plan:
        first = last = yield from visit(start)
        if not steering.streak:
            last = yield from confirmed((yield from steering.measure(settle=settle)))
        noise = _NOISE_MARGIN * difference(first, last)
        position = start
        step = coarse
        while position != stop and not steering.streak:
            near = abs(stop - position) <= step * (1 + 1e-9)
            position = stop if near else position + math.copysign(step, stop - start)
            result = yield from visit(position)
            change = math.sqrt(max(difference(last, result) ** 2 - noise**2, 0.0))
            if result.changes or math.isnan(change):
                step = fine
            else:
                step *= change_per_step / max(change, change_per_step / 2)
            step = min(max(step, fine), coarse)
            last = result
        if steering.streak:
            finding = getattr(until, "finding", "") or "the condition was met"
            return f"{finding}, with {controller.name} at {position:g}"
        return f"{controller.name} reached {stop:g}"

    about = {
        "plan_name": "adaptive_ramp",
        "detectors": [detector.name for detector in detectors],
        "motors": [controller.name],
        "plan_args": {
            "start": start,
            "stop": stop,
            "coarse": coarse,
            "fine": fine,
            "time_limit": time_limit,
            **({"until": repr(until), "confirm": confirm} if until else {}),
        },
    }
    return (yield from steering.run(check(), ramp(), fallback, about | dict(md or {})))


def _check_reach(controller: Any, end: float) -> Plan:
    refusal = f"{controller.name} cannot go to {end}; keep within its limits"
    low, high = getattr(controller, "limits", (0, 0))
    if not math.isfinite(end) or (low < high and not low <= end <= high):
        raise InputError(refusal)
    errors: list[Exception] = []

    async def ask() -> None:
        try:
            await maybe_await(controller.check_value(end))
        except Exception as error:
            errors.append(error)

    if isinstance(controller, Checkable):  # ophyd-async's devices have no `limits`.
        yield from bps.wait_for([ask])
    if errors:
        raise InputError(f"{refusal} ({describe(errors[0])})")
