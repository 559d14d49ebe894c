"""What is left in a G(r) when the solvent and the container are not subtracted exactly."""

import numpy as np

# The strongest distances in Å, their rms spread in Å, and their weights in X-ray scattering.
_DISTANCES = {
    "water": ((2.82, 0.15, 1.0),),
    "glass": (
        (1.61, 0.05, 1.0),
        (2.63, 0.1, 0.4),
        (3.08, 0.12, 0.9),
        (4.15, 0.2, 0.9),
        (5.05, 0.3, 1.0),
    ),
    "organic matter": ((1.47, 0.06, 1.0), (2.48, 0.11, 1.0)),
}
SURROUNDINGS = tuple(_DISTANCES)


def surrounding(name: str, q: np.ndarray) -> np.ndarray:
    """The shape of F(Q) of one of `SURROUNDINGS`. It is rough below 3 Å⁻¹."""
    r, spread, weight = np.array(_DISTANCES[name]).T
    return (np.sin(np.outer(q, r)) * np.exp(-0.5 * np.outer(q, spread) ** 2)) @ (weight / r)
