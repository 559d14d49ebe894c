"""All that follows from a Q range and an r range alone."""

from functools import lru_cache

import numpy as np

from ._surroundings import surrounding
from ._transform import Q

_MODEL_ERROR = 0.04  # of the rms signal
_SOLVENT_Q = 2.3  # Å⁻¹: below it the solvent, restructured or badly subtracted, rivals the cluster
_LIGAND_Q = 7.0  # Å⁻¹: beyond it light and floppy ligands hardly scatter
_SHELLS, _SHELL_WIDTH = (1.5, 2.3, 3.1, 3.9, 4.7), 0.35  # Å
_HALOS, _HALO_WIDTH = (1.4, 1.8, 2.2, 2.6, 3.0), 0.22  # Å⁻¹
_NOISE_SMOOTHING = 2.0  # Å⁻¹


class Band:
    """Every second point of `Q` from `first` up to `last`, for data from `low` to `reach` Å."""

    def __init__(self, first: int, last: int, low: float, reach: float, ligated: bool) -> None:
        self.first, self.points = first, slice(2 * first, 2 * last, 2)
        self.q = q = Q[self.points].copy()
        # A cluster takes the place of water, so its subtraction always leaves a dip at 2.8 Å.
        self.blind = _orthonormal(np.vstack([_below(low, q), surrounding("water", q)]))
        """Orthonormal rows: the shapes of F(Q) that say nothing of the cluster."""
        sines = np.sin(np.outer(np.arange(0.55 * (reach - 1), reach - 1.5, np.pi / np.ptp(q)), q))
        self.outer = sines / np.linalg.norm(sines, axis=1, keepdims=True)
        """Rows of unit length: the independent points in the outer part of the r range."""
        glass = surrounding("glass", q)
        self.container = np.array(
            [glass, glass * q**2, np.gradient(glass) * q, surrounding("organic matter", q)]
        )
        """Rows that span glass, with its width and bond length free, and polymers and solvents."""
        self.shells = np.sin(np.outer(_SHELLS, q)) * np.exp(-0.5 * (_SHELL_WIDTH * q) ** 2)
        """Rows that span the broad features which a shell of solvent adds below 5 Å."""
        halos = np.exp(-0.5 * ((q - np.array(_HALOS)[:, None]) / _HALO_WIDTH) ** 2)
        rows = np.vstack([self.shells, halos, glass])
        _, sizes, shapes = np.linalg.svd(rows - rows @ self.blind.T @ self.blind, False)
        self.solvation = shapes[sizes > 0.1]
        """Rows that span those, the halo of a liquid (ripples in r) and a trace of glass."""
        smooth = np.exp(-0.5 * ((q[:, None] - q) / _NOISE_SMOOTHING) ** 2)
        smooth[:, :5] = 0  # the ripple from Qmin never dies out, and is no noise
        self.smooth = (smooth / smooth.sum(axis=1, keepdims=True)).astype(np.float32)
        self.model_error = _MODEL_ERROR**2 * (1 + ((_LIGAND_Q if ligated else _SOLVENT_Q) / q) ** 6)
        """The variance of the model itself, relative to the mean square signal."""


band_of = lru_cache(maxsize=256)(Band)


def _below(r: float, q: np.ndarray) -> np.ndarray:
    """The shapes of F(Q) whose G(r) lies, in good part, below this r."""
    _, sizes, shapes = np.linalg.svd(
        np.sin(np.outer(np.linspace(0, r, 24 + int(12 * r)), q)), False
    )
    return shapes[sizes > 0.1 * sizes[0]]


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    return np.linalg.qr(rows.T)[0].T.copy()
