import bluesky.plans as bp
import numpy as np
import pytest
from bluesky import RunEngine
from phasewatch import simulators as sim
from phasewatch.analysis import InputError, Pattern, Result
from phasewatch.storage import results_of
from phasewatch.storage.runs import StoredRun, find_runs, list_runs, read_results

from tests.viewer.stored import Q, oxidation, store_run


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
