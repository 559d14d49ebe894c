import json

import numpy as np
import pytest
import tifffile
from phasewatch.analysis.reduction import Resolution, load_geometry
from phasewatch.cli import main

PLACE = {"dist": 0.1, "poni1": 0.05, "poni2": 0.055, "pixel1": 3e-4, "pixel2": 3e-4}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    q = load_geometry(PLACE | {"wavelength": 4e-11}).center_array((350, 350), "q_A^-1")
    lines = 2 * np.pi / 3.5239 * np.sqrt([3, 4, 8, 11, 12, 16, 19, 20, 24, 27])
    rings = np.exp2(-((2 * (q[..., None] - lines) / 0.2) ** 2)).sum(axis=-1)
    tifffile.imwrite("a.tif", np.random.default_rng(0).poisson(50 + 3000 * rings).astype("u2"))
    load_geometry(PLACE | {"wavelength": 4e-11, "dist": 0.102, "poni1": 0.051}).save("a.poni")

    def run(line):
        monkeypatch.setattr("sys.argv", ["phasewatch", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_a_frame_gives_a_geometry_that_passes_the_check_and_a_resolution(run):
    assert run("check --frame a.tif --calibrant Ni --poni a.poni")[0] == 1
    status, out, err = run("calibrate a.tif --calibrant Ni --poni a.poni -o new --json")
    record = json.loads(out)
    assert (status, err, record["geometry"]["dist"]) == (0, "", pytest.approx(0.1, rel=1e-3))
    assert run(f"check --frame a.tif --calibrant Ni --poni {record['poni']}")[0] == 0
    resolution = Resolution.load(record["resolution"])
    assert resolution.fwhm([3, 6]) == pytest.approx(0.21, rel=0.05)  # with the pixels' own width

    status, out, _ = run(f"calibrate {record['pattern']} --calibrant Ni -o again")
    assert status == 0 and "FWHM" in out
    assert Resolution.load("again/resolution.json").widths == pytest.approx(resolution.widths, 1e-3)
    assert "there already" in run("calibrate a.tif --calibrant Ni --poni a.poni -o new")[2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("--calibrant Ni", "--poni"), ("--calibrant Ni --poni a.poni --mask a.tif", "inverted")],
)
def test_bad_input_is_one_sentence_and_writes_nothing(run, tmp_path, line, cause):
    status, _, err = run(f"calibrate a.tif {line} -o new")
    assert status == 1 and cause in err and len(err.splitlines()) == 1
    assert not (tmp_path / "new").exists()
