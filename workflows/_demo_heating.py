"""The demo's two experiments in a furnace: a powder that reacts and a solution that changes."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import bluesky.plans as bp
import numpy as np

from .. import simulators as sim
from ..analysis.clusters import ClusterSettings, load_bundle
from ..callbacks import LiveAnalysis
from ..storage import results_of
from ._demo_outcome import Outcome

_PIXELS = 768
_CRYSTAL = "WO3 P6/mmm"  # the hexagonal form, which hydrothermal synthesis gives
_ROWS = 7
_LEAST_SHARE = 0.005
_Shares = Mapping[str, float]


def run_insitu(engine: Any, analysis: LiveAnalysis, folder: Path, frames: int) -> Outcome:
    """Heat manganese carbonate to 950 K, on a detector that writes TIFF files."""
    furnace, shutter = sim.TemperatureController(), sim.Shutter()
    powder = sim.ReactingPowder(furnace)
    detector = sim.AreaDetector(powder, sim.flat_panel(_PIXELS, 6), folder=folder, shutter=shutter)
    (uid,) = engine(
        sim.with_dark(bp.scan([detector], furnace, 450, 950, frames), detector, shutter),
        sample_name="MnCO3 with Si, heated in air",
        phasewatch={"pdf": False},  # The rings end at too low a Q for G(r).
        **detector.metadata,
    )
    return _compare(
        uid, analysis, ("phases",), "weight_fraction", furnace, powder.truth, "The weight fractions"
    )


def run_solution(engine: Any, analysis: LiveAnalysis, folder: Path, frames: int) -> Outcome:
    """Measure water, then heat paratungstate in it until it crystallises, on an HDF5 detector."""
    furnace, shutter = sim.TemperatureController(), sim.Shutter()
    solution = sim.ChangingSolution(furnace, concentration=0, crystal=_CRYSTAL)
    panel = sim.flat_panel(_PIXELS, 20)
    detector = sim.AreaDetector(
        solution, panel, folder=folder, format="hdf5", shutter=shutter, exposure=2.5
    )
    engine(
        sim.with_dark(bp.count([detector], 10), detector, shutter),
        sample_name="water",
        phasewatch=dict.fromkeys(["pdf", "clusters", "phases", "changes"], False),
        **detector.metadata,
    )
    solution.concentration = 1
    (uid,) = engine(
        sim.with_dark(bp.scan([detector], furnace, 320, 470, frames), detector, shutter),
        sample_name="Paratungstate in water, heated",
        sample_composition={"W": 12, "O": 42},
        bkgd_sample_name="water",
        # Said in the run, and not left to the profile, so that a replay looks for clusters too.
        phasewatch={
            "background": {"scale": "auto"},
            "pdf": {"qmax": 20.0, "rmax": 30.0},
            "clusters": True,
            "crystals": True,
            "traces": True,
            "phases": False,
        },
        **detector.metadata,
    )
    catalogue = load_bundle(ClusterSettings.model_fields["model"].default)

    def truth() -> _Shares:
        shares = solution.truth()
        solid = {_CRYSTAL.split()[0]: shares.pop(_CRYSTAL)}
        return {catalogue.cluster(name).formula: share for name, share in shares.items()} | solid

    streams = ("clusters", "crystals")
    outcome = _compare(
        uid, analysis, streams, "metal_share", furnace, truth, "The shares of the tungsten"
    )
    (run,) = results_of(analysis.client, uid)
    size = run["primary"]["crystal_size"].read()[-1]
    if not np.isfinite(size):
        return outcome
    sizes = f" The crystals end at {size:.0f} Å across; the simulator's are {solution.size()} Å."
    return replace(outcome, headline=outcome.headline + sizes)


def _compare(
    uid: str,
    analysis: LiveAnalysis,
    streams: Sequence[str],
    column: str,
    furnace: Any,
    truth: Callable[[], _Shares],
    shares: str,
) -> Outcome:
    """Set the shares that Tiled now has beside those that the simulator held."""
    analysis.drain()
    (run,) = results_of(analysis.client, uid)
    temperatures = run["primary"]["temperature"].read()
    found: list[dict[str, float]] = [defaultdict(float) for _ in temperatures]
    for stream in set(streams) & set(run):
        table = run[stream].base["internal"].read(["frame", "formula", column]).dropna()
        for frame, formula, share in table.itertuples(index=False):
            found[frame][formula] += share
    held = []
    for temperature in temperatures:
        furnace.move(temperature)
        held.append(truth())
    errors = [
        max(abs(ours.get(name, 0) - theirs.get(name, 0)) for name in {*ours, *theirs})
        for ours, theirs in zip(found, held, strict=True)
    ]
    order = list(dict.fromkeys(name for frame in held + found for name in frame))
    rows = [
        (str(i), f"{temperatures[i]:.0f}", _listed(held[i], order), _listed(found[i], order))
        for i in _telling_frames(held, order)
    ]
    accuracy = (
        f"{shares} are off by {100 * np.mean(errors):.1f} percentage points on average, "
        f"and by {100 * max(errors):.1f} in the worst frame."
    )
    columns = ("frame", "K", "the simulator held", "phasewatch found")
    return Outcome(uid, f"{_story(found, temperatures)} {accuracy}", columns, rows)


def _telling_frames(held: list[_Shares], order: list[str]) -> list[int]:
    """The first and the last frame, and between them even steps of the reaction."""
    shares = np.array([[frame.get(name, 0) for name in order] for frame in held])
    extent = np.abs(np.diff(shares, axis=0, prepend=shares[:1])).sum(axis=1).cumsum()
    steps = np.linspace(0, extent[-1], _ROWS)[1:-1]
    return sorted({0, *(int(np.abs(extent - step).argmin()) for step in steps), len(held) - 1})


def _listed(shares: _Shares, order: list[str]) -> str:
    present = [name for name in order if shares.get(name, 0) >= _LEAST_SHARE]
    return ", ".join(f"{name} {shares[name]:.0%}" for name in present) or "unknown"


def _story(found: list[dict[str, float]], temperatures: np.ndarray) -> str:
    """What was most abundant, and where that changed."""
    leaders = [
        (max(f, key=f.__getitem__), t) for f, t in zip(found, temperatures, strict=True) if f
    ]
    if not leaders:
        return "Nothing was identified."
    turns = [
        f"{name} near {(before + after) / 2:.0f} K"
        for (last, before), (name, after) in itertools.pairwise(leaders)
        if name != last
    ]
    if not turns:
        return f"The sample stayed {leaders[0][0]}."
    return f"{leaders[0][0]} turned into {', then '.join(turns)}."
