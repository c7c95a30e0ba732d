"""The base of clusterers that take ``metric=`` and ``metric_params=``."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import Tags

from bitgrove._input import Schema, TableEstimator
from bitgrove.distance import _sparse  # noqa: F401  A stored model may name its metric.
from bitgrove.distance._given import PrecomputedMetric
from bitgrove.distance._gower import GowerMetric
from bitgrove.distance._metric import Items, Metric
from bitgrove.distance._vocabulary import ALIASES, resolve

_TAKE_GAPS = ("gower", "nan_euclidean")
_TAKE_SPARSE = (
    *("euclidean", "sqeuclidean", "manhattan", "minkowski", "cosine"),
    *("jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule"),
)
_NOT_NEGATIVE = ("precomputed", "chi2", "kl", "jensenshannon", "psi")


class MetricEstimator(ClusterMixin, TableEstimator):
    """A clusterer whose ``fit`` calls `_resolve`, and stores the metric it gives as ``_metric``.

    Columns, their names and the estimator's tags then follow from the metric.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "metric": [str, callable, Metric],
        "metric_params": [dict, None],
    }

    metric: Any
    metric_params: dict[str, Any] | None
    _metric: Metric

    def _resolve(self, X: Any, **params: Any) -> tuple[Metric, Items]:
        """Check the parameters, freeze the metric on ``X``, and read its items.

        ``params`` are those of the metric that the estimator has as its own, such as ``p``.
        """
        self._validate_params()
        return resolve(self.metric, params | (self.metric_params or {}), X)[:2]

    def _read_items(self, X: Any) -> Items:
        """Read new items in the terms of the fit."""
        self._check_fitted()
        schema = schema_of(self._metric)
        if schema and isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != schema.n_columns:
            self._read(X)  # Raises an error that names the estimator, and not its metric.
        return self._metric.read(X)

    @property
    def _schema(self) -> Schema:  # type: ignore[override]
        schema = schema_of(self._metric)
        if schema is None:
            raise AttributeError(f"The items of metric={self._metric.name!r} have no columns.")
        return schema

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        name = self.metric if isinstance(self.metric, str) else getattr(self.metric, "name", "")
        name = ALIASES.get(name, name)
        tags.input_tags.pairwise = name == "precomputed"
        tags.input_tags.positive_only = name in _NOT_NEGATIVE
        tags.input_tags.allow_nan = name in _TAKE_GAPS
        tags.input_tags.string = tags.input_tags.categorical = name == "gower"
        tags.input_tags.sparse = name in _TAKE_SPARSE
        return tags


def counted_rows(weights: np.ndarray | None, n_rows: int, n_clusters: int) -> np.ndarray:
    """The rows that have weight, if there is one for each cluster."""
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    if len(rows) < n_clusters:
        raise ValueError(
            f"Only {len(rows)} rows have a sample_weight above zero, but n_clusters={n_clusters}. "
            "Ask for fewer clusters."
        )
    return rows


def schema_of(metric: Metric) -> Schema | None:
    """The columns that a metric reads, or None for strings, series and other objects."""
    if isinstance(metric, PrecomputedMetric):
        return Schema(metric.n_targets)
    if isinstance(metric, GowerMetric):
        return metric.scales.schema
    return getattr(metric, "schema", None)
