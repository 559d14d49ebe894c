"""What change detection reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Change:
    """Something that happened to the sample."""

    frame: int
    """Where it happened, which may be before the frame that established it."""
    kind: Literal["pattern", "appeared", "vanished"]
    size: float
    """How much the curve changed there: 0 for equal curves, 1 for unrelated ones."""
    subject: str = ""
    """The phase or cluster that appeared or vanished."""
    temperature: float | None = None
    """At `frame`, in the unit that the beamline reports."""
