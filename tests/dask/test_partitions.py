import subprocess
import sys
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from bitgrove.cluster import KMeans
from bitgrove.dask._lazy import predict_lazily
from bitgrove.dask._partitions import read_partitions
from bitgrove.ensemble import RandomForestClassifier
from dask_faults import changing_frame

ROWS = np.random.default_rng(0).normal(size=(60, 4))
FRAME = pd.DataFrame(ROWS, columns=list("abcd"), index=np.arange(60) * 3)
Y = np.arange(60)


def unknown_chunks(values, chunks):
    array = da.from_array(values, chunks)
    return array[da.ones(len(values), dtype=bool, chunks=array.chunks[:1])]


TABLES = {
    "column chunks": lambda: da.from_array(ROWS, (25, 3)),
    "empty chunks": lambda: da.from_array(ROWS, ((0, 10, 0, 50, 0), 4)),
    "unknown chunks": lambda: unknown_chunks(ROWS, (17, 2)),
    "frame": lambda: dd.from_pandas(FRAME, 4),
    "persisted": lambda: dd.from_pandas(FRAME, 12).persist(),
    "frame with a gap": lambda: dd.from_pandas(FRAME, 1).repartition(divisions=[0, 31, 32, 177]),
}
VECTORS = {
    "array": lambda: da.from_array(Y, ((7, 0, 3, 50),)),
    "unknown chunks": lambda: unknown_chunks(Y, 13),
    "series": lambda: dd.from_pandas(pd.Series(Y), 7),
    "in memory": lambda: Y.tolist(),
}


@pytest.mark.parametrize("table", TABLES)
def test_targets_follow_the_rows_however_they_are_cut(client, table):
    for vector in VECTORS.values():
        partitions = read_partitions(client, TABLES[table](), vector(), 2.0)
        assert sum(partition.place.n_rows for partition in partitions) == 60
        for (_, start, stop), *futures in partitions:
            X, y, weights = client.gather(futures)
            assert start < stop
            np.testing.assert_array_equal(X, ROWS[start:stop])
            np.testing.assert_array_equal(y, Y[start:stop])
            np.testing.assert_array_equal(weights, np.full(stop - start, 2.0))


@pytest.mark.parametrize("as_array", [False, True])
def test_a_shared_source_is_read_once(client, as_array):
    frame = dd.from_map(changing_frame, range(3))
    X, y = (frame.values[:, :2], frame.values[:, 2]) if as_array else (frame[["a", "b"]], frame.y)
    for partition in read_partitions(client, X, y):
        rows, targets = client.gather([partition.X, partition.y])
        np.testing.assert_array_equal(np.asarray(rows)[:, 0], targets)


@pytest.mark.parametrize(("X_array", "y_array"), [(True, True), (True, False), (False, True)])
def test_a_source_that_is_read_twice_must_not_change(client, X_array, y_array):
    def read(frame):
        X, y = frame[["a", "b"]], frame["y"]
        return read_partitions(client, X.values if X_array else X, y.values if y_array else y)

    frame = dd.from_map(changing_frame, range(3))
    with pytest.raises(ValueError, match=r"y changes each time.*persist the frame"):
        read(frame)
    steady = dd.from_pandas(FRAME.assign(y=FRAME["a"]), 2)
    for source in frame.persist(), steady, steady.shuffle("c"):
        for partition in read(source):
            rows, targets = client.gather([partition.X, partition.y])
            np.testing.assert_array_equal(np.asarray(rows)[:, 0], targets)


def test_a_warning_of_unseen_categories_reaches_the_client(client, recwarn):
    model = RandomForestClassifier(2).fit(pd.DataFrame({"city": ["Oslo", "Lima"]}), [0, 1])
    rows = dd.from_pandas(pd.DataFrame({"city": ["Oslo", "Rome"]}), 2)
    predict_lazily(model, "predict", rows, np.int64).compute()
    deadline = time.monotonic() + 60  # It travels apart from the result.
    while not any("'city' has 'Rome'" in str(each.message) for each in recwarn):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (ROWS, None, "must be a Dask array or data frame of rows, but it is a ndarray"),
        (da.ones((2, 2, 2)), None, "has 3 dimensions"),
        (da.ones(5), None, "must be 2-D"),
        (da.ones((0, 3)), None, "0 rows"),
        (da.ones((5, 3)), da.ones(6), "X and y have inconsistent numbers of samples: 5 and 6"),
        (da.ones((5, 3)), [1, 2], "X and y have inconsistent numbers of samples: 5 and 2"),
    ],
)
def test_unfit_collections_are_refused(client, X, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read_partitions(client, X, y)


@pytest.mark.parametrize("table", TABLES)
def test_lazy_results_are_as_their_metadata_says(client, table):
    X = TABLES[table]()
    is_frame = isinstance(X, dd.DataFrame)
    model = KMeans(3, random_state=0).fit(FRAME if is_frame else ROWS)
    for method, dtype, columns in [("predict", np.int32, None), ("transform", float, list("xyz"))]:
        lazy = predict_lazily(model, method, X, dtype, columns)
        found, expected = lazy.compute(), getattr(model, method)(FRAME if is_frame else ROWS)
        np.testing.assert_array_equal(np.asarray(found), expected, strict=True)
        if is_frame:
            assert lazy.divisions == X.divisions
            assert found.index.equals(FRAME.index)
            assert lazy._meta.equals(found.iloc[:0])
        else:
            np.testing.assert_array_equal(lazy.chunks[0], X.chunks[0])
            assert (lazy.dtype, lazy.shape[1:]) == (expected.dtype, expected.shape[1:])
        assert sum("loads-" in str(key) for key in lazy.__dask_graph__()) == 1


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['distributed'] = None; import bitgrove.dask"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "needs distributed, which comes with bitgrove's 'dask' extra" in result.stderr
