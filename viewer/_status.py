"""What is always in sight: how the run is going, and what has changed."""

import time
from typing import Any

import numpy as np

from ..storage.runs import StoredRun
from ._names import labels_of
from ._series import describe_change

_RECENT = 20  # frames that give the rate, with all others of the last seconds
_RECENT_SECONDS = 5.0
_MOST_LISTED = 200
SILENCE = 30.0
"""Seconds without a frame, beyond five usual intervals, after which a scan looks stalled."""


def run_status(run: StoredRun) -> dict[str, Any]:
    """Counts, the rate in frames a second, the lag and the silence in seconds, and the changes."""
    primary, changes = run.table("primary"), run.table("changes")
    labels = labels_of(run)
    status: dict[str, Any] = {
        "uid": run.start["uid"],
        "raw_uid": run.start["raw_uid"],
        "sample": run.sample,
        "scan_id": run.start.get("scan_id"),
        "detector": run.start.get("detector"),
        "ended": run.stop and run.stop.get("exit_status", "success"),
        "reason": str((run.stop or {}).get("reason") or ""),
        "frames": len(run),
        "decisions": len(run.table("decisions")),
        "bad": {},
        "bad_frames": [],
        "seeks_changes": bool(run.settings(len(run) - 1).get("analysis", {}).get("changes", True)),
        "change_count": len(changes),
        "changes": [
            {
                "frame": change["frame"],
                "text": describe_change(change["kind"], change["subject"], change["size"], labels),
                "temperature": temperature_text(change["temperature"], run),
            }
            for change in sorted(
                changes.tail(_MOST_LISTED).to_dict("records"), key=lambda c: c["frame"]
            )
        ],
    }
    if primary.empty:
        return status
    # A replay's frames keep the dates of their files. Older runs have only those.
    analysed = primary["analysed"].fillna(primary["time"] + primary["lag"].fillna(0)).to_numpy()
    times = analysed[-max(_RECENT, np.sum(analysed > analysed[-1] - _RECENT_SECONDS)) :]
    bad = primary.loc[primary["status"] != "ok"]
    rate = (len(times) - 1) / np.ptp(times) if np.ptp(times) else None
    silence = max(time.time() - times[-1], 0)
    return status | {
        "rate": rate,
        "lag": primary["lag"].iloc[-1],
        "silence": silence,
        "stalled": bool(silence > SILENCE + (5 / rate if rate else 0)),
        "newest": primary.iloc[-1][["status", "reason"]].to_dict(),
        "bad": bad["status"].value_counts().to_dict(),
        "bad_frames": bad[["frame", "status", "reason"]].tail(_MOST_LISTED).to_dict("records"),
    }


def temperature_text(value: float, run: StoredRun) -> str:
    """With its unit; empty if it was not read."""
    return f"{round(value, 1):g} {run.temperature_unit}".strip() if np.isfinite(value) else ""
