import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import sem
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

from bitgrove.ensemble import RandomForestClassifier, RandomForestRegressor, _leaves
from bitgrove.ensemble._out_of_bag import draw_ring

pytestmark = pytest.mark.filterwarnings("ignore:.*rows are in every tree's sample")
METHODS = ["oob_error_curve", "oob_permutation_importance"]


def problem(seed, classifies, n_outputs=1, n_rows=80, n_classes=3):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.integers(6, size=n_rows), rng.random((n_rows, 3))]
    y = X[:, 1 : 1 + n_outputs] + X[:, :1] % 2 + rng.random((n_rows, n_outputs))
    X[rng.random(X.shape) < 0.05] = np.nan
    y = (2 * y).astype(int) % n_classes if classifies else y
    return X, y[:, 0] if n_outputs == 1 else y


def forest(classifies, n_trees=6, **parameters):
    make = RandomForestClassifier if classifies else RandomForestRegressor
    return make(n_trees, random_state=0, **parameters)


def left_out(model, n_rows):
    return [np.setdiff1d(np.arange(n_rows), drawn) for drawn in model.estimators_samples_]


def error(model, y, predicted):
    differences = (y - predicted).reshape(len(y), -1)
    return differences.any(axis=1).mean() if is_classifier(model) else (differences**2).mean()


@pytest.mark.kernel
@given(st.integers(0, 999), st.booleans(), st.integers(1, 2), st.sampled_from([1, 4]))
def test_importance_is_that_of_permuting_whole_columns(seed, classifies, n_outputs, leaf):
    X, y = problem(seed, classifies, n_outputs)
    model = forest(classifies, 4, min_samples_leaf=leaf, categorical_features=[0]).fit(X, y)
    rises = np.zeros((4, 4))
    for t, (tree, rows) in enumerate(zip(model, left_out(model, len(y)), strict=True)):
        ring, shifts = draw_ring(rows, 4, tree.random_state)
        for j in range(4):
            permuted = X[ring]
            permuted[:, j] = np.roll(permuted[:, j], -shifts[j])
            plain, changed = (error(model, y[ring], tree.predict(Z)) for Z in (X[ring], permuted))
            rises[t, j] = changed - plain
    found = model.oob_permutation_importance(X, y)
    np.testing.assert_allclose(found["importance"], rises.mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(found["standard_error"], sem(rises), atol=1e-12)


@pytest.mark.parametrize("ids", [float, "c{}".format])
def test_a_weak_driver_ranks_above_a_noise_id(ids):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": map(ids, rng.permutation(3000)), "driver": rng.integers(2, size=3000)})
    y = rng.random(3000) < 0.4 + 0.2 * X["driver"]
    found = forest(True, 60).fit(X, y).oob_permutation_importance(X, y).set_index("column")
    assert found["importance"].idxmax() == "driver"
    assert found["importance"]["driver"] > 3 * found["standard_error"]["driver"]


@pytest.mark.kernel
@given(st.integers(0, 999), st.sampled_from(["soft", "hard", None]), st.integers(1, 2))
def test_curve_is_the_error_of_each_first_few_trees(seed, voting, n_outputs):
    X, y = problem(seed, voting is not None, n_outputs)
    options = {"voting": voting} if voting else {}
    model = forest(voting is not None, min_samples_leaf=3, **options).fit(X, y)
    curve, sums, votes = model.oob_error_curve(X, y), 0, np.zeros(len(y))
    for t, (tree, rows) in enumerate(zip(model, left_out(model, len(y)), strict=True)):
        part = np.array(tree.predict_proba(X) if voting else tree.predict(X).T[..., None])
        part = np.eye(3)[part.argmax(axis=-1)] if voting == "hard" else part
        out = np.isin(np.arange(len(y)), rows)
        sums, votes = sums + part * out[:, None], votes + out
        means = sums[..., votes > 0, :] / votes[votes > 0, None]
        predicted = (means.argmax(axis=-1) if voting else means[..., 0]).T
        assert curve["error"][t] == pytest.approx(error(model, y[votes > 0], predicted))
        assert (curve["n_trees"][t], curve["n_rows"][t]) == (t + 1, np.count_nonzero(votes))


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("options", [{"min_samples_leaf": 3}, {"voting": "hard"}])
def test_curve_ends_at_the_out_of_bag_score(n_outputs, options):
    X, y = problem(0, True, n_outputs, 500)
    model = forest(True, 30, oob_score=True, **options).fit(X, y)
    assert model.oob_error_curve(X, y)["error"][-1] == pytest.approx(1 - model.oob_score_)


MONOTONE = {"monotonic_cst": [0, 1, -1, 0]}
SETTINGS = [
    (True, {}),
    (True, {"class_weight": "balanced_subsample", "max_depth": 3}),
    (True, {"class_weight": "balanced", "ccp_alpha": 0.01}),
    (True, {"max_samples": 0.5, "criterion": "gain_ratio", "max_leaf_nodes": 5}),
    (True, MONOTONE),
    (True, {"criterion": "entropy", "min_samples_leaf": 5, **MONOTONE}),
    (False, {}),
    (False, {"max_depth": 1}),
    (False, {"criterion": "poisson", "ccp_alpha": 0.002}),
    (False, {"criterion": "absolute_error", "min_samples_leaf": 6}),
    (False, {"criterion": "absolute_error", **MONOTONE}),
    (False, MONOTONE),
]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("classifies", "options"), SETTINGS)
def test_only_the_fitted_rows_pass(method, classifies, options):
    for seed in range(5):
        X, y = problem(seed, classifies, n_rows=200, n_classes=2)
        weights = np.linspace(1, 2, 200) * (np.arange(200) != 9) if seed % 2 else None
        measure = getattr(forest(classifies, 20, **options).fit(X, y, weights), method)
        measure(X, y)
        one_changed = y.copy()
        one_changed[150] = abs(1 - y[150])
        for wrong, cause in [
            ((X[::-1], y[::-1]), "X has other rows|reordered"),
            (problem(99, classifies, n_rows=200, n_classes=2), "X has other rows|reordered"),
            ((X[:50], y[:50]), "X has 50 rows"),
            ((X, y[::-1]), "y has other values"),
            ((X, abs(1 - y)), "y has other values"),
            ((X, one_changed), "y has other values"),
            ((X, y + 7), "y has"),
            ((X, np.c_[y, y]), "y has 2 output"),
        ]:
            with pytest.raises(ValueError, match=cause):
                measure(*wrong)


