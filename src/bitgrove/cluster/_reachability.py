"""The ordering of OPTICS: on a k-d tree under a norm, and otherwise from one row at a time."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bitgrove._core.density import reachability
from bitgrove._memory import usable_bytes
from bitgrove._threads import Pool, checkpoint
from bitgrove.cluster._pruning_trial import MOST_TREE_COLUMNS
from bitgrove.cluster._quorum import Quorum, core_distances
from bitgrove.cluster._spaces import GraphSpace, MeasuredSpace, Space
from bitgrove.distance._blocks import full_matrix
from bitgrove.distance._given import GivenRows, PrecomputedMetric
from bitgrove.distance._kdtree import GROUP, KDTree, build_seconds

# Packing the open rows again costs about as much as this many rows of distances.
_LEAST_STEPS = 32
_MATRIX_ROWS_PER_COLUMN = 8


class Ordering(NamedTuple):
    """The rows in order. The other arrays have an entry for each row, by its number."""

    rows: np.ndarray
    reachability: np.ndarray
    predecessors: np.ndarray
    core_distances: np.ndarray


def order_points(space: Space, min_samples: int, max_eps: float) -> Ordering:
    if isinstance(space, MeasuredSpace) and space.norm is not None:
        if not _suits_matrix(*space.items.values.shape):
            return _order_on_tree(space, space.norm, min_samples, max_eps)
        space = _stored(space)
    cores = _core_distances(space, min_samples, max_eps)
    measure = partial(_stored_row, space.graph) if isinstance(space, GraphSpace) else _Ruler(space)
    rows, reach, predecessors = reachability.ListedExpansion(cores, max_eps, measure).run(
        checkpoint
    )
    return Ordering(rows, reach, predecessors, cores)


def _suits_matrix(n_rows: int, n_columns: int) -> bool:
    """Wide rows are quicker measured all at once, if the matrix is not much larger than they."""
    few = n_rows <= _MATRIX_ROWS_PER_COLUMN * n_columns and 8 * n_rows**2 <= usable_bytes() // 8
    return few and n_columns > MOST_TREE_COLUMNS


def _stored(space: MeasuredSpace) -> MeasuredSpace:
    matrix = full_matrix(space.metric, space.items, space.items, space.n_jobs, "Fit a sample.")
    metric = PrecomputedMetric(len(matrix), matrix.dtype.name)
    return MeasuredSpace(metric, GivenRows(matrix), space.n_jobs)


def _core_distances(space: Space, min_samples: int, max_eps: float) -> np.ndarray:
    distances = core_distances(space, Quorum(None, min_samples))
    distances[distances > max_eps] = np.inf
    return distances


def _order_on_tree(space: MeasuredSpace, norm: str, min_samples: int, max_eps: float) -> Ordering:
    values, limit = space.items.values, space.to_norm(max_eps)
    cores = _core_distances(space.by_norm(), min_samples, limit)
    with Pool(space.n_jobs, build_seconds(*values.shape)) as pool:
        tree = KDTree(values, pool, 4 * GROUP)
    expansion = reachability.TreeExpansion(cores, limit, tree, norm, values)
    rows, reach, predecessors = expansion.run(checkpoint)
    return Ordering(rows, space.from_norm(reach), predecessors, space.from_norm(cores))


def _stored_row(graph: Any, row: int, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    entries = slice(graph.indptr[row], graph.indptr[row + 1])
    return np.asarray(graph.indices[entries], np.int32), np.asarray(graph.data[entries], np.float64)


class _Ruler:
    """Measures a row against those that were open a short while ago."""

    def __init__(self, space: MeasuredSpace) -> None:
        self.space, self.steps_left = space, 0

    def __call__(self, row: int, reaches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        space = self.space
        if not self.steps_left:
            self.rows = np.flatnonzero(reaches >= 0).astype(np.int32)
            if not len(self.rows):
                return self.rows, np.empty(0)
            self.targets = space.metric.targets(space.targets(self.rows))
            self.out = np.empty((1, len(self.rows)), space.metric.dtype)
            self.steps_left = max(len(self.rows) // 8, _LEAST_STEPS)
        self.steps_left -= 1
        self.targets.fill(space.items, row, row + 1, self.out)
        return self.rows, np.asarray(self.out[0], np.float64)
