"""The page when its results are not there yet, or their server refuses, hangs or dies."""

import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import psutil
import pytest
from phasewatch.storage import Store, open_store
from phasewatch.viewer import serve

from tests.viewer.browsing import wait_for_frame
from tests.viewer.stored import GrowingRun, oxidation

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api").expect
FRAMES = list(oxidation(6))


@contextmanager
def front(url):
    """A proxy on loopback that passes reads on to `url` while it is `open` and not `refusing`."""

    class Relay(BaseHTTPRequestHandler):
        def do_GET(self):
            proxy.open.wait()
            if proxy.refusing:
                return self.send_error(401)
            with suppress(httpx2.TransportError, ConnectionError):
                answer = onward.get(url + self.path, headers=dict(self.headers))
                self.send_response(answer.status_code)
                self.send_header("Content-Type", answer.headers.get("content-type", ""))
                self.end_headers()
                self.wfile.write(answer.content)

        def log_message(self, *_):
            pass

    with (
        httpx2.Client(trust_env=False, timeout=90) as onward,
        ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy,
    ):
        proxy.refusing, proxy.open = False, threading.Event()
        proxy.open.set()
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.open.set()
            proxy.shutdown()


@contextmanager
def view(*arguments):
    command = [Path(sys.executable).with_name("phasewatch"), "view", "--port=0"]
    with subprocess.Popen(
        [*command, "--no-browser", *arguments], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process, next(w for w in process.stdout.readline().split() if "://" in w)
        finally:
            process.terminate()


def forgive(page, *codes):
    page.goto("about:blank")
    page.errors[:] = [e for e in page.errors if not any(f"status of {c}" in e for c in codes)]


def test_a_facilitys_tiled_that_refuses_the_key_or_hangs_is_named_and_waited_for(
    page, client, tiled_url, monkeypatch
):
    run = GrowingRun(client).add(FRAMES[:2])
    with front(tiled_url) as proxy:
        address = f"http://127.0.0.1:{proxy.server_port}/api/v1/metadata/{client.item['id']}"
        with open_store(address) as facility, serve(facility) as url:
            page.goto(url)
            wait_for_frame(page, 1)
            proxy.refusing = True
            expect(page.locator("#problem")).to_contain_text("TILED_API_KEY")
            expect(page.locator("#state")).to_have_text("Not updating")
            proxy.refusing = False
            expect(page.locator("#state")).to_have_text("● Live")

            with monkeypatch.context() as patch:
                patch.setattr("phasewatch.viewer._app.PATIENCE", 1)
                proxy.open.clear()
                expect(page.locator("#state")).to_have_text("Not updating")
                expect(page.locator("#problem")).to_contain_text("does not answer")
            proxy.open.set()
            run.add(FRAMES[2:])
            wait_for_frame(page, 5)
            expect(page.locator("#problem")).to_be_hidden()
            forgive(page, 502, 504)


def test_view_waits_for_the_first_scan_restarts_its_tiled_and_answers_to_an_allowed_name(
    page, tmp_path
):
    folder = tmp_path / "results"
    with view(folder, "--allow-host=beamline.localhost") as (process, url):
        # Chromium itself takes every name under localhost to this machine.
        assert page.goto(url.replace("127.0.0.1", "other.localhost")).status == 400
        page.goto(url.replace("127.0.0.1", "beamline.localhost"))
        expect(page.locator("#empty")).to_contain_text("No results yet")
        assert not folder.exists()

        store = Store(folder)
        try:
            run = GrowingRun(store.client).add(FRAMES[:2])
            wait_for_frame(page, 1)
            problems = []
            page.on("response", lambda answer: answer.status == 502 and problems.append(answer))
            (tiled,) = psutil.Process(process.pid).children()
            tiled.kill()
            run.add(FRAMES[2:])
            wait_for_frame(page, 5)
            assert not problems
        finally:
            store.close()
        forgive(page, 400, 504)
