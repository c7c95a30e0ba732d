"""What must hold for every table."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_iris

from random_tables import CRITERIA, make_tree, random_columns, random_targets

pytestmark = [pytest.mark.kernel, pytest.mark.filterwarnings("ignore:The number of unique classes")]
criteria = st.sampled_from(CRITERIA)
seeds = st.integers(0, 10**6)


def table(seed, criterion, gaps=True):
    rng = np.random.default_rng(seed)
    X = random_columns(rng, rng.integers(5, 400), 4, gaps)
    return rng, X, random_targets(rng, X, criterion)


@given(seeds, criteria)
def test_a_rising_function_of_a_column_keeps_the_partition(seed, criterion):
    _, X, y = table(seed, criterion)
    bent = X**3 * 1e-20 + X * 1e-30
    assert_array_equal(
        make_tree(criterion).fit(bent, y).apply(bent), make_tree(criterion).fit(X, y).apply(X)
    )


@given(seeds, criteria)
def test_row_order_changes_nothing(seed, criterion):
    rng, X, y = table(seed, criterion)
    order = rng.permutation(len(X))
    assert_array_equal(
        make_tree(criterion).fit(X[order], y[order]).apply(X),
        make_tree(criterion).fit(X, y).apply(X),
    )


@given(seeds, criteria)
def test_a_weight_equals_repeated_rows(seed, criterion):
    rng, X, y = table(seed, criterion)
    counts = rng.integers(4, size=len(X))
    counts[0] = 1
    weighted = make_tree(criterion).fit(X, y, counts)
    repeated = make_tree(criterion).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_array_equal(weighted.apply(X), repeated.apply(X))
    assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-9)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error"])
def test_a_leaf_budget_is_spent_alike_in_any_unit_of_weight(criterion):
    rng = np.random.default_rng(0)
    for _ in range(30):
        X, y, weights = rng.integers(6, size=(80, 4)), rng.integers(3, size=80), np.arange(80) % 3
        tree = make_tree(criterion, max_leaf_nodes=20)
        assert_array_equal(tree.fit(X, y, weights * 0.1).apply(X), tree.fit(X, y, weights).apply(X))


@given(seeds, criteria, st.sampled_from(["best", "random"]))
def test_storage_changes_nothing(seed, criterion, splitter):
    rng, X, y = table(seed, criterion)
    X[rng.random(X.shape) < [0.3, 0.8, 0.9, 0.97]] = 0
    forms = [X, np.asfortranarray(X), X[::-1, ::-1].copy()[::-1, ::-1], csr_array(X)]
    leaves = [
        make_tree(criterion, splitter=splitter, max_features=3, random_state=0)
        .fit(form, y)
        .apply(form)
        for form in forms
    ]
    assert_array_equal(leaves[1:], leaves[:-1])


@given(seeds, st.sampled_from([2, 5]), st.sampled_from([0, 1, 8]), st.sampled_from([1, 2]))
def test_rare_words_are_passed_over_only_if_they_cannot_win(seed, n_classes, spread, leaf_rows):
    rng = np.random.default_rng(seed)
    X = rng.integers(-1, 4, (120, 80)) * (rng.random((120, 80)) < 0.04)
    y, weights = rng.integers(n_classes, size=120), 2.0 ** rng.integers(spread + 1, size=120)
    tree = make_tree("gini", min_samples_leaf=leaf_rows)
    assert_array_equal(
        tree.fit(csr_array(X), y, weights).apply(X), tree.fit(X, y, weights).apply(X)
    )


@pytest.mark.parametrize("lightness", [1e-9, 1e-11])
def test_a_rare_word_that_holds_nearly_all_the_weight_can_win(lightness):
    y = np.arange(60) >= 8
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.random(60), np.arange(60) % 6 == 0, ~y])
        weights = rng.uniform(0.5, 1.5, 60) * np.where(y, lightness, 1)
        tree = make_tree("gini", max_depth=1).fit(csr_array(X), y, weights)
        assert tree.tree_.feature[0] == 2


@given(seeds, criteria, st.sampled_from(["best", "random"]), st.sampled_from([None, 9]))
def test_training_rows_reach_the_leaves_that_counted_them(seed, criterion, splitter, max_leaves):
    rng, X, y = table(seed, criterion)
    X[:, :2] = np.floor(np.abs(X[:, :2]) * [3, 100])
    tree = make_tree(
        criterion,
        splitter=splitter,
        max_leaf_nodes=max_leaves,
        min_samples_leaf=rng.integers(1, 4),
        categorical_features=[0, 1],
        random_state=seed,
    ).fit(X, y)
    assert_array_equal(tree.decision_path(X).sum(axis=0).A1, tree.tree_.n_node_samples)
    assert tree.tree_.n_node_samples.min() >= tree.min_samples_leaf
    assert tree.get_n_leaves() <= (max_leaves or len(X))


@given(seeds, criteria, st.sampled_from(["best", "random"]), st.sampled_from([1, -1]))
def test_monotonic_constraints_hold_everywhere(seed, criterion, splitter, direction):
    rng, X, y = table(seed, criterion)
    tree = make_tree(
        criterion, splitter=splitter, monotonic_cst=[direction, 0, 0, 1], random_state=0
    )
    tree.fit(X, y % 2 if hasattr(tree, "predict_proba") else y)
    grid = np.repeat(rng.permuted(X, axis=0)[:5], 60, axis=0)
    grid[:, 0] = np.tile(np.linspace(-3, 3, 60), 5)
    values = tree.predict_proba(grid)[:, -1] if hasattr(tree, "classes_") else tree.predict(grid)
    assert (direction * np.diff(values.reshape(5, 60)) >= 0).all()


def test_ties_go_to_the_first_column_and_the_lowest_threshold():
    X, y = load_iris(return_X_y=True)
    for columns, threshold in ([2, 3], 2.45), ([3, 2], 0.8):
        arrays = make_tree("gini").fit(X[:, columns], y).tree_
        assert (arrays.feature[0], arrays.threshold[0]) == (0, pytest.approx(threshold))
    for size in 1, 200:
        stump = make_tree("gini", max_depth=1)
        stump.fit(np.arange(4 * size)[:, None], np.repeat([0, 1, 1, 0], size))
        assert stump.tree_.threshold[0] == size - 0.5


def test_random_thresholds_are_uniform_in_value():
    X, y = [[0], [1], [2], [100]], [0, 1, 2, 3]
    stumps = (make_tree("gini", splitter="random", max_depth=1, random_state=s) for s in range(200))
    thresholds = np.sort([stump.fit(X, y).tree_.threshold[0] for stump in stumps])
    assert np.abs(thresholds - np.linspace(0, 100, 200)).max() < 12


def test_the_draw_goes_on_until_a_column_varies():
    X = np.zeros((50, 40))
    X[:, 17] = np.arange(50)
    y = np.arange(50) // 5 % 2
    assert make_tree("gini", max_features=1, random_state=0).fit(X, y).score(X, y) == 1
