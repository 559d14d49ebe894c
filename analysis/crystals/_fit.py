"""Least-squares fits of crystals, beside curves of which only the amount is free."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ._lattice import MOST_STRAIN, PairLattice
from ._model import DAMPING, R_STEP, SCALE, U, curve_and_slopes
from ._window import Window

# Typical value, spread, least and most of each kind of parameter.
_SHARED = [
    (1.0, 1e30, 0.0, 1e30),  # scale
    (0.02, 0.1, 0.0, 0.15),  # 1 / size, Å⁻¹
    (0.02**2, 0.0006, 0.0, 0.1**2),  # Qdamp², Å⁻²: area detectors give 0.01 to 0.05 Å⁻¹
    (2.0, 3.0, 0.0, 14.0),  # δ2, Å²
    (0.0, 0.002, 0.0, 0.15**2),  # Qbroad², Å⁻²
]
_U = (0.008, 0.012, 0.0003, 0.15)  # Å²
_EXPANSION = (0.0, 0.02, -MOST_STRAIN, MOST_STRAIN)
_DISTORTION = (0.0, 0.02, -1.5 * MOST_STRAIN, 1.5 * MOST_STRAIN)

_CORRELATED = 5.0  # points of misfit that carry one independent fact
_SETTLED = 0.2  # of cost
_FLOOR = 1e-4  # of y·y: the model is no more exact


class Crystal(NamedTuple):
    """One structure with its parameters."""

    lattice: PairLattice
    p: np.ndarray

    @property
    def strain(self) -> np.ndarray:
        """The amount of each of the lattice's strains."""
        return self.p[U + len(self.lattice.symbols) :]


