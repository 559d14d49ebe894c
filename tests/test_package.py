"""What a user installs."""

import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
FOLDERS = sorted({name.split(".")[1] for name in PACKAGES})


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("wheel") / "source"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*-output", "*.egg-info")
    )
    python("-m", "build", "--wheel", "--no-isolation", source)
    return next((source / "dist").glob("*.whl"))


def test_every_folder_is_a_listed_package():
    found = {p.parent.relative_to(ROOT) for p in ROOT.glob("[!.]*/**/__init__.py")}
    found = {folder for folder in found if folder.parts[0] not in ("tests", "benchmarks", "build")}
    assert {".".join(["phasewatch", *folder.parts]) for folder in found} == set(PACKAGES)


def test_the_wheel_holds_the_bundles_profiles_and_page(wheel):
    held = {name.removeprefix("phasewatch/") for name in zipfile.ZipFile(wheel).namelist()}
    files = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.is_file())
    source = {str(path.relative_to(ROOT)) for path in files if "__pycache__" not in path.parts}
    assert not source - held
    for part in ("common-powders", "sr-li-al-o", "polyoxometalates", "powder.toml", "startup/"):
        assert any(part in name for name in held)
    assert wheel.stat().st_size < 25e6


@pytest.mark.slow
def test_the_wheel_runs_the_demo_in_a_new_environment(wheel, tmp_path):
    python("-m", "venv", tmp_path / "env")
    tools = tmp_path / "env" / "bin"
    install = ["install", "--quiet", "--no-compile", "-c", ROOT / "constraints.txt", wheel]
    subprocess.run([tools / "pip", *install], check=True)
    demo = [tools / "phasewatch", "demo", "--frames", "6", "--json"]
    lines = subprocess.run(demo, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout
    shutil.rmtree(tmp_path / "env")
    assert lines.count(b'"stored": 6') == 3


def test_importing_is_light_and_changes_no_global_state(tmp_path):
    layers = [name for name in PACKAGES if name.count(".") == 1 or ".analysis." in name]
    script = f"""
import importlib, logging, os, signal, sys, threading
state = lambda: (dict(os.environ), logging.root.handlers[:], logging.root.level,
                 threading.active_count(), signal.getsignal(signal.SIGINT), os.listdir())
before = state()
for name in {layers}:
    importlib.import_module(name)
assert not {{"numpy", "torch", "pyFAI", "tiled", "bluesky"}} & set(sys.modules)
from phasewatch.callbacks import LiveAnalysis
from phasewatch.profiles import load_profile
LiveAnalysis(load_profile("solution"))
assert state() == before
"""
    python("-c", script, cwd=tmp_path)
