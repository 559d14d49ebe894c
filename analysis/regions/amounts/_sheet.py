"""The fit of many patterns at once, in which each phase changes smoothly over the spread."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft, ndimage
from scipy.spatial.distance import cdist

from .._grids import farthest_first
from .._peaks import PeakFilter
from ._balance import Balance
from ._presence import EVIDENCE, choose_phases
from ._templates import FilmCrystal, Template

LEAST_RESIDUAL = 2e-3
HALO = 0.04
INDEPENDENT = 16
"""What the model gets wrong it gets wrong everywhere, so more points count as so many."""
TRACE = 0.02
"""A phase whose tallest peak is a smaller share of all phases' counts as absent."""


class SheetGrid:
    """The axis of the fit, and the functions of place that vary smoothly over the spread."""

    def __init__(self, peaks: PeakFilter, space: np.ndarray) -> None:
        self._peaks = peaks
        self._stride = max(1, int(peaks.fwhm / (peaks.q[1] - peaks.q[0]) / 2.9))
        self.q = peaks.q[:: self._stride]
        self.fwhm = 1.1 * peaks.fwhm  # with the filter's smoothing
        self.still_peaks = peaks.common_peaks[:, :: self._stride]
        waves = int(np.clip(np.ptp(self.q) / (6 * self.fwhm), 1, 40))
        self._slow = np.asarray(fft.idct(np.eye(waves, len(self.q)), norm="ortho"), np.float32)
        self._centres = space[farthest_first(space, 9)]
        strengths, shapes = np.linalg.eigh(self._likeness(self._centres))
        self._whiten = shapes / np.sqrt(strengths.clip(0) + 1e-3)

    def patterns(
        self, intensities: np.ndarray, space: np.ndarray, composition: np.ndarray | None
    ) -> Patterns:
        """Weigh patterns so that a strong peak, whose height texture decides, counts less."""
        peaks, noise = (a[:, :: self._stride] for a in self._peaks.heights(intensities, True))
        top = np.maximum(peaks.max(axis=1, keepdims=True), noise.max(axis=1, keepdims=True))
        peaks, noise = (peaks / top).astype(np.float32), (noise / top).astype(np.float32)
        nearby = ndimage.maximum_filter1d(peaks.clip(0), 5, axis=1)
        weights = 1 / np.sqrt(noise**2 + 0.01 * (nearby + 0.05))
        slow = np.linalg.qr((self._slow * weights[:, None]).transpose(0, 2, 1))[0]
        heights = _without(slow, (peaks * weights)[:, None])[:, 0]
        # What the backgrounds leave of a glass's halo is no phase's peaks.
        sharp = (heights**2).sum(axis=1) - ((noise * weights) ** 2).sum(axis=1)
        heights[sharp < HALO * ((peaks * weights) ** 2).sum(axis=1)] = 0
        length = np.linalg.norm(heights, axis=1, keepdims=True)
        length[length == 0] = 1
        weights /= length
        modes = np.column_stack([np.ones(len(space)), self._likeness(space) @ self._whiten])
        noise_share = ((noise * weights) ** 2).sum(axis=1)
        return Patterns(heights / length, weights, slow, noise_share, modes, composition)

    def _likeness(self, space: np.ndarray) -> np.ndarray:
        return np.exp(-cdist(space, self._centres, "sqeuclidean") / 2)


