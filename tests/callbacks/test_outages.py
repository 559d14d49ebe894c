"""Runs of 1,000 frames through outages: every frame exactly once, in its row."""

import gc
import os
import signal
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import bluesky.plan_stubs as bps
import bluesky.preprocessors as bpp
import numpy as np
import pytest
from bluesky import RunEngine
from bluesky.callbacks.zmq import Publisher
from bluesky.utils import RunEngineInterrupted
from bluesky_tiled_plugins import TiledWriter
from phasewatch import simulators as sim
from phasewatch.storage import open_store, pack, results_of
from tiled.client import from_uri

from tests.callbacks.runs import CALIBRATION, Run, frame, rows, scan, stored
from tests.callbacks.services import FacilityTiled, ZmqProxy, listener, until

pytestmark = pytest.mark.slow
LEVELS = list(range(100, 10100, 10))


@pytest.fixture
def server(tmp_path, tiled_url):
    with FacilityTiled(tmp_path / "tiled", os.environ["TILED_API_KEY"], [tmp_path]) as tiled:
        yield tiled


def take(callbacks, folder, at=None, pause=0.0):
    """Take the frames under a RunEngine, calling `at[n]()` before the nth."""
    detector = sim.FrameDetector([frame(level) for level in LEVELS], folder=folder)
    engine = RunEngine(context_managers=[])

    @bpp.stage_decorator([detector])
    @bpp.run_decorator(md={"calibration_md": CALIBRATION})
    def plan():
        for number in range(len(LEVELS)):
            (at or {}).get(number, lambda: None)()
            yield from bps.trigger_and_read([detector])
            yield from bps.sleep(pause)

    (uid,) = engine(plan(), callbacks)
    return uid


def assert_whole(table):
    assert list(table.level) == LEVELS
    assert list(table.raw_seq_num) == list(range(1, len(LEVELS) + 1))
    assert set(table.status) == {"ok"}


def test_tiled_killed_for_a_minute(plain, server, tmp_path, caplog):
    analysis = plain(store={"url": server.url, "folder": tmp_path / "store"})
    uid = take(analysis, tmp_path, {400: server.kill}, pause=0.01)
    time.sleep(60)
    assert "cannot be used" in caplog.text and analysis.progress().frames == 1000
    server.start()
    assert_whole(stored(analysis, uid))
    (journal,) = (tmp_path / "store" / "journal").glob("*/journal.sqlite")
    for table in ("documents", "rows", "seen"):
        assert sqlite3.connect(journal).execute(f"SELECT count(*) FROM {table}").fetchone() == (0,)


def test_tiled_slow_and_documents_repeated(plain, server, tmp_path):
    analysis, done = (
        plain(store={"url": server.url, "folder": tmp_path / "store"}),
        threading.Event(),
    )

    def stutter():
        while not done.is_set():
            server.process.send_signal(signal.SIGSTOP)
            done.wait(1.0)
            server.process.send_signal(signal.SIGCONT)
            done.wait(0.2)

    (thread := threading.Thread(target=stutter)).start()
    try:
        uid = take([analysis, lambda name, doc: analysis(name, doc)], tmp_path, pause=0.01)
    finally:
        done.set()
        thread.join()
    assert_whole(stored(analysis, uid))


def test_the_embedded_server_is_started_again_if_it_dies(plain, tmp_path):
    analysis = plain(store={"folder": tmp_path / "store"})
    kill = {300: lambda: analysis.client and analysis._threads.store._server.kill()}
    uid = take(analysis, tmp_path, kill, pause=0.005)
    analysis.drain(180)
    assert_whole(stored(analysis, uid))


def test_the_listener_killed_and_restarted(server, tmp_path):
    with open_store(server.url) as client, ZmqProxy(tmp_path) as proxy:
        publisher = Publisher(proxy.input, serializer=pack)
        tables = f'[listen.zmq]\naddress = "{proxy.output}"\n[raw]\nurl = "{server.url}"\n'
        with listener(tmp_path, server.url, tables) as service:
            events = {
                300: service.kill,
                600: lambda: (service.start(), service.wait_for("listening")),
            }
            # TiledWriter joins ophyd's folder and file name with no slash, so its parent is served.
            (frames := tmp_path / "frames").mkdir()
            uid = take([publisher, TiledWriter(client, batch_size=50)], frames, events, 0.01)
            until(lambda: any(run.metadata.get("stop") for run in results_of(client, uid)), 240)
        publisher.close()
        assert_whole(rows(client, uid).sort_values("raw_seq_num"))


def test_a_pause_that_rewinds(plain, tmp_path):
    analysis, engine = plain(), RunEngine(context_managers=[])
    detector = sim.FrameDetector([frame(level) for level in LEVELS], folder=tmp_path)

    @bpp.stage_decorator([detector])
    @bpp.run_decorator(md={"calibration_md": CALIBRATION})
    def plan():
        for number in range(997):
            if number % 10 == 0:
                yield from bps.checkpoint()
            if number == 503:
                yield from bps.pause()
            yield from bps.trigger_and_read([detector])

    engine.subscribe(analysis)
    with pytest.raises(RunEngineInterrupted):
        engine(plan())
    table = stored(analysis, engine.resume()[0])
    assert list(table.level) == LEVELS
    assert list(table.raw_seq_num) == [*range(1, 504), *range(501, 998)]


def test_a_detector_far_faster_than_the_analysis(plain, tmp_path):
    analysis, scanning = plain(), threading.Event()
    scanning.set()
    analysis.subscribe(lambda result: scanning.is_set() and time.sleep(0.1))
    uid = take(analysis, tmp_path)
    behind = analysis.progress()
    scanning.clear()
    assert behind.frames < 200 and behind.backlog > 800 and behind.lag > 0
    assert_whole(stored(analysis, uid))


def test_a_revoked_key(plain, server, tmp_path, caplog):
    analysis = plain(store={"url": server.url, "folder": tmp_path / "store"})
    run = Run(analysis).event(pe1_image=frame(100))
    analysis.drain(60)
    server.kill()
    old, server.environment = server.environment, {"TILED_SINGLE_USER_API_KEY": "another"}
    server.start()
    run.event(pe1_image=frame(200)).stop()
    until(lambda: "refused the key" in caplog.text)
    assert os.environ["TILED_API_KEY"] not in caplog.text
    client = from_uri(server.url, api_key="another")
    with closing(client.context):
        assert list(rows(client, run.uid).level) == [100]
    server.kill()
    server.environment = old
    server.start()
    assert list(stored(analysis, run).level) == [100, 200]


def test_200_runs_leave_memory_threads_and_files_flat(plain):
    analysis = plain()

    def after(runs):
        for number in range(runs):
            scan(analysis, [100, 200], sample_name=f"sample {number}")
        analysis.drain(600)
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return np.array(
            [pages * 4096 / 1e6, threading.active_count(), len(os.listdir("/proc/self/fd"))]
        )

    early = after(40)
    growth = after(160) - early
    assert (growth <= [25, 1, 2]).all(), growth
