import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster as peer
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import radius_neighbors_graph
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitgrove.cluster import DBSCAN, OPTICS
from bitgrove.distance import pairwise_distances

pytestmark = pytest.mark.filterwarnings("ignore:All reachability values are inf")


def blobs(n_rows, n_columns=2, seed=0):
    return make_blobs(n_rows, n_columns, centers=3, cluster_std=[0.2, 1, 2], random_state=seed)[0]


def assert_is_textbook_order(model, distances):
    """Replay the paper's loop on the full matrix."""
    distances = np.where(distances <= model.max_eps, distances, np.inf)
    np.fill_diagonal(distances, 0)
    cores = np.sort(distances)[:, model.min_samples - 1]
    reach, sources = np.full(len(cores), np.inf), np.full(len(cores), -1)
    left, order = np.arange(len(cores)), []
    while len(left):
        order.append(row := left[reach[left].argmin()])
        left = left[left != row]
        offered = np.maximum(distances[row, left], cores[row])
        gains = offered < reach[left]
        reach[left[gains]], sources[left[gains]] = offered[gains], row
    assert_array_equal(model.ordering_, order)
    assert_array_equal(model.predecessor_, sources)
    assert_allclose(model.reachability_, reach, rtol=1e-12)
    assert_allclose(model.core_distances_, cores, rtol=1e-12)


@pytest.mark.kernel
@given(
    seed=st.integers(0, 999),
    n_rows=st.sampled_from([7, 17, 130, 1100]),
    n_columns=st.sampled_from([1, 2, 5, 30]),
    metric=st.sampled_from(["euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine"]),
    rounded=st.booleans(),
    share=st.sampled_from([0.03, 0.3, None]),
    min_samples=st.integers(2, 7),
)
def test_the_tree_gives_the_textbook_order(
    seed, n_rows, n_columns, metric, rounded, share, min_samples
):
    X = blobs(n_rows, n_columns, seed)
    X = np.round(X) if rounded else X
    distances = pairwise_distances(X, metric=metric)
    max_eps = np.quantile(distances, share, method="lower") if share else np.inf
    model = OPTICS(min_samples=min_samples, max_eps=max_eps, metric=metric).fit(X)
    assert_is_textbook_order(model, distances)


POINTS = blobs(200, 4)
CASES = {
    "minkowski": (POINTS, {"p": 3}),
    "haversine": (POINTS[:, :2] / 12, {}),
    "kl": (abs(POINTS), {}),
    "nan_euclidean": (np.where(POINTS % 1 < 0.4, np.nan, POINTS), {}),
    "euclidean": (sparse.csr_array(np.round(np.maximum(POINTS, 0) * 8)), {}),
    "gower": (pd.DataFrame({"a": POINTS[:, 0], "b": np.where(POINTS[:, 1] > 3, "x", "y")}), {}),
    "levenshtein": ([f"{abs(value):.3f}" for value in POINTS[:, 0]], {}),
    lambda a, b: abs(a - b).sum(): (POINTS[:60], {}),
}


@pytest.mark.parametrize("metric", CASES)
def test_every_kind_of_metric(metric):
    X, params = CASES[metric]
    distances = pairwise_distances(X, metric=metric, **params)
    for max_eps in (np.inf, np.nanquantile(distances, 0.2) * (1 + 1e-9)):
        model = OPTICS(metric=metric, metric_params=params, max_eps=max_eps).fit(X)
        assert_is_textbook_order(model, distances)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"min_samples": 0.05, "xi": 0.02, "min_cluster_size": 0.1},
        {"cluster_method": "dbscan", "eps": 0.5, "max_eps": 2, "p": 1},
    ],
)
def test_attributes_equal_scikit_learns(params, dtype):
    X = blobs(250).astype(dtype)
    model, expected = OPTICS(**params).fit(X), peer.OPTICS(**params).fit(X)
    for name in vars(expected):
        if name.endswith("_") and not name.startswith("_"):
            assert_allclose(getattr(model, name), getattr(expected, name), rtol=1e-12)
    assert hasattr(model, "cluster_hierarchy_") == hasattr(expected, "cluster_hierarchy_")


