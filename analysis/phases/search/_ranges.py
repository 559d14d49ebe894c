"""A user's range for a phase's cell."""

from dataclasses import dataclass

import numpy as np

from ..crystal._structure import Structure
from . import _cells

Range = tuple[float, float]


@dataclass(frozen=True)
class CellLimits:
    """The least and greatest a, b and c in Å. An edge without a range may follow the others."""

    edges: tuple[Range | None, Range | None, Range | None]

    def hold(self, cell: np.ndarray) -> bool:
        """Whether a cell is within the limits."""
        pairs = zip(self.edges, cell, strict=False)
        return all(limits[0] <= length <= limits[1] for limits, length in pairs if limits)

    def component(self, structure: Structure) -> np.ndarray:
        """A prior for the structure's strain that covers the limits."""
        pairs = zip(self.edges, structure.cell, strict=False)
        ratios = np.array([np.divide(limits, length) for limits, length in pairs if limits])
        strains = (1 - ratios**-2) / 2
        middles = strains.mean(axis=1)
        reach = max(np.ptp(strains) / 3, _cells.STEP.even)
        cause = _cells.Cause(0, reach, max(reach / 2, _cells.LEAP.uneven))
        return _cells.component(cause, 1.0, middles.mean() * _cells.IDENTITY)
