"""Change detection on a stream of results."""

from .._result import Result
from ._change import Change
from ._presence import Presence
from ._settings import ChangeSettings


class ChangeDetector:
    """Call it once for each good result of a series, in order."""

    def __init__(self, settings: ChangeSettings | None = None) -> None:
        settings = settings or ChangeSettings()
        self._presence = Presence(settings.confirm)

    def __call__(self, result: Result) -> tuple[Change, ...]:
        """The changes that this result establishes."""
        return tuple(self._presence(result))
