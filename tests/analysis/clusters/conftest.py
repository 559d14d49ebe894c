import numpy as np
import pytest
from periodictable.cromermann import fxrayatq
from phasewatch.analysis import PDF
from phasewatch.analysis.clusters import ClusterFinder, load_bundle

R = np.arange(3001) / 100
Q = np.arange(14, 361) / 20


@pytest.fixture(scope="session")
def finder():
    return ClusterFinder()


@pytest.fixture(scope="session")
def intensity_of():
    """The Debye equation as it is printed, with other form factors than the product's."""

    def intensity(name, q=Q, expansion=0.0, u=0.006):
        cluster = load_bundle().cluster(name)
        f = np.array([fxrayatq(symbol, q) for symbol in cluster.elements])
        r = np.linalg.norm(cluster.xyz[:, None] - cluster.xyz, axis=2) * (1 + expansion)
        every = np.einsum("iq,jq,ijq->q", f, f, np.sinc(r[..., None] * q / np.pi))
        alone = (f**2).sum(axis=0)
        return alone, (every - alone) * np.exp(-u * q**2), f.mean(axis=0)

    return intensity


@pytest.fixture(scope="session")
def simulate(intensity_of):
    """G(r) of {name: share of the signal}, with noise that grows with Q."""
    sines, curves = np.sin(np.outer(Q, R)), {}

    def unit(g):
        return g / np.linalg.norm(g[100:2001])

    def make(shares, noise=0.0, seed=0, expansion=0.0):
        g = 0 * R
        for name, share in shares.items():
            if (name, expansion) not in curves:
                _, pairs, mean = intensity_of(name, expansion=expansion)
                curves[name, expansion] = unit(Q * pairs / mean**2 @ sines)
            g = g + share * curves[name, expansion]
        hiss = np.random.default_rng(seed).normal(size=len(Q)) * Q**1.5 @ sines
        return PDF(R, (unit(g) if shares else g) + noise * unit(hiss), 0.7, 18.0)

    return make
