import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyFAI
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from phasewatch.analysis import InputError, Integrator
from phasewatch.analysis.reduction import IntegrationSettings, geometry_record, load_geometry
from phasewatch.storage.files import read_frame


def assert_matches_pyfai(pattern, ai, frame, **options):
    method = ("bbox", "csr", "cython")
    theirs = ai.integrate1d(frame, pattern.q.size, unit="q_A^-1", method=method, **options)
    expected = np.where(theirs.count > 0, theirs.intensity, np.nan)
    np.testing.assert_allclose(pattern.q, theirs.radial, rtol=1e-9)
    np.testing.assert_allclose(pattern.intensity, expected, rtol=0, atol=1e-5 * np.nanmax(expected))


def integrator(ai, frame, **options):
    return Integrator(ai, frame.shape, settings=IntegrationSettings(**options))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    shape=st.tuples(st.integers(2, 90), st.integers(2, 90)),
    bins=st.integers(2, 3000),
    poni=st.floats(-0.05, 0.08),
    rot=st.floats(-0.8, 0.8),
    orientation=st.integers(1, 4),
)
def test_any_geometry_matches_pyfai(record, shape, bins, poni, rot, orientation):
    ai = load_geometry(
        record | {"poni1": poni, "poni2": 0.01, "rot1": rot, "orientation": orientation}
    )
    frame = np.random.default_rng(bins).integers(0, 60_000, shape, np.uint16)
    pattern = Integrator(ai, shape, bins)(frame)
    ai.detector.shape = shape
    assert_matches_pyfai(pattern, ai, frame)


def test_corrections_match_pyfai(ai, frame, rng):
    dark = rng.integers(50, 200, frame.shape, np.uint16)  # often above the frame
    flat, mask = rng.uniform(0.5, 1.5, frame.shape), rng.random(frame.shape) < 0.1
    options = IntegrationSettings(polarisation=0.99, azimuth_range=(-30, 100))
    integrate = Integrator(ai, frame.shape, 200, mask=mask, flat=flat, dark=dark, settings=options)
    pattern = integrate(frame)
    assert_matches_pyfai(
        pattern,
        ai,
        frame,
        dark=dark,
        flat=flat,
        mask=mask,
        polarization_factor=0.99,
        azimuth_range=(-30, 100),
    )
    assert pattern.corrections == {"dark", "flat", "solid_angle", "polarisation"}
    assert pattern.wavelength == pytest.approx(0.4)


@pytest.mark.parametrize("sector", [(170, 190), (170, -170), (-190, -170)])
def test_a_sector_may_cross_180_degrees(ai, chi_map, sector):
    frame = np.where(chi_map > 0, 1, 3).astype(np.uint16) * (np.abs(chi_map) > 169)
    preview = integrator(ai, frame, azimuth_range=sector).reduce(frame).preview
    assert np.nanmean(preview) == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(
    ("dtype", "markers"),
    [
        ("u2", [65535]),
        ("i4", [-1, -2]),
        ("u4", [2**32 - 1, 2**32 - 2]),
        ("f4", [np.nan, np.inf, -np.inf]),
        (">f4", [-1, -2]),
    ],
)
def test_bad_pixels_are_left_out_frame_by_frame(ai, frame, q_map, rng, dtype, markers):
    bad = (rng.random(frame.shape) < 0.05) | (np.abs(q_map - 4) < 0.3)
    marked = np.where(bad, rng.choice(markers, frame.shape), frame).astype(dtype)
    integrate = Integrator(ai, frame.shape, 200)
    reduced = integrate.reduce(marked)
    assert np.isnan(reduced.pattern.intensity[np.abs(integrate.q - 4) < 0.2]).all()
    assert_matches_pyfai(reduced.pattern, ai, np.where(bad, -9.0, frame), dummy=-9)
    assert np.isfinite(integrate(frame).intensity).all()


@pytest.mark.parametrize("dtype", ["i4", "f4"])
def test_negative_noise_is_kept(ai, rings, rng, dtype):
    frame = np.rint(rng.normal(20 * rings, 4)).astype(dtype)
    assert_matches_pyfai(Integrator(ai, frame.shape, 200)(frame), ai, frame)


@pytest.mark.parametrize("bins", [60, 200, 1500])
@pytest.mark.parametrize("model", [{}, {"gain": 4.0, "read_noise": 15.0}])
def test_sigma_is_the_scatter_between_repeated_frames(ai, q_map, rng, bins, model):
    integrate = integrator(ai, q_map, bins=bins, **model)
    photons = 50 * ai.solidAngleArray(q_map.shape)
    patterns = [
        integrate(
            rng.normal(1000 + 4 * rng.poisson(photons), 15).astype(np.uint16),
            rng.normal(1000, 15, q_map.shape).astype(np.uint16),
        )
        for _ in range(20)
    ]
    scatter = np.var([pattern.intensity for pattern in patterns], axis=0, ddof=1)
    assert np.sqrt(np.mean(scatter / patterns[0].sigma ** 2)) == pytest.approx(1, abs=0.08)


