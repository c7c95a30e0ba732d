"""The kernels that cut a column into intervals, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bitgrove._core.tree import intervals


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "?"])
@pytest.mark.parametrize("n_cuts", [0, 1, 2, 7, 255])
def test_values_are_placed_as_a_binary_search_places_them(dtype, n_cuts):
    rng = np.random.default_rng(n_cuts)
    values = rng.integers(-9, 9, (200, 3)).astype(dtype)[::-1, 1]
    cuts = np.sort(rng.integers(-20, 20, n_cuts)) / 2
    assert_array_equal(intervals.number_intervals(values, cuts), np.searchsorted(cuts, values))


def test_gaps_stay_gaps():
    values = np.array([np.nan, -np.inf, np.inf])
    assert_array_equal(intervals.number_intervals(values, np.zeros(1)), [np.nan, 0, 1])


def test_few_values_are_those_of_rows_that_count():
    values, weights = np.array([3, np.nan, -0.0, 7, 0, 3, -np.inf]), np.arange(7.0) - 3
    assert_array_equal(intervals.list_few_values(values, abs(weights)), [-np.inf, 0, 3])
    assert len(intervals.list_few_values(np.arange(99) % 8, np.ones(99))) == 8
    assert intervals.list_few_values(np.arange(99) % 9, np.ones(99)) is None


@pytest.mark.parametrize("rounded_up", [False, True])
def test_midpoints_part_any_neighbours(rounded_up):
    huge = np.finfo(float).max
    values = np.array([-np.inf, -huge, -1, 0, 5e-324, 1, np.nextafter(1, 2), 1e308, huge, np.inf])
    found = intervals.find_midpoints(values[:-1], values[1:], rounded_up)
    assert ((values[:-1] <= found) & (found < values[1:])).all()
    assert found[2] == pytest.approx(-0.5)
