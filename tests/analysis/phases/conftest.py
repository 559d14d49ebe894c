import numpy as np
import pytest
from phasewatch.analysis import Pattern
from phasewatch.analysis.phases import PhaseFinder, PhaseSettings, simulate_pattern


@pytest.fixture(scope="session")
def finder():
    return PhaseFinder()


@pytest.fixture(scope="session")
def small():
    """A finder of 50 phases, for tests of what a library lacks."""
    return PhaseFinder(PhaseSettings(model="common-powders"))


@pytest.fixture
def measure():
    """Weight fractions to a noisy transmission pattern on a glass background."""
    rng = np.random.default_rng(0)

    def measure(weights, *, q=None, counts=3e4, **options):
        q = np.linspace(0.3, 9, 1100) if q is None else q
        bragg = simulate_pattern(q, weights, wavelength=0.2, **{"fwhm": 0.035} | options)
        y = rng.poisson(counts * (bragg + 0.1 + 0.2 * np.exp(-(((q - 1.6) / 0.5) ** 2))))
        done = frozenset({"polarisation", "solid_angle"})
        return Pattern(q, y.astype(float), np.sqrt(y), 0.2, corrections=done)

    return measure
