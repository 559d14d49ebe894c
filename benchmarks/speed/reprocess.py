"""`reprocess` on one worker and on two, and `replay` beside it, as commands."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed._timing import Row, phasewatch

FRAMES = 500
RUNS = 30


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


def command(folder: Path, cores: int, *arguments: object) -> tuple[float, float]:
    """A whole command into a new store, its Tiled server included, on this many cores."""
    with TemporaryDirectory(dir=folder) as store:
        return phasewatch(*arguments, folder, "--store", store, "--profile", "powder", cores=cores)


def rows() -> Iterator[Row]:
    size = f"{FRAMES} frames of 1024²"
    with TemporaryDirectory() as name:
        folder = Path(name)
        archive(folder)
        os.sync()  # Or the disk would take a core from the first commands.
        command(folder, 2, "replay")  # Fills the caches of kernels and matrices.
        replay, memory = command(folder, 2, "replay")
        yield Row(f"`replay`, {size}, phases", replay, memory=memory)
        single, memory = command(folder, 2, "reprocess", "--where", "scan_id=1")
        yield Row(f"`reprocess`, one run of {size}", single, memory=memory)
        for runs, repeats in ((10, 2), (RUNS, 1)):
            chosen = "reprocess", "--where", f"scan_id<={runs}", "--workers"
            turns = [[command(folder, n, *chosen, n) for n in (1, 2)] for _ in range(repeats)]
            (one, _), (two, memory) = map(min, zip(*turns, strict=True))
            allowed = f"{1.1 * runs:.0f} times one run", 1.1 * runs * single
            yield Row(f"`reprocess`, {runs} such runs", two, *allowed, 1, memory)
            yield Row("the same, two workers", two, "one worker on one core", one, 1.7)
