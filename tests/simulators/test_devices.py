import time

import bluesky.plan_stubs as bps
import bluesky.plans as bp
import bluesky.preprocessors as bpp
import h5py
import numpy as np
import pytest
import tifffile
from ophyd.utils import LimitError
from phasewatch import simulators as sim
from phasewatch.analysis import PDF

from tests.simulators.recordings import documents, named, ring


def test_pyfai_recovers_the_sample_from_a_frame_less_its_dark():
    shutter = sim.Shutter()
    detector = sim.AreaDetector(ring, sim.flat_panel(256), shutter=shutter, exposure=2.0)
    events = named(documents(sim.with_dark(bp.count([detector]), detector, shutter)), "event")
    dark, light = (event["data"]["det_image"].astype(float) for event in events)
    q, intensity = detector.geometry.integrate1d(
        light - dark, 200, unit="q_A^-1", radial_range=(1, 6), polarization_factor=0.99,
        method=("no", "histogram", "cython"),
    )  # fmt: skip
    assert 100 < dark.mean() < 120
    np.testing.assert_allclose(intensity, 2 * ring(q), rtol=0.05)


def test_noise_is_that_of_the_counts_and_new_in_each_frame():
    detector = sim.AreaDetector(lambda q: np.full_like(q, 900.0), sim.flat_panel(128))
    first, second = (detector.camera.expose(1.0).astype(float) for _ in range(2))
    assert np.var(first - second) / 2 == pytest.approx(900, rel=0.1)


@pytest.mark.parametrize("format", ["tiff", "hdf5"])
def test_datums_point_at_the_frames_in_the_files(tmp_path, format):
    frames = [np.full((4, 6), value, np.uint16) for value in range(1, 7)]
    shutter = sim.Shutter()
    detector = sim.FrameDetector(
        frames, folder=tmp_path / "100%dry", format=format, frames_per_event=2, shutter=shutter
    )
    docs = documents(sim.with_dark(bp.count([detector], 3), detector, shutter))
    _, resource = named(docs, "resource")
    points = [datum["datum_kwargs"]["point_number"] for datum in named(docs, "datum")]
    path, kwargs = resource["root"] + resource["resource_path"], resource["resource_kwargs"]
    if format == "tiff":
        names = [kwargs["template"] % (f"{path}/", kwargs["filename"], n) for n in range(6)]
        written = [tifffile.imread(name) for name in names]
    else:
        with h5py.File(path) as file:
            written = file["entry/data/data"][:]
    assert (points, kwargs["frame_per_point"]) == ([0, 0, 1, 2], 2)
    np.testing.assert_array_equal(written, frames)


def test_async_detector_steps_and_flies(tmp_path):
    core = pytest.importorskip("ophyd_async.core")
    detector = sim.AsyncAreaDetector(ring, sim.flat_panel(32), folder=tmp_path)

    @bpp.stage_decorator([detector])
    @bpp.run_decorator()
    def fly():
        yield from bps.prepare(detector, core.TriggerInfo(number_of_events=5), wait=True)
        yield from bps.declare_stream(detector, name="primary", collect=True)
        yield from bps.kickoff(detector, wait=True)
        yield from bps.collect_while_completing([detector], [detector], flush_period=0.05)

    for plan, events, frames in [(bp.count([detector], 3), 3, 3), (fly(), 0, 5)]:
        docs = documents(plan)
        assert len(named(docs, "event")) == events
        assert named(docs, "stream_datum")[-1]["indices"]["stop"] == frames
        (resource,) = named(docs, "stream_resource")
        with h5py.File(resource["uri"].removeprefix("file://localhost")) as file:
            assert file[resource["parameters"]["dataset"]].shape == (frames, 32, 32)


def test_curves_are_served_in_turn_beside_the_temperature():
    r = np.linspace(0, 10, 11)
    detector = sim.CurveDetector([PDF(r, r, qmax=20.0), PDF(r, -r, qmax=20.0)])
    plan = bp.scan([detector], sim.TemperatureController(), 300, 500, 3)
    rows = [event["data"] for event in named(documents(plan), "event")]
    assert [row["xrd_g"][-1] for row in rows] == [10, -10, 10]
    assert [row["temperature"] for row in rows] == [300, 400, 500]


def test_pattern_detector_states_its_noise_truly():
    q = np.linspace(1, 6, 2000)
    data = named(documents(bp.count([sim.PatternDetector(ring, q)])), "event")[0]["data"]
    deviations = (data["xrd_intensity"] - ring(q)) / data["xrd_sigma"]
    assert deviations.std() == pytest.approx(1, abs=0.05)


def test_stage_refuses_to_pass_a_limit():
    stage = sim.XYStage(x_limits=(0, 10))
    documents(bps.mv(stage.x, 4, stage.y, -2))
    with pytest.raises(LimitError):
        documents(bps.mv(stage.x, 11))
    assert {key: item["value"] for key, item in stage.read().items()} == {
        "stage_x": 4,
        "stage_y": -2,
    }


def test_furnace_ramps_and_can_be_stopped_on_the_way():
    furnace = sim.TemperatureController(ramp_rate=100.0)
    furnace.set(305).wait(10)
    assert furnace.position == 305
    status = furnace.set(1500)
    while furnace.position == 305:
        time.sleep(0.01)
    furnace.stop()
    assert not status.success
    assert 305 < furnace.position == furnace.setpoint.get() < 1500
