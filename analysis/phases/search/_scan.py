"""A quick search of the library for phases that match what a fit leaves over.

A phase's lines are taken from the strongest down. Each is tried on every observed peak within
reach of the cell's uncertainty, and each choice narrows that uncertainty for the next line, as in
a Kalman filter. Only the best few chains of choices are kept. That finds cells, of any symmetry,
that are too far off for least squares to reach.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from .._thresholds import THRESHOLDS as T
from ._observed import Observed

# A chain's state: six strains and a shift of Q, their covariance, and so on.
_N = 7
_COVARIANCE = _N
_SCORE, _AMOUNT, _DOUBT, _CEILING, _WIDTH, _CLAIMED = range(_N + _N * _N, _N + _N * _N + 6)
_UNSET = 100.0  # the log amount's variance before a line has been matched
type _Int = int | np.int64
_kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


class ScanSticks(NamedTuple):
    """The strongest lines of many phases, a row each, padded with zeros."""

    q: np.ndarray
    area: np.ndarray
    dyads: np.ndarray
    """How each of the six strains moves each line."""
    soft: np.ndarray
    """The dyad of each phase's softest direction."""


@dataclass(frozen=True, eq=False)
class Matches:
    """The best chain of each phase."""

    score: np.ndarray
    """A rough log likelihood ratio, against peaks that lie there by chance."""
    q: np.ndarray
    """Of the strongest line, which has the height and the width."""
    height: np.ndarray
    width: np.ndarray
    strain: np.ndarray
    """Six components for each phase."""
    shift: np.ndarray
    """Of all Q, in Å⁻¹."""


def scan(
    observed: list[Observed],
    sticks: ScanSticks,
    cells: np.ndarray,
    needed: np.ndarray,
    *,
    falloff: np.ndarray,
    shift_sigma: float,
    chains: int,
) -> Matches:
    """Match phases to lists of peaks.

    Parameters
    ----------
    cells
        Each phase's prior for its strain, as `_cells` lays it out.
    needed
        The score that each phase must reach to be of interest. Hopeless ones are left early.
    falloff
        What the instrument multiplies a line's height by, at steps of 0.1 Å⁻¹.
    shift_sigma
        The uncertainty of the zero of Q, in Å⁻¹.
    chains
        How many chains of choices are kept.
    """
    best = np.zeros((len(needed), 3 + _N))
    best[:, 0] = -np.inf
    odds = np.log([1 - T.line_hidden - T.line_missing, T.line_hidden, T.line_missing])
    chains = max(chains, cells.shape[1])
    for each in observed:
        states, fresh = np.zeros((2, chains, _CLAIMED + sticks.q.shape[1]))
        seen = (each.width, each.peaks, each.peaks[1].max(), *each.tables)
        _scan(*seen, *sticks, cells, needed, falloff, shift_sigma, states, fresh, odds, best)
    strains = np.sum(sticks.dyads[:, 0] * best[:, 3:9], axis=1)
    q = sticks.q[:, 0] * np.sqrt(np.maximum(1 - 2 * strains, 0.5)) + best[:, 9]
    return Matches(best[:, 0], q, best[:, 1], best[:, 2], best[:, 3:9], best[:, 9])


@_kernel
def _start(cell: np.ndarray, soft: np.ndarray, shift_sigma: float, state: np.ndarray) -> None:
    """A chain with no line yet, from one component of a cell's prior."""
    even, uneven, along = cell[7] ** 2, 7.5 * cell[8] ** 2, cell[9] ** 2
    for a in range(len(state)):
        state[a] = 0
    for a in range(6):
        state[a] = cell[1 + a]
        for b in range(6):
            both = 1.0 if a < 3 and b < 3 else 0.0
            state[_COVARIANCE + _N * a + b] = (
                even * both + uneven * ((a == b) - both / 3) + along * soft[a] * soft[b]
            )
    state[_COVARIANCE + _N * _N - 1] = shift_sigma**2
    state[_SCORE] = np.log(cell[0])
    state[_DOUBT] = _UNSET
    state[_CEILING] = _UNSET


