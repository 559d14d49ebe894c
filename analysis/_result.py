"""What the analysis says about one frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ._data import PDF, Pattern

if TYPE_CHECKING:
    from ._columns import Column
    from .changes import Change
    from .clusters import Cluster, ClusterResult
    from .crystals import CrystalResult
    from .phases import PhaseResult

Status = Literal["ok", "no beam", "saturated", "stale dark", "failed"]


@dataclass(frozen=True, eq=False)
class Result:
    """One frame's analysis. A part that was not asked for, or not reached, is None."""

    frame: int = 0
    """Its place in the run, from 0."""
    status: Status = "ok"
    """Only an "ok" result may be acted on."""
    reason: str = ""
    """Why the status is not "ok", or a remark on a frame that is."""
    time: float = 0.0
    """When the frame was taken, in seconds since the epoch."""
    raw_uid: str = ""
    """The run that it came from."""
    detector: str = ""
    """The data key that it came from."""
    readings: Mapping[str, float | str] = field(default_factory=dict)
    """The scalars read with it, such as motor positions, by data key."""
    temperature: float | None = None
    """In the unit that the beamline reports."""
    monitor: float | None = None
    """The incident flux, or failing that the exposure time."""
    pattern: Pattern | None = None
    """After the background, if there is one, has been subtracted."""
    preview: np.ndarray | None = None
    """The frame, reduced to at most 256 pixels a side, NaN where masked."""
    background_scale: float | None = None
    pdf: PDF | None = None
    phases: PhaseResult | None = None
    clusters: ClusterResult | None = None
    crystals: CrystalResult | None = None
    """Those in G(r)."""
    structures: tuple[Cluster, ...] = ()
    """The atoms of the clusters that were found, or of the best candidate."""
    changes: tuple[Change, ...] = ()
    """The changes that this frame established."""
    settings: str = ""
    """A digest of the settings, calibration, mask and bundles that made it."""
    stream: str = "primary"
    """The raw run's stream that it came from."""
    units: Mapping[str, str] = field(default_factory=dict)
    """Of the readings that have one, by data key."""
    temperature_unit: str = ""
    """As the beamline reports it."""
    outputs: Mapping[str, Any] = field(default_factory=dict)
    """What the steps without a field here gave, by their names."""
    errors: Mapping[str, str] = field(default_factory=dict)
    """Why a step gave nothing, by its name."""
    user_columns: Mapping[str, tuple[Column, ...]] = field(default_factory=dict)
    """The columns of each of the user's steps, under their full names."""

    def output(self, step: str) -> Any:
        """What the step of this name gave, or None."""
        return getattr(self, step) if step in _OWN_FIELDS else self.outputs.get(step)

    def value(self, name: str) -> Any:
        """This frame's value of a column or a reading, such as "peak_area" or "rwp".

        A number that its step did not give is NaN. An unknown name raises InputError.
        """
        from ._layout import value_of

        return value_of(self, name)

    def remark(self, text: str) -> Result:
        """This result with one more reason."""
        return replace(self, reason="; ".join(filter(None, [self.reason, text])))

    def failed(self, reason: str) -> Result:
        """This result with the status "failed", and one more reason."""
        return replace(self, status="failed").remark(reason)


_OWN_FIELDS = frozenset(Result.__dataclass_fields__)
