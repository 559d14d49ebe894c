import os
import socket
from contextlib import closing
from dataclasses import replace

import httpx2
import pytest
from phasewatch.analysis import InputError, Result
from phasewatch.storage import Store
from phasewatch.viewer import serve

from tests.viewer.stored import oxidation, store_run


@pytest.fixture
def web(client):
    with (
        serve(client, allowed_hosts=["proxy.example"]) as url,
        httpx2.Client(base_url=url, timeout=60, trust_env=False) as web,
    ):
        yield web


def test_it_listens_on_loopback_and_answers_only_to_its_own_names(web):
    assert web.base_url.host == "127.0.0.1"
    for host, code in [
        ("localhost:1", 200),
        ("[::1]", 200),
        ("Proxy.example", 200),
        ("other.example", 400),
        ("127.0.0.1.example", 400),
    ]:
        assert web.get("/api/runs", headers={"Host": host}).status_code == code


def test_it_only_reads_and_never_sends_the_key(web, client, tiled_url):
    uid = store_run(client, oxidation(3))
    for path in (
        "/",
        "/page.js",
        "/api/runs",
        "/api/status",
        "/api/frame",
        "/api/series",
        "/api/maps",
    ):
        answer = web.get(path, params={"run": uid, "frame": 0})
        assert answer.status_code == 200
        everything = answer.text + str(answer.headers)
        assert os.environ["TILED_API_KEY"] not in everything and tiled_url not in everything
        assert {web.request(method, path).status_code for method in ("POST", "PUT", "DELETE")} == {
            405
        }


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"run": "../x"}, "not the uid"),
        ({"run": "gone"}, "no such run"),
        ({"frame": 3}, "has 3 frames"),
        ({"against": "x"}, "cannot plot"),
    ],
)
def test_a_bad_request_gets_one_sentence(web, client, query, message):
    uid = store_run(client, oxidation(3))
    assert message in web.get("/api/frame", params={"run": uid, "frame": 0} | query).json()["error"]


def test_runs_of_one_frame_or_only_bad_frames_are_shown(web, client):
    (good,) = oxidation(1)
    failed = Result(status="failed", reason="no calibration")
    for results in (
        [good],
        [failed],
        [failed, replace(good, frame=1)],
        [good, replace(failed, frame=1)],
    ):
        run = {"run": store_run(client, results), "frame": 0, "shares": "components"}
        bad = sum(result.status != "ok" for result in results)
        assert web.get("/api/status", params=run).json()["bad"].get("failed", 0) == bad
        assert web.get("/api/frame", params=run).json()["status"] == results[0].status
        assert bool(web.get("/api/series", params=run).json()["figures"]) == (bad < len(results))


def test_a_long_run_is_thinned_but_ends_on_its_last_frame(web, client):
    run = {"run": store_run(client, oxidation(1200, preview=8)), "against": "frame"}
    whole, part = (
        web.get("/api/series", params=run | span).json()["figures"]["series"]["data"][1]["x"]
        for span in ({}, {"span": [100, 110]})
    )
    assert len(whole) == 400 and whole[-1] == 1199
    assert part == list(range(100, 111))


def test_a_port_in_use_is_explained(client):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = pytest.raises(InputError, match="already in use")
        with refused, serve(client, port=taken.getsockname()[1]):
            pass


@pytest.mark.slow
def test_it_says_when_tiled_has_stopped(tmp_path):
    from tiled.client import from_uri

    store = Store(tmp_path)
    address, key = store.address()
    client = from_uri(address, api_key=key)
    with closing(client.context), serve(client) as url:
        store.close()
        answer = httpx2.get(f"{url}api/runs", trust_env=False)
    assert answer.status_code == 502 and "not answering" in answer.json()["error"]
