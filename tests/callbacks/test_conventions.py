"""Darks, calibrations, masks and backgrounds, and the mistakes that must not pass quietly."""

import json
import shutil
import time

import numpy as np
import pytest
import tifffile
from phasewatch.analysis import Pattern
from phasewatch.analysis.reduction import load_geometry
from phasewatch.profiles import load_profile
from phasewatch.storage import results_of
from phasewatch.storage.files import write_pattern

from tests.callbacks.runs import (
    CALIBRATION,
    PANEL,
    Run,
    frame,
    new_uid,
    scan,
    send,
    settings_of,
    stored,
)  # fmt: skip

DARK = np.full((64, 64), 500, np.uint16)
FARTHER = {**CALIBRATION, "dist": 2 * CALIBRATION["dist"]}


def light(analysis, exposure=1.0, **metadata):
    return Run(analysis, **metadata).event(exposure=exposure, pe1_image=frame(100, 500)).stop()


def dark_run(analysis, exposure=1.0, image=DARK, **metadata):
    return (
        Run(analysis, dark_frame=True, **metadata).event(exposure=exposure, pe1_image=image).stop()
    )


def test_a_dark_run_is_found_by_name_or_exposure_also_after_a_restart(plain):
    first = plain()
    named, _ = dark_run(first), dark_run(first, 2.0, DARK - 1)
    dark_run(first, 3.0, DARK + 200)
    first.close()
    analysis = plain()
    assert not results_of(analysis.client, named.uid)
    assert stored(analysis, light(analysis, sc_dk_field_uid=named.uid)).level[0] == 100
    assert stored(analysis, light(analysis, 2.0)).level[0] == 101


def test_a_dark_that_does_not_fit_is_stale(plain):
    analysis = plain()
    short, old = dark_run(analysis), dark_run(analysis, 7.0, time=time.time() - 9000)
    streamed = Run(analysis).event("dark", 1.0, pe1_image=DARK)
    runs = {
        "of 1 s and the frame of 5 s": light(analysis, 5.0, sc_dk_field_uid=short.uid),
        "2.5 hours old": light(analysis, 7.0, sc_dk_field_uid=old.uid),
        "not at hand": light(analysis, sc_dk_field_uid=new_uid()),
        "the frame of 2 s": streamed.event(exposure=2.0, pe1_image=frame()).stop(),
    }
    for cause, run in runs.items():
        table = stored(analysis, run)
        assert table.status[0] == "stale dark" and cause in table.reason[0]


def test_a_dark_file_serves_one_exposure(plain, tmp_path):
    tifffile.imwrite(tmp_path / "dark.tif", DARK)
    analysis = plain(detector={"dark": tmp_path / "dark.tif"})
    assert stored(analysis, light(analysis)).level[0] == 100
    assert stored(analysis, light(analysis, 5.0)).status[0] == "stale dark"


def test_the_newer_xpd_scheme_changes_dark_calibration_and_mask_within_a_run(plain):
    analysis = plain()
    run = Run(analysis, calibration_md={})
    numbers = {k: v for k, v in CALIBRATION.items() if isinstance(v, float) and k != "poni_version"}
    calibration = {f"pe1_{k}": v for k, v in {**numbers, "pixel1": 2e-4, "pixel2": 2e-4}.items()}
    hot = frame(100, 500)
    hot[:, :10] = 30000
    mask = (hot == 30000).astype(int)
    run.event("calib", **calibration).event("dark", pe1_image=DARK).event("mask", pe1_mask=0 * mask)
    run.event(pe1_image=frame(100, 500))
    run.event("dark", pe1_image=DARK + 100).event(pe1_image=frame(200, 600))
    run.event("mask", pe1_mask=mask).event("dark", pe1_image=DARK).event(pe1_image=hot)
    run.event("calib", **{**calibration, "pe1_wavelength": 2 * calibration["pe1_wavelength"]})
    table = stored(analysis, run.event(pe1_image=hot).stop())
    assert list(table.level[:3]) == [100, 200, 100]
    assert np.allclose(table.peak, [3, 3, 3, 1.5], atol=0.1)
    assert table.settings.nunique() == len(settings_of(analysis, run)) == 4


