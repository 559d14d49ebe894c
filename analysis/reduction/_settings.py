"""What a profile can say about integration, backgrounds and G(r)."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .._settings import Settings

MAX_BINS = 50_000
MAX_R_POINTS = 1_000_000


class IntegrationSettings(Settings):
    """How a frame becomes a pattern."""

    bins: int | None = Field(default=None, ge=2, le=MAX_BINS)
    """Points in the pattern. By default a bin is about one pixel wide."""
    polarisation: float | None = Field(default=None, ge=-1, le=1)
    """As in pyFAI: about 0.99 at a synchrotron, 0 for a tube. Not corrected unless given."""
    azimuth_range: tuple[float, float] | None = None
    """The sector to use, from one of pyFAI's χ to another, in degrees. It may cross ±180."""
    gain: float | None = Field(default=None, gt=0)
    """Counts a photon, 1 for a counting detector. Without it, σ is the spread round the ring."""
    read_noise: float = Field(default=0.0, ge=0)
    """Standard deviation of an unlit pixel, in counts. Used with `gain`."""
    saturation: float | None = Field(default=None, gt=0)
    """Pixels at or above this count are left out. By default, the top of the frame's type."""
    automask: bool | Literal["spots"] = False
    """Mask zingers, dead pixels, shadows and stray spots; with "spots", the sample's spots too."""
    mask_nonzero: Literal["masked", "kept"] | None = None
    """What non-zero means in the mask. Unless given it is masked, for up to 60% of the frame."""
    geometry: Literal["transmission", "reflection", "grazing"] = "transmission"
    """With "grazing", the part of the detector below the sample's horizon is masked."""
    incidence_angle: float = Field(default=0.0, ge=0, lt=90)
    """Degrees between the beam and the surface, in grazing incidence."""
    tilt_angle: float = 0.0
    """Degrees by which the surface is turned about the beam, in grazing incidence."""
    sample_orientation: int = Field(default=1, ge=1, le=8)
    """As in pyFAI. The surface faces the last row (1), the first (4), or a side (5 to 8)."""
    device: str = Field(default="cpu", pattern=r"^(cpu|cuda(:\d+)?)$")
    """Where frames are summed: "cpu", or "cuda" for torch."""
    threads: int | None = Field(default=None, ge=1)
    """Threads for a frame. By default, one a core up to 8, or OMP_NUM_THREADS if that is fewer."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.read_noise and self.gain is None:
            raise ValueError("read_noise is used with the detector's gain; give gain too")
        if self.geometry != "grazing" and (self.incidence_angle or self.tilt_angle):
            raise ValueError('incidence_angle and tilt_angle need geometry = "grazing"')
        return self


class BackgroundSettings(Settings):
    """How the container and the solvent are taken out."""

    scale: Annotated[float, Field(ge=0)] | Literal["auto"] = 1.0
    """Multiplies the background; "auto" fits it to each pattern, which stays above zero."""
    rolling: int = Field(default=1, ge=1, le=1000)
    """Each pattern is combined with those before it, this many in all."""


class PDFSettings(Settings):
    """How a pattern becomes G(r). The names are those of PDFgetX3."""

    qmin: float | None = Field(default=None, ge=0)
    """Å⁻¹, the lower limit of the transform. By default 0.7, or the pattern's start if later."""
    qmax: float | None = Field(default=None, gt=0)
    """Å⁻¹, the upper limit of the transform. By default `qmaxinst`, up to 24."""
    qmaxinst: float | None = Field(default=None, gt=0)
    """Å⁻¹, the upper limit of the polynomial correction. By default `qmax`."""
    rpoly: float = Field(default=0.9, ge=0, le=5)
    """Å, the distance below which the polynomial correction may change G(r)."""
    rmin: float = Field(default=0.0, ge=0)
    """Å, the first point of G(r)."""
    rmax: float = Field(default=30.0, gt=0)
    """Å, the last point of G(r)."""
    rstep: float = Field(default=0.01, gt=0)
    """Å, the spacing of G(r)."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.qmin is not None and self.qmax is not None and self.qmin >= self.qmax:
            raise ValueError("qmin must be below qmax")
        if self.qmax is not None and self.qmaxinst is not None and self.qmax > self.qmaxinst:
            raise ValueError("qmax must not be above qmaxinst")
        if not 1 <= (self.rmax - self.rmin) / self.rstep <= MAX_R_POINTS:
            raise ValueError(f"rmin, rmax and rstep must give from 2 to {MAX_R_POINTS:,} points")
        return self
