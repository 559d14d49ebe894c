"""From 2048² TIFF files to Tiled, with the default library. No frame is like the one before."""

import os
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
from bluesky import RunEngine
from bluesky.plans import count
from phasewatch import simulators as sim
from phasewatch.analysis.phases import simulate_pattern
from phasewatch.analysis.reduction import geometry_record
from phasewatch.callbacks import LiveAnalysis
from phasewatch.profiles import load_profile
from phasewatch.storage import results_of

from benchmarks.speed._beamline import GEOMETRY, Beamline, tiled
from benchmarks.speed._plain_chain import BINS, PlainChain
from benchmarks.speed._timing import Row, best_of

FRAMES = 300
CHANGER_PHASES = ["Li2CO3", "TiO2_anatase", "Li2TiO3", "MnCO3", "MnO2", "Mn2O3", "Al2O3"]
LONGEST_PACED_RUN = 12.0  # seconds


def heated(sample, start, stop):
    """The sample at a point of its ramp, from 0 to 1."""

    def at(progress):
        sample.furnace.set(start + progress * (stop - start)).wait()
        return sample

    return at


def next_sample(random, _):
    """One to three phases, with a strain and a width of their own."""
    names = random.choice(CHANGER_PHASES, random.integers(1, 4), replace=False).tolist()
    weights = dict(zip(names, random.dirichlet([4] * len(names)), strict=True))
    options = {"fwhm": random.uniform(0.025, 0.05), "strain": random.uniform(-0.002, 0.002)}
    return lambda q: 800 * simulate_pattern(q, weights, wavelength=0.2, **options) + 60


@dataclass
class Experiment:
    name: str
    sample_at: Callable
    composition: str
    profile: str
    tables: dict
    target: float
    frames: int = FRAMES
    solvent: Callable | None = None


def experiments():
    furnace = sim.TemperatureController()
    yield Experiment(
        "clusters that react and then crystallise, both fits",
        heated(sim.ChangingSolution(furnace, crystal="WO3 P6/mmm"), 320, 470),
        "W12O42",
        "solution",
        {"crystals": False, "traces": False},
        target=8,
        solvent=sim.ChangingSolution(furnace, concentration=0),
    )
    yield Experiment(
        "a powder through two reactions, the phase fit and G(r)",
        heated(sim.ReactingPowder(furnace), 450, 950),
        "MnCO3Si",
        "powder",
        {},
        target=8,
    )
    yield Experiment(
        "a sample changer of Li, Ti, Mn and Al, the phase fit and G(r)",
        partial(next_sample, np.random.default_rng(0)),
        "LiTiMnAlCO",
        "powder",
        {},
        target=2,
        frames=100,
    )


@contextmanager
def files_of(beamline, experiment):
    paths = []
    for progress in np.linspace(0, 1, experiment.frames):
        beamline.sample = experiment.sample_at(progress)
        paths.append(beamline.expose())
    os.sync()  # Or the disk would take a core from whoever comes first.
    yield paths
    for path in paths:
        path.unlink()


def through(analysis, send, paths, period=0.0):
    """Seconds a frame until all are in Tiled, and each one's seconds to its result."""
    delays = []
    stop = analysis.subscribe(lambda result: delays.append(time.time() - result.time))
    began = time.perf_counter()
    uid = send(analysis, paths, period)
    analysis.drain()
    seconds = time.perf_counter() - began
    stop()
    table = results_of(analysis.client, uid)[0]["primary"].base["internal"].read()
    assert (table.status == "ok").sum() == len(paths), set(table.reason)
    assert table.rwp.notna().all(), set(table.reason)
    assert not analysis.profile.clusters or table.rw.notna().all(), set(table.reason)
    return seconds / len(paths), delays


def compared(experiment, beamline, plain, store):
    tables = {"integration": {"bins": BINS}, "phases": {"model": "inorganic"}, **experiment.tables}
    profile = load_profile(experiment.profile, store=store, **tables)
    send = partial(beamline.send, sample_composition=experiment.composition)
    with files_of(beamline, experiment) as paths, LiveAnalysis(profile, table=False) as analysis:
        if experiment.solvent:
            beamline.sample = experiment.solvent
            beamline.send(analysis, [beamline.expose()], sample_name="solvent")
            send = partial(send, bkgd_sample_name="solvent")
        through(analysis, send, paths[:: len(paths) // 8])  # Loads the kernels.
        seconds, _ = through(analysis, send, paths)
        paced = paths[:: int(np.ceil(2 * seconds * len(paths) / LONGEST_PACED_RUN))]
        _, delays = through(analysis, send, paced, 2 * seconds)
        with plain.tuned(paths[0]):
            each, whole = plain.run(paths)
    theirs = whole / len(paths)
    yield Row(f"{experiment.name}, a frame", seconds, "the plain chain", theirs, experiment.target)
    what = "… to its result at half that rate, 99th percentile"
    yield Row(what, np.percentile(delays, 99), "its median", np.median(each), 1)
    yield Row("… median", np.median(delays), "its median", np.median(each))


def callback_cost(store):
    detector = sim.FrameDetector([np.zeros((64, 64), np.uint16)], folder=store["folder"])
    engine = RunEngine(context_managers=[])
    spent = []

    def timed(name, doc):
        began = time.perf_counter()
        analysis(name, doc)
        spent.append(time.perf_counter() - began)

    own = best_of(lambda: engine(count([detector], 300)), 2) / 300
    with LiveAnalysis(load_profile("spread", store=store), table=False) as analysis:
        engine.md["calibration_md"] = geometry_record(sim.flat_panel(64))
        engine(count([detector]), analysis)
        analysis.drain()
        engine(count([detector], 300), timed)
    return Row("the callback, an event", sum(spent) / 300, "the RunEngine's own", own, 10)


def rows():
    with tiled() as (folder, server):
        store = {"url": server.address()[0], "folder": folder}
        beamline = Beamline(folder)
        plain = PlainChain(GEOMETRY, beamline.dark, server.client)
        for experiment in experiments():
            yield from compared(experiment, beamline, plain, store)
        yield callback_cost(store)
