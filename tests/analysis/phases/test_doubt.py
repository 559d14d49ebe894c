"""What is said when the data do not settle a name, and what the user can declare."""

from dataclasses import replace

import numpy as np
import pytest
from phasewatch.analysis.phases import PhaseFinder, PhaseSettings
from phasewatch.analysis.reduction import Resolution


def weights(result):
    return {phase.formula: phase.weight_fraction for phase in result.phases}


def test_gold_is_not_named_as_anything_else(small, measure):
    result = small(measure({"gold": 0.1}))
    assert (result.phases, result.unknown_phase) == ((), True)
    assert result.unexplained_share > 0.9
    assert result.unexplained_height[0] == pytest.approx(1, abs=0.15)
    assert result.unexplained_width[0] == pytest.approx(0.035, rel=0.25)


def test_a_relative_is_a_near_miss_that_says_how_far_off_it_is(small, measure):
    result = small(measure({"hematite": 1}))
    assert (result.phases, result.unknown_phase) == ((), True)
    miss = result.near_misses[0]
    assert miss.formula == "Cr2O3"
    assert miss.expansion == pytest.approx(0.014, abs=0.003)
    assert "larger" in miss.reason


def test_gold_and_silver_come_as_one_answer_until_the_elements_decide(finder, measure):
    pattern = measure({"gold": 0.1})
    [phase] = finder(pattern).phases
    assert {"Au", "Ag"} <= {each.formula for each in (phase, *phase.alternatives)}
    [phase] = finder(pattern, ["Au"]).phases
    assert (phase.formula, phase.alternatives) == ("Au", ())


def test_a_salt_is_found_hot_in_a_single_frame(finder, measure):
    pattern = measure({"halite": 0.5, "Y2O3": 0.5}, strain={"halite": 0.032, "Y2O3": 0.005})
    result = finder(replace(pattern, temperature=920), ["Na", "Cl", "Y"])
    assert weights(result) == pytest.approx({"NaCl": 0.5, "Y2O3": 0.5}, abs=0.02)


def test_one_structure_is_found_with_two_cells(finder, measure):
    first, second = (
        measure({"LiMn2O4": w}, strain=s, fwhm=0.015) for w, s in ((0.7, 0), (0.3, -0.012))
    )
    both = replace(first, intensity=first.intensity + second.intensity, sigma=None)
    main, other = finder(both, ["Li", "Mn"]).phases
    assert other.name == main.name + " (2)"
    assert other.cell[0] / main.cell[0] == pytest.approx(0.988, abs=5e-4)
    assert other.weight_fraction == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_the_humps_of_a_cell_are_background(finder, measure, seed):
    pattern, rng = measure({"LiMn2O4": 0.2}), np.random.default_rng(seed)
    centres, widths = rng.uniform([1.3, 1.7, 2.9], [1.5, 1.9, 3.1]), rng.uniform(0.1, 0.25, 3)
    humps = np.exp(-0.5 * ((pattern.q[:, None] - centres) / widths) ** 2) @ rng.uniform(2e3, 8e3, 3)
    result = finder(replace(pattern, intensity=pattern.intensity + rng.poisson(humps), sigma=None))
    assert list(weights(result)) == ["LiMn2O4"]


def test_crystals_of_two_nanometres_are_not_background(finder, measure):
    result = finder(measure({"CeO2": 1}, fwhm=0.9 * 2 * np.pi / 20), ["Ce"])
    [phase] = result.phases
    assert phase.formula == "CeO2"
    assert phase.size == pytest.approx(20, rel=0.1)
    assert 0 < phase.size_sigma < 3


def test_a_kept_phase_is_reported_however_little_there_is(measure):
    result = PhaseFinder(PhaseSettings(keep=["CaF2"]))(measure({"ZnO": 1, "CaF2": 0.002}))
    assert weights(result) == pytest.approx({"ZnO": 0.998, "CaF2": 0.002}, abs=0.004)


def test_a_watched_phase_that_is_absent_gets_a_limit(measure):
    finder = PhaseFinder(PhaseSettings(watch=["Al2O3"]))
    loud, faint = (finder(measure({"ZnO": 1}, counts=c)).detection_limits for c in (3e4, 100))
    [name] = loud
    assert 0 < loud[name] < faint[name] < 0.3


def test_a_cell_range_finds_a_far_cell_and_refuses_one_outside(measure):
    pattern = measure({"CeO2": 1}, strain=0.08)

    def found(low, high):
        cells = [{"phase": "CeO2", "a": (low, high)}]
        return PhaseFinder(PhaseSettings(elements=["Ce"], cells=cells))(pattern)

    assert found(5.7, 6.0).phases[0].cell[0] == pytest.approx(5.411 * 1.08, abs=0.003)
    assert not found(5.3, 5.5).phases


def test_a_missing_standard_is_remarked_on(measure):
    result = PhaseFinder(PhaseSettings(standard="Si", standard_fraction=0.2))(measure({"ZnO": 1}))
    assert result.amorphous_fraction is None
    assert result.remarks == ("the standard Si was not found",)


def test_a_resolution_gives_true_sizes_at_its_own_wavelength_only(measure, tmp_path):
    def found(wavelength):
        instrument = Resolution(
            q=[3], widths=[0.03], lorentzian_shares=[0.3], wavelength=wavelength
        )
        instrument.save(tmp_path / "resolution.json")
        finder = PhaseFinder(PhaseSettings(resolution=str(tmp_path / "resolution.json")))
        return finder(measure({"CeO2": 1}, fwhm=0.03), ["Ce"])

    own, other = found(0.2), found(0.7)
    assert (own.phases[0].size, own.remarks) == (None, ())
    assert other.phases[0].size == pytest.approx(0.9 * 2 * np.pi / 0.03, rel=0.05)
    assert "another wavelength" in other.remarks[0]
