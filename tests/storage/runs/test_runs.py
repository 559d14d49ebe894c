import json
from dataclasses import replace

import bluesky.plans as bp
import numpy as np
import pandas as pd
import pytest
from bluesky import RunEngine
from phasewatch import simulators as sim
from phasewatch.analysis import InputError, Pattern, Result
from phasewatch.analysis.phases import Alternative, NearMiss
from phasewatch.storage import results_of
from phasewatch.storage.runs import StoredRun, find_runs, list_runs, read_results

from tests.viewer.stored import Q, oxidation, peaks, store_run


def test_a_dataset_holds_the_results_with_units(client):
    results = list(oxidation(30, solution=True))
    results[4] = Result(frame=4, status="no beam", time=results[4].time)
    data = read_results(client[store_run(client, results)])
    assert data["intensity"][9].values == pytest.approx(results[9].pattern.intensity, rel=1e-6)
    assert data["weight_fraction"].sel(phase="NiO_test")[[0, 15, 29]].values == pytest.approx(
        [0, 0.5, 1]
    )
    assert data["weight_fraction"][4].isnull().all() and data["intensity"][4].isnull().all()
    assert data["metal_share"].sel(cluster="octahedron")[0] == 1
    assert data["change_frame"].values.tolist() == [10, 11] and data["stage_x"][6] == 3
    units = {key: data[key].attrs["units"] for key in ("q", "r", "a", "temperature", "elapsed")}
    assert units == {
        "q": "1/angstrom",
        "r": "angstrom",
        "a": "angstrom",
        "temperature": "K",
        "elapsed": "s",
    }
    assert read_results(client, frames=slice(-10, None, 4))["stage_x"].values.tolist() == [
        10,
        12,
        14,
    ]


def in_full(result):
    """With all that a fit can say of its phases."""
    found = tuple(
        replace(
            phase,
            space_group="F m -3 m",
            cell_sigma=(0.002,) * 3 + (0,) * 3,
            size_sigma=12.0,
            microstrain=1e-3,
            alternatives=(Alternative("Co fcc", "Co"),),
            curve=phase.weight_fraction * peaks(phase.cell[0], result.pattern.q),
        )
        for phase in result.phases.phases
    )
    whole = replace(
        result.phases,
        phases=found,
        background=np.full(len(result.pattern.q), 100.0),
        unexplained_height=(0.1,),
        unexplained_width=(np.float32(0.02),),
        unexplained_share=0.05,
        near_misses=(NearMiss("NaCl", "NaCl", np.float32(0.5), "too large"),),
        detection_limits={f"Fe oxide {n}": 0.01 for n in range(100)},
        proposals={"Ni_test": np.float32(0.9)},
    )
    return replace(result, phases=whole)


def test_all_that_is_said_of_phases_is_read_back(client):
    results = [in_full(result) for result in oxidation(6)]
    results[5] = in_full(list(oxidation(6, q=Q[:1000] + 0.1))[5])
    run = client[store_run(client, results)]
    data = read_results(run, phase_curves=True)
    oxide = data.sel(phase="NiO_test", frame=3)
    assert oxide["phase_fit"].values == pytest.approx(0.5 * peaks(4.18), abs=1e-3)
    parts = data["fit_background"] + data["phase_fit"].sum("phase")
    assert np.allclose(parts, data["fit"], atol=1e-2, equal_nan=True)
    assert (oxide["a_sigma"], oxide["gamma_sigma"], oxide["microstrain"]) == (0.002, 0, 1e-3)
    assert oxide["phase_space_group"] == "F m -3 m" and oxide["unexplained_share"] == 0.05
    assert oxide["size_sigma"].attrs["units"] == "angstrom"
    texts = ("alternatives", "near_misses", "unexplained_width", "proposals")
    assert [json.loads(oxide[key].item()) for key in texts] == [
        [{"name": "Co fcc", "formula": "Co"}],
        [{"name": "NaCl", "formula": "NaCl", "expansion": 0.5, "reason": "too large"}],
        [0.02],
        {"Ni_test": 0.9},
    ]
    assert len(json.loads(run["primary"].read()["detection_limits"].values[0])) == 100
    assert "phase_fit" not in read_results(run)
    assert StoredRun(run).phase_curves(3).keys() == {"Ni_test", "NiO_test"}


