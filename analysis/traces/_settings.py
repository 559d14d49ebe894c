"""Settings of the traces."""

from typing import Self

from pydantic import model_validator

from .._settings import Settings


class TraceSettings(Settings):
    """What is read off each G(r) with no model."""

    peak: tuple[float, float] | None = None
    """Å, a range that holds one peak. By default the tallest from 1.5 to 5 Å in the first frame."""

    @model_validator(mode="after")
    def _check_peak(self) -> Self:
        if self.peak and not 0 <= self.peak[0] < self.peak[1]:
            raise ValueError("give the peak's range in Å, the lower end first, such as [3.0, 3.9]")
        return self
