"""Matrices and lists of distances."""

from typing import Any

import numpy as np

from bitgrove._core.distance.points import load_kernel
from bitgrove._docstrings import shares_parameters
from bitgrove._threads import Pool
from bitgrove.distance._blocks import SLOW_SECONDS, condensed_matrix, full_matrix
from bitgrove.distance._direct import measure_directly
from bitgrove.distance._vocabulary import resolve

WAY_OUT = "Pass the rows in batches, or use nearest_neighbors or radius_neighbors."
# Up to this many rows, the half of a square that is not needed costs less than avoiding it.
_SMALL_SQUARE = 64


def pairwise_distances(
    X: Any, Y: Any = None, metric: Any = "euclidean", *, n_jobs: int | None = None, **params: Any
) -> np.ndarray:
    """The distance from each item of X to each item of Y.

    Parameters
    ----------
    X, Y : table, or sequence of sets, strings or series
        The rows or other items that the metric measures. Y defaults to X. If both are data
        frames, their columns are matched by name.
    metric : str or callable
        For vectors: "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski",
        "seuclidean", "mahalanobis", "canberra", "braycurtis", "cosine", "correlation",
        "haversine" or "nan_euclidean". For distributions: "chi2", "kl", "jensenshannon" or "psi".
        For sets and codes: "hamming", "hamming_count", "jaccard", "dice", "rogerstanimoto",
        "russellrao", "sokalsneath" or "yule". Also "gower", "levenshtein", "dtw", "precomputed",
        or a symmetric function of two items.
    n_jobs : int or None
        The number of threads; None uses every core. It does not change the result.
    **params
        The metric's parameters, such as ``p`` and ``w`` for "minkowski".

    Returns
    -------
    ndarray of shape (len(X), len(Y))
        For vectors and distributions, float32 if both inputs are, and otherwise float64.

    Examples
    --------
    >>> pairwise_distances([[0, 0], [3, 4]])
    array([[0., 5.],
           [5., 0.]])
    >>> pairwise_distances([[0, 0]], [[3, 4], [1, 1]], "minkowski", p=1, w=[2, 1])
    array([[10.,  3.]])
    """
    out = measure_directly(metric, params, X, X if Y is None else Y, n_jobs)
    if out is None:
        return full_matrix(*resolve(metric, params, X, Y), n_jobs, WAY_OUT)
    return out


@shares_parameters(pairwise_distances)
def pdist(
    X: Any,
    metric: Any = "euclidean",
    *,
    out: np.ndarray | None = None,
    n_jobs: int | None = None,
    **params: Any,
) -> np.ndarray:
    """The distance from each item of X to those after it, as SciPy's condensed matrix.

    Parameters
    ----------
    X : table, or sequence of sets, strings or series
        The rows or other items that the metric measures.
    out : ndarray, optional
        A vector of floats that the result is copied to, and that is returned. It saves no memory.

    Examples
    --------
    >>> pdist([[0], [1], [5]])
    array([1., 5., 4.])
    """
    distances = _condensed_distances(X, metric, params, n_jobs)
    if out is None:
        return distances
    if not isinstance(out, np.ndarray) or out.dtype.kind != "f" or out.shape != distances.shape:
        raise ValueError(
            f"out must be an array of floats of shape {distances.shape}, not {out!r:.60}."
        )
    out[:] = distances
    return out


def _condensed_distances(
    X: Any, metric: Any, params: dict[str, Any], n_jobs: int | None
) -> np.ndarray:
    if (type(X) is list or (type(X) is np.ndarray and X.ndim)) and len(X) <= _SMALL_SQUARE:
        square = measure_directly(metric, params, X, X, n_jobs)
        if square is not None:
            out = np.empty((square.size - len(X)) // 2, square.dtype)
            load_kernel("distance.triangles", out.dtype).condense(square, 0, 0, len(X), out)
            return out
    resolved, items, _ = resolve(metric, params, X)
    return condensed_matrix(resolved, items, n_jobs, WAY_OUT)


@shares_parameters(pairwise_distances)
def paired_distances(
    X: Any, Y: Any, metric: Any = "euclidean", *, n_jobs: int | None = None, **params: Any
) -> np.ndarray:
    """The distance from each item of X to the item of Y in the same place.

    Parameters
    ----------
    X, Y : table, or sequence of sets, strings or series
        Equally many items. If both are data frames, their columns are matched by name.

    Examples
    --------
    >>> paired_distances([[0, 0], [1, 1]], [[3, 4], [1, 1]])
    array([5., 0.])
    """
    out = measure_directly(metric, params, X, Y, n_jobs, paired=True)
    if out is not None:
        return out
    if Y is None:
        raise TypeError("Y is None, but paired_distances needs an item of Y for each item of X.")
    resolved, items, others = resolve(metric, params, X, Y)
    if len(items) != len(others):
        raise ValueError(f"X has {len(items)} items and Y has {len(others)}: they must be as many.")
    seconds = len(items) * resolved.seconds_per_pair(items, others)

    def measure(start: int, stop: int) -> np.ndarray:
        if stop - start == len(items):
            return resolved.paired(items, others)
        rows = np.arange(start, stop)
        return resolved.paired(items.take(rows), others.take(rows))

    # Sharing out the items means copying them, which only slow metrics win back.
    with Pool(n_jobs, seconds) as pool:
        slow = seconds > len(items) * SLOW_SECONDS
        return np.concatenate(pool.map_ranges(measure, len(items), seconds if slow else 0))
