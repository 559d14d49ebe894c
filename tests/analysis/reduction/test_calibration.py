import numpy as np
import pytest
from phasewatch.analysis import InputError
from phasewatch.analysis.reduction import check_calibration, load_geometry
from phasewatch.storage.files import read_frame


@pytest.mark.parametrize("calibrant", ["Ni", "ni", [2.0345, 1.7619, 1.2459]])
def test_a_good_calibration_passes(ai, frame, calibrant):
    assert check_calibration(frame, ai, calibrant).sound


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"orientation": 2}, "upside down"),
        ({"orientation": 4}, "left to right"),
        ({"wavelength": 5e-11}, "wavelength of 0.4"),
        ({"dist": 0.115}, "distance of 100"),
        ({"poni1": 0.059}, "10 pixels from where it puts the beam"),
    ],
)
def test_the_likely_cause_is_named(record, frame, change, cause):
    check = check_calibration(frame, load_geometry(record | change), "Ni")
    assert not check.sound and cause in check.message


def test_other_mistakes_are_named(ai, frame, rng):
    assert "Ni as the calibrant" in check_calibration(frame, ai, "LaB6").message
    assert "inverted" in check_calibration(frame, ai, "Ni", frame < 2000).message
    assert "mask is 2×2" in check_calibration(frame, ai, "Ni", np.zeros((2, 2))).message
    for unlit in (
        rng.poisson(100, frame.shape),
        np.zeros(frame.shape),
        np.full(frame.shape, np.nan),
    ):
        assert "shutter" in check_calibration(unlit, ai, "Ni").message
    with pytest.raises(InputError, match="such as Ni"):
        check_calibration(frame, ai, "cheese")


@pytest.mark.parametrize(
    ("image", "poni", "calibrant", "sound", "words"),
    [
        ("ni-xpd-light-dark/Ni_light_frame", "calibration_for_detector", "Ni", True, "fit"),
        ("ni-xpd-2017/Ni_dark_subtracted", "refined", "Ni", True, "fit"),
        ("ni-xpd-2017/Ni_dark_subtracted", "wrong", "Ni", False, "wavelength and distance"),
        ("ceo2-pilatus1m/CeO2_Pilatus1M", "orientation2", "CeO2", True, "fit"),
        ("ceo2-pilatus1m/CeO2_Pilatus1M", "CeO2_Pilatus1M", "CeO2", False, "flipped upside down"),
    ],
)
def test_real_calibrations(shared, image, poni, calibrant, sound, words):
    path = shared / "frames" / f"{image}.tiff"
    ai = load_geometry(path.with_name(f"{poni}.poni"))
    check = check_calibration(read_frame(path), ai, calibrant)
    assert check.sound == sound and words in check.message
