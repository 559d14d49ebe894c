"""How a spread is mapped, and how the agent chooses its points."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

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
    """The dissimilarity; by default cosine or NC-DTW, whichever separates regions better."""
    window: float | None = Field(default=None, ge=0)
    """How far NC-DTW lets a peak move, in the unit of the axis; by default estimated."""

    @model_validator(mode="after")
    def _window_is_used(self) -> Self:
        if self.window is not None and self.measure not in (None, "nc-dtw"):
            raise ValueError(f"a window is for nc-dtw alone; leave it out with {self.measure}")
        return self


class AgentSettings(MapSettings):
    """How the agent maps and chooses. Its axis is Q in Å⁻¹."""

    q_range: tuple[float, float] | None = None
    """The part of each pattern to use, in Å⁻¹; by default all."""
    travel: float | None = Field(default=None, gt=0)
    """How far the stage moves in the time of one measurement; by default moves are free."""
    seed: int = Field(default=0, ge=0)
    """Decides the first point."""

    @field_validator("q_range")
    @classmethod
    def _ascending(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("must have its low end first")
        return ends
