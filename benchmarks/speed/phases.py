"""Phase identification and training, beside the forward pass of CNN_3 (Lee et al. 2020)."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from phasewatch.analysis import Pattern
from phasewatch.analysis.phases import (
    ARCHITECTURES,
    Library,
    Network,
    PhaseFinder,
    PhaseSettings,
    build_network,
    load_library,
    network_grid,
    save_bundle,
    simulate_pattern,
)
from phasewatch.storage.files import read_pattern, write_pattern
from phasewatch.training.phases import RealisticMixtures, Recipe, train_phases

from benchmarks.speed._timing import Row, best_of, phasewatch

RNG = np.random.default_rng(0)
CNN_3 = "CNN_3's forward pass"


def reaction(frames, bins):
    """Integrated frames of a heated powder, in which two phases turn into a third."""
    q, done = np.linspace(0.3, 12, bins), frozenset({"polarisation", "solid_angle"})
    for i, x in enumerate(np.clip(np.linspace(-1, 2, frames), 0, 1)):
        weights = {"Li2CO3": 0.4 * (1 - x), "TiO2_anatase": 0.4 * (1 - x), "Li2TiO3": 0.6 * x}
        y = simulate_pattern(q, weights | {"Al2O3": 0.2}, wavelength=0.2, strain=0.008 * i / frames)
        y = RNG.poisson(3e4 * y + 8e3 * np.exp(-q / 4)).astype(float)
        yield Pattern(q, y, np.sqrt(y), 0.2, corrections=done)


def laboratory(points):
    q = 4 * np.pi * np.sin(np.radians(np.linspace(5, 50, points))) / 1.5406
    weights = {"V2O5": 0.3, "La(OH)3": 0.4, "ZrO2": 0.3}
    y = sum(
        share * simulate_pattern(q * 1.5406 / line, weights, wavelength=1.5406, fwhm=0.012)
        for line, share in ((1.5406, 1), (1.5444, 0.5))
    )
    y = RNG.poisson(600 * y + 300).astype(float)
    return Pattern(q, y, None, 1.5406, (1.5444, 0.5), "reflection")


def large_library(folder):
    """500 phases, the 50 of `common-powders` at ten sizes each, with no network to help."""
    classes = [
        (replace(s, name=f"{s.name}_{i}", cell=s.cell * ([size] * 3 + [1] * 3)),)
        for i, size in enumerate([1, *np.linspace(0.8, 0.95, 4), *np.linspace(1.05, 1.25, 5)])
        for s, *_ in load_library("common-powders").classes
    ]
    save_bundle(Library(tuple(classes)), b"", folder)
    return PhaseFinder(PhaseSettings(model=str(folder)))


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def per_frame(finder, patterns):
    def follow():
        series = finder.series()
        for pattern in patterns:
            series([pattern])

    return best_of(follow, 2) / len(patterns)


def command_line(finder, folder):
    files = [folder / f"{i}.xye" for i in range(1000)]
    for file, pattern in zip(files, reaction(1000, 1500), strict=True):
        write_pattern(file, pattern)

    start_up, memory = phasewatch("identify", "--json", files[0], repeats=2)
    yield Row("`identify`, one file", start_up, memory=memory)
    sample = [read_pattern(file) for file in files[::10]]
    own = seconds(lambda: [finder(pattern) for pattern in sample])
    for chosen in (files[::10], files):
        ours, memory = phasewatch("identify", "--json", *chosen)
        allowed = "twice the library's time, plus start-up", own * len(chosen) / 50 + start_up
        yield Row(f"`identify`, {len(chosen):,} files", ours, *allowed, 1, memory)


def rows():
    cnn_3, x = build_network(ARCHITECTURES["cnn_3"], 50).eval(), torch.rand(1, 4501)
    with torch.inference_mode():
        forward = best_of(lambda: cnn_3(x), inner=20)
    finder, lab, frames = PhaseFinder(), laboratory(4501), list(reaction(300, 1500))
    network = Network(finder.library)
    alone = best_of(lambda: network(lab.q, lab.intensity), inner=50)
    yield Row("phase network, with its resampling", alone, CNN_3, forward, 3)
    yield Row("phases, a frame of a series", per_frame(finder, frames), CNN_3, forward, 1)
    fine = per_frame(finder, list(reaction(300, 15_000)))
    yield Row("phases, a frame of a series, 15,000 bins", fine, CNN_3, forward)
    for pattern in (lab, laboratory(45_000)):
        cold = best_of(lambda pattern=pattern: finder(pattern))
        what = f"phases, a laboratory pattern of {len(pattern.q):,} points, from nothing"
        yield Row(what, cold, "50 forward passes of CNN_3", 50 * forward, 1)

    with tempfile.TemporaryDirectory() as name:
        large = large_library(Path(name) / "large")
        yield Row("500 phases, first pattern", seconds(lambda: large(lab)))
        yield Row("500 phases, from nothing", best_of(lambda: large(lab), 3))
        yield Row("500 phases, a frame of a series", per_frame(large, frames), CNN_3, forward)
        yield from command_line(finder, Path(name))

        source = RealisticMixtures(finder.library, network_grid(1280))
        million = best_of(lambda: source(2048, RNG), 3) * 1e6 / 2048
        yield Row("a million mixtures, scaled from 2,048", million, "5 minutes", 300, 1)
        recipe = Recipe(mixtures=50_000)
        part = seconds(lambda: train_phases("common-powders", Path(name) / "bundle", recipe))
        yield Row("50 phases to a bundle, scaled from a twentieth", 20 * part, "15 minutes", 900, 1)
