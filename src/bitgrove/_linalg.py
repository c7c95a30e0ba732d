"""Dense linear algebra in steps. BLAS and LAPACK do not see Ctrl-C, so no call may be long."""

from functools import partial
from itertools import product as each_of

import numpy as np
from scipy.linalg import lapack, solve_triangular

from bitgrove._interrupt import run_interruptibly
from bitgrove._threads import blocks, checkpoint

# Multiplications that take one core about a tenth of a second.
_STEP_WORK = 2**31
_STEP_COLUMNS = 1024
# Eigenvectors of this many columns take a few hundredths of a second.
_EIGEN_COLUMNS = 400


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """``left @ right`` for two matrices."""
    shape = len(left), *right.shape
    tile = list(shape)
    while tile[0] * tile[1] * tile[2] > _STEP_WORK:
        tile[tile.index(max(tile))] = (max(tile) + 1) // 2
    if tuple(tile) == shape:
        return left @ right
    result = np.zeros(shape[::2], np.result_type(left, right))
    for spans in each_of(*map(blocks, shape, tile)):
        checkpoint()
        rows, inner, columns = (slice(*span) for span in spans)
        result[rows, columns] += left[rows, inner] @ right[inner, columns]
    return result


def pivoted_cholesky(matrix: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray, int]:
    """L, an order and a rank, such that LLᵀ is the matrix in that order if the rank is full.

    The next column is the one of its block that the earlier ones explain least. Column
    ``order[rank]`` is the first that has no more than ``noise`` left.
    """
    size = len(matrix)
    factor, order = np.zeros((size, size)), np.arange(size)
    for start, stop in blocks(size, _STEP_COLUMNS):
        span, done = slice(start, stop), factor[start:, :start]
        left = matrix[start:, span] - product(done, done[: stop - start].T)
        corner, pivots, rank, _ = lapack.dpstrf(left[: stop - start], noise, lower=True)
        pivots -= 1
        order[span] = start + pivots
        if corner[0, 0] ** 2 <= noise:  # LAPACK takes any first pivot that is positive.
            rank = 0
        if start + rank < stop:
            return factor, order, start + rank
        factor[span] = factor[span][pivots]
        factor[span, span] = np.tril(corner)
        for top, bottom in blocks(size - stop, _STEP_COLUMNS):
            rows = left[stop - start + top : stop - start + bottom, pivots]
            factor[stop + top : stop + bottom, span] = _solve(corner, rows.T).T
    return factor, order, size


def invert_lower(factor: np.ndarray) -> np.ndarray:
    """Replace a lower triangular matrix with its inverse, a block at a time."""
    spans = [slice(*span) for span in blocks(len(factor), _STEP_COLUMNS)]
    for i, rows in enumerate(spans):
        for columns in spans[:i]:
            inner = slice(columns.start, rows.start)
            sums = product(factor[rows, inner], factor[inner, columns])
            factor[rows, columns] = -_solve(factor[rows, rows], sums)
        factor[rows, rows] = lapack.dtrtri(factor[rows, rows], lower=True)[0]
    return factor


def decompose_symmetric(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues from the lowest, and their vectors as columns. It is one step, however long."""
    step = partial(np.linalg.eigh, matrix)
    values, vectors = run_interruptibly(step) if len(matrix) >= _EIGEN_COLUMNS else step()
    return values, vectors


def _solve(lower: np.ndarray, values: np.ndarray) -> np.ndarray:
    checkpoint()
    return solve_triangular(lower, values, lower=True, check_finite=False)
