"""The steps of K-medians: seeding and assignment by Manhattan distance, and medians."""

import math
from functools import partial

import numpy as np
from tqdm import tqdm

from bitgrove._core.distance.points import Points
from bitgrove._threads import SHARE_SECONDS, Pool, blocks
from bitgrove.cluster._lloyd import Clustering, furthest_rows
from bitgrove.cluster._nearest import Search, nearest_items, weighted_sum
from bitgrove.cluster._sample import Sample
from bitgrove.cluster._seeding import weighted_row
from bitgrove.distance._blocks import walk_blocks
from bitgrove.distance._vocabulary import resolve

_SECONDS_PER_SELECTED_VALUE = 3e-9
_TASK_VALUES = 2**17  # The values that a task copies stay in the cache, unless it has few columns.
_LEAST_TASK_COLUMNS = 8
_SEEDING_ROWS = 2**14


class ManhattanSearch(Search):
    """Rows, and their Manhattan distances to `centres`, which may change between calls."""

    def __init__(self, points: Points, centres: np.ndarray) -> None:
        self.points, self.centres = points, centres
        self._metric, self._items, _ = resolve("manhattan", None, points.matrix)
        self.seconds = points.n_rows * points.seconds_per_row(len(centres))

    def costs(self, pool: Pool) -> tuple[np.ndarray, np.ndarray]:
        return nearest_items(self._metric, self._items, self._metric.read(self.centres), pool)

    def fill(self, out: np.ndarray, pool: Pool) -> None:
        def store(start: int, _: int, block: np.ndarray) -> None:
            out[start : start + len(block)] = block

        centres = self._metric.read(self.centres)
        walk_blocks(self._metric, self._items, centres, store, pool, whole_rows=True)


def manhattan_seeds(
    sample: Sample, n_seeds: int, random: np.random.RandomState, pool: Pool
) -> np.ndarray:
    """Greedy k-means++ for a sum of distances: a row's chance is its distance, not its square."""
    metric, items, _ = resolve("manhattan", None, sample.points.matrix)
    targets, weights = metric.targets(items), sample.weights
    n_trials = 2 + int(math.log(n_seeds))
    tried = np.empty((n_trials, len(items)), metric.dtype)
    least = np.full(len(items), np.inf, metric.dtype)

    def try_candidates(candidates: object, block: tuple[int, int]) -> np.ndarray:
        rows = slice(*block)
        out = tried[:, rows]
        targets.fill(candidates, 0, n_trials, out, rows.start)
        np.minimum(out, least[rows], out=out)
        return (out if weights is None else out * weights[rows]).sum(axis=1, dtype=np.float64)

    seeds, drawn = [], np.full(n_trials, weighted_row(sample, random.random_sample()))
    for _ in range(n_seeds):
        task = partial(try_candidates, items.take(drawn))
        best = np.sum(pool.map(task, blocks(len(items), _SEEDING_ROWS)), axis=0).argmin()
        seeds.append(drawn[best])
        least[:] = tried[best]
        running = (least if weights is None else least * weights).cumsum(dtype=np.float64)
        if running[-1]:
            drawn = running.searchsorted((1 - random.random_sample(n_trials)) * running[-1])
    return np.array(seeds)


def alternate(
    sample: Sample, centres: np.ndarray, max_iter: int, tol: float, pool: Pool, bar: tqdm | None
) -> Clustering:
    """Assign rows and move ``centres``, in place, to their medians, until they settle."""
    search, weights = ManhattanSearch(sample.points, centres), sample.weights
    group_rows = sample.points.kernel("cluster.medians").group_rows
    labels, costs = search.costs(pool)
    least_shift = tol and tol * np.median(costs if weights is None else costs[weights > 0])
    rows, starts = group_rows(labels, weights, len(centres))
    n_iter, stale = 0, np.ones(len(centres), bool)
    while n_iter < max_iter:
        n_iter += 1
        if len(empty := np.flatnonzero(starts[1:] == starts[:-1])):
            outliers = furthest_rows(costs, weights, len(empty))
            stale[labels[outliers]] = stale[empty[: len(outliers)]] = True
            labels[outliers] = empty[: len(outliers)]
            rows, starts = group_rows(labels, weights, len(centres))
        if bar is not None:
            bar.update()
        if not stale.any():
            break
        old_centres, old_labels = centres.copy(), labels
        clusters = [(rows[starts[i] : starts[i + 1]], centres[i]) for i in np.flatnonzero(stale)]
        _move_to_medians(sample, [cluster for cluster in clusters if len(cluster[0])], pool)
        labels, costs = search.costs(pool)
        rows, starts = group_rows(labels, weights, len(centres))
        moved = np.flatnonzero(labels != old_labels)
        stale[:] = False
        stale[labels[moved]] = stale[old_labels[moved]] = True
        if np.abs(centres - old_centres).sum(dtype=np.float64) <= least_shift and not len(empty):
            break
    n_occupied = int(np.count_nonzero(np.diff(starts)))
    return Clustering(centres, labels, costs, weighted_sum(costs, weights), n_iter, n_occupied)


def _move_to_medians(
    sample: Sample, clusters: list[tuple[np.ndarray, np.ndarray]], pool: Pool
) -> None:
    """Each cluster is its rows, and its centre to overwrite."""
    points = sample.points
    if points.is_sparse:
        pool.map(lambda cluster: _sparse_medians(sample, *cluster), clusters)
        return
    find = partial(points.kernel("cluster.medians").find_medians, points.matrix, sample.weights)
    tasks = [
        (members, centre, *columns)
        for members, centre in clusters
        for columns in _column_blocks(points.n_columns, len(members))
    ]
    if points.n_rows * points.n_columns * _SECONDS_PER_SELECTED_VALUE < SHARE_SECONDS:
        pool = Pool(1, 0)
    pool.map(lambda task: find(*task), tasks)


def _column_blocks(n_columns: int, n_rows: int) -> list[tuple[int, int]]:
    return blocks(n_columns, max(_TASK_VALUES // n_rows, _LEAST_TASK_COLUMNS))


def _sparse_medians(sample: Sample, rows: np.ndarray, centre: np.ndarray) -> None:
    """A median is zero unless about half of the weight lies on one side of zero."""
    part = sample.part(rows)
    matrix, weights = part.points.matrix, part.weights
    masses = None if weights is None else weights.repeat(np.diff(matrix.indptr))
    filled = np.bincount(matrix.indices, masses, len(centre))
    columns = np.flatnonzero(filled > 0.49 * part.total_weight)
    matrix, medians = matrix[:, columns], centre[columns]
    find = part.points.kernel("cluster.medians").find_medians
    for start, stop in _column_blocks(len(columns), len(rows)):
        dense = matrix[:, start:stop].toarray()
        find(dense, weights, np.arange(len(rows)), medians[start:stop], 0, stop - start)
    centre[:] = 0
    centre[columns] = medians
