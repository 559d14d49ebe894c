"""The ways in which a slightly deformed cluster scatters differently.

A cluster in solution is not exactly as it was cut from its crystal. Unless the fit may follow
that, a look-alike wins, or a second cluster is added to patch a shifted peak.
"""

from dataclasses import replace

import numpy as np

from .._form_factors import Probe, form_factor
from ._debye import HEAVY_FAR, pair_sums
from ._transform import Q_STEP, REACH, Q
from .structures._cluster import Cluster

MODES = 4

_JITTER = 0.02  # Å along each axis
_STRAIN = 0.004
_RELAXATION = 0.008
_MANY = 200  # atoms
_U = 0.008  # Å², to weigh Q as data do


def distortion_modes(cluster: Cluster, probe: Probe) -> np.ndarray:
    """The principal changes of F(Q) under jitter and strain, at one σ, by point of `Q` and mode."""
    changes = (
        _bends(cluster, probe)
        if len(cluster.xyz) > _MANY or cluster.is_particle
        else _jitters(cluster, probe)
    )
    principal = np.linalg.svd(changes * np.exp(-_U * Q**2), full_matrices=False)[0][:, :MODES]
    return changes.T @ principal


def _bends(cluster: Cluster, probe: Probe) -> np.ndarray:
    """The changes under strain and as the surface relaxes. Many atoms' jitter averages out."""
    xyz = cluster.xyz - cluster.xyz.mean(axis=0)
    xyz = xyz @ np.linalg.eigh(xyz.T @ xyz)[1]
    depth = np.linalg.norm(xyz, axis=1, keepdims=True)
    depth /= depth.max()
    fields = [_STRAIN * xyz * (3 * axis - 1) for axis in np.eye(3)]
    fields += [_RELAXATION * xyz * (depth**power - np.mean(depth**power)) for power in (2, 8)]

    def scattering(moved: np.ndarray) -> np.ndarray:
        sums, mean_squared = pair_sums(replace(cluster, xyz=moved), Q_STEP, len(Q), probe, REACH)
        return sums[:HEAVY_FAR].sum(axis=0) / (len(xyz) * mean_squared)

    at_rest = scattering(xyz)
    return np.array([(scattering(xyz + field / 4) - at_rest) * 4 for field in fields])


def _jitters(cluster: Cluster, probe: Probe) -> np.ndarray:
    """The changes as each atom moves, and under strain."""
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
    return np.vstack([_JITTER * slopes.reshape(-1, len(Q)), _STRAIN * strain.reshape(9, -1)])
