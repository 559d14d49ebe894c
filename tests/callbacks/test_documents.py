"""Every way in which frames arrive."""

import copy
import threading

import event_model
import h5py
import numpy as np
import pytest
import tifffile
from phasewatch.storage import results_of

from tests.callbacks.runs import CALIBRATION, Run, frame, scan, send, stored
from tests.simulators.recordings import STYLES, record


@pytest.mark.parametrize("style", STYLES)
def test_each_detector_style_gives_a_row_a_frame(plain, tmp_path, style):
    docs = record(style, tmp_path, 64, calibration_md=CALIBRATION)
    analysis = plain()
    send(analysis, docs)
    table = stored(analysis, docs[0][1]["uid"])
    each = 2 if style in ("tiff-stacks", "hdf5-two-files") else 1
    assert list(table.status) == ["ok"] * 4 * each
    assert list(table.raw_seq_num) == list(np.repeat([1, 2, 3, 4], each))
    assert np.allclose(table.peak, 3.0, atol=0.1)
    assert set(table.monitor) == {2.0}
    if style != "fly":
        assert list(table.temperature) == list(np.repeat([300, 400, 500, 600], each))


def test_event_pages_and_stacks(plain):
    run, analysis = Run(), plain()
    for level in (100, 300):
        run.event(pe1_image=np.array([frame(level), frame(level + 100)]), motor=level)
    *head, first, second, stop = run.stop().docs
    send(analysis, [*head, ("event_page", event_model.pack_event_page(first[1], second[1])), stop])
    table = stored(analysis, run)
    assert list(table.level) == [100, 200, 300, 400]
    assert list(table.motor) == [100, 100, 300, 300]


def test_documents_are_not_changed_and_a_reused_buffer_is_safe(plain):
    analysis, buffer = plain(), frame()
    run = Run(analysis)
    before = copy.deepcopy(run.docs[0])
    for level in (100, 200, 300):
        buffer[:] = frame(level)
        run.event(pe1_image=buffer)
    assert list(stored(analysis, run.stop()).level) == [100, 200, 300]
    assert run.docs[0] == before


def test_repeated_documents_give_one_row(plain, tmp_path):
    docs = record("tiff", tmp_path, 64, calibration_md=CALIBRATION)
    streamed = record("async", tmp_path, 64, calibration_md=CALIBRATION)
    analysis = plain()
    for run in (docs, streamed):
        send(analysis, [doc for doc in run for _ in range(2)])
        send(analysis, run)
        assert list(stored(analysis, run[0][1]["uid"]).status) == ["ok"] * 4


def test_a_point_measured_again_gets_its_own_row_and_result(plain):
    analysis = plain()
    run = Run(analysis).event(pe1_image=frame(100)).event(pe1_image=frame(200))
    assert analysis.last_result().result(30).frame == 1
    run.event(pe1_image=frame(250), seq_num=2)
    assert analysis.last_result().result(30).frame == 2
    table = stored(analysis, run.event(pe1_image=frame(300)).stop())
    assert list(table.level) == [100, 200, 250, 300]
    assert list(table.raw_seq_num) == [1, 2, 2, 3]


def test_last_result_is_never_the_last_runs(plain):
    analysis = plain()
    scan(analysis, [100])
    run = Run(analysis)
    with pytest.raises(ValueError, match="no frame has just been taken"):
        analysis.last_result().result(1)
    with pytest.raises(ValueError, match="no frame has just been taken"):
        run.event(motor=1.0)
        analysis.last_result().result(1)


def test_interleaved_runs_stay_apart(plain):
    analysis = plain()
    one, two = Run(analysis), Run(analysis)
    for level in (100, 200):
        one.event(pe1_image=frame(level))
        two.event(pe1_image=frame(level + 1000))
    assert list(stored(analysis, one.stop()).level) == [100, 200]
    assert list(stored(analysis, two.stop()).level) == [1100, 1200]


def test_an_alignment_scan_passes_quietly(plain, caplog):
    analysis = plain()
    run = Run(analysis).event(motor=1.0, camera=np.zeros((8, 8, 3)), mca=np.zeros(100)).stop()
    analysis.drain(30)
    assert not results_of(analysis.client, run.uid)
    assert not [record for record in caplog.records if record.name == "phasewatch"]


