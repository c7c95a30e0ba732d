"""What every single tree offers once it is fitted, however it was grown."""

from html import escape
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import clone

from bitgrove._checks import require
from bitgrove._docstrings import CHECK_INPUT, LABELLED_ROWS, NEW_ROWS, shares_parameters
from bitgrove._input import Table, read_weights
from bitgrove._lazy import cached_property
from bitgrove.tree._arrays import TreeArrays
from bitgrove.tree._attribution import Attributing
from bitgrove.tree._class_weights import combine_weights
from bitgrove.tree._drawing.exports import export_svg
from bitgrove.tree._model import TreeModel
from bitgrove.tree._paths import mark_paths
from bitgrove.tree._plan import NUMBER_CRITERIA
from bitgrove.tree._pruning import find_links, held_out_losses, last_within, reduce_errors
from bitgrove.tree._readable import Readable
from bitgrove.tree._targets import Targets, held_out_targets

CROSS_VALIDATION_STATE = ("ccp_alpha_", "_pruning_path")


class BaseTree(Readable, Attributing):
    _derived = (*TreeModel._derived, "_arrays")

    @property
    def tree_(self) -> TreeArrays:
        """The tree under scikit-learn's array names."""
        return self._arrays

    @tree_.setter
    def tree_(self, _: Any) -> None:
        raise AttributeError("tree_ is read-only. To change the tree, call prune or fit again.")

    @cached_property
    def _arrays(self) -> TreeArrays:
        self._check_fitted()
        return TreeArrays(self._trees[0], self._schema, self._classes, self.n_outputs_)

    @shares_parameters(NEW_ROWS, CHECK_INPUT)
    def apply(self, X: Any, check_input: bool = True) -> np.ndarray:
        """The number of the leaf that each row ends in."""
        return self._leaves(X)[:, 0]

    @shares_parameters(NEW_ROWS, CHECK_INPUT)
    def decision_path(self, X: Any, check_input: bool = True) -> csr_matrix:
        """A sparse matrix of rows by nodes, with 1 where the row passes the node."""
        leaves = self._leaves(X)
        return mark_paths(self._trees, leaves, 1)

    def get_depth(self) -> int:
        """The number of splits on the longest path."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self.tree_.n_leaves

    @shares_parameters(LABELLED_ROWS)
    def prune(
        self, X_val: Any, y_val: Any, sample_weight: Any = None, *, method: str = "reduced_error"
    ) -> Self:
        """Return a new tree, pruned to do best on rows that this one was not fitted on.

        "reduced_error" gives the smallest of all subtrees with the least error on them.
        "cost_complexity" chooses only among this tree and those of its weakest-link sequence.
        Error is the weight of wrong classes or, in a regressor, the criterion's loss.

        Parameters
        ----------
        X_val, y_val
            The held-out rows and their targets.
        method : {"reduced_error", "cost_complexity"}, default="reduced_error"
            Which subtrees to choose among.
        """
        if method not in ("reduced_error", "cost_complexity"):
            raise ValueError(f'method is "reduced_error" or "cost_complexity", not {method!r}.')
        table = self._read(X_val)
        targets, weights = self._read_held_out(y_val, sample_weight, table.n_rows)
        rows, leaves, shares = self._reach(table)
        nodes = self._trees[0]
        if self._classes is None:
            targets = targets.beside(nodes.values)
        losses = held_out_losses(
            nodes,
            self._classes,
            NUMBER_CRITERIA.get(self._loss_name, 0),
            leaves,
            targets.values[rows],
            weights[rows] * shares,
            targets.exponent,
            getattr(self, "_class_order", None),
        )[:, 0]
        if method == "reduced_error":
            nodes = reduce_errors(nodes, losses)
        else:
            links = find_links(nodes, self._classes, getattr(self, "prune_cost", "error"))
            alphas, _ = links.subtrees()
            # Even alpha 0 drops the splits that lower no cost, so the whole tree stands first.
            errors = np.append(losses[nodes.is_leaf].sum(), links.sum_over_leaves(losses, alphas))
            if best := last_within(errors):
                nodes = links.prune(alphas[best - 1])
        pruned = clone(self)
        # What cross-validation found describes the tree as it was.
        state = {k: v for k, v in self._get_fitted().items() if k not in CROSS_VALIDATION_STATE}
        pruned._set_fitted(**state | {"_trees": [nodes]})
        return pruned

    def _html_repr(self) -> str:
        """What a notebook shows, unless scikit-learn is configured to display text."""
        if not self.__sklearn_is_fitted__():
            return str(super()._html_repr())
        picture = f'<div style="overflow-x: auto">{export_svg(self)}</div>'
        return f"<div><pre>{escape(repr(self))}</pre>{picture}</div>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """The bare SVG is for viewers that show no HTML."""
        bundle = dict(super()._repr_mimebundle_(**options))
        if "text/html" in bundle and self.__sklearn_is_fitted__():
            bundle["image/svg+xml"] = export_svg(self)
        return bundle

    def _read_held_out(self, y: Any, sample_weight: Any, n_rows: int) -> tuple[Targets, np.ndarray]:
        """Targets numbered as the fitted ones, and weights. A row of a new class gets none."""
        weights = read_weights(sample_weight, n_rows)
        weights = np.ones(n_rows) if weights is None else weights / weights.max()
        targets = held_out_targets(y, n_rows, self._classes, self._loss_name)
        self._check_outputs(targets)
        if self._classes is None:
            return targets, weights
        known = self._known_rows(targets, weights)
        targets = Targets(targets.values * known[:, None], self._classes)
        combined = combine_weights(
            weights * known, getattr(self, "class_weight", None), targets, by_weight=True
        )
        assert combined is not None
        return targets, combined

    def _reach(self, table: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each part of a row that ends in a leaf: its row, leaf and share, in order of rows.

        Only a tree that spreads missing values has shares under 1.
        """
        if not self._trees.spreads_missing:
            leaves = np.empty((table.n_rows, 1), np.int64)
            self._walk(table, leaves=leaves)
            return np.arange(table.n_rows), leaves[:, 0], np.ones(table.n_rows)
        rows, leaves, shares = np.concatenate(self._in_blocks(table, self._trees.walker.spread)).T
        return rows.astype(np.int64), leaves.astype(np.int64), shares.copy()

    def _check_state(self) -> None:
        super()._check_state()
        require(len(self._trees) == 1, "there are several trees")
