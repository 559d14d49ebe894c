"""How soon the agent has a good map, and how good its map is when it stops by itself.

python -m benchmarks.accuracy.agent [SPREADS_FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from phasewatch.analysis.regions import AgentSettings, fowlkes_mallows, map_spread
from phasewatch.storage.spreads import read_spread
from phasewatch.workflows._rehearsal import learning_curve, rehearse

from benchmarks.accuracy.regions import SPREADS

SEEDS = range(1000, 1010)  # None of these was used to choose a default.
RUNS = {"fe-ga-pd": 10, "ge-sb-te": 10, "bi-cu-v-o": 10, "fe-co-ni": 5, "al-li-fe-o-synthetic": 5}


def learning(what, spread, budget, regions=None, at_random=False):
    """The median over the seeds of the score against the published regions."""
    settings = [AgentSettings(regions=regions, seed=seed) for seed in SEEDS]
    curves = [learning_curve(spread, each, budget, at_random=at_random) for each in settings]
    median = np.median(curves, axis=0)
    first = [np.argmax(median >= bar) + 1 if median.max() >= bar else None for bar in (0.8, 0.9)]
    print(
        f"{what}: {median[15]:.3f} at 16 points, {median[39]:.3f} at 40, {median[59]:.3f} at 60, "
        f"and to {budget} at least {median[59:].min():.3f}; 0.8 at {first[0]}, 0.9 at {first[1]}",
        flush=True,
    )


def stopping(spread, seeds):
    """The points measured, and the score against the map of the whole spread."""
    whole = map_spread(spread).regions
    counts, scores = [], []
    for seed in seeds:
        agents = rehearse(spread, AgentSettings(seed=seed))
        agent = next(each for each in agents if each.should_stop()[0])
        counts.append(len(agent.growing.measured))
        scores.append(fowlkes_mallows(whole, agent.phase_map().regions))
    both = np.sum((np.array(scores) >= 0.8) & (np.array(counts) <= len(whole) / 3))
    print(
        f"{spread.name}: stops at {np.median(counts):g} ({min(counts)} to {max(counts)}) of "
        f"{len(whole)} points with {np.median(scores):.2f} ({min(scores):.2f} to "
        f"{max(scores):.2f}); {both} of {len(seeds)} have 0.8 from a third of the points",
        flush=True,
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else SPREADS)
    for name, runs in RUNS.items():
        stopping(read_spread(folder / f"{name}.npz"), SEEDS[:runs])
    alloy = read_spread(folder / "fe-ga-pd.npz")
    learning("Fe-Ga-Pd with the defaults", alloy, 100)
    learning("  at random", alloy, 60, at_random=True)
    learning("  told of five regions, from 37 to 48°", alloy.within(37, 48), 60, regions=5)
