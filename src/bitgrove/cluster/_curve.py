"""Rows in the order of their grid cells along a Hilbert curve, which takes a single sort."""

from functools import cache

import numpy as np

from bitgrove._core.density import curve
from bitgrove._threads import Pool, blocks
from bitgrove.cluster._grid import Lattice, column_bounds

# For each number of columns, the levels of the curve that a table of 16-bit steps can span.
_LEVELS = {1: 10, 2: 5, 3: 3}
_LEAST_ROWS = 1 << 12
# The sort cannot be interrupted, and the rows' numbers take bits from the cells'.
_MOST_ROWS = 1 << 24
_BLOCK_ROWS = 1 << 15

_steps = cache(curve.make_steps)


def curve_order(values: np.ndarray, leaf_size: int, radius: float, pool: Pool) -> np.ndarray | None:
    """The rows as int32, or None if the grid is too coarse for a search within ``radius``."""
    n_rows, n_columns = values.shape
    if n_columns not in _LEVELS or not _LEAST_ROWS <= n_rows <= _MOST_ROWS:
        return None
    row_bits, n_levels = (n_rows - 1).bit_length(), _LEVELS[n_columns]
    n_steps = min((64 - row_bits) // n_columns, 30) // n_levels
    lows, highs = column_bounds(values).astype(np.float64)
    n_bins = (1 << n_steps * n_levels) - 1
    width = (highs / n_bins - lows / n_bins).max()  # Cubic cells keep the leaves round.
    if not width:
        return None
    lattice = Lattice(lows, np.full(n_columns, width))
    keys, steps = np.empty(n_rows, np.uint64), _steps(n_columns, n_levels)

    def rank(block: tuple[int, int]) -> None:
        places = lattice.places(values[slice(*block)])
        curve.write_keys(places, steps, n_levels, n_steps, row_bits, block[0], keys)

    pool.map(rank, blocks(n_rows, _BLOCK_ROWS))
    keys.sort()
    # Inside a cell the rows have no order, which matters if it fills leaves and is not small.
    cells = keys[::leaf_size] >> np.uint64(row_bits)
    if width > radius / 2 and (cells[2:] == cells[:-2]).any():
        return None
    order = keys.astype(np.int32)
    order &= (1 << row_bits) - 1
    return order
