"""Waiting for the result of the frame that a plan has just taken."""

import time
from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any

import bluesky.plan_stubs as bps
import bluesky.preprocessors as bpp
from bluesky.utils import Msg, MsgGenerator, NoReplayAllowed

from ..analysis import Result

if TYPE_CHECKING:
    from ..callbacks import LiveAnalysis

_POLL = 0.005  # s


class Frames:
    """Follows a plan's run from inside the RunEngine, and pairs its frames with their results.

    It has a subscription of its own, so what it knows of the run does not depend on the analysis,
    which may have been closed or unsubscribed.
    """

    def __init__(self, analysis: LiveAnalysis) -> None:
        self._analysis = analysis
        self._primary: set[str] = set()
        self._event = ""
        self.start: Mapping[str, Any] = {}
        """The run's start document."""
        self.count = 0
        """Events in its primary stream so far."""
        self.pauses = 0
        """How often the RunEngine has been paused or suspended."""
        self.replay = True
        """Whether the RunEngine, on resuming, may repeat all since the last checkpoint."""

    @property
    def run(self) -> str:
        """The run's uid."""
        return self.start.get("uid", "")

    def watch(self, plan: MsgGenerator[Any]) -> MsgGenerator[Any]:
        """Run a plan that opens one run, and follow that run."""
        # The RunEngine tells every object that has been in a message when it pauses.
        yield Msg("null", self)
        try:
            return (yield from bpp.subs_wrapper(plan, self._see))
        finally:
            self.replay = True

    def result(self, timeout: float) -> Generator[Msg, Any, Result | None]:
        """The result of the last event, or None if it takes over `timeout` seconds.

        Raises InputError if the analysis will never have it.
        """
        future = self._analysis.result_of(self._event)
        deadline = time.monotonic() + timeout
        yield from bps.checkpoint()
        while not future.done():
            if time.monotonic() > deadline:
                return None
            yield from bps.sleep(_POLL)
            yield from bps.checkpoint()
        return future.result()

    def pause(self) -> None:
        """Called by the RunEngine, as for any device that is `Pausable`."""
        self.pauses += 1
        if not self.replay:
            raise NoReplayAllowed

    def resume(self) -> None:
        """Called by the RunEngine."""

    def _see(self, name: str, doc: Any) -> None:
        if name == "start":
            self.start = self.start or doc
        elif name == "descriptor" and (doc["run_start"], doc.get("name")) == (self.run, "primary"):
            self._primary.add(doc["uid"])
        elif name == "event" and doc["descriptor"] in self._primary:
            self._event = doc["uid"]
            self.count += 1
        elif name == "event_page" and doc["descriptor"] in self._primary:
            self._event = doc["uid"][-1]
            self.count += 1
