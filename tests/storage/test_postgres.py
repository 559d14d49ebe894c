"""What only a facility's server shows: PostgreSQL's order and limits, and a proxy's."""

import numpy as np
import pytest
from phasewatch.callbacks import LiveAnalysis
from phasewatch.profiles import load_profile
from phasewatch.storage import results_of

from tests.callbacks.runs import Run
from tests.callbacks.services import until


@pytest.fixture
def start(proxy, tmp_path):
    def make():
        profile = load_profile("spread", store={"url": proxy.url, "folder": tmp_path})
        return LiveAnalysis(profile, table=False)

    yield make
    proxy.refuse = lambda *_: None


def patterns(analysis, count, readings=lambda number: {}, bins=50, **metadata):
    """Frame n has the intensity 1000 + n."""
    run = Run(analysis, **metadata)
    q = np.linspace(1, 6, bins)
    for number in range(count):
        run.event(x_q=q, x_intensity=np.full(bins, 1000.0 + number), **readings(number))
    return run.stop()


def frames_of(analysis, run):
    analysis.drain(120)
    (results,) = results_of(analysis.client, run.uid)
    return results["primary"].read()


def test_a_plain_client_reads_rows_of_unlike_sizes_in_order(start):
    def readings(number):
        return {"temperature": 300.0 + number, "note": "x" * 900 * (20 <= number < 60)}

    with start() as analysis:
        for _ in range(2):  # The second run fills the room that the first left in each page.
            frames = frames_of(analysis, patterns(analysis, 200, readings))
            assert list(frames.temperature.values - 300) == list(range(200))
            assert list(frames.intensity.values[:, 0] - 1000) == list(range(200))


def test_every_part_of_a_finished_run_has_the_raw_runs_access_tags(start):
    with start() as analysis:
        run = patterns(analysis, 1, tiled_access_tags=["pass-1"])
        analysis.drain(120)
        (results,) = results_of(analysis.client, run.uid)
        stream = results.base["primary"].base
        parts = [results, stream, *stream.values()]
        assert results.stop and [list(part.access_tags) for part in parts] == [["pass-1"]] * 5


def test_what_postgres_would_refuse_is_stored(start):
    readings = {"xmin": 1.5, "note": "a\0b", **{f"r{n}": float(n) for n in range(495)}}
    with start() as analysis:
        run = patterns(analysis, 2, lambda _: readings, sample_name="c\0d", mask="0" * 1_200_000)
        frames = frames_of(analysis, run)
        (results,) = results_of(analysis.client, run.uid)
    assert (frames.raw_xmin[1], frames.note[1], frames.r494[1]) == (1.5, "ab", 494)
    assert results.start["sample_name"] == "cd" and "raw run" in results.start["raw"]["mask"]


def test_a_backlog_is_split_to_pass_the_proxy(start, proxy):
    proxy.refuse = lambda *_: 502
    before = proxy.too_large
    with start() as analysis:
        run = patterns(analysis, 120, bins=3000)
        until(lambda: analysis.progress().frames == 120 and analysis.progress().problems)
        proxy.refuse = lambda *_: None
        frames = frames_of(analysis, run)
    assert np.array_equal(frames.intensity[:, -1], 1000 + np.arange(120))
    assert proxy.too_large == before + 1


@pytest.mark.parametrize("status", [422, pytest.param(500, marks=pytest.mark.slow)])
def test_a_refused_stream_holds_nothing_up_and_is_tried_at_the_next_start(start, proxy, status):
    proxy.refuse = lambda method, path, body: method == "POST" and b"cursed" in body and status
    with start() as analysis:
        refused = patterns(analysis, 2, lambda _: {"cursed": 1.0})
        until(lambda: analysis.progress().problems or analysis.progress().set_aside)
        assert frames_of(analysis, patterns(analysis, 3)).frame.size == 3
        (problem,) = analysis.progress().set_aside
        assert analysis.progress().refused == (problem,)
        assert "primary rows" in problem and f"HTTP {status}" in problem
        (results,) = results_of(analysis.client, refused.uid)
        assert results.stop and list(results) == ["settings"]
    proxy.refuse = lambda *_: None
    with start() as analysis:
        assert list(frames_of(analysis, refused).cursed) == [1, 1]


def test_a_server_that_fails_on_everything_is_waited_for(start, proxy):
    failures = []
    proxy.refuse = lambda method, *_: method != "GET" and (failures.append(1) or 500)
    with start() as analysis:
        run = patterns(analysis, 2)
        until(lambda: len(failures) > 2)
        assert "HTTP 500" in analysis.progress().problems[0]
        proxy.refuse = lambda *_: None
        assert frames_of(analysis, run).frame.size == 2 and not analysis.progress().set_aside
