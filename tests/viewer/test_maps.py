import numpy as np
import plotly.graph_objects as go
import pytest
from phasewatch.viewer import exploration_figure, map_figure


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


def test_pure_elements_lie_at_the_labelled_corners():
    spec = map_figure(np.zeros(3, int), composition=np.eye(3), elements=["A", "B", "C"])
    labels, points = go.Figure(spec).data[2:]
    np.testing.assert_allclose(np.c_[labels.x, labels.y], 1.12 * np.c_[points.x, points.y])


def test_the_exploration_figure_has_three_panels():
    wafer = map_figure(np.arange(4) // 2, xy=np.arange(8.0).reshape(4, 2), order=[3])
    figure = go.Figure(exploration_figure(wafer, wafer, {"agent": [0.4, 0.9]}))
    assert {trace.xaxis for trace in figure.data} == {"x", "x2", "x3"}
    assert list(figure.data[-1].y) == [0.4, 0.9]
