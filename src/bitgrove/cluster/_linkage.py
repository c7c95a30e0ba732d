"""Agglomerative clustering as a function, and the choice of algorithm behind it."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from bitgrove._core.hierarchy import matrix
from bitgrove._interrupt import MANY_ROWS, run_interruptibly
from bitgrove._memory import usable_bytes
from bitgrove._threads import check_n_jobs, checkpoint
from bitgrove._warnings import warn
from bitgrove.cluster._centre_linkage import link_centres
from bitgrove.cluster._dendrogram import (
    CENTRE_METHODS,
    METHODS,
    Links,
    links_of,
    new_merges,
    safe_unit,
)
from bitgrove.cluster._dissimilarities import (
    Dissimilarities,
    Measured,
    dissimilarities,
    in_double,
    read_condensed,
)
from bitgrove.cluster._leaf_order import order_leaves, require_room_to_order
from bitgrove.cluster._single_linkage import link_singly
from bitgrove.distance._metric import Metric
from bitgrove.distance._vectors import VectorMetric
from bitgrove.distance._vocabulary import resolve

_EUCLIDEAN = ("euclidean", "seuclidean", "mahalanobis", "precomputed")


def linkage(
    y: Any,
    method: str = "single",
    metric: Any = "euclidean",
    optimal_ordering: bool = False,
    *,
    n_jobs: int | None = None,
    **params: Any,
) -> np.ndarray:
    """Merge the two closest clusters until one is left, and give SciPy's linkage matrix.

    Parameters
    ----------
    y : table, sequence of sets, strings or series, or 1-D array
        The items to cluster. One dimension of numbers is read as the condensed distances that
        ``pdist`` gives.
    method : {"single", "complete", "average", "weighted", "ward", "centroid", "median"}
        How far apart two clusters are. The last three need Euclidean distances, and take given
        distances to be such.
    metric : str or callable
        Any symmetric metric of ``pairwise_distances``. With "precomputed", ``y`` is a square
        matrix, whose upper triangle is read.
    optimal_ordering : bool
        Whether to order each merge's two clusters so that the distances from each leaf to the next
        have the least sum. It takes two matrices, and time up to cubic in the items.
    n_jobs : int or None
        The number of threads; None uses every core. It does not change the result.
    **params
        The metric's parameters.

    Returns
    -------
    ndarray of shape (n - 1, 4)
        Row i merges two clusters into cluster n + i. It holds their numbers, their distance and
        how many items they have together. Clusters below n are the items.

    Examples
    --------
    >>> linkage([[0], [1], [5], [7]], "average")
    array([[0. , 1. , 1. , 2. ],
           [2. , 3. , 2. , 2. ],
           [4. , 5. , 5.5, 4. ]])
    >>> linkage(["kitten", "mitten", "sitting"], "complete", "levenshtein")[:, 2]
    array([1., 3.])
    """
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"method={method!r:.80} is not known. Choose from {', '.join(METHODS)}.")
    check_n_jobs(n_jobs)
    if optimal_ordering not in (True, False):
        raise ValueError(f"optimal_ordering must be True or False, not {optimal_ordering!r:.80}.")
    source = _read_source(y, method, metric, params)
    if optimal_ordering:
        require_room_to_order(len(source))
    build = partial(build_hierarchy, source, method, n_jobs)
    merges = run_interruptibly(build) if len(source) >= MANY_ROWS else build()
    if optimal_ordering:
        order_leaves(merges, source, n_jobs)
    return merges


def _read_source(y: Any, method: str, metric: Any, params: dict[str, Any]) -> Dissimilarities:
    if _is_condensed(y):
        if params:
            raise TypeError(f"y holds condensed distances, so {next(iter(params))}= has no use.")
        return read_condensed(y)
    resolved, items = in_double(*resolve(metric, params, y)[:2], y)
    require_suitable(resolved, method)
    if resolved.name != "precomputed" and _looks_like_distances(y):
        warn(
            "y looks like a square matrix of distances, but its rows are clustered as points. "
            "If it holds distances, pass metric='precomputed'.",
        )
    return dissimilarities(resolved, items)


def _is_condensed(y: Any) -> bool:
    if isinstance(y, list | tuple):
        return len(y) > 0 and isinstance(y[0], Real)
    if len(getattr(y, "shape", ())) != 1:
        return False
    y = np.asarray(y)
    return _is_condensed(list(y[:1])) if y.dtype == object else y.dtype.kind in "biufc"


def _looks_like_distances(y: Any) -> bool:
    if not (isinstance(y, np.ndarray) and y.dtype.kind in "iuf" and y.ndim == 2):
        return False
    hollow = y.shape[0] == y.shape[1] > 2 and not y.diagonal().any()
    return bool(hollow and y.min() >= 0 and y.any() and np.allclose(y, y.T, atol=0))


def require_suitable(metric: Metric, method: str) -> None:
    """Refuse a metric that the method has no meaning for."""
    if method in CENTRE_METHODS and metric.name not in _EUCLIDEAN:
        raise ValueError(
            f"{method.capitalize()} linkage can only work with Euclidean distances, but metric is "
            f"{metric.name!r}. Use 'euclidean', or average, complete, weighted or single linkage."
        )


def build_hierarchy(
    source: Dissimilarities, method: str, n_jobs: int | None, weights: np.ndarray | None = None
) -> np.ndarray:
    """The linkage matrix, by the quickest algorithm that suits the method and the size.

    ``weights`` are positive float64, and not so far from 1 that their products are out of range.
    """
    n_rows = len(source)
    if n_rows == 1:
        return np.empty((0, 4))
    if method == "single":
        return link_singly(source, n_jobs).to_matrix(n_rows)
    weights = np.ones(n_rows) if weights is None else weights
    if (
        method in CENTRE_METHODS
        and isinstance(source, Measured)
        and isinstance(source.metric, VectorMetric)
        and not _suits_matrix(*source.items.values.shape)
    ):
        links = link_centres(source.items, method, weights, source.metric.unit, n_jobs)
    else:
        links = _link_on_matrix(source, method, weights, n_jobs)
    # Centroid and median linkage can merge at a lower height than they did before.
    return links.to_matrix(n_rows, lowest_first=method not in ("centroid", "median"))


def _suits_matrix(n_rows: int, n_columns: int) -> bool:
    """A matrix saves measuring pairs again, which is quicker for few rows of many columns."""
    few = n_rows <= 500 + 4 * n_columns * (n_columns + 15)
    return few and 8 * n_rows**2 <= usable_bytes() // 2


def _link_on_matrix(
    source: Dissimilarities, method: str, weights: np.ndarray, n_jobs: int | None
) -> Links:
    square, merges = source.square(n_jobs), new_merges(len(source))
    unit = safe_unit(square[0, 1:].max())  # Under a true metric, half the diameter or more.
    try:
        matrix.agglomerate(square, method, 1 / unit, weights, merges, checkpoint)
    except FloatingPointError:
        source.refuse()
    return links_of(merges, method, unit)