@dataclass(frozen=True, eq=False)
class Patterns:
    """Weighted patterns of unit length, and what is known of their points."""

    heights: np.ndarray
    weights: np.ndarray
    slow: np.ndarray
    """Points × samples × waves: backgrounds, which cannot be told from many weak peaks."""
    noise: np.ndarray
    """Its share of each pattern's square."""
    modes: np.ndarray
    """Points × smooth functions of place, of which the first is constant."""
    composition: np.ndarray | None

    def weigh(self, curves: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Treat curves, points × any × samples, as the patterns at `rows` were treated."""
        return _without(self.slow[rows], curves * self.weights[rows, None])


def _without(basis: np.ndarray, curves: np.ndarray) -> np.ndarray:
    return curves - curves @ basis @ basis.transpose(0, 2, 1)


@dataclass(frozen=True, eq=False)
class Layer:
    """One phase over the whole spread."""

    template: Template
    field: np.ndarray
    """Modes × parameters: the smooth part, in units of the priors."""
    own: np.ndarray | float = 0.0
    """Points × parameters: each point's departure from that."""
    occam: float = 0.0
    """The cost of having chosen these parameters among all that were allowed."""
    factor: float = 1.0
    """On its moles, as the compositions have shown."""
    alternatives: tuple[str, ...] = ()
    """Other phases that would fit nearly as well in its place."""

    @cached_property
    def scales(self) -> np.ndarray:
        priors = self.template.priors
        return np.vstack([priors.overall, *[priors.smooth] * (len(self.field) - 1)])

    def values(self, modes: np.ndarray) -> np.ndarray:
        """Return points × parameters."""
        return self.template.priors.mean + modes @ (self.field * self.scales) + self.own


class Sheet:
    """Some layers fitted to some patterns. `elements` name the composition's columns."""

    def __init__(
        self,
        grid: SheetGrid,
        patterns: Patterns,
        layers: Sequence[Layer],
        elements: Sequence[str],
        most: int,
        neighbours: np.ndarray | None = None,
    ) -> None:
        self.grid, self.patterns, self.elements = grid, patterns, elements
        self._most, self._neighbours = most, neighbours
        self.layers: list[Layer] = []
        count, samples = patterns.heights.shape
        self.curves = np.empty((count, 0, samples), np.float32)
        self._units = self.loads = np.empty((count, 0))
        for layer in layers:
            self._append(replace(layer, own=0.0))
        self.choose()

    @property
    def balance(self) -> Balance:
        return Balance.of([layer.template for layer in self.layers], self.elements)

    @property
    def counted(self) -> np.ndarray:
        return np.array([layer.template.counted for layer in self.layers], bool)

    @property
    def moles(self) -> np.ndarray:
        return self.loads * self._moles_a_load()

    @property
    def residual(self) -> np.ndarray:
        return self.patterns.heights - np.einsum("pk,pkm->pm", self.loads, self.curves)

    @property
    def cost(self) -> float:
        return float(self.costs.sum() + sum(layer.occam for layer in self.layers))

    def adding(self, layer: Layer) -> Sheet:
        """Return a sheet with one more layer, which is nowhere present until `choose`."""
        other = copy(self)
        other._append(layer)
        return other

    def without(self, k: int) -> Sheet:
        """Return the sheet as the other layers would fit it."""
        other = copy(self)
        other.layers = self.layers[:k] + self.layers[k + 1 :]
        other.curves, other._units = (np.delete(a, k, axis=1) for a in (self.curves, self._units))
        other.choose()
        return other

    def choose(self) -> None:
        """Decide which layers each point has, and how much of them."""
        composition, balance = self.patterns.composition, self.balance
        units = self._moles_a_load()[:, None]

        def penalty(loads: np.ndarray) -> np.ndarray:
            if composition is None:
                return np.zeros(loads.shape[:2])
            return balance.penalty(loads * units, composition[:, None])

        self.loads, self.costs = choose_phases(
            self.curves,
            self.patterns.heights,
            self.counted,
            self._most,
            trace=TRACE,
            neighbours=self._neighbours,
            penalty=penalty,
        )

    def calibrate(self) -> None:
        """Learn from the compositions how strongly each phase scatters in this film."""
        if self.patterns.composition is not None and self.counted.any():
            moles = self.loads * self._units
            factors = self.balance.calibrate(moles, self.patterns.composition)
            self.layers = [replace(a, factor=b) for a, b in zip(self.layers, factors, strict=True)]

    def refine(self, rounds: int, hold_fields: bool = False) -> None:
        """Improve every layer where it is present, and choose again."""
        for _ in range(rounds):
            for k in range(len(self.layers)):
                self.step(k, np.flatnonzero(self.loads[:, k]), hold_field=hold_fields)
            self.choose()

    def step(self, k: int, rows: np.ndarray, blur: float = 0.0, hold_field: bool = False) -> None:
        """Take one Gauss-Newton step for a layer, judged at some of the points."""
        if not len(rows):
            return
        layer, modes = self.layers[k], self.patterns.modes[rows]
        priors = layer.template.priors
        values = layer.values(self.patterns.modes)[rows]
        curvature, slope = self._linearise(k, rows, values, blur)
        # Newton's step is kept within the range in which a peak's slope holds.
        wanted = np.linalg.solve(curvature + np.diag(priors.overall**-2.0), slope[:, :, None])
        over = (np.abs(wanted[:, :, 0]) / priors.largest_step).max(axis=1).clip(1)
        target = slope / over[:, None] + np.einsum("pij,pj->pi", curvature, values - priors.mean)

        # Each point's own departure is integrated out, which leaves one system for the field.
        own = np.linalg.inv(curvature + np.diag(priors.own**-2.0))
        field, occam = layer.field, layer.occam
        if not hold_field:
            through = np.eye(len(priors.own)) - curvature @ own
            through *= min(1, INDEPENDENT / len(rows))
            pairs = (modes[:, :, None] * modes[:, None]).reshape(len(rows), -1)
            system = np.tensordot(pairs, through @ curvature, (0, 0))
            system = system.reshape(len(field), len(field), *system.shape[1:]).transpose(0, 2, 1, 3)
            scales = layer.scales.ravel()
            system = system.reshape(field.size, -1) * np.outer(scales, scales) + np.eye(field.size)
            pull = (modes.T @ np.einsum("pij,pj->pi", through, target)).ravel() * scales
            field = np.linalg.solve(system, pull).reshape(field.shape)
            occam = ((field**2).sum() + np.linalg.slogdet(system)[1]) / 2
        smooth = modes @ (field * layer.scales)
        departures = np.zeros((len(self.loads), len(priors.own)))
        left = target - np.einsum("pij,pj->pi", curvature, smooth)
        departures[rows] = np.einsum("pij,pj->pi", own, left)
        self._set(k, replace(layer, field=field, own=departures, occam=occam))

    def _linearise(
        self, k: int, rows: np.ndarray, values: np.ndarray, blur: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's curvature and slope, with the amounts of its phases left free."""
        template, count = self.layers[k].template, values.shape[1]
        steps = template.priors.largest_step / 20
        moved = values[:, None] + np.vstack([np.zeros(count), np.diag(steps)])
        drawn = template.draw(moved.reshape(-1, count), blur)
        drawn = self.patterns.weigh(drawn.reshape(len(rows), count + 1, -1), rows)
        slopes = (drawn[:, 1:] - drawn[:, :1]) / steps[:, None]

        design = (self.curves[rows] * (self.loads[rows, :, None] > 0)).astype(float)
        design[:, k] = drawn[:, 0]
        inverse = np.linalg.inv(design @ design.transpose(0, 2, 1) + 1e-6 * np.eye(design.shape[1]))
        heights = self.patterns.heights[rows, None]
        loads = heights @ design.transpose(0, 2, 1) @ inverse
        residual = (heights - loads @ design)[:, 0]
        slopes -= slopes @ design.transpose(0, 2, 1) @ inverse @ design
        slopes *= loads[:, :, k, None].clip(0)
        precision = 2 * EVIDENCE / ((residual**2).sum(axis=1, keepdims=True) + LEAST_RESIDUAL)
        curvature = precision[:, :, None] * (slopes @ slopes.transpose(0, 2, 1))
        return curvature, precision * np.einsum("pim,pm->pi", slopes, residual)

    def _moles_a_load(self) -> np.ndarray:
        return self._units * [layer.factor for layer in self.layers]

    def _append(self, layer: Layer) -> None:
        self.layers = [*self.layers, layer]
        self.curves = np.pad(self.curves, ((0, 0), (0, 1), (0, 0)))
        self._units, self.loads = (np.pad(a, ((0, 0), (0, 1))) for a in (self._units, self.loads))
        self._set(len(self.layers) - 1, layer)

    def _set(self, k: int, layer: Layer) -> None:
        template, values = layer.template, layer.values(self.patterns.modes)
        self.layers[k] = layer
        self.curves[:, k] = self.patterns.weigh(template.draw(values)[:, None])[:, 0]
        if isinstance(template, FilmCrystal) and template.counted:
            self._units[:, k] = template.formula_units(values)
