"""Breiman's random forests."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import StrOptions

from bitgrove._docstrings import shares_parameters
from bitgrove.ensemble._forest import BaseForest
from bitgrove.ensemble._quantiles import Quantiles
from bitgrove.tree import DecisionTreeClassifier, DecisionTreeRegressor
from bitgrove.tree._model import Classifying, Regressing
from bitgrove.tree._parameter_docs import CLASSIFYING, FOREST, GROWING, REGRESSING
from bitgrove.tree._scores import accuracy, r_squared


@shares_parameters(CLASSIFYING, GROWING, FOREST)
class RandomForestClassifier(Classifying, BaseForest):
    """A random forest of exact CART trees, which averages their class probabilities.

    Parameters
    ----------
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
        How many columns to draw at each node, or what share of them. None tries all.
    class_weight : dict, list of dict, "balanced" or "balanced_subsample", default=None
        A weight for each class, in one dict an output, which multiplies ``sample_weight``.
        "balanced" makes every class weigh the same, and "balanced_subsample" does so within each
        tree's sample.
    voting : {"soft", "hard"}, default="soft"
        Average the trees' class probabilities, or give each tree one vote. Under "hard",
        ``predict_proba`` is the share of the votes.

    Attributes
    ----------
    estimators_, estimators_samples_, estimator_, classes_, n_classes_, n_outputs_, \
n_features_in_, feature_names_in_, feature_importances_, oob_score_, oob_decision_function_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from bitgrove.ensemble import RandomForestClassifier
    >>> forest = RandomForestClassifier(oob_score=True, random_state=0)
    >>> forest.fit(*load_wine(return_X_y=True)).oob_score_ > 0.95
    True
    """

    _tree_class = DecisionTreeClassifier
    _default_measure = staticmethod(accuracy)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseForest._parameter_constraints,
        "criterion": DecisionTreeClassifier._parameter_constraints["criterion"],
        "voting": [StrOptions({"soft", "hard"})],
        "class_weight": [dict, list, StrOptions({"balanced", "balanced_subsample"}), None],
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        min_impurity: float = 0.0,
        prune_cost: str = "impurity",
        categorical_features: Any = None,
        category_guard: bool = True,
        voting: str = "soft",
    ) -> None:
        self._keep_parameters(locals())

    def _out_of_bag_predictions(self, shares: np.ndarray) -> dict[str, np.ndarray]:
        if self.n_outputs_ == 1:
            return {"oob_decision_function_": shares}
        padded = np.zeros((len(shares), max(self.n_classes_), self.n_outputs_))
        for output, part in enumerate(self._by_output(shares)):
            padded[:, : part.shape[1], output] = part
        return {"oob_decision_function_": padded}


@shares_parameters(REGRESSING, GROWING, FOREST)
class RandomForestRegressor(Regressing, Quantiles):
    """A random forest of exact CART trees, which averages their predictions.

    Parameters
    ----------
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        How many columns to draw at each node, or what share of them.
    quantiles : bool, default=False
        Keep the targets in each leaf, which `predict_quantiles` needs.

    Attributes
    ----------
    estimators_, estimators_samples_, estimator_, n_outputs_, n_features_in_, \
feature_names_in_, feature_importances_, oob_score_, oob_prediction_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from bitgrove.ensemble import RandomForestRegressor
    >>> forest = RandomForestRegressor(oob_score=True, random_state=0)
    >>> forest.fit(*load_diabetes(return_X_y=True)).oob_score_ > 0.4
    True
    """

    _tree_class = DecisionTreeRegressor
    _default_measure = staticmethod(r_squared)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseForest._parameter_constraints,
        "criterion": DecisionTreeRegressor._parameter_constraints["criterion"],
        "quantiles": ["boolean"],
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        min_impurity: float = 0.0,
        prune_cost: str = "impurity",
        categorical_features: Any = None,
        category_guard: bool = True,
        quantiles: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _out_of_bag_predictions(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return {"oob_prediction_": self._decide(values)}
