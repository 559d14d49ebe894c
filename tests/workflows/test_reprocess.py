import json
from contextlib import closing

import pytest
from phasewatch.analysis import InputError
from phasewatch.storage import Store, open_store, results_of
from phasewatch.storage.runs import StoredRun
from phasewatch.workflows.reprocess import reprocess

from tests.simulators.recordings import facility_tiled, store
from tests.workflows.beamtime import analyse_live, assert_same_results, beamtime, save
from tests.workflows.processes import children, command, press_ctrl_c, wait_until

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def scheduler(tiled_url):
    """A cluster that is already running, as a facility's is."""
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:  # fmt: skip
        yield cluster.scheduler_address


@pytest.fixture(scope="module")
def facility(tiled_url, tmp_path_factory):
    with facility_tiled(tmp_path_factory) as client:
        yield client


def test_a_query_reprocesses_as_live_did_and_leaves_earlier_results(
    live, tiled_url, facility, scheduler, tmp_path
):
    runs, analysis = beamtime(tmp_path, samples=2), live("powder")
    first = analyse_live(analysis, runs)
    before = first["primary"].base["internal"].read()
    for docs in runs:
        store(facility, docs)

    def again(**options):
        where = ["sample_name=MnCO3", "scan_id>3"]
        (run,) = reprocess(
            facility.uri, "powder", where=where, store=tiled_url, scheduler=scheduler, **options
        )
        return run

    done = again()
    assert (done.scan_id, done.status, done.frames, done.unusable) == (4, "done", 4, 0)
    assert_same_results(analysis.client[done.results[0]], first)
    assert again().status == "already done"
    other = again(phases=False)
    assert "phases" not in list(analysis.client[other.results[0]])
    assert len(results_of(analysis.client, done.raw_uid)) == 3
    assert first["primary"].base["internal"].read().equals(before)


def test_a_run_that_has_grown_gets_its_new_rows(tiled_url, scheduler, tmp_path):
    *earlier, sample = beamtime(tmp_path / "frames", size=32)
    options = {"where": ["scan_id!=2"], "store": tiled_url, "scheduler": scheduler}
    dark, part = reprocess(save([*earlier, sample[:-3]], tmp_path / "a"), "spread", **options)
    _, whole = reprocess(save([*earlier, sample], tmp_path / "b"), "spread", **options)
    assert [(run.status, run.frames) for run in (dark, part, whole)] == [
        ("no data", 0),
        ("unfinished", 3),
        ("done", 4),
    ]
    assert part.results == whole.results


def test_a_query_that_chooses_nothing_is_an_error(tiled_url, tmp_path):
    archive = save(beamtime(tmp_path / "frames", samples=0, size=16), tmp_path / "archive")
    with pytest.raises(InputError, match="loosen --where"):
        reprocess(archive, "powder", where=["sample_name=gold"], store=tiled_url)


@pytest.mark.slow
def test_a_folder_can_hold_both_the_raw_runs_and_the_results(tmp_path):
    with closing(Store(tmp_path)) as both:
        for docs in beamtime(None, size=32):
            store(both.client, docs)
    runs = reprocess(tmp_path, "spread", store=tmp_path, workers=1)
    assert [(run.status, run.frames, run.unusable) for run in runs] == [
        ("no data", 0, 0),
        ("done", 1, 0),
        ("done", 4, 0),
    ]


@pytest.mark.slow
def test_a_killed_worker_and_ctrl_c_cost_no_frame_and_repeat_none(tiled_url, tmp_path):
    runs = beamtime(tmp_path / "frames", samples=3, frames=400, size=128)
    uids = [docs[0][1]["uid"] for docs in runs[2:]]
    arguments = "reprocess", save(runs, tmp_path / "archive"), "--profile", "powder", "--json"
    arguments += "--where", "scan_id>2", "--store", tiled_url, "--workers", 2

    with open_store(tiled_url) as client:

        def rows_stored():
            return sum(len(StoredRun(run)) for uid in uids for run in results_of(client, uid))

        with command(*arguments) as process:
            before = wait_until(rows_stored, process)
            _, err = press_ctrl_c(process)
        assert (process.returncode, "Traceback" in err) == (130, False), err
        assert 0 < before <= rows_stored() < 3 * 400

        with command(*arguments) as process:
            wait_until(lambda: len([uid for uid in uids if results_of(client, uid)]) == 3, process)
            for worker in children(process):
                if "spawn_main" in " ".join(worker.cmdline()):
                    worker.kill()
            out, err = process.communicate(timeout=600)
        assert process.returncode == 0, err
        assert [json.loads(line)["frames"] for line in out.splitlines()] == [400] * 3
        for uid in uids:
            (run,) = results_of(client, uid)
            assert list(run["primary"]["frame"].read()) == list(range(400))
            assert run["primary"]["intensity"].shape[0] == 400
