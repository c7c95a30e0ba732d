"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996)."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils._param_validation import Interval, StrOptions

from bitgrove._checks import FLOATS, require, require_array, require_indices, require_starts
from bitgrove._docstrings import ITEMS, NEW_ROWS, shares_parameters
from bitgrove._input import read_table, read_weights
from bitgrove._state import Record
from bitgrove._warnings import warn
from bitgrove.cluster._core_points import find_clusters, settle_ties
from bitgrove.cluster._density_estimator import DensityEstimator
from bitgrove.cluster._given_items import CentreColumns, as_given
from bitgrove.cluster._quorum import Quorum, core_distances
from bitgrove.cluster._spaces import GraphSpace, Space, read_graph
from bitgrove.distance._given import PrecomputedMetric
from bitgrove.distance._metric import DenseRows
from bitgrove.distance._question import Question
from bitgrove.distance._search import find_nearest


@dataclass(frozen=True, eq=False)
class SparseCores(Record):
    """Core points that were given as sparse rows, in CSR form."""

    data: np.ndarray
    indices: np.ndarray
    starts: np.ndarray
    n_columns: int

    def check(self) -> None:
        (n_entries,) = require_array(self.data, "data", FLOATS, None)
        require_indices(self.indices, "indices", self.n_columns, n_entries)
        require_starts(self.starts, "starts", len(self.starts) - 1, n_entries)

    def to_matrix(self) -> Any:
        shape = len(self.starts) - 1, self.n_columns
        return csr_array((self.data, self.indices, self.starts), shape)


