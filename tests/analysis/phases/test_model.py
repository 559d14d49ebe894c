import dataclasses

import numpy as np
import pytest
from phasewatch.analysis import Pattern
from phasewatch.analysis.phases import Optics, load_library, simulate_pattern
from phasewatch.analysis.phases.crystal._reflections import reflections_of
from phasewatch.analysis.phases.model import _kernels as k
from phasewatch.analysis.phases.model._catalogue import Catalogue, Phase

LIBRARY = load_library("common-powders")
COPPER = Optics.of(Pattern(np.ones(1), np.ones(1), wavelength=1.5406, geometry="reflection"))


def structure(name):
    return LIBRARY.classes[LIBRARY.index(name)][0]


# 2θ and relative intensity for Cu Kα1, from pymatgen's XRDCalculator, without thermal motion.
PYMATGEN = {
    "ZnO": [(31.771, 46.2), (34.419, 28.5), (36.255, 100.0), (56.6, 31.3), (62.856, 32.7)],
    "Al2O3": [(25.57, 59.8), (35.144, 93.8), (43.343, 98.5), (57.488, 100.0), (68.188, 62.9)],
    "Li2CO3": [(21.348, 71.2), (30.581, 76.0), (31.793, 100.0), (34.1, 28.4), (36.965, 39.3)],
}


@pytest.mark.parametrize("name", PYMATGEN)
def test_peaks_agree_with_pymatgen(name):
    still = dataclasses.replace(structure(name), b=0 * structure(name).b)
    found = reflections_of(still, 5.0, None)
    theta = np.arcsin(found.q * 1.54056 / (4 * np.pi))
    # An area on a Q axis becomes one on a 2θ axis.
    areas = found.area * COPPER.factor(found.q) / np.cos(theta)
    angles, intensities = np.transpose(PYMATGEN[name])
    ours = (abs(np.degrees(2 * theta) - angles[:, None]) < 0.002) @ areas
    np.testing.assert_allclose(100 * ours / ours.max(), intensities, atol=2.5)


def test_iron_scatters_less_just_above_its_absorption_edge():
    plain, copper = (reflections_of(structure("Fe_bcc"), 4, w).area[0] for w in (None, 1.5406))
    # The tabulated values are f0(110) = 18.4, f′ = -1.13 and f″ = 3.20.
    assert copper / plain == pytest.approx(((18.4 - 1.13) ** 2 + 3.2**2) / 18.4**2, abs=0.005)


def test_a_simulated_peak_has_the_place_width_and_area_asked_for():
    q = np.linspace(1, 3.3, 20_000)
    y = simulate_pattern(q, {"Ni": 0.5}, fwhm=0.01, strain=0.01)
    assert q[y.argmax()] == pytest.approx(2 * np.pi * 3**0.5 / (3.5239 * 1.01), abs=2e-4)
    assert np.ptp(q[y > y.max() / 2]) == pytest.approx(0.01, rel=0.03)
    area = reflections_of(structure("Ni"), 4, None).area[0]
    assert np.trapezoid(y, q) == pytest.approx(0.5 * area, rel=0.01)


def test_every_derivative_agrees_with_a_finite_difference():
    entry = Catalogue(LIBRARY, COPPER, (1, 4)).get(Phase(LIBRARY.index("Li2MnO3")))
    q, theta = np.linspace(1, 4, 3000, dtype=np.float32), np.zeros(k.PARAMETERS)
    theta[[k.AMOUNT, k.INSTRUMENT_WIDTH, k.INSTRUMENT_ETA, k.AXIAL]] = 1, -3.5, 0.3, 0.1
    jacobian = np.zeros((k.PARAMETERS, len(q)), np.float32)
    drawing = (q, k._index_table(q), entry.table, 0, entry.table.shape[1], theta, 0.0, 1e-9)
    k._add_phase(*drawing, 0 * q, np.arange(k.PARAMETERS), jacobian)
    for row in np.flatnonzero(entry.table[: k.PARAMETERS].any(axis=1)):
        step = np.eye(k.PARAMETERS)[row] * (1e-4 if k.KINDS[row] in (k.SHIFT, k.STRAIN) else 0.01)
        above, below = k.render(q, entry.table, np.array([theta + step, theta - step]), 0.0, 1e-9)
        numeric = (above - below) / (2 * step[row])
        assert np.linalg.norm(jacobian[row] - numeric) < 0.05 * np.linalg.norm(numeric), row


@pytest.mark.parametrize(
    ("name", "free"), [("Ni", 0), ("ZnO", 1), ("V2O5", 2), ("ZrO2", 3), ("Nb2O5_mp-680944", 5)]
)
def test_a_cell_distorts_only_as_its_symmetry_allows(name, free):
    peaks = Catalogue(LIBRARY, COPPER, (1, 5)).get(Phase(LIBRARY.index(name))).peaks
    assert len(peaks.harmonics.tensors) == free
    theta = np.zeros(k.PARAMETERS)
    theta[k.EXPANSION : k.DISTORTION + free] = np.linspace(0.01, -0.006, free + 1)
    strained = dataclasses.replace(peaks.structure, cell=peaks.cell(theta))
    q = 2 * np.pi * np.linalg.norm(peaks.hkl @ np.linalg.inv(strained.axes), axis=1)
    np.testing.assert_allclose(q, peaks.profile(theta)[0], 3e-5)


def test_a_correction_already_made_is_not_made_again():
    q = np.array([4 * np.pi * np.sin(np.radians(30))])  # 2θ = 60° at 1 Å

    def factor(*done, absorption=None, geometry="transmission"):
        pattern = Pattern(q, q, wavelength=1.0, geometry=geometry, corrections=frozenset(done))
        return Optics.of(pattern, absorption).factor(q)[0]

    assert factor() == pytest.approx(0.625)
    assert factor("dark", "polarisation") == pytest.approx(0.125)
    assert factor("polarisation", "solid_angle") == 1
    assert factor("polarisation", "solid_angle", absorption=1) == pytest.approx(1 - np.exp(-1))
    assert factor(absorption=0.25, geometry="reflection") == pytest.approx(0.625 * (1 - 1 / np.e))
