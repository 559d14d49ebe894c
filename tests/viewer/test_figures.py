import base64
from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import pytest
import xarray as xr
from phasewatch import simulators as sim
from phasewatch.analysis import InputError, Integrator
from phasewatch.analysis.crystals import CrystalResult, FoundCrystal
from phasewatch.analysis.phases import PhaseSettings
from phasewatch.analysis.reduction import geometry_record, load_geometry
from phasewatch.storage.runs import StoredRun, read_results
from phasewatch.viewer import plot_results, save_figure, save_report
from phasewatch.viewer._detector import frame_figure
from phasewatch.viewer._findings import with_sigma
from phasewatch.viewer._panels import usual_panels
from phasewatch.viewer._timeline import Timeline
from phasewatch.viewer._views import frame_view, series_view
from phasewatch.viewer._waterfall import waterfall

from tests.viewer.stored import CELLS, R, crowded, oxidation, store_run


def picture(trace):
    shape = tuple(map(int, trace["z"]["shape"].split(",")))
    return np.frombuffer(base64.b64decode(trace["z"]["bdata"]), np.uint8).reshape(shape)


def test_every_figure_is_valid_plotly_with_ticks_on_the_peaks(client):
    run = StoredRun(client[store_run(client, oxidation(6, solution=True))])
    view = frame_view(run, 3)
    figures = view["figures"] | series_view(run, shares="components")["figures"]
    assert figures.keys() == {"pattern", "pdf", "image", "series", "components"}
    for figure in figures.values():
        assert go.Figure(figure).layout.xaxis.title.text
    ticks = {trace["name"]: trace["x"] for trace in figures["pattern"]["data"]}
    assert ticks["NiO"] == pytest.approx(2 * np.pi * np.sqrt([3, 4, 8]) / CELLS["NiO"])
    assert len(view["model"]["bonds"]) == 6


@pytest.mark.parametrize("orientation", [2, 3])
def test_caking_puts_a_spot_where_pyfai_does(orientation):
    record = geometry_record(sim.flat_panel(1024)) | {"rot1": 0.02, "poni1": 0.05}
    record["detector_config"]["orientation"] = orientation
    ai, frame = load_geometry(record), np.zeros((1024, 1024), np.float32)
    frame[800:816, 200:216] = 1
    integrate = Integrator(ai, frame.shape)
    preview = np.where(integrate.reduce(frame).preview > 0, 255, 1)
    settings = {"geometry": record, "preview_step": integrate.preview_step}
    (trace,) = frame_figure(preview, 0, 1, settings, caked=True)["data"]
    row, column = np.argwhere(picture(trace) == 255).mean(axis=0)
    q, chi = (ai.center_array(frame.shape, unit)[808, 208] for unit in ("q_A^-1", "chi_deg"))
    assert trace["x0"] + column * trace["dx"] == pytest.approx(q, abs=0.05)
    assert trace["y0"] + row * trace["dy"] == pytest.approx(chi, abs=2)


def test_the_waterfall_keeps_a_peak_one_bin_wide_and_greys_a_missing_frame():
    curves = np.ones((2, 5000))
    curves[0, 2503], curves[1] = 100, np.nan
    image = picture(waterfall(np.arange(5000.0), curves, np.array([0, 1]), [-0.5, 1.5], False))
    assert image[:, 0].argmax() == 250 and image[250, 0] == 255
    assert not image[:, -1].any()


def test_a_temperature_that_turns_back_keeps_every_frame_apart():
    cycle = Timeline.of(range(5), range(5), [300, 400, 500, 400, 300], "K", "auto")
    assert [cycle.frame_at(at) for at in cycle.at(range(5))] == list(range(5))
    assert cycle.axis(0, 4)["ticktext"] == ["300", "400", "500", "400", "300"]
    assert (
        Timeline.of(range(3), [0, 600, 1200], [300, 300.2, 299.9], "K", "auto").title
        == "Time (min)"
    )


def test_two_calls_plot_a_run(client, tmp_path):
    store_run(client, oxidation(30))
    results = read_results(client)
    figure = plot_results(results.sel(frame=slice(5, 20)))
    oxide = next(trace for trace in figure.data if trace.name == "NiO")
    assert oxide.x[10] == 450 and oxide.y[10] == pytest.approx(50)
    assert [shape.x0 for shape in figure.layout.shapes] == [400]
    assert "NMF 2" in [trace.name for trace in plot_results(results, components=True).data]
    with pytest.raises(InputError, match="intensity"):
        plot_results(results, curve="g")
    save_figure(figure, tmp_path / "figure.html")
    with pytest.raises(InputError, match="exists"):
        save_figure(figure, tmp_path / "figure.html")


def test_caking_opens_no_file_that_a_run_names(tmp_path):
    record = geometry_record(sim.flat_panel(64))
    record["detector_config"]["splineFile"] = str(tmp_path / "distortion.spline")
    figure = frame_figure(np.ones((64, 64)), 0, 1, {"geometry": record}, caked=True)
    assert "Not caked" in go.Figure(figure).layout.title.text


