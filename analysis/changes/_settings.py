"""Settings of change detection."""

from pydantic import Field

from .._settings import Settings


class ChangeSettings(Settings):
    """What counts as a change."""

    confirm: int = Field(2, ge=1, le=100)
    """The frames in a row that must agree before a phase or cluster has appeared or vanished."""
