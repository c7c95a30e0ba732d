import pickle
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitgrove.cluster import Chameleon
from bitgrove.cluster._dynamic_model import merge, partition
from bitgrove.cluster._neighbor_graph import Bisector, Graph
from bitgrove.distance import nearest_neighbors

X, Y = make_moons(600, noise=0.07, random_state=0)
BISECTOR = Bisector(1, 1)


@parametrize_with_checks([Chameleon(n_init=1)])
def test_estimator_checks(estimator, check):
    check(estimator)


def fit(rows, n_clusters=2, **params):
    return Chameleon(n_clusters, random_state=0, **params).fit(rows)


def random_graph(seed, k):
    rows = np.random.default_rng(seed).normal(size=(70, 2))
    graph = Graph.of_neighbors(*nearest_neighbors(rows, n_neighbors=k))
    return rows, graph, sparse.csr_array((graph.weights, graph.ends, graph.starts)).toarray()


def test_the_graph_joins_neighbours_by_similarity():
    rows, _, matrix = random_graph(0, 4)
    distances = cdist(rows, rows) + np.diag(np.full(len(rows), np.inf))
    near = distances <= np.sort(distances)[:, [3]]
    assert_allclose(matrix, (near | near.T) / (0.1 + distances / np.median(distances[near])))


def test_a_bisection_finds_the_neck_between_unequal_halves():
    rng = np.random.default_rng(0)
    neck = np.c_[np.linspace(1, 2, 20), np.full(20, 0.5)]
    rows = np.vstack([rng.random((300, 2)), rng.random((600, 2)) + np.array([2, 0]), neck])
    sides = Bisector(1, 4).bisect(Graph.of_neighbors(*nearest_neighbors(rows)))
    assert adjusted_rand_score(sides[:900], rows[:900, 0] > 1.5) == 1


@pytest.mark.kernel
@given(st.integers(0, 1000), st.integers(1, 8), st.integers(1, 30))
def test_parts_are_small_and_connected(seed, k, largest):
    _, graph, matrix = random_graph(seed, k)
    parts = partition(graph, largest, BISECTOR)
    assert np.bincount(parts).max() <= largest
    assert connected_components(matrix * (parts[:, None] == parts))[0] == parts.max() + 1


def plain_merge(graph, matrix, parts, n_clusters, alpha):
    def inner_edges(rows):
        sides = BISECTOR.bisect(graph.induced(rows))
        return edges(rows[sides == 0], rows[sides == 1])

    def edges(a, b):
        block = matrix[np.ix_(a, b)]
        return block[block > 0]

    def score(pair):
        a, b = (np.flatnonzero(labels == label) for label in pair)
        if not len(between := edges(a, b)):
            return -1
        in_a, in_b = inner_edges(a), inner_edges(b)
        usual = np.average([in_a.mean(), in_b.mean()], weights=[len(a), len(b)])
        return between.sum() / ((in_a.sum() + in_b.sum()) / 2) * (between.mean() / usual) ** alpha

    labels = parts.copy()
    while len(set(labels)) > n_clusters:
        kept, gone = max(combinations(set(labels), 2), key=score)
        labels[labels == gone] = kept
    return labels


@pytest.mark.parametrize("alpha", [0, 2])
@pytest.mark.parametrize("seed", range(5))
def test_merging_equals_a_plain_search(seed, alpha):
    _, graph, matrix = random_graph(seed, 7)
    parts = partition(graph, 12, BISECTOR)
    expected = plain_merge(graph, matrix, parts, 3, alpha)
    assert adjusted_rand_score(merge(graph, parts, 3, alpha, BISECTOR), expected) == 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "n_clusters"), [("t4_8k", 6), ("t7_10k", 9)])
def test_the_papers_data(data_dir, name, n_clusters, seed):
    table = pd.read_csv(data_dir / f"shapes/chameleon_{name}.csv")
    truth = table.pop("target").to_numpy()
    model = Chameleon(n_clusters, n_neighbors=15, alpha=4, noise_share=0.1, random_state=seed)
    assert adjusted_rand_score(truth[truth > 0], model.fit_predict(table)[truth > 0]) > 0.9


def test_moons_and_prediction():
    model = pickle.loads(pickle.dumps(fit(X, noise_share=0.05)))
    assert adjusted_rand_score(Y, model.labels_) > 0.98
    assert np.count_nonzero(model.part_labels_ < 0) >= 30
    assert_array_equal(model.predict(X), model.labels_)


def test_other_forms_of_the_rows():
    expected = fit(X, n_jobs=1).labels_
    constant = np.c_[X, np.ones(len(X))]
    for rows in X + 1e8, X * 1e-200, X * 1e200, constant, sparse.csr_array(X), X.astype("f4"):
        assert_array_equal(fit(rows, n_jobs=3).labels_, expected)


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_copies_count_once(metric):
    picks = np.r_[np.arange(len(X)), np.repeat(np.arange(20), 30)]
    rows = X[picks] if metric == "euclidean" else cdist(X[picks], X[picks])
    model = fit(rows, metric=metric, noise_share=0.05)
    assert_array_equal(model.labels_, fit(X, noise_share=0.05).labels_[picks])
    assert_array_equal(model.predict(rows[:50]), model.labels_[:50])


def test_strings():
    words = ["kitten", "mitten", "bitten", "kitten", "grove", "drove", "prove"]
    model = fit(words, metric="levenshtein", n_neighbors=2)
    assert adjusted_rand_score(model.labels_, [0, 0, 0, 0, 1, 1, 1]) == 1
    assert model.predict(["trove"]) == model.labels_[-1]


def test_islands_join_the_nearest_cluster():
    rows, truth = make_blobs([200, 150, 100], centers=[[0, 0], [100, 0], [130, 0]], random_state=0)
    assert_array_equal(fit(rows).labels_, truth > 0)


@given(st.integers(0, 1000), st.integers(1, 12), st.integers(1, 12), st.floats(0, 0.99))
def test_gives_as_many_clusters_as_asked(seed, n_clusters, k, noise_share):
    rng = np.random.default_rng(seed)
    rows = rng.standard_cauchy((n_clusters + rng.integers(40), 2))
    model = fit(rows, n_clusters, n_neighbors=k, noise_share=noise_share, n_init=1)
    assert_array_equal(np.unique(model.labels_), np.arange(n_clusters))


def test_few_distinct_rows():
    assert_array_equal(fit([[3.0]], 1).labels_, [0])
    with pytest.warns(ConvergenceWarning, match="distinct"):
        assert not fit(np.ones((20_000, 2))).labels_.any()
    with pytest.raises(ValueError, match="fewer clusters"):
        fit([[0], [1]], 3)


def test_a_graph_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="n_neighbors"):
        fit(np.zeros((500_000, 1)), n_neighbors=400_000)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymetis", None)
    with pytest.raises(ImportError, match="chameleon"):
        fit(X)


def test_a_restored_model_reads_given_distances():
    distances = cdist(X[:100], X[:100])
    model = pickle.loads(pickle.dumps(fit(distances, metric="precomputed", noise_share=0.1)))
    assert_array_equal(model.predict(distances), model.labels_)
