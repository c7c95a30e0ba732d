import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitgrove.cluster import (
    AgglomerativeClustering,
    DivisiveClustering,
    _centre_linkage,
    _linkage,
    linkage,
)

SHARED = ["ward", "single", "complete", "average"]
METHODS = [*SHARED, "weighted", "centroid", "median"]
X = np.random.default_rng(0).normal(size=(300, 3))


@parametrize_with_checks(
    [AgglomerativeClustering(), AgglomerativeClustering(linkage="single"), DivisiveClustering()]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def assert_as_scikit_learn(data, **params):
    ours = AgglomerativeClustering(**params).fit(data)
    theirs = cluster.AgglomerativeClustering(compute_distances=True, **params).fit(data)
    if params["linkage"] == "single":  # Its children are in no fixed order, nor are its labels.
        assert len(set(zip(ours.labels_, theirs.labels_, strict=True))) == ours.n_clusters_
    else:
        assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.children_, np.sort(theirs.children_, axis=1))
    assert_allclose(ours.distances_, theirs.distances_)
    for name in "n_clusters_", "n_leaves_", "n_connected_components_", "n_features_in_":
        assert getattr(ours, name) == getattr(theirs, name)


@pytest.mark.parametrize("method", SHARED)
@pytest.mark.parametrize("count", [1, 2, 9, 300, None])
def test_cuts_match_scikit_learn(method, count):
    height = None if count else 0.6
    assert_as_scikit_learn(X, linkage=method, n_clusters=count, distance_threshold=height)


@pytest.mark.kernel
@pytest.mark.parametrize("method", ["ward", "complete", "average"])
@pytest.mark.parametrize("count", [6, 120])
def test_connectivity_matches_scikit_learn(method, count):
    graph = kneighbors_graph(X[:, :2], 6)
    assert_as_scikit_learn(X, linkage=method, n_clusters=count, connectivity=graph)


def test_single_linkage_in_a_graph_is_its_spanning_tree():
    graph = kneighbors_graph(X[:, :2], 6)
    model = AgglomerativeClustering(linkage="single", connectivity=graph).fit(X)
    tree = sparse.csgraph.minimum_spanning_tree(cdist(X, X) * (graph + graph.T > 0).toarray())
    assert_allclose(model.distances_, np.sort(tree.data))


@pytest.mark.filterwarnings("ignore:the number of connected components")
@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_separate_components_are_joined_as_in_scikit_learn(metric):
    rows = make_blobs([40, 20, 30, 25], 2, cluster_std=0.1, random_state=1)[0]
    data = cdist(rows, rows) if metric == "precomputed" else rows
    graph = kneighbors_graph(rows, 5)
    with pytest.warns(UserWarning, match="The number of connected components .* is 4"):
        assert_as_scikit_learn(data, linkage="average", metric=metric, connectivity=graph)


@pytest.mark.parametrize("method", METHODS)
def test_a_complete_graph_constrains_nothing(method):
    model = AgglomerativeClustering(linkage=method, connectivity=lambda _: np.ones((80, 80)))
    assert_allclose(model.fit(X[:80]).linkage_matrix_, linkage(X[:80], method))
    assert not hasattr(model, "predict")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("route", ["matrix", "tree", "rounds", "graph"])
def test_weights_count_as_copies(method, route, monkeypatch):
    monkeypatch.setattr(_linkage, "_suits_matrix", lambda *_: route == "matrix")
    monkeypatch.setattr(_centre_linkage, "_FEW_CLUSTERS", 16)
    rng = np.random.default_rng(1)
    rows, weights = rng.normal(size=(200, 70 if route == "rounds" else 2)), rng.integers(0, 4, 200)
    graph = np.ones((200, 200)) if route == "graph" else None
    model = AgglomerativeClustering(5, linkage=method, connectivity=graph)
    model.fit(rows, sample_weight=weights)
    copies = hierarchy.linkage(rows.repeat(weights, axis=0), method)
    assert_allclose(model.distances_[model.distances_ > 0], copies[copies[:, 2] > 0, 2])
    assert hierarchy.is_valid_linkage(model.linkage_matrix_)
    hosts = np.flatnonzero(weights)[cdist(rows, rows[weights > 0]).argmin(axis=1)]
    assert_array_equal(model.labels_, model.labels_[hosts])
    cut = hierarchy.cut_tree(np.where([0, 0, 1, 0], np.c_[:199], model.linkage_matrix_), 5)
    assert len(set(zip(cut[:, 0], model.labels_, strict=True))) == 5


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_the_unit_of_the_weights_changes_no_cluster(metric, unit):
    weights, data = np.arange(300) % 3, cdist(X, X) if metric == "precomputed" else X
    for method in "ward", "average":
        expected = AgglomerativeClustering(9, linkage=method).fit_predict(X, sample_weight=weights)
        model = AgglomerativeClustering(9, linkage=method, metric=metric)
        assert_array_equal(model.fit_predict(data, sample_weight=weights * unit), expected)


