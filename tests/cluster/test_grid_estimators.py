"""What DENCLUE, STING, CLIQUE and WaveCluster all promise."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitgrove.cluster import CLIQUE, DENCLUE, STING, WaveCluster
from bitgrove.cluster._grid_model import sort_rows

X = make_blobs(600, centers=[[0, 0], [9, 1], [3, 10]], random_state=0)[0]
each_model = pytest.mark.parametrize("Model", [DENCLUE, STING, CLIQUE, WaveCluster])


def expected_failures(model):
    if isinstance(model, (STING, WaveCluster)):
        return {
            "check_sample_weight_equivalence_on_dense_data": "30 columns are past a grid's limit"
        }
    return {}


# The checks' tables have so few rows that one alone is a dense unit, in every subspace.
@parametrize_with_checks(
    [DENCLUE(), STING(), CLIQUE(max_columns=2), WaveCluster()],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@each_model
@pytest.mark.parametrize("table", [X, X.round()], ids=["distinct", "ties"])
def test_shuffled_rows_keep_their_labels(Model, table):
    order = np.random.default_rng(0).permutation(len(table))
    assert_array_equal(Model().fit_predict(table[order]), Model().fit_predict(table)[order])


@each_model
@pytest.mark.parametrize(("scale", "shift"), [(1, 1e8), (1e-4, 0), (1e200, 0), (1e-200, 0)])
def test_offset_and_unit_do_not_matter(Model, scale, shift):
    assert_array_equal(Model().fit_predict(X * scale + shift), Model().fit_predict(X))


@each_model
def test_weights_are_repeats_in_any_unit(Model):
    weights = np.random.default_rng(0).integers(4, size=len(X))
    expected = Model().fit_predict(X.repeat(weights, axis=0))
    for unit in (1, 1e-9):
        labels = Model().fit(X, sample_weight=weights * unit).labels_
        assert_array_equal(labels.repeat(weights), expected)
    assert (labels[weights == 0] >= 0).mean() > 0.3


@each_model
def test_frames_and_pickles_agree_with_arrays(Model):
    expected = Model().fit_predict(X)
    for frame in (pd.DataFrame(X, columns=["东", "北"]), pl.DataFrame(X, schema=["东", "北"])):
        model = pickle.loads(pickle.dumps(Model().fit(frame)))
        assert_array_equal(model.labels_, expected)
        assert model.n_clusters_ == expected.max() + 1
        if hasattr(model, "predict"):
            assert_array_equal(model.predict(frame[["北", "东"]]), expected)


@each_model
@pytest.mark.parametrize("value", [7, 1.8e18])
def test_a_constant_column_changes_nothing(Model, value):
    wider = np.c_[X, np.full(len(X), value)]
    assert adjusted_rand_score(Model().fit_predict(wider), Model().fit_predict(X)) > 0.95


@each_model
@given(arrays(float, st.tuples(st.integers(1, 12), st.integers(1, 3)), elements=st.integers(-3, 3)))
def test_tiny_tables_with_ties_get_consecutive_labels(Model, table):
    labels = Model().fit_predict(table)
    assert set(labels) - {-1} == set(range(labels.max() + 1))


@each_model
def test_tables_that_cannot_be_placed_are_refused(Model):
    with pytest.raises(TypeError, match="toarray"):
        Model().fit(sparse.csr_array(X))
    with pytest.raises(ValueError, match="'city' holds categories"):
        Model().fit(pd.DataFrame({"x": [1, 2], "city": ["a", "b"]}))
    with pytest.raises(ValueError, match=r"too wide|bandwidths"):
        Model().fit([[-1.7e308], [1.7e308], [0]])


@pytest.mark.parametrize("Model", [STING, WaveCluster])
def test_grids_are_sparse_and_have_limits(Model):
    rows = np.random.default_rng(0).random((50, 11))
    assert len(Model(10**6).fit_predict(rows[:, :8])) == 50
    with pytest.raises(ValueError, match=r"11 columns.*CLIQUE.*DBSCAN"):
        Model().fit(rows)
    for bad in ({"n_bins": [3]}, {"n_bins": [2.5, 3]}, {"bounds": [(0, 1), (1, 1)]}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            Model(**bad).fit(X)
    with pytest.raises(ValueError, match="outliers"):
        Model(bounds=[(0, 1e-12)] * 2).fit(X)


@given(arrays(float, st.tuples(st.integers(1, 30), st.integers(1, 3)), elements=st.integers(0, 9)))
def test_sorted_distinct_rows_are_numpys(table):
    order, is_new = sort_rows(table)
    assert_array_equal(table[order[is_new]], np.unique(table, axis=0))


# The parameters that docs/grid-clustering.md lists.
@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("chameleon_t4_8k", DENCLUE(5, 10)),
        ("chameleon_t7_10k", DENCLUE(6, 9)),
        ("fcps_chainlink", DENCLUE(0.1, 2)),
        ("fcps_target", DENCLUE(0.2, 4)),
        ("sipu_spiral", DENCLUE(0.6, 1)),
        ("chameleon_t4_8k", WaveCluster(128, threshold=1.5, min_cells=10)),
        ("chameleon_t7_10k", WaveCluster(192, wavelet="rbio3.1", threshold=1, min_cells=10)),
        ("fcps_chainlink", WaveCluster(32, threshold=0.5, min_cells=10)),
        ("fcps_target", WaveCluster(64, threshold=0.25, min_cells=10)),
        ("sipu_spiral", WaveCluster(64, threshold=0.25, min_cells=10)),
    ],
)
def test_published_shapes_are_recovered(data_dir, name, model):
    table = np.loadtxt(data_dir / "shapes" / f"{name}.csv", delimiter=",", skiprows=1)
    labels, truth = clone(model).fit_predict(table[:, :-1]), table[:, -1]
    assert adjusted_rand_score(truth[truth > 0], labels[truth > 0]) > 0.95


def test_values_on_an_edge_fall_where_a_histogram_puts_them():
    column = np.arange(101.0)[:, None]
    assert_array_equal(STING(10).fit(column).cells()["count"], np.histogram(column, 10)[0])
    waves = WaveCluster(20, wavelet="haar").fit(column)
    assert_array_equal(waves.cell_coefficients_, np.histogram(column, 10)[0])
    assert set(waves.labels_) == {0}
    cliques = CLIQUE(10, 0.1).fit(column[[0, 20, 20, 20, 30, 100]])
    assert cliques.predict([[19], [20], [39], [40]]).tolist() == [-1, 0, 0, -1]


@pytest.mark.parametrize("Model", [STING, WaveCluster])
def test_defaults_drop_specks_but_keep_a_small_tight_cluster(Model):
    wide = make_blobs(30_000, centers=[[0, 0], [10, 1], [3, 10]], random_state=0)[0]
    rows = np.r_[wide, np.random.default_rng(0).normal(10, 0.02, (60, 2))]
    model = Model().fit(rows)
    assert model.n_clusters_ == 4
    assert model.predict([[10, 10]])[0] >= 0
    assert Model(min_cells=1).fit(rows).n_clusters_ > 10


@pytest.mark.parametrize("Model", [STING, WaveCluster])
def test_a_far_outlier_does_not_stretch_an_automatic_grid(Model):
    labels = Model().fit_predict(np.r_[X, [[9999, -9999]]])
    assert labels[-1] == -1
    assert adjusted_rand_score(labels[:-1], Model().fit_predict(X)) > 0.95


@each_model
@pytest.mark.parametrize("layout", [np.asfortranarray, pd.DataFrame, pl.DataFrame])
def test_tables_stored_by_columns_give_the_same_clusters_and_errors(Model, layout):
    model, rows = Model().fit(layout(X)), X.copy()
    assert_array_equal(model.labels_, Model().fit(X).labels_)
    assert_array_equal(model.predict(layout(X + 0.1)), model.predict(X + 0.1))
    rows[7, 1], rows[9, 0] = np.inf, np.nan
    with pytest.raises(ValueError, match="1' holds infinity in row 7"):
        Model().fit(layout(rows))
