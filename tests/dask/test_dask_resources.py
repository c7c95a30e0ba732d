"""Too little memory or disk is a clear error. Workers are threads, so that no limit ends one."""

import errno
import io
import os
import stat
import sys
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, KilledWorker, get_worker
from scipy import sparse

from bitgrove import ensemble
from bitgrove.dask import KMeans, RandomForestClassifier, RandomForestRegressor, _filed, _workers
from bitgrove.dask._room import Room

LIMITS = {f"distributed.worker.memory.{step}": False for step in ("target", "spill", "pause")}
X = np.random.default_rng(0).normal(size=(300, 3))


@pytest.fixture(scope="module", autouse=True)
def client():
    """Its worker takes partitions of up to 2 MiB."""
    with (
        dask.config.set(LIMITS | {"distributed.worker.profile.enabled": False}),
        Client(
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            n_workers=1,
            memory_limit="40MiB",
            dashboard_address="127.0.0.1:0",
        ) as client,
    ):
        yield client


@pytest.fixture(params=[RandomForestClassifier(1, max_depth=1), KMeans(2, max_iter=1)], ids=repr)
def model(request):
    return request.param


def test_a_large_chunk_is_refused_before_it_is_computed(model):
    rows = da.from_delayed(dask.delayed(divmod)(1, 0), (215 * 2**11, 64), float)
    with pytest.raises(MemoryError, match=r"0 of X takes 215.00 MiB.* 2.00 MiB.*smaller partit"):
        model.fit(rows, rows[:, 0])


def test_a_large_partition_of_unknown_size_is_refused(model):
    parts = [pd.DataFrame({"a": np.arange(n_rows, dtype=float)}) for n_rows in (10, 2**19)]
    frame = dd.from_delayed(list(map(dask.delayed, parts)), parts[0][:0])
    for rows in frame, frame.to_dask_array():
        with pytest.raises(MemoryError, match=r"Partition 1 of X takes 4.0.*smaller partitions"):
            model.fit(rows, np.arange(2**19 + 10) % 2)


def test_sparse_chunks_count_by_what_they_store():
    wide = sparse.eye_array(1000, format="csr")
    rows = da.from_delayed(dask.delayed(wide), wide.shape, meta=wide[:0])
    assert RandomForestClassifier(1).fit(rows, np.arange(1000) % 2).n_features_in_ == 1000


def test_workers_that_keep_dying_are_explained(client, model, monkeypatch):
    def die(*_):
        raise KilledWorker("read", next(iter(client.cluster.scheduler.workers.values())), 3)

    monkeypatch.setattr(client, "persist", die)
    with pytest.raises(KilledWorker, match="smaller partitions"):
        model.fit(da.from_array(X), X[:, 0] > 0)


def test_workers_that_never_come_back_are_an_error(model, monkeypatch):
    monkeypatch.setattr(_workers, "_SECONDS_WITHOUT_WORKERS", 0.2)
    parts = [dask.delayed(np.ones)((5, 2)), dask.delayed(lose_workers)()]
    rows = da.concatenate([da.from_delayed(part, (np.nan, 2), float) for part in parts])
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        Client(processes=False, n_workers=1, **options),
        pytest.raises(RuntimeError, match=r"Every worker was lost.*smaller partitions"),
    ):
        model.fit(rows, np.arange(10) % 2)


def lose_workers():
    worker = get_worker()
    worker.loop.add_callback(worker.close, executor_wait=False)
    while worker.status.name != "closed":
        time.sleep(0.01)


def test_a_full_disk_is_named(monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    file = Full()
    monkeypatch.setattr(Room, "can_join", lambda *_: False)
    monkeypatch.setattr(_filed, "TemporaryFile", lambda **_: file)
    with pytest.raises(OSError, match=r"no space in .*worker.* larger disk"):
        RandomForestRegressor(1).fit(da.from_array(X), X[:, 0])
    assert file.closed


@pytest.mark.skipif(sys.platform == "win32", reason="An open file has a name there.")
def test_the_file_is_private_and_has_no_name(tmp_path):
    with _filed.open_scratch(str(tmp_path)) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
        assert not list(tmp_path.iterdir())


def make_columns():
    random = np.random.default_rng(0)
    steps = random.permutation(300)
    gaps = np.where(random.random(300) < 0.2, np.nan, 1)
    return {
        "float32": (X[:, 0] * gaps).astype(np.float32),
        "neighbours": (1 + steps * 2.0**-23).astype(np.float32),
        "close": 1 + steps * 2.0**-52,
        "extreme": np.tanh(X[:, 1]) * 1.7e308 * gaps,
        "int32": (2**30 + steps).astype(np.int32),
        "int64": 2**52 + steps,
        "big": 2**62 + steps,
        "uint64": steps.astype(np.uint64) + np.uint64(2**63),
        "int8": (steps % 200 - 100).astype(np.int8),
        "bool": steps % 3 == 0,
    }


@pytest.mark.parametrize("kind", [*make_columns(), "all", "narrow"])
def test_rows_in_a_file_keep_every_bit(kind, monkeypatch):
    monkeypatch.setattr(Room, "can_join", lambda *_: False)
    columns = make_columns()
    if kind in columns:
        whole = np.c_[columns[kind], columns[kind][::-1]]
        rows = da.from_array(whole, (110, -1))
    else:
        whole = pd.DataFrame(columns).assign(level=pd.Categorical(np.arange(300) % 70))
        whole = whole if kind == "all" else whole[["neighbours", "int32", "int8", "bool"]]
        rows = dd.from_pandas(whole, 3)
    y, weights = np.digitize(X[:, 2], [-1, 0]), np.arange(300) % 4
    found = RandomForestClassifier(2, n_shares=1, random_state=0).fit(rows, y, weights).to_local()
    expected = ensemble.RandomForestClassifier(2, random_state=0).fit(whole, y, weights)
    np.testing.assert_equal(found.__getstate__()["fitted"], expected.__getstate__()["fitted"])
