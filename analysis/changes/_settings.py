"""Settings of change detection."""

from pydantic import Field

from .._settings import Settings


class ChangeSettings(Settings):
    """What counts as a change. Sizes run from 0, for equal curves, to 1, for unrelated ones."""

    step: float = Field(default=0.01, gt=0, le=1)
    """The least size of a change from one frame to the next."""
    drift: float = Field(default=0.04, gt=0, le=1)
    """The least size of a change that builds up over many frames."""
    confirm: int = Field(default=2, ge=1, le=100)
    """The frames in a row that must agree before a phase or cluster has appeared or vanished."""
