"""What agglomerative and divisive clustering share: the cut, the attributes and prediction."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils._param_validation import Interval

from bitgrove._checks import require, require_array, require_indices
from bitgrove._core.hierarchy import dendrogram
from bitgrove._state import Record
from bitgrove._threads import Pool
from bitgrove.cluster._dendrogram import CENTRE_METHODS
from bitgrove.cluster._dissimilarities import in_double
from bitgrove.cluster._item_centres import require_reachable
from bitgrove.cluster._metric_estimator import MetricEstimator
from bitgrove.cluster._sample import check_cluster_count
from bitgrove.distance._blocks import total_seconds, walk_blocks
from bitgrove.distance._metric import DenseRows, Items, Metric
from bitgrove.distance._sparse import SparseMetric

_REDUCTIONS: dict[str, np.ufunc] = {"single": np.minimum, "complete": np.maximum}

# Each row's cluster, and how many merges lie between the row and the top of it.
Cut = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class ClusterMembers(Record):
    """What stands for each cluster when its linkage distance to a new item is found.

    Cluster i has the `items` from ``starts[i]`` on: its rows, or its centre. The distance to each
    is multiplied by its factor, and the cluster's is their least, their greatest or their sum.
    """

    method: str
    items: Items
    starts: np.ndarray
    factors: np.ndarray

    def check(self) -> None:
        require_array(self.factors, "factors", np.float64, len(self.items))
        require_indices(self.starts, "starts", len(self.items), None)
        require(len(self.starts), "there are no clusters")

    def nearest(self, metric: Metric, items: Items, n_jobs: int | None) -> np.ndarray:
        """The cluster that each item would merge with. The first wins a tie."""
        labels, least = np.empty(len(items), np.intp), np.empty(len(items))
        reduction = _REDUCTIONS.get(self.method, np.add)

        def choose(start: int, _: int, block: np.ndarray) -> None:
            if reduction is np.add:
                block *= self.factors
            distances = reduction.reduceat(block, self.starts, axis=1)
            labels[start : start + len(block)] = distances.argmin(axis=1)
            least[start : start + len(block)] = distances.min(axis=1)

        with Pool(n_jobs, total_seconds(metric, items, self.items)) as pool:
            walk_blocks(metric, items, self.items, choose, pool, whole_rows=True)
        require_reachable(metric, least)
        return labels


def find_members(
    metric: Metric, items: Any, method: str, cut: Cut, weights: np.ndarray, X: Any = None
) -> ClusterMembers:
    """``X`` has the items' values if they are sparse and the method needs centres."""
    labels, depths = cut
    counts, sizes = np.bincount(labels), np.bincount(labels, weights)
    rows, starts = labels.argsort(kind="stable"), counts.cumsum() - counts
    halving = method in ("weighted", "median")
    shares = np.ldexp(1.0, -depths) if halving else weights / sizes[labels]
    if method not in CENTRE_METHODS:
        return ClusterMembers(method, items.take_targets(rows), starts, shares[rows])
    averaging = sparse.csr_array((shares[rows], rows, np.append(starts, [len(rows)])))
    centres: Items
    if isinstance(metric, SparseMetric):
        centres = metric.read(averaging @ X)
    else:
        origins = items.values[rows[starts]]
        centres = DenseRows(origins + averaging @ (items.values - origins[labels]))
    factors = np.sqrt(sizes / (sizes + 1)) if method == "ward" else np.ones(len(sizes))
    return ClusterMembers(method, centres, np.arange(len(sizes)), factors)


class HierarchyModel(MetricEstimator):
    """A clusterer that builds a linkage matrix and cuts it."""

    _fitted: ClassVar[tuple[str, ...]] = (
        "labels_",
        "n_clusters_",
        "linkage_matrix_",
        "_metric",
        "_members",
    )
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **MetricEstimator._parameter_constraints,
        "n_clusters": [Interval(Integral, 1, None, closed="left"), None],
        "distance_threshold": [Interval(Real, 0, None, closed="both"), None],
        "n_jobs": [Integral, None],
    }

    n_clusters: int | None
    distance_threshold: float | None
    n_jobs: int | None
    labels_: np.ndarray
    n_clusters_: int
    linkage_matrix_: np.ndarray
    _members: ClusterMembers | None

    @property
    def children_(self) -> np.ndarray:
        """The two nodes that each merge joins."""
        self._check_fitted()
        return self.linkage_matrix_[:, :2].astype(np.intp)

    @property
    def distances_(self) -> np.ndarray:
        """The height of each merge."""
        self._check_fitted()
        return self.linkage_matrix_[:, 2]

    @property
    def n_leaves_(self) -> int:
        """The number of items seen in fit."""
        self._check_fitted()
        return len(self.labels_)

    def _check_state(self) -> None:
        super()._check_state()
        require_indices(self.labels_, "labels_", self.n_clusters_, None)
        n_merges, _ = require_array(self.linkage_matrix_, "linkage_matrix_", np.float64, None, 4)
        require(n_merges < len(self.labels_), "linkage_matrix_ has too many merges")
        if self._members is not None:
            self._metric.check_items(self._members.items)
            require(len(self._members.starts) == self.n_clusters_, "n_clusters_ is wrong")

    def _read_for_fit(self, X: Any) -> tuple[Metric, Items]:
        metric, items = in_double(*self._resolve(X), X)
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError(
                "Exactly one of n_clusters and distance_threshold has to be set, but they are "
                f"{self.n_clusters} and {self.distance_threshold}. Set the other to None."
            )
        check_cluster_count(self.n_clusters or 1, len(items))
        return metric, items

    def _top_nodes(self, matrix: np.ndarray) -> np.ndarray:
        """The node of each cluster that the parameters ask for."""
        if self.n_clusters is not None:
            # The first merges at height 0 join equal items, which a cut would part by chance.
            n_distinct = len(np.trim_zeros(matrix[:, 2], "f")) + 1
            return dendrogram.top_nodes(matrix, min(self.n_clusters, n_distinct))
        n_undone = np.count_nonzero(matrix[:, 2] >= self.distance_threshold)
        return dendrogram.top_nodes(matrix, int(n_undone) + 1)

    def _predict(self, X: Any) -> np.ndarray:
        items = self._read_items(X)
        if self._members is None:
            raise ValueError("This model was fitted with settings that cannot predict: fit again.")
        return self._members.nearest(self._metric, items, self.n_jobs)
