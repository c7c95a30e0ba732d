import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitgrove.distance import Gower, paired_distances, pairwise_distances, pdist

DAISY = Path(__file__).parents[1] / "data" / "daisy"
FLAGS = ["fever", "cough"]


def gower(X, Y=None, **params):
    return pairwise_distances(X, Y, "gower", **params)


def random_frame(seed, n_rows, gaps=0.2):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "收入": rng.lognormal(8, 1, n_rows),
            "city": rng.choice(["北京", "上海", "广州"], n_rows),
            "grade": pd.Categorical(rng.choice([*"zyx"], n_rows), [*"zwyx"], ordered=True),
            "owner": pd.array(rng.random(n_rows) < 0.5),
            "opened": pd.to_datetime(rng.integers(10**9, 2 * 10**9, n_rows), unit="s"),
            "fever": pd.array(rng.random(n_rows) < 0.3),
            "cough": rng.integers(0, 2, n_rows),
        }
    )
    return frame.mask(rng.random(frame.shape) < gaps * (rng.random(frame.shape[1]) < 0.8))


def oracle(frame, weights, asymmetric):
    """Gower's definition, a column at a time."""
    total, shared, common = np.zeros((3, len(frame), len(frame)))
    for (name, column), weight in zip(frame.items(), weights, strict=True):
        present = column.notna().to_numpy()
        both = np.outer(present, present) & (weight > 0)
        common += both
        if name in ("收入", "grade", "opened"):
            x = column.cat.codes if name == "grade" else pd.to_numeric(column)
            x = np.where(present, x, np.nan)
            difference = np.abs(x[:, None] - x)
            difference /= np.nan_to_num(difference).max() or 1
        else:
            codes = pd.factorize(column)[0]
            difference = codes[:, None] != codes
        if name in asymmetric:
            is_set = column.fillna(False if name == "fever" else 0).to_numpy(bool)
            both &= is_set[:, None] | is_set
        total += weight * np.where(both, difference, 0)
        shared += weight * both
    blank = common.diagonal() == 0
    unrelated = (common == 0) & ~np.outer(blank, blank)
    return np.divide(total, shared, out=unrelated.astype(float), where=shared > 0)


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("case", "params"),
    [
        ("plain", {}),
        ("asymmetric", {"asymmetric_features": FLAGS}),
        ("weighted", {"asymmetric_features": FLAGS, "weights": [0.3, 2, 1, 1.7, 5, 0, 1, 0.1]}),
    ],
)
def test_agrees_with_daisy(case, params):
    grades = pd.CategoricalDtype([*"pqrst"], ordered=True)
    table = pd.read_csv(DAISY / "table.csv", dtype={"grade": grades})
    expected = pd.read_csv(DAISY / "distances.csv")[case]
    assert_allclose(pdist(table, "gower", **params), expected, rtol=1e-13)


@pytest.mark.kernel
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.integers(1, 80),
    gaps=st.sampled_from([0, 0.2, 0.9]),
    weights=st.lists(st.sampled_from([0, 0.1, 1, 7.3]), min_size=7, max_size=7).filter(any),
    asymmetric=st.sampled_from([[], FLAGS]),
)
def test_agrees_with_the_definition(seed, n_rows, gaps, weights, asymmetric):
    frame = random_frame(seed, n_rows, gaps)
    model = Gower(weights=weights, asymmetric_features=asymmetric).fit(frame)
    distances = model.transform(frame)
    assert_allclose(distances, oracle(frame, weights, asymmetric), atol=1e-14)
    assert_array_equal(distances, distances.T)
    assert 0 == distances.diagonal().max() <= distances.min() <= distances.max() <= 1
    assert_array_equal(model.transform(frame[-1:]), distances[-1:])
    paired = paired_distances(frame, frame[::-1], model.metric_)
    assert_array_equal(paired, distances[:, ::-1].diagonal())


def test_triangle_inequality_holds_without_gaps():
    distances = gower(random_frame(0, 40, gaps=0))
    assert (distances[:, None] <= distances[:, :, None] + distances + 1e-15).all()


def test_blocks_and_threads_do_not_change_the_bits():
    frame = random_frame(1, 1500)
    distances = gower(frame, n_jobs=1)
    assert_array_equal(gower(frame, n_jobs=3), distances)
    assert_array_equal(gower(frame[:100], frame[100:]), distances[:100, 100:])


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, lambda X: X.to_dict("records")])
def test_every_kind_of_table_gives_the_same(convert):
    frame = random_frame(2, 30).drop(columns="grade")
    assert_allclose(gower(convert(frame)), gower(frame), atol=1e-15)


