"""What a user can say about the crystals in a G(r)."""

from pydantic import Field

from .._settings import Settings


class CrystalSettings(Settings):
    """How crystals are identified from G(r)."""

    model: str = "inorganic"
    """A library of phases, as for patterns: a shipped one's name, or a folder."""
    elements: tuple[str, ...] | None = None
    """Offer only crystals of these elements. By default the sample's, with O and H."""
    rmin: float = Field(default=1.5, ge=0.5, le=10)
    """Å, where the fit begins."""
    rmax: float = Field(default=60.0, ge=15, le=200)
    """Å, where the fit ends, unless G(r) ends sooner."""
    qdamp: float | None = Field(default=None, ge=0, le=0.2)
    """Å⁻¹, the instrument's damping, from a standard. By default it is refined."""
    max_crystals: int = Field(default=2, ge=1, le=3)
    """The most crystalline phases in one G(r)."""