class DBSCAN(DensityEstimator):
    """Clusters of any shape: regions where the rows lie dense, with noise between them.

    A *core point* has at least ``min_samples`` rows within ``eps``, itself included. Core points
    within ``eps`` of each other share a cluster. Any other row joins its nearest core point if
    that is within ``eps``, and is otherwise noise. Memory is linear in the rows for any ``eps``.

    Parameters
    ----------
    eps : float or "auto", default=0.5
        The radius of a neighbourhood. "auto" takes the knee of the k-distance curve.
    min_samples : int, default=5
        The number of rows, or their total weight, that makes a core point.
    metric : str or callable, default="euclidean"
        Any metric of `bitgrove.distance.pairwise_distances`. With "precomputed", X is a square
        matrix of distances. If that is sparse, only its stored entries can be neighbours.
    metric_params : dict, optional
        The metric's parameters.
    algorithm, leaf_size
        Accepted for scikit-learn's sake. The search is chosen from the data, and is exact.
    p : float, optional
        The power of "minkowski", 2 if not given.
    n_jobs : int, optional
        The number of threads. None uses every core. It does not change the result.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Clusters are numbered in the order of their first core points. Noise is -1.
    core_sample_indices_ : ndarray of shape (n_cores,)
        The rows that are core points.
    components_ : array-like of length n_cores, or None
        The core points as they were given. None for "precomputed".
    eps_ : float
        The radius that was used.
    k_distances_ : ndarray of shape (n_samples,)
        Only with ``eps="auto"``: the least radius at which each row is a core point.

    Examples
    --------
    >>> from bitgrove.cluster import DBSCAN
    >>> X = [[1, 2], [2, 2], [2, 3], [8, 7], [8, 8], [25, 80]]
    >>> model = DBSCAN(eps=3, min_samples=2).fit(X)
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, -1]
    >>> model.predict([[7, 7], [50, 50]]).tolist()
    [1, -1]
    """

    _fitted = (
        "labels_",
        "core_sample_indices_",
        "eps_",
        "k_distances_",
        "_metric",
        "_cores",
        "_core_labels",
        "_given_cores",
    )
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **DensityEstimator._parameter_constraints,
        "eps": [Interval(Real, 0, None, closed="neither"), StrOptions({"auto"})],
        "min_samples": [Interval(Integral, 1, 2**62, closed="left")],
    }

    labels_: np.ndarray
    core_sample_indices_: np.ndarray
    eps_: float
    k_distances_: np.ndarray
    # In the order in which they win a tie.
    _cores: Any
    _core_labels: np.ndarray
    _given_cores: Any

    def __init__(
        self,
        eps: float | str = 0.5,
        *,
        min_samples: int = 5,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs

    @shares_parameters(ITEMS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster ``X``: whatever the metric measures. A weight of w counts as w rows."""
        space = self._read_space(X)
        weights = read_weights(sample_weight, len(space))
        quorum = Quorum.of(self.min_samples, weights)
        curve = {"k_distances_": core_distances(space, quorum)} if self.eps == "auto" else {}
        eps = self._read_curve(curve["k_distances_"], weights) if curve else float(self.eps)
        findings = find_clusters(space, eps, quorum)
        rivals = settle_ties(space, eps, findings)
        cores = ranked = np.flatnonzero(findings.is_core)
        if len(rivals):
            ranked = np.concatenate([rivals, cores[~np.isin(cores, rivals)]])
        items: Any = space.targets(ranked) if len(cores) else None
        if isinstance(items, DenseRows) and ranked is cores and _are_as_given(space, X):
            given = items.values
        else:
            given = _copy_given(space, X, cores)
        self._set_fitted(
            labels_=findings.labels,
            core_sample_indices_=cores,
            eps_=eps,
            _metric=space.metric,
            _cores=items,
            _core_labels=findings.labels.take(ranked),
            _given_cores=given,
            **curve,
        )
        return self

    @shares_parameters(ITEMS)
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and give ``labels_``."""
        return self.fit(X, sample_weight=sample_weight).labels_

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each row's nearest core point, or -1 if none is within ``eps_``.

        With "precomputed", X has the distances from the new rows to all those that were fitted.
        """
        self._check_fitted()
        if isinstance(self._metric, PrecomputedMetric) and issparse(X):
            return self._predict_from_graph(X)
        items = self._read_items(X)
        if self._cores is None:
            return np.full(len(items), -1, np.intp)
        distances, nearest = find_nearest(
            Question(self._metric, items, self._cores), 1, self.n_jobs
        )
        return self._label(distances[:, 0], nearest[:, 0])

    def _predict_from_graph(self, X: Any) -> np.ndarray:
        graph = read_graph(X)
        if graph.shape[1] != len(self.labels_):
            raise ValueError(
                f"X has {graph.shape[1]} features, but DBSCAN is expecting {len(self.labels_)} "
                "features as input: the distance to each row that it was fitted on."
            )
        if self._cores is None:
            return np.full(graph.shape[0], -1, np.intp)
        to_cores = graph[:, self._cores.ids].sorted_indices()
        space = GraphSpace(self._metric, to_cores)
        distances, nearest = space.nearest(np.arange(len(space)), 1)
        return self._label(distances[:, 0], nearest[:, 0])

    def _label(self, distances: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        eps = min(self.eps_, float(np.finfo(distances.dtype).max))
        return np.where(distances <= eps, self._core_labels[nearest], -1)

    @property
    def components_(self) -> Any:
        """The core points as they were given. None for "precomputed"."""
        self._check_fitted()
        given = self._given_cores
        if isinstance(given, CentreColumns):
            return given.to_table(self._schema)
        return given.to_matrix() if isinstance(given, SparseCores) else given

    def _check_state(self) -> None:
        super()._check_state()
        (n_rows,) = require_array(self.labels_, "labels_", np.intp, None)
        n_cores = 0 if self._cores is None else len(self._cores)
        require_indices(self.core_sample_indices_, "core_sample_indices_", n_rows, n_cores)
        require_indices(self._core_labels, "the core points' labels", n_cores, n_cores)
        require(self.eps_ >= 0, "eps_ is not a radius")
        if self._cores is not None:
            require(n_cores, "the list of core points is empty")
            self._metric.check_items(self._cores)

    def _read_curve(self, distances: np.ndarray, weights: np.ndarray | None) -> float:
        counted = np.isfinite(distances) & (True if weights is None else weights > 0)
        if not counted.any():
            raise ValueError(
                f"eps='auto' needs rows that have min_samples={self.min_samples} neighbours, but "
                f"none of the {len(distances)} samples has. Lower min_samples, or give eps."
            )
        distances = distances[counted]
        if distances.any():
            knee = _find_knee(distances, None if weights is None else weights[counted])
            # Rounded values repeat, and a radius of 0 would join nothing but the repeats.
            return max(knee, float(distances[distances > 0].min()))
        warn(
            f"eps='auto' gives 0, as every row reaches min_samples={self.min_samples} with its "
            "repeats or its weight alone. Only equal rows share a cluster. Raise min_samples, or "
            "give eps.",
        )
        return 0.0


def _are_as_given(space: Any, X: Any) -> bool:
    """Whether the metric reads the very values of an array."""
    values = space.items.values
    return isinstance(X, np.ndarray) and values.__array_interface__ == X.__array_interface__


def _copy_given(space: Space, X: Any, rows: np.ndarray) -> Any:
    if isinstance(space.metric, PrecomputedMetric):
        return None
    if not issparse(X):
        return as_given(X, space.metric, rows)
    matrix = read_table(X).to_numeric("DBSCAN").tocsr()[rows]
    return SparseCores(matrix.data, matrix.indices, matrix.indptr, matrix.shape[1])


def _find_knee(distances: np.ndarray, weights: np.ndarray | None) -> float:
    """The distance at which their sorted curve lies farthest below its chord.

    The chord starts at the median, and ends short of the top, which one outlier could set.
    """
    levels, places = np.unique(distances, return_inverse=True)
    shares = np.bincount(places, weights).cumsum()
    first, stop = np.searchsorted(shares, shares[-1] * np.array([0.5, 0.995]))
    if stop - first < 2:
        return float(levels[stop])
    levels, shares = levels[first:stop], shares[first:stop]
    gains = (shares - shares[0]) / (shares[-1] - shares[0])
    return float(levels[np.argmax(gains - (levels - levels[0]) / (levels[-1] - levels[0]))])
