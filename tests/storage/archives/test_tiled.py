from pathlib import Path

import numpy as np
import pytest
from phasewatch.storage.archives import open_archive, parse_query, tiled_documents

from tests.simulators.recordings import STYLES, contents, facility_tiled, named, record, store


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with facility_tiled(tmp_path_factory) as client:
        yield client


@pytest.mark.parametrize("style", STYLES)
def test_a_run_comes_back_as_it_was_written(client, tmp_path, style):
    written = record(style, tmp_path / "a földer")
    read = list(tiled_documents(store(client, written)))
    assert contents(read) == contents(written)
    assert (read[0][0], read[-1][0]) == ("start", "stop")
    when = [[(e["time"], e["seq_num"]) for e in named(docs, "event")] for docs in (read, written)]
    assert when[0] == when[1]


def test_an_unfinished_run_gives_its_whole_events_and_no_stop(client, tmp_path):
    written = record("tiff", tmp_path)
    read = list(tiled_documents(store(client, written[:-3], batch_size=1)))
    assert not named(read, "stop")
    assert contents(read) == contents(written[:-3])


def test_files_that_only_the_server_can_reach_are_fetched(client, tmp_path, monkeypatch):
    written = record("hdf5", tmp_path)
    run = store(client, written)
    monkeypatch.setattr(
        "phasewatch.storage.archives._external._paths", lambda _: [Path("/no/such")]
    )
    read = list(tiled_documents(run))
    assert isinstance(named(read, "event")[0]["data"]["det_image"], np.ndarray)
    assert contents(read) == contents(written)


def test_a_query_chooses_raw_runs_oldest_first(client, tmp_path):
    for scan_id, sample in [(7, "quartz"), (8, "rutile"), (9, "quartz")]:
        docs = record("inline", tmp_path, sample_name=sample, scan_id=scan_id)
        store(client, [docs[0], docs[-1]])
    results = {"uid": "r", "time": 0, "raw_uid": "x", "sample_name": "quartz"}
    client.create_container("r", metadata={"start": results})
    with open_archive(client) as archive:
        quartz = archive.runs(parse_query("sample_name=quartz"))
        assert [run.start["scan_id"] for run in quartz] == [7, 9]
        assert archive.run(-2).start["scan_id"] == 8
        assert archive.run(8).start["sample_name"] == "rutile"
        assert archive.run(quartz[0].start["uid"][:8]).start["scan_id"] == 7
