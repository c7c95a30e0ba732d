"""ID3 (Quinlan 1986), with numeric columns cut into intervals first."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval

from bitgrove._core.tree import intervals
from bitgrove._docstrings import MIXED_ROWS, shares_parameters
from bitgrove._input import ColumnType, Table, require_dense
from bitgrove._input.schema import CATEGORY_KINDS, object_array
from bitgrove.tree._draft import Draft, Rules
from bitgrove.tree._multiway import MultiwayTree, declared_classes
from bitgrove.tree._nodes import Nodes
from bitgrove.tree._nominal import exact_column, midpoints
from bitgrove.tree._plan import GROWTH_CONSTRAINTS
from bitgrove.tree._targets import Targets, safe_exponent
from bitgrove.tree._wide import Cuts, prediction_source


class ID3Classifier(MultiwayTree):
    """An ID3 tree: a branch for each value of the column with the highest information gain.

    Missing is a value of its own. Booleans and ordered categoricals are categories, and numbers
    are cut into intervals before the tree is grown.

    Parameters
    ----------
    max_depth : int, default=None
        The most splits on a path from the root to a leaf.
    min_samples_leaf : int, default=1
        The fewest rows in a branch that is not empty.
    min_gain : float, default=0.0
        A split must gain more than this, in bits.
    n_bins : int, default=5
        A numeric column with more distinct values is cut at its quantiles into this many
        intervals, or fewer where values repeat. It is 256 at most.
    categorical_features : array-like of str, int or bool, default=None
        Columns to treat as categories, besides those that hold strings or categoricals.

    Attributes
    ----------
    classes_, n_classes_, n_features_in_, feature_names_in_, feature_importances_, tree_
        As in scikit-learn's trees.

    Examples
    --------
    >>> from bitgrove.tree import ID3Classifier
    >>> X = [["rain", True], ["rain", False], ["sun", True], ["fog", False]]
    >>> tree = ID3Classifier().fit(X, ["stay", "stay", "go", "go"])
    >>> tree.get_n_leaves(), tree.predict([["sun", False]]).tolist()
    (3, ['go'])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "max_depth": GROWTH_CONSTRAINTS["max_depth"],
        "min_samples_leaf": [Interval(Integral, 1, None, closed="left")],
        "min_gain": [Interval(Real, 0, None, closed="left")],
        "n_bins": [Interval(Integral, 2, 256, closed="both")],
        "categorical_features": ["array-like", None],
    }

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        min_gain: float = 0.0,
        n_bins: int = 5,
        categorical_features: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    @shares_parameters(MIXED_ROWS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            The class of each row, matched by position.
        """
        table, targets, weights = self._read_training(X, y, sample_weight)
        _require_dense(table)
        exponent = safe_exponent(weights.max())
        weights = np.ldexp(weights, -exponent)
        types = table.schema.types
        cuts = {
            j: _cut_column(table, j, weights, self.n_bins)
            for j in range(table.schema.n_columns)
            if j not in types or types[j].kind not in CATEGORY_KINDS
        }
        draft = self._draft(table, targets, weights, cuts)
        draft.grow()
        nodes, _ = draft.to_nodes()
        nodes = replace(nodes, weights=np.ldexp(nodes.weights, exponent))
        self._set_fitted(**self._tree_state(table, targets, declared_classes(y), nodes, cuts))
        return self

    def _read(self, X: Any) -> Table:
        return _require_dense(super()._read(X))

    def _draft(self, table: Table, targets: Targets, weights: np.ndarray, cuts: Cuts) -> Draft:
        rules = Rules(
            False,
            max_depth=min(self.max_depth or Rules.max_depth, Rules.max_depth),
            min_leaf_rows=min(self.min_samples_leaf, table.n_rows + 1),
            min_gain=self.min_gain,
        )
        return Draft(_in_intervals(table, cuts, weights), targets, weights, rules)

    def _split_candidates(
        self, table: Table, targets: Targets, weights: np.ndarray
    ) -> dict[int, tuple[Nodes, Cuts]]:
        """Each column's own split of the rows that have weight, as a tree of one level."""
        stumps = self._draft(table, targets, weights, self._cuts).stumps()
        return {j: (nodes, self._cuts) for j, (nodes, _) in stumps.items()}


def _require_dense(table: Table) -> Table:
    require_dense(table.matrix, "ID3Classifier", "use C45Classifier")
    return table


def _cut_column(table: Table, j: int, weights: np.ndarray, n_bins: int) -> np.ndarray:
    few = None if j in table.ticks else intervals.list_few_values(table.columns[j], weights)
    if few is not None and len(few) <= n_bins:
        return midpoints(few[:-1], few[1:])
    return _quantile_cuts(*exact_column(table, j), weights, n_bins)


def _quantile_cuts(
    values: np.ndarray, missing: np.ndarray, weights: np.ndarray, n_bins: int
) -> np.ndarray:
    """Midpoints between distinct values: all of them, or those nearest the quantiles by weight."""
    known = ~missing & (weights > 0)
    values, weights = values[known], weights[known]
    distinct, sizes = np.unique(values, return_counts=True)
    gaps = np.arange(len(distinct) - 1)
    if len(distinct) > n_bins:
        if weights.min() < weights.max():
            sizes = np.bincount(np.unique(values, return_inverse=True)[1], weights)
        totals = np.cumsum(sizes)
        shares = totals[:-1] / totals[-1]
        # A tie goes to the lower gap, however the sums were rounded.
        quantiles = np.arange(1, n_bins) / n_bins - 1e-12
        gaps = np.unique(np.searchsorted((shares[:-1] + shares[1:]) / 2, quantiles))
    return midpoints(distinct[gaps], distinct[gaps + 1])


def _in_intervals(table: Table, cuts: Cuts, weights: np.ndarray) -> Table:
    """The table with each number's interval as a category."""
    sizes = {len(some) for some in cuts.values()}
    type_of = {n: ColumnType("category", object_array(range(n + 1))) for n in sizes}
    types = table.schema.types | {j: type_of[len(cuts[j])] for j in cuts}
    columns = [column.astype(np.float32, copy=False) for column in prediction_source(table, cuts)]
    if not weights.all():
        # A gap in a row of no weight must not earn a branch.
        columns = [np.where(weights > 0, column, np.float32(0)) for column in columns]
    return Table(replace(table.schema, types=types), table.n_rows, None, columns)