def test_any_selection_of_the_results_is_drawn_as_the_whole_run_has_it(client):
    def line(figure):
        oxide = next(trace for trace in figure.data if trace.name == "NiO")
        return {x: y for x, y in zip(oxide.x, oxide.y, strict=True) if np.isfinite(y)}

    store_run(client, (replace(r, reason="odd" * (12 <= r.frame < 16)) for r in oxidation(30)))
    results = read_results(client)
    whole = plot_results(results)
    for same in (
        results.isel(frame=slice(None, None, -1)),
        results.isel(q=slice(None, None, -1)),
        results.isel(frame=np.random.default_rng(0).permutation(30)),
        results.where(results["status"] == "ok", drop=True),
        results.where(results["q"] > 0, drop=True),
    ):
        figure = plot_results(same)
        assert line(figure) == line(whole) and figure.data[0].z == whole.data[0].z
        assert figure.layout.shapes == whole.layout.shapes
    assert line(plot_results(results.sel(phase="NiO_test"))) == line(whole)

    for drop in (True, False):
        gapped = plot_results(results.where(results["reason"] == "", drop=drop))
        assert line(gapped) == {x: y for x, y in line(whole).items() if not 420 <= x < 460}
        grey = ~picture(gapped.data[0].to_plotly_json()).any(axis=0)
        assert grey.mean() == pytest.approx(4 / 30, abs=0.005)
        assert "bad frame" not in [trace.name for trace in gapped.data]
    stage = plot_results(results, panels=["stage_x"]).data
    assert next(trace for trace in stage if trace.name == "stage_x").y[4] == 2


def test_a_zoom_into_a_thinned_run_keeps_its_numbers_and_survives_failed_frames(client):
    def failed(result):
        return replace(result, status="failed", pattern=None, phases=None)

    results = (failed(r) if 100 <= r.frame < 110 else r for r in oxidation(520, preview=8))
    run = StoredRun(client[store_run(client, results)])

    def first_line(span):
        figure = series_view(run, "frame", shares="components", span=span)["figures"]["series"]
        return dict(zip(figure["data"][1]["x"], figure["data"][1]["y"], strict=True))

    whole, part = first_line(()), first_line((250, 260))
    assert len(part) == 11 and part[251] == pytest.approx(whole[251])
    assert np.isnan(list(first_line((102, 107)).values())).all()


def test_the_report_keeps_uncertainties_alternatives_and_near_misses(client, tmp_path):
    report = save_report(client[store_run(client, crowded(3))], tmp_path / "report.html")
    text = report.read_text()
    for said in (
        "31.2 ± 0.4% by weight",
        "a 3.0000(4) Å",
        "200(12) Å",
        "or YMnO3_Pnma",
        "KCl: fits, 3.2%",
    ):
        assert said in text


@pytest.mark.parametrize(
    ("sigma", "text"),
    [(4e-4, "3.5238(4)"), (1.2e-3, "3.5238(12)"), (2.1e-3, "3.524(2)"), (np.nan, "3.5238")],
)
def test_uncertainties_are_written_as_in_a_cif(sigma, text):
    assert with_sigma(3.52381, sigma, 4) == text


def test_crystals_are_drawn_beside_the_clusters_that_they_grow_from(client):
    def crystallising(result):
        share, size = 0.2 * result.frame, 10.0 + 5 * result.frame
        cell, sigma = (3.8, 3.8, 3.8, 90, 90, 90), (0.002, 0.002, 0.002, 0, 0, 0)
        oxide = FoundCrystal(
            "WO3 cubic", "WO3", "", share, 1, cell, sigma, size, 3, {}, {}, 0, 0, 0
        )
        rest = replace(result.clusters.mixture[0], metal_share=1 - share, common_name="monomer")
        return replace(
            result,
            phases=None,
            clusters=replace(result.clusters, mixture=(rest,)),
            crystals=CrystalResult((oxide,) * (share > 0), False, (), 0.1, np.cos(R), 20),
        )

    uid = store_run(client, map(crystallising, oxidation(5, solution=True)))
    run = StoredRun(client[uid])
    view = frame_view(run, 3)
    crystal, cluster = view["found"]
    assert (crystal["cell"], crystal["size"], cluster["name"]) == (
        "a 3.800(2) Å",
        "25(3) Å",
        "monomer",
    )
    assert view["figures"]["pdf"]["data"][1]["y"] == pytest.approx(np.cos(R), abs=1e-6)
    series = series_view(run)["figures"]["series"]
    for figure in (series, plot_results(read_results(client[uid])).to_dict()):
        drawn = {(line.get("name"), line.get("yaxis")): line for line in figure["data"]}
        assert {("WO3", "y3"), ("WO6", "y3"), ("WO3", "y4")} <= drawn.keys()
        assert drawn["WO3", "y3"]["line"]["color"] == crystal["colour"] != cluster["colour"]
    share, size = (line["y"][3] for line in series["data"] if line.get("name") == "WO3")
    assert (share, size) == pytest.approx((60, 25))


@pytest.mark.parametrize(("fwhm", "size"), [(0, "≥ 200 Å"), (0.01, "200(12) Å")])
def test_a_size_is_a_lower_limit_unless_the_instrument_is_known(client, fwhm, size):
    analysis = {"phases": PhaseSettings(instrument_fwhm=fwhm).model_dump(mode="json")}
    run = StoredRun(client[store_run(client, crowded(2), analysis=analysis)])
    assert frame_view(run, 0)["found"][0]["size"] == size
    titles = [panel["title"] for panel in series_view(run)["panels"]]
    assert ("Size ≥ (Å)" in titles) == (not fwhm)


def test_two_panels_are_shown_unasked_and_a_users_come_first():
    panels = dict.fromkeys(["cell", "size", "trace_position", "trace_area", "peak_area"])
    assert usual_panels(xr.Dataset(), panels) == ["cell", "trace_position"]
    assert usual_panels(xr.Dataset(), panels, ["peak_area"]) == ["peak_area", "cell"]