def test_a_threshold_at_a_height_keeps_that_merge_apart():
    model = AgglomerativeClustering(None, linkage="single", distance_threshold=2)
    assert model.fit([[0], [1], [3]]).n_clusters_ == 2


def distances_by_lance_williams(method, matrix, to_rows, n_clusters):
    """From new rows to each node of the cut, by replaying the merges."""
    power = 2 if method in ("ward", "centroid", "median") else 1
    nodes = {row: (to_rows[:, row] ** power, 1, row) for row in range(len(matrix) + 1)}
    for step, (a, b, height, total) in enumerate(matrix[: len(matrix) + 1 - n_clusters]):
        (p, m, row), (q, n, _) = nodes.pop(int(a)), nodes.pop(int(b))
        merged = {
            "single": np.minimum(p, q),
            "complete": np.maximum(p, q),
            "average": (m * p + n * q) / total,
            "weighted": (p + q) / 2,
            "ward": ((m + 1) * p + (n + 1) * q - height**2) / (total + 1),
            "centroid": (m * p + n * q - m * n * height**2 / total) / total,
            "median": (p + q) / 2 - height**2 / 4,
        }[method]
        nodes[len(matrix) + 1 + step] = merged, total, row
    distances, _, rows = zip(*nodes.values(), strict=True)
    return np.array(distances), np.array(rows)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_new_row_goes_to_the_cluster_that_it_would_merge_with(method, container):
    known, new = X[:100], X[100:]
    model = AgglomerativeClustering(12, linkage=method).fit(container(known))
    model = pickle.loads(pickle.dumps(model))
    distances, rows = distances_by_lance_williams(
        method, model.linkage_matrix_, cdist(new, known), 12
    )
    assert_array_equal(model.predict(container(new)), model.labels_[rows[distances.argmin(axis=0)]])


def test_prediction_from_given_distances():
    known, new = X[:100], X[100:]
    model = AgglomerativeClustering(5, linkage="average")
    expected = model.fit(known).predict(new)
    model.set_params(metric="precomputed").fit(cdist(known, known))
    assert_array_equal(model.predict(cdist(new, known)), expected)
    assert not hasattr(model.set_params(linkage="ward"), "predict")


@pytest.mark.parametrize("model", [AgglomerativeClustering, DivisiveClustering])
def test_one_row_and_identical_rows(model):
    assert_array_equal(model(1).fit([[3.0]]).predict([[0.0]]), [0])
    assert not model(1).fit(np.ones((50, 2))).distances_.any()


def test_memory_serves_another_cut(tmp_path):
    for count in 2, 5:
        labels = AgglomerativeClustering(count, memory=str(tmp_path)).fit_predict(X)
        assert_array_equal(labels, AgglomerativeClustering(count).fit_predict(X))
    assert len(list(tmp_path.rglob("output.pkl"))) == 1


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"distance_threshold": 1}, "Exactly one"),
        ({"n_clusters": None}, "Exactly one"),
        ({"n_clusters": 301}, "fewer clusters"),
        ({"metric": "cosine"}, "Euclidean"),
        ({"connectivity": np.eye(3)}, "shape"),
        ({"n_clusters": None, "distance_threshold": 1, "compute_full_tree": False}, "full_tree"),
    ],
)
def test_bad_parameters_are_explained(params, message):
    model = AgglomerativeClustering(**params)
    with pytest.raises(ValueError, match=message):
        model.fit(X)
    assert not hasattr(model, "labels_")


def test_a_damaged_state_is_refused():
    state = AgglomerativeClustering(linkage="average").fit(X).__getstate__()
    state["fitted"]["_members"]["starts"] = np.array([0, len(X)])
    with pytest.raises(ValueError, match="damaged"):
        AgglomerativeClustering().__setstate__(state)


@pytest.mark.parametrize(
    "model",
    [
        *(AgglomerativeClustering(5, linkage=name) for name in ("ward", "single", "centroid")),
        DivisiveClustering(5),
    ],
)
@pytest.mark.parametrize("n_distinct", [1, 3])
def test_more_clusters_than_distinct_rows_stops_and_warns(model, n_distinct):
    rows = (np.arange(30) % n_distinct)[:, None] ** 2 / 10
    with pytest.warns(ConvergenceWarning, match="too few distinct rows"):
        model.fit(rows)
    assert model.n_clusters_ == len(set(zip(rows.flat, model.labels_, strict=True))) == n_distinct
    assert_array_equal(model.predict(rows), model.labels_)
