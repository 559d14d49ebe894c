"""Raw runs written document by document, as beamlines write them, and their stored results."""

import json
import uuid

import event_model
import numpy as np
import pandas as pd
from phasewatch.analysis.reduction import geometry_record
from phasewatch.simulators import flat_panel
from phasewatch.storage import results_of

SIZE = 64
PANEL = flat_panel(SIZE)
CALIBRATION = geometry_record(PANEL)
ONLY_PATTERNS = {"pdf": False, "phases": False, "changes": False}
_Q = PANEL.center_array((SIZE, SIZE), "q_A^-1")


def frame(level=1000, dark=0, at=3.0):
    """One ring on a floor of `level` counts, so that a row shows which frame it came from."""
    ring = 3000 * np.exp(-0.5 * ((_Q - at) / 0.2) ** 2)
    return np.round((level + ring) * PANEL.solidAngleArray((SIZE, SIZE)) + dark).astype(np.uint16)


class Run:
    """Sends documents to a callback as they are made, and keeps them."""

    def __init__(self, callback=None, time=None, **metadata):
        metadata.setdefault("calibration_md", CALIBRATION)
        self.bundle = event_model.compose_run(time=time, metadata=metadata)
        self.uid, self.docs, self.callback, self.streams = (
            self.bundle.start_doc["uid"],
            [],
            callback,
            {},
        )
        self.emit("start", self.bundle.start_doc)

    def emit(self, name, doc):
        self.docs.append((name, doc))
        if self.callback:
            self.callback(name, doc)

    def describe(self, stream, data, exposure=1.0, external=None):
        keys = {}
        for key, value in data.items():
            shape = [SIZE, SIZE, 0] if external and "image" in key else list(np.shape(value))
            kind = "array" if shape else "string" if isinstance(value, str) else "number"
            keys[key] = {
                "source": "",
                "dtype": kind,
                "shape": shape,
                "object_name": key.split("_")[0],
            }
            keys[key] |= {"external": external} if external and "image" in key else {}
        settings = {
            key["object_name"]: {
                "data": {"cam_acquire_time": exposure},
                "timestamps": {},
                "data_keys": {},
            }
            for key in keys.values()
        }
        self.streams[stream] = event_model.compose_descriptor(
            start=self.bundle.start_doc, streams={}, name=stream, data_keys=keys,
            configuration=settings,
            event_counters=self.bundle.compose_stop.event_counters, validate=False,
        )  # fmt: skip
        self.emit("descriptor", self.streams[stream].descriptor_doc)

    def event(self, stream="primary", exposure=1.0, external=None, seq_num=None, **data):
        if stream not in self.streams:
            self.describe(stream, data, exposure, external)
        stamps = dict.fromkeys(data, 0.0)
        self.emit(
            "event", self.streams[stream].compose_event(data, stamps, seq_num, validate=False)
        )
        return self

    def file(self, path, spec="IMAGE_FILE", options=None, datum=None, **readings):
        resource = self.bundle.compose_resource(
            spec=spec, root="/", resource_path=str(path).lstrip("/"), resource_kwargs=options or {}
        )
        made = resource.compose_datum(datum_kwargs=datum or {})
        self.emit("resource", resource.resource_doc)
        self.emit("datum", made)
        return self.event(external="FILESTORE:", pe1_image=made["datum_id"], **readings)

    def stop(self, **outcome):
        self.emit("stop", self.bundle.compose_stop(**outcome))
        return self


def scan(callback, levels, **metadata):
    run = Run(callback, **metadata)
    for level in levels:
        run.event(pe1_image=frame(level), motor=float(level))
    return run.stop()


def send(callback, docs):
    for name, doc in docs:
        callback(name, doc)


def rows(client, raw_uid, detector=None):
    """The primary table as a plain client reads it, with each pattern's floor as `level`."""
    (run,) = [r for r in results_of(client, raw_uid) if detector in (None, r.start["detector"])]
    stream = run["primary"].base
    table = stream["internal"].read()
    if "intensity" in stream:
        q, intensity = stream["q"].read()[: len(table)], stream["intensity"].read()[: len(table)]
        floors = pd.DataFrame(np.where((q > 4.5) & (q < 5.5), intensity, np.nan)).mean(axis=1)
        table["level"] = floors.round()
        table["peak"] = [
            q_[np.argmax(np.nan_to_num(i))] for q_, i in zip(q, intensity, strict=True)
        ]
    return table


def stored(analysis, run, detector=None):
    analysis.drain(60)
    return rows(analysis.client, getattr(run, "uid", run), detector)


def settings_of(analysis, run):
    analysis.drain(60)
    (results,) = results_of(analysis.client, run.uid)
    return [json.loads(text) for text in results["settings"].base["internal"].read()["data"]]


def new_uid():
    return str(uuid.uuid4())
