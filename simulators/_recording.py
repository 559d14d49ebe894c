"""A recorded run's documents as whole events, and the devices that read them out again."""

import uuid
from collections import defaultdict, deque
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from event_model import unpack_datum_page, unpack_event_page

Document = dict[str, Any]
_Row = tuple[str, int]
"""A stream resource's uid, and an index in it."""


class RecordedDevice:
    """Stands in for one device of a descriptor, and reads what that device read."""

    parent = None

    def __init__(self, name: str, keys: Document, configuration: Document) -> None:
        self.name, self._keys, self._configuration = name, keys, configuration
        self.event: Document = {}

    def describe(self) -> Any:
        return deepcopy(self._keys)

    def read(self) -> Any:
        data, stamps = self.event["data"], self.event["timestamps"]
        return {
            key: {"value": data.get(key), "timestamp": stamps.get(key, 0.0)}
            for key, described in self._keys.items()
            if not _is_streamed(described)
        }

    def describe_configuration(self) -> Any:
        return self._configuration.get("data_keys", {})

    def read_configuration(self) -> Any:
        stamps = self._configuration.get("timestamps", {})
        return {
            key: {"value": value, "timestamp": stamps.get(key, 0.0)}
            for key, value in self._configuration.get("data", {}).items()
        }

    def collect_asset_docs(self) -> Iterator[tuple[str, Document]]:
        for key in self._keys:
            yield from self.event["assets"].pop(key, ())


def _is_streamed(described: Document) -> bool:
    return str(described.get("external")).startswith("STREAM")


class RecordedStream:
    """One recorded descriptor: its devices, and the parts of its events that have come so far."""

    def __init__(self, descriptor: Document) -> None:
        self.name = descriptor.get("name") or "primary"
        self.keys = descriptor["data_keys"]
        owners = {k: name for name, ks in descriptor.get("object_keys", {}).items() for k in ks}
        configuration = descriptor.get("configuration", {})
        grouped: dict[str, Document] = {name: {} for name in configuration}
        for key, described in self.keys.items():
            owner = described.get("object_name") or owners.get(key, key)
            grouped.setdefault(owner, {})[key] = described
        self.devices = [
            RecordedDevice(name, keys, configuration.get(name, {}))
            for name, keys in grouped.items()
        ]
        self.time = descriptor["time"]
        self.events: deque[Document] = deque()
        self.rows: dict[str, dict[int, deque[_Row]]] = {
            key: {} for key, described in self.keys.items() if _is_streamed(described)
        }
        """By key and seq_num. A point that was taken again after a pause has several."""

    def take(self, forced: bool) -> Iterator[tuple[Document, dict[str, _Row]]]:
        """Events that are whole, each with its streamed rows; if `forced`, all that are left."""
        if self.keys and len(self.rows) == len(self.keys):
            # Such a stream may be a fly scan, so its events, if it has any, only tell the time.
            self.time = self.events[-1]["time"] if self.events else self.time
            blank = {"time": self.time, "data": {}, "timestamps": {}}
            first, *others = self.rows.values()
            ready = sorted(set(first).intersection(*others))
            self.events = deque(blank | {"seq_num": n} for n in ready for _ in first[n])
        while self.events:
            seq_num = self.events[0]["seq_num"]
            whole = all(seq_num in rows for rows in self.rows.values())
            if not (whole or forced):
                return
            taken = {key: _pop(rows, seq_num) for key, rows in self.rows.items()} if whole else {}
            yield self.events.popleft(), taken


def _pop(rows: dict[int, deque[_Row]], seq_num: int) -> _Row:
    row = rows[seq_num].popleft()
    if not rows[seq_num]:
        del rows[seq_num]
    return row


class Recording:
    """Gathers documents into whole events, each with the asset documents that it needs."""

    def __init__(self) -> None:
        self._streams: dict[str, RecordedStream] = {}
        self._resources: dict[str, tuple[str, Document]] = {}
        self._datums: dict[str, Document] = {}
        self._renamed: dict[str, str] = defaultdict(lambda: str(uuid.uuid4()))
        self._seen: set[str] = set()

    def events(
        self, documents: Iterator[tuple[str, Any]]
    ) -> Iterator[tuple[RecordedStream, Document]]:
        for name, page in documents:
            unpack = {"event_page": unpack_event_page, "datum_page": unpack_datum_page}.get(name)
            for doc in unpack(page) if unpack else [page]:
                if stream := self._absorb(name.removesuffix("_page"), doc):
                    yield from self._whole(stream, forced=False)
        for stream in self._streams.values():
            yield from self._whole(stream, forced=True)

    def _absorb(self, name: str, doc: Document) -> RecordedStream | None:
        if name == "datum":
            self._datums[doc["datum_id"]] = doc
            return None
        if doc["uid"] in self._seen:  # A transport may deliver a document twice.
            return None
        self._seen.add(doc["uid"])
        if name == "descriptor":
            self._streams[doc["uid"]] = RecordedStream(doc)
        elif name in ("resource", "stream_resource"):
            self._resources[doc["uid"]] = name, doc
        stream = self._streams.get(doc.get("descriptor", ""))
        if stream and name == "event":
            stream.events.append(doc)
        elif stream and name == "stream_datum" and doc["stream_resource"] in self._resources:
            uid, indices = doc["stream_resource"], doc["indices"]
            rows = stream.rows[self._resources[uid][1]["data_key"]]
            first = (doc.get("seq_nums") or {}).get("start") or indices["start"] + 1
            for seq_num, index in enumerate(range(indices["start"], indices["stop"]), first):
                rows.setdefault(seq_num, deque()).append((uid, index))
        return stream

    def _whole(
        self, stream: RecordedStream, forced: bool
    ) -> Iterator[tuple[RecordedStream, Document]]:
        for event, rows in stream.take(forced):
            data, assets = dict(event["data"]), {}
            for key, value in event["data"].items():
                if isinstance(value, str) and (datum := self._datums.get(value)):
                    assets[key] = self._resource(datum["resource"])
                    uid = self._renamed[datum["resource"]]
                    data[key] = f"{uid}/{uuid.uuid4().hex}"
                    assets[key].append(("datum", {**datum, "resource": uid, "datum_id": data[key]}))
            for key, (resource, index) in rows.items():
                assets[key] = self._resource(resource)
                datum = {
                    "uid": str(uuid.uuid4()),
                    "stream_resource": self._renamed[resource],
                    "descriptor": "",
                    "indices": {"start": index, "stop": index + 1},
                    "seq_nums": {"start": 0, "stop": 0},
                }
                assets[key].append(("stream_datum", datum))
            yield stream, {**event, "data": data, "assets": assets}

    def _resource(self, uid: str) -> list[tuple[str, Document]]:
        """The resource under a new uid, the first time that it is needed."""
        if uid in self._renamed or uid not in self._resources:
            return []
        name, doc = self._resources[uid]
        return [(name, {**doc, "uid": self._renamed[uid]})]
