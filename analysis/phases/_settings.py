"""What a user may say about phase identification."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from .._settings import Settings


class PhaseSettings(Settings):
    """Which phases to look for, and what is known of the sample and the instrument."""

    model: str = "common-powders"
    """A shipped bundle's name, a bundle's folder, or a folder of CIFs."""
    elements: tuple[str, ...] | None = None
    """The sample's elements. Only phases made of them, O, H, C and N are offered."""
    container: tuple[str, ...] = ()
    """Library phases of the furnace or container: fitted, but neither reported nor weighed."""
    exclude: tuple[tuple[float, float], ...] = ()
    """Q ranges to leave out, each as (from, to) in Å⁻¹."""
    standard: str | None = None
    """The library phase that was mixed in as an internal standard."""
    standard_fraction: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The standard's share of the whole sample's weight, which gives the amorphous content."""
    film: bool = False
    """Allow strong texture, and give no weights. A pattern in grazing geometry is always a film."""
    absorption: Annotated[float, Field(ge=0, le=10)] | None = None
    """μt of a flat sample. Without it: thin in transmission, infinitely thick in reflection."""
    instrument_fwhm: Annotated[float, Field(ge=0)] = 0.0
    """The instrument's own peak width in Å⁻¹. At 0, crystallite sizes are lower limits."""
    device: Annotated[str, Field(pattern=r"^(cpu|cuda(:\d+)?)$")] = "cpu"
    """Where the network runs: "cpu" or "cuda". The fit always runs on the CPU."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.standard_fraction is not None and self.standard is None:
            raise ValueError("standard_fraction needs the standard's name, so set standard too")
        if any(low >= high for low, high in self.exclude):
            raise ValueError("an excluded range runs backwards, so give its lower Q first")
        return self
