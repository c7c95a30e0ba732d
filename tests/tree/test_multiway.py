"""ID3 and C4.5 as estimators, and on tables that break other libraries."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitgrove import _core
from bitgrove.tree import C45Classifier, ID3Classifier, _draft

both = pytest.mark.parametrize("make", [C45Classifier, ID3Classifier])


def noisy_table(n_rows, missing=0.1):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    y = X[:, 0] + X[:, 1] + rng.normal(size=n_rows) > 0
    return np.where(rng.random(X.shape) < missing, np.nan, X), y


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@parametrize_with_checks([C45Classifier(), C45Classifier(pruning="pessimistic"), ID3Classifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


@both
def test_nine_loans_split_on_marriage(make):
    rows = [
        "是单身否",
        "否已婚否",
        "否单身是",
        "是已婚否",
        "否离异是",
        "否已婚否",
        "是离异否",
        "否单身是",
        "否已婚否",
    ]
    X, y = pd.DataFrame([{"有房": r[0], "婚姻": r[1:3]} for r in rows]), [r[3] for r in rows]
    # With only nine cases, C4.5 would leave a column of three levels out of the average gain.
    tree = make().fit(X, y, sample_weight=2)
    assert tree.nodes()["feature"][0] == "婚姻"
    assert tree.predict([["是", "离异"]]).tolist() == ["否"]
    assert_allclose(tree.split_table(X, y)["gain"], [0.251629, 0.389975], atol=1e-6)


def test_a_missing_value_goes_down_every_branch():
    X, y = [[False]] * 12 + [[True]] * 88 + [[None]], [0] * 12 + [1] * 89
    tree = C45Classifier().fit(X, y)
    assert_allclose(tree.tree_.weighted_n_node_samples, [101, 12.12, 88.88])
    assert_allclose(tree.predict_proba([[None]]), [[12 / 101, 89 / 101]])
    assert tree.apply([[None]]).tolist() == [2]


def test_id3_gives_missing_a_branch_or_else_the_heaviest():
    tree = ID3Classifier().fit([[0.0]] * 3 + [[np.nan]] * 2, [0, 0, 0, 1, 1])
    assert tree.predict([[np.nan], [5.0]]).tolist() == [1, 0]
    tree = ID3Classifier().fit([["a"], ["a"], ["b"]], [0, 0, 1], [1, 1, 3])
    assert tree.predict([[None]]).tolist() == [1]


def test_id3_cuts_numbers_at_quantiles():
    X = np.arange(100.0)[:, None] ** 2
    tree = ID3Classifier(n_bins=4).fit(X, np.arange(100) // 25)
    assert tree.tree_.n_node_samples.tolist() == [100, 25, 25, 25, 25]
    assert tree.predict([[-np.inf], [600], [601], [np.inf]]).tolist() == [0, 0, 1, 3]
    mostly_zero = np.r_[np.zeros(90), 1:11][:, None]
    assert ID3Classifier().fit(mostly_zero, X[:, 0] > 8000).score(mostly_zero, X[:, 0] > 8000) == 1


@both
@pytest.mark.parametrize(
    "values",
    [
        [0, 1e-7],
        [20180131, 20180132],
        [10**17, 10**17 + 1],
        [-(2**63), 2**64 - 1],
        [1e308, 1.5e308],
        [1.0, np.nextafter(1, 2)],
        [0, 5e-324],
        [-np.inf, np.inf],
        [1, np.inf],
        list(np.array(["2024-01-01T00:00:00", "2024-01-01T00:00:30"], "datetime64[us]")),
        ["010", "0755"],
    ],
    ids=str,
)
def test_two_close_or_extreme_values_are_split(make, values):
    X, y = [[value] for value in values] * 5, [0, 1] * 5
    assert make().fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize(("offset", "step"), [(0, 1), (10**18, 1), (-(2**62), 2**59), (0, 0.1)])
def test_a_threshold_is_the_largest_training_value_up_to_the_midpoint(offset, step):
    def table(kinds, steps):
        return pd.DataFrame(
            {"kind": list(kinds), "x": [round(offset + step * s, 9) for s in steps]}
        )

    X = table("a" * 10 + "b" * 30, [1, 7] * 5 + [0, 3, 4, 5, 8] * 6)
    tree = C45Classifier().fit(X, [0, 1] * 5 + [2] * 30)
    assert tree.predict(table("aaa", [3, 4, 5])).tolist() == [0, 0, 1]


@both
def test_declared_levels_give_the_branches_and_their_order(make):
    levels, seen, y = ["低", "中", "高"], ["高"] * 6 + ["低"] * 4, [1] * 6 + [0] * 4
    for X in (
        pd.DataFrame({"x": pd.Categorical(seen, levels, ordered=True)}),
        pl.DataFrame({"x": pl.Series(seen, dtype=pl.Enum(levels))}),
    ):
        tree = make().fit(X, y)
        assert tree.tree_.n_node_samples.tolist() == [10, 4, 0, 6]
        assert_allclose(tree.predict_proba([["中"]]), [[0.4, 0.6]])
        with pytest.warns(UserWarning, match="'x' has '高 '"):
            assert tree.predict([["高 "]]).tolist() == [1]


@both
def test_booleans_are_categories_that_match_zero_and_one(make):
    tree = make().fit(np.array([[True], [False]] * 4), [1, 0] * 4)
    assert tree.predict(np.array([[1.0], [0.0]])).tolist() == [1, 0]
    with pytest.warns(UserWarning, match="-7"):
        tree.predict(np.array([[-7]]))


@both
def test_the_first_declared_class_wins_a_tie(make):
    tree = make().fit([[0], [0]], pd.Categorical(["no", "yes"], ["yes", "maybe", "no"]))
    assert tree.classes_.tolist() == ["no", "yes"]
    assert pickle.loads(pickle.dumps(tree)).predict([[0]]).tolist() == ["yes"]
    assert make().fit([[0], [0]], ["yes", "no"]).predict([[0]]).tolist() == ["no"]


@both
def test_many_levels_share_one_empty_leaf(make):
    codes = np.r_[np.arange(0, 3000, 10).repeat(4), -1]
    X = pd.DataFrame({"id": pd.Categorical.from_codes(codes, range(100_000))})
    y = codes % 30 == 0
    tree = make().fit(X, y)
    assert tree.get_n_leaves() == 301 + (make is ID3Classifier)
    assert_array_equal(tree.predict(X), y)
    assert_allclose(tree.predict_proba([[7]])[0, 1], 400 / 1201)


@both
def test_ids_and_empty_and_constant_columns_do_no_harm(make):
    X, y = noisy_table(20_000)
    frame = pd.DataFrame(X).add_prefix("x").assign(empty=None, nan=np.nan, same="a", one=1)
    frame["id"] = [f"row {i}" if i % 3 else None for i in range(len(y))]
    tree = make().fit(frame, y)
    assert tree.tree_.node_count < len(y)
    assert tree.score(frame, y) > 0.7


@both
def test_a_weight_is_repeated_rows(make):
    X, y = noisy_table(400)
    weights = np.random.default_rng(1).integers(4, size=400)
    repeated = make().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert repeated.get_n_leaves() > 5
    assert_allclose(make().fit(X, y, weights).predict_proba(X), repeated.predict_proba(X))


def test_extreme_weights():
    X, y = noisy_table(200)
    expected = ID3Classifier().fit(X, y).predict_proba(X)
    for weight in 1e-300, 1e-15, 1e300:
        assert_allclose(ID3Classifier().fit(X, y, weight).predict_proba(X), expected)
    assert_allclose(C45Classifier().fit(X, y, 1e-15).predict_proba(X)[:, 1], y.mean())
    uneven = 10.0 ** np.linspace(-300, 9, 200)
    for make in C45Classifier, ID3Classifier:
        assert_allclose(make().fit(X, y, uneven).predict_proba(X).sum(axis=1), 1)
    with pytest.raises(ValueError, match="counts of cases"):
        C45Classifier().fit(X, y, 1e300)


def test_reduced_error_pruning_holds_out_a_seeded_share_of_each_class():
    X, y = noisy_table(900)
    y = np.r_[2, y[1:]]
    first, again, other = (
        C45Classifier(pruning="reduced_error", random_state=seed).fit(X, y) for seed in (0, 0, 1)
    )
    counts = first.tree_.value[0, 0] * first.tree_.weighted_n_node_samples[0]
    assert_allclose(counts, np.rint(np.bincount(y) * 2 / 3))
    assert_array_equal(first.predict_proba(X), again.predict_proba(X))
    assert (first.predict_proba(X) != other.predict_proba(X)).any()
    noise = np.random.default_rng(0).integers(3, size=(900, 6))
    pruned, full = (
        C45Classifier(pruning=pruning, random_state=0, categorical_features=range(6)).fit(noise, y)
        for pruning in ("reduced_error", None)
    )
    assert pruned.get_n_leaves() < 0.7 * full.get_n_leaves()


def test_split_table_lists_columns_that_would_lose():
    X = pd.DataFrame({"good": [0, 1] * 20, "noise": np.arange(40) + 10**18, "constant": 1})
    X["rare"] = ["a"] + ["b"] * 39
    table = C45Classifier().fit(X, X["good"]).split_table(X, X["good"]).set_index("feature")
    assert table["gain"]["good"] == pytest.approx(1)
    assert table["gain"]["noise"] < 0.1
    assert 0 < table["gain"]["rare"] < 0.1


@both
def test_several_outputs_are_refused(make):
    with pytest.raises(ValueError, match="y has 2 columns"):
        make().fit([[0], [1]], [[0, 1], [1, 0]])


def test_a_very_deep_tree_needs_no_recursion():
    n_rows = 4000  # the time is quadratic in it
    X, y = np.arange(n_rows)[:, None], np.arange(n_rows) % 2
    tree = pickle.loads(pickle.dumps(C45Classifier().fit(X, y, sample_weight=100)))
    assert tree.get_depth() == n_rows - 1
    assert_array_equal(tree.predict(X), y)


def test_a_tree_that_would_fill_memory_is_refused(monkeypatch):
    monkeypatch.setattr(_draft, "SPARE_BYTES", 2**20)
    X, y = noisy_table(2000, missing=0.6)
    with pytest.raises(ValueError, match="larger leaves"):
        C45Classifier().fit(X, y, sample_weight=1e6)


def test_rows_that_would_be_divided_without_end_are_refused(monkeypatch):
    monkeypatch.setattr(_draft, "SPARE_PARTS", 10**5)
    with pytest.raises(ValueError, match=r"over 612,000 parts.*min_cases"):
        C45Classifier().fit(*noisy_table(2000, missing=0.6), sample_weight=1e6)


FINGERPRINT = """
import hashlib, pickle, numpy as np
from bitgrove.tree import C45Classifier, ID3Classifier
rng = np.random.default_rng(0)
X = np.c_[rng.integers(40, size=3000), rng.integers(5, size=3000), rng.random((3000, 4))]
score = X[:, 1:].sum(axis=1) + rng.random(3000)
X[rng.random(X.shape) < 0.05] = np.nan
trees = [
    make(categorical_features=[0]).fit(X, score.astype(int) % k, 5 * rng.random(3000))
    for make in (C45Classifier, ID3Classifier) for k in (2, 5)
]
print(hashlib.sha256(pickle.dumps(trees)).hexdigest())
"""


def test_every_simd_level_grows_the_same_trees():
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", FINGERPRINT], env=os.environ | {"BITGROVE_SIMD": level}
        )
        for level in _core.SUPPORTED_LEVELS
    }
    assert len(digests) == 1
