import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster as peer
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import bitgrove
from bitgrove import cluster
from bitgrove.dask import KMeans
from dask_faults import DieOnce, blob_rows, count_spilled_bytes

X = make_blobs(1200, 5, centers=6, cluster_std=3, shuffle=False, random_state=0)[0]
FRAME = pd.DataFrame(X, columns=["高", "b", "c", "d", "e"], index=np.arange(len(X)) * 2)
WEIGHTS = np.random.default_rng(0).exponential(size=len(X)) * (np.arange(len(X)) >= 100)
START = X[100::200]
# One partition has no weight, one has a single row, and one is empty.
CHUNKS = (100, 1, 0, 599, 500), -1


def assert_fits_alike(lazy, rows, weights=None, **parameters):
    parameters = {"n_clusters": 6, "init": "k-means||", "random_state": 0} | parameters
    local = cluster.KMeans(**parameters).fit(rows, sample_weight=weights)
    model = KMeans(**parameters).fit(lazy, sample_weight=weights)
    rtol = 1e-5 if local.cluster_centers_.dtype == np.float32 else 1e-10
    assert model.n_iter_ == local.n_iter_
    assert_allclose(model.cluster_centers_, local.cluster_centers_, rtol, strict=True)
    assert_allclose(model.inertia_, local.inertia_, rtol)
    assert_array_equal(np.asarray(model.labels_.compute()), local.labels_, strict=True)
    return model


@pytest.mark.parametrize(
    ("rows", "weights", "parameters"),
    [
        pytest.param(X, None, {}, id="k-means||"),
        pytest.param(X, WEIGHTS, {"n_init": 2}, id="weighted k-means||"),
        pytest.param(X.astype(np.float32), WEIGHTS, {"init": START}, id="float32"),
        pytest.param(X, None, {"init": START, "tol": 0.05}, id="tol"),
        pytest.param(X, None, {"init": X[:6], "max_iter": 2}, id="max_iter"),
        pytest.param(X, WEIGHTS, {"init": START + 1e3 * np.eye(6, 5, 2)}, id="empty clusters"),
        pytest.param(X.round().astype(int), None, {"init": START.round()}, id="ties"),
        pytest.param(X + 1e9, None, {"init": START + 1e9}, id="offset"),
        pytest.param(X * 1e150, WEIGHTS * 1e-200, {"init": START * 1e150}, id="huge"),
        pytest.param(np.float32(X * 1e-30), None, {"init": START * 1e-30}, id="tiny"),
        pytest.param(np.asfortranarray(X), None, {"init": START, "n_jobs": 2}, id="by column"),
    ],
)
def test_gives_the_local_result(client, rows, weights, parameters):
    assert_fits_alike(da.from_array(rows, CHUNKS), rows, weights, **parameters)


def test_bounds_carry_over_for_many_clusters(client):
    rows = np.random.default_rng(0).normal(size=(3000, 40))
    lazy = da.from_array(rows, (1100, 25))
    model = assert_fits_alike(lazy, rows, n_clusters=150, init=rows[:150], tol=0)
    other = peer.KMeans(150, init=rows[:150], tol=0).fit(rows)
    assert_allclose(model.cluster_centers_, other.cluster_centers_, atol=1e-10)


def test_the_number_of_workers_changes_no_bit(client):
    lazy, model = da.from_array(X, CHUNKS), KMeans(6, random_state=0)
    on_two = clone(model).fit(lazy)
    with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0") as single:
        assert len(single.nthreads()) == 1
        model.fit(lazy)
    assert_array_equal(model.cluster_centers_, on_two.cluster_centers_)
    assert model.inertia_ == on_two.inertia_


def test_sparse_chunks(client):
    rows = np.where(X > 2, X, 0)
    lazy = da.from_array(rows, (500, -1)).map_blocks(sparse.csr_array)
    assert_fits_alike(lazy, sparse.csr_array(rows))


def test_frames_keep_their_names_and_index(client):
    frame = FRAME.assign(b=FRAME["b"] > 0, c=FRAME["c"].round().astype("Int64"))
    lazy = dd.from_pandas(frame, 3)
    lazy, frame = lazy[lazy["d"] > -8], frame[frame["d"] > -8]
    model = assert_fits_alike(lazy, frame, init=frame.iloc[::200, ::-1][:4], n_clusters=4)
    assert model.feature_names_in_.tolist() == list(frame)
    distances = model.transform(lazy[list(frame)[::-1]]).compute()
    pd.testing.assert_frame_equal(
        distances, model.to_local().set_output(transform="pandas").transform(frame)
    )
    assert model.score(lazy, sample_weight=lazy["e"].abs()) == pytest.approx(
        model.score(frame, sample_weight=frame["e"].abs())
    )


def test_random_starts_are_weighted_rows_however_they_are_cut(client):
    weights = np.isin(np.arange(len(X)), [5, 100, 700, 1199])
    model = KMeans(4, init="random", n_init=1, max_iter=1, random_state=0)
    found = [
        clone(model).fit(da.from_array(X, chunks), sample_weight=weights).cluster_centers_
        for chunks in (CHUNKS, -1)
    ]
    assert_array_equal(*found)
    assert_allclose(np.sort(found[0], axis=0), np.sort(X[weights], axis=0))
    with pytest.raises(ValueError, match="there are 4: ask for fewer"):
        model.set_params(n_clusters=5).fit(da.from_array(X), sample_weight=weights)


