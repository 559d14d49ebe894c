"""Decide how many clusters the data call for, and whether the catalogue explains them at all."""

import numpy as np

from ._search import _ANCHORS, Fit, Search


def signal_shares(search: Search, fit: Fit) -> np.ndarray:
    f = search.library.curves(np.array(fit.ids), fit.parameters)
    lengths = np.linalg.norm(f[:, 10 : int(search.spectrum.qmax / 0.0714)], axis=1)
    return lengths / (lengths.sum() + 1e-300)


def compose(search, singles, most, previous):
    best = singles[0]
    if most > 1:
        starts = search.partners([(f.ids, f.parameters) for f in singles[:_ANCHORS]], 2)
        fits = search.fit([s for _, s in starts])
        if fits:
            pair = search.exchange(fits)
            if pair.square < 0.5 * best.square and signal_shares(search, pair).min() > 0.1:
                best = pair
    return best


def doubt(search, fit):
    y = search.spectrum.y
    return "no cluster of the catalogue explains this G(r)" if fit.square > 0.2 * (y @ y) else ""
