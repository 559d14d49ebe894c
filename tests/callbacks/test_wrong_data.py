"""Never a pattern beside the wrong row, and never `ok` because of what a restart forgot."""

import os
import threading
import time

import event_model
import h5py
import numpy as np
import pytest
import tifffile
from phasewatch.analysis import InputError, reduction
from phasewatch.storage import results_of

from tests.callbacks.runs import CALIBRATION, Run, frame, scan, send

TIFFS = {"template": "%s%s_%6.6d.tiff", "filename": "f", "frame_per_point": 1}


def level(result):
    q = result.pattern.q
    return round(np.nanmean(result.pattern.intensity[(q > 4.5) & (q < 5.5)]))


def last(analysis):
    return analysis.last_result().result(60)


def named_again(callback, folder):
    return Run(callback).file(folder, "AD_TIFF", TIFFS, {"point_number": 0}).stop()


def test_a_reused_name_is_awaited_and_never_gives_the_last_runs_frame(offline, tmp_path):
    path = tmp_path / "f_000000.tiff"
    tifffile.imwrite(path, frame(100))
    first = offline()
    named_again(first, tmp_path)
    assert level(last(first)) == 100
    first.close(0)
    second = offline()
    run = named_again(second, tmp_path)
    assert (last(second).status, last(second).raw_uid) == ("failed", run.uid)
    assert "still holds the frame of run" in last(second).reason
    patient = offline(detector={"wait": 60}, close=second)
    named_again(patient, tmp_path)
    future = patient.last_result()
    with pytest.raises(TimeoutError):
        future.result(0.3)
    tifffile.imwrite(path, frame(200))
    assert level(future.result(60)) == 200


def test_yesterdays_file_fails_unless_the_clock_is_known_to_be_wrong(offline, tmp_path):
    tifffile.imwrite(path := tmp_path / "f_000000.tiff", frame(100))
    os.utime(path, (time.time() - 86400,) * 2)
    analysis = offline()
    named_again(analysis, tmp_path)
    assert "1440 minutes before this run" in last(analysis).reason
    Run(analysis).file(path)  # Loose files, and darks, may be old.
    assert level(last(analysis)) == 100
    lenient = offline(detector={"clock_tolerance": 90000})
    named_again(lenient, tmp_path)
    assert level(last(lenient)) == 100


def test_a_frame_that_the_next_run_wrote_over_during_a_lag_fails(offline, tmp_path):
    analysis = offline()
    seen = []
    held = threading.Event()
    analysis.subscribe(lambda result: (seen.append(result), held.wait(60)))
    scan(analysis, [50])
    for number in (100, 200):
        time.sleep(0.05)  # File dates are coarser than the clock.
        tifffile.imwrite(tmp_path / "f_000000.tiff", frame(number))
        named_again(analysis, tmp_path)
    while not analysis.journalled():
        time.sleep(0.01)
    held.set()
    assert level(last(analysis)) == 200
    assert seen[1].status == "failed" and "written over" in seen[1].reason


def test_a_stack_that_is_unreadable_until_the_run_ends_is_awaited(offline, tmp_path):
    (tmp_path / "a.h5").write_bytes(bytes(96))  # A writer without SWMR, and without a lock.
    analysis = offline()
    run = Run(analysis).file(tmp_path / "a.h5", "AD_HDF5", datum={"point_number": 0})
    with pytest.raises(TimeoutError):
        analysis.last_result().result(1)
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file["entry/data/data"] = [frame(100)]
    (tmp_path / "b.h5").replace(tmp_path / "a.h5")
    run.stop()
    assert level(last(analysis)) == 100


def test_the_guards_hold_after_a_restart_and_in_a_second_process(offline, tmp_path):
    np.save(tmp_path / "dark.npy", np.zeros((64, 64), "u2"))

    def status(analysis, exposure, wavelength):
        Run(analysis, bt_wavelength=wavelength).event(exposure=exposure, pe1_image=frame()).stop()
        return last(analysis).status

    dark = {"dark": tmp_path / "dark.npy"}
    first = offline(detector=dark)
    assert status(first, 1.0, 0.3) == "failed"  # too far off, even as the first that it sees
    assert status(first, 1.0, 0.21) == "ok"
    for analysis in (offline(detector=dark), offline(detector=dark, close=first)):
        assert status(analysis, 10.0, 0.21) == "stale dark"
        assert status(analysis, 1.0, 0.22) == "failed"
        assert status(analysis, 1.0, 0.21) == "ok"


