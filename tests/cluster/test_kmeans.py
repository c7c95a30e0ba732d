"""KMeans as an estimator: its interfaces, its errors and its place in scikit-learn."""

import inspect
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitgrove.cluster import KMeans
from random_tables import random_sparse

X = make_blobs(300, 3, centers=4, random_state=0)[0]
RANDOM_START = "Repeating a row changes which rows the seeded draws pick."


@parametrize_with_checks(
    [KMeans(n_init=2)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": RANDOM_START,
        "check_sample_weight_equivalence_on_sparse_data": RANDOM_START,
    },
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


def test_parameters_are_scikit_learns_and_n_jobs():
    assert KMeans().get_params() == sklearn.cluster.KMeans().get_params() | {"n_jobs": None}
    assert list(inspect.signature(KMeans.fit).parameters) == ["self", "X", "y", "sample_weight"]


def first_of_a_shuffle(X, n_clusters, random_state):
    return X[random_state.permutation(len(X))[:n_clusters]]


@pytest.mark.parametrize("init", ["k-means++", "random", first_of_a_shuffle])
@pytest.mark.parametrize("n_init", ["auto", 3])
def test_starts_and_restarts_are_scikit_learns(init, n_init):
    options = {"init": init, "n_init": n_init, "random_state": 0}
    ours, theirs = KMeans(7, **options).fit(X), sklearn.cluster.KMeans(7, **options).fit(X)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.score(X[:50], sample_weight=np.arange(50)) == pytest.approx(
        theirs.score(X[:50], sample_weight=np.arange(50))
    )


@pytest.mark.kernel
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csc_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_clusters", [1, 5, 16, 37])
def test_predict_and_transform_match_brute_force(layout, dtype, n_clusters):
    model = KMeans(n_clusters, random_state=0).fit(X.astype(dtype))
    for n_rows in (1, 9, 16, 300):
        rows = X[:n_rows].astype(dtype) + 1
        expected = cdist(rows, model.cluster_centers_)
        assert model.transform(layout(rows)).dtype == dtype
        assert_allclose(model.transform(layout(rows)), expected, rtol=1e-5)
        assert_array_equal(model.predict(layout(rows)), expected.argmin(axis=1))


@pytest.mark.kernel
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_close_float32_rows_keep_their_distance(layout):
    model = KMeans(1).fit(np.ones((2, 1000), np.float32))
    distance = model.transform(layout(np.full((1, 1000), 1.001, np.float32)))
    assert distance.item() == pytest.approx(0.031624, rel=1e-4)


@pytest.mark.kernel
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e3), (np.float64, 1e9)])
@pytest.mark.parametrize("n_rows", [1, 3, 400])
def test_wide_sparse_rows_with_one_large_column(dtype, offset, n_rows):
    wide = random_sparse((400, 9000), density=2e-3)
    matrix = sparse.hstack([wide, offset + X[np.arange(400) % 300, :1]], format="csr", dtype=dtype)
    model = KMeans(20, random_state=0).fit(matrix)
    expected = cdist(matrix[:n_rows].toarray(), model.cluster_centers_)
    assert_allclose(model.transform(matrix[:n_rows]), expected, rtol=1e-5)
    assert_array_equal(model.predict(matrix[:n_rows]), model.labels_[:n_rows])


def test_types_may_differ_between_fit_and_predict():
    for fitted, asked in [(np.float32, np.float64), (np.float64, np.float32)]:
        model = KMeans(4, random_state=0).fit(X.astype(fitted))
        assert_array_equal(model.predict(X.astype(asked)), model.labels_)


def test_sparse_rows_may_be_empty_unsorted_or_repeat_a_column():
    matrix = sparse.csr_array(([1.0, 2, 3, 9, 8], [2, 0, 2, 1, 1], [0, 3, 3, 4, 5]), shape=(4, 3))
    ours, dense = (KMeans(3, random_state=0).fit(rows) for rows in (matrix, matrix.toarray()))
    assert_allclose(ours.cluster_centers_, dense.cluster_centers_)
    assert matrix.nnz == 5
    assert KMeans(1).fit(sparse.csr_array((4, 3))).inertia_ == 0


def peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_sparse_input_is_never_made_dense():
    matrix = random_sparse((5000, 20_000), density=5e-4, format="csr")
    assert peak_bytes(lambda: KMeans(4, random_state=0).fit_transform(matrix)) < 30e6