def test_the_preview_is_the_mean_of_the_good_pixels(ai, frame):
    mask = np.zeros(frame.shape, bool)
    mask[:3] = True
    integrate = Integrator(ai, frame.shape, mask=mask)
    preview = integrate.reduce(frame).preview
    assert (integrate.preview_step, preview.shape) == (2, (150, 142))
    assert np.isnan(preview[0]).all()
    np.testing.assert_allclose(preview[1, :-1], frame[3, :-1].reshape(-1, 2).mean(axis=1))
    assert preview[-1, -1] == frame[-2:, -1].mean()


def test_saturated_rings_are_told_from_gaps_and_hot_pixels(ai, rings, rng):
    integrate = Integrator(ai, rings.shape)
    frame = (100 + 3000 * rings).astype(np.uint16)
    frame[:, 100:110] = frame[rng.random(frame.shape) < 0.002] = 65535
    assert not integrate.reduce(frame).saturated
    assert integrate.reduce(np.minimum(100 + 90_000 * rings, 65535).astype(np.uint16)).saturated
    assert integrate.reduce(np.full_like(frame, 65535)).saturated
    assert integrator(ai, frame, saturation=2000).reduce(frame).saturated


def test_no_beam_is_told_from_a_weak_signal(ai, rings, rng):
    reduce = Integrator(ai, rings.shape).reduce

    def panel(signal):
        return rng.normal(3000 + signal, 8, rings.shape).astype(np.uint16)

    assert reduce(panel(0)).no_beam and reduce(panel(3), panel(0)).no_beam
    assert not reduce(panel(10 * rings), panel(0)).no_beam
    for stray in (0, 0.001, 0.1):
        assert reduce(rng.poisson(stray, rings.shape).astype(np.int32)).no_beam
    assert not reduce(rng.poisson(0.01 + 0.2 * rings).astype(np.int32)).no_beam


@pytest.mark.parametrize(("orientation", "lit"), [(1, np.s_[170:]), (4, np.s_[:105])])
def test_grazing_incidence_masks_the_shadowed_half(ai, frame, orientation, lit):
    film = integrator(
        ai, frame, geometry="grazing", incidence_angle=5, sample_orientation=orientation
    )
    reduced = film.reduce(frame)
    seen = np.isfinite(reduced.preview).repeat(2, axis=0)
    assert reduced.pattern.geometry == "grazing"
    # At 5° the horizon is 22 pixels beyond the beam, which is at row 135.
    assert seen[lit].all() and not seen[118:153].any()
    assert seen.mean() < 0.5


def test_a_mask_of_the_opposite_polarity_or_another_shape_is_refused(ai, frame):
    keep = np.ones(frame.shape, np.uint8)
    keep[:20] = 0
    with pytest.raises(InputError, match="inverted"):
        Integrator(ai, frame.shape, mask=keep)
    with pytest.raises(InputError, match="mask is 283×300, not 300×283"):
        Integrator(ai, frame.shape, mask=1 - keep.T)
    kept = Integrator(ai, frame.shape, mask=keep, settings=IntegrationSettings(mask_nonzero="kept"))
    assert_matches_pyfai(kept(frame), ai, frame, mask=1 - keep)


def test_a_frame_of_another_shape_is_refused(ai, record, frame):
    with pytest.raises(InputError, match="frame is 283×300"):
        Integrator(ai, frame.shape)(frame.T)
    with pytest.raises(InputError, match="for frames of 2048×2048"):
        Integrator(
            load_geometry(record | {"detector": "Perkin", "pixel1": 2e-4, "pixel2": 2e-4}),
            (1024, 1024),
        )


def test_a_changed_geometry_is_never_answered_from_a_cache(ai, frame, tmp_path):
    poni = tmp_path / "a.poni"
    ai.center_array(frame.shape, "q_A^-1")
    ai.save(poni)
    first = Integrator(ai, frame.shape, 100)
    np.testing.assert_array_equal(Integrator(poni, frame.shape, 100).q, first.q)
    ai.wavelength /= 2
    ai.save(poni)
    for geometry in (ai, poni):
        np.testing.assert_allclose(Integrator(geometry, frame.shape, 100).q, 2 * first.q, rtol=1e-6)
    assert first(frame).wavelength == pytest.approx(0.4)


