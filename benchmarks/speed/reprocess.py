"""`reprocess` on one worker and on two, and `replay` beside it, as commands."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed._timing import Row

FRAMES = 500
RUNS = 10


def archive(folder: Path) -> None:
    """Heating runs of 1024² frames. All refer to the first one's files, to spare the disk."""
    import uuid

    import bluesky.plans as bp
    from bluesky import RunEngine
    from phasewatch import simulators as sim
    from phasewatch.storage import pack

    furnace, shutter = sim.TemperatureController(), sim.Shutter()
    detector = sim.AreaDetector(
        sim.ReactingPowder(furnace), sim.flat_panel(1024), folder=folder / "frames", shutter=shutter
    )
    documents = []
    plan = sim.with_dark(bp.scan([detector], furnace, 450, 950, FRAMES), detector, shutter)
    engine = RunEngine(context_managers=[])
    (uid,) = engine(plan, lambda *item: documents.append(item), **detector.metadata)
    for scan_id in range(1, RUNS + 1):
        documents[0][1]["scan_id"] = scan_id
        packed = b"".join(map(pack, documents)).replace(uid.encode(), str(uuid.uuid4()).encode())
        (folder / f"{scan_id}.msgpack").write_bytes(packed)


def seconds(folder: Path, cores: int, *arguments: object) -> float:
    """A whole command into a new store, its Tiled server included, on this many cores."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with TemporaryDirectory(dir=folder) as store:
        command = [Path(sys.executable).with_name("phasewatch"), *arguments, "--store", store]
        began = time.perf_counter()
        subprocess.run(
            [*map(str, command), "--profile", "powder"],
            check=True,
            capture_output=True,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        return time.perf_counter() - began


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        archive(folder)
        seconds(folder, 2, "replay", folder)  # Fills the caches of kernels and matrices.
        replay = seconds(folder, 2, "replay", folder)
        single = seconds(folder, 2, "reprocess", folder, "--where", "scan_id=1")
        one = seconds(folder, 1, "reprocess", folder, "--workers", 1)
        two = seconds(folder, 2, "reprocess", folder, "--workers", 2)
    size = f"{FRAMES} frames of 1024²"
    yield Row(f"`replay`, {size}, phases", replay)
    yield Row(f"`reprocess`, one run of {size}", single)
    yield Row(f"`reprocess`, {RUNS} such runs", two, "11 times one run", 11 * single, 1)
    yield Row("the same, two workers", two, "one worker on one core", one, 1.7)
