import math
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from phasewatch.analysis import InputError
from phasewatch.storage.archives import open_archive
from phasewatch.storage.files import named_temperatures, natural_order

from tests.simulators.recordings import named


def events(source, **options):
    """(stream, data) of each event, with an image as its file's name and index."""
    with open_archive(source, **options) as archive:
        docs = list(archive.run().documents())
    known = {doc.get("uid") or doc["datum_id"]: doc for _, doc in docs}
    for event in named(docs, "event"):
        data = dict(event["data"])
        if datum := known.get(data.get("det_image")):
            name = Path(known[datum["resource"]]["resource_path"]).name
            data["det_image"] = name, datum["datum_kwargs"]["index"]
        yield known[event["descriptor"]]["name"], data


def save_pattern(path, header="q_A^-1 I", points=50):
    np.savetxt(path, np.c_[np.linspace(1, 5, points), np.arange(points) + 10], header=header)


@given(st.lists(st.integers(0, 10**6), unique=True), st.sampled_from(["{}", "{:04d}"]))
def test_numbered_files_come_in_the_order_of_their_numbers(numbers, form):
    paths = [Path(f"scan 3_{form.format(number)}.xy") for number in numbers]
    assert [int(path.stem[7:]) for path in natural_order(paths)] == sorted(numbers)


@pytest.mark.parametrize(
    ("name", "value", "unit"),
    [
        ("NaCl_CrCl3_pdf_ramp2_075_T405.00C_q", 405, "°C"),
        ("SrFe2As2_150K", 150, "K"),
        ("Fe3C-300p5K-0001", 300.5, "K"),
        ("run 7 25,5 °C", 25.5, "°C"),
        ("quartz_600degC", 600, "°C"),
        ("ice_-20C", -20, "°C"),
        ("ice_m20C", -20, "°C"),
        ("ice_T-20C", -20, "°C"),
        ("sample-20C", 20, "°C"),
        ("TiO2-20C", 20, "°C"),
        ("300K", 300, "K"),
    ],
)
def test_a_temperature_is_read_from_a_name(name, value, unit):
    assert named_temperatures([Path(f"{name}.xy")]) == ([value], unit)


@pytest.mark.parametrize(
    "name", ["Fe3C", "Mo2C_001", "Ni_60keV", "scan_12_KCl", "Na_2CO3", "x_10k"]
)
def test_a_formula_is_no_temperature(name):
    assert named_temperatures([Path(f"{name}.xy")]) is None


def test_mixed_units_become_kelvin_and_a_gap_nan():
    values, unit = named_temperatures([Path("a_100K.xy"), Path("a_25C.xy"), Path("a_cooled.xy")])
    assert (values[:2], unit) == ([100, 298.15], "K")
    assert math.isnan(values[2])


def test_patterns_are_read_once_each_and_a_bad_one_says_why(tmp_path):
    for name in ("s_10_500K.xy", "s_2_400K.xy", "s_2_400K.chi", ".hidden.xy"):
        save_pattern(tmp_path / name)
    (tmp_path / "s_1_300K.xy").write_text("the detector failed")
    (tmp_path / "README.txt").write_text("about")
    rows = [data for _, data in events(tmp_path)]
    assert [row["temperature"] for row in rows] == [300, 400, 500]
    assert [bool(row["xrd_error"]) for row in rows] == [True, False, False]
    assert rows[1]["xrd_intensity"][0] == 10


def test_a_pattern_takes_nothing_from_the_first_file(tmp_path):
    two_theta = np.c_[np.linspace(2, 10, 50), np.ones(50)]
    np.savetxt(tmp_path / "1.xy", two_theta, header="Wavelength: 2e-11 m\n2th_deg I")
    save_pattern(tmp_path / "2.xy")
    with open_archive(tmp_path) as archive:
        assert archive.run().start["pattern_md"]["wavelength"] is None
    wavelengths = [data["xrd_wavelength"] for _, data in events(tmp_path)]
    np.testing.assert_allclose(wavelengths, [0.2, np.nan])


def test_an_axis_is_not_guessed(tmp_path):
    save_pattern(tmp_path / "a.xy", header="")
    with pytest.raises(InputError, match="--unit"):
        list(events(tmp_path))
    ((_, data),) = events(tmp_path, unit="q_nm^-1")
    assert data["xrd_q"][-1] == pytest.approx(0.5)


def test_each_frame_follows_its_dark_and_masks_are_no_frames(tmp_path):
    frame = np.ones((8, 8), np.uint16)
    for name in ("1_Ni", "2_dark", "3_Ni_dark_subtracted", "4_dark", "mask"):
        tifffile.imwrite(tmp_path / f"{name}.tif", frame)
    tifffile.imwrite(tmp_path / "5_Ni.tif", np.stack([frame, frame]), photometric="minisblack")
    served = [(stream, *data["det_image"]) for stream, data in events(tmp_path)]
    assert served == [
        ("dark", "2_dark.tif", 0),
        ("primary", "1_Ni.tif", 0),
        ("dark", "2_dark.tif", 0),
        ("primary", "3_Ni_dark_subtracted.tif", 0),
        ("dark", "4_dark.tif", 0),
        ("primary", "5_Ni.tif", 0),
        ("primary", "5_Ni.tif", 1),
    ]


def test_a_wildcard_chooses_among_files(tmp_path):
    for name in ("a_1.xy", "a_2.xy", "b_1.xy"):
        save_pattern(tmp_path / name)
    assert [data["file"] for _, data in events(tmp_path / "a_*")] == ["a_1.xy", "a_2.xy"]


def test_a_folder_without_data_says_so(tmp_path):
    (tmp_path / "photo.jpg").touch()
    with pytest.raises(InputError, match="holds no frames"):
        list(events(tmp_path))
    with pytest.raises(InputError, match="check its spelling"):
        list(events(tmp_path / "typo"))
