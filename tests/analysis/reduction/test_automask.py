import numpy as np
import pytest
from phasewatch.analysis.reduction import IntegrationSettings, Integrator
from phasewatch.storage.files import read_frame
from scipy.ndimage import gaussian_filter


def masking(ai, shape, automask=True):
    return Integrator(ai, shape, settings=IntegrationSettings(automask=automask))


def share_kept(ai, frame, background, automask=True):
    masked, plain = (masking(ai, frame.shape, how)(frame).intensity for how in (automask, False))
    return np.nansum(masked - background) / np.nansum(plain - background)


def test_zingers_dead_pixels_stray_spots_and_shadows_are_masked(ai, rings, chi_map, q_map, rng):
    light = 200 + 3000 * rings
    shadow = (np.abs(chi_map - 40) < 4) & (q_map > 1.5)
    spots = np.zeros(rings.shape)
    spots[[40, 100, 260], [140, 120, 30]] = 1e5
    spots = gaussian_filter(spots, 1.2)
    frame = rng.poisson(np.where(shadow, 0.1, 1) * light + spots).astype(np.uint16)
    zingers, dead = (rng.random(frame.shape) < 5e-4 for _ in range(2))
    frame[zingers] += 20_000
    frame[dead] = 0
    integrate = masking(ai, frame.shape)
    mask = integrate.automask(frame)
    assert mask[zingers].mean() > 0.95 and mask[dead].mean() > 0.9
    assert mask[spots > 300].all() and mask[shadow].mean() > 0.8
    assert mask[~shadow].mean() < 0.02
    clean = Integrator(ai, frame.shape)(light.astype(np.uint16)).intensity
    errors = [
        np.nanmean(np.abs(f(frame).intensity / clean - 1))
        for f in (integrate, masking(ai, frame.shape, False))
    ]
    assert errors[0] < errors[1] / 4


@pytest.mark.parametrize("counts", [0.02, 1, 1000])
def test_a_clean_frame_is_left_alone(ai, rings, rng, counts):
    frame = rng.poisson(counts * (1 + 10 * rings)).astype(np.int32)
    assert masking(ai, frame.shape).automask(frame).mean() < 1e-3


@pytest.mark.parametrize(("folds", "width"), [(2, 2), (2, 15), (6, 2)])
def test_texture_is_kept(ai, rings, chi_map, rng, folds, width):
    period = 360 / folds
    arcs = np.exp(-0.5 * ((chi_map % period - period / 2) / width) ** 2)
    light = (20 + 5000 * rings * arcs) * ai.solidAngleArray(rings.shape)
    assert share_kept(ai, rng.poisson(light).astype(np.int32), 20) > 0.98


@pytest.mark.parametrize(("grains", "blur"), [(0.003, 0.8), (0.03, 0.8), (0.03, 0)])
def test_a_spotty_sample_is_kept_unless_asked(ai, rings, rng, grains, blur):
    spots = gaussian_filter(5000.0 * (rng.random(rings.shape) < grains * (rings > 0.8)), blur)
    frame = rng.poisson((20 + spots) * ai.solidAngleArray(rings.shape)).astype(np.int32)
    assert share_kept(ai, frame, 20) > 0.9
    assert share_kept(ai, frame, 20, "spots") < 0.2


def test_the_real_spotty_ceria_keeps_its_peaks(shared):
    folder = shared / "frames" / "ceo2-pilatus1m"
    frame = read_frame(folder / "CeO2_Pilatus1M.tiff")
    assert share_kept(folder / "orientation2.poni", frame, 0) == pytest.approx(1, abs=0.02)