def test_too_few_distinct_rows(client):
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(1\)") as caught:
        model = KMeans(3).fit(da.ones((10, 2), chunks=4))
    assert caught[0].filename == __file__
    assert_array_equal(model.cluster_centers_, np.ones((3, 2)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_methods_are_lazy_and_agree_with_the_local_model(client, dtype):
    rows = X.astype(dtype)
    lazy, model = da.from_array(rows, CHUNKS), KMeans(6, init=START, max_iter=1)
    assert model.fit_predict(lazy) is model.labels_
    local = model.to_local()
    assert type(local) is cluster.KMeans
    for method in ("predict", "transform", "score_samples"):
        found, expected = getattr(model, method)(lazy), getattr(local, method)(rows)
        assert isinstance(found, da.Array)
        assert_array_equal(found.compute(), expected, strict=True)
        assert_array_equal(getattr(model, method)(rows), expected, strict=True)
    assert model.score(lazy) == pytest.approx(-model.inertia_)
    assert model.score(lazy, sample_weight=da.from_array(WEIGHTS, 77)) == pytest.approx(
        local.score(rows, sample_weight=WEIGHTS)
    )


def test_storing_and_cloning(client, tmp_path):
    model = KMeans(6, init=START, max_iter=1).fit(da.from_array(X, 600).persist())
    stored = pickle.dumps(model)
    assert len(stored) < X.nbytes / 10
    assert_array_equal(pickle.loads(stored).predict(X), model.labels_.compute())
    with pytest.raises(TypeError, match=r"Save model.to_local\(\)"):
        bitgrove.save(model, tmp_path / "model")
    bitgrove.save(model.to_local(), tmp_path / "model")
    assert_array_equal(bitgrove.load(tmp_path / "model").predict(X), model.predict(X))
    np.testing.assert_equal(clone(model).get_params(), model.to_local().get_params())
    for method in (KMeans.to_local, lambda model: model.transform(da.from_array(X))):
        with pytest.raises(NotFittedError):
            method(clone(model))


@pytest.mark.parametrize(
    ("frame", "weights", "message"),
    [
        (FRAME.assign(c=FRAME["c"].mask(FRAME.index == 1610)), None, "'c' holds a missing value"),
        (FRAME.assign(高="北京"), None, "'高' holds categories such as '北京'"),
        (FRAME, -WEIGHTS, "Negative values in sample_weight"),
        (FRAME, 0 * WEIGHTS, "Every sample_weight is zero"),
        (FRAME, WEIGHTS[1:], "1200 and 1199 rows"),
        (FRAME[:5], None, "n_samples=5 should be >= n_clusters=6"),
    ],
)
def test_bad_data_gets_the_local_error(client, frame, weights, message):
    model = KMeans(6)
    with pytest.raises(ValueError, match=message) as caught:
        model.fit(dd.from_pandas(frame, 3), sample_weight=weights)
    assert not hasattr(model, "cluster_centers_")
    if "missing" in message:
        assert "in row 5," in str(caught.value)
        assert "partition 2. Rows are counted from its first, which is row 800" in "".join(
            caught.value.__notes__
        )


def test_partitions_that_differ_are_refused(client):
    parts = [dask.delayed(FRAME), dask.delayed(FRAME.iloc[:, ::-1])]
    with pytest.raises(ValueError, match="partitions of X must be alike"):
        KMeans(2).fit(dd.from_delayed(parts, meta=FRAME[:0], verify_meta=False))


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({}, RuntimeError, "there is no Dask client"),
        ({"init": "k-means++"}, ValueError, "'init' parameter"),
        ({"n_jobs": 0}, ValueError, "n_jobs=0"),
    ],
)
def test_refusals_before_any_work(parameters, error, message):
    with pytest.raises(error, match=message):
        KMeans(**parameters).fit(da.from_array(X))


def test_a_killed_worker_changes_nothing(client, tmp_path):
    rows = np.random.default_rng(0).normal(size=(3000, 40))
    lazy, weights = da.from_array(rows, (750, -1)), np.arange(3000) % 5
    model = KMeans(150, max_iter=8, tol=0, random_state=0)
    undisturbed = clone(model).fit(lazy, sample_weight=weights)
    workers = set(client.nthreads())
    client.register_plugin(DieOnce("follow", 9, tmp_path / "died"))
    try:
        model.fit(lazy, sample_weight=weights)
    finally:
        client.wait_for_workers(len(workers), timeout=120)
        client.unregister_worker_plugin(DieOnce.name)
    assert (tmp_path / "died").exists()
    assert len(workers - set(client.nthreads())) == 1
    assert_array_equal(model.cluster_centers_, undisturbed.cluster_centers_)
    assert (model.inertia_, model.n_iter_) == (undisturbed.inertia_, undisturbed.n_iter_)


def test_data_larger_than_a_workers_memory(client):
    centres, n_rows = 10 * np.eye(4, 64), 2**15
    lazy = da.concatenate(
        [
            da.from_delayed(dask.delayed(blob_rows)(seed, n_rows, centres), (n_rows, 64), float)
            for seed in range(40)
        ]
    )
    workers = client.scheduler_info()["workers"]
    assert all(lazy.nbytes > worker["memory_limit"] for worker in workers.values())
    before = sum(client.run(count_spilled_bytes).values())
    model = KMeans(4, init=centres + 1).fit(lazy)
    assert set(client.nthreads()) == set(workers)
    assert sum(client.run(count_spilled_bytes).values()) > before
    assert_allclose(model.cluster_centers_, centres, atol=0.003)
    assert model.inertia_ == pytest.approx(lazy.size / 12, rel=1e-3)
