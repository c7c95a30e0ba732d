"""Random forests that are grown on a Dask cluster."""

from copy import copy
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from dask import is_dask_collection
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils._param_validation import Interval

from bitgrove import ensemble
from bitgrove._docstrings import DASK_ROWS, NEW_ROWS, shares_parameters
from bitgrove._state import Stateful
from bitgrove._threads import check_n_jobs
from bitgrove.dask._growing import grow_forest
from bitgrove.dask._lazy import predict_lazily
from bitgrove.dask._partitions import find_client, read_partitions
from bitgrove.dask._scores import score_partitions
from bitgrove.dask._survey import take_survey
from bitgrove.dask._workers import explaining_deaths
from bitgrove.ensemble._forest import BaseForest
from bitgrove.tree._model import TreeModel
from bitgrove.tree._targets import warn_of_quantity

_OWN_PARAMETERS = """n_shares : int, default=None
    Deal the rows at random into this many shares, and grow each tree on one of them. With 1,
    the forest is the ordinary one. None takes the fewest that fit the workers' memory. With a
    number, one ``random_state`` gives the same forest on any cluster.
n_jobs : int, default=None
    The threads of one task. None grows trees with all of a worker's, and predicts with one."""


def _from_local(name: str) -> property:
    def get(self: "_Forest") -> Any:
        self._check_fitted()
        return getattr(self._local, name)

    return property(get, doc="As in the ordinary forest.")


class _Forest(MultiOutputMixin, Stateful):
    # The ordinary forest checks the others.
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_shares": [Interval(Integral, 1, None, closed="left"), None]
    }
    _fitted = ("_local", "n_shares_")
    _local_class: ClassVar[type[BaseForest]]
    _keep_parameters = TreeModel._keep_parameters

    _local: BaseForest
    n_shares_: int

    n_features_in_ = _from_local("n_features_in_")
    feature_names_in_ = _from_local("feature_names_in_")
    feature_importances_ = _from_local("feature_importances_")
    n_outputs_ = _from_local("n_outputs_")

    @shares_parameters(DASK_ROWS)
    @explaining_deaths()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest on the current client's workers."""
        self._validate_params()
        forest = self._local_class(**self._get_local_parameters())
        forest._check_parameters()
        check_n_jobs(forest.n_jobs)
        client = find_client(type(self).__name__)
        partitions = read_partitions(client, X, y, sample_weight)
        survey = take_survey(client, partitions, forest)
        if survey.classes is not None:
            warn_of_quantity(survey.classes, survey.n_rows)
        if self.n_shares is not None and self.n_shares > survey.n_rows:
            raise ValueError(
                f"n_shares={self.n_shares} is more than the {survey.n_rows} rows of X. Lower it."
            )
        n_shares = grow_forest(client, forest, partitions, survey, self.n_shares)
        self._set_fitted(_local=forest, n_shares_=int(n_shares))
        return self

    def to_local(self) -> Any:
        """The same trees as an ordinary forest, which needs neither a cluster nor Dask."""
        self._check_fitted()
        return copy(self._local).set_params(**self._get_local_parameters())

    @shares_parameters(DASK_ROWS)
    @explaining_deaths()
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """A classifier's accuracy or a regressor's R², computed now, on the workers."""
        model = self.to_local()
        if not is_dask_collection(X):
            return float(model.score(X, y, sample_weight))
        return score_partitions(find_client(type(self).__name__), model, X, y, sample_weight)

    def _get_local_parameters(self) -> dict[str, Any]:
        return {k: v for k, v in self.get_params(deep=False).items() if k != "n_shares"}

    def _predict(self, X: Any, dtype: Any) -> Any:
        if not is_dask_collection(X):
            return self.to_local().predict(X)
        outputs = None if self.n_outputs_ == 1 else range(self.n_outputs_)
        return predict_lazily(self.to_local(), "predict", X, dtype, outputs)


