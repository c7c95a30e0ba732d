"""The K-means estimator."""

from typing import Any, ClassVar, Self

from bitgrove._docstrings import NUMERIC_ROWS, shares_parameters
from bitgrove.cluster._centres import NumericCentreModel, warn_of_empty_clusters
from bitgrove.cluster._lloyd import Clustering, best_run, lloyd
from bitgrove.cluster._starts import CONSTRAINTS, SPEED_HINTS, fitting


class KMeans(NumericCentreModel):
    """K-means clustering, by Lloyd's algorithm.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : {"k-means++", "k-means||", "canopy", "random"}, array or callable, default="k-means++"
        The first centres: well-spread rows, the centres of an oversampled draw or of canopies,
        random rows, an array of shape (n_clusters, n_features), or a function
        ``init(X, n_clusters, random_state)`` for one. The columns of a data frame match those of
        ``X`` by name.
    n_init : int or "auto", default="auto"
        The number of runs, of which that with the least inertia is kept. "auto" is 10 for "random"
        or a function, and otherwise 1.
    max_iter : int, default=300
        The most iterations in one run.
    tol : float, default=1e-4
        A run stops when the centres' squared moves add up to no more than this share of the mean
        variance of the columns. It always stops when no row changes cluster.
    verbose : bool or int, default=0
        Show a progress bar.
    random_state : int, RandomState or None
        The source of the first centres.
    copy_x : bool, default=True
        A speed hint of scikit-learn's. ``X`` is never changed.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        A speed hint of scikit-learn's. Both give Lloyd's result, and bounds are always used.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
        The nearest centre to each row, the first on a tie.
    inertia_ : float
        The weighted sum of squared distances from the rows to their centres.
    n_iter_ : int
        Iterations in the run that was kept.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0.0], [1.0], [10.0], [11.0]])
    >>> model.cluster_centers_.ravel()
    array([10.5,  0.5])
    >>> model.predict([[2.0], [8.0]])
    array([1, 0], dtype=int32)
    """

    _fitted = ("cluster_centers_", "labels_", "inertia_", "n_iter_", "_schema", "_exponent")
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = CONSTRAINTS | SPEED_HINTS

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
        copy_x: bool = True,
        algorithm: str = "lloyd",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.n_jobs = n_jobs

    @shares_parameters(NUMERIC_ROWS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters of ``X``: numeric rows without missing values."""
        with fitting(self, X, sample_weight) as fit:
            fit.sample.sketch(self.n_clusters, fit.n_runs * self.max_iter, fit.pool)

            def run() -> Clustering:
                start = fit.start(fit.sample, self.n_clusters)
                return lloyd(fit.sample, *start, self.max_iter, self.tol, fit.pool, fit.bar)

            best = best_run(run, fit.n_runs)
        warn_of_empty_clusters(best.n_occupied, self.n_clusters)
        self._set_fitted(**fit.state(best.centres), **fit.outcome(best, self._power))
        return self