@_kernel
def _keep(
    choices: np.ndarray, count: _Int, score: float, chain: int, peak: _Int, detail: float
) -> _Int:
    """Put a choice in its place in a short list, best first, and return the list's length."""
    if count == len(choices) and score <= choices[-1, 0]:
        return count
    at = min(count, len(choices) - 1)
    while at > 0 and choices[at - 1, 0] < score:
        for i in range(4):
            choices[at, i] = choices[at - 1, i]
        at -= 1
    choices[at, 0], choices[at, 1], choices[at, 2], choices[at, 3] = score, chain, peak, detail
    return min(count + 1, len(choices))


@_kernel
def _scan(
    width: float,
    peaks: np.ndarray,
    blur: float,
    grid: np.ndarray,
    first_peak: np.ndarray,
    level: np.ndarray,
    floor: np.ndarray,
    stick_q: np.ndarray,
    stick_area: np.ndarray,
    dyads: np.ndarray,
    soft: np.ndarray,
    cells: np.ndarray,
    needed: np.ndarray,
    falloff: np.ndarray,
    shift_sigma: float,
    states: np.ndarray,
    fresh: np.ndarray,
    odds: np.ndarray,
    best: np.ndarray,
) -> None:
    """Overwrite a phase's row of `best` if it scores higher on these peaks."""
    lines, chains = stick_q.shape[1], len(states)
    # A chain this far behind is given up. A wide search is for cells that start out unlikely.
    patience = 5 + 1.5 * max(np.log(chains / 32), 0)
    choices = np.zeros((chains, 4))
    gains, places = np.zeros((chains, _N)), np.zeros((chains, 2))
    slope = np.zeros(_N)
    slope[6] = 1
    step = grid[1] - grid[0]

    for p in range(len(stick_q)):
        alive = 0
        for cell in cells[p]:
            if cell[0] > 0:
                _start(cell, soft[p], shift_sigma, states[alive])
                alive += 1
        done = 0
        for line in range(lines):
            q0 = stick_q[p, line]
            if stick_area[p, line] <= 0 or not grid[0] + width < q0 < grid[-1] - width:
                continue
            stacked = 0.0
            for other in range(lines):
                apart = (stick_q[p, other] - q0) / width
                if abs(apart) < 1:
                    stacked += stick_area[p, other] * (1 - apart * apart) ** 2
            strength = np.log(stacked * falloff[int(10 * q0)])
            for a in range(6):
                slope[a] = -q0 * dyads[p, line, a]

            # numba would compile `_keep` again for each literal that it is passed.
            count, no_peak = np.int64(0), np.int64(-1)
            for chain in range(alive):
                state = states[chain]
                moved = spread = 0.0
                for a in range(_N):
                    total = 0.0
                    for b in range(_N):
                        total += state[_COVARIANCE + _N * a + b] * slope[b]
                    gains[chain, a] = total
                    spread += total * slope[a]
                    moved += state[a] * slope[a] if a < 6 else 0.0
                at = q0 * np.sqrt(max(1 + 2 * moved / q0, 0.5)) + state[6]
                places[chain, 0], places[chain, 1] = at, spread
                here = min(max(int((at - grid[0]) / step + 0.5), 0), len(grid) - 1)
                unset = state[_DOUBT] == _UNSET
                expected = state[_AMOUNT] + strength
                score = state[_SCORE]
                if not unset and expected < floor[here] - 0.5:
                    count = _keep(choices, count, score, chain, no_peak, _UNSET)
                    continue
                reach = 3 * np.sqrt(spread + blur)
                tallest, claimed = level[here], False
                start = min(max(int((at - reach - grid[0]) / step), 0), len(grid) - 1)
                for j in range(first_peak[start], peaks.shape[1]):
                    off = peaks[0, j] - at
                    if off > reach:
                        break
                    variance = spread + peaks[1, j]
                    z2 = off * off / variance
                    if z2 > 9:
                        continue
                    if z2 < 3:
                        tallest = max(tallest, peaks[2, j])
                    used = False
                    for before in range(done):
                        used |= state[_CLAIMED + before] == j
                    if used:
                        claimed |= z2 < 4
                        continue
                    over = peaks[2, j] - expected
                    if unset:
                        too_tall = peaks[2, j] - strength > state[_CEILING] + 0.7
                        like = -1.4 + (odds[2] if too_tall else 0.0)
                    else:
                        doubt = state[_DOUBT] + 0.2
                        like = -0.5 * over * over / doubt - 0.5 * np.log(2 * np.pi * doubt)
                        if over > 0 and like < -2.3 - 0.5 * over:  # another line adds to it
                            like, over = -2.3 - 0.5 * over, _UNSET
                    like += odds[0] - 0.5 * (z2 + np.log(2 * np.pi * variance)) - peaks[3, j]
                    if like > odds[2]:
                        count = _keep(choices, count, score + like, chain, j, over)
                # Or the line has no peak of its own: it is hidden, too weak, or missing.
                if unset:
                    loss = 0.0 if floor[here] > 0 else odds[1]
                else:
                    seen = min(max((expected - floor[here] + 0.5) / 1.5, 0.0), 1.0)
                    lack = min(max((expected - tallest - 0.4) / 0.8, 0.0), 1.0)
                    # Disorder wipes out weak lines far more often than strong ones.
                    missing = odds[2] * min(0.4 + stick_area[p, line], 1.0)
                    loss = seen * (lack * missing + (1 - lack) * (0.0 if claimed else odds[1] / 2))
                ceiling = max(tallest, floor[here]) - strength
                count = _keep(choices, count, score + loss, chain, no_peak, ceiling)

            alive = 0
            while alive < count and choices[alive, 0] > choices[0, 0] - patience - 2:
                chain, j, detail = int(choices[alive, 1]), int(choices[alive, 2]), choices[alive, 3]
                state = fresh[alive]
                for a in range(_CLAIMED + done):
                    state[a] = states[chain, a]
                state[_SCORE], state[_CLAIMED + done] = choices[alive, 0], j
                alive += 1
                if j < 0:
                    state[_CEILING] = min(state[_CEILING], detail)
                    continue
                inverse = 1 / (places[chain, 1] + peaks[1, j])
                for a in range(_N):
                    gain = gains[chain, a] * inverse
                    state[a] += gain * (peaks[0, j] - places[chain, 0])
                    for b in range(_N):
                        state[_COVARIANCE + _N * a + b] -= gain * gains[chain, b]
                if state[_DOUBT] == _UNSET:
                    state[_AMOUNT], state[_DOUBT], state[_WIDTH] = detail, 0.2, peaks[4, j]
                elif detail != _UNSET:
                    share = state[_DOUBT] / (state[_DOUBT] + 0.2)
                    state[_AMOUNT] += share * detail
                    state[_DOUBT] *= 1 - share
                    state[_WIDTH] += share * (peaks[4, j] - state[_WIDTH])
            states, fresh = fresh, states
            done += 1
            if done >= 3 and states[0, _SCORE] < min(done - 3, 10) * needed[p] / 12 - patience:
                break
        for chain in range(alive):
            state = states[chain]
            if state[_DOUBT] != _UNSET and state[_SCORE] > best[p, 0]:
                best[p, 0], best[p, 2] = state[_SCORE], state[_WIDTH]
                best[p, 1] = np.exp(state[_AMOUNT]) * falloff[int(10 * stick_q[p, 0])]
                best[p, 1] *= stick_area[p, 0]
                for a in range(_N):
                    best[p, 3 + a] = state[a]
