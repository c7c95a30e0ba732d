"""A sample: weighted points, in units where squared distances neither overflow nor vanish."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bitgrove._core.distance.points import MAX_TARGETS, Points
from bitgrove._input import read_weights
from bitgrove._threads import SHARE_SECONDS, Pool, blocks
from bitgrove.cluster import _sketches

# Variances and sums of squares between 1/limit and limit leave ample room on both sides.
_SAFE_LIMIT = {4: 1e24, 8: 1e200}
_ORIGIN_ROWS = 9
_MOMENT_WIDTH = 64


@dataclass(eq=False)
class Units:
    """What all parts of a sample share.

    Attributes
    ----------
    exponent : int or None
        Rows of extreme size are a float64 copy, divided by ``2 ** exponent``. None for others.
    weight_exponent : int
        Weights are divided by ``2 ** weight_exponent``, so that the largest is near 1.
    origin : ndarray
        A typical point, which sums are taken relative to.
    variance : float
        The mean of the columns' variances.
    """

    dtype: np.dtype
    exponent: int | None
    weight_exponent: int
    origin: np.ndarray
    variance: float

    def adopt(self, centres: np.ndarray) -> np.ndarray:
        """A copy of given centres in the sample's type and units, none so far as to overflow."""
        reach = 100 * math.sqrt(_SAFE_LIMIT[self.dtype.itemsize])
        near = np.clip(rescale(centres, self.exponent), self.origin - reach, self.origin + reach)
        return np.ascontiguousarray(near, self.dtype)

    def restore(self, matrix: Any, dtype: np.dtype) -> Any:
        """Rows in the sample's units, in those of the data."""
        if self.exponent:
            matrix = rescale(matrix, -self.exponent)
        return matrix.astype(dtype, copy=False)

    def inertia(self, internal: float, power: int = 2) -> float:
        """A weighted sum of powers of distances, in the units of the data and weights as given."""
        with np.errstate(over="ignore"):
            return float(np.ldexp(internal, power * (self.exponent or 0) + self.weight_exponent))


class Sample(Units):
    """The rows to cluster and their weights, if any, both in its units."""

    points: Points
    weights: np.ndarray | None
    first_row: int = 0  # Where it starts, if it is one block of a larger sample.
    sketches: Any = None

    def __init__(self, matrix: Any, sample_weight: Any, pool: Pool) -> None:
        self.exponent = None
        self._describe(Points(matrix), pool)
        if not is_safe(self.variance, self.dtype, math.prod(matrix.shape)):
            self.exponent = math.frexp(largest_size(self.points))[1]
            self._describe(Points(rescale(matrix, self.exponent)), pool)

        self.weights, self.weight_exponent = read_weights(sample_weight, self.points.n_rows), 0
        if self.weights is not None:
            self.weight_exponent = math.frexp(self.weights.max())[1]
            self.weights = np.ldexp(self.weights, -self.weight_exponent)

    def _describe(self, points: Points, pool: Pool) -> None:
        self.points, self.dtype = points, points.dtype
        self.origin = find_origin(origin_rows(points, 0, points.n_rows))
        self.variance = mean_variance(sum_moments(points, self.origin, pool), points.n_rows)

    def sketch(self, n_targets: int, n_passes: int, pool: Pool) -> None:
        """Keep 16-bit codes of the rows, if they will speed up so many searches of each."""
        if self.variance > 0 and _sketches.sketches_pay(self.points, n_targets, n_passes):
            self.sketches = _sketches.sketch(self.points, self.origin, self.variance, pool)

    @classmethod
    def block(cls, units: Units, first_row: int, matrix: Any, weights: np.ndarray | None) -> Self:
        """A run of a larger sample's rows, which are already in its units."""
        block = object.__new__(cls)
        vars(block).update(vars(units), points=Points(matrix), weights=weights, first_row=first_row)
        return block

    def part(self, rows: np.ndarray) -> Self:
        """A copy of some rows, with the units, origin and variance of the whole."""
        part, matrix = object.__new__(type(self)), self.points.matrix
        vars(part).update(vars(self), sketches=None)
        part.points = Points(matrix[rows] if self.points.is_sparse else matrix.take(rows, axis=0))
        part.weights = None if self.weights is None else self.weights[rows]
        return part

    @property
    def total_weight(self) -> float:
        return self.points.n_rows if self.weights is None else float(self.weights.sum())