@dataclass(frozen=True, eq=False)
class CrystalFit:
    """Some crystals and other curves, fitted together."""

    window: Window
    crystals: tuple[Crystal, ...]
    slopes: tuple[np.ndarray, ...]
    """Each crystal's derivatives, on the window's `whole`."""
    others: np.ndarray
    """The other curves, each at its fitted amount."""
    amounts: np.ndarray
    square: float
    """The weighted residual's sum of squares."""
    penalty: float
    """-2 log(prior)."""
    normal: np.ndarray
    """JᵀJ: the crystals' parameters in turn, and then the amounts."""
    stiffness: np.ndarray
    """The priors' inverse variances, in that order."""

    @cached_property
    def curves(self) -> np.ndarray:
        """Each crystal's G."""
        pairs = zip(self.crystals, self.slopes, strict=True)
        count = len(self.window.r)
        curves = [crystal.p[SCALE] * slopes[SCALE, -count:] for crystal, slopes in pairs]
        return np.reshape(curves, (-1, count))

    @cached_property
    def residual(self) -> np.ndarray:
        """G less all that was fitted."""
        return self.window.g - self.curves.sum(axis=0) - self.others.sum(axis=0)

    @cached_property
    def noise(self) -> float:
        """The part of `square` that is noise."""
        variances = self.window.noise_in(self.residual)
        return min(float(variances @ self.window.weights**2), self.square)

    @property
    def misfit(self) -> float:
        """The part of `square` that is not."""
        return self.square - self.noise

    @property
    def facts(self) -> float:
        """The independent points. Misfit is correlated, so it carries fewer than noise does."""
        return self.window.points / (1 + (_CORRELATED - 1) * self.misfit / self.square)

    def cost(self, facts: float) -> float:
        """-2 log(posterior), but for a constant, with a price on every parameter."""
        return facts * np.log(self.square) + self.penalty + 3 * len(self.normal)

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the parameters, in the order of `normal`."""
        precision = self.facts / self.square
        return _solve(precision * self.normal + np.diag(self.stiffness), np.eye(len(self.normal)))


def start(lattice: PairLattice, expansion: float, inverse_size: float) -> Crystal:
    """A crystal with typical parameters, whose scale is yet to be found."""
    p = _priors(lattice, None)[0]
    p[:2] = 0.0, inverse_size
    p[U + len(lattice.symbols)] = expansion
    return Crystal(lattice, p)


def refine(
    window: Window,
    crystals: Sequence[Crystal],
    others: np.ndarray,
    qdamp: float | None,
    rounds: int = 25,
) -> CrystalFit:
    """Fit crystals by damped Gauss-Newton steps, for as long as that pays.

    `others` are curves on the window's r, and `qdamp` is held if it is given.
    """
    others = others[:, : len(window.r)]
    free = np.tile([[0.0], [1e30], [-1e30], [1e30]], len(others))
    typical, spread, least, most = np.hstack([*(_priors(c.lattice, qdamp) for c in crystals), free])
    stiffness = spread**-2
    ends = np.cumsum([0, *(len(crystal.p) for crystal in crystals)])
    linear = np.append(ends[:-1], np.arange(ends[-1], len(typical)))
    trial = np.concatenate([*(crystal.p for crystal in crystals), np.zeros(len(others))])
    trial = trial.clip(least, most)
    facts = window.points / _CORRELATED**0.5
    floor = _FLOOR * float(window.y @ window.y) + 1e-30
    best, best_p, least_cost = None, trial, np.inf
    for _ in range(rounds):
        trial[ends[:-1]] = 1
        slopes = [
            _slopes(crystal.lattice, p.tobytes(), len(window.whole), window.q_range[1]).copy()
            for crystal, p in zip(crystals, np.split(trial, ends[1:]), strict=False)
        ]
        rows = window.weigh(np.vstack([*(s[:, -len(window.r) :] for s in slopes), others]))
        # The amounts are solved for exactly, so that no step has to find them.
        amounts = _solve(rows[linear] @ rows[linear].T, rows[linear] @ window.y)
        trial[linear] = amounts.clip(least[linear], None)
        left = window.y - trial[linear] @ rows[linear]
        square = float(left @ left) + floor
        penalty = float(stiffness @ (trial - typical) ** 2)
        cost = facts * np.log(square) + penalty
        if best is not None and not cost < least_cost:
            if cost < least_cost + _SETTLED:
                break
            trial = 0.7 * best_p + 0.3 * trial
            continue
        for n, first in enumerate(ends[:-1]):
            rows[first + 1 : ends[n + 1]] *= trial[first]
            slopes[n][1:] *= trial[first]
        normal = rows @ rows.T
        parts = np.split(trial.copy(), ends[1:])
        best = CrystalFit(
            window=window,
            crystals=tuple(Crystal(c.lattice, p) for c, p in zip(crystals, parts, strict=False)),
            slopes=tuple(slopes),
            others=others * trial[ends[-1] :, None],
            amounts=trial[ends[-1] :].copy(),
            square=square,
            penalty=penalty,
            normal=normal,
            stiffness=stiffness,
        )
        best_p, least_cost = trial, cost
        downhill = facts / square * (rows @ left) - stiffness * (trial - typical)
        held = np.where(downhill < 0, trial <= least, trial >= most)
        curvature = facts / square * normal + np.diag(stiffness)
        curvature[held, held] *= 1e8
        step = _solve(curvature, downhill)
        if step @ downhill < _SETTLED:
            break
        trial = (trial + step).clip(least, most)
    assert best is not None
    return best


@lru_cache(maxsize=8)
def _slopes(lattice: PairLattice, p: bytes, count: int, qmax: float) -> np.ndarray:
    """Remembered, since each fit of a series begins where the last one ended."""
    return curve_and_slopes(
        lattice, np.frombuffer(p).copy(), R_STEP * np.arange(1, count + 1), qmax
    )


def _priors(lattice: PairLattice, qdamp: float | None) -> np.ndarray:
    distortions = [_DISTORTION] * (len(lattice.strains) - 1)
    priors = np.array([*_SHARED, *[_U] * len(lattice.symbols), _EXPANSION, *distortions])
    if qdamp is not None:
        priors[DAMPING] = qdamp**2, 1e-9, qdamp**2, qdamp**2
    return priors.T.copy()


def _solve(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Solve a positive system whose rows differ greatly in size, and may repeat."""
    size = np.sqrt(matrix.diagonal() + 1e-200)
    balanced = matrix / np.outer(size, size) + 1e-8 * np.eye(len(size))
    return (np.linalg.solve(balanced, (values.T / size).T).T / size).T
