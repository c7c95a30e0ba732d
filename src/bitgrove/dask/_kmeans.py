"""K-means over the partitions of a Dask array or frame."""

from contextlib import nullcontext
from copy import deepcopy
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import dask.array as da
import numpy as np
from dask import is_dask_collection
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import StrOptions
from tqdm import tqdm

from bitgrove import cluster
from bitgrove._core.distance.points import Points
from bitgrove._docstrings import DASK_ROWS, IGNORED_TARGET, NEW_ROWS, shares_parameters
from bitgrove._input.targets import check_total_weight, read_some_weights
from bitgrove._threads import Pool, check_n_jobs
from bitgrove.cluster._centres import warn_of_empty_clusters
from bitgrove.cluster._lloyd import Partition, best_run, iterate
from bitgrove.cluster._nearest import weighted_sum
from bitgrove.cluster._oversampling import Coverage, draw_rows, oversample, recluster
from bitgrove.cluster._sample import check_cluster_count
from bitgrove.cluster._seeding import check_weighted_count
from bitgrove.cluster._starts import count_runs, read_centres
from bitgrove.dask._lazy import predict_lazily
from bitgrove.dask._partitions import (
    Place,
    count_task_threads,
    find_client,
    locating,
    read_partitions,
    require_table,
)
from bitgrove.dask._rounds import Rounds
from bitgrove.dask._spread_sample import SpreadSample
from bitgrove.dask._workers import explaining_deaths

_OWNER = "KMeans"


class _Run(NamedTuple):
    """The end of one run, in the sample's units."""

    centres: np.ndarray
    inertia: float
    n_iter: int
    n_occupied: int


