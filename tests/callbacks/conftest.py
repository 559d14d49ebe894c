import socket

import pytest
from phasewatch.callbacks import LiveAnalysis
from phasewatch.profiles import load_profile

from tests.callbacks.runs import ONLY_PATTERNS


def _plain_tables(tables):
    detector = {"wait": 0.2, **tables.pop("detector", {})}
    return {**ONLY_PATTERNS, "integration": {"polarisation": None}, "detector": detector, **tables}


@pytest.fixture
def plain(live):
    """Makes a LiveAnalysis that only integrates, and does not wait long for files."""
    return lambda **tables: live(**_plain_tables(tables))


@pytest.fixture
def offline(tmp_path):
    """The same on the same folder, with no Tiled to be had. It first closes `close`."""
    made = []

    def make(close=None, **tables):
        if close:
            close.close(0)
        store = {"folder": tmp_path / "store", "url": f"http://127.0.0.1:{port}"}
        profile = load_profile("powder", store=store, **_plain_tables(tables))
        made.append(LiveAnalysis(profile, table=False))
        made[-1].start()
        return made[-1]

    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        port = unanswered.getsockname()[1]
        yield make
        for analysis in made:
            analysis.close(0)
