"""The sum of squared errors, which K-means minimises."""

from typing import Any

import numpy as np
from scipy import sparse

from bitgrove._core.info import counting
from bitgrove._core.metrics import errors as kernel
from bitgrove._input import read_table, read_weights
from bitgrove._threads import blocks
from bitgrove.info._labels import Labels, join
from bitgrove.metrics._labelings import read_clusters

_BLOCK_VALUES = 1 << 18  # Short sums round little, and Ctrl-C is seen between them.
# Taking this share off a sum of squares costs four of its bits.
_MOST_EXCESS = 15 / 16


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
    table, owner = read_table(X), "sum_of_squared_errors"
    matrix = table.to_averaged(owner, finite=False)
    n_rows = matrix.shape[0]
    codes = read_clusters(labels, n_rows)
    weights = read_weights(sample_weight, n_rows)
    if weights is not None and not weights.all():
        table.require_finite(matrix, owner)
        kept = weights > 0
        matrix, codes, weights = matrix[kept], codes[kept], weights[kept]
    totals = counting.count(codes, int(codes.max()) + 1, weights)
    add_up = _sparse_errors if sparse.issparse(matrix) else _dense_errors
    with np.errstate(over="ignore", invalid="ignore"):
        total = float(add_up(matrix, codes, weights, totals))
    if not np.isfinite(total):  # Looking first would take half as long as the sum.
        table.require_finite(matrix, owner)
    return total


def _dense_errors(
    matrix: np.ndarray, codes: np.ndarray, weights: np.ndarray | None, totals: np.ndarray
) -> float:
    def measure_from(centres: np.ndarray) -> tuple[float, float, np.ndarray]:
        """The sum of squares, what the centres' distance from the means adds, and the way there."""
        total, drift = 0.0, np.zeros(centres.shape)
        for start, stop in blocks(len(matrix), _BLOCK_VALUES // matrix.shape[1] + 1):
            part = None if weights is None else weights[start:stop]
            clusters = codes[start:stop].astype(np.intp)
            total += kernel.add_errors(matrix[start:stop], clusters, part, totals, centres, drift)
        return total, np.einsum("ij,ij,i", drift, drift, totals), drift

    # Members are near enough to the means for one pass, unless they are outliers or overflow.
    members = np.zeros(len(totals), np.intp)
    members[codes] = np.arange(len(codes))
    total, excess, _ = measure_from(matrix[members].astype(np.float64, copy=False))
    if not excess <= _MOST_EXCESS * total < np.inf:
        means = measure_from(np.zeros((len(totals), matrix.shape[1])))[2]
        total, excess, _ = measure_from(means)
    return total if total == np.inf else max(total - excess, 0.0)


def _sparse_errors(
    matrix: Any, codes: np.ndarray, weights: np.ndarray | None, totals: np.ndarray
) -> float:
    """Each stored value's error, and then those of the zeros that share its cluster and column."""
    if not matrix.nnz:
        return 0.0
    lengths = np.diff(matrix.indptr)
    clusters = Labels(codes.repeat(lengths), len(totals))
    columns = Labels(matrix.indices.astype(np.int32, copy=False), matrix.shape[1])
    cell_of, n_cells, _ = join(clusters, columns)
    entry_weights = np.ones(matrix.nnz) if weights is None else weights.repeat(lengths)
    cell_totals = np.ones(n_cells)  # An empty cell has the mean 0, whatever its weight.
    cell_totals[cell_of] = totals.take(clusters.codes)
    means = counting.count(cell_of, n_cells, entry_weights * matrix.data) / cell_totals
    if np.isinf(means).any():  # A sum can overflow where its mean does not.
        shares = entry_weights / cell_totals.take(cell_of)
        means = counting.count(cell_of, n_cells, shares * matrix.data)
    zero_weights = np.maximum(cell_totals - counting.count(cell_of, n_cells, entry_weights), 0)
    errors = matrix.data - means.take(cell_of)
    return (entry_weights * errors**2).sum() + (zero_weights * means * means).sum()
