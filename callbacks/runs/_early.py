"""Documents that have overtaken the start, descriptor or resource that they belong to."""

import time

from cachetools import LRUCache

from ...storage import JournalEntry

_PATIENCE = 120.0  # seconds


class EarlyDocuments:
    """Holds their positions only; the documents wait in the journal."""

    def __init__(self) -> None:
        self._waiting: dict[str, list[tuple[int, float]]] = {}
        self._ignored: LRUCache[str, bool] = LRUCache(4096)

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def ignore(self, uid: str) -> None:
        """Nothing that belongs to this document is wanted."""
        self._ignored[uid] = True

    def hold(self, parent: str, entry: JournalEntry) -> bool:
        """Keep an entry until the document of this uid comes. False if that is ignored."""
        if self._ignored.get(parent):
            return False
        self._waiting.setdefault(parent, []).append((entry.position, entry.arrived))
        return True

    def release(self, parent: str) -> list[int]:
        """The positions of those that were waiting for this document."""
        return [position for position, _ in self._waiting.pop(parent, ())]

    def give_up(self) -> list[int]:
        """The positions of those that have waited too long."""
        oldest = time.time() - _PATIENCE
        lost = [parent for parent, held in self._waiting.items() if held[0][1] < oldest]
        return [position for parent in lost for position in self.release(parent)]
