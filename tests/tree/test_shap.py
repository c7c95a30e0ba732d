"""SHAP values against the definition, summed over every subset of the columns."""

import math
import pickle
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

from bitgrove.ensemble import RandomForestClassifier, RandomForestRegressor
from bitgrove.tree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    _attribution,
)
from bitgrove.tree._nodes import Kind
from bitgrove.tree._wide import prediction_source
from mixed_tables import mixed_table
from split_oracle import right_levels

pytestmark = [pytest.mark.kernel, pytest.mark.filterwarnings("ignore:.*(unseen|not seen)")]

MODELS = {
    "classifier": lambda: DecisionTreeClassifier(random_state=0, category_guard=False),
    "regressor": lambda: DecisionTreeRegressor(random_state=0, category_guard=False),
    "surrogates": lambda: DecisionTreeClassifier(missing_strategy="surrogate", random_state=0),
    "pruned": lambda: DecisionTreeRegressor(ccp_alpha=0.01, random_state=0),
    "id3": ID3Classifier,
    "c45": C45Classifier,
    "c45 unpruned": lambda: C45Classifier(pruning=None, min_cases=1),
    "forest": lambda: RandomForestClassifier(3, random_state=0),
    "regression forest": lambda: RandomForestRegressor(3, max_features=2, random_state=0),
}


