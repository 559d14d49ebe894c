"""A facility's set-up on loopback: stock Tiled, on PostgreSQL, behind a proxy with a size limit."""

import http.client
import os
import shutil
import subprocess
import tempfile
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.callbacks.services import free_port

LIMIT = 1 << 20  # nginx's default


@contextmanager
def postgres():
    """Gives the addresses of two new databases, for the catalog and for the tables."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if not (initdb := next(filter(None, found), None)):
        pytest.skip("needs PostgreSQL; on Debian, apt-get install postgresql")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-sync", "-D", "db")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -F"
        run("pg_ctl", "-D", "db", "-l", "log", "-w", "-o", options, "start")
        try:
            for name in ("catalog", "tables"):
                run("createdb", "-h", "127.0.0.1", "-p", str(port), "-U", "postgres", name)
            yield [f"postgresql://postgres:x@127.0.0.1:{port}/{db}" for db in ("catalog", "tables")]
        finally:
            run("pg_ctl", "-D", "db", "-m", "immediate", "stop")


class Proxy(ThreadingHTTPServer):
    """Forwards to Tiled, unless `refuse(method, path, body)` gives a status to answer with."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.target = target.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.refuse = lambda method, path, body: None
        self.too_large = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Forward(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("content-length") or 0))
        if len(body) > LIMIT:
            self.server.too_large += 1
            return self.send_error(413)
        if status := self.server.refuse(self.command, self.path, body):
            return self.send_error(status)
        with closing(http.client.HTTPConnection(self.server.target)) as tiled:
            tiled.request(self.command, self.path, body, dict(self.headers))
            answer = tiled.getresponse()
            content = answer.read()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in ("transfer-encoding", "content-length"):
                self.send_header(name, value)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    def log_message(self, *_):
        pass
