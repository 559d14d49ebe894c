"""An autonomous scan of an archived spread, on simulated devices."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..analysis import InputError
from ..analysis.regions import AgentSettings, Spread
from ..callbacks import LiveAnalysis
from ..profiles import load_profile
from ._archived import store_table


def explore(
    spread: Spread,
    settings: AgentSettings,
    budget: int | None = None,
    *,
    store: str | Path | None = None,
    name: str = "spread",
    watch: Callable[[dict[str, Any]], None] | None = None,
) -> str:
    """Let the agent measure `budget` points, or until its map settles. Return the raw run's uid.

    The results go to `store`, a folder or a server, and without one are thrown away. `watch` gets
    each decision. The agent sees neither the labels nor a pattern that it has not measured.
    """
    if (settings.regions or 1) > len(spread.points):
        raise InputError(f"{len(spread.points)} points cannot make {settings.regions} regions")
    with ExitStack() as stack:
        place = {"folder": stack.enter_context(TemporaryDirectory())} | store_table(store)
        # Tiled starts while Bluesky is imported.
        analysis = stack.enter_context(
            LiveAnalysis(load_profile("spread", store=place), table=False)
        )
        from .. import agents, simulators
        from ._engine import command_engine

        wafer = simulators.ReplayedSpread(spread)
        stage, detector = wafer.stage, wafer.detector
        agent = agents.SpreadAgent(replace(spread.points, xy=wafer.xy), settings)
        engine = command_engine()
        engine.subscribe(analysis)
        plan = agents.explore_spread(
            [detector], stage.x, stage.y, agent, analysis, budget, watch=watch
        )
        (uid,) = engine(plan, sample_name=name, **detector.metadata)  # pyright: ignore
    return uid
