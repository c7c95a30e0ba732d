"""Nearest-neighbour estimates of mutual information, in nats."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from bitgrove._core.info import neighbors
from bitgrove._lazy import cached_property
from bitgrove._threads import Pool, blocks
from bitgrove.info._cells import cross_tabulate
from bitgrove.info._labels import Labels


class Continuous(NamedTuple):
    """A variable's known values: standardised, untied and sorted. A constant has none."""

    values: np.ndarray
    rows: np.ndarray
    missing: np.ndarray | None


def make_continuous(values: np.ndarray, noise: np.ndarray) -> Continuous:
    """Prepare finite values and NaN. ``noise`` holds a standard normal draw for each row."""
    missing = np.isnan(values)
    if not missing.any():
        return Continuous(*_sort(_jitter(values, noise)), None)
    known = np.flatnonzero(~missing)
    ordered, order = _sort(_jitter(values[known], noise[known]))
    return Continuous(ordered, known[order], missing)


def _sort(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = values.argsort()
    return values.take(order), order


def _jitter(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Scale to unit variance, with just enough noise to part equal values."""
    if not len(values) or (low := values.min()) == (high := values.max()):
        return values[:0]
    values = np.ldexp(values, -math.frexp(max(-low, high))[1])  # Exact, and squares stay finite.
    # The centre and spread are robust ones, so that an outlier does not drown the rest in noise.
    sample = np.sort(values[:: len(values) // 512 + 1])
    centre = sample[len(sample) // 2]
    values -= centre
    deviation = values.std()
    gaps = np.sort(np.abs(sample[sample != centre] - centre))
    amplitudes = np.maximum(np.abs(values), gaps[len(gaps) // 2] if len(gaps) else deviation)
    # More rows need more room between equal values, or they would round back into ties.
    amplitudes *= max(1e-10, 1e-13 * len(values))
    amplitudes *= noise
    values += amplitudes
    values /= deviation
    return values


class Estimator:
    """What the estimates of one call share."""

    def __init__(self, n_rows: int, n_neighbors: int, pool: Pool) -> None:
        self.n_rows = n_rows
        self.n_neighbors = n_neighbors
        self.pool = pool

    @cached_property
    def digammas(self) -> np.ndarray:
        return digamma(np.arange(self.n_rows + 1.0))

    def estimate(self, x: Continuous | Labels, y: Continuous | Labels) -> float:
        """``y`` has no missing values."""
        if isinstance(x, Labels):
            if isinstance(y, Labels):
                return cross_tabulate(x, y).mutual_information()
            return self._ross(y, x)
        known = self._ross(x, y) if isinstance(y, Labels) else self._kraskov(x, y)
        if x.missing is None:
            return known
        # The chain rule: what being missing tells, and then what the value tells if there is one.
        is_missing = Labels(x.missing.view(np.uint8), 2)
        return self.estimate(is_missing, y) + known * (1 - x.missing.mean())

    def _ross(self, x: Continuous, y: Labels) -> float:
        values, classes = x.values, y.codes.take(x.rows).astype(np.int32, copy=False)
        sizes = np.bincount(classes)
        if (sizes == 1).any():  # A row alone in its class has no neighbour.
            kept = sizes.take(classes) > 1
            values, classes = values[kept], classes[kept]
            sizes[sizes == 1] = 0
        if np.count_nonzero(sizes) < 2:
            return 0.0
        return self._average(neighbors.Line(values, classes, sizes), len(values))

    def _kraskov(self, x: Continuous, y: Continuous) -> float:
        if len(x.values) < 2 or not len(y.values):
            return 0.0
        y_values, y_rows = y.values, y.rows
        if x.missing is not None:
            kept = ~x.missing.take(y_rows)
            y_values, y_rows = y_values[kept], y_rows[kept]
            y_values /= y_values.std() or 1.0
        ranks = np.empty(self.n_rows, np.int32)
        ranks[y_rows] = np.arange(len(y_rows), dtype=np.int32)
        return self._average(neighbors.Plane(x.values, y_values, ranks.take(x.rows)), len(y_rows))

    def _average(self, points: "neighbors.Line | neighbors.Plane", n_points: int) -> float:
        k, total = min(self.n_neighbors, n_points - 1), 0.0
        # A point costs up to k² steps, and Ctrl-C is seen between blocks.
        for start, stop in blocks(n_points, neighbors.LEAF_SIZE * (2**20 // (k + 16) ** 2 + 1)):
            self.pool.checkpoint()
            total += points.sum_terms(start, stop, k, self.digammas)
        return max(0.0, self.digammas[n_points] - total / n_points)
