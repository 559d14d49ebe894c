"""Detectors that deliver ready-made patterns or G(r) in place of frames."""

import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from ophyd import Device
from ophyd.status import Status

from ..analysis import PDF, Pattern
from ..storage import data_key
from ..storage.archives import curve_metadata, curve_readings
from ._camera import Sample

Curve = Pattern | PDF


class CurveDetector(Device):
    """Serves patterns or G(r): a sequence in turn, over and over, or whatever a function returns.

    A pattern reads as `<name>_q`, `_intensity`, `_sigma` and `_wavelength`, and a G(r) as
    `<name>_r`, `_g`, `_qmin` and `_qmax`, less those that it lacks.
    """

    def __init__(self, curves: Sequence[Curve] | Callable[[], Curve], *, name: str = "xrd") -> None:
        super().__init__(name=name)
        self._next = curves if callable(curves) else itertools.cycle(curves).__next__
        self._curve = None if callable(curves) else curves[0]

    @property
    def curve(self) -> Curve:
        """The latest one served or, before any is, one like it."""
        return self._next() if self._curve is None else self._curve

    @property
    def metadata(self) -> dict[str, Any]:
        """How the patterns were measured, for the start document."""
        return curve_metadata(self.curve)

    def trigger(self) -> Any:
        self._curve = self._next()
        status = Status(self)
        status.set_finished()
        return status

    def read(self) -> Any:
        now, values = time.time(), curve_readings(self.curve, self.name)
        return {key: {"value": value, "timestamp": now} for key, value in values.items()}

    def describe(self) -> Any:
        values = curve_readings(self.curve, self.name)
        return {key: data_key(key, value) for key, value in values.items()}


class PatternDetector(CurveDetector):
    """Measures a simulated sample at `q` (Å⁻¹), with the shot noise of `exposure` seconds."""

    def __init__(
        self,
        sample: Sample,
        q: np.ndarray,
        *,
        name: str = "xrd",
        wavelength: float = 0.2,
        exposure: float = 100.0,
        seed: int = 0,
    ) -> None:
        random = np.random.default_rng(seed)
        corrections = frozenset({"dark", "flat", "solid_angle", "polarisation"})

        def measure() -> Pattern:
            counts = random.poisson(np.maximum(sample(q), 0) * exposure)
            sigma = np.sqrt(np.maximum(counts, 1)) / exposure
            return Pattern(q, counts / exposure, sigma, wavelength, corrections=corrections)

        super().__init__(measure, name=name)
