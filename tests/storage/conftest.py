import os

import pytest

from tests.callbacks.services import FacilityTiled
from tests.storage.facility import Proxy, postgres


@pytest.fixture(scope="session")
def proxy(tmp_path_factory, embedded_url):
    """In front of a stock Tiled on PostgreSQL, which takes the embedded server's key."""
    folder = tmp_path_factory.mktemp("postgres")
    with (
        postgres() as databases,
        FacilityTiled(folder, os.environ["TILED_API_KEY"], databases=databases) as tiled,
        Proxy(tiled.url) as proxy,
    ):
        yield proxy


@pytest.fixture(
    scope="session", params=["embedded", pytest.param("postgres", marks=pytest.mark.slow)]
)
def tiled_url(request, embedded_url):
    """Every test of storage runs on both kinds of server."""
    return embedded_url if request.param == "embedded" else request.getfixturevalue("proxy").url
