"""What a user may say about phase identification."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from .._settings import Settings

Range = tuple[Annotated[float, Field(gt=0)], Annotated[float, Field(gt=0)]]


class CellRange(Settings):
    """The cells that one phase may have."""

    phase: str
    """Its name in the library."""
    a: Range | None = None
    """The least and the greatest, in Å."""
    b: Range | None = None
    """The same for b."""
    c: Range | None = None
    """The same for c."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        ranges = [edge for edge in (self.a, self.b, self.c) if edge]
        if not ranges or any(low >= high for low, high in ranges):
            raise ValueError(f"give {self.phase} a range for a, b or c, with its lower end first")
        return self


class PhaseSettings(Settings):
    """Which phases to look for, and what is known of the sample and the instrument."""

    model: str = "inorganic"
    """A shipped library's name, a folder of CIFs, or one that `library build` or `train` made."""
    elements: tuple[str, ...] | None = None
    """The sample's elements. Only phases made of them, O, H, C and N are offered."""
    container: tuple[str, ...] = ()
    """Library phases of the furnace or container: fitted, but neither reported nor weighed."""
    keep: tuple[str, ...] = ()
    """Library phases that are known to be present. They are always fitted and reported."""
    watch: tuple[str, ...] = ()
    """Library phases that are expected, and get a detection limit whenever they are not found."""
    cells: tuple[CellRange, ...] = ()
    """Ranges for phases' cells, each as {phase = "NaCl", a = [5.6, 5.9]}."""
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
    resolution: str | None = None
    """The file of peak widths that `calibrate` wrote. It gives true sizes, and microstrains."""
    device: Annotated[str, Field(pattern=r"^(cpu|cuda(:\d+)?)$")] = "cpu"
    """Where the network runs: "cpu" or "cuda". The fit always runs on the CPU."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.standard_fraction is not None and self.standard is None:
            raise ValueError("standard_fraction needs the standard's name, so set standard too")
        if any(low >= high for low, high in self.exclude):
            raise ValueError("an excluded range runs backwards, so give its lower Q first")
        return self
