import json

import numpy as np
import pandas as pd
import pytest
from phasewatch.analysis.regions import fowlkes_mallows
from phasewatch.cli import main
from phasewatch.simulators import simulate_alloy

ALLOY = simulate_alloy(90)
COUNTS = np.random.default_rng(0).poisson(200 * ALLOY.intensity)
HARDNESS = ALLOY.points.composition[:, 1] + (ALLOY.labels == 3)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    points = {"composition": ALLOY.points.composition, "elements": ["Fe", "Co", "<b>"]}
    np.savez("w.npz", x=10 * ALLOY.q, x_unit="q_inv_nm", intensity=COUNTS, hard=HARDNESS, **points)
    np.savez("bare.npz", x=ALLOY.q, intensity=COUNTS, **points)

    def run(line):
        monkeypatch.setattr("sys.argv", ["phasewatch", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_map_names_its_regions_and_draws_them(run, tmp_path):
    code, out, _ = run(
        "map w.npz --range 20 60 --model common-powders --figure m.html --table m.csv --json"
    )
    found = json.loads(out)
    assert code == 0
    assert fowlkes_mallows(ALLOY.labels, found["regions"]) > 0.9
    names = {ALLOY.labels[p]: n for p, n in zip(found["typical"], found["names"], strict=True)}
    assert names[0].startswith("Fe_bcc") and names[2].startswith("Co_hcp")
    assert names[4] == "no peaks"
    assert "Fe_bcc" in (tmp_path / "m.html").read_text()
    table, bcc = pd.read_csv(tmp_path / "m.csv"), found["phases"].index("Fe_bcc_cod9008536")
    assert found["formulas"][bcc] == "Fe" and list(table["region"]) == found["regions"]
    fractions = np.array(found["fractions"])[:, bcc]
    np.testing.assert_allclose(table["fraction[Fe_bcc_cod9008536]"], fractions, atol=1e-4)
    np.testing.assert_allclose(table["at.% Co"], 100 * ALLOY.points.composition[:, 1], atol=1e-4)
    cells = 2.8665 * (1 - 0.015 * ALLOY.points.composition[:, 1])
    pure = ALLOY.labels == 0
    np.testing.assert_allclose(table["a[Fe_bcc_cod9008536]"][pure], cells[pure], rtol=1e-3)
    assert "x" not in table


def test_a_window_is_in_the_spreads_unit(run):
    found = json.loads(run("map w.npz --window 0.5 --regions 3 --json")[1])
    assert (found["measure"], set(found["regions"])) == ("nc-dtw", {0, 1, 2})
    assert found["window"] == pytest.approx(0.5)
    assert "typical point" in run("map bare.npz --linkage ward --measure pearson --regions 3")[1]


def test_explore_prints_a_map_for_each_measurement_and_stores_it(run, tiled_url):
    code, out, _ = run(f"explore w.npz --budget 40 --range 20 60 --store {tiled_url} --json")
    lines = [json.loads(line) for line in out.splitlines()]
    assert code == 0
    assert len({line["point"] for line in lines}) == len(lines) == 40
    assert fowlkes_mallows(ALLOY.labels, lines[-1]["regions"]) > 0.8
    stored = json.loads(run(f"map {tiled_url} --run w --regions 5 --json")[1])
    assert fowlkes_mallows(ALLOY.labels[[line["point"] for line in lines]], stored["regions"]) > 0.9


def test_explore_finds_the_best_point_and_invents_no_wafer(run, tmp_path, tiled_url):
    line = f"explore w.npz --maximise hard --range 20 60 --figure m.svg --store {tiled_url}"
    code, out, _ = run(line)
    assert code == 0
    assert f"at point {HARDNESS.argmax()}:" in out and "no point is expected to improve" in out
    figure = (tmp_path / "m.svg").read_text()
    assert "Co (at.%)" in figure and "x (mm)" not in figure


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("map absent.npz", "absent.npz"),
        ("map w.npz --measure cosin", "'cosine'"),
        ("map w.npz --linkage single", "mcquitty"),
        ("map w.npz --range 2 1", "1 to 90"),
        ("map w.npz --regions 99", "90 points"),
        ("map w.npz --measure cosine --window 1", "nc-dtw"),
        ("explore w.npz --measure cosine --window 1", "nc-dtw"),
        ("explore bare.npz", "--unit"),
        ("map w.npz --figure m.jpg", ".png"),
        ("map w.npz --elements Fe", "give a model"),
        ("explore w.npz --maximise soft", "it has hard"),
        ("explore w.npz --maximise hard --minimise hard", "one property"),
    ],
)
def test_bad_input_is_one_sentence(run, line, says):
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert says in err
