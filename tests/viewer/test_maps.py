import itertools
import re
from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import pytest
from phasewatch.viewer import Maps, exploration_figure, map_figure, save_maps


@pytest.mark.parametrize("elements", [2, 3, 4, 5])
def test_every_point_is_drawn_once_and_names_stay_text(elements):
    composition = np.random.default_rng(0).dirichlet(np.ones(elements), 30)
    spec = map_figure(
        np.arange(30) % 3 * 2,
        np.linspace(0, 1, 30),
        composition=composition,
        elements=["<b>"] * elements,
        order=[4, 9],
        next_point=2,
        names={2: "<i>%{x}"},
    )
    drawn = [t for t in go.Figure(spec).data if t.name and t.name[0] in "r2"]
    assert sorted(row[0] for trace in drawn for row in trace.customdata) == list(range(30))
    assert drawn[1].name == "2: &lt;i&gt;&#37;{x}"
    assert drawn[0].marker.opacity[0] < drawn[0].marker.opacity[-1]
    assert "<b>" not in str(spec)


def read_triangle(spec, place):
    """Read a place as a reader does, by following the grid to the numbers on the edges."""
    _, edges, numbers, titles = spec["data"][:4]
    count = len(numbers["text"]) // 3
    ticks = np.c_[edges["x"], edges["y"]][: 9 * count : 3].reshape(3, count, 2)
    values = np.array(numbers["text"], float).reshape(3, count)
    read = {}
    for a, title in enumerate(titles["text"]):
        along, parallel = ticks[a, -1] - ticks[a, 0], ticks[a - 1, 0] - ticks[a, 0]
        share = np.linalg.solve(np.c_[along, parallel], place - ticks[a, 0])[0]
        read[title] = values[a, 0] + share * (values[a, -1] - values[a, 0])
    return read, np.ptp(values)


@pytest.mark.parametrize(
    ("composition", "span"),
    [(np.eye(3), 100), ([[0.62, 0.21, 0.17], [0.7, 0.22, 0.08], [0.65, 0.27, 0.08]], 75)],
)
def test_the_triangle_zooms_and_its_scales_give_each_composition(composition, span):
    spec = map_figure(np.zeros(3, int), composition=np.array(composition), elements=["A", "B", "C"])
    points = spec["data"][4]
    for place, row in zip(np.c_[points["x"], points["y"]], composition, strict=True):
        read, seen = read_triangle(spec, place)
        assert [read[f"{name} (at.%)"] for name in "ABC"] == pytest.approx(100 * np.array(row))
        assert seen <= span
    assert np.ptp(points["x"]) > 0.4


def test_a_point_says_what_it_is_and_a_phase_has_one_colour():
    maps = Maps(
        np.array([0, 1, 1]),
        np.array([0.9, 0.8, 0.0]),
        composition=np.array([[0.5, 0.25, 0.25], [0.2, 0.4, 0.4], [0.1, 0.1, 0.8]]),
        elements=["Bi", "Cu", "V"],
        xy=np.array([[0.0, 1], [2, 3], [4, 5]]),
        sample="wafer 7",
        names={0: "CuO", 1: "BiVO4 + CuO"},
        order=[1, 0],
        chosen=1,
        failures={2: "no beam"},
        fractions={"CuO": np.array([1, 0.3, np.nan]), "BiVO4": np.array([0, 0.7, np.nan])},
        colours={"CuO": "#111111", "BiVO4": "#222222"},
    )
    figures = {key: go.Figure(spec) for key, (_, spec) in maps.figures().items()}
    traces = {trace.name: trace for trace in figures["wafer"].data}
    for fact in ["measurement 1", "Bi 20.0 Cu 40.0 V 40.0 at.%", "x 2, y 3 mm", "BiVO4 70%"]:
        assert fact in traces["chosen"].hovertext[0]
    assert "no beam" in traces["failed"].hovertext[0]
    assert "confidence 0.7" in traces
    assert figures["wafer"].layout.xaxis.title.text == "x (mm)"
    assert figures["composition"].layout.annotations[0].text == "wafer 7"
    (amounts,) = (t for t in figures["phase1"].data if t.marker.colorscale)
    assert traces["1: BiVO4 + CuO"].marker.color == amounts.marker.colorscale[1][1] == "#222222"


def test_two_elements_are_plotted_against_composition_and_no_wafer_is_invented():
    share = np.linspace(0, 1, 5)
    maps = Maps(np.array([0, 0, 3, 3, 3]), None, np.c_[1 - share, share], ["Fe", "Ni"])
    ((_, spec),) = maps.figures().values()
    assert spec["layout"]["xaxis"]["title"]["text"].startswith("Ni (at.%)")
    assert [list(trace["x"]) for trace in spec["data"]] == [[0, 25], [50, 75, 100]]
    assert spec["layout"]["yaxis"]["ticktext"] == ["0", "3"]


def test_a_projection_says_what_it_hides():
    lattice = np.array([p for p in itertools.product(range(5), repeat=4) if sum(p) == 4]) / 4
    figures = Maps(np.zeros(70, int), None, np.vstack([lattice] * 2), list("ABCD")).figures()
    assert set(figures) == {"composition", "side"}
    note = figures["composition"][1]["layout"]["annotations"][0]["text"]
    assert re.search(r"67% of the variance; \d\d points lie under others", note)


@pytest.mark.parametrize(
    ("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("html", b"<!")]
)
def test_a_figure_is_of_the_kind_that_its_name_says(tmp_path, kind, start):
    maps = Maps(np.arange(3), xy=np.eye(3)[:, :2], sample="$x^$ <b>", values={"width": np.ones(3)})
    maps = replace(maps, failures={1: "no beam"})
    content = save_maps(maps, tmp_path / f"map.{kind}").read_bytes()
    assert content.startswith(start)
    assert kind == "png" or (b"$x^$ &lt;b&gt;" in content and b"x (mm)" in content)
    assert kind == "png" or b"no beam" in content


def test_the_exploration_figure_has_three_panels():
    wafer = map_figure(np.arange(4) // 2, xy=np.arange(8.0).reshape(4, 2), order=[3])
    figure = go.Figure(exploration_figure(wafer, wafer, {"agent": [0.4, 0.9]}))
    assert {trace.xaxis for trace in figure.data} == {"x", "x2", "x3"}
    assert list(figure.data[-1].y) == [0.4, 0.9]
