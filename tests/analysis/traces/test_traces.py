import numpy as np
import pytest
from phasewatch.analysis import PDF, Analyser, AnalysisSettings, InputError, Result, Series
from phasewatch.analysis.traces import TraceSettings, measure_peak, order_length
from pydantic import ValidationError

R = np.arange(6001) / 100


def peak(centre, area):
    return area * np.exp(-0.5 * ((R - centre) / 0.1) ** 2) / (0.1 * np.sqrt(2 * np.pi))


def hiss(seed):
    q = np.linspace(0.7, 20, 400)
    g = (np.random.default_rng(seed).normal(size=len(q)) * q) @ np.sin(np.outer(q, R))
    return g / g.std()


def ordered(size):
    x = np.minimum(R / size, 1)
    return sum(np.sin(q * R) for q in (2.0, 3.3, 3.9, 5.1, 6.4)) * (1 - 1.5 * x + 0.5 * x**3)


def test_a_peak_is_measured_above_a_sloping_baseline():
    assert measure_peak(PDF(R, peak(3.42, 2) - 0.8 * R), 3, 3.9) == pytest.approx((3.42, 2), 1e-3)


def test_a_range_outside_the_data_or_upside_down_says_why():
    with pytest.raises(InputError, match="too few points"):
        measure_peak(PDF(R, R), 70, 80)
    with pytest.raises(ValidationError, match="lower end first"):
        TraceSettings(peak=(4, 3))


@pytest.mark.parametrize("size", [12, 25, 45])
def test_order_ends_near_the_diameter(size):
    assert 0.75 * size < order_length(PDF(R, ordered(size) + 0.02 * hiss(0), qmax=20)) < 1.1 * size


def test_noise_has_no_order_and_a_bulk_crystal_has_it_throughout():
    assert all(np.isnan(order_length(PDF(R, hiss(seed), qmax=20))) for seed in range(5))
    assert order_length(PDF(R, ordered(1e4) + 0.02 * hiss(0), qmax=20)) > 59


def test_the_step_follows_the_first_frames_tallest_peak_even_when_another_outgrows_it():
    curves = [peak(3.4 + 0.02 * n, 2 - 0.5 * n) + peak(2, 1 + n) for n in range(3)]
    follow = Series(Analyser(), AnalysisSettings(traces={}))
    results = follow([Result(n, pdf=PDF(R, g - 0.1 * np.sin(R))) for n, g in enumerate(curves)])
    positions = [result.value("trace_position") for result in results]
    assert positions == pytest.approx([3.4, 3.42, 3.44], abs=0.005)
    assert [result.value("trace_area") for result in results] == pytest.approx([2, 1.5, 1], 0.05)
