"""The Gaussian mixture estimator."""

import math
from contextlib import nullcontext
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from tqdm import tqdm

from bitgrove._checks import FLOATS, require_array, require_indices
from bitgrove._core.distance.points import MAX_TARGETS, Points
from bitgrove._docstrings import DENSE_ROWS, NEW_ROWS, shares_parameters
from bitgrove._input import Schema, Table, TableEstimator, read_like, read_table, read_weights
from bitgrove._lazy import cached_property
from bitgrove._limits import REPEATS
from bitgrove._memory import require_memory
from bitgrove._threads import Pool
from bitgrove._warnings import warn
from bitgrove.cluster._kmeans import KMeans
from bitgrove.cluster._nearest import weighted_mean
from bitgrove.cluster._sample import Sample
from bitgrove.cluster._seeding import spread_seeds
from bitgrove.mixture._components import (
    MATRIX_FORMS,
    Components,
    expectation_seconds,
    spread_shape,
    transposed,
)
from bitgrove.mixture._em import Steps
from bitgrove.mixture._given import (
    read_array,
    read_precisions,
    read_shares,
    require_shape,
    require_within_reach,
)

_TYPICAL_STEPS = 20
# A later run that gains less log likelihood than this may be the same mixture renumbered.
_ROUNDING = 1e-10
# The sums, and the covariances and whiteners of the best run, the last iteration and the next.
_COPIES_OF_COVARIANCES = 7


class _Run(NamedTuple):
    components: Components
    lower_bounds: list[float]
    converged: bool

    @property
    def lower_bound(self) -> float:
        return self.lower_bounds[-1] if self.lower_bounds else -math.inf