def test_each_stream_of_frames_has_its_own_results_and_readings(plain):
    analysis = plain()
    run = Run(analysis)
    for number in range(2):
        run.event("align", pe1_image=frame(50), z=5.0).event(pe1_image=frame(100), x=float(number))
    analysis.record(run.uid, "notes", {"text": "for the main run"})
    run.stop()
    analysis.drain(60)
    found = {each.start["stream"]: each for each in results_of(analysis.client, run.uid)}
    assert list(found["primary"]["primary"]["x"].read()) == [0, 1]
    assert list(found["align"]["primary"]["z"].read()) == [5, 5]
    assert "notes" in found["primary"] and "notes" not in found["align"]


def test_readings_are_stored_although_the_first_event_lacked_them(plain):
    analysis = plain()
    run = Run().event(pe1_image=frame(), x=1.0, note="a").event(pe1_image=frame(), x=2.0, note="b")
    run.docs[2][1]["data"] = {"pe1_image": frame()}
    send(analysis, run.stop().docs)
    analysis.drain(60)
    table = results_of(analysis.client, run.uid)[0]["primary"].base["internal"].read()
    assert (table.x[1], list(table.note)) == (2, ["", "b"])


def test_a_result_is_of_the_event_that_was_asked_for_or_there_is_none(offline):
    analysis = offline()
    run = Run(analysis).event(pe1_image=frame(100)).event(pe1_image=frame(200), seq_num=1)
    first, again = (doc["uid"] for name, doc in run.docs if name == "event")
    assert [level(analysis.result_of(uid).result(60)) for uid in (again, first)] == [200, 100]
    run.callback = None
    with pytest.raises(InputError, match="subscribe it"):
        analysis.result_of(run.event(pe1_image=frame()).docs[-1][1]["uid"]).result(0)
    Run(analysis, dark_frame=True).event(pe1_image=frame()).stop()
    with pytest.raises(InputError, match="without that frame's result"):
        last(analysis)
    analysis.close(0)
    with pytest.raises(InputError, match="closed"):
        analysis.result_of(again).result(0)


def test_an_unknown_q_unit_fails_the_pattern(offline):
    run = Run().event(x_q=np.linspace(1, 6, 50), x_intensity=np.ones(50))
    run.docs[1][1]["data_keys"]["x_q"]["units"] = "furlong"
    send(analysis := offline(), run.docs)
    assert last(analysis).status == "failed" and "furlong" in last(analysis).reason


def test_a_colour_camera_is_no_detector_but_three_frames_are(offline):
    analysis = offline()
    seen = []
    analysis.subscribe(seen.append)
    Run(analysis).event(cam_image=np.zeros((1, 3, 48, 64)), pe1_image=np.array([frame()] * 3))
    last(analysis)
    assert {(result.detector, result.status) for result in seen} == {("pe1_image", "ok")}


def test_six_detectors_each_keep_their_integrator(offline, monkeypatch):
    made = []
    real = reduction.Integrator
    monkeypatch.setattr(reduction, "Integrator", lambda *a, **k: made.append(1) or real(*a, **k))
    geometries = {f"d{n}": {**CALIBRATION, "dist": 0.02 + n / 1000} for n in range(6)}
    analysis = offline()
    run = Run(analysis, calibration_md=geometries)
    for _ in range(3):
        run.event(**{f"{name}_image": frame() for name in geometries})
    assert last(analysis).status == "ok" and len(made) == 6


def test_published_documents_are_valid_whatever_the_profile_holds(offline):
    analysis = offline(detector={"paths": {"/beamline/data.1": "/mnt"}}, detectors={"a.b": {}})
    published = []
    analysis.subscribe_documents(lambda name, doc: published.append((name, doc)))
    scan(analysis, [100], when=np.datetime64("2026-03-01"))
    while "stop" not in [name for name, _ in published]:
        time.sleep(0.01)
    for name, doc in published:
        event_model.schema_validators[event_model.DocumentNames[name]].validate(doc)