@pytest.mark.parametrize("name", ["xpd-2020-start.json", "xpd-2023-start-excerpt.json"])
def test_real_xpd_start_documents(live, shared, name):
    start = json.loads((shared / "documents" / name).read_text())
    analysis = live("nsls2-xpd", phases=False, integration={"bins": 100})
    start = {key: value for key, value in start.items() if key not in ("uid", "time")}
    run = (
        Run(analysis, **start)
        .event(pe1_image=frame().repeat(32, 0).repeat(32, 1), other_image=frame())
        .stop()
    )
    wavelength = load_geometry(start["calibration_md"]).wavelength * 1e10
    assert settings_of(analysis, run)[0]["wavelength"] == pytest.approx(wavelength)
    disagrees = abs(start["bt_wavelength"] - wavelength) > 1e-3
    assert ("the run says" in stored(analysis, run).reason[0]) == disagrees


def test_a_changed_wavelength_needs_a_new_calibration(plain):
    analysis = plain()
    assert stored(analysis, scan(analysis, [100], bt_wavelength=0.2)).status[0] == "ok"
    table = stored(analysis, scan(analysis, [100], bt_wavelength=0.4))
    assert table.status[0] == "failed" and "wavelength has changed" in table.reason[0]
    longer = {**CALIBRATION, "wavelength": 0.4e-10}
    run = scan(analysis, [100], bt_wavelength=0.4, calibration_md=longer)
    assert stored(analysis, run).peak[0] == pytest.approx(1.5, abs=0.1)


def test_two_detectors_each_need_and_keep_their_own_geometry(plain):
    analysis = plain()
    run = Run(analysis, calibration_md={"pe1": CALIBRATION, "pe2": FARTHER})
    for _ in range(3):
        run.event(pe1_image=frame(), pe2_image=frame())
    assert np.allclose(stored(analysis, run.stop(), "pe1_image").peak, 3.0, atol=0.1)
    assert np.allclose(stored(analysis, run, "pe2_image").peak, 1.5, atol=0.1)
    shared = Run(analysis).event(pe1_image=frame(), pe2_image=frame()).stop()
    assert "detectors.pe2.poni" in stored(analysis, shared, "pe2_image").reason[0]


def test_a_profile_maps_another_beamlines_keys(plain, tmp_path):
    PANEL.save(str(tmp_path / "a.poni"))
    analysis = plain(
        detectors={"eiger": {"poni": tmp_path / "a.poni"}},
        detector={"keys": "eiger", "temperature": "cryo", "monitor": "i0"},
        metadata={"sample_name": "info.label", "composition": "info.formula"},
        pdf={},
    )
    run = Run(analysis, calibration_md=None, info={"label": "A", "formula": "Ni"})
    for flux in (5.0, 0.0):
        run.event(eiger_data=frame(), webcam_image=frame(), cryo=80.0, i0=flux)
    table = stored(analysis, run.stop())
    assert (table.temperature[0], table.monitor[0], list(table.status)) == (
        80,
        5,
        ["ok", "no beam"],
    )
    assert settings_of(analysis, run)[0]["composition"] == {"Ni": 1}
    assert results_of(analysis.client, run.uid)[0].start["sample_name"] == "A"


@pytest.mark.parametrize(("mask", "cause"), [(np.eye(64) == 0, "mask_nonzero"), (np.eye(32), "32")])
def test_a_mask_that_cannot_be_meant_fails_the_frame(plain, tmp_path, mask, cause):
    np.save(tmp_path / "mask.npy", mask)
    analysis = plain(detector={"mask": tmp_path / "mask.npy"})
    table = stored(analysis, scan(analysis, [100]))
    assert table.status[0] == "failed" and cause in table.reason[0]


def test_a_background_comes_by_name_scaled_by_exposure_and_is_not_kept(plain):
    analysis = plain(pdf={})
    Run(analysis, sample_name="kapton", bt_uid="b").event(exposure=1.0, pe1_image=frame(100)).stop()

    def sample(**metadata):
        run = Run(analysis, **metadata).event(exposure=3.0, pe1_image=frame(1000)).stop()
        return stored(analysis, run).iloc[0]

    known = sample(bkgd_sample_name="kapton", bt_uid="b", sample_composition={"Ni": 1})
    assert (known.level, known.background_scale) == (700, 3)
    assert "no G(r)" not in known.reason
    bare = sample()
    assert bare.level == 1000 and "composition is not given" in bare.reason
    elsewhere = sample(bkgd_sample_name="kapton", bt_uid="other", composition_string="Ni")
    assert elsewhere.level == 1000 and "has not been measured" in elsewhere.reason


