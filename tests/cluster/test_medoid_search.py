"""The searches for medoids, against brute force and the kmedoids package."""

import tracemalloc

import kmedoids
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning

from bitgrove._threads import Pool
from bitgrove.cluster import CLARANS, KMedoids
from bitgrove.cluster._clarans import _Neighbors, _Walk
from bitgrove.cluster._fasterpam import build_medoids
from bitgrove.cluster._panels import MeasuredPanels, StoredPanels
from bitgrove.distance._vocabulary import resolve

pytestmark = pytest.mark.kernel


def points(n_rows, n_columns=2):
    return make_blobs(n_rows, n_columns, centers=7, cluster_std=2, random_state=0)[0]


def loss(distances, medoids, weights=1):
    return (distances[:, medoids].min(axis=1) * weights).sum()


def least_loss_after_a_swap(distances, medoids, weights=None):
    weights = np.ones(len(distances)) if weights is None else weights
    losses = []
    for slot in range(len(medoids)):
        others = distances[:, np.delete(medoids, slot)].min(axis=1, initial=np.inf)
        losses.append((weights @ np.minimum(distances, others[:, None]))[weights > 0].min())
    return min(losses)


def assert_optimum(model, distances, weights=None):
    medoids = model.medoid_indices_
    assert len(set(medoids)) == model.n_clusters
    assert_array_equal(model.labels_, distances[:, medoids].argmin(axis=1))
    assert model.inertia_ == pytest.approx(
        loss(distances, medoids, 1 if weights is None else weights)
    )
    assert least_loss_after_a_swap(distances, medoids, weights) >= model.inertia_ * (1 - 1e-9)


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
@given(st.integers(0, 10**6), st.integers(1, 150), st.integers(1, 12), st.booleans(), st.booleans())
def test_no_swap_helps_on_any_matrix(seed, n_rows, n_clusters, tied, weighted):
    rng = np.random.default_rng(seed)
    distances = rng.integers(0, 5, (n_rows, n_rows)) if tied else rng.random((n_rows, n_rows))
    distances = distances.astype(rng.choice([np.float32, np.float64]))
    n_clusters = min(n_clusters, n_rows)
    weights = rng.integers(0, 4, n_rows) + (np.arange(n_rows) < n_clusters) if weighted else None
    options = {"metric": "precomputed", "random_state": seed}
    for model in (
        KMedoids(n_clusters, init=rng.choice(["random", "build"]), **options),
        CLARANS(n_clusters, max_neighbors=10**9, n_init=1, **options),
    ):
        assert_optimum(
            model.fit(distances, sample_weight=weights), distances.astype(float), weights
        )


@pytest.mark.parametrize(("n_rows", "n_clusters"), [(130, 1), (500, 60), (2300, 5)])
@pytest.mark.parametrize("cache_size", [0, 1024])
def test_no_swap_helps_with_or_without_the_matrix(n_rows, n_clusters, cache_size):
    X = points(n_rows)
    assert_optimum(KMedoids(n_clusters, cache_size=cache_size, random_state=0).fit(X), cdist(X, X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "sqeuclidean"])
def test_skipping_distant_rows_changes_no_swap(metric, dtype):
    X, weights = points(1500).round(1).astype(dtype), np.linspace(0.1, 1, 1500)
    with Pool(1, 0) as pool:
        measured = MeasuredPanels(*resolve(metric, None, X)[:2], weights, pool)
        stored = StoredPanels(cdist(X, X, metric), weights, pool)
        medoids, everyone = measured.start(np.arange(20)), np.arange(1500)
        expected = stored.screen(medoids, everyone)
        assert measured.screen(medoids, everyone) == pytest.approx(expected, abs=1e-3)
    assert len(medoids.add_distant(everyone[:1], medoids.new_table())) < 750


def test_build_is_pams():
    distances = cdist(points(300), points(300))
    with Pool(1, 0) as pool:
        found = build_medoids(StoredPanels(distances, None, pool), 12)
    assert_array_equal(found, kmedoids.pam_build(distances, 12).medoids)


@pytest.mark.parametrize("n_clusters", [3, 10, 40])
def test_loss_is_no_worse_than_the_kmedoids_packages(n_clusters):
    X = load_digits().data[:700]
    distances, seeds = cdist(X, X), range(10)
    theirs = [
        kmedoids.fasterpam(distances, n_clusters, random_state=s, n_cpu=1).loss for s in seeds
    ]
    ours = [KMedoids(n_clusters, random_state=s).fit(X).inertia_ for s in seeds]
    assert np.mean(ours) <= np.mean(theirs) * 1.001


