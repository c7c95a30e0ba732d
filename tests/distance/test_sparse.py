import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise as peer

from bitgrove.distance import paired_distances, pairwise_distances, pairwise_similarity, pdist
from bitgrove.distance._blocks import full_matrix
from bitgrove.distance._vocabulary import resolve

METRICS = ["euclidean", "sqeuclidean", "cityblock", "cosine"]


def random_rows(seed, n_rows, n_columns, density=0.3, whole=False):
    """Columns range from full to rare, as words do. No row is empty."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    X = np.ceil(np.abs(3 * X)) * np.sign(X) if whole else X
    kept = rng.random(X.shape) < density * rng.pareto(1, n_columns)
    kept[np.arange(n_rows), rng.integers(n_columns, size=n_rows)] = True
    return sparse.csr_array(X * kept)


@pytest.mark.kernel
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.integers(1, 90),
    n_columns=st.integers(1, 300),
    density=st.sampled_from([0.001, 0.1, 100]),
    whole=st.booleans(),
    name=st.sampled_from(METRICS),
)
def test_agrees_with_scipy_on_the_dense_rows(seed, n_rows, n_columns, density, whole, name):
    X = random_rows(seed, n_rows, n_columns, density, whole)
    dense = X.toarray()
    distances = pairwise_distances(X, X.copy(), name)
    assert_allclose(distances, cdist(dense, dense, name), rtol=1e-11, atol=1e-14)
    assert_array_equal(distances, distances.T)
    assert_array_equal(distances.diagonal(), 0)
    assert_array_equal(pairwise_distances(dense, X, name), distances)
    assert_array_equal(pairwise_distances(X.tocoo(), dense, name), distances)
    assert_array_equal(pairwise_distances(X[-2:], X, name), distances[-2:])
    assert_array_equal(paired_distances(X, X[::-1], name), distances[:, ::-1].diagonal())


@pytest.mark.kernel
@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("n_dense", [3, 70, 200])
@pytest.mark.parametrize("share_of_zeros", [0, 0.4])
def test_dense_rows_on_either_side_of_many_sparse_ones(name, n_dense, share_of_zeros):
    X, rng = random_rows(0, 1500, 60, 0.02), np.random.default_rng(1)
    dense = rng.normal(size=(n_dense, 60)) * (rng.random((n_dense, 60)) >= share_of_zeros)
    distances = pairwise_distances(X, dense, name)
    assert_allclose(distances, cdist(X.toarray(), dense, name), rtol=1e-11)
    assert_array_equal(pairwise_distances(dense, X, name, n_jobs=3), distances.T)


@pytest.mark.kernel
@pytest.mark.parametrize("name", [*METRICS, "jaccard"])
def test_many_chunks_on_many_threads(name):
    X = random_rows(0, 5300, 60, 0.02)
    dense = X.toarray() != 0 if name == "jaccard" else X.toarray()
    wide = pairwise_distances(X[:40], X, name, n_jobs=3)
    assert_allclose(wide, cdist(dense[:40], dense, name), rtol=1e-11, atol=1e-14)
    square = pairwise_distances(X[:1200], metric=name, n_jobs=3)
    assert_array_equal(square[:40], wide[:, :1200])
    assert_array_equal(pdist(X[:1200], name, n_jobs=1), square[np.triu_indices(1200, 1)])


@pytest.mark.kernel
@pytest.mark.parametrize("name", [*METRICS, "jaccard"])
def test_a_billion_columns_cost_no_memory(name):
    X = random_rows(1, 100, 500, 0.001)
    spread = sparse.csr_array((X.data, X.indices * 2_000_000, X.indptr), (100, 10**9))
    expected = pairwise_distances(X, metric=name)
    tracemalloc.start()
    distances = pairwise_distances(spread, metric=name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(distances, expected)
    assert peak < 5e6


def test_close_rows_do_not_cancel():
    X = sparse.csr_array(np.float32([[1.0] * 1000, [1.001] * 1000]))
    assert pdist(X).dtype == np.float32
    assert_allclose(pdist(X), 0.031624, rtol=2e-5)
    far = sparse.csr_array([[1e12, 0.5, 0], [1e12, 0, 0.25]])
    assert_allclose(pdist(far, "sqeuclidean"), 0.3125, rtol=1e-15)
    assert_allclose(pdist(sparse.csr_array([[1, 1e-9], [1, 0]]), "cosine"), 5e-19)


@pytest.mark.parametrize("unit", [1e-300, 1e-160, 1e160, 1e300])
def test_the_unit_does_not_matter(unit):
    X = random_rows(2, 12, 9)
    for name in "euclidean", "manhattan":
        assert_allclose(pdist(X * unit, name) / unit, pdist(X, name), rtol=1e-11)
    assert_allclose(pdist(X * unit, "cosine"), pdist(X, "cosine"), atol=1e-14)


@pytest.mark.parametrize("name", METRICS)
def test_empty_rows_are_measured_as_dense_ones_are(name):
    X = np.array([[0, 0], [3, 4], [0, 0]])
    expected = pairwise_distances(X, metric=name)
    assert_allclose(pairwise_distances(sparse.csr_array(X), metric=name), expected)


def test_similarities_agree_with_scikit_learn():
    X, Y = random_rows(3, 30, 50), random_rows(4, 70, 50)
    assert_allclose(pairwise_similarity(X, Y, "dot"), (X @ Y.T).toarray(), atol=1e-13)
    assert_allclose(pairwise_similarity(X, Y), peer.cosine_similarity(X, Y), atol=1e-14)


def test_minkowski_of_one_and_two_and_duplicate_entries():
    X = sparse.csr_array(([4.0, 1.0, 2.0], [1, 0, 0], [0, 3, 3]), (2, 2))
    assert_array_equal([pdist(X, "minkowski", p=1), pdist(X, "minkowski")], [[7], [5]])
    assert_array_equal(X.indices, [1, 0, 0])


def test_takes_the_parameters_that_scikit_learn_passes():
    X = sparse.csr_array([[3.0, 4.0], [0, 0]])
    assert_array_equal([pdist(X, squared=True), pdist(X, "minkowski", p=2, w=None)], [[25], [5]])


@pytest.mark.parametrize(
    ("X", "name", "params", "message"),
    [
        (sparse.eye_array(2), "chebyshev", {}, "does not take sparse input.*toarray"),
        (sparse.eye_array(2), "minkowski", {"p": 3}, "with p=3 does not take sparse"),
        (sparse.eye_array(2), "cosine", {"w": [1, 2]}, "only with dense input"),
        (sparse.eye_array(2) * np.nan, "euclidean", {}, "'x0' holds a missing value"),
        (sparse.csr_array((2, 2**40)), "euclidean", {}, "the limit is"),
    ],
)
def test_bad_input_is_named(X, name, params, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pdist(X, name, **params)


def test_a_damaged_state_never_reaches_memory():
    metric, items, _ = resolve("euclidean", {}, random_rows(5, 40, 9))
    with pytest.raises(ValueError, match="do not fit"):
        full_matrix(metric, items, replace(items, starts=items.starts * 2), 1, "")
    strays = replace(items, columns=-1 - items.columns)
    assert full_matrix(metric, items, strays, 1, "").shape == (40, 40)
