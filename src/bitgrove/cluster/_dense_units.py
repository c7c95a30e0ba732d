"""CLIQUE's bottom-up search for dense units.

An *item* is one bin of one column, numbered ``column * STRIDE + bin``. A *unit* is a row of items
in ascending columns, which are its *subspace*. Items of different columns are never adjacent, so
the units of all subspaces of one size are one `Cells`, whose components are the clusters.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from bitgrove._core.grid import units as kernel
from bitgrove._memory import require_memory
from bitgrove._threads import Pool, blocks
from bitgrove.cluster._grid import Cells, Lattice

STRIDE = kernel.ITEM_STRIDE
OUTSIDE = STRIDE - 1
MAX_BINS = STRIDE - 2
MAX_CANDIDATES = 5_000_000
MAX_DENSE_UNITS = 200_000
_DEEPEST_DESCENT = 32
_FAMILIES_AT_ONCE = 512
# Roughly, for each family: its rows are a small share of all.
_SECONDS_PER_ROW = 1e-9


class Level(NamedTuple):
    """The dense units with one number of columns, and the weight of each."""

    units: Cells
    weights: np.ndarray


def bin_rows(values: np.ndarray, lattice: Lattice, n_bins: np.ndarray, pool: Pool) -> np.ndarray:
    """Each value's bin as a byte, or `OUTSIDE`."""
    bins = np.empty(values.shape, np.uint8)
    limits = n_bins.astype(np.uint32)  # Without a sign, negative places are beyond these too.

    def fill(block: tuple[int, int]) -> None:
        places = lattice.places(values[slice(*block)])
        bins[slice(*block)] = np.where(places.view(np.uint32) < limits, places, OUTSIDE)

    pool.map(fill, blocks(len(values), (1 << 17) // values.shape[1] + 1))
    return bins


class RowIndex:
    """Finds the rows of any unit that is made of the given items."""

    def __init__(self, bins: np.ndarray, items: np.ndarray, pool: Pool) -> None:
        self.n_rows, self.items = len(bins), np.unique(items)
        n_words = -(-len(bins) // 64)
        require_memory(8 * n_words * len(self.items), "The index of rows", "Use fewer n_bins.")
        self.slabs = np.zeros((len(self.items), n_words), np.uint64)
        columns, positions = np.unique(self.items // STRIDE, return_inverse=True)
        slab_of_bin = np.full((len(columns), STRIDE), -1, np.int32)
        slab_of_bin[positions, self.items % STRIDE] = np.arange(len(self.items))
        columns = columns.astype(np.int32)

        def mark(start: int, stop: int) -> None:
            kernel.mark_rows(bins, columns, slab_of_bin, self.slabs, start, stop)

        pool.map_ranges(mark, n_words, len(bins) * len(columns) * 2e-9)

    def rows(self, unit: np.ndarray) -> np.ndarray:
        found = np.empty(self.n_rows, np.int32)
        return found[: kernel.find_rows(self.slabs, self.slabs_of(unit), found)].copy()

    def slabs_of(self, items: np.ndarray) -> np.ndarray:
        return self.items.searchsorted(items).astype(np.int32, order="C")


class UnitSearch:
    """Grows dense units a column at a time: a unit is dense only if all its projections are."""

    def __init__(self, bins: np.ndarray, weights: np.ndarray, threshold: float, pool: Pool) -> None:
        self.bins, self.weights, self.pool = bins, weights, pool
        # A unit must exceed this, and by more than rounding.
        self.least = threshold * weights.sum() * (1 + 1e-12)

    def run(self, max_columns: int, prune: bool) -> list[Level]:
        level = self._single_columns()
        self.index = RowIndex(self.bins, level.units.coordinates, self.pool)
        if not prune and len(level.units):
            self._foresee(level, max_columns)
        levels: list[Level] = []
        while len(level.units):
            # Single columns are not pruned: their coverage says little, as noise covers them all.
            levels.append(prune_subspaces(level) if prune and levels else level)
            n_dense = sum(len(each.units) for each in levels)
            _require_few(n_dense, MAX_DENSE_UNITS, "dense units", len(levels))
            if len(levels) == max_columns:
                break
            n_found = None if prune else n_dense  # Pruning may yet bring the count down.
            level = self._keep_dense(generate_candidates(levels[-1].units), n_found)
        return levels

    def _foresee(self, singles: Level, max_columns: int) -> None:
        """Refuse at once if a greedy descent finds a unit with too many projections, all dense."""
        columns = np.unique(singles.units.coordinates // STRIDE).astype(np.int32)
        if 2 ** len(columns) <= MAX_DENSE_UNITS:
            return
        rows, size = np.arange(len(self.bins), dtype=np.int32), 0
        while len(columns):
            totals = self._weigh(rows, columns)
            place, best_bin = divmod(int(totals.argmax()), STRIDE)
            if totals[place, best_bin] <= self.least:
                return
            size += 1
            depth = min(size, max_columns)
            n_projections = sum(math.comb(size, k) for k in range(1, depth + 1))
            _require_few(n_projections, MAX_DENSE_UNITS, "dense units", depth)
            if size == _DEEPEST_DESCENT:
                return
            rows = rows[self.bins[rows, columns[place]] == best_bin]
            columns = np.delete(columns, place)

    def _single_columns(self) -> Level:
        rows, columns = (np.arange(count, dtype=np.int32) for count in self.bins.shape)
        totals = self._weigh(rows, columns)
        # A constant column would only double the subspaces.
        totals[np.count_nonzero(totals, axis=1) == 1] = 0
        items = np.flatnonzero(totals > self.least).astype(np.int32)
        return Level(Cells(items[:, None]), totals.ravel()[items])

    def _weigh(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        totals = _new_totals(len(columns))
        kernel.weigh_bins(self.bins, self.weights, rows, columns, totals, self.pool.checkpoint)
        return totals[:, :STRIDE]

    def _keep_dense(self, candidates: np.ndarray, n_found: int | None) -> Level:
        """Candidates that differ only in their last item are weighed in one pass over few rows."""
        weights, edges = np.empty(len(candidates)), _family_edges(candidates)
        stems = self.index.slabs_of(candidates[edges[:-1], :-1])

        def weigh(offset: int, start: int, stop: int) -> None:
            families = stems[offset:][start:stop], candidates[:, -1], edges[offset + start :]
            room = _new_totals(self.bins.shape[1]), weights, self.pool.checkpoint
            kernel.weigh_families(self.bins, self.weights, self.index.slabs, *families, *room)

        for start, stop in blocks(len(stems), _FAMILIES_AT_ONCE):
            seconds = (stop - start) * len(self.bins) * _SECONDS_PER_ROW
            self.pool.map_ranges(partial(weigh, start), stop - start, seconds)
            if n_found is not None:
                weighed = weights[edges[start] : edges[stop]]
                n_found += int(np.count_nonzero(weighed > self.least))
                _require_few(n_found, MAX_DENSE_UNITS, "dense units", candidates.shape[1])
        dense = weights > self.least
        return Level(Cells(candidates[dense]), weights[dense])


def _new_totals(n_columns: int) -> np.ndarray:
    """Rows a power of two apart would all compete for the same few lines of the cache."""
    return np.zeros((n_columns, STRIDE + 24))


def _family_edges(units: np.ndarray) -> np.ndarray:
    """Where each run of units that agree in all but their last item starts, and the end."""
    is_first = np.ones(len(units), bool)
    is_first[1:] = (units[1:, :-1] != units[:-1, :-1]).any(axis=1)
    return np.r_[np.flatnonzero(is_first), len(units)]


def generate_candidates(dense: Cells) -> np.ndarray:
    """Join units that differ in their last column alone, and keep those with dense projections."""
    units = dense.coordinates
    edges = _family_edges(units)
    families = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    keys = families << 32 | units[:, -1] // STRIDE
    first_partners = keys.searchsorted(keys, "right")
    counts = edges[families + 1] - first_partners
    _require_few(int(counts.sum()), MAX_CANDIDATES, "candidate units", units.shape[1] + 1)
    partners = np.arange(counts.sum()) + np.repeat(
        first_partners - counts.cumsum() + counts, counts
    )
    candidates = np.column_stack([np.repeat(units, counts, axis=0), units[partners, -1]])
    for dropped in range(units.shape[1] - 1):
        candidates = candidates[dense.find(np.delete(candidates, dropped, axis=1)) >= 0]
    return candidates


def _require_few(count: int, limit: int, kind: str, n_columns: int) -> None:
    if count > limit:
        raise ValueError(
            f"There are at least {count:,} {kind} by the time that subspaces have {n_columns} "
            f"columns, and the limit is {limit:,}. Raise threshold, set prune=True, lower "
            "max_columns or drop columns. For clusters in all columns at once, use DBSCAN or "
            "KMeans."
        )


def prune_subspaces(level: Level) -> Level:
    """Keep the subspaces of highest coverage, cut where the description length is least."""
    subspaces = Cells.of(level.units.coordinates // STRIDE)[1]
    coverages = np.bincount(subspaces, level.weights)
    kept = coverages[subspaces] >= least_coverage(coverages)
    return Level(level.units.take(kept), level.weights[kept])


def least_coverage(coverages: np.ndarray) -> float:
    """The coverage of the last subspace selected. Equal ones stay together; ties keep more."""
    values, counts = np.unique(coverages, return_counts=True)

    def code_length(part: slice) -> float:
        if not len(values[part]):
            return 0
        mean = np.ceil(values[part] @ counts[part] / counts[part].sum())
        return np.log2(mean) + np.log2(np.maximum(np.abs(values[part] - mean), 1)) @ counts[part]

    cuts = range(len(values))
    return values[min(cuts, key=lambda cut: code_length(np.s_[:cut]) + code_length(np.s_[cut:]))]
