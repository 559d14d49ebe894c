"""What every driver does between measurements: tell the agent, ask it, and keep the record."""

import json
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..analysis import InputError, Result
from ..analysis.regions import MAX_MEASURED
from ._agent import ID, SpreadAgent

if TYPE_CHECKING:
    from ..callbacks import LiveAnalysis

log = logging.getLogger("phasewatch")
FAILURES_IN_A_ROW = 5
"""More mean that the beamline is at fault, not the points."""
Decision = dict[str, Any]


class Campaign:
    """One stretch of an agent's work. `queue` holds the points to measure, in order."""

    def __init__(
        self,
        agent: SpreadAgent,
        analysis: "LiveAnalysis",
        budget: int | None,
        batch: int,
        until_settled: bool,
        watch: Callable[[Decision], None] | None,
    ) -> None:
        if batch < 1 or (budget is not None and budget < 1):
            raise InputError("the budget and the batch must be at least 1")
        self._budget = min(budget or MAX_MEASURED, len(agent.points))
        if self._budget > MAX_MEASURED:
            raise InputError(f"the agent takes at most {MAX_MEASURED:,} points; lower the budget")
        self._agent, self._analysis, self._batch, self._watch = agent, analysis, batch, watch
        self._until_settled = until_settled or budget is None
        self._failures = 0
        self._described = ""
        agent.withdraw()
        self.metadata = {"campaign": agent.campaign, "motors": list(agent.motors)}
        self.queue: list[int] = []
        self._refill()

    def report(self, raw_uid: str, point: int, outcome: Result | str) -> None:
        """Take a point's result, or why there is none, and store the decision that follows."""
        agent, status = self._agent, self._tell(point, outcome)
        self._failures = 0 if status == "ok" else self._failures + 1
        self.queue.remove(point)
        if self._failures >= FAILURES_IN_A_ROW:
            self.queue.clear()
        elif not self.queue:
            self._refill()
        now, following = agent.phase_map(), self.queue[0] if self.queue else -1
        decision = {
            "point": point,
            "frame": outcome.frame if isinstance(outcome, Result) else -1,
            "status": status,
            "reason": agent.choices[point].reason,
            "gain": agent.choices[point].gain,
            "measured": len(agent.growing.measured),
            "n_regions": len(now.typical),
            "mean_confidence": float(now.confidence.mean()),
            "settled": agent.should_stop()[0],
            "next_point": following,
            "next_reason": agent.choices[following].reason if self.queue else "",
            "names": json.dumps(agent.names()),
            "regions": now.regions.astype("int16"),
            "confidence": now.confidence.astype("float32"),
        }
        self._describe(raw_uid)
        self._analysis.record(raw_uid, "decisions", decision)
        if self._watch:
            self._watch(decision)
        if self._failures >= FAILURES_IN_A_ROW:
            raise InputError(
                f'{self._failures} points in a row failed, the last with "{status}"; '
                "put that right and start again"
            )

    def _tell(self, point: int, outcome: Result | str) -> str:
        if isinstance(outcome, str):
            status = outcome
        elif outcome.status != "ok" or outcome.pattern is None:
            status = f"{outcome.status}: {outcome.reason}" if outcome.reason else "no pattern"
        else:
            phases = [phase.name for phase in outcome.phases.phases] if outcome.phases else []
            curve = {"q": outcome.pattern.q, "intensity": outcome.pattern.intensity}
            try:
                self._agent.ingest([{ID: point, "phases": " + ".join(phases), **curve}])
                return "ok"
            except InputError as error:
                status = str(error)
        log.warning("point %d is skipped: %s", point, status)
        self._agent.register_failures([{ID: point}])
        return status

    def _refill(self) -> None:
        room = self._budget - len(self._agent.growing.measured)
        if room > 0 and not (self._until_settled and self._agent.should_stop()[0]):
            self.queue = [each[ID] for each in self._agent.suggest(min(room, self._batch))]

    def _describe(self, raw_uid: str) -> None:
        if raw_uid == self._described:
            return
        points, self._described = self._agent.points, raw_uid
        row = {
            "elements": json.dumps(points.elements),
            "motors": json.dumps(self._agent.motors),
            "settings": self._agent.settings.model_dump_json(),
            "xy": points.xy,
        }
        if points.composition is not None:
            row["composition"] = points.composition
        self._analysis.record(raw_uid, "spread", row)
