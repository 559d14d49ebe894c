"""Whatever goes wrong, the scan goes on and the other frames are stored."""

import os
import resource
import signal
import subprocess
import sys
import textwrap
from contextlib import closing

import numpy as np
import pytest
import tifffile
from bluesky import RunEngine
from bluesky.plans import count
from phasewatch import simulators as sim
from phasewatch.analysis import phases
from phasewatch.callbacks import LiveAnalysis
from phasewatch.callbacks.runs import MOST_OPEN_RUNS, Router
from phasewatch.profiles import load_profile
from phasewatch.storage import results_of

from tests.callbacks.runs import CALIBRATION, Run, frame, rows, scan, send, stored
from tests.callbacks.services import until


def test_bad_frames_get_a_status_and_a_reason(plain, tmp_path):
    images = {"good": frame(100), "small": frame()[:32], "cut": frame(), "last": frame(200)}
    images |= {"dark": np.zeros((64, 64), "u2"), "bright": (25.0 * frame()).clip(0, 65535)}
    for name, image in images.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", image.astype("u2"))
    os.truncate(tmp_path / "cut.tif", 4000)
    analysis = plain()
    run = Run(analysis)
    for name in ("missing", "good", "small", "cut", "dark", "bright", "last"):
        run.file(tmp_path / f"{name}.tif")
    table = stored(analysis, run.file(tmp_path / "good.tif", "AD_UNHEARD_OF").stop())
    expected = ["failed", "ok", "failed", "failed", "no beam", "saturated", "ok", "failed"]
    assert list(table.status) == expected
    for row, cause in {0: "is missing", 2: "(32, 64)", 3: "cut.tif", 7: "AD_UNHEARD_OF"}.items():
        assert cause in table.reason[row]
    assert list(table.level[[1, 6]]) == [100, 200] and table.level[[0, 2, 3, 7]].isna().all()


def test_without_a_calibration_there_is_no_pattern(plain):
    analysis, engine = plain(), RunEngine(context_managers=[])
    engine.subscribe(analysis)
    (uid,) = engine(count([sim.FrameDetector([frame()])], 2))
    table = stored(analysis, uid)
    assert list(table.status) == ["failed"] * 2 and "no calibration" in table.reason[0]
    assert "level" not in table


def test_an_exception_in_a_model_or_a_subscriber_costs_one_frame(plain, monkeypatch, caplog):
    real = phases.PhaseFinder.series

    def series(self, elements):
        def fit(patterns, monitors):
            if any(np.nanmin(pattern.intensity) > 5000 for pattern in patterns):
                raise FloatingPointError("overflow")
            return real(self, elements)(patterns, monitors)

        return fit

    monkeypatch.setattr(phases.PhaseFinder, "series", series)
    analysis = plain(phases={})
    analysis.subscribe(lambda result: 1 / 0)
    run = scan(analysis, [100, 9000, 300])
    analysis.drain(240)
    table = stored(analysis, run)
    assert list(table.status) == ["ok", "failed", "ok"]
    assert table.reason[1] == "phases: FloatingPointError: overflow"
    assert list(table.level) == [100, 9000, 300]
    assert caplog.text.count("a subscriber failed") == 1


def test_nonsense_documents_do_not_reach_the_scan_or_stop_the_worker(plain):
    analysis = plain()
    for name in ("start", "descriptor", "event", "event_page", "datum", "stream_datum", "stop"):
        for doc in ({}, None, {"uid": "x", "time": "never", "data": 3, "descriptor": "y"}):
            analysis(name, doc)
    assert list(stored(analysis, scan(analysis, [100])).level) == [100]


def test_documents_cannot_name_files_outside_the_data_roots(plain, tmp_path):
    (tmp_path / "data").mkdir()
    tifffile.imwrite(tmp_path / "outside.tif", frame())
    (tmp_path / "data" / "link.tif").symlink_to(tmp_path / "outside.tif")
    analysis = plain(detector={"data_roots": tmp_path / "data"})
    run = Run(analysis).file(tmp_path / "outside.tif").file(tmp_path / "data" / "link.tif")
    run.file(tmp_path / "data", "AD_TIFF", {"template": "%s%s.tif", "filename": "../outside"})
    spline = {**CALIBRATION, "splineFile": str(tmp_path / "outside.spline")}
    calibrated = stored(analysis, scan(analysis, [100], calibration_md=spline))
    reasons = [*stored(analysis, run.stop()).reason, *calibrated.reason]
    assert len(reasons) == 4 and all("outside detector.data_roots" in text for text in reasons)


