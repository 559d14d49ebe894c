"""The names that chemists give to polyoxometalates, found from the skeleton of their metals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from ...analysis.clusters import Bundle, Cluster

_ADDENDA = ("W", "Mo", "V", "Nb", "Ta")
_ALIKE = 0.11  # Å rms between the sorted distances of two skeletons of one size
# One entry of each type in the catalogue of Anker et al.
_EXAMPLES = {
    "α-Keggin": "icsd_031897_0_1.1rscale",
    "Lindqvist": "icsd_187250_1_1.1rscale",
    "paratungstate B": "icsd_110087_0_1.0rscale",
    "decatungstate": "icsd_425705_0_1.1rscale",
    "decavanadate": "2226169_0_1.0rscale",
    "Dawson": "icsd_062770_0_1.1rscale",
    "heptametalate": "icsd_020609_0_0.9rscale",
    "Weakley": "icsd_074518_0_1.1rscale",
    "P8W48 wheel": "icsd_260845_0_0.9rscale",
}
_BY_METAL = {
    ("heptametalate", "W"): "paratungstate A",
    ("heptametalate", "Mo"): "heptamolybdate",
    ("decavanadate", "Nb"): "decaniobate",
    ("decavanadate", "Ta"): "decatantalate",
}
_BY_FORMULA = {
    "Cr2O7": "dichromate",
    "Cr3O10": "trichromate",
    "Cr4O13": "tetrachromate",
    "V2O7": "divanadate",
    "V4O12": "cyclic tetravanadate",
}


def with_common_names(clusters: Sequence[Cluster], examples: Bundle) -> list[Cluster]:
    """These clusters, named where they are of a well-known type."""
    types = _skeletons(examples)
    return [replace(c, common_name=c.common_name or _name(c, types)) for c in clusters]


def example(kind: str, examples: Bundle) -> Cluster:
    """The catalogue's example of a type."""
    return examples.cluster(_EXAMPLES[kind])


def _skeletons(examples: Bundle) -> list[tuple[str, np.ndarray]]:
    types = [(kind, _skeleton(example(kind, examples))[1]) for kind in _EXAMPLES]
    keggin = types[0][1] - types[0][1].mean(axis=0)
    # Three octahedra that share edges make a triad; three that share corners lie opposite.
    triad = np.argsort(np.linalg.norm(keggin - keggin[0], axis=1))[:3]
    axis = keggin[triad].mean(axis=0)
    turned = keggin.copy()
    turned[triad] = Rotation.from_rotvec(np.pi / 3 * axis / np.linalg.norm(axis)).apply(
        keggin[triad]
    )
    angles = np.pi / 3 * np.arange(6)
    return [
        *types,
        ("β-Keggin", turned),
        ("lacunary α-Keggin", keggin[1:]),
        ("trilacunary B-α-Keggin", np.delete(keggin, triad, axis=0)),
        ("trilacunary A-α-Keggin", keggin[np.argsort(keggin @ axis)[3:]]),
        ("Anderson", np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])),
    ]


def _skeleton(cluster: Cluster) -> tuple[str, np.ndarray]:
    counts = Counter(symbol for symbol in cluster.elements if symbol in _ADDENDA)
    metal = max(counts, key=counts.__getitem__, default="")
    return metal, cluster.xyz[np.equal(cluster.elements, metal)]


def _name(cluster: Cluster, types: list[tuple[str, np.ndarray]]) -> str:
    metal, xyz = _skeleton(cluster)
    if len(xyz) < 6 or "C" in cluster.elements:
        return _BY_FORMULA.get(cluster.formula, "")
    distances = np.sort(pdist(xyz))
    errors = {"": _ALIKE}
    for kind, skeleton in types:
        if len(skeleton) == len(xyz):
            theirs = np.sort(pdist(skeleton))
            errors[kind] = np.std(distances - theirs * distances.mean() / theirs.mean())
    kind = min(errors, key=errors.__getitem__)
    return _BY_METAL.get((kind, metal), kind)
