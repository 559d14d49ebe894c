"""A catalogue and its classifier on disk."""

import gzip
import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from os.path import expanduser
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import InputError
from ._distortions import distortion_modes
from ._forest import Forest
from ._settings import PARTICLES, SHIPPED
from .structures._cluster import Cluster
from .structures._files import read_clusters, structure_files

FORMAT_VERSION = 1
_SHIPPED_FOLDER = Path(__file__).parent / "bundles"


@dataclass(frozen=True, eq=False)
class Bundle:
    """Clusters, the trees that tell them apart, and how those were trained."""

    folder: Path
    clusters: tuple[Cluster, ...]
    modes: np.ndarray
    """Each cluster's `distortion_modes`."""
    forest: Forest | None
    """None for structures that are used as they are."""
    manifest: Mapping[str, Any]
    """Its format_version, names, recipe, scores and credits."""
    digest: str
    skipped: tuple[str, ...] = ()
    """A sentence for each file that gave no cluster."""

    @cached_property
    def classes(self) -> np.ndarray:
        """Each cluster's class in the forest, or -1 for one that the fit alone can find."""
        known = self.manifest.get("classes", self.manifest["names"]) if self.forest else ()
        places: dict[str, int] = {name: place for place, name in enumerate(known)}
        return np.array([places.get(cluster.name, -1) for cluster in self.clusters], int)

    @property
    def probes(self) -> tuple[str, ...]:
        """The measurements that the classifier takes. The first is the G(r) that is fitted."""
        return tuple(self.manifest["recipe"]["probes"])

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {cluster.name: index for index, cluster in enumerate(self.clusters)}

    def index(self, name: str) -> int:
        """The place in the catalogue of the cluster of this name."""
        if name not in self._indices:
            where = self.folder / "bundle.json" if self.forest else self.folder
            raise InputError(
                f"{self.folder.name} has no cluster named {name!r}; see the names in {where}"
            )
        return self._indices[name]

    def cluster(self, name: str) -> Cluster:
        """The cluster of this name."""
        return self.clusters[self.index(name)]

    @cached_property
    def boosters(self) -> list[Any]:
        """The classifier as XGBoost's own objects."""
        import xgboost

        assert self.forest
        files = (self.folder / f"booster-{n}.ubj.gz" for n in range(len(self.forest.starts) - 1))
        return [
            xgboost.Booster(model_file=bytearray(gzip.decompress(file.read_bytes())))
            for file in files
        ]


def load_bundle(model: str | Path = SHIPPED) -> Bundle:
    """The shipped bundle of this name, the one in this folder, or these CIF and XYZ files."""
    if model == PARTICLES:
        return _untrained(Path(PARTICLES), (), PARTICLES)
    folder = _SHIPPED_FOLDER / SHIPPED if model == SHIPPED else Path(expanduser(model)).resolve()
    if (folder / "bundle.json").is_file():
        return _read(folder, (folder / "bundle.json").read_bytes())
    if not folder.exists():
        raise InputError(
            f"{model} is not a cluster bundle, a structure or a folder; give {SHIPPED}, "
            f"{PARTICLES}, an XYZ or CIF file, a folder of them, or one from `train clusters`"
        )
    files = structure_files([folder])
    return _untrained(
        folder, tuple(files), str([(f.stat().st_size, f.stat().st_mtime_ns) for f in files])
    )


@lru_cache(maxsize=4)
def _untrained(source: Path, files: tuple[Path, ...], stamp: str) -> Bundle:
    """`stamp` changes when a file does."""
    clusters, skipped = read_clusters(list(files)) if files else ([], [])
    modes = np.array([distortion_modes(cluster, "xray") for cluster in clusters], np.float32)
    manifest = {"recipe": {"probes": ["xray"]}, "names": [c.name for c in clusters], "credits": []}
    text = "".join(cluster.to_xyz() for cluster in clusters) or stamp
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return Bundle(source, tuple(clusters), modes, None, manifest, digest, tuple(skipped))


@lru_cache(maxsize=4)
def _read(folder: Path, text: bytes) -> Bundle:
    remedy = "make it again with `phasewatch train clusters`"
    try:
        manifest = json.loads(text)
        version = manifest["format_version"]
        if version != FORMAT_VERSION:
            raise InputError(f"{folder} has format {version}, not {FORMAT_VERSION}; {remedy}")
        atoms, trees = ((folder / f"{part}.npz").read_bytes() for part in ("structures", "forest"))
        if hashlib.sha256(atoms + trees).hexdigest() != manifest["sha256"]:
            raise ValueError("the arrays are not those of the manifest")
        arrays = dict(np.load(io.BytesIO(atoms)))
        ends = np.cumsum(arrays["sizes"])[:-1]
        parts = np.split(arrays["elements"], ends), np.split(arrays["xyz"].astype(float), ends)
        common = manifest.get("common_names", {})
        clusters = tuple(
            Cluster(name, tuple(elements.tolist()), xyz, common.get(name, ""))
            for name, elements, xyz in zip(manifest["names"], *parts, strict=True)
        )
        modes = arrays["modes"].astype(np.float32)
        forest = Forest(**np.load(io.BytesIO(trees)))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{folder} is damaged or is not a cluster bundle; {remedy}") from error
    return Bundle(folder, clusters, modes, forest, manifest, hashlib.sha256(text).hexdigest()[:16])


def save_bundle(
    folder: Path,
    clusters: Sequence[Cluster],
    boosters: Sequence[Any],
    forest: Forest,
    about: Mapping[str, Any],
) -> Bundle:
    """Write a bundle. `about` holds its recipe, scores and credits.

    If the forest's classes are not these clusters in order, `about` names them, as `classes`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(
        folder / "structures.npz",
        sizes=[len(cluster.elements) for cluster in clusters],
        elements=np.concatenate([cluster.elements for cluster in clusters]),
        xyz=np.concatenate([cluster.xyz for cluster in clusters]).astype(np.float32),
        modes=np.array(
            [distortion_modes(c, about["recipe"]["probes"][0]) for c in clusters], np.float16
        ),
    )
    np.savez_compressed(folder / "forest.npz", **vars(forest))
    for n, booster in enumerate(boosters):
        packed = gzip.compress(booster.save_raw("ubj"), compresslevel=6, mtime=0)
        (folder / f"booster-{n}.ubj.gz").write_bytes(packed)
    arrays = (folder / "structures.npz").read_bytes() + (folder / "forest.npz").read_bytes()
    manifest = {
        "format_version": FORMAT_VERSION,
        **about,
        "sha256": hashlib.sha256(arrays).hexdigest(),
        "names": [cluster.name for cluster in clusters],
        "common_names": {c.name: c.common_name for c in clusters if c.common_name},
    }
    (folder / "bundle.json").write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
    return load_bundle(folder)
