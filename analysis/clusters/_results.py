"""What is said about one G(r)."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Candidate:
    """One cluster, fitted alone."""

    name: str
    formula: str
    probability: float
    """That it is the right one, supposing that the sample is one cluster of the catalogue."""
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


@dataclass(frozen=True)
class Component:
    """One of the clusters that are present."""

    name: str
    formula: str
    signal_share: float
    """Its ‖G‖ over the sum of the components'."""
    metal_share: float
    """The fraction of the metal atoms that are in it."""


@dataclass(frozen=True, eq=False)
class ClusterResult:
    """The clusters behind one G(r)."""

    candidates: tuple[Candidate, ...]
    """Best first. When the cluster is unknown they are only the nearest."""
    mixture: tuple[Component, ...]
    """Largest signal first: one entry for a single cluster, none if unknown."""
    unknown_cluster: bool
    rw: float
    """Of `fit`; NaN if nothing could be fitted."""
    fit: np.ndarray
    """The model on the data's r, even if the cluster is unknown; NaN outside the fitted range."""
    reason: str = ""
    """Why the cluster is unknown."""
