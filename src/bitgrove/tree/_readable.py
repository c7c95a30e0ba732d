"""How a single tree explains itself, in the user's names and values."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from bitgrove._docstrings import NEW_ROWS, shares_parameters
from bitgrove._input import make_table, read_like, read_weights
from bitgrove._interrupt import interruptible
from bitgrove.tree._class_weights import combine_weights
from bitgrove.tree._conditions import Branches
from bitgrove.tree._explanations import Narrator
from bitgrove.tree._languages import find_language
from bitgrove.tree._model import TreeModel
from bitgrove.tree._node_table import describe_nodes, describe_surrogates
from bitgrove.tree._nodes import Nodes
from bitgrove.tree._outcomes import Outcomes, Parts
from bitgrove.tree._rules import new_scores, training_scores, word_rules
from bitgrove.tree._split_table import Sample, describe_splits, weights_at
from bitgrove.tree._targets import Targets, held_out_targets
from bitgrove.tree._wide import Cuts
from bitgrove.tree._wording import Wording

_WORDING = """language : {"en", "zh"}, default="en"
    English or Chinese.
digits : int, optional
    Round cuts to this many significant digits, or to more where that keeps a column's cuts apart.
    By default they are exact."""


class Readable(TreeModel):
    """Tables come in the data frame library that `fit` was given, or as dicts of arrays."""

    # What each kind of tree brings.
    _reach: Callable[..., tuple[np.ndarray, np.ndarray, np.ndarray]]
    _decide: Callable[..., np.ndarray]
    _read_targets: Callable[..., Targets]
    _split_candidates: Callable[..., dict[int, tuple[Nodes, Cuts]]]

    @shares_parameters(_WORDING)
    def nodes(self, *, language: str = "en", digits: int | None = None) -> Any:
        """A table with one row a node.

        Its columns are ``node``, ``parent``, ``depth``, ``condition`` (what leads here from the
        parent), ``takes_missing``, ``is_leaf``, ``feature`` and ``threshold`` (of the node's own
        split), ``n_samples``, ``weight``, ``impurity``, ``prediction`` and, for each class,
        ``proba_<class>``.
        """
        words = self._wording(language, digits)
        columns = describe_nodes(self._branches(digits), words, self._outcomes, self.n_outputs_)
        return make_table(columns, self._library)

    @shares_parameters(_WORDING)
    def surrogates(self, *, language: str = "en", digits: int | None = None) -> Any:
        """A table of the surrogate splits, which only ``missing_strategy="surrogate"`` makes.

        Its columns are ``node``, its ``feature``, the surrogate's ``rank`` there, the
        ``surrogate`` column, what it sends ``left`` and ``right``, and its ``agreement``: the
        share of the weight known to the node's split that it sends the same way.
        """
        words = self._wording(language, digits)
        return make_table(describe_surrogates(self._branches(digits), words), self._library)

    @shares_parameters(_WORDING)
    def rules(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        language: str = "en",
        digits: int | None = None,
    ) -> Any:
        """A table with one rule for each leaf.

        Parameters
        ----------
        X, y, sample_weight : optional
            Data to score the rules on. Without it, the scores are those of the training data.

        Returns
        -------
        table
            ``leaf``, as `apply` numbers it; ``rule``, with one condition a column; ``missing``,
            the rule's columns that may be missing instead; ``n_samples``, ``weight`` and
            ``support``, its share of all weight; ``prediction``; and ``confidence``, the share
            of the weight that it is right for, or in a regressor the mean ``loss``.
        """
        words = self._wording(language, digits)
        if X is None and y is None and sample_weight is None:
            scores, library = training_scores(self._outcomes), self._library
        elif X is None or y is None:
            raise ValueError("To score the rules on data, pass both X and y.")
        else:
            table = self._read(X)
            targets = held_out_targets(y, table.n_rows, self._classes, self._loss_name)
            self._check_outputs(targets)
            parts, weights = Parts(*self._reach(table)), _row_weights(sample_weight, None, targets)
            if self._classes is not None:
                self._known_rows(targets, weights)
            scores = new_scores(self._outcomes, parts, targets, weights, self._loss_name)
            library = table.library or self._library
        return make_table(word_rules(self._branches(digits), words) | scores, library)

    @shares_parameters(NEW_ROWS, _WORDING)
    def explain(self, X: Any, *, language: str = "en", digits: int | None = None) -> list[str]:
        """For each row, its path and its prediction in words.

        A cut that rounding would carry past the row's value is given in full.
        """
        words, table = self._wording(language, digits), self._read(X)
        parts = Parts(*self._reach(table))
        exact = self._branches()
        if any(
            exact.has_levels(j) and np.isnan(table.columns[j]).any() for j in exact.schema.types
        ):
            # Unseen levels were read as missing. They are to be told by name.
            table = read_like(X, self._schema, type(self).__name__, extend=True)
        return Narrator(exact, exact.rounded(digits), words, table).tell(parts, self._outcomes)

    @shares_parameters(_WORDING)
    @interruptible
    def split_table(
        self,
        X: Any,
        y: Any,
        node: int = 0,
        sample_weight: Any = None,
        *,
        language: str = "en",
        digits: int | None = None,
    ) -> Any:
        """Each column's best split of the rows that reach a node, measured as in a textbook.

        Parameters
        ----------
        X, y, sample_weight
            The training data, to see why the tree chose as it did, or any other.
        node : int
            As `nodes` numbers them. The root is 0.

        Returns
        -------
        table
            ``feature``; its best ``split``, or None; ``counted``, the share of the node's weight
            that it is measured on; for classes, ``entropy``, ``conditional_entropy``, ``gain``
            (before C4.5's MDL correction), ``split_information``, ``gain_ratio``, ``gini`` and
            ``gini_decrease``; for numbers, ``impurity``, ``impurity_after`` and ``decrease``;
            and ``chosen``, which marks the node's own split.
        """
        words, nodes = self._wording(language, digits), self._trees[0]
        check_scalar(node, "node", Integral, min_val=0, max_val=len(nodes) - 1)
        self._validate_params()  # Splits are searched by the parameters as they are now.
        table = self._read(X)
        targets = self._read_targets(y, table.n_rows)
        self._check_outputs(targets)
        weights = _row_weights(sample_weight, getattr(self, "class_weight", None), targets)
        weights = weights_at(nodes, int(node), Parts(*self._reach(table)), weights)
        rows = np.flatnonzero(weights)
        if not len(rows):
            raise ValueError(f"No row of X reaches node {node}, so there is nothing to split.")
        candidates = {
            j: Branches(stump, self._schema, {j: cuts[j]} if j in cuts else {})
            for j, (stump, cuts) in self._split_candidates(table, targets, weights).items()
        }
        known_only = nodes.spreads_missing or getattr(self, "missing_strategy", "") == "surrogate"
        sample = Sample(
            table,
            rows,
            targets.in_order(rows),
            weights[rows],
            self._loss_name,
            known_only,
            nodes.spreads_missing,
        )
        columns = describe_splits(sample, self._branches(), int(node), candidates, words, digits)
        return make_table(columns, table.library or self._library)

    @property
    def _loss_name(self) -> str:
        return getattr(self, "criterion", "")

    @property
    def _outcomes(self) -> Outcomes:
        return Outcomes(self._trees[0], self._classes, self._decide)

    def _check_outputs(self, targets: Targets) -> None:
        if (found := targets.values.shape[1]) != self.n_outputs_:
            raise ValueError(f"y has {found} output(s), and the tree has {self.n_outputs_}.")

    def _known_rows(self, targets: Targets, weights: np.ndarray) -> np.ndarray:
        """The held-out rows whose labels are among the classes. There must be some."""
        known = targets.values.min(axis=1) >= 0
        if not weights[known].any():
            raise ValueError(f"No label in y is one of the tree's classes, {self._classes}.")
        return known

    def _branches(self, digits: int | None = None) -> Branches:
        return Branches(self._trees[0], self._schema, self._cuts).rounded(digits)

    def _wording(self, language: str, digits: int | None) -> Wording:
        """The first step of each method, so it also checks what they have in common."""
        self._check_fitted()
        if digits is not None:
            check_scalar(digits, "digits", Integral, min_val=1, max_val=17)
        return Wording(self._schema, find_language(language))


def _row_weights(sample_weight: Any, class_weight: Any, targets: Targets) -> np.ndarray:
    n_rows = len(targets.values)
    weights = combine_weights(read_weights(sample_weight, n_rows), class_weight, targets)
    return np.ones(n_rows) if weights is None else weights
