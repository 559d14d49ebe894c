"""The best mixture of a given size."""

from collections.abc import Iterable, Sequence

import numpy as np

from ._fit import U
from ._search import USUAL_U, ClusterFit, Search, Start

_ANCHORS = 128
_FIRST_FITS = 14
_BEAM = 2
_RIVALS = 7
_ROUNDS = 4


def enlarge(search: Search, smaller: Sequence[ClusterFit]) -> list[ClusterFit]:
    """Mixtures with one more cluster than these fits. Both lists are best first."""
    tried: set[frozenset[int]] = set()
    fitted = search.partners([fit.start for fit in smaller[:6]], 3, smaller[0].parameters[0, U])
    starts = _untried(fitted, tried, 6 * len(smaller[0].ids))
    # The best smaller fits can be compromises that hold few of the true members, or none.
    if len(smaller[0].ids) == 1:
        pairs = search.partners(search.anchors(_ANCHORS), 2, USUAL_U)
        return exchange(search, search.fit(starts + _untried(pairs, tried, _FIRST_FITS)))
    fits = exchange(search, search.fit(starts + _triples(search, smaller[:4], tried)))
    more = search.fit(_triples(search, fits[:1], tried)) if fits else []
    return sorted(fits + exchange(search, more), key=lambda fit: fit.cost)


def _triples(search: Search, fits: Sequence[ClusterFit], tried: set[frozenset[int]]) -> list[Start]:
    """Promising sets of three that keep one member of these fits."""
    members = {
        i: ((i,), row[None])
        for fit in reversed(fits)
        for i, row in zip(fit.ids, fit.parameters, strict=True)
    }
    pairs = search.partners(list(members.values()), _ANCHORS // len(members), USUAL_U)
    return _untried(search.partners([pair for _, pair in pairs], 2, USUAL_U), tried, _FIRST_FITS)


def exchange(search: Search, fits: list[ClusterFit]) -> list[ClusterFit]:
    """These mixtures and others, found by exchanging one member at a time while that helps."""
    tried, varied = {frozenset(fit.ids) for fit in fits}, set()
    for _ in range(_ROUNDS):
        rivals = []
        for fit in fits[:_BEAM]:
            if fit.ids not in varied:
                varied.add(fit.ids)
                for n, rest in enumerate(without_each(fit)):
                    rivals += search.partners([rest], _RIVALS, fit.parameters[n, U])
        fits = sorted(fits + search.fit(_untried(rivals, tried, len(rivals))), key=lambda f: f.cost)
    return fits


def without_each(fit: ClusterFit) -> list[Start]:
    """The mixture less each of its members in turn."""
    places = range(len(fit.ids))
    return [
        (fit.ids[:n] + fit.ids[n + 1 :], fit.parameters[np.not_equal(places, n)]) for n in places
    ]


def _untried(
    partners: Iterable[tuple[float, Start]], tried: set[frozenset[int]], most: int
) -> list[Start]:
    """The first `most` mixtures that are not in `tried`, to which they are added."""
    new = []
    for _, start in partners:
        if len(new) < most and frozenset(start[0]) not in tried:
            tried.add(frozenset(start[0]))
            new.append(start)
    return new
