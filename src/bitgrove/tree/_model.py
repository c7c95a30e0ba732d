"""What trees and forests have in common: a list of trees, and predictions averaged over it."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils import Tags

from bitgrove._checks import require, require_within
from bitgrove._docstrings import NEW_ROWS, shares_parameters
from bitgrove._input import Table, TableEstimator
from bitgrove._threads import INLINE_SECONDS, Pool, blocks
from bitgrove.tree._grove import Grove
from bitgrove.tree._scores import Classifier, Regressor
from bitgrove.tree._soundness import check_grove
from bitgrove.tree._targets import Targets, class_targets, number_targets
from bitgrove.tree._wide import Cuts, prediction_source

_SECONDS_PER_WALK = 3e-8  # of one row through one tree
_SECONDS_PER_COLUMN = 3e-10  # of reading one row
_SHARES_AT_ONCE = 2**24
_ROWS_PER_TASK = 2**16


class TreeModel(MultiOutputMixin, TableEstimator):
    _fitted: ClassVar[tuple[str, ...]] = (
        "_trees",
        "_schema",
        "_cuts",
        "_classes",
        "_library",
        "n_outputs_",
        "_max_features",
    )

    _trees: Grove
    _cuts: Cuts
    _classes: list[np.ndarray] | None
    _library: str | None
    _max_features: int
    n_outputs_: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity, averaged over the trees."""
        self._check_fitted()
        totals = np.zeros(self._schema.n_columns)
        for tree in self._trees:
            totals += tree.importances(len(totals))
        return totals / (totals.sum() or 1)

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's ``locals()`` unchanged, as scikit-learn's protocol asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @staticmethod
    def _common_state(table: Table, targets: Targets, max_features: int) -> dict[str, Any]:
        return {
            "_schema": table.schema,
            "_classes": targets.classes,
            "_library": table.library,
            "_max_features": max_features,
            "n_outputs_": targets.values.shape[1],
        }

    def _set_fitted(self, **state: Any) -> None:
        """``_trees`` may be a list of trees, which are then packed."""
        if isinstance(state.get("_trees"), list):
            state["_trees"] = Grove.of(
                state["_trees"], state["_schema"], state["_classes"], state["n_outputs_"]
            )
        super()._set_fitted(**state)

    @property
    def _width(self) -> int:
        return self._trees.width

    @property
    def _votes(self) -> bool:
        """``voting`` may be changed after the fit, so it is checked where it is used."""
        voting = vars(self).get("voting", "soft")
        if voting not in ("soft", "hard"):
            raise ValueError(f"voting must be 'soft' or 'hard', not {voting!r}.")
        return bool(voting == "hard")

    def _in_blocks(
        self, table: Table, task: Callable[..., Any], *arguments: Any, n_trees: int = 0
    ) -> list[Any]:
        """Call ``task(source, start, stop, checkpoint, *arguments)`` on blocks of rows.

        Threads are used where they pay, for a walk down all the trees or down ``n_trees``.
        """
        source = prediction_source(table, self._cuts)
        if not isinstance(source, (np.ndarray, list)):
            source = source.tocsr()
        n_rows = table.n_rows
        walking = (n_trees or len(self._trees.stored)) * _SECONDS_PER_WALK
        seconds = n_rows * (walking + self._trees.n_columns * _SECONDS_PER_COLUMN)
        if seconds < INLINE_SECONDS:
            return [task(source, 0, n_rows, None, *arguments)]
        with Pool(getattr(self, "n_jobs", 1), seconds) as pool:
            size = min(-(-n_rows // pool.n_threads), _ROWS_PER_TASK)
            return pool.map(
                lambda span: task(source, *span, pool.checkpoint, *arguments), blocks(n_rows, size)
            )

    def _walk(self, table: Table, **results: Any) -> None:
        self._in_blocks(table, partial(self._trees.walker.walk, votes=self._votes, **results))

    def _average(self, X: Any) -> np.ndarray:
        return self._average_table(self._read(X))

    def _average_table(self, table: Table, to_decide: bool = False) -> np.ndarray:
        """With ``to_decide``, only which of a row's shares is the largest can be relied on."""
        trees = self._trees
        sums = np.zeros((table.n_rows, trees.width))
        if trees.spreads_missing:
            self._in_blocks(table, trees.walker.spread, sums)
        else:
            self._in_blocks(table, trees.walker.average, sums, self._votes, to_decide)
        return sums

    def _leaves(self, X: Any) -> np.ndarray:
        table = self._read(X)
        leaves = np.empty((table.n_rows, len(self._trees)), np.int64)
        self._walk(table, leaves=leaves)
        return leaves

    def _check_state(self) -> None:
        super()._check_state()
        classifies = isinstance(self, Classifying)
        require((self._classes is not None) == classifies, "the classes do not fit the estimator")
        check_grove(self._trees, self._schema, self._cuts, self._classes, self.n_outputs_)
        require_within(self._max_features, "max_features_", 1, self._schema.n_columns)


class Classifying(Classifier, TreeModel):
    _classes: list[np.ndarray]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> Any:
        """The class labels, or a list of them for each output."""
        self._check_fitted()
        return self._one_or_all(self._classes)

    @property
    def n_classes_(self) -> Any:
        """The number of classes, or a list of them for each output."""
        self._check_fitted()
        return self._one_or_all([len(classes) for classes in self._classes])

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row; the first class on a tie."""
        table, size = self._read(X), max(_SHARES_AT_ONCE // self._trees.width, 1)
        if table.n_rows <= size:
            return self._decide(self._average_table(table, True))
        # Memory must not grow with rows times classes.
        parts = (table.take(slice(*span)) for span in blocks(table.n_rows, size))
        return np.concatenate([self._decide(self._average_table(part, True)) for part in parts])

    @shares_parameters(NEW_ROWS)
    def predict_proba(self, X: Any) -> Any:
        """The class probabilities of each row, or a list of them for each output."""
        return self._one_or_all(self._by_output(self._average(X)))

    @shares_parameters(NEW_ROWS)
    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return self._one_or_all(self._by_output(np.log(self._average(X))))

    def _read_targets(self, y: Any, n_rows: int) -> Targets:
        return class_targets(y, n_rows)

    def _decide(self, shares: np.ndarray) -> np.ndarray:
        if self.n_outputs_ == 1:
            return self._classes[0].take(shares.argmax(axis=1))
        labels = [
            classes.take(output.argmax(axis=1))
            for classes, output in zip(self._classes, self._by_output(shares), strict=True)
        ]
        return np.column_stack(labels)

    def _by_output(self, shares: np.ndarray) -> list[np.ndarray]:
        if self.n_outputs_ == 1:
            return [shares]
        return np.split(shares, np.cumsum([len(classes) for classes in self._classes[:-1]]), axis=1)

    @staticmethod
    def _one_or_all(outputs: list[Any]) -> Any:
        return outputs[0] if len(outputs) == 1 else outputs


class Regressing(Regressor, TreeModel):
    criterion: str

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The predicted value of each row, or one for each output."""
        return self._decide(self._average(X))

    def _read_targets(self, y: Any, n_rows: int) -> Targets:
        return number_targets(y, n_rows, self.criterion)

    def _decide(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0] if self.n_outputs_ == 1 else values
