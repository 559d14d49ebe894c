import numpy as np
import pytest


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
