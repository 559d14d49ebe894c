"""An archived run, measured again: its readings come from devices, under a real RunEngine."""

import time
from collections.abc import Callable, Iterable

import bluesky.plan_stubs as bps
import bluesky.preprocessors as bpp
from bluesky.utils import MsgGenerator

from ._recording import Document, RecordedStream, Recording


def play(
    documents: Iterable[tuple[str, Document]],
    callback: Callable[[str, Document], None] | None = None,
    *,
    speed: float | None = None,
) -> MsgGenerator[str]:
    """A plan that repeats one recorded run, whose uid becomes the new run's `replay_of`.

    Every stream, reading and configuration is repeated, and external files are referred to where
    they lie. `speed` is 1 for the recorded pace, 10 for ten times that, and None for flat out.
    `callback` gets the new documents with the recorded times, so that a dark is as old as it was.
    """
    documents = iter(documents)
    _, start = next(documents)
    recorded_time = start["time"]

    def measure() -> MsgGenerator[None]:
        nonlocal recorded_time
        declared: dict[str, RecordedStream] = {}
        offset = None
        for stream, event in Recording().events(documents):
            yield from bps.checkpoint()
            recorded_time = event["time"]
            if speed:
                offset = time.monotonic() - recorded_time / speed if offset is None else offset
                if (wait := offset + recorded_time / speed - time.monotonic()) > 0:
                    yield from bps.sleep(wait)
            if declared.get(stream.name) is not stream:
                declared[stream.name] = stream
                yield from bps.declare_stream(*stream.devices, name=stream.name)
            yield from bps.create(stream.name)
            for device in stream.devices:
                device.event = event
                yield from bps.read(device)
            yield from bps.save()

    def backdate(name: str, doc: Document) -> None:
        if callback:
            callback(name, {**doc, "time": recorded_time} if "time" in doc else doc)

    kept = {key: value for key, value in start.items() if key not in ("uid", "time")}
    plan = bpp.run_wrapper(measure(), md={**kept, "replay_of": start["uid"]})
    return (yield from bpp.subs_wrapper(plan, backdate))