def origin_rows(points: Points, first_row: int, n_rows: int) -> np.ndarray:
    """Of a few rows at even steps through ``n_rows``, those that the points have."""
    if points.is_sparse:
        return np.zeros((int(first_row == 0), points.n_columns))
    step = -(-n_rows // _ORIGIN_ROWS)
    return points.matrix[-first_row % step :: step].astype(np.float64)


def find_origin(rows: np.ndarray) -> np.ndarray:
    return np.sort(rows, axis=0)[len(rows) // 2]


@np.errstate(over="ignore", invalid="ignore")
def mean_variance(moments: np.ndarray, n_rows: int) -> float:
    sums, squares = moments
    return float((squares - sums * sums / n_rows).sum()) / (n_rows * len(sums))


def is_safe(variance: float, dtype: np.dtype, n_values: int) -> bool:
    """Whether rows can stay in the units that they have."""
    limit = _SAFE_LIMIT[dtype.itemsize]
    return 1 / limit < variance < limit / n_values


def largest_size(points: Points) -> float:
    return float(max(points.values.max(initial=0), -points.values.min(initial=0)))


@np.errstate(over="ignore", invalid="ignore")
def sum_moments(points: Points, origin: np.ndarray, pool: Pool) -> np.ndarray:
    """Each column's sum and sum of squares, relative to ``origin``."""
    n_repeats = 1 if points.is_sparse else -(-_MOMENT_WIDTH // points.n_columns)
    origins = np.tile(origin, n_repeats)

    def add(block: tuple[int, int]) -> np.ndarray:
        moments = np.zeros((2, len(origins)))
        points.kernel("cluster.totals").add_moments(points, origins, moments, *block)
        return moments

    least = least_summing_block(points, 2 * origins.nbytes)
    parts = pool.map(add, summing_blocks(points.n_rows, points.n_rows // least))
    return sum(parts[1:], parts[0]).reshape(2, n_repeats, -1).sum(axis=1)


def least_summing_block(points: Points, sum_bytes: int) -> int:
    """How many rows are worth a thread, and far larger than the sums that they are added to."""
    worth_a_thread = int(SHARE_SECONDS / points.seconds_per_row(1))
    return max(worth_a_thread, 16 * sum_bytes // points.row_bytes, 1)


def summing_blocks(n_rows: int, at_most: int) -> list[tuple[int, int]]:
    """Equal blocks to sum apart. They do not depend on the thread count, nor then do the sums."""
    n_blocks = max(min(at_most, 8), math.isqrt(at_most), 1)
    return blocks(n_rows, -(-n_rows // n_blocks))


def rescale(matrix: Any, exponent: int | None) -> Any:
    """A float64 copy divided by ``2 ** exponent``, which is exact. None leaves it as it is."""
    if exponent is None:
        return matrix
    scaled = matrix.astype(np.float64)
    values = scaled if isinstance(scaled, np.ndarray) else scaled.data
    with np.errstate(over="ignore"):
        np.ldexp(values, -exponent, out=values)
    return scaled


def check_cluster_count(n_clusters: int, n_rows: int) -> None:
    """Refuse more clusters than there are rows, or than the kernels can count."""
    if n_clusters > n_rows:
        raise ValueError(
            f"n_samples={n_rows} should be >= n_clusters={n_clusters}: ask for fewer clusters."
        )
    if n_clusters > MAX_TARGETS:
        raise ValueError(f"n_clusters={n_clusters} is above the limit of {MAX_TARGETS:,}.")
