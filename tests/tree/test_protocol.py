"""Trees and forests as scikit-learn estimators: checks, tools, state, errors and interruption."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitgrove import _core
from bitgrove.ensemble import RandomForestClassifier, RandomForestRegressor
from bitgrove.tree import DecisionTreeClassifier, DecisionTreeRegressor
from random_tables import random_sparse

MODELS = [
    DecisionTreeClassifier(),
    DecisionTreeRegressor(),
    RandomForestClassifier(5, random_state=0),
    RandomForestRegressor(5, random_state=0),
]
X = pd.DataFrame({"kind": list("aabbcc") * 5, "size": [1, 2, None, 4, 5, 6] * 5})
Y = np.array([0, 0, 1, 1, 0, 1] * 5)


def expected_failures(model):
    if not hasattr(model, "bootstrap"):
        return {}
    reason = "A bootstrap by weight equals one of repeated rows in distribution only."
    return {
        f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@parametrize_with_checks(MODELS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_pipeline_search_and_pickle(model):
    pipeline = make_pipeline(FunctionTransformer(), clone(model))
    search = GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__max_depth": [1, 3]}, cv=2).fit(X, Y)
    assert list(search.best_params_.values()) == [3]
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_inside_scikit_learns_own_ensembles_and_tools():
    numbers = np.random.default_rng(0).normal(size=(200, 2))
    y = numbers.sum(axis=1) > 0
    boosted = AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), random_state=0)
    assert boosted.fit(numbers, y).score(numbers, y) > 0.95
    forest = RandomForestRegressor(10, random_state=0).fit(numbers, y)
    curve = partial_dependence(forest, numbers, [0], grid_resolution=5)["average"][0]
    assert curve[-1] > curve[0] + 0.5


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_the_state_is_arrays_and_plain_values(model):
    fitted = clone(model).fit(X, Y)
    fitted.predict(X)
    waiting = [fitted.__getstate__()]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        else:
            assert isinstance(value, np.ndarray | str | int | float | None)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_refit_replaces_the_model_and_a_failed_one_keeps_it(model):
    model = clone(model).fit(X, 1 - Y)
    model.predict(X)
    expected = clone(model).fit(X, Y).predict(X)
    assert_array_equal(model.fit(X, Y).predict(X), expected)
    with pytest.raises(ValueError, match="monotonic_cst"):
        model.set_params(monotonic_cst=[1]).fit(X, 1 - Y)
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (DecisionTreeClassifier(max_depth=0), Y, "max_depth"),
        (DecisionTreeClassifier(monotonic_cst={"kind": 1}), Y, "'kind'.*no order"),
        (DecisionTreeClassifier(monotonic_cst={"age": 1}), Y, "age"),
        (DecisionTreeClassifier(monotonic_cst=[0, 2]), Y, "only -1, 0 and 1"),
        (DecisionTreeClassifier(monotonic_cst=[0, 1]), np.arange(30) % 3, "multiclass"),
        (DecisionTreeClassifier(class_weight={0: -1}), Y, "not negative"),
        (DecisionTreeClassifier(class_weight={0: 0, 1: 0}), Y, "above zero"),
        (DecisionTreeClassifier(class_weight={0: 2}), np.c_[Y, Y], "one dict for each"),
        (DecisionTreeRegressor(criterion="poisson"), Y - 1, "negative"),
        (DecisionTreeRegressor(criterion="poisson"), Y * 0, "all zero"),
        (RandomForestRegressor(bootstrap=False, oob_score=True), Y, "bootstrap=True"),
        (RandomForestRegressor(bootstrap=False, max_samples=5), Y, "bootstrap=True"),
        (RandomForestRegressor(max_samples=1e12), Y, "draws"),
    ],
)
def test_bad_settings_name_their_cause(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_sparse_input_is_never_made_dense():
    wide = random_sparse((200_000, 1_000_000), density=1e-8, format="csr")  # 1.6 TB if dense
    y = np.diff(wide.indptr) > 0
    tree = DecisionTreeClassifier(max_depth=3).fit(wide, y)
    assert tree.predict(wide).sum() >= 3


FINGERPRINT = """
import hashlib, pickle, numpy as np
from bitgrove.ensemble import RandomForestClassifier as C, RandomForestRegressor as R
rng = np.random.default_rng(0)
X = np.c_[rng.integers(40, size=3000), rng.integers(5, size=3000), rng.random((3000, 4))]
X[rng.random(X.shape) < 0.02] = np.nan
y, w = rng.integers(4, size=3000), rng.random(3000)
digest = hashlib.sha256()
for name in "gini", "entropy", "squared_error", "poisson", "absolute_error":
    kind = C if name in ("gini", "entropy") else R
    forest = kind(2, criterion=name, bootstrap=False, categorical_features=[0, 1], random_state=0)
    digest.update(pickle.dumps(forest.fit(X, y, w)))
print(digest.hexdigest())
"""


def test_every_simd_level_grows_the_same_trees():
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", FINGERPRINT], env=os.environ | {"BITGROVE_SIMD": level}
        )
        for level in _core.SUPPORTED_LEVELS
    }
    assert len(digests) == 1
