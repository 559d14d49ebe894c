"""Score the agent on a labelled spread, with no devices, for learning curves."""

from dataclasses import replace

import numpy as np

from ..agents import SpreadAgent
from ..analysis.regions import AgentSettings, Spread, fowlkes_mallows
from ..simulators import stage_positions


def learning_curve(
    spread: Spread, settings: AgentSettings, budget: int, *, at_random: bool = False
) -> list[float]:
    """Return the Fowlkes–Mallows score after each point, chosen by the agent or `at_random`."""
    assert spread.labels is not None
    agent = SpreadAgent(replace(spread.points, xy=stage_positions(spread.points)), settings)
    shuffled, q = np.random.default_rng(settings.seed).permutation(len(spread.points)), spread.q
    scores = []
    for drawn in shuffled[:budget]:
        point = drawn if at_random else agent.suggest()[0]["_id"]
        agent.ingest([{"_id": point, "q": q, "intensity": spread.intensity[point]}])
        scores.append(fowlkes_mallows(spread.labels, agent.phase_map().regions))
    return scores
