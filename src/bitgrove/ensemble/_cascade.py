"""The cascade of the deep forest (Zhou and Feng, 2017)."""

from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from tqdm import tqdm

from bitgrove._checks import require
from bitgrove._docstrings import LABELLED_ROWS, NEW_ROWS, shares_parameters
from bitgrove._input import Schema, Table, TableEstimator, read_table, read_weights
from bitgrove._limits import REPEATS, TREE_TABLE
from bitgrove.ensemble._extra_trees import ExtraTreesClassifier
from bitgrove.ensemble._layer import FoldForest, Folds, widen, widen_schema
from bitgrove.ensemble._random_forest import RandomForestClassifier
from bitgrove.tree._class_weights import combine_weights
from bitgrove.tree._plan import Plan, make_plan
from bitgrove.tree._scores import Classifier
from bitgrove.tree._targets import Targets, class_targets

_TREE_PARAMETERS = ("criterion", "max_depth", "min_samples_leaf", "max_features")
_BORROWED = (*_TREE_PARAMETERS, "categorical_features", "n_jobs", "random_state", "verbose")


class CascadeForestClassifier(Classifier, MultiOutputMixin, TableEstimator):
    """Layers of forests. Each sees the table and the class probabilities of the layer before.

    A layer has random forests and completely random forests, whose nodes take one random cut of
    one random column. Every forest is cross-validated, so that the next layer learns from
    probabilities that were predicted out of sample. Those also score the layer. Layers are added
    until the score stops rising, and the mean of the best layer's forests is the prediction.

    Parameters
    ----------
    n_estimators : int, default=50
        The trees that a forest grows for each fold. It predicts with those of all folds.
    n_forests : int, default=2
        The forests of each of the two kinds in a layer.
    cv : int, default=3
        The number of folds. They are shuffled, stratified, and the same in every layer.
    max_layers : int, default=20
        The most layers to grow.
    n_iter_no_change : int, default=1
        Stop after this many layers in a row have not improved the score. They are dropped.
    tol : float, default=1e-3
        A layer improves the score if it beats the best one so far by more than this.
    criterion, max_features
        As in `RandomForestClassifier`, for the random forests.
    max_depth, min_samples_leaf, categorical_features
        As in `RandomForestClassifier`, for all forests.
    class_weight : dict, list of dict or "balanced", default=None
        A weight for each class, in one dict an output, which multiplies ``sample_weight``.
    n_jobs : int, default=None
        The number of threads. None uses every core that the process may use.
    random_state : int or RandomState, default=None
        One seed gives the same cascade at any ``n_jobs``.
    verbose : int, default=0
        Show the layers' progress and scores.

    Attributes
    ----------
    n_layers_ : int
        The layers that were kept.
    validation_scores_ : ndarray
        The weighted out-of-fold accuracy of each layer that was grown, averaged over outputs.
    classes_, n_outputs_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from bitgrove.ensemble import CascadeForestClassifier
    >>> cascade = CascadeForestClassifier(random_state=0).fit(*load_wine(return_X_y=True))
    >>> bool(cascade.validation_scores_[cascade.n_layers_ - 1] > 0.95)
    True
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **{name: RandomForestClassifier._parameter_constraints[name] for name in _BORROWED},
        **{name: [REPEATS] for name in ("n_estimators", "n_forests", "max_layers")},
        "cv": [Interval(Integral, 2, 100, closed="both")],
        "n_iter_no_change": [REPEATS],
        "tol": [Interval(Real, 0, None, closed="left")],
        "class_weight": [dict, list, StrOptions({"balanced"}), None],
    }
    _fitted = ("_layers", "_schema", "_classes", "n_layers_", "n_outputs_", "validation_scores_")
    _derived = ("_forests",)

    # The state of each forest in each layer, without the schema and the classes.
    _layers: list[list[dict[str, Any]]]
    _classes: list[np.ndarray]

    def __init__(
        self,
        n_estimators: int = 50,
        *,
        n_forests: int = 2,
        cv: int = 3,
        max_layers: int = 20,
        n_iter_no_change: int = 1,
        tol: float = 1e-3,
        criterion: str = "gini",
        max_features: float | str | None = "sqrt",
        max_depth: int | None = None,
        min_samples_leaf: float = 1,
        categorical_features: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_label = True
        return tags

    @shares_parameters(LABELLED_ROWS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the layers. For several labels or outputs, ``y`` has a column for each."""
        self._validate_params()
        table = read_table(X, self.categorical_features, TREE_TABLE)
        targets = class_targets(y, table.n_rows)
        weights = read_weights(sample_weight, table.n_rows)
        weights = combine_weights(weights, self.class_weight, targets, by_weight=True)
        weights = np.ones(table.n_rows) if weights is None else weights / weights.max()
        layers, scores, n_kept = [], [], 1
        grown = islice(self._grow_layers(table, targets, weights), self.max_layers)
        with tqdm(desc="layers") if self.verbose else nullcontext() as bar:
            for layer, score in grown:
                layers.append([forest.own_state() for forest in layer])
                scores.append(score)
                if bar is not None:
                    bar.set_postfix(accuracy=score, refresh=False)
                    bar.update()
                if score > scores[n_kept - 1] + self.tol:
                    n_kept = len(layers)
                if len(layers) - n_kept >= self.n_iter_no_change:
                    break
        self._set_fitted(
            _layers=layers[:n_kept],
            _schema=table.schema,
            _classes=targets.classes,
            n_layers_=n_kept,
            n_outputs_=targets.values.shape[1],
            validation_scores_=np.array(scores),
        )
        return self

    def _grow_layers(
        self, table: Table, targets: Targets, weights: np.ndarray
    ) -> Iterator[tuple[list[FoldForest], float]]:
        """Yield layer after layer, with its score."""
        random = check_random_state(self.random_state)
        folds = Folds.deal(targets, weights, self.cv, random)
        vectors: list[np.ndarray] = []
        while True:
            widened = widen(table, vectors)
            plans = self._plans(widened.schema, targets) * self.n_forests
            layer = [FoldForest(self.n_jobs) for _ in plans]
            vectors = [
                forest.grow(widened, targets, plan, folds, folds.seeds(self.n_estimators, random))
                for forest, plan in zip(layer, plans, strict=True)
            ]
            right = layer[0]._decide(np.mean(vectors, axis=0)) == targets.as_given()
            yield layer, np.average(right.reshape(table.n_rows, -1).mean(axis=1), weights=weights)

    def _plans(self, schema: Schema, targets: Targets) -> list[Plan]:
        """How to grow a random forest, and a completely random one."""
        shared = {name: getattr(self, name) for name in _TREE_PARAMETERS}
        models = (
            RandomForestClassifier(**shared),
            ExtraTreesClassifier(**shared).set_params(max_features=1),
        )
        return [make_plan(model, schema, targets, in_forest=True) for model in models]

    def _set_fitted(self, **state: Any) -> None:
        super()._set_fitted(**state)
        if state:
            self._forests = [list(map(FoldForest.of, layer)) for layer in self._whole_states()]

    def _whole_states(self) -> list[list[dict[str, Any]]]:
        """As `_layers`, with the schema and the classes."""
        n_added = len(self._layers[0]) * sum(map(len, self._classes))
        schemas = self._schema, widen_schema(self._schema, n_added)
        return [
            [own | {"_schema": schemas[depth > 0], "_classes": self._classes} for own in layer]
            for depth, layer in enumerate(self._layers)
        ]

    def _check_state(self) -> None:
        super()._check_state()
        sizes = set(map(len, self._layers))
        require(len(sizes) == 1 and 0 not in sizes, "a layer lacks forests")
        for layer in self._whole_states():
            for state in layer:
                FoldForest()._restore_fitted(state)

    @property
    def classes_(self) -> Any:
        """The class labels, or a list of them for each output."""
        self._check_fitted()
        return self._forests[0][0].classes_

    @property
    def n_classes_(self) -> Any:
        """The number of classes, or a list of them for each output."""
        self._check_fitted()
        return self._forests[0][0].n_classes_

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row, in each output; the first class on a tie."""
        shares = self._average(X)
        return self._forests[0][0]._decide(shares)

    @shares_parameters(NEW_ROWS)
    def predict_proba(self, X: Any) -> Any:
        """The class probabilities of each row, or a list of them for each output."""
        shares = self._average(X)
        forest = self._forests[0][0]
        return forest._one_or_all(forest._by_output(shares))

    @shares_parameters(NEW_ROWS)
    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithms of `predict_proba`."""
        shares = self._average(X)
        forest = self._forests[0][0]
        with np.errstate(divide="ignore"):
            return forest._one_or_all(forest._by_output(np.log(shares)))

    def _average(self, X: Any) -> np.ndarray:
        table = self._read(X)
        vectors: list[np.ndarray] = []
        for layer in self._forests:
            widened = widen(table, vectors)
            vectors = [forest.class_vectors(widened, self.n_jobs) for forest in layer]
        shares: np.ndarray = np.mean(vectors, axis=0)
        return shares
