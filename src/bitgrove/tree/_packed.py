"""The packed form in which models keep binary trees, as `_core/tree/packed.pxd` lays it out.

It holds what predicting needs, and the statistics of the leaves. Those of inner nodes are derived
from them, where the criterion allows.
"""

from dataclasses import dataclass

import numpy as np

from bitgrove._core.tree import packing
from bitgrove._state import Record
from bitgrove.tree._nodes import SPLIT, Nodes

MOST_CLASSES = 2**16 - 1
# Deriving an impurity takes time for each class, and beyond this saves little room beside them.
MOST_DERIVED_CLASSES = 32


@dataclass(frozen=True, eq=False)
class Packed(Record):
    nodes: np.ndarray
    rests: np.ndarray
    column_bits: int
    child_shift: int
    n_outputs: int
    n_classes: int  # in all outputs; 0 in a regressor
    criterion: str  # as in `Nodes`
    impurity_exponent: int
    # Of the leaves, in the narrowest type that holds them. No weights means one for each row.
    n_rows: np.ndarray
    weights: np.ndarray | None
    # Of every node or, with a criterion, of a regressor's leaves of several rows. None if all 0.
    impurities: np.ndarray | None
    # A regressor's: of every node or, with a criterion, of its leaves if it has several outputs.
    # A classifier's: the shares of its mixed leaves, if they are not given as counts.
    values: np.ndarray | None = None
    classes: np.ndarray | None = None
    counts: np.ndarray | None = None
    levels: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.nodes)

    def unpack(self) -> Nodes:
        splits = packing.unpack_splits(self).view(SPLIT)
        leaves = np.flatnonzero(splits["first_child"] < 0)
        n_rows, weights = np.empty(len(self), np.int32), np.empty(len(self))
        n_rows[leaves] = self.n_rows
        weights[leaves] = self.n_rows if self.weights is None else self.weights
        packing.add_up_rows(splits["first_child"], n_rows, weights)
        impurities = np.zeros(len(self))
        if self.impurities is not None:
            impurities[leaves[self.n_rows > 1] if self.criterion else slice(None)] = self.impurities
        if self.n_classes:
            classes, values = packing.unpack_classes(self, splits, leaves)
        else:
            classes = np.empty(0, np.int32)
            values = self._unpack_numbers(splits, leaves, weights, impurities)
        levels = np.empty(0, np.int32) if self.levels is None else self.levels
        nodes = Nodes(
            splits,
            n_rows,
            weights,
            impurities,
            values,
            classes,
            levels,
            impurity_exponent=self.impurity_exponent,
            criterion=self.criterion,
        )
        if self.n_classes and self.criterion:
            entropy = self.criterion == "entropy"
            packing.find_impurities(nodes, self.n_classes, self.n_outputs, entropy)
        return nodes

    def _unpack_numbers(
        self, splits: np.ndarray, leaves: np.ndarray, weights: np.ndarray, impurities: np.ndarray
    ) -> np.ndarray:
        """Return every node's values, and complete `impurities`."""
        held = splits["test"][leaves].view(np.float64)
        splits["test"][leaves] = 0
        if self.values is not None and not self.criterion:
            return self.values
        means = np.empty((len(self), self.n_outputs))
        means[leaves] = (held if self.values is None else self.values).reshape(len(leaves), -1)
        packing.merge_moments(splits["first_child"], weights, means, impurities)
        return means.ravel()

    @property
    def is_leaf(self) -> np.ndarray:
        return self.nodes & np.uint64((2 << self.column_bits) - 1) == 0


def pack(tree: Nodes | Packed, n_outputs: int, n_classes: int) -> Nodes | Packed:
    """The packed tree, or the same one if that form cannot hold it."""
    if (
        isinstance(tree, Packed)
        or tree.spreads_missing
        or tree.surrogate_starts is not None
        or n_classes > MOST_CLASSES
    ):
        return tree
    derives = n_classes <= MOST_DERIVED_CLASSES and not tree.impurity_exponent
    criterion = tree.criterion if derives else ""
    if (result := packing.pack(tree, n_outputs, not criterion)) is None:
        return tree
    leaves, fields = result
    n_rows, weights = packing.pack_sizes(tree, leaves)
    impurities = None if criterion else tree.impurities
    if not n_classes and not criterion:
        fields["values"] = tree.values
    elif not n_classes:
        impurities = tree.impurities[leaves[n_rows > 1]]
        if n_outputs > 1:
            fields["values"] = tree.values.reshape(-1, n_outputs)[leaves].ravel()
    return Packed(
        **fields,
        n_outputs=n_outputs,
        n_classes=n_classes,
        criterion=criterion,
        impurity_exponent=tree.impurity_exponent,
        n_rows=n_rows,
        weights=weights,
        impurities=impurities if impurities is not None and impurities.any() else None,
    )
