"""Where each frame of a series lies along the horizontal axis."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from ..analysis import InputError
from ._style import Spec, axis, text

Against = Literal["auto", "time", "temperature", "frame"]
_RAMP = 5.0  # degrees; a narrower range is a sample held at one temperature
_MOST_ALIASES = 2000


@dataclass(frozen=True, eq=False)
class Timeline:
    """Positions rise or fall strictly, so that no frame hides another."""

    against: str
    frames: np.ndarray
    positions: np.ndarray
    title: str
    hover: str
    """plotly's template for the value under the pointer."""
    labels: np.ndarray | None = None
    """What the ticks say, when the quantity turns back and frames are evenly spaced instead."""

    @classmethod
    def of(cls, frames: Any, elapsed: Any, temperature: Any, unit: str, against: str) -> Timeline:
        """`elapsed` is in seconds. "auto" is the temperature of a ramp, and otherwise time."""
        if against not in get_args(Against):
            raise InputError(f"cannot plot against {against!r}; choose time, temperature or frame")
        frames = np.asarray(frames)
        temperature = _filled(frames, temperature)
        if against == "auto":
            against = "temperature" if np.ptp(temperature) > _RAMP else "time"
        if against == "temperature" and np.isfinite(temperature).all():
            values = temperature
            unit = text(unit)
            title = f"Temperature ({unit})" if unit else "Temperature"
        elif against == "time":
            elapsed = _filled(frames, elapsed)
            seconds, unit = _time_unit(elapsed[-1])
            values = elapsed / seconds
            title = f"Time ({unit})"
        else:
            return cls("frame", frames, frames.astype(float), "Frame", "frame %{x:d}")
        steps = np.diff(values)
        if (steps > 0).all() or (steps < 0).all():
            return cls(against, frames, values, title, f"%{{x:.5~g}} {unit}")
        title += ", in the order measured"
        return cls(against, frames, frames.astype(float), title, f"%{{x}} {unit}", values)

    def at(self, frames: Any) -> np.ndarray:
        """The positions of frames."""
        return np.interp(frames, self.frames, self.positions)

    def frame_at(self, position: float) -> int:
        """The frame nearest to a position."""
        return int(self.frames[np.abs(self.positions - position).argmin()])

    def span(self, first: int, last: int) -> list[float]:
        """From one frame to another, with half a step to spare at each end."""
        low, high = self.at([first, last])
        spare = (high - low) / (last - first) / 2 if last > first else 0.5
        return [low - spare, high + spare]

    def axis(self, first: int, last: int, pointed: Any = ()) -> Spec:
        """The axis from one frame to another. `pointed` are the positions that have a hover."""
        options: Spec = {"range": self.span(first, last)}
        if self.labels is not None:
            ticks = np.unique(np.linspace(first, last, 7).round())
            whole = np.unique(np.floor(np.asarray(pointed) + 0.5)).astype(int)[:_MOST_ALIASES]
            aliases = dict(zip(map(str, whole), self._labels_at(whole), strict=True))
            options |= {"tickvals": ticks, "ticktext": self._labels_at(ticks)}
            options |= {"hoverformat": "d", "labelalias": aliases}
        return axis(self.title, **options)

    def _labels_at(self, frames: np.ndarray) -> list[str]:
        assert self.labels is not None
        return [f"{label:.4g}" for label in np.interp(frames, self.frames, self.labels)]


def _filled(frames: np.ndarray, values: Any) -> np.ndarray:
    """With the gaps interpolated; all NaN if there is no value at all."""
    values = np.asarray(values, dtype=float)
    known = np.isfinite(values)
    return np.interp(frames, frames[known], values[known]) if known.any() else values


def _time_unit(duration: float) -> tuple[int, str]:
    if duration > 3 * 3600:
        return 3600, "h"
    return (60, "min") if duration > 3 * 60 else (1, "s")
