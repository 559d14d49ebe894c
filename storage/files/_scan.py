"""What a pattern file holds, before the user's options fill in what it leaves out."""

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...analysis import InputError
from ._axes import Radiation


@dataclass
class Scan:
    """Columns, and whatever the file states about them."""

    x: np.ndarray
    y: np.ndarray
    sigma: np.ndarray | None = None
    unit: str | None = None
    """One of `UNITS`, or "q" for Q in an unstated unit."""
    radiation: Radiation | None = None
    stated: dict[str, Any] = field(default_factory=dict)
    """Other fields of the `Pattern`."""
    states_optics: bool = True
    """False if the file lists its tube's Kα2 even when a monochromator has removed it."""


def counted(x: np.ndarray, counts: np.ndarray, factor: np.ndarray | float = 1.0) -> Scan:
    """Return a 2θ scan of photon counts, multiplied by an attenuator's or a timer's factor."""
    return Scan(x, counts * factor, np.sqrt(np.maximum(counts, 1)) * factor, "2th_deg")


def join_ranges(scans: list[Scan], origin: str) -> Scan:
    """Join the successive ranges of one measurement. Overlapping scans are separate patterns."""
    if not scans:
        raise InputError(f"{origin} holds no scan; save it again from the instrument")
    if len(scans) == 1:
        return scans[0]
    scans = sorted(scans, key=lambda scan: scan.x.min())
    for before, after in itertools.pairwise(scans):
        if after.x.min() < before.x.max() - 0.05 * np.ptp(before.x):
            raise InputError(f"{origin} holds {len(scans)} scans; export each to its own file")
    x, y = (np.concatenate(part) for part in zip(*((s.x, s.y) for s in scans), strict=True))
    sigmas = [scan.sigma for scan in scans if scan.sigma is not None]
    sigma = np.concatenate(sigmas) if len(sigmas) == len(scans) else None
    return Scan(x, y, sigma, scans[0].unit, scans[0].radiation, scans[0].stated)


def check_count(found: int, promised: int, origin: str) -> None:
    """Refuse a file with fewer points than its header says."""
    if found < promised:
        raise InputError(
            f"{origin} is truncated: it has {found} of the {promised} points that its header "
            "promises; copy or export it again"
        )