def predicted(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def surrogate_side(tree, node, row):
    for split in tree.surrogates[tree.surrogate_starts[node] : tree.surrogate_starts[node + 1]]:
        value, test = row[split["rule"] >> 4], np.array([split["test"]])
        if np.isnan(value):
            continue
        if split["rule"] >> 1 & 7 == Kind.THRESHOLD:
            return int(value > test.view(float)[0]) ^ split["first_child"]
        start, size = test.view(np.uint32)
        sides = {entry >> 1: entry & 1 for entry in tree.levels[start : start + size].tolist()}
        if value in sides:
            return sides[value]
    return None


def child_taken(tree, node, row):
    """None if the row goes down every branch."""
    value, first = row[tree.columns[node]], tree.first_children[node]
    if np.isnan(value):
        if len(tree.surrogates) and (side := surrogate_side(tree, node, row)) is not None:
            return first + side
        return None if tree.spreads_missing else tree.missing_children[node]
    if tree.kinds[node] == Kind.THRESHOLD:
        return first + (value > tree.thresholds[node])
    if tree.kinds[node] != Kind.BRANCHES:
        return first + (value in right_levels(tree, node))
    start, size = tree.pairs[node]
    listed = tree.levels[start + 2 : start + 2 + tree.levels[start + 1]].tolist()
    if listed:
        return first + [*listed, value].index(value)
    return first + int(value) if value < size else tree.missing_children[node]


def expectations(tree, values, row, subsets, node=0):
    """For each subset of known columns, the prediction with the others averaged out."""
    if tree.is_leaf[node]:
        return np.tile(values[node], (len(subsets), 1))
    taken, known, total = child_taken(tree, node, row), subsets[:, tree.columns[node]], 0
    for child in tree.first_children[node] + np.arange(tree.n_children[node]):
        share = tree.weights[child] / tree.weights[node]
        shares = np.where(known & (taken is not None), child == taken, share)
        total += shares[:, None] * expectations(tree, values, row, subsets, child)
    return total


def brute_force(model, X, vote=False):
    source = prediction_source(model._read(X), model._cuts)
    rows = np.column_stack(source) if isinstance(source, list) else source
    n, width = rows.shape[1], model._width
    subsets = np.array(list(product([False, True], repeat=n)))
    result = np.zeros((len(rows), n, width))
    for tree, (i, row) in product(model._trees, enumerate(rows.astype(float))):
        values = tree.all_values(width)
        values = np.eye(width)[values.argmax(axis=1)] if vote else values
        worth = expectations(tree, values, row, subsets) / len(model._trees)
        for j in range(n):
            weights = [1 / n / math.comb(n - 1, size) for size in subsets[~subsets[:, j]].sum(1)]
            result[i, j] += weights @ (worth[subsets[:, j]] - worth[~subsets[:, j]])
    return result


def assert_adds_up(model, X, tolerance=1e-13):
    total = model.shap_values(X).sum(axis=1) + model.expected_value_
    np.testing.assert_allclose(total, predicted(model, X), rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=10)
@given(seed=st.integers(0, 2**31), n_columns=st.integers(1, 7), n_classes=st.integers(1, 5))
def test_values_are_shapley_values(name, seed, n_columns, n_classes):
    rng = np.random.default_rng(seed)
    X, signal = mixed_table(rng, 140, gaps=0.3)
    X = X[rng.permutation(X.columns)[:n_columns]]
    model = MODELS[name]()
    y = signal // 0.5 % n_classes if is_classifier(model) else signal
    model.fit(X[:90], y[:90], sample_weight=rng.choice([0, 1, 2.5], 90))
    values = model.shap_values(X[-3:])
    np.testing.assert_allclose(
        values, brute_force(model, X[-3:]).reshape(values.shape), rtol=0, atol=1e-13
    )
    assert_adds_up(model, X)


@pytest.mark.parametrize("model", [ID3Classifier(), C45Classifier(pruning=None)])
def test_a_row_that_ends_in_an_empty_leaf(model):
    X = np.array([list(row) for row in ["ax", "ay", "bx", "by", "bz", "cz", "cx"] * 4], object)
    model.fit(X, [0, 1, 2, 2, 2, 3, 3] * 4)
    row = np.array([["a", "z"]], object)
    assert model._trees[0].weights[model.apply(row)[0]] == 0
    np.testing.assert_allclose(model.shap_values(row), brute_force(model, row), atol=1e-14)
    assert_adds_up(model, row)


def test_a_spread_value_gets_no_credit():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    tree = C45Classifier().fit(X, X.sum(axis=1) > 0)
    X[:, 1] = np.nan
    values = tree.shap_values(X)
    assert not values[:, 1].any()
    assert values[:, 0].all()


@pytest.mark.parametrize("n_classes", [2, 4])
def test_hard_voting_explains_the_share_of_votes(n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 4)), rng.integers(n_classes, size=(80, 2))
    forest = RandomForestClassifier(5, min_samples_leaf=4, voting="hard", random_state=0)
    forest.fit(X, y[:, 0])
    np.testing.assert_allclose(
        forest.shap_values(X[:3]), brute_force(forest, X[:3], vote=True), atol=1e-14
    )
    assert_adds_up(forest, X)
    forest.fit(X, y)
    for output, values in enumerate(forest.shap_values(X)):
        votes = [tree.predict(X)[:, output] for tree in forest.estimators_]
        total = values.sum(axis=1) + forest.expected_value_[output]
        np.testing.assert_allclose(total, np.eye(n_classes)[votes].mean(axis=0), atol=1e-14)


def test_shapes_follow_the_predictions():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 4)), rng.integers([3, 2, 1], size=(60, 3))
    single = DecisionTreeRegressor().fit(X, y[:, 0])
    assert single.shap_values(X).shape == (60, 4)
    assert isinstance(single.expected_value_, float)
    assert single.expected_value_ == pytest.approx(y[:, 0].mean())
    several = RandomForestRegressor(3).fit(X, y)
    np.testing.assert_allclose(several.shap_values(X[:2]), brute_force(several, X[:2]), atol=1e-14)
    assert_adds_up(several, X)
    classifier = RandomForestClassifier(3).fit(X, y)
    parts = classifier.shap_values(X[:2])
    assert [part.shape for part in parts] == [(2, 4, 3), (2, 4, 2), (2, 4, 1)]
    np.testing.assert_allclose(np.dstack(parts), brute_force(classifier, X[:2]), atol=1e-14)


