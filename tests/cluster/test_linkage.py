import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_iris, make_blobs

from bitgrove import distance
from bitgrove.cluster import _linkage, _single_linkage, linkage

pytestmark = pytest.mark.kernel

ANY_METRIC = ["single", "complete", "average", "weighted"]
CENTRED = ["ward", "centroid", "median"]
METHODS = ANY_METRIC + CENTRED


def blobs(n_rows, n_columns):
    return make_blobs(n_rows, n_columns, centers=7, random_state=n_rows)[0]


def assert_same_tree(ours, theirs, rtol=1e-9):
    assert_array_equal(ours[:, [0, 1, 3]], theirs[:, [0, 1, 3]])
    assert_allclose(ours[:, 2], theirs[:, 2], rtol=rtol)


def between(method, X, a, b):
    """The definition. A cluster maps its rows to the shares that halving at each merge gives."""
    A, B = X[list(a)], X[list(b)]
    pairs = np.linalg.norm(A[:, None] - B, axis=2)
    halved_a, halved_b = np.array(list(a.values())), np.array(list(b.values()))
    centres = np.linalg.norm(A.mean(axis=0) - B.mean(axis=0))
    return {
        "single": pairs.min(),
        "complete": pairs.max(),
        "average": pairs.mean(),
        "weighted": halved_a @ pairs @ halved_b,
        "ward": centres * np.sqrt(2 * len(a) * len(b) / (len(a) + len(b))),
        "centroid": centres,
        "median": np.linalg.norm(halved_a @ A - halved_b @ B),
    }[method]


def assert_merges_closest_pairs(method, X, matrix):
    clusters = {row: {row: 1.0} for row in range(len(X))}
    for step, (a, b, height, size) in enumerate(matrix):
        pairs = itertools.combinations(clusters.values(), 2)
        least = min(between(method, X, *pair) for pair in pairs)
        a, b = clusters.pop(int(a)), clusters.pop(int(b))
        assert_allclose([height, between(method, X, a, b)], least, atol=1e-7)
        assert size == len(a) + len(b)
        clusters[len(X) + step] = {row: share / 2 for row, share in (a | b).items()}
    assert len(clusters) == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(2, 1), (37, 3), (1100, 1), (1500, 2), (1400, 4), (900, 40)])
def test_rows_match_scipy(method, shape):
    X = blobs(*shape)
    assert_same_tree(linkage(X, method), hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_rows", [3, 60, 700])
def test_given_distances_match_scipy_and_are_left_alone(method, n_rows):
    condensed = pdist(blobs(n_rows, 5))
    condensed.flags.writeable = False
    expected = hierarchy.linkage(condensed.copy(), method)  # SciPy 1.13 needs it writable.
    assert_same_tree(linkage(condensed, method), expected)
    assert_same_tree(linkage(np.triu(squareform(condensed)), method, "precomputed"), expected)


@pytest.mark.parametrize("method", ANY_METRIC)
@pytest.mark.parametrize("metric", ["cityblock", "chebyshev", "cosine", "sqeuclidean", "minkowski"])
def test_other_metrics_match_scipy(method, metric):
    X, params = blobs(900, 3), {"p": 3} if metric == "minkowski" else {}
    expected = hierarchy.linkage(pdist(X, metric, **params), method)
    assert_same_tree(linkage(X, method, metric, **params), expected, rtol=1e-5)


@pytest.mark.parametrize("method", ANY_METRIC)
def test_ties_fall_as_in_scipy(method):
    condensed = pdist(load_iris().data)
    assert_array_equal(linkage(condensed, method), hierarchy.linkage(condensed, method))


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev", "hamming"])
@pytest.mark.parametrize("shape", [(1500, 2), (1500, 3), (900, 20)])
def test_single_linkage_of_tied_rows_has_scipys_cophenetic_distances(metric, shape):
    X = np.round(blobs(*shape))
    condensed = pdist(X, metric)
    expected = hierarchy.cophenet(hierarchy.linkage(condensed))
    assert_allclose(hierarchy.cophenet(linkage(X, "single", metric)), expected)
    assert_allclose(hierarchy.cophenet(linkage(condensed)), expected)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=9),
    st.sampled_from(METHODS),
    st.booleans(),
)
def test_every_merge_joins_a_closest_pair(rows, method, linear):
    X = np.array(rows, float)
    with pytest.MonkeyPatch.context() as patch:
        if linear:
            patch.setattr(_linkage, "_suits_matrix", lambda *_: False)
            patch.setattr(_single_linkage, "_PRIM_ROWS", 2)
            patch.setattr(_single_linkage, "MOST_TREE_COLUMNS", 0)
        assert_merges_closest_pairs(method, X, linkage(X, method))


