from importlib import import_module
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitgrove.cluster import CURE, KMeans

X, Y = make_blobs(900, 3, centers=4, random_state=2)
KEEP_ALL = {"outlier_size": 0, "outlier_share": 0}


@parametrize_with_checks([CURE()])
def test_estimator_checks(estimator, check):
    check(estimator)


def label_groups(groups, n_rows):
    labels = np.empty(n_rows, int)
    for label, rows in enumerate(groups):
        labels[rows] = label
    return labels


def plain_cure(rows, n_clusters, count, alpha):
    """Each cluster's members and representatives, by trying every pair at every step."""
    clusters = [([i], rows[[i]], rows[[i]]) for i in range(len(rows))]
    while len(clusters) > n_clusters:
        pairs = combinations(range(len(clusters)), 2)
        a, b = min(pairs, key=lambda pair: cdist(*(clusters[i][2] for i in pair)).min())
        second, first = clusters.pop(b), clusters.pop(a)
        members, points = first[0] + second[0], np.vstack([first[1], second[1]])
        mean = rows[members].mean(axis=0)
        chosen = [cdist(points, [mean]).argmax()]
        while len(chosen) < min(count, len(points)):
            chosen.append(cdist(points, points[chosen]).min(axis=1).argmax())
        clusters.append((members, points[chosen], points[chosen] + alpha * (mean - points[chosen])))
    return [cluster[0] for cluster in clusters], np.vstack([cluster[2] for cluster in clusters])


@pytest.mark.kernel
@given(st.integers(0, 1000), st.integers(1, 5), st.integers(2, 6), st.floats(0, 1))
def test_equals_a_plain_search(seed, n_clusters, count, alpha):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(rng.integers(5, 36), rng.integers(1, 6)))
    model = CURE(n_clusters, n_representatives=count, alpha=alpha, **KEEP_ALL).fit(rows)
    groups, points = plain_cure(rows, n_clusters, count, alpha)
    assert adjusted_rand_score(model.labels_, label_groups(groups, len(rows))) == 1
    assert_allclose(np.sort(model.representatives_, axis=0), np.sort(points, axis=0), atol=1e-12)


@pytest.mark.kernel
@pytest.mark.parametrize("n_clusters", [2, 7, 100])
@pytest.mark.parametrize(("method", "alpha", "count"), [("centroid", 1, 3), ("single", 0, 10**20)])
def test_the_extremes_are_known_linkages(method, alpha, count, n_clusters):
    rows = np.vstack([X, X[:100]])
    groups = {i: [i] for i in range(len(rows))}
    for step, (a, b, *_) in enumerate(linkage(rows, method)[: len(rows) - n_clusters]):
        groups[len(rows) + step] = groups.pop(a) + groups.pop(b)
    labels = CURE(n_clusters, n_representatives=count, alpha=alpha, **KEEP_ALL).fit_predict(rows)
    assert adjusted_rand_score(labels, label_groups(groups.values(), len(rows))) == 1


@pytest.mark.parametrize("params", [{}, {"n_partitions": 3}])
def test_separates_shapes_that_kmeans_cannot(params, monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)
    rows, truth = import_module("benchmarks.workloads.summaries").uneven_shapes(100_000)
    real = truth >= 0
    model = CURE(5, random_state=0, **params).fit(rows)
    assert adjusted_rand_score(truth[real], model.labels_[real]) > 0.95
    assert adjusted_rand_score(truth[real], KMeans(5, random_state=0).fit_predict(rows)[real]) < 0.6
    assert_array_equal(model.labels_, model.predict(rows))


@pytest.mark.parametrize("removal", [{"outlier_size": 2}, {"outlier_share": 0.1}])
def test_each_removal_keeps_outliers_from_taking_a_cluster(removal):
    rows = np.vstack([X, [[100, 0, 0], [0, -100, 0]]])
    assert adjusted_rand_score(Y, CURE(4, **KEEP_ALL).fit_predict(rows)[:-2]) < 0.8
    model = CURE(4, **KEEP_ALL | removal).fit(rows)
    assert adjusted_rand_score(Y, model.labels_[:-2]) > 0.95
    assert {900, 901} <= set(model.outlier_indices_)
    assert_array_equal(model.labels_[-2:], model.predict(rows[-2:]))


def test_threads_do_not_matter():
    one, three = (CURE(4, n_partitions=5, random_state=0, n_jobs=n).fit(X) for n in (1, 3))
    assert_array_equal(one.representatives_, three.representatives_)
    assert adjusted_rand_score(Y, one.labels_) > 0.95


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e8), (1e-4, 0), (1e200, 0), (1e-200, 0)])
def test_offset_and_unit_do_not_matter(scale, shift):
    model, plain = CURE(4).fit(X * scale + shift), CURE(4).fit(X)
    assert_array_equal(model.labels_, plain.labels_)
    assert_allclose((model.representatives_ - shift) / scale, plain.representatives_, atol=1e-6)


def test_other_forms_of_the_rows():
    expected = CURE(4).fit_predict(X)
    for rows in sparse.csr_array(X), pd.DataFrame(X), X.astype("f4"), np.c_[X, np.ones(len(X))]:
        assert_array_equal(CURE(4).fit_predict(rows), expected)


def test_few_distinct_rows():
    assert_array_equal(CURE(1).fit_predict([[3.0]]), [0])
    rows = np.repeat([[0.0], [-0.0], [1.0]], 20_000, axis=0)
    with pytest.warns(ConvergenceWarning, match="distinct"):
        assert_array_equal(CURE(3, n_partitions=4).fit_predict(rows), rows[:, 0])
    with pytest.raises(ValueError, match="fewer clusters"):
        CURE(3).fit([[0], [1]])
