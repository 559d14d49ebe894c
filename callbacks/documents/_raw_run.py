"""One raw run's documents, assembled into exposures."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from event_model import Datum, Event, EventDescriptor, RunStart, RunStop, StreamDatum

from ...analysis import InputError, describe
from ...profiles import Profile
from ...storage import files
from ._exposure import DROPPED, Exposure
from ._paths import local_path
from ._sources import DetectorKeys, declared_shape, find_sources, matching

_LOST = "its documents were lost on the way; set [raw] to fetch such frames"
_NO_ROOM = (
    "it was dropped because over 1 GB of frames was waiting for the journal's disk; "
    "free that disk or use a faster one, and reprocess the run"
)


@dataclass
class _Point:
    """What has arrived so far of one seq_num."""

    arrived: float
    event: Event | None = None
    streamed: dict[str, tuple[str, int]] = field(default_factory=dict)
    """The stream resource and the index in it, by data key."""


class RawStream:
    """What a descriptor's events are for, and those of them that are not yet whole."""

    def __init__(self, descriptor: EventDescriptor, profile: Profile) -> None:
        names = profile.metadata
        keys = descriptor["data_keys"]
        roles = {
            names.dark_stream: "dark",
            names.calibration_stream: "calibration",
            names.mask_stream: "mask",
        }
        self.descriptor = descriptor
        self.name = descriptor.get("name", "primary")
        self.role = roles.get(self.name, "data")
        wanted = ("*",) if self.role == "mask" else profile.detector.keys
        ignored = self.role == "data" and matching([self.name], names.ignored_streams)
        self.sources = [] if ignored else find_sources(descriptor, wanted)
        self.frame_keys = {source.name for source in self.sources if source.kind == "frame"}
        streamed = {k for k, about in keys.items() if "STREAM" in (about.get("external") or "")}
        self.needs_event = len(streamed) < len(keys)
        self.streamed = {
            key for key in streamed if key in self.frame_keys or len(declared_shape(keys[key])) < 2
        }
        self.blanks = {
            key: "" if about.get("dtype") == "string" else None
            for key, about in keys.items()
            if about.get("dtype") != "array" and not about.get("shape")
        }
        """Stand in for the readings that an event lacks, so that all rows have the same."""
        self.points: dict[int, _Point] = {}


