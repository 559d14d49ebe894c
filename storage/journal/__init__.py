"""What must survive a crash: documents not yet analysed, and rows not yet in Tiled."""

from ._entries import Commit, Document, Fetch, Item, JournalEntry, Record
from ._folder import open_journal
from ._guards import Guards
from ._journal import Journal

__all__ = [
    "Commit",
    "Document",
    "Fetch",
    "Guards",
    "Item",
    "Journal",
    "JournalEntry",
    "Record",
    "open_journal",
]
