"""CART: binary trees for classes and for numbers."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.metadata_routing import UNUSED

from bitgrove._checks import require
from bitgrove._docstrings import CHECK_INPUT, LABELLED_ROWS, NEW_ROWS, shares_parameters
from bitgrove._input import Table, make_table, read_table, read_weights
from bitgrove._limits import TREE_TABLE
from bitgrove._threads import Pool
from bitgrove.tree._base import CROSS_VALIDATION_STATE, BaseTree
from bitgrove.tree._class_weights import combine_weights
from bitgrove.tree._column_splits import split_each_column
from bitgrove.tree._cross_validation import Fold, cross_validate, make_folds, select_alpha
from bitgrove.tree._growing import grow_trees
from bitgrove.tree._impute import Fillers, fill, find_fillers, send_gaps_with_fillers
from bitgrove.tree._model import Classifying, Regressing
from bitgrove.tree._nodes import Nodes
from bitgrove.tree._parameter_docs import CLASSIFYING, GROWING, REGRESSING, TREE
from bitgrove.tree._plan import CLASS_CRITERIA, GROWTH_CONSTRAINTS, NUMBER_CRITERIA, Plan, make_plan
from bitgrove.tree._pruning import find_links, in_user_units
from bitgrove.tree._pruning_path import PruningPath
from bitgrove.tree._targets import Targets
from bitgrove.tree._wide import Cuts, prediction_source, settle_cuts


def _grow_with_folds(
    table: Table, targets: Targets, weights: np.ndarray, plan: Plan, seed: int, folds: list[Fold]
) -> tuple[list[Nodes], Cuts]:
    """The tree on all rows, then one for each fold. They share one ranking of the table."""

    def weigh(tree_seed: int) -> np.ndarray:
        if tree_seed == seed:
            return weights
        return weights * np.bincount(folds[tree_seed - seed - 1][0], minlength=len(weights))

    with Pool(1, 0) as pool:
        grown = grow_trees(table, targets, plan, range(seed, seed + len(folds) + 1), weigh, pool)
    return settle_cuts(grown, table, [], {}, plan.random_cuts)


class BaseDecisionTree(PruningPath, BaseTree):
    # ``check_input`` is no metadata for scikit-learn to route.
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **GROWTH_CONSTRAINTS,
        "splitter": [StrOptions({"best", "random"})],
        "missing_strategy": [StrOptions({"learn", "surrogate", "impute"})],
        "ccp_alpha": [*GROWTH_CONSTRAINTS["ccp_alpha"], StrOptions({"cv"})],
        "cv": [Interval(Integral, 2, None, closed="left"), HasMethods("split"), Iterable],
        "selection": [StrOptions({"min", "1se"})],
    }
    _fitted = (*BaseTree._fitted, *CROSS_VALIDATION_STATE, "_fillers")

    _fillers: Fillers
    _pruning_path: dict[str, np.ndarray]

    @shares_parameters(LABELLED_ROWS, CHECK_INPUT)
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree."""
        self._validate_params()
        if isinstance(self.cv, Iterator):
            raise TypeError(
                "cv is an iterator, which one fit would use up. Pass the folds as list(...)."
            )
        table = read_table(X, self.categorical_features, TREE_TABLE)
        targets = self._read_targets(y, table.n_rows)
        given = read_weights(sample_weight, table.n_rows)
        combined = combine_weights(given, getattr(self, "class_weight", None), targets)
        weights = np.ones(table.n_rows) if combined is None else combined
        plan = make_plan(self, table.schema, targets, in_forest=False)
        seed = self._seed(plan)
        folds = (
            make_folds(self.cv, X, targets, weights, seed, plan) if self.ccp_alpha == "cv" else []
        )
        state = self._common_state(table, targets, plan.max_features)
        if plan.missing_strategy == "impute":
            state["_fillers"] = find_fillers(
                table, np.ones(table.n_rows) if given is None else given
            )
            table = fill(table, state["_fillers"])
        (tree, *fold_trees), cuts = _grow_with_folds(table, targets, weights, plan, seed, folds)
        if folds:
            links = find_links(tree, targets.classes, plan.prune_cost)
            source = prediction_source(table, cuts)
            path = cross_validate(links, fold_trees, folds, source, targets, weights, plan)
            alpha = select_alpha(path, self.selection)
            path |= {k: in_user_units(v, tree) for k, v in path.items() if k != "leaves"}
            state |= {"_pruning_path": path, "ccp_alpha_": float(in_user_units(alpha, tree))}
            tree = links.prune(alpha)
        if plan.missing_strategy == "impute":
            send_gaps_with_fillers(tree, state["_fillers"], cuts)
        self._set_fitted(**state, _trees=[tree], _cuts=cuts)
        return self

    @property
    def pruning_path_(self) -> Any:
        """With ``ccp_alpha="cv"``: each subtree's alpha, leaves, error and standard error."""
        if "_pruning_path" not in vars(self):
            raise AttributeError('pruning_path_ exists only after a fit with ccp_alpha="cv".')
        return make_table({k: v.copy() for k, v in self._pruning_path.items()}, self._library)

    @property
    def imputed_values_(self) -> dict[str, Any]:
        """With ``missing_strategy="impute"``: what a gap counts as, by column name."""
        if "_fillers" not in vars(self):
            raise AttributeError(
                'imputed_values_ exists only after a fit with missing_strategy="impute".'
            )
        schema = self._schema
        return {schema.label(j): self._fillers.value(schema, j) for j in range(schema.n_columns)}

    def _split_candidates(
        self, table: Table, targets: Targets, weights: np.ndarray
    ) -> dict[int, tuple[Nodes, Cuts]]:
        """Each column's own best split of the rows that have weight, as a tree of one level."""
        plan = make_plan(self, table.schema, targets, in_forest=False)
        root_weight = self._trees[0].weights[0]
        if "_fillers" not in vars(self):
            return split_each_column(table, targets, weights, plan, root_weight)
        found = split_each_column(fill(table, self._fillers), targets, weights, plan, root_weight)
        for stump, cuts in found.values():
            send_gaps_with_fillers(stump, self._fillers, cuts)
        return found

    def _seed(self, plan: Plan) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        if self.random_state is None and not (plan.shuffle_columns or plan.random_cuts):
            return 0
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    @property
    def max_features_(self) -> int:
        """The number of columns that each node draws."""
        self._check_fitted()
        return self._max_features

    def _check_state(self) -> None:
        super()._check_state()
        if "_fillers" in vars(self):
            self._fillers.check_columns(self._schema)
        shapes = {column.shape for column in vars(self).get("_pruning_path", {}).values()}
        require(len(shapes) <= 1, "the pruning path's columns differ in shape")


