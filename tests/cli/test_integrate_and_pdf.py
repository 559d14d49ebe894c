import json

import numpy as np
import pytest
import tifffile
from phasewatch.analysis.reduction import load_geometry
from phasewatch.cli import main
from phasewatch.storage.files import read_pattern, read_pdf


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    place = {"dist": 0.05, "poni1": 0.04, "poni2": 0.04, "pixel1": 4e-4, "pixel2": 4e-4}
    ai = load_geometry(place | {"wavelength": 2e-11})
    ai.save("a.poni")
    q = ai.center_array((200, 200), "q_A^-1")
    light = 5000 * (1 + np.sinc(2.5 * q / np.pi)) * np.exp(-q / 8)
    tifffile.imwrite("a.tif", (light + 300).astype(np.uint16))
    tifffile.imwrite("dark.tif", np.full((2, 200, 200), 300, np.uint16))

    def run(line):
        monkeypatch.setattr("sys.argv", ["phasewatch", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_a_frame_becomes_a_pattern_and_then_g(run):
    assert run("integrate a.tif --poni a.poni --dark dark.tif --bins 150 -o a.xye")[0] == 0
    assert run("integrate a.tif --poni a.poni --dark dark.tif --bins 150 -o a.qye")[0] == 0
    q, *in_q = np.loadtxt("a.qye", unpack=True)
    angle, *in_angle = np.loadtxt("a.xye", comments=("#", "/*"), unpack=True)
    assert np.shape(in_q) == (2, 150) and np.array_equal(in_q, in_angle)
    assert 4 * np.pi * np.sin(np.radians(angle / 2)) / 0.2 == pytest.approx(q)
    assert "dark" in read_pattern("a.xye").corrections
    status, out, _ = run("pdf a.xye --composition Ni --qmax 18 -o out/a.gr -o a.sq --json")
    assert (status, json.loads(out)["outputs"]) == (0, ["out/a.gr", "a.sq"])
    pdf = read_pdf("out/a.gr")
    assert pdf.r[pdf.g.argmax()] == pytest.approx(2.5, abs=0.02)
    assert (pdf.qmax, pdf.composition) == (18, {"Ni": 1})
    assert "below zero" in run("pdf a.xye --composition Ni --background a.xye --scale 2")[2]


def test_a_batch_goes_on_past_bad_files_and_overwrites_nothing(run, tmp_path):
    (tmp_path / "cut.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:5000])
    tifffile.imwrite("small.tif", np.ones((50, 50), np.uint16))
    files = "small.tif a.tif cut.tif gone.tif dark.tif a.tif"
    status, out, err = run(f"integrate {files} --poni a.poni --dark dark.tif -o out --json")
    rows = [json.loads(line) for line in out.splitlines()]
    assert [(row["output"], row["status"]) for row in rows] == [
        ("out/a.xye", "ok"),
        ("out/dark_0000.xye", "no beam"),
        ("out/dark_0001.xye", "no beam"),
        ("out/a-2.xye", "ok"),
    ]
    assert status == 1 and len(err.splitlines()) == 3


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("integrate a.tif --poni a.tif", "has no dist"),
        ("integrate a.tif --poni a.poni --mask a.tif", "inverted"),
        ("integrate a.tif --poni a.poni --bins 0", "bins"),
        ("integrate a.tif --poni a.poni --unit 2th_deg -o a.qye", ".xye for 2θ"),
        ("pdf a.tif --composition Ni", "binary"),
        ("pdf a.tif --composition nickel", "formula"),
    ],
)
def test_bad_input_is_one_sentence(run, line, cause):
    status, _, err = run(line)
    assert status == 1 and cause in err and len(err.splitlines()) == 1


def test_a_folders_dark_and_mask_are_not_integrated(run, tmp_path):
    np.save("mask.npy", np.zeros((200, 200)))
    status, out, _ = run("integrate . --poni a.poni -o out --json")
    assert (status, json.loads(out)["output"]) == (0, "out/a.xye")
