"""Hold until the results say so."""

import time
from collections.abc import Generator, Mapping, Sequence
from typing import Any

from bluesky.utils import Msg, plan

from ..analysis import InputError
from ..callbacks import LiveAnalysis
from ._conditions import Condition
from ._steering import Ending, Fallback, Plan, Steering, check_positive, check_wait


@plan
def hold_until(
    analysis: LiveAnalysis,
    detectors: Sequence[Any],
    condition: Condition,
    *,
    time_limit: float,
    interval: float = 0.0,
    confirm: int = 3,
    patience: float = 60.0,
    fallback: Fallback | None = None,
    md: Mapping[str, Any] | None = None,
) -> Generator[Msg, Any, Ending]:
    """Take frames, moving nothing, until a condition holds.

    Parameters
    ----------
    analysis
        The analysis, subscribed to this RunEngine.
    detectors
        All that is read with each frame. The first detector's results are judged.
    condition
        Takes a `Result`, and says whether the wait is over.
    time_limit
        Seconds after which the plan gives up, pauses included.
    interval
        Seconds from the start of one frame to that of the next.
    confirm
        How many good frames in a row must meet the condition.
    patience
        Seconds without a good result after which the plan gives up.
    fallback
        Makes the plan that runs after every ending but "done", errors and aborts included.
    md
        Adds to the start document.

    Returns
    -------
    Ending
        Whether the condition was met. With no fallback, "no result" is raised as an error.
    """
    steering = Steering(analysis, detectors, condition, time_limit=time_limit, patience=patience)

    def check() -> Plan:
        check_positive(confirm=confirm)
        check_wait(interval=interval)
        if condition is None:
            raise InputError("a hold needs a condition; give one, such as Appears('NiO')")
        yield from ()

    def hold() -> Plan:
        while True:
            began = time.monotonic()
            yield from steering.measure()
            if steering.streak >= confirm:
                return steering.note or "the condition was met"
            yield from steering.rest(began + interval - time.monotonic())

    about = {
        "plan_name": "hold_until",
        "detectors": [detector.name for detector in detectors],
        "plan_args": {"condition": repr(condition), "time_limit": time_limit, "confirm": confirm},
        "hints": {"dimensions": [(("time",), "primary")]},
    }
    return (yield from steering.run(check(), hold(), fallback, about | dict(md or {})))
