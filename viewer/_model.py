"""A cluster as balls and sticks, for `static/model.js` to draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._style import ALERT, colour

_BOND = 1.2  # times the sum of the covalent radii
_LIGHT = {"O": ALERT, "H": "#F0F0F0", "C": "#666666", "N": "#332288"}


def cluster_model(elements: Sequence[str], xyz: Any) -> dict[str, Any]:
    """Centred positions and radii in Å, a colour for each element, and the bonded pairs."""
    import gemmi
    from scipy.spatial import KDTree

    xyz = np.asarray(xyz, dtype=float)
    xyz = xyz - xyz.mean(axis=0)
    radii = np.array([gemmi.Element(symbol).covalent_r for symbol in elements])
    metal = np.array([gemmi.Element(symbol).is_metal for symbol in elements])
    a, b = KDTree(xyz).query_pairs(2 * _BOND * radii.max(), output_type="ndarray").T
    bonded = np.linalg.norm(xyz[a] - xyz[b], axis=1) < _BOND * (radii[a] + radii[b])
    # Metals bridged by oxygen are close without being bonded.
    bonded &= metal.all() or ~(metal[a] & metal[b])
    heavy = sorted(
        set(elements) - set(_LIGHT), key=lambda symbol: (-elements.count(symbol), symbol)
    )
    colours = {symbol: colour(i) for i, symbol in enumerate(heavy)}
    return {
        "elements": list(elements),
        "xyz": xyz.round(3).tolist(),
        "radii": (0.42 * radii).round(3).tolist(),
        "colours": colours | {symbol: c for symbol, c in _LIGHT.items() if symbol in elements},
        "bonds": np.column_stack([a, b])[bonded].tolist(),
    }
