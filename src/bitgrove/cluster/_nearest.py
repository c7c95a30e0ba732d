"""Distances from rows to fixed centres."""

from functools import partial

import numpy as np
from scipy import sparse

from bitgrove._core.distance.points import SPARE_LABELS, Points, load_kernel
from bitgrove._input.table import find_non_finite
from bitgrove._threads import Pool, blocks
from bitgrove.cluster import _sketches
from bitgrove.cluster._sample import find_origin, is_safe, origin_rows
from bitgrove.distance._blocks import walk_blocks
from bitgrove.distance._metric import Items, Metric

# Finding the columns in use pays when the centres are large and the rows have few entries.
_LARGE_CENTRES = 100_000
_SECONDS_PER_NEW_BYTE = 2e-10
_LONG_ROW = 8  # Checking so many values takes longer than storing and checking a cost.
_SKETCHED_BYTES = 2**25  # Of rows at a time.


class Search:
    """Rows, and centres of the same type to measure them against."""

    def __init__(self, points: Points, centres: np.ndarray) -> None:
        points, centres, _ = fold_unused_columns(points, centres)
        self.points, self._centres = points, centres
        self._targets = points.kernel("distance.pairs").Targets(centres, points.is_sparse)
        self.seconds = points.n_rows * points.seconds_per_row(len(centres))

    def nearest_if_finite(self, pool: Pool) -> np.ndarray | None:
        """`nearest` for unchecked rows, or None if a value may be NaN or infinite."""
        points = self.points
        if points.is_sparse or points.n_columns < _LONG_ROW or self._screens:
            values = points.matrix.data if points.is_sparse else points.matrix.reshape(-1)
            return self.nearest(pool) if find_non_finite(values) is None else None
        labels, costs = self.costs(pool)  # Such a value shows in its row's cost.
        return labels if find_non_finite(costs) is None else None

    @property
    def _screens(self) -> bool:
        count = len(self._centres)
        return _sketches.sketches_pay(self.points, count, 1) and self.points.n_rows >= count

    def nearest(self, pool: Pool) -> np.ndarray:
        """Each row's nearest centre, the first on a tie."""
        points, centres = self.points, self._centres
        if not self._screens:
            return self._find(pool, None)
        origin = find_origin(origin_rows(Points(centres), 0, len(centres)))
        with np.errstate(over="ignore", invalid="ignore"):
            variance = float(np.square(centres - origin).mean())
        if not is_safe(variance, points.dtype, 1):
            return self._find(pool, None)
        spans = blocks(points.n_rows, max(_SKETCHED_BYTES // points.row_bytes, len(centres)))
        parts = (Points(points.matrix[start:stop]) for start, stop in spans)
        return np.concatenate([self._screen(part, origin, variance, pool) for part in parts])

    def _screen(self, part: Points, origin: np.ndarray, variance: float, pool: Pool) -> np.ndarray:
        """Lloyd's first assignment, with all centres in one group."""
        sketches, count = _sketches.sketch(part, origin, variance, pool), len(self._centres)
        labels, order = np.zeros(part.n_rows + SPARE_LABELS, np.int32), np.arange(count, dtype="i4")
        kernel = part.kernel("cluster.assignment")
        assigner = kernel.Assigner(part, sketches, self._centres, labels, order, count, False)
        seconds = part.n_rows * part.seconds_per_row(count)
        pool.sum_ranges(assigner.assigning(), part.n_rows, seconds, seconds, SPARE_LABELS)
        return labels[: part.n_rows]

    def _find(self, pool: Pool, squared: np.ndarray | None) -> np.ndarray:
        labels = np.empty(self.points.n_rows, np.int32)
        task = partial(self._targets.nearest, self.points, labels, squared)
        pool.map_ranges(task, len(labels), self.seconds)
        return labels

    def costs(self, pool: Pool) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest centre, and what the row adds to the inertia."""
        squared = np.empty(self.points.n_rows, self.points.dtype)
        return self._find(pool, squared), squared

    def fill(self, out: np.ndarray, pool: Pool) -> None:
        """Write the distance from each row to each centre."""
        task = partial(self._targets.distances, self.points, out)
        pool.map_ranges(task, len(out), self.seconds + out.nbytes * _SECONDS_PER_NEW_BYTE)


def fold_unused_columns(
    points: Points, centres: np.ndarray
) -> tuple[Points, np.ndarray, np.ndarray | None]:
    """The same distances in fewer columns: the last stands for all those that no row has.

    Also gives the columns that were kept, or None if folding would not pay.
    """
    if not points.is_sparse or centres.size <= _LARGE_CENTRES + 30 * len(points.values):
        return points, centres, None
    kept, columns = np.unique(points.matrix.indices, return_inverse=True)
    folded = np.empty((len(centres), len(kept) + 1), points.dtype)
    points.kernel("distance.pairs").fold_columns(centres, kept.astype(np.int32), folded)
    shape = points.n_rows, folded.shape[1]
    return Points(sparse.csr_array((points.values, columns, points.starts), shape)), folded, kept


def unfold_columns(
    centres: np.ndarray, kept: np.ndarray, before: np.ndarray, after: np.ndarray
) -> np.ndarray:
    """Follow a move of folded centres towards rows, which shrinks all unused columns alike."""
    shares = after[:, -1] / np.where(before[:, -1], before[:, -1], 1)
    moved = centres * shares[:, None]
    moved[:, kept] = after[:, :-1]
    return moved


def nearest_items(
    metric: Metric, items: Items, centres: Items, pool: Pool
) -> tuple[np.ndarray, np.ndarray]:
    """Each item's nearest centre, the first on a tie, and its distance: inf if none is defined."""
    labels, distances = np.empty(len(items), np.int32), np.empty(len(items), metric.dtype)

    def keep(start: int, _: int, block: np.ndarray) -> None:
        labels[start : start + len(block)], distances[start : start + len(block)] = least_of(block)

    walk_blocks(metric, items, centres, keep, pool, whole_rows=True)
    return labels, distances


def least_of(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `nearest_items`, from C-contiguous distances."""
    labels, distances = np.empty(len(block), np.int32), np.empty(len(block), block.dtype)
    load_kernel("cluster.survey", block.dtype).find_least(block, labels, distances)
    return labels, distances


def weighted_sum(values: np.ndarray, weights: np.ndarray | None) -> float:
    """Sum in double precision, without BLAS, whose result depends on its thread count."""
    if weights is None:
        with np.errstate(over="ignore"):
            return float(values.sum(dtype=np.float64))
    return float(np.einsum("i,i", values, weights))


@np.errstate(over="ignore")
def weighted_mean(values: np.ndarray, weights: np.ndarray | None) -> float:
    """The weights' unit does not matter, even where their products with the values overflow."""
    return float(np.average(values, weights=None if weights is None else weights / weights.max()))
