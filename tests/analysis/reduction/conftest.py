import numpy as np
import pytest
from phasewatch.analysis.reduction import load_geometry

SHAPE = (300, 283)


@pytest.fixture
def record():
    return {
        "dist": 0.1,
        "poni1": 0.055,
        "poni2": 0.06,
        "rot1": 0.02,
        "rot2": -0.01,
        "pixel1": 4e-4,
        "pixel2": 4e-4,
        "wavelength": 4e-11,
    }


@pytest.fixture
def ai(record):
    return load_geometry(record)


@pytest.fixture
def q_map(record):
    return load_geometry(record).center_array(SHAPE, "q_A^-1")


@pytest.fixture
def chi_map(record):
    return load_geometry(record).center_array(SHAPE, "chi_deg")


@pytest.fixture
def rings(q_map):
    """Nickel's rings, 1 high."""
    positions = 2 * np.pi / 3.5239 * np.sqrt([3, 4, 8, 11, 12, 16, 19, 20])
    return np.exp(-0.5 * ((q_map[..., None] - positions) / 0.06) ** 2).sum(axis=-1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def frame(rings, rng):
    return rng.poisson(100 + 3000 * rings).astype(np.uint16)
