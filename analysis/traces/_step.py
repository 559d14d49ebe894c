"""The traces as a step, with their columns."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .. import clusters
from .._columns import Column
from .._result import Result
from .._sample import Sample
from .._step import Step
from ._order import order_length
from ._peak import Peak, measure_peak, tallest_peak
from ._settings import TraceSettings


class Traces(NamedTuple):
    """One frame's values. The columns say what they are."""

    trace_position: float
    trace_area: float
    order_length: float


@dataclass
class TraceStep(Step):
    """Follows one peak of G(r), and the distance at which its order ends."""

    settings: TraceSettings
    name = "traces"
    needs = "pdf"
    columns = (
        Column("trace_position", "angstrom", "Of the chosen peak of G(r).", plot=True),
        Column("trace_area", "1/angstrom", "Of that peak, above its range's ends.", plot=True),
        Column("order_length", "angstrom", "Where G(r)'s order ends, or its data do.", plot=True),
    )

    def start(self, sample: Sample, before: Step | None) -> None:
        self._range = self.settings.peak

    def __call__(self, result: Result) -> Traces:
        assert result.pdf
        length = order_length(replace(result.pdf, qmax=clusters.measured_qmax(result.pdf)))
        if self._range is None and np.isfinite(length):
            self._range = tallest_peak(result.pdf)
        peak = measure_peak(result.pdf, *self._range) if self._range else Peak(np.nan, np.nan)
        return Traces(peak.position, peak.area, length)
