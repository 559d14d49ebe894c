"""How well a network does, and where no network could."""

import numpy as np

from ...analysis.phases import Library, Optics, Sampler

_ALIKE = 0.95
_SHIFTS = 16  # grid steps of 0.125%, so strains of up to 2%


def score(probabilities: np.ndarray, present: np.ndarray) -> tuple[dict[str, float], np.ndarray]:
    """Scores of the network alone, and how often it named phase j where it missed phase i."""
    named = probabilities > 0.5
    ranks = np.argsort(np.argsort(-probabilities, axis=1), axis=1)
    scores = {
        "exact_sets": np.mean((named == present).all(axis=1)),
        "f1": 2 * np.sum(named & present) / (named.sum() + present.sum()),
        "in_top_ten": np.mean(ranks[present] < 10),
    }
    confusions = (present & ~named).T.astype(float) @ (named & ~present)
    return {name: round(float(value), 4) for name, value in scores.items()}, confusions


def look_alikes(library: Library) -> list[tuple[int, int, float]]:
    """Pairs of phases whose patterns correlate above 0.95 under some strain, closest first."""
    q = 0.7 * 1.00125 ** np.arange(1720)
    sampler, rng = Sampler(library.classes, q, Optics()), np.random.default_rng(0)
    curves = np.array(
        [
            sampler.ideal(index, lambda at: (0.01 * at, 0 * at), rng)
            for index in range(len(library.classes))
        ]
    )
    curves /= np.linalg.norm(curves, axis=1, keepdims=True) + 1e-20
    best = np.zeros((len(curves), len(curves)))
    for shift in range(-_SHIFTS, _SHIFTS + 1):
        best = np.maximum(best, curves @ np.roll(curves, shift, axis=1).T)
    pairs = [(int(i), int(j), float(best[i, j])) for i, j in np.argwhere(np.triu(best > _ALIKE, 1))]
    return sorted(pairs, key=lambda pair: -pair[2])
