"""How the analysis is keeping up, and what stands in its way."""

import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from ...analysis import describe
from ..inputs import Interrupted

log = logging.getLogger("phasewatch")
_RATE_WINDOW = 10.0


@dataclass(frozen=True)
class Progress:
    """The state of a live analysis."""

    frames: int
    """Analysed since it started."""
    unusable: int
    """Those of them whose status is not "ok"."""
    rate: float
    """Frames a second, over the last ten seconds."""
    lag: float
    """Seconds from the last frame's arrival to its result."""
    backlog: int
    """Documents that are not yet analysed."""
    unstored: int
    """Rows that Tiled does not have yet."""
    problems: tuple[str, ...]
    """What is holding things up now."""
    set_aside: tuple[str, ...] = ()
    """What could not be handled and holds nothing up: the last hundred, each with its cause."""
    refused: tuple[str, ...] = ()
    """Those of them that are results which Tiled will not get."""


class Health:
    """Counts frames, and logs each problem when it begins and when it ends. Any thread."""

    def __init__(self) -> None:
        self.frames = 0
        self.unusable = 0
        self.lag = 0.0
        self.problems: dict[str, str] = {}
        self.left_out: deque[str] = deque(maxlen=100)
        self.refused: deque[str] = deque(maxlen=100)
        self.closing = threading.Event()
        self._recent: deque[tuple[float, int]] = deque(maxlen=512)

    def count(self, usable: bool, lag: float) -> None:
        self.frames += 1
        self.unusable += not usable
        self.lag = lag
        self._recent.append((time.monotonic(), self.frames))

    def rate(self) -> float:
        now = time.monotonic()
        recent = [pair for pair in list(self._recent) if pair[0] > now - _RATE_WINDOW]
        return (self.frames - recent[0][1]) / max(now - recent[0][0], 1e-3) if recent else 0.0

    def report(self, part: str, problem: str, aside: str = "") -> None:
        """`aside` is for the log alone."""
        if self.problems.get(part) != problem:
            log.error("%s%s", problem, aside)
        self.problems[part] = problem

    def clear(self, part: str) -> None:
        if self.problems.pop(part, None):
            log.warning("%s works again", part)

    def set_aside(self, problem: str, aside: str = "") -> None:
        if problem not in list(self.left_out):
            self.left_out.append(problem)
            log.error("%s%s", problem, aside)

    def refuse(self, problem: str, aside: str = "") -> None:
        """Set aside results that Tiled will not get."""
        self.refused.append(problem)
        self.set_aside(problem, aside)

    def persist[T](self, part: str, write: Callable[[], T]) -> T:
        """Write to the journal, waiting out a full or missing disk."""
        while True:
            try:
                done = write()
            except (OSError, sqlite3.OperationalError) as error:
                self.report(
                    part,
                    f"the journal cannot be written ({describe(error)}); the scan goes on, "
                    "and the analysis will when the disk has room",
                )
            else:
                self.clear(part)
                return done
            if self.closing.wait(0.5):
                raise Interrupted
