"""``tree_``: a fitted tree under the array names of scikit-learn."""

import numpy as np

from bitgrove._input import Schema
from bitgrove._lazy import cached_property
from bitgrove.tree._nodes import Kind, Nodes

_NO_CHILD = -1
_UNDEFINED = -2


class TreeArrays:
    """A description of the tree. Writing to its arrays is refused, as it would change nothing."""

    def __init__(
        self, nodes: Nodes, schema: Schema, classes: list[np.ndarray] | None, n_outputs: int
    ) -> None:
        self._nodes, self._schema = nodes, schema
        self.node_count = self.capacity = len(nodes)
        self.n_leaves = int(nodes.is_leaf.sum())
        self.max_depth = int(nodes.depths.max())
        self.n_features, self.n_outputs = schema.n_columns, n_outputs
        self.n_classes = np.array([1] * n_outputs if classes is None else list(map(len, classes)))
        self.max_n_classes = int(self.n_classes.max())
        self.feature = _frozen(np.where(nodes.is_leaf, _UNDEFINED, nodes.columns))
        self.impurity = _frozen(nodes.true_impurities)
        self.n_node_samples = _frozen(nodes.n_rows.astype(np.intp))
        self.weighted_n_node_samples = _frozen(nodes.weights)

    @cached_property
    def children_left(self) -> np.ndarray:
        if self._nodes.n_children.max() > 2:
            raise _cannot_state("a split with more than two branches")
        return _frozen(self._nodes.first_children.astype(np.intp))

    @cached_property
    def children_right(self) -> np.ndarray:
        return _frozen(np.where(self._nodes.is_leaf, _NO_CHILD, self.children_left + 1))

    @cached_property
    def missing_go_to_left(self) -> np.ndarray:
        nodes = self._nodes
        if nodes.spreads_missing or len(nodes.surrogates):
            raise _cannot_state("missing values that go down more than one branch")
        left = ~nodes.is_leaf & (nodes.missing_children == self.children_left)
        return _frozen(left.astype(np.uint8))

    @cached_property
    def threshold(self) -> np.ndarray:
        nodes, types = self._nodes, self._schema.types
        for j in np.unique(self.feature).tolist():
            if j in types and types[j].kind != "boolean":
                raise _cannot_state(
                    f"a split on the {types[j].kind} column {self._schema.label(j)!r}"
                )
        if (nodes.kinds == Kind.BRANCHES).any():
            raise _cannot_state("a split into intervals")
        return _frozen(np.where(nodes.is_leaf, _UNDEFINED, nodes.thresholds))

    @cached_property
    def value(self) -> np.ndarray:
        """[node, output, class]: class shares, or the predicted number."""
        value = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        occurs = np.arange(self.max_n_classes) < self.n_classes[:, None]
        value[:, occurs] = self._nodes.all_values(int(self.n_classes.sum()))
        return _frozen(value)

    def compute_node_depths(self) -> np.ndarray:
        """The depth of each node, counting the root as 1."""
        return self._nodes.depths + 1


def _cannot_state(what: str) -> ValueError:
    return ValueError(
        f"This tree has {what}, which scikit-learn's arrays cannot state. "
        "Use nodes() for the full table."
    )


def _frozen(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
