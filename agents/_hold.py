"""Hold until the results say so."""

import time
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bluesky.utils import Msg, plan

from ..analysis import Result
from ._steering import Ending, Fallback, Plan, Steering, check_positive

if TYPE_CHECKING:
    from ..callbacks import LiveAnalysis


@plan
def hold_until(
    analysis: "LiveAnalysis",
    detectors: Sequence[Any],
    condition: Callable[[Result], bool],
    *,
    time_limit: float,
    interval: float = 0.0,
    confirm: int = 3,
    patience: float = 60.0,
    fallback: Fallback | None = None,
    md: Mapping[str, Any] | None = None,
) -> Generator[Msg, Any, Ending]:
    """Take frames, moving nothing, until `condition` holds for `confirm` good ones in a row.

    Times are in seconds, and `interval` runs from the start of one frame to that of the next.
    After `patience` without a good result the run ends and the plan `fallback()` runs; with no
    fallback, this raises. The `Ending` that it returns says whether the condition was met.
    """
    check_positive(confirm=confirm)
    steering = Steering(analysis, detectors, time_limit, patience)

    def hold() -> Plan:
        streak = 0
        while True:
            began = time.monotonic()
            result = yield from steering.measure()
            earlier = 0 if steering.retaken else streak
            streak = earlier + 1 if condition(result) else 0
            steering.note = getattr(condition, "finding", "")
            if streak >= confirm:
                return steering.note or "the condition was met"
            yield from steering.rest(began + interval - time.monotonic())

    about = {
        "plan_name": "hold_until",
        "detectors": [detector.name for detector in detectors],
        "plan_args": {"condition": repr(condition), "time_limit": time_limit, "confirm": confirm},
        "hints": {"dimensions": [(("time",), "primary")]},
    }
    return (yield from steering.run(hold(), fallback, about | dict(md or {})))
