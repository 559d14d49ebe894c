"""The manual's step reaches every place that results do, with no further code."""

import json

import bluesky.plans as bp
import event_model
import numpy as np
import pandas as pd
import pytest
from bluesky import RunEngine
from ophyd import Signal, SoftPositioner
from ophyd.sim import SynSignal
from phasewatch import simulators as sim
from phasewatch.analysis import Column, Pattern, Step
from phasewatch.callbacks import LiveAnalysis
from phasewatch.cli import app
from phasewatch.profiles import load_profile
from phasewatch.storage import open_store
from phasewatch.storage.files import read_pattern, write_pattern
from phasewatch.storage.runs import read_results
from phasewatch.viewer import serve
from phasewatch.workflows.export import export
from typer.testing import CliRunner

from tests.manual.pages import ROOT, blocks
from tests.simulators.recordings import documents as recorded
from tests.viewer.browsing import CHROMIUM, chromium, lines, new_page, wait_for_series

PAGE = ROOT / "docs" / "steps.md"
STEP, PLAN = (source for _, source in blocks(PAGE, "python"))


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_step_steers_a_plan_and_is_found_in_tiled_the_csv_and_the_page(tmp_path, monkeypatch):
    assert len(STEP.splitlines()) <= 25
    monkeypatch.chdir(tmp_path)
    exec(STEP + PLAN, {"__name__": __name__})
    with open_store("phasewatch-results") as client:
        (run,) = client.values()
        stored = run["peak"].read()
        areas = stored["peak_area"].values
        assert run.stop["exit_status"] == "success"
        assert (areas[-3:] > 80).all() and not (areas[-4:-3] > 80).any()
        assert stored["peak_position"].values[-1] == pytest.approx(2.01, abs=0.005)
        assert run["peak"].metadata["data_keys"]["peak_area"]["units"] == "counts/angstrom"

        (table,) = export(client, formats=["csv"])["csv"]
        assert pd.read_csv(table)["peak_area"].to_numpy() == pytest.approx(areas)

        with serve(client) as url, chromium() as browser:
            page = new_page(browser)
            page.goto(url)
            wait_for_series(page, len(areas))
            drawn = [line for (name, _), line in lines(page).items() if "peak_area" in name]
    assert list(drawn[0].values())[-1] == pytest.approx(areas[-1], rel=1e-3)


class Moody(Step):
    name = "moody"
    columns = (
        Column("smooth", "counts", "A curve.", dims=("q",)),
        Column("moments", dims=("order",)),
        Column("note", kind=str),
        Column("odd", kind=bool),
    )

    def __call__(self, result):
        if result.frame == 0:
            raise RuntimeError("not yet")
        smooth = result.pattern.intensity / 2
        return {
            "smooth": smooth,
            "moments": [1, result.frame],
            "note": "=1+1",
            "odd": result.frame % 2,
        }


def test_every_kind_of_column_is_stored_and_published_with_its_own_unit(tiled_url, tmp_path):
    furnace = sim.TemperatureController(units="degC")
    detector = sim.PatternDetector(sim.ReactingPowder(furnace), np.linspace(1, 6, 300))
    slit, plain = SoftPositioner(name="size", egu="mm", init_pos=0.5), Signal(name="a", value=1.0)
    profile = load_profile("powder", phases=False, store={"url": tiled_url, "folder": tmp_path})
    documents = []
    with LiveAnalysis(profile, steps=[Moody()], table=False) as analysis:
        analysis.subscribe_documents(lambda *pair: documents.append(pair))
        plan = bp.list_scan([detector, slit, plain], furnace, [300] * 5 + [700] * 3)
        (uid,) = RunEngine()(plan, analysis, **detector.metadata)
        analysis.drain()
        data = read_results(analysis.client, uid)
        files = export(analysis.client, uid, tmp_path, ["csv", "xye"])

    assert (
        set(data["status"].values) == {"ok"} and "moody: RuntimeError" in data["reason"].values[0]
    )
    assert data["moody_smooth"][1:].equals(data["intensity"][1:] / 2)
    assert (
        data["moody_smooth"][0].isnull().all() and data["moody_smooth"].attrs["units"] == "counts"
    )
    assert data["moody_moments"][2].values.tolist() == [1, 2]
    assert data["moody_odd"].values[:3] == pytest.approx([np.nan, 1, 0], nan_ok=True)
    assert data["size"].attrs["units"] == "mm" and "units" not in data["a"].attrs
    assert pd.read_csv(files["csv"][0])["moody_note"][1] == "'=1+1"
    assert read_pattern(files["xye"][0]).temperature == pytest.approx(573.15)

    keys = {}
    for name, doc in documents:
        event_model.schema_validators[event_model.DocumentNames[name]].validate(doc)
        if name == "descriptor":
            keys[doc["name"]] = doc["data_keys"]
    units = {(stream, k): key.get("units") for stream in keys for k, key in keys[stream].items()}
    assert [units["primary", name] for name in ("size", "a", "temperature")] == ["mm", None, "degC"]
    assert (units["changes", "size"], units["moody", "moody_smooth"]) == ("1", "counts")


@pytest.mark.parametrize("command", ["replay", "reprocess"])
def test_commands_run_the_step_that_a_profile_names(command, install_steps, tiled_url, tmp_path):
    install_steps(STEP, peak="Peak")
    ((_, tables),) = blocks(PAGE, "toml")
    (tmp_path / "own.toml").write_text(tables.replace('"powder"', '"spread"'))
    q, source = np.linspace(1, 6, 2000), tmp_path / command
    peak = np.exp(-0.5 * ((q - 2) / 0.01) ** 2) / (0.01 * np.sqrt(2 * np.pi))
    source.mkdir()
    for height in (1, 2):
        write_pattern(source / f"scan_{height}.xy", Pattern(q, 5 + height * peak))
    if command == "reprocess":
        height = SoftPositioner(name="height", init_pos=0)
        signals = [
            Signal(name="q", value=q),
            SynSignal(lambda: 5 + height.position * peak, name="intensity"),
        ]
        source = tmp_path / "run.jsonl"
        pairs = recorded(bp.list_scan(signals, height, [1, 2]))
        source.write_text(
            "".join(json.dumps(p, cls=event_model.NumpyEncoder) + "\n" for p in pairs)
        )
    with open_store(tiled_url) as client:
        own = client.create_container(f"steps-{command}")
        options = ["--profile", str(tmp_path / "own.toml"), "--store", own.uri]
        done = CliRunner().invoke(app, [command, str(source), *options])
        assert done.exit_code == 0, done.output
        data = read_results(own)
    assert data["peak_area"].values == pytest.approx([1, 2], rel=1e-3)
    assert data["carbonate_area"].values == pytest.approx([0, 0], abs=1e-6)
