"""Prediction by partition: a graph that holds the model once, and computes nothing yet."""

import pickle
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask import config, delayed
from dask.delayed import Delayed
from dask.tokenize import tokenize
from dask.utils import parse_bytes
from distributed import Client, get_client

from bitgrove.dask._partitions import count_task_threads, locating, require_table

_LARGE_GRAPH = "distributed.admin.large-graph-warning-threshold"


class _Parcel:
    """A task that gives a model. The scheduler sees only bytes, and a worker holds them once.

    The model's arrays are views of the buffers. It is also kept here, since Dask keeps the task:
    a model that Dask had moved to disk would otherwise come back as a second copy.
    """

    def __init__(self, model: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self.stored = pickle.dumps(model, 5, buffer_callback=buffers.append)
        self.buffers = [np.array(buffer.raw(), np.uint8) for buffer in buffers]

    def __call__(self) -> Any:
        # Small buffers arrive packed together, at any address.
        aligned = [part.copy() if part.ctypes.data % 8 else part for part in self.buffers]
        self.model = pickle.loads(self.stored, buffers=aligned)
        return self.model


def share(model: Any) -> Delayed:
    """An ordinary model as one task, whose result each worker fetches once.

    Later changes to the model do not reach the graph. A large model is submitted at once, or else
    every `compute` would send it again, with Dask's warning.
    """
    model = copy(model).set_params(n_jobs=count_task_threads(model.n_jobs))
    parcel = _Parcel(model)
    n_bytes = len(parcel.stored) + sum(map(len, parcel.buffers))
    if n_bytes > parse_bytes(config.get(_LARGE_GRAPH)) / 2 and (client := _current_client()):
        key = f"model-{tokenize(parcel.stored, parcel.buffers)}"
        with config.set({_LARGE_GRAPH: 2 * n_bytes + 2**20}):
            return delayed(client.submit(parcel, key=key))
    return delayed(pickle.loads, pure=True)(pickle.dumps(model, pickle.HIGHEST_PROTOCOL))


def _current_client() -> Client | None:
    try:
        return get_client()
    except ValueError:
        return None


def predict_lazily(
    model: Any,
    method: str | Callable[[Any, Any], np.ndarray],
    X: Any,
    dtype: Any,
    columns: Sequence[Any] | None = None,
) -> Any:
    """Apply an ordinary fitted model's method, or ``method(model, rows)``, to each partition.

    The result has one value of ``dtype`` a row, or else one for each of ``columns``. An array gives
    an array with the same chunks of rows; a frame gives a series or a frame with the same index.
    """
    X = require_table(X)
    empty = np.empty((0,) if columns is None else (0, len(columns)), dtype)
    if isinstance(X, da.Array):
        return X.map_blocks(
            _predict_block,
            *(share(model), method, empty),
            chunks=(X.chunks[0], *empty.shape[1:]),
            drop_axis=1 if columns is None else None,
            meta=empty,
        )
    meta = _label(empty, X._meta.index, columns)
    return X.map_partitions(
        _predict_frame, share(model), method, empty, columns, meta=meta, enforce_metadata=False
    )


def _predict(rows: Any, model: Any, method: Any, empty: np.ndarray, number: int) -> np.ndarray:
    if not rows.shape[0]:
        return empty
    with locating(number):
        found = getattr(model, method)(rows) if isinstance(method, str) else method(model, rows)
    return np.asarray(found, empty.dtype)


def _predict_block(
    rows: Any, model: Any, method: Any, empty: np.ndarray, block_id: Any = None
) -> np.ndarray:
    return _predict(rows, model, method, empty, block_id[0])


def _predict_frame(
    rows: Any, model: Any, method: Any, empty: np.ndarray, columns: Any, partition_info: Any = None
) -> Any:
    found = _predict(rows, model, method, empty, partition_info["number"])
    return _label(found, rows.index, columns)


def _label(values: np.ndarray, index: Any, columns: Sequence[Any] | None) -> Any:
    # pandas would infer a type for objects, and another where there are none.
    dtype = object if values.dtype.kind in "OUS" else None
    if columns is None:
        return pd.Series(values, index, dtype, copy=False)
    return pd.DataFrame(values, index, list(columns), dtype, copy=False)
