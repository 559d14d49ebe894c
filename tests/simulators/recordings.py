"""Runs in each style that detectors write, and a plain reader of what they hold."""

import os
from contextlib import closing, contextmanager
from pathlib import Path

import bluesky.plan_stubs as bps
import bluesky.plans as bp
import bluesky.preprocessors as bpp
import event_model
import h5py
import numpy as np
import pytest
from area_detector_handlers import handlers
from bluesky import RunEngine
from bluesky_tiled_plugins import TiledWriter
from phasewatch import simulators as sim
from tiled.client import from_uri
from tiled.server import SimpleTiledServer

STYLES = ["inline", "tiff", "tiff-stacks", "hdf5", "hdf5-two-files", "async", "fly"]
STYLES += ["tiff-two-series", "hdf5-single"]
HANDLERS = {
    "AD_TIFF": handlers.AreaDetectorTiffHandler,
    "AD_HDF5": handlers.AreaDetectorHDF5Handler,
    "AD_HDF5_SINGLE": handlers.AreaDetectorHDF5SingleHandler,
}


def documents(plan, **metadata):
    """What a plan emits, checked against the event model."""
    found = []
    RunEngine(context_managers=[])(plan, lambda name, doc: found.append((name, doc)), **metadata)
    for name, doc in found:
        event_model.schema_validators[event_model.DocumentNames[name]].validate(doc)
    return found


def named(docs, wanted):
    return [doc for name, doc in docs if name == wanted]


def ring(q):
    return 50 + 2000 * np.exp(-0.5 * ((q - 3.0) / 0.1) ** 2)


def record(style, folder, size=16, **metadata):
    """A dark, then four points of a temperature scan."""
    shutter, furnace, panel = sim.Shutter(), sim.TemperatureController(), sim.flat_panel(size)
    if style in ("async", "fly"):
        core = pytest.importorskip("ophyd_async.core")
        detector = sim.AsyncAreaDetector(ring, panel, folder=folder, exposure=2.0)
    else:
        detector = sim.AreaDetector(
            ring,
            panel,
            folder=None if style == "inline" else folder,
            format=style if style == "hdf5-single" else "hdf5" if "hdf5" in style else "tiff",
            frames_per_event=2 if style in ("tiff-stacks", "hdf5-two-files") else 1,
            shutter=shutter,
            exposure=2.0,
        )

    def fly():
        yield from bps.prepare(detector, core.TriggerInfo(number_of_events=4), wait=True)
        yield from bps.declare_stream(detector, name="primary", collect=True)
        yield from bps.kickoff(detector, wait=True)
        yield from bps.collect_while_completing([detector], [detector], flush_period=0.05)

    def each(detectors, step, pos_cache):
        if "-two-" in style and step[furnace] == 600:
            yield from bps.unstage(detector)
            yield from bps.stage(detector)
        yield from bps.one_nd_step(detectors, step, pos_cache)

    plan = bp.scan([detector], furnace, 300, 600, 4, per_step=each)
    if style == "fly":
        plan = bpp.stage_wrapper(bpp.run_wrapper(fly()), [detector])
    elif style != "async":
        plan = sim.with_dark(plan, detector, shutter)
    return documents(plan, **metadata)


@contextmanager
def facility_tiled(tmp_path_factory):
    """A client of a server that may read the detectors' files, as a facility's may."""
    with SimpleTiledServer(
        tmp_path_factory.mktemp("facility"),
        api_key=os.environ.get("TILED_API_KEY"),
        readable_storage=[tmp_path_factory.getbasetemp()],
    ) as server:
        client = from_uri(server.uri)
        with closing(client.context):
            yield client


def store(client, docs, **options):
    writer = TiledWriter(client, **options)
    for name, doc in docs:
        writer(name, doc)
    return client[docs[0][1]["uid"]]


def contents(docs):
    """{stream: {key: values}}, with frames read from their files by area-detector-handlers."""
    known, streams = {}, {}
    for name, doc in docs:
        if name in ("event_page", "datum_page"):
            items = list(getattr(event_model, f"unpack_{name}")(doc))
        else:
            items = [doc]
        for item in items:
            known[item.get("datum_id") or item["uid"]] = item
            if name == "descriptor":
                settings = [c["data"] for c in item["configuration"].values()]
                exposure = [v for data in settings for k, v in data.items() if "acquire_time" in k]
                streams.setdefault(item["name"], {"exposure": exposure})
            if "descriptor" not in item:
                continue
            stream = streams[known[item["descriptor"]]["name"]]
            if name == "stream_datum":
                resource = known[item["stream_resource"]]
                with h5py.File(resource["uri"].removeprefix("file://localhost")) as file:
                    rows = slice(item["indices"]["start"], item["indices"]["stop"])
                    frames = file[resource["parameters"]["dataset"]][rows]
                stream.setdefault(resource["data_key"], []).extend(frames.tolist())
            for key, value in item.get("data", {}).items():
                if isinstance(value, str) and value in known:
                    value = _frames(known[known[value]["resource"]], **known[value]["datum_kwargs"])
                stream.setdefault(key, []).append(np.squeeze(value).tolist())
    return streams


def _frames(resource, point_number):
    handler = HANDLERS[resource["spec"]]
    options = {k: v for k, v in resource["resource_kwargs"].items() if k != "dataset"}
    path = str(Path(resource["root"], resource["resource_path"]))
    with closing(handler(path, **options)) as read:
        return np.asarray(read(point_number))
