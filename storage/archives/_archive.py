"""Raw runs, wherever they are kept, and how to choose among them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...analysis import InputError

Document = dict[str, Any]
Documents = Iterator[tuple[str, Document]]


@dataclass(frozen=True)
class ArchivedRun:
    """One raw run."""

    start: Document
    documents: Callable[[], Documents]
    """Yields (name, document) from start to stop, reading as it goes."""


class Archive:
    """A searchable collection of raw runs. Results runs kept beside them are left out."""

    def __init__(self, name: str, catalogue: Any, read: Callable[[Any], Documents]) -> None:
        """`catalogue` is a Tiled client or adapter, and `read` reads one of its entries."""
        self.name = name
        self._catalogue = catalogue
        self._read = read

    @classmethod
    def of(cls, name: str, runs: Iterable[ArchivedRun]) -> Archive:
        """Make runs that are kept in files answer Tiled's queries."""
        from tiled.adapters.mapping import MapAdapter

        by_uid = {run.start["uid"]: run for run in sorted(runs, key=lambda run: run.start["time"])}
        entries = {uid: MapAdapter({}, metadata={"start": r.start}) for uid, r in by_uid.items()}
        return cls(
            name, MapAdapter(entries), lambda entry: by_uid[_start(entry)["uid"]].documents()
        )

    def runs(self, *queries: Any) -> list[ArchivedRun]:
        """Those that meet all of these Tiled queries, oldest first."""
        found = self._catalogue
        for query in queries:
            found = found.search(query)
        return self._raw(found.values())

    def documents(self, uid: str) -> Documents:
        """Those of the run with this uid, or none if it is not here."""
        entry = self._catalogue.get(uid)
        return iter(()) if entry is None else self._read(entry)

    def latest_before(self, when: float, fields: Mapping[str, Any]) -> str | None:
        """The uid of the last run begun before `when` whose start document has these values."""
        from tiled.queries import Key

        same = [Key(f"start.{key}") == value for key, value in fields.items()]
        runs = self.runs(Key("start.time") < when, *same)
        return runs[-1].start["uid"] if runs else None

    def run(self, reference: str | int = -1) -> ArchivedRun:
        """The run with this scan_id, uid or start of a uid; -1 is the latest, -2 the one before."""
        from tiled.queries import Key

        text = str(reference)
        number = int(text) if text.removeprefix("-").isdecimal() else None
        if number is not None and number < 0:
            if len(runs := self._latest(-number)) >= -number:
                return runs[number]
            if not runs:
                raise InputError(f"{self.name} holds no raw runs; name where those are kept")
            raise InputError(f"{self.name} holds {len(runs)} raw runs, so there is no run {number}")
        if number is not None and (runs := self.runs(Key("start.scan_id") == number)):
            return runs[-1]
        # A short number is a scan_id that is not there, even if some uid starts with it.
        if number is None or len(text) >= 6:
            runs = self.runs(Key("start.uid") >= text, Key("start.uid") < text + "z")
            if len(runs) > 1:
                raise InputError(f"{len(runs)} uids in {self.name} start with {text}; give more")
            if runs:
                return runs[0]
        raise InputError(
            f"{self.name} has no run {text}; give a scan_id, a uid, or -1 for the last"
        )

    def _latest(self, count: int) -> list[ArchivedRun]:
        """At least the last `count` raw runs, without listing all that a facility has."""
        entries = self._catalogue.values()
        size = 2 * count + 20
        while len(runs := self._raw(entries.tail(size))) < count and size < len(self._catalogue):
            size *= 4
        return runs

    def _raw(self, entries: Iterable[Any]) -> list[ArchivedRun]:
        runs = [ArchivedRun(_start(entry), partial(self._read, entry)) for entry in entries]
        raw = [run for run in runs if "uid" in run.start and "raw_uid" not in run.start]
        return sorted(raw, key=lambda run: run.start["time"])


def _start(entry: Any) -> Document:
    # A client's metadata is a property and an adapter's is a method.
    metadata: Any = entry.metadata() if callable(entry.metadata) else entry.metadata
    return dict(metadata.get("start") or {})
