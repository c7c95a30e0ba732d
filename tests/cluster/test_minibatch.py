"""MiniBatchKMeans against scikit-learn's, and against running means."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError

from bitgrove.cluster import MiniBatchKMeans
from random_tables import random_sparse

X = make_blobs(2000, 5, centers=12, random_state=0)[0]
WEIGHTS = np.random.default_rng(0).exponential(size=len(X))


def test_parameters_are_scikit_learns_and_n_jobs():
    theirs = sklearn.cluster.MiniBatchKMeans().get_params()
    assert MiniBatchKMeans().get_params() == theirs | {"n_jobs": None}


@pytest.mark.kernel
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"init": "random"},
        {"init": X[:20] * 3, "reassignment_ratio": 0.3},
        {"tol": 0.01, "max_no_improvement": None},
        {"max_iter": 2, "max_no_improvement": None, "init_size": 5000},
        {"max_no_improvement": 0, "compute_labels": False},
    ],
)
def test_fit_takes_scikit_learns_steps(layout, weights, options):
    ours, theirs = (
        make(20, batch_size=100, random_state=1, **options).fit(layout(X), sample_weight=weights)
        for make in (MiniBatchKMeans, sklearn.cluster.MiniBatchKMeans)
    )
    assert (ours.n_steps_, ours.n_iter_) == (theirs.n_steps_, theirs.n_iter_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert_array_equal(getattr(ours, "labels_", None), getattr(theirs, "labels_", None))


@pytest.mark.kernel
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_streamed_centre_is_the_mean_of_the_rows_it_was_given(layout, dtype):
    model, centres = MiniBatchKMeans(19, init=X[:19], reassignment_ratio=0), X[:19].copy()
    sums, counts = np.zeros_like(centres), np.zeros(19)
    for rows in np.split(np.arange(len(X)), [50, 51, 700]):
        labels = cdist(X[rows], centres).argmin(axis=1)
        np.add.at(sums, labels, X[rows] * WEIGHTS[rows, None])
        np.add.at(counts, labels, WEIGHTS[rows])
        centres[counts > 0] = sums[counts > 0] / counts[counts > 0, None]
        model.partial_fit(layout(X[rows].astype(dtype)), sample_weight=WEIGHTS[rows])
        assert_allclose(model.cluster_centers_, centres, atol=1e-5)
        squared = cdist(X[rows], centres, "sqeuclidean")
        assert_array_equal(model.labels_, squared.argmin(axis=1))
        assert model.inertia_ == pytest.approx(squared.min(axis=1) @ WEIGHTS[rows], 1e-4)
    assert (model.n_steps_, model.cluster_centers_.dtype) == (4, dtype)


def test_a_stream_resumes_from_a_pickle():
    model = MiniBatchKMeans(30, reassignment_ratio=0.5).fit(X[:500])
    copy, before = pickle.loads(pickle.dumps(model)), model.cluster_centers_
    for batch in np.split(X, 10):
        model.partial_fit(batch)
    assert_array_equal(before, copy.cluster_centers_)
    for batch in np.split(X, 10):
        copy.partial_fit(batch)
    assert_array_equal(copy.cluster_centers_, model.cluster_centers_)


def test_a_stranded_centre_moves_to_a_row_that_has_weight():
    rows, weights = np.arange(100.0)[:, None], np.isin(np.arange(100), [0, 1, 2, 3])
    model = MiniBatchKMeans(2, init=[[0], [1e9]]).partial_fit(rows, sample_weight=weights)
    assert model.cluster_centers_.max() <= 3


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_mostly_zero_weights(init):
    model = MiniBatchKMeans(3, init=init, batch_size=5, random_state=0)
    model.fit(np.arange(5000.0)[:, None], sample_weight=np.arange(5000) < 6)
    assert model.cluster_centers_.max() <= 5


def test_batches_match_by_name_and_a_bad_one_changes_nothing():
    frame, model = pd.DataFrame(X, columns=list("abcde")), MiniBatchKMeans(4, random_state=0)
    with pytest.raises(ValueError, match="n_samples=3 should be >= n_clusters=4"):
        model.partial_fit(frame[:3])
    with pytest.raises(NotFittedError):
        model.predict(frame)
    model.partial_fit(frame[:100])
    with pytest.raises(ValueError, match="'b'"):
        model.partial_fit(frame.assign(b=np.nan))
    model.partial_fit(frame.iloc[100:, ::-1])
    expected = MiniBatchKMeans(4, random_state=0).partial_fit(X[:100]).partial_fit(X[100:])
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    model.cluster_centers_ = X[:9]
    with pytest.raises(ValueError, match="started with 4 clusters"):
        model.partial_fit(frame)


@pytest.mark.parametrize(("dtype", "scale"), [(np.float64, 2.0**-900), (np.float32, 2.0**100)])
def test_the_unit_of_a_stream_does_not_matter(dtype, scale):
    plain, scaled = MiniBatchKMeans(4, random_state=0), MiniBatchKMeans(4, random_state=0)
    for batch in np.split(X.astype(dtype), 4):
        plain.partial_fit(batch)
        scaled.partial_fit(batch * scale)
    assert scaled.cluster_centers_.dtype == dtype
    assert_allclose(scaled.cluster_centers_ / scale, plain.cluster_centers_, atol=1e-5)


def test_too_small_an_init_size_is_raised():
    with pytest.warns(RuntimeWarning, match="init_size=2"):
        MiniBatchKMeans(5, init_size=2).fit(X)


def test_fit_predict_needs_no_compute_labels():
    model = MiniBatchKMeans(5, compute_labels=False)
    assert_array_equal(model.fit_predict(X), model.predict(X))


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_clusters", [1, 40])
def test_the_labels_of_a_step_are_those_of_a_full_search(dtype, n_clusters):
    batches = np.random.default_rng(0).integers(0, 9, (8, 20_000, 3)).astype(dtype)
    one, two = (
        MiniBatchKMeans(n_clusters, reassignment_ratio=0.4, random_state=0, n_jobs=n_jobs)
        for n_jobs in (1, 2)
    )
    for batch in batches:
        assert_array_equal(one.partial_fit(batch).labels_, one.predict(batch))
        assert one.inertia_ == pytest.approx(-one.score(batch))
        assert two.partial_fit(batch).inertia_ == one.inertia_


def test_small_batches_of_wide_sparse_rows_move_the_centres_as_dense_ones_do():
    rows = random_sparse((120, 20_000), density=1e-3, format="csr")
    rows = rows.multiply(np.linspace(1, 2, 120)[:, None]).tocsr()
    options = {"init": rows[:12].toarray() / 2, "reassignment_ratio": 0.2, "random_state": 0}
    ours, dense = MiniBatchKMeans(12, **options), MiniBatchKMeans(12, **options)
    for batch in (rows[:30], rows[30:31], rows[31:] * 0, rows[31:]):
        ours.partial_fit(batch)
        dense.partial_fit(batch.toarray())
        assert_allclose(ours.cluster_centers_, dense.cluster_centers_, atol=1e-12)
        assert ours.inertia_ == pytest.approx(dense.inertia_)
