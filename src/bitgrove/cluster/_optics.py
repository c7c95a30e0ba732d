"""OPTICS (Ankerst, Breunig, Kriegel and Sander, 1999)."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    RealNotInt,
    StrOptions,
    validate_parameter_constraints,
)

from bitgrove._checks import require, require_array, require_indices, require_within
from bitgrove._core.density import steep
from bitgrove._docstrings import ITEMS, shares_parameters
from bitgrove._warnings import warn
from bitgrove.cluster._density_estimator import DensityEstimator
from bitgrove.cluster._dissimilarities import in_double
from bitgrove.cluster._reachability import Ordering, order_points
from bitgrove.cluster._spaces import MeasuredSpace, Space

_COUNT = Interval(Integral, 2, None, closed="left")
_RADIUS = Interval(Real, 0, None, closed="both")


class OPTICS(DensityEstimator):
    """An ordering of the rows that shows their clusters at every density at once.

    Each next row is the one that is most easily reached from a core point before it. Clusters are
    the valleys of ``reachability_[ordering_]``, and `extract` cuts them anew without a refit.

    Parameters
    ----------
    min_samples : int or float, default=5
        The rows that a core point has in its neighbourhood, itself included: a count, or a share
        of all rows. A steep slope also has no more gentle points than this in a row.
    max_eps : float, default=inf
        Rows that are farther apart are never neighbours.
    metric : str or callable, default="minkowski"
        Any metric of `bitgrove.distance.pairwise_distances`. With "precomputed", X is a square
        matrix of distances. If that is sparse, only its stored entries can be neighbours.
    p : float, default=2
        The power of "minkowski".
    metric_params : dict, optional
        The metric's parameters.
    cluster_method : {"xi", "dbscan"}, default="xi"
        Whether clusters lie between steep slopes, or below the height ``eps``.
    eps : float, optional
        The height for "dbscan", ``max_eps`` if not given.
    xi : float, default=0.05
        A slope is steep where the lower of two successive points is lower by this share.
    predecessor_correction : bool, default=True
        Whether "xi" drops the last points of a cluster that were reached from outside it.
    min_cluster_size : int or float, optional
        The fewest rows of a "xi" cluster: a count or a share, ``min_samples`` if not given.
    algorithm, leaf_size, memory
        Accepted for scikit-learn's sake. The search is chosen from the data, and is exact.
    n_jobs : int, optional
        The number of threads for core distances. None uses every core.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        With "xi", the innermost clusters. Noise is -1.
    ordering_ : ndarray of shape (n_samples,)
        The rows in the order in which they were reached. The lowest row wins a tie.
    reachability_, core_distances_ : ndarray of shape (n_samples,)
        For each row. Infinite if it was not reached, or is not core, within ``max_eps``.
    predecessor_ : ndarray of shape (n_samples,)
        The row that each was reached from, or -1.
    cluster_hierarchy_ : ndarray of shape (n_clusters, 2)
        Only with "xi": each cluster's first and last place in ``ordering_``, inner clusters first.

    Examples
    --------
    >>> from bitgrove.cluster import OPTICS
    >>> X = [[1, 2], [2, 5], [3, 6], [8, 7], [8, 8], [7, 3]]
    >>> model = OPTICS(min_samples=2).fit(X)
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, 1]
    >>> model.extract(eps=2).tolist()
    [-1, 0, 0, 1, 1, -1]
    """

    _fitted = (
        "labels_",
        "ordering_",
        "reachability_",
        "core_distances_",
        "predecessor_",
        "cluster_hierarchy_",
        "_metric",
        "_min_samples",
        "_max_eps",
    )
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **DensityEstimator._parameter_constraints,
        "min_samples": [_COUNT, Interval(RealNotInt, 0, 1, closed="both")],
        "max_eps": [_RADIUS],
        "cluster_method": [StrOptions({"dbscan", "xi"})],
        "eps": [_RADIUS, None],
        "xi": [Interval(Real, 0, 1, closed="both")],
        "predecessor_correction": ["boolean"],
        "min_cluster_size": [_COUNT, Interval(RealNotInt, 0, 1, closed="right"), None],
        "memory": [str, HasMethods("cache"), None],
    }

    labels_: np.ndarray
    ordering_: np.ndarray
    reachability_: np.ndarray
    core_distances_: np.ndarray
    predecessor_: np.ndarray
    cluster_hierarchy_: np.ndarray
    _min_samples: int
    _max_eps: float

    def __init__(
        self,
        *,
        min_samples: float = 5,
        max_eps: float = np.inf,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        cluster_method: str = "xi",
        eps: float | None = None,
        xi: float = 0.05,
        predecessor_correction: bool = True,
        min_cluster_size: float | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        memory: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.min_samples = min_samples
        self.max_eps = max_eps
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.cluster_method = cluster_method
        self.eps = eps
        self.xi = xi
        self.predecessor_correction = predecessor_correction
        self.min_cluster_size = min_cluster_size
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.memory = memory
        self.n_jobs = n_jobs

    @shares_parameters(ITEMS)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Order ``X``, which is whatever the metric measures, and extract its clusters."""
        space = _in_double(self._read_space(X), X)
        min_samples = _count_rows("min_samples", self.min_samples, len(space))
        max_eps, by_xi = float(self.max_eps), self.cluster_method == "xi"
        if by_xi:
            size = _count_rows("min_cluster_size", self.min_cluster_size or min_samples, len(space))
        else:
            eps = _check_cut(max_eps if self.eps is None else self.eps, max_eps)
        found = order_points(space, min_samples, max_eps)
        if np.isinf(found.reachability).all():
            warn(
                f"All reachability values are inf: no row has min_samples={min_samples} "
                f"neighbours within max_eps={max_eps}. Raise max_eps, or every row is noise.",
            )
        if by_xi:
            labels, spans = _cut_slopes(
                found, self.xi, min_samples, size, self.predecessor_correction
            )
        self._set_fitted(
            labels_=labels if by_xi else _cut_level(found, eps),
            ordering_=found.rows,
            reachability_=found.reachability,
            core_distances_=found.core_distances,
            predecessor_=found.predecessors,
            _metric=space.metric,
            _min_samples=min_samples,
            _max_eps=max_eps,
            **({"cluster_hierarchy_": spans} if by_xi else {}),
        )
        return self

    def extract(
        self,
        *,
        eps: float | None = None,
        xi: float | None = None,
        min_cluster_size: float | None = None,
        return_hierarchy: bool = False,
    ) -> Any:
        """Label the fitted rows by another cut of the same ordering. The model does not change.

        Parameters
        ----------
        eps : float, optional
            Cut at this height, as ``cluster_method="dbscan"`` does. It is ``max_eps`` at most.
        xi, min_cluster_size : optional
            Without ``eps``, cut at steep slopes. Each is the model's own if not given.
        return_hierarchy : bool, default=False
            Whether a cut at steep slopes also gives what ``cluster_hierarchy_`` would hold.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        hierarchy : ndarray of shape (n_clusters, 2)
            Only if it is asked for.
        """
        self._check_fitted()
        found = Ordering(
            self.ordering_, self.reachability_, self.predecessor_, self.core_distances_
        )
        if eps is not None and (xi is not None or min_cluster_size is not None or return_hierarchy):
            raise ValueError(
                f"eps={eps} cuts at one height, and xi, min_cluster_size and return_hierarchy "
                "belong to a cut at steep slopes. Ask for one of the two."
            )
        xi = self.xi if xi is None else xi
        size = self.min_cluster_size if min_cluster_size is None else min_cluster_size
        given = {"eps": eps, "xi": xi, "min_cluster_size": size}
        validate_parameter_constraints(self._parameter_constraints, given, "OPTICS.extract")
        if eps is not None:
            return _cut_level(found, _check_cut(eps, self._max_eps))
        size = _count_rows("min_cluster_size", size or self._min_samples, len(found.rows))
        cut = _cut_slopes(found, xi, self._min_samples, size, self.predecessor_correction)
        return cut if return_hierarchy else cut[0]

    def _check_state(self) -> None:
        super()._check_state()
        (n_rows,) = require_array(self.labels_, "labels_", np.intp, None)
        require_indices(self.ordering_, "ordering_", n_rows, n_rows)
        require(np.bincount(self.ordering_, minlength=n_rows).all(), "ordering_ misses a row")
        require_indices(self.predecessor_, "predecessor_", n_rows, n_rows, low=-1)
        for name in ("reachability_", "core_distances_"):
            require_array(getattr(self, name), name, np.float64, n_rows)
        require_within(self._min_samples, "min_samples", 2, max(n_rows, 2))
        require_within(self._max_eps, "max_eps", 0, np.inf)
        if "cluster_hierarchy_" in vars(self):
            require_indices(self.cluster_hierarchy_, "cluster_hierarchy_", n_rows, None, 2)


