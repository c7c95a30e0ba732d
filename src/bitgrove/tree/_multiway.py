"""What ID3 and C4.5 have in common as estimators."""

from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags

from bitgrove._checks import require, require_indices
from bitgrove._input import Table, read_table, read_weights
from bitgrove._input.columns import Coded
from bitgrove._input.sources import open_vector
from bitgrove._limits import TREE_TABLE
from bitgrove._warnings import warn
from bitgrove.tree._base import BaseTree
from bitgrove.tree._model import Classifying
from bitgrove.tree._nodes import Nodes
from bitgrove.tree._nominal import with_nominal_columns
from bitgrove.tree._targets import Targets
from bitgrove.tree._wide import Cuts

# Shares this close tie. Those of divided rows are sums of rounded products.
SAME_SHARE = 1e-12


class MultiwayTree(Classifying, BaseTree):
    _fitted: ClassVar[tuple[str, ...]] = (*BaseTree._fitted, "_class_order")

    # The classes' numbers, in the order in which they win ties.
    _class_order: np.ndarray
    categorical_features: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = False
        return tags

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Table, Targets, np.ndarray]:
        self._validate_params()
        table = with_nominal_columns(read_table(X, self.categorical_features, TREE_TABLE))
        targets = self._read_targets(y, table.n_rows)
        if targets.values.shape[1] > 1:
            raise ValueError(
                f"y has {targets.values.shape[1]} columns, and {type(self).__name__} predicts one. "
                "Fit a tree for each, or use DecisionTreeClassifier."
            )
        if open_vector(y) is None:
            message = "A column-vector y was passed when a 1d array was expected. Pass it as 1-D."
            warn(message, DataConversionWarning)
        weights = read_weights(sample_weight, table.n_rows)
        return table, targets, np.ones(table.n_rows) if weights is None else weights

    def _tree_state(
        self, table: Table, targets: Targets, declared: list[Any], nodes: Nodes, cuts: Cuts
    ) -> dict[str, Any]:
        assert targets.classes is not None
        place_of = {label: place for place, label in enumerate(declared)}
        places = [place_of.get(label, 0) for label in targets.classes[0].tolist()]
        return {
            **self._common_state(table, targets, table.schema.n_columns),
            "_trees": [nodes],
            "_cuts": cuts,
            "_class_order": np.argsort(places, kind="stable"),
        }

    def _decide(self, shares: np.ndarray) -> np.ndarray:
        shares = shares[:, self._class_order]
        tied = shares >= shares.max(axis=1, keepdims=True) - SAME_SHARE
        return self._classes[0].take(self._class_order[tied.argmax(axis=1)])

    def _check_state(self) -> None:
        super()._check_state()
        (n_classes,) = map(len, self._classes)
        require_indices(self._class_order, "the classes' order", n_classes, n_classes)
        require(np.bincount(self._class_order).max() == 1, "the classes' order has one twice")


def declared_classes(y: Any) -> list[Any]:
    """The levels of a categorical y, seen or not, in its own order. Other types declare none."""
    source = open_vector(y)
    column = None if source is None else source.column(0)
    if not (isinstance(column, Coded) and column.declared):
        return []
    return [level for level in dict.fromkeys(column.levels) if level is not None]
