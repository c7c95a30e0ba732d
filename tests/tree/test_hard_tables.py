"""Values that rounding, casting or a fixed epsilon would get wrong."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bitgrove.ensemble import RandomForestClassifier
from bitgrove.tree import DecisionTreeClassifier, DecisionTreeRegressor

pytestmark = pytest.mark.kernel

CLASSIFIERS = {
    "best": DecisionTreeClassifier,
    "random": lambda: DecisionTreeClassifier(splitter="random", random_state=0),
    "forest": lambda: RandomForestClassifier(5, random_state=0),
}
NEIGHBOURS = [
    np.array([0, 1e-7]),
    np.array([20180131, 20180132]),
    np.array([1_700_000_000.0, 1_700_000_030.0]),
    np.array([123456789012345678, 123456789012345679]),
    np.array([-(2**63), 2**63 - 1]),
    np.array([2**64 - 2, 2**64 - 1], np.uint64),
    np.array([10**30, 10**30 + 1], object),
    np.array([1e308, 1.5e308]),
    np.array([-1.7e308, 1.7e308]),
    np.array([1.0, np.nextafter(1, 2)]),
    np.array([np.nextafter(1, 0), 1.0]),
    np.array([1, np.nextafter(np.float32(1), np.float32(2))], np.float32),
    np.array([0, 5e-324]),
    np.array([-np.inf, np.inf]),
    np.array([-np.inf, -1.7976931348623157e308]),
    np.array([1.0, np.inf]),
    np.array([np.inf, np.nan]),
    np.array(["2024-01-01T00:00:00.000000001", "2024-01-01T00:00:00.000000002"], "M8[ns]"),
    np.array([10**18, 10**18 + 1], "m8[ns]"),
    np.array([False, True]),
    np.array(["010", "10"]),
]


@pytest.mark.parametrize("pair", NEIGHBOURS, ids=str)
@pytest.mark.parametrize("make", CLASSIFIERS.values(), ids=CLASSIFIERS)
def test_any_two_distinct_values_are_told_apart(make, pair):
    X, y = np.tile(pair, 20)[:, None], np.tile([0, 1], 20)
    model = pickle.loads(pickle.dumps(make().fit(X, y)))
    assert_array_equal(model.predict_proba(X), np.eye(2)[y])


@pytest.mark.parametrize("n_rows", [30, 3000])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_close_values_keep_their_order_beside_far_ones(dtype, n_rows):
    rng = np.random.default_rng(0)
    if dtype == np.int64:
        x = np.r_[-(2**62), 10**18 + np.arange(n_rows), 2**62]
    else:
        x = np.r_[-1e30, 1 + np.arange(n_rows) * np.finfo(dtype).eps, 1e30].astype(dtype)
    shuffle = rng.permutation(len(x))
    tree = DecisionTreeRegressor().fit(x[shuffle, None], shuffle)
    assert_array_equal(tree.predict(x[:, None]), np.arange(len(x)))


def test_the_two_zeros_are_one_value():
    assert DecisionTreeClassifier().fit([[0.0], [-0.0], [0.5]], [0, 1, 1]).get_n_leaves() == 2


def test_thresholds_of_wide_columns_are_midpoints():
    X = np.array([[10**18], [10**18 + 11]])
    tree = DecisionTreeClassifier().fit(X, [0, 1])
    assert tree.predict(10**18 + np.array([[-7], [5], [6], [99]])).tolist() == [0, 0, 1, 1]


def test_datetimes_predict_alike_in_any_unit_or_zone():
    times = pd.Series(pd.date_range("2024-03-01", periods=200, freq="30s", tz="UTC", unit="us"))
    times[::9] = pd.NaT
    y = np.where(times.isna(), 2, np.arange(200) // 7 % 2)
    tree = DecisionTreeClassifier().fit(times.to_frame("t"), y)
    for other in times.dt.as_unit("ns"), times.dt.as_unit("s").dt.tz_convert("Asia/Shanghai"):
        assert_array_equal(tree.predict(other.to_frame("t")), y)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
@pytest.mark.parametrize(("offset", "step"), [(0, 1e-9), (1e9, 1), (0, 1e-200), (0, 1e200)])
def test_a_step_of_any_size_gives_two_leaves(criterion, offset, step):
    X = np.arange(200.0)[:, None]
    y = offset + step * (X[:, 0] >= 100)
    tree = DecisionTreeRegressor(criterion=criterion).fit(X, y)
    assert tree.get_n_leaves() == 2
    assert_array_equal(tree.predict(X), y)
    assert tree.feature_importances_.tolist() == [1]
    spread = step / 2
    assert_allclose(tree.tree_.impurity, [spread * (spread if "sq" in criterion else 1), 0, 0])


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_a_constant_target_gives_one_leaf(criterion):
    X = np.random.default_rng(0).normal(size=(100, 2))
    tree = DecisionTreeRegressor(criterion=criterion).fit(X, np.full(100, 123.456), X[:, 0] ** 2)
    assert tree.get_n_leaves() == 1
    assert tree.predict(X[:1]).tolist() == [123.456]


def test_ordered_categories_are_cut_in_their_order():
    level = pd.Categorical(list("低中高") * 4, categories=list("低中高"), ordered=True)
    tree = DecisionTreeRegressor().fit(pd.DataFrame({"风险": level}), [0, 5, 1] * 4)
    assert tree.get_n_leaves() == 3
    assert tree.nodes()["condition"][1] == "风险 = '低'"


@pytest.mark.parametrize("n_levels", [5, 64, 65, 300])
def test_categories_go_by_value_in_every_library(n_levels):
    rng = np.random.default_rng(0)
    names = [None, *(f"城市{i}" for i in range(n_levels))]
    codes = rng.permutation(np.arange(len(names)).repeat(6))
    city, y = [names[code] for code in codes], rng.integers(3, size=len(names))[codes]
    tree = DecisionTreeClassifier().fit(pd.DataFrame({"city": city}), y)
    chunks = [pa.array(part).dictionary_encode() for part in (city[:9], city[9:])]
    for batch in (
        pd.DataFrame({"city": pd.Categorical(city, categories=names[:0:-1])}),
        pl.DataFrame({"city": city}, schema={"city": pl.Categorical}),
        pa.table({"city": pa.chunked_array(chunks)}),
    ):
        assert_array_equal(tree.predict(batch), y)


def test_an_unseen_category_warns_and_goes_with_the_missing():
    X = pd.DataFrame({"有房": ["是"] * 5 + ["否"] * 2 + [None]})
    tree = DecisionTreeClassifier().fit(X, [0] * 5 + [1] * 3)
    with pytest.warns(UserWarning, match="有房.*租"):
        assert tree.predict(pd.DataFrame({"有房": ["租"]})).tolist() == [1]


@pytest.mark.parametrize(("weights", "heavier"), [([1, 3, 9], 1), ([3, 1, 9], 0), ([2, 2, 9], 0)])
def test_a_category_absent_from_a_node_goes_to_the_heavier_child(weights, heavier):
    X = [[0, "a"], [0, "b"], [1, "c"]]
    tree = DecisionTreeRegressor().fit(X, [0, 1, 100], weights)
    assert tree.predict([[0, "c"], [0, None]]).tolist() == [heavier] * 2


def test_a_split_on_missingness():
    X, y = [[0], [0], [0], [np.nan], [np.nan]], [0, 0, 0, 1, 1]
    tree = DecisionTreeClassifier().fit(X, y)
    assert tree.predict([*X, [1e300], [-1e300]]).tolist() == [*y, 0, 0]
    assert tree.nodes()["condition"][1:].tolist() == ["x0 is not missing", "x0 is missing"]


@pytest.mark.parametrize(("weights", "heavier"), [([1, 1, 3], 1), ([1, 2, 2], 0), ([1, 1, 2], 0)])
def test_a_gap_first_seen_at_prediction_goes_to_the_heavier_child(weights, heavier):
    tree = DecisionTreeClassifier().fit([[0], [1], [2]], [0, 0, 1], weights)
    assert tree.predict([[np.nan]]).tolist() == [heavier]


@pytest.mark.parametrize("scale", [1e-15, 1e-300, 1e300, 0.1])
@pytest.mark.parametrize("make", CLASSIFIERS.values(), ids=CLASSIFIERS)
def test_the_unit_of_weights_changes_nothing(make, scale):
    rng = np.random.default_rng(0)
    X, y = rng.integers(9, size=(300, 4)), rng.integers(3, size=300)
    w = rng.poisson(0.3, 300)
    assert_allclose(
        make().fit(X, y, w * scale).predict_proba(X), make().fit(X, y, w).predict_proba(X)
    )


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error"])
def test_weights_far_apart_still_fit_every_row(criterion):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 3)), rng.integers(2, size=300)
    kind = DecisionTreeRegressor if "error" in criterion else DecisionTreeClassifier
    tree = kind(criterion=criterion).fit(X, y, 10 ** rng.uniform(-250, 0, 300))
    assert_array_equal(tree.predict(X), y)
    assert np.isfinite(tree.feature_importances_).all()


def test_a_very_deep_tree_needs_no_recursion():
    n_rows = 5000  # five times Python's recursion limit; the time is quadratic in it
    X, y = np.arange(n_rows)[:, None], np.arange(n_rows) % 2
    tree = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert tree.get_depth() == n_rows - 1
    assert_array_equal(tree.predict(X), y)
    assert tree.decision_path(X[-1:]).sum() == n_rows
    assert tree.nodes()["depth"].max() == n_rows - 1
