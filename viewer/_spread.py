"""The maps of a stored spread run."""

import json
from typing import Any

import numpy as np

from ..storage.runs import StoredRun
from ._maps import map_figure


def map_view(run: StoredRun, frame: int | None = None) -> dict[str, Any]:
    """The maps as they stood after a frame, or now, and the frame of each measured point."""
    decisions = run.table("decisions")
    if decisions.empty or not run.has("regions", "decisions"):
        return {"figures": {}, "frames": {}}
    measured = decisions.loc[decisions["frame"] >= 0]
    frames = {
        str(point): int(at) for point, at in zip(measured["point"], measured["frame"], strict=True)
    }
    if frame is not None:
        reached = np.maximum.accumulate(decisions["frame"].to_numpy()) <= frame
        decisions = decisions.iloc[: max(reached.sum(), 1)]
    row, last = range(len(decisions) - 1, len(decisions)), decisions.iloc[-1]
    places = {
        key: run.array(key, range(1), "spread")[0]
        for key in ("composition", "xy")
        if run.has(key, "spread")
    }
    arguments = places | {
        "regions": run.array("regions", row, "decisions")[0].astype(int),
        "confidence": run.array("confidence", row, "decisions")[0],
        "elements": json.loads(run.table("spread")["elements"].iloc[0]),
        "order": decisions.loc[decisions["status"] == "ok", "point"].astype(int).tolist(),
        "next_point": int(last["next_point"]) if last["next_point"] >= 0 else None,
        "names": {int(region): name for region, name in json.loads(last["names"]).items()},
    }
    figures = {}
    if "composition" in places:
        figures["composition"] = map_figure(**arguments, kind="composition")
    if "xy" in places:
        figures["wafer"] = map_figure(**arguments, kind="wafer")
    for figure in figures.values():
        figure["layout"] |= {"legend": {"y": 0.5}, "margin": {"l": 8, "r": 8, "t": 8, "b": 8}}
    return {"figures": figures, "frames": frames}