def test_rows_are_paired_by_key_in_whatever_order_and_number_they_come(client, monkeypatch):
    results = [in_full(result) for result in oxidation(9, solution=True)]
    run = client[store_run(client, results)]
    expected = read_results(run, phase_curves=True)
    node = type(StoredRun(run)._node)
    read = node.table

    def shuffled(self, columns):
        table = read(self, columns)
        return pd.concat([table, table[:3]]).sample(frac=1, random_state=len(columns))

    monkeypatch.setattr(node, "table", shuffled)
    assert read_results(run, phase_curves=True).identical(expected)
    monkeypatch.setattr(node, "table", lambda *given: shuffled(*given).query("seq_num != 5"))
    holed = read_results(run)
    assert holed["status"].values.tolist() == ["ok"] * 4 + ["failed"] + ["ok"] * 4
    for key in ("temperature", "stage_x", "intensity"):
        assert holed[key][5:].values.tolist() == expected[key][5:].values.tolist()


def test_frames_of_another_stream_are_not_taken_for_the_primary_ones(client):
    store_run(client, oxidation(3), raw_uid="abcd")
    store_run(client, oxidation(1), raw_uid="abcd", stream="align")
    assert read_results(client).sizes["frame"] == 3
    assert read_results(client, stream="align").sizes["frame"] == 1
    with pytest.raises(InputError, match="choose from align, primary"):
        read_results(client, stream="other")


def test_frames_on_another_grid_are_interpolated_onto_the_first(client):
    grids = [Q, Q / 2 + 1]
    store_run(client, [Result(frame=i, pattern=Pattern(q, 2 * q)) for i, q in enumerate(grids)])
    moved = read_results(client)["intensity"][1].dropna("q")
    assert moved.values == pytest.approx(2 * moved["q"].values, rel=1e-5) and len(moved) in (
        749,
        750,
    )


def test_a_run_is_found_by_what_users_know_of_it(client):
    def uids(run):
        return {found.start["uid"] for found in find_runs(client, run)}

    with pytest.raises(InputError, match="no results yet"):
        uids("latest")
    (result,) = oxidation(1)
    old = store_run(client, [result], "Ni 'A' 50%", scan_id=7, raw_uid="abcd1111")
    pair = {store_run(client, [result], "B", raw_uid="abcd2222", detector=name) for name in "xy"}
    client.create_container("raw", metadata={"start": {"uid": "raw", "time": 2e9}})
    assert uids(7) == uids("7") == uids("Ni 'A' 50%") == uids("abcd1") == uids(old[:8]) == {old}
    assert uids("latest") == pair
    assert [run["uid"] for run in list_runs(client, text="ni '")] == [old]
    assert read_results(client, detector="y").attrs["detector"] == "y"
    for run, message in [("abcd", "more than one"), ("%", "no run matches"), ("B", "detector=")]:
        with pytest.raises(InputError, match=message):
            read_results(client, run)
    with pytest.raises(InputError, match="not a run of phasewatch"):
        read_results(client["raw"])


def test_a_newer_format_is_refused(client):
    store_run(client, oxidation(1), version=99)
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        read_results(client)


def test_an_unchanged_run_is_not_read_again(client):
    run = StoredRun(client[store_run(client, oxidation(2), finished=False)])
    assert len(run) == 2 and run.again() is run


def test_a_scan_is_read_back_with_its_change_and_temperature(live):
    analysis, engine = live(), RunEngine()
    furnace = sim.TemperatureController()
    detector = sim.PatternDetector(sim.ReactingPowder(furnace), np.linspace(1, 6, 1000))
    engine.subscribe(analysis)
    (uid,) = engine(bp.scan([detector], furnace, 500, 700, 21), **detector.metadata)
    analysis.drain()
    data = read_results(results_of(analysis.client, uid)[0])
    (at,) = data["change_temperature"].values[data["change_kind"] == "pattern"]
    assert 580 <= at <= 620 and data["temperature"].attrs["units"] == "K"
