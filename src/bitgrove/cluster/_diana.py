"""Divisive hierarchical clustering."""

from typing import Any, Self

import numpy as np

from bitgrove._core.hierarchy import dendrogram, splinters
from bitgrove._docstrings import ITEMS, NEW_ROWS, shares_parameters
from bitgrove._threads import checkpoint
from bitgrove.cluster._centres import warn_of_empty_clusters
from bitgrove.cluster._dendrogram import Links, safe_unit
from bitgrove.cluster._dissimilarities import Dissimilarities, dissimilarities, require_distances
from bitgrove.cluster._hierarchy_model import HierarchyModel, find_members

_WAY_OUT = "Cluster a sample and predict the rest, or use BisectingKMeans, which needs no matrix."


class DivisiveClustering(HierarchyModel):
    """DIANA: split the widest cluster again and again, and cut the hierarchy that results.

    The item that is farthest on average from the others starts a splinter group. Then, one at a
    time, the item that is nearer to that group than to the rest by the widest margin joins it.
    A split's height is the diameter of the cluster that was split.

    Parameters
    ----------
    n_clusters : int or None
        The number of clusters. It must be None if ``distance_threshold`` is given.
    metric : str or callable
        Any symmetric metric of ``pairwise_distances``. With "precomputed", X is a square matrix,
        whose upper triangle is read.
    metric_params : dict or None
        The metric's parameters.
    distance_threshold : float or None
        Clusters of this diameter, or wider, are split.
    n_jobs : int or None
        The number of threads; None uses every core. It does not change the result.

    Attributes
    ----------
    labels_, n_clusters_, n_leaves_, children_, distances_, linkage_matrix_
        As in `AgglomerativeClustering`, with the splits read from the last to the first.
    divisive_coefficient_ : float
        One minus the mean diameter of the last cluster that an item was in before it was alone,
        as a share of the whole diameter. Near 1, the clusters are tight and far apart.

    Examples
    --------
    >>> model = DivisiveClustering(2).fit([[0], [1], [5], [7]])
    >>> model.labels_, model.distances_
    (array([1, 1, 0, 0]), array([1., 2., 7.]))
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        distance_threshold: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.distance_threshold = distance_threshold
        self.n_jobs = n_jobs

    @shares_parameters(ITEMS)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster ``X``: whatever the metric measures."""
        metric, items = self._read_for_fit(X)
        matrix = _divide(dissimilarities(metric, items), self.n_jobs)
        tops = self._top_nodes(matrix)
        warn_of_empty_clusters(len(tops), self.n_clusters or 1)
        cut = dendrogram.label_leaves(matrix, tops)
        self._set_fitted(
            labels_=cut[0],
            n_clusters_=len(tops),
            linkage_matrix_=matrix,
            _metric=metric,
            _members=find_members(metric, items, "average", cut, np.ones(len(items))),
        )
        return self

    @property
    def divisive_coefficient_(self) -> float:
        """How much structure the hierarchy has, from 0 to 1. It is 0 if all items coincide."""
        heights, n_rows = self.distances_, self.n_leaves_
        if not heights.any():
            return 0.0
        n_alone = (self.children_ < n_rows).sum(axis=1)
        return float(1 - (heights / heights[-1] * n_alone).sum() / n_rows)

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The cluster whose items are nearest on average to each row, as splinter groups grow."""
        return self._predict(X)


def _divide(source: Dissimilarities, n_jobs: int | None) -> np.ndarray:
    """The linkage matrix. No split depends on another cluster's, so they are sorted afterwards."""
    square = source.square(n_jobs, _WAY_OUT)
    np.fill_diagonal(square, 0)
    require_distances(source, square, n_jobs)
    if (unit := max(safe_unit(square[0].max()), 1)) > 1:
        square /= unit
    parts, diameters = splinters.Splitter(square, checkpoint).split_all()
    return Links(parts[0, ::-1], parts[1, ::-1], diameters[::-1] * unit).to_matrix(len(source))
