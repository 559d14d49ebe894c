import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phasewatch import simulators as sim


@given(st.floats(80, 1500))
def test_the_standard_keeps_its_mass_while_the_powder_loses_gas(temperature):
    powder = sim.ReactingPowder(sim.TemperatureController(start=temperature))
    assert powder.masses()["Si"] == pytest.approx(0.1)
    assert 0.1 - 1e-3 <= powder.truth()["Si"] <= 0.14
    assert sum(powder.truth().values()) == pytest.approx(1)


def test_rings_move_inward_as_the_cell_expands():
    furnace, q = sim.TemperatureController(), np.linspace(1.9, 2.1, 4001)
    powder = sim.ReactingPowder(furnace, {0: {"Si": 1}})
    cold = q[powder(q).argmax()]
    furnace.move(1300)
    assert cold == pytest.approx(2 * np.pi * 3**0.5 / 5.431, abs=1e-3)
    assert cold / q[powder(q).argmax()] == pytest.approx(1.012, abs=2e-4)


def test_a_solution_is_its_solvent_plus_its_clusters_in_their_shares():
    furnace, q = sim.TemperatureController(), np.linspace(0.5, 20, 200)
    solution = sim.ChangingSolution(furnace)
    water = sim.ChangingSolution(furnace, concentration=0)(q)
    solute = []
    for temperature in (200, 370, 540):
        furnace.move(temperature)
        solute.append(solution(q) - water)
    assert np.abs(solute[0] / solute[2] - 1).max() > 0.1
    np.testing.assert_allclose(solute[1], (solute[0] + solute[2]) / 2, rtol=1e-6)
