"""The codec, the writer and the embedded server."""

import pickle
import subprocess
import sys
import uuid

import msgpack
import msgpack_numpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays
from phasewatch.analysis import InputError, Pattern, Result
from phasewatch.storage import ResultRun, RunWriter, Store, open_store, pack, unpack
from phasewatch.storage.tiled import Node

Q = np.linspace(1, 5, 50)


def frames(run, *levels):
    made = []
    for level in levels:
        pattern = None if level is None else Pattern(Q, np.full(Q.size, level))
        made += run.rows(Result(frame=run.frames, pattern=pattern), run.frames + 1, 0.0, {})
    return made


@given(arrays.arrays(arrays.integer_dtypes() | arrays.floating_dtypes(), arrays.array_shapes()))
def test_arrays_survive_packing_and_match_msgpack_numpy(array):
    ours, theirs = pack({"a": array.T}), msgpack.packb(array.T, default=msgpack_numpy.encode)
    read = msgpack.unpackb(ours, object_hook=msgpack_numpy.decode)["a"]
    for copy in (unpack(ours)["a"], unpack(theirs), read):
        np.testing.assert_array_equal(copy, array.T, strict=True)


def test_an_object_array_is_never_unpickled():
    for kind in (b"O", b""):
        sent = {b"nd": True, b"type": "|O", b"kind": kind, b"shape": [1], b"data": pickle.dumps(1)}
        with pytest.raises(ValueError, match=r"(?i)object"):
            unpack(msgpack.packb(sent))


def test_rows_written_twice_are_stored_once_and_missing_arrays_are_nan(tiled_url):
    with open_store(tiled_url) as client:
        run = ResultRun(str(uuid.uuid4()))
        rows = [run.start(raw={"gain": np.nan}), *frames(run, None, 1, None, 3)]
        RunWriter(client, run.uid).write(rows[:2])
        RunWriter(client, run.uid).write(rows[:4])
        RunWriter(client, run.uid).write(rows)
        data = client[run.uid]["primary"].read()
    assert list(data.frame.values) == [0, 1, 2, 3]
    np.testing.assert_array_equal(data.intensity[:, 0], [np.nan, 1, np.nan, 3])


def test_curves_of_changing_length_are_stored_whole(tiled_url):
    with open_store(tiled_url) as client:
        run = ResultRun(str(uuid.uuid4()))
        writer = RunWriter(client, run.uid)
        writer.write([run.start(raw={})])
        for size, sigma in ((3, np.ones(3)), (5, None), (2, None)):
            pattern = Pattern(Q[:size], np.arange(size), sigma)
            writer.write(run.rows(Result(frame=run.frames, pattern=pattern), 1, 0.0, {}))
        data = client[run.uid]["primary"].read()
    expected = np.where(np.arange(5) < np.array([[3], [5], [2]]), np.arange(5), np.nan)
    np.testing.assert_array_equal(data.intensity, expected)
    assert np.isfinite(data.sigma).sum() == 3


def test_a_plain_client_reads_a_run_between_any_two_of_the_writers_requests(tiled_url, monkeypatch):
    with open_store(tiled_url) as client:
        run = ResultRun(str(uuid.uuid4()))
        writer = RunWriter(client, run.uid)
        writer.write([run.start(raw={}), *frames(run, None)])
        send = Node._send
        lengths = []

        def send_and_read(*request):
            send(*request)
            data = client[run.uid]["primary"].read()
            lengths.append(data["frame"].size)
            if data["frame"].size > 1:
                levels = data["intensity"].values[1 : data["frame"].size, 0]
                assert list(levels) == list(data["frame"].values[1:])

        monkeypatch.setattr(Node, "_send", send_and_read)
        writer.write(frames(run, 1))
        writer.write([*frames(run, 2), run.stop("success", "")])
        finished = client[run.uid]["primary"].read()
    assert set(lengths) == {1, 2, 3}
    assert finished.isel(time=2).intensity.values[0] == 2


def test_an_array_that_has_grown_since_the_client_saw_it_is_read(embedded_url):
    with open_store(embedded_url) as client:
        run = ResultRun(str(uuid.uuid4()))
        writer = RunWriter(client, run.uid)
        writer.write([run.start(raw={}), *frames(run, 1)])
        array = client[run.uid]["primary"].base["intensity"]
        writer.write(frames(run, 2))
        assert array.read()[:, 0].tolist() == [1]


def test_a_row_lost_from_the_journal_shifts_no_other(tiled_url):
    with open_store(tiled_url) as client:
        run = ResultRun(str(uuid.uuid4()))
        start, first, _, third = run.start(raw={}), *frames(run, 0, 1, 2)
        RunWriter(client, run.uid).write([start, first, first, third])
        data = client[run.uid]["primary"].read()
    assert list(data.status.values) == ["ok", "failed", "ok"]
    np.testing.assert_array_equal(data.intensity[:, 0], [0, np.nan, 2])


@pytest.mark.slow
def test_a_second_process_reads_while_we_write_and_the_folder_can_move(tmp_path):
    store, run = Store(folder := tmp_path / "mes résultats #1 (50%41?)"), ResultRun("run")
    writer = RunWriter(store.client, run.uid)
    writer.write([run.start(raw={}), *frames(run, 1)])
    script = (
        "import sys; from phasewatch.storage import open_store\n"
        "with open_store(sys.argv[1]) as client:\n"
        "    for _ in sys.stdin:\n"
        "        print(client['run/primary'].read().intensity[:, 0].data, flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, folder], **pipes) as reader:
        print(file=reader.stdin, flush=True)
        assert reader.stdout.readline() == "[1.]\n"
        writer.write(frames(run, 2))
        assert reader.communicate("\n")[0] == "[1. 2.]\n"
    _, key = store.address()
    store.close()
    assert not any(
        key.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file()
    )
    with open_store(folder.rename(tmp_path / "home")) as client:
        assert list(client["run"]["primary"].read().intensity[:, 0]) == [1, 2]


def test_a_place_without_results_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no results"), open_store(tmp_path):
        pass
    with pytest.raises(InputError, match="without a key") as caught:
        Store("http://127.0.0.1:1/?api_key=secret")
    assert "secret" not in str(caught.value)
