"""STING, the statistical information grid (Wang, Yang and Muntz, 1997)."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval, validate_params

from bitgrove._checks import INTEGERS, require, require_array, require_indices, require_within
from bitgrove._docstrings import DENSE_ROWS, NEW_ROWS, shares_parameters
from bitgrove._input import Table, make_table, read_table
from bitgrove._input.selection import find_fitted_column
from bitgrove._lazy import cached_property
from bitgrove.cluster._cell_statistics import DISTRIBUTIONS
from bitgrove.cluster._grid import Cells, Lattice, column_bounds
from bitgrove.cluster._grid_model import (
    BINS,
    MAX_BINS,
    MAX_COLUMNS,
    MIN_CELLS,
    POSITIVE_OR_AUTO,
    THRESHOLD_SHARE,
    GridModel,
    label_places,
    lay_grid,
    place_unclipped,
    reaches,
    weighted_median,
    weighted_rows,
)
from bitgrove.cluster._sting_layers import CellLayer, Condition, Hierarchy
from bitgrove.cluster._sting_regions import (
    Regions,
    cell_volume,
    connect_cells,
    find_regions,
    read_positions,
    spatial_columns,
)

_NOT_NEGATIVE = Interval(Real, 0, np.inf, closed="both")


class STING(GridModel):
    """A hierarchy of grid cells that summarise the rows, for clusters and for region queries.

    Each occupied cell keeps its count and, for each attribute, the mean, deviation, range and
    type of distribution. The rows are not kept. Clusters are the regions of dense bottom cells.

    Parameters
    ----------
    n_bins : int, array-like of int or "auto", default="auto"
        The bins of each spatial column in the bottom layer. "auto" leaves several rows in a cell.
    min_density : float or "auto", default="auto"
        The least density of a cell in a cluster, in rows for each unit of area or volume. "auto"
        is 0.3 of the density of the median row's cell.
    min_cells : int or "auto", default="auto"
        Clusters of fewer cells are noise. "auto" is 1 if ``min_density`` is given, and otherwise
        drops the specks that are both small and faint.
    attributes : list of str or int, optional
        The columns that describe a row rather than place it, such as a price. The others are
        spatial.
    bounds : array-like of shape (n_spatial_columns, 2), optional
        The range that the bins divide; by default that of the first rows. Cells go on beyond it.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        For the rows of the last call to `fit` or `partial_fit`. -1 is noise.
    n_clusters_ : int
    n_bins_ : ndarray of shape (n_spatial_columns,)
    n_layers_ : int
    min_density_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import STING
    >>> X = [[0, 10], [1, 12], [2, 11], [3, 13], [5, 50], [8, 90], [9, 95]]
    >>> model = STING(5, min_density=1, attributes=[1], bounds=[(0, 10)]).fit(X)
    >>> model.labels_
    array([ 0,  0,  0,  0, -1,  1,  1])
    >>> model.query(attribute=1, value_range=(80, None)).predict(X)
    array([-1, -1, -1, -1, -1,  0,  0])
    """

    _fitted = (
        *("labels_", "n_bins_", "_min_count", "_bottom", "_lattice"),
        *("_dense", "_dense_labels", "_attributes", "_library", "_schema"),
    )
    _derived = ("_hierarchy",)
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_bins": BINS,
        "min_density": POSITIVE_OR_AUTO,
        "min_cells": MIN_CELLS,
        "attributes": ["array-like", None],
        "bounds": ["array-like", None],
    }

    labels_: np.ndarray
    n_bins_: np.ndarray
    _min_count: float
    _bottom: CellLayer
    _lattice: Lattice
    _dense: Cells
    _dense_labels: np.ndarray
    _attributes: list[int]
    _library: str | None

    def __init__(
        self,
        n_bins: Any = "auto",
        *,
        min_density: float | str = "auto",
        min_cells: int | str = "auto",
        attributes: Any = None,
        bounds: Any = None,
    ) -> None:
        self.n_bins = n_bins
        self.min_density = min_density
        self.min_cells = min_cells
        self.attributes = attributes
        self.bounds = bounds

    @shares_parameters(DENSE_ROWS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Summarise and cluster the rows of ``X``."""
        self._validate_params()
        table = read_table(X)
        listed = () if self.attributes is None else self.attributes
        attributes = sorted(
            {find_fitted_column(each, table.schema, "attributes") for each in listed}
        )
        if len(attributes) == table.schema.n_columns:
            raise ValueError("attributes lists every column of X. Leave some to place rows by.")
        return self._add(table, sample_weight, attributes, is_first=True)

    @shares_parameters(DENSE_ROWS)
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to the cells. The first call fixes the grid, so give ``n_bins`` and ``bounds``.

        On the same grid, any batches give the model that one `fit` gives.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight)
        self._validate_params()
        return self._add(self._read(X), sample_weight, self._attributes, is_first=False)

    def _add(self, table: Table, sample_weight: Any, attributes: list[int], is_first: bool) -> Self:
        values = self._numbers(table)
        rows, weights = weighted_rows(values, sample_weight)
        positions = spatial_columns(rows, attributes)
        self._require_few_columns(positions.shape[1])
        ends = column_bounds(positions)
        if is_first:
            bins, lattice = lay_grid(positions, ends, self.n_bins, self.bounds)
        else:
            bins, lattice = self.n_bins_, self._lattice
        placed = place_unclipped(lattice, positions, ends)
        batch = CellLayer.of_rows(placed, weights, [rows[:, column] for column in attributes])
        bottom = batch if is_first else self._bottom.plus(batch)
        automatic = None
        if isinstance(self.min_density, str):
            min_count = automatic = THRESHOLD_SHARE * weighted_median(bottom.counts, bottom.counts)
        else:
            min_count = float(self.min_density) * cell_volume(lattice)
        # One scan of the bottom is quicker than building the layers, which waits for a query.
        dense = np.flatnonzero(reaches(bottom.counts, min_count))
        dense, cell_labels = connect_cells(bottom, dense, self.min_cells, automatic)
        cells = bottom.cells.take(dense)
        if is_first and rows is values:
            labels = np.full(len(bottom.cells), -1)
            labels[dense] = cell_labels
            labels = placed.to_rows(labels)
        else:
            labels = label_places(cells, cell_labels, lattice, spatial_columns(values, attributes))
        self._set_fitted(
            labels_=labels,
            _dense=cells,
            _dense_labels=cell_labels,
            n_bins_=bins,
            _min_count=min_count,
            _bottom=bottom,
            _lattice=lattice,
            _attributes=attributes,
            _library=table.library,
            _schema=table.schema,
        )
        return self

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The cluster of the cell that each row lies in, or -1. Its attributes may be missing."""
        positions = read_positions(self._read(X), self._attributes)
        return label_places(self._dense, self._dense_labels, self._lattice, positions)

    @validate_params(
        {
            "min_density": [_NOT_NEGATIVE],
            "max_density": [_NOT_NEGATIVE],
            "attribute": [str, Integral, None],
            "value_range": ["array-like", None],
            "min_share": [Interval(Real, 0, 1, closed="both")],
            "min_area": [_NOT_NEGATIVE],
            "confidence": [Interval(Real, 0, 1, closed="left")],
        },
        prefer_skip_nested_validation=True,
    )
    def query(
        self,
        min_density: float = 0,
        max_density: float = np.inf,
        *,
        attribute: str | int | None = None,
        value_range: tuple[float | None, float | None] | None = None,
        min_share: float = 0,
        min_area: float = 0,
        confidence: float = 0.9,
    ) -> Regions:
        """Find the regions of occupied cells that meet conditions, from the statistics alone.

        Parameters
        ----------
        min_density, max_density : float
            Limits on a cell's rows for each unit of area. With a ``value_range``, only the rows
            within it count.
        attribute : str or int, optional
            One of ``attributes``.
        value_range : (low, high), optional
            A closed range of it. None leaves an end open.
        min_share : float, default=0
            The least share of a cell's rows that must be within the range.
        min_area : float, default=0
            The least area or volume of a region.
        confidence : float, default=0.9
            The share in range is estimated from the cell's distribution. A cell passes if some
            share in the interval of this confidence does. 0 takes the estimate as it is.

        Returns
        -------
        Regions
        """
        self._check_fitted()
        if min_density > max_density:
            raise ValueError(f"min_density={min_density} is above max_density={max_density}.")
        volume = cell_volume(self._lattice)
        condition = Condition(min_density * volume, max_density * volume)
        if attribute is not None or value_range is not None or min_share:
            index, (low, high) = self._attribute_index(attribute), _read_range(value_range)
            condition = Condition(*condition[:2], index, low, high, min_share, confidence)
        return find_regions(
            self._hierarchy, condition, min_area, self._lattice, self._schema, self._attributes
        )

    def _attribute_index(self, attribute: str | int | None) -> int:
        column = (
            None if attribute is None else find_fitted_column(attribute, self._schema, "attribute")
        )
        if column is None or column not in self._attributes:
            names = [self._schema.label(each) for each in self._attributes]
            raise ValueError(
                f"attribute must be one of the fitted attributes {names}, not {attribute!r}. "
                "List a column in STING(attributes=...) to query its values."
            )
        return self._attributes.index(column)

    def cells(self, layer: int = -1) -> Any:
        """A table of one layer's occupied cells.

        It has each spatial column's ``_low`` and ``_high``, the ``count``, and each attribute's
        ``_mean``, ``_std``, ``_min``, ``_max`` and ``_distribution``.

        Parameters
        ----------
        layer : int, default=-1
            Layer 0 is the top, and -1 the bottom.
        """
        if not isinstance(layer, Integral) or not -self.n_layers_ <= layer < self.n_layers_:
            raise ValueError(f"layer must be from 0 to {self.n_layers_ - 1}, or -1, not {layer!r}.")
        height = (-1 - layer) % self.n_layers_
        chosen, label = self._hierarchy.layers[height], self._schema.label
        places = chosen.cells.coordinates
        lows, highs = (self._lattice.corners((places + end) * 2.0**height) for end in (0, 1))
        columns: dict[str, np.ndarray] = {}
        for j, column in enumerate(np.delete(np.arange(self.n_features_in_), self._attributes)):
            columns |= {f"{label(column)}_low": lows[:, j], f"{label(column)}_high": highs[:, j]}
        columns["count"] = chosen.counts
        for column, each, types in zip(
            self._attributes, chosen.attributes, self._hierarchy.distributions[height], strict=True
        ):
            found = {"mean": each.mean, "std": each.deviation, "min": each.minimum}
            found |= {"max": each.maximum, "distribution": np.array(DISTRIBUTIONS, object)[types]}
            columns |= {f"{label(column)}_{name}": array for name, array in found.items()}
        return make_table({name: array.copy() for name, array in columns.items()}, self._library)

    def _check_state(self) -> None:
        super()._check_state()
        columns = {j for j in self._attributes if 0 <= j < self._schema.n_columns}
        require(self._attributes == sorted(columns), "an attribute is no column")
        width = self._schema.n_columns - len(self._attributes)
        require_within(width, "the number of spatial columns", 1, MAX_COLUMNS)
        self._check_cells(self._lattice, self._dense, self._dense_labels, width)
        shape = self._bottom.cells.coordinates.shape[1], len(self._bottom.attributes)
        require(shape == (width, len(self._attributes)), "the cells do not match the columns")
        require_indices(self.n_bins_, "n_bins_", MAX_BINS + 1, width, low=1)
        require_array(self.labels_, "labels_", INTEGERS, None)

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        self._check_fitted()
        return Hierarchy(self._bottom)

    @property
    def n_clusters_(self) -> int:
        """The number of clusters."""
        self._check_fitted()
        return int(self._dense_labels.max(initial=-1)) + 1

    @property
    def n_layers_(self) -> int:
        """The number of layers of cells."""
        return len(self._hierarchy.layers)

    @property
    def min_density_(self) -> float:
        """The density at which a bottom cell is in a cluster, in rows for each unit of area."""
        self._check_fitted()
        return self._min_count / cell_volume(self._lattice)


def _read_range(value_range: Any) -> tuple[float, float]:
    if value_range is not None and len(value_range) == 2:
        low = -np.inf if value_range[0] is None else value_range[0]
        high = np.inf if value_range[1] is None else value_range[1]
        if isinstance(low, Real) and isinstance(high, Real) and float(low) <= float(high):
            return float(low), float(high)
    raise ValueError(
        f"value_range must be (low, high) with low <= high, not {value_range!r:.80}. "
        "None leaves an end open."
    )
