"""A sparse grid, which stores only its occupied cells.

A `Lattice` gives each row a *place*: its whole coordinates. `Cells` are the distinct places::

    lattice = Lattice.dividing(values, n_bins=32)
    cells, cell_of_row = lattice.cells(values)
    dense = weigh_cells(cell_of_row, weights) >= threshold
    labels = cells.take(dense).components()

A coarser level is ``Cells.of(cells.coordinates >> 1)``, a subspace is ``Cells.of(places[:,
columns])``, and more rows are merged in by stacking their places under the coordinates. Cells are
sorted, so nothing about them depends on the order of the rows.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bitgrove._checks import require, require_array, require_finite, require_within
from bitgrove._core.density import cells as kernel
from bitgrove._lazy import cached_property
from bitgrove._state import Record
from bitgrove._threads import blocks, checkpoint

_BLOCK_ROWS = 1 << 17
# Up to so many possible keys for each row, a bit for each is quicker than a sort.
_BITS_PER_ROW = 128
_KEY_LIMIT = 1 << 62
FEW_ROWS = 256
_FARTHEST = 1 << 30  # Coordinates are clipped here, which leaves room to add an offset.


@dataclass(frozen=True, eq=False)
class Lattice(Record):
    """Cell ``c`` covers ``origin + c * widths`` up to, and not including, the next. All float64.

    A column's entry in ``highs`` belongs to the cell below it, even if it lies on an edge.
    """

    origin: np.ndarray
    widths: np.ndarray
    highs: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.origin.ndim != 1 or self.origin.shape != self.widths.shape:
            raise ValueError("A grid needs one origin and one width for each column.")

    def check(self) -> None:
        for array in (self.origin, self.widths, self.origin if self.highs is None else self.highs):
            require_array(array, "a grid's layout", np.float64, len(self.origin))
            require_finite(array, "a grid's layout")
        require((self.widths > 0).all(), "a grid's cells have no width")

    @classmethod
    @np.errstate(over="ignore")
    def dividing(cls, values: np.ndarray, n_bins: int | np.ndarray) -> Self:
        """A histogram's bins over each column's range. A constant column falls in bin 0."""
        lows, highs = column_bounds(values).astype(np.float64)
        if not np.isfinite(highs - lows).all():
            raise ValueError("The range of a column of X is too wide for float64. Rescale it.")
        widths = (highs - lows) / n_bins
        # A constant's cell must be so wide that a shift by part of it is not rounded away.
        return cls(lows, np.where(widths > 0, widths, np.maximum(np.abs(lows) / 2**40, 1)), highs)

    def places(self, values: np.ndarray) -> np.ndarray:
        """The int32 coordinates of float32 or float64 rows. They may be negative; 2**30 at most."""
        _check_width(values, len(self.origin))
        places = np.empty(values.shape, np.int32)
        kernel.place_rows(values, self._axes, _FARTHEST, places)
        return places

    def keys(self, values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """The rank of each row's place among all from the first of two places to the second."""
        keys = np.empty(len(values), np.int64)
        kernel.key_rows(values, self._axes, bounds, keys)
        return keys

    def cells(
        self, values: np.ndarray, ends: np.ndarray | None = None
    ) -> "tuple[Cells, np.ndarray]":
        """`Cells.of` the rows' places. ``ends`` are their `column_bounds`, if those are known."""
        if len(values) > FEW_ROWS:  # Their places need not be stored.
            bounds = self.places(column_bounds(values) if ends is None else ends)
            if (n_keys := count_keys(bounds)) < _KEY_LIMIT:
                cell_of_row, rows = _rank(self.keys(values, bounds), n_keys)
                return Cells(self.places(pick_rows(values, rows))), cell_of_row
        return Cells.of(self.places(values))

    @cached_property
    def _axes(self) -> np.ndarray:
        """For each column, an `Axis` of ``_core/density/cells.pyx``."""
        highs = np.full_like(self.origin, np.inf) if self.highs is None else self.highs
        most_steps = (highs - self.origin) / self.widths * (1 - 1e-12)
        return np.column_stack([self.origin, self.widths, highs, most_steps])

    def corners(self, places: np.ndarray) -> np.ndarray:
        """The lowest corner of each place. Add 0.5 to the places for centres."""
        return self.origin + places * self.widths


