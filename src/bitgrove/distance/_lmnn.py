"""Large-margin nearest neighbours: a linear map under which neighbours share a class."""

from contextlib import nullcontext
from functools import cache
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.optimize import minimize
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from bitgrove._checks import require_array
from bitgrove._core import margins
from bitgrove._docstrings import DENSE_ROWS, NEW_ROWS, shares_parameters
from bitgrove._input import Table, TableEstimator, read_labels, read_table, require_dense
from bitgrove._linalg import product
from bitgrove._memory import require_memory
from bitgrove._threads import Pool
from bitgrove._warnings import warn
from bitgrove.distance._neighbors import nearest_neighbors
from bitgrove.distance._pairwise import pairwise_distances

# L-BFGS keeps about this many copies of the map.
_COPIES_OF_MAP = 40
# Up to this many rows, sorting their distances takes less time than setting up a search.
_SMALL_CLASS = 64
# Finding the loaded libraries takes milliseconds, as long as a small fit.
_find_thread_pools = cache(ThreadpoolController)


class LMNN(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TableEstimator):
    """Large-margin nearest neighbour metric learning, by Weinberger and Saul.

    It learns a linear map that pulls each row's *targets*, its nearest rows of the same class,
    towards it, and pushes rows of other classes beyond them by a margin. The first targets are
    chosen on standardised columns, so the result does not depend on their units.

    Parameters
    ----------
    n_neighbors : int, default=3
        Targets for each row, or as many as its class has.
    n_components : int, optional
        Columns of the result. By default as many as X has.
    push_weight : float, default=0.1
        The share of the loss that is for pushing, above 0 and up to 1. The rest is for pulling.
        The paper has 0.5, which lets a few rows with many impostors steer the map.
    n_passes : int, default=10
        Each pass chooses targets under the map so far, and fits again. Passes end early if the
        targets stay the same. 1 is the plain method.
    max_iter : int, default=200
        The most L-BFGS iterations in one pass.
    tol : float, default=1e-3
        A pass ends when an iteration lowers the loss by less than this share.
    verbose : bool or int, default=0
        Show a progress bar.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The map. Its Mahalanobis matrix is ``components_.T @ components_``.
    loss_ : float
        The loss at the end of the last pass.
    n_iter_ : int
        Iterations in all passes.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    The first column tells the classes apart, and the second is all but dropped.

    >>> from bitgrove.distance import LMNN
    >>> X = [[0, 0], [0, 5], [0, 9], [1, 1], [1, 4], [1, 8]]
    >>> model = LMNN(n_neighbors=2).fit(X, ["a", "a", "a", "b", "b", "b"])
    >>> abs(model.components_).max(axis=0) > 0.1
    array([ True, False])
    """

    _fitted = ("components_", "loss_", "n_iter_", "_schema")
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "n_components": [Interval(Integral, 1, None, closed="left"), None],
        "push_weight": [Interval(Real, 0, 1, closed="right")],
        "n_passes": [Interval(Integral, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "verbose": ["verbose"],
        "n_jobs": [Integral, None],
    }

    components_: np.ndarray
    loss_: float
    n_iter_: int

    def __init__(
        self,
        n_neighbors: int = 3,
        *,
        n_components: int | None = None,
        push_weight: float = 0.1,
        n_passes: int = 10,
        max_iter: int = 200,
        tol: float = 1e-3,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.push_weight = push_weight
        self.n_passes = n_passes
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.n_jobs = n_jobs

    @shares_parameters(DENSE_ROWS)
    def fit(self, X: Any, y: Any) -> Self:
        """Learn the map from numeric rows without missing values, and their classes.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            The class of each row.
        """
        self._validate_params()
        table = read_table(X)
        given = _dense_numbers(table)
        classes = _read_classes(y, len(given))
        n_components = self._count_components(given.shape[1])
        order = classes.argsort(kind="stable")
        points, scales = _standardise(given[order])
        progress = tqdm(desc=type(self).__name__) if self.verbose else nullcontext()
        seconds = _pair_seconds(len(points), n_components) * self.max_iter
        # Idle BLAS threads spin after each small product, and would take the pool's cores.
        one_blas_thread = _find_thread_pools().limit(limits=1, user_api="blas")
        with one_blas_thread, Pool(self.n_jobs, seconds) as pool, progress as bar:
            mapping, loss, n_iter = self._run_passes(
                points, classes[order], n_components, pool, bar
            )
        with np.errstate(all="ignore"):
            components = mapping / scales
        if not (usable := np.isfinite(components).all(axis=0)).all():
            raise ValueError(
                f"The spread of column {table.schema.label(int(usable.argmin()))!r} is too small "
                "for float64 to hold its inverse. Change its unit."
            )
        self._set_fitted(components_=components, loss_=loss, n_iter_=n_iter, _schema=table.schema)
        return self

    def _count_components(self, n_columns: int) -> int:
        n_components = self.n_components or n_columns
        if n_components > n_columns:
            raise ValueError(
                f"n_components={n_components} is more than X has columns (n_features={n_columns}). "
                "Lower it."
            )
        n_bytes = 8 * _COPIES_OF_MAP * n_components * n_columns
        require_memory(n_bytes, "Learning the map", "Lower n_components.")
        return n_components

    def _run_passes(
        self, points: np.ndarray, classes: np.ndarray, n_components: int, pool: Pool, bar: Any
    ) -> tuple[np.ndarray, float, int]:
        targets = _choose_targets(points, classes, self.n_neighbors, self.n_jobs)
        mapping, n_iter = _start(points, targets, n_components), 0
        for number in range(self.n_passes):
            if number:
                mapped, earlier = product(points, mapping.T), targets
                targets = _choose_targets(mapped, classes, self.n_neighbors, self.n_jobs)
                if np.array_equal(targets, earlier):
                    break
            loss = margins.impostors.Loss(classes, targets, n_components, self.push_weight)
            result = minimize(
                _evaluate,
                mapping.ravel(),
                (points, loss, pool),
                method="L-BFGS-B",
                jac=True,
                callback=None if bar is None else lambda _: bar.update(),
                options={"maxiter": self.max_iter, "ftol": min(self.tol, 1), "gtol": 0},
            )
            mapping, n_iter = result.x.reshape(mapping.shape), n_iter + result.nit
        if result.status == 1:
            warn(
                f"LMNN's loss was still falling after max_iter={self.max_iter} iterations. Raise "
                "max_iter or tol.",
                ConvergenceWarning,
            )
        return mapping, float(result.fun), n_iter

    @shares_parameters(NEW_ROWS)
    def transform(self, X: Any) -> np.ndarray:
        """Map rows to the space in which Euclidean distance is the learned one."""
        return product(_dense_numbers(self._read(X)), self.components_.T)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _check_state(self) -> None:
        super()._check_state()
        require_array(self.components_, "components_", np.float64, None, self._schema.n_columns)


def _start(points: np.ndarray, targets: np.ndarray, n_components: int) -> np.ndarray:
    """The identity or the principal axes, scaled so that targets are about a margin away."""
    axes = np.eye(n_components, points.shape[1])
    if n_components < points.shape[1]:
        # A start need not be exact, and a full SVD of a wide table holds up Ctrl-C for long.
        leading = randomized_svd(points, n_components, random_state=0)[2]
        axes[: len(leading)] = leading
    mapped = product(points, axes.T)
    squares = sum(np.square(mapped - mapped[column]).sum() for column in targets.T)
    return axes / (np.sqrt(squares / targets.size) or 1)


def _evaluate(
    flat_map: np.ndarray, points: np.ndarray, loss: Any, pool: Pool
) -> tuple[float, np.ndarray]:
    """The kernel's loss under a map, and its gradient."""
    mapped = product(points, flat_map.reshape(-1, points.shape[1]).T)
    loss.place(mapped)
    pool.map_ranges(loss.add_rows, len(mapped), _pair_seconds(*mapped.shape))
    return loss.finish(), 2 * product(loss.forces.T, points).ravel()


def _pair_seconds(n_rows: int, n_components: int) -> float:
    return n_rows**2 * (n_components + 8) * 1e-10


def _dense_numbers(table: Table) -> np.ndarray:
    require_dense(table.matrix, "LMNN", "reduce it with TruncatedSVD first")
    return table.to_numeric("LMNN").astype(np.float64, copy=False)


def _read_classes(y: Any, n_rows: int) -> np.ndarray:
    levels, codes = read_labels(y, n_rows)
    if len(levels) != 1:
        raise ValueError(f"y has {len(levels)} columns, but LMNN needs one class for each row.")
    if len(levels[0]) < 2:
        raise ValueError("y has only 1 class, but LMNN needs at least two to push apart.")
    if len(levels[0]) == n_rows:
        raise ValueError("Every class in y has only 1 sample, so no row has a target neighbour.")
    return codes[:, 0]


def _standardise(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns, and what each was divided by: infinity for a constant, which gets no weight."""
    # Powers of two divide exactly, and keep the squares from overflowing or vanishing.
    units = np.ldexp(0.5, np.frexp(np.abs(values).max(axis=0))[1])
    centred = values / units - values[0] / units
    centred -= centred.mean(axis=0)
    deviations = centred.std(axis=0)
    deviations[deviations == 0] = np.inf
    return centred / deviations, deviations * units


def _choose_targets(
    points: np.ndarray, classes: np.ndarray, n_neighbors: int, n_jobs: int | None
) -> np.ndarray:
    """Each row's nearest rows of its class. In a small class, the row itself fills the rest."""
    sizes = np.bincount(classes)
    width = min(n_neighbors, int(sizes.max()) - 1)
    n_bytes = 8 * len(points) * width * (points.shape[1] + 16)
    require_memory(n_bytes, "The target neighbours", "Lower n_neighbors.")
    targets = np.repeat(np.arange(len(points))[:, None], width, axis=1)
    for start, stop in pairwise([0, *sizes.cumsum()]):
        if (k := min(width, stop - start - 1)) > 0:
            found = _nearest_others(points[start:stop], k, n_jobs)
            targets[start:stop, :k] = start + np.sort(found, axis=1)
    return targets


def _nearest_others(points: np.ndarray, k: int, n_jobs: int | None) -> np.ndarray:
    if len(points) > _SMALL_CLASS:
        return nearest_neighbors(points, n_neighbors=k, n_jobs=n_jobs)[1]
    distances = pairwise_distances(points, n_jobs=1)
    np.fill_diagonal(distances, np.inf)
    return distances.argsort(kind="stable")[:, :k]
