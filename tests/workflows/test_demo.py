import json
import re
import urllib.request

import numpy as np
import pytest
from phasewatch.storage import open_store, results_of
from phasewatch.workflows.demo import open_demo
from phasewatch.workflows.replay import replay
from scipy.special import expit

from tests.workflows.processes import command, press_ctrl_c, wait_until


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with open_demo(tmp_path_factory.mktemp("demo")) as demo:
        yield demo


def test_the_powder_is_found_as_the_simulator_held_it(demo):
    report = demo.run("insitu", 21)
    assert (report.frames, report.stored) == (21, 21)
    assert re.match(
        r"MnCO3 turned into MnO2 near 6\d\d K, then Mn2O3 near 8\d\d K", report.outcome.headline
    )
    assert report.outcome.rows[0][2:] == ("MnCO3 90%, Si 10%",) * 2
    assert "plotly" in report.figure.read_text()


def test_clusters_change_and_crystallise_from_frames_to_fractions(demo):
    report = demo.run("solution", 21)
    (run,) = results_of(demo.analysis.client, report.outcome.raw_uid)
    table = run["clusters"].base["internal"].read().dropna(subset="metal_share")
    product = table[table["formula"].str.startswith("W10")].set_index("frame")["metal_share"]
    temperatures = run["primary"]["temperature"].read()
    solid = expit((temperatures - 430) / 8)
    held = expit((temperatures - 370) / 8) * (1 - solid)
    errors = np.abs(product.reindex(range(21), fill_value=0) - held)
    # A second cluster is promised from a quarter of the signal on.
    assert errors[(held > 0.25) & (held < 0.75)].max() < 0.1
    assert errors.mean() < 0.05
    assert run["primary"]["crystal_share"].read() == pytest.approx(solid, abs=0.08)
    assert run["primary"]["crystal_size"].read()[-1] == pytest.approx(32, rel=0.1)
    order = run["primary"]["order_length"].read()
    # The clusters are about 10 Å across. Noise ends a crystal's order short of its diameter.
    assert order[0] < 12 < 16 < order[-1] < 32
    assert "then WO3 near 4" in report.outcome.headline


@pytest.mark.slow
def test_a_demo_run_replays_to_the_same_results(demo, tiled_url):
    uid = demo.run("solution", 5).outcome.raw_uid
    again = replay(demo.folder / "raw", store=tiled_url)
    with open_store(tiled_url) as client:
        (live,), (replayed,) = results_of(demo.analysis.client, uid), results_of(client, again.uid)
        assert list(replayed["primary"]["cluster"].read()) == list(
            live["primary"]["cluster"].read()
        )


@pytest.mark.slow
def test_a_second_figure_does_not_replace_the_first(demo):
    figures = [demo.run("spread", 1).figure.name for _ in range(2)]
    assert figures == ["spread.html", "spread-2.html"]


@pytest.mark.slow
def test_the_command_prints_a_line_an_experiment_and_nothing_else(tmp_path):
    with command("demo", "--frames", 6, "--json", cwd=tmp_path) as process:
        out, err = process.communicate(timeout=600)
    lines = [json.loads(line) for line in out.splitlines()]
    assert process.returncode == 0, err
    assert [(line["experiment"], line["frames"], line["stored"]) for line in lines] == [
        ("insitu", 6, 6),
        ("solution", 6, 6),
        ("spread", 6, 6),
    ]
    assert all(line["frames_per_second"] > 0 for line in lines)
    assert len(list(tmp_path.glob("demo-output/*/*.html"))) == 3


@pytest.mark.slow
def test_ctrl_c_leaves_a_readable_run_and_no_process(tmp_path):
    arguments = "demo", "insitu", "--frames", 5000, "--store", tmp_path, "--view"
    with command(*arguments, BROWSER="true") as process:
        url = next(line for line in process.stderr if "Watch at" in line).split()[-1]
        assert b"phasewatch" in urllib.request.urlopen(url).read()
        wait_until(lambda: len(list(tmp_path.glob("raw/*.tiff"))) > 20, process)
        _, err = press_ctrl_c(process)
    assert process.returncode == 130
    assert "Traceback" not in err
    with open_store(tmp_path) as client:
        (run,) = client.values()
        assert run.metadata["stop"]["exit_status"] == "abort"
        statuses = list(run["primary"]["status"].read())
        assert statuses == ["ok"] * len(run["primary"]["intensity"].read())
        assert len(statuses) >= 19
