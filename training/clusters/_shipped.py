"""From a bundle of the 443 clusters of Anker et al. to the shipped catalogue, with no training.

python -m phasewatch.training.clusters._shipped SOURCE DESTINATION
"""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ...analysis.clusters import Bundle, Cluster, element, load_bundle, save_bundle
from ._catalogue import fingerprint
from ._types import example, with_common_names

_OVERLAP = 0.9  # Å: nearer atoms are one, on a split or shared site, unless one is a hydrogen
_SAME_SITE = 0.15  # Å
_BOND = 2.55  # Å, the longest from a metal to an oxygen
_MOLYBDYL = 1.70  # Å
_TWIN = 0.99
_CREDIT = (
    "Entries with overlapping atoms were repaired or dropped, and those whose names begin with "
    "model_ were derived from the others by substitution and rescaling. Common names are "
    "model-labelled, from the metal skeletons."
)


def rebuild(source: Bundle, folder: Path) -> Bundle:
    """Write the source's catalogue, repaired, extended and named, beside its own classifier."""
    assert source.forest
    sound = [cluster for cluster in source.clusters if not overlaps(cluster)]
    for cluster in source.clusters:
        mended = _repaired(cluster) if overlaps(cluster) else None
        if mended and not any(_are_twins(mended, other) for other in sound):
            sound.append(mended)
    sound.sort(key=lambda cluster: source.index(cluster.name))
    clusters = with_common_names([*sound, *_derived(source)], source)
    about = {
        "recipe": source.manifest["recipe"],
        "scores": source.manifest["scores"],
        "credits": [*source.manifest["credits"], _CREDIT],
        "classes": source.manifest["names"],
    }
    return save_bundle(folder, clusters, source.boosters, source.forest, about)


def overlaps(cluster: Cluster) -> list[tuple[int, int]]:
    """The pairs of atoms that cannot both be there."""
    pairs = []
    for i, j in sorted(KDTree(cluster.xyz).query_pairs(1.15)):
        symbols = {cluster.elements[i], cluster.elements[j]}
        least = (
            0.6 if "H" in symbols and len(symbols) > 1 else 1.15 if symbols == {"O"} else _OVERLAP
        )
        if np.linalg.norm(cluster.xyz[i] - cluster.xyz[j]) < least:
            pairs.append((i, j))
    return pairs


def _repaired(cluster: Cluster) -> Cluster | None:
    """With one atom for each split or shared site; None if the cage itself is in doubt."""
    extra = set()
    for i, j in overlaps(cluster):
        alike = cluster.elements[i] == cluster.elements[j]
        if not alike and np.linalg.norm(cluster.xyz[i] - cluster.xyz[j]) > _SAME_SITE:
            return None
        if not extra & {i, j}:
            extra.add(min(j, i, key=lambda n: element(cluster.elements[n]).atomic_number))
    mended = _only(cluster, ~np.isin(np.arange(len(cluster.xyz)), list(extra)))
    return mended if _main_metal(mended) == _main_metal(cluster) else None


def _main_metal(cluster: Cluster) -> list[tuple[str, int]]:
    return Counter(s for s in cluster.elements if s in cluster.metals).most_common(1)


def _are_twins(a: Cluster, b: Cluster) -> bool:
    return a.metals & b.metals != set() and float(fingerprint(a) @ fingerprint(b)) > _TWIN


def _derived(source: Bundle) -> Iterator[Cluster]:
    keggin = example("α-Keggin", source)
    dawson = _made(example("Dawson", source), {"As": "P"}, bonds={"P": 1.54})
    lindqvist = example("Lindqvist", source)
    decaniobate = source.cluster("icsd_419266_0_1.0rscale")
    yield dawson
    yield _made(keggin, {"P": "Si"}, bonds={"Si": 1.63})
    for tungstate in (keggin, dawson, lindqvist, example("heptametalate", source)):
        yield _made(tungstate, {"W": "Mo"})
    yield _made(keggin, {"W": "Mo", "P": "Si"}, bonds={"Si": 1.63})
    yield _made(source.cluster("icsd_033852_0_0.9rscale"), {"V": "Mo"}, 1.03, name="dimolybdate")
    yield _made(_without_caps(decaniobate), {"Nb": "Mo"}, 0.985, name="β-octamolybdate")
    ring = source.cluster("icsd_167752_0_1.0rscale")
    ring = _only(ring, np.not_equal(ring.elements, "H"))
    centred = np.vstack([ring.xyz, ring.xyz[np.equal(ring.elements, "W")].mean(axis=0)])
    anderson = Cluster("", (*ring.elements, "Te"), centred)
    yield _made(anderson, {}, bonds={"Te": 1.92})
    for centre, bond in {"Te": 1.92, "Al": 1.90, "Cr": 1.97}.items():
        yield _made(anderson, {"W": "Mo", "Te": centre}, bonds={centre: bond})
    yield _made(lindqvist, {"W": "V"}, 0.97, terminal=1.60)
    yield _made(
        source.cluster("7116211_0_1.1rscale"),
        {"Nb": "V"},
        0.94,
        terminal=1.60,
        name="bicapped Keggin",
    )
    yield _made(lindqvist, {"W": "Nb"}, 1.025, terminal=1.79)
    yield _made(keggin, {"W": "Nb", "P": "Si"}, 1.035, terminal=1.77, bonds={"Si": 1.65})


def _made(
    parent: Cluster,
    swaps: Mapping[str, str],
    scale: float = 1.0,
    *,
    terminal: float = _MOLYBDYL,
    bonds: Mapping[str, float] | None = None,
    name: str = "",
) -> Cluster:
    """A cage with other elements and another size.

    Oxygens on one metal alone go to `terminal` Å from it, and those on a central atom to `bonds`.
    """
    symbols = np.array([swaps.get(symbol, symbol) for symbol in parent.elements])
    xyz = scale * (parent.xyz - parent.xyz.mean(axis=0))
    others = np.flatnonzero(symbols != "O")
    for n in np.flatnonzero(symbols == "O"):
        apart = np.linalg.norm(xyz[others] - xyz[n], axis=1)
        bound = others[apart < _BOND]
        centres = [atom for atom in bound if symbols[atom] in (bonds or {})]
        if centres or len(bound) == 1:
            atom = (centres or bound)[0]
            length = (bonds or {}).get(str(symbols[atom]), terminal)
            xyz[n] = xyz[atom] + (xyz[n] - xyz[atom]) * length / np.linalg.norm(xyz[n] - xyz[atom])
    made = Cluster("", tuple(symbols.tolist()), xyz, name)
    return replace(made, name=f"model_{made.formula}")


def _without_caps(decametalate: Cluster) -> Cluster:
    """β-M8O26 is M10O28 less two opposite octahedra of the four that cap its central six."""
    xyz = decametalate.xyz - decametalate.xyz.mean(axis=0)
    metals = np.flatnonzero(np.not_equal(decametalate.elements, "O"))
    caps = metals[np.argsort(np.linalg.norm(xyz[metals], axis=1))[2:6]]
    opposite = caps[np.linalg.norm(xyz[caps] + xyz[caps[0]], axis=1).argmin()]
    kept = np.setdiff1d(metals, [caps[0], opposite])
    return _only(decametalate, KDTree(xyz[kept]).query(xyz)[0] < _BOND)


def _only(cluster: Cluster, kept: np.ndarray) -> Cluster:
    symbols = tuple(np.array(cluster.elements)[kept].tolist())
    return replace(cluster, elements=symbols, xyz=cluster.xyz[kept])


if __name__ == "__main__":
    rebuild(load_bundle(sys.argv[1]), Path(sys.argv[2]))
