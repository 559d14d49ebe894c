"""A short beamtime as NSLS-II XPD records one: a dark run, a background run, then samples."""

import bluesky.plans as bp
import numpy as np
from phasewatch import simulators as sim
from phasewatch.storage import pack, results_of

from tests.simulators.recordings import documents

_INCIDENTAL = ["lag", "analysed", "time", "settings"]


def beamtime(folder, samples=1, frames=4, size=256):
    """Each run's documents. Half of each sample frame's counts are the capillary's."""
    furnace, shutter = sim.TemperatureController(), sim.Shutter()
    powder = sim.ReactingPowder(furnace, fwhm=0.05)
    loaded = False

    def sample(q):
        return 300 * np.exp(-q / 3) + (powder(q) if loaded else 0)

    detector = sim.AreaDetector(sample, sim.flat_panel(size, 4), folder=folder, shutter=shutter)
    shutter.put("closed")
    runs = [documents(bp.count([detector]), dark_frame=True, scan_id=1)]
    shutter.put("open")
    common = {"sc_dk_field_uid": runs[0][0][1]["uid"], "bt_uid": "b", **detector.metadata}
    runs.append(documents(bp.count([detector]), sample_name="capillary", scan_id=2, **common))
    loaded = True
    about = {"sample_name": "MnCO3", "bkgd_sample_name": "capillary", "sample_composition": "MnCO3"}
    for scan_id in range(3, 3 + samples):
        plan = bp.scan([detector, detector.flux], furnace, 560, 680, frames)
        runs.append(documents(plan, scan_id=scan_id, **about, **common))
    return runs


def save(runs, folder):
    folder.mkdir()
    for docs in runs:
        (folder / f"{docs[0][1]['uid']}.msgpack").write_bytes(b"".join(map(pack, docs)))
    return folder


def analyse_live(analysis, runs):
    for docs in runs:
        for name, doc in docs:
            analysis(name, doc)
    analysis.drain(300)
    return results_of(analysis.client, runs[-1][0][1]["uid"])[0]


def assert_same_results(ours, theirs):
    """Every column, to rounding."""
    from pandas.testing import assert_frame_equal

    assert sorted(ours) == sorted(theirs)
    for stream in set(ours) - {"settings"}:
        tables = [run[stream].base["internal"].read() for run in (ours, theirs)]
        kept = [
            name for name in tables[1] if name not in _INCIDENTAL and not name.startswith("ts_")
        ]
        assert_frame_equal(tables[0][kept], tables[1][kept], rtol=1e-6)
    for key in set(theirs["primary"].base) - {"internal"}:
        np.testing.assert_allclose(ours["primary"][key].read(), theirs["primary"][key].read(), 1e-6)
