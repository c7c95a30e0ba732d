"""Models whose centres are some of the items that they were fitted on, under any metric."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from bitgrove._checks import require, require_indices
from bitgrove._threads import Pool
from bitgrove.cluster._centres import CentreModel
from bitgrove.cluster._given_items import CentreColumns, as_given
from bitgrove.cluster._metric_estimator import MetricEstimator
from bitgrove.cluster._nearest import nearest_items
from bitgrove.distance._blocks import full_matrix, total_seconds
from bitgrove.distance._metric import Items, Metric


class ItemCentreModel(MetricEstimator, CentreModel):
    """A model whose ``fit`` stores the `_centre_state` of the rows that it chose."""

    _fitted: ClassVar[tuple[str, ...]] = ("_metric", "_centres", "_given_centres")
    _centres: Items
    _given_centres: np.ndarray | CentreColumns | None

    @staticmethod
    def _centre_state(X: Any, metric: Metric, items: Items, rows: np.ndarray) -> dict[str, Any]:
        given = as_given(X, metric, rows)
        return {"_metric": metric, "_centres": items.take(rows), "_given_centres": given}

    @property
    def cluster_centers_(self) -> Any:
        """The centres as they were given: rows, strings or series. None for "precomputed"."""
        self._check_fitted()
        given = self._given_centres
        return given.to_table(self._schema) if isinstance(given, CentreColumns) else given

    def _nearest(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        items = self._read_items(X)
        with Pool(self.n_jobs, total_seconds(self._metric, items, self._centres)) as pool:
            labels, distances = nearest_items(self._metric, items, self._centres, pool)
        require_reachable(self._metric, distances)
        return labels, distances

    def _distances(self, X: Any) -> np.ndarray:
        items = self._read_items(X)
        way_out = "Pass the rows in batches."
        return full_matrix(self._metric, items, self._centres, self.n_jobs, way_out)

    @property
    def _n_features_out(self) -> int:
        return len(self._centres)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def _check_state(self) -> None:
        super()._check_state()
        self._metric.check_items(self._centres)
        n_centres, given = len(self._centres), self._given_centres
        if isinstance(given, CentreColumns):
            given = next(iter(given.columns.values()))
        require(n_centres and (given is None or len(given) == n_centres), "centres are missing")
        require_indices(self.labels_, "labels_", n_centres, None)


def require_reachable(metric: Metric, distances: np.ndarray) -> None:
    """Refuse a row whose distance to every centre is infinite or undefined."""
    if len(distances) and not distances[row := distances.argmax()] < np.inf:
        raise ValueError(
            f"Under metric={metric.name!r}, row {row} has no finite distance to any centre. Drop "
            "such rows, fill in their missing values, or choose another metric."
        )
