import base64

import numpy as np
import plotly.graph_objects as go
import pytest
from phasewatch import simulators as sim
from phasewatch.analysis import InputError, Integrator
from phasewatch.analysis.reduction import geometry_record, load_geometry
from phasewatch.storage.runs import StoredRun, read_results
from phasewatch.viewer import plot_results, save_figure
from phasewatch.viewer._detector import frame_figure
from phasewatch.viewer._timeline import Timeline
from phasewatch.viewer._views import frame_view, series_view
from phasewatch.viewer._waterfall import waterfall

from tests.viewer.stored import CELLS, oxidation, store_run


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
