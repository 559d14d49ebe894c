"""What every speed benchmark reports, and how it is timed."""

import time
from dataclasses import dataclass


@dataclass
class Row:
    """One of our times beside a peer's or a baseline's, taken in the same run."""

    what: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None
    """The least acceptable peer_seconds / seconds."""


def best_of(call, repeats=5, inner=1):
    """Seconds a call: the best of `repeats` means of `inner` calls, after one to warm up."""
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        for _ in range(inner):
            call()
        times.append((time.perf_counter() - start) / inner)
    return min(times)
