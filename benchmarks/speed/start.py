"""What is paid once: for each run, and after an install."""

import os
import sys
import time

from phasewatch import simulators as sim
from phasewatch.callbacks import LiveAnalysis
from phasewatch.profiles import load_profile
from phasewatch.storage import results_of

from benchmarks.speed._beamline import GEOMETRY, Beamline, tiled
from benchmarks.speed._timing import PHASEWATCH, Row, phasewatch, run

RUNS = 10
# From Python's start to the first frame's phases, with Tiled starting meanwhile.
_FIRST_RESULT = """
import os, sys, event_model
from phasewatch.callbacks import LiveAnalysis
from phasewatch.profiles import load_profile
frame, poni, folder = sys.argv[1:]
profile = load_profile("powder", store={"folder": folder}, detector={"poni": poni})
analysis = LiveAnalysis(profile, table=False)
scan = event_model.compose_run(metadata={"sample_composition": "MnCO3Si"})
key = {"source": "", "dtype": "array", "shape": [2048, 2048], "external": "FILESTORE:"}
stream = scan.compose_descriptor("primary", {"image": key})
resource = scan.compose_resource("IMAGE_FILE", "/", frame[1:], {})
datum = resource.compose_datum({})
analysis("start", scan.start_doc)
analysis("descriptor", stream.descriptor_doc)
analysis("resource", resource.resource_doc)
analysis("datum", datum)
analysis("event", stream.compose_event({"image": datum["datum_id"]}, {"image": 0}, validate=False))
os._exit(0 if analysis.last_result().result().phases.phases else 1)
"""


def one_frame_runs(beamline, frame, store):
    """Seconds from a run's only result until all of the run is in Tiled."""
    made = []
    times = []
    with LiveAnalysis(load_profile("powder", store=store), table=False) as analysis:
        analysis.subscribe(lambda _: made.append(time.perf_counter()))
        for _ in range(1 + RUNS):
            uid = beamline.send(analysis, [frame], sample_composition="MnCO3Si")
            analysis.drain()
            times.append(time.perf_counter() - made[-1])
        assert results_of(analysis.client, uid)[0]["primary"].read().status.item() == "ok"
    return sum(times[1:]) / RUNS


def first_results(frame, folder):
    GEOMETRY.save(str(poni := folder / "geometry.poni"))
    caches = [f"{name}={folder / name}" for name in ("NUMBA_CACHE_DIR", "PHASEWATCH_CACHE")]
    command = "env", *caches, sys.executable, "-P", "-c", _FIRST_RESULT, frame, poni
    seconds, memory = run("env", *caches, PHASEWATCH, "compile")
    yield Row("`compile`, which ends an install", seconds, memory=memory)
    seconds, memory = run(*command, folder / "first")
    yield Row("the first result after that", seconds, "allowed", 10, 1, memory)
    seconds, memory = run(*command, folder / "second")
    yield Row("… of a later start", seconds, memory=memory)


def rows():
    with tiled() as (folder, server):
        beamline = Beamline(folder)
        beamline.sample = sim.ReactingPowder(sim.TemperatureController())
        frame = beamline.expose()
        os.sync()
        seconds = one_frame_runs(beamline, frame, {"url": server.address()[0], "folder": folder})
        yield Row("a one-frame run, from its result to Tiled", seconds, "allowed", 0.3, 1)
        yield from first_results(frame, folder)
    theirs, _ = run(sys.executable, "-c", "import pyFAI.integrator.azimuthal", repeats=5)
    ours, memory = phasewatch("--help", repeats=5)
    yield Row("`--help`", ours, "importing pyFAI's integrator", theirs, 3, memory)
