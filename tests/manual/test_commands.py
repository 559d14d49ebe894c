"""The manual's commands and scripts run as written, in a folder of simulated files."""

import contextlib
import glob
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.manual import user_files
from tests.manual.pages import PAGES, blocks
from tests.simulators.recordings import facility_tiled
from tests.workflows.processes import command, press_ctrl_c

pytestmark = pytest.mark.slow

# Training and demos are cut short, and no page takes a port that may be somebody's.
ADDED = {
    "train phases": "--mixtures 128",
    "train clusters": "--simulations 1",
    "demo": "--frames 6",
    "view": "--port 0",
}
BEAMLINE = """
import pyFAI
from bluesky import RunEngine
from bluesky.plans import count
from phasewatch.simulators import AreaDetector
RE, detector = RunEngine(), AreaDetector(lambda q: 100 / q, pyFAI.load("geometry.poni"))
"""


def commands(page):
    text = "".join(source for _, source in blocks(page, "sh|console")).replace("\\\n", "")
    lines = (line.removeprefix("TILED_API_KEY=... ") for line in text.splitlines())
    return [line.removeprefix("phasewatch ") for line in lines if line.startswith("phasewatch ")]


def scripts(page):
    return [source for needs, source in blocks(page, "python") if needs == "needs files"]


@pytest.fixture(scope="module")
def prepared(tiled_url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    with facility_tiled(tmp_path_factory) as facility, contextlib.chdir(folder):
        user_files.write_all(facility)
        (folder / "catalogues").mkdir()
        (folder / "catalogues" / "xpd.yml").write_text(repr({"xpd": {"uri": facility.uri}}))
        yield folder, {"xpd/raw": facility.uri, "results": tiled_url}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) or scripts(page)], ids=lambda p: p.name
)
def test_examples(page, prepared, tmp_path, monkeypatch):
    folder, servers = prepared
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "données de l'été"))
    monkeypatch.setenv("TILED_PROFILES", str(folder / "catalogues"))
    monkeypatch.setenv("BROWSER", "true")
    for line in commands(page):
        for path, url in servers.items():
            line = line.replace(f"https://tiled.example.org/api/v1/metadata/{path}", url)
        assert "example.org" not in line
        words = shlex.split(line, comments=True)
        words = [name for word in words for name in sorted(glob.glob(word)) or [word]]
        words += next((more.split() for name, more in ADDED.items() if line.startswith(name)), [])
        with command(*words) as process:
            if words[0] == "view" or "--view" in words:
                said = process.stdout if words[0] == "view" else process.stderr
                assert any("Ctrl-C" in each for each in said), line
                _, errors = press_ctrl_c(process)
            else:
                _, errors = process.communicate(timeout=600)
            assert process.returncode == 0, f"{line}\n{errors}"
    for source in scripts(page):
        (script := tmp_path / "example.py").write_text(BEAMLINE + source)
        subprocess.run([sys.executable, script], check=True, timeout=600)
