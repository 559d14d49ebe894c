"""Which of many crystals a G(r) correlates with, at any expansion and size."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from scipy import fft

from ..phases import Structure
from ._fit import Crystal, start
from ._lattice import PairLattice
from ._model import DAMPING, R_STEP, SCALE, curve_and_slopes
from ._window import Window

_R = R_STEP * np.arange(15, 301)
_QMAX = 11.0  # Å⁻¹: sharper detail would only punish a cell that is slightly off
_EXPANSIONS = np.linspace(-0.042, 0.042, 29)
_INVERSE_SIZES = np.array([1 / 15, 1 / 25, 1 / 50, 1 / 500])


class Screen:
    """The blurred G(r) of some structures, and their lattices for when one is to be fitted."""

    def __init__(
        self, structures: Sequence[Structure], composition: Mapping[str, float] | None
    ) -> None:
        self.structures = structures
        templates = np.empty((len(_R), len(structures)), np.float32)
        for n, structure in enumerate(structures):
            lattice, p = start(PairLattice(structure, _QMAX, composition), 0.0, 0.0)
            p[DAMPING] = 0
            templates[:, n] = curve_and_slopes(lattice, p, _R, _QMAX)[SCALE]
        x = np.minimum(_INVERSE_SIZES[:, None] * _R, 1)
        self._envelopes = (1 - 1.5 * x + 0.5 * x**3).astype(np.float32)
        self._templates = templates
        self._lattice = lru_cache(maxsize=64)(
            lambda n, qmax: PairLattice(structures[n], qmax, composition)
        )

    def __call__(self, window: Window, left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted power that each structure takes off this residual, and its best trial."""
        waves = window.weigh(left) * (window.q < _QMAX)
        stretched = _R * (1 + _EXPANSIONS[:, None])
        blurred = np.asarray(fft.idct(waves, norm="ortho"))
        data = np.interp(stretched, window.r, blurred, left=0, right=0)
        envelopes = self._envelopes * ((window.r[0] <= _R) & (window.r[-1] >= _R))
        trials = (envelopes[:, None] * data.astype(np.float32)).reshape(-1, len(_R))
        powers = np.repeat(envelopes**2 @ self._templates**2, len(_EXPANSIONS), axis=0)
        gains = np.maximum(trials @ self._templates, 0) ** 2 / (powers + 1e-20)
        return gains.max(axis=0), gains.argmax(axis=0)

    def start(self, n: int, trial: int, window: Window) -> Crystal:
        """Where to begin the fit of the structure at this place."""
        size, expansion = divmod(trial, len(_EXPANSIONS))
        lattice = self._lattice(n, float(np.ceil(window.q_range[1] / 2) * 2))
        return start(lattice, _EXPANSIONS[expansion], _INVERSE_SIZES[size])
