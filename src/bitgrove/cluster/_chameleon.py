"""The CHAMELEON estimator."""

import math
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval

from bitgrove._checks import INTEGERS, require, require_array, require_indices
from bitgrove._docstrings import ITEMS, NEW_ROWS, shares_parameters
from bitgrove._limits import REPEATS
from bitgrove._memory import require_memory
from bitgrove.cluster._centres import warn_of_empty_clusters
from bitgrove.cluster._dynamic_model import merge, partition
from bitgrove.cluster._item_centres import require_reachable
from bitgrove.cluster._leaders import follow_leaders
from bitgrove.cluster._metric_estimator import MetricEstimator
from bitgrove.cluster._neighbor_graph import Bisector, Graph
from bitgrove.cluster._sample import check_cluster_count
from bitgrove.distance._metric import Items, Metric
from bitgrove.distance._question import Lists, Question
from bitgrove.distance._search import find_nearest

# The lists, the graph, its largest parts and METIS's coarser graphs.
_BYTES_PER_NEIGHBOR = 200


class Chameleon(MetricEstimator):
    """Cut a graph of nearest neighbours into small parts, and merge those that are most alike.

    Two clusters are alike if the edges between them are as heavy in all (interconnectivity), and
    as heavy on average (closeness), as the edges that bisect each. It needs the "chameleon" extra.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters.
    n_neighbors : int, default=10
        How many neighbours each row is joined to.
    alpha : float, default=2.0
        The pair that merges has the largest relative interconnectivity times relative closeness
        to this power.
    part_size : int or float, default=0.025
        The most rows in a part: a count, or a share of the rows.
    noise_share : float, default=0.0
        This share of the rows, those farthest from their neighbours, is left out of the graph and
        labelled afterwards. It keeps noise from bridging clusters.
    n_init : int, default=4
        How many times each bisection is tried. The lightest cut is kept.
    metric : str or callable, default="euclidean"
        Any metric of ``nearest_neighbors``.
    metric_params : dict or None
        The metric's parameters.
    random_state : int, RandomState or None
        The source of the bisections.
    n_jobs : int, optional
        Threads that find neighbours; every core by default. The result does not depend on it.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster.
    part_labels_ : ndarray of shape (n_samples,)
        Each row's part before the merging, or -1 if it was left out of the graph.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import Chameleon
    >>> X = [[0], [1], [2], [3], [10], [11], [12]]
    >>> model = Chameleon(2, n_neighbors=2, random_state=0).fit(X)
    >>> model.labels_
    array([0, 0, 0, 0, 1, 1, 1])
    >>> model.predict([[4], [9]])
    array([0, 1])
    """

    _fitted = ("labels_", "part_labels_", "_metric", "_members", "_member_labels")
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **MetricEstimator._parameter_constraints,
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "part_size": [
            Interval(Integral, 1, None, closed="left"),
            Interval(Real, 0, 1, closed="right"),
        ],
        "noise_share": [Interval(Real, 0, 1, closed="left")],
        "n_init": [REPEATS],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }

    labels_: np.ndarray
    part_labels_: np.ndarray
    _members: Items
    _member_labels: np.ndarray

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        n_neighbors: int = 10,
        alpha: float = 2.0,
        part_size: float = 0.025,
        noise_share: float = 0.0,
        n_init: int = 4,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.part_size = part_size
        self.noise_share = noise_share
        self.n_init = n_init
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_state(self) -> None:
        super()._check_state()
        self._metric.check_items(self._members)
        count = len(self._members)
        require(count > 0, "there are no members")
        require_indices(self._member_labels, "the members' labels", count, count)
        require_array(self.labels_, "labels_", INTEGERS, None)
        require_array(self.part_labels_, "part_labels_", INTEGERS, len(self.labels_))

    @shares_parameters(ITEMS)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster ``X``: whatever the metric measures."""
        metric, items = self._resolve(X)
        check_cluster_count(self.n_clusters, len(items))
        seed = int(check_random_state(self.random_state).randint(1, 2**30))
        bisector = Bisector(seed, int(self.n_init))
        lists = self._neighbors(metric, items)
        originals = _first_copies(*lists)
        rows = np.flatnonzero(originals == np.arange(len(items)))
        if len(rows) < len(items):
            lists = self._neighbors(metric, items.take(rows))
        graph, kept = self._without_noise(Graph.of_neighbors(*lists), lists[0])
        rows = rows[kept]

        parts, labels = np.full((2, len(items)), -1)
        parts[rows] = partition(graph, self._largest_part(len(rows)), bisector)
        labels[rows] = merge(graph, parts[rows], self.n_clusters, self.alpha, bisector)
        warn_of_empty_clusters(labels.max() + 1, self.n_clusters)
        self._attach_islands(metric, items, labels)
        members, member_labels = items.take_targets(rows), labels[rows]
        labels = labels[originals]
        if len(left := np.flatnonzero(labels < 0)):
            labels[left] = member_labels[self._nearest(metric, items.take(left), members)[1]]
        self._set_fitted(
            labels_=labels,
            part_labels_=parts[originals],
            _metric=metric,
            _members=members,
            _member_labels=member_labels,
        )
        return self

    def _neighbors(self, metric: Metric, items: Items) -> Lists:
        question = Question(metric, items, items, skip_own=True)
        k = int(min(self.n_neighbors, len(items) - 1))
        n_bytes = len(items) * k * _BYTES_PER_NEIGHBOR
        require_memory(n_bytes, "The graph of neighbours", "Lower n_neighbors, or fit a sample.")
        if k == 0:
            return np.full((1, 1), np.inf), np.zeros((1, 1), np.int64)
        return find_nearest(question, k, self.n_jobs)

    def _without_noise(self, graph: Graph, distances: np.ndarray) -> tuple[Graph, np.ndarray]:
        """Drop the sparsest vertices, and specks that would each take the place of a cluster."""
        count = graph.n_vertices
        n_kept = max(count - int(self.noise_share * count), self.n_clusters)
        kept = np.arange(count)
        if n_kept < count:
            kept = np.sort(distances.mean(axis=1).argsort(kind="stable")[:n_kept])
            graph = graph.induced(kept)
        pieces = graph.components(np.zeros(len(kept), np.int64))
        least = self._largest_part(len(kept)) / 4  # As small as a bisection may leave a part.
        large = np.flatnonzero(np.bincount(pieces)[pieces] >= least)
        if max(len(kept) / 2, self.n_clusters) <= len(large) < len(kept):
            return graph.induced(large), kept[large]
        return graph, kept

    def _largest_part(self, n_rows: int) -> int:
        """A share leaves room for two neighbourhoods. There are always parts left to merge."""
        size = self.part_size
        if not isinstance(size, Integral):
            size = max(math.ceil(size * n_rows), 2 * self.n_neighbors)
        return int(max(min(size, n_rows // (2 * self.n_clusters)), 1))

    def _attach_islands(self, metric: Metric, items: Items, labels: np.ndarray) -> None:
        """Clusters beyond the largest ``n_clusters`` share no edge: each joins the nearest."""
        extra = np.flatnonzero(labels >= self.n_clusters)
        if len(extra):
            main = np.flatnonzero((labels >= 0) & (labels < self.n_clusters))
            distances, nearest = self._nearest(metric, items.take(extra), items.take(main))
            order = distances.argsort(kind="stable")
            closest = order[np.unique(labels[extra[order]], return_index=True)[1]]
            labels[extra] = labels[main[nearest[closest]]][labels[extra] - self.n_clusters]

    def _nearest(self, metric: Metric, items: Items, members: Items) -> Lists:
        distances, found = find_nearest(Question(metric, items, members), 1, self.n_jobs)
        return distances[:, 0], found[:, 0]

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The cluster of the nearest row that was in the graph."""
        items = self._read_items(X)
        distances, nearest = self._nearest(self._metric, items, self._members)
        require_reachable(self._metric, distances)
        return self._member_labels[nearest]


def _first_copies(distances: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """The first row at no distance from each. Copies would use up one another's neighbours."""
    rows = np.arange(len(neighbors))
    return follow_leaders(np.where(distances[:, 0] == 0, np.minimum(rows, neighbors[:, 0]), rows))
