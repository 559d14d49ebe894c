"""Without a library: the few patterns that, shifted and mixed, make up all the others.

On a grid even in log Q a change of cell moves a whole pattern sideways, so each point is a
non-negative sum of shifted components.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from .._grids import compact_blocks, evenly_chosen
from .._peaks import SAMPLES_A_PEAK, PeakFilter
from .._shifts import MAX_STRAIN
from ._presence import choose_phases, neighbours_of, refit
from ._reshaping import background, reshaped
from ._result import Amounts, shares
from ._unmixing import solve_loads

MAX_COMPONENTS = 12
EXAMPLES = 120
BLOCK = 1000
NEW = 0.02
"""The share of a pattern that must be peaks of no component, for it to become one."""
MAX_REACH = 16
"""Samples. A shift of more than four widths is more likely another phase."""
SPREAD = 2
"""Samples to either side over which a component may be smeared, to follow a change of width."""
SWING = 1.5
"""A peak up to so many times its component's is that peak still."""
TEXTURE = 0.15
"""How far a peak's height is expected to stray from its component's."""
TRACE = 0.003
"""A smaller share counts as absent."""


@dataclass(frozen=True, eq=False)
class _Patterns:
    """Peaks on the grid in log Q, each pattern scaled to unit length."""

    heights: np.ndarray
    noise: np.ndarray
    space: np.ndarray
    width: int
    """Of a typical peak, in samples."""

    @cached_property
    def weights(self) -> np.ndarray:
        """Between the peaks only noise hides a trace of a phase; under them, texture does."""
        nearby = ndimage.maximum_filter1d(self.heights, 2 * self.width + 1, axis=1)
        least = 3e-4 * self.heights.max(axis=1, keepdims=True) + 1e-9
        weights = 1 / np.sqrt(self.noise**2 + (TEXTURE * nearby) ** 2 + least**2)
        return weights / (np.linalg.norm(weights * self.heights, axis=1, keepdims=True) + 1e-9)


class _Fit(NamedTuple):
    loads: np.ndarray
    """Points × components."""
    profiles: np.ndarray
    """Points × components × shifts: how each load is spread."""
    curves: np.ndarray
    cost: float