def _in_double(space: Space, X: Any) -> Space:
    """Rounding to float32 would make ties, each of which can change all the later order."""
    if not isinstance(space, MeasuredSpace):
        return space
    metric, items = in_double(space.metric, space.items, X)
    return space if metric is space.metric else MeasuredSpace(metric, items, space.n_jobs)


def _count_rows(name: str, size: float, n_rows: int) -> int:
    if size > n_rows:
        raise ValueError(
            f"{name} must be no greater than the number of samples, but it is {size} and X has "
            f"{n_rows} sample{'s' * (n_rows != 1)}. Lower it."
        )
    return int(size) if size > 1 else max(2, int(size * n_rows))


def _check_cut(eps: float, max_eps: float) -> float:
    if eps > max_eps:
        raise ValueError(
            f"eps={eps} is above max_eps={max_eps}, where the ordering ends. Lower eps, or fit "
            "with a larger max_eps."
        )
    return float(eps)


def _cut_level(found: Ordering, eps: float) -> np.ndarray:
    """A cluster starts at each core point that nothing before it reaches within ``eps``."""
    eps = min(eps, float(np.finfo(np.float64).max))
    is_far, is_core = found.reachability > eps, found.core_distances <= eps
    labels = np.empty(len(found.rows), np.intp)
    labels[found.rows] = (is_far & is_core)[found.rows].cumsum() - 1
    labels[is_far & ~is_core] = -1
    return labels


def _cut_slopes(
    found: Ordering, xi: float, min_samples: int, min_size: int, corrected: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and the first and last place of every cluster."""
    n_rows = len(found.rows)
    places = np.full(n_rows + 1, -1, np.intp)  # The last is for a predecessor of -1.
    places[found.rows] = np.arange(n_rows)
    heights = np.append(found.reachability[found.rows], [np.inf])
    sources = places[found.predecessors[found.rows]] if corrected else None
    spans = steep.Plot(heights, sources, xi, min_samples, min_size).clusters()
    return steep.label_innermost(spans, n_rows)[places[:-1]], spans
