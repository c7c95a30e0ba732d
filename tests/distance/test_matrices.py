"""Filling matrices, for any metric; similarities; and metrics that the user gives."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial import distance as scipy_distance
from sklearn.metrics.pairwise import cosine_similarity

from bitgrove.distance import paired_distances, pairwise_distances, pairwise_similarity, pdist
from bitgrove.distance._vectors import VectorMetric


def random_rows(*shape):
    return np.random.default_rng(shape).random(shape)


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seconds", [1e-10, 5e-9, 1e-7, 1e-6, 1e-4])
@pytest.mark.parametrize("size", [1, 2, 63, 64, 65, 129, 403])
def test_every_cut_into_blocks_gives_the_same_matrix(monkeypatch, dtype, seconds, size):
    monkeypatch.setattr(VectorMetric, "seconds_per_pair", lambda *_: seconds)
    X = pd.DataFrame((random_rows(size, 3) * 100).round().astype(dtype))
    expected = scipy_distance.cdist(X, X, "cityblock")
    for n_jobs in (1, 3):
        assert_array_equal(pairwise_distances(X, metric="l1", n_jobs=n_jobs), expected)
        assert_array_equal(pairwise_distances(X[:70], X, "l1", n_jobs=n_jobs), expected[:70])
        assert_array_equal(pdist(X, "l1", n_jobs=n_jobs), expected[np.triu_indices(size, 1)])
        found = paired_distances(X, X[::-1], "l1", n_jobs=n_jobs)
        assert_array_equal(found, expected[:, ::-1].diagonal())


@pytest.mark.parametrize("function", [pairwise_distances, pdist])
def test_little_memory_is_used_beyond_the_result(function):
    X = random_rows(2500, 40)
    tracemalloc.start()
    result = function(X, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * result.nbytes
    assert_allclose(result.ravel()[-2], np.linalg.norm(X[-1] - X[-2 - (function is pdist)]))


@pytest.mark.parametrize("function", [pairwise_distances, pdist, pairwise_similarity])
def test_a_result_too_large_for_memory_is_refused(function):
    with pytest.raises(MemoryError, match=r"GiB.*in batches"):
        function(np.ones((3_000_000, 1)))


def test_a_function_is_called_once_for_each_pair_in_scipy_order():
    X, calls = random_rows(70, 2), []

    def lopsided(x, y, scale):
        calls.append(1)
        return scale * x[0] + y[1]

    found = pdist(X, lopsided, scale=2)
    assert len(calls) == 70 * 69 // 2
    assert_array_equal(found, scipy_distance.pdist(X, lopsided, scale=2))
    calls.clear()
    square = pairwise_distances(X, metric=lopsided, scale=2)
    assert len(calls) == 70 * 71 // 2
    assert_array_equal(square, scipy_distance.squareform(found) + np.diag(X @ [2, 1]))


def test_a_function_gets_other_items_as_they_are():
    assert_array_equal(pdist(["a", "abc", ""], lambda x, y: abs(len(x) - len(y))), [2, 1, 3])


@pytest.mark.parametrize(("result", "message"), [(np.nan, "returned nan"), ([1, 2], "one number")])
def test_a_function_must_return_a_number(result, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pdist([[1], [2]], lambda x, y: result)


def test_precomputed_distances_pass_through():
    D = random_rows(70, 70)
    assert_array_equal(pairwise_distances(D, metric="precomputed"), D)
    assert_array_equal(pdist(D, "precomputed"), D[np.triu_indices(70, 1)])
    with pytest.raises(ValueError, match="a square matrix"):
        pairwise_distances(D[:3], metric="precomputed")
    with pytest.raises(ValueError, match="Negative values"):
        pairwise_distances(-D, metric="precomputed")
    with pytest.raises(ValueError, match="NaN"):
        pairwise_distances(np.where(D > 0.9, np.nan, D), metric="precomputed")
    assert_array_equal(pairwise_distances(D * -0.0, metric="precomputed"), 0)


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(2, 3), (37, 5), (400, 70)], ids=str)
@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("dot", lambda X: X @ X.T),
        ("cosine", cosine_similarity),
        ("covariance", np.cov),
        ("pearson", np.corrcoef),
    ],
)
def test_similarities_match_numpy(name, oracle, shape, dtype):
    X = (random_rows(*shape) - 0.4).astype(dtype)
    expected, tolerance = oracle(X.astype(np.float64)), 50 * np.finfo(dtype).eps
    found = pairwise_similarity(X, metric=name)
    assert found.dtype == dtype
    assert_allclose(found, expected, tolerance, tolerance)
    assert_allclose(pairwise_similarity(X[:1], X, name), expected[:1], tolerance, tolerance)


@pytest.mark.parametrize("name", ["jaccard", "dice"])
def test_set_similarities_complement_scipy(name):
    X = random_rows(70, 90) < 0.3
    assert_allclose(pairwise_similarity(X, metric=name), 1 - scipy_distance.cdist(X, X, name))


@pytest.mark.parametrize("name", ["dot", "cosine"])
def test_sparse_similarities_match_dense_ones(name):
    X = np.maximum(random_rows(70, 9) - 0.8, 0)
    found = pairwise_similarity(csr_array(X), metric=name)
    assert_allclose(found, pairwise_similarity(X, metric=name), atol=1e-14)


def test_pearson_ignores_shift_and_scale_and_stays_in_range():
    X = (random_rows(30, 9) * 100).round()
    found = pairwise_similarity(X * 3 + 1e12, X, "pearson")
    assert_allclose(found, np.corrcoef(X), atol=1e-14)
    assert np.abs(found).max() <= 1


def test_rows_without_direction_are_like_nothing():
    assert_array_equal(pairwise_similarity([[0, 0], [0, 2]]), [[0, 0], [0, 1]])
    assert_array_equal(pairwise_similarity([[0.1] * 3], [[0.1] * 3, [1, 2, 4]], "pearson"), 0)


@pytest.mark.parametrize(("dtype", "size"), [(np.float32, 1e20), (np.float64, 1e160)])
@pytest.mark.parametrize(
    ("name", "n_rows"), [("dot", 2), ("dot", 40), ("covariance", 2), ("covariance", 40)]
)
def test_products_that_overflow_are_refused(name, n_rows, dtype, size):
    X = np.resize(np.array([[size, size, 0], [size, -size, 0]], dtype), (n_rows, 3))
    with pytest.raises(ValueError, match=f"overflow {np.dtype(dtype)}.*Rescale"):
        pairwise_similarity(X, metric=name)
    assert np.isfinite(pairwise_similarity(X, np.ones_like(X), name)).all()


def test_bad_similarities_are_explained():
    with pytest.raises(ValueError, match="'euclidean' is not a similarity"):
        pairwise_similarity(np.ones((2, 2)), metric="euclidean")
    with pytest.raises(ValueError, match="needs at least 2"):
        pairwise_similarity(np.ones((2, 1)), metric="covariance")
