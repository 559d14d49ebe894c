"""The demo's autonomous experiment: an agent maps a wafer from frames."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from bluesky import RunEngine

from .. import agents, viewer
from .. import simulators as sim
from ..analysis.regions import AgentSettings, Spread, fowlkes_mallows
from ..callbacks import LiveAnalysis
from ._demo_outcome import Outcome
from ._rehearsal import learning_curve

_Q_RANGE = (2.0, 5.8)
_RANDOM_RUNS = 5


def run_spread(engine: RunEngine, analysis: LiveAnalysis, folder: Path, frames: int) -> Outcome:
    """Let the agent take `frames` points of an Fe-Co-Ni wafer, not told how many regions it has."""
    wafer = sim.simulate_alloy()
    truth, points = np.asarray(wafer.labels), wafer.points
    stage, shutter = sim.XYStage(), sim.Shutter()
    sample = sim.WaferSample(wafer, lambda: (stage.x.position, stage.y.position))  # pyright: ignore
    detector = sim.AreaDetector(sample, sim.flat_panel(512, 6), folder=folder, shutter=shutter)
    agent = agents.SpreadAgent(points, AgentSettings(q_range=_Q_RANGE))
    scores: list[float] = []

    def score(decision: dict[str, Any]) -> None:
        scores.append(fowlkes_mallows(truth, decision["regions"]))

    plan = agents.explore_spread([detector], stage.x, stage.y, agent, analysis, frames, watch=score)
    (uid,) = engine(  # pyright: ignore
        sim.with_dark(plan, detector, shutter),
        sample_name="Fe-Co-Ni wafer",
        phasewatch={"phases": {"elements": list(points.elements)}, "changes": False},
        **detector.metadata,
    )

    found, names = agent.phase_map(), {k: _short(name) for k, name in agent.names().items()}
    rows = []
    for region in list(found.typical)[:8]:
        members = found.regions == region
        label = np.bincount(truth[members]).argmax()
        held = _short(" + ".join(sim.ALLOY_REGIONS[label])) or "glass"
        named = names.get(region, "no phase")
        rows.append(
            (
                str(region),
                points.describe(members),
                f"{held}, {np.sum(truth == label)} points",
                f"{named}, {members.sum()} points",
            )
        )

    by_chance = _random_choice(wafer, len(scores))
    place = {"composition": points.composition, "elements": points.elements, "xy": points.xy}
    figure = viewer.exploration_figure(
        viewer.map_figure(found.regions, found.confidence, names=names, **place),
        viewer.map_figure(
            found.regions,
            found.confidence,
            names=names,
            order=agent.growing.measured,
            kind="wafer",
            **place,
        ),
        {"the agent": scores, f"random choice, median of {_RANDOM_RUNS}": by_chance},
    )
    headline = (
        f"From {len(scores)} of {len(points)} points the agent found {len(found.typical)} of "
        f"{len(sim.ALLOY_REGIONS)} regions. Its map scores {scores[-1]:.2f} (Fowlkes–Mallows), "
        f"against {by_chance[-1]:.2f} for points chosen at random."
    )
    columns = ("region", "centre, at.%", "the simulator held", "phasewatch found")
    return Outcome(uid, headline, columns, rows, figure)


def _random_choice(wafer: Spread, budget: int) -> list[float]:
    """The same mapping, on patterns with about the frames' noise, which cost far less."""
    counts = np.random.default_rng(0).poisson(500 * wafer.intensity)
    measured = replace(wafer, intensity=counts).within(*_Q_RANGE)
    curves = [
        learning_curve(measured, AgentSettings(seed=seed), budget, at_random=True)
        for seed in range(_RANDOM_RUNS)
    ]
    return np.median(curves, axis=0).tolist()


def _short(names: str) -> str:
    """Drop the database's entry from each phase's name."""
    return " + ".join(" ".join(name.split("_")[:2]) for name in names.split(" + "))
