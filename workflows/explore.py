"""An autonomous scan of an archived spread, on simulated devices."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from ..analysis import InputError, columns_of
from ..analysis.regions import AgentSettings, Spread
from ..callbacks import LiveAnalysis
from ..profiles import Profile, load_profile
from ..storage.spreads import with_property
from ._archived import store_table
from .map import MapFiles

if TYPE_CHECKING:
    from ..agents import SpreadAgent


def explore(
    spread: Spread,
    settings: AgentSettings,
    budget: int | None = None,
    *,
    store: str | Path | None = None,
    profile: str | Path = "spread",
    files: MapFiles | None = None,
    watch: Callable[[dict[str, Any]], None] | None = None,
) -> SpreadAgent:
    """Let the agent measure `budget` points, or until it is done, and return it.

    The results go to `store`, a folder or a server, and without one are thrown away. `watch` gets
    each decision. The agent sees neither the labels nor a pattern or value that it has not
    measured. It may seek one of the spread's properties, or a column of the `profile`'s analysis.
    """
    if (settings.regions or 1) > len(spread.points):
        raise InputError(f"{len(spread.points)} points cannot make {settings.regions} regions")
    with ExitStack() as stack:
        place = {"folder": stack.enter_context(TemporaryDirectory())} | store_table(store)
        loaded = load_profile(profile, store=place)
        spread, settings, metered = _metered(spread, settings, loaded)
        # Tiled starts while Bluesky is imported.
        analysis = stack.enter_context(LiveAnalysis(loaded, table=False))
        from .. import agents, simulators
        from ._engine import command_engine

        wafer = simulators.ReplayedSpread(spread, metered)
        points = replace(spread.points, xy=wafer.xy, surveyed=wafer.xy is spread.points.xy)
        agent = agents.SpreadAgent(points, settings)
        engine = command_engine()
        engine.subscribe(analysis)
        detectors = [each for each in (wafer.detector, wafer.meter) if each is not None]
        plan = agents.explore_spread(
            detectors, wafer.stage.x, wafer.stage.y, agent, analysis, budget, watch=watch
        )
        engine(plan, sample_name=spread.name or "spread", **wafer.detector.metadata)  # pyright: ignore
    if files:
        values = np.full(len(points), np.nan)
        values[list(agent.values)] = list(agent.values.values())
        sought = {settings.goal: values} if settings.goal else {}
        seen = replace(spread, properties=sought, failures=agent.failures)
        marks = {"order": agent.growing.measured, "best": agent.best_point(), "values": sought}
        files.save(seen, agent.phase_map(), **marks)
    return agent


def _metered(
    spread: Spread, settings: AgentSettings, profile: Profile
) -> tuple[Spread, AgentSettings, str | None]:
    """Give a property of the spread that is sought a name that a reading can have."""
    if settings.goal is None:
        return spread, settings, None
    spread = with_property(spread, settings.goal)
    columns = columns_of(profile.analysis(), profile.user_steps())
    if settings.goal not in spread.properties:
        if settings.goal in columns:
            return spread, settings, None
        own = ", ".join(list(spread.properties)[:8]) or "none"
        raise InputError(
            f"{settings.goal!r} is no property of the spread (it has {own}) and no result column; "
            "give one of those, or a file and its column as in values.txt:2"
        )
    name = re.sub(r"\W+", "_", Path(settings.goal).name, flags=re.ASCII).strip("_")[:40]
    name = name if name[:1].isalpha() and name not in columns else f"value_{name}"
    aim = "maximise" if settings.maximise else "minimise"
    spread = replace(spread, properties={name: spread.properties[settings.goal]})
    return spread, settings.model_copy(update={aim: name}), name
