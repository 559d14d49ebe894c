"""A line a frame, in the terminal."""

import time

from ...analysis import Result

_SHORTEST_GAP = 0.25  # Seconds between the frames of lines that say the same.


def summary(result: Result) -> str:
    """What was found in a frame, in a few words."""
    parts = []
    if found := result.phases:
        names = [
            phase.name
            if phase.weight_fraction is None
            else f"{phase.name} {phase.weight_fraction:.0%}"
            for phase in found.phases
        ]
        parts.append(" + ".join(names + ["unknown phase"] * found.unknown_phase))
    if found := result.clusters:
        names = [f"{part.formula} {part.metal_share:.0%}" for part in found.mixture]
        parts.append("unknown cluster" if found.unknown_cluster else " + ".join(names))
    parts += [
        f"{change.subject} {change.kind}" if change.subject else "changed"
        for change in result.changes
    ]
    return "; ".join(filter(None, [*parts, result.reason]))


class LiveTable:
    """Prints results, leaving out lines that would scroll by too fast with nothing new."""

    def __init__(self) -> None:
        self._run = ""
        self._said: dict[str, tuple[object, float]] = {}

    def __call__(self, result: Result) -> None:
        if result.raw_uid != self._run:
            self._run = result.raw_uid
            self._said = {}
            print(f"phasewatch, run {result.raw_uid[:8]}")
            print(
                f"{'frame':>6}  {'detector':<14} {'temp.':>7}  {'lag/s':>5}  {'status':<10}  found"
            )
        names = [phase.name for phase in result.phases.phases] if result.phases else []
        news = result.status, sorted(names), result.changes
        said, when = self._said.get(result.detector, (None, 0.0))
        if news == said and abs(result.time - when) < _SHORTEST_GAP:
            return
        self._said[result.detector] = news, result.time
        temperature = "" if result.temperature is None else f"{result.temperature:.1f}"
        lag = time.time() - result.time
        line = (
            f"{result.frame:>6}  {result.detector:<14} {temperature:>7}  "
            f"{f'{lag:.1f}' if 0 <= lag < 1000 else '':>5}  {result.status:<10}  {summary(result)}"
        )
        print("".join(c if c.isprintable() else "?" for c in line), flush=True)
