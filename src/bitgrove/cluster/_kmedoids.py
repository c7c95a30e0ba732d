"""The K-medoids estimator."""

from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import StrOptions
from tqdm import tqdm

from bitgrove._warnings import warn
from bitgrove.cluster._fasterpam import Outcome, build_medoids, faster_pam
from bitgrove.cluster._medoid_model import MedoidModel, Run
from bitgrove.cluster._nearest import weighted_mean
from bitgrove.cluster._panels import Panels
from bitgrove.cluster._starts import POSITIVE

# Writing and reading a matrix that does not fit in the CPU's cache takes this long for each pair.
_STORING_SECONDS = 3.5e-9
_SMALL_MATRIX_ROWS = 2000


class KMedoids(MedoidModel):
    """K-medoids clustering under any metric, by FasterPAM.

    The centres are rows of X, and no swap of one of them for another row lowers the sum of the
    distances to the nearest. Time is quadratic in the rows, and memory need not be.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    metric : str or callable, default="euclidean"
        Any that `bitgrove.distance.pairwise_distances` takes: "gower" for a mixed table,
        "levenshtein" for strings, "dtw" for series, or "precomputed".
    metric_params : dict, optional
        The metric's parameters.
    init : {"random", "build"} or array of int, default="random"
        The first medoids: random rows, PAM's greedy choice, or the rows at these positions.
    n_init : int, default=1
        The number of runs, of which that with the least inertia is kept.
    max_iter : int, default=300
        The most sweeps over the rows in one run.
    sample_size : int, optional
        Let each run search only this many random rows, as CLARA does. Runs are still judged on all
        rows. By default nothing is sampled.
    cache_size : float, default=1024
        The most MiB that the matrix of all distances may take. Without it, distances are measured
        again as they are needed.
    verbose : bool or int, default=0
        Show a progress bar.
    random_state : int, RandomState or None
        The source of the first medoids, the samples and the order in which rows are tried.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
        The medoids' positions in X, ascending.
    cluster_centers_ : ndarray, data frame or None
        The medoids as they were given. None for "precomputed".
    labels_ : ndarray of shape (n_samples,)
        The nearest medoid to each row, the first on a tie.
    inertia_ : float
        The weighted sum of the distances, not squared, from all rows to their medoids.
    sample_inertia_ : float
        Only with ``sample_size``: the loss on the sample, scaled to the weight of all rows. The
        further it lies below ``inertia_``, the more a larger sample would gain.
    n_iter_ : int
        Sweeps begun in the run that was kept.
    n_features_in_ : int
        Only if the items have columns.
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import KMedoids
    >>> words = ["cart", "card", "care", "stone", "store", "stove", "shore"]
    >>> model = KMedoids(2, metric="levenshtein", init="build", random_state=0).fit(words)
    >>> model.labels_
    array([0, 0, 0, 1, 1, 1, 1], dtype=int32)
    >>> model.cluster_centers_[model.predict(["stork"])]
    array(['store'], dtype=object)
    """

    _fitted = (*MedoidModel._fitted, "sample_inertia_")
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **MedoidModel._parameter_constraints,
        "init": [StrOptions({"random", "build"}), "array-like"],
        "max_iter": [POSITIVE],
        "sample_size": [POSITIVE, None],
    }

    sample_inertia_: float

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        init: Any = "random",
        n_init: int = 1,
        max_iter: int = 300,
        sample_size: int | None = None,
        cache_size: float = 1024,
        verbose: int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.sample_size = sample_size
        self.cache_size = cache_size
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _choose_rows(self, counted: np.ndarray, random: np.random.Generator) -> np.ndarray:
        given = self._given_rows(counted)
        if self.sample_size is None or self.sample_size >= len(counted):
            return counted
        if self.sample_size < self.n_clusters:
            raise ValueError(
                f"sample_size={self.sample_size} is below n_clusters={self.n_clusters}. Raise it."
            )
        others = np.delete(counted, counted.searchsorted(given))
        return np.union1d(given, random.choice(others, self.sample_size - len(given), False))

    def _given_rows(self, counted: np.ndarray) -> np.ndarray:
        """The rows that ``init`` lists, if any."""
        if isinstance(self.init, str):
            return counted[:0]
        rows = np.asarray(self.init)
        listed = rows.dtype.kind in "iu" and rows.shape == (self.n_clusters,)
        if not listed or len(np.intersect1d(rows, counted)) < self.n_clusters:
            raise ValueError(
                f"init must list the positions of {self.n_clusters} different rows of X that have "
                f"weight, counting from 0, but it is {self.init!r:.80}."
            )
        return rows.astype(np.intp)

    def _is_worth_storing(self, n_rows: int, seconds_per_pair: float) -> bool:
        n_sweeps = self.n_init * (1 + self.n_clusters / 2) ** 0.5  # Roughly, as measured.
        return n_rows <= _SMALL_MATRIX_ROWS or n_sweeps * seconds_per_pair > _STORING_SECONDS

    def _search(
        self, panels: Panels, rows: np.ndarray, random: np.random.Generator, bar: tqdm | None
    ) -> Outcome:
        if not isinstance(self.init, str):
            first = rows.searchsorted(self._given_rows(rows))
        elif self.init == "build":
            first = build_medoids(panels, self.n_clusters)
        else:
            first = self._random_rows(panels, random)
        return faster_pam(panels, first, self.max_iter, random, bar)

    def _report(self, best: Run, weights: np.ndarray | None) -> dict[str, Any]:
        if not best.outcome.converged:
            warn(
                f"Swaps may still lower the loss after max_iter={self.max_iter} sweeps. Raise it.",
                ConvergenceWarning,
            )
        if self.sample_size is None:
            return {}
        weights = np.ones(len(best.labels)) if weights is None else weights
        mean = weighted_mean(best.distances[best.searched], weights[best.searched])
        return {"sample_inertia_": float(mean * weights.sum())}
