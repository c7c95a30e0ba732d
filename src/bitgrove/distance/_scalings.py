"""Changes of coordinates that turn weighted, standardised and Mahalanobis metrics into plain ones.

Rows are centred before they are scaled, so that a large offset costs no digits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bitgrove._checks import require_array
from bitgrove._input.parameters import read_floats
from bitgrove._linalg import decompose_symmetric, invert_lower, pivoted_cholesky, product
from bitgrove._memory import require_memory
from bitgrove._state import Record
from bitgrove._threads import blocks
from bitgrove.distance._formulas import SIMILARITIES, compile_formula, vector_kernel
from bitgrove.distance._metric import DenseRows

_BLOCK_VALUES = 1 << 16
_CENTRE_ROWS = 32
_DOUBLE = np.dtype(np.float64)


@dataclass(frozen=True, eq=False)
class Scaling(Record):
    """``(x - centre) * scales``, and then its dot product with each row of `axes`, if any."""

    centre: np.ndarray
    scales: np.ndarray
    axes: np.ndarray | None = None

    def apply(self, values: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """The new coordinates. Not by BLAS, whose result for a row depends on where it stands."""
        axes = None
        if self.axes is not None:
            dot = compile_formula(SIMILARITIES["dot"], _DOUBLE)
            axes = vector_kernel(_DOUBLE).Panels(dot, self.axes)
        out = np.empty(values.shape, dtype)
        for start, stop in _row_blocks(values):
            scaled = (values[start:stop] - self.centre) * self.scales
            if axes is not None:
                rows, scaled = DenseRows(scaled), np.empty_like(scaled)
                axes.fill(rows, 0, len(rows), scaled)
            out[start:stop] = scaled
        return out

    def check(self) -> None:
        (size,) = require_array(self.centre, "the metric's centre", np.float64, None)
        require_array(self.scales, "the metric's scales", np.float64, size)
        if self.axes is not None:
            require_array(self.axes, "the metric's axes", np.float64, size, size)


def _row_blocks(values: np.ndarray) -> list[tuple[int, int]]:
    return blocks(len(values), _BLOCK_VALUES // values.shape[1] + 1)


def _deviations(samples: list[np.ndarray], centre: np.ndarray) -> Iterator[np.ndarray]:
    for values in samples:
        for start, stop in _row_blocks(values):
            yield values[start:stop] - centre


def _mean(samples: list[np.ndarray]) -> np.ndarray:
    """Exact in a constant column."""
    first, n_rows = samples[0][0].astype(np.float64), sum(map(len, samples))
    return first + sum(block.sum(axis=0) for block in _deviations(samples, first)) / n_rows


def _typical(samples: list[np.ndarray]) -> np.ndarray:
    """A median of some rows. An outlier would drag the mean away, and cost all others digits."""
    rows = np.concatenate([values[:: len(values) // _CENTRE_ROWS + 1] for values in samples])
    return np.sort(rows, axis=0)[len(rows) // 2].astype(np.float64)


@np.errstate(over="ignore", invalid="ignore")
def _standardising(samples: list[np.ndarray], name: str, way_out: str) -> Scaling:
    """To mean 0 and sample variance 1. A constant column gets the scale 0."""
    n_rows = sum(map(len, samples))
    if n_rows < 2:
        raise ValueError(f"metric={name!r} cannot estimate a spread from 1 sample. {way_out}")
    centre = _mean(samples)
    # Squares are taken in units of the largest deviation, where they cannot overflow.
    reach = np.max([np.abs(block).max(axis=0) for block in _deviations(samples, centre)], axis=0)
    varies = reach > 0
    reach[~varies] = 1
    squares = sum(np.square(block / reach).sum(axis=0) for block in _deviations(samples, centre))
    spread = reach * np.sqrt(squares / (n_rows - 1))
    scales = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
    if not (usable := np.isfinite(centre) & np.isfinite(spread) & np.isfinite(scales)).all():
        raise ValueError(
            f"The spread of the column at position {usable.argmin()} is too large or too small for "
            f"float64, so metric={name!r} cannot divide by it. Change its unit."
        )
    return Scaling(centre, scales)


def read_parameter(value: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    array = read_floats(value, name).copy()
    if array.shape != shape:
        raise ValueError(
            f"{name} has shape {array.shape}, but X has {shape[0]} columns, so it needs {shape}."
        )
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity. Give it finite numbers.")
    return array


def weighting(samples: list[np.ndarray], w: Any, exponent: float, centring: bool) -> Scaling:
    """Multiply each column's term, a power of the values, by its weight."""
    weights = read_parameter(w, "w", samples[0].shape[1:])
    if weights.min() < 0:
        raise ValueError(f"w[{weights.argmin()}] is {weights.min()}. Weights must be 0 or more.")
    scales = np.where(weights > 0, weights ** (1 / exponent), 0)
    return Scaling(_typical(samples) if centring else np.zeros_like(scales), scales)


