"""What every driver does between measurements: tell the agent, ask it, and keep the record."""

import json
import logging
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..analysis import InputError, Result
from ..analysis.regions import MAX_MEASURED, PhaseMap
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
        analysis: LiveAnalysis,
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
        self._phases: dict[str, None] = {}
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
            "quality": agent.quality(),
            "value": agent.values.get(point, math.nan),
            "best_point": -1 if (best := agent.best_point()) is None else best,
            "settled": agent.should_stop()[0],
            "next_point": following,
            "next_reason": agent.choices[following].reason if self.queue else "",
            "names": json.dumps(agent.names()),
            "failures": json.dumps(agent.failures),
            "regions": now.regions.astype("int16"),
            "confidence": now.confidence.astype("float32"),
            **self._measured_so_far(now),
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

    def _measured_so_far(self, now: PhaseMap) -> Decision:
        """With these, the last decision of any one run is enough to draw the whole campaign."""
        agent, count = self._agent, len(self._agent.points)
        row: Decision = {"order": np.zeros(count, "int16")}
        row["order"][agent.growing.measured] = 1 + np.arange(len(agent.growing.measured))
        if agent.settings.goal:
            row["values"] = np.full(count, np.nan)
            row["values"][list(agent.values)] = list(agent.values.values())
        if agent.settings.model:
            ids = row["phase_ids"] = np.zeros((count, agent.points.most_phases), "int16")
            fractions = row["phase_fractions"] = np.zeros(ids.shape, "float32")
            if now.amounts:
                self._phases |= dict.fromkeys(now.amounts.names)
                places = np.array(list(map(list(self._phases).index, now.amounts.names)), int)
                main = np.argsort(-now.amounts.fractions, axis=1)[:, : ids.shape[1]]
                ids[:, : main.shape[1]] = places[main]
                fractions[:, : main.shape[1]] = np.take_along_axis(now.amounts.fractions, main, 1)
            row["phase_names"] = json.dumps(list(self._phases))
        return row

    def _tell(self, point: int, outcome: Result | str) -> str:
        if isinstance(outcome, str):
            status = outcome
        elif outcome.status != "ok" or outcome.pattern is None:
            status = f"{outcome.status}: {outcome.reason}" if outcome.reason else "no pattern"
        else:
            phases = [phase.name for phase in outcome.phases.phases] if outcome.phases else []
            pattern, goal = outcome.pattern, self._agent.settings.goal
            curve = {
                "q": pattern.q,
                "intensity": pattern.intensity,
                "wavelength": pattern.wavelength,
            }
            curve |= {goal: outcome.value(goal)} if goal else {}
            try:
                self._agent.ingest([{ID: point, "phases": " + ".join(phases), **curve}])
                return "ok"
            except InputError as error:
                status = str(error)
        log.warning("point %d is skipped: %s", point, status)
        self._agent.register_failures([{ID: point, "reason": status}])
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
            "surveyed": points.surveyed,
        }
        if points.composition is not None:
            row["composition"] = points.composition
        self._analysis.record(raw_uid, "spread", row)
