"""Test G(r), simulated by DebyeCalculator: a Debye code and form factors that are not ours."""

from functools import cache

import numpy as np
from phasewatch.analysis import PDF

R = np.arange(3001) / 100
Q = np.arange(1, 601) / 20
JUDGED = (R >= 1) & (R <= 20)


@cache
def _calculator():
    from debyecalculator import DebyeCalculator

    return DebyeCalculator(qmin=Q[0], qmax=Q[-1] + 0.01, qstep=0.05, biso=0, device="cpu")


@cache
def _sines():
    return np.sin(np.outer(Q, R)).astype(np.float32) * (2 / np.pi * 0.05)


def f_at_rest(cluster, xyz=None):
    """F(Q) on Q."""
    xyz = cluster.xyz if xyz is None else xyz
    return np.asarray(_calculator().fq((list(cluster.elements), xyz))[1], float)


def to_g(f, qmin, qmax, qdamp=0.0, b_iso=0.0):
    """G on R, by the sum that DebyeCalculator uses, without its setting up anew for each range."""
    f = f * np.exp(-b_iso * Q**2 / (8 * np.pi**2)) * ((qmin <= Q) & (qmax > Q))
    return (f.astype(np.float32) @ _sines()) * np.exp(-0.5 * (qdamp * R) ** 2)


def unit(g):
    return g / np.linalg.norm(g[..., JUDGED], axis=-1, keepdims=True)


def clean(cluster, rng):
    """The paper's protocol."""
    qmin, qmax, qdamp, b_iso = rng.uniform([0, 14, 0.01, 0], [2, 28, 0.04, 2])
    return PDF(R, to_g(f_at_rest(cluster), qmin, qmax, qdamp, b_iso), qmin, qmax)


def in_situ(clusters, shares, noise, rng, deformed=True):
    """Clusters with these shares of the signal, and noise: expanded, and strained and jittered."""
    qmin, qmax, qdamp = rng.uniform([0.5, 14, 0.01], [1.2, 20, 0.04])
    g = 0
    for cluster, share in zip(clusters, shares, strict=True):
        axes = np.linalg.qr(rng.normal(size=(3, 3)))[0]
        xyz = (
            cluster.xyz
            @ axes
            * (1 + rng.uniform(-0.02, 0.02) + deformed * rng.uniform(-0.01, 0.01, 3))
        )
        f = f_at_rest(cluster, xyz + deformed * rng.normal(0, 0.02, xyz.shape))
        g = g + share * unit(to_g(f, qmin, qmax, qdamp, rng.uniform(0.2, 1.2)))
    hiss = to_g(rng.normal(size=len(Q)) * Q ** rng.uniform(1, 2), qmin, qmax)
    return PDF(R, unit(g) + noise * unit(hiss), qmin, qmax)


class Likeness:
    """The Pearson correlation of the clusters' G(r) over 1 to 20 Å, at its best within ±2%."""

    def __init__(self, clusters):
        self._f = np.array([f_at_rest(cluster) for cluster in clusters])
        self._matrices = {}

    def at(self, qmax):
        """The matrix for this Qmax, to the nearest Å⁻¹."""
        qmax = round(qmax)
        if qmax not in self._matrices:
            curves = []
            for stretch in 1 + np.linspace(-0.02, 0.02, 17):
                f = np.array([np.interp(Q * stretch, Q, f) for f in self._f])
                f *= np.exp(-0.3 * Q**2 / (8 * np.pi**2)) * ((Q >= 0.7) & (qmax > Q))
                g = f.astype(np.float32) @ _sines()[:, JUDGED][:, ::5]
                g -= g.mean(axis=1, keepdims=True)
                curves.append(g / np.linalg.norm(g, axis=1, keepdims=True))
            best = np.max([curves[8] @ other.T for other in curves], axis=0)
            self._matrices[qmax] = np.maximum(best, best.T)
        return self._matrices[qmax]

    def twins(self, index, qmax):
        """The indices of this cluster and its twins."""
        return set(np.flatnonzero(self.at(qmax)[index] > 0.99).tolist())
