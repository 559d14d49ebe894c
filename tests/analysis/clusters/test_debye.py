import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phasewatch.analysis import InputError
from phasewatch.analysis.clusters import (
    Cluster,
    debye_intensity,
    form_factor,
    load_bundle,
    reduced_structure_function,
    simulate_scattering,
)

KEGGIN, LINDQVIST = "icsd_281447_0_1.0rscale", "icsd_187250_1_1.1rscale"


def test_scattering_is_that_of_the_plain_double_sum_for_each_metal_atom(intensity_of):
    q = np.geomspace(0.05, 24, 300)
    keggin, lindqvist = (sum(intensity_of(name, q, u=0.004)[:2]) for name in (KEGGIN, LINDQVIST))
    found = simulate_scattering(q, {KEGGIN: 0.25, LINDQVIST: 0.75})
    assert found == pytest.approx(0.25 * keggin / 12 + 0.75 * lindqvist / 6, rel=0.01)


@pytest.mark.filterwarnings("ignore:open_text is deprecated")
@pytest.mark.parametrize("probe", ["xray", "neutron"])
def test_f_of_q_agrees_with_debyecalculator(probe):
    import debyecalculator as peer

    cluster = load_bundle().cluster(KEGGIN)
    calculator = peer.DebyeCalculator(0.05, 20, 0.05, biso=0.4, device="cpu", radiation_type=probe)
    theirs = calculator.fq((list(cluster.elements), cluster.xyz))[1]
    ours = reduced_structure_function(cluster, 0.05, len(theirs) + 1, 0.4 / (8 * np.pi**2), probe)[
        1:
    ]
    assert np.corrcoef(ours, theirs)[0, 1] > 0.9999


@given(st.integers(0, 2**32 - 1), st.sampled_from(["xray", "neutron", "electron"]))
def test_a_cluster_scatters_alike_however_it_is_turned_or_listed(seed, probe):
    rng, q = np.random.default_rng(seed), np.linspace(0, 20, 50)
    elements, xyz = rng.choice(["W", "O", "C", "V"], 9), rng.uniform(-4, 4, (9, 3))
    order, turn = rng.permutation(9), np.linalg.qr(rng.normal(size=(3, 3)))[0]
    first = debye_intensity(Cluster("a", tuple(elements), xyz), q, probe=probe)
    second = debye_intensity(
        Cluster("b", tuple(elements[order]), xyz[order] @ turn + 5), q, probe=probe
    )
    assert first == pytest.approx(second, rel=1e-3, abs=1e-4 * first[0])
    forward = sum(form_factor(symbol, q[:1], probe)[0] for symbol in elements)
    assert first[0] == pytest.approx(forward**2, rel=1e-2)


def test_scattering_powers_are_those_that_the_paper_quotes():
    zero = np.zeros(1)
    for probe, powers in {"xray": (74, 8), "neutron": (4.9, 5.8), "electron": (12.5, 2.0)}.items():
        assert [form_factor(e, zero, probe)[0] for e in "WO"] == pytest.approx(powers, rel=0.01)


@pytest.mark.parametrize("symbol", ["H", "N", "O", "Cl", "V", "Nb", "Mo", "W", "Bi"])
def test_form_factors_keep_falling_past_the_range_of_their_tables(symbol):
    f = form_factor(symbol, np.linspace(20, 45, 200))
    assert (f > 0).all()
    assert (np.diff(f) < 0).all()


def test_an_unknown_name_says_where_the_names_are():
    with pytest.raises(InputError, match=r"no cluster named 'keggin'.*bundle.json"):
        simulate_scattering(np.ones(3), {"keggin": 1})
