"""What a hierarchy is built from: items under a metric, or distances that the user gives."""

import math
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from bitgrove._core.distance.points import load_kernel
from bitgrove._core.hierarchy import matrix, spanning
from bitgrove._input.parameters import read_floats
from bitgrove._limits import MAX_ROWS, Shape
from bitgrove._threads import Pool, blocks
from bitgrove.distance._blocks import full_matrix, new_matrix, walk_blocks
from bitgrove.distance._given import PrecomputedMetric
from bitgrove.distance._metric import Metric
from bitgrove.distance._sparse import SparseMetric
from bitgrove.distance._vectors import VectorMetric

DOUBLE = np.dtype(np.float64)
WAY_OUT = (
    "Ward, centroid and median linkage on dense rows, single linkage, and any linkage with a "
    "connectivity graph need no matrix. Or cluster a sample, or use Birch."
)
_COPY_SECONDS = 2e-9
_BAND_ROWS = 128
_CHECKED_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Measured:
    """Items, and the symmetric metric that measures them."""

    metric: Metric
    items: Any

    def __len__(self) -> int:
        return len(self.items)

    def square(self, n_jobs: int | None, way_out: str = WAY_OUT) -> np.ndarray:
        """A new, symmetric float64 matrix of the distances, which nobody has checked."""
        metric, items = self.metric, self.items
        if metric.dtype == DOUBLE:
            return full_matrix(metric, items, items, n_jobs, way_out)
        square = new_matrix((len(self), len(self)), DOUBLE, way_out)

        def store(start: int, first: int, block: np.ndarray) -> None:
            square[start : start + block.shape[0], first : first + block.shape[1]] = block

        with Pool(n_jobs, square.size * metric.seconds_per_pair(items, items)) as pool:
            walk_blocks(metric, items, items, store, pool)
        return square

    def refuse(self) -> NoReturn:
        raise ValueError(
            f"Under metric={self.metric.name!r}, some distances are NaN, negative or too large, "
            "but a hierarchy needs a finite one for every pair. Fill in missing values, drop rows "
            "that have too few, or choose another metric."
        )


@dataclass(frozen=True)
class Given:
    """Distances in condensed form, or a square matrix whose upper triangle is read."""

    values: np.ndarray
    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    def square(self, n_jobs: int | None, way_out: str = WAY_OUT) -> np.ndarray:
        """A new, symmetric float64 matrix of the distances, which nobody has checked."""
        size = self.n_rows
        square = new_matrix((size, size), DOUBLE, way_out)
        mirror = load_kernel("distance.triangles", DOUBLE).mirror
        values, starts = self.upper_rows()

        def fill(band: tuple[int, int]) -> None:
            matrix.spread(values, starts, square, *band)
            mirror(square, *band, band[0], size)

        with Pool(n_jobs, square.size * _COPY_SECONDS) as pool:
            pool.map(fill, blocks(size, _BAND_ROWS))
        return square

    def upper_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Flat values, and where each row's distances to the later rows begin among them."""
        rows = np.arange(self.n_rows)
        starts = rows * (self.n_rows + 1) + 1
        if self.values.ndim == 1:
            starts -= (rows + 1) * (rows + 2) // 2
        return np.ascontiguousarray(self.values, DOUBLE).reshape(-1), starts

    def refuse(self) -> NoReturn:
        flat = self.values.reshape(-1)
        unsound = ~((flat >= 0) & (flat < np.inf))
        place = int(unsound.argmax() if unsound.any() else flat.argmax())
        raise ValueError(
            f"The given distances hold {flat[place]} at flat index {place}, but a hierarchy needs "
            "them finite, not negative, and of a size that can be summed. Replace such values."
        )


Dissimilarities = Measured | Given


def read_condensed(y: Any) -> Given:
    """Distances in the order of ``pdist``."""
    values = read_floats(y, "y", Shape(MAX_ROWS**2 // 2, MAX_ROWS**2 // 2))
    n_rows = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if n_rows * (n_rows - 1) // 2 != len(values):
        raise ValueError(
            f"y has one dimension, so it is read as condensed distances, but its length of "
            f"{len(values):,} is not n(n - 1)/2 for any n. To cluster single values, pass them as "
            "a column: numpy.reshape(y, (-1, 1))."
        )
    return Given(values, n_rows)


def in_double(metric: Metric, items: Any, X: Any) -> tuple[Metric, Any]:
    """Read float32 rows again as float64, as SciPy does: rounded distances would change merges."""
    if metric.dtype == DOUBLE or not isinstance(metric, VectorMetric | SparseMetric):
        return metric, items
    metric = replace(metric, type_name=DOUBLE.name)
    return metric, metric.read(X)


def dissimilarities(metric: Metric, items: Any) -> Dissimilarities:
    """What ``resolve`` gave, if a hierarchy can be built from it."""
    if not len(items):
        raise ValueError("There are no items to cluster: give at least one.")
    if isinstance(metric, PrecomputedMetric):
        return Given(items.values if items.ids is None else items.values[:, items.ids], len(items))
    if not metric.symmetric:
        raise ValueError(
            f"metric={metric.name!r} depends on the order of the two items here, but a hierarchy "
            "needs a symmetric one. For distributions, use 'jensenshannon'."
        )
    return Measured(metric, items)


def require_distances(source: Dissimilarities, values: np.ndarray, n_jobs: int | None) -> None:
    """Refuse the source unless ``values``, contiguous float64, are finite and not negative."""
    flat = values.reshape(-1)
    with Pool(n_jobs, flat.size * 5e-10) as pool:
        spans = blocks(flat.size, _CHECKED_AT_ONCE)
        if not all(pool.map(lambda span: spanning.are_distances(flat[slice(*span)]), spans)):
            source.refuse()
