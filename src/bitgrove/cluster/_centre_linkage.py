"""Ward, centroid and median linkage on dense rows, in linear memory."""

import numpy as np

from bitgrove._core.hierarchy import centres as kernel
from bitgrove._core.hierarchy import mutual
from bitgrove._threads import Pool
from bitgrove.cluster._dendrogram import Links, links_of, new_merges, safe_unit
from bitgrove.cluster._pruning_trial import MOST_TREE_COLUMNS, seconds_per_search
from bitgrove.distance._blocks import total_seconds, walk_blocks
from bitgrove.distance._kdtree import KDTree
from bitgrove.distance._metric import DenseRows, Metric
from bitgrove.distance._question import Question
from bitgrove.distance._search import find_nearest
from bitgrove.distance._vocabulary import resolve

# The tree is built again each time this share of its clusters is left.
_KEPT_SHARE = 0.4
_FEW_CLUSTERS = 256
_LAST_TREE_CLUSTERS = 512
_SURE_TREE_COLUMNS = 4
# Rounds go on while they average fewer searches than this for a merge, which keeps them quadratic.
_SEARCHES_PER_MERGE = 16
_SEARCHES_PER_ROUND = 32  # What packing the centres for a round is worth.

# Each cluster's nearest, and the squared distance to it.
_Neighbours = tuple[np.ndarray, np.ndarray]


def own_centres(values: np.ndarray) -> tuple[np.ndarray, float]:
    """A copy of the rows in which means keep their digits, and the unit that it is in.

    A column is moved to zero only if it is so far away that the subtraction is exact.
    """
    lows, highs = values.min(axis=0), values.max(axis=0)
    nearer = np.where(lows > 0, lows, highs)
    offsets = np.where(highs / 2 - lows / 2 <= np.abs(nearer) / 2, nearer, 0)
    unit = safe_unit(max((highs - offsets).max(), (offsets - lows).max()))
    centres = values - offsets
    return centres if unit == 1 else centres / unit, unit


def link_centres(
    rows: DenseRows, method: str, weights: np.ndarray, unit: float, n_jobs: int | None
) -> Links:
    """The merges, with each after those that it builds on. Rows are in multiples of ``unit``."""
    centres, own_unit = own_centres(rows.values)
    sizes, neighbours = weights.copy(), None
    metric, items, _ = resolve("sqeuclidean", None, centres)
    if method != "ward" or (weights == 1).all():
        squares, nearest = find_nearest(Question(metric, items, items, skip_own=True), 1, n_jobs)
        neighbours = nearest[:, 0], squares[:, 0]
    with Pool(n_jobs, total_seconds(metric, items, items)) as pool:
        if method != "ward" or _suits_tree(centres, pool):
            merges = _merge_closest(centres, sizes, method, pool, neighbours)
            return links_of(merges, method, unit * own_unit)
        rounds = _MutualPairs(metric, centres, sizes).merge(neighbours, pool)
        left = np.flatnonzero(sizes)
        last = _merge_closest(centres[left], sizes[left], method, pool, None)
    last["gone"], last["kept"] = left[last["gone"]], left[last["kept"]]
    return links_of(np.concatenate([*rounds, last]), method, unit * own_unit)


def _suits_tree(centres: np.ndarray, pool: Pool) -> bool:
    if not _SURE_TREE_COLUMNS < centres.shape[1] <= MOST_TREE_COLUMNS:
        return centres.shape[1] <= _SURE_TREE_COLUMNS
    return seconds_per_search(KDTree(centres, pool), "sqeuclidean", centres, pool) is not None


def _merge_closest(
    centres: np.ndarray,
    sizes: np.ndarray,
    method: str,
    pool: Pool,
    neighbours: _Neighbours | None,
) -> np.ndarray:
    """Merge one pair at a time."""
    merges = new_merges(len(sizes))
    clusters = kernel.Centres(centres, method, sizes, merges, pool.checkpoint)
    if neighbours is not None:
        nearest, squares = neighbours
        order = squares.argsort(kind="stable")
        clusters.start_from(order, nearest[order], squares[order])
    while len(left := np.flatnonzero(sizes).astype(np.int32)) > 1:
        tree = KDTree(centres.take(left, axis=0), pool)
        n_kept = int(len(left) * _KEPT_SHARE) if len(left) > _LAST_TREE_CLUSTERS else 1
        clusters.merge_until(len(sizes) - n_kept, tree, left[tree.order])
    return merges


class _MutualPairs:
    """Ward linkage in rounds, where a tree does not help. It changes the centres and sizes.

    Ward's distance is reducible: a merge brings nothing nearer to a third cluster. So all clusters
    that are each other's nearest can merge at once, and only those that pointed to one of them must
    search again. Searching together, they can use the distance tile and every thread.
    """

    def __init__(self, metric: Metric, centres: np.ndarray, sizes: np.ndarray) -> None:
        self.metric, self.centres, self.sizes = metric, centres, sizes
        self.nearest, self.distances = np.zeros(len(sizes), np.int32), np.empty(len(sizes))

    def merge(self, neighbours: _Neighbours | None, pool: Pool) -> list[np.ndarray]:
        """The merges of each round, until few clusters are left or rounds stop paying."""
        left, rounds = np.arange(len(self.sizes), dtype=np.int32), []
        if neighbours is None:
            self._search(left, left, pool)
        else:
            self.nearest[:], self.distances[:] = neighbours
        allowance = 2 * len(left)
        while True:
            partners = self.nearest[left]
            kept = left[(self.nearest[partners] == left) & (left < partners)]
            changed = np.zeros(len(self.sizes), bool)
            changed[kept] = changed[self.nearest[kept]] = True
            rounds.append(self._join(kept, self.nearest[kept]))
            left = left[self.sizes[left] > 0]
            askers = left[changed[self.nearest[left]]]
            allowance += _SEARCHES_PER_MERGE * len(kept) - len(askers) - _SEARCHES_PER_ROUND
            if not len(kept) or allowance < 0 or len(left) <= _FEW_CLUSTERS:
                return rounds
            self._search(askers, left, pool)

    def _join(self, kept: np.ndarray, gone: np.ndarray) -> np.ndarray:
        merges = new_merges(len(kept) + 1)
        merges["gone"], merges["kept"], merges["distance"] = gone, kept, self.distances[kept]
        self.sizes[kept] += self.sizes[gone]
        shares = self.sizes[gone] / self.sizes[kept]
        self.centres[kept] += (self.centres[gone] - self.centres[kept]) * shares[:, None]
        self.sizes[gone] = 0
        return merges

    def _search(self, askers: np.ndarray, left: np.ndarray, pool: Pool) -> None:
        inverses = 0.5 / np.where(self.sizes > 0, self.sizes, 1)
        left_inverses = inverses[left]
        self.distances[askers] = np.inf

        def keep(start: int, first: int, block: np.ndarray) -> None:
            others = left[first:], inverses, left_inverses[first:]
            mutual.keep_nearest(block, askers[start:], *others, self.nearest, self.distances)

        rows = DenseRows(self.centres)
        walk_blocks(self.metric, rows.take(askers), rows.take(left), keep, pool)
