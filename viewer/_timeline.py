"""Where each frame of a series lies along the horizontal axis."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from ..analysis import InputError
from ._style import Spec, axis, text

Against = Literal["auto", "time", "temperature", "frame"]
_RAMP = 5.0  # degrees; a narrower range is a sample held at one temperature


@dataclass(frozen=True, eq=False)
class Timeline:
    """Positions rise or fall strictly, so that no frame hides another."""

    against: str
    frames: np.ndarray
    positions: np.ndarray
    title: str
    labels: np.ndarray | None = None
    """What the ticks say, when the quantity turns back and frames are evenly spaced instead."""

    @classmethod
    def of(cls, frames: Any, elapsed: Any, temperature: Any, unit: str, against: str) -> "Timeline":
        """`elapsed` is in seconds. "auto" is the temperature of a ramp, and otherwise time."""
        if against not in get_args(Against):
            raise InputError(f"cannot plot against {against!r}; choose time, temperature or frame")
        frames, elapsed = np.asarray(frames), np.asarray(elapsed)
        temperature = np.asarray(temperature)
        known = np.isfinite(temperature)
        if against == "auto":
            ramp = known.any() and np.ptp(temperature[known]) > _RAMP
            against = "temperature" if ramp else "time"
        if against == "temperature" and known.any():
            values = np.interp(frames, frames[known], temperature[known])
            title = f"Temperature ({text(unit)})" if unit else "Temperature"
        elif against == "time":
            scale, name = next(
                u
                for u in [(3600, "h"), (60, "min"), (1, "s")]
                if u[0] == 1 or elapsed[-1] > 3 * u[0]
            )
            values, title = elapsed / scale, f"Time ({name})"
        else:
            against, values, title = "frame", frames.astype(float), "Frame"
        steps = np.diff(values)
        if (steps > 0).all() or (steps < 0).all():
            return cls(against, frames, values, title)
        return cls(against, frames, frames.astype(float), f"{title}, in the order measured", values)

    def at(self, frames: Any) -> np.ndarray:
        """The positions of frames."""
        return np.interp(frames, self.frames, self.positions)

    def frame_at(self, position: float) -> int:
        """The frame nearest to a position."""
        return int(self.frames[np.abs(self.positions - position).argmin()])

    def axis(self, first: int, last: int) -> Spec:
        """The axis from one frame to another, with half a step to spare at each end."""
        low, high = self.at([first, last])
        spare = (high - low) / (last - first) / 2 if last > first else 0.5
        options: Spec = {"range": [low - spare, high + spare]}
        if self.labels is not None:
            ticks = np.unique(np.linspace(first, last, 9).round())
            labels = np.interp(ticks, self.frames, self.labels)
            options |= {"tickvals": ticks, "ticktext": [f"{label:.4g}" for label in labels]}
        return axis(self.title, **options)