def test_ready_made_curves(plain):
    analysis, q = plain(), np.linspace(1, 6, 100)
    run = Run()
    run.event(xrd_q=10 * q[::-1], xrd_intensity=100 + 0 * q, pdf_r=q, pdf_g=np.sin(q))
    run.docs[1][1]["data_keys"]["xrd_q"]["units"] = "nm^-1"
    run.event(xrd_q=np.linspace(10, 60, 150), xrd_intensity=np.full(150, 200), pdf_r=q, pdf_g=q[:5])
    send(analysis, run.stop().docs)
    assert list(stored(analysis, run, "xrd").level) == [100, 200]
    assert list(stored(analysis, run, "pdf").status) == ["ok", "failed"]
    (results,) = [r for r in results_of(analysis.client, run.uid) if r.start["detector"] == "pdf"]
    assert np.allclose(results["primary"]["g"][0], np.sin(q), atol=1e-6)


def test_a_file_that_appears_late_on_another_mount(plain, tmp_path):
    analysis = plain(detector={"wait": 30, "paths": {"/nsls2/data": tmp_path}})
    options = {"template": "%s%s_%6.6d.tiff", "filename": "a", "frame_per_point": 1}
    run = Run(analysis).file("/nsls2/data", "AD_TIFF", options, {"point_number": 7}).stop()
    threading.Timer(0.3, tifffile.imwrite, [tmp_path / "a_000007.tiff", frame(700)]).start()
    assert list(stored(analysis, run).level) == [700]


def test_hdf5_that_is_still_being_written(plain, tmp_path):
    analysis = plain(detector={"wait": 30})
    run = Run(analysis)
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        data = file.create_dataset("entry/data/data", (0, 64, 64), "u2", maxshape=(None, 64, 64))
        file.swmr_mode = True
        for number in range(3):
            run.file(tmp_path / "a.h5", "AD_HDF5", datum={"point_number": number})
            with h5py._objects.phil:  # In one process, the reader would see the empty row.
                data.resize(number + 1, 0)
                data[number] = frame(100 * (number + 1))
                data.flush()
            assert analysis.last_result().result(30).status == "ok"
        assert list(stored(analysis, run.stop()).level) == [100, 200, 300]


def test_awkward_reading_names_are_all_stored(plain):
    analysis = plain()
    names = ["x.y", "x(y", "X_Y", "status", "2theta", "ts_a", "a--b", "é" * 80, "q"]
    run = Run(analysis).event(pe1_image=frame(), **{n: float(i) for i, n in enumerate(names)})
    table = stored(analysis, run.stop())
    columns = [
        "x_y",
        "raw_x_y",
        "raw_X_Y_2",
        "raw_status",
        "raw_2theta",
        "raw_ts_a",
        "a_-b",
        "raw_q",
    ]
    assert list(table.loc[0, columns]) == [0, 1, 2, 3, 4, 5, 6, 8]
    assert table.status[0] == "ok"


def test_results_are_a_bluesky_run_in_tiled_and_as_documents(plain):
    analysis, published = plain(), []
    analysis.subscribe_documents(lambda name, doc: published.append((name, doc)))
    run = scan(analysis, [100, 200], sample_name="Ni", scan_id=7)
    analysis.record(run.uid, "notes", {"text": "after the end", "values": [1.0, 2.0]})
    analysis.drain(30)
    (results,) = results_of(analysis.client, run.uid)
    assert (results.start["sample_name"], results.start["scan_id"]) == ("Ni", 7)
    assert results.stop["num_events"]["primary"] == 2
    assert results["notes"].read()["values"].values.tolist() == [[1, 2]]
    for docs in (published, [(name, dict(doc)) for name, doc in results.documents()]):
        for name, doc in docs:
            event_model.schema_validators[event_model.DocumentNames[name]].validate(doc)
        assert [d["data"]["motor"] for n, d in docs if "motor" in d.get("data", ())] == [100, 200]
    send(analysis, published)
    analysis.drain(30)
    assert not results_of(analysis.client, results.start["uid"])
