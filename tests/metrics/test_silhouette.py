import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import metrics as reference

from bitgrove.metrics import silhouette_samples, silhouette_score


def sample(n_rows, n_clusters, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.r_[:n_clusters, rng.integers(0, n_clusters, n_rows - n_clusters)])
    return rng.normal(size=(n_rows, 3)) + labels[:, None] % 5, labels


def expected(distances, labels):
    return reference.silhouette_samples(distances, labels, metric="precomputed")


@pytest.mark.kernel
@pytest.mark.parametrize(("n_rows", "n_clusters"), [(3, 2), (257, 2), (1100, 128), (700, 300)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-5)])
def test_equals_scikit_learns(n_rows, n_clusters, dtype, tolerance):
    X, labels = sample(n_rows, n_clusters)
    distances = cdist(X, X)
    wanted = pytest.approx(expected(distances, labels), abs=tolerance)
    assert silhouette_samples(X.astype(dtype), labels) == wanted
    assert silhouette_samples(distances.astype(dtype), labels, metric="precomputed") == wanted


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("abcd")), min_size=3, max_size=20))
def test_duplicates_and_single_rows(rows):
    X, labels = [[value] for value, _ in rows], [label for _, label in rows]
    if 1 < len(set(labels)) < len(rows):
        assert silhouette_samples(X, labels) == pytest.approx(expected(cdist(X, X), labels))
    else:
        with pytest.raises(ValueError, match="Number of labels is"):
            silhouette_samples(X, labels)


@pytest.mark.kernel
def test_a_function_with_parameters():
    X, labels = sample(40, 3)
    found = silhouette_samples(X, labels, metric=lambda x, y, p: np.linalg.norm(x - y, p), p=3)
    assert found == pytest.approx(expected(cdist(X, X, "minkowski", p=3), labels))


def test_asymmetric_distances_are_read_by_row():
    distances = np.random.default_rng(0).random((30, 30)) * (1 - np.eye(30))
    labels = np.arange(30) % 3
    found = silhouette_samples(distances, labels, metric="precomputed")
    assert found == pytest.approx(expected(distances, labels))


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_the_sample_is_scikit_learns(metric):
    X, labels = sample(200, 4)
    X = cdist(X, X) if metric == "precomputed" else X
    options = {"metric": metric, "sample_size": 50, "random_state": 3}
    wanted = reference.silhouette_score(X, labels, **options)
    assert silhouette_score(X, labels, **options) == pytest.approx(wanted)


def test_offset_and_unit_do_not_matter():
    X, labels = sample(300, 4)
    wanted = pytest.approx(silhouette_samples(X, labels), abs=1e-6)
    assert silhouette_samples(X + 1e8, labels) == wanted
    assert silhouette_samples(X * 1e-30, labels) == wanted


@pytest.mark.parametrize("n_clusters", [5, 2000])
def test_same_bits_at_any_n_jobs_in_linear_memory(n_clusters):
    X, labels = sample(6000, n_clusters)
    tracemalloc.start()
    alone, shared = (silhouette_samples(X, labels, n_jobs=n) for n in (1, 3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(alone, shared)
    assert peak < 10e6


def test_bad_input():
    X, labels = sample(10, 2)
    with pytest.raises(ValueError, match="X has 10 rows, but labels has 9"):
        silhouette_score(X, labels[1:])
    with pytest.raises(ValueError, match="non-zero elements on the diagonal"):
        silhouette_score(cdist(X, X) + 1, labels, metric="precomputed")
    with pytest.raises(ValueError, match="sample_size must be a positive integer"):
        silhouette_score(X, labels, sample_size=0.5)
    with pytest.raises(ValueError, match="mean distance of inf"):
        silhouette_score(X, labels, metric=lambda x, y: np.inf)


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("place", [(0, 1), (20, 36), (36, 0), (5, 5)])
@pytest.mark.parametrize(
    ("value", "message"), [(-1e-9, "Negative values"), (np.nan, "NaN"), (np.inf, "inf")]
)
def test_one_unsound_distance_in_a_matrix_is_refused(dtype, place, value, message):
    X, labels = sample(37, 5)
    distances = cdist(X, X).astype(dtype)
    distances[place] = -0.0
    assert np.isfinite(silhouette_score(distances, labels, metric="precomputed"))
    distances[place] = value
    with pytest.raises(ValueError, match=message):
        silhouette_score(distances, labels, metric="precomputed")
