"""Finding targets that would be paired with the wrong rows, because their source is read twice.

Dask turns each selection from a frame into an array by itself. So X and y then come from two
readings, which a query without an order, or an unseeded sample, answers differently.
"""

from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.core import flatten
from dask.optimization import cull
from distributed import Client, Future, futures_of
from scipy.sparse import issparse

# With more, a partition is made of many others, which one task must not hold.
_MOST_STEPS = 16
_MOST_VALUES = 100_000


@dataclass(frozen=True, eq=False)
class _Rereading:
    """A task that computes a piece afresh. Dask does not search its fields for keys."""

    steps: dict[Any, Any]
    key: Any

    def __call__(self, piece: Any) -> bool:
        if issparse(piece):
            return True  # It is refused later, with the way out.
        readings = piece, dask.get(self.steps, self.key)
        first, second = (
            pd.Series(np.asarray(each).ravel()[:_MOST_VALUES], dtype=object) for each in readings
        )
        return bool(first.equals(second))


def require_same_rows(client: Client, X: Any, values: Any, first: Future, argument: str) -> None:
    """If ``values`` were read apart from X, their first piece must be the same when read again."""
    are_arrays = [isinstance(each, da.Array) for each in (X, values)]
    if not any(are_arrays) or futures_of(values):
        return
    graph = dict(values.__dask_graph__())
    if all(are_arrays) and not graph.keys().isdisjoint(X.__dask_graph__().keys()):
        return
    key = next(flatten(values.__dask_keys__()))
    steps, _ = cull(graph, key)
    # A shuffle runs only on a cluster's own scheduler.
    if len(steps) > _MOST_STEPS or any("barrier" in str(step) for step in steps):
        return
    if not client.submit(_Rereading(steps, key), first, pure=False).result():
        raise ValueError(
            f"{argument} changes each time it is computed, and it is computed apart from X, so "
            "their rows would not match. Pass the frame's columns without making arrays of them, "
            "or persist the frame first."
        )