@pytest.mark.parametrize("n", [60, 400])
def test_paths_through_many_columns_get_enough_points(n, monkeypatch):
    X, y = np.eye(n + 1, n), np.arange(n + 1) == n
    weights = np.append(1.02 ** np.arange(n), 1)
    tree = DecisionTreeRegressor().fit(X, y, weights)
    assert tree.get_depth() == n
    X = np.vstack([X[-8:], np.random.default_rng(0).random((8, n)) < 2 / n])
    assert_adds_up(tree, X)
    values = tree.shap_values(X)
    points, weights = np.polynomial.legendre.leggauss(n)
    monkeypatch.setattr(_attribution, "_quadrature", lambda _: ((points + 1) / 2, weights / 2))
    np.testing.assert_allclose(values, tree.shap_values(X), rtol=0, atol=1e-12)


def test_values_add_up_in_deep_trees():
    rng = np.random.default_rng(0)
    X = sparse.random(1500, 200, density=0.02, random_state=0, format="csr")
    forest = RandomForestClassifier(3, random_state=0).fit(X, rng.integers(26, size=1500))
    assert min(tree.get_depth() for tree in forest) > 50
    assert_adds_up(forest, X[:40])
    x = np.arange(3000.0)[:, None]
    chain = DecisionTreeClassifier().fit(x, np.arange(3000) % 2)
    assert chain.get_depth() > 2000
    assert_adds_up(chain, x[::50], 1e-12)


def test_bits_depend_on_neither_threads_nor_batch_nor_container(monkeypatch):
    monkeypatch.setattr(_attribution, "_NODES_PER_BATCH", 1000)
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(700, 6)) * (rng.random((700, 6)) < 0.6)).astype(np.float32)
    forest = RandomForestRegressor(7, n_jobs=1, random_state=0).fit(X, X.prod(axis=1) + X[:, 0])
    state, names = pickle.dumps(forest), set(vars(forest))
    values = forest.shap_values(X)
    assert (pickle.dumps(forest), set(vars(forest))) == (state, names)
    assert_adds_up(forest, X)
    np.testing.assert_array_equal(forest.shap_values(X[45:46]), values[45:46])
    forest.set_params(n_jobs=3)
    for same in (X, np.asfortranarray(X), sparse.csc_array(X), sparse.coo_matrix(X)):
        np.testing.assert_array_equal(forest.shap_values(same), values)


def test_agrees_with_the_shap_package():
    shap = pytest.importorskip("shap")
    from sklearn.tree import DecisionTreeRegressor as Peer

    rng = np.random.default_rng(0)
    X = rng.integers(1000, size=(2000, 12)).astype(float)
    y = np.sin(X / 200).sum(axis=1) + rng.normal(size=2000)
    ours, theirs = (kind(min_samples_leaf=20).fit(X, y) for kind in (DecisionTreeRegressor, Peer))
    expected = shap.TreeExplainer(theirs).shap_values(X[:50])
    np.testing.assert_allclose(ours.shap_values(X[:50]), expected, atol=1e-12)


def test_bad_input_is_refused():
    with pytest.raises(NotFittedError):
        RandomForestRegressor().shap_values([[0]])
    assert not hasattr(RandomForestRegressor(), "expected_value_")
    tree = DecisionTreeClassifier().fit(sparse.eye(4, 10**6, format="csr"), [0, 1, 2, 2])
    with pytest.raises(ValueError, match="features"):
        tree.shap_values([[0, 1]])
    with pytest.raises(MemoryError, match=r"1000000 rows.*GiB.*fewer rows"):
        tree.shap_values(sparse.csr_matrix((10**6, 10**6)))


def test_a_second_call_follows_a_change_of_voting_and_a_refit():
    X = np.random.default_rng(0).normal(size=(200, 3))
    forest = RandomForestClassifier(5, max_depth=3, random_state=0).fit(X, X[:, 0] > X[:, 1])
    for change in (
        forest.get_params,
        lambda: forest.set_params(voting="hard"),
        lambda: forest.fit(X, X[:, 2] > 0),
    ):
        change()
        for _ in range(2):
            explained = forest.shap_values(X).sum(axis=1) + forest.expected_value_
            np.testing.assert_allclose(explained, forest.predict_proba(X), atol=1e-12)
