"""The agent on an archived spread with no devices, for scoring it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ..agents import SpreadAgent
from ..analysis.regions import AgentSettings, Spread, fowlkes_mallows
from ..simulators import stage_positions


def rehearse(
    spread: Spread, settings: AgentSettings, *, at_random: bool = False
) -> Iterator[SpreadAgent]:
    """Yield the agent after each point, chosen by it or `at_random`, until none is left."""
    agent = SpreadAgent(replace(spread.points, xy=stage_positions(spread.points)), settings)
    q, goal = spread.q, settings.goal
    for drawn in np.random.default_rng(settings.seed).permutation(len(spread.points)):
        point = drawn if at_random else agent.suggest()[0]["_id"]
        outcome = {"q": q, "intensity": spread.intensity[point], "wavelength": spread.wavelength}
        sought = {goal: spread.properties[goal][point]} if goal else {}
        agent.ingest([{"_id": point, **outcome, **sought}])
        yield agent


def learning_curve(
    spread: Spread, settings: AgentSettings, budget: int, *, at_random: bool = False
) -> list[float]:
    """Return the Fowlkes–Mallows score against the spread's labels after each point."""
    assert spread.labels is not None
    agents = islice(rehearse(spread, settings, at_random=at_random), budget)
    return [fowlkes_mallows(spread.labels, agent.phase_map().regions) for agent in agents]
