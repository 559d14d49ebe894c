"""The page in headless Chromium, change detection and exports."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.speed._timing import PHASEWATCH, Row, best_of, phasewatch
from tests.viewer.browsing import CHROMIUM, chromium, new_page, wait_for_frame
from tests.viewer.stored import oxidation, store_run

LIMIT = {"peer": "the limit", "peer_seconds": 2.0, "target": 1.0}


def rows() -> Iterator[Row]:
    from phasewatch.callbacks import LiveAnalysis
    from phasewatch.profiles import load_profile

    yield _changes()
    with tempfile.TemporaryDirectory() as folder:
        profile = load_profile("powder", store={"folder": Path(folder, "store")})
        with LiveAnalysis(profile, table=False) as analysis:
            runs = {n: store_run(analysis.client, oxidation(n)) for n in (100, 1000, 10_000)}
            yield from _exports(analysis.client, runs, Path(folder))
            if CHROMIUM:
                yield from _page(analysis, runs, Path(folder))


def _changes():
    from phasewatch.analysis.changes import ChangeDetector

    results = list(oxidation(300))

    def detect():
        detector = ChangeDetector()
        for result in results:
            detector(result)

    return Row("change detection, a pattern of 1,500 bins", best_of(detect, 3) / len(results))


def _exports(client, runs, folder):
    from phasewatch.storage.runs import read_results
    from phasewatch.workflows.export import export

    for frames in (100, 1000):
        uid = runs[frames]
        yield Row(
            f"read_results, {frames:,} frames", best_of(lambda u=uid: read_results(client, u), 2)
        )
        began = time.perf_counter()
        export(client, uid, folder / "files")
        yield Row(f"export in every format, {frames:,} frames", time.perf_counter() - began)
    seconds, memory = phasewatch("export", runs[100], "--store", folder / "store", cwd=folder)
    yield Row("`export`, 100 frames, starting Tiled", seconds, memory=memory)


def _page(analysis, runs, folder):
    """The page's server is its own process, as it is at a beamline."""
    command = [PHASEWATCH, "view", folder / "store"]
    with subprocess.Popen(
        [*command, "--port=0", "--no-browser"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url = next(word for word in server.stdout.readline().split() if "://" in word)
            with chromium() as browser:
                yield from _browse(browser, url, runs)
                yield _follow(new_page(browser), url, analysis)
        finally:
            server.terminate()


def _browse(browser, url, runs):
    for frames, uid in runs.items():
        page = new_page(browser)  # with an empty cache
        began = time.perf_counter()
        page.goto(f"{url}#{uid}")
        page.wait_for_selector(f"body[data-series='{frames}'][data-frame='{frames - 1}']")
        limit = LIMIT if frames == 10_000 else {}
        yield Row(f"page: open a run of {frames:,} frames", time.perf_counter() - began, **limit)
        if frames == 10_000:
            began = time.perf_counter()
            for frame in range(500, frames, 1000):
                page.locator("#slider").fill(str(frame))
                wait_for_frame(page, frame)
            yield Row("page: go to another of 10,000 frames", (time.perf_counter() - began) / 10)
        page.close()


def _follow(page, url, analysis):
    """From a frame's event, through phase identification and Tiled, to its figures."""
    import threading

    import bluesky.plans as bp
    from bluesky import RunEngine
    from phasewatch import simulators as sim

    furnace = sim.TemperatureController()
    detector = sim.AreaDetector(sim.ReactingPowder(furnace), sim.flat_panel(1024))
    engine, taken, shown = RunEngine(context_managers=[]), [], []
    engine.subscribe(analysis)
    engine(bp.count([detector]), **detector.metadata)  # loads the models
    analysis.drain()
    page.goto(url)
    wait_for_frame(page, 0)
    engine.subscribe(lambda name, doc: taken.append(time.perf_counter()), "event")
    plan = bp.count([detector], 10, delay=1.37)
    scan = threading.Thread(target=engine, args=(plan,), kwargs=detector.metadata)
    scan.start()
    for frame in range(1, 10):
        page.wait_for_function(f"() => Number(document.body.dataset.frame) >= {frame}")
        shown.append(time.perf_counter())
    scan.join()
    slowest = float(np.max(np.subtract(shown, taken[1:])))
    return Row("page: from a frame's event to its figures, slowest of 9", slowest, **LIMIT)
