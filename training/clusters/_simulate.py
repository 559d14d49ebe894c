"""Simulated measurements of a cluster, with the flaws of in situ data."""

from typing import cast

import numpy as np
from scipy.stats import qmc

from ...analysis.clusters import (
    FEATURE_Q,
    FEATURE_R,
    SURROUNDINGS,
    Cluster,
    Probe,
    debye_intensity,
    pdf_features,
    reduced_structure_function,
    saxs_features,
    surrounding,
)
from ._recipe import Recipe

_STEP = 0.1  # Å⁻¹: pairs up to 50 Å apart do not alias into the first 10 Å
_VARIED = (
    *("qmin", "qmax", "qdamp", "b_iso", "expansion"),
    *("strain", "jitter", "noise", "solvent", "background"),
)


def simulate_features(
    cluster: Cluster, recipe: Recipe, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` rows of the classifier's features, over a Latin hypercube of the recipe's ranges."""
    low, high = np.array([getattr(recipe, name) for name in _VARIED]).T
    draws = low + (high - low) * qmc.LatinHypercube(len(_VARIED), rng=rng).random(count)
    drawn = dict(zip(_VARIED, draws.T[..., None], strict=True))
    if recipe.expansion == recipe.strain == recipe.jitter == (0, 0):
        shapes = [cluster]
    else:
        flaws = zip(drawn["expansion"], drawn["strain"], drawn["jitter"], strict=True)
        shapes = [_distort(cluster, *amounts, rng) for amounts in flaws]
    columns = [draws[:, :3]]
    for probe in recipe.probes:
        if probe == "saxs":
            clean = np.array([debye_intensity(shape, FEATURE_Q) for shape in shapes])
            # Counting noise, and a flat background that is slightly off.
            noise = 0.02 * drawn["noise"] * rng.normal(size=(count, len(FEATURE_Q)))
            flat = 0.02 * drawn["background"]
            clean /= clean[:, :1]
            columns.append(saxs_features(clean + noise * np.sqrt(np.abs(clean)) + flat))
        else:
            columns.append(pdf_features(_simulate_pdfs(shapes, cast(Probe, probe), drawn, rng)))
    return np.hstack(columns).astype(np.float32)


def _distort(
    cluster: Cluster,
    expansion: np.ndarray,
    strain: np.ndarray,
    jitter: np.ndarray,
    rng: np.random.Generator,
) -> Cluster:
    axes = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    xyz = cluster.xyz @ axes * (1 + expansion + strain * rng.uniform(-1, 1, 3))
    return Cluster(cluster.name, cluster.elements, xyz + jitter * rng.normal(size=xyz.shape))


def _simulate_pdfs(
    shapes: list[Cluster], probe: Probe, drawn: dict[str, np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    count = len(drawn["qmax"])
    q = _STEP * np.arange(int(drawn["qmax"].max() / _STEP) + 2)
    measured = np.clip(np.minimum(q - drawn["qmin"], drawn["qmax"] - q) / _STEP + 0.5, 0, 1)
    sines = np.sin(np.outer(q, FEATURE_R)) * (FEATURE_R >= 1)
    f = np.array([reduced_structure_function(s, _STEP, len(q), probe=probe) for s in shapes])
    f = f * np.exp(-drawn["b_iso"] / (8 * np.pi**2) * q**2)
    g = (f * measured) @ sines * np.exp(-0.5 * (drawn["qdamp"] * FEATURE_R) ** 2)

    def uniform(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, (count, 1))

    residues = np.array([surrounding(name, q) for name in SURROUNDINGS])
    ripples = np.sin(uniform(1.2, 3.0) * FEATURE_R + uniform(0, 2 * np.pi))
    flaws = {
        "noise": (rng.normal(size=measured.shape) * q ** uniform(0.5, 2.5) * measured) @ sines,
        "solvent": ripples * np.exp(-FEATURE_R / uniform(3, 12)) * (FEATURE_R >= 1),
        "background": (rng.dirichlet([0.5] * len(residues), count) @ residues * measured) @ sines,
    }
    size = np.linalg.norm(g, axis=1, keepdims=True)
    for name, flaw in flaws.items():
        g += drawn[name] * size * flaw / np.linalg.norm(flaw, axis=1, keepdims=True)
    return g
