"""The clusters in a user's CIF and XYZ files."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..._errors import InputError
from ._cluster import Cluster
from ._xyz import MAX_ATOMS, read_xyz

MAX_FILES = 20_000
MAX_UNTRAINED = 2_000
"""The most files that are fitted with no bundle, since their tables are made at every start."""


def structure_files(sources: Iterable[str | Path]) -> list[Path]:
    """The CIF and XYZ files among these files and in these folders."""
    files = []
    for source in map(Path, sources):
        if not source.exists():
            raise InputError(f"{source} does not exist; give CIF or XYZ files, or a folder of them")
        inside = sorted(source.rglob("[!.]*")) if source.is_dir() else [source]
        found = [path for path in inside if path.suffix.lower() in (".cif", ".xyz")]
        if not found:
            raise InputError(f"{source} has no .cif or .xyz file; give those, or a folder of them")
        files += found
    if len(files) > MAX_FILES:
        raise InputError(f"{len(files):,} files are too many; give {MAX_FILES:,} at most")
    return files


def read_clusters(files: list[Path]) -> tuple[list[Cluster], list[str]]:
    """The files' clusters, each with a name of its own, and why some files gave none."""
    if len(files) > MAX_UNTRAINED:
        raise InputError(
            f"{len(files):,} structures are more than the {MAX_UNTRAINED:,} that are fitted as "
            "they are; make a bundle of them with `phasewatch train clusters`"
        )
    clusters: dict[str, Cluster] = {}
    skipped = []
    for path in files:
        try:
            found = [read_xyz(path)] if path.suffix.lower() == ".xyz" else _molecules(path)
        except (InputError, OSError) as error:
            skipped.append(str(error))
            continue
        for cluster in found:
            while cluster.name in clusters:
                cluster = replace(cluster, name=f"{cluster.name}+")
            clusters[cluster.name] = cluster
    if not clusters:
        raise InputError(skipped[0])
    return list(clusters.values()), skipped


def _molecules(path: Path) -> list[Cluster]:
    """A crystal's different molecules that hold a metal."""
    from ._cutting import cut_clusters

    different: list[Cluster] = []
    for cluster in cut_clusters(path):
        fits = cluster.metal_atoms and len(cluster.elements) <= MAX_ATOMS
        if fits and not any(_same(cluster, other) for other in different):
            different.append(cluster)
    if not different:
        raise InputError(
            f"{path.name} has no isolated cluster with a metal in it; give the cluster as XYZ, "
            "or fit the crystal itself with `phasewatch identify`"
        )
    return [replace(different[0], name=path.stem)] if len(different) == 1 else different


def _same(a: Cluster, b: Cluster) -> bool:
    radii = (np.sort(np.linalg.norm(c.xyz - c.xyz.mean(axis=0), axis=1)) for c in (a, b))
    return a.formula == b.formula and np.allclose(*radii, atol=0.1)
