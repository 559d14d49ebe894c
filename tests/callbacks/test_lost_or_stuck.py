"""What cannot be handled is set aside and named, and everything else goes on."""

import os
import random
import shutil
import threading

import numpy as np
import pytest
import tifffile
from phasewatch.analysis.reduction import BackgroundStep
from phasewatch.callbacks.runtime import _analysis, _intake
from phasewatch.storage import Journal, results_of

from tests.callbacks.runs import CALIBRATION, Run, frame, scan, send, stored
from tests.callbacks.services import until
from tests.simulators.recordings import record


def test_odd_metadata_is_stored_as_text(plain):
    analysis = plain()
    name = os.fsdecode(b"caf\xe9")
    run = Run(analysis, when=np.datetime64("2026-03-01"), plate=[{(0, 1): 1j}], sample_name=name)
    table = stored(analysis, run.event(pe1_image=frame(100), file=name).stop())
    start = results_of(analysis.client, run.uid)[0].start
    assert (table.level[0], table.file[0], start["sample_name"]) == (100, *["caf\\udce9"] * 2)
    assert (start["raw"]["when"], start["raw"]["plate"]) == ("2026-03-01", [{"[0, 1]": "1j"}])


@pytest.mark.parametrize("style", ["tiff", "async"])
def test_documents_in_any_order_give_every_frame(offline, tmp_path, style):
    analysis = offline(detector={"wait": 60})
    seen = []
    analysis.subscribe(seen.append)
    for seed in range(3):
        docs = record(style, tmp_path, 64, calibration_md=CALIBRATION)
        # Nothing tells a frame that a dark is yet to come, so the dark's documents keep ahead.
        darks = [doc["uid"] for _, doc in docs if doc.get("name") == "dark"]
        first = max(
            (n + 1 for n, (_, d) in enumerate(docs) if d.get("descriptor") in darks), default=0
        )
        docs[first:] = random.Random(seed).sample(docs[first:], len(docs) - first)
        seen.clear()
        send(analysis, docs)
        until(lambda: len(seen) == 4)
        assert {(result.status, result.temperature) for result in seen} == {
            ("ok", temperature) for temperature in (300, 400, 500, 600)
        }


def test_a_command_cannot_come_as_a_document(plain):
    analysis = plain()
    run = Run(analysis).event(pe1_image=frame())
    analysis("record", {"raw_uid": run.uid, "stream": "notes", "row": {"a": 1}})
    stored(analysis, run.stop())
    assert "notes" not in results_of(analysis.client, run.uid)[0]
    assert "record documents are left out" in analysis.progress().set_aside[0]


def test_results_made_under_a_mistyped_address_reach_the_corrected_one(offline, plain):
    mistyped = offline()
    run = scan(mistyped, [100, 200])
    until(lambda: mistyped.progress().frames == 2)
    mistyped.close(0)
    assert list(stored(plain(), run).level) == [100, 200]


def test_a_run_deleted_from_tiled_holds_nothing_up(plain):
    analysis = plain()
    run = Run(analysis).event(pe1_image=frame(100))
    analysis.drain(60)
    (results,) = results_of(analysis.client, run.uid)
    analysis.client.delete_contents(results.start["uid"], recursive=True, external_only=False)
    run.event(pe1_image=frame(200)).stop()
    assert list(stored(analysis, scan(analysis, [300])).level) == [300]
    (problem,) = analysis.progress().set_aside
    assert "has been deleted" in problem


def test_frames_past_the_memory_limit_say_why_they_were_dropped(offline, monkeypatch, caplog):
    room = threading.Event()
    append = Journal.append
    monkeypatch.setattr(Journal, "append", lambda *given: room.wait(60) and append(*given))
    monkeypatch.setattr(_intake, "MOST_QUEUED_BYTES", 1.5 * frame().nbytes)
    analysis = offline()
    seen = []
    analysis.subscribe(seen.append)
    scan(analysis, [100, 200, 300])
    room.set()
    until(lambda: len(seen) == 3)
    assert [result.status for result in seen] == ["ok", "ok", "failed"]
    assert "over 1 GB" in seen[2].reason and seen[2].readings == {"motor": 300}
    assert "are being dropped" in caplog.text


def test_on_a_nearly_full_disk_the_backlog_leaves_the_analysis_room(offline, monkeypatch, tmp_path):
    usage = shutil.disk_usage(tmp_path)._replace(free=2_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    analysis = offline()
    on_disk = []
    analysis.subscribe(lambda _: on_disk.append(len(list(tmp_path.rglob("*.msgpack")))))
    run = Run(analysis)
    for _ in range(10):
        run.event(pe1_image=frame(), spectrum=np.zeros(50_000))
    until(lambda: len(on_disk) == 10)
    assert set(on_disk) == {1}


@pytest.mark.parametrize("tail", ["\n", "\nmore"])
def test_a_key_from_a_file_works_or_is_never_shown(plain, monkeypatch, caplog, tail):
    key = os.environ["TILED_API_KEY"]
    monkeypatch.setenv("TILED_API_KEY", key + tail)
    analysis = plain()
    run = scan(analysis, [100])
    if tail.strip():
        assert "refused the key" in until(lambda: analysis.progress().problems)[0]
        analysis.close(0)
    else:
        assert list(stored(analysis, run).level) == [100]
    assert key not in caplog.text


def test_an_edit_to_the_profiles_file_applies_and_a_bad_one_does_not(tmp_path, live, caplog):
    def save(text):
        draft = path.with_suffix(".new")
        draft.write_text(f'extends = "spread"\n{text}')
        os.utime(draft, (len(text), len(text)))  # so that it has been left alone for long enough
        draft.replace(path)

    path = tmp_path / "beamline.toml"
    tifffile.imwrite(tmp_path / "a.tif", frame())
    save('integration.bins = 20\ndetector.data_roots = "."')
    analysis = live(path)
    run = Run(analysis)
    sizes = []
    for text in (
        'integration.bins = 300\ndetector.data_roots = "."',
        "integration.bins = 40",
        "x =",
    ):
        save(text)
        run.file(tmp_path / "a.tif")
        sizes.append(analysis.last_result().result(60).pattern.q.size)
    assert sizes == [300] * 3 and caplog.text.count("the edited profile is not used") == 2


def test_an_idle_analysis_warms_its_steps_up_and_makes_no_result_of_that(offline, monkeypatch):
    sizes = []

    def note(self, results):
        sizes.extend(result.pattern.q.size for result in results)
        return results

    monkeypatch.setattr(_analysis, "_IDLE_BEFORE_WARM_UP", 0.01)
    monkeypatch.setattr(BackgroundStep, "run", note)
    analysis = offline()
    until(lambda: sizes)
    Run(analysis).event(pe1_image=frame())
    result = analysis.last_result().result(60)
    assert (result.frame, result.status, analysis.progress().frames) == (0, "ok", 1)
    assert sizes == [2000, 2000, result.pattern.q.size]
