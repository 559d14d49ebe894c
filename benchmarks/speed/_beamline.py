"""A detector's files and documents, and a Tiled server to store their results in."""

import os
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import event_model
import tifffile
from phasewatch import simulators as sim
from phasewatch.analysis.reduction import geometry_record
from phasewatch.storage import Store

PIXELS = 2048
GEOMETRY = sim.flat_panel(PIXELS, 20.0)
_IMAGE = {"source": "", "dtype": "array", "shape": [PIXELS, PIXELS]}


@contextmanager
def tiled():
    """A scratch folder, and the Store of a server on it."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name,
        closing(Store(Path(name, "tiled"))) as server,
    ):
        os.environ["TILED_API_KEY"] = server.address()[1]
        yield Path(name), server


class Beamline:
    """Exposes `sample`, and writes each frame to a TIFF file of its own."""

    def __init__(self, folder):
        self.sample = None
        self.folder = folder
        self._camera = sim.AreaDetector(lambda q: self.sample(q), GEOMETRY).camera
        self.dark = self._camera.expose(1.0, flux=0)
        self._count = 0

    def expose(self):
        self._count += 1
        path = self.folder / f"{self._count}.tiff"
        tifffile.imwrite(path, self._camera.expose(1.0))
        return path

    def send(self, callback, paths, period=0.0, **metadata):
        """Emit a run of these files, one every `period` seconds, and give its uid."""
        calibration = {"calibration_md": geometry_record(GEOMETRY)}
        scan = event_model.compose_run(metadata=calibration | metadata)
        callback("start", scan.start_doc)
        darks = scan.compose_descriptor(name="dark", data_keys={"image": _IMAGE})
        callback("descriptor", darks.descriptor_doc)
        callback("event", darks.compose_event({"image": self.dark}, {"image": 0}, validate=False))
        stream = scan.compose_descriptor("primary", {"image": _IMAGE | {"external": "FILESTORE:"}})
        callback("descriptor", stream.descriptor_doc)
        began = time.perf_counter()
        for number, path in enumerate(paths):
            if period:
                time.sleep(max(0, began + number * period - time.perf_counter()))
            resource = scan.compose_resource("IMAGE_FILE", "/", str(path)[1:], {}, validate=False)
            callback("resource", resource.resource_doc)
            callback("datum", datum := resource.compose_datum({}, validate=False))
            data = {"image": datum["datum_id"]}
            callback("event", stream.compose_event(data, {"image": 0}, validate=False))
        callback("stop", scan.compose_stop())
        return scan.start_doc["uid"]
