"""``score`` agrees with scikit-learn's, and pruning on held-out rows minds their unit."""

import numpy as np
import pytest
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import accuracy_score, r2_score

from bitgrove.tree import DecisionTreeClassifier, DecisionTreeRegressor

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(2, 50, 3))
WEIGHTS = RANDOM.integers(3, size=50)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    "labels", [lambda X: X[:, 0] > 0, lambda X: X > 0, lambda X: np.where(X[:, 0] > 0, "是", "否")]
)
def test_accuracy(labels, weights):
    tree, y = DecisionTreeClassifier().fit(X, labels(X)), labels(NEW + 0.4)
    expected = accuracy_score(y, tree.predict(NEW), sample_weight=weights)
    assert 0 < tree.score(NEW, y, weights) == pytest.approx(expected)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("values", [lambda X: X[:, 0], lambda X: X * [1, 9, 0]])
def test_r_squared(values, weights):
    tree = DecisionTreeRegressor().fit(X, values(X))
    for y in (values(NEW), np.ones_like(values(NEW))):
        expected = r2_score(y, tree.predict(NEW), sample_weight=weights)
        assert tree.score(NEW, y, weights) == pytest.approx(expected)


def test_one_row_has_no_r_squared():
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(DecisionTreeRegressor().fit(X, X[:, 0]).score(X[:1], [1.0]))


def test_numbers_are_not_scored_against_text():
    tree = DecisionTreeClassifier().fit(X, np.arange(50) % 2)
    with pytest.raises(ValueError, match="type that it had in fit"):
        tree.score(X, ["0", "1"] * 25)


@pytest.mark.parametrize("exponent", [-600, 600])
def test_pruning_against_targets_far_smaller_than_the_tree_s(exponent):
    y, rows = np.maximum(X[:, 0], 0), -abs(NEW)
    plain = DecisionTreeRegressor().fit(X, y).prune(rows, np.zeros(50))
    tree = DecisionTreeRegressor().fit(X, np.ldexp(y, exponent))
    assert tree.prune(rows, np.zeros(50)).get_n_leaves() == plain.get_n_leaves() > 1
