"""The page, in a real browser."""

import threading
from dataclasses import replace

import bluesky.plan_stubs as bps
import bluesky.plans as bp
import pytest
from bluesky import RunEngine
from phasewatch import agents
from phasewatch import simulators as sim
from phasewatch.viewer import save_report, serve

from tests.viewer.browsing import click_at, wait_for_frame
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


def on_container(live, client, tiled_url, tmp_path, name):
    url = f"{tiled_url}/api/v1/metadata/{client.item['id']}"
    return live(name, store={"url": url, "folder": tmp_path})


def test_it_follows_a_running_scan_and_survives_a_restart_of_its_server(
    page, live, client, tiled_url, tmp_path
):
    analysis = on_container(live, client, tiled_url, tmp_path, "powder")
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
def test_a_spread_shows_its_maps_and_a_click_finds_the_frame(
    page, live, client, tiled_url, tmp_path
):
    analysis = on_container(live, client, tiled_url, tmp_path, "spread")
    wafer = sim.simulate_wafer(points=60)
    devices, agent = sim.ReplayedSpread(wafer), agents.SpreadAgent(wafer.points)
    plan = agents.explore_spread(
        [devices.detector], devices.stage.x, devices.stage.y, agent, analysis, 6
    )
    in_thread(plan, analysis, **devices.detector.metadata).join()
    analysis.drain()
    with serve(client) as url:
        page.goto(url)
        wait_for_frame(page, 5)
        expect(page.locator("#composition")).to_contain_text(wafer.points.elements[0])
        expect(page.locator("#wafer")).to_contain_text("measured")
        click_at(page, "wafer", *wafer.points.xy[agent.growing.measured[2]].tolist())
        wait_for_frame(page, 2)
        expect(page.locator("#wafer .legend")).to_contain_text("next")
        page.goto("about:blank")
