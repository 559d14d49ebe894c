"""From a frame in host memory to phase probabilities on a GPU, if there is one."""

import torch
from phasewatch.analysis import map_on_threads
from phasewatch.analysis.phases import Network, load_library
from phasewatch.analysis.reduction import IntegrationSettings, Integrator

from benchmarks.speed._scenes import scene
from benchmarks.speed._timing import Row, best_of

FRAMES = 500


def per_frame(device):
    ai, frame = scene()
    settings = IntegrationSettings(bins=1500, device=device, threads=1)
    integrate = Integrator(ai, frame.shape, settings=settings)
    network = Network(load_library("common-powders"), device)

    def probabilities(frame):
        pattern = integrate(frame)
        return network(pattern.q, pattern.intensity)

    return best_of(lambda: list(map_on_threads(probabilities, [frame] * FRAMES)), 3) / FRAMES


def rows():
    what = "2048² uint16 to phase probabilities"
    yield Row(f"{what}, on the CPU", per_frame("cpu"))
    if torch.cuda.is_available():
        card = torch.cuda.get_device_name()
        yield Row(f"{what}, on {card}", per_frame("cuda"), "2,000 a second", 1 / 2000, 1)
