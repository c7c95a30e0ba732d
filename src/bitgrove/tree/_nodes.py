"""The node store: one fitted tree as flat arrays, laid out as `_core/tree/store.pxd` says."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from bitgrove._core.tree import structure
from bitgrove._state import Record

SPLIT = np.dtype([("test", np.uint64), ("rule", np.uint32), ("first_child", np.int32)])
COLUMN_SHIFT = 4
_NO_SPLITS = np.empty(0, SPLIT)


class Kind(IntEnum):
    LEAF = 0
    THRESHOLD = 1
    LEVEL_MASK = 2
    LEVEL_LIST = 3
    BRANCHES = 4
    LEVEL_SIDES = 5


def kinds_of(splits: np.ndarray) -> np.ndarray:
    return splits["rule"] >> 1 & 7


def columns_of(splits: np.ndarray) -> np.ndarray:
    """The column that each split tests, or -1 in a leaf."""
    return np.where(splits["first_child"] < 0, -1, (splits["rule"] >> COLUMN_SHIFT).astype(np.intp))


def thresholds_of(splits: np.ndarray) -> np.ndarray:
    """A view, which means something only where the kind is THRESHOLD."""
    return splits["test"].view(np.float64)


def pairs_of(splits: np.ndarray) -> np.ndarray:
    """A view of the tests as two 32-bit numbers each: where a list starts, and its size."""
    return splits.view(np.uint32).reshape(-1, 4)[:, :2]


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The concatenation of ``arange(start, start + size)`` for each pair."""
    sizes = sizes.astype(np.intp)
    shifts = (starts - (sizes.cumsum() - sizes)).repeat(sizes)
    return shifts + np.arange(len(shifts))


@dataclass(frozen=True, eq=False)
class Nodes(Record):
    """Node 0 is the root. A node's children are adjacent and come after it."""

    splits: np.ndarray
    n_rows: np.ndarray
    weights: np.ndarray
    # Times 2**impurity_exponent, so that targets of any size have a variance.
    impurities: np.ndarray
    # A regressor's are [node, output]. A classifier's are the shares of the classes that occur
    # in each leaf, and `classes` says which those are. Leaves may list the same ones.
    values: np.ndarray
    classes: np.ndarray
    # The category codes that splits list.
    levels: np.ndarray
    impurity_exponent: int = 0
    # "gini", "entropy" or "squared_error" if inner nodes' statistics follow from the leaves'.
    criterion: str = ""
    # Whether a row with a missing value goes down every branch, by the branches' weights.
    spreads_missing: bool = False
    # Node i has those from surrogate_starts[i] to surrogate_starts[i + 1], the best first. An
    # agreement is the share of the weight, known to the split, that goes the split's way.
    surrogates: np.ndarray = field(default_factory=lambda: _NO_SPLITS)
    surrogate_starts: np.ndarray | None = None
    agreements: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.splits)

    @property
    def kinds(self) -> np.ndarray:
        return kinds_of(self.splits)

    @property
    def columns(self) -> np.ndarray:
        return columns_of(self.splits)

    @property
    def thresholds(self) -> np.ndarray:
        return thresholds_of(self.splits)

    @property
    def pairs(self) -> np.ndarray:
        return pairs_of(self.splits)

    @property
    def first_children(self) -> np.ndarray:
        return self.splits["first_child"]

    @property
    def is_leaf(self) -> np.ndarray:
        return self.first_children < 0

    @property
    def n_children(self) -> np.ndarray:
        return np.where(self.kinds == Kind.BRANCHES, self.pairs[:, 1], 2 * ~self.is_leaf)

    @property
    def missing_children(self) -> np.ndarray:
        """The child for a missing value that is neither spread nor settled by a surrogate."""
        branches = (self.splits["rule"] & 1).astype(np.intp)
        multiway = self.kinds == Kind.BRANCHES
        branches[multiway] = self.levels[self.pairs[multiway, 0]]
        return self.first_children + branches

    @property
    def parents(self) -> np.ndarray:
        return structure.find_parents(self.first_children, self.n_children)

    @property
    def depths(self) -> np.ndarray:
        return structure.find_depths(self.parents)

    @property
    def true_impurities(self) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.ldexp(self.impurities, self.impurity_exponent)

    def leaf_shares(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A classifier's leaf, class and share, for every class that occurs in a leaf."""
        leaves = np.flatnonzero(self.is_leaf)
        starts, sizes = self.pairs[leaves].T
        entries = ranges(starts, sizes)
        return np.repeat(leaves, sizes), self.classes[entries], self.values[entries]

    def all_values(self, width: int) -> np.ndarray:
        """Every node's prediction. A classifier's inner nodes derive theirs from the leaves."""
        if not len(self.classes):
            return self.values.reshape(-1, width)
        leaves, classes, shares = self.leaf_shares()
        values = np.zeros((len(self), width))
        values[leaves, classes] = shares * self.weights[leaves]
        structure.sum_upwards(self.parents, values)
        values /= np.where(self.weights > 0, self.weights, 1)[:, None]
        values[leaves, classes] = shares
        return values

    def importances(self, n_columns: int) -> np.ndarray:
        """Each column's share of the fall in impurity. All are zero if there is none."""
        inner = ~self.is_leaf
        costs = self.weights / self.weights[0] * self.impurities
        gains = costs - np.bincount(self.parents[1:], costs[1:], len(self))
        totals = np.bincount(self.columns[inner], np.maximum(gains[inner], 0), n_columns)
        return totals / (totals.sum() or 1.0)
