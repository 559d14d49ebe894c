"""An archived composition spread, back on a stage."""

from typing import Any

import bluesky.plan_stubs as bps
import bluesky.preprocessors as bpp
from bluesky.utils import MsgGenerator
from ophyd.sim import SynSignal

from ..analysis import Pattern
from ..analysis.regions import Spread
from ._curve_detector import CurveDetector
from ._mechanics import XYStage
from ._wafer import WaferSample


class ReplayedSpread:
    """A `stage`, and a `detector` that gives the recorded pattern of the point nearest the beam.

    A `meter` reads that point's value of one of the spread's properties, if one is `metered`.
    """

    def __init__(self, spread: Spread, metered: str | None = None) -> None:
        q, stage = spread.q, XYStage()
        wafer = WaferSample(spread, lambda: (stage.x.position, stage.y.position))  # pyright: ignore
        self.xy = wafer.xy
        """Where each point lies on the stage."""
        for axis, places in zip((stage.x, stage.y), self.xy.T, strict=True):
            axis.travel((float(places.min()) - 1, float(places.max()) + 1), None)
        self.stage = stage
        self.detector = CurveDetector(
            lambda: Pattern(
                q, spread.intensity[wafer.point()].astype(float), None, spread.wavelength
            )
        )
        self.meter = None
        if metered is not None:
            values = spread.properties[metered]
            self.meter = SynSignal(lambda: float(values[wafer.point()]), name=metered)

    def scan(self, **metadata: Any) -> MsgGenerator[str]:
        """A plan that measures every point, in the recorded order."""

        def visit() -> MsgGenerator[None]:
            devices: list[Any] = [self.detector, self.stage]
            for x, y in self.xy:
                yield from bps.mv(self.stage.x, x, self.stage.y, y)
                yield from bps.trigger_and_read(devices)

        return (yield from bpp.run_wrapper(visit(), md={**self.detector.metadata, **metadata}))
