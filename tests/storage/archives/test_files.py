import itertools
import json
import shutil
from datetime import datetime

import msgpack
import msgpack_numpy
import numpy as np
import pytest
from bluesky_tiled_plugins.writing._json_writer import JSONLinesWriter
from hypothesis import given
from hypothesis import strategies as st
from phasewatch.analysis import InputError
from phasewatch.storage.archives import open_archive, parse_query

from tests.simulators.recordings import contents, named, record


def write(path, docs):
    """As suitcase-msgpack and suitcase-jsonl do."""
    if path.suffix == ".msgpack":
        path.write_bytes(b"".join(msgpack.packb(d, default=msgpack_numpy.encode) for d in docs))
    else:
        path.write_text("".join(json.dumps(d, default=np.ndarray.tolist) + "\n" for d in docs))
    return path


def read(source, reference=-1):
    with open_archive(source) as archive:
        return list(archive.run(reference).documents())


@pytest.mark.parametrize("suffix", [".msgpack", ".jsonl"])
def test_runs_that_interleave_in_one_file_come_apart(tmp_path, suffix):
    runs = [record(style, tmp_path) for style in ("inline", "tiff", "hdf5")]
    mixed = [item for items in itertools.zip_longest(*runs) for item in items if item]
    path = write(tmp_path / f"all{suffix}", mixed)
    for written in runs:
        docs = read(path, written[0][1]["uid"])
        assert [name for name, _ in docs] == [name for name, _ in written]
        assert contents(docs) == contents(written)


def test_blueskys_own_jsonl_is_read(tmp_path):
    written, writer = record("tiff", tmp_path / "frames"), JSONLinesWriter(str(tmp_path))
    for name, doc in written:
        writer(name, doc)
    assert contents(read(tmp_path)) == contents(written)


@pytest.mark.parametrize("suffix", [".msgpack", ".jsonl"])
def test_a_file_cut_short_gives_all_before_the_cut(tmp_path, suffix):
    path = write(tmp_path / f"run{suffix}", record("inline", tmp_path)[:-1])
    path.write_bytes(path.read_bytes()[:-50])
    assert len(named(read(path), "event")) == 4


def test_a_pack_finds_the_files_that_it_took_along(tmp_path):
    written = record("tiff", tmp_path / "beamline")
    expected = contents(written)
    for resource in named(written, "resource"):
        resource.update(root="1a2b", resource_path="")
    (tmp_path / "pack/documents").mkdir(parents=True)
    shutil.move(tmp_path / "beamline", tmp_path / "pack/external_files/1a2b")
    write(tmp_path / "pack/documents/run.msgpack", written)
    listing = "sources: {packed: {args: {root_map: {1a2b: ./external_files/1a2b}}}}"
    (tmp_path / "pack/catalog.yml").write_text(listing)
    assert contents(read(tmp_path / "pack")) == expected


def test_a_pickled_array_is_refused(tmp_path):
    start = {"uid": "a", "time": 0, "things": np.array([{}], object)}
    with pytest.raises(InputError, match="plain Bluesky documents"):
        read(write(tmp_path / "run.msgpack", [("start", start)]))


@given(noise=st.binary(max_size=60), suffix=st.sampled_from([".msgpack", ".jsonl"]))
def test_any_other_bytes_are_refused_in_words(tmp_path_factory, noise, suffix):
    path = tmp_path_factory.mktemp("noise") / f"run{suffix}"
    path.write_bytes(noise)
    with pytest.raises(InputError):
        read(path)


@pytest.fixture
def starts(tmp_path):
    docs = [
        ("start", {"uid": uid, "time": datetime(2026, 3, day).timestamp(), "scan_id": day} | more)
        for uid, day, more in [
            ("abc123", 3, {"sample_name": "Ni foil"}),
            ("abd456", 1, {"sample_name": "7", "sample_composition": {"Ni": 1}}),
            ("123456ff", 2, {}),
        ]
    ]
    with open_archive(write(tmp_path / "runs.jsonl", docs)) as archive:
        yield archive


@pytest.mark.parametrize(
    ("conditions", "scan_ids"),
    [
        ([], [1, 2, 3]),
        (["sample_name = Ni foil"], [3]),
        (['sample_name="7"'], [1]),
        (["scan_id>=2", "start.scan_id!=3"], [2]),
        (["time<2026-03-02T12:00"], [1, 2]),
        (["sample_composition.Ni=1"], [1]),
    ],
)
def test_conditions_choose_runs(starts, conditions, scan_ids):
    assert [run.start["scan_id"] for run in starts.runs(*map(parse_query, conditions))] == scan_ids


def test_one_run_is_named_by_place_scan_id_or_uid(starts):
    assert [starts.run(name).start["scan_id"] for name in (-1, "-3", "2", "abd", "123456")] == [
        3,
        1,
        2,
        1,
        2,
    ]
    for name, cause in [("ab", "2 uids"), (12, "no run 12"), (-4, "holds 3")]:
        with pytest.raises(InputError, match=cause):
            starts.run(name)


@pytest.mark.parametrize("text", ["Ni", "time>yesterday", "=3"])
def test_what_is_no_condition_is_refused(text):
    with pytest.raises(InputError, match="write"):
        parse_query(text)
