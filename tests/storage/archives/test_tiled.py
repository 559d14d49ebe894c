import shutil
from pathlib import Path

import bluesky.plan_stubs as bps
import bluesky.preprocessors as bpp
import httpx2
import numpy as np
import pytest
from phasewatch import simulators as sim
from phasewatch.analysis import InputError
from phasewatch.storage.archives import open_archive, parse_query, tiled_documents
from phasewatch.storage.files import datum_frames
from tiled.client.dataframe import DataFrameClient

from tests.simulators.recordings import (
    STYLES,
    contents,
    documents,
    facility_tiled,
    named,
    record,
    store,
)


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


@pytest.mark.parametrize("style", ["inline", "tiff", "hdf5"])
def test_rows_stored_twice_and_read_in_any_order_keep_their_frames(
    client, tmp_path, monkeypatch, style
):
    append, read = DataFrameClient.append_partition, DataFrameClient.read
    calls = []

    def reply_lost(self, *arguments):
        calls.append(append(self, *arguments))
        if len(calls) == 3:
            raise httpx2.ReadTimeout("no reply")

    monkeypatch.setattr(DataFrameClient, "append_partition", reply_lost)
    monkeypatch.setattr(DataFrameClient, "read", lambda self: read(self)[::-1])
    written = record(style, tmp_path)
    run = store(client, written, batch_size=1)
    assert len(run["primary"].base["internal"].read()) == 5
    assert contents(tiled_documents(run)) == contents(written)


@pytest.mark.parametrize("style", ["inline", "tiff", "hdf5"])
def test_a_lost_event_does_not_shift_the_frames_after_it(client, tmp_path, style):
    written = record(style, tmp_path)
    second = named(written, "event")[2]
    kept = [(name, doc) for name, doc in written if doc is not second]
    read = list(tiled_documents(store(client, kept)))
    paired = [(name, doc) for name, doc in read if name != "event" or doc["seq_num"] != 2]
    assert contents(paired) == contents(kept)


def test_a_point_taken_again_after_a_pause_keeps_both_its_frames(client, tmp_path):
    written = record("hdf5", tmp_path)
    for event, seq_num in zip(named(written, "event")[1:], [1, 2, 2, 3], strict=True):
        event["seq_num"] = seq_num
    assert contents(tiled_documents(store(client, written))) == contents(written)


def test_darks_in_the_same_file_do_not_shift_the_frames(client, tmp_path):
    frames = [np.full((6, 8), value, np.uint16) for value in range(5)]
    detector = sim.FrameDetector(frames, folder=tmp_path, format="hdf5")

    @bpp.stage_decorator([detector])
    @bpp.run_decorator()
    def plan():
        for stream in ("dark", "primary", "primary", "dark", "primary"):
            yield from bps.trigger_and_read([detector], name=stream)

    read = contents(tiled_documents(store(client, documents(plan()))))
    assert [frame[0][0] for frame in read["primary"]["det_image"]] == [1, 2, 4]
    assert [frame[0][0] for frame in read["dark"]["det_image"]] == [0, 3]


def test_ophyds_folder_is_named_rightly_even_if_it_is_mounted_elsewhere(client, tmp_path):
    written = record("tiff", tmp_path / "frames")
    run = store(client, written)
    shutil.rmtree(tmp_path / "frames")
    paths = [
        {
            Path(doc["root"], doc["resource_path"], doc["resource_kwargs"]["filename"])
            for doc in docs
        }
        for docs in (named(tiled_documents(run), "resource"), named(written, "resource"))
    ]
    assert {Path(str(path).removesuffix("_")) for path in paths[0]} == paths[1]


def test_files_whose_numbers_tiled_has_dropped_are_not_guessed(client, tmp_path):
    written = record("tiff", tmp_path)
    for resource in named(written, "resource"):
        resource["spec"] = "AD_CBF"
    read = list(tiled_documents(store(client, written)))
    assert len(named(read, "event")) == 5
    with pytest.raises(InputError, match="AD_CBF, once in Tiled"):
        datum_frames(named(read, "resource")[0], named(read, "datum")[0])


def test_a_runs_access_tags_come_back_in_its_start_document(client, tmp_path, monkeypatch):
    written = record("inline", tmp_path)
    run = store(client, [written[0], written[-1]])
    assert "tiled_access_tags" not in next(tiled_documents(run))[1]
    run.item["attributes"]["access_tags"] = ["proposal-1"]  # as a server with a policy has it
    monkeypatch.setattr(type(run), "refresh", lambda self: self)
    assert next(tiled_documents(run))[1]["tiled_access_tags"] == ["proposal-1"]
