"""What the documents say of one frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from event_model import EventDescriptor

from ...analysis import InputError
from ...storage.files import FrameAddress
from ._sources import DetectorKeys

DROPPED = "\0dropped"
"""Stands in an event for an array that there was no room to queue."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Exposure:
    """One frame, pattern or G(r), with its readings. It is not yet read from disk."""

    source: DetectorKeys
    descriptor: EventDescriptor
    seq_num: int
    part: int
    """Which of its event's frames it is."""
    last: bool
    """Whether it is the last of them."""
    take: str
    """Tells a point measured again from a repeated document. Empty matches any take."""
    event_uid: str
    """Empty if it needed no event, or came from an archive."""
    time: float
    arrived: float
    frame: FrameAddress | np.ndarray | InputError | None
    resource: Mapping[str, Any] | None
    """The document that names the files, if a detector wrote them for this run's data."""
    data: Mapping[str, Any]
    """The event's other values; an address stands for one in a file."""
    side: Mapping[str, Any]
    """What the dark, calibration and mask streams had said by then."""
    alone: bool
    """Whether it is its stream's only area detector."""

    @property
    def stream(self) -> str:
        return self.descriptor.get("name", "primary")

    @property
    def identity(self) -> tuple[str, str, int, int]:
        return self.source.name, self.stream, self.seq_num, self.part
