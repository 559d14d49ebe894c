import pytest

from tests.callbacks.runs import ONLY_PATTERNS


@pytest.fixture
def plain(live):
    """Makes a LiveAnalysis that only integrates, and does not wait long for files."""

    def make(**tables):
        detector = {"wait": 0.2, **tables.pop("detector", {})}
        tables = {**ONLY_PATTERNS, "integration": {"polarisation": None}, **tables}
        return live(detector=detector, **tables)

    return make
