"""What users do with the page, and what it must then show."""

from dataclasses import replace

import numpy as np
import pytest
from phasewatch.analysis import Result

from tests.viewer.browsing import (
    lines,
    place_of,
    point_at,
    wait_for_frame,
    wait_for_series,
    zoom,
)
from tests.viewer.stored import GrowingRun, crowded, oxidation, store_run

expect = pytest.importorskip("playwright.sync_api").expect
slow = pytest.mark.slow
FRAMES = list(oxidation(40))
LAPTOP = {"width": 1366, "height": 650}


@pytest.fixture
def show(page, served):
    """Opens the page on a new run of some results, which is live unless it has an ending."""

    def show(results, sample="nickel", ending=None):
        results = list(results)
        run = GrowingRun(served[0], sample).add(results, ending)
        page.goto("about:blank")
        page.goto(served[1])
        wait_for_series(page, len(results))
        return run

    return show


def no_beam(result):
    return replace(result, status="no beam", reason="the ring is down", phases=None)


def wait_for_last(page, x):
    page.wait_for_function(f"() => series._fullData[1].x.at(-1) == {x}")


def test_a_double_click_only_zooms_out_and_a_lost_beam_is_then_seen(page, show):
    run = show(FRAMES[:20])
    zoom(page, 350, 400)
    page.mouse.dblclick(*place_of(page, "series", 370, 3))
    wait_for_last(page, 490)
    page.wait_for_timeout(800)  # A single click would have been acted on by now.
    run.add([no_beam(FRAMES[20])])
    wait_for_frame(page, 20)
    expect(page.locator("#follow")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#state")).to_have_text("Live: no beam")


@slow
def test_an_old_frame_is_called_old_and_the_newest_is_reported(page, show):
    run = show(FRAMES[:20])
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#newest")).to_have_text(
        "An old frame is on show. The newest, 19, is good."
    )
    expect(page.locator("#state")).to_have_text("Live, not followed")
    run.add([no_beam(FRAMES[20])])
    expect(page.locator("#newest")).to_contain_text("The newest, 20: no beam")
    assert page.locator("#state.good, #verdict.good").count() == 0


@slow
@pytest.mark.parametrize("shares", ["fractions", "components"])
def test_a_zoom_changes_no_number(page, show, shares):
    show(crowded(30), ending=("success", ""))
    page.select_option("#shares", shares)
    page.wait_for_function(f"() => components.closest('.card').hidden == {int(shares[0] == 'f')}")
    expect(page.locator("#series .legend")).to_contain_text("NaCl" if shares[0] == "f" else "NMF")
    whole = lines(page)
    zoom(page, 500, 560)
    part = lines(page)
    assert part.keys() == whole.keys() and len(part) > 6
    for key, points in part.items():
        assert len(points) == 7
        assert points == pytest.approx({x: whole[key][x] for x in points}, nan_ok=True, abs=1e-6)


@slow
def test_a_zoom_onto_failed_frames_can_be_left(page, show):
    def failed(result):
        keep = {key: getattr(result, key) for key in ("frame", "time", "temperature")}
        return Result(status="failed", reason="no file", **keep)

    show(failed(result) if 10 <= result.frame < 20 else result for result in FRAMES)
    zoom(page, 420, 470)
    expect(page.locator("#series .legend")).to_contain_text("bad frame")
    page.mouse.dblclick(*place_of(page, "series", 450, 3))
    wait_for_last(page, 690)


@slow
def test_a_frame_number_can_be_typed_during_a_scan(page, show):
    run = show(FRAMES[:20])
    page.click("#number")
    page.keyboard.type("1")
    run.add(FRAMES[20:25])
    wait_for_frame(page, 24)
    page.keyboard.type("0\n")
    wait_for_frame(page, 10)
    expect(page.locator("#number")).to_have_value("10")


@slow
def test_a_replay_of_yesterdays_files_is_live_until_it_stalls(page, show, monkeypatch):
    show(replace(result, time=result.time - 90_000 + 600 * result.frame) for result in FRAMES[:5])
    expect(page.locator("#state")).to_have_text("● Live")
    expect(page.locator("#rate")).not_to_contain_text("min")
    monkeypatch.setattr("phasewatch.viewer._status.SILENCE", 0)
    expect(page.locator("#state.alert")).to_contain_text("No frame for")


@slow
def test_a_saturated_frame_sets_no_scale_and_is_marked(page, show):
    def scale():
        return page.evaluate("series.data[0].colorbar.ticktext.map(Number)")

    show(FRAMES[:9])
    sound = scale()
    blinding = replace(FRAMES[9].pattern, intensity=np.full(1500, 6e6))
    show([*FRAMES[:9], replace(FRAMES[9], status="saturated", pattern=blinding, phases=None)])
    assert scale() == pytest.approx(sound, rel=0.1)
    assert lines(page)["bad frame", "y2"] == {390: 0}


@slow
def test_the_page_stays_on_a_frame_that_is_studied_and_offers_the_next_scan(page, show, served):
    first = show(FRAMES[:20], "first")
    zoom(page, 350, 400)
    page.locator("#slider").fill("7")
    store_run(served[0], FRAMES[:3], "second")
    expect(page.locator("#offer")).to_contain_text("second")
    expect(page.locator("#where")).to_contain_text("frame 7")
    assert page.url.endswith(f"#{first.uid}/7") and max(lines(page)["Ni", "y3"]) == 400
    page.click("#offer")
    wait_for_series(page, 3)
    assert page.url == served[1]


