import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitgrove.cluster import Birch, KMeans

X, Y = make_blobs(1500, 3, centers=4, random_state=2)
ORDER = "the tree depends on the order of the rows, which the check shuffles"


@parametrize_with_checks(
    [Birch()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": ORDER,
        "check_sample_weight_equivalence_on_sparse_data": ORDER,
    },
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.kernel
@pytest.mark.parametrize("branching_factor", [2, 3, 15, 16, 50])
@pytest.mark.parametrize("threshold", [0.2, 0.8])
def test_equals_scikit_learn(threshold, branching_factor):
    params = {"threshold": threshold, "branching_factor": branching_factor, "n_clusters": 6}
    ours, theirs = Birch(**params).fit(X[:600]), cluster.Birch(**params).fit(X[:600])
    # Rounding decides which half of a split scikit-learn lists first.
    mine, their = (model.subcluster_centers_[:, 0].argsort() for model in (ours, theirs))
    assert_allclose(ours.subcluster_centers_[mine], theirs.subcluster_centers_[their], atol=1e-10)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert_allclose(ours.transform(X[:5] + 1)[:, mine], theirs.transform(X[:5] + 1)[:, their])


@pytest.mark.kernel
@given(st.integers(0, 1000), st.integers(2, 20), st.none() | st.integers(1, 40), st.booleans())
def test_features_keep_the_moments_within_the_limits(seed, branching_factor, cap, rounded):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(rng.integers(1, 300), rng.integers(1, 6))).round(0 if rounded else 9)
    weights = rng.uniform(0.1, 3, len(rows))
    model = Birch(branching_factor=branching_factor, max_subclusters=cap, n_clusters=None)
    model.fit(rows, sample_weight=weights)
    centres, totals = model.subcluster_centers_, model.subcluster_weights_
    assert len(centres) <= (cap or len(rows))
    assert model.subcluster_radii_.max() <= model.threshold_ * (1 + 1e-12)
    assert totals.sum() == pytest.approx(weights.sum())
    assert_allclose(totals @ centres, weights @ rows, atol=1e-9)
    squares = (centres**2).sum(axis=1) + model.subcluster_radii_**2
    assert totals @ squares == pytest.approx(weights @ (rows**2).sum(axis=1))


@pytest.mark.parametrize("cap", [None, 60])
def test_batches_and_pickling_change_nothing(cap):
    model = Birch(max_subclusters=cap, branching_factor=5)
    for batch in np.array_split(X, 7):
        model = pickle.loads(pickle.dumps(model.partial_fit(batch)))
    whole = Birch(max_subclusters=cap, branching_factor=5, n_jobs=1).fit(X)
    assert_array_equal(model.subcluster_centers_, whole.subcluster_centers_)
    assert_array_equal(model.labels_, whole.labels_[-len(batch) :])


def test_a_capped_stream_stays_small_and_finds_the_clusters():
    rows, truth = make_blobs(200_000, 3, centers=4, random_state=2)
    model = Birch(threshold=1e-300, n_clusters=4, max_subclusters=300, compute_labels=False)
    for batch in np.array_split(rows, 20):
        assert len(pickle.dumps(model.partial_fit(batch))) < 100_000
    assert 100 < len(model.subcluster_centers_) <= 300
    assert adjusted_rand_score(truth, model.predict(rows)) > 0.95


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e8), (1e-4, 0), (1e200, 0), (1e-200, 0)])
def test_offset_and_unit_do_not_matter(scale, shift):
    model, plain = Birch(threshold=0.5 * scale).fit(X * scale + shift), Birch().fit(X)
    assert_array_equal(model.labels_, plain.labels_)
    assert_allclose(model.subcluster_radii_ / scale, plain.subcluster_radii_, atol=1e-6)


def test_other_forms_of_the_rows():
    expected = Birch().fit_predict(X)
    for rows in sparse.csr_array(X), pd.DataFrame(X), np.c_[X, np.full(len(X), 7.0)]:
        assert_array_equal(Birch(compute_labels=False).fit_predict(rows), expected)
    single = Birch().fit(X.astype("f4"))
    assert single.subcluster_centers_.dtype == np.float32
    assert adjusted_rand_score(single.labels_, expected) > 0.99


def test_labels_where_most_rows_are_their_own_subcluster():
    rows = np.random.default_rng(0).normal(size=(300, 20))
    rows = np.vstack([rows, rows[:50], rows[50:100] + 0.01])
    model = Birch(n_clusters=None, branching_factor=4).fit(rows)
    assert_array_equal(model.labels_, model.transform(rows).argmin(axis=1))


def test_rows_without_weight_are_skipped():
    weighted = Birch().fit(X, sample_weight=Y != 0)
    assert_array_equal(weighted.subcluster_centers_, Birch().fit(X[Y != 0]).subcluster_centers_)


@pytest.mark.parametrize("n_rows", [1, 5000])
def test_duplicates_are_one_subcluster(n_rows):
    with pytest.warns(ConvergenceWarning, match="Decrease the threshold"):
        model = Birch(threshold=1e-300, branching_factor=2).fit(np.full((n_rows, 2), 0.1))
    assert_array_equal(model.subcluster_weights_, [n_rows])
    assert not model.labels_.any()


def test_grouping_again_without_rows():
    with pytest.raises(NotFittedError):
        Birch().partial_fit()
    grouper = KMeans(4, random_state=0)
    model = Birch(n_clusters=None).fit(X).set_params(n_clusters=grouper).partial_fit()
    assert adjusted_rand_score(Y, model.predict(X)) > 0.95
    assert not hasattr(grouper, "labels_")


def test_a_failed_batch_changes_nothing():
    model = Birch().fit(X)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="too large"):
        model.partial_fit(X * 1e200)
    with pytest.raises(ValueError, match="n_clusters"):
        model.set_params(n_clusters=KMeans(10_000)).partial_fit(X + 1)
    assert pickle.dumps(model.set_params(n_clusters=3)) == before


@pytest.mark.parametrize("name", ["counts", "levels", "successors", "children", "means"])
def test_a_damaged_tree_is_refused(name):
    model = Birch().fit(X)
    array = getattr(model._tree, name)
    model._tree = replace(model._tree, **{name: array[1:] if name == "means" else array + 1000})
    with pytest.raises(ValueError, match=name):
        pickle.loads(pickle.dumps(model))


def test_a_tree_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="branching_factor"):
        Birch(branching_factor=10**13).fit(X)


@pytest.mark.kernel
@pytest.mark.parametrize("scales", [np.ones(400), np.random.default_rng(0).uniform(1, 2, 400)])
def test_rows_equally_far_apart_do_not_multiply_the_nodes(scales):
    rows = np.diag(scales)
    model = pickle.loads(pickle.dumps(Birch(threshold=0.1, n_clusters=None).fit(rows)))
    assert model._tree.n_nodes < len(rows) / 2
    assert_array_equal(model.subcluster_centers_[model.labels_], rows)


@pytest.mark.parametrize("integer", [np.int8, np.uint8])
def test_a_narrow_integer_can_cap_the_subclusters_of_wide_rows(integer):
    rows = np.random.default_rng(0).normal(size=(120, 600))
    found, expected = (
        Birch(max_subclusters=cap, n_clusters=None).fit(rows) for cap in (integer(100), 100)
    )
    assert_array_equal(found.subcluster_centers_, expected.subcluster_centers_)