class GaussianMixture(DensityMixin, TableEstimator):
    """A mixture of Gaussians, fitted by expectation and maximisation (EM).

    Parameters
    ----------
    n_components : int, default=1
        The number of Gaussians.
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        A matrix for each component, one matrix for all, a variance for each component and column,
        or one variance for each component.
    tol : float, default=1e-3
        A run stops when the mean log likelihood changes by less than this.
    reg_covar : float or "auto", default="auto"
        Added to every variance, so that no component collapses. "auto" is a millionth of each
        column's variance, or less if far outliers inflate that. A number is in the squared units of
        ``X``.
    max_iter : int, default=100
        The most iterations in one run.
    n_init : int, default=1
        The number of runs, of which the most likely is kept.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}, default="kmeans"
        The start: K-means clusters, well-spread rows, random responsibilities or random rows.
    weights_init, means_init, precisions_init : array, optional
        Replace that part of the start. They have the shapes of the fitted attributes.
    random_state : int, RandomState or None
        The source of the start, and of `sample`.
    warm_start : bool, default=False
        Make one run from the fitted parameters, if there are any.
    verbose : bool or int, default=0
        Show a progress bar.
    verbose_interval : int, default=10
        Iterations between updates of the likelihood on that bar.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    means_ : ndarray of shape (n_components, n_features)
    covariances_, precisions_, precisions_cholesky_ : ndarray
        Of shape (n_components, n_features, n_features) if "full", (n_features, n_features) if
        "tied", (n_components, n_features) if "diag" and (n_components,) if "spherical".
    labels_ : ndarray of shape (n_samples,)
        The most probable component of each row.
    converged_ : bool
    n_iter_ : int
    lower_bound_ : float
        The mean log likelihood before the last M step.
    lower_bounds_ : list of float
        The same for every iteration of the run that was kept.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.mixture import GaussianMixture
    >>> model = GaussianMixture(2, random_state=0).fit([[0.0], [1.0], [10.0], [11.0]])
    >>> model.means_.ravel()
    array([10.5,  0.5])
    >>> model.predict([[2.0], [8.0]])
    array([1, 0])
    """

    _fitted = (
        *("_schema", "weights_", "means_", "covariances_", "precisions_cholesky_", "labels_"),
        *("converged_", "n_iter_", "lower_bound_", "lower_bounds_", "_form", "_single"),
    )
    _derived = ("precisions_",)
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, MAX_TARGETS, closed="both")],
        "covariance_type": [StrOptions({"full", "tied", "diag", "spherical"})],
        "tol": [Interval(Real, 0, None, closed="left")],
        "reg_covar": [StrOptions({"auto"}), Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "n_init": [REPEATS],
        "init_params": [StrOptions({"kmeans", "k-means++", "random", "random_from_data"})],
        "weights_init": ["array-like", None],
        "means_init": ["array-like", None],
        "precisions_init": ["array-like", None],
        "random_state": ["random_state"],
        "warm_start": ["boolean"],
        "verbose": ["verbose"],
        "verbose_interval": [Interval(Integral, 1, None, closed="left")],
        "n_jobs": [Integral, None],
    }

    weights_: np.ndarray
    means_: np.ndarray
    covariances_: np.ndarray
    precisions_cholesky_: np.ndarray
    labels_: np.ndarray
    converged_: bool
    n_iter_: int
    lower_bound_: float
    lower_bounds_: list[float]
    _form: str
    _single: bool  # Whether float32 was precise enough for the fit, and so is for float32 rows.

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | str = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_jobs = n_jobs

    @shares_parameters(DENSE_ROWS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the mixture to numeric rows without missing values."""
        self._validate_params()
        resuming = self.warm_start and self.__sklearn_is_fitted__()
        table = self._read(X) if resuming else read_table(X)
        points, form, n_components = self._points(table), self.covariance_type, self.n_components
        weights = read_weights(sample_weight, points.n_rows)
        self._check_size(points)
        seconds = _TYPICAL_STEPS * self.n_init * expectation_seconds(points, form, n_components)
        progress = tqdm(desc=type(self).__name__) if self.verbose else nullcontext()
        with Pool(self.n_jobs, seconds) as pool, progress as bar:
            steps = Steps(points, weights, table.schema, form, n_components, self.reg_covar, pool)
            if resuming:
                best = self._iterate(steps, self._resume(), self.lower_bound_, bar)
            else:
                best = self._best_run(steps, table.schema, weights, pool, bar)
            labels = steps.label(best.components)
        if best.lower_bounds and not best.converged:
            warn(
                f"Best performing initialization did not converge in max_iter={self.max_iter} "
                "iterations. Raise max_iter or tol, or try another start.",
                ConvergenceWarning,
            )
        self._set_fitted(
            _schema=table.schema,
            weights_=best.components.weights,
            means_=best.components.means,
            covariances_=best.components.covariances,
            precisions_cholesky_=transposed(best.components.whiteners, form),
            labels_=labels,
            converged_=best.converged,
            n_iter_=len(best.lower_bounds),
            lower_bound_=best.lower_bound,
            lower_bounds_=best.lower_bounds,
            _form=form,
            _single=bool(steps.points.dtype == np.float32),
        )
        return self

    def _points(self, table: Table, fitting: bool = True) -> Points:
        if sparse.issparse(table.matrix):
            raise TypeError(
                f"X is sparse, but {type(self).__name__} needs dense data. Pass X.toarray(), or "
                "reduce its columns first, as with TruncatedSVD."
            )
        owner = type(self).__name__
        return Points(table.to_averaged(owner) if fitting else table.to_numeric(owner, exact=False))

    def _check_size(self, points: Points) -> None:
        n_components, n_columns = int(self.n_components), points.n_columns
        if n_components > points.n_rows:
            raise ValueError(
                f"Expected n_samples >= n_components, but n_samples={points.n_rows} and "
                f"n_components={n_components}: ask for fewer components."
            )
        n_spreads = math.prod(spread_shape(self.covariance_type, n_components, n_columns))
        require_memory(
            points.n_rows * n_components * points.dtype.itemsize
            + _COPIES_OF_COVARIANCES * 8 * n_spreads,
            f"{n_components:,} {self.covariance_type!r} components on X of shape "
            f"{points.matrix.shape}",
            "Use covariance_type='diag', or fewer components, rows or columns.",
        )

    def _resume(self) -> Components:
        if (self._form, len(self.means_)) != (self.covariance_type, self.n_components):
            raise ValueError(
                f"warm_start goes on from {len(self.means_)} {self._form!r} components, but "
                f"n_components={self.n_components} and covariance_type={self.covariance_type!r}. "
                "Set warm_start=False to start afresh."
            )
        return self._components()

    def _best_run(
        self, steps: Steps, schema: Schema, weights: np.ndarray | None, pool: Pool, bar: tqdm | None
    ) -> _Run:
        given = self._read_start(schema, pool)
        if "means" in given:
            require_within_reach(given["means"], steps.mean, steps.points.dtype)
        if len(given) == len(Components._fields) - 1:
            return self._iterate(steps, Components(steps.form, **given), -math.inf, bar)
        random = check_random_state(self.random_state)
        starts = (self._draw_start(steps, weights, random, pool) for _ in range(self.n_init))
        runs = (self._iterate(steps, start._replace(**given), -math.inf, bar) for start in starts)
        best = next(runs)
        for run in runs:
            if run.lower_bound > best.lower_bound + _ROUNDING:
                best = run
        return best

    def _read_start(self, schema: Schema, pool: Pool) -> dict[str, Any]:
        """The fields of the first `Components` that the user gave."""
        given: dict[str, Any] = {}
        form, shape = self.covariance_type, (self.n_components, schema.n_columns)
        if self.weights_init is not None:
            given["weights"] = read_shares(self.weights_init, self.n_components)
        if (means := self.means_init) is not None:
            if hasattr(means, "columns"):
                table = read_like(means, schema, type(self).__name__, argument="means_init")
                means = np.column_stack(table.columns)
            given["means"] = read_array(means, shape, "means_init")
        if self.precisions_init is not None:
            spread = spread_shape(form, *shape)
            given["whiteners"] = read_precisions(self.precisions_init, form, spread, pool)
            given["covariances"] = None  # The first M step replaces them unread.
            if self.max_iter == 0:
                precisions = np.asarray(self.precisions_init, float)
                inverse = np.linalg.inv if form in MATRIX_FORMS else np.reciprocal
                given["covariances"] = inverse(precisions)
        return given

    def _draw_start(
        self, steps: Steps, weights: np.ndarray | None, random: np.random.RandomState, pool: Pool
    ) -> Components:
        """Random numbers are drawn as scikit-learn draws them, so one seed gives one start."""
        points, n_components = steps.points, self.n_components
        if self.init_params == "kmeans":
            kmeans = KMeans(n_components, n_init=1, random_state=random, n_jobs=self.n_jobs)
            steps.assign(kmeans.fit_predict(points.matrix, sample_weight=weights))
            return steps.maximise(kmeans.cluster_centers_)
        if self.init_params == "random":
            shares = random.uniform(size=(points.n_rows, n_components))
            steps.share(shares / shares.sum(axis=1, keepdims=True))
            return steps.maximise(np.tile(steps.mean, (n_components, 1)))
        if self.init_params == "k-means++":
            rows, _ = spread_seeds(Sample(points.matrix, weights, pool), n_components, random, pool)
        elif weights is not None and np.count_nonzero(weights) < n_components:
            raise ValueError(
                f"init_params='random_from_data' needs n_components={n_components} rows with a "
                "positive sample_weight: ask for fewer components."
            )
        else:
            chances = None if weights is None else weights / weights.sum()
            rows = random.choice(points.n_rows, n_components, replace=False, p=chances)
        return steps.around(points.take(rows))

    def _iterate(
        self, steps: Steps, components: Components, previous: float, bar: tqdm | None
    ) -> _Run:
        bounds: list[float] = []
        while len(bounds) < self.max_iter:
            bounds.append(steps.expect(components))
            components = steps.maximise(components.means)
            if bar is not None:
                if len(bounds) % self.verbose_interval == 0:
                    bar.set_postfix_str(f"log likelihood {bounds[-1]:.5f}", refresh=False)
                bar.update()
            if abs(bounds[-1] - previous) < self.tol:
                return _Run(components, bounds, True)
            previous = bounds[-1]
        return _Run(components, bounds, False)

    def _components(self) -> Components:
        """The fitted parameters, checked on each call because users do assign to them."""
        self._check_fitted()
        weights, means = np.asarray(self.weights_, float), np.asarray(self.means_, float)
        factors = np.asarray(self.precisions_cholesky_, float)
        shape = max(weights.size, 1), self._schema.n_columns
        require_shape(weights, shape[:1], "weights_")
        require_shape(means, shape, "means_")
        require_shape(factors, spread_shape(self._form, *shape), "precisions_cholesky_")
        whiteners = transposed(factors, self._form)
        if self._form in MATRIX_FORMS and whiteners[..., 0, 1:].any():
            raise ValueError(
                "precisions_cholesky_ must be upper triangular. Give precisions_init to a fit with "
                "max_iter=0 to have it worked out."
            )
        return Components(self._form, weights, means, self.covariances_, whiteners)

    def _check_state(self) -> None:
        super()._check_state()
        means = self._components().means
        shape = spread_shape(self._form, *means.shape)
        require_array(self.covariances_, "covariances_", FLOATS, *shape)
        if "labels_" in vars(self):  # A mixture may be put together by hand.
            require_indices(self.labels_, "labels_", 2**31, None)

    @cached_property
    def precisions_(self) -> np.ndarray:
        """The inverses of the covariances."""
        self._check_fitted()
        factors = self.precisions_cholesky_
        return factors @ factors.swapaxes(-1, -2) if self._form in MATRIX_FORMS else factors**2

    def _evaluate(self, X: Any, output: str) -> np.ndarray:
        components, points = self._components(), self._points(self._read(X), fitting=False)
        if points.dtype == np.float32 and not self._single:
            points = Points(points.matrix.astype(np.float64))
        n_components = len(components.means)
        if output == "probabilities":
            out = np.empty((points.n_rows, n_components), points.dtype)
        else:
            out = np.empty(points.n_rows, np.int64 if output == "labels" else np.float64)
        with Pool(self.n_jobs, expectation_seconds(points, self._form, n_components)) as pool:
            components.evaluate(points, pool, **{output: out})
        return out

    @shares_parameters(DENSE_ROWS)
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and give ``labels_``."""
        return self.fit(X, sample_weight=sample_weight).labels_

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The most probable component of each row, the first on a tie."""
        return self._evaluate(X, "labels")

    @shares_parameters(NEW_ROWS)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each component, for each row."""
        return self._evaluate(X, "probabilities")

    @shares_parameters(NEW_ROWS)
    def score_samples(self, X: Any) -> np.ndarray:
        """The natural logarithm of the mixture's density at each row."""
        return self._evaluate(X, "scores")

    @shares_parameters(NEW_ROWS)
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log likelihood of the rows."""
        return self._likelihood(X, sample_weight)[0]

    def _likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        """The mean log likelihood, and the number of rows that the weights stand for."""
        scores = self.score_samples(X)
        weights = read_weights(sample_weight, len(scores))
        count = len(scores) if weights is None else weights.sum()
        return weighted_mean(scores, weights), float(count)

    @shares_parameters(NEW_ROWS)
    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion; lower is better. Weights count as repeated rows."""
        score, count = self._likelihood(X, sample_weight)
        return -2 * score * count + self._n_parameters() * math.log(count)

    @shares_parameters(NEW_ROWS)
    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion; lower is better. Weights count as repeated rows."""
        score, count = self._likelihood(X, sample_weight)
        return -2 * score * count + 2 * self._n_parameters()

    def _n_parameters(self) -> int:
        n_components, n_columns = self.means_.shape
        n_spreads = math.prod(spread_shape(self._form, n_components, n_columns))
        if self._form in MATRIX_FORMS:
            n_spreads = n_spreads // n_columns * (n_columns + 1) // 2
        return n_spreads + n_components * n_columns + n_components - 1

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Draw rows from the mixture. Gives the rows and their components, in component order.

        Parameters
        ----------
        n_samples : int, default=1
            How many rows to draw.
        """
        form, weights, means, covariances, _ = self._components()
        if not isinstance(n_samples, Integral) or n_samples < 1:
            raise ValueError(f"n_samples must be a whole number of at least 1, not {n_samples!r}.")
        require_memory(int(n_samples) * 8 * means.shape[1], f"{n_samples:,} rows", "Draw fewer.")
        random = check_random_state(self.random_state)
        counts = random.multinomial(n_samples, weights / weights.sum())
        rows = random.standard_normal((n_samples, means.shape[1]))
        for k, block in enumerate(np.split(rows, counts.cumsum()[:-1])):
            spread = covariances if form == "tied" else covariances[k]
            if form in MATRIX_FORMS:
                block[:] = block @ np.linalg.cholesky(spread).T
            else:
                block *= np.sqrt(spread)
            block += means[k]
        return rows, np.repeat(np.arange(len(counts)), counts)
