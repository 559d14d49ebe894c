"""What is said about one G(r)."""

from dataclasses import dataclass

import numpy as np

from ._settings import ClusterSettings

_NEAR_RW = 0.7


@dataclass(frozen=True)
class Candidate:
    """One cluster, fitted alone."""

    name: str
    formula: str
    probability: float
    """That it is the right one if the sample is one cluster; 0 if the cluster is unknown."""
    rw: float
    """‖G - fit‖ / ‖G‖ over 1 to 20 Å."""
    expansion: float = 0.0
    """The fitted relative change of every distance."""
    u_iso: float = 0.0
    """Å², the fitted displacement parameter of its heavy atoms."""
    classifier_probability: float = 0.0
    """What XGBoost alone gives it."""
    tied: bool = False
    """These data cannot tell it from the first candidate; true of the first if of any other."""
    common_name: str = ""
    """What chemists call its type, if it is a well-known one; of a particle, the motif."""
    diameter: float = 0.0
    """Å."""


@dataclass(frozen=True)
class Component:
    """One of the clusters that are present."""

    name: str
    formula: str
    signal_share: float
    """Its ‖G‖ over the sum of the components'."""
    metal_share: float
    """The fraction of the metal atoms that are in it."""
    common_name: str = ""
    """What chemists call its type, if it is a well-known one; of a particle, the motif."""
    diameter: float = 0.0
    """Å."""


@dataclass(frozen=True, eq=False)
class ClusterResult:
    """The clusters behind one G(r)."""

    candidates: tuple[Candidate, ...]
    """Best first. When the cluster is unknown they are only the nearest."""
    mixture: tuple[Component, ...]
    """Largest signal first: one entry for a single cluster, none if unknown or all crystal."""
    unknown_cluster: bool
    rw: float
    """Of `fit`; NaN if nothing could be fitted."""
    fit: np.ndarray
    """The model on the data's r, even if the cluster is unknown; NaN outside the fitted range."""
    reason: str = ""
    """Why no cluster is named."""
    qmin: float = np.nan
    qmax: float = np.nan
    """Å⁻¹, the range that the data really have, whatever was claimed."""
    curves: tuple[np.ndarray, ...] = ()
    """Each component's part of `fit`, and 0 outside the fitted range."""
    metal: tuple[float, ...] = ()
    """Each component's metal atoms, on the scale of G(r) and of a crystal's."""
    settings: ClusterSettings | None = None
    """Those that gave this answer."""

    @property
    def near_misses(self) -> tuple[Candidate, ...]:
        """If the cluster is unknown, the candidates that at least resemble it."""
        return tuple(c for c in self.candidates if self.unknown_cluster and c.rw < _NEAR_RW)
