"""The sum of squared errors, which K-means minimises."""

from typing import Any

import numpy as np
from scipy import sparse

from bitgrove._input import read_table, read_weights
from bitgrove._threads import blocks
from bitgrove.metrics._labelings import read_clusters

_BLOCK_VALUES = 1 << 16  # Temporaries stay in the cache.


def sum_of_squared_errors(X: Any, labels: Any, *, sample_weight: Any = None) -> float:
    """The sum of squared Euclidean distances from the rows to the means of their clusters.

    Parameters
    ----------
    X : table or sparse matrix of numbers
    labels : sequence
        Each row's cluster, as labels of any type.
    sample_weight : array of shape (n_samples,), optional
        How much each row counts, in the means and in the sum.

    Returns
    -------
    float
        For K-means that has converged, its ``inertia_``.

    Examples
    --------
    >>> from bitgrove.metrics import sum_of_squared_errors
    >>> sum_of_squared_errors([[0], [2], [10], [14]], ["a", "a", "b", "b"])
    10.0
    """
    matrix = read_table(X).to_averaged("sum_of_squared_errors")
    n_rows = matrix.shape[0]
    codes = read_clusters(labels, n_rows).astype(np.intp)
    weights = read_weights(sample_weight, n_rows)
    if weights is None:
        weights = np.ones(n_rows)
    elif not weights.all():
        kept = weights > 0
        matrix, codes, weights = matrix[kept], codes[kept], weights[kept]
    add_up = _sparse_errors if sparse.issparse(matrix) else _dense_errors
    return float(add_up(matrix, codes, weights, np.bincount(codes, weights)))


def _dense_errors(
    matrix: np.ndarray, codes: np.ndarray, weights: np.ndarray, totals: np.ndarray
) -> float:
    n_rows, n_columns = matrix.shape
    shares = (weights / totals[codes], codes, np.arange(n_rows + 1))
    means = sparse.csc_array(shares, shape=(len(totals), n_rows)) @ matrix
    total, drift = 0.0, np.zeros_like(means)
    for start, stop in blocks(n_rows, max(_BLOCK_VALUES // n_columns, len(totals))):
        rows = slice(start, stop)
        errors = matrix[rows] - means.take(codes[rows], axis=0)
        total += np.einsum("ij,ij,i", errors, errors, weights[rows])
        members = (shares[0][rows], codes[rows], shares[2][: stop - start + 1])
        drift += sparse.csc_array(members, shape=(len(totals), stop - start)) @ errors
    if total == np.inf:
        return total
    # Far from the origin the means are rounded. What that added to the squares is taken off.
    return max(total - np.einsum("ij,ij,i", drift, drift, totals), 0.0)


def _sparse_errors(
    matrix: Any, codes: np.ndarray, weights: np.ndarray, totals: np.ndarray
) -> float:
    """Each stored value's error, and then those of the zeros that share its cluster and column."""
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    n_columns = matrix.shape[1]
    cells, cell_of = np.unique(codes[entries.row] * n_columns + entries.col, return_inverse=True)
    entry_weights, cell_totals = weights[entries.row], totals[cells // n_columns]
    means = np.bincount(cell_of, entry_weights * entries.data) / cell_totals
    zero_weights = np.maximum(cell_totals - np.bincount(cell_of, entry_weights), 0)
    errors = entries.data - means[cell_of]
    return (entry_weights * errors**2).sum() + (zero_weights * means**2).sum()
