import numpy as np
import pytest
from phasewatch.analysis import InputError
from phasewatch.analysis.changes import find_components

X, TIME = np.linspace(1, 10, 400), np.linspace(0, 1, 60)
SHARES = np.column_stack([np.interp(TIME, [0.1, 0.5, 0.9], corners) for corners in np.eye(3)])


def mixed(pure):
    rng = np.random.default_rng(0)
    pure = np.array([curve / np.abs(curve).mean() for curve in pure])
    return (SHARES @ pure + rng.normal(0, 0.01, (60, 400))) * rng.uniform(0.5, 2, (60, 1))


def test_it_recovers_a_reaction_with_an_intermediate_whatever_the_flux():
    curves = mixed([0.2 + np.exp(-(((X - centre) / 0.1) ** 2)) for centre in (3, 5, 7)])
    curves[7], curves[:, :5] = np.nan, np.nan
    found = find_components(curves)
    assert np.isnan(found.shares[7]).all()
    assert np.nanmax(np.abs(found.shares - SHARES)) < 0.03
    assert X[np.nanargmax(found.curves, axis=1)] == pytest.approx([3, 5, 7], abs=0.03)
    assert np.nanmax(found.residual) < 0.02


def test_it_takes_curves_that_swing_about_zero():
    found = find_components(mixed([np.sin(k * X) for k in (5, 7, 11)]), 3)
    assert np.corrcoef(found.curves[1], np.sin(7 * X))[0, 1] > 0.99
    assert np.abs(found.shares - SHARES).max() < 0.1


def test_a_series_that_does_not_change_has_one_component():
    assert len(find_components(mixed([1 + X] * 3)).curves) == 1


@pytest.mark.parametrize(
    ("curves", "count"), [(X, None), ([X], None), ([X, X], 3), (np.zeros((4, 9)), None)]
)
def test_too_little_data_is_refused(curves, count):
    with pytest.raises(InputError):
        find_components(curves, count)
