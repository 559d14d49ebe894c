"""How wide the instrument makes a perfect crystal's peaks."""

import json
import math
import os
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, ValidationError, model_validator

from .._errors import InputError
from .._settings import Settings

_MOST_BYTES = 1_000_000


class Resolution(Settings):
    """The pseudo-Voigt peak shape against Q. Beyond the ends of `q`, it stays as it is there."""

    format_version: Literal[1] = 1
    q: tuple[Annotated[float, Field(gt=0)], ...] = Field(min_length=1)
    """Å⁻¹, ascending."""
    widths: tuple[Annotated[float, Field(gt=0, lt=2)], ...]
    """Å⁻¹, the full width at half maximum at each `q`."""
    lorentzian_shares: tuple[Annotated[float, Field(ge=0, le=1)], ...]
    """The pseudo-Voigt's η at each `q`."""
    wavelength: float | None = Field(default=None, gt=0)
    """Å, at which it was measured."""
    calibrant: str = ""
    """What it was measured on, whose own broadening it includes."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not len(self.q) == len(self.widths) == len(self.lorentzian_shares):
            raise ValueError("q, widths and lorentzian_shares must be equally long")
        if (np.diff(self.q) <= 0).any():
            raise ValueError("q must ascend")
        return self

    def fwhm(self, q: ArrayLike) -> np.ndarray:
        """Return the full width at half maximum at `q`, both in Å⁻¹."""
        return np.interp(np.asarray(q, float), self.q, self.widths)

    def lorentzian(self, q: ArrayLike) -> np.ndarray:
        """Return the Lorentzian share η at `q`, in Å⁻¹."""
        return np.interp(np.asarray(q, float), self.q, self.lorentzian_shares)

    def gsas_terms(self, wavelength: float) -> dict[str, float]:
        """Return the U, V, W, X and Y of a GSAS-II instrument file that come closest.

        The Gaussian's variance is U tan²θ + V tanθ + W in centidegrees², and the Lorentzian's
        full width X / cosθ + Y tanθ in centidegrees.

        Parameters
        ----------
        wavelength
            In Å.
        """
        from scipy.optimize import nnls

        # Far beyond the lines that were measured, the terms need only stay sensible.
        end = min(max(2 * self.q[-1], 25.0), 0.97 * 4 * np.pi / wavelength)
        q = np.linspace(min(self.q[0], end / 2), end, 200)
        theta = np.arcsin(q * wavelength / (4 * np.pi))
        total = 100 * np.degrees(self.fwhm(q) * wavelength / (2 * np.pi * np.cos(theta)))
        weights = np.where(q <= self.q[-1], 1.0, 0.03) / total
        gaussian, lorentzian = _voigt_parts(self.lorentzian(q)) * total
        tangent = np.tan(theta)
        shapes = np.stack([tangent**2, tangent, tangent**0]) * weights / total
        variance = gaussian**2 / (8 * math.log(2))
        caglioti = np.linalg.lstsq(shapes.T, variance * weights / total, rcond=None)[0]
        tails = nnls((np.stack([1 / np.cos(theta), tangent]) * weights).T, lorentzian * weights)[0]
        return dict(zip("UVWXY", [*caglioti.tolist(), *tails.tolist()], strict=True))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON."""
        Path(path).write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save`, or `phasewatch calibrate`, wrote."""
        with Path(path).open("rb") as file:
            content = file.read(_MOST_BYTES)
        try:
            record = json.loads(content)
            if record["format_version"] > 1:
                raise InputError(f"{path} was written by a newer phasewatch; upgrade to read it")
            return cls.model_validate(record)
        except InputError:
            raise
        except ValidationError, ValueError, TypeError, KeyError, RecursionError:
            raise InputError(
                f"{path} is not an instrument's resolution; make one with `phasewatch calibrate`"
            ) from None


def _voigt_parts(eta: np.ndarray) -> np.ndarray:
    """The Gaussian and Lorentzian widths over the whole, by Thompson, Cox and Hastings (1987)."""
    lorentzian = np.linspace(0, 1, 501)
    gaussian = 1 - lorentzian
    powers = [gaussian ** (5 - n) * lorentzian**n for n in range(6)]
    whole = np.dot([1, 2.69269, 2.42843, 4.47163, 0.07842, 1], powers) ** 0.2
    shares = np.polyval([0.11116, -0.47719, 1.36603, 0], lorentzian / whole)
    return np.array([np.interp(eta, shares, part / whole) for part in (gaussian, lorentzian)])
