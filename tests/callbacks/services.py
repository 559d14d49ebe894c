"""Real servers and listeners on loopback, as processes that a test can kill."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx2

BIN = Path(sys.executable).parent


def until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Process:
    """A command whose output goes to a log, and which can be started again."""

    def __init__(self, command, log, **environment):
        self.command, self.path, self.environment = list(map(str, command)), log, environment
        self.start()

    def start(self):
        with self.path.open("w") as log:
            environment = {**os.environ, **self.environment}
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=environment)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self.path.read_text()

    def wait_for(self, text):
        until(lambda: text in self.log or self.process.poll() is not None)
        assert text in self.log, self.log
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class FacilityTiled(Process):
    """Tiled's own command, with an API key, on a port that survives a restart."""

    def __init__(self, folder, key, readable=(), databases=None):
        catalog, tables = databases or (
            f"{folder}/catalog.db",
            f"sqlite:///{folder}/data/tables.db",
        )
        (folder / "data").mkdir(parents=True)
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        (folder / "config.yml").write_text(f"""
            uvicorn: {{host: 127.0.0.1, port: {port}}}
            streaming_cache: {{uri: memory}}
            access_control:
              access_policy: tiled.access_control.access_policies:DummyAccessPolicy
              args: {{}}
            catalog:
              uri: "{catalog}"
              init_if_not_exists: true
              writable_storage: [{folder}/data, "{tables}"]
              readable_storage: {[str(path) for path in (folder, *readable)]}
        """)
        command = [BIN / "tiled", "serve", "config", folder / "config.yml"]
        super().__init__(command, folder / "log", TILED_SINGLE_USER_API_KEY=key)

    def start(self):
        super().start()
        until(self._answers)

    def _answers(self):
        assert self.process.poll() is None, self.log
        try:
            return httpx2.get(f"{self.url}/healthz", trust_env=False).is_success
        except httpx2.TransportError:
            return False


class ZmqProxy(Process):
    """The forwarder that Bluesky's proxy is. Older ones cannot keep to loopback."""

    def __init__(self, folder):
        self.input, self.output = (f"127.0.0.1:{free_port()}" for _ in range(2))
        script = (
            "import sys, zmq; front, back = map(zmq.Context().socket, [zmq.SUB, zmq.PUB]);"
            "front.bind(sys.argv[1]); front.subscribe(''); back.bind(sys.argv[2]);"
            "print('up', flush=True); zmq.proxy(front, back)"
        )
        addresses = f"tcp://{self.input}", f"tcp://{self.output}"
        super().__init__([sys.executable, "-c", script, *addresses], folder / "proxy.log")
        self.wait_for("up")


def listener(folder, tiled_url, tables):
    """`phasewatch listen` on a profile that only integrates."""
    profile = folder / "beamline.toml"
    profile.write_text(f'[store]\nurl = "{tiled_url}"\n[detector]\ndata_roots = ["."]\n{tables}')
    return Process([BIN / "phasewatch", "listen", profile], folder / "listen.log").wait_for(
        "listening"
    )
