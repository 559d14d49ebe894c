"""The points that the agent and a plain Gaussian process need to find a property's best value.

python -m benchmarks.accuracy.optimise [SPREADS_FOLDER [WAFERS]]
"""

import sys
import warnings
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from phasewatch.analysis.regions import AgentSettings
from phasewatch.simulators import simulate_wafer
from phasewatch.storage.spreads import read_spread
from phasewatch.workflows._rehearsal import rehearse
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

LIMIT = 80
FIRST_WAFER = 2000  # None from here on was used to choose a default.


def plain_process(spread, key, seed):
    """Yield the values that expected improvement takes, with its kernel refitted at each step."""
    space, values = spread.points.coordinates(), spread.properties[key]
    taken = list(np.random.default_rng(seed).choice(len(values), 2, replace=False))
    yield from values[taken]
    kernel = ConstantKernel() * Matern(1.0, (0.1, 10), nu=2.5) + WhiteKernel(0.01, (1e-4, 1))
    while True:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = GaussianProcessRegressor(kernel, normalize_y=True).fit(
                space[taken], values[taken]
            )
        mean, deviation = fit.predict(space, return_std=True)
        z = (mean - values[taken].max()) / deviation
        gain = deviation * (z * norm.cdf(z) + norm.pdf(z))
        gain[taken] = -1
        taken.append(gain.argmax())
        yield values[taken[-1]]


def agent(spread, key, seed):
    for each in rehearse(spread, AgentSettings(maximise=key, seed=seed)):
        yield spread.properties[key][each.growing.measured[-1]]


def points_to(target, values):
    return next((n for n, value in enumerate(islice(values, LIMIT), 1) if value >= target), LIMIT)


def compare(what, cases, methods=(agent, plain_process)):
    for method in methods:
        counts = [
            points_to(target, method(spread, key, seed)) for spread, key, seed, target in cases
        ]
        print(
            f"{what}, {method.__name__}: median {np.median(counts):g}, mean {np.mean(counts):.1f}",
            flush=True,
        )


def magnet_cases(folder, seeds):
    values = np.loadtxt(folder / "fe-ga-pd-as-published/FeGaPd_Mag.txt", delimiter=",")[:, 1]
    spread = replace(read_spread(folder / "fe-ga-pd.npz"), properties={"magnet": values})
    return [(spread, "magnet", seed, 0.99 * values.max()) for seed in seeds]


def wafer_cases(seeds):
    wafers = {seed: simulate_wafer(seed, 400) for seed in seeds}
    return [(w, "merit", seed, w.properties["merit"].max()) for seed, w in wafers.items()]


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data/spreads")
    wafers = int(sys.argv[2]) if len(sys.argv) > 2 else 12
    compare("the strongest magnet of Fe-Ga-Pd, to 1%", magnet_cases(folder, range(1000, 1050)))
    compare(
        "the best of 400 simulated points", wafer_cases(range(FIRST_WAFER, FIRST_WAFER + wafers))
    )
