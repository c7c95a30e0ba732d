"""Every route of the search gives what sorting the full matrix of distances gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from bitgrove._threads import Pool
from bitgrove.distance import (
    _scan,
    _search,
    nearest_neighbors,
    pairwise_distances,
    radius_neighbors,
)
from bitgrove.distance._blocks import full_matrix
from bitgrove.distance._question import NeedsChecking, Question
from bitgrove.distance._tree_search import TreeSearch
from bitgrove.distance._vocabulary import resolve
from random_tables import random_sparse

DTYPES = [np.float32, np.float64]
ROUTES = ["tree", "tiles", "codes"]


def force(patch, route):
    def choose(scan, radius, pool):
        if route != "tree" or scan.question.norm is None:
            return None
        if scan.question.unchecked:
            raise NeedsChecking
        return TreeSearch(scan.question, pool)

    patch.setattr(_search, "_choose_tree", choose)
    patch.setattr(_scan.Scan, "_codes_pay", lambda scan: route == "codes")


def check(X, Y, k, metric="euclidean", n_jobs=None, **params):
    """Compare both searches, bit for bit, with the matrix."""
    matrix = full_matrix(*resolve(metric, params, X, Y), None, "")
    matrix[np.isnan(matrix)] = np.inf
    if Y is None:
        np.fill_diagonal(matrix, np.nan)
    expected = np.argsort(matrix, axis=1, kind="stable")[:, :k]
    distances, indices = nearest_neighbors(X, Y, k, metric, n_jobs=n_jobs, **params)
    assert_array_equal(indices, expected)
    assert_array_equal(distances, np.take_along_axis(matrix, expected, 1), strict=True)

    radius = np.sort(distances[:, -1])[len(distances) // 2]
    rows, columns = np.nonzero(matrix <= radius)
    for by_distance in (False, True):
        distances, indices = radius_neighbors(
            X, Y, radius, metric, sort_results=by_distance, n_jobs=n_jobs, **params
        )
        if by_distance:
            columns = columns[np.lexsort((matrix[rows, columns], rows))]
        assert_array_equal([len(found) for found in indices], np.bincount(rows, None, len(matrix)))
        assert_array_equal(np.concatenate(indices), columns)
        assert_array_equal(np.concatenate(distances), matrix[rows, columns])


def make_rows(kind, n_rows, n_columns, dtype, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    limits = np.finfo(dtype)
    if kind == "grid":
        X = X.round()
    elif kind == "duplicates":
        X = X[rng.integers(min(n_rows, 5), size=n_rows)]
    elif kind == "clusters":
        X += 300 * rng.normal(size=(4, n_columns))[rng.integers(4, size=n_rows)]
    elif kind == "shifted":
        X += 0.01 / limits.eps
    elif kind == "uneven":
        X *= np.exp(3 * rng.normal(size=n_columns)) * np.exp(3 * rng.normal(size=(n_rows, 1)))
    elif kind == "signs":  # Codes of full length whose products all have one sign.
        X = np.sign(X[:, :1]) + X * 1e-3
    elif kind == "tiny":
        X *= np.sqrt(limits.tiny) / 100
    elif kind == "huge":
        X[::3] *= limits.max / 8
    return X.astype(dtype)


KINDS = ["normal", "grid", "duplicates", "clusters", "shifted", "uneven", "signs", "tiny", "huge"]


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("route", ROUTES)
def test_awkward_rows(monkeypatch, route, kind, dtype):
    force(monkeypatch, route)
    for n_columns in (2, 19, 131):
        X = make_rows(kind, 1300, n_columns, dtype)
        check(X[:70], X[70:], 3, "sqeuclidean")
        check(X[:2], X[2:], 7)
        check(X[:13], X[13:], 110)
    check(X[:150], None, 1)


@pytest.mark.kernel
@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.sampled_from(ROUTES),
    st.sampled_from(KINDS),
    st.sampled_from(DTYPES),
    st.integers(0, 40),
    st.integers(2, 600),
    st.integers(1, 70),
    st.integers(1, 200),
)
def test_any_shape(route, kind, dtype, n_queries, n_targets, n_columns, k):
    X = make_rows(kind, n_queries + n_targets, n_columns, dtype, seed=k)
    with pytest.MonkeyPatch.context() as patch:
        force(patch, route)
        if n_queries:
            check(X[:n_queries], X[n_queries:], min(k, n_targets))
        else:
            check(X[:200], None, min(k, len(X[:200]) - 1))


@pytest.mark.kernel
@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(
    ("n_queries", "n_targets", "n_columns"),
    [(1, 200_000, 24), (9, 60_000, 24), (2100, 900, 3), (400, 3000, 7), (300, 3000, 80)],
)
def test_threads_and_chosen_routes(n_queries, n_targets, n_columns, n_jobs):
    X = make_rows("grid", n_queries + n_targets, n_columns, np.float64)
    check(X[:n_queries], X[n_queries:], 6, n_jobs=n_jobs)


@pytest.mark.parametrize("route", ROUTES)
def test_pairs_fill_many_batches(monkeypatch, route):
    force(monkeypatch, route)
    X = make_rows("normal", 2100, 9, np.float32)
    check(X[:100], X[100:], 1500)


def test_a_deep_tree_agrees_with_scipy():
    X, Y = np.split(make_rows("clusters", 80_000, 2, np.float64), [5000])
    distances, indices = nearest_neighbors(X, Y, 4, n_jobs=2)
    expected = KDTree(Y).query(X, 4)
    assert_allclose(distances, expected[0], rtol=1e-14)
    assert_array_equal(indices, expected[1])


def test_without_y_means_what_it_does_in_scikit_learn():
    X = make_rows("normal", 200, 3, np.float64)
    peer = NearestNeighbors(radius=0.6).fit(X)
    assert_array_equal(nearest_neighbors(X)[1], peer.kneighbors()[1])
    assert_array_equal(nearest_neighbors(X, X)[1], peer.kneighbors(X)[1])
    ours = radius_neighbors(X, radius=0.6, sort_results=True)[1]
    theirs = peer.radius_neighbors(sort_results=True)[1]
    assert [list(found) for found in ours] == [list(found) for found in theirs]


def test_equal_rows_do_not_take_quadratic_time():
    distances, indices = nearest_neighbors(np.ones((300_000, 2)), n_neighbors=2)
    assert not distances.any()
    assert indices[:3].tolist() == [[1, 2], [0, 2], [0, 1]]
    assert (indices[3:] == [0, 1]).all()


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("route", ["tiles", "codes"])
def test_wide_rows(monkeypatch, route, dtype):
    force(monkeypatch, route)
    X = make_rows("normal", 1500, 769, dtype)
    check(X[:53], X[53:], 2)
    check(X[:3], X[3:], 2)


@pytest.mark.kernel
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "metric", ["manhattan", "chebyshev", "mahalanobis", "cosine", "correlation"]
)
def test_metrics_with_a_norm(monkeypatch, metric, route):
    force(monkeypatch, route)
    X = make_rows("grid", 700, 3, np.float32)
    check(X, None, 30, metric)
    check(X[:20], X[:90], 90, metric)


def test_opposite_directions_are_within_two():
    X = make_rows("normal", 300, 7, np.float32)
    distances, _ = radius_neighbors(X, -X, 2, "cosine")
    assert {len(found) for found in distances} == {300}
    assert np.concatenate(distances).max() == 2


@pytest.mark.parametrize("metric", ["chi2", "kl", "jensenshannon", "psi", "gower"])
def test_metrics_without_a_norm(metric):
    X = np.random.default_rng(0).integers(5, size=(1300, 4)) + np.eye(4)[0]
    check(X[:90], X[90:], 20, metric)


def test_undefined_distances_come_last():
    X = [[1, np.nan], [np.nan, 2], [4, np.nan]]
    distances, indices = nearest_neighbors(X, n_neighbors=2, metric="nan_euclidean")
    assert indices.tolist() == [[2, 1], [0, 2], [0, 1]]
    assert np.isinf(distances).tolist() == [[False, True], [True, True], [False, True]]


@pytest.mark.parametrize("kind", ["normal", "duplicates", "uneven"])
@pytest.mark.parametrize(
    ("metric", "params"),
    [("haversine", {}), *(("minkowski", {"p": p}) for p in (0.3, 1.5, 3, 40))],
)
def test_metrics_that_euclidean_distance_bounds(metric, params, kind):
    X = make_rows(kind, 1100, 2 if metric == "haversine" else 4, np.float64)
    if metric == "haversine":
        X = np.arctan(X) * [1, 2]
    matrix = pairwise_distances(X, metric=metric, **params)
    np.fill_diagonal(matrix, np.inf)
    distances, indices = nearest_neighbors(X, None, 3, metric, **params)
    assert_allclose(distances, np.sort(matrix)[:, :3], rtol=1e-13)
    if kind != "uneven":
        assert_array_equal(indices, np.argsort(matrix, kind="stable")[:, :3])
    radius = np.median(distances[:, -1]) * 1.001
    _, indices = radius_neighbors(X, None, radius, metric, **params)
    assert_array_equal(np.concatenate(indices), np.nonzero(matrix <= radius)[1])


@pytest.mark.kernel
@pytest.mark.parametrize("n_queries", [1, 12, 60])
@pytest.mark.parametrize("n_columns", [2, 40])
@pytest.mark.parametrize("row", [1, 9000, -1])
def test_a_large_y_is_checked_while_it_is_searched(n_queries, n_columns, row):
    X, Y = np.split(make_rows("normal", 16_100, n_columns, np.float32), [n_queries])
    for value in (np.nan, -np.inf):
        Y[row, -1] = value
        for search in (nearest_neighbors, radius_neighbors):
            with pytest.raises(ValueError, match=f"of Y holds .* in row {row % len(Y)},"):
                search(X, Y)
    Y[2:] = 1e30
    Y[1] = X[0]
    assert_allclose(nearest_neighbors(X, Y, 3)[0][:, -1], 1e30 * n_columns**0.5, rtol=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "jaccard"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_sparse_rows(metric, dtype):
    Y = random_sparse((1300, 60), density=0.05, format="csr", dtype=dtype)
    check(Y[:2], Y, 4, metric)
    check(Y[:40].toarray(), Y, 4, metric)
    check(Y[:200], None, 4, metric)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("search", [nearest_neighbors, radius_neighbors])
def test_ctrl_c_stops_a_search(monkeypatch, interrupt_soon, route, search):
    force(monkeypatch, route)
    X = np.random.default_rng(0).random((200_000, 48), np.float32)
    with pytest.raises(KeyboardInterrupt):
        interrupt_soon(lambda: search(X, n_jobs=2))


def test_a_tree_that_cannot_prune_is_not_used():
    X = np.random.default_rng(0).random((20_000, 24), np.float32)
    scan = _scan.Scan(Question(*resolve("manhattan", None, X)), 10)
    assert _search._choose_tree(scan, np.inf, Pool(1, 0)) is None


def test_frames_match_columns_by_name():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(make_rows("normal", 50, 3, np.float64), columns=["长", "宽", "高"])
    indices = nearest_neighbors(frame, frame[["高", "长", "宽"]], 1)[1]
    assert_array_equal(indices[:, 0], np.arange(50))


def test_strings_series_and_functions():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("我樂怒了"), rng.integers(6))) for _ in range(150)]
    check(words, None, 4, "levenshtein")
    series = [rng.normal(size=rng.integers(2, 9)) for _ in range(80)]
    check(series[:10], series[10:], 3, "dtw")
    check(words[:5], words, 70, lambda a, b: abs(len(a) - len(b)))
    distances, indices = nearest_neighbors([[0]], np.arange(300)[:, None], 99, lambda a, b: -b[0])
    assert_array_equal(indices[0], np.arange(299, 200, -1))
    assert_array_equal(distances, -indices)


def test_precomputed_distances():
    matrix = np.random.default_rng(0).integers(30, size=(70, 2100)).astype(float)
    check(matrix, np.empty((2100, 1)), 5, "precomputed")
    check(matrix[:, :70], None, 69, "precomputed")


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"n_neighbors": 0}, ValueError, "at least 1, not 0"),
        ({"n_neighbors": 1.5}, TypeError, "whole number, not 1.5"),
        ({"n_neighbors": True}, TypeError, "whole number"),
        ({"n_neighbors": 6}, ValueError, "is 6, but each row of X has only 5 others"),
        ({"Y": np.eye(6)[:3]}, ValueError, "is 5, but Y has 3 rows"),
        ({"Y": np.eye(7)}, ValueError, "Y has 7"),
        ({"Y": np.full((9, 6), np.nan)}, ValueError, "NaN"),
        ({"n_jobs": 0}, ValueError, "n_jobs=0"),
        ({"radius": -1}, ValueError, "0 or more, not -1"),
        ({"radius": np.nan}, ValueError, "0 or more, not nan"),
        ({"radius": "1"}, TypeError, "must be a number"),
    ],
)
def test_bad_arguments(arguments, error, words):
    search = radius_neighbors if "radius" in arguments else nearest_neighbors
    with pytest.raises(error, match=words):
        search(np.eye(6), **arguments)


def test_answers_that_cannot_fit_are_refused():
    X = np.arange(2e6)[:, None].astype(np.float32)
    with pytest.raises(MemoryError, match="Lower n_neighbors"):
        nearest_neighbors(X, n_neighbors=10**6)
    with pytest.raises(MemoryError, match="radius=inf"):
        radius_neighbors(X, X[:100_000], np.inf)


@pytest.mark.kernel
@pytest.mark.parametrize("route", ["tiles", "codes"])
@pytest.mark.parametrize("k", [1, 5, 60])
def test_a_query_with_enough_copies_keeps_the_earliest(monkeypatch, route, k):
    force(monkeypatch, route)
    X = np.random.default_rng(0).normal(size=(400, 12)).astype(np.float32)
    X[100::2] = X[0]
    check(X, None, k)
    check(X[:150], X, k)
