import numpy as np
import pytest
from phasewatch.analysis import InputError, Pattern
from phasewatch.analysis.reduction import (
    Background,
    BackgroundSettings,
    RollingSum,
    subtract_background,
)
from phasewatch.storage.files import read_pattern

Q = np.linspace(0.3, 22, 1100)
AUTO = BackgroundSettings(scale="auto")


def liquid(distances, blur):
    waves = sum(n * np.sinc(r * Q / np.pi) for r, n in distances.items())
    return (1 + waves * np.exp(-blur * Q**2)) / (1 + (Q / 7) ** 2)


SOLVENT = 1000 * liquid({2.8: 2.0}, 0.01) + 100
SOLUTE = 80 * liquid({1.9: 0.5, 3.7: 2, 5.2: 1, 6.3: 1}, 0.003)


def measured(intensity, rng):
    return Pattern(Q, rng.normal(intensity, 0.5), np.full(Q.size, 0.5))


@pytest.mark.parametrize("scale", [0.3, 1.0, 2.5])
def test_the_automatic_scale_leaves_the_solute(rng, scale):
    done = subtract_background(
        measured(scale * (SOLVENT + SOLUTE), rng), measured(SOLVENT, rng), AUTO
    )
    assert done.scale == pytest.approx(scale, rel=0.025)
    assert not done.oversubtracted and "background" in done.pattern.corrections
    np.testing.assert_allclose(done.pattern.sigma, 0.5 * np.hypot(1, done.scale))


@pytest.mark.parametrize("strength", [10, 30, 100])
def test_a_solute_that_drowns_the_solvent_leaves_the_scale_to_the_flux(rng, strength):
    pattern = measured(2 * (SOLVENT + strength * SOLUTE), rng)
    assert subtract_background(pattern, measured(SOLVENT, rng), AUTO, flux_ratio=2).scale == 2


def test_the_automatic_scale_overrules_a_wrong_flux(rng):
    pattern = measured(2 * (SOLVENT + SOLUTE), rng)
    done = subtract_background(pattern, measured(SOLVENT, rng), AUTO, flux_ratio=1)
    assert done.scale == pytest.approx(2, rel=0.025)


def test_a_smooth_background_is_scaled_to_the_floor_between_peaks(rng):
    blank = 500 * np.exp(-Q / 8)
    peaks = 5000 * np.exp(-(((Q % 2 - 1) / 0.05) ** 2))
    done = subtract_background(measured(1.7 * blank + peaks, rng), measured(blank, rng), AUTO)
    assert done.scale == pytest.approx(1.7, rel=0.01)


@pytest.mark.parametrize("scale", [0.4, 1.0, 3.0])
@pytest.mark.parametrize("glow", [0, 500, 5000])
def test_a_crystals_fluorescence_is_not_taken_for_its_capillary(rng, scale, glow):
    lines = 2 * np.pi / 4.2 * np.sqrt(np.arange(1, 200))
    peaks = (4e4 / lines**2 / (1 + ((Q[:, None] - lines) / 0.012) ** 2) ** 2).sum(axis=1)
    own = peaks + glow * np.cos(Q / 20) + 2 * Q**2 / (1 + (Q / 9) ** 2)
    done = subtract_background(measured(scale * SOLVENT + own, rng), measured(SOLVENT, rng), AUTO)
    assert done.scale == pytest.approx(scale, rel=0.1)


def test_a_pattern_that_shows_no_scale_is_taken_to_have_its_backgrounds_exposure(rng):
    pattern = measured(SOLVENT + 100 * SOLUTE + 3000, rng)
    assert subtract_background(pattern, measured(SOLVENT, rng), AUTO).scale == 1


def test_measured_crystals_get_the_scales_that_their_authors_chose(shared):
    folder = shared / "pdfgetx3"
    lab6 = "LaB6_0p4mm_011_av10_monitor.xye", "0p4mm_capillary_018_av17_monitor.xye"
    pair = (read_pattern(folder / "lab6-capillary" / name, "2th_deg", 0.270793) for name in lab6)
    assert subtract_background(*pair, AUTO).scale == pytest.approx(1, rel=0.1)
    pair = (read_pattern(folder / "ni-kapton" / name) for name in ("Ni.chi", "kapton.chi"))
    assert subtract_background(*pair, AUTO).scale == pytest.approx(0.4, rel=0.1)


def test_too_much_background_is_flagged_and_noise_is_not(rng):
    blank = measured(SOLVENT, rng)
    assert subtract_background(
        measured(SOLVENT + SOLUTE, rng), blank, flux_ratio=1.2
    ).oversubtracted
    assert not subtract_background(measured(SOLVENT, rng), blank).oversubtracted


def test_a_series_is_interpolated_by_temperature():
    series = Background([Pattern(Q, np.full(Q.size, y)) for y in (30.0, 9, 11)], [400, 300, 300])
    assert [series.at(t).intensity[0] for t in (250, 325, 500)] == pytest.approx([10, 15, 30])
    done = subtract_background(Pattern(Q, np.full(Q.size, 25.0)), series, temperature=350)
    np.testing.assert_allclose(done.pattern.intensity, 5)
    with pytest.raises(InputError, match="temperature"):
        series.at(None)


def test_a_background_on_another_grid_is_never_extrapolated():
    q = np.linspace(1, 20, 300)
    intensity = subtract_background(Pattern(Q, 3 * Q), Pattern(q, q)).pattern.intensity
    inside = (Q > 1) & (Q < 20)
    np.testing.assert_allclose(intensity[inside], 2 * Q[inside])
    assert np.isnan(intensity[(Q < 0.9) | (Q > 20.1)]).all()
    with pytest.raises(InputError, match="same unit"):
        subtract_background(Pattern(Q, Q), Pattern(q / 10, q))


def test_a_rolling_sum_keeps_the_scale_and_lowers_sigma():
    roll = RollingSum(4)
    for value in range(6):
        intensity = np.array([value, np.nan if value == 5 else value, np.nan])
        last = roll(Pattern(Q[:3], intensity, np.ones(3)))
    np.testing.assert_allclose(last.intensity, [3.5, 3, np.nan])
    np.testing.assert_allclose(last.sigma, [0.5, 3**-0.5, np.nan])
    assert roll(Pattern(Q[1:4], np.ones(3))).intensity[0] == 1
