"""One raw run's documents, assembled into shots: a frame or curve with its readings."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..analysis import InputError, describe
from ..profiles import Profile
from ._places import MOST_FRAMES_AN_EVENT, Place, datum_places, stream_places
from ._sources import Source, declared_shape, find_sources, matching

_Doc = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Shot:
    """One frame, pattern or G(r), not yet read from disk."""

    source: Source
    descriptor: _Doc
    seq_num: int
    part: int
    """Which of its event's frames it is."""
    last: bool
    """Whether it is the last of them."""
    take: str
    """Tells a point measured again from a repeated document. Empty matches any take."""
    time: float
    arrived: float
    frame: Place | np.ndarray | InputError | None
    data: Mapping[str, Any]
    """The event's other values; a Place stands for one in a file."""
    side: Mapping[str, Any]
    """What the dark, calibration and mask streams had said by then."""
    alone: bool
    """Whether it is its stream's only area detector."""

    @property
    def identity(self) -> tuple[str, str, int, int]:
        return self.source.name, self.descriptor.get("name", "primary"), self.seq_num, self.part


@dataclass
class _Point:
    """What has arrived so far of one seq_num."""

    arrived: float
    event: _Doc | None = None
    streamed: dict[str, tuple[str, int]] = field(default_factory=dict)


class Stream:
    """What a descriptor's events are for, and those of them that are not yet whole."""

    def __init__(self, descriptor: _Doc, profile: Profile) -> None:
        names, name = profile.metadata, descriptor.get("name", "primary")
        keys = descriptor["data_keys"]
        self.descriptor, self.name = descriptor, name
        roles = {names.dark_stream: "dark", names.calibration_stream: "calibration"}
        self.role = (roles | {names.mask_stream: "mask"}).get(name, "data")
        wanted = ("*",) if self.role == "mask" else profile.detector.keys
        ignored = self.role == "data" and matching([name], names.ignored_streams)
        self.sources = [] if ignored else find_sources(descriptor, wanted)
        streamed = {k for k, about in keys.items() if "STREAM" in (about.get("external") or "")}
        self.needs_event = len(streamed) < len(keys)
        frames = {source.name for source in self.sources}
        self.streamed = {k for k in streamed if k in frames or len(declared_shape(keys[k])) < 2}
        self.points: dict[int, _Point] = {}