def standardising(samples: list[np.ndarray], V: Any) -> Scaling:
    """For seuclidean: by the variances `V`, or else by those of all the samples."""
    if V is None:
        return _standardising(samples, "seuclidean", "Pass the variances as V=.")
    variances = read_parameter(V, "V", samples[0].shape[1:])
    if variances.min() <= 0:
        raise ValueError(
            f"V[{variances.argmin()}] is {variances.min()}. Variances must be positive: drop a "
            "column that has none."
        )
    return Scaling(_typical(samples), variances**-0.5)


def whitening(samples: list[np.ndarray], VI: Any, V: Any, labels: list[str]) -> Scaling:
    """For mahalanobis: by the inverse covariance, the covariance, or that of all the samples."""
    size = len(labels)
    require_memory(40 * size**2, f"A covariance of {size:,} columns", "Use 'seuclidean'.")
    if VI is not None and V is not None:
        raise TypeError("metric='mahalanobis' takes VI= or V=, but both were given. Leave one out.")
    if VI is not None:
        scales, matrix = _equilibrate(VI, "VI", size)
        return Scaling(_typical(samples), scales, _square_root(matrix))
    if V is None:
        standard = _standardising(samples, "mahalanobis", "Pass the inverse covariance as VI=.")
        scales, matrix = standard.scales, _correlations(samples, standard)
    else:
        spreads, matrix = _equilibrate(V, "V", size)
        scales = 1 / spreads
    # Rounding the rows to their type leaves a dependent column about this much variance.
    noise = max(size * np.finfo(np.float64).eps, (4 * np.finfo(samples[0].dtype).eps) ** 2)
    factor, order, rank = pivoted_cholesky(matrix, noise * np.linalg.norm(matrix, 1))
    if rank < size:
        if V is not None:
            _decompose(matrix, "V")
        raise _singular(f"column {labels[order[rank]]!r} is constant, or a combination of others")
    return Scaling(_typical(samples), scales, invert_lower(factor).take(order.argsort(), axis=1))


def _correlations(samples: list[np.ndarray], standard: Scaling) -> np.ndarray:
    n_rows, size = sum(map(len, samples)), len(standard.centre)
    if n_rows <= size:
        raise _singular(f"{n_rows} rows are too few for {size} columns")
    products = np.zeros((size, size))
    for values in samples:
        for start, stop in blocks(len(values), max(_BLOCK_VALUES // size, 1024)):
            scaled = (values[start:stop] - standard.centre) * standard.scales
            products += product(scaled.T, scaled)
    return products / (n_rows - 1)


def _equilibrate(given: Any, name: str, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The roots of the diagonal, and the symmetric part of the matrix with those divided out."""
    matrix = read_parameter(given, name, (size, size))
    roots = np.sqrt(np.abs(matrix.diagonal()))
    roots[roots == 0] = 1
    matrix *= 0.5 / roots
    matrix /= roots[:, None]
    return roots, matrix + matrix.T


def _square_root(inverse: np.ndarray) -> np.ndarray:
    """Axes A with AᵀA = VI. Cholesky's are ten times quicker to find, unless VI is singular."""
    factor, order, rank = pivoted_cholesky(inverse, 0)
    if rank == len(inverse):
        return np.ascontiguousarray(factor[order.argsort()].T)
    values, vectors = _decompose(inverse, "VI")
    return np.ascontiguousarray((vectors * np.sqrt(np.maximum(values, 0))).T)


def _decompose(matrix: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = decompose_symmetric(matrix)
    # The matrix may have been inverted in float32.
    if values[0] < -len(matrix) * np.finfo(np.float32).eps * abs(values[-1]):
        raise ValueError(
            f"{name} is not positive semi-definite, so some distances would be imaginary. Leave it "
            "out to have it estimated, or take it from sklearn.covariance.LedoitWolf."
        )
    return values, vectors


def _singular(reason: str) -> ValueError:
    return ValueError(
        f"The covariance for metric='mahalanobis' is singular: {reason}. Drop columns, or pass "
        "VI=, such as the precision_ of sklearn.covariance.LedoitWolf."
    )
