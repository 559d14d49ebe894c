import os
import uuid
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import settings
from phasewatch.storage import Store

SHARED = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PHASEWATCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public measurements, which is not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def embedded_store(tmp_path_factory):
    """One Tiled server for the session."""
    with closing(Store(tmp_path_factory.mktemp("tiled"))) as store:
        yield store


@pytest.fixture(scope="session")
def embedded_url(embedded_store):
    """That server's address, with its key in TILED_API_KEY."""
    url, key = embedded_store.address()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILED_API_KEY", key)
        yield url


@pytest.fixture(scope="session")
def tiled_url(embedded_url):
    return embedded_url


@pytest.fixture
def live(tiled_url, tmp_path):
    """Makes a LiveAnalysis on the session's server from a profile's name and tables."""
    from phasewatch.callbacks import LiveAnalysis
    from phasewatch.profiles import load_profile

    with ExitStack() as stack:

        def make(name="powder", **tables):
            tables.setdefault("store", {"url": tiled_url, "folder": tmp_path / "store"})
            return stack.enter_context(LiveAnalysis(load_profile(name, **tables), table=False))

        yield make


@pytest.fixture
def install_steps(tmp_path, monkeypatch):
    """Installs a module's classes as entry points, for this process and those that it starts."""

    def install(source, **points):
        module = f"steps_{uuid.uuid4().hex}"
        about = tmp_path / "site" / f"{module}-1.dist-info"
        about.mkdir(parents=True)
        (about.parent / f"{module}.py").write_text(source)
        (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n")
        lines = [f"{name} = {module}:{kind}" for name, kind in points.items()]
        (about / "entry_points.txt").write_text("\n".join(["[phasewatch.steps]", *lines]))
        monkeypatch.syspath_prepend(about.parent)
        monkeypatch.setenv("PYTHONPATH", str(about.parent), prepend=os.pathsep)

    return install