@pytest.mark.parametrize(("n_columns", "n_clusters"), [(2, 8), (8, 300), (64, 20)])
def test_needs_no_more_memory_than_scikit_learn(n_columns, n_clusters):
    rows = np.random.default_rng(0).random((100_000, n_columns), np.float32)
    options = {"n_clusters": n_clusters, "init": rows[:n_clusters], "max_iter": 3}
    ours = peak_bytes(lambda: KMeans(**options, n_jobs=2).fit(rows))
    assert ours <= peak_bytes(lambda: sklearn.cluster.KMeans(**options).fit(rows))


def test_inputs_are_left_as_they_were():
    rows, start, weights = X.copy(), X[:4].copy(), np.full(len(X), 3.0)
    KMeans(4, init=start, copy_x=False, algorithm="elkan").fit(rows, sample_weight=weights)
    assert_array_equal(rows, X)
    assert_array_equal(start, X[:4])
    assert (weights == 3).all()


def test_frames_keep_their_names():
    frame = pd.DataFrame(X, columns=["年龄", "b", "c"], index=range(5, 305))
    model = KMeans(2, random_state=0).set_output(transform="pandas").fit(frame)
    distances = model.transform(frame)
    assert list(model.feature_names_in_) == ["年龄", "b", "c"]
    assert list(distances.columns) == ["kmeans0", "kmeans1"]
    assert distances.index.equals(frame.index)
    assert_array_equal(model.predict(frame[["c", "年龄", "b"]]), model.labels_)


def test_pipeline_search_clone_and_pickle():
    pipeline = make_pipeline(StandardScaler(), KMeans(random_state=0))
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": [1, 4]}, cv=3).fit(X)
    assert search.best_params_ == {"kmeans__n_clusters": 4}
    best = search.best_estimator_
    assert_array_equal(pickle.loads(pickle.dumps(best)).transform(X), best.transform(X))
    assert_array_equal(clone(best).fit_predict(X), best.predict(X))


def test_centres_may_be_replaced():
    model = KMeans(4, random_state=0).fit(X)
    assert_array_equal(model.predict(X), model.labels_)
    model.cluster_centers_ = model.cluster_centers_[::-1]
    assert_array_equal(model.predict(X), 3 - model.labels_)
    model.cluster_centers_ = np.zeros((4, 2))
    with pytest.raises(ValueError, match="cluster_centers_ has shape"):
        model.predict(X)


def test_verbose_shows_a_bar(capsys):
    model = KMeans(4, verbose=True, random_state=0).fit(X)
    assert f"KMeans: {model.n_iter_}it" in capsys.readouterr().err


def test_given_centres_match_by_name():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    expected = KMeans(4, init=X[:4], max_iter=1).fit(X).cluster_centers_
    model = KMeans(4, init=frame.iloc[:4, ::-1], max_iter=1).fit(frame)
    assert_array_equal(model.cluster_centers_, expected)
    with pytest.raises(ValueError, match="init lacks 'a' and has 'A'"):
        KMeans(4, init=frame[:4].rename(columns={"a": "A"})).fit(frame)


def test_given_centres_make_one_run():
    with pytest.warns(RuntimeWarning, match="n_init=5"):
        KMeans(4, init=X[:4], n_init=5).fit(X)


@pytest.mark.parametrize(
    ("parameters", "weights", "message"),
    [
        ({"n_clusters": 301}, None, "n_samples=300 should be >= n_clusters=301"),
        ({"n_clusters": 0}, None, "n_clusters"),
        ({"n_jobs": 0}, None, "n_jobs=0"),
        ({"init": X[:3]}, None, r"shape \(3, 3\).*\(8, 3\)"),
        ({"init": lambda X, k, random_state: X[:k, :2]}, None, r"shape \(8, 2\)"),
        ({"init": X[:8] * np.nan}, None, "init contains NaN"),
        ({"init": "random"}, np.arange(300) < 3, "positive sample_weight"),
        ({}, -np.ones(300), "sample_weight"),
        ({}, np.zeros(300), "weight"),
    ],
)
def test_a_failed_fit_names_the_cause_and_fits_nothing(parameters, weights, message):
    model = KMeans(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(X, sample_weight=weights)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("cells", [["a", "b"], [1.0, None], [1.0, np.inf]])
def test_unusable_columns_are_named(cells):
    with pytest.raises(ValueError, match="城市"):
        KMeans(1).fit(pd.DataFrame({"x": [1, 2], "城市": cells}))
