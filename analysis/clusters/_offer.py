"""The clusters that are on offer for one sample."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import cast

import numpy as np

from .._form_factors import Probe
from ._bundle import Bundle
from ._distortions import MODES, distortion_modes
from ._library import ClusterLibrary
from ._transform import Q
from .structures._cluster import Cluster, element
from .structures._particles import particles_of

# Å. Ligands bind at up to the first; the nearest metal atoms must stay in the fit.
_LONGEST_BOND = 2.75
_MARGIN = 0.3


@dataclass(frozen=True, eq=False)
class Offer:
    """Some clusters, with their tables."""

    clusters: tuple[Cluster, ...]
    classes: np.ndarray
    """Each one's class in the bundle's forest, or -1."""
    library: ClusterLibrary

    @cached_property
    def only_particles(self) -> bool:
        """Whether all are bare metal."""
        return all(cluster.is_particle for cluster in self.clusters)

    @cached_property
    def has_particles(self) -> bool:
        """Whether any is."""
        return any(cluster.is_particle for cluster in self.clusters)

    @cached_property
    def ligands_end(self) -> float:
        """Å, where a fit begins that leaves out the bonds to ligands and within them."""
        bare = {metal for c in self.clusters if c.is_particle for metal in c.metals}
        nearest = [2.05 * element(metal).covalent_r - _MARGIN for metal in bare]
        return round(min([_LONGEST_BOND, *nearest]), 2)


@lru_cache(maxsize=4)
def offer(
    bundle: Bundle,
    metals: frozenset[str],
    particles: frozenset[str],
    excluded: frozenset[str],
    reach: float,
) -> Offer:
    """The bundle's clusters of these metals (all, if none), and particles of those."""
    found = [
        (cluster, modes, kind)
        for cluster, modes, kind in zip(bundle.clusters, bundle.modes, bundle.classes, strict=True)
        if not metals or set() < cluster.metals <= metals
    ]
    found += [(p, _modes(p), -1) for metal in sorted(particles) for p in particles_of(metal)]
    found = [entry for entry in found if entry[0].name not in excluded]
    clusters = tuple(entry[0] for entry in found)
    modes = np.array([entry[1] for entry in found], np.float32).reshape(-1, len(Q), MODES)
    library = ClusterLibrary(clusters, modes, cast(Probe, bundle.probes[0]), reach)
    return Offer(clusters, np.array([entry[2] for entry in found], int), library)


@cache
def _modes(particle: Cluster) -> np.ndarray:
    return distortion_modes(particle, "xray")
