"""BIRCH's tree of cluster features: its arrays, its growth, and its rebuilding when too large."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse

from bitgrove._checks import require, require_array, require_within
from bitgrove._core.summaries import features as kernel
from bitgrove._input.sparse import take_rows
from bitgrove._memory import require_memory, usable_bytes
from bitgrove._state import Record
from bitgrove._threads import blocks, checkpoint
from bitgrove.distance._kdtree import GROUP
from bitgrove.distance._neighbors import nearest_neighbors

# Sums of the squares of larger values could overflow.
LARGEST_VALUE = 1e140
_BLOCK_VALUES = 1 << 18
# Spare nodes cost nothing until they are touched, but they count against the limit on memory.
_LARGE_BYTES = 1 << 27
_LARGE_NODE_BYTES = 1 << 18
_NO_CAP = 2**62
# A rebuild tries to merge this share of the subclusters with their neighbours, judging by a few.
_MERGING_SHARE, _JUDGED = 0.3, 256
_LEAST_GROWTH = 1.02
# Rebuilding goes on until this share of the cap is left, or the next rebuild would follow at once.
_KEPT_SHARE = 0.9
_NODE_ARRAYS = ("counts", "levels", "successors", "children", "weights", "variances", "means")


class Features(NamedTuple):
    """Groups of rows. A variance is the mean squared distance of the rows from their mean."""

    means: np.ndarray
    weights: np.ndarray
    variances: np.ndarray


@dataclass(frozen=True, eq=False)
class FeatureTree(Record):
    """Nodes with `counts` entries each, as ``_core/summaries/features.pyx`` reads them.

    Node 0 is the root, and leaves have level 0. `successors` chains all nodes so that the halves
    of a split stay together. Any nodes beyond `n_nodes` are empty.
    """

    threshold: float
    branching_factor: int
    n_nodes: int
    counts: np.ndarray
    levels: np.ndarray
    successors: np.ndarray
    children: np.ndarray
    weights: np.ndarray
    variances: np.ndarray
    means: np.ndarray

    @classmethod
    def empty(cls, threshold: float, branching_factor: int, n_columns: int) -> Self:
        n_panels = branching_factor // GROUP + 1  # A node holds one entry too many until it splits.
        entries = 1, n_panels * GROUP
        _require_room(entries[1], n_columns)
        numbers = (np.zeros(shape, np.int32) for shape in (1, 1, 1, entries))
        values = map(np.zeros, (entries, entries, (1, n_panels, n_columns, GROUP)))
        return cls(threshold, branching_factor, 1, *numbers, *values)

    @property
    def n_subclusters(self) -> int:
        return int(self.counts[self.levels == 0].sum())

    def check(self) -> None:
        count, n_panels = self.n_nodes, self.branching_factor // GROUP + 1
        require(count > 0 and self.branching_factor > 1, "the tree has no room")
        require_within(self.threshold, "the threshold", 0, np.inf)
        for name in "counts", "levels", "successors":
            require_array(getattr(self, name), name, np.int32, count)
        require_array(self.children, "children", np.int32, count, n_panels * GROUP)
        require_array(self.means, "means", np.float64, count, n_panels, None, GROUP)
        require_within(self.means, "means", -2 * LARGEST_VALUE, 2 * LARGEST_VALUE)
        require_within(self.counts, "counts", 1, self.branching_factor)
        for name in "weights", "variances":
            require_array(getattr(self, name), name, np.float64, *self.children.shape)
            require_within(getattr(self, name), name, 0, np.finfo(float).max)
        require(self.weights[self._in_use(self.counts)].all(), "an entry has no weight")
        for name in "levels", "successors", "children":
            require_within(getattr(self, name), name, 0, count - 1)
        parents, slots = np.nonzero(self._in_use(self.counts * (self.levels > 0)))
        steps = self.levels[parents] - self.levels[self.children[parents, slots]]
        require((steps == 1).all(), "a child is not one level below its parent")
        require(np.array_equal(np.sort(self._chain()), np.arange(count)), "a node is unchained")

    def _chain(self) -> np.ndarray:
        chain = np.empty(self.n_nodes, np.int32)
        kernel.chain(np.array(self.successors), chain)
        return chain

    def _in_use(self, counts: np.ndarray) -> np.ndarray:
        return np.arange(self.weights.shape[1]) < counts[:, None]

    def resized(self, capacity: int) -> Self:
        """A copy with room for so many nodes."""
        _require_room(capacity * self.weights.shape[1], self.means.shape[2])
        arrays: dict[str, Any] = {}
        for name in _NODE_ARRAYS:
            old = getattr(self, name)
            arrays[name] = np.zeros((capacity, *old.shape[1:]), old.dtype)
            arrays[name][: self.n_nodes] = old[: self.n_nodes]
        return replace(self, **arrays)

    def trimmed(self) -> Self:
        """A view without the spare nodes, whose pages were never touched."""
        return replace(self, **{name: getattr(self, name)[: self.n_nodes] for name in _NODE_ARRAYS})

    def subclusters(self) -> Features:
        """The entries of the leaves."""
        chain = self._chain()
        leaves = chain[self.levels[chain] == 0]
        places, slots = np.nonzero(self._in_use(self.counts[leaves]))
        nodes = leaves[places]
        means = self.means[nodes, slots // GROUP, :, slots % GROUP]
        return Features(means, self.weights[nodes, slots], self.variances[nodes, slots])


def _require_room(n_entries: int, n_columns: int) -> None:
    way_out = "Raise threshold, set max_subclusters or lower branching_factor."
    require_memory(n_entries * (8 * n_columns + 20), "Birch's tree", way_out)


def add_rows(
    tree: FeatureTree, matrix: Any, weights: np.ndarray | None, cap: int | None, n_jobs: int | None
) -> FeatureTree:
    """A new tree that also holds the rows, in no more than ``cap`` subclusters."""
    cap = min(int(cap or _NO_CAP), _NO_CAP)
    tree = tree.resized(tree.n_nodes + _nodes_to_reserve(tree, min(matrix.shape[0], cap)))
    for start, stop in blocks(matrix.shape[0], _BLOCK_VALUES // matrix.shape[1] + 1):
        rows = take_rows(matrix, slice(start, stop))
        rows = rows.toarray() if issparse(rows) else rows
        own_weights = np.ones(len(rows)) if weights is None else weights[start:stop]
        left = Features(np.ascontiguousarray(rows, np.float64), own_weights, np.zeros(len(rows)))
        while len(left.means):
            tree, left = _insert(tree, left, cap)
            if tree.n_subclusters > cap:
                tree = _rebuild(tree, math.ceil(_KEPT_SHARE * cap), n_jobs)
    return tree.trimmed()


def _nodes_to_reserve(tree: FeatureTree, n_rows: int) -> int:
    """Large nodes take longer to copy than to fill, so they get the room that they may need."""
    least, node_bytes = int(tree.levels[0]) + 8, tree.means[0].nbytes
    if node_bytes < _LARGE_NODE_BYTES:
        return least
    most = (kernel.MOST_PLACES + 4) * n_rows // tree.branching_factor
    return least + min(most, min(4 * _LARGE_BYTES, usable_bytes() // 4) // node_bytes)


def _insert(tree: FeatureTree, features: Features, cap: int) -> tuple[FeatureTree, Features]:
    """Insert in place until the cap is passed. Also gives the features that are left."""
    while True:
        grower = kernel.Grower(tree, checkpoint)
        count = grower.insert(*features, cap)
        tree = replace(tree, n_nodes=grower.n_nodes)
        features = Features(*(array[count:] for array in features))
        if not len(features.means) or grower.n_subclusters > cap:
            return tree, features
        growth = 4 if tree.means.nbytes < _LARGE_BYTES else 2
        tree = tree.resized(growth * len(tree.counts) + 2)


def _rebuild(tree: FeatureTree, at_most: int, n_jobs: int | None) -> FeatureTree:
    """Insert the subclusters into trees of ever larger thresholds, until they are few enough."""
    while tree.n_subclusters > at_most:
        features = tree.subclusters()
        threshold = max(_merging_radius(features, n_jobs), tree.threshold * _LEAST_GROWTH)
        empty = FeatureTree.empty(threshold, tree.branching_factor, features.means.shape[1])
        tree = _insert(empty, features, _NO_CAP)[0]
    return tree


def _merging_radius(features: Features, n_jobs: int | None) -> float:
    """A threshold under which a fair share of the subclusters could merge with their nearest."""
    means, weights, variances = features
    some = np.arange(0, len(means), len(means) // _JUDGED + 1)
    distances, found = nearest_neighbors(means[some], means, 2, n_jobs=n_jobs)
    others = np.where(found[:, 1] == some, found[:, 0], found[:, 1])
    shares = weights[some] / (weights[some] + weights[others])
    between = variances[others] + shares * distances[:, 1] ** 2
    radii = np.sqrt(shares * variances[some] + (1 - shares) * between)
    # Never zero, so that a threshold can always grow.
    return max(float(np.quantile(radii, _MERGING_SHARE)), math.sqrt(np.finfo(float).tiny))
