import json
import shlex

import numpy as np
import pytest
from phasewatch.analysis.phases import simulate_pattern
from phasewatch.cli import main

from tests.analysis.phases.cifs import write_oxides


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    q = np.linspace(0.5, 7, 1500)
    y = 1e4 * simulate_pattern(q, {"NiO": 0.3, "Mg(OH)2": 0.7}) + 500
    np.savetxt("mix [1].xy", np.column_stack([q, np.random.default_rng(0).poisson(y)]))
    np.savetxt("short.xy", np.column_stack([q, y])[:20])

    def run(line):
        monkeypatch.setattr("sys.argv", ["phasewatch", *shlex.split(line)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_bad_files_are_reported_and_the_rest_done(run):
    status, out, err = run("identify gone.xy short.xy 'mix [1].xy' --unit q_A^-1 --json --curves c")
    record = json.loads(out)
    assert (status, record["file"], record["unknown_phase"]) == (1, "mix [1].xy", False)
    assert [phase["formula"] for phase in record["phases"]] == ["Mg(OH)2", "NiO"]
    assert record["phases"][0]["weight_fraction"] == pytest.approx(0.7, abs=0.02)
    assert [line.split(":")[1] for line in err.splitlines()] == [" gone.xy", " short.xy"]
    _, observed, fitted, residual = np.loadtxt("c/mix [1].xy.fit").T
    np.testing.assert_allclose(observed - fitted, residual, atol=0.1)


def test_the_table_says_what_the_weights_leave_out(run):
    status, out, _ = run("identify 'mix [1].xy' --unit q_A^-1 --elements Ni,Al --series")
    assert status == 0
    assert all(text in out for text in ("mix [1].xy", "NiO", "unknown phase", "not counted"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("identify a.xy --exclude 3", "write it as 2.6:2.75"),
        ("identify a.xy --standard-fraction 0.2", "set standard too"),
        ("identify a.xy --elements nickel", "not a chemical formula"),
        ("train phases . -o b", "holds no .cif"),
        ("train phases . -o b --architecture vgg", "choose from compact"),
    ],
)
def test_bad_options_get_one_sentence(run, line, message):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err


def test_own_cifs_become_a_bundle_that_identify_takes(run, tmp_path):
    (write_oxides(tmp_path / "cifs", Ni=4.17, Ca=4.81) / "bad.cif").write_text("")
    status, out, err = run("train phases cifs -o bundle --mixtures 128 --json")
    assert (status, json.loads(out)["phases"]) == (0, 2)
    assert "bad.cif" in err
    record = json.loads(run("identify 'mix [1].xy' --unit q_A^-1 --model bundle --json")[1])
    assert ([phase["name"] for phase in record["phases"]], record["unknown_phase"]) == (
        ["NiO"],
        True,
    )


def test_a_folder_gives_each_scan_once_in_natural_order(run, tmp_path):
    (tmp_path / "scans").mkdir()
    assert "holds no patterns" in run("identify scans")[2]
    for name in ("a_10.xy", "a_2.xy", "a_2.chi", "a_1.xy", "README.txt", "._a_1.xy"):
        (tmp_path / "scans" / name).write_bytes((tmp_path / "mix [1].xy").read_bytes())
    status, out, _ = run("identify scans --unit q_A^-1 --json")
    records = list(map(json.loads, out.splitlines()))
    assert (status, [r["file"] for r in records]) == (0, [f"scans/a_{n}.xy" for n in (1, 2, 10)])
    assert records[0]["phases"] == records[1]["phases"] == records[2]["phases"]


def test_a_folders_text_exports_are_taken_before_their_binary_originals(run, tmp_path):
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans" / "a.raw").write_bytes(b"RAW4.00" + bytes(100))
    (tmp_path / "mix [1].xy").rename("scans/a.txt")
    status, out, _ = run("identify scans --unit q_A^-1 --json")
    assert (status, json.loads(out)["file"]) == (0, "scans/a.txt")
