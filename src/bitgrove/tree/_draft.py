"""Growing a multiway tree, as ID3 and C4.5 do, and turning the draft into a node store."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import issparse
from scipy.special import ndtri

from bitgrove._core.tree import multiway
from bitgrove._input import Table
from bitgrove._threads import Pool
from bitgrove.tree._conditions import groups
from bitgrove.tree._growing import check_level_table
from bitgrove.tree._nodes import COLUMN_SHIFT, SPLIT, Kind, Nodes, pairs_of, ranges, thresholds_of
from bitgrove.tree._nominal import known_values, midpoints
from bitgrove.tree._plan import UNLIMITED
from bitgrove.tree._ranks import count_levels, rank_table
from bitgrove.tree._targets import Targets
from bitgrove.tree._wide import Cuts

# As `_core/tree/draft.pxd` lays them out.
_TWIG = np.dtype(
    [(name, "f8") for name in ("weight", "errors", "subtree_errors", "impurity")]
    + [(name, "i4") for name in ("n_rows", "column", "first_child", "n_children", "missing_child")]
    + [(name, "u4") for name in ("cut", "above", "first_level", "n_levels")]
    + [(name, "u4") for name in ("first_count", "n_counts", "has_gaps")]
)
_COUNT = np.dtype([("weight", "f8"), ("label", np.intp)], align=True)
# Divided rows can make a tree far larger than its table, so its size and its work have limits.
SPARE_BYTES = 2**29
SPARE_PARTS = 2**28


@dataclass(frozen=True)
class Rules:
    """What the grower needs to know."""

    is_c45: bool
    max_depth: int = UNLIMITED
    min_leaf_rows: int = 1
    min_gain: float = 0.0
    min_cases: float = 0.0
    n_classes: int = 1
    # For each column, whether its gain counts towards the average.
    averaged: np.ndarray | None = None


class Draft:
    """One tree after another on the rows that have weight."""

    def __init__(self, table: Table, targets: Targets, weights: np.ndarray, rules: Rules) -> None:
        check_level_table(table, targets)
        order = targets.class_order()
        assert order is not None
        pool = Pool(1, 0)
        ranked = rank_table(table, order, pool, False)
        taken = np.flatnonzero(weights[order]).astype(np.int32)
        self._samples = taken if ranked.reordered else order[taken], weights[order[taken]]
        targets = targets.in_order(order) if ranked.reordered else targets
        limits = min(SPARE_BYTES + 256 * table.n_rows, 2**33), SPARE_PARTS + 256 * table.n_rows
        self._grower = multiway.Grower(ranked, targets, rules, *limits, pool.checkpoint)
        self._table, self._rules, self._is_numeric = table, rules, count_levels(table) == 0
        # For each numeric column that is split, its distinct values and the rank of the first.
        self._values: dict[int, tuple[np.ndarray, int]] = {}

    def grow(self, trained: np.ndarray | None = None) -> None:
        """Thresholds are values of the rows that ``trained`` marks, or else of any row."""
        self._grower.grow(*self._samples)
        self._set_thresholds(trained)

    def stumps(self) -> dict[int, tuple[Nodes, Cuts]]:
        """Each column's own split of the rows, however poor."""
        found = {}
        for j in range(self._table.schema.n_columns):
            self._grower.grow_stump(*self._samples, j)
            self._set_thresholds(None)
            if len(self._grower.find_reached()) > 1:
                found[j] = self.to_nodes()
        return found

    def prune(self, confidence: float, raises_subtrees: bool) -> None:
        """C4.5's error-based pruning."""
        self._grower.prune(confidence, -ndtri(confidence), raises_subtrees)

    def errors(self) -> np.ndarray:
        """For each node of `to_nodes`, the weight outside its largest class."""
        return self._read()[0]["errors"]

    def to_nodes(self) -> tuple[Nodes, Cuts]:
        twigs, counts, listed = self._read()
        splits = np.zeros(len(twigs), SPLIT)
        inner = twigs["n_children"] > 0
        binary = inner & self._is_numeric[twigs["column"]]
        splits["first_child"] = np.where(inner, twigs["first_child"], -1)
        rules = np.where(binary, Kind.THRESHOLD << 1 | twigs["missing_child"], Kind.BRANCHES << 1)
        splits["rule"] = inner * (twigs["column"].astype(np.int64) << COLUMN_SHIFT | rules)
        cuts = self._write_thresholds(splits, twigs, np.flatnonzero(binary))
        levels = _write_branches(splits, twigs, np.flatnonzero(inner & ~binary), listed)
        shares, classes = _write_leaves(splits, twigs, counts)
        n_rows, weights, impurities = (
            twigs[key].copy() for key in ("n_rows", "weight", "impurity")
        )
        spreads = self._rules.is_c45
        nodes = Nodes(
            splits, n_rows, weights, impurities, shares, classes, levels, spreads_missing=spreads
        )
        return nodes, cuts

    def _read(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The twigs that pruning left, renumbered, and the counts and levels they point at."""
        twigs, counts, levels = self._grower.arrays()
        reached = self._grower.find_reached()
        twigs = twigs.view(_TWIG).compress(reached)
        twigs["first_child"] = (np.cumsum(reached) - 1)[twigs["first_child"]]
        return twigs, counts.view(_COUNT), levels.view(np.int32)

    def _set_thresholds(self, trained: np.ndarray | None) -> None:
        """Move each cut up to the largest training value that is not above its midpoint."""
        twigs = self._grower.arrays()[0].view(_TWIG)
        cut_ranks = twigs["cut"].copy()
        if trained is None and issparse(self._table.matrix):
            trained = np.ones(self._table.n_rows, bool)  # Zero has a rank even if no row holds it.
        for j, nodes in _by_column(twigs, np.flatnonzero(twigs["above"])):
            known = known_values(self._table, j)
            values, first = self._values[j] = np.unique(known.values), int(known.has_missing)
            below, above = values[cut_ranks[nodes] - first], values[twigs["above"][nodes] - first]
            limits = midpoints(below, above, rounded_up=True)
            if trained is not None:
                allowed = np.unique(known_values(self._table, j, trained).values)
                limits = allowed[allowed.searchsorted(limits, "right") - 1]
            cut_ranks[nodes] = values.searchsorted(limits, "right") + (first - 1)
        self._grower.set_cuts(cut_ranks)

    def _write_thresholds(self, splits: np.ndarray, twigs: np.ndarray, binary: np.ndarray) -> Cuts:
        cuts = {}
        for j, nodes in _by_column(twigs, binary):
            values, first = self._values[j]
            thresholds = values[twigs["cut"][nodes] - first]
            if j in self._table.ticks:
                cuts[j], thresholds = np.unique(thresholds, return_inverse=True)
            thresholds_of(splits)[nodes] = thresholds
        return cuts


def _by_column(twigs: np.ndarray, nodes: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """The nodes, grouped by the column that they test."""
    return [(j, nodes[places]) for j, places in groups(twigs["column"][nodes])]


def _write_branches(
    splits: np.ndarray, twigs: np.ndarray, nodes: np.ndarray, listed: np.ndarray
) -> np.ndarray:
    """Describe the multiway splits, and return the tree's levels."""
    if not len(nodes):
        return np.empty(0, np.int32)
    twigs = twigs.take(nodes)
    sizes = twigs["n_levels"].astype(np.intp)
    starts = np.cumsum(sizes + 2) - sizes - 2
    levels = np.empty(sizes.sum() + 2 * len(nodes), np.int32)
    levels[starts], levels[starts + 1] = twigs["missing_child"], sizes
    levels[ranges(starts + 2, sizes)] = listed[ranges(twigs["first_level"], sizes)]
    pairs_of(splits)[nodes] = np.column_stack([starts, twigs["n_children"]])
    return levels


def _write_leaves(
    splits: np.ndarray, twigs: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Point each leaf at its class shares, or its parent's if it is empty. Return them all."""
    n_children = twigs["n_children"]
    children = ranges(twigs["first_child"], n_children)
    sources = np.arange(len(twigs))
    sources[children] = np.where(
        twigs["weight"][children] > 0, children, np.repeat(sources, n_children)
    )
    leaves = np.flatnonzero(n_children == 0)
    listing, places = np.unique(sources[leaves], return_inverse=True)
    sizes = twigs["n_counts"][listing].astype(np.intp)
    counts = counts.take(ranges(twigs["first_count"][listing], sizes))
    pairs_of(splits)[leaves] = np.column_stack([np.cumsum(sizes) - sizes, sizes])[places]
    owners = np.repeat(listing, sizes)
    counts = counts.take(np.lexsort((counts["label"], owners)))
    return counts["weight"] / twigs["weight"][owners], counts["label"].astype(np.int32)
