"""The page, in a real browser."""

import json
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import bluesky.plan_stubs as bps
import bluesky.plans as bp
import numpy as np
import pytest
from bluesky import RunEngine
from phasewatch import simulators as sim
from phasewatch.analysis import Column, Step
from phasewatch.callbacks import LiveAnalysis
from phasewatch.profiles import load_profile
from phasewatch.viewer import save_report, serve

from tests.viewer.browsing import click_at, lines, wait_for_frame, wait_for_series
from tests.viewer.stored import oxidation, store_run

expect = pytest.importorskip("playwright.sync_api").expect
HOSTILE = "<script>window.ran=1</script><img src=x onerror='window.ran=1'>"


def in_thread(plan, analysis, **md):
    """Playwright has this thread's event loop, so the RunEngine gets another."""

    def run():
        engine = RunEngine(context_managers=[])
        engine.subscribe(analysis)
        engine(plan, **md)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


@pytest.fixture
def store(client, tiled_url, tmp_path):
    """A profile's table that sends the results to `client`."""
    return {"url": f"{tiled_url}/api/v1/metadata/{client.item['id']}", "folder": tmp_path}


def test_it_follows_a_running_scan_and_survives_a_restart_of_its_server(page, live, client, store):
    analysis = live("powder", store=store)
    detector = sim.AreaDetector(sim.ReactingPowder(sim.TemperatureController()))
    allowed = threading.Semaphore(0)

    def one_shot(detectors):
        while not allowed.acquire(blocking=False):
            yield from bps.sleep(0.05)
        yield from bps.one_shot(detectors)

    with serve(client) as url:
        page.goto(url)
        expect(page.locator("#empty")).to_contain_text("No results yet")
        plan = bp.count([detector], 3, per_shot=one_shot)
        scan = in_thread(plan, analysis, sample_name="live", **detector.metadata)
        allowed.release()
        wait_for_frame(page, 0)
        expect(page.locator("#state")).to_contain_text("Live")
        expect(page.locator("#found")).to_contain_text("MnCO3")
        detector.flux.put(0)
        allowed.release()
        expect(page.locator("#verdict")).to_contain_text("Frame 1: no beam")
        expect(page.locator("#bad")).to_contain_text("1")
        assert page.errors == []

    expect(page.locator("#problem")).to_contain_text("No answer")
    detector.flux.put(1)
    allowed.release()
    scan.join()
    with serve(client, port=int(url.split(":")[-1].strip("/"))):
        wait_for_frame(page, 2)
        expect(page.locator("#problem")).to_be_hidden()
        expect(page.locator("#state")).to_have_text("Finished")
        page.goto("about:blank")
    page.errors[:] = [error for error in page.errors if "net::ERR_" not in error]


@pytest.mark.slow
def test_an_old_run_can_be_browsed(page, client):
    results = list(oxidation(30, solution=True))
    old = store_run(client, results, "older")
    store_run(client, results[:2], "newer")
    with serve(client) as url:
        page.goto(url)
        wait_for_frame(page, 1)
        page.select_option("#runs", old)
        page.wait_for_selector("body[data-series='30'][data-frame='29']")
        expect(page.locator("#series .xtitle")).to_have_text("Temperature (K)")

        click_at(page, "series", 450, 2)
        wait_for_frame(page, 15)
        expect(page.locator("#found")).to_contain_text("50.0%")
        page.keyboard.press("ArrowLeft")
        wait_for_frame(page, 14)
        page.click("#changes >> text=pattern changed")
        wait_for_frame(page, 10)

        page.check("#caked")
        expect(page.locator("#image .ytitle")).to_contain_text("Azimuth")
        picture = "document.getElementById('model').toDataURL()"
        before = page.evaluate(picture)
        page.drag_and_drop("#model", "#image")
        assert page.evaluate(picture) != before

        page.evaluate("Plotly.relayout('series', {'xaxis.range[0]': 399, 'xaxis.range[1]': 441})")
        page.wait_for_function("() => document.getElementById('series').data[1].x.length == 5")
        page.select_option("#shares", "components")
        expect(page.locator("#components")).to_contain_text("NMF 1")
        page.click("#follow")
        wait_for_frame(page, 29)
        page.goto("about:blank")


def test_names_stay_text_in_the_page_and_the_report(page, client, tmp_path):
    def rename(result):
        phases = tuple(
            replace(p, name=HOSTILE + p.name, formula=HOSTILE) for p in result.phases.phases
        )
        return replace(result, reason=HOSTILE, phases=replace(result.phases, phases=phases))

    uid = store_run(client, map(rename, oxidation(6, solution=True)), HOSTILE)
    with serve(client) as url:
        page.goto(url)
        page.wait_for_selector("body[data-series='6'][data-frame='5']")
        for place in ("#runs", "#found", "#remark", "#series .legend", "#pattern .legend"):
            expect(page.locator(place)).to_contain_text(HOSTILE)
        assert page.evaluate("window.ran") is None
        page.goto("about:blank")

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    report = save_report(client[uid], tmp_path / "report.html").as_uri()
    page.goto(report)
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator(".js-plotly-plot")).to_have_count(5)
    assert page.evaluate("window.ran") is None
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [report]


@pytest.mark.slow
def test_a_plain_explore_is_watched_and_a_click_on_its_map_finds_the_frame(
    page, client, store, tmp_path
):
    wafer = sim.simulate_wafer(points=60)
    points = wafer.points
    places = {"xy": points.xy, "composition": points.composition, "elements": points.elements}
    np.savez(tmp_path / "w.npz", x=wafer.q, x_unit="q_A^-1", intensity=wafer.intensity, **places)
    command = [Path(sys.executable).with_name("phasewatch"), "explore", "w.npz", "--budget=6"]
    with serve(client) as url:
        page.goto(url)
        expect(page.locator("#empty")).to_contain_text("No results yet")
        printed = subprocess.check_output(
            [*command, "--json", "--store", store["url"]], cwd=tmp_path
        )
        measured = [json.loads(line)["point"] for line in printed.splitlines()]
        wait_for_frame(page, 5)
        expect(page.locator("#state")).to_have_text("Finished")
        expect(page.locator("#composition")).to_contain_text(points.elements[0])
        expect(page.locator("#wafer")).to_contain_text("measured")
        click_at(page, "wafer", *points.xy[measured[2]].tolist())
        wait_for_frame(page, 2)
        expect(page.locator("#wafer .legend")).to_contain_text("next")
        page.goto("about:blank")


class Doubled(Step):
    name = "own"
    columns = (Column("twice", "1/angstrom", "Twice the frame's number."),)

    def __call__(self, result):
        return {"twice": 2.0 * result.frame}


@pytest.mark.slow
def test_a_users_step_has_a_value_beside_the_frame_and_a_curve(page, client, store):
    detector = sim.PatternDetector(
        sim.ReactingPowder(sim.TemperatureController()), np.linspace(1, 6, 500)
    )
    profile = load_profile("powder", store=store, phases=False, pdf=False)
    with LiveAnalysis(profile, steps=[Doubled()], table=False) as analysis:
        in_thread(bp.count([detector], 4), analysis, **detector.metadata).join()
    with serve(client) as url:
        page.goto(url)
        wait_for_series(page, 4)
        expect(page.locator("#found")).to_contain_text("own_twice 6 Å⁻¹")
        (curve,) = (line for (name, _), line in lines(page).items() if name == "own_twice")
        assert list(curve.values()) == [0, 2, 4, 6]
        page.goto("about:blank")
