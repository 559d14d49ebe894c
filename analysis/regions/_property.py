"""Where a property should be greatest, if it is smooth within regions and may jump between them.

The idea of letting the phase map shape the model is that of CAMEO (Kusne et al. 2020).
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Kernel, Matern

LENGTHS = (0.6, 1.5, 4.0)
"""Over which the property may change, in the spread's root-mean-square radius."""
JUMPS = (0.05, 0.9)
"""The shares of its variance that may be each region's own."""
NOISES = (1e-4, 0.03)
UNSEEN = 0.15
"""The chance that a point far from all those measured lies in a region not yet seen."""
MOST_VALUES = 300
"""The best and the latest values are modelled, so that a long scan stays quick."""


class Forecast(NamedTuple):
    """For some points."""

    mean: np.ndarray
    gain: np.ndarray
    """The expected improvement on the best value so far."""
    unseen: np.ndarray
    """The part of that which only a region not yet seen could bring."""


class PropertyModel:
    """Gaussian processes of several kinds, each weighted by how well it explains the `values`.

    These were measured at `space`, in `regions`.
    """

    def __init__(self, space: np.ndarray, regions: np.ndarray, values: np.ndarray) -> None:
        kept = np.union1d(
            np.argsort(values)[-MOST_VALUES // 2 :], np.arange(len(values))[-MOST_VALUES // 2 :]
        )
        self._centre, self._scale = values.mean(), values.std() or abs(values[0]) or 1.0
        scores = (values[kept] - self._centre) / self._scale
        self._best = scores.max()
        places = np.column_stack([space[kept], regions[kept]])
        fits, sizes, evidence = [], [], []
        for length, jump, noise in product(LENGTHS, JUMPS, NOISES):
            kernel = _kernel(space.shape[1], length, jump)
            fit = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None)  # pyright: ignore[reportArgumentType]
            fit.fit(places, scores)
            # The overall variance is integrated out, under a prior worth two values of 1.
            size = (2 + scores @ fit.alpha_) / (2 + len(scores))
            fits.append(fit)
            sizes.append(size)
            evidence.append(-np.log(np.diag(fit.L_)).sum() - (len(scores) + 2) / 2 * np.log(size))
        weights = softmax(evidence)
        likely = np.argsort(-weights)[: min(6, np.sum(weights > 0.03))]
        self._models = [(fits[i], sizes[i], weights[i] / weights[likely].sum()) for i in likely]

    def forecast(self, space: np.ndarray, chances: np.ndarray, distance: np.ndarray) -> Forecast:
        """Average over the regions that each point may lie in.

        `chances` is points × regions. `distance` runs from 0 at a measurement to 1 far from any.
        """
        unseen = UNSEEN * distance[:, None]
        chances = np.column_stack([chances * (1 - unseen), unseen])
        points, regions = np.nonzero(chances > 0.01)
        chance = chances[points, regions]
        mean, gain = np.zeros((2, len(points)))
        for fit, size, weight in self._models:
            centre, deviation = fit.predict(np.column_stack([space[points], regions]), True)
            deviation = np.sqrt(size) * deviation + 1e-9
            z = (centre - self._best) / deviation
            gain += weight * deviation * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
            mean += weight * centre

        def average(values: np.ndarray) -> np.ndarray:
            return self._scale * np.bincount(points, chance * values) / np.bincount(points, chance)

        new = regions == chances.shape[1] - 1
        return Forecast(self._centre + average(mean), average(gain), average(gain * new))


def _kernel(dimensions: int, length: float, jump: float) -> Kernel:
    """Places end in the region's label, along which a tiny length keeps regions apart."""
    across = Matern([length] * dimensions + [1e9], nu=2.5)  # pyright: ignore[reportArgumentType]
    within = Matern([length] * dimensions + [1e-3], nu=2.5)  # pyright: ignore[reportArgumentType]
    return (1 - jump) * across + jump * within + RBF(1e9)
