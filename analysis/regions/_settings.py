"""How a spread is mapped, and how the agent chooses its points."""

from typing import Literal

from pydantic import Field

from .._settings import Settings

Measure = Literal[
    "l1", "l2", "cosine", "pearson", "spearman", "jensen-shannon", "emd", "dtw", "nc-dtw"
]
Linkage = Literal["ward", "average", "centroid", "complete", "mcquitty", "median", "k-medoids"]


class MapSettings(Settings):
    """How patterns are compared and grouped."""

    regions: int | None = Field(default=None, ge=1, le=100)
    """How many regions; by default as many as the patterns show."""
    measure: Measure | None = None
    """The dissimilarity; by default NC-DTW, or cosine where peaks move too little to matter."""
    window: float | None = Field(default=None, ge=0)
    """How far NC-DTW lets a peak move, in the unit of the axis; by default estimated."""
