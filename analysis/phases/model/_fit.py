"""A whole-pattern fit, as a value. Every operation returns a new one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from . import _curves
from . import _kernels as k
from ._catalogue import Entry, Phase
from ._measured import Measured
from ._priors import Priors, own_penalty

FIRST_ERROR = 0.15
"""The share by which the model's peaks are taken to be wrong until a fit says otherwise."""
_LEAST_ERROR = 0.015


@dataclass(frozen=True, eq=False)
class Fit:
    """Phases and a background, against one pattern with one set of weights."""

    data: Measured
    shared_priors: Priors
    weight: np.ndarray
    entries: tuple[Entry, ...]
    thetas: np.ndarray
    """A row of parameters for each phase. The shared ones are the same in every row."""
    errors: np.ndarray
    """The share by which each phase's peaks are taken to be wrong."""
    background: np.ndarray
    """The coefficients of the data's splines."""
    curves: np.ndarray
    """A row for each phase."""
    residual: np.ndarray
    matrix: np.ndarray
    """The normal matrix of the last full refinement."""
    noise: float = 1.0
    """The share of the data's variance that the residual bears out."""

    @classmethod
    def blank(cls, data: Measured, shared_priors: Priors) -> Self:
        """The background alone."""
        weight = data.weights(data.y - data.baseline, FIRST_ERROR)
        thetas, curves = np.zeros((0, k.PARAMETERS)), np.zeros((0, len(data.q)), np.float32)
        background = np.zeros(len(data.splines))
        state = (thetas, np.zeros(0), background, curves, data.y, np.zeros((0, 0)))
        return cls(data, shared_priors, weight, (), *state).refined(2)

    @cached_property
    def cost(self) -> float:
        """χ² plus the penalties of all priors but the cells'."""
        pairs = zip(self.thetas, self.entries, strict=True)
        priors = sum(own_penalty(theta, entry.priors) for theta, entry in pairs)
        priors += k.penalty(self.shared, self.shared_priors) + self.data.ridge @ self.background**2
        return float(self.weight @ self.residual**2 + priors)

    @cached_property
    def bragg(self) -> np.ndarray:
        """The sum of the phases' curves."""
        return self.curves.sum(axis=0)

    @property
    def humps(self) -> np.ndarray:
        """The finer part of the background."""
        return (self.background * (self.data.ridge > 0)).astype(np.float32) @ self.data.splines

    @cached_property
    def support(self) -> np.ndarray:
        """For each phase, the χ² that neither the background nor the others could take over."""
        count = len(self.entries)
        rows = np.concatenate([self.curves, self.data.splines])
        matrix, _ = k.normal_equations(rows, self.weight, self.residual)
        matrix[count:, count:] += np.diag(self.data.ridge)
        return 1 / k.solve(matrix, np.eye(count, len(rows)), 0.0).diagonal()

    def variance_beside(self, place: int | None) -> np.ndarray:
        """Of each point, from noise and from the errors of all phases but the one at `place`."""
        errors = np.maximum(self.errors, 2 * _LEAST_ERROR).astype(np.float32)
        if place is not None:
            errors[place] = 0
        model = self.data.per_peak * _curves.smooth(errors @ self.curves, 4) ** 2
        return (self.noise * self.data.variance + model).astype(np.float32)

    @cached_property
    def masses(self) -> np.ndarray:
        """Proportional to each phase's mass in the beam."""
        return np.array([e.peaks.mass(t) for e, t in zip(self.entries, self.thetas, strict=True)])

    @property
    def shared(self) -> np.ndarray:
        return self.thetas[0, : k.SHARED] if self.entries else self.shared_priors[:, 0]

    @property
    def displacement(self) -> float:
        """About how far every peak is shifted, in Å⁻¹."""
        return float(self.shared[k.DISPLACEMENT])

    @property
    def phases(self) -> list[Phase]:
        return [entry.phase for entry in self.entries]

    def refined(self, steps: int = 12, tolerance: float = 1.0) -> Self:
        """With every parameter refined."""
        thetas, background, curves, residual, matrix = self._minimise(
            self.entries, self.thetas, True, self.data.splines, self.background, steps, tolerance
        )
        state = {"curves": curves, "residual": residual, "matrix": matrix}
        return replace(self, thetas=thetas, background=background, **state)

    def with_phase(self, entry: Entry, theta: np.ndarray, steps: int = 8) -> Self:
        """With one more phase, refined from `theta` while the others may only scale."""
        count = len(self.entries)
        linear = np.concatenate([self.data.splines, self.curves])
        start = np.concatenate([self.background, np.ones(count)])
        new, coefficients, curve, residual, _ = self._minimise(
            (entry,), theta[None], count == 0, linear, start, steps, 2.0
        )
        background, factors = np.split(coefficients, [len(self.background)])
        kept = np.maximum(factors, 1e-3)
        residual = residual + ((factors - kept) @ self.curves).astype(np.float32)
        thetas = np.concatenate([self.thetas, new])
        thetas[:count, k.AMOUNT] *= kept
        curves = np.concatenate([self.curves * kept[:, None].astype(np.float32), curve])
        state = {"background": background, "curves": curves, "residual": residual}
        errors = np.append(self.errors, FIRST_ERROR)
        return replace(self, entries=(*self.entries, entry), thetas=thetas, errors=errors, **state)

    def without(self, place: int) -> Self:
        """With one phase taken out, and nothing refined."""
        return replace(
            self,
            entries=self.entries[:place] + self.entries[place + 1 :],
            thetas=np.delete(self.thetas, place, 0),
            errors=np.delete(self.errors, place),
            curves=np.delete(self.curves, place, 0),
            residual=self.residual + self.curves[place],
        )

    def reweighted(self) -> Self:
        """With weights that reflect how well each phase's peaks really fit."""
        model = self.bragg
        signal = model + np.maximum(self.residual, 0) / 2
        share = self.weight * self.curves**2
        # Crowded peaks pass for noise until they are fitted. The median of χ² is 0.455.
        noise = np.clip(1.5 * np.median(self.residual**2 / self.data.variance) / 0.455, 0.05, 1)
        excess = np.maximum(share @ (self.residual**2 - noise * self.data.variance), 0)
        errors = np.clip(np.sqrt(excess / (share @ signal**2 + 1e-30)), _LEAST_ERROR, FIRST_ERROR)
        fit = replace(self, errors=errors, noise=float(noise))
        signal = np.maximum(model, model + self.residual)
        return replace(fit, weight=self.data.weights(signal, fit._error_along(), fit.noise))

    def moved_to(self, data: Measured) -> Self:
        """As the starting point for the next pattern of a series. It needs refining."""
        background = self.background
        if len(data.splines) != len(background):
            background = np.zeros(len(data.splines))
        error = np.interp(data.q, self.data.q, self._error_along())
        weight = data.weights(data.y - data.baseline, error, self.noise)
        return replace(self, data=data, weight=weight, background=background)

    def _error_along(self) -> np.ndarray:
        """At each point, the error of the phases there, or the largest if it is unexplained."""
        least = self.errors.min(initial=FIRST_ERROR)
        noise = np.sqrt(self.data.variance)
        unexplained = np.maximum(self.residual - self.bragg - 2 * noise, 0)
        total = self.errors @ self.curves + FIRST_ERROR * unexplained + 0.005 * least
        return total / (self.bragg + unexplained + 0.005)

    def covariance(self, slopes: np.ndarray) -> np.ndarray:
        """Of quantities whose derivatives by `thetas` are given, shape (n, phases, parameters)."""
        rows = _layout(self.entries, (self.shared_priors[:, 1] > 0).tobytes())[2]
        sides = np.zeros((len(slopes), len(self.matrix)))
        for place, own in enumerate(rows):
            sides[:, own[own >= 0]] += slopes[:, place, own >= 0]
        return k.solve(self.matrix, sides, 0.0) @ sides.T

    def _minimise(
        self,
        entries: Sequence[Entry],
        thetas: np.ndarray,
        free_shared: bool,
        linear: np.ndarray,
        start: np.ndarray,
        steps: int,
        tolerance: float,
    ) -> tuple[np.ndarray, ...]:
        free = (self.shared_priors[:, 1] > 0) & (free_shared and bool(entries))
        table, starts, rows, own = _layout(tuple(entries), free.tobytes())
        priors = np.concatenate([self.shared_priors[free], own])
        strains = (rows >= 0) & (k.KINDS == k.STRAIN)
        priors[rows[strains], 0] = thetas[strains]
        data, cut = self.data, 0.15 / float(np.sqrt(self.weight.mean()))
        ridge = np.concatenate([data.ridge, np.zeros(len(linear) - len(data.ridge))])
        problem = (data.q, data.y, self.weight, cut, table, starts, thetas, rows, priors)
        return k.least_squares(*problem, linear, start, ridge, steps, tolerance)


@lru_cache(32)
def _layout(entries: tuple[Entry, ...], free_shared: bytes) -> tuple[np.ndarray, ...]:
    """The phases' joined tables, where each starts, the free parameters' numbers, their priors."""
    shared = np.flatnonzero(np.frombuffer(free_shared, bool))
    rows = np.full((len(entries), k.PARAMETERS), -1)
    rows[:, shared] = np.arange(len(shared))
    priors = np.array([entry.priors for entry in entries]).reshape(-1, k.PARAMETERS, 3)
    free = priors[..., 1] > 0
    rows[free] = len(shared) + np.arange(free.sum())
    tables = [np.zeros((k.PARAMETERS + 2, 0), np.float32), *(e.table for e in entries)]
    starts = np.cumsum([table.shape[1] for table in tables])
    return np.concatenate(tables, axis=1), starts, rows, priors[free]