class RawRun:
    """Takes a run's documents in any legal order, and any of them twice."""

    def __init__(self, start: _Doc, profile: Profile) -> None:
        self.start, self.profile = start, profile
        self.stop: _Doc | None = None
        self.streams: dict[str, Stream] = {}
        self.resources: dict[str, _Doc] = {}
        self._datums: dict[str, _Doc] = {}
        self._side: dict[str, Any] = {}

    def take(self, name: str, doc: _Doc, arrived: float) -> Iterator[Shot]:
        """The shots that this document completes."""
        if name == "descriptor" and doc["uid"] not in self.streams:
            stream = self.streams[doc["uid"]] = Stream(doc, self.profile)
            if stream.role == "dark":
                self._side = {f"dark {source.name}": [] for source in stream.sources} | self._side
        elif name in ("resource", "stream_resource"):
            self.resources[doc["uid"]] = doc
        elif name == "datum":
            self._datums[doc["datum_id"]] = doc
        elif name == "stop":
            self.stop = doc
        elif name == "event":
            yield from self._event(doc, arrived)
        elif name == "stream_datum":
            yield from self._stream_datum(doc, arrived)

    def incomplete(self) -> Iterator[Shot]:
        """The shots that still lack a document, with what they have."""
        for stream in self.streams.values():
            for seq_num in sorted(stream.points):
                yield from self._shots(stream, seq_num, stream.points.pop(seq_num), whole=False)

    def lost(self, descriptor: str, seq_num: int, now: float) -> Iterator[Shot]:
        """Stand-ins for an event of which nothing arrived."""
        return self._shots(self.streams[descriptor], seq_num, _Point(now), whole=False)

    def adopt(self, archived: "RawRun") -> None:
        """Take lost descriptors, darks, masks and calibrations from the run's archive."""
        for uid, stream in archived.streams.items():
            self.streams.setdefault(uid, Stream(stream.descriptor, self.profile))
        self._side = archived._side | {key: value for key, value in self._side.items() if value}

    @property
    def waiting(self) -> bool:
        return any(stream.points for stream in self.streams.values())

    def _event(self, event: _Doc, arrived: float) -> Iterator[Shot]:
        stream = self.streams[event["descriptor"]]
        if stream.role == "calibration":
            self._side = self._side | {"calibration": event["data"]}
        elif stream.sources and stream.needs_event:
            stream.points.setdefault(event["seq_num"], _Point(arrived)).event = event
            yield from self._if_whole(stream, event["seq_num"], arrived)

    def _stream_datum(self, datum: _Doc, arrived: float) -> Iterator[Shot]:
        stream = self.streams[datum["descriptor"]]
        resource = self.resources.get(datum["stream_resource"])
        if not stream.sources or resource is None or resource["data_key"] not in stream.streamed:
            return
        indices = range(datum["indices"]["start"], datum["indices"]["stop"])
        if len(indices) > MOST_FRAMES_AN_EVENT:
            raise InputError(f"a stream datum may hold up to {MOST_FRAMES_AN_EVENT:,} frames")
        first = (datum.get("seq_nums") or {}).get("start") or indices.start + 1
        for seq_num, index in enumerate(indices, first):
            point = stream.points.setdefault(seq_num, _Point(arrived))
            point.streamed[resource["data_key"]] = resource["uid"], index
            yield from self._if_whole(stream, seq_num, arrived)

    def _if_whole(self, stream: Stream, seq_num: int, arrived: float) -> Iterator[Shot]:
        point = stream.points[seq_num]
        point.arrived = arrived
        if (stream.needs_event and not point.event) or stream.streamed - point.streamed.keys():
            return
        for source in stream.sources if point.event else ():
            value = point.event["data"].get(source.name) if point.event else None
            if (
                isinstance(value, str)
                and self._datums.get(value, {}).get("resource") not in self.resources
            ):
                return
        yield from self._shots(stream, seq_num, stream.points.pop(seq_num), whole=True)

    def _shots(self, stream: Stream, seq_num: int, point: _Point, whole: bool) -> Iterator[Shot]:
        event = point.event or {"data": {}, "time": point.arrived, "uid": ""}
        alone = sum(source.kind == "frame" for source in stream.sources) == 1
        names = {source.name for source in stream.sources if source.kind == "frame"}
        data = {key: value for key, value in event["data"].items() if key not in names}
        readings = {k: self._frames(stream, k, point) for k in point.streamed if k not in names}
        for source in stream.sources:
            frames = self._frames(stream, source.name, point) if source.kind == "frame" else [None]
            take = str(point.streamed.get(source.name) or event["uid"]) if whole else ""
            shots = [
                Shot(
                    source, stream.descriptor, seq_num, part, part == len(frames) - 1, take,
                    event["time"], point.arrived,
                    frame, data | {k: v[min(part, len(v) - 1)] for k, v in readings.items()},
                    self._side, alone,
                )
                for part, frame in enumerate(frames)
            ]  # fmt: skip
            if stream.role == "data":
                yield from shots
            elif whole:
                self._side = self._side | {f"{stream.role} {source.name}": shots}

    def _frames(self, stream: Stream, key: str, point: _Point) -> list[Any]:
        """A key's frames: arrays, places on disk, or the one error that says why there are none."""
        value = point.event["data"].get(key) if point.event else None
        try:
            if key in point.streamed:
                uid, index = point.streamed[key]
                shape = declared_shape(stream.descriptor["data_keys"][key])
                each = 1 if len(shape) == 2 else math.prod(shape[:-2] or shape) or 1
                return stream_places(self.resources[uid], index, each)
            if isinstance(value, str) and (datum := self._datums.pop(value, None)):
                if datum["resource"] in self.resources:
                    return datum_places(self.resources[datum["resource"]], datum)
            elif value is not None and not isinstance(value, str):
                array = np.asarray(value)
                stack = array.reshape(-1, *array.shape[-2:]) if array.ndim > 2 else [array]
                return list(stack) or [array]
        except Exception as error:
            return [InputError(f"its documents cannot be used: {describe(error)}")]
        return [InputError("its documents were lost on the way; set [raw] to fetch such frames")]
