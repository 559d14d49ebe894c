"""How a cluster bundle is trained."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ...analysis import Settings

Range = tuple[float, float]


class Recipe(Settings):
    """The simulations and the trees. Each range is one side of a Latin hypercube."""

    probes: tuple[Literal["xray", "neutron", "electron", "saxs"], ...] = ("xray",)
    """The measurements, used jointly. The first is the G(r) that is fitted."""
    simulations: int = Field(default=100, ge=1, le=2000)
    """For each cluster, to train on."""
    held_out: int = Field(default=2, ge=1, le=100)
    """For each cluster, as many again to stop training on, and to score."""

    qmin: Range = (0.0, 2.0)
    qmax: Range = (11.0, 28.0)
    qdamp: Range = (0.01, 0.05)
    b_iso: Range = (0.1, 2.0)
    """Å², 8π² U."""
    expansion: Range = (-0.025, 0.025)
    strain: Range = (0.0, 0.015)
    """The largest anisotropic part."""
    jitter: Range = (0.0, 0.03)
    """Å, the rms shift of an atom along each axis."""
    noise: Range = (0.0, 0.4)
    """‖noise‖ / ‖G‖. It grows with Q."""
    solvent: Range = (0.0, 0.2)
    """‖ripples‖ / ‖G‖, from solvent that is restructured round the cluster."""
    background: Range = (-0.12, 0.12)
    """‖residue‖ / ‖G‖ of the solvent and container, negative if too much is subtracted."""

    rounds: int = Field(default=24, ge=1)
    """The most. Training stops after five without improvement."""
    depth: int = Field(default=4, ge=1, le=8)
    learning_rate: float = Field(default=0.5, gt=0)
    feature_share: float = Field(default=0.5, gt=0, le=1)
    """Of the features, what each tree sees."""
    bins: int = Field(default=32, ge=2)
    least_child_weight: float = Field(default=2.0, ge=0)
    largest_step: float = Field(default=2.0, ge=0)
    """Of one leaf, or 0 for no limit. With many classes the first steps otherwise overshoot."""
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _check_probes(self) -> Self:
        if self.probes[:1] in [(), ("saxs",)] or len(set(self.probes)) < len(self.probes):
            raise ValueError(
                "name xray, neutron or electron as the first probe, and each only once"
            )
        return self


def paper_recipe(**changes: object) -> Recipe:
    """That of Anker et al.: clean simulations, and XGBoost's defaults."""
    flaws = dict.fromkeys(
        ["expansion", "strain", "jitter", "noise", "solvent", "background"], (0, 0)
    )
    ranges = {"qmax": (14, 28), "qdamp": (0.01, 0.04), "b_iso": (0, 2)}
    trees = {"rounds": 500, "depth": 6, "feature_share": 1, "bins": 256, "largest_step": 0}
    trees |= {"learning_rate": 0.3, "least_child_weight": 1}
    return Recipe.model_validate(
        {"simulations": 98, "held_out": 1} | flaws | ranges | trees | changes
    )
