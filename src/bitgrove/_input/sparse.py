"""SciPy's sparse matrices, made safe for kernels that trust their indices."""

from typing import Any

import numpy as np
from scipy import sparse

from bitgrove._core.input.compressed import is_canonical
from bitgrove._input.columns import complex_error, has_large_integers


def require_dense(X: Any, owner: str, other_way: str = "", argument: str = "X") -> None:
    """``other_way`` ends the advice, as in "use DBSCAN"."""
    if sparse.issparse(X):
        advice = f"Pass {argument}.toarray()" + (other_way and f", or {other_way}")
        raise TypeError(f"{argument} is sparse, but {owner} needs dense data. {advice}.")


def read_sparse(X: Any) -> Any:
    """A canonical CSR or CSC of floats, which shares the arrays of ``X`` where it can."""
    if X.dtype.kind == "c":
        raise complex_error().about("X")
    try:
        matrix = _compress(X)
    except ValueError as error:
        raise ValueError(f"X is not a valid sparse matrix: {error}. Build it again.") from None
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if has_large_integers(matrix.data):
        raise ValueError(
            "X is sparse and holds integers past 2**52, which are compared exactly only in a dense "
            "table. Pass X.toarray(), or X.astype(float) to accept rounding."
        )
    if matrix.dtype != np.float32:
        matrix.data = matrix.data.astype(np.float64, copy=False)
    return matrix


def _compress(X: Any) -> Any:
    """A new, checked object. SciPy's cached flags may be stale, and its checks modify."""
    if X.format == "coo":
        return sparse.coo_array((X.data, X.coords), shape=X.shape).tocsr()
    if X.format not in ("csr", "csc", "bsr"):
        X = X.tocsr()
    arrays = tuple(
        np.require(array, requirements=["C", "A"]) for array in (X.data, X.indices, X.indptr)
    )
    matrix = getattr(sparse, f"{X.format}_array")(arrays, shape=X.shape)
    limit = X.shape[X.format == "csr"]
    if X.format != "bsr" and is_canonical(matrix.indices, matrix.indptr, limit):
        matrix.has_canonical_format = True
        return matrix
    matrix.check_format(full_check=True)
    if not matrix.nnz and matrix.indptr.any():  # SciPy's check skips this case.
        raise ValueError("indptr must be a non-decreasing sequence")
    return matrix.tocsr() if X.format == "bsr" else matrix


def take_rows(matrix: Any, rows: slice | np.ndarray) -> Any:
    """``matrix[rows]``. A sparse one is not sliced: SciPy would crash if it ran out of memory."""
    if sparse.issparse(matrix) and isinstance(rows, slice):
        rows = np.arange(*rows.indices(matrix.shape[0]))
    return matrix[rows]