class RawRun:
    """Takes a run's documents, each after its descriptor or resource, and any of them twice."""

    def __init__(self, start: RunStart, profile: Profile) -> None:
        self.start = start
        self.profile = profile
        self.stop: RunStop | None = None
        self.streams: dict[str, RawStream] = {}
        self.resources: dict[str, Mapping[str, Any]] = {}
        self._datums: dict[str, Datum] = {}
        self._awaited: dict[str, tuple[RawStream, int]] = {}
        """The points whose event has overtaken its datum, by the datum's id."""
        self._side: dict[str, Any] = {}

    def take(self, name: str, doc: Any, arrived: float) -> Iterator[Exposure]:
        """The exposures that this document completes."""
        if name == "descriptor" and doc["uid"] not in self.streams:
            stream = self.streams[doc["uid"]] = RawStream(doc, self.profile)
            if stream.role == "dark":
                self._side = {f"dark {source.name}": [] for source in stream.sources} | self._side
        elif name in ("resource", "stream_resource"):
            self.resources[doc["uid"]] = doc
        elif name == "datum":
            yield from self._datum(doc, arrived)
        elif name == "stop":
            self.stop = doc
        elif name == "event":
            yield from self._event(doc, arrived)
        elif name == "stream_datum":
            yield from self._stream_datum(doc, arrived)

    def incomplete(self) -> Iterator[Exposure]:
        """The exposures that still lack a document, with what they have."""
        for stream in self.streams.values():
            for seq_num in sorted(stream.points):
                yield from self._exposures(stream, seq_num, stream.points.pop(seq_num), whole=False)

    def lost(self, descriptor: str, seq_num: int, now: float) -> Iterator[Exposure]:
        """Stand-ins for an event of which nothing arrived."""
        return self._exposures(self.streams[descriptor], seq_num, _Point(now), whole=False)

    def adopt(self, archived: RawRun) -> None:
        """Take lost descriptors, darks, masks and calibrations from the run's archive."""
        for uid, stream in archived.streams.items():
            self.streams.setdefault(uid, RawStream(stream.descriptor, self.profile))
        self._side = archived._side | {key: value for key, value in self._side.items() if value}

    @property
    def waiting(self) -> bool:
        return any(stream.points for stream in self.streams.values())

    def _datum(self, datum: Datum, arrived: float) -> Iterator[Exposure]:
        self._datums[datum["datum_id"]] = datum
        stream, seq_num = self._awaited.pop(datum["datum_id"], (None, 0))
        if stream and seq_num in stream.points:
            yield from self._if_whole(stream, seq_num, arrived)

    def _event(self, event: Event, arrived: float) -> Iterator[Exposure]:
        stream = self.streams[event["descriptor"]]
        if stream.role == "calibration":
            self._side = self._side | {"calibration": event["data"]}
        elif stream.sources and stream.needs_event:
            stream.points.setdefault(event["seq_num"], _Point(arrived)).event = event
            yield from self._if_whole(stream, event["seq_num"], arrived)

    def _stream_datum(self, datum: StreamDatum, arrived: float) -> Iterator[Exposure]:
        stream = self.streams[datum["descriptor"]]
        resource = self.resources.get(datum["stream_resource"])
        if not stream.sources or resource is None or resource["data_key"] not in stream.streamed:
            return
        indices = range(datum["indices"]["start"], datum["indices"]["stop"])
        if len(indices) > files.MOST_FRAMES_AN_EVENT:
            raise InputError(f"a stream datum may hold up to {files.MOST_FRAMES_AN_EVENT:,} frames")
        first = (datum.get("seq_nums") or {}).get("start") or indices.start + 1
        for seq_num, index in enumerate(indices, first):
            point = stream.points.setdefault(seq_num, _Point(arrived))
            point.streamed[resource["data_key"]] = resource["uid"], index
            yield from self._if_whole(stream, seq_num, arrived)

    def _if_whole(self, stream: RawStream, seq_num: int, arrived: float) -> Iterator[Exposure]:
        point = stream.points[seq_num]
        point.arrived = arrived
        if (stream.needs_event and not point.event) or stream.streamed - point.streamed.keys():
            return
        for key in stream.frame_keys:
            value = point.event["data"].get(key) if point.event else None
            if isinstance(value, str) and value != DROPPED and not self._resource_of(value):
                self._awaited[value] = stream, seq_num
                return
        yield from self._exposures(stream, seq_num, stream.points.pop(seq_num), whole=True)

    def _resource_of(self, datum_id: str) -> Mapping[str, Any] | None:
        datum = self._datums.get(datum_id)
        return self.resources.get(datum["resource"]) if datum else None

    def _exposures(
        self, stream: RawStream, seq_num: int, point: _Point, whole: bool
    ) -> Iterator[Exposure]:
        event: Mapping[str, Any] = point.event or {"data": {}, "time": point.arrived, "uid": ""}
        data = stream.blanks | event["data"]
        data = {key: value for key, value in data.items() if key not in stream.frame_keys}
        streamed = {
            key: self._frames(stream, key, point)[0]
            for key in point.streamed
            if key not in stream.frame_keys
        }
        for source in stream.sources:
            frames, resource = self._contents(stream, source, point)
            # A dark or a mask may rightly be an earlier run's file.
            resource = resource if stream.role == "data" else None
            exposures = [
                Exposure(
                    source=source,
                    descriptor=stream.descriptor,
                    seq_num=seq_num,
                    part=part,
                    last=part == len(frames) - 1,
                    take=str(point.streamed.get(source.name) or event["uid"]) if whole else "",
                    event_uid=event["uid"],
                    time=event["time"],
                    arrived=point.arrived,
                    frame=frame,
                    resource=resource,
                    data=data | {k: v[min(part, len(v) - 1)] for k, v in streamed.items()},
                    side=self._side,
                    alone=len(stream.frame_keys) == 1,
                )
                for part, frame in enumerate(frames)
            ]
            if stream.role == "data":
                yield from exposures
            elif whole:
                self._side = self._side | {f"{stream.role} {source.name}": exposures}

    def _contents(
        self, stream: RawStream, source: DetectorKeys, point: _Point
    ) -> tuple[list[Any], Mapping[str, Any] | None]:
        """A source's frames and their resource. A curve has None for a frame, or an error."""
        if point.event is None and not point.streamed:
            return [InputError(_LOST)], None
        data = point.event["data"] if point.event else {}
        values = (data.get(key) for key in source.keys.values())
        if any(isinstance(value, str) and value == DROPPED for value in values):
            return [InputError(_NO_ROOM)], None
        if source.kind != "frame":
            return [None], None
        return self._frames(stream, source.name, point)

    def _frames(
        self, stream: RawStream, key: str, point: _Point
    ) -> tuple[list[Any], Mapping[str, Any] | None]:
        """A key's arrays, or addresses and their resource, or one error that says why neither."""
        value = point.event["data"].get(key) if point.event else None
        try:
            shape = declared_shape(stream.descriptor["data_keys"][key])
            each = 1 if len(shape) == 2 else max(math.prod(shape[:-2] or shape), 1)
            if key in point.streamed:
                uid, index = point.streamed[key]
                return files.stream_frames(self.resources[uid], index, each), self.resources[uid]
            if isinstance(value, str) and (resource := self._resource_of(value)):
                locate = partial(local_path, settings=self.profile.detector)
                return files.datum_frames(resource, self._datums.pop(value), each, locate), resource
            if value is not None and not isinstance(value, str):
                array = np.asarray(value)
                stack = array.reshape(-1, *array.shape[-2:]) if array.ndim > 2 else [array]
                return list(stack) or [array], None
        except Exception as error:
            return [InputError(f"its documents cannot be used: {describe(error)}")], None
        return [InputError(_LOST)], None
