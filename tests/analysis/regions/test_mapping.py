from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phasewatch.analysis import InputError
from phasewatch.analysis.regions import MapSettings, Points, Spread, fowlkes_mallows, map_spread
from phasewatch.simulators import simulate_wafer
from phasewatch.storage.spreads import read_spread

Q = np.linspace(1.5, 5, 700)
XY = np.stack(np.meshgrid(np.arange(12.0), np.arange(8.0)), axis=-1).reshape(-1, 2)
STRIPES = (XY[:, 0] // 3).astype(int)
LINES = ([2.0, 2.9, 4.1], [2.3, 3.3, 3.7], [2.6, 3.1, 4.6], [])


def peak(q, centre, fwhm=0.03):
    return 1 / (1 + (2 * (q - centre) / fwhm) ** 2) ** 2


def stripes(phases=(0, 1, 2, 3), strain=0.0, extra=0.0, q=Q):
    """Four stripes of the given phases, whose cells grow along y."""
    labels = np.array(phases)[STRIPES]
    film = [
        sum((peak(q, line * (1 + strain * y / 7)) for line in LINES[label]), np.zeros(len(q)))
        for label, y in zip(labels, XY[:, 1], strict=True)
    ]
    counts = np.random.default_rng(0).poisson(1000 * (np.array(film) + 0.05 + extra))
    return Spread(Points(xy=XY), q, counts, labels=labels)


def score(spread, **settings):
    return fowlkes_mallows(spread.labels, map_spread(spread, MapSettings(**settings)).regions)


def test_points_with_no_peaks_are_one_region_among_the_others():
    found = map_spread(stripes())
    assert fowlkes_mallows(STRIPES, found.regions) == 1
    assert [found.regions[point] for point in found.typical.values()] == list(found.typical)
    assert found.confidence.min() > 0.8


def test_peaks_that_move_by_several_widths_stay_one_region():
    found = map_spread(stripes(strain=0.03))
    assert fowlkes_mallows(STRIPES, found.regions) == 1
    assert found.measure == "nc-dtw"
    assert 0.05 < found.window < 0.15  # a peak at 3.1 Å⁻¹ moves by 0.09


def test_a_region_may_have_two_islands():
    assert score(stripes((0, 1, 2, 0))) == 1


@pytest.mark.parametrize(("phase", "strain"), [(0, 0.003), (0, 0.03), (3, 0)])
def test_a_wafer_of_one_phase_is_one_region(phase, strain):
    assert not map_spread(stripes([phase] * 4, strain=strain)).regions.any()


def test_backgrounds_substrate_peaks_and_spots_change_nothing():
    rng = np.random.default_rng(1)
    background = rng.uniform(0.5, 3, (len(XY), 1)) * np.exp(-Q / 2)
    substrate = rng.uniform(10, 50, (len(XY), 1)) * peak(Q, 3.5, 0.02)
    spots = (
        20 * peak(Q, rng.uniform(1.5, 5, (len(XY), 1)), 0.015) * (rng.random((len(XY), 1)) < 0.1)
    )
    assert score(stripes(extra=background + substrate + spots)) > 0.95


def test_uneven_grids_gaps_and_missing_patterns_are_mapped():
    spread = stripes(q=np.geomspace(5, 1.5, 700))
    intensity = spread.intensity.copy()
    intensity[:, :20] = intensity[::2, 400:420] = intensity[13] = np.nan
    found = map_spread(replace(spread, intensity=intensity))
    assert fowlkes_mallows(STRIPES, found.regions) == 1
    assert found.confidence[13] == 0


@pytest.mark.parametrize("measure", ["l1", "l2", "cosine", "pearson", "jensen-shannon", "nc-dtw"])
def test_a_chosen_measure_is_used(measure):
    found = map_spread(stripes(), MapSettings(measure=measure, regions=4))
    assert (found.measure, fowlkes_mallows(STRIPES, found.regions)) == (measure, 1)


def test_the_papers_way_chooses_the_number_by_instability():
    spread = stripes((0, 1, 2, 2))
    assert fowlkes_mallows(spread.labels, map_spread(spread, linkage="average").regions) == 1


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_smallest_spreads_are_mapped(count):
    assert len(set(map_spread(stripes().take(np.arange(count) * 3)).regions)) == count
    with pytest.raises(InputError, match="cannot make 5 regions"):
        map_spread(stripes().take(np.arange(count)), MapSettings(regions=5))


@pytest.mark.slow
def test_a_spread_of_5000_points_is_mapped_through_landmarks():
    assert score(simulate_wafer(1, points=5000)) > 0.9


def test_fiducial_marks_carry_a_turned_and_mirrored_wafer_to_the_stage():
    def mount(xy):
        return np.asarray(xy) @ np.array([[0.6, 0.8], [0.8, -0.6]]) + [10, -4]

    marks = [[0, 0], [11, 0], [0, 7]]
    np.testing.assert_allclose(Points(xy=XY).aligned(marks, mount(marks)).xy, mount(XY), atol=1e-9)
    turned = Points(xy=XY).aligned(marks[:2], [[1, 1], [1, 12]])
    np.testing.assert_allclose(turned.xy, XY[:, ::-1] * [-1, 1] + 1, atol=1e-9)
    with pytest.raises(InputError, match="check their order"):
        Points(xy=XY).aligned(marks, mount(marks)[[1, 0, 2]])


@pytest.mark.slow
def test_fe_ga_pd_and_its_subsamples(shared):
    spread = read_spread(shared / "spreads/fe-ga-pd.npz").within(37, 48)
    rng = np.random.default_rng(0)
    assert score(spread, regions=5) >= 0.92
    parts = [spread.take(rng.permutation(278)[:250]) for _ in range(20)]
    assert np.median([score(part, regions=5) for part in parts]) >= 0.89


@pytest.mark.slow
def test_the_synthetic_oxide_spread_with_and_without_noise(shared):
    spread = read_spread(shared / "spreads/al-li-fe-o-synthetic.npz")
    assert score(spread, regions=16) >= 0.75
    size = 0.01 * spread.intensity.max(axis=1, keepdims=True)
    draws = np.random.default_rng(0).normal(size=(5, *spread.intensity.shape))
    noisy = [replace(spread, intensity=spread.intensity + size * draw) for draw in draws]
    assert np.median([score(each, regions=16) for each in noisy]) >= 0.55


def test_a_rare_phase_is_a_region():
    spread, rare = stripes((0, 1, 1, 0)), np.hypot(*(XY - [5.5, 3.5]).T) < 1
    intensity = np.where(rare[:, None], stripes((2, 2, 2, 2)).intensity, spread.intensity)
    assert score(replace(spread, intensity=intensity, labels=spread.labels + rare)) == 1


@given(
    st.integers(1, 45),
    st.integers(8, 60),
    st.sampled_from(["noise", "flat", "zero", "negative", "sparse", "huge", "gaps"]),
    st.sampled_from([None, "spearman", "emd", "dtw", "jensen-shannon"]),
    st.booleans(),
)
def test_any_patterns_at_any_places_give_a_map(count, length, kind, measure, stacked):
    rng = np.random.default_rng(count)
    noise = rng.random((count, length))
    gaps = np.where((noise > 0.7) & (np.arange(length) >= 8), np.nan, noise)
    kinds = {"flat": 0 * noise + 5, "zero": 0 * noise, "negative": -noise, "sparse": noise > 0.95}
    intensity = (kinds | {"noise": noise, "huge": 1e30 * noise, "gaps": gaps})[kind]
    points = Points(xy=rng.integers(1 if stacked else 9, size=(count, 2)))
    spread = Spread(points, np.linspace(1, 3, length), intensity)
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        found = map_spread(spread, MapSettings(measure=measure))
    assert set(found.regions) == set(found.typical)
    assert ((found.confidence >= 0) & (found.confidence <= 1)).all()
