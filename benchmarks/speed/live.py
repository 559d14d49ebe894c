"""The whole chain on 2048² TIFF frames, from file to Tiled, and the callback's cost."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import event_model
import numpy as np
import psutil
import tifffile
from bluesky import RunEngine
from bluesky.plans import count
from phasewatch import simulators as sim
from phasewatch.analysis.reduction import geometry_record
from phasewatch.callbacks import LiveAnalysis
from phasewatch.profiles import load_profile
from phasewatch.storage import Store, pack, results_of

from benchmarks.speed._timing import PHASEWATCH, Row, best_of, phasewatch, run

FRAMES = 1000
GEOMETRY = sim.flat_panel(2048, 20.0)
CHAINS = {
    "the phase fit": ("powder", {"pdf": False}, 5),
    "the cluster fit": ("solution", {"phases": False}, 5),
    "both fits": ("solution", {}, 4),
}


class Frames:
    """Sixteen frames along a temperature ramp, a dark and a solvent, to serve back and forth."""

    def __init__(self, folder, kind):
        furnace, self.kind = sim.TemperatureController(), kind
        sample = {"powder": sim.ReactingPowder, "solution": sim.ChangingSolution}[kind](furnace)
        camera = sim.AreaDetector(sample, GEOMETRY).camera
        self.dark = camera.expose(1.0, flux=0)
        self.paths = [folder / f"{kind}-{number}.tiff" for number in range(16)]
        for number, path in enumerate(self.paths):
            furnace.set(300 + number).wait()
            tifffile.imwrite(path, camera.expose(1.0))
        self.metadata = {"calibration_md": geometry_record(GEOMETRY)}
        self.blank = None
        if kind == "solution":
            water = sim.ChangingSolution(furnace, concentration=0)
            self.blank = sim.AreaDetector(water, GEOMETRY).camera.expose(1.0)
            self.metadata |= {"sample_composition": "W12O40", "bkgd_sample_name": "water"}

    def series(self, frames):
        there_and_back = self.paths + self.paths[::-1]
        return [there_and_back[number % 32] for number in range(frames)]

    def send(self, callback, paths, period=0.0, **metadata):
        """Emit a run's documents as a detector would, and give its uid."""
        scan = event_model.compose_run(metadata=self.metadata | metadata)
        callback("start", scan.start_doc)
        key = {"source": "", "dtype": "array", "shape": [2048, 2048]}
        inline = [("dark", self.dark)] + ([] if paths else [("primary", self.blank)])
        for name, image in inline:
            stream = scan.compose_descriptor(name=name, data_keys={"image": key})
            callback("descriptor", stream.descriptor_doc)
            callback("event", stream.compose_event({"image": image}, {"image": 0}, validate=False))
        if paths:
            stream = scan.compose_descriptor("primary", {"image": key | {"external": "FILESTORE:"}})
            callback("descriptor", stream.descriptor_doc)
        resources = {}
        for path in dict.fromkeys(paths):
            resources[path] = scan.compose_resource("IMAGE_FILE", "/", str(path)[1:], {})
            callback("resource", resources[path].resource_doc)
        began = time.perf_counter()
        for number, path in enumerate(paths):
            if period:
                time.sleep(max(0, began + number * period - time.perf_counter()))
            callback("datum", datum := resources[path].compose_datum({}, validate=False))
            data = {"image": datum["datum_id"]}
            callback("event", stream.compose_event(data, {"image": 0}, validate=False))
        callback("stop", scan.compose_stop())
        return scan.start_doc["uid"]


@contextmanager
def warmed(frames, store, tables):
    profile = load_profile(frames.kind, store=store, integration={"bins": 1500}, **tables)
    with LiveAnalysis(profile, table=False) as analysis:
        if frames.blank is not None:
            frames.send(analysis, [], sample_name="water", bkgd_sample_name=None)
        through(analysis, frames, 40)
        yield analysis


def through(analysis, frames, number, period=0.0):
    """Seconds a frame until all are in Tiled, and each one's seconds to its result."""
    delays, began = [], time.perf_counter()
    stop = analysis.subscribe(lambda result: delays.append(time.time() - result.time))
    uid = frames.send(analysis, frames.series(number), period)
    analysis.drain()
    seconds = time.perf_counter() - began
    stop()
    assert_stored(analysis.client, uid, number)
    return seconds / number, delays