def test_clarans_takes_the_steps_of_the_plain_algorithm():
    distances, patience = cdist(points(90), points(90)), 40
    neighbors = _Neighbors(90, 4, np.random.default_rng(0))
    drawn = [neighbors.draw() for _ in range(30)]
    medoids, n_failures, n_tried = [0, 1, 2, 3], 0, 0
    for row, slot in np.concatenate(drawn, axis=1).T:
        if row not in medoids and n_failures < patience:
            other = [*medoids[:slot], row, *medoids[slot + 1 :]]
            n_tried, n_failures = n_tried + 1, n_failures + 1
            if loss(distances, other) < loss(distances, medoids):
                medoids, n_failures = other, 0
    with Pool(1, 0) as pool:
        panels = StoredPanels(distances, None, pool)
        walk = _Walk(panels, panels.start(np.arange(4)), patience)
        for panel in drawn:
            walk.try_neighbors(*panel)
    assert n_tried > 2 * patience
    assert (list(walk.medoids.rows), walk.n_tried) == (medoids, n_tried)


@pytest.mark.parametrize("model", [KMedoids, CLARANS])
def test_restarts_keep_the_best(model):
    X = np.random.default_rng(0).random((200, 5))
    once, often = (
        np.array([model(15, n_init=n, random_state=seed).fit(X).inertia_ for seed in range(5)])
        for n in (1, 6)
    )
    assert (often <= once).all()
    assert (often < once).any()


@pytest.mark.parametrize("model", [KMedoids, CLARANS])
@pytest.mark.parametrize(("n_rows", "cache_size"), [(1500, 1024), (5000, 0)])
def test_same_medoids_at_any_n_jobs(model, n_rows, cache_size):
    X = np.random.default_rng(0).random((n_rows, 3))
    alone, shared = (model(cache_size=cache_size, random_state=0, n_jobs=n).fit(X) for n in (1, 3))
    assert_array_equal(alone.medoid_indices_, shared.medoid_indices_)
    assert alone.inertia_ == shared.inertia_


def test_memory_is_linear_without_the_matrix():
    X = points(12_000)
    tracemalloc.start()
    KMedoids(7, random_state=0, n_jobs=2).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1500 * len(X)


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e8), (1e-30, 0), (1e30, 0)])
def test_offset_and_unit_do_not_matter(scale, shift):
    X = points(300)
    plain, moved = (KMedoids(7, random_state=0).fit(Z) for Z in (X, X * scale + shift))
    assert_array_equal(plain.medoid_indices_, moved.medoid_indices_)


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_unit_of_the_weights_does_not_matter(unit):
    X, weights = points(200), np.arange(200.0)
    plain, scaled = (KMedoids(random_state=0).fit(X, None, w) for w in (weights, weights * unit))
    assert_array_equal(plain.medoid_indices_, scaled.medoid_indices_)


def test_a_far_outlier_does_not_hide_small_gains():
    X = np.vstack([points(200), [[1e15, 0]]])
    assert_optimum(KMedoids(4, random_state=0).fit(X), cdist(X, X))


def test_a_sample_reports_the_loss_on_all_rows():
    X = points(2000)
    exact = KMedoids(7, random_state=0).fit(X)
    model = KMedoids(7, sample_size=50, n_init=3, random_state=0).fit(X)
    assert model.inertia_ == pytest.approx(loss(cdist(X, X), model.medoid_indices_))
    assert 0.5 * exact.inertia_ < model.sample_inertia_ < exact.inertia_ < model.inertia_
    assert not hasattr(exact, "sample_inertia_")


@pytest.mark.parametrize("sample_size", [None, 5])
def test_an_optimum_given_as_init_stays(sample_size):
    X = points(200)
    best = KMedoids(5, random_state=0).fit(X).medoid_indices_
    again = KMedoids(5, init=best[::-1], sample_size=sample_size).fit(X)
    assert_array_equal(again.medoid_indices_, best)
    assert again.n_iter_ == 1


def test_max_iter_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        assert KMedoids(max_iter=1, random_state=0).fit(points(300)).n_iter_ == 1
