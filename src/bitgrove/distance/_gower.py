"""Gower's distance between the rows of mixed tables."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from bitgrove._checks import require, require_array, require_type
from bitgrove._core.mixed import gower as kernel
from bitgrove._core.mixed.panels import to_panels
from bitgrove._docstrings import MIXED_ROWS, NEW_ROWS, shares_parameters
from bitgrove._input import TableEstimator, read_like
from bitgrove._lazy import cached_property
from bitgrove._threads import check_n_jobs
from bitgrove.distance._blocks import full_matrix
from bitgrove.distance._gower_scales import OWNER, GowerScales, learn_scales, refuse_sparse
from bitgrove.distance._metric import Items, Metric, Resolved, Targets, check_parameters

_WAY_OUT = "Pass the rows in batches, or give the fitted metric_ to nearest_neighbors."


@dataclass(frozen=True, eq=False)
class GowerRows(Items):
    """Rows as `GowerScales.scale` gives them."""

    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.values.take(rows, axis=0))

    @cached_property
    def n_complete(self) -> int:
        """How many leading columns have no gap."""
        has_gaps = np.isnan(self.values).any(axis=0)
        return int(has_gaps.argmax()) if has_gaps.any() else len(has_gaps)


class _GowerTargets:
    def __init__(self, scales: GowerScales, items: GowerRows) -> None:
        self.scales = scales
        self.count = len(items)
        self.n_complete = min(items.n_complete, scales.n_symmetric)
        self.panels = to_panels(items.values, kernel.PANEL_WIDTH)

    def __len__(self) -> int:
        return self.count

    def fill(
        self, items: GowerRows, start: int, stop: int, out: np.ndarray, first_target: int = 0
    ) -> None:
        kernel.fill(
            items.values[start:stop],
            self.panels[first_target // kernel.PANEL_WIDTH :],
            out,
            self.scales.weights,
            min(self.n_complete, items.n_complete),
            self.scales.n_symmetric,
        )


@dataclass(frozen=True, eq=False)
class GowerMetric(Metric):
    """Gower's distance with frozen scales. Gaps can break the triangle inequality."""

    scales: GowerScales

    name = "gower"

    def read(self, X: Any, argument: str = "X") -> GowerRows:
        refuse_sparse(X, argument)
        table = read_like(X, self.scales.schema, OWNER, argument=argument)
        return GowerRows(self.scales.scale(table))

    def targets(self, items: GowerRows) -> Targets:
        return _GowerTargets(self.scales, items)

    def paired(self, a: GowerRows, b: GowerRows) -> np.ndarray:
        out = np.empty(len(a))
        kernel.paired(a.values, b.values, out, self.scales.weights, self.scales.n_symmetric)
        return out

    def seconds_per_pair(self, a: GowerRows, b: GowerRows) -> float:
        return 6e-10 + a.values.shape[1] * 1.2e-10

    def check_items(self, items: Any) -> None:
        require_type(items, "the items", GowerRows)
        require_array(items.values, "the rows", np.float64, None, len(self.scales.order))


def build(name: str, params: dict[str, Any], X: Any, Y: Any) -> Resolved:
    """Ranges and categories are those of X and Y together."""
    check_parameters(name, params, "weights", "categorical_features", "asymmetric_features")
    scales, tables = learn_scales(X, Y, **params)
    items = [GowerRows(scales.scale(table)) for table in tables]
    return GowerMetric(scales), items[0], items[-1]


class Gower(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TableEstimator):
    """Gower's distance, with the ranges and categories of one table frozen for new rows.

    The distance is a weighted mean, over the columns that both rows have, of a difference between
    0 and 1. Numbers and times differ by their share of the column's range, and ordered categories
    by that of their positions. Other categories and booleans differ by 0 or 1.

    Parameters
    ----------
    weights : sequence or dict, optional
        A weight for each column, or a dict from names or positions to weights. The default is 1.
    categorical_features : list of names or positions, or boolean mask, optional
        Columns to treat as categories, besides those of strings and of categorical types.
    asymmetric_features : list of names or positions, or boolean mask, optional
        Binary columns, such as symptoms, that do not count where both rows are False or 0.
    n_jobs : int, optional
        The number of threads. None uses every core.

    Attributes
    ----------
    metric_ : object
        The frozen distance. Pass it as ``metric=`` to any function or estimator of bitgrove.
    ranges_ : ndarray of shape (n_features,)
        Each column's range: in its own unit for times, and in positions for ordered categories.
        NaN for nominal and binary columns, and for those without values or weight.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Notes
    -----
    A column adds at most 1, also for values outside its frozen range. Rows that have no column in
    common are 1 apart, unless both are blank. A category not seen in `fit` is treated as missing,
    with a warning.

    Examples
    --------
    >>> from bitgrove.distance import Gower
    >>> gower = Gower().fit({"age": [20, 30, 60], "city": ["北京", "上海", "北京"]})
    >>> gower.transform([{"age": 40, "city": "北京"}, {"age": None, "city": "上海"}])
    array([[0.25 , 0.625, 0.25 ],
           [1.   , 0.   , 1.   ]])
    """

    _fitted = ("metric_", "_schema", "_rows")
    metric_: GowerMetric
    _rows: GowerRows

    def __init__(
        self,
        *,
        weights: Any = None,
        categorical_features: Any = None,
        asymmetric_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.weights = weights
        self.categorical_features = categorical_features
        self.asymmetric_features = asymmetric_features
        self.n_jobs = n_jobs

    @shares_parameters(MIXED_ROWS)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Freeze the ranges and categories of X, and keep its rows."""
        check_n_jobs(self.n_jobs)
        scales, (table,) = learn_scales(
            X, None, self.weights, self.categorical_features, self.asymmetric_features
        )
        rows = GowerRows(scales.scale(table))
        self._set_fitted(metric_=GowerMetric(scales), _schema=scales.schema, _rows=rows)
        return self

    @shares_parameters(NEW_ROWS)
    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row of X to each fitted row, as ``"precomputed"`` takes it."""
        self._check_fitted()
        return full_matrix(self.metric_, self.metric_.read(X), self._rows, self.n_jobs, _WAY_OUT)

    @shares_parameters(NEW_ROWS)
    def pairwise(self, X: Any, Y: Any = None) -> np.ndarray:
        """The distance from each row of X to each row of Y, or of X if there is no Y.

        Parameters
        ----------
        Y : table, optional
            Rows of the same kind. By default X.
        """
        self._check_fitted()
        return full_matrix(*self.metric_.with_items(X, Y), self.n_jobs, _WAY_OUT)

    @property
    def ranges_(self) -> np.ndarray:
        """Each column's range, or NaN if it has none."""
        self._check_fitted()
        return self.metric_.scales.ranges()

    @property
    def _n_features_out(self) -> int:
        return len(self._rows)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _check_state(self) -> None:
        super()._check_state()
        self.metric_.check_items(self._rows)
        fits = self._schema.n_columns == self.metric_.scales.schema.n_columns
        require(fits and len(self._rows), "the rows do not fit the columns")