def test_the_cache_is_mended_bounded_and_optional(ai, frame, tmp_path, monkeypatch):
    monkeypatch.setenv("PHASEWATCH_CACHE", str(tmp_path))
    expected = Integrator(ai, frame.shape, 100)(frame).intensity
    [path] = tmp_path.rglob("*.npz")
    whole = path.read_bytes()
    for spoilt in (b"", whole[:500_000], whole[:500_000] + b"\x7f" * 99 + whole[500_099:]):
        path.write_bytes(spoilt)
        np.testing.assert_array_equal(Integrator(ai, frame.shape, 100)(frame).intensity, expected)
    monkeypatch.setattr("phasewatch.analysis.reduction._cache.MAX_CACHE_BYTES", 2.5 * len(whole))
    for bins in range(101, 105):
        Integrator(ai, frame.shape, bins)
    assert len(list(path.parent.iterdir())) == 2
    monkeypatch.setenv("PHASEWATCH_CACHE", "/dev/null/nowhere")
    np.testing.assert_array_equal(Integrator(ai, frame.shape, 100)(frame).intensity, expected)


def test_the_second_use_of_a_poni_file_does_not_import_pyfai(ai, tmp_path):
    ai.save(tmp_path / "a.poni")
    Integrator(tmp_path / "a.poni", (20, 20))
    script = (
        "import sys; from phasewatch.analysis import Integrator; "
        "Integrator('a.poni', (20, 20)); sys.exit('pyFAI' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_threads_change_nothing(ai, rng):
    frames = rng.integers(0, 60_000, (6, 900, 700), np.uint16)
    integrators = [Integrator(ai, (900, 700), bins) for bins in (300, 500)]
    jobs = [(integrate, frame) for frame in frames for integrate in integrators]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda job: job[0].reduce(job[1], threads=3), jobs))
    for (integrate, frame), reduced in zip(jobs, together, strict=True):
        alone = integrate.reduce(frame, threads=1)
        np.testing.assert_array_equal(reduced.pattern.intensity, alone.pattern.intensity)
        np.testing.assert_array_equal(reduced.preview, alone.preview)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_torch_gives_the_same_answers(ai, frame, rng, device):
    import torch
    from phasewatch.analysis.reduction._torch import TorchSums

    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")

    frame[frame > 3000] = 65535
    frame[50, 50] = 30_000
    dark = rng.integers(0, 50, frame.shape, np.uint16)
    options = {
        "mask": rng.random(frame.shape) < 0.1,
        "settings": IntegrationSettings(automask=True),
    }
    integrate = Integrator(ai, frame.shape, **options)
    expected = integrate.reduce(frame, dark)
    integrate._sum = TorchSums(integrate._matrix, device)
    found = integrate.reduce(frame, dark)
    np.testing.assert_allclose(found.pattern.intensity, expected.pattern.intensity, rtol=1e-6)
    np.testing.assert_allclose(found.pattern.sigma, expected.pattern.sigma, rtol=1e-4)
    np.testing.assert_allclose(found.preview, expected.preview, rtol=1e-6)
    assert found.saturated == expected.saturated
    with pytest.raises(InputError, match="no GPU"):
        integrator(ai, frame, device="cuda:99")


def test_a_calibration_survives_json_and_any_case_of_key(ai, record):
    stored = json.loads(json.dumps(geometry_record(ai)))
    capitals = {"Distance": 0.1, "PixelSize1": 4e-4, "PixelSize2": 4e-4, "splineFile": None}
    capitals |= {
        key.title(): record[key] for key in ("poni1", "poni2", "rot1", "rot2", "wavelength")
    }
    assert (
        geometry_record(load_geometry(stored)) == geometry_record(load_geometry(capitals)) == stored
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"wavelength": None}, "no wavelength"),
        ({"wavelength": 0.4}, "in metres, not Å"),
        ({"dist": 200}, "distance of 200 m"),
        ({"pixel1": None}, "pixel size"),
        ({"rot1": "nan"}, "not a number"),
        ({"detector": "unheard of"}, "unknown"),
    ],
)
def test_a_faulty_calibration_is_refused(record, change, cause):
    with pytest.raises(InputError, match=cause):
        load_geometry(record | change)


