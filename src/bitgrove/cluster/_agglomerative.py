"""Agglomerative clustering as an estimator."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils._param_validation import HasMethods, StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_memory

from bitgrove._core.hierarchy import dendrogram
from bitgrove._docstrings import ITEMS, NEW_ROWS, shares_parameters
from bitgrove._input import read_weights
from bitgrove._threads import Pool
from bitgrove.cluster._centres import warn_of_empty_clusters
from bitgrove.cluster._connectivity import link_within_graph, read_graph
from bitgrove.cluster._dendrogram import CENTRE_METHODS, METHODS, Links, links_in_order
from bitgrove.cluster._dissimilarities import Dissimilarities, dissimilarities
from bitgrove.cluster._hierarchy_model import HierarchyModel, find_members
from bitgrove.cluster._item_centres import require_reachable
from bitgrove.cluster._linkage import build_hierarchy, require_suitable
from bitgrove.cluster._metric_estimator import counted_rows
from bitgrove.cluster._nearest import nearest_items
from bitgrove.distance._blocks import total_seconds
from bitgrove.distance._metric import Items, Metric

# Of the greatest weight. Lesser ones are raised to it, so that products of two cannot vanish.
_LEAST_SHARE = 1e-100


class AgglomerativeClustering(HierarchyModel):
    """Merge the two closest clusters again and again, and cut the hierarchy that results.

    Parameters
    ----------
    n_clusters : int or None
        The number of clusters. It must be None if ``distance_threshold`` is given.
    metric : str or callable
        Any symmetric metric of ``pairwise_distances``. A function takes two items. With
        "precomputed", X is a square matrix, whose upper triangle is read.
    metric_params : dict or None
        The metric's parameters.
    memory : str, joblib.Memory or None
        Where to cache the hierarchy, so that another cut of the same data is quick.
    connectivity : array, sparse matrix, callable or None
        Clusters may merge only if a non-zero entry joins a row of each. A callable makes the
        matrix from X.
    compute_full_tree : "auto" or bool
        With ``connectivity``, whether to keep the merges above the cut. "auto" keeps them for
        fewer than ``max(100, 0.02 * n_samples)`` clusters.
    linkage : {"ward", "single", "complete", "average", "weighted", "centroid", "median"}
        How far apart two clusters are. Ward, centroid and median need Euclidean distances.
    distance_threshold : float or None
        Clusters this far apart, or farther, are not merged.
    compute_distances : bool
        A hint with no effect, as ``distances_`` is always there.
    n_jobs : int or None
        The number of threads; None uses every core. It does not change the result.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster.
    n_clusters_, n_leaves_, n_connected_components_ : int
        The numbers of clusters, of rows, and of components in ``connectivity``.
    children_ : ndarray of shape (n_samples - 1, 2)
        Merge i joins these into node ``n_samples + i``. Lower nodes are rows.
    distances_ : ndarray of shape (n_samples - 1,)
        The height of each merge.
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        The hierarchy as `linkage` gives it.

    Examples
    --------
    >>> model = AgglomerativeClustering(2).fit([[0], [1], [5], [7]])
    >>> model.labels_
    array([1, 1, 0, 0])
    >>> model.predict([[2], [9]])
    array([1, 0])
    """

    _fitted = (*HierarchyModel._fitted, "n_connected_components_")
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **HierarchyModel._parameter_constraints,
        "memory": [str, HasMethods("cache"), None],
        "connectivity": ["array-like", "sparse matrix", callable, None],
        "compute_full_tree": [StrOptions({"auto"}), "boolean"],
        "linkage": [StrOptions(set(METHODS))],
        "compute_distances": ["boolean"],
    }

    n_connected_components_: int

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: str | bool = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances
        self.n_jobs = n_jobs

    @shares_parameters(ITEMS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster ``X``: whatever the metric measures.

        A row counts as ``sample_weight`` copies, which matters to ward, average and centroid
        linkage. A row of weight 0 has no say, and joins the nearest row that has, at height 0.
        """
        metric, all_items = self._read_for_fit(X)
        require_suitable(metric, self.linkage)
        weights = read_weights(sample_weight, len(all_items))
        rows = counted_rows(weights, len(all_items), self.n_clusters or 1)
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        items = all_items if len(rows) == len(all_items) else all_items.take(rows)
        whole = self._keeps_whole_tree(len(items))
        graph = self._graph_among(rows, X, len(all_items))
        matrix, n_components = self._link(dissimilarities(metric, items), weights, graph)
        tops = self._top_nodes(matrix)
        warn_of_empty_clusters(len(tops), self.n_clusters or 1)
        cut = dendrogram.label_leaves(matrix, tops if whole else np.sort(tops))
        members, labels = None, cut[0]
        if self._has_rule():
            values = sparse.csr_array(X)[rows] if sparse.issparse(X) else None
            members = find_members(metric, items, self.linkage, cut, weights, values)
        if items is not all_items:
            hosts = _find_hosts(metric, all_items, rows, self.n_jobs)
            matrix, labels = _add_weightless(matrix, rows, hosts), labels[hosts]
        self._set_fitted(
            labels_=labels,
            n_clusters_=len(tops),
            linkage_matrix_=matrix if whole else matrix[: len(labels) - len(tops)],
            n_connected_components_=n_components,
            _metric=metric,
            _members=members,
        )
        return self

    @shares_parameters(ITEMS)
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and give ``labels_``."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def _graph_among(self, rows: np.ndarray, X: Any, n_rows: int) -> sparse.csr_array | None:
        if self.connectivity is None:
            return None
        given = self.connectivity(X) if callable(self.connectivity) else self.connectivity
        graph = read_graph(given, n_rows)
        return graph if len(rows) == n_rows else graph[rows][:, rows]

    def _link(
        self, source: Dissimilarities, weights: np.ndarray, graph: sparse.csr_array | None
    ) -> tuple[np.ndarray, int]:
        """The linkage matrix, and the number of components."""
        half_exponent = math.frexp(weights.max())[1] // 2
        weights = np.maximum(np.ldexp(weights, -2 * half_exponent), _LEAST_SHARE)
        if graph is None:
            matrix = self._cached(build_hierarchy)(source, self.linkage, self.n_jobs, weights)
            n_components = 1
        else:
            link = self._cached(link_within_graph)
            matrix, n_components = link(source, self.linkage, weights, graph, self.n_jobs)
        if self.linkage == "ward":
            matrix[:, 2] *= 2.0**half_exponent
        return matrix, n_components

    def _cached(self, function: Any) -> Any:
        return function if self.memory is None else check_memory(self.memory).cache(function)

    def _keeps_whole_tree(self, n_rows: int) -> bool:
        if self.n_clusters is None and not self.compute_full_tree:
            raise ValueError("compute_full_tree must be True if distance_threshold is set.")
        if self.connectivity is None or self.n_clusters is None:
            return True
        if self.compute_full_tree == "auto":
            return self.n_clusters < max(100, 0.02 * n_rows)
        return bool(self.compute_full_tree)

    def _has_rule(self) -> bool:
        """A new row has no place in the graph, and given distances have no centres."""
        given = getattr(self.metric, "name", self.metric) == "precomputed"
        return self.connectivity is None and not (given and self.linkage in CENTRE_METHODS)

    @available_if(_has_rule)
    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The cluster that each row would merge with: the nearest by the model's linkage.

        A row of the fit may get another label than in ``labels_``, as merges are never undone.
        There is no such method with ``connectivity``, or for ward, centroid and median linkage
        on precomputed distances.
        """
        return self._predict(X)


def _find_hosts(metric: Metric, items: Items, rows: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """For each item, the place in ``rows`` of itself, or else of the nearest."""
    hosts, others = np.empty(len(items), np.intp), np.delete(np.arange(len(items)), rows)
    hosts[rows] = np.arange(len(rows))
    guests, counted = items.take(others), items.take(rows)
    with Pool(n_jobs, total_seconds(metric, guests, counted)) as pool:
        hosts[others], distances = nearest_items(metric, guests, counted, pool)
    require_reachable(metric, np.bincount(others, distances))
    return hosts


def _add_weightless(matrix: np.ndarray, rows: np.ndarray, hosts: np.ndarray) -> np.ndarray:
    """Widen the hierarchy of some rows to all, by first joining each to its host."""
    firsts, seconds, heights = links_in_order(matrix)
    joining = Links(np.arange(len(hosts)), rows[hosts], np.zeros(len(hosts)))
    links = Links.concatenate([joining, Links(rows[firsts], rows[seconds], heights)])
    return links.to_matrix(len(hosts), lowest_first=False)
