"""DENCLUE's steps: seeds climb to attractors, and dense paths join those into clusters."""

import math
from typing import NamedTuple

import numpy as np

from bitgrove._threads import Pool
from bitgrove.cluster._grid import Lattice
from bitgrove.cluster._grid_model import FARTHEST_PLACE, reaches
from bitgrove.cluster._landscape import SAME_SUMMIT, Landscape, dense_balls, join_groups, lengths
from bitgrove.cluster._leaders import follow_leaders

# Further from the origin, rounding would blur the last steps of a climb.
MAX_BANDWIDTHS = 100_000_000


class Seeds:
    """Where climbs start: the mean of the rows in each small cell, or else every row."""

    def __init__(
        self,
        landscape: Landscape,
        rows: np.ndarray,
        weights: np.ndarray,
        shortcut: float,
        pool: Pool,
    ) -> None:
        n_columns = rows.shape[1]
        self.points, self.weights, self.of_row = rows, weights, np.arange(len(rows))
        self.side = 2 * shortcut / math.sqrt(max(n_columns, 2))
        self.cells = None
        if max(rows.max(), -rows.min()) < self.side * FARTHEST_PLACE:
            # The origin is a value of the data, so it is put in the middle of a cell.
            self.lattice = Lattice(
                np.full(n_columns, -self.side / 2), np.full(n_columns, self.side)
            )
            self.cells, self.of_row = self.lattice.cells(rows)
            self.weights = np.bincount(self.of_row, weights)
            shares = weights / self.weights[self.of_row]
            self.points = np.column_stack([np.bincount(self.of_row, shares * x) for x in rows.T])
        self.densities, self.shifts = landscape.measure(self.points, pool)

    def denser_at(self, seeds: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The seed of each position's cell if it is denser than the given one; else that one."""
        if self.cells is None:
            return seeds
        found = self.cells.find(self.lattice.places(positions))
        is_denser = (found >= 0) & ~reaches(self.densities[seeds], self.densities[found])
        return np.where(is_denser, found, seeds)


class Attractors(NamedTuple):
    """Summits, the densest first."""

    points: np.ndarray
    densities: np.ndarray
    of_seed: np.ndarray
    leaders: np.ndarray  # The seed whose attractor each one took over, or itself.


def find_attractors(landscape: Landscape, seeds: Seeds, pool: Pool) -> Attractors:
    # As in the paper, the first step has a fixed length. Most seeds need no other.
    sizes = lengths(seeds.shifts)
    stretch = np.maximum(seeds.side / np.where(sizes > 0, sizes, np.inf), 1)
    everyone = np.arange(len(sizes))
    leaders = seeds.denser_at(everyone, seeds.points + seeds.shifts * stretch[:, None])
    climbing = np.flatnonzero(leaders == everyone)

    def arrive(climbers: np.ndarray, positions: np.ndarray) -> np.ndarray:
        leaders[climbing[climbers]] = seeds.denser_at(climbing[climbers], positions)
        return leaders[climbing[climbers]] != climbing[climbers]

    ends = landscape.climb(seeds.points[climbing] + seeds.shifts[climbing], pool, arrive)
    at_summit = leaders[climbing] == climbing
    summits = ends[at_summit]
    densities = landscape.measure(summits, pool)[0]
    order = np.argsort(-densities, kind="stable")
    summits, densities = summits[order], densities[order]
    radii = np.full(len(summits), SAME_SUMMIT / 2)
    roots = join_groups(summits, radii, np.arange(len(summits)), SAME_SUMMIT, pool)
    highest, attractor_of_summit = np.unique(roots, return_inverse=True)
    of_seed = np.empty(len(leaders), np.int64)
    of_seed[climbing[at_summit][order]] = attractor_of_summit
    return Attractors(
        summits[highest], densities[highest], of_seed[follow_leaders(leaders)], leaders
    )


def join_attractors(
    landscape: Landscape, seeds: Seeds, attractors: Attractors, level: float, pool: Pool
) -> np.ndarray:
    """Each attractor's cluster, or -1.

    Attractors and seeds have dense balls, and linked balls are in one part of the level set.
    """
    n_dense, n_attractors = int(reaches(attractors.densities, level).sum()), len(attractors.points)
    labels = np.full(n_attractors, -1)
    if not n_dense:
        return labels
    centres, radii = dense_balls(seeds.points, seeds.densities, seeds.shifts, level)
    # A climb never descends, but a shortcut may cross a dip: it counts only if the balls touch.
    leaders, everyone = attractors.leaders, np.arange(len(radii))
    touches = lengths(centres - centres[leaders]) <= radii + radii[leaders]
    heads = follow_leaders(np.where(touches, leaders, everyone))
    groups = np.where(leaders[heads] == heads, attractors.of_seed[heads], n_attractors + heads)
    kept = (radii >= 0) & (attractors.of_seed < n_dense)
    summits, heights = (
        attractors.points[:n_dense],
        np.maximum(attractors.densities[:n_dense], level),
    )
    centres = np.concatenate([summits, centres[kept]])
    radii = np.r_[dense_balls(summits, heights, np.zeros_like(summits), level)[1], radii[kept]]
    groups = np.r_[np.arange(n_dense), groups[kept]]

    def bridge(balls: np.ndarray, others: np.ndarray) -> np.ndarray:
        return landscape.has_dense_path(centres[balls], centres[others], radii[others], level, pool)

    # Even all rows in one spot would be below the level further off than this.
    influence = math.sqrt(2 * max(math.log(landscape.total_weight) - math.log(level), 0))
    roots = join_groups(centres, radii, groups, 2 * influence, pool, bridge)
    labels[:n_dense] = np.unique(roots[:n_dense], return_inverse=True)[1]
    return labels
