"""Phase identification on measured and on changing patterns, by library and by interface."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
from phasewatch.analysis import Pattern
from phasewatch.analysis.phases import PhaseFinder, PhaseSettings, simulate_pattern
from phasewatch.storage.files import write_pattern

from benchmarks.accuracy.phases_data import DATA, Y_MN_O, measured, series, y_mn_o_cifs
from benchmarks.speed._rietveld import sequential_refinement
from benchmarks.speed._scenes import scene
from benchmarks.speed._timing import Row, best_of, phasewatch

RNG = np.random.default_rng(0)
LARGE = os.environ.get("LIBRARY")
"""A folder with `inorganic` extended by the known compounds. Without it those rows are left out."""
MODELS = {"`inorganic`": "inorganic"} | ({"the large library": LARGE} if LARGE else {})
SMALL = "the same with `common-powders`"


def reaction(frames, bins):
    """Integrated frames of a heated powder, in which two phases turn into a third."""
    q, done = np.linspace(0.3, 12, bins), frozenset({"polarisation", "solid_angle"})
    for i, x in enumerate(np.clip(np.linspace(-1, 2, frames), 0, 1)):
        weights = {"Li2CO3": 0.4 * (1 - x), "TiO2_anatase": 0.4 * (1 - x), "Li2TiO3": 0.6 * x}
        y = simulate_pattern(q, weights | {"Al2O3": 0.2}, wavelength=0.2, strain=0.008 * i / frames)
        y = RNG.poisson(3e4 * y + 8e3 * np.exp(-q / 4)).astype(float)
        yield Pattern(q, y, np.sqrt(y), 0.2, corrections=done)


def finder_of(model):
    return PhaseFinder(PhaseSettings(model=model))


def each(model, call, count):
    """Mean seconds, with a finder that has seen none of the phases. The best of two."""
    times = []
    for _ in range(2):
        finder = finder_of(model)
        start = time.perf_counter()
        call(finder)
        times.append((time.perf_counter() - start) / count)
    return min(times)


def followed(model, patterns, elements=None):
    return each(model, lambda finder: finder.series(elements)(patterns), len(patterns))


def from_nothing(model, samples, given):
    def work(finder):
        return [finder(sample.pattern, sample.elements if given else None) for sample in samples]

    return each(model, work, len(samples))


def simulated_series():
    frames = list(reaction(300, 1500))
    small = followed("common-powders", frames)
    yield Row("a frame of a simulated reaction, `common-powders`", small)
    for title, model in MODELS.items():
        yield Row(f"the same, {title}, no elements", followed(model, frames), SMALL, small, 1 / 2)
    yield Row("the same, `inorganic`, 15,000 bins", followed("inorganic", [*reaction(100, 15_000)]))


def weighed_mixtures():
    samples = list(measured("dara-weighed"))[::2]
    small = from_nothing("common-powders", samples, given=False)
    yield Row("a measured mixture from nothing, `common-powders`", small)
    for title, model in MODELS.items():
        for words, given, goal in (("elements given", True, 1 / 5), ("no elements", False, 1 / 30)):
            ours = from_nothing(model, samples, given)
            yield Row(f"the same, {title}, {words}", ours, SMALL, small, goal)


def measured_reaction(folder):
    patterns, _ = series("y-mn-o-17bm")
    ai, frame = scene()
    options = {"unit": "q_A^-1", "method": ("bbox", "csc", "cython")}
    pyfai = "pyFAI on one 2048² frame", best_of(lambda: ai.integrate1d(frame, 1500, **options))
    models = {"the CIFs of its elements": y_mn_o_cifs(folder / "all")} | MODELS
    for title, model in models.items():
        ours = followed(model, patterns, Y_MN_O)
        yield Row(f"a frame of the measured Y-Mn-O reaction, {title}", ours, *pyfai, 1)

    # Its last hours hold three phases throughout, so that both programs can be given the same.
    late, same = patterns[40:], folder / "same"
    start = finder_of(models["the CIFs of its elements"])(late[0], Y_MN_O)
    theirs = sequential_refinement(late, start.phases, same)
    peer = "rietx, sequential Rietveld"
    yield Row("its last 24 frames, given their phases", followed(str(same), late), peer, theirs, 50)


def command_line(folder):
    files = [folder / f"{i}.xye" for i in range(100)]
    for file, pattern in zip(files, reaction(100, 1500), strict=True):
        write_pattern(file, pattern)
    identify = "identify", "--json", "--elements", "Li,Ti,Al,C"
    small, _ = phasewatch(*identify, files[50], "--model", "common-powders", repeats=2)
    for title, model in MODELS.items():
        ours, memory = phasewatch(*identify, files[50], "--model", model, repeats=2)
        yield Row(f"`identify`, one file, {title}", ours, SMALL, small, 1 / 1.5, memory)
    for words in ((), ("--series",)):
        ours, memory = phasewatch(*identify, *files, *words)
        yield Row(f"`{' '.join(['identify', *words])}`, 100 files", ours, memory=memory)


def rows():
    with tempfile.TemporaryDirectory() as name:
        yield from simulated_series()
        if DATA.is_dir():
            yield from weighed_mixtures()
            yield from measured_reaction(Path(name))
        yield from command_line(Path(name))