def test_lost_documents_still_get_rows(plain, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", frame(100))
    run, analysis = Run(), plain()
    for _ in range(4):
        run.file(tmp_path / "a.tif")
    docs = run.stop().docs
    lost = [d for d in docs if d[0] == "datum"][1], [d for d in docs if d[0] == "event"][3]
    send(analysis, [doc for doc in docs if not any(doc is gone for gone in lost)])
    table = stored(analysis, run).sort_values("raw_seq_num")
    assert list(table.status) == ["ok", "failed", "ok", "failed"]
    assert all("were lost" in reason for reason in table.reason[table.status == "failed"])


def test_aborted_and_unfinished_runs_keep_their_results(plain, caplog):
    analysis = plain()
    aborted = Run(analysis).event(pe1_image=frame(100)).stop(exit_status="abort", reason="Ctrl-C")
    unfinished = Run(analysis).event(pe1_image=frame(200))
    assert list(stored(analysis, aborted).level) == [100]
    assert results_of(analysis.client, aborted.uid)[0].stop["exit_status"] == "abort"
    assert list(stored(analysis, unfinished).level) == [200]
    for _ in range(MOST_OPEN_RUNS):
        Run(analysis)
    analysis.drain(30)
    assert "no stop document" in results_of(analysis.client, unfinished.uid)[0].stop["reason"]
    assert "ended early (Ctrl-C)" in caplog.text


def test_a_restart_goes_on_in_mid_run(plain):
    first = plain()
    run = Run(first).event("dark", pe1_image=np.full((64, 64), 50)).event(pe1_image=frame(100, 50))
    first.close()
    run.callback = second = plain()
    send(second, run.docs)
    table = stored(second, run.event(pe1_image=frame(200, 50)).stop())
    assert (list(table.level), list(table.frame)) == ([100, 200], [0, 1])


def test_a_wrong_key_is_named_never_shown_and_loses_nothing(plain, monkeypatch, caplog, tmp_path):
    with monkeypatch.context() as patch:
        patch.setenv("TILED_API_KEY", "0123wrongkey")
        analysis = plain()
        run = scan(analysis, [100, 200])
        with pytest.raises(TimeoutError, match="refused the key in TILED_API_KEY"):
            until(lambda: analysis.progress().problems)
            analysis.drain(0.1)
        analysis.close(0)
    assert "refused the key" in caplog.text and "0123wrongkey" not in caplog.text
    assert not any(b"0123wrongkey" in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())
    assert list(stored(plain(), run).level) == [100, 200]


def test_a_worker_never_dies_silently(plain, monkeypatch, caplog):
    monkeypatch.setattr(Router, "idle", lambda self: 1 / 0)
    analysis = plain()
    with pytest.raises(RuntimeError, match=r"analysis stopped \(ZeroDivisionError"):
        analysis.drain(30)
    assert "start again" in caplog.text


def test_a_folder_that_cannot_be_written_costs_neither_scan_nor_run(tiled_url, tmp_path, caplog):
    (tmp_path / "file").touch()
    store = {"folder": tmp_path / "file" / "store", "url": tiled_url}
    analysis = LiveAnalysis(load_profile("spread", store=store, integration={"polarisation": None}))
    run = scan(analysis, [100, 200])
    until(lambda: analysis.progress().problems)
    assert caplog.text.count("documents are not analysed") == 1
    with pytest.raises(ValueError, match="wait in memory"):
        analysis.start()
    (tmp_path / "file").unlink()
    with closing(analysis):
        assert list(stored(analysis, run).level) == [100, 200]


def test_a_full_disk_holds_documents_until_there_is_room(plain, caplog):
    analysis = plain()
    stored(analysis, scan(analysis, [100]))
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        run = scan(analysis, [100, 200, 300])
        until(lambda: analysis.progress().problems)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list(stored(analysis, run).level) == [100, 200, 300]
    assert "when the disk has room" in caplog.text and not analysis.progress().problems


@pytest.mark.slow
def test_a_script_that_just_ends_has_its_results_stored(tiled_url, tmp_path, plain):
    np.save(tmp_path / "frame.npy", frame(100))
    script = f"""
        import numpy as np
        from bluesky import RunEngine
        from bluesky.plans import count
        from phasewatch.callbacks import LiveAnalysis
        from phasewatch.profiles import load_profile
        from phasewatch.simulators import FrameDetector
        RE = RunEngine()
        RE.subscribe(LiveAnalysis(load_profile("powder", store={{"url": {tiled_url!r}}})))
        detector = FrameDetector([np.load("frame.npy")])
        print(*RE(count([detector], 20), calibration_md={CALIBRATION!r}, composition_string="Ni"))
    """
    command = [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(script)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert list(rows(plain().client, done.stdout.strip()).status) == ["ok"] * 20, done.stderr
