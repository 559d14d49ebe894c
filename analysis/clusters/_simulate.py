"""The scattering of a solution's clusters, for simulators."""

from collections.abc import Mapping

import numpy as np

from ._bundle import load_bundle
from ._debye import debye_intensity
from ._settings import SHIPPED


def simulate_scattering(
    q: np.ndarray, shares: Mapping[str, float], *, model: str = SHIPPED, u_iso: float = 0.004
) -> np.ndarray:
    """Coherent X-ray I(Q), in electrons² a metal atom, of clusters holding these shares of it."""
    q, bundle = np.asarray(q, float), load_bundle(model)
    total = np.zeros_like(q)
    for name, share in shares.items():
        cluster = bundle.cluster(name)
        total += share / max(cluster.metal_atoms, 1) * debye_intensity(cluster, q, u_iso)
    return total
