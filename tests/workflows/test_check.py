import json

import numpy as np
import pytest
from phasewatch.cli import app
from phasewatch.profiles import load_profile
from phasewatch.workflows.check import check
from typer.testing import CliRunner

from tests.callbacks.services import ZmqProxy, free_port


def test_a_sound_profile_passes(tmp_path, tiled_url):
    with ZmqProxy(tmp_path) as proxy:
        profile = load_profile(
            "solution",
            store={"url": tiled_url, "folder": tmp_path},
            listen={"zmq": {"address": proxy.output}},
            detector={"data_roots": tmp_path},
        )
        findings = {finding.subject: finding.sound for finding in check(profile)}
    assert findings == dict.fromkeys(["journal", "Tiled", "listen", "data folder", "bundles"], True)


def test_each_fault_is_named(tmp_path, tiled_url, monkeypatch):
    monkeypatch.setenv("WRONG", "0123wrong")
    np.save(tmp_path / "mask.npy", np.eye(50) == 0)
    profile = load_profile(
        "powder",
        store={"url": tiled_url, "folder": tmp_path, "key_variable": "WRONG"},
        raw={"url": f"http://127.0.0.1:{free_port()}"},
        detector={"data_roots": tmp_path / "unmounted", "mask": tmp_path / "mask.npy"},
        sample={"composition": "Xx2"},
        phases={"model": "no-such"},
    )
    failed = {finding.subject: finding.message for finding in check(profile) if not finding.sound}
    causes = {"Tiled": "refused the key in WRONG", "raw runs": "cannot be used", "sample": "Xx"}
    causes |= {"data folder": "unmounted", "detector": "mask", "bundles": "no-such"}
    assert failed.keys() == causes.keys()
    assert all(cause in failed[subject] for subject, cause in causes.items())
    assert "0123wrong" not in str(failed)


@pytest.mark.parametrize(("poni", "status"), [("orientation2", 0), ("CeO2_Pilatus1M", 1)])
def test_the_exit_status_says_whether_the_rings_fit(shared, poni, status):
    folder = shared / "frames" / "ceo2-pilatus1m"
    options = ["--frame", folder / "CeO2_Pilatus1M.tiff", "--poni", folder / f"{poni}.poni"]
    done = CliRunner().invoke(app, ["check", *map(str, options), "--calibrant", "CeO2", "--json"])
    assert done.exit_code == status
    assert ("flip" in json.loads(done.stdout)["message"]) == bool(status)