@given(
    seed=st.integers(0, 999),
    rounded=st.booleans(),
    max_eps=st.sampled_from([0.6, np.inf]),
    min_samples=st.integers(2, 8),
    xi=st.sampled_from([0.0, 0.01, 0.05, 0.3]),
    size=st.sampled_from([None, 2, 0.1]),
    corrected=st.booleans(),
)
def test_new_cuts_equal_scikit_learns(seed, rounded, max_eps, min_samples, xi, size, corrected):
    X = np.round(blobs(300, 2, seed) * 2) / 2 if rounded else blobs(300, 2, seed)
    model = OPTICS(min_samples=min_samples, max_eps=max_eps, predecessor_correction=corrected)
    model = pickle.loads(pickle.dumps(model.fit(X)))
    plot = {"reachability": model.reachability_, "ordering": model.ordering_}
    with np.errstate(divide="ignore"):
        expected, spans = peer.cluster_optics_xi(
            **plot,
            predecessor=model.predecessor_,
            min_samples=min_samples,
            min_cluster_size=size,
            xi=xi,
            predecessor_correction=corrected,
        )
    labels, hierarchy = model.extract(xi=xi, min_cluster_size=size, return_hierarchy=True)
    assert_array_equal(labels, expected)
    assert_array_equal(hierarchy, spans.reshape(-1, 2))
    assert_array_equal(model.extract(), model.labels_)
    expected = peer.cluster_optics_dbscan(**plot, core_distances=model.core_distances_, eps=0.5)
    assert_array_equal(model.extract(eps=0.5), expected)


@pytest.mark.kernel
def test_a_level_cut_has_the_core_clusters_of_dbscan_on_many_rows():
    X = blobs(20_000)
    model = OPTICS().fit(X)
    for eps in (0.03, 0.2):
        flat = DBSCAN(eps).fit(X)
        cores = flat.core_sample_indices_
        assert_array_equal(np.flatnonzero(model.core_distances_ <= eps), cores)
        assert adjusted_rand_score(model.extract(eps=eps)[cores], flat.labels_[cores]) == 1


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("share", [0.1, 1])
def test_wide_rows_have_the_textbook_order(metric, share):
    X = blobs(150, 80).round()[np.arange(200) % 150]
    distances = pairwise_distances(X, metric=metric)
    model = OPTICS(metric=metric, max_eps=np.quantile(distances, share)).fit(X)
    assert_is_textbook_order(model, distances)


def test_precomputed_distances():
    X = np.round(blobs(300), 1)
    distances = pairwise_distances(X)
    assert_is_textbook_order(OPTICS(metric="precomputed").fit(distances), distances)
    graph = radius_neighbors_graph(X, 0.55, mode="distance")
    stored = np.full(graph.shape, np.inf)
    stored[graph.tocoo().coords] = graph.tocoo().data
    assert (np.diff(graph.indptr) == 0).any()
    model = OPTICS(metric="precomputed", cluster_method="dbscan").fit(graph)
    assert_is_textbook_order(model, stored)
    assert (model.labels_[np.diff(graph.indptr) == 0] == -1).all()


@pytest.mark.parametrize("scale", [2.0**-70, 2.0**600])
def test_the_unit_does_not_matter(scale):
    model, scaled = OPTICS().fit(POINTS), OPTICS().fit(POINTS * scale)
    assert_array_equal(scaled.labels_, model.labels_)
    assert_allclose(scaled.reachability_, model.reachability_ * scale, rtol=1e-14)


def test_equal_rows_are_one_cluster():
    model = OPTICS().fit(np.ones((50_000, 2)))
    assert_array_equal(model.ordering_, np.arange(50_000))
    assert set(model.labels_) == {0}


@pytest.mark.parametrize(("name", "share"), [("sipu_unbalance", 0.012), ("fcps_hepta", 0.1)])
def test_published_shapes_of_mixed_density(data_dir, name, share):
    table = pd.read_csv(data_dir / "shapes" / f"{name}.csv").to_numpy()
    labels = OPTICS(min_samples=10, xi=0.3, min_cluster_size=share).fit_predict(table[:, :-1])
    assert adjusted_rand_score(table[:, -1], labels) > 0.95


def test_bad_requests_name_the_way_out():
    with pytest.raises(ValueError, match="min_samples must be no greater"):
        OPTICS(min_samples=201).fit(POINTS)
    with pytest.warns(UserWarning, match="Raise max_eps"):
        model = OPTICS(max_eps=1e-9).fit(POINTS)
    with pytest.raises(ValueError, match="larger max_eps"):
        model.extract(eps=1)
    with pytest.raises(ValueError, match="one of the two"):
        model.extract(eps=0, xi=0.1)
    with pytest.raises(ValueError, match="'xi' parameter"):
        model.extract(xi=2)


def test_damaged_state_is_refused():
    state = OPTICS().fit(POINTS).__getstate__()
    state["fitted"]["ordering_"][0] = 1
    with pytest.raises(ValueError, match="misses a row"):
        OPTICS().__setstate__(state)


@parametrize_with_checks([OPTICS(), OPTICS(cluster_method="dbscan", eps=0.5)])
def test_estimator_checks(estimator, check):
    check(estimator)