@pytest.mark.parametrize(
    ("folder", "light", "dark", "poni"),
    [
        ("ni-xpd-light-dark", "Ni_light_frame", "Ni_dark_frame", "calibration_for_detector"),
        ("ni-xpd-2017", "Ni_dark_subtracted", None, "refined"),
        ("ceo2-pilatus1m", "CeO2_Pilatus1M", None, "orientation2"),
    ],
)
def test_real_frames_match_pyfai(shared, folder, light, dark, poni):
    folder = shared / "frames" / folder
    frame, poni = read_frame(folder / f"{light}.tiff"), folder / f"{poni}.poni"
    dark = None if dark is None else read_frame(folder / f"{dark}.tiff")
    integrate = Integrator(poni, frame.shape, 1500)
    reduced = integrate.reduce(frame, dark)
    bad = (frame < 0) & (frame.dtype.kind == "i")
    if dark is not None:
        bad = (frame == 65535) | (dark == 65535)
        assert integrate.reduce(dark).no_beam
    marked = np.where(bad, -1e6, frame)
    assert_matches_pyfai(reduced.pattern, pyFAI.load(str(poni)), marked, dark=dark, dummy=-1e6)
    assert not reduced.saturated and not reduced.no_beam


def test_parallax_is_kept(record, frame):
    sensor = {"sensor": {"material": "Si", "thickness": 1e-3}}
    ai = load_geometry(record | {"detector_config": sensor, "parallax": True})
    assert ai.parallax is not None
    absorbed = np.vectorize(ai.detector.sensor.material.absorbance)
    efficiency = absorbed(
        ai.energy, 1e-3 / np.cbrt(load_geometry(record).solidAngleArray(frame.shape))
    )
    flat = efficiency / absorbed(ai.energy, 1e-3)
    assert_matches_pyfai(Integrator(ai, frame.shape, 200)(frame), ai, frame, flat=flat)


def test_a_file_named_by_a_calibration_is_read_only_if_allowed(record):
    def refuse(name):
        raise InputError(f"{name} is out of bounds")

    for names in (
        {"splineFile": "a"},
        {"detector_config": {"filename": "a"}},
        {"detector": __file__},
    ):
        with pytest.raises(InputError, match="out of bounds"):
            load_geometry(record | names, refuse)


def test_numba_is_set_up_before_threads_share_a_frame(ai, frame, tmp_path):
    """Its set-up is not safe for threads, and failed one first frame in sixty."""
    ai.save(tmp_path / "a.poni")
    Integrator(tmp_path / "a.poni", frame.shape)  # With its matrix cached, no kernel is needed.
    script = (
        "import sys; from phasewatch.analysis import Integrator;"
        f"Integrator('a.poni', {frame.shape}); assert 'numba.np.npyimpl' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize("marker", [2**32 - 1, 2**31 - 1, 0.93 * 2**32])
def test_a_converted_frames_lone_markers_are_left_out(ai, frame, dtype, marker):
    integrate, marked, clean = Integrator(ai, frame.shape), frame.astype(dtype), frame.astype("f4")
    marked[[5, 77], [9, 200]], clean[[5, 77], [9, 200]] = marker, np.nan
    np.testing.assert_allclose(integrate(marked).intensity, integrate(clean).intensity)


def test_a_frame_on_a_huge_scale_keeps_all_its_pixels(ai, frame):
    integrate = Integrator(ai, frame.shape)
    for scale in (1e6, 1e7, 1e10):
        scaled = integrate(frame * scale).intensity
        np.testing.assert_allclose(scaled / scale, integrate(frame).intensity, rtol=1e-5)


@pytest.mark.parametrize("hot", [3, 30])
def test_hot_pixels_neither_hide_the_beam_nor_stand_in_for_it(ai, rings, rng, hot):
    reduce = Integrator(ai, rings.shape).reduce
    where = rng.choice(rings.size, hot)
    for signal, unlit in [(100 + 90 * rings, False), (np.full(rings.shape, 2), True)]:
        frame = rng.poisson(signal).astype(np.uint32)
        frame.flat[where] = 1_000_000
        assert reduce(frame).no_beam == unlit


def test_the_efficiency_of_a_named_sensor_is_corrected(record, rings):
    sensor = {"sensor": {"material": "Si", "thickness": 4.5e-4}}
    ai = load_geometry(record | {"detector_config": sensor, "rot1": 0, "rot2": 0})
    cosine = np.cos(ai.center_array(rings.shape, "2th_rad"))
    depth = 1.32 * 2.33 * 0.045  # cm²/g at 31 keV by NIST's tables, g/cm³, cm
    frame = 1000 * cosine**3 * np.expm1(-depth / cosine) / np.expm1(-depth)
    pattern = Integrator(ai, frame.shape, 100)(frame)
    assert pattern.intensity == pytest.approx(1000, rel=2e-3)
    assert "sensor" in pattern.corrections
    assert "sensor" not in Integrator(load_geometry(record), frame.shape, 100)(frame).corrections
