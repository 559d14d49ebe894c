"""What goes into the journal: Bluesky's documents, a caller's commands, and the analysis."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._codec import pack, unpack
from .._schema import Row


class Document(NamedTuple):
    """A Bluesky document."""

    name: str
    doc: dict[str, Any]


class Record(NamedTuple):
    """The command to store a caller's row beside a raw run's results."""

    raw_uid: str
    stream: str
    row: dict[str, Any]


class Fetch(NamedTuple):
    """The command to analyse a run of the raw archive or, without a uid, all that are new there."""

    uid: str | None = None


Item = Document | Record | Fetch


class JournalEntry(NamedTuple):
    """An item, with its place in the journal and the time it arrived."""

    position: int
    arrived: float
    item: Item | None
    """None if it could not be written, or read back."""


@dataclass
class Commit:
    """What one piece of analysis changes. It is written whole or not at all."""

    rows: list[Row] = field(default_factory=list)
    seen: list[tuple[str, Any]] = field(default_factory=list)
    """The raw run and the identity of each frame that now has a row."""
    notes: dict[tuple[str, str], Any] = field(default_factory=dict)
    """What later runs or a restart must know, by kind and key."""
    spent: list[int] = field(default_factory=list)
    """Positions of the entries that are no longer needed."""
    finished: list[str] = field(default_factory=list)
    """Raw runs whose frames need no longer be remembered."""


def encode(item: Item | None) -> tuple[str, bytes]:
    """The name and body under which an item is kept."""
    match item:
        case Document(name, doc):
            return name, pack(doc)
        case Record():
            return "record", pack(item._asdict())
        case Fetch(uid):
            return "fetch" if uid else "catch_up", pack({"uid": uid})
        case None:
            return "damaged", pack(None)


def decode(name: str, body: bytes) -> Item | None:
    """The item that `encode` made these of."""
    fields = unpack(body)
    match name:
        case "record":
            return Record(**fields)
        case "fetch" | "catch_up":
            return Fetch(fields.get("uid"))
        case "damaged":
            return None
        case _:
            return Document(name, fields)
