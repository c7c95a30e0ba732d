"""DENCLUE's density function, and the two ways to move on it: uphill, and along dense paths.

Coordinates are in bandwidths. A row's influence at distance r is ``weight * exp(-r**2 / 2)``.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtri

from bitgrove._core.grid import landscape as kernel
from bitgrove._threads import Pool, blocks
from bitgrove.distance._kdtree import KDTree

# Influences end at 4 bandwidths, as in the paper, or where this share of their mass is left.
_CUTOFF, _LOST_MASS = 4.0, 1e-3
# Summits nearer than this are one attractor.
SAME_SUMMIT = 0.05
_CONVERGED = 1e-6
_LONGEST_LEAP = 0.125
_MOST_LEAPS, _MOST_STEPS = 200, 2000
# A path is blocked once a step brings it less than this much nearer to its goal.
_LEAST_PROGRESS = 0.005
# The values that one task reads if it can skip no row: about a tenth of a second's worth.
_TASK_VALUES = 1 << 27


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


class Landscape:
    """The sum of the influences of weighted rows."""

    def __init__(self, rows: np.ndarray, weights: np.ndarray, pool: Pool) -> None:
        self._tree = KDTree(rows, pool, kernel.LEAF_SIZE)
        self._weights = np.r_[weights[self._tree.order], np.zeros(kernel.LEAF_SIZE)]
        self._limit = max(_CUTOFF**2, chdtri(rows.shape[1], _LOST_MASS))
        self._size = rows.size
        self.total_weight = float(weights.sum())

    def measure(self, points: np.ndarray, pool: Pool) -> tuple[np.ndarray, np.ndarray]:
        """The density at each point, and its *shift* to the mean of the rows that influence it."""
        sums = np.empty((len(points), points.shape[1] + 1))

        def add(part: slice) -> None:
            kernel.sum_influences(self._tree, self._weights, self._limit, points[part], sums[part])

        _share_out(add, len(points), self._size, pool)
        densities = sums[:, -1]
        return densities, sums[:, :-1] / np.where(densities > 0, densities, 1)[:, None]

    def climb(
        self,
        points: np.ndarray,
        pool: Pool,
        arrive: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    ) -> np.ndarray:
        """Follow the gradient from each point to a summit.

        ``arrive(climbers, positions)`` says which climbers need go no further. The shift is a step
        that never descends (DENCLUE 2.0), but on a plateau it is tiny. So it is stretched by the
        secant rule of Barzilai and Borwein, to a fraction of a bandwidth at most.
        """
        ends, climbers = points.copy(), np.arange(len(points))
        steps, last_shifts = np.zeros_like(points), np.zeros_like(points)
        for turn in range(_MOST_STEPS):
            if not len(climbers):
                break
            shifts = self.measure(ends[climbers], pool)[1]
            sizes = np.maximum(lengths(shifts), _CONVERGED / 2)
            stretch = np.ones(len(climbers))
            if 0 < turn < _MOST_LEAPS:
                squares, bends = lengths(steps) ** 2, (steps * (last_shifts - shifts)).sum(axis=1)
                stretch = squares / np.maximum(bends, squares * _CONVERGED)
                stretch = np.maximum(np.minimum(stretch, _LONGEST_LEAP / sizes), 1)
            steps = shifts * stretch[:, None]
            ends[climbers] += steps
            going = sizes > _CONVERGED
            if arrive is not None:
                going &= ~arrive(climbers, ends[climbers])
            climbers, steps, last_shifts = climbers[going], steps[going], shifts[going]
        return ends

    def has_dense_path(
        self, starts: np.ndarray, goals: np.ndarray, radii: np.ndarray, level: float, pool: Pool
    ) -> np.ndarray:
        """Whether a chain of `dense_balls` leads from each start to within a radius of its goal.

        Each ball is drawn from the point of the last that is nearest to the goal, so the chain
        bends round dips and through passes.
        """
        found, walkers = np.zeros(len(starts), bool), np.arange(len(starts))
        points, remaining = starts, np.full(len(starts), np.inf)
        while len(walkers):
            centres, reaches = dense_balls(points, *self.measure(points, pool), level)
            ways = goals[walkers] - centres
            left = lengths(ways) - reaches
            found[walkers] = left <= radii[walkers]
            going = ~found[walkers] & (left < remaining - _LEAST_PROGRESS)
            walkers, remaining, ways = walkers[going], left[going], ways[going]
            points = centres[going] + ways * (reaches[going] / lengths(ways))[:, None]
        return found


@np.errstate(divide="ignore", invalid="ignore")
def dense_balls(
    points: np.ndarray, densities: np.ndarray, shifts: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """A ball by each point in which the density is at least ``level``. A NaN radius means none.

    By Jensen's inequality, ``log f(x + v) >= log f(x) + v . shift - |v|**2 / 2`` for every v.
    """
    return points + shifts, np.sqrt(lengths(shifts) ** 2 + 2 * (np.log(densities) - np.log(level)))


def join_groups(
    centres: np.ndarray,
    radii: np.ndarray,
    groups: np.ndarray,
    reach: float,
    pool: Pool,
    bridge: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """Join groups of balls that touch, or that ``bridge(balls, others)`` links, until none do.

    In each round a ball tries the nearest one of another group within ``reach``. Groups are
    numbers from 0, and the result gives each of them the lowest in its set.
    """
    roots = np.arange(groups.max(initial=-1) + 1, dtype=np.int32)
    if not len(centres):
        return roots
    tree, tried = KDTree(centres, pool), np.empty(0, np.int64)
    balls = tree.order
    while True:
        current = roots[groups]
        others = _nearest_strangers(tree, current, centres, balls, reach, pool)
        balls, others = balls[others >= 0], others[others >= 0]
        gaps = lengths(centres[balls] - centres[others]) - radii[balls] - radii[others]
        linked = gaps <= 0
        if bridge is not None and not linked.any():
            # Paths cost more, so they come last, and only from the closest suitor of each ball.
            order = np.lexsort((gaps, others))
            pairs = order[np.unique(others[order], return_index=True)[1]]
            keys = balls[pairs].astype(np.int64) << 32 | others[pairs]
            pairs, tried = pairs[~np.isin(keys, tried)], np.r_[tried, keys]
            linked[pairs] = bridge(balls[pairs], others[pairs])
        if not linked.any():
            return roots
        kernel.unite_pairs(roots, current[balls[linked]], current[others[linked]])


def _nearest_strangers(
    tree: KDTree,
    groups: np.ndarray,
    centres: np.ndarray,
    balls: np.ndarray,
    reach: float,
    pool: Pool,
) -> np.ndarray:
    in_order, of_nodes = groups[tree.order], np.empty(len(tree.nodes), np.int32)
    kernel.group_nodes(tree, in_order, of_nodes)
    points, own, found = centres[balls], groups[balls], np.empty(len(balls), np.int32)

    def search(part: slice) -> None:
        kernel.find_strangers(
            tree, in_order, of_nodes, reach**2, points[part], own[part], found[part]
        )

    _share_out(search, len(balls), centres.size, pool)
    return found


def _share_out(task: Callable[[slice], None], n_points: int, n_values: int, pool: Pool) -> None:
    size = min(_TASK_VALUES // n_values + 1, max(n_points // (4 * pool.n_threads), 64))
    pool.map(task, [slice(*block) for block in blocks(n_points, size)])
