"""Sizes past a limit are refused before any work, and sizes below one cost what they must."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bitgrove import cluster, distance, ensemble, info, metrics, mixture, tree
from bitgrove._limits import MAX_ROWS
from bitgrove.cluster import _dense_units
from bitgrove.tree import _model

X = np.random.default_rng(0).normal(size=(40, 2))
Y = X[:, 0] > 0
TREES = [
    tree.DecisionTreeRegressor,
    tree.C45Classifier,
    ensemble.RandomForestClassifier,
    ensemble.CascadeForestClassifier,
]
ON_NUMBERS = {
    "pdist": distance.pdist,
    "pairs": lambda rows: distance.pairwise_distances(rows, rows),
    "paired": lambda rows: distance.paired_distances(rows, rows),
    "later": lambda rows: distance.pairwise_distances(X, rows),
    "callable": lambda rows: distance.pairwise_distances(X, rows, metric=lambda a, b: 0),
    "neighbours": lambda rows: distance.nearest_neighbors(rows, n_neighbors=1),
    "dtw": lambda rows: distance.dtw(rows, rows),
    "kmeans": lambda rows: cluster.KMeans(2).fit(rows).inertia_,
    "dbscan": lambda rows: cluster.DBSCAN().fit(rows),
    "linkage": cluster.linkage,
    "mixture": lambda rows: mixture.GaussianMixture().fit(rows),
}


def repeated(*shape, dtype=np.int64):
    return np.broadcast_to(np.ones(1, dtype), shape)


@pytest.fixture
def little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize("name", ON_NUMBERS)
def test_too_many_rows_are_refused(name, little_memory):
    with pytest.raises(ValueError, match="2,000,000,001 rows, and the limit is 2,000,000,000"):
        ON_NUMBERS[name](repeated(MAX_ROWS + 1, 2))


@pytest.mark.parametrize(
    "call",
    [
        lambda: cluster.KMeans().fit(sparse.coo_array((MAX_ROWS + 1, 2))),
        lambda: distance.pdist(sparse.coo_array((2, 10**12))),
        lambda: info.entropy(range(10**12)),
        lambda: info.entropy(counts=repeated(10**12)),
        lambda: info.kl_divergence(repeated(10**12), repeated(10**12)),
        lambda: metrics.rand_score(repeated(10**12), repeated(10**12)),
        lambda: tree.ID3Classifier().fit({"a": range(10**12)}, Y),
        lambda: tree.ID3Classifier().fit(X, repeated(10**12, dtype=np.float16)),
    ],
)
def test_other_inputs_have_the_same_limit(call, little_memory):
    with pytest.raises(ValueError, match="the limit is 2,000,000,000"):
        call()


@pytest.mark.parametrize("cls", TREES)
@pytest.mark.parametrize("make", [lambda shape: repeated(*shape), sparse.coo_array])
@pytest.mark.parametrize(
    ("shape", "limit"), [((2**30 + 1, 1), "1,073,741,824"), ((1, 2**28 + 1), "268,435,456")]
)
def test_trees_have_lower_limits(cls, make, shape, limit, little_memory):
    with pytest.raises(ValueError, match=f"the limit is {limit}"):
        cls().fit(make(shape), Y)


def test_a_broadcast_array_is_not_scanned(little_memory):
    with pytest.raises(MemoryError, match="broadcast array X"):
        cluster.KMeans().fit(repeated(10**9, 10**6))


@pytest.mark.parametrize(
    ("cls", "name"),
    [
        (ensemble.ExtraTreesRegressor, "n_estimators"),
        (ensemble.CascadeForestClassifier, "n_forests"),
        (ensemble.CascadeForestClassifier, "max_layers"),
        (cluster.KMeans, "n_init"),
        (cluster.BisectingKMeans, "n_init"),
        (cluster.CLARANS, "n_init"),
        (cluster.Chameleon, "n_init"),
        (cluster.SelfOrganizingMap, "n_epochs"),
        (mixture.GaussianMixture, "n_init"),
    ],
)
def test_endless_repeats_are_refused(cls, name):
    with pytest.raises(ValueError, match=f"'{name}'.*1000000]"):
        cls(**{name: 10**12}).fit(X, Y)


@pytest.mark.parametrize("cls", TREES[1:])
def test_an_id_is_refused_as_the_classes(cls):
    ids = np.arange(5001)
    with pytest.raises(ValueError, match=r"5,001 classes.*looks like an ID"):
        cls().fit(ids[:, None], ids)


@pytest.mark.parametrize("cls", [tree.DecisionTreeClassifier, tree.C45Classifier])
def test_labels_need_no_table_of_rows_by_classes(cls, monkeypatch, little_memory):
    monkeypatch.setattr(_model, "_SHARES_AT_ONCE", 2**16)
    y = np.arange(20_000) % 500
    table = {"level": [f"n{label}" for label in y], "big": y + 2**60}
    options = {"criterion": "entropy"} if cls is tree.DecisionTreeClassifier else {}
    assert (cls(**options).fit(table, y).predict(table) == y).all()


@pytest.mark.parametrize("name", ON_NUMBERS)
@pytest.mark.parametrize("form", [np.array, pd.DataFrame, list, lambda x: np.array(x, np.uint64)])
def test_integers_are_not_rounded(name, form):
    with pytest.raises(ValueError, match=f"holds the integer {2**60 + 1}, which .* would round"):
        ON_NUMBERS[name](form([[0, 2**60], [0, 2**60 + 1], [1, 2**60 + 2]]))


@pytest.mark.parametrize("value", [2**63 - 1, 2**64 - 1, -(2**53) - 1, 10**400])
def test_the_ends_of_the_integers_are_not_rounded(value):
    with pytest.raises(ValueError, match="Column 'a' holds the integer"):
        distance.pdist({"a": [0, value]})


@pytest.mark.parametrize("cls", [cluster.KMeans, cluster.MiniBatchKMeans, mixture.GaussianMixture])
def test_centres_take_nanoseconds(cls):
    times = 1_700_000_000 * 10**9 + np.random.default_rng(0).integers(0, 60 * 10**9, 50)
    frame = pd.DataFrame({"time": times, "batch": 2**60 + 1})
    model, rounded = (cls(2, random_state=0).fit(rows) for rows in (frame, frame.astype(float)))
    assert model.predict(frame).tolist() == rounded.predict(frame.astype(float)).tolist()
    close = frame[:2].assign(time=times[0] + np.arange(2))
    assert model.predict(close).tolist() == [model.predict(frame)[0]] * 2


def test_big_integers_are_taken_where_nothing_is_lost():
    assert distance.pdist(np.array([[2**60], [2**60 + 256]])).tolist() == [256]
    ids = np.array([[2**60], [2**60 + 1]])
    assert distance.pdist(ids, metric="hamming").tolist() == [1]
    assert distance.pdist(pd.DataFrame(ids).assign(b=0.0), metric="jaccard").tolist() == [0]


@pytest.mark.parametrize("max_columns", [None, 8])
def test_clique_foresees_too_many_subspaces(monkeypatch, max_columns):
    monkeypatch.delattr(_dense_units, "generate_candidates")
    with pytest.raises(ValueError, match="dense units"):
        cluster.CLIQUE(max_columns=max_columns).fit(X[:, :1].repeat(30, axis=1))


def test_false_sizes_do_not_size_an_allocation(little_memory):
    forest = ensemble.RandomForestClassifier(100).fit(X, Y)
    forest._bootstraps = [replace(forest._bootstraps[0], n_draws=2**31)]
    with pytest.raises(MemoryError, match="estimators_samples_"):
        _ = forest.estimators_samples_
    scales = distance.Gower().fit(X).metric_.scales
    with pytest.raises(ValueError, match="unused columns"):
        replace(scales, schema=replace(scales.schema, n_columns=10**8)).check()
