"""The agent beside a real queue server and Redis, on loopback."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from importlib.resources import files
from pathlib import Path

import pytest
import zmq.devices
from bluesky.callbacks.zmq import RemoteDispatcher
from phasewatch.agents import QueueDriver, SpreadAgent, resume
from phasewatch.simulators import simulate_wafer
from phasewatch.storage import unpack

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("redis-server"), reason="redis-server is not installed"),
]
WAFER = simulate_wafer(1, points=120)
DEVICES = """
from bluesky import RunEngine
from phasewatch import simulators as _sim
from phasewatch.analysis import Pattern as _Pattern

RE = RunEngine()
stage = _sim.XYStage()
_wafer = _sim.simulate_wafer(1, points=120)
_sample = _sim.WaferSample(_wafer, lambda: (stage.x.position, stage.y.position))
xrd = _sim.CurveDetector(lambda: _Pattern(_wafer.q, _sample(_wafer.q)))
"""
PERMISSIONS = """
user_groups:
  root: {allowed_plans: [null], allowed_devices: [null]}
  primary: {allowed_plans: [":.*"], allowed_devices: [":?.*:depth=2"]}
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listen(dispatcher):
    with suppress(asyncio.CancelledError):  # which is how it stops
        dispatcher.start()


def stop(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@pytest.fixture
def server(tmp_path):
    """Yield the queue server's API and the port on which its documents come out."""
    client = pytest.importorskip("bluesky_queueserver_api.zmq")
    redis, control, inward, outward = (free_port() for _ in range(4))
    startup = tmp_path / "startup"
    startup.mkdir()
    (startup / "00-devices.py").write_text(DEVICES)
    (startup / "90-agent.py").write_text(
        (files("phasewatch.profiles") / "startup/queueserver.py").read_text()
    )
    (startup / "user_group_permissions.yaml").write_text(PERMISSIONS)
    with ExitStack() as stack:

        def start(*command):
            environment = os.environ | {"PHASEWATCH_PROXY": f"127.0.0.1:{inward}"}
            process = subprocess.Popen(
                command, cwd=tmp_path, env=environment, start_new_session=True
            )
            stack.callback(stop, process)

        proxy = zmq.devices.ThreadProxy(zmq.XSUB, zmq.XPUB)
        proxy.bind_in(f"tcp://127.0.0.1:{inward}")
        proxy.bind_out(f"tcp://127.0.0.1:{outward}")
        proxy.start()
        start("redis-server", "--bind", "127.0.0.1", "--port", str(redis), "--save", "")
        start(
            Path(sys.executable).with_name("start-re-manager"),
            f"--zmq-control-addr=tcp://127.0.0.1:{control}",
            f"--redis-addr=127.0.0.1:{redis}",
            f"--startup-dir={startup}",
        )
        api = client.REManagerAPI(zmq_control_addr=f"tcp://127.0.0.1:{control}", timeout_recv=20)
        stack.callback(api.close)
        for _ in range(10):
            with suppress(api.RequestTimeoutError):
                api.status()
                break
        api.environment_open()
        api.wait_for_idle(timeout=300)
        api.queue_autostart(True)
        yield api, outward


def test_the_agent_feeds_a_queue_server_and_skips_what_it_cannot_measure(server, live):
    (api, port), analysis = server, live("spread")
    points = WAFER.points.take(list(range(120)))
    points.xy[5] = 70, 0  # beyond the stage, which this agent is not told
    agent, decisions = SpreadAgent(points), []
    agent.force(5)
    driver = QueueDriver(api, ["xrd"], "stage.x", "stage.y", agent, analysis)
    dispatcher = RemoteDispatcher(f"127.0.0.1:{port}", deserializer=unpack)
    dispatcher.subscribe(driver)
    threading.Thread(target=listen, args=[dispatcher], daemon=True).start()
    time.sleep(1)  # 0MQ drops what is sent while it connects.
    try:
        driver.run(6, batch=2, timeout=120, watch=decisions.append, md={"sample_name": "queued"})
    finally:
        dispatcher.stop()

    assert [d["status"] == "ok" for d in decisions] == [False] + [True] * 6
    assert api.status(reload=True)["items_in_queue"] == 0
    again = SpreadAgent(points)
    assert resume(again, analysis, "queued") == 6
    assert again.growing.measured == agent.growing.measured
    for point in agent.growing.measured:
        assert list(again.growing.pattern(point)[1]) == list(WAFER.intensity[point])
