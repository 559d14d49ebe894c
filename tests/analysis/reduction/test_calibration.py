import numpy as np
import pytest
from phasewatch.analysis import InputError
from phasewatch.analysis.reduction import (
    check_calibration,
    geometry_record,
    load_geometry,
    refine_geometry,
)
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


@pytest.mark.slow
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


@pytest.mark.parametrize(
    "change",
    [
        {"dist": 0.101, "poni1": 0.0555, "rot1": 0, "rot2": 0},
        pytest.param({"dist": 0.125, "poni1": 0.07, "poni2": 0.04}, marks=pytest.mark.slow),
        pytest.param({"wavelength": 4.2e-11}, marks=pytest.mark.slow),
    ],
)
def test_a_rough_geometry_is_refined_to_the_true_one(record, frame, q_map, change):
    start = load_geometry(record | change)
    before = geometry_record(start)
    mask = np.zeros(frame.shape, bool)
    mask[:150, 140:150] = True
    refined = refine_geometry(np.where(mask, 60_000, frame), start, "Ni", mask=mask)
    found = refined.geometry.center_array(frame.shape, "q_A^-1")
    assert np.abs(found - q_map)[q_map < 8].max() < 0.006  # a tenth of a pixel
    assert refined.geometry.dist == pytest.approx(0.1, rel=0.01) and refined.scatter < 0.15
    assert geometry_record(start) == before


@pytest.mark.slow
def test_a_geometry_is_not_bent_to_fit_the_wrong_calibrant_or_no_rings(ai, frame, rng):
    with pytest.raises(InputError, match="Ni as the calibrant"):
        refine_geometry(frame, ai, "Au")
    with pytest.raises(InputError, match="shutter"):
        refine_geometry(rng.poisson(100, frame.shape), ai, "Ni")


@pytest.mark.slow
def test_real_frames_refine_to_their_published_geometries(shared):
    for image, start, right, calibrant in [
        ("ceo2-pilatus1m/CeO2_Pilatus1M", "CeO2_Pilatus1M", "orientation2", "CeO2"),
        ("ni-xpd-2017/Ni_dark_subtracted", "wrong", "refined", "Ni"),
    ]:
        path = shared / "frames" / f"{image}.tiff"
        frame = read_frame(path)
        start, right = (load_geometry(path.with_name(f"{name}.poni")) for name in (start, right))
        found = refine_geometry(frame, start, calibrant).geometry
        ours, theirs = (ai.center_array(frame.shape, "q_A^-1") for ai in (found, right))
        assert np.abs(ours / theirs - 1)[(theirs > 2) & (theirs < 8)].max() < 2e-3


@pytest.mark.slow
def test_a_mask_may_leave_a_third_of_the_rings_to_refine_on(ai, frame):
    hidden = np.indices(frame.shape)[1] % 60 >= 20
    refined = refine_geometry(frame, ai, "Ni", mask=hidden)
    assert refined.geometry.dist == pytest.approx(ai.dist, rel=1e-3)
