"""What a user can say about cluster identification."""

from pydantic import Field

from .._settings import Settings

SHIPPED = "polyoxometalates"
PARTICLES = "particles"


class ClusterSettings(Settings):
    """How clusters are identified from G(r)."""

    model: str = SHIPPED
    """`polyoxometalates`, `particles`, an XYZ or CIF file, a folder of them, or a bundle's."""
    top: int = Field(default=5, ge=1, le=100)
    """How many candidates are reported."""
    metals: tuple[str, ...] | None = None
    """Offer only clusters of these metals. By default the sample's; an empty list allows all."""
    exclude: tuple[str, ...] = ()
    """The names of clusters that are never offered."""
    max_components: int = Field(default=3, ge=1, le=3)
    """The most clusters in a mixture."""
