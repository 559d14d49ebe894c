"""Screen a library by correlation, and fit what looks promising, alone and in mixtures."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ._fit import DILUTION, EXPANSION, SCALE, TYPICAL, U, curves, refine
from ._library import EXPANSIONS, Library
from ._spectrum import Spectrum
from ._transform import Q

_SCREENED_U = np.array([0.002, 0.009, 0.022])
_ANCHORS = 4
_SWAPS = 4
_HOPELESS = 12.0


class Fit(NamedTuple):
    """Some clusters of a library, fitted together."""

    cost: float
    """-2 log(posterior), but for a constant."""
    square: float
    """The weighted residual's sum of squares."""
    ids: tuple[int, ...]
    parameters: np.ndarray
    """A row for each of `ids`."""


Start = tuple[tuple[int, ...], np.ndarray]


class Search:
    """The fits of one library to one spectrum."""

    def __init__(self, library: Library, spectrum: Spectrum) -> None:
        self.library, self.spectrum = library, spectrum
        band = slice(2 * spectrum.first, 2 * (spectrum.first + len(spectrum.y)), 2)
        self._q = Q[band].copy()
        self._axes = self._q, library.dilution[band].copy(), spectrum.weights

    def fit(self, starts: Sequence[Start], hopeless: float = _HOPELESS) -> list[Fit]:
        """Fit mixtures of one size from these starts; best first."""
        if not starts:
            return []
        ids = np.array([start[0] for start in starts])
        parameters = np.array([start[1] for start in starts])
        data = self.spectrum.y, self.spectrum.blind, self.spectrum.points
        costs, squares = refine(self.library.tables, ids, parameters, *self._axes, *data, hopeless)
        fits = map(Fit, costs.tolist(), squares.tolist(), (s[0] for s in starts), parameters)
        return sorted(fits, key=lambda fit: fit.cost)

    def singles(self, count: int, proposed: Iterable[int]) -> list[Fit]:
        """Fit the `count` clusters that correlate best, and the proposed ones."""
        first = self.spectrum.first
        envelopes = self.spectrum.weights * np.exp(-np.outer(_SCREENED_U, self._q**2))
        overlaps = self.library.overlaps(envelopes * self.spectrum.y, first)
        scores = overlaps.max(axis=1) / np.sqrt(self.library.powers(envelopes, first))
        ids = list(dict.fromkeys([*_highest(scores.max(axis=0), count), *proposed]))
        u = scores[:, ids].argmax(axis=0)
        parameters = np.tile(TYPICAL, (len(ids), 1, 1))
        parameters[:, 0, SCALE] = 0
        parameters[:, 0, U] = _SCREENED_U[u]
        parameters[:, 0, EXPANSION] = EXPANSIONS[overlaps[u, :, ids].argmax(axis=1)]
        return self.fit([((i,), p) for i, p in zip(ids, parameters, strict=True)])

    def partners(self, kept: Sequence[Start], count: int) -> list[tuple[float, Start]]:
        """For each group of fitted clusters, the `count` best to add; the most promising first.

        Each comes with the sum of squares that is left once the scales alone are fitted.
        """
        spectrum, size = self.spectrum, len(kept[0][0])
        ids = np.array([start[0] for start in kept])
        parameters = np.array([start[1] for start in kept])
        parameters[..., SCALE] = 1
        basis = curves(self.library.tables, ids.ravel(), parameters.reshape(-1, 8), *self._axes)
        basis = (basis - (basis @ spectrum.blind.T) @ spectrum.blind).reshape(len(kept), size, -1)
        for n in range(size):
            for m in range(n):
                basis[:, n] -= basis[:, m] * np.vecdot(basis[:, m], basis[:, n])[:, None]
            basis[:, n] /= np.sqrt(np.vecdot(basis[:, n], basis[:, n]))[:, None] + 1e-30
        left = spectrum.y - np.einsum("gn,gnq->gq", basis @ spectrum.y, basis)
        # A partner is screened as if it vibrated like the cluster that it joins.
        u, dilution = parameters[:, 0, U, None], parameters[:, 0, DILUTION, None]
        envelopes = spectrum.weights * np.exp(-u * self._q**2) * (1 + dilution * self._axes[1])
        vectors = np.concatenate([left[:, None], basis], axis=1) * envelopes[:, None]
        overlaps = self.library.overlaps(vectors.reshape(-1, len(self._q)), spectrum.first)
        overlaps = overlaps.reshape(len(kept), size + 1, len(EXPANSIONS), -1)
        powers = self.library.powers(envelopes, spectrum.first)[:, None]
        novel = np.maximum(powers - np.square(overlaps[:, 1:]).sum(axis=1), 0.12 * powers)
        gains = np.square(np.maximum(overlaps[:, 0], 0)) / novel
        best, squares, found = gains.max(axis=1), np.vecdot(left, left), []
        for g, (group, _) in enumerate(kept):
            best[g, group] = -1
            for i in _highest(best[g], min(count, best.shape[1] - size)):
                start = parameters[g, [*range(size), 0]]
                start[:, SCALE] = 0
                start[-1, EXPANSION] = EXPANSIONS[gains[g, :, i].argmax()]
                found.append((float(squares[g] - best[g, i]), ((*group, i), start)))
        return sorted(found, key=lambda item: item[0])

    def exchange(self, fits: list[Fit]) -> Fit:
        """The best of these mixtures, after exchanging one member at a time while that helps."""
        best, tried = fits[0], {frozenset(fit.ids) for fit in fits}
        for _ in range(_SWAPS):
            starts = []
            for _, start in self.partners(without_each(best), 4):
                if frozenset(start[0]) not in tried:
                    tried.add(frozenset(start[0]))
                    starts.append(start)
            rivals = self.fit(starts)
            if not rivals or rivals[0].cost >= best.cost:
                break
            best = rivals[0]
        return best


def without_each(fit: Fit) -> list[Start]:
    """The mixture less each of its members in turn."""
    return [
        (fit.ids[:n] + fit.ids[n + 1 :], np.delete(fit.parameters, n, axis=0))
        for n in range(len(fit.ids))
    ]


def _highest(values: np.ndarray, count: int) -> list[int]:
    if count >= len(values):
        return np.argsort(-values).tolist()
    some = np.argpartition(-values, count)[:count]
    return some[np.argsort(-values[some])].tolist()
