"""An Eiger 16M's bitshuffle-LZ4 frames, from their file, beside h5py and pyFAI."""

import sys
import tempfile
from pathlib import Path

import event_model
import h5py
import hdf5plugin
import numpy as np
from phasewatch.callbacks import LiveAnalysis
from phasewatch.profiles import load_profile

from benchmarks.speed._scenes import scene
from benchmarks.speed._timing import Row, best_of, phasewatch, run

FRAMES = 50
BINS = 3000
PEER = "h5py and pyFAI's fastest, alone"
SCRIPT = f"""
import h5py, hdf5plugin, pyFAI
ai = pyFAI.load("a.poni")
for frame in h5py.File("a.h5")["entry/data/data"]:
    ai.integrate1d(frame, {BINS}, unit="q_A^-1", method=("bbox", "csc", "cython"), filename="a.xy")
"""


def write(path, frame):
    with h5py.File(path, "w") as file:
        shape, options = frame.shape, hdf5plugin.Bitshuffle()
        data = file.create_dataset(
            "entry/data/data", (FRAMES, *shape), frame.dtype, chunks=(1, *shape), **options
        )
        data[0] = frame
        _, chunk = data.id.read_direct_chunk((0, 0, 0))
        for number in range(1, FRAMES):
            data.id.write_direct_chunk((number, 0, 0), chunk)


def through(analysis, path):
    scan = event_model.compose_run()
    link = path.with_stem(scan.start_doc["uid"])  # or it would be taken for the last run's file
    link.hardlink_to(path)
    key = {"source": "", "dtype": "array", "shape": [0, 0], "external": "FILESTORE:"}
    stream = scan.compose_descriptor("primary", {"image": key})
    resource = scan.compose_resource("AD_HDF5", "/", str(link)[1:], {})
    analysis("start", scan.start_doc)
    analysis("descriptor", stream.descriptor_doc)
    analysis("resource", resource.resource_doc)
    for number in range(FRAMES):
        analysis("datum", datum := resource.compose_datum({"point_number": number}))
        analysis("event", stream.compose_event({"image": datum["datum_id"]}, {"image": 0}))
    analysis("stop", scan.compose_stop())
    analysis.drain()
    assert not analysis.progress().unusable


def rows():
    ai, frame = scene("Eiger16M", np.uint32)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder / "a.h5", frame)
        ai.save(folder / "a.poni")
        tables = {"detector": {"poni": folder / "a.poni"}, "integration": {"bins": BINS}}
        profile = load_profile("powder", store={"folder": folder}, pdf=False, **tables)
        with LiveAnalysis(profile, table=False) as analysis:
            ours = best_of(lambda: through(analysis, folder / "a.h5"), 1) / FRAMES
        with h5py.File(folder / "a.h5") as file:
            data, options = file["entry/data/data"], {"method": ("bbox", "csc", "cython")}
            theirs = best_of(lambda: ai.integrate1d(data[1], BINS, **options))
        yield Row("file to Tiled with the phase fit, a frame", ours, PEER, theirs, 6)

        integrate = "integrate", "a.h5", "--poni", "a.poni", "--bins", BINS, "-o", "out"
        seconds, memory = phasewatch(*integrate, cwd=folder, repeats=2)
        theirs, _ = run(sys.executable, "-c", SCRIPT, cwd=folder)
        yield Row(f"`integrate`, {FRAMES} frames", seconds, PEER, theirs, 6, memory)
