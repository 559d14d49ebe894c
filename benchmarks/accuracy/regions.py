"""Maps and the agent against known regions, as Fowlkes-Mallows scores over all points.

python -m benchmarks.accuracy.regions [SPREADS_FOLDER]
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from phasewatch.analysis.regions import AgentSettings, MapSettings, fowlkes_mallows, map_spread
from phasewatch.simulators import simulate_wafer
from phasewatch.storage.spreads import read_spread
from phasewatch.workflows._rehearsal import learning_curve

WAFERS = range(1000, 1030)  # None of these was used to choose a default.
MORE_SEEDS = [(False, 120, 200), (False, 120, 210), (True, 120, 200), (True, 120, 210)]


def score(spread, regions=None):
    return fowlkes_mallows(spread.labels, map_spread(spread, MapSettings(regions=regions)).regions)


def show(what, scores):
    span = f" ({min(scores):.2f} to {max(scores):.2f})" if len(scores) > 1 else ""
    print(f"{what}: {np.median(scores):.3f}{span}", flush=True)


def maps(iron, oxide):
    rng = np.random.default_rng(0)
    show("map, fe-ga-pd", [score(iron, 5)])
    show(
        "  20 subsamples of 90%",
        [score(iron.take(rng.permutation(278)[:250]), 5) for _ in range(20)],
    )
    show("  number of regions not given", [score(iron)])
    show("map, al-li-fe-o-synthetic", [score(oxide, 16)])
    size = 0.01 * oxide.intensity.max(axis=1, keepdims=True)
    noisy = oxide.intensity + size * rng.normal(size=(20, *oxide.intensity.shape))
    show("  20 draws of 1% noise", [score(replace(oxide, intensity=each), 16) for each in noisy])
    show("  number of regions not given", [score(oxide)])


def simulated():
    wafers = [simulate_wafer(seed) for seed in WAFERS]
    show("map, 30 simulated wafers, number of regions not given", [score(w) for w in wafers])
    for at_random in (False, True):
        curves = [learning_curve(w, AgentSettings(), 60, at_random=at_random) for w in wafers]
        show(
            f"  60 of 600 points, {'at random' if at_random else 'by the agent'}",
            [c[-1] for c in curves],
        )
    mixed = [simulate_wafer(seed, 300, equilibrium=True) for seed in WAFERS[:10]]
    show("map, 10 wafers in equilibrium", [score(w, len(set(w.labels))) for w in mixed])


def agent(iron):
    for at_random, budget, first_seed in [(False, 278, 0), (True, 120, 0), *MORE_SEEDS]:
        settings = [AgentSettings(regions=5, seed=first_seed + i) for i in range(10)]
        curves = [learning_curve(iron, each, budget, at_random=at_random) for each in settings]
        median = np.median(curves, axis=0)
        first = [
            np.argmax(median >= bar) + 1 if median.max() >= bar else None for bar in (0.8, 0.9)
        ]
        print(
            f"fe-ga-pd {'at random' if at_random else 'by the agent'}, "
            f"seeds {first_seed} to {first_seed + 9}: "
            f"{median[24]:.3f} at 25 points, {median[59]:.3f} at 60, then at least "
            f"{median[59:].min():.3f}; first 0.8 at {first[0]}, 0.9 at {first[1]}",
            flush=True,
        )


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data/spreads")
    iron = read_spread(folder / "fe-ga-pd.npz").within(37, 48)
    maps(iron, read_spread(folder / "al-li-fe-o-synthetic.npz"))
    agent(iron)
    simulated()
