from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from phasewatch.analysis import Pattern, Result
from phasewatch.analysis.changes import ChangeDetector, difference
from phasewatch.analysis.phases import Alternative, NearMiss, simulate_pattern

from benchmarks.accuracy.changes import (
    CASES,
    Powder,
    changes_in,
    measured,
    simulated,
    transformation,
)
from tests.viewer.stored import oxidation


def test_the_melting_is_the_largest_change_and_the_solid_has_none(shared):
    found = measured(shared / "series" / "nacl-crcl3-melt")
    assert 405 <= max(found, key=lambda change: change.size).temperature <= 410
    assert min(change.temperature for change in found) >= 350


def test_srfe2as2_changes_once(shared):
    (change,) = measured(shared / "series" / "srfe2as2")
    assert 186 <= change.temperature <= 204


@pytest.mark.parametrize("case", CASES)
def test_a_simulated_series_is_marked_once_if_it_changes_and_else_never(case):
    span = CASES[case][1]
    for seed in (1002, 1006):
        found = simulated(case, seed)
        assert len(found) == bool(span)
        assert all(span[0] <= time <= span[1] for time in found)


def test_noiseless_expansion_of_real_phases_is_no_change():
    q = np.linspace(1, 8, 2000)

    def heated(strain):
        strains = {"Ni": strain, "CeO2": 0.3 * strain}
        shares = dict.fromkeys(strains, 0.5)
        return Pattern(q, simulate_pattern(q, shares, wavelength=0.2, fwhm=0.02, strain=strains))

    assert changes_in(map(heated, [0] * 8 + list(np.linspace(0, 0.015, 20)))) == []


def test_a_spot_in_one_frame_and_missing_bins_are_no_change():
    powder = Powder(1002)
    patterns = [powder.pattern([1]) for _ in range(30)]
    patterns[12].intensity[200:203] *= 4
    for pattern in patterns[20:]:
        pattern.intensity[np.abs(np.arange(len(powder.q)) - pattern.intensity.argmax()) < 9] = (
            np.nan
        )
    assert changes_in(patterns) == []


def test_a_change_in_the_first_frames_is_found():
    powder = Powder(1002)
    (change,) = changes_in(powder.pattern([frame < 1, frame >= 1]) for frame in range(6))
    assert change.frame == 1


def test_new_settings_start_the_comparison_afresh():
    powder, detect = Powder(1002), ChangeDetector()
    for frame in range(20):
        pattern = powder.pattern([1, frame >= 10])
        assert detect(Result(frame=frame, pattern=pattern, settings=str(frame >= 10))) == ()


def test_a_phase_is_reported_where_it_came_or_went_but_not_for_a_flicker():
    results = [replace(result, pattern=None) for result in oxidation(30)]
    results[3] = replace(results[3], phases=results[15].phases)
    detect = ChangeDetector()
    found = [(c.frame, c.kind, c.subject, c.temperature) for r in results for c in detect(r)]
    assert found == [(11, "appeared", "NiO_test", 410), (20, "vanished", "Ni_test", 500)]


def test_difference_ignores_flux_and_heat_and_is_one_for_unrelated_patterns():
    powder = Powder(1002)
    first, warm, other = (
        Result(pattern=powder.pattern(*a)) for a in [([1],), ([1], 0.1, 0.5), ([0, 1],)]
    )
    assert difference(first, warm) < 0.03 and difference(first, other) > 0.7


@given(arrays(float, (6, 40), elements=st.sampled_from([0, 1, -3, 1e9, 1e-9, np.nan, np.inf])))
def test_any_curves_give_sizes_from_zero_to_one(curves):
    found = changes_in(Pattern(np.linspace(1, 5, 40), curve) for curve in curves)
    assert all(0 < change.size <= 1 and 0 < change.frame < 6 for change in found)


def test_names_beside_an_unknown_phase_are_not_trusted():
    def doubted(result):
        return replace(result, phases=replace(result.phases, unknown_phase=result.frame < 25))

    detect = ChangeDetector()
    found = [c for result in oxidation(30) for c in detect(doubted(result)) if c.subject]
    assert [(c.frame, c.kind) for c in found] == [(25, "appeared"), (25, "vanished")]
    assert all(change.size < 0.02 for change in found)


def named_changes(alter):
    detect = ChangeDetector()
    results = [replace(r, phases=alter(r.phases, r.frame)) for r in oxidation(30)]
    return [(c.frame, c.kind) for result in results for c in detect(result) if c.subject]


@pytest.mark.parametrize(("share", "expected"), [(0.05, ["appeared", "vanished"]), (0.4, [])])
def test_only_a_large_leftover_silences_names(share, expected):
    found = named_changes(lambda p, _: replace(p, unknown_phase=True, unexplained_share=share))
    assert [kind for _, kind in found] == expected


def test_a_near_miss_has_not_vanished():
    miss = NearMiss("Ni_test", "Ni", 0.03, "too large")
    assert named_changes(lambda p, _: replace(p, near_misses=(miss,))) == [(11, "appeared")]


def test_an_alternative_that_takes_the_lead_is_no_news():
    def renamed(result, frame):
        twin = {"name": "twin", "alternatives": (Alternative("NiO_test", "NiO"),)}
        phases = (replace(p, **twin) if frame > 23 else p for p in result.phases)
        return replace(result, phases=tuple(phases))

    assert named_changes(renamed) == [(11, "appeared"), (20, "vanished")]


def test_one_lone_peak_that_replaces_another_is_a_change():
    q, rng = np.linspace(1, 6, 500), np.random.default_rng(0)
    old, new = (5000 * np.exp(-(((q - centre) / 0.03) ** 2)) for centre in (2, 3))
    shares = np.linspace(-0.3, 1.3, 40).clip(0, 1)
    curves = [rng.poisson(200 + (1 - x) * old + x * new).astype(float) for x in shares]
    assert len(changes_in(Pattern(q, curve) for curve in curves)) == 1


@pytest.mark.parametrize("seed", [0, 9, 15, 18])
def test_a_transformation_that_follows_another_gets_its_own_mark(seed):
    assert transformation("pdf", seed)
    assert not transformation("pdf", seed, reacts=False)


@pytest.mark.parametrize(
    "seed", [pytest.param(1053, id="after another reaction"), pytest.param(1057, id="same type")]
)
def test_a_transformation_that_passes_for_something_else_is_marked(seed):
    assert transformation("pdf", seed)
