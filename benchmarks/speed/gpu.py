"""From frames in host memory to patterns, and on to the network, on a GPU if there is one."""

import numpy as np
import torch
from phasewatch.analysis import map_on_threads
from phasewatch.analysis.phases import Proposer, load_library
from phasewatch.analysis.reduction import IntegrationSettings, Integrator

from benchmarks.speed._scenes import scene
from benchmarks.speed._timing import Row, best_of

FRAMES = 512
DISTINCT = 32  # more than a cache holds


def per_frame(work, frames):
    batch = frames * (FRAMES // DISTINCT)
    return best_of(lambda: list(map_on_threads(work, batch)), 3) / FRAMES


def rows_on(device, name):
    ai, frame = scene()
    frames = [frame + np.uint16(offset) for offset in range(DISTINCT)]
    settings = IntegrationSettings(bins=1500, device=device, threads=1)
    integrate = Integrator(ai, frame.shape, settings=settings)
    library = load_library("common-powders")
    proposer = Proposer(library.sticks.q, library.sticks.area, library.computed)

    def opinion(frame):
        pattern = integrate(frame)
        return proposer(pattern.q, pattern.intensity, np.arange(len(library)))

    goal = () if device == "cpu" else ("2,000 a second", 1 / 2000, 1)
    yield Row(f"2048² uint16 to a pattern, on {name}", per_frame(integrate, frames), *goal)
    yield Row(f"2048² uint16 to the network's opinion, on {name}", per_frame(opinion, frames))


def rows():
    yield from rows_on("cpu", "the CPU")
    if torch.cuda.is_available():
        yield from rows_on("cuda", torch.cuda.get_device_name())
