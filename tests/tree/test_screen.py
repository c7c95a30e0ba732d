"""Whole weights take the integer screen, and scaled into fractions the plain float64 search."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from bitgrove.tree import DecisionTreeClassifier, DecisionTreeRegressor

pytestmark = pytest.mark.kernel


def mixed_columns(rng, n_rows, n_columns):
    """From two values to all distinct, every other column with one value in most rows."""
    X = np.floor(rng.random((n_rows, n_columns)) * rng.choice([2, 9, 17, 18, 300, 1e6], n_columns))
    X[:, ::2] *= rng.random(X[:, ::2].shape) < 0.3
    return X


def assert_screen_changes_nothing(model, X, y, weights):
    screened = model.fit(X, y, sample_weight=weights).tree_
    plain = model.fit(X, y, sample_weight=weights / 2**12).tree_
    for name in "feature", "threshold", "n_node_samples":
        assert_array_equal(getattr(screened, name), getattr(plain, name))
    assert_allclose(screened.value, plain.value)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**30),
    n_rows=st.sampled_from([3, 40, 80, 81, 300, 2500]),
    n_columns=st.sampled_from([1, 3, 5, 9]),
    n_classes=st.sampled_from([0, 0, 2, 2, 3, 20]),
    heaviest=st.sampled_from([1, 4, 50, 4000]),
    signal=st.sampled_from([0, 3]),
    limits=st.sampled_from(
        [{}, {"max_features": 0.5}, {"min_samples_leaf": 4}, {"min_weight_fraction_leaf": 0.02}]
    ),
)
def test_same_tree(seed, n_rows, n_columns, n_classes, heaviest, signal, limits):
    rng = np.random.default_rng(seed)
    X = mixed_columns(rng, n_rows, n_columns)
    y = rng.normal(size=n_rows) + signal * X[:, -1] / (X[:, -1].max() + 1)
    make = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    if n_classes:
        y = y.argsort().argsort() * min(n_classes, n_rows // 2 + 1) // n_rows
    weights = rng.integers(1, heaviest + 1, n_rows)
    assert_screen_changes_nothing(make(random_state=0, **limits), X, y, weights)


@pytest.mark.parametrize(
    "distort",
    [np.round, lambda y: y + 1e15, lambda y: y * 1e-20, lambda y: np.exp(20 * y)],
    ids=["ties", "offset", "tiny", "outliers"],
)
def test_same_tree_where_rounding_hides_the_targets(distort):
    rng = np.random.default_rng(0)
    X, y = mixed_columns(rng, 1000, 6), distort(rng.normal(size=1000))
    assert_screen_changes_nothing(DecisionTreeRegressor(), X, y, np.ones(1000))


@pytest.mark.parametrize("share", [1e-4, 0.01, 0.5, 0.999])
@pytest.mark.parametrize("heaviest", [1, 1000])
def test_same_tree_in_a_large_node_of_two_classes(share, heaviest):
    rng = np.random.default_rng(0)
    X, y = mixed_columns(rng, 30_000, 6), rng.random(30_000) < share
    X[:, 1] = rng.random(30_000)
    weights = rng.integers(1, heaviest + 1, 30_000)
    assert_screen_changes_nothing(DecisionTreeClassifier(max_depth=12), X, y, weights)


@pytest.mark.parametrize("make", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_more_tying_columns_than_the_screen_keeps(make):
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(1500, 2)), 150)
    assert_screen_changes_nothing(make(), X, rng.integers(2, size=1500), np.ones(1500))


def test_same_surrogates():
    rng = np.random.default_rng(0)
    X = mixed_columns(rng, 2000, 8)
    X[:, 1:] += X[:, :1] * rng.integers(2, size=7)
    y = X.sum(axis=1) * rng.random(2000) > 100
    model = DecisionTreeClassifier(missing_strategy="surrogate")
    screened, plain = (model.fit(X, y, np.full(2000, w))._trees[0] for w in (1, 0.25))
    assert len(plain.surrogates) > 100
    assert screened.surrogates.tobytes() == plain.surrogates.tobytes()


@pytest.mark.parametrize("n_classes", [17, 256, 257, 1500])
def test_best_cut_among_many_classes(n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(3000) % n_classes
    X = rng.normal(size=(3000, 3)) + np.outer(y, [0, 1, 2]) / n_classes
    costs = []
    for column in X.T:
        left = np.eye(n_classes, dtype=int)[y[column.argsort()]].cumsum(axis=0)
        sides = left[:-1], left[-1] - left[:-1]
        costs.append(sum(side.sum(1) - (side**2).sum(1) / side.sum(1) for side in sides).min())
    tree = DecisionTreeClassifier(max_depth=1).fit(X, y).tree_
    assert tree.impurity[1:] @ tree.n_node_samples[1:] == pytest.approx(min(costs), rel=1e-12)


@pytest.mark.parametrize("make", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_random_cuts_of_sparse_columns_are_those_of_dense_ones(make):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 12)) * (rng.random((600, 12)) < 0.15)
    y = rng.integers(3, size=600)
    dense, stored = (
        make(splitter="random", random_state=0).fit(rows, y).tree_
        for rows in (X, sparse.csr_array(X))
    )
    assert_array_equal(dense.feature, stored.feature)
    assert_array_equal(dense.threshold, stored.threshold)