class ShiftingComponents:
    """Learns components from patterns at places in `space`, and then finds them in any.

    At `most` so many of them are found at one point.
    """

    def __init__(
        self, peaks: PeakFilter, intensities: np.ndarray, space: np.ndarray, most: int
    ) -> None:
        self._peaks = peaks
        self._most = most
        # Over a wide range the last peaks are narrow in log Q, and need a finer grid.
        self._fine = 2 if peaks.q[-1] > 1.8 * peaks.centre and peaks.strain_step > 0.003 else 1
        self._step = peaks.strain_step / self._fine
        self._reach = int(np.clip(np.ceil(MAX_STRAIN / self._step), 2, MAX_REACH * self._fine))
        self._sizing = peaks.in_log_q(peaks.centre / peaks.q[None], self._fine)[0].clip(0, 3)
        chosen = evenly_chosen(len(intensities), EXAMPLES)
        patterns = self._prepare(intensities[chosen], space[chosen])
        self.shapes = np.empty((0, patterns.heights.shape[1]), np.float32)
        """Components × samples, each of unit length."""
        self._collect(patterns)
        if len(self.shapes):
            self._simplify(patterns)
            self._prune(patterns)
            self._polish(patterns)

    def __call__(self, intensities: np.ndarray, space: np.ndarray) -> Amounts:
        """Return the components' amounts in patterns at places in `space`."""
        blocks = compact_blocks(space, BLOCK)
        parts = [self._weigh(self._prepare(intensities[rows], space[rows])) for rows in blocks]
        return Amounts.join(parts).take(np.argsort(np.concatenate(blocks)))

    def _weigh(self, patterns: _Patterns) -> Amounts:
        loads, profiles, curves, _ = self._fit(patterns, closely=True)
        model = np.einsum("pk,pkm->pm", loads, curves)
        squares = (patterns.heights - model) ** 2
        left = squares.sum(axis=1)
        # Nothing says how strongly a component scatters, so its amount is its tallest peak.
        tallest = self.shapes.max(axis=1, initial=0)
        amounts = loads * tallest
        fractions = shares(amounts)
        shifts = profiles @ self._lags
        # What is left over could as well have gone to any one component.
        slack = np.sqrt(left)[:, None] * tallest / 2
        sigma = slack / np.maximum(amounts.sum(axis=1, keepdims=True), 2 * slack + 1e-30)
        return Amounts(
            names=tuple(f"component {k + 1}" for k in range(len(tallest))),
            formulas=("",) * len(tallest),
            fractions=fractions,
            sigma=sigma * (loads > 0),
            strain=np.where(loads > 0, -shifts * self._step, np.nan),
            cells=np.full((*loads.shape, 6), np.nan),
            unexplained=(squares * (squares > 9 * patterns.noise**2)).sum(axis=1).clip(0, 1),
            imbalance=np.full(len(loads), np.nan),
        )

    @property
    def _lags(self) -> np.ndarray:
        return np.arange(-self._reach, self._reach + 1)

    def _prepare(self, intensities: np.ndarray, space: np.ndarray) -> _Patterns:
        peaks, noise = self._peaks.heights(intensities)
        scale = np.abs(peaks).max(axis=1, keepdims=True) + noise.max(axis=1, keepdims=True)
        # Under a substrate's peak nothing can be told.
        peaks *= self._peaks.still_peaks.sum(axis=0) < 0.1
        peaks, noise = (self._peaks.in_log_q(each / scale, self._fine) for each in (peaks, noise))
        lengths = np.linalg.norm(peaks, axis=1, keepdims=True) + 1e-9
        return _Patterns(peaks / lengths, noise / lengths, space, SAMPLES_A_PEAK * self._fine)

    def _collect(self, patterns: _Patterns) -> None:
        """Add the pattern with the most new peaks as a component, for as long as that helps."""
        heights, neighbours = patterns.heights, neighbours_of(patterns.space)
        model = np.zeros_like(heights)
        untried = np.ones(len(heights), bool)
        for _ in range(2 * MAX_COMPONENTS):
            new = _novelty(patterns, model)
            # A stray spot is at one point alone, and a phase at its neighbours too.
            shared = np.minimum(new, 5 * new[neighbours].max(axis=1)) * untried
            if shared.max() < NEW or len(self.shapes) == MAX_COMPONENTS:
                break
            before = self.shapes
            if not len(before):
                shared *= 1.01 - heights @ heights.mean(axis=0)
            untried[shared.argmax()] = False
            self.shapes = _purified(np.vstack([before, heights[shared.argmax()]]), self._reach)
            loads = self._unmix(heights)
            trial = self._mix(loads)
            if _novelty(patterns, trial).sum() > new.sum() - NEW:
                self.shapes = before
            else:
                model = trial
                self._centre(loads)

    def _centre(self, loads: np.ndarray) -> None:
        """Move each shape to the middle of its shifts, so that it can reach both ends."""
        for k, atoms in enumerate(self._atoms()):
            used = np.flatnonzero(loads[:, k].max(axis=0) > 0.3)
            if len(used):
                self.shapes[k] = atoms[(used[0] + used[-1]) // 2]

    def _simplify(self, patterns: _Patterns) -> None:
        """Try each component as the pattern that it leads and fits worst: it may be a mixture."""
        best = self._fit(patterns)
        for k in range(len(self.shapes)):
            shapes = self.shapes
            left = patterns.heights - np.einsum("pk,pkm->pm", best.loads, best.curves)
            worst = ((left**2).sum(axis=1) * (best.loads.argmax(axis=1) == k)).argmax()
            self.shapes = shapes.copy()
            self.shapes[k] = _unit(patterns.heights[None, worst].clip(0))
            self._centre(self._unmix(patterns.heights))
            fit = self._fit(patterns)
            if fit.cost < best.cost:
                best = fit
            else:
                self.shapes = shapes

    def _prune(self, patterns: _Patterns) -> None:
        """Drop the components that later ones have made needless, and join those that are alike."""
        while len(shapes := self.shapes) > 1:
            new = _novelty(patterns, self._mix(self._unmix(patterns.heights)))
            trials = [np.delete(shapes, k, axis=0) for k in range(len(shapes))]
            trials += _with_common_parts(shapes, self._reach)
            losses = []
            for trial in trials:
                self.shapes = trial
                losses.append(_novelty(patterns, self._mix(self._unmix(patterns.heights))) - new)
            worst = np.max(losses, axis=1)
            if worst.min() > NEW / 2:
                self.shapes = shapes
                return
            self.shapes = trials[worst.argmin()]

    def _polish(self, patterns: _Patterns) -> None:
        """Improve shapes and loads in turn."""
        squared = patterns.weights**2
        for _ in range(4):
            amounts, profiles, curves, _ = self._fit(patterns, closely=True)
            loads = (amounts[:, :, None] * profiles).astype(np.float32)
            reshaping = np.einsum("pk,pkm->pm", amounts, curves) - self._mix(loads)
            wanted = self._unshift(loads, squared * (patterns.heights - reshaping)).clip(0)
            for _ in range(6):  # Lee and Seung's update, which keeps the shapes non-negative
                given = self._unshift(loads, squared * self._mix(loads))
                self.shapes = self.shapes * ((wanted + 1e-12) / (given + 1e-12))
            self.shapes = _unit(self.shapes)
        self.shapes = self.shapes[np.argsort(-self._fit(patterns).loads.sum(axis=0), kind="stable")]

    def _fit(self, patterns: _Patterns, closely: bool = False) -> _Fit:
        loads = self._unmix(patterns.heights)
        totals, profiles = loads.sum(axis=2), shares(loads)
        for k, total in enumerate(totals.T):
            # A trace is too faint to show its shift, so it takes that of a point nearby.
            # So does one that strays from its range, to imitate another of the same structure.
            shifts = profiles[:, k] @ self._lags
            usual = shifts[total >= 0.5 * total.max()]
            within = np.abs(shifts - shifts.clip(usual.min(), usual.max())) <= patterns.width / 2
            clear = np.flatnonzero(within & (total >= min(0.15, total.max())))
            profiles[:, k] = profiles[
                clear[KDTree(patterns.space[clear]).query(patterns.space)[1]], k
            ]
        curves = (profiles.astype(np.float32).transpose(1, 0, 2) @ self._atoms()).transpose(1, 0, 2)
        if not len(self.shapes):
            return _Fit(totals, profiles, curves, 0.0)
        heights, weights = patterns.heights, patterns.weights
        if closely:
            curves = reshaped(curves, totals, heights, patterns.width, self._sizing)
            heights = heights - background(curves, heights, weights, patterns.width)
        chosen, costs = choose_phases(
            curves * weights[:, None],
            heights * weights,
            np.ones(len(self.shapes), bool),
            self._most,
            neighbours=neighbours_of(patterns.space),
            trace=TRACE,
        )
        # Strong peaks say best how much there is, unless it is a trace.
        plain = refit(curves, patterns.heights, chosen > 0)
        return _Fit(np.where(plain > 0.1, plain, chosen), profiles, curves, float(costs.sum()))

    def _atoms(self) -> np.ndarray:
        return np.ascontiguousarray(_shifted(self.shapes, self._reach))

    def _mix(self, loads: np.ndarray) -> np.ndarray:
        return np.tensordot(loads.astype(np.float32), self._atoms(), 2)

    def _unshift(self, loads: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The transpose of `_mix`, as a function of the shapes."""
        parts = np.tensordot(loads, rows, (0, 0))
        samples = rows.shape[1]
        total = np.zeros((len(parts), samples + 2 * self._reach), np.float32)
        for start, part in enumerate(parts.transpose(1, 0, 2)[::-1]):
            total[:, start : start + samples] += part
        return total[:, self._reach : -self._reach]

    def _unmix(self, heights: np.ndarray) -> np.ndarray:
        """Return points × components × shifts. Each component keeps to a few adjacent shifts."""
        count, lags = len(self.shapes), len(self._lags)
        loads = np.zeros((len(heights), count * lags))
        if count:
            atoms = self._atoms().reshape(count * lags, -1).astype(float)
            solve_loads(atoms @ atoms.T, heights @ atoms.T, loads, lags, SPREAD)
        return loads.reshape(len(heights), count, lags)


def _novelty(patterns: _Patterns, model: np.ndarray) -> np.ndarray:
    """The share of each pattern that is peaks too many or too few, beyond texture and noise."""
    wide, seen = (ndimage.maximum_filter1d(a, 3, axis=1) for a in (model, patterns.heights.clip(0)))
    beyond = np.maximum(patterns.heights - SWING * wide, model - SWING * seen) - 2 * patterns.noise
    return (beyond.clip(0) ** 2).sum(axis=1)


def _unit(shapes: np.ndarray) -> np.ndarray:
    return (shapes / (np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-30)).astype(np.float32)


def _shifted(shapes: np.ndarray, reach: int) -> np.ndarray:
    """Return components × shifts × samples, from `reach` samples to the left to as many right."""
    padded = np.pad(shapes, ((0, 0), (reach, reach)))
    return np.lib.stride_tricks.sliding_window_view(padded, shapes.shape[1], axis=1)[:, ::-1]


def _purified(shapes: np.ndarray, reach: int) -> np.ndarray:
    """Take from each shape as much of the others as it holds: no point need be of one phase."""
    shapes = _unit(shapes.clip(0))
    for j in reversed(range(len(shapes))):
        if np.count_nonzero(np.diff(shapes[j] > 0.15 * shapes[j].max())) < 5:
            continue  # One or two peaks could be there by chance.
        tall = shapes[j] > 0.05 * shapes[j].max()
        held = _shifted(shapes, reach)[:, :, tall] + 0.005 * shapes[j].max()
        room = (held / shapes[j, tall]).min(axis=2)
        room[j] = 0
        for k in np.flatnonzero(room.max(axis=1) > 0.2):
            other = _shifted(shapes[j : j + 1], reach)[0, ::-1][room[k].argmax()]
            rest = (shapes[k] - room[k].max() * other).clip(0)
            shapes[k] = rest / np.linalg.norm(rest) if np.linalg.norm(rest) > 0.2 else 0
    return shapes[shapes.any(axis=1)]


def _with_common_parts(shapes: np.ndarray, reach: int) -> list[np.ndarray]:
    """Replace each two like shapes in turn by what they share: a phase that is never seen pure."""
    shifted = _shifted(shapes, reach)
    likeness = shifted @ shapes.T
    found = []
    for j, k in np.argwhere(np.triu(likeness.max(axis=1), 1) > 0.7):
        other = shifted[j, likeness[j, :, k].argmax()]
        top = np.minimum(other, shapes[k]).argmax()
        common = np.minimum(other / other[top], shapes[k] / shapes[k, top])
        found.append(np.vstack([np.delete(shapes, [j, k], axis=0), _unit(common[None])]))
    return found


def explains(amounts: Amounts) -> bool:
    """Whether the patterns are so clearly mixtures of a few components that fields are regions."""
    mixed = np.mean((amounts.fractions > 0).sum(axis=1) > 1)
    fitted = np.quantile(amounts.unexplained, 0.8) < 0.035
    return bool(2 < len(amounts.names) < MAX_COMPONENTS and mixed > 0.8 and fitted)
