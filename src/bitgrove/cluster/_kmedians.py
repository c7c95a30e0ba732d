"""The K-medians estimator."""

from typing import Any, ClassVar, Self

import numpy as np

from bitgrove._docstrings import NEW_ROWS, NUMERIC_ROWS, shares_parameters
from bitgrove.cluster._centres import NumericCentreModel, warn_of_empty_clusters
from bitgrove.cluster._lloyd import Clustering, best_run
from bitgrove.cluster._manhattan import ManhattanSearch, alternate, manhattan_seeds
from bitgrove.cluster._starts import CONSTRAINTS, Fit, fitting

# Finding the medians takes about as long as many passes of K-means.
_TYPICAL_PASSES = 100


class KMedians(NumericCentreModel):
    """Clusters with the least sum of Manhattan distances to their column-wise medians.

    A few wild values move a median far less than a mean. A centre need not be one of the rows.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : {"k-means++", "k-means||", "canopy", "random"}, array or callable, default="k-means++"
        The first centres, as in `KMeans`, except that "k-means++" draws rows by their Manhattan
        distance and not its square.
    n_init : int or "auto", default="auto"
        The number of runs, of which that with the least inertia is kept. "auto" is 10 for "random"
        or a function, and otherwise 1.
    max_iter : int, default=300
        The most iterations in one run.
    tol : float, default=1e-4
        A run stops when the centres' moves add up to no more than this share of the median distance
        from a row to its first centre. It always stops when no row changes cluster.
    verbose : bool or int, default=0
        Show a progress bar.
    random_state : int, RandomState or None
        The source of the first centres.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Weighted medians. Where the weight balances between two values, their midpoint.
    labels_ : ndarray of shape (n_samples,)
        The nearest centre to each row, the first on a tie.
    inertia_ : float
        The weighted sum of Manhattan distances from the rows to their centres.
    n_iter_ : int
        Iterations in the run that was kept.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import KMedians
    >>> model = KMedians(2, init=[[0], [50]]).fit([[0], [1], [2], [50], [51], [99]])
    >>> model.cluster_centers_.ravel()
    array([ 1., 51.])
    """

    _fitted = ("cluster_centers_", "labels_", "inertia_", "n_iter_", "_schema", "_exponent")
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = CONSTRAINTS
    _search = ManhattanSearch
    _power = 1

    inertia_: float
    n_iter_: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs

    @shares_parameters(NUMERIC_ROWS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters of ``X``: numeric rows without missing values."""
        with fitting(self, X, sample_weight, n_passes=_TYPICAL_PASSES) as fit:

            def run() -> Clustering:
                start = self._start(fit)
                return alternate(fit.sample, start, self.max_iter, self.tol, fit.pool, fit.bar)

            best = best_run(run, fit.n_runs)
        warn_of_empty_clusters(best.n_occupied, self.n_clusters)
        self._set_fitted(**fit.state(best.centres), **fit.outcome(best, self._power))
        return self

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The index of the nearest centre to each row."""
        return self._costs(X)[0]

    def _start(self, fit: Fit) -> np.ndarray:
        if isinstance(self.init, str) and self.init == "k-means++":
            rows = manhattan_seeds(fit.sample, self.n_clusters, fit.random, fit.pool)
            return fit.sample.points.take(rows)
        return fit.start(fit.sample, self.n_clusters)[0]
