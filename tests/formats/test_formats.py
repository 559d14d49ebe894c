"""What a release stored opens in every later one. Never remake a sample; add one.

Each holds a profile, a small bundle of each kind, and a store with three runs: one in Tiled, one
whose results wait in the journal, and one whose documents do.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from phasewatch.callbacks import LiveAnalysis
from phasewatch.profiles import load_profile
from phasewatch.storage.runs import read_results
from phasewatch.workflows.export import export


@pytest.mark.parametrize(
    "sample", sorted(Path(__file__).parent.glob("*.zip")), ids=lambda p: p.stem
)
def test_a_stored_sample_opens_whole(sample, tmp_path):
    shutil.unpack_archive(sample, tmp_path)
    with LiveAnalysis(load_profile(tmp_path / "beamline.toml")) as analysis:
        analysis.drain(240)
        runs = {run.start["sample_name"]: run for run in analysis.client.values()}
        assert runs.keys() == {"stored", "analysed", "journalled"}
        for run in runs.values():
            frames = run["primary"].read()
            assert (frames.status.item(), frames.temperature.item()) == ("ok", 300)
            assert np.isfinite(frames.intensity).sum() == 400 and np.isfinite(frames.g).all()
            assert list(run["phases"]["formula"]) == ["Ni"] and frames.unknown_cluster.item()
            data = read_results(run, phase_curves=True)
            assert data["weight_fraction"].values.tolist() == [[1]]
            assert data["a_sigma"].isnull().all() or run.start["sample_name"] == "journalled"
        formats = ["xye", "gr", "fit", "ticks", "csv", "nxs", "html"]
        assert list(export(analysis.client, "stored", tmp_path, formats)) == formats
