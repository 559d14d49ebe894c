"""The ways in which a slightly deformed cluster scatters differently.

A cluster in solution is not exactly as it was cut from its crystal. Unless the fit may follow
that, a look-alike wins, or a second cluster is added to patch a shifted peak.
"""

import numpy as np

from ._debye import Probe, form_factor
from ._structure import Cluster
from ._transform import Q

MODES = 4

_JITTER = 0.02  # Å along each axis
_STRAIN = 0.004
_U = 0.008  # Å², to weigh Q as data do


def distortion_modes(cluster: Cluster, probe: Probe) -> np.ndarray:
    """The principal changes of F(Q) under jitter and strain, at one σ, by point of `Q` and mode."""
    factors = {symbol: form_factor(symbol, Q, probe) for symbol in set(cluster.elements)}
    f = np.array([factors[symbol] for symbol in cluster.elements], np.float32)
    xyz, q = cluster.xyz - cluster.xyz.mean(axis=0), Q.astype(np.float32)
    slopes = np.empty((len(xyz), 3, len(Q)))
    for n, atom in enumerate(xyz):
        apart = (atom - xyz).astype(np.float32)
        r = np.maximum(np.linalg.norm(apart, axis=1, keepdims=True), 0.5)
        slopes[n] = (apart / r**2).T @ (f * np.cos(r * q)) * (2 * Q * f[n])
    slopes /= len(xyz) * np.abs(f).mean(axis=0) ** 2
    strain = np.einsum("niq,nj->ijq", slopes, xyz)
    strain -= np.eye(3)[..., None] * np.trace(strain) / 3  # expansion has its own parameter
    changes = np.vstack([_JITTER * slopes.reshape(-1, len(Q)), _STRAIN * strain.reshape(9, -1)])
    principal = np.linalg.svd(changes * np.exp(-_U * Q**2), full_matrices=False)[0][:, :MODES]
    return changes.T @ principal
