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
    model: str | None = None
    """A library of phases, as for `PhaseSettings`. With one, the regions are phase fields."""
    elements: tuple[str, ...] = ()
    """The film's elements beyond those of its composition. O, H, C and N need no naming."""
    substrate: tuple[str, ...] = ()
    """The library's phases that lie under the film; by default the usual ones are tried."""

    @model_validator(mode="after")
    def _window_is_used(self) -> Self:
        if self.window is not None and self.measure not in (None, "nc-dtw"):
            raise ValueError(f"a window is for nc-dtw alone; leave it out with {self.measure}")
        if self.model is None and (self.elements or self.substrate):
            raise ValueError(
                "elements and a substrate are for a library's phases; give a model too"
            )
        return self


class AgentSettings(MapSettings):
    """How the agent maps and chooses. Its axis is Q in Å⁻¹."""

    q_range: tuple[float, float] | None = None
    """The part of each pattern to use, in Å⁻¹; by default all."""
    travel: float | None = Field(default=None, gt=0)
    """How far the stage moves in the time of one measurement; by default moves are free."""
    seed: int = Field(default=0, ge=0)
    """Decides the first point."""
    maximise: str | None = None
    """A reading or a result column. The agent then seeks the point where it is greatest."""
    minimise: str | None = None
    """The same, for the least."""

    @property
    def goal(self) -> str | None:
        """The name of the property that is sought, if one is."""
        return self.maximise or self.minimise

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if self.maximise and self.minimise:
            raise ValueError("the agent seeks one property at a time; maximise or minimise")
        return self

    @field_validator("q_range")
    @classmethod
    def _ascending(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("must have its low end first")
        return ends
