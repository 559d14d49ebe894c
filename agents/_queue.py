"""The agent beside a queue server, fed by its documents."""

import queue
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from ..analysis import InputError, Result
from ._agent import SpreadAgent
from ._campaign import Campaign, Decision

if TYPE_CHECKING:
    from ..callbacks import LiveAnalysis


class QueueDriver:
    """Adds the agent's points to a queue server. Subscribe it to that server's documents.

    It passes every document on to `analysis`. `api` is a bluesky-queueserver-api `REManagerAPI`.
    Devices go by their names on the server, and `plan` takes the arguments of `measure_point`.
    """

    def __init__(
        self,
        api: Any,
        detectors: Sequence[str],
        x_motor: str,
        y_motor: str,
        agent: SpreadAgent,
        analysis: LiveAnalysis,
        plan: str = "measure_point",
    ) -> None:
        self._api, self._plan, self._devices = api, plan, [list(detectors), x_motor, y_motor]
        self._agent, self._analysis = agent, analysis
        # A device's data key is its path on the server, joined by underscores.
        agent.motors = x_motor.replace(".", "_"), y_motor.replace(".", "_")
        self._points: dict[str, int] = {}
        self._finished: queue.SimpleQueue[tuple[int, Any, Future[Result]]] = queue.SimpleQueue()

    def __call__(self, name: str, doc: Any) -> None:
        """Take a Bluesky document."""
        if name == "start" and doc.get("campaign") == self._agent.campaign and "point" in doc:
            self._points[doc["uid"]] = doc["point"]
        elif name == "stop" and doc["run_start"] in self._points:
            self._finished.put(
                (self._points.pop(doc["run_start"]), doc, self._analysis.last_result())
            )
        self._analysis(name, doc)

    def run(
        self,
        budget: int | None = None,
        *,
        batch: int = 1,
        until_settled: bool = False,
        timeout: float = 3600.0,
        watch: Callable[[Decision], None] | None = None,
        md: Mapping[str, Any] | None = None,
    ) -> None:
        """Work as `explore_spread` does, waiting up to `timeout` seconds for each point.

        The queue must start its items itself. However this ends, it leaves none of its own there.
        """
        campaign = Campaign(self._agent, self._analysis, budget, batch, until_settled, watch)
        items: dict[int, str] = {}
        try:
            while campaign.queue:
                for point in campaign.queue:
                    if point not in items:
                        items[point] = self._add(point, dict(md or {}) | campaign.metadata)
                point, stop, future = self._next_finished(timeout)
                if items.pop(point, None):
                    failed = stop["exit_status"] != "success"
                    outcome = stop.get("reason") or "failed" if failed else future.result(timeout)
                    campaign.report(stop["run_start"], point, outcome)
        finally:
            if items:
                self._api.item_remove_batch(uids=list(items.values()), ignore_missing=True)

    def _add(self, point: int, md: dict[str, Any]) -> str:
        item = {
            "item_type": "plan",
            "name": self._plan,
            "args": [*self._devices, self._agent.position(point)],
            "kwargs": {"md": md | {"point": point}},
        }
        return self._api.item_add(item)["item"]["item_uid"]

    def _next_finished(self, timeout: float) -> tuple[int, Any, Future[Result]]:
        try:
            point, stop, future = self._finished.get(timeout=timeout)
        except queue.Empty:
            raise InputError(
                f"no point was measured in {timeout:g} s; check that the queue starts by itself "
                "and that its documents reach this driver"
            ) from None
        if stop["exit_status"] == "abort":
            raise InputError(f"point {point} was aborted on the server; start again to go on")
        return point, stop, future
