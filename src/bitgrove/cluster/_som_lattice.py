"""The lattice of a self-organising map: where its units lie, and which are neighbours."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from bitgrove._core.models import som as kernel
from bitgrove._threads import Pool

# Diagonal neighbours on a square lattice are 1.41 apart; the next ring of hexagons is at 1.73.
_NEIGHBOURING = 1.5
_SECONDS_PER_TERM = 2e-10


class Lattice(NamedTuple):
    """Units numbered row by row, one apart. Odd rows of hexagons lie half a unit to the right."""

    n_rows: int
    n_columns: int
    hexagonal: bool

    @property
    def row_spacing(self) -> float:
        return math.sqrt(3) / 2 if self.hexagonal else 1.0

    def positions(self) -> np.ndarray:
        """Each unit's x and y."""
        rows, columns = np.divmod(np.arange(self.n_rows * self.n_columns), self.n_columns)
        return np.column_stack([columns + self.hexagonal * (rows % 2) / 2, rows * self.row_spacing])

    def are_neighbours(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        positions = self.positions()
        return np.hypot(*(positions[first] - positions[second]).T) < _NEIGHBOURING

    def blur(self, values: np.ndarray, sigma: float, pool: Pool) -> np.ndarray:
        """For each unit, the sum of all units' rows of values, weighted by a Gaussian of distance.

        The Gaussian is a product of one across and one down. On hexagons that holds between the
        even or odd rows on one side and the even or odd rows on the other.
        """

        def along(given: np.ndarray, spacing: float, stagger: float, out: np.ndarray) -> None:
            seconds = given.size * out.shape[1] * _SECONDS_PER_TERM
            task = partial(kernel.blur, given, spacing, stagger, sigma, out)
            pool.map_ranges(task, len(given), seconds)

        grid = values.reshape(self.n_rows, self.n_columns, -1)
        blurred, step = np.zeros_like(grid), 1 + self.hexagonal
        for source, target in np.ndindex(step, step):
            across = np.zeros_like(grid[source::step])
            along(grid[source::step], 1, (target - source) / 2, across)
            down = step * self.row_spacing, (target - source) * self.row_spacing
            along(across.swapaxes(0, 1), *down, blurred[target::step].swapaxes(0, 1))
        return blurred.reshape(values.shape)

    def u_matrix(self, prototypes: np.ndarray) -> np.ndarray:
        """The mean distance from each unit's prototype to its neighbours' (Ultsch, 1990)."""
        units = np.arange(len(prototypes))
        sums, counts = np.zeros((2, len(units)))
        for offset in sorted({1, self.n_columns - 1, self.n_columns, self.n_columns + 1} - {0}):
            first = units[:-offset][self.are_neighbours(units[:-offset], units[offset:])]
            distances = np.linalg.norm(prototypes[first] - prototypes[first + offset], axis=1)
            for ends in (first, first + offset):
                sums[ends] += distances
                counts[ends] += 1
        return (sums / np.maximum(counts, 1)).reshape(self.n_rows, self.n_columns)
