import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropyield_cli.exposure import kernels
from tests.exposure import reference

EDGES = range(-5, 46)
celsius = st.floats(-50, 55, width=32)


def one_day(tmin, tmax, thresholds):
    """Degree days and hours in the bins."""
    sums = np.zeros((3 + len(thresholds) + len(EDGES) + 1, 1, 1), np.float32)
    weather = np.float32([[[tmin]], [[tmax]]])
    entries, sides = (np.ones(1, np.float32), np.arange(2)), np.ones(len(thresholds), np.float32)
    kernels.add_heat(*weather, *entries, np.float32(thresholds), sides, -5, sums, kernels.new_scratch())
    return sums[3 : 3 + len(thresholds)].ravel(), 24 * sums[3 + len(thresholds) :].ravel()


def test_the_afternoon_counts_though_the_mean_is_below_the_threshold():
    (above_10, above_29), hours = one_day(20, 34, [10, 29])
    assert above_29 == pytest.approx(1.319749, abs=1e-5)
    assert above_10 - above_29 == pytest.approx(15.680251, abs=1e-5)
    assert hours[EDGES.index(29) + 1 :].sum() == pytest.approx(9.786, abs=1e-3)
    assert hours.sum() == pytest.approx(24)


def test_a_flat_day_on_the_threshold():
    degree_days, hours = one_day(29, 29, [10, 29])
    assert degree_days.tolist() == [19, 0]
    assert hours[EDGES.index(29) + 1] == 24


@given(celsius, celsius, celsius)
def test_any_day_agrees_with_float64(first, second, threshold):
    low, high = np.float64(sorted([first, second]))
    degree_days, hours = one_day(first, second, [threshold])
    assert degree_days[0] == pytest.approx(reference.degree_days(low, high, threshold), abs=5e-5)
    if high - low > 1e-3:
        assert hours == pytest.approx(reference.hours_in_bins(low, high, EDGES), abs=3e-4)
    assert hours.sum() == pytest.approx(24, abs=1e-4)


def test_the_reference_agrees_with_sampling_the_wave_and_with_fao_example_8():
    wave = 27 + 7 * np.sin(np.linspace(0, 2 * np.pi, 100_000, endpoint=False))
    assert reference.degree_days(np.float64(20), 34, 29) == pytest.approx(np.maximum(wave - 29, 0).mean())
    assert reference.radiation(246, -20) == pytest.approx(32.2, abs=0.05)


@given(st.lists(st.tuples(celsius, st.sampled_from([0, 1, 9.5, np.nan])), min_size=2, max_size=40))
def test_a_region_s_bins_are_the_sum_of_its_cells(days):
    tmin, tmax = np.float32([(low, low + spread) for low, spread in days]).T.copy()
    sums, none = np.zeros((3 + len(EDGES) + 1, 1, 1), np.float32), np.empty(0, np.float32)
    entries = np.ones(len(days), np.float32), np.array([0, len(days)])
    kernels.add_heat(tmin[None], tmax[None], *entries, none, none, -5, sums, kernels.new_scratch())
    each = [one_day(low, high, [])[1] for low, high in zip(tmin, tmax, strict=True)]
    assert 24 * sums[3:].ravel() == pytest.approx(np.sum(each, axis=0), abs=1e-3)
    assert sums[3:].min() >= 0
