from pathlib import Path

import pytest
from hypothesis import settings

SHARED = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public measurements, which is not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return SHARED
