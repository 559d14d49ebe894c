"""Time every feature beside its peer: `python -m benchmarks.speed [AREA ...]`, on an idle machine.

Each area runs in a process of its own, so that its peak memory is its own too.
"""

import importlib
import pkgutil
import resource
import subprocess
import sys
from pathlib import Path

AREAS = [m.name for m in pkgutil.iter_modules([str(Path(__file__).parent)]) if m.name[0] != "_"]


def duration(seconds):
    if seconds is None:
        return ""
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            value = seconds / size
            return f"{value:.3g} {unit}" if value < 999 else f"{value:.0f} {unit}"


def report(area):
    module = importlib.import_module(f"benchmarks.speed.{area}")
    print(f"## `{area}`\n\n{module.__doc__}\n")
    print("| what | phasewatch | beside | its time | ratio | goal | MB |\n" + "|---" * 7 + "|")
    for row in module.rows():
        ratio = row.peer_seconds and row.peer_seconds / row.seconds
        goal = (
            f"{row.target:.3g}" + ("" if ratio >= row.target else ", missed")
            if row.target and ratio
            else ""
        )
        times = duration(row.seconds), row.peer, duration(row.peer_seconds)
        memory = f"{row.memory:.0f}" if row.memory else ""
        cells = [row.what, *times, f"{ratio:.3g}" if ratio else "", goal, memory]
        print("|", " | ".join(cells), "|", flush=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"\nPeak memory, with the peers in the same process: {peak:.1f} GB.\n")


if __name__ == "__main__":
    chosen = sys.argv[1:] or AREAS
    if len(chosen) == 1:
        report(*chosen)
    else:
        runs = [subprocess.run([sys.executable, "-m", __package__, area]) for area in chosen]
        sys.exit(any(run.returncode for run in runs))
