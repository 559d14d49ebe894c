"""From CIF and XYZ files to a catalogue of different clusters."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from pydantic import Field

from ...analysis import InputError, OnProgress, Settings, ignore_progress
from ...analysis.clusters import (
    MAX_ATOMS,
    Cluster,
    cut_clusters,
    read_xyz,
    reduced_structure_function,
    structure_files,
)

# The G(r) that clusters are compared by.
_STEP, _COUNT, _QMIN, _U = 0.05, 401, 0.7, 0.004
_R = np.arange(10, 201) / 10


class Selection(Settings):
    """Which clusters enter a catalogue."""

    oxygen_per_metal: tuple[float, float] = (1.0, 8.0)
    """The range that a cluster cut from a crystal must lie in. XYZ files are taken as they are."""
    least_metal_atoms: int = Field(default=2, ge=1)
    """In a cluster cut from a crystal."""
    bond_scale: float = Field(default=1.1, ge=0.7, le=1.5)
    """Atoms are bonded within this multiple of the sum of their covalent radii."""
    max_correlation: float = Field(default=0.99, gt=0, le=1)
    """Of two clusters with the same metal atoms whose G(r) correlate above this, the later goes."""


@dataclass(frozen=True)
class ClusterCatalogue:
    """Different clusters, and what was left out of them."""

    clusters: tuple[Cluster, ...]
    skipped: tuple[str, ...]
    """A sentence for each file that gave no cluster."""
    duplicates: dict[str, str]
    """The name of each cluster that was dropped, and of the one that it is like."""


def build_catalogue(
    sources: Iterable[str | Path],
    selection: Selection | None = None,
    *,
    existing: Sequence[Cluster] = (),
    progress: OnProgress = ignore_progress,
) -> ClusterCatalogue:
    """The `existing` clusters, and the new ones in these CIF and XYZ files, or folders of them."""
    selection, files = selection or Selection(), structure_files(sources)
    clusters, skipped, duplicates = list(existing), [], {}
    names, kept = {cluster.name for cluster in existing}, _Shelves(existing)
    for done, path in enumerate(files, 1):
        try:
            found = [(cluster, fingerprint(cluster)) for cluster in _read(path, selection)]
        except (InputError, OSError) as error:
            skipped.append(str(error))
            found = []
        for cluster, curve in found:
            like, correlation = kept.nearest(cluster, curve)
            if min(correlation, 1) > selection.max_correlation:
                duplicates[cluster.name] = like
                continue
            while cluster.name in names:
                cluster = replace(cluster, name=f"{cluster.name}+")
            names.add(cluster.name)
            kept.add(cluster, curve)
            clusters.append(cluster)
        progress("reading", done, len(files))
    if len(clusters) == len(existing):
        why = skipped[0] if skipped else "all are in the catalogue already; give others"
        raise InputError(f"no new cluster was found: {why}")
    return ClusterCatalogue(tuple(clusters), tuple(skipped), duplicates)


class _Shelves:
    """Fingerprints by the number of each metal's atoms.

    A molybdate is worth keeping beside the tungstate of its shape, and a larger particle beside a
    smaller one, however alike their first peaks make them.
    """

    def __init__(self, clusters: Iterable[Cluster]) -> None:
        self._names: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._rows: dict[tuple[str, ...], np.ndarray] = defaultdict(lambda: np.empty((1, len(_R))))
        for cluster in clusters:
            self.add(cluster, fingerprint(cluster))

    def add(self, cluster: Cluster, curve: np.ndarray) -> None:
        names, rows = self._names[_metal_atoms(cluster)], self._rows[_metal_atoms(cluster)]
        if len(names) == len(rows):
            rows = self._rows[_metal_atoms(cluster)] = np.vstack([rows, rows])
        rows[len(names)] = curve
        names.append(cluster.name)

    def nearest(self, cluster: Cluster, curve: np.ndarray) -> tuple[str, float]:
        names = self._names[_metal_atoms(cluster)]
        if not names:
            return "", 0.0
        correlations = np.abs(self._rows[_metal_atoms(cluster)][: len(names)] @ curve)
        return names[correlations.argmax()], correlations.max()


def _metal_atoms(cluster: Cluster) -> tuple[str, ...]:
    return tuple(sorted(symbol for symbol in cluster.elements if symbol in cluster.metals))


def _read(path: Path, selection: Selection) -> list[Cluster]:
    if path.suffix.lower() == ".xyz":
        return [read_xyz(path)]
    low, high = selection.oxygen_per_metal
    clusters = [
        cluster
        for cluster in cut_clusters(path, selection.bond_scale)
        if cluster.metal_atoms >= selection.least_metal_atoms
        and low <= cluster.elements.count("O") / cluster.metal_atoms <= high
        and len(cluster.elements) <= MAX_ATOMS
    ]
    if not clusters:
        raise InputError(
            f"{path.name} has no isolated cluster of {selection.least_metal_atoms} or more metal "
            f"atoms with {low:g} to {high:g} O each; widen that range, or give the cluster as XYZ"
        )
    return clusters


@lru_cache(maxsize=1024)
def fingerprint(cluster: Cluster) -> np.ndarray:
    """G(r), centred and of unit length, so that a dot product is Pearson's coefficient."""
    g = reduced_structure_function(cluster, _STEP, _COUNT, _U) @ _sines()
    g -= g.mean()
    return g / (np.linalg.norm(g) + 1e-300)


@cache
def _sines() -> np.ndarray:
    q = _STEP * np.arange(_COUNT)[:, None]
    return np.sin(q * _R) * (q >= _QMIN)