def test_a_row_written_by_hand_takes_the_types_of_the_longer_table():
    frame = pd.DataFrame(
        {"n": [0, 5, 10], "grade": pd.Categorical([*"低中高"], [*"低中高"], ordered=True)}
    )
    row = [{"grade": "中", "n": 0}]
    assert_allclose(gower(row, frame, weights=[3, 1]), [[0.375, 0.125, 0.625]])
    assert_allclose(gower(frame, row, weights={"grade": 3}).T, [[0.375, 0.125, 0.625]])


def test_two_tables_share_ranges_and_categories():
    assert_allclose(gower([[0, "a"], [1, "b"]], [[4, "c"]]), [[1], [0.875]])
    assert_allclose(gower([[1], [2], [9]], categorical_features=[0]), 1 - np.eye(3))


def test_ranges_are_frozen_and_a_column_adds_at_most_one():
    model = Gower().fit({"n": [0, 10], "same": [3, 3], "c": ["a", "b"]})
    assert_array_equal(model.ranges_, [10, 0, np.nan])
    new = {"n": [15, 1e308, 17], "same": [3, 3.001, 3], "c": ["b", "b", "b"]}
    assert_allclose(3 * model.transform(new), [[2, 0.5], [3, 2], [2, 0.7]])
    assert_allclose(3 * model.pairwise(new)[0], [0, 2, 0.2])
    with pytest.warns(UserWarning, match="'c' has 'z'"):
        assert_allclose(model.transform([[5, 3, "z"]]), 0.25)


@pytest.mark.parametrize(
    "values",
    [
        np.array([0, 1, 4]) + 2**62,
        [10**30, 10**30 + 1, 10**30 + 4],
        [-(2**63), -(2**62), 2**63 - 1],
        np.datetime64("2024-01-01", "ns") + np.array([0, 1, 4], "m8[ns]"),
        np.array([0, 1, 4], "m8[h]"),
        [-1.6e308, -0.8e308, 1.6e308],
        [0, 1e-300, 4e-300],
    ],
)
def test_offset_and_unit_do_not_matter(values):
    assert_allclose(pdist({"x": values}, "gower"), [0.25, 1, 0.75])


def test_rows_with_nothing_in_common():
    X = np.array([[1, np.nan], [np.nan, 2], [np.nan, np.nan], [np.nan, np.nan]])
    assert_array_equal(pdist(X, "gower"), [1, 1, 1, 1, 1, 0])
    assert_array_equal(gower(X[2:]), np.zeros((2, 2)))


@pytest.mark.parametrize(
    ("X", "params", "message"),
    [
        ({"a": [1, np.inf]}, {}, "'a' holds inf in row 1"),
        ({"a": [1, 2]}, {"asymmetric_features": ["a"]}, "'a' holds 2.0 in row 1"),
        ({"a": ["y", "n"]}, {"asymmetric_features": ["a"]}, "'a' is of the kind 'category'"),
        ({"a": [1, 0]}, {"asymmetric_features": ["b"]}, "asymmetric_features lists 'b'"),
        ({"a": [1, 0]}, {"weights": {"b": 1}}, "weights lists 'b'"),
        ({"a": [1, 0]}, {"weights": [1, 2]}, "each of the 1 columns"),
        *(({"a": [1, 0]}, {"weights": [w]}, "weights must be finite") for w in (0, -1, np.nan)),
    ],
)
def test_bad_input_is_named(X, params, message):
    with pytest.raises(ValueError, match=message):
        gower(X, **params)


def test_sparse_input_and_mismatched_widths_are_refused():
    with pytest.raises(TypeError, match="Y is sparse"):
        gower(np.eye(2), sparse.eye_array(2))
    with pytest.raises(ValueError, match="Y has 3 features"):
        gower(np.eye(2), np.eye(3))


def test_the_estimator_as_a_metric_points_to_its_attribute():
    with pytest.raises(TypeError, match=r"fitted Gower\. Pass its metric_"):
        pdist(np.eye(2), Gower().fit(np.eye(2)))


def test_serves_a_pipeline_after_pickling():
    frame = random_frame(3, 50, gaps=0)
    pipeline = make_pipeline(Gower(), KNeighborsClassifier(1, metric="precomputed"))
    pipeline = pickle.loads(pickle.dumps(pipeline.fit(frame, frame["city"])))
    assert_array_equal(pipeline.predict(frame), frame["city"])


def test_a_damaged_state_never_reaches_memory():
    model = Gower().fit(np.eye(3))
    model._rows = replace(model._rows, values=np.ones((3, 2)))
    with pytest.raises(ValueError, match="do not fit"):
        model.transform(np.eye(3))


@parametrize_with_checks([Gower()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