@shares_parameters(_OWN_PARAMETERS, ensemble.RandomForestClassifier)
class RandomForestClassifier(ClassifierMixin, _Forest):
    """A random forest over a Dask array or data frame, which no one worker need hold.

    It takes the parameters of `bitgrove.ensemble.RandomForestClassifier`, except ``oob_score``,
    ``warm_start`` and ``verbose``.

    Attributes
    ----------
    n_shares_ : int
        The number of shares that the rows were dealt into.
    classes_, n_classes_, n_outputs_, n_features_in_, feature_names_in_, feature_importances_
        As in scikit-learn.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> from sklearn.datasets import load_wine
    >>> from bitgrove.dask import RandomForestClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> X = da.from_array(X, chunks=(50, -1))
    >>> with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0"):
    ...     RandomForestClassifier(random_state=0).fit(X, y).predict(X)[:3].compute()
    array([0, 0, 0])
    """

    _local_class = ensemble.RandomForestClassifier
    score = _Forest.score  # The mixin's would gather the rows.

    classes_ = _from_local("classes_")
    n_classes_ = _from_local("n_classes_")

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        n_shares: int | None = None,
        criterion: str = "gini",
        max_features: float | str | None = "sqrt",
        class_weight: Any = None,
        voting: str = "soft",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        min_impurity: float = 0.0,
        ccp_alpha: float = 0.0,
        prune_cost: str = "impurity",
        bootstrap: bool = True,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        category_guard: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> Any:
        """The most probable class of each row, as a lazy collection that is cut as X is."""
        classes = [self.classes_] if self.n_outputs_ == 1 else self.classes_
        return self._predict(X, np.result_type(*classes))

    @shares_parameters(NEW_ROWS)
    def predict_proba(self, X: Any) -> Any:
        """The class probabilities of each row, lazily; or a list of them for each output."""
        return self._predict_by_class(X, "predict_proba")

    @shares_parameters(NEW_ROWS)
    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithms of `predict_proba`."""
        return self._predict_by_class(X, "predict_log_proba")

    def _predict_by_class(self, X: Any, method: str) -> Any:
        model = self.to_local()
        if not is_dask_collection(X):
            return getattr(model, method)(X)
        if self.n_outputs_ == 1:
            return predict_lazily(model, method, X, np.float64, self.classes_)
        return [
            predict_lazily(model, partial(_predict_output, method, output), X, np.float64, classes)
            for output, classes in enumerate(self.classes_)
        ]


def _predict_output(method: str, output: int, model: BaseForest, rows: Any) -> np.ndarray:
    return np.asarray(getattr(model, method)(rows)[output])


@shares_parameters(_OWN_PARAMETERS, ensemble.RandomForestRegressor)
class RandomForestRegressor(RegressorMixin, _Forest):
    """A random forest for numbers, over a Dask array or data frame.

    It takes the parameters of `bitgrove.ensemble.RandomForestRegressor`, except ``oob_score``,
    ``warm_start``, ``verbose`` and ``quantiles``. The attributes are
    those of `bitgrove.dask.RandomForestClassifier`.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> from sklearn.datasets import load_diabetes
    >>> from bitgrove.dask import RandomForestRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> X = da.from_array(X, chunks=(100, -1))
    >>> with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0"):
    ...     RandomForestRegressor(random_state=0).fit(X, y).score(X, y) > 0.9
    True
    """

    _local_class = ensemble.RandomForestRegressor
    score = _Forest.score  # The mixin's would gather the rows.

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        n_shares: int | None = None,
        criterion: str = "squared_error",
        max_features: float | str | None = 1.0,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        min_impurity: float = 0.0,
        ccp_alpha: float = 0.0,
        prune_cost: str = "impurity",
        bootstrap: bool = True,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        category_guard: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> Any:
        """The predicted value of each row, as a lazy collection that is cut as X is."""
        return self._predict(X, np.float64)
