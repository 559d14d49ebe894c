"""Dissimilarity matrices, maps and the agent, on simulated wafers."""

import tempfile
import time
from pathlib import Path

import numpy as np
from dtaidistance import dtw
from phasewatch.agents import SpreadAgent
from phasewatch.analysis import dissimilarity_matrix
from phasewatch.analysis.regions import map_spread
from phasewatch.simulators import simulate_wafer

from benchmarks.speed._timing import Row, best_of, phasewatch

REACH = 30


def _matrix(count):
    patterns = simulate_wafer(0, count).intensity[:, :550].astype(float)
    scaled = patterns / patterns.max(axis=1, keepdims=True)
    ours = best_of(lambda: dissimilarity_matrix(patterns, "nc-dtw", window=REACH), 3)
    start = time.perf_counter()
    dtw.distance_matrix_fast(scaled, window=REACH + 1, parallel=True)
    peer = time.perf_counter() - start
    return Row(f"NC-DTW matrix, {count} patterns", ours, "dtaidistance, C", peer, 15)


def _suggestion(measured, count):
    wafer = simulate_wafer(0, count)
    agent = SpreadAgent(wafer.points)

    def tell(points):
        agent.ingest([{"_id": p, "q": wafer.q, "intensity": wafer.intensity[p]} for p in points])

    tell(np.random.default_rng(0).permutation(count)[:measured])
    seconds = best_of(lambda: (tell([agent.suggest()[0]["_id"]]), agent.phase_map()), 3)
    what = f"a measurement, its map and a suggestion, {measured:,} of {count:,} points measured"
    return Row(what, seconds, "a second", 1.0, 1)


def _command(what, *arguments):
    seconds, memory = phasewatch(*arguments, "--json")
    return Row(what, seconds, memory=memory)


def rows():
    yield _matrix(278)
    yield _matrix(880)  # ten times the pairs
    yield _suggestion(100, 1000)
    yield _suggestion(1000, 10_000)
    with tempfile.TemporaryDirectory() as folder:
        for count in (500, 5000):
            wafer, path = simulate_wafer(0, count), Path(folder, f"{count}.npz")
            arrays = {"x": wafer.x, "intensity": wafer.intensity, "xy": wafer.points.xy}
            np.savez(path, **arrays, composition=wafer.points.composition, x_unit="q_A^-1")
            yield Row(f"map_spread, {count:,} points", best_of(lambda w=wafer: map_spread(w), 2))
            yield _command(f"`map`, {count:,} points", "map", path)
            for budget in (50, 500) if count > 500 else (50,):
                what = f"`explore`, {budget} of {count:,} points"
                yield _command(what, "explore", path, "--budget", budget)
