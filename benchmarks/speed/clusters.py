"""Cluster identification beside the published POMFinder model, which predicts and fits nothing."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from phasewatch.analysis import PDF
from phasewatch.analysis.clusters import (
    ClusterFinder,
    ClusterSettings,
    load_bundle,
    reduced_structure_function,
)
from phasewatch.storage.files import read_pdf, write_pdf
from phasewatch.training.clusters import Recipe, train_clusters

from benchmarks.papers.anker_published import published
from benchmarks.speed._timing import Row, best_of, phasewatch

R = np.arange(3001) / 100
Q = np.arange(361) / 20
SINES = np.sin(np.outer(Q, R)) * (Q[:, None] >= 0.7)
KEGGIN, PARATUNGSTATE = "icsd_281447_0_1.0rscale", "icsd_110087_0_1.0rscale"
PEER = "POMFinder's model, one G(r)"


def unit(g):
    return g / np.linalg.norm(g[..., 100:2001], axis=-1, keepdims=True)


def curve(cluster):
    return unit(reduced_structure_function(cluster, Q[1], len(Q), 0.006) @ SINES)


def noisy(curves):
    hiss = unit(np.random.default_rng(0).normal(size=(len(curves), len(Q))) * Q**1.5 @ SINES)
    return [PDF(R, g, 0.7, Q[-1]) for g in unit(np.array(curves)) + 0.2 * hiss]


def large_catalogue(folder, count):
    """Deformed copies of small clusters, hardly trained: quick to make, but as slow to search."""
    rng, shipped = np.random.default_rng(0), load_bundle().clusters
    small, clusters = [c for c in shipped if len(c.elements) < 20], list(shipped)
    for n in range(len(shipped), count):
        cluster = small[n % len(small)]
        xyz = cluster.xyz * rng.uniform(0.92, 1.08, 3)
        clusters.append(replace(cluster, name=str(n), xyz=xyz))
    return train_clusters(clusters, folder, Recipe(simulations=1, held_out=1, rounds=2))


def rows():
    finder = ClusterFinder(ClusterSettings())
    first, second = (curve(finder.structure(name)) for name in (KEGGIN, PARATUNGSTATE))
    steady = noisy([first] * 300)
    reaction = noisy([first + x * (second - first) for x in np.linspace(-0.5, 1.5, 300).clip(0, 1)])
    varied = noisy([curve(cluster) for cluster in finder.bundle.clusters[::3]])
    peer = published(steady[:40])[1]

    def in_series(finder, pdfs, elements=None):
        return best_of(lambda: finder.series(elements)(pdfs), 3) / len(pdfs)

    def alone(pdfs):
        return best_of(lambda: [finder(pdf) for pdf in pdfs], 3) / len(pdfs)

    yield Row("a G(r) in a series, one cluster", in_series(finder, steady), PEER, peer, 2)
    seconds = in_series(finder, reaction)
    yield Row("a G(r) in a series, one cluster becoming another", seconds, PEER, peer, 2)
    yield Row("the same, metals known", in_series(finder, reaction, ["W"]), PEER, peer, 2)
    yield Row("a G(r) on its own, one cluster", alone(varied), PEER, peer)
    yield Row("a G(r) on its own, two clusters", alone(reaction[140:160]), PEER, peer)

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{n:04}.gr") for n in range(1000)]
        for n, path in enumerate(paths):
            write_pdf(path, varied[n % len(varied)])
        start_up, memory = phasewatch("clusters", "--json", paths[0], repeats=2)
        yield Row("`clusters` on one file", start_up, memory=memory)
        library = best_of(lambda: [finder(read_pdf(path)) for path in paths], 1)
        allowed = "twice the library's time, plus start-up", 2 * library + start_up
        ours, memory = phasewatch("clusters", "--json", *paths)
        yield Row("`clusters` on 1,000 files", ours, *allowed, 1, memory)

        large = large_catalogue(Path(folder, "large"), 5000)
        large_finder = ClusterFinder(ClusterSettings(model=str(large.folder)))
        allowed = "430 clusters, times 5,000 / 430", seconds * 5000 / 430
        yield Row(
            "that series against 5,000 clusters", in_series(large_finder, reaction), *allowed, 1
        )