def test_a_background_ramp_is_interpolated_in_temperature(plain):
    analysis = plain()
    solvent = Run(analysis, sample_name="water")
    for temperature in range(300, 501, 2):
        solvent.event(pe1_image=frame(temperature), temperature=temperature)
    solvent.stop()
    run = Run(analysis, bkgd_sample_name="water")
    run.event(pe1_image=frame(1000), temperature=333.0, temperature_setpoint=0.0)
    assert stored(analysis, run.stop()).level[0] == 667


def test_files_and_profile_change_in_mid_run(plain, tmp_path, tiled_url):
    def background(level):
        write_pattern(tmp_path / "new.xye", Pattern(np.linspace(0, 10, 99), np.full(99, level)))
        (tmp_path / "new.xye").replace(tmp_path / "blank.xye")

    def next_frame():
        run.event(pe1_image=frame(1000))
        return analysis.last_result().result(30)

    background(100.0)
    analysis = plain(sample={"background": tmp_path / "blank.xye"})
    run = Run(analysis)
    next_frame()
    background(300.0)
    next_frame()
    analysis.profile = analysis.profile.model_copy(update={"sample": load_profile("powder").sample})
    next_frame()
    table = stored(analysis, run.stop())
    assert list(table.level) == [900, 700, 1000]
    assert table.settings.nunique() == 3


def test_a_cif_added_in_mid_run_is_used(plain, shared, tmp_path):
    from phasewatch.analysis.phases import simulate_pattern

    library, cifs = tmp_path / "cifs", shared / "structures" / "common-powders"
    library.mkdir()
    shutil.copy(cifs / "Si_cod9008566.cif", library)
    q = np.linspace(1, 8, 1000)
    counts = np.random.default_rng(0).poisson(
        100 + 500 * simulate_pattern(q, {"Ni": 1}, wavelength=0.2, fwhm=0.03)
    )
    analysis = plain(phases={"model": str(library)})
    run = Run(analysis).event(x_q=q, x_intensity=counts, x_wavelength=0.2)
    assert analysis.last_result().result(120).phases.unknown_phase
    shutil.copy(cifs / "Ni_fcc_amcsd11153.cif", library)
    run.event(x_q=q, x_intensity=counts, x_wavelength=0.2)
    assert [p.formula for p in analysis.last_result().result(120).phases.phases] == ["Ni"]


def test_a_runs_metadata_overrides_the_analysis_and_nothing_else(plain, tmp_path):
    analysis = plain(detector={"data_roots": tmp_path})
    run = scan(analysis, [100], phasewatch={"integration": {"bins": 20}})
    analysis.drain(30)
    assert results_of(analysis.client, run.uid)[0]["primary"]["q"].shape == (1, 20)
    refused = {
        "integration.bins": {"integration": {"bnis": 20}},
        "export is not a setting": {"export": {"folder": str(tmp_path)}},
        "outside detector.data_roots": {"phases": {"model": str(tmp_path.parent)}},
    }
    for cause, overrides in refused.items():
        assert cause in stored(analysis, scan(analysis, [100], phasewatch=overrides)).reason[0]


def test_a_calibration_run_is_checked(live, shared):
    folder = shared / "frames" / "ni-xpd-2017"
    analysis = live(phases=False, pdf=False, detector={"poni": folder / "wrong.poni"})
    run = Run(calibration_md=None, is_calibration=True, sample_name="Ni_calib")
    send(analysis, run.file(folder / "Ni_dark_subtracted.tiff").stop().docs)
    assert stored(analysis, run).status[0] == "failed"
    analysis.close()
    analysis = live(phases=False, pdf=False, detector={"poni": folder / "refined.poni"})
    send(analysis, run.docs)
    analysis.drain(120)
    assert results_of(analysis.client, run.uid)[-1]["primary"]["status"][0] == "ok"
