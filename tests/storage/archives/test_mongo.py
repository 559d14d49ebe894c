import shutil
import socket
import subprocess

import pytest
from phasewatch.analysis import InputError
from phasewatch.storage.archives import open_archive, parse_query

from tests.simulators.recordings import contents, record

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    pymongo = pytest.importorskip("pymongo")
    if not shutil.which("mongod"):
        pytest.skip("needs mongod on PATH; conda-forge has it as mongodb")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("mongo")
    options = ["--dbpath", folder, "--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket"]
    with subprocess.Popen(["mongod", *options], stdout=subprocess.DEVNULL) as server:
        try:
            with pymongo.MongoClient(port=port, serverSelectionTimeoutMS=120_000) as client:
                client.admin.command("ping")
            yield f"mongodb://127.0.0.1:{port}/beamline"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def written(address, tmp_path_factory):
    from suitcase.mongo_normalized import Serializer

    folder = tmp_path_factory.mktemp("frames")
    runs = {style: record(style, folder, sample_name=style) for style in ("tiff", "hdf5")}
    for docs in runs.values():
        serializer = Serializer(address, address)
        for name, doc in docs:
            serializer(name, dict(doc))
    return runs


def test_runs_come_back_from_a_real_mongodb(address, written):
    with open_archive(address) as archive:
        assert [run.start["sample_name"] for run in archive.runs()] == ["tiff", "hdf5"]
        for style, docs in written.items():
            (run,) = archive.runs(parse_query(f"sample_name={style}"))
            assert contents(run.documents()) == contents(docs)
            assert archive.run(run.start["uid"][:8]).start == run.start


def test_an_earlier_run_is_found_as_a_background_is(address, written):
    later = written["hdf5"][0][1]["time"]
    with open_archive(address) as archive:
        uid = archive.latest_before(later, {"sample_name": "tiff"})
        assert contents(archive.documents(uid)) == contents(written["tiff"])
        assert archive.latest_before(later, {"sample_name": "hdf5"}) is None
        assert not list(archive.documents("unknown"))


def test_a_catalogue_is_found_by_its_name(address, written, tmp_path, monkeypatch):
    import tiled.profiles

    tree = {"path": "/", "tree": "databroker.mongo_normalized:MongoAdapter.from_uri"}
    profile = {"xpd": {"direct": {"trees": [{**tree, "args": {"uri": address}}]}}}
    (tmp_path / "xpd.yml").write_text(repr(profile))
    monkeypatch.setattr(tiled.profiles, "paths", [tmp_path])
    tiled.profiles.load_profiles.cache_clear()
    with open_archive("xpd") as archive:
        assert contents(archive.run().documents()) == contents(written["hdf5"])
    tiled.profiles.load_profiles.cache_clear()


def test_a_refused_password_is_not_repeated(address):
    with (
        pytest.raises(InputError, match="check the address and the password") as caught,
        open_archive(address.replace("//", "//me:s3cret@")),
    ):
        pass
    assert "s3cret" not in str(caught.value)
