import numpy as np
import pytest
from phasewatch.analysis.phases import PhaseFinder, PhaseSettings


def formulae(result):
    return {phase.formula for phase in result.phases}


def test_a_reaction_is_followed_from_its_start_to_its_end(finder, measure):
    done = np.clip(np.arange(-5, 25) / 20, 0, 1)
    mixtures = [{"ZrO2": 0.6 * (1 - x), "SiO2": 0.4 * (1 - x), "ZrSiO4": x} for x in done]
    results = finder.series()([measure(m, strain=2e-4 * i) for i, m in enumerate(mixtures)])
    for mixture, result in zip(mixtures, results, strict=True):
        found = {phase.formula: phase.weight_fraction for phase in result.phases}
        assert found == pytest.approx({f: w for f, w in mixture.items() if w}, abs=0.02)
        assert not result.unknown_phase


def test_a_heated_phase_is_not_taken_for_its_larger_twin(finder, measure):
    results = finder.series()([measure({"Ni": 1}, strain=s) for s in np.linspace(0, 0.022, 25)])
    assert [formulae(result) for result in results] == [{"Ni"}] * 25


def test_another_sample_owes_nothing_to_the_last(finder, measure):
    samples = [{"ZnO": 1}, {"CeO2": 0.5, "NiO": 0.5}, {}, {"ZnO": 1}, {"Fe_bcc": 1}]
    results = finder.series()([measure(sample) for sample in samples])
    assert [*map(formulae, results)] == [{"ZnO"}, {"CeO2", "NiO"}, set(), {"ZnO"}, {"Fe"}]


def test_scale_over_monitor_shows_melting_and_not_the_beam(finder, measure):
    solid, flux = [1, 1, 0.5, 0.1], [1.0, 0.4, 0.8, 1.0]
    patterns = [measure({"LiF": s}, counts=1e5 * f) for s, f in zip(solid, flux, strict=True)]
    scales = np.array([result.phases[0].scale for result in finder.series()(patterns, flux)])
    np.testing.assert_allclose(scales / scales[0], solid, rtol=0.06)


def weights(result):
    return {phase.formula: phase.weight_fraction for phase in result.phases}


def test_a_solid_solution_is_followed_to_seven_percent(finder, measure):
    strains = np.linspace(0, 0.07, 36)
    results = finder.series()(
        [measure({"CeO2": 0.6, "ZnO": 0.4}, strain={"CeO2": s}) for s in strains]
    )
    assert [*map(formulae, results)] == [{"CeO2", "ZnO"}] * 36
    edges = np.array([result.phases[0].cell[0] for result in results])
    np.testing.assert_allclose(edges / edges[0], 1 + strains, rtol=5e-4)


def test_a_series_finds_a_phase_under_another_as_early_as_its_frames_alone(finder, measure):
    elements = ["Li", "Fe", "Mn", "P"]
    charged = np.linspace(0, 0.3, 31)
    patterns = [measure({"triphylite": 1 - x, "heterosite": x}, fwhm=0.05) for x in charged]
    followed = [*map(weights, finder.series(elements)(patterns))]
    for pattern, found in list(zip(patterns, followed, strict=True))[::3]:
        assert found["LiFePO4"] < weights(finder(pattern, elements))["LiFePO4"] + 0.03
    assert followed[-1].keys() == weights(finder(patterns[-1], elements)).keys()
    minor = [1 - found["LiFePO4"] for found in followed]
    np.testing.assert_allclose(minor[8:], charged[8:], atol=0.02)


def test_a_phase_that_has_gone_gets_a_limit_that_holds(finder, measure):
    results = finder.series()([measure({"ZnO": 1, "CaF2": x}) for x in (0.3, 0.1, 0.003)])
    [(name, limit)] = results[-1].detection_limits.items()
    assert name.startswith("CaF2")
    assert 0.003 < limit < 0.03


def test_cells_that_were_followed_survive_a_change_of_settings(finder, measure):
    first = finder.series()
    first([measure({"CeO2": 1}, strain=s) for s in np.linspace(0, 0.06, 20)])
    second = PhaseFinder(PhaseSettings(watch=["ZnO"])).series()
    second.take_over(first)
    assert formulae(second([measure({"CeO2": 1}, strain=0.06)])[0]) == {"CeO2"}
