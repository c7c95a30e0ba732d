"""Mini-batch K-means: centres that follow small random batches, or a stream of them."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils._param_validation import Interval

from bitgrove._checks import require
from bitgrove._docstrings import NUMERIC_ROWS, shares_parameters
from bitgrove._input import read_weights
from bitgrove._threads import Pool
from bitgrove._warnings import warn
from bitgrove.cluster._centres import NumericCentreModel, warn_of_empty_clusters
from bitgrove.cluster._lloyd import best_run
from bitgrove.cluster._nearest import Search, fold_unused_columns, unfold_columns, weighted_sum
from bitgrove.cluster._sample import Sample
from bitgrove.cluster._starts import CONSTRAINTS, POSITIVE, Fit, fitting
from bitgrove.cluster._steps import Progress, Stepper, Tally

_RANDOM_RUNS = 3
_TYPICAL_PASSES = 5


class _Start(NamedTuple):
    centres: np.ndarray
    inertia: float


class MiniBatchKMeans(NumericCentreModel):
    """K-means on small batches of rows: a little more inertia for much less work.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : {"k-means++", "k-means||", "canopy", "random"}, array or callable, default="k-means++"
        The first centres, as in `KMeans`, but found among ``init_size`` random rows.
    max_iter : int, default=100
        The most passes over the rows, counted in rows drawn.
    batch_size : int, default=1024
        The rows that `fit` draws for each step: by weight, and with replacement.
    verbose : bool or int, default=0
        Show a progress bar in `fit`.
    compute_labels : bool, default=True
        End by finding ``labels_`` and the true ``inertia_``.
    random_state : int, RandomState or None
        The source of the first centres, the batches and the reassignments.
    tol : float, default=0.0
        If positive, stop when a step's squared moves add up to no more than this share of the mean
        variance of the columns.
    max_no_improvement : int or None, default=10
        Stop after this many steps in a row that do not lower the smoothed inertia.
    init_size : int, optional
        Three times ``batch_size`` by default, or three times ``n_clusters`` if that is too few.
    n_init : int or "auto", default="auto"
        The number of starts to try, of which only the best on a random sample is run. "auto" is 3
        for "random" or a function, and otherwise 1.
    reassignment_ratio : float, default=0.01
        A centre that has been given less than this share of the heaviest centre's weight is moved
        to a random row of the batch.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
        The nearest centre to each row of the last call. Only with ``compute_labels``.
    inertia_ : float
        The weighted sum of their squared distances. Without ``compute_labels``, `fit` estimates it
        from the last batches, and `partial_fit` does not set it.
    n_iter_ : int
        The passes that `fit` began.
    n_steps_ : int
        The batches so far.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2, init=[[0.0], [9.0]])
    >>> model.partial_fit([[0.0], [10.0]]).partial_fit([[1.0], [11.0]]).cluster_centers_.ravel()
    array([ 0.5, 10.5])
    """

    _fitted = (
        *("cluster_centers_", "labels_", "inertia_", "n_iter_", "n_steps_"),
        *("_schema", "_exponent", "_tally", "_seed"),
    )
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = CONSTRAINTS | {
        "batch_size": [POSITIVE],
        "compute_labels": ["boolean"],
        "max_no_improvement": [Interval(Integral, 0, None, closed="left"), None],
        "init_size": [POSITIVE, None],
        "reassignment_ratio": [Interval(Real, 0, None, closed="left")],
    }

    inertia_: float
    n_iter_: int
    n_steps_: int
    _tally: Tally
    _seed: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.n_jobs = n_jobs

    @shares_parameters(NUMERIC_ROWS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters of ``X``: numeric rows without missing values."""
        with fitting(
            self, X, sample_weight, n_random_runs=_RANDOM_RUNS, n_passes=_TYPICAL_PASSES
        ) as fit:
            sample, n_rows = fit.sample, fit.sample.points.n_rows
            size = int(min(self.batch_size, n_rows))
            stepper = Stepper(sample.points, None, self._best_start(fit), None, size, fit.pool)
            progress = self._take_steps(fit, stepper, size)
            labelled: dict[str, Any] = {}
            inertia = progress.inertia * sample.total_weight
            if self.compute_labels:
                search = Search(sample.points, stepper.centres)
                labelled["labels_"], squared = search.costs(fit.pool)
                inertia = weighted_sum(squared, sample.weights)
        # Chance can leave a centre empty. That calls for a warning only if no row wants for one.
        rounding = np.finfo(sample.points.dtype).eps * sample.variance * sample.total_weight
        if labelled and inertia <= rounding:
            warn_of_empty_clusters(len(np.unique(labelled["labels_"])), self.n_clusters)
        self._set_fitted(
            **fit.state(stepper.centres),
            **labelled,
            inertia_=sample.inertia(inertia),
            n_iter_=math.ceil(progress.n_steps * size / n_rows),
            n_steps_=progress.n_steps,
            _tally=stepper.tally,
            _seed=int(fit.random.randint(2**31)),
        )
        return self

    def _best_start(self, fit: Fit) -> np.ndarray:
        size = self._count_start_rows(fit.sample.points.n_rows)
        judges = _draw_part(fit, size)

        def run() -> _Start:
            centres = self._start(fit, size)
            if fit.n_runs == 1:
                return _Start(centres, 0)
            _, costs = Search(judges.points, centres).costs(fit.pool)
            return _Start(centres, weighted_sum(costs, judges.weights))

        return best_run(run, fit.n_runs).centres

    def _count_start_rows(self, n_rows: int) -> int:
        size = self.init_size or 3 * min(self.batch_size, n_rows)
        if size < self.n_clusters:
            if self.init_size:
                warn(
                    f"init_size={size} should be larger than n_clusters={self.n_clusters}, so "
                    "three times n_clusters is used.",
                    RuntimeWarning,
                )
            size = 3 * self.n_clusters
        return int(min(size, n_rows))

    def _start(self, fit: Fit, size: int) -> np.ndarray:
        part = _draw_part(fit, size) if size < fit.sample.points.n_rows else fit.sample
        return fit.start(part, self.n_clusters)[0]

    def _take_steps(self, fit: Fit, stepper: Stepper, size: int) -> Progress:
        n_rows, draw = fit.sample.points.n_rows, _batches(fit.sample, size, fit.random)
        progress = Progress(min(2 * size / (n_rows + 1), 1))
        patience = math.inf if self.max_no_improvement is None else self.max_no_improvement
        for _ in range(int(self.max_iter) * n_rows // size):
            progress.add(stepper.step(draw(), self.reassignment_ratio, lambda: fit.random))
            if fit.bar is not None:
                fit.bar.update()
            settled = self.tol and stepper.shift() <= self.tol * fit.sample.variance
            if progress.n_steps > 1 and (settled or progress.n_idle >= patience):
                break
        return progress

    @shares_parameters(NUMERIC_ROWS)
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step, with all of ``X`` as the batch. The first needs ``n_clusters`` rows."""
        model = self
        if self.__sklearn_is_fitted__():
            self._validate_params()
        else:
            model = self._unstepped(X, sample_weight)
        points, whole = model._align(X)
        points, centres, kept = fold_unused_columns(points, whole)
        weights = read_weights(sample_weight, points.n_rows)
        state = model._get_fitted()
        with Pool(self.n_jobs, 3 * points.n_rows * points.seconds_per_row(len(centres))) as pool:
            stepper = Stepper(points, weights, centres.copy(), model._tally, points.n_rows, pool)
            random = partial(np.random.default_rng, [model._seed, model.n_steps_])
            stepper.step(np.arange(points.n_rows, dtype=np.int32), self.reassignment_ratio, random)
            state.pop("labels_", None)
            state.pop("inertia_", None)
            if self.compute_labels:
                state["labels_"], squared = stepper.relabel(centres)
                state["inertia_"] = model._inertia(squared, weights)
        moved = stepper.centres
        if kept is not None:
            moved = unfold_columns(whole, kept, centres, moved)
        dtype = np.result_type(np.asarray(model.cluster_centers_), np.float32)
        state["cluster_centers_"] = model._restore(moved).astype(dtype, copy=False)
        self._set_fitted(**state | {"n_steps_": model.n_steps_ + 1, "_tally": stepper.tally})
        return self

    def _unstepped(self, X: Any, sample_weight: Any) -> Self:
        """A model at its first centres. It is another, so that a failed step changes nothing."""
        model = object.__new__(type(self))
        model.__dict__ = self.__dict__ | {"verbose": False}
        with fitting(model, X, sample_weight, n_random_runs=_RANDOM_RUNS, n_passes=1) as fit:
            centres = self._best_start(fit)
        tally, seed = Tally(np.zeros(self.n_clusters), 0), int(fit.random.randint(2**31))
        model._set_fitted(**fit.state(centres), n_steps_=0, _tally=tally, _seed=seed)
        return model

    def _check_state(self) -> None:
        super()._check_state()
        require(min(self._seed, self.n_steps_, self._tally.n_recent) >= 0, "a count is negative")


def _draw_part(fit: Fit, size: int) -> Sample:
    """Random rows, drawn among those that have any weight."""
    weights = fit.sample.weights
    if weights is None:
        return fit.sample.part(fit.random.randint(0, fit.sample.points.n_rows, size))
    rows = np.flatnonzero(weights)
    return fit.sample.part(rows[fit.random.randint(0, len(rows), size)])


def _batches(sample: Sample, size: int, random: np.random.RandomState) -> Callable[[], np.ndarray]:
    """A function that draws rows by weight, at a cost that does not grow with the sample."""
    if sample.weights is None:
        return lambda: (random.random_sample(size) * sample.points.n_rows).astype(np.int32)
    running = sample.weights.cumsum()
    running /= running[-1]
    return lambda: running.searchsorted(random.random_sample(size), "right").astype(np.int32)
