"""A made-up Fe-Co-Ni wafer, loosely after the real one, with phases that a bundle can name."""

import numpy as np

from ..analysis.regions import Spread
from ._diagrams import wafer_points

BCC, FCC, HCP = "Fe_bcc_cod9008536", "Ni_fcc_amcsd11153", "Co_hcp_cod9008492"
ALLOY_REGIONS = ((BCC,), (FCC,), (HCP,), (BCC, FCC), ())
"""The phases in each region, by label. The last is a glass."""


def simulate_alloy(points: int = 400) -> Spread:
    """Return the wafer's patterns, without noise, in counts a pixel and second."""
    from ..analysis.phases import simulate_pattern

    layout = wafer_points(points, 3)
    iron, cobalt, nickel = np.asarray(layout.composition).T
    towards_bcc = iron + 0.45 * cobalt - 1.3 * nickel
    fields = [
        (np.hypot(iron - 0.2, cobalt - 0.17) < 0.13, 4),
        (cobalt > 0.62 + 0.8 * iron, 2),
        (towards_bcc > 0.5, 0),
        (towards_bcc > 0.15, 3),
    ]
    labels = np.select([inside for inside, _ in fields], [label for _, label in fields], 1)
    bcc = np.select([labels == 0, labels == 3], [1, 0.5 + (towards_bcc - 0.325)])
    shares = {BCC: bcc, FCC: np.isin(labels, (1, 3)) * (1 - bcc), HCP: labels == 2}
    strains = {BCC: -0.015 * cobalt, FCC: 0.02 * iron + 0.005 * cobalt, HCP: 0.015 * iron}

    q = np.linspace(0.1, 9, 2000)
    glass = 150 * np.exp(-0.5 * ((q - 3.1) / 0.3) ** 2)
    intensity = 40 + 90 * np.exp(-q / 2.5) + np.outer(labels == 4, glass)
    for name, share in shares.items():
        pure = 100 * simulate_pattern(q, {name: 1.0}, wavelength=0.2, fwhm=0.045)
        for point in np.flatnonzero(share):
            intensity[point] += share[point] * np.interp(q * (1 + strains[name][point]), q, pure)
    return Spread(layout, q, intensity, labels=labels)
