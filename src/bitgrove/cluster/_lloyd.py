"""Lloyd's algorithm: rows are mapped to totals by cluster, and totals are reduced to centres.

The reduce step meets the rows only through a `MapBlocks`, so the blocks may live anywhere.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from tqdm import tqdm

from bitgrove._core import LEVEL
from bitgrove._core.distance.points import SPARE_LABELS, Points, load_kernel
from bitgrove._threads import Pool
from bitgrove.cluster._groups import Groups, group_centres
from bitgrove.cluster._nearest import Search, weighted_sum
from bitgrove.cluster._sample import Sample, least_summing_block, summing_blocks

_WEIGHT, _COUNT = -2, -1  # The last two columns of the totals.
_SECONDS_TO_SKIP_ROW = 5e-10
_COMPARISONS_PER_MOVE = 16
# Distances between centres are found only while they cost less than this share of the searches.
_SEPARATING_SHARE = 1 / 16
# A cluster that has shed all but this share of its weight has too few digits left in its sums.
_LEAST_WEIGHT_LEFT = 1e-6
# A row this close to its centre, relative to the centre's offset, differs by rounding alone.
_ROUNDING = 1e-12
# A later run must beat the best by more than rounding, or it may be the same clusters renumbered.
_CLEARLY_LESS = 1 - 1e-10


# Given a method and its arguments, calls it on every block, and lists the results in block order.
MapBlocks = Callable[..., list[Any]]


def map_here(blocks: Sequence[Any]) -> MapBlocks:
    """The map over blocks that are in this process."""
    return lambda method, *arguments: [method(block, *arguments) for block in blocks]


class Outliers(NamedTuple):
    """Rows that could start a cluster: how far each is from its centre, and what it would take."""

    squared: np.ndarray
    labels: np.ndarray
    totals: np.ndarray


class Clustering(NamedTuple):
    """The end of one run, in the sample's units."""

    centres: np.ndarray
    labels: np.ndarray
    costs: np.ndarray  # What each row adds to the inertia, for each unit of its weight.
    inertia: float
    n_iter: int
    n_occupied: int


class _Scored(Protocol):
    @property
    def inertia(self) -> float: ...


Run = TypeVar("Run", bound=_Scored)


def best_run(run: Callable[[], Run], n_runs: int) -> Run:
    """Of so many runs, that with the least inertia."""
    best = run()
    for _ in range(n_runs - 1):
        if (other := run()).inertia < best.inertia * _CLEARLY_LESS:
            best = other
    return best


class SavedPartition(NamedTuple):
    """All that a `Partition` has learned, without its rows. Resuming it leaves it as it is."""

    centres: np.ndarray
    labels: np.ndarray
    totals: np.ndarray
    peak_weights: np.ndarray
    n_moved: int
    likely_seconds: float
    level: str  # Groups and bounds are laid out for the vectors of one CPU level.
    groups: Groups
    bounds: tuple[np.ndarray, ...]

    def resume(self, sample: Sample, pool: Pool) -> "Partition":
        return Partition(sample, self.centres, self.labels.copy(), pool, self)


