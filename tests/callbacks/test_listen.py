"""`phasewatch listen`, as a process on real transports."""

import os
import pickle
import subprocess
import time

import pytest
from bluesky.callbacks.zmq import Publisher
from bluesky_tiled_plugins import TiledWriter
from phasewatch.analysis import InputError
from phasewatch.callbacks import open_receiver
from phasewatch.profiles import load_profile
from phasewatch.storage import open_store, pack, results_of

from tests.callbacks.runs import CALIBRATION, Run, frame, rows, scan, send, stored
from tests.callbacks.services import BIN, FacilityTiled, ZmqProxy, listener, until
from tests.simulators.recordings import record


@pytest.fixture
def client(embedded_store):
    return embedded_store.client


def finished(client, uid):
    until(lambda: any(run.metadata.get("stop") for run in results_of(client, uid)))
    return rows(client, uid)


def connected(publisher, receiver):
    """0MQ drops what is sent while it connects."""
    until(lambda: publisher("resource", {"uid": "hello"}) or receiver.receive(0.1))


def zmq_receiver(**settings):
    return open_receiver(load_profile("spread", listen={"zmq": settings}))


def test_0mq_in_and_out_with_a_new_profile_and_a_clean_stop(tmp_path, tiled_url, client):
    with ZmqProxy(tmp_path) as proxy:
        tables = (
            f'[listen.zmq]\naddress = "{proxy.output}"\nprefix = "raw"\n'
            f'[publish.zmq]\naddress = "{proxy.input}"\nprefix = "an"\n'
        )
        publisher = Publisher(proxy.input, prefix=b"raw", serializer=pack)
        pickler = Publisher(proxy.input, prefix=b"raw")
        results = zmq_receiver(address=proxy.output, prefix="an")
        with listener(tmp_path, tiled_url, tables) as service:
            until(
                lambda: pickler("stop", {}) or "serializer=phasewatch.storage.pack" in service.log
            )
            run = scan(publisher, [100, 200])
            assert list(finished(client, run.uid).level) == [100, 200]
            published = list(iter(lambda: results.receive(0.5), None))
            assert published[0][1]["raw_uid"] == run.uid and published[-1][0] == "stop"

            with (tmp_path / "beamline.toml").open("a") as profile:
                profile.write("[integration]\nbins = 21\n")
            service.wait_for("the profile has changed")
            run = scan(publisher, [300])
            finished(client, run.uid)
            assert results_of(client, run.uid)[0]["primary"]["q"].shape == (1, 21)
            service.process.terminate()
            assert service.process.wait(60) == 0 and "Traceback" not in service.log
        for transport in (publisher, pickler, results):
            transport.close()


def test_pickles_are_opened_only_when_trusted(tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "opened").touch, ()

    with ZmqProxy(tmp_path) as proxy:
        publisher = Publisher(proxy.input, serializer=lambda doc: pickle.dumps(Marker()))
        wary = zmq_receiver(address=proxy.output)
        with pytest.raises(InputError, match="msgpack"):
            connected(publisher, wary)
        assert not (tmp_path / "opened").exists()
        connected(publisher, trusting := zmq_receiver(address=proxy.output, trust_pickle=True))
        assert (tmp_path / "opened").exists()
        for transport in (publisher, wary, trusting):
            transport.close()


def test_listen_needs_data_roots():
    done = subprocess.run([BIN / "phasewatch", "listen", "powder"], capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "data_roots" in done.stderr


@pytest.fixture
def kafka():
    """librdkafka's built-in cluster: its address, and a callback that publishes to "raw"."""
    producer = pytest.importorskip("confluent_kafka").Producer({"test.mock.num.brokers": 1})
    (broker,) = producer.list_topics("raw", 10).brokers.values()

    def publish(name, doc):
        producer.produce("raw", pack([name, doc]), "beamline")
        producer.flush(10)

    return f"{broker.host}:{broker.port}", publish


@pytest.mark.slow
def test_kafka_resumes_after_a_kill_and_publishes(tmp_path, tiled_url, client, kafka):
    servers, publish = kafka
    tables = (
        f'[listen.kafka]\nservers = "{servers}"\ntopic = "raw"\n'
        f'[publish.kafka]\nservers = "{servers}"\ntopic = "an"\n'
    )
    results = open_receiver(
        load_profile("spread", listen={"kafka": {"servers": servers, "topic": "an"}})
    )
    with listener(tmp_path, tiled_url, tables) as service:
        assert results.receive(0) is None
        run = Run(publish).event(pe1_image=frame(100))
        assert until(lambda: results.receive(0.5))[1]["raw_uid"] == run.uid
        service.kill()
        run.event(pe1_image=frame(200)).stop()
        service.start()
        assert list(finished(client, run.uid).level) == [100, 200]
    results.close()


@pytest.fixture(scope="module")
def raw(tmp_path_factory, tiled_url):
    base = tmp_path_factory.getbasetemp()
    folder = tmp_path_factory.mktemp("raw")
    with (
        FacilityTiled(folder, os.environ["TILED_API_KEY"], [base]) as server,
        open_store(server.url) as client,
    ):
        yield client


@pytest.mark.slow
def test_a_tiled_subscription_feeds_the_listener(tmp_path, tiled_url, client, raw):
    docs = record("tiff", tmp_path, 64, calibration_md=CALIBRATION)
    with listener(tmp_path, tiled_url, f'[raw]\nurl = "{raw.uri}"\n') as service:
        send(TiledWriter(raw, batch_size=1), docs)
        table = finished(client, docs[0][1]["uid"])
        assert list(table.temperature) == [300, 400, 500, 600] and set(table.status) == {"ok"}
        assert "ERROR" not in service.log


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["start", "descriptor", "resource", "datum", "event", "stop"])
def test_lost_documents_are_filled_from_the_raw_run(plain, tmp_path, raw, lost):
    docs = record("tiff", tmp_path, 64, calibration_md=CALIBRATION)
    send(TiledWriter(raw), docs)
    analysis = plain(raw={"url": raw.uri})
    places = [i for i, (name, _) in enumerate(docs) if name == lost]
    send(analysis, [doc for i, doc in enumerate(docs) if i != places[len(places) // 2]])
    table = finished(analysis.client, docs[0][1]["uid"])
    assert list(table.temperature) == [300, 400, 500, 600] and set(table.status) == {"ok"}
    assert table.level.between(90, 110).all()


@pytest.mark.slow
def test_dark_and_background_runs_from_before_our_time(plain, raw):
    writer, beamtime = TiledWriter(raw), str(time.time())
    dark = Run(writer, dark_frame=True).event(pe1_image=0 * frame() + 50).stop()
    about = {"sc_dk_field_uid": dark.uid, "bt_uid": beamtime}
    Run(writer, sample_name="empty", **about).event(pe1_image=frame(100, 50)).stop()
    analysis = plain(raw={"url": raw.uri})
    run = Run(analysis, bkgd_sample_name="empty", **about).event(pe1_image=frame(400, 50)).stop()
    assert list(stored(analysis, run).level) == [300]
