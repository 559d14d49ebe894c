"""Measured frames, served by a simulated detector, and read back with a plain Tiled client."""

from contextlib import closing

import bluesky.plans as bp
import numpy as np
import pytest
from bluesky import RunEngine
from phasewatch import simulators as sim
from tiled.client import from_uri
from tiled.queries import Key


@pytest.fixture
def plain(tiled_url):
    client = from_uri(tiled_url)
    with closing(client.context):
        yield client


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "frame", "dark", "poni", "formula"),
    [
        (
            "ni-xpd-light-dark",
            "Ni_light_frame.tiff",
            "Ni_dark_frame.tiff",
            "calibration_for_detector.poni",
            "Ni",
        ),
        ("ni-xpd-2017", "Ni_dark_subtracted.tiff", None, "refined.poni", "Ni"),
        ("ceo2-pilatus1m", "CeO2_Pilatus1M.tiff", None, "orientation2.poni", "CeO2"),
    ],
)
def test_a_standard_comes_out_as_itself(
    shared, live, plain, tmp_path, folder, frame, dark, poni, formula
):
    folder, shutter = shared / "frames" / folder, sim.Shutter()
    detector = sim.FrameDetector(
        [folder / frame], dark and folder / dark, folder=tmp_path, shutter=shutter
    )
    analysis = live("powder", detector={"poni": folder / poni})
    plan = bp.count([detector], 2)
    # Only G(r) is told the composition: the phase must be found without it.
    engine = RunEngine(context_managers=[])
    (uid,) = engine(sim.with_dark(plan, detector, shutter) if dark else plan, analysis)
    analysis.drain(300)

    (run,) = plain.search(Key("start.raw_uid") == uid).values()
    assert list(run["primary"]["status"].read()) == ["ok", "ok"]
    assert not run["primary"]["unknown_phase"].read().any()
    assert list(run["phases"]["formula"].read()) == [formula, formula]
    if formula != "Ni":
        return
    plan = bp.count([detector])
    plan = sim.with_dark(plan, detector, shutter) if dark else plan
    (uid,) = engine(plan, analysis, sample_composition={"Ni": 1})
    analysis.drain(300)
    (run,) = plain.search(Key("start.raw_uid") == uid).values()
    r, g = run["primary"]["r"][0], run["primary"]["g"][0]
    first_shell = (r > 1.5) & (r < 3.2)
    assert r[first_shell][np.argmax(g[first_shell])] == pytest.approx(2.49, abs=0.02)
