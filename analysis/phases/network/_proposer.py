"""A network that shortlists from any library, without training on it and without torch.

It reads the pattern alone, and says for each Q how much a line of a given strength there would
speak for its phase. A phase's score is the sum over its strongest lines.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from ._evidence import GRID, evidence
from ._features import features, resample
from ._sticks import LINES, add_up, look_ups

WEIGHTS = Path(__file__).parent / "bundles" / "proposer.safetensors"
PHASES_A_SAMPLE = 2.5
"""The mean number in the mixtures that it learnt from."""


class Proposer:
    """Scores phases against a pattern, or against what a fit leaves of one. Threads may share it.

    `q` (Å⁻¹) and `area` have a row for each phase's strongest lines, padded with areas of 0.
    `computed` says which cells may be a few percent off. `weights` replace the shipped ones.
    """

    def __init__(
        self,
        q: np.ndarray,
        area: np.ndarray,
        computed: np.ndarray,
        weights: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self._q, self._area, self._computed = q, area, np.array(computed, bool)
        self._weights = weights or _shipped()
        # Filled as phases are first offered, since most of a large library never is.
        self._rows = np.zeros((len(q), LINES), np.int32)
        self._shares = np.zeros((len(q), LINES), np.float32)
        self._ready = np.zeros(len(q), bool)

    def __call__(self, q: np.ndarray, intensity: np.ndarray, offered: np.ndarray) -> np.ndarray:
        """The log of the factor by which the curve raises the odds of each offered phase.

        Q is in Å⁻¹ and ascends. The background may be left in, and gaps may be NaN.
        """
        return self.scores(proposer_input(q, intensity), offered)

    def scores(self, curve: np.ndarray, offered: np.ndarray) -> np.ndarray:
        """The same, for what `proposer_input` has made of a curve."""
        offered = np.array(offered, np.int64)
        if (new := offered[~self._ready[offered]]).size:
            sticks = (np.asarray(array[new], np.float32) for array in (self._q, self._area))
            self._rows[new], self._shares[new] = look_ups(*sticks)
            self._ready[new] = True
        lines, offsets = evidence(self._weights, curve[None], np)
        phases = self._rows, self._shares, self._computed
        return add_up(lines.ravel(), offsets.reshape(2, -1), *phases, offered)


def chances(scores: np.ndarray) -> np.ndarray:
    """The probability of each phase, from the scores of all that were offered."""
    prior = np.log(PHASES_A_SAMPLE / max(len(scores), 2 * PHASES_A_SAMPLE))
    return 0.5 + 0.5 * np.tanh((scores.astype(float) + prior) / 2)


def proposer_input(q: np.ndarray, intensity: np.ndarray) -> np.ndarray:
    """What the network sees of a curve."""
    finite = np.isfinite(intensity)
    curve = resample(q[finite], intensity[finite], GRID) if finite.any() else GRID * np.nan
    return features(GRID, curve[None], True)[0]


@cache
def _shipped() -> dict[str, np.ndarray]:
    return load_file(WEIGHTS)