def assert_stored(client, uid, number):
    table = results_of(client, uid)[0]["primary"].base["internal"].read()
    assert (table.status == "ok").sum() == number, set(table.reason)
    assert (table.rwp.notna() | table.rw.notna()).all(), set(table.reason)


def resident(pid=None):
    return psutil.Process(pid).memory_info().rss / 1e6


def callback_cost(analysis, folder):
    detector = sim.FrameDetector([np.zeros((64, 64), np.uint16)], folder=folder)
    engine, spent = RunEngine(context_managers=[]), []

    def timed(name, doc):
        began = time.perf_counter()
        analysis(name, doc)
        spent.append(time.perf_counter() - began)

    own = best_of(lambda: engine(count([detector], 500)), 3) / 500
    engine(count([detector], 500), timed, calibration_md=geometry_record(sim.flat_panel(64)))
    analysis.drain()
    return Row("the callback, an event", sum(spent) / 500, "the RunEngine's own", own, 10)


def listened(frames, folder, url, client):
    import zmq

    (folder / "listen.toml").write_text(
        f'extends = "powder"\npdf = false\nstore.url = "{url}"\ndetector.data_roots = "."\n'
        "integration.bins = 1500\n"
    )
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.set_hwm(0)
        port = socket.bind_to_random_port("tcp://127.0.0.1")
        with (folder / "listen.toml").open("a") as profile:
            profile.write(f'listen.zmq.address = "127.0.0.1:{port}"')
        command = [PHASEWATCH, "listen", folder / "listen.toml"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as listener:
            socket.recv()  # its subscription

            def publish(name, doc):
                socket.send(b" ".join([b"", name.encode(), pack(doc)]))

            found = {}
            for number in (40, FRAMES, 10 * FRAMES):
                began, uid = time.time(), frames.send(publish, frames.series(number))
                while not any(each.metadata.get("stop") for each in results_of(client, uid)):
                    time.sleep(0.25)
                found[number] = (time.time() - began) / number, resident(listener.pid)
            listener.terminate()
    assert_stored(client, uid, 10 * FRAMES)
    return found[FRAMES], found[10 * FRAMES]


def rows():
    with tempfile.TemporaryDirectory() as name, closing(Store(Path(name, "tiled"))) as server:
        folder, (url, key) = Path(name), server.address()
        os.environ["TILED_API_KEY"] = key
        store = {"url": url, "folder": folder}
        series = {kind: Frames(folder, kind) for kind in ("powder", "solution")}
        powder, ours = series["powder"], {}

        with warmed(powder, store, {"pdf": False}) as analysis:
            usual, before = through(analysis, powder, FRAMES)[0], resident()
            longer, _ = through(analysis, powder, 10 * FRAMES)
            memory = f"memory {before:.0f} MB before, {resident():.0f} MB after"
            yield Row(f"a frame of 10,000 ({memory})", longer, "a frame of 1,000", usual, 10 / 11)
            yield callback_cost(analysis, folder)
        for chain, (kind, tables, _) in CHAINS.items():
            with warmed(series[kind], store, tables) as analysis:
                seconds, _ = through(analysis, series[kind], FRAMES)
                ours[chain] = seconds, through(analysis, series[kind], 500, 2 * seconds)[1]
        service = listened(powder, folder, url, server.client)

        from benchmarks.speed._plain_chain import PlainChain  # last, so that memory above is ours

        plain = PlainChain(GEOMETRY, powder.dark, server.client)
        plain.tune(powder.paths[0])
        plain.run(powder.series(5))
        each, whole = plain.run(powder.series(300))
        for chain, (seconds, delays) in ours.items():
            yield Row(
                f"file to Tiled with {chain}, a frame",
                seconds,
                "the plain chain",
                whole / 300,
                CHAINS[chain][2],
            )
            late = np.percentile(delays, 99)
            yield Row(
                "… to its result at half that rate, 99th percentile",
                late,
                "its median",
                np.median(each),
                1,
            )
        (seconds, memory), (longer, more_memory) = service
        what = "`listen` on 0MQ with the phase fit, a frame"
        yield Row(what, seconds, "the plain chain", whole / 300, 5, memory)
        yield Row("… of 10,000", longer, "a frame of 1,000", seconds, 10 / 11, more_memory)

    theirs, _ = run(sys.executable, "-c", "import pyFAI.integrator.azimuthal", repeats=5)
    ours, memory = phasewatch("--help", repeats=5)
    yield Row("`--help`", ours, "importing pyFAI's integrator", theirs, 3, memory)