@slow
def test_pointing_at_a_ramp_that_holds_gives_the_temperature(page, show):
    show(replace(result, temperature=min(500 + 20 * result.frame, 700)) for result in FRAMES[:30])
    assert point_at(page, "series", 17.2, 3).startswith("700 K")
    page.mouse.move(0, 0)
    expect(page.locator("#series .hovertext")).to_have_count(0)
    assert point_at(page, "series", 3, 3).startswith("560 K")


@slow
def test_follow_leaves_a_zoom_for_the_new_frames(page, show):
    run = show(FRAMES[:20])
    zoom(page, 350, 400)
    run.add(FRAMES[20:25])
    page.click("#follow")
    wait_for_last(page, 540)
    wait_for_frame(page, 24)


def test_six_phases_and_all_that_is_known_of_them_fit_a_laptop(page, show):
    page.set_viewport_size(LAPTOP)
    show(crowded(20))
    for selector in ("#follow", "#series", "#pattern", "#verdict", "#changes li"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
    expect(page.locator(".found")).to_have_count(6)
    for phase in page.locator(".found").all():
        expect(phase).to_be_in_viewport(ratio=0.99)
    for text in (
        "± 0.4",
        "a 3.0114(4) Å",
        "size 295(12) Å",
        "or YMnO3_Pnma",
        "KCl: fits, 3.2% larger",
    ):
        expect(page.locator("#found")).to_contain_text(text)
    expect(page.locator("#found")).to_contain_text("10% of the peaks' area is unexplained")
    assert "NaCl alone" in page.evaluate("pattern.data.map(trace => trace.name)")
    assert lines(page)["unexplained", "y3"][400] == pytest.approx(6)
    page.check("#panels [value=size]")
    expect(page.locator("#series")).to_contain_text("Size (Å)")
    assert lines(page)["NaCl", "y5"][400] == pytest.approx(250)


@slow
def test_a_solution_run_has_room_for_its_plots_on_a_laptop(page, show):
    page.set_viewport_size(LAPTOP)
    show(replace(result, phases=None) for result in oxidation(20, solution=True))
    for selector in ("#follow", "#series", "#pdf", "#pattern", "#model"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
    for plot in ("series", "pdf", "pattern"):
        assert page.evaluate(f"{plot}._fullLayout.yaxis._length") > 110


@slow
def test_a_search_answers_and_the_arrow_keys_then_step_through_frames(page, show, served):
    older = store_run(served[0], FRAMES[:6], "perovskite")
    show(FRAMES[:3])
    page.fill("#search", "no such sample")
    expect(page.locator("#matches")).to_contain_text("None")
    page.fill("#search", "perov")
    page.click("#matches >> text=perovskite")
    wait_for_frame(page, 5)
    page.keyboard.press("ArrowLeft")
    wait_for_frame(page, 4)

    page.select_option("#runs", "")
    wait_for_frame(page, 2)
    page.focus("#runs")
    page.select_option("#runs", older)
    wait_for_frame(page, 5)
    page.keyboard.press("ArrowLeft")
    wait_for_frame(page, 4)
    expect(page.locator("#runs")).to_have_value(older)


@slow
def test_a_failed_scan_gives_its_reason(page, show):
    show(FRAMES[:3], ending=("fail", "the furnace <b>tripped</b>"))
    expect(page.locator("#state")).to_have_text("Failed")
    expect(page.locator("#ending")).to_have_text("The scan failed: the furnace <b>tripped</b>")


@slow
def test_an_address_leads_to_its_run_and_frame(page, served):
    uid = store_run(served[0], FRAMES[:9])
    store_run(served[0], FRAMES[:2])
    page.goto(f"{served[1]}#{uid}/4")
    wait_for_frame(page, 4)
    page.keyboard.press("ArrowRight")
    wait_for_frame(page, 5)
    page.reload()
    wait_for_frame(page, 5)
    page.goto(f"{served[1]}#{uid}/999")
    wait_for_frame(page, 8)


@slow
def test_dark_mode_follows_the_system_and_saved_figures_stay_light(page, show):
    def paper():
        return page.evaluate("pattern.layout.paper_bgcolor")

    show(FRAMES[:5], "Ni/NiO 5%")
    assert paper() == "white"
    page.emulate_media(color_scheme="dark")
    page.wait_for_function("() => pattern.layout.paper_bgcolor == '#1A2430'")
    expect(page.locator("aside .card").first).to_have_css("background-color", "rgb(26, 36, 48)")
    for kind, start in [("PNG", b"\x89PNG"), ("SVG", b"<svg")]:
        page.hover("#pattern")
        with page.expect_download() as saved:
            page.click(f"#pattern [data-title='Save as {kind}']")
        assert saved.value.suggested_filename == f"Ni_NiO_5_frame_4_pattern.{kind.lower()}"
        assert saved.value.path().read_bytes().startswith(start)
    drawing = saved.value.path().read_text()
    assert "measured" in drawing and "rgb(26, 36, 48)" not in drawing
