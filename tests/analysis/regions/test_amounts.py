"""Phases and components over a spread. Its patterns are drawn here, from textbook rules."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phasewatch.analysis import InputError
from phasewatch.analysis.regions import MapSettings, Points, Spread, fowlkes_mallows, map_spread
from phasewatch.analysis.regions._phase_map import Numbering
from phasewatch.analysis.regions.amounts._unmixing import solve_loads
from phasewatch.storage.spreads import read_spread
from scipy.optimize import linear_sum_assignment, nnls

Q = np.linspace(2.4, 6.4, 900)
NICKEL = np.linspace(0, 1, 41)
BCC_SHARE = np.clip((0.6 - NICKEL) / 0.3, 0, 1)
FCC_CELL = 3.524 + 0.07 * (1 - np.maximum(NICKEL, 0.6))
POWDERS = MapSettings(model="common-powders")


def peaks(places, heights, fwhm=0.04, q=Q):
    return np.array(heights) @ np.exp2(-((2 * (q - np.array(places)[:, None]) / fwhm) ** 2))


def cubic(cell, squares, heights):
    return peaks(2 * np.pi * np.sqrt(squares) / cell, heights)


def iron_nickel(extra=0.0):
    """Bcc up to 30% Ni, fcc from 60%, and both between. The fcc is textured and obeys Vegard."""
    film = [
        share * cubic(2.866, [2, 4, 6, 8], [1, 0.16, 0.3, 0.09])
        + (1 - share) * cubic(cell, [3, 4, 8, 11, 12], [1.1, 0.3, 0.2, 0.22, 0.1])
        for share, cell in zip(BCC_SHARE, FCC_CELL, strict=True)
    ]
    counts = np.random.default_rng(0).poisson(
        3000 * (np.array(film) + 0.3 * np.exp(-Q / 3) + extra)
    )
    return Spread(Points(np.c_[1 - NICKEL, NICKEL], ("Fe", "Ni")), Q, counts)


def test_a_binary_gives_its_fields_amounts_and_cells_over_a_single_crystal():
    found = map_spread(iron_nickel(extra=peaks([4.0], [3], fwhm=0.025)), POWDERS)
    amounts = found.amounts
    bcc, fcc = (next(k for k, n in enumerate(amounts.names) if a in n) for a in ("bcc", "fcc"))
    assert len(amounts.names) == 2
    assert fowlkes_mallows(np.sign(BCC_SHARE) + (BCC_SHARE == 1), found.regions) > 0.93
    assert found.names[found.regions[0]] == amounts.names[bcc]
    errors = np.abs(amounts.fractions[:, bcc] - BCC_SHARE)
    assert errors.max() < 0.12
    assert (errors <= 2 * amounts.sigma[:, bcc] + 0.01).all()
    np.testing.assert_allclose(amounts.cells[16:, fcc, 0], FCC_CELL[16:], rtol=1e-3)
    assert np.isnan(amounts.cells[0, fcc]).all()
    (substrate,) = amounts.substrate
    assert "4.00" in substrate or "3.99" in substrate


def test_a_broad_peak_that_moves_a_little_is_the_substrates_and_no_phases():
    hump = np.array([peaks([4.0 + 0.03 * x], [0.5], fwhm=0.08) for x in NICKEL])
    amounts = map_spread(iron_nickel(extra=hump), POWDERS).amounts
    assert len(amounts.names) == 2 and len(amounts.substrate) == 1
    assert np.median(amounts.unexplained) < 0.1


def test_a_phase_that_the_library_lacks_is_never_named():
    spread = iron_nickel()
    foreign = 3000 * peaks([2.55, 2.83, 3.42, 3.9, 4.71, 5.62], [0.5, 1, 0.7, 0.3, 0.6, 0.4])
    intensity = np.where(NICKEL[:, None] > 0.8, foreign + 300, spread.intensity)
    counts = np.random.default_rng(1).poisson(intensity)
    found = map_spread(replace(spread, intensity=counts), POWDERS)
    for point in np.flatnonzero(NICKEL > 0.8):
        named = found.names[found.regions[point]].split(" + ")
        assert all(name.startswith("unknown phase") for name in named)
    assert "unknown" not in found.names[found.regions[0]]


@pytest.mark.parametrize(
    ("elements", "settings", "says"),
    [
        (("Xe", "Kr"), {}, "no phase of Xe, Kr"),
        (("Fe", "Ni"), {"substrate": ("unobtainium",)}, "unobtainium"),
        (("Fe", "Ni"), {"elements": ("Qq",)}, "Qq"),
    ],
)
def test_a_library_that_cannot_serve_is_refused(elements, settings, says):
    spread = iron_nickel()
    spread = replace(spread, points=replace(spread.points, elements=elements))
    with pytest.raises(InputError, match=says):
        map_spread(spread, POWDERS.model_copy(update=settings))


def test_components_are_found_though_they_shift_and_one_is_never_pure():
    shares = np.array([p for p in itertools.product(range(11), repeat=3) if sum(p) == 10]) / 10
    shares = shares[shares[:, 2] <= 0.7]
    lines = [[2.6, 3.5, 4.4, 5.9], [2.9, 3.9, 4.9, 5.3], [3.2, 4.15, 4.65, 5.6]]
    strain = 0.015 * shares[:, 1]
    film = [
        sum(
            share * peaks(np.array(places) / (1 + stretch * (k == 0)), [1, 0.6, 0.4, 0.3])
            for k, (share, places) in enumerate(zip(row, lines, strict=True))
        )
        for row, stretch in zip(shares, strain, strict=True)
    ]
    counts = np.random.default_rng(0).poisson(20_000 * (np.array(film) + 0.02))
    amounts = map_spread(Spread(Points(shares), Q, counts)).amounts
    assert len(amounts.names) == 3
    order = linear_sum_assignment(-shares.T @ amounts.fractions)[1]
    assert np.abs(amounts.fractions[:, order] - shares).max() < 0.05
    plenty = shares[:, 0] > 0.3
    assert np.ptp(amounts.strain[plenty, order[0]] - strain[plenty]) < 0.002


def test_peak_widths_show_a_glass():
    widths = np.where(NICKEL < 0.7, 0.03 + 0.05 * NICKEL, 0.6)
    film = [peaks([3.1 + 0.3 * x], [0.04 / w], w) for x, w in zip(NICKEL, widths, strict=True)]
    counts = np.random.default_rng(0).poisson(50_000 * (np.array(film) + 0.02))
    found = map_spread(replace(iron_nickel(), intensity=counts))
    np.testing.assert_allclose(found.widths, widths, rtol=0.15)


@given(st.integers(0, 999))
def test_the_unmixing_is_scipys_non_negative_least_squares(seed):
    rng = np.random.default_rng(seed)
    atoms, pattern = rng.random((8, 30)) ** 4, rng.random(30)
    loads = np.zeros((1, 8))
    solve_loads(atoms @ atoms.T, (atoms @ pattern)[None], loads, 1, 0)
    np.testing.assert_allclose(loads[0], nnls(atoms.T, pattern)[0], atol=1e-3)


def test_a_freed_number_waits_for_its_region_and_goes_to_no_other():
    numbering = Numbering()

    def numbered(*sizes):
        labels = np.repeat(np.arange(len(sizes)), sizes)
        return numbering.numbers(labels).tolist()

    assert numbered(50, 20, 30) == [0, 2, 1]
    assert numbered(35, 15, 50) == [0, 3, 1]  # The first divides as the last two join.
    assert numbered(50, 20, 30) == [0, 2, 1]


def test_the_synthetic_oxides_components(shared):
    path = shared / "spreads/al-li-fe-o-synthetic.npz"
    spread, weights = read_spread(path), np.load(path)["phase_weights"]
    found = map_spread(spread)
    order = linear_sum_assignment(-weights.T @ found.amounts.fractions)[1]
    assert len(found.amounts.names) == 6
    assert np.abs(found.amounts.fractions[:, order] - weights).mean(axis=0).max() < 0.03
    assert fowlkes_mallows(spread.labels, found.regions) > 0.87


def test_the_cell_of_a_film_on_tin_oxide_is_its_authors(shared):
    folder = shared / "spreads/cr-fe-v-o"
    published = np.array(
        [
            np.loadtxt(folder / f"reference_lp_{axis}.csv", delimiter=",", skiprows=1)
            for axis in "abc"
        ]
    )
    iron = published[0, :, 0]
    points = Points(np.c_[1 - iron, iron, np.ones(11)], ("Cr", "Fe", "V"))
    # The patterns run from the iron-rich end.
    patterns = np.load(folder / "CrFeVO_data.npy")[::-1]
    spread = Spread(points, np.load(folder / "CrFeVO_q.npy"), patterns, "q_nm^-1")
    amounts = map_spread(spread, MapSettings(model=str(folder))).amounts
    assert len(amounts.names) == 1 and "SnO2" in amounts.substrate[0]
    np.testing.assert_allclose(amounts.cells[:, 0, :3], published[:, :, 1].T, rtol=0.003)
