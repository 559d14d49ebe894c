"""Screen a library by correlation, and fit what looks promising."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ._fit import COUNT, EXPANSION, SCALE, TYPICAL, U, curves, refine
from ._library import EXPANSIONS, ClusterLibrary
from ._screen import gains_of_adding
from ._spectrum import Spectrum

Start = tuple[tuple[int, ...], np.ndarray]
"""Places in a library, and a row of parameters for each. Scales of zero are found first."""

USUAL_U = 0.009
"""Å²."""

_SCREENED_U = np.array([0.002, USUAL_U, 0.022])
_U_STEP = 0.0045
# Of cost, for a cluster of the last frame: odds of 50 to 1, and more where the data have flaws.
_FAVOUR, _SOLVATED_FAVOUR = 8.0, 22.0


class ClusterFit(NamedTuple):
    """Some clusters of a library, fitted together."""

    cost: float
    """-2 log(posterior), but for a constant."""
    square: float
    """The weighted residual's sum of squares."""
    ids: tuple[int, ...]
    parameters: np.ndarray

    @property
    def start(self) -> Start:
        """Where to go on from."""
        return self.ids, self.parameters


class Search:
    """The fits of one library to one spectrum."""

    def __init__(
        self, library: ClusterLibrary, spectrum: Spectrum, favoured: Collection[int] = ()
    ) -> None:
        self.library, self.spectrum, self.favoured = library, spectrum, frozenset(favoured)
        self._tables = library.tables, library.modes
        self._axes = (
            spectrum.band.q,
            library.dilution[spectrum.band.points].copy(),
            spectrum.weights,
        )
        self._screens: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    @cached_property
    def solvated(self) -> Search:
        """The same search, blind to a shell of solvent."""
        return Search(self.library, self.spectrum.solvate(), self.favoured)

    def correlated(self, count: int, also: Iterable[int] = ()) -> list[Start]:
        """Starts for the `count` clusters that correlate best, roughly, and for these others."""
        spectrum, first = self.spectrum, self.spectrum.band.first
        envelopes = self._envelopes(_SCREENED_U)
        overlaps = self.library.overlaps(envelopes * spectrum.y, first)
        powers = self.library.rough_powers(envelopes, spectrum.blind, first)
        scores = overlaps.max(axis=1) / np.sqrt(powers)
        ids = list(dict.fromkeys([*_highest(scores.max(axis=0), count), *also]))
        u = scores[:, ids].argmax(axis=0)
        return _starts(ids, _SCREENED_U[u], overlaps[u, :, ids].argmax(axis=1))

    def anchors(self, count: int) -> list[Start]:
        """The `count` clusters that correlate best if they vibrate as clusters usually do."""
        _, overlaps, powers = self._screen(USUAL_U)
        scores = overlaps / np.sqrt(powers)
        ids = _highest(scores.max(axis=0), count)
        return _starts(ids, USUAL_U, scores[:, ids].argmax(axis=0))

    def fit(self, starts: Sequence[Start]) -> list[ClusterFit]:
        """Fit mixtures of one size from these starts; best first."""
        if not starts:
            return []
        ids = np.array([start[0] for start in starts])
        parameters = np.array([start[1] for start in starts])
        data = self.spectrum.y, self.spectrum.blind, self.spectrum.points
        costs, squares = refine(*self._tables, ids, parameters, *self._axes, *data)
        results = zip(costs.tolist(), squares.tolist(), starts, parameters, strict=True)
        favour = _SOLVATED_FAVOUR if self.spectrum.dry else _FAVOUR
        fits = (
            ClusterFit(cost - favour * len(self.favoured.intersection(group)), square, group, p)
            for cost, square, (group, _), p in results
        )
        return sorted(fits, key=lambda fit: fit.cost)

    def curves(self, ids: Sequence[int] | np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """Each cluster's model, as the spectrum's y would hold it."""
        return self.spectrum.seen(curves(*self._tables, np.asarray(ids), parameters, *self._axes))

    def partners(self, kept: Sequence[Start], count: int, u: float) -> list[tuple[float, Start]]:
        """For each group of clusters, the `count` best to add; the most promising first.

        Each comes with the sum of squares left by scales alone, if the newcomer vibrates by `u`.
        """
        spectrum, size = self.spectrum, len(kept[0][0])
        ids = np.array([start[0] for start in kept])
        parameters = np.array([start[1] for start in kept])
        parameters[..., SCALE] = 1
        basis = self.curves(ids.ravel(), parameters.reshape(-1, COUNT)).reshape(len(kept), size, -1)
        for n in range(size):
            for m in range(n):
                basis[:, n] -= basis[:, m] * np.vecdot(basis[:, m], basis[:, n])[:, None]
            basis[:, n] /= np.sqrt(np.vecdot(basis[:, n], basis[:, n]))[:, None] + 1e-30
        amounts = np.vecdot(basis, spectrum.y).astype(np.float32)
        envelope, overlaps, powers = self._screen(u)
        shared = self.library.overlaps(basis.reshape(ids.size, -1) * envelope, spectrum.band.first)
        gains, expansions = gains_of_adding(overlaps, powers, shared, amounts)
        np.put_along_axis(gains, ids, -1, axis=1)
        best = np.argsort(-gains, axis=1)[:, : min(count, gains.shape[1] - size)]
        left = spectrum.power - np.vecdot(amounts, amounts)
        squares = left[:, None] - np.take_along_axis(gains, best, axis=1)
        starts = np.empty((*best.shape, size + 1, COUNT))
        starts[:, :, :size], starts[:, :, size] = parameters[:, None], TYPICAL
        starts[..., SCALE], starts[:, :, size, U] = 0, u
        starts[:, :, size, EXPANSION] = EXPANSIONS[np.take_along_axis(expansions, best, axis=1)]
        order = (divmod(n, best.shape[1]) for n in np.argsort(squares, axis=None).tolist())
        return [(squares[g, n], ((*kept[g][0], int(best[g, n])), starts[g, n])) for g, n in order]

    def _envelopes(self, u: np.ndarray) -> np.ndarray:
        return self.spectrum.weights * np.exp(
            -u[:, None] * self.spectrum.band.q**2, dtype=np.float32
        )

    def _screen(self, u: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The envelope for about this u, and under it each template's overlap with y and power."""
        level, spectrum = round(u / _U_STEP), self.spectrum
        if level not in self._screens:
            envelope = self._envelopes(np.array([level * _U_STEP]))
            self._screens[level] = (
                envelope,
                self.library.overlaps(envelope * spectrum.y, spectrum.band.first)[0],
                self.library.powers(envelope[0], spectrum.blind, spectrum.band.first),
            )
        return self._screens[level]


def _starts(ids: list[int], u: np.ndarray | float, expansions: np.ndarray) -> list[Start]:
    parameters = np.empty((len(ids), 1, COUNT))
    parameters[:] = TYPICAL
    parameters[:, 0, SCALE], parameters[:, 0, U] = 0, u
    parameters[:, 0, EXPANSION] = EXPANSIONS[expansions]
    return [((i,), p) for i, p in zip(ids, parameters, strict=True)]


def _highest(values: np.ndarray, count: int) -> list[int]:
    return np.argsort(-values)[:count].tolist()