class Partition:
    """The map step: one sample's labels and totals, which follow the centres they are given.

    Totals of several partitions that share an origin add up to those of all their rows.
    """

    def __init__(
        self,
        sample: Sample,
        centres: np.ndarray,
        guess: np.ndarray | None,
        pool: Pool,
        saved: SavedPartition | None = None,
    ) -> None:
        points = sample.points
        self._sample, self._pool = sample, pool
        if saved is not None and saved.level == LEVEL:
            groups, bounds = saved.groups, saved.bounds
        else:
            groups, bounds = group_centres(points, centres, sample.sketches is not None), None
        self._groups = groups
        self._labels = self._guess(centres) if guess is None else guess
        self._counted = np.full_like(self._labels, -1) if saved is None else self._labels.copy()
        self._assigner = points.kernel("cluster.assignment").Assigner(
            points, sample.sketches, centres, self._labels, groups.order.copy(), *groups[1:], bounds
        )
        self._assigning = self._assigner.assigning()
        self._move_rows = partial(
            points.kernel("cluster.totals").move_rows,
            *(points, sample.weights, sample.origin, self._labels, self._counted),
        )
        self.labels = self._labels[: points.n_rows]
        self.totals = np.zeros((len(centres), points.n_columns + 2))
        self._peak_weights = np.zeros(len(centres))

        n_groups = -(-len(centres) // groups.size)
        self._search_seconds = points.seconds_per_row(min(groups.size, len(centres)))
        self._likely = self._worst = points.n_rows * n_groups * self._search_seconds
        self._separating = 0.0
        if n_groups > 1:
            self._separating = len(centres) * Points(centres).seconds_per_row(len(centres))
        self._least_block = least_summing_block(points, self.totals.nbytes)
        self._n_moved = points.n_rows
        if saved is not None:
            self.totals[:], self._peak_weights[:] = saved.totals, saved.peak_weights
            self._n_moved, self._likely = saved.n_moved, saved.likely_seconds

    def save(self) -> SavedPartition:
        """Its state after `follow`. That takes over its arrays, so it must not be used again."""
        centres, bounds = self._assigner.snapshot()
        progress = self.totals, self._peak_weights, self._n_moved, self._likely
        return SavedPartition(centres, self._labels, *progress, LEVEL, self._groups, bounds)

    def _guess(self, centres: np.ndarray) -> np.ndarray:
        """Search one centre of each group, which puts most rows within reach of the right one."""
        points, (order, size, _) = self._sample.points, self._groups
        labels = np.zeros(points.n_rows + SPARE_LABELS, np.int32)
        if len(order) > 2 * size:
            delegates = order[::size]
            nearest = Search(points, centres[delegates]).nearest(self._pool)
            labels[: points.n_rows] = delegates[nearest]
        return labels

    def follow(self, centres: np.ndarray) -> tuple[int, np.ndarray]:
        """Relabel the rows for new centres. Give the number that moved, and the totals."""
        self._relabel(centres)
        self._n_moved = self._update_totals()
        if self._sample.weights is not None:
            weights = self.totals[:, _WEIGHT]
            np.maximum(self._peak_weights, weights, out=self._peak_weights)
            if (weights < _LEAST_WEIGHT_LEFT * self._peak_weights).any():
                self.totals[:], self._counted[:] = 0, -1
                self._update_totals()
                self._peak_weights[:] = weights
        return self._n_moved, self.totals

    def _relabel(self, centres: np.ndarray) -> None:
        n_rows, pool = len(self.labels), self._pool
        self._assigner.move_centres(centres)
        if self._separating and (
            not self._groups.row_bounds or self._separating < _SEPARATING_SHARE * self._likely
        ):
            pool.map_ranges(self._assigner.separate, len(centres), self._separating)
        seconds = self._likely + n_rows * _SECONDS_TO_SKIP_ROW
        n_searches = pool.sum_ranges(self._assigning, n_rows, seconds, self._worst, SPARE_LABELS)
        self._likely = n_searches * self._search_seconds

    def _update_totals(self) -> int:
        """Sum the moves in blocks that do not depend on the threads, and add those in order."""
        n_rows = len(self.labels)
        n_expected = self._n_moved + n_rows // _COMPARISONS_PER_MOVE
        if n_expected < 2 * self._least_block:
            return self._move_rows(self.totals, 0, n_rows)

        def sum_block(block: tuple[int, int]) -> tuple[np.ndarray, int]:
            part = np.zeros_like(self.totals)
            return part, self._move_rows(part, *block)

        results = self._pool.map(sum_block, summing_blocks(n_rows, n_expected // self._least_block))
        for part, _ in results:
            self.totals += part
        return sum(n_moved for _, n_moved in results)

    def squared_distances(self) -> np.ndarray:
        """From each row to its centre."""
        n_rows = len(self.labels)
        squared = np.empty(n_rows, self._sample.points.dtype)
        seconds = n_rows * self._search_seconds
        self._pool.sum_ranges(self._assigner.measuring(squared), n_rows, seconds, seconds)
        return squared

    def inertia(self) -> float:
        return weighted_sum(self.squared_distances(), self._sample.weights)

    def furthest(self, count: int, too_near: np.ndarray) -> Outliers:
        """The weighted rows furthest from their centres, beyond a squared distance by cluster."""
        sample, squared = self._sample, self.squared_distances()
        squared[squared <= too_near.astype(squared.dtype)[self.labels]] = 0
        rows = furthest_rows(squared, sample.weights, count)
        totals = np.ones((len(rows), self.totals.shape[1]))
        totals[:, :_WEIGHT] = sample.points.take(rows) - sample.origin
        if sample.weights is not None:
            totals[:, :_COUNT] *= sample.weights[rows, None]
        return Outliers(squared[rows], self.labels[rows], totals)


def furthest_rows(distances: np.ndarray, weights: np.ndarray | None, count: int) -> np.ndarray:
    """Up to ``count`` rows that have both a weight and a distance, the furthest first."""
    if weights is not None:
        distances = np.where(weights > 0, distances, 0)
    place = max(len(distances) - count, 0)
    cutoff = np.partition(distances, place)[place]
    rows = np.flatnonzero(distances >= cutoff if cutoff else distances)
    return rows[np.argsort(-distances[rows], kind="stable")[:count]]


def iterate(
    map_blocks: MapBlocks,
    centres: np.ndarray,
    origin: np.ndarray,
    max_iter: int,
    least_shift: float,
    bar: tqdm | None = None,
) -> tuple[int, int]:
    """The reduce step, over blocks that are `Partition` and share ``origin``.

    Moves ``centres`` until no row moves, or their squared moves add up to ``least_shift``. Gives
    the number of iterations, and of clusters that have rows.
    """

    def follow() -> tuple[int, np.ndarray]:
        return reduce(_add_moves, map_blocks(Partition.follow, centres))

    kernel = load_kernel("cluster.totals", centres.dtype)
    n_iter, (n_moved, totals) = 0, follow()
    while n_iter < max_iter:
        n_iter += 1
        filled = (
            _refill(map_blocks, totals, centres - origin) if kernel.count_empty(totals) else totals
        )
        refilled = filled is not totals
        if bar is not None:
            bar.set_postfix_str(f"{n_moved} rows moved", refresh=False)
            bar.update()
        if not (n_moved or refilled):
            break
        shift = kernel.move_to_means(filled, origin, centres)
        n_moved, totals = follow()
        if shift <= least_shift and not (refilled and shift):
            break
    return n_iter, len(centres) - kernel.count_empty(totals)


def _add_moves(a: tuple[int, np.ndarray], b: tuple[int, np.ndarray]) -> tuple[int, np.ndarray]:
    return a[0] + b[0], a[1] + b[1]


def _refill(map_blocks: MapBlocks, totals: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Totals in which empty clusters have the rows furthest from their centres, if any can go."""
    too_near = _ROUNDING**2 * np.einsum("ij,ij->i", offsets, offsets)
    too_near[totals[:, _COUNT] < 2] = np.inf
    empty = np.flatnonzero(totals[:, _COUNT] == 0)
    found = map_blocks(Partition.furthest, len(empty), too_near)
    outliers = Outliers(*map(np.concatenate, zip(*found, strict=True)))
    if not len(outliers.squared):
        return totals
    rows = furthest_rows(outliers.squared, None, len(empty))
    totals = totals.copy()
    np.subtract.at(totals, outliers.labels[rows], outliers.totals[rows])
    totals[empty[: len(rows)]] = outliers.totals[rows]
    totals[totals[:, _COUNT] == 0] = 0
    return totals


def lloyd(
    sample: Sample,
    centres: np.ndarray,
    guess: np.ndarray | None,
    max_iter: int,
    tol: float,
    pool: Pool,
    bar: tqdm | None = None,
) -> Clustering:
    """Run on rows that are all here. Overwrites ``centres``, and ``guess``: any first labels."""
    partition = Partition(sample, centres, guess, pool)
    n_iter, n_occupied = iterate(
        map_here([partition]), centres, sample.origin, max_iter, tol * sample.variance, bar
    )
    costs = partition.squared_distances()
    inertia = weighted_sum(costs, sample.weights)
    return Clustering(centres, partition.labels, costs, inertia, n_iter, n_occupied)