# scikit-learn's `set_output` would compute a lazy result, so it is not offered.
class KMeans(cluster.KMeans, auto_wrap_output_keys=None):
    """K-means clustering of a Dask array or data frame: k-means‖, then Lloyd's algorithm.

    The result is that of `bitgrove.cluster.KMeans` from the same start, to within rounding, however
    the rows are partitioned. `fit` and `score` need a ``distributed.Client``. Other methods give
    lazy results for Dask collections, and arrays for rows in memory.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : {"k-means||", "random"} or array, default="k-means||"
        The first centres: those of an oversampled draw, random rows, or an array or data frame of
        shape (n_clusters, n_features).
    n_init, max_iter, tol, verbose, random_state, copy_x, algorithm
        As in `bitgrove.cluster.KMeans`.
    n_jobs : int, optional
        Threads for each task. One by default, since a worker runs as many tasks as it has threads.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : Dask array or series
        The lazy ``predict(X)``. It refers to the data, so pickles and `to_local` leave it out.
    inertia_ : float
        The weighted sum of squared distances from the rows to their centres.
    n_iter_ : int
        Iterations in the run that was kept.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> from bitgrove.dask import KMeans
    >>> X = da.from_array([[0.0], [1.0], [10.0], [11.0]], chunks=2)
    >>> with Client(processes=False, protocol="tcp", dashboard_address="127.0.0.1:0"):
    ...     model = KMeans(2, init=[[0], [5]]).fit(X)
    >>> model.cluster_centers_.ravel()
    array([ 0.5, 10.5])
    >>> model.labels_.compute()
    array([0, 0, 1, 1], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **cluster.KMeans._parameter_constraints,
        "init": [StrOptions({"k-means||", "random"}), "array-like"],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means||",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_clusters,
            init=init,
            n_init=n_init,
            max_iter=max_iter,
            tol=tol,
            verbose=verbose,
            random_state=random_state,
            copy_x=copy_x,
            algorithm=algorithm,
            n_jobs=n_jobs,
        )

    @shares_parameters(IGNORED_TARGET, DASK_ROWS)
    @explaining_deaths()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters of ``X``: numeric rows without missing values."""
        self._validate_params()
        check_n_jobs(self.n_jobs)
        X, n_runs = require_table(X), count_runs(self.init, self.n_init)
        random = check_random_state(self.random_state)
        sample = SpreadSample(find_client(_OWNER), X, sample_weight, _OWNER)
        check_cluster_count(self.n_clusters, sample.n_rows)
        with tqdm(desc=_OWNER, miniters=0) if self.verbose else nullcontext() as bar:
            best = best_run(lambda: self._run(sample, self._start(sample, random), bar), n_runs)
        warn_of_empty_clusters(best.n_occupied, self.n_clusters)
        state = {
            "cluster_centers_": sample.units.restore(best.centres, sample.dtype),
            "inertia_": sample.units.inertia(best.inertia),
            "n_iter_": best.n_iter,
            "_schema": sample.schema,
            "_exponent": sample.units.exponent,
        }
        labels = predict_lazily(self._for_tasks(state), "predict", X, np.int32)
        self._set_fitted(**state, labels_=labels)
        return self

    def _start(self, sample: SpreadSample, random: np.random.RandomState) -> np.ndarray:
        """The first centres, in the sample's units."""
        n_clusters = self.n_clusters
        if not isinstance(self.init, str):
            given = self.init.compute() if is_dask_collection(self.init) else self.init
            return sample.units.adopt(read_centres(given, n_clusters, sample.schema, _OWNER))
        rounds = Rounds(sample, Coverage, Coverage.add, count_task_threads(self.n_jobs))
        if self.init == "random":
            check_weighted_count(sample.n_weighted, n_clusters)
            rows = draw_rows(rounds, n_clusters, random)
            return rows if isinstance(rows, np.ndarray) else rows.toarray()
        candidates, weights = oversample(rounds, n_clusters, random)
        seconds = len(weights) * Points(candidates).seconds_per_row(n_clusters)
        with Pool(self.n_jobs, seconds) as pool:
            return recluster(candidates, weights, n_clusters, random, pool)

    def _run(self, sample: SpreadSample, centres: np.ndarray, bar: tqdm | None) -> _Run:
        begin, units = partial(Partition, centres=centres, guess=None), sample.units
        rounds = Rounds(sample, begin, Partition.follow, count_task_threads(self.n_jobs))
        least_shift = self.tol * units.variance
        outcome = iterate(rounds, centres, units.origin, self.max_iter, least_shift, bar)
        return _Run(centres, sum(rounds(Partition.inertia)), *outcome)

    def to_local(self) -> cluster.KMeans:
        """An ordinary model with these parameters and a copy of the centres, but no ``labels_``."""
        self._check_fitted()
        local = cluster.KMeans(**self.get_params(deep=False))
        local._set_fitted(**deepcopy(self._get_portable()))
        return local

    def _get_portable(self) -> dict[str, Any]:
        return {name: value for name, value in self._get_fitted().items() if name != "labels_"}

    def _for_tasks(self, state: dict[str, Any] | None = None) -> cluster.KMeans:
        """Only what prediction needs: ``init`` may be large, or itself lazy."""
        if state is None:
            self._check_fitted()
        model = cluster.KMeans(n_jobs=self.n_jobs)
        model._set_fitted(**(state or self._get_portable()))
        return model

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> Any:
        """The index of the nearest centre to each row."""
        if not is_dask_collection(X):
            return super().predict(X)
        return predict_lazily(self._for_tasks(), "predict", X, np.int32)

    @shares_parameters(NEW_ROWS)
    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre."""
        if not is_dask_collection(X):
            return super().transform(X)
        model = self._for_tasks()
        names = model.get_feature_names_out().tolist()
        return predict_lazily(model, _measure, X, self._distance_type(X), names)

    @shares_parameters(NEW_ROWS)
    def score_samples(self, X: Any) -> Any:
        """Minus the distance from each row to its nearest centre: the lower, the more unusual."""
        if not is_dask_collection(X):
            return super().score_samples(X)
        return predict_lazily(self._for_tasks(), "score_samples", X, self._distance_type(X))

    def _distance_type(self, X: Any) -> np.dtype:
        """What the ordinary model gives for a made-up row of the same types."""
        if isinstance(X := require_table(X), da.Array):
            row = np.zeros((1, self.n_features_in_), X.dtype)
        else:
            row = X._meta_nonempty.iloc[:1]
        try:
            return self._distances(row).dtype
        except (TypeError, ValueError):  # The real rows will say what is wrong, if anything is.
            return np.dtype(np.float64)

    @shares_parameters(NEW_ROWS)
    @explaining_deaths()
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia that the rows have about their nearest centres."""
        if not is_dask_collection(X):
            return super().score(X, y, sample_weight)
        # Workers then hold one number for each row, and not the rows.
        costs = predict_lazily(self._for_tasks(), _find_costs, X, np.float64, ["cost"])
        client = find_client(_OWNER)
        partitions = read_partitions(client, costs, None, sample_weight)
        sums = client.gather(client.map(_sum_costs, *map(list, zip(*partitions, strict=True))))
        totals, weights = zip(*sums, strict=True)
        check_total_weight(sum(weights))
        return -self._inertia(np.array(totals), None)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state["fitted"].pop("labels_", None)
        return state


def _measure(model: cluster.KMeans, rows: Any) -> np.ndarray:
    """`transform`, whatever output scikit-learn is set to give on the worker."""
    return model._distances(rows)


def _find_costs(model: cluster.KMeans, rows: Any) -> np.ndarray:
    return model._costs(rows)[1][:, None]


@np.errstate(over="ignore")
def _sum_costs(place: Place, costs: Any, _: None, sample_weight: Any) -> tuple[float, float]:
    """A partition's inertia in the units of the fit, and its weight."""
    with locating(place.number, place.start):
        weights = read_some_weights(sample_weight, place.n_rows)
    total = place.n_rows if weights is None else float(weights.sum())
    return weighted_sum(np.asarray(costs)[:, 0], weights), total
