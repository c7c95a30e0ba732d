"""Rows in the cells of a grid: what each cell weighs, and what each row gets from its cell."""

from typing import NamedTuple

import numpy as np

from bitgrove._core.density import cells as kernel
from bitgrove.cluster._grid import FEW_ROWS, Cells, Lattice, column_bounds, count_keys, weigh_cells


class Placement(NamedTuple):
    """The occupied cells with their ascending keys, and each row's key."""

    cells: Cells
    cell_keys: np.ndarray
    row_keys: np.ndarray
    counts: np.ndarray  # Of the rows that have each key, if they were counted already.

    def weigh(self, weights: np.ndarray | None) -> np.ndarray:
        """The weight of the rows in each cell."""
        counted = weights is None and len(self.counts)
        totals = self.counts if counted else weigh_cells(self.row_keys, weights)
        return totals.take(self.cell_keys).astype(np.float64, copy=False)

    def to_rows(self, by_cell: np.ndarray) -> np.ndarray:
        """For each row, the integer that its cell has."""
        by_key = np.empty(self.cell_keys[-1] + 1, np.int32)
        by_key[self.cell_keys] = by_cell
        return kernel.look_up(by_key, self.row_keys)


def place(lattice: Lattice, values: np.ndarray, ends: np.ndarray | None = None) -> Placement:
    """Place one or more rows. ``ends`` are their `column_bounds`, if those are known."""
    if len(values) > FEW_ROWS:
        ends = column_bounds(values) if ends is None else ends
        bounds = lattice.places(ends)
        # With no more places than rows, every place can have a key and a count of its own.
        if (n_keys := count_keys(bounds)) <= len(values):
            row_keys = lattice.keys(values, bounds)
            counts = kernel.count_each(row_keys, n_keys)
            (cell_keys,) = (counts > 0).nonzero()
            return Placement(
                Cells(kernel.places_of(cell_keys, bounds)), cell_keys, row_keys, counts
            )
    cells, cell_of_row = lattice.cells(values, ends)
    return Placement(cells, np.arange(len(cells)), cell_of_row, np.empty(0))
