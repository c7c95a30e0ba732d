"""Tasks for the Dask tests. Workers import them, so they cannot be in a test file."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import WorkerPlugin


class DieOnce(WorkerPlugin):
    """End the worker that is the first to start its nth task whose key begins with ``prefix``.

    The file ``marker`` is created as it dies, which spares the others and its replacement.
    """

    name = "die-once"

    def __init__(self, prefix, nth, marker):
        self.prefix, self.remaining, self.marker = prefix, nth, Path(marker)

    def transition(self, key, start, finish, **details):
        name = key[0] if isinstance(key, tuple) else key
        if finish != "executing" or not name.startswith(self.prefix):
            return
        self.remaining -= 1
        if self.remaining == 0:
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os._exit(1)


def blob_rows(seed, n_rows, centres):
    """Rows that lie about each of the centres in turn."""
    rows = np.random.default_rng(seed).random((n_rows // len(centres), *centres.shape))
    rows += centres - 0.5
    return rows.reshape(n_rows, -1)


def count_spilled_bytes(dask_worker):
    return dask_worker.data.cumulative_metrics["disk-write", "bytes"]


def changing_frame(_):
    """Other rows at every reading, as from a query that gives no order."""
    values = np.random.default_rng().random(5)
    return pd.DataFrame({"a": values, "b": values, "y": values})
