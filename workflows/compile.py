"""Compile the numerical kernels ahead of their first use, by analysing simulated data."""

from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor, as_completed
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import simulators as sim
from ..analysis import (
    Analyser,
    AnalysisSettings,
    InputError,
    Integrator,
    OnProgress,
    Pattern,
    Result,
    Sample,
    Series,
    default_threads,
    ignore_progress,
    warm_up,
)
from ..profiles import load_profile

_Q = np.linspace(0.5, 20, 1500)
_PIXEL_TYPES = (np.uint16, np.int32, np.uint32, np.float32)


def compile_kernels(progress: OnProgress = ignore_progress) -> None:
    """Fill numba's cache on disk for integration and the fits, with a process a core."""
    jobs = (_powder, _solution, _integration)
    progress("Compiling", 0, len(jobs))
    with ProcessPoolExecutor(min(default_threads(), len(jobs))) as pool:
        for done, job in enumerate(as_completed(map(pool.submit, jobs)), 1):
            job.result()
            progress("Compiling", done, len(jobs))


def _powder() -> None:
    furnace = SimpleNamespace()
    powder = sim.ReactingPowder(furnace)
    settings = load_profile("powder").analysis()
    _heat(settings, furnace, (450, 455, 620, 700), powder, {"Mn": 1, "Si": 1, "O": 3})
    warm_up(Analyser(), settings)


def _solution() -> None:
    furnace = SimpleNamespace()
    solution = sim.ChangingSolution(furnace, crystal="WO3 P6/mmm")
    water = sim.ChangingSolution(SimpleNamespace(position=300), concentration=0)(_Q)
    settings = load_profile("solution", phases=False, changes=False).analysis()
    _heat(settings, furnace, (320, 325, 370, 470), lambda q: solution(q) - water, {"W": 1, "O": 3})


def _heat(
    settings: AnalysisSettings,
    furnace: Any,
    temperatures: Iterable[float],
    sample: Callable[[np.ndarray], np.ndarray],
    composition: dict[str, float],
) -> None:
    series = Series(Analyser(), settings, Sample(composition))
    random = np.random.default_rng(0)
    for furnace.position in temperatures:
        intensity = sample(_Q)
        sigma = 0.1 * np.sqrt(np.abs(intensity) + 1)
        (result,) = series(
            [Result(pattern=Pattern(_Q, random.normal(intensity, sigma), sigma, 0.2))]
        )
        if result.status != "ok":
            raise InputError(result.reason)


def _integration() -> None:
    """Each type of pixel has its own kernel, with no dark, a lone dark frame or a mean of some."""
    shape = (16, 16)
    integrate = Integrator(sim.flat_panel(shape[0]), shape)
    for kind in _PIXEL_TYPES:
        frame = np.ones(shape, kind)
        for dark in (None, frame, frame.astype(np.float32)):
            integrate(frame, dark)
