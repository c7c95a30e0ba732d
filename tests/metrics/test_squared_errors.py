import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from bitgrove.cluster import KMeans
from bitgrove.metrics import sum_of_squared_errors


@given(st.integers(0, 1000), st.sampled_from([np.array, sparse.csr_array, pd.DataFrame]))
def test_weights_are_repeated_rows(seed, form):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 4)) * (rng.random((30, 4)) < 0.6)
    labels, weights = 3 * rng.integers(-1, 6, 30), rng.integers(0, 4, 30)
    rows, groups = X.repeat(weights, axis=0), labels.repeat(weights)
    expected = sum(rows[groups == c].var(axis=0).sum() * (groups == c).sum() for c in set(groups))
    assert sum_of_squared_errors(form(X), labels, sample_weight=weights) == pytest.approx(expected)
    assert sum_of_squared_errors(form(rows), groups.astype(str)) == pytest.approx(expected)


def test_is_the_inertia_of_kmeans():
    X = np.random.default_rng(0).normal(size=(20_000, 5))
    model = KMeans(3, tol=0, max_iter=1000, random_state=0).fit(X)
    assert sum_of_squared_errors(X, model.labels_) == pytest.approx(model.inertia_)


def test_far_from_the_origin():
    rng = np.random.default_rng(0)
    X, labels = rng.integers(0, 8, (5000, 2)).astype(float), rng.integers(0, 3, 5000)
    assert sum_of_squared_errors(X + 1e13, labels) == pytest.approx(
        sum_of_squared_errors(X, labels)
    )


def test_a_sum_beyond_float64_is_infinite():
    rows = np.random.default_rng(0).normal(size=(50, 2)) * 1e200
    assert sum_of_squared_errors(rows, np.arange(50) % 3) == np.inf


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_light_outlier_costs_no_digits(dtype):
    X = np.random.default_rng(0).normal(size=(200, 19)).astype(dtype)
    X[-1], weights = 1e9, np.append(np.ones(199), 1e-20)
    errors = X - np.average(X, axis=0, weights=weights)
    expected = weights @ np.square(errors).sum(axis=1)
    found = sum_of_squared_errors(X, np.zeros(200), sample_weight=weights)
    assert found == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("weights", [None, [1, 1, 1, 0], [1, 1, 1, 1e-300]])
@pytest.mark.parametrize("labels", [[0, 0, 1, 1], [0, 0, 0, 1]])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_named(form, weights, labels, value):
    X = form([[0, 1], [2, 0], [3, 4], [5, value]])
    with pytest.raises(ValueError, match=r"in row 3, but sum_of_squared_errors needs finite"):
        sum_of_squared_errors(X, labels, sample_weight=weights)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("column", "labels", "expected"),
    [
        ([1e200, 1, 3], [0, 1, 1], 2),
        ([1e200, 1e200], [0, 0], 0),
        ([1e200, 0], [0, 0], np.inf),
        ([1.5e308, 1.5e308, 1, 3], [0, 0, 1, 1], 2),
        ([1.5e308, -1.5e308, 0], [0, 0, 0], np.inf),
    ],
)
def test_values_whose_squares_overflow(form, column, labels, expected):
    assert sum_of_squared_errors(form(np.c_[column]), labels) == expected
