"""A whole-pattern fit, as a value. Every operation returns a new one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from . import _kernels as k
from ._catalogue import Entry
from ._measured import Measured
from ._priors import Priors, penalty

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
        """χ² plus the penalties of the priors."""
        own = sum(penalty(t, e.priors) for t, e in zip(self.thetas, self.entries, strict=True))
        return (
            float(self.weight @ self.residual**2) + own + penalty(self.shared, self.shared_priors)
        )

    @cached_property
    def masses(self) -> np.ndarray:
        """Proportional to each phase's mass in the beam."""
        return np.array([e.peaks.mass(t) for e, t in zip(self.entries, self.thetas, strict=True)])

    @property
    def shared(self) -> np.ndarray:
        return self.thetas[0, : k.SHARED] if self.entries else self.shared_priors[:, 0]

    @property
    def indices(self) -> list[int]:
        return [entry.index for entry in self.entries]

    def refined(self, steps: int = 12, tolerance: float = 1.0) -> Self:
        """With every parameter refined."""
        thetas, background, curves, residual, matrix = self._minimise(
            self.entries, self.thetas, True, self.data.splines, self.background, steps, tolerance
        )
        state = {"curves": curves, "residual": residual, "matrix": matrix}
        return replace(self, thetas=thetas, background=background, **state)

    def with_phase(self, entry: Entry, theta: np.ndarray, steps: int = 8) -> Self:
        """With one more phase, refined from `theta` while the others may only scale."""
        theta = np.concatenate([self.shared, theta[k.SHARED :]])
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
        model = self.curves.sum(axis=0)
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
        unexplained = np.maximum(self.residual - self.curves.sum(axis=0) - 2 * noise, 0)
        total = self.errors @ self.curves + FIRST_ERROR * unexplained + 0.005 * least
        return total / (self.curves.sum(axis=0) + unexplained + 0.005)

    def mass_covariance(self) -> np.ndarray:
        """Of the logarithms of the phases' masses."""
        rows = _layout(self.entries, (self.shared_priors[:, 1] > 0).tobytes())[2][:, k.AMOUNT]
        sides = np.zeros((len(rows), len(self.matrix)))
        sides[np.arange(len(rows)), rows] = 1 / self.thetas[:, k.AMOUNT]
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
        data, cut = self.data, 0.15 / float(np.sqrt(self.weight.mean()))
        problem = (data.q, data.y, self.weight, cut, table, starts, thetas, rows, priors)
        return k.least_squares(*problem, linear, start, steps, tolerance)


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
