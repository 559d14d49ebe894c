import json

import numpy as np
import pytest
from phasewatch.analysis.regions import fowlkes_mallows
from phasewatch.cli import main
from phasewatch.simulators import simulate_alloy

ALLOY = simulate_alloy(90)
COUNTS = np.random.default_rng(0).poisson(200 * ALLOY.intensity)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    points = {"composition": ALLOY.points.composition, "elements": ["Fe", "Co", "<b>"]}
    np.savez("w.npz", x=10 * ALLOY.q, x_unit="q_inv_nm", intensity=COUNTS, **points)
    np.savez("bare.npz", x=ALLOY.q, intensity=COUNTS, **points)

    def run(line):
        monkeypatch.setattr("sys.argv", ["phasewatch", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_map_names_its_regions_and_draws_them(run, tmp_path):
    code, out, _ = run("map w.npz --range 20 60 --model common-powders --figure m.html --json")
    found = json.loads(out)
    assert code == 0
    assert fowlkes_mallows(ALLOY.labels, found["regions"]) > 0.9
    names = {ALLOY.labels[p]: n for p, n in zip(found["typical"], found["names"], strict=True)}
    assert names[0].startswith("Fe_bcc") and names[2].startswith("Co_hcp")
    assert names[4] == "no peaks"
    assert "Fe_bcc" in (tmp_path / "m.html").read_text()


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
    ],
)
def test_bad_input_is_one_sentence(run, line, says):
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert says in err