@pytest.mark.parametrize("method", CENTRED)
def test_centres_in_many_columns_match_scipy(method, monkeypatch):
    monkeypatch.setattr(_linkage, "_suits_matrix", lambda *_: False)
    X = np.random.default_rng(0).normal(size=(700, 30))
    assert_same_tree(linkage(X, method), hierarchy.linkage(X, method))
    assert_array_equal(linkage(X, method, n_jobs=1), linkage(X, method, n_jobs=3))
    repeated = np.repeat(X[:200], 5, axis=0)
    assert_allclose(linkage(repeated, method)[:, 2], hierarchy.linkage(repeated, method)[:, 2])


def test_ward_in_linear_memory_when_all_distances_tie(monkeypatch):
    monkeypatch.setattr(_linkage, "_suits_matrix", lambda *_: False)
    assert_allclose(linkage(np.eye(300), "ward")[:, 2], np.full(299, np.sqrt(2)))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_rows", [50, 1300])
def test_offset_unit_and_constant_columns_change_nothing(method, n_rows):
    X = blobs(n_rows, 2) + 1e8
    expected = linkage(X - 1e8, method)
    assert_same_tree(linkage(np.column_stack([X, np.full(n_rows, 7.0)]), method), expected)
    for unit in 2.0**-600, 2.0**600:
        assert_same_tree(linkage((X - 1e8) * unit, method) / [1, 1, unit, 1], expected)


@pytest.mark.parametrize("method", METHODS)
def test_threads_change_no_bit(method):
    for shape in (2000, 2), (900, 30):
        X = np.round(blobs(*shape), 1)
        assert_array_equal(linkage(X, method, n_jobs=1), linkage(X, method, n_jobs=3))


@pytest.mark.parametrize("method", ["single", *CENTRED])
def test_a_hundred_thousand_rows_with_many_duplicates(method):
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    X[:40_000] = X[0]
    matrix = linkage(X, method)
    assert np.count_nonzero(matrix[:, 2] == 0) == 39_999
    assert_array_equal(np.sort(matrix[:, :2], axis=None), np.arange(2 * len(X) - 2))
    if method == "ward":  # Each merge adds half its squared height to the squared error.
        assert_allclose((matrix[:, 2] ** 2).sum() / 2, X.var(axis=0).sum() * len(X))


@pytest.mark.parametrize("method", ["single", "average", "ward"])
def test_tables_as_they_are(method):
    X = blobs(500, 4).astype(np.float32)
    expected = hierarchy.linkage(X, method)
    for table in X, np.asfortranarray(X), X.tolist(), pd.DataFrame(X), sparse.csr_array(X):
        assert_same_tree(linkage(table, method), expected, rtol=1e-8)


@pytest.mark.parametrize("method", ["single", "average"])
def test_strings_and_mixed_tables(method):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("甲乙丙丁"), rng.integers(2, 9))) for _ in range(450)]
    frame = pd.DataFrame({"word": [word[0] for word in words], "x": rng.normal(size=450)})
    for items, metric in (words, "levenshtein"), (frame, "gower"):
        expected = hierarchy.linkage(distance.pdist(items, metric), method)
        assert_allclose(linkage(items, method, metric)[:, 2], expected[:, 2])


