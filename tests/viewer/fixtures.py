import uuid

import pytest
from phasewatch.storage import open_store


@pytest.fixture
def client(tiled_url):
    """An empty container, so that no other test's run is the newest."""
    with open_store(tiled_url) as root:
        yield root.create_container(str(uuid.uuid4()))
