"""What must survive a crash: documents not yet analysed, and rows not yet in Tiled."""

from ._entries import Commit, Document, Entry, Fetch, Item, Record
from ._folder import open_journal
from ._guards import Guards
from ._journal import Journal

__all__ = [
    "Commit",
    "Document",
    "Entry",
    "Fetch",
    "Guards",
    "Item",
    "Journal",
    "Record",
    "open_journal",
]