@shares_parameters(CLASSIFYING, GROWING, TREE)
class DecisionTreeClassifier(Classifying, BaseDecisionTree):
    """A CART classification tree, which searches every threshold exactly.

    It takes tables as they are: strings are categories, and each split learns a side for
    missing values.

    Attributes
    ----------
    classes_, n_classes_, n_outputs_, n_features_in_, feature_names_in_, max_features_, \
feature_importances_, tree_
        As in scikit-learn.
    ccp_alpha_, pruning_path_
        With ``ccp_alpha="cv"``: the chosen alpha, and a table of every candidate's error.
    imputed_values_ : dict
        With ``missing_strategy="impute"``: what a gap in each column counts as.

    Examples
    --------
    >>> from bitgrove.tree import DecisionTreeClassifier
    >>> X = [["rain", 12], ["sun", 25], ["rain", None], ["sun", 21]]
    >>> tree = DecisionTreeClassifier().fit(X, ["stay", "go", "stay", "go"])
    >>> tree.predict([["sun", 18]]).tolist()
    ['go']
    """

    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseDecisionTree._parameter_constraints,
        "criterion": [StrOptions(set(CLASS_CRITERIA))],
        "class_weight": [dict, list, StrOptions({"balanced"}), None],
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        min_impurity: float = 0.0,
        missing_strategy: str = "learn",
        prune_cost: str = "impurity",
        cv: Any = 10,
        selection: str = "min",
        categorical_features: Any = None,
        category_guard: bool = True,
    ) -> None:
        self._keep_parameters(locals())

    @shares_parameters(NEW_ROWS, CHECK_INPUT)
    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """The most probable class of each row; the first class on a tie."""
        return super().predict(X)

    @shares_parameters(NEW_ROWS, CHECK_INPUT)
    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """The class probabilities of each row, or a list of them for each output."""
        return super().predict_proba(X)


@shares_parameters(REGRESSING, GROWING, TREE)
class DecisionTreeRegressor(Regressing, BaseDecisionTree):
    """A CART regression tree, which searches every threshold exactly.

    It takes tables as they are: strings are categories, and each split learns a side for
    missing values.

    Attributes
    ----------
    n_outputs_, n_features_in_, feature_names_in_, max_features_, feature_importances_, tree_
        As in scikit-learn.
    ccp_alpha_, pruning_path_
        With ``ccp_alpha="cv"``: the chosen alpha, and a table of every candidate's error.
    imputed_values_ : dict
        With ``missing_strategy="impute"``: what a gap in each column counts as.

    Examples
    --------
    >>> from bitgrove.tree import DecisionTreeRegressor
    >>> X = [["flat", 40], ["flat", 80], ["house", 80], ["house", 150]]
    >>> tree = DecisionTreeRegressor(max_depth=1).fit(X, [100, 140, 300, 340])
    >>> tree.predict([["house", 90]]).tolist()
    [320.0]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseDecisionTree._parameter_constraints,
        "criterion": [StrOptions(set(NUMBER_CRITERIA))],
    }

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        min_impurity: float = 0.0,
        missing_strategy: str = "learn",
        prune_cost: str = "impurity",
        cv: Any = 10,
        selection: str = "min",
        categorical_features: Any = None,
        category_guard: bool = True,
    ) -> None:
        self._keep_parameters(locals())

    @shares_parameters(NEW_ROWS, CHECK_INPUT)
    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """The predicted value of each row, or one for each output."""
        return super().predict(X)