@pytest.mark.parametrize("scale", [1e-60, 1e60])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_errors_scale_with_the_target(scale, criterion):
    X, y = problem(0, False, 2)
    scale = 2.0 ** round(np.log2(scale))
    for method, name in zip(METHODS, ["error", "importance"], strict=True):
        model = forest(False, criterion=criterion, min_samples_leaf=3)
        plain, scaled = (getattr(model.fit(X, z), method)(X, z)[name] for z in (y, y * scale))
        np.testing.assert_allclose(scaled, plain * scale**2)


@pytest.mark.parametrize("method", METHODS)
def test_same_bits_from_any_library_order_block_or_thread_count(method, monkeypatch):
    X, y = problem(0, False, n_rows=3000)
    frame = pd.DataFrame({"城市": [f"c{x}" for x in X[:, 0]], "a": X[:, 1], "b": X[:, 2]})
    frame["big"] = 2**60 + (y * 5).astype(int)
    frame["when"] = pd.to_datetime(np.arange(3000), unit="D")
    model = forest(False, 20, n_jobs=1).fit(frame, y)
    expected = getattr(model, method)(frame, y)
    model = pickle.loads(pickle.dumps(model)).set_params(n_jobs=3)
    monkeypatch.setattr(_leaves, "_LEAVES_PER_BLOCK", 9000)
    for other in frame.iloc[:, ::-1], pl.from_pandas(frame), pa.table(frame):
        found = getattr(model, method)(other, list(y))
        assert type(found) is type(other)
        for name in expected:
            np.testing.assert_array_equal(np.asarray(found[name]), expected[name])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("convert", [sparse.csc_array, sparse.csr_matrix, np.asfortranarray])
def test_layout_and_warm_start_change_nothing(method, convert):
    X, y = problem(0, True)
    X = np.where(X > 0.5, X, 0).astype(np.float32)
    expected = getattr(forest(True).fit(X, y), method)(X, y)
    model = forest(True, 2, warm_start=True).fit(X, y).set_params(n_estimators=6).fit(X, y)
    np.testing.assert_equal(getattr(model, method)(convert(X), y), expected)
    with pytest.raises(ValueError, match="every tree was fitted on"):
        getattr(model.set_params(n_estimators=8).fit(X[::-1], y[::-1]), method)(X, y)


@pytest.mark.parametrize("method", METHODS)
def test_a_forest_without_a_bootstrap_is_refused(method):
    X, y = problem(0, True)
    with pytest.raises(NotFittedError):
        getattr(forest(True), method)(X, y)
    with pytest.raises(ValueError, match="bootstrap=True"):
        getattr(forest(True, bootstrap=False).fit(X, y), method)(X, y)


def test_what_cannot_be_measured_is_not_a_number():
    model = forest(False).fit([[0]], [1])
    assert np.isnan(model.oob_error_curve([[0]], [1])["error"]).all()
    with pytest.raises(ValueError, match="nothing to permute"):
        model.oob_permutation_importance([[0]], [1])
    X, y = problem(0, False)
    assert np.isnan(
        forest(False, 1).fit(X, y).oob_permutation_importance(X, y)["standard_error"][0]
    )


def test_other_targets_are_refused_at_a_large_offset():
    rng = np.random.default_rng(0)
    X, y = rng.random((3000, 3)), 1e12 + rng.random(3000)
    for depth in (None, 1):
        forest = RandomForestRegressor(10, max_depth=depth, random_state=0).fit(X, y)
        forest.oob_error_curve(X, y)
        with pytest.raises(ValueError, match="y has other values"):
            forest.oob_error_curve(X, y + 0.1)


def test_parameters_changed_after_the_fit_do_not_disown_its_rows():
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 2)), rng.random(200) < 0.2
    options = {"class_weight": "balanced_subsample", "monotonic_cst": [1, 0]}
    forest = RandomForestClassifier(10, max_depth=3, random_state=0, **options).fit(X, y)
    before = forest.oob_error_curve(X, y)
    forest.set_params(**dict.fromkeys(options))
    np.testing.assert_equal(forest.oob_error_curve(X, y), before)