@dataclass(frozen=True, eq=False)
class Cells(Record):
    """Distinct places in lexicographic order, as a C-contiguous int32 matrix.

    Two places are *neighbours* if no coordinate differs by more than 1, and at most
    ``connectivity`` of them differ: 1 for a shared face, and None, meaning all, for a corner.
    """

    coordinates: np.ndarray

    def check(self) -> None:
        require_array(self.coordinates, "the cells", np.int32, None, None)
        require_within(self.coordinates, "a cell", -_FARTHEST, _FARTHEST)
        require(self.coordinates.flags.c_contiguous, "the cells are not contiguous")
        ranks = self.of(self.coordinates)[1]
        require((ranks == np.arange(len(self))).all(), "the cells are not in order")

    @classmethod
    def of(cls, places: np.ndarray) -> tuple[Self, np.ndarray]:
        """The cells that ``places`` occupy, and the cell of each."""
        if not len(places):
            return cls(np.empty(places.shape, np.int32)), np.empty(0, np.int64)
        places = np.asarray(places, np.int32)
        cell_of_row, rows = _rank(*_sort_keys(places))
        return cls(np.ascontiguousarray(places.take(rows, axis=0))), cell_of_row

    def __len__(self) -> int:
        return len(self.coordinates)

    def take(self, chosen: np.ndarray) -> Self:
        """The cells that a mask, or an ascending list, chooses."""
        listed = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return type(self)(self.coordinates.take(listed, axis=0))

    def find(self, places: np.ndarray) -> np.ndarray:
        """The cell at each place, or -1 where there is none."""
        _check_width(places, self.coordinates.shape[1])
        places = np.ascontiguousarray(places, np.int32)
        found = np.empty(len(places), np.int32)
        for start, stop in blocks(len(places), _BLOCK_ROWS):
            checkpoint()
            kernel.find(self.coordinates, places[start:stop], found[start:stop])
        return found

    def components(self, connectivity: int | None = 1) -> np.ndarray:
        """Number the groups of cells that chains of neighbours join, by their first cells."""
        n_columns, parents = self.coordinates.shape[1], np.arange(len(self), dtype=np.int32)
        if connectivity == 1 and len(self):
            for column in range(n_columns):
                checkpoint()
                kernel.join_faces(self.coordinates, column, parents)
        else:
            cell, n_moves, room = 0, connectivity or n_columns, np.empty(len(self), np.int32)
            while cell < len(self):
                checkpoint()
                cell = kernel.join_neighbours(self.coordinates, cell, n_moves, room, parents)
        return (np.cumsum(parents == np.arange(len(self))) - 1)[parents]


def column_bounds(values: np.ndarray) -> np.ndarray:
    """A row of each column's least value and one of its greatest. NumPy is slow on short rows."""
    if values.flags.f_contiguous:
        return np.array([values.min(axis=0), values.max(axis=0)])
    bounds = np.array([values[0], values[0]])
    kernel.bound_columns(values, bounds[0], bounds[1])
    return bounds


def count_keys(bounds: np.ndarray) -> int:
    """The number of places from the first row of ``bounds`` to the second."""
    return math.prod(high - low + 1 for low, high in bounds.T.tolist())


def pick_rows(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``take`` is quicker than indexing, but first copies a table that is not in C order."""
    return values.T.take(rows, axis=1).T if values.flags.f_contiguous else values.take(rows, axis=0)


def weigh_cells(cell_of_row: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The weight of the rows in each cell, as float64."""
    return np.bincount(cell_of_row, weights).astype(np.float64, copy=False)


def _check_width(table: np.ndarray, n_columns: int) -> None:
    if table.ndim != 2 or table.shape[1] != n_columns:
        raise ValueError(f"The grid has {n_columns} columns, but got rows of shape {table.shape}.")


def _sort_keys(places: np.ndarray) -> tuple[np.ndarray, int]:
    """An integer for each place that sorts as it does, and a bound on those integers."""
    lows, highs = column_bounds(places)
    sizes = highs.astype(np.int64) - lows + 1
    keys, bound, first = np.zeros(len(places), np.int64), 1, 0
    for column, size in enumerate(sizes.tolist()):
        if bound * size >= _KEY_LIMIT:
            checkpoint()
            kernel.append_digits(places[:, first:column], lows[first:], sizes[first:], keys)
            keys, rows = _rank(keys, bound)
            bound, first = len(rows), column
        bound *= size
    kernel.append_digits(places[:, first:], lows[first:], sizes[first:], keys)
    return keys, bound


def _rank(keys: np.ndarray, bound: int) -> tuple[np.ndarray, np.ndarray]:
    """Turn each key into its rank among the distinct ones. Also gives a row that has each rank."""
    if bound <= _BITS_PER_ROW * len(keys):
        return keys, kernel.rank_keys(keys, bound)
    order = keys.argsort()
    ordered = keys[order]
    is_first = np.r_[True, ordered[1:] != ordered[:-1]]
    keys[order] = is_first.cumsum() - 1
    return keys, order[is_first]
