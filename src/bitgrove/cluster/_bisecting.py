"""Bisecting K-means: one cluster after another is split in two."""

import heapq
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils._param_validation import StrOptions

from bitgrove._checks import FLOATS, require, require_array, require_within
from bitgrove._docstrings import NEW_ROWS, NUMERIC_ROWS, shares_parameters
from bitgrove._limits import REPEATS
from bitgrove._threads import Pool
from bitgrove.cluster._centres import NumericCentreModel, warn_of_empty_clusters
from bitgrove.cluster._halving import Cluster, Halving
from bitgrove.cluster._lloyd import lloyd
from bitgrove.cluster._starts import CONSTRAINTS, NAMED_STARTS, SPEED_HINTS, fitting


class _Leaf(NamedTuple):
    """Leaves sort by when they are to be split, and on a tie from left to right."""

    priority: float
    cluster: Cluster
    place: int  # Its place among all halves, two for each split.


class BisectingKMeans(NumericCentreModel):
    """K-means from the top down: split a cluster in two, until there are enough.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : {"random", "k-means++", "k-means||", "canopy"} or callable, default="random"
        The two first centres of each split, as in `KMeans`.
    n_init : int, default=1
        The number of runs for each split, of which that with the least inertia is kept.
    random_state : int, RandomState or None
        The source of the first centres.
    max_iter : int, default=300
        The most iterations in one run.
    verbose : bool or int, default=0
        Show a progress bar.
    tol : float, default=1e-4
        A run stops when the centres' squared moves add up to no more than this share of the mean
        variance of the columns, within the cluster that is split.
    copy_x : bool, default=True
        A speed hint of scikit-learn's. ``X`` is never changed.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        A speed hint of scikit-learn's. Both give Lloyd's result.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default="biggest_inertia"
        Split the cluster with the largest sum of squared distances, or with the most weight.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The leaves of the tree of splits, from left to right.
    labels_ : ndarray of shape (n_samples,)
        The leaf that each row reaches, which need not have the nearest centre.
    inertia_ : float
        The weighted sum of squared distances from the rows to the centres of their leaves.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import BisectingKMeans
    >>> model = BisectingKMeans(3, random_state=0).fit([[0], [1], [10], [11], [50], [51]])
    >>> sorted(model.cluster_centers_.ravel().tolist())
    [0.5, 10.5, 50.5]
    """

    _fitted = (
        *("cluster_centers_", "labels_", "inertia_"),
        *("_schema", "_exponent", "_halves", "_children"),
    )
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CONSTRAINTS,
        **SPEED_HINTS,
        "init": [NAMED_STARTS, callable],
        "n_init": [REPEATS],
        "bisecting_strategy": [StrOptions({"biggest_inertia", "largest_cluster"})],
    }

    inertia_: float
    _halves: np.ndarray  # Two centres for each split.
    _children: np.ndarray  # For each half, the later split that divides it, or ``~label``.

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "random",
        n_init: int = 1,
        random_state: Any = None,
        max_iter: int = 300,
        verbose: int = 0,
        tol: float = 1e-4,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        bisecting_strategy: str = "biggest_inertia",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.max_iter = max_iter
        self.verbose = verbose
        self.tol = tol
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.bisecting_strategy = bisecting_strategy
        self.n_jobs = n_jobs

    @shares_parameters(NUMERIC_ROWS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters of ``X``: numeric rows without missing values."""
        with fitting(self, X, sample_weight) as fit:
            halving, sample = Halving(fit, self.max_iter, self.tol), fit.sample
            leaves, halves, children = self._grow(halving)
            clusters = [leaf.cluster for leaf in leaves]
            if not halves:
                one = lloyd(sample, sample.points.take([0]), None, 1, 0, fit.pool)
                clusters = [halving.root._replace(centre=one.centres[0], inertia=one.inertia)]
        warn_of_empty_clusters(len(leaves), self.n_clusters)
        labels = np.empty(sample.points.n_rows, np.int32)
        for label, leaf in enumerate(leaves):
            labels[halving.order[leaf.cluster.start : leaf.cluster.stop]] = label
            if halves:
                children[leaf.place] = ~label
        centres = np.array([cluster.centre for cluster in clusters])
        self._set_fitted(
            **fit.state(centres[np.arange(self.n_clusters).clip(max=len(leaves) - 1)]),
            labels_=labels,
            inertia_=sample.inertia(sum(cluster.inertia for cluster in clusters)),
            _halves=fit.restore(np.array(halves).reshape(-1, centres.shape[1])),
            _children=np.array(children, np.int32),
        )
        return self

    def _grow(self, halving: Halving) -> tuple[list[_Leaf], list[np.ndarray], list[int]]:
        """The leaves from left to right, and for each half its centre and the split below it."""
        by_inertia = self.bisecting_strategy == "biggest_inertia"
        waiting = [_Leaf(0, halving.root, -1)]
        whole: list[_Leaf] = []
        halves: list[np.ndarray] = []
        children: list[int] = []
        while waiting and len(waiting) + len(whole) < self.n_clusters:
            leaf = heapq.heappop(waiting)
            if not (parts := halving.bisect(leaf.cluster)):
                whole.append(leaf)
            elif halves:
                children[leaf.place] = len(halves) // 2
            for part in parts:
                priority = -part.inertia if by_inertia else -part.weight
                heapq.heappush(waiting, _Leaf(priority, part, len(halves)))
                halves.append(part.centre)
                children.append(0)
        return sorted(waiting + whole, key=lambda leaf: leaf.cluster.start), halves, children

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The leaf that each row reaches, by taking the nearer half at each split."""
        self._check_fitted()
        if not len(self._children):
            return np.zeros(self._align(X)[0].n_rows, np.int32)
        points, halves = self._align(X, self._halves)
        children = self._children.reshape(-1, 2)
        labels = np.empty(points.n_rows, np.int32)
        task = partial(points.kernel("cluster.descent").descend, points, halves, children, labels)
        seconds = points.n_rows * points.seconds_per_row(2) * len(halves).bit_length()
        with Pool(self.n_jobs, seconds) as pool:
            pool.map_ranges(task, points.n_rows, seconds)
        return labels

    def _check_state(self) -> None:
        super()._check_state()
        n_halves, _ = require_array(
            self._halves, "the halves", FLOATS, None, self._schema.n_columns
        )
        require_array(self._children, "the tree of splits", np.int32, n_halves)
        children = self._children.reshape(-1, 2)
        require_within(children, "a split's child", ~len(children), len(children) - 1)
        later = children > np.arange(len(children))[:, None]
        require((later | (children < 0)).all(), "the tree of splits has a loop")
