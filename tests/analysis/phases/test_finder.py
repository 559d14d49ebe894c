import dataclasses
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phasewatch.analysis import InputError, Pattern
from phasewatch.analysis.phases import PhaseFinder, PhaseSettings, simulate_pattern

from tests.analysis.phases.cifs import write_oxides

MIX = {"ZnO": 0.5, "Al2O3": 0.3, "CaF2": 0.2}


def weights(result):
    return {phase.formula: phase.weight_fraction for phase in result.phases}


def test_a_hot_mixture_is_named_weighed_and_measured(finder, measure):
    pattern = measure(MIX, strain={"ZnO": 0.004, "CaF2": 0.015})
    result = finder(pattern)
    assert list(weights(result)) == list(MIX)
    for phase in result.phases:
        assert abs(phase.weight_fraction - MIX[phase.formula]) < 2 * phase.weight_sigma < 0.03
    assert result.phases[2].cell == pytest.approx([5.463 * 1.015] * 3 + [90] * 3, rel=5e-4)
    assert result.phases[2].hkl[0].tolist() in ([1, 1, 1], [2, 2, 0])
    assert not result.unknown_phase
    assert result.rwp < 0.02
    assert np.isnan(result.fit[pattern.q < 0.5]).all()
    assert np.nanmax(abs(result.fit - pattern.intensity)) < 0.02 * pattern.intensity.max()


@pytest.mark.parametrize(
    ("q", "fwhm"),
    [
        (np.linspace(0.5, 10, 40_000), 0.001),
        (np.linspace(0.1, 28, 1000), 0.09),
        (np.linspace(1.5, 4.2, 700), 0.02),
        (np.geomspace(0.8, 6, 2500), 0.01),
    ],
)
def test_any_resolution_and_range_will_do(finder, measure, q, fwhm):
    result = finder(measure(MIX, q=q, fwhm=fwhm, strain=0.003))
    assert weights(result) == pytest.approx(MIX, abs=0.025)
    assert not result.unknown_phase


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_gaps_units_and_a_subtracted_background_do_not_matter(finder, measure, scale):
    pattern = measure(MIX)
    y = scale * (pattern.intensity - measure({}).intensity)
    y[300:340] = y[::97] = np.nan
    result = finder(Pattern(pattern.q, y))
    assert weights(result) == pytest.approx(MIX, abs=0.02)


@pytest.mark.parametrize(("first", "second"), [(1.789, 1.79284), (0.70932, 0.71361), (1.5406, 0)])
def test_a_tube_has_its_doublet_unless_the_data_show_none(finder, first, second):
    q = np.linspace(1, 6, 5000)
    y = simulate_pattern(q, MIX, wavelength=first, fwhm=0.008)
    if second:
        y += 0.5 * simulate_pattern(q * first / second, MIX, wavelength=first, fwhm=0.008)
    y *= 1 + (1 - 2 * (q * first / (4 * np.pi)) ** 2) ** 2
    counts = np.random.default_rng(0).poisson(1000 * y + 100).astype(float)
    result = finder(Pattern(q, counts, wavelength=first, geometry="reflection"))
    assert weights(result) == pytest.approx(MIX, abs=0.015)
    assert result.rwp < 0.08


def test_a_phase_that_the_library_lacks_is_unknown(small, measure):
    q = measure({}).q
    strontia = 3e4 * simulate_pattern(q, {"SrO": 0.3}, model="sr-li-al-o")
    known = measure({"ZnO": 0.7})
    result = small(dataclasses.replace(known, intensity=known.intensity + strontia))
    assert (weights(result), result.unknown_phase) == ({"ZnO": 1}, True)
    assert min(abs(np.array(result.unexplained_q) - 2 * np.pi * 3**0.5 / 5.1602)) < 0.01


@given(st.integers(0, 1000), st.sampled_from([3, 1e3, 1e7]), st.floats(0.2, 0.7))
def test_a_blank_or_a_liquid_names_nothing(finder, seed, counts, width):
    rng, q = np.random.default_rng(seed), np.linspace(0.2, 20, 2000)
    humps = np.exp(-0.5 * ((q[:, None] - rng.uniform(1, 5, 3)) / width) ** 2) @ rng.random(3)
    result = finder(Pattern(q, rng.poisson(counts * (humps + 0.3 + np.exp(-q))).astype(float)))
    assert (result.phases, result.unknown_phase) == ((), False)


@given(st.lists(st.floats(-1e12, 1e12) | st.just(np.nan), min_size=1, max_size=60), st.booleans())
def test_nonsense_gives_a_finite_answer_or_a_sentence(finder, values, with_sigma):
    y = np.resize(values, 400)
    try:
        result = finder(Pattern(np.linspace(0, 7, 400), y, y if with_sigma else None))
    except InputError:
        assert np.isfinite(y).sum() < 50
    else:
        assert 0 <= result.rwp <= 1
        assert all(np.isfinite(phase.weight_sigma) for phase in result.phases)


def test_a_pattern_in_the_wrong_unit_is_refused(finder):
    with pytest.raises(InputError, match="check its unit"):
        finder(Pattern(np.linspace(10, 90, 500), np.ones(500)))


