"""Results as they are made: to subscribers, published documents, live files and the terminal."""

from ._documents import ResultDocuments
from ._subscribers import Subscribers
from ._table import LiveTable, summary

__all__ = ["LiveTable", "ResultDocuments", "Subscribers", "summary"]