@pytest.mark.parametrize("method", METHODS)
def test_one_row_has_no_merges(method):
    assert linkage([[1.0, 2.0]], method).shape == (0, 4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("value", [np.nan, np.inf, -1.0])
@pytest.mark.parametrize("n_rows", [5, 450])
def test_unsound_distances_are_refused(method, value, n_rows):
    for place in 0, -1:
        condensed = np.ones(n_rows * (n_rows - 1) // 2)
        condensed[place] = value
        with pytest.raises(ValueError, match=f"hold {value} at"):
            linkage(condensed, method)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1.0, 2.0],), "condensed"),
        (([[0], [1]], "wards"), "Choose from"),
        (([[0], [1]], "ward", "manhattan"), "Euclidean"),
        (([[1, 2], [2, 1]], "average", "kl"), "symmetric"),
        (([[0], [np.nan]],), "NaN"),
        (([[0, np.nan], [np.nan, 1]], "average", "nan_euclidean"), "every pair"),
        (([[0, np.nan], [np.nan, 1]], "single", "nan_euclidean"), "every pair"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        linkage(*arguments)


def test_a_matrix_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="need no matrix"):
        linkage(np.zeros((2_000_000, 1)), "average")


def test_a_square_matrix_taken_for_rows_is_pointed_out():
    with pytest.warns(UserWarning, match="precomputed"):
        linkage(squareform(pdist(blobs(10, 2))))


def all_leaf_orders(matrix, node):
    if node <= len(matrix):
        return [[node]]
    left, right = (all_leaf_orders(matrix, int(n)) for n in matrix[node - len(matrix) - 1, :2])
    return [order for a in left for b in right for order in (a + b, b + a)]


def path_length(X, order):
    return np.linalg.norm(np.diff(X[order], axis=0), axis=1).sum()


@given(st.integers(0, 999), st.integers(2, 9), st.sampled_from(METHODS), st.sampled_from([0, 9]))
def test_optimal_ordering_is_the_best_of_all_orders(seed, n_rows, method, decimals):
    X = np.random.default_rng(seed).normal(size=(n_rows, 2)).round(decimals)
    plain, ordered = linkage(pdist(X), method), linkage(pdist(X), method, "euclidean", True)
    least = min(path_length(X, order) for order in all_leaf_orders(plain, 2 * n_rows - 2))
    assert path_length(X, hierarchy.leaves_list(ordered)) == pytest.approx(least)
    ordered[:, :2].sort(axis=1)
    assert_array_equal(ordered, plain)


@pytest.mark.parametrize("method", ["single", "ward"])
def test_optimal_ordering_is_no_worse_than_scipys(method):
    X = blobs(200, 3)
    ours, theirs = (f(X, method, optimal_ordering=True) for f in (linkage, hierarchy.linkage))
    ours, theirs = (path_length(X, hierarchy.leaves_list(matrix)) for matrix in (ours, theirs))
    assert ours <= theirs * (1 + 1e-12)


def test_optimal_ordering_has_limits():
    assert linkage([[1.0]], optimal_ordering=True).shape == (0, 4)
    with pytest.raises(MemoryError, match="optimal_ordering=False"):
        linkage(np.zeros((2_000_000, 1)), optimal_ordering=True)
    with pytest.raises(ValueError, match="True or False, not 'no'"):
        linkage([[1.0], [2.0]], optimal_ordering="no")


def test_heights_beyond_float64_are_refused():
    rows = np.repeat([[-1e307], [1e307]], 200, axis=0)
    with pytest.raises(ValueError, match="too large for float64"):
        linkage(rows, "ward")


@pytest.mark.kernel
@pytest.mark.parametrize(
    "method", ["complete", "average", "weighted", "ward", "centroid", "median"]
)
def test_rows_that_join_a_few_large_clusters_one_by_one_match_scipy(method):
    rng = np.random.default_rng(0)
    X = np.eye(200) * rng.uniform(1, 3, 200) + rng.normal(size=(3, 200))[rng.integers(3, size=200)]
    assert_same_tree(linkage(pdist(X), method), hierarchy.linkage(pdist(X), method))
