"""How a phase bundle is trained."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from ...analysis import Settings
from ...analysis.phases import ARCHITECTURES, Architecture


class Recipe(Settings):
    """Everything that decides a bundle's network, apart from the structures."""

    architecture: str = "compact"
    """`fractions`, or of Lee et al.: cnn_2, cnn_3, cnn_2f to cnn_6f, cnn_3i or cnn_6i."""
    levels: Annotated[int, Field(ge=1, le=10)] | None = None
    """Steps of height fraction to tell apart, if not the architecture's own number."""
    mixtures: Annotated[int, Field(ge=1)] | None = None
    """How many to train on. By default 20,000 a phase, from 100,000 to 2,000,000."""
    dataset: Literal["realistic", "fixed", "random", "small-random"] = "realistic"
    """The last three are the ways in which Lee et al. compose theirs."""
    extend: str | None = None
    """A bundle, by name or folder, to add the structures to. Its network is the starting point."""
    seed: Annotated[int, Field(ge=0)] = 0

    @field_validator("architecture")
    @classmethod
    def _known(cls, name: str) -> str:
        name = name.lower().replace("-", "_")
        if name not in ARCHITECTURES:
            raise ValueError(f"is unknown; choose from {', '.join(ARCHITECTURES)}")
        return name

    def network(self) -> Architecture:
        """The architecture, with the chosen number of levels."""
        described = ARCHITECTURES[self.architecture]
        return described.model_copy(update={"levels": self.levels or described.levels})
