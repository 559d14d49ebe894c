import uuid

import pytest
from phasewatch.storage import open_store
from phasewatch.viewer import serve

from tests.viewer.browsing import CHROMIUM, chromium, new_page
from tests.viewer.fixtures import client

__all__ = ["client"]
PATIENCE = 90  # s; only a failing test waits so long


@pytest.fixture(scope="module", autouse=True)
def _patient_server():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("phasewatch.viewer._app.PATIENCE", PATIENCE)
        patch.setattr("phasewatch.viewer._status.SILENCE", 10 * PATIENCE)
        yield


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    pytest.importorskip("playwright.sync_api").expect.set_options(timeout=1000 * PATIENCE)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A page that must end with no errors in its console."""
    page = new_page(browser)
    page.set_default_timeout(1000 * PATIENCE)
    page.errors = []
    page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    yield page
    page.close()
    assert page.errors == []


@pytest.fixture(scope="module")
def served(tiled_url):
    """A container and its page's address, shared by a module. A test's own run is the newest."""
    with open_store(tiled_url) as root:
        container = root.create_container(str(uuid.uuid4()))
        with serve(container) as url:
            yield container, url
