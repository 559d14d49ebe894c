"""Ramp with finer steps where the sample changes."""

import math
from collections.abc import Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bluesky.utils import Msg, plan

from ..analysis import InputError
from ..analysis.changes import difference
from ._steering import Ending, Fallback, Plan, Steering, check_positive

if TYPE_CHECKING:
    from ..callbacks import LiveAnalysis

_NOISE_MARGIN = 1.3


@plan
def adaptive_ramp(
    analysis: "LiveAnalysis",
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
    patience: float = 60.0,
    fallback: Fallback | None = None,
    md: Mapping[str, Any] | None = None,
) -> Generator[Msg, Any, Ending]:
    """Step a controller from `start` to `stop`, by `coarse` where nothing happens, down to `fine`.

    It never passes either end and never turns back, since a reaction cannot be undone. Steps are
    sized to change the curve by about `change_per_step`, on the scale of change detection. Two
    frames are taken at `start`, to learn the noise. `settle` is the wait after each move. Times
    are in seconds; `patience`, `fallback` and what is returned are as in `hold_until`.
    """
    check_positive(coarse=coarse, fine=fine, change_per_step=change_per_step)
    if fine > coarse:
        raise InputError(f"the fine step, {fine}, is above the coarse one, {coarse}; swap them")
    low, high = getattr(controller, "limits", (0, 0))
    for end in (start, stop):
        if not math.isfinite(end) or (low < high and not low <= end <= high):
            raise InputError(f"{controller.name} cannot go to {end}; keep within its limits")
    steering = Steering(analysis, [*detectors, controller], time_limit, patience)

    def visit(position: float) -> Plan:
        steering.note = f"{controller.name} was last set to {position:g}"
        yield from steering.move(controller, position)
        yield from steering.rest(settle)
        return (yield from steering.measure())

    def ramp() -> Plan:
        first = yield from visit(start)
        last = yield from steering.measure()
        noise, position, step = _NOISE_MARGIN * difference(first, last), start, coarse
        while position != stop:
            near = abs(stop - position) <= step * (1 + 1e-9)
            position = stop if near else position + math.copysign(step, stop - start)
            result = yield from visit(position)
            change = math.sqrt(max(difference(last, result) ** 2 - noise**2, 0.0))
            if result.changes or math.isnan(change):
                step = fine
            else:
                step *= change_per_step / max(change, change_per_step / 2)
            step, last = min(max(step, fine), coarse), result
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
        },
    }
    return (yield from steering.run(ramp(), fallback, about | dict(md or {})))
