"""STING's regions: the connected cells that meet a condition, and the rows that lie in them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bitgrove._input import Schema, Table, read_like
from bitgrove.cluster._grid import Cells, Lattice
from bitgrove.cluster._grid_model import dense_numbers, label_places, large_enough
from bitgrove.cluster._sting_layers import CellLayer, Condition, Hierarchy


@dataclass(frozen=True, eq=False)
class Regions:
    """The answer to `STING.query`: groups of bottom cells that share faces.

    Attributes
    ----------
    counts, areas : ndarray of shape (n_regions,)
        The weight of all rows in each region, and its area or volume in the columns' units.
    cell_labels : ndarray of shape (n_cells,)
        The region of each cell.
    cell_lows, cell_highs : ndarray of shape (n_cells, n_spatial_columns)
        Its corners.
    """

    counts: np.ndarray
    areas: np.ndarray
    cell_labels: np.ndarray = field(repr=False)
    cell_lows: np.ndarray = field(repr=False)
    cell_highs: np.ndarray = field(repr=False)
    _cells: Cells = field(repr=False)
    _lattice: Lattice = field(repr=False)
    _schema: Schema = field(repr=False)
    _attributes: list[int] = field(repr=False)

    def __len__(self) -> int:
        return len(self.counts)

    def predict(self, X: Any) -> np.ndarray:
        """The region that each row lies in, or -1. Its attributes may be missing values."""
        positions = read_positions(read_like(X, self._schema, "STING"), self._attributes)
        return label_places(self._cells, self.cell_labels, self._lattice, positions)


def find_regions(
    hierarchy: Hierarchy,
    condition: Condition,
    min_area: float,
    lattice: Lattice,
    schema: Schema,
    attributes: list[int],
) -> Regions:
    bottom, volume = hierarchy.layers[0], cell_volume(lattice)
    relevant, labels = connect_cells(bottom, hierarchy.relevant_cells(condition), min_area / volume)
    cells = bottom.cells.take(relevant)
    return Regions(
        np.bincount(labels, bottom.counts[relevant]),
        np.bincount(labels) * volume,
        labels,
        lattice.corners(cells.coordinates),
        lattice.corners(cells.coordinates + 1),
        cells,
        lattice,
        schema,
        attributes,
    )


def connect_cells(
    layer: CellLayer, chosen: np.ndarray, min_cells: float | str, automatic: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen cells that are in large enough regions, and their regions."""
    labels = layer.cells.take(chosen).components()
    is_large = large_enough(labels, layer.counts[chosen], min_cells, automatic)
    kept = is_large[labels]
    return chosen[kept], (is_large.cumsum() - 1)[labels[kept]]


def spatial_columns(values: np.ndarray, attributes: list[int]) -> np.ndarray:
    return np.delete(values, attributes, axis=1) if attributes else values


def read_positions(table: Table, attributes: list[int]) -> np.ndarray:
    """The spatial columns, which alone must be finite."""
    if attributes:
        values = dense_numbers(table, "STING", finite=False).copy()
        values[:, attributes] = 0
        table = Table(table.schema, table.n_rows, values)
    return spatial_columns(dense_numbers(table, "STING"), attributes)


def cell_volume(lattice: Lattice) -> float:
    """A bottom cell's, kept within what float64 can multiply and divide by."""
    with np.errstate(over="ignore"):
        return float(np.clip(lattice.widths.prod(), 1e-300, 1e300))
