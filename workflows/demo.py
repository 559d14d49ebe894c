"""Three simulated experiments, through the path that a beamline's frames take."""

import importlib
import itertools
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..analysis import InputError, OnProgress, ignore_progress
from ..callbacks import LiveAnalysis
from ..profiles import load_profile
from ..storage import pack, results_of
from ._demo_outcome import Outcome

_BYTES_A_FRAME = 1_400_000


class Experiment(NamedTuple):
    """What an experiment is called, its ready profile, its usual length and where it is."""

    title: str
    profile: str
    frames: int
    module: str


EXPERIMENTS = {
    "insitu": Experiment("A powder that reacts on heating", "powder", 100, "_demo_heating"),
    "solution": Experiment(
        "Clusters that change, then crystallise", "solution", 60, "_demo_heating"
    ),
    "spread": Experiment("An agent mapping a composition spread", "spread", 40, "_demo_spread"),
}


@dataclass(frozen=True)
class Report:
    """One finished experiment."""

    outcome: Outcome
    frames: int
    """How many the detector took."""
    stored: int
    """How many have a row in Tiled."""
    frames_per_second: float
    """From the start of the scan until all was in Tiled, simulating the frames included."""
    figure: Path


@contextmanager
def open_demo(store: str | Path | None = None) -> Iterator[Demo]:
    """A simulated beamline whose results go to `store`, by default a new folder in demo-output."""
    if "://" in str(store):
        raise InputError("the demo keeps its results and frames in a folder; give --store one")
    folder = Path(store) if store else _unused(Path("demo-output", time.strftime("%Y%m%d-%H%M%S")))
    (folder / "raw").mkdir(parents=True, exist_ok=True)
    # This profile names every bundle, so they all load while Tiled starts.
    with LiveAnalysis(load_profile("solution", store={"folder": folder}), table=False) as analysis:
        yield Demo(folder, analysis)


class Demo:
    """A RunEngine with a live analysis subscribed to it. Raw runs are kept in `folder`/raw."""

    def __init__(self, folder: Path, analysis: LiveAnalysis) -> None:
        from ._engine import command_engine

        self.folder = folder
        self.analysis = analysis
        self.pause = 0.0
        """Seconds to wait after each frame, for those who watch."""
        self._engine = command_engine()
        self._engine.subscribe(analysis)
        self._engine.subscribe(self._keep)
        self._start: dict[str, Any] = {}
        self._taken = 0

    def run(
        self,
        name: str,
        frames: int | None = None,
        progress: OnProgress = ignore_progress,
    ) -> Report:
        """Run one of `EXPERIMENTS` and save its figure."""
        from .. import viewer

        experiment = EXPERIMENTS[name]
        frames = frames or experiment.frames
        if frames * _BYTES_A_FRAME > shutil.disk_usage(self.folder).free:
            raise InputError(
                f"{frames:,} frames need {frames * _BYTES_A_FRAME / 1e9:.1f} GB, more than is free "
                f"in {self.folder}; ask for fewer, or give another --store"
            )
        progress(experiment.title, 0, frames)
        self.analysis.drain()
        measure = getattr(
            importlib.import_module(f".{experiment.module}", __package__), f"run_{name}"
        )
        self.analysis.profile = load_profile(experiment.profile, store={"folder": self.folder})
        client = self.analysis.client
        unsubscribe = self.analysis.subscribe(
            lambda r: progress(experiment.title, r.frame + 1, frames)
        )
        try:
            outcome: Outcome = measure(self._engine, self.analysis, self.folder / "raw", frames)
            self.analysis.drain()
        finally:
            unsubscribe()
        rate = self._taken / (time.time() - self._start["time"])
        (run,) = results_of(client, outcome.raw_uid)
        figure = _unused(self.folder / f"{name}.html")
        if outcome.figure is None:
            viewer.save_report(run, figure)
        else:
            viewer.save_figure(outcome.figure, figure, experiment.title)
        return Report(outcome, self._taken, len(run["primary"]["frame"].read()), rate, figure)

    def _keep(self, name: str, doc: Any) -> None:
        if name == "start":
            self._start = doc
        elif name == "stop":
            self._taken = doc["num_events"].get("primary", 0)
        elif name == "event" and self.pause:
            time.sleep(self.pause)
        with (self.folder / "raw" / f"{self._start['uid']}.msgpack").open("ab") as file:
            file.write(pack((name, doc)))


def _unused(path: Path) -> Path:
    others = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(other for other in itertools.chain([path], others) if not other.exists())