def test_elements_decide_between_look_alikes(finder, measure):
    pattern = measure({"Ni": 1}, strain=0.019)
    assert list(weights(finder(pattern))) == ["Fe"]
    assert list(weights(finder(pattern, ["Ni"]))) == ["Ni"]
    assert finder(pattern, ["Au"]).unknown_phase
    with pytest.raises(InputError, match="'Nickel' is no element"):
        finder(pattern, ["Nickel"])


def test_a_container_is_fitted_but_not_reported(measure):
    finder = PhaseFinder(PhaseSettings(container=["Al2O3"], elements=["Zn", "Ca", "F"]))
    result = finder(measure(MIX))
    assert weights(result) == pytest.approx({"ZnO": 5 / 7, "CaF2": 2 / 7}, abs=0.01)
    assert not result.unknown_phase


def test_excluded_ranges_are_left_out(finder, measure):
    pattern = measure(MIX)
    pattern.intensity[:] += 5e4 * np.exp(-(((pattern.q - 1.2) / 0.02) ** 2))
    assert finder(pattern).unexplained_q == pytest.approx([1.2], abs=0.01)
    result = PhaseFinder(PhaseSettings(exclude=[(1.1, 1.3)]))(pattern)
    assert not result.unknown_phase
    assert np.isnan(result.fit[abs(pattern.q - 1.2) < 0.09]).all()


def test_a_standard_gives_the_amorphous_share_and_takes_out_drift(measure):
    finder = PhaseFinder(PhaseSettings(standard="Si", standard_fraction=0.2))
    result = finder(measure({"Si": 0.2, "ZnO": 0.48}, strain=0.004))  # and 0.32 of glass
    [zincite] = result.phases
    assert result.amorphous_fraction == pytest.approx(0.4, abs=0.02)
    assert zincite.scale == pytest.approx(2.4, rel=0.03)
    assert zincite.cell[0] == pytest.approx(3.2495, abs=5e-4)


def test_a_film_gets_names_and_no_weights(finder, measure):
    result = finder(dataclasses.replace(measure(MIX), geometry="grazing"))
    assert weights(result) == dict.fromkeys(MIX)


def test_crystallite_size_leaves_out_the_instrument(measure):
    finder = PhaseFinder(PhaseSettings(instrument_fwhm=0.03))
    small, large = (finder(measure({"CeO2": 1}, fwhm=w)).phases[0].size for w in (0.05, 0.03))
    assert small == pytest.approx(0.9 * 2 * np.pi / 0.04, rel=0.04)
    assert large is None


def test_a_folder_of_cifs_works_at_once_and_notices_a_new_one(tmp_path, measure):
    settings = PhaseSettings(model=str(write_oxides(tmp_path / "some", Ca=4.81)))
    both = write_oxides(tmp_path / "both", Ca=4.81, Mg=4.211)
    pattern = measure({"CaO": 0.4, "MgO": 0.6}, model=str(both))
    before = PhaseFinder(settings)
    assert (before(pattern).unknown_phase, before.stale()) == (True, False)
    shutil.copy(both / "MgO.cif", settings.model)
    assert before.stale()
    after = PhaseFinder(settings)
    assert after.digest != before.digest
    assert weights(after(pattern)) == pytest.approx({"CaO": 0.4, "MgO": 0.6}, abs=0.01)


def test_a_cif_dropped_into_a_bundle_joins_its_phases(finder, tmp_path, measure):
    model = str(write_oxides(shutil.copytree(finder.library.folder, tmp_path / "b"), Ba=5.523))
    result = PhaseFinder(PhaseSettings(model=model))(measure({"BaO": 0.3, "ZnO": 0.7}, model=model))
    assert weights(result) == pytest.approx({"BaO": 0.3, "ZnO": 0.7}, abs=0.01)


def test_a_damaged_or_newer_bundle_is_refused(small, tmp_path):
    folder = shutil.copytree(small.library.folder, tmp_path / "b")
    (folder / "network.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        PhaseFinder(PhaseSettings(model=str(folder)))
    (folder / "bundle.json").write_text(json.dumps({"kind": "phases", "format_version": 2}))
    with pytest.raises(InputError, match="format 2"):
        PhaseFinder(PhaseSettings(model=str(folder)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "common-powder"}, "one of common-powders"),
        ({"container": ["TiO2"]}, "TiO2_anatase_cod9009086 or"),
        ({"standard": "Xe2Au"}, "no phase 'Xe2Au'"),
        ({"device": "cuda:99", "model": "common-powders"}, "no GPU"),
    ],
)
def test_bad_settings_say_what_to_give(settings, message):
    with pytest.raises(InputError, match=message):
        PhaseFinder(PhaseSettings(**settings))


def test_a_far_strained_relative_is_not_named_beside_an_unknown(small, tmp_path):
    model = str(write_oxides(tmp_path / "cifs", Ba=5.523, Ca=4.81))
    q = np.linspace(0.5, 7, 1500)
    ideal = simulate_pattern(q, {"BaO": 0.5, "CaO": 0.5}, model=model)
    result = small(Pattern(q, np.random.default_rng(0).poisson(1e4 * ideal + 500) * 1.0))
    assert (result.phases, result.unknown_phase) == ((), True)
