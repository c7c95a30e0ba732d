"""C4.5, release 8 (Quinlan 1993 and 1996), with the ties of Weka's J48."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from bitgrove._checks import require_within
from bitgrove._core.tree import structure
from bitgrove._docstrings import LABELLED_ROWS, shares_parameters
from bitgrove._input import Table
from bitgrove.tree._collapse import collapse
from bitgrove.tree._draft import Draft, Rules
from bitgrove.tree._multiway import MultiwayTree, declared_classes
from bitgrove.tree._nodes import Nodes
from bitgrove.tree._ranks import count_levels
from bitgrove.tree._targets import Targets
from bitgrove.tree._wide import Cuts

# Beyond this, a single case vanishes in the rounding of a node's weight.
MOST_CASES = 1e15


class C45Classifier(MultiwayTree):
    """A C4.5 tree: a branch for each category, binary cuts of numbers, chosen by gain ratio.

    A row whose value is missing goes down every branch in part, in fitting and in prediction.
    Booleans and ordered categoricals are categories.

    Parameters
    ----------
    min_cases : float, default=2
        At least two branches of a split must have this weight.
    pruning : {"error_based", "pessimistic", "reduced_error"} or None, default="error_based"
        C4.5's own pruning by confidence limits, Quinlan's 1987 rule of one standard error, or
        pruning on rows that are held out of growing.
    confidence : float, default=0.25
        Of error-based pruning, up to 0.5. A lower one prunes more.
    subtree_raising : bool, default=True
        Let error-based pruning replace a node with its largest branch.
    validation_fraction : float, default=1/3
        The share of each class's rows that reduced-error pruning holds out.
    random_state : int or RandomState, default=None
        Seeds the choice of those rows. Nothing else is random.
    categorical_features : array-like of str, int or bool, default=None
        Columns to treat as categories, besides those that hold strings or categoricals.

    Attributes
    ----------
    classes_, n_classes_, n_features_in_, feature_names_in_, feature_importances_, tree_
        As in scikit-learn's trees.

    Examples
    --------
    >>> from bitgrove.tree import C45Classifier
    >>> X = [["rain"], ["rain"], ["sun"], ["sun"], ["sun"], ["sun"], ["fog"], ["fog"]]
    >>> tree = C45Classifier().fit(X, ["stay"] * 2 + ["go"] * 6)
    >>> tree.predict_proba([["rain"], [None]]).tolist()
    [[0.0, 1.0], [0.75, 0.25]]
    """

    _fitted: ClassVar[tuple[str, ...]] = (*MultiwayTree._fitted, "_n_counted_classes")
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "min_cases": [Interval(Real, 1, None, closed="left")],
        "pruning": [StrOptions({"error_based", "pessimistic", "reduced_error"}), None],
        "confidence": [Interval(Real, 0, 0.5, closed="right")],
        "subtree_raising": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "random_state": ["random_state"],
        "categorical_features": ["array-like", None],
    }

    # The classes that the least side of a numeric cut is reckoned by.
    _n_counted_classes: int

    def __init__(
        self,
        *,
        min_cases: float = 2,
        pruning: str | None = "error_based",
        confidence: float = 0.25,
        subtree_raising: bool = True,
        validation_fraction: float = 1 / 3,
        random_state: Any = None,
        categorical_features: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @shares_parameters(LABELLED_ROWS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow and prune the tree. Weights count cases: a row of weight 2 is two rows.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            The class of each row, matched by position.
        """
        table, targets, weights = self._read_training(X, y, sample_weight)
        if weights.sum() > MOST_CASES:
            raise ValueError(
                f"sample_weight sums to {weights.sum():.3g}, but C4.5 takes weights for counts of "
                f"cases, and at most {MOST_CASES:.0e} of those. Scale the weights to a mean of 1."
            )
        declared = declared_classes(y)
        n_classes = len(declared) or int((np.bincount(targets.values[:, 0], weights) > 0).sum())
        held_out = np.zeros(table.n_rows)
        if self.pruning == "reduced_error":
            held_out = weights * self._hold_out(targets.values[:, 0], weights)
        nodes, cuts = self._grow(table, targets, weights - held_out, n_classes)
        state = self._tree_state(table, targets, declared, nodes, cuts)
        state["_n_counted_classes"] = n_classes
        if held_out.any():
            grown = clone(self)
            grown._set_fitted(**state)
            state = grown.prune(X, y, held_out)._get_fitted()
        self._set_fitted(**state)
        return self

    def _grow(
        self, table: Table, targets: Targets, weights: np.ndarray, n_classes: int
    ) -> tuple[Nodes, Cuts]:
        draft = self._draft(table, targets, weights, n_classes)
        draft.grow(None if weights.all() else weights > 0)
        if self.pruning == "error_based":
            draft.prune(self.confidence, self.subtree_raising)
        nodes, cuts = draft.to_nodes()
        if self.pruning == "pessimistic":
            nodes = _prune_pessimistically(nodes, draft.errors())
        return nodes, cuts

    def _draft(self, table: Table, targets: Targets, weights: np.ndarray, n_classes: int) -> Draft:
        # Columns with nearly a level a case would pull the average gain up.
        averaged = count_levels(table) < 0.3 * weights.sum() - 1e-6
        averaged |= not averaged.any()
        if issparse(table.matrix):
            table = Table(table.schema, table.n_rows, table.matrix.tocsc())
        rules = Rules(True, min_cases=self.min_cases, n_classes=n_classes, averaged=averaged)
        return Draft(table, targets, weights, rules)

    def _hold_out(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Mark a share of each class's rows that have weight, but never all of them."""
        rows = check_random_state(self.random_state).permutation(np.flatnonzero(weights))
        rows = rows[np.argsort(labels[rows], kind="stable")]
        sizes = np.bincount(labels[rows])
        wanted = np.minimum(np.rint(sizes * self.validation_fraction), sizes - 1)
        places = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        held_out = np.zeros(len(labels), bool)
        held_out[rows] = places < np.repeat(wanted, sizes)
        return held_out

    def _split_candidates(
        self, table: Table, targets: Targets, weights: np.ndarray
    ) -> dict[int, tuple[Nodes, Cuts]]:
        """Each column's own best split of the rows that have weight, as a tree of one level."""
        return self._draft(table, targets, weights, self._n_counted_classes).stumps()

    def _check_state(self) -> None:
        super()._check_state()
        require_within(self._n_counted_classes, "the number of classes", 1, 2**31 - 1)


def _prune_pessimistically(nodes: Nodes, errors: np.ndarray) -> Nodes:
    """Charge half an error a leaf, and keep only subtrees that win by over a standard error."""
    charged = (errors + 0.5) * (nodes.weights > 0)
    sums = (charged * nodes.is_leaf)[:, None]
    structure.sum_upwards(nodes.parents, sums)
    subtree = sums[:, 0]
    variance = subtree * np.maximum(1 - subtree / np.maximum(nodes.weights, 1e-300), 0)
    return collapse(nodes, charged <= subtree + np.sqrt(variance) + 1e-6)
