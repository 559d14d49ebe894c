"""What every speed benchmark reports, and how it is timed."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

PHASEWATCH = Path(sys.executable).with_name("phasewatch")
# A child's peak memory starts from its parent's, so this small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Row:
    """One of our times beside a peer's or a baseline's, taken in the same run."""

    what: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None
    """The least acceptable peer_seconds / seconds."""
    memory: float | None = None
    """In MB, of a command's largest process."""


def best_of(call, repeats=5, inner=1):
    """Seconds a call: the best of `repeats` means of `inner` calls, after one to warm up."""
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        for _ in range(inner):
            call()
        times.append((time.perf_counter() - start) / inner)
    return min(times)


def run(*words, cwd=None, repeats=1, cores=None):
    """A command's best seconds, and the peak memory of its largest process in MB."""
    allowed, times = sorted(os.sched_getaffinity(0))[:cores], []
    for _ in range(repeats):
        done = subprocess.run(
            [sys.executable, "-S", "-c", _MEASURE, *map(str, words)],
            cwd=cwd,
            capture_output=True,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        assert done.returncode == 0, done.stderr
        times.append(float(done.stdout.split()[0]))
    return min(times), int(done.stdout.split()[1]) / 1e3


def phasewatch(*arguments, **options):
    return run(PHASEWATCH, *arguments, **options)
