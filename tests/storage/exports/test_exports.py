"""What is written is read back by other people's readers."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import bluesky.plans as bp
import numpy as np
import pandas as pd
import pytest
import silx.io
from bluesky import RunEngine
from diffpy.utils.parsers import load_data
from hypothesis import given
from hypothesis import strategies as st
from phasewatch import simulators as sim
from phasewatch.analysis import InputError, Result
from phasewatch.cli import app
from phasewatch.storage.exports import LiveExport, run_path
from phasewatch.workflows.export import export
from silx.io.nxdata import get_default
from typer.testing import CliRunner

from tests.viewer.stored import WAVELENGTH, Q, R, oxidation, store_run


def test_every_format_reads_back(client, tmp_path):
    results = list(oxidation(6, solution=True))
    store_run(client, results)
    files, result = export(client, "nickel", tmp_path), results[3]
    counts = {kind: len(paths) for kind, paths in files.items()}
    assert counts == dict.fromkeys(["xye", "chi", "sq", "fq", "gr"], 6) | {
        "csv": 1,
        "nxs": 1,
        "html": 1,
    }
    assert len(list((tmp_path / "nickel").iterdir())) == 33

    angle, intensity, sigma = load_data(files["xye"][3]).T
    assert 4 * np.pi * np.sin(np.radians(angle / 2)) / WAVELENGTH == pytest.approx(Q, rel=1e-6)
    assert intensity == pytest.approx(result.pattern.intensity, rel=1e-6) and set(sigma) == {3}
    assert load_data(files["chi"][3])[:, 0] == pytest.approx(Q, rel=1e-6)
    assert load_data(files["gr"][3]) == pytest.approx(np.column_stack([R, result.pdf.g]), abs=1e-6)
    header = load_data(files["gr"][3], headers=True)
    assert (header["qmax"], header["rstep"], header["composition"]) == (8, 0.01, "Ni1")
    q, fq = load_data(files["fq"][3]).T
    assert fq == pytest.approx(np.sin(2 * q), abs=1e-5)
    assert load_data(files["sq"][3])[:, 1] == pytest.approx(1 + fq / q, abs=1e-6)

    table = pd.read_csv(files["csv"][0], parse_dates=["time"])
    assert table["weight_fraction[NiO_test]"].tolist() == [0, 0, 0, 0.5, 1, 1]
    assert table["changed"].tolist() == [False, False, True, True, False, False]
    assert table["time"][3].timestamp() == pytest.approx(result.time, abs=1e-3)
    assert table["a[Ni_test]"][0] == 3.52 and table["stage_x"][4] == 2

    with silx.io.open(str(files["nxs"][0])) as nexus:
        data, entry = get_default(nexus), nexus["entry"]
        assert data.signal[3] == pytest.approx(result.pattern.intensity, rel=1e-6)
        assert data.axes[1][()] == pytest.approx(Q) and data.errors.shape == (6, len(Q))
        assert entry["definition"][()] == b"NXazint1d"
        assert entry["solid_angle_applied"][()] and not entry["polarization_applied"][()]
        assert entry["instrument/monochromator/energy"][()] == pytest.approx(61.992, abs=1e-3)


def test_bad_frames_are_named_and_a_new_grid_gets_its_own_entry(client, tmp_path):
    results = list(oxidation(4))
    results[0] = Result(status="failed", time=results[0].time)
    results[2] = replace(results[2], status="saturated")
    results[3] = replace(next(oxidation(1, q=Q + 0.1)), frame=3)
    store_run(client, results, raw_uid="0123456789")
    files = export(client, folder=tmp_path, formats=["xye", "nxs"], unit="q_A^-1")
    names = [path.name.removeprefix("nickel_01234567_det_") for path in files["xye"]]
    assert names == ["00001.xye", "00002_saturated.xye", "00003.xye"]
    assert load_data(files["xye"][2])[:, 0] == pytest.approx(Q + 0.1)
    with silx.io.open(str(files["nxs"][0])) as nexus:
        assert [nexus[name]["data/I"].shape for name in nexus] == [(3, 1500), (1, 1500)]


def test_nothing_is_written_if_anything_would_be_overwritten(client, tmp_path):
    store_run(client, oxidation(3))
    *gone, kept = export(client, folder=tmp_path, formats=["chi"])["chi"]
    for path in gone:
        path.unlink()
    kept.write_text("mine")
    with pytest.raises(InputError, match="exists"):
        export(client, folder=tmp_path)
    assert list(kept.parent.iterdir()) == [kept] and kept.read_text() == "mine"
    export(client, folder=tmp_path, formats=["chi"], overwrite=True)
    assert len(load_data(kept)) == len(Q)


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", "=cmd()", "../../x", 'a,"b"\nc\0é'])
def test_a_name_stays_text(client, tmp_path, name):
    store_run(client, oxidation(2), name)
    files = export(client, folder=tmp_path / "in" / "here", formats=["csv", "nxs", "xye"])
    assert {path.parent.parent for path in tmp_path.rglob("*") if path.is_file()} == {
        tmp_path / "in" / "here"
    }
    with files["csv"][0].open(newline="", encoding="utf-8") as file:
        row = next(csv.DictReader(file))
    assert row["sample"] == ("'=cmd()" if name == "=cmd()" else name.replace("\0", ""))
    assert row["note"] == "'@SUM(A1)"


@given(st.text(), st.text(), st.text())
def test_any_name_makes_one_plain_file_name(sample, uid, detector):
    path = run_path(Path("out"), sample, uid, detector, "_00000.xye")
    assert len(path.parts) == 3 and len(path.name.encode()) < 255
    assert all(part[0].isalnum() and not set(part) & set('\\<>:"|?*\0') for part in path.parts)


@pytest.mark.parametrize(("formats", "message"), [(["gr"], r"no G\(r\)"), (["xls"], "choose from")])
def test_a_format_that_cannot_be_had_is_explained(client, tmp_path, formats, message):
    store_run(client, oxidation(1))
    with pytest.raises(InputError, match=message):
        export(client, folder=tmp_path, formats=formats)


def test_the_command_writes_the_formats_asked_for(client, tiled_url, tmp_path):
    store_run(client, oxidation(2), scan_id=12)
    store = f"{tiled_url}/api/v1/metadata/{client.item['id']}"
    arguments = ["export", "12", "--store", store, "-o", str(tmp_path), "-f", "xye,csv", "--json"]
    lines = map(
        json.loads, CliRunner().invoke(app, arguments, catch_exceptions=False).stdout.splitlines()
    )
    assert {line["format"]: len(line["files"]) for line in lines} == {"xye": 2, "csv": 1}


def test_a_profile_has_files_written_live(live, tmp_path):
    analysis, engine = live(export={"folder": tmp_path / "files"}), RunEngine()
    sample = sim.ReactingPowder(sim.TemperatureController())
    detector = sim.PatternDetector(sample, np.linspace(0.5, 20, 2000))
    engine.subscribe(analysis)
    md = {"sample_composition": "MnCO3", "phasewatch": {"phases": False}, **detector.metadata}
    for name in ("one", "../two"):
        engine(bp.count([detector], 2), sample_name=name, **md)
    analysis.drain()
    written = sorted((path.parent.name, path.suffix) for path in tmp_path.glob("files/*/*"))
    assert written == [
        (name, kind) for name in ("one", "two") for kind in (".gr", ".gr", ".xye", ".xye")
    ]


def test_live_export_leaves_a_file_that_exists(tmp_path):
    write, result = LiveExport(tmp_path, ["xye", "gr"]), next(oxidation(1))
    (path,) = write(result, "Ni")
    path.write_text("mine")
    assert write(result, "Ni") == [] and path.read_text() == "mine"
