"""Patterns and residuals of mixtures of any structures, for the proposer to learn from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....analysis.phases import Sampler, Structure, proposer_input
from .._mixtures import INSTRUMENTS, SimulatedScan, log_uniform

_PHASE_COUNTS = (0.02, 0.24, 0.26, 0.24, 0.15, 0.09)  # the chance of none, one, ... five
_MOST = len(_PHASE_COUNTS) - 1
_RESIDUALS = 0.25
_GROUP = 40  # structures whose peaks are worked out for one kind of instrument
_ONE_GRID = 16  # patterns that share their steps of Q
_Q_RANGE = np.array([0.4, 8.2])


class Samples(NamedTuple):
    """Simulated measurements, a row for each."""

    curves: np.ndarray
    """What the network sees."""
    phases: np.ndarray
    """The places of the structures in them, padded with -1."""
    heights: np.ndarray
    """Those structures' height fractions."""
    residual: np.ndarray
    """A larger phase has been fitted and taken away."""


def simulate_mixtures(
    structures: Sequence[Structure], computed: np.ndarray, count: int, seed: int
) -> Samples:
    """About `count` mixtures. Cells have the errors of computed ones where `computed` says so."""
    order = np.random.default_rng(seed).permutation(len(structures))
    groups = np.array_split(order, max(len(order) // _GROUP, 1))
    parts = []
    for number, group in enumerate(groups):
        members = [replace(structures[i], computed=bool(computed[i])) for i in group]
        part = _simulate_group(members, count / len(groups), [seed, number])
        parts.append(part._replace(phases=np.append(group, -1)[part.phases]))
    return _joined(parts)


def _simulate_group(structures: list[Structure], count: float, seed: list[int]) -> Samples:
    rng = np.random.default_rng(seed)
    optics, widths, _ = INSTRUMENTS[rng.choice(len(INSTRUMENTS), p=[i[2] for i in INSTRUMENTS])]
    sampler = Sampler([[structure] for structure in structures], _Q_RANGE, optics, most=300)
    typical = log_uniform(widths, max(round(count / _ONE_GRID), 1), rng)
    return _joined([_on_one_grid(sampler, len(structures), width, rng) for width in typical])


def _on_one_grid(sampler: Sampler, offered: int, width: float, rng: np.random.Generator) -> Samples:
    step = max(width / rng.uniform(2, 5), 0.002)
    q = np.arange(rng.uniform(0.4, 0.9), rng.uniform(5.5, 8.2), step, dtype=np.float32)
    patterns, fitted = np.zeros((2, _ONE_GRID, len(q)), np.float32)
    phases, heights = np.full((_ONE_GRID, _MOST), -1), np.zeros((_ONE_GRID, _MOST), np.float32)
    residual = rng.random(_ONE_GRID) < _RESIDUALS
    for row, instrument in enumerate(sampler.instruments(np.full(_ONE_GRID, width), rng)):
        count = min(rng.choice(_MOST + 1, p=_PHASE_COUNTS), offered - 1)
        known, *present = rng.choice(offered, count + 1, replace=False)
        shares = 0.02 + rng.random(count) ** 2
        phases[row, :count], heights[row, :count] = present, shares / shares.sum()
        for phase, height in zip(present, heights[row], strict=False):
            patterns[row] += height * sampler.rough(phase, q, instrument, rng)[0]
        if residual[row]:
            curve, fitted[row] = sampler.rough(known, q, instrument, rng)
            patterns[row] = curve + patterns[row] * log_uniform((0.03, 1), 1, rng)
    patterns = SimulatedScan(q)(patterns, rng) - fitted
    curves = np.array([proposer_input(q, _with_artefacts(q, y, rng)) for y in patterns])
    return Samples(curves, phases, heights, residual)


def _with_artefacts(q: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A beamstop's edge, and spikes."""
    if rng.random() < 0.15:
        y = y * np.clip((q - q[0]) / rng.uniform(0.02, 0.3), 0, 1)
    y[rng.integers(len(y), size=rng.poisson(0.3))] += rng.exponential(0.05)
    return y


def _joined(parts: Sequence[Samples]) -> Samples:
    return Samples(*map(np.concatenate, zip(*parts, strict=True)))
