import subprocess
import sys

import pytest

from tests.workflows.processes import command

FIRST_FRAMES = """
from bluesky import RunEngine
from bluesky.plans import scan
from numba.core.event import install_recorder
from phasewatch import simulators as sim
from phasewatch.callbacks import LiveAnalysis
from phasewatch.profiles import load_profile

furnace = sim.TemperatureController()
detector = sim.AreaDetector(sim.ReactingPowder(furnace))
documents = []
RunEngine()(scan([detector], furnace, 300, 900, 3), lambda *pair: documents.append(pair),
            sample_composition="MnCO3Si", **detector.metadata)
with install_recorder("numba:compile") as compiled:
    with LiveAnalysis(load_profile("powder"), table=False) as analysis:
        for pair in documents:
            analysis(*pair)
        assert analysis.last_result().result().phases.phases
print(*{event.data["dispatcher"].py_func.__qualname__ for _, event in compiled.buffer})
"""


@pytest.mark.slow
def test_after_it_a_scan_compiles_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    monkeypatch.chdir(tmp_path)
    with command("compile") as process:
        _, errors = process.communicate(timeout=1800)
    assert process.returncode == 0, errors
    done = subprocess.run([sys.executable, "-c", FIRST_FRAMES], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, []), done.stderr
