import json
import shutil

import bluesky.plans as bp
import numpy as np
import pytest
import tifffile
from phasewatch import simulators as sim
from phasewatch.analysis import InputError
from phasewatch.analysis.reduction import geometry_record
from phasewatch.cli import app
from phasewatch.storage import open_store, results_of
from phasewatch.workflows.replay import replay
from typer.testing import CliRunner

from tests.simulators.recordings import (
    STYLES,
    documents,
    facility_tiled,
    named,
    record,
    ring,
    store,
)
from tests.workflows.beamtime import analyse_live, assert_same_results, beamtime, save


def test_replay_gives_what_the_live_run_gave(live, tiled_url, tmp_path):
    runs = beamtime(tmp_path / "frames")
    analysis = live("powder")
    first = analyse_live(analysis, runs)
    done = replay(save(runs, tmp_path / "archive"), store=tiled_url)
    (second,) = results_of(analysis.client, done.uid)
    assert list(first["primary"]["background_scale"].read()) == [1.0] * 4
    assert [frame.status for frame in done.frames] == ["ok"] * 4
    assert_same_results(second, first)
    assert list(second["primary"]["time"].read()) == list(first["primary"]["time"].read())


@pytest.fixture(scope="module")
def facility(tiled_url, tmp_path_factory):
    with facility_tiled(tmp_path_factory) as client:
        yield client


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
def test_every_style_of_detector_replays_from_tiled(live, tiled_url, facility, tmp_path, style):
    docs = record(style, tmp_path, 64, calibration_md=geometry_record(sim.flat_panel(64)))
    analysis = live("spread")
    first = analyse_live(analysis, [docs])
    store(facility, docs)
    done = replay(facility.uri, "spread", store=tiled_url)
    assert {frame.status for frame in done.frames} == {"ok"}
    assert_same_results(results_of(analysis.client, done.uid)[0], first)


def test_a_dark_that_was_too_old_live_is_too_old_in_a_replay(tiled_url, tmp_path):
    runs = beamtime(tmp_path / "frames", frames=1, size=32)
    named(runs[0], "start")[0]["time"] -= 3 * 3600
    done = replay(save(runs, tmp_path / "archive"), "spread", store=tiled_url, run=2)
    assert [frame.status for frame in done.frames] == ["stale dark"]


@pytest.fixture
def frames(tmp_path):
    detector = sim.AreaDetector(ring, sim.flat_panel(64))
    folder = tmp_path / "my främes"
    folder.mkdir()
    for number in (1, 2, 10):
        tifffile.imwrite(folder / f"Ni_{number}_{300 + number}K.tif", detector.camera.expose(1))
    tifffile.imwrite(folder / "dark.tif", detector.camera.expose(1, flux=0))
    detector.geometry.save(folder / "geometry.poni")
    return folder


def test_a_bad_file_costs_only_its_frame(frames, tiled_url):
    damaged = frames / "Ni_2_302K.tif"
    damaged.write_bytes(damaged.read_bytes()[:3000])
    arguments = ["replay", str(frames), "--profile", "spread", "--store", tiled_url, "--json"]
    result = CliRunner().invoke(app, arguments)
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(row["frame"], row["temperature"], row["status"], row["changed"]) for row in rows] == [
        (0, 301, "ok", False),
        (1, 302, "failed", False),
        (2, 310, "ok", False),
    ]
    assert "Ni_2_302K.tif" in rows[1]["reason"]
    assert result.exit_code == 1
    with open_store(tiled_url) as client:
        primary = results_of(client, rows[0]["run"])[0]["primary"]
        q, intensity = primary["q"][0], primary["intensity"][0]
    assert np.interp(5.0, q, intensity) == pytest.approx(50, abs=3)  # The dark is gone.


def test_a_calibration_is_not_chosen_from_two(frames, tiled_url):
    shutil.copy(frames / "geometry.poni", frames / "other.poni")
    with pytest.raises(InputError, match=r"geometry\.poni, other\.poni.*--poni"):
        replay(frames, store=tiled_url)


def test_documents_that_a_run_engine_refuses_are_explained(tiled_url, tmp_path):
    docs = record("inline", tmp_path)
    docs[0][1]["dotted.key"] = 1
    with pytest.raises(InputError, match=r"break the event model \('dotted.key'"):
        replay(save([docs], tmp_path / "archive"), "spread", store=tiled_url)


def test_a_run_without_diffraction_says_so(tiled_url, tmp_path):
    archive = save(beamtime(tmp_path / "frames", samples=0, size=16), tmp_path / "archive")
    with pytest.raises(InputError, match="no frames"):
        replay(archive, "spread", store=tiled_url, run=1)


def test_a_spread_answers_whichever_point_the_stage_is_at():
    wafer = sim.simulate_wafer(points=30)
    replayed = sim.ReplayedSpread(wafer)
    stage, points = replayed.stage, [17, 3, 29]
    x, y = replayed.xy[points].T.tolist()
    docs = documents(bp.list_scan([replayed.detector], stage.x, x, stage.y, y))
    served = [event["data"]["xrd_intensity"] for event in named(docs, "event")]
    np.testing.assert_array_equal(served, wafer.intensity[points])


def test_a_spread_is_replayed_point_by_point(tiled_url, tmp_path):
    wafer = sim.simulate_wafer(points=12)
    arrays = {"x": wafer.q, "intensity": wafer.intensity, "xy": wafer.points.xy}
    np.savez(tmp_path / "wafer.npz", x_unit="q_A^-1", **arrays)
    done = replay(tmp_path / "wafer.npz", store=tiled_url)
    with open_store(tiled_url) as client:
        primary = results_of(client, done.uid)[0]["primary"]
        np.testing.assert_allclose(primary["intensity"].read(), wafer.intensity)
        np.testing.assert_allclose(primary["stage_y"].read(), wafer.points.xy[:, 1])


@pytest.mark.slow
def test_the_melt_is_marked_where_it_happened(shared, tiled_url):
    frames = replay(shared / "series/nacl-crcl3-melt", unit="q_A^-1", store=tiled_url).frames
    changes = [change for frame in frames for change in frame.changes]
    assert [frame.status for frame in frames] == ["ok"] * 133
    assert 405 <= max(changes, key=lambda change: change.size).temperature <= 410
    assert min(change.temperature for change in changes) >= 350


@pytest.mark.slow
def test_a_series_of_pdfs_changes_once(shared, tiled_url):
    frames = replay(shared / "series/srfe2as2", store=tiled_url).frames
    (changed,) = (frame for frame in frames if frame.changed)
    assert len(frames) == 17
    assert 186 <= changed.temperature <= 204
