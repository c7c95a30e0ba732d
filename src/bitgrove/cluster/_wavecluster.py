"""WaveCluster (Sheikholeslami, Chatterjee and Zhang, 1998)."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval

from bitgrove._checks import INTEGERS, require, require_array
from bitgrove._docstrings import DENSE_ROWS, NEW_ROWS, shares_parameters
from bitgrove._input import read_table
from bitgrove._state import Record
from bitgrove.cluster._grid import Cells, Lattice, column_bounds
from bitgrove.cluster._grid_model import (
    BINS,
    MIN_CELLS,
    POSITIVE_OR_AUTO,
    THRESHOLD_SHARE,
    GridModel,
    label_places,
    label_rows,
    large_enough,
    lay_grid,
    place_unclipped,
    reaches,
    weighted_median,
    weighted_rows,
)
from bitgrove.cluster._placement import place
from bitgrove.cluster._wavelets import approximate, coarser_lattice, read_filter


@dataclass(frozen=True, eq=False)
class WaveLevel(Record):
    """The significant cells of one level, and their clusters."""

    lattice: Lattice
    cells: Cells
    coefficients: np.ndarray
    labels: np.ndarray
    threshold: float

    def predict(self, values: np.ndarray) -> np.ndarray:
        return label_places(self.cells, self.labels, self.lattice, values)


def _automatic_threshold(coefficients: np.ndarray, counts: np.ndarray) -> float:
    """From the cells that hold rows."""
    typical = weighted_median(coefficients, counts)
    return THRESHOLD_SHARE * (typical if typical > 0 else float(counts.min()))


class WaveCluster(GridModel):
    """Clusters of any shape in a few columns, from a wavelet transform of the rows' counts.

    Rows are counted on a grid. Each level of the transform filters the counts and halves the
    grid. Cells whose coefficient reaches a threshold are joined with their neighbours, and a row
    takes the label of the cell that lies over it, once the filter's delay is allowed for.

    Parameters
    ----------
    n_bins : int, array-like of int or "auto", default="auto"
        The bins of each column before the transform. "auto" leaves a few rows in a cell after
        one level.
    wavelet : str, pywt.Wavelet or array-like, default="rbio2.2"
        "haar", "db2", "db3", "db4", "bior2.2", "rbio2.2" or "rbio3.1", or the low-pass taps of any
        other. The two that end in 2.2 are the filters of Cohen, Daubechies and Feauveau's (2,2)
        pair: "rbio2.2" smooths, and the hat-shaped "bior2.2" sharpens edges and noise alike.
    level : int, default=1
        How many times to transform. Higher levels give coarser clusters.
    threshold : float or "auto", default="auto"
        The least coefficient of a cell in a cluster, in rows for each cell of ``level``. "auto"
        is 0.3 of the coefficient at the median row.
    min_cells : int or "auto", default="auto"
        Clusters of fewer cells are noise. "auto" is 1 if ``threshold`` is given, and otherwise
        drops the specks that are both small and faint.
    connectivity : int or None, default=1
        In how many columns neighbouring cells may differ: 1 for a shared face, None for a corner.
    bounds : array-like of shape (n_features, 2), optional
        The range that the bins divide; by default the rows'. Cells go on beyond it.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        -1 is noise.
    n_clusters_ : int
    n_bins_ : ndarray of shape (n_features,)
    threshold_ : float
    cell_centers_ : ndarray of shape (n_cells, n_features)
        The centres of the cells that are in clusters.
    cell_coefficients_, cell_labels_ : ndarray of shape (n_cells,)
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import WaveCluster
    >>> X = [[0], [1], [2], [3], [8], [13], [14], [15]]
    >>> WaveCluster(n_bins=8, wavelet="haar", threshold=2).fit_predict(X)
    array([ 0,  0,  0,  0, -1,  1,  1,  1])
    """

    _fitted = ("labels_", "n_bins_", "_levels", "_schema")
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_bins": BINS,
        "wavelet": "no_validation",
        "level": [Interval(Integral, 1, 24, closed="both")],
        "threshold": POSITIVE_OR_AUTO,
        "min_cells": MIN_CELLS,
        "connectivity": [Interval(Integral, 1, 2**31, closed="left"), None],
        "bounds": ["array-like", None],
    }

    labels_: np.ndarray
    n_bins_: np.ndarray
    _levels: list[WaveLevel]

    def __init__(
        self,
        n_bins: Any = "auto",
        *,
        wavelet: Any = "rbio2.2",
        level: int = 1,
        threshold: float | str = "auto",
        min_cells: int | str = "auto",
        connectivity: int | None = 1,
        bounds: Any = None,
    ) -> None:
        self.n_bins = n_bins
        self.wavelet = wavelet
        self.level = level
        self.threshold = threshold
        self.min_cells = min_cells
        self.connectivity = connectivity
        self.bounds = bounds

    @shares_parameters(DENSE_ROWS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X`` at every level up to ``level``."""
        self._validate_params()
        taps, table = read_filter(self.wavelet), read_table(X)
        values = self._numbers(table)
        rows, weights = weighted_rows(values, sample_weight)
        self._require_few_columns(rows.shape[1])
        ends = column_bounds(rows)
        bins, lattice = lay_grid(rows, ends, self.n_bins, self.bounds, scale=3)
        placed = place_unclipped(lattice, rows, ends)
        cells, coefficients, levels = placed.cells, placed.weigh(weights), []
        for level in range(1, self.level + 1):
            cells, coefficients = approximate(cells, coefficients, taps)
            lattice = coarser_lattice(lattice, taps)
            placed = place(lattice, rows, ends)
            over = cells.find(placed.cells.coordinates)
            if isinstance(self.threshold, str):
                counts = placed.weigh(weights)
                threshold = _automatic_threshold(np.append(coefficients, [0])[over], counts)
            else:  # The same density, in the smaller cells of a lower level.
                threshold = float(self.threshold) / 2 ** (rows.shape[1] * int(self.level - level))
            labels = self._label_cells(cells, coefficients, threshold, over)
            kept = labels >= 0
            levels.append(
                WaveLevel(lattice, cells.take(kept), coefficients[kept], labels[kept], threshold)
            )
        labels = (
            placed.to_rows(label_rows(labels, over))
            if rows is values
            else levels[-1].predict(values)
        )
        self._set_fitted(labels_=labels, n_bins_=bins, _levels=levels, _schema=table.schema)
        return self

    def _label_cells(
        self, cells: Cells, coefficients: np.ndarray, threshold: float, over: np.ndarray
    ) -> np.ndarray:
        """Number the components that lie ``over`` some row. Others are the filter's ripples."""
        significant, components = reaches(coefficients, threshold), np.full(len(cells), -1)
        components[significant] = cells.take(significant).components(self.connectivity)
        automatic = threshold if isinstance(self.threshold, str) else None
        is_kept = large_enough(
            components[significant], coefficients[significant], self.min_cells, automatic
        )
        is_kept &= np.bincount(label_rows(components, over) + 1, minlength=len(is_kept) + 1)[1:] > 0
        return label_rows(np.where(is_kept, is_kept.cumsum() - 1, -1), components)

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any, level: int | None = None) -> np.ndarray:
        """The cluster of the cell over each row, or -1.

        Parameters
        ----------
        level : int, optional
            A level of the transform, up to the fitted one, which is the default.
        """
        values = self._numbers(self._read(X))
        if level is None:
            level = len(self._levels)
        if not isinstance(level, Integral) or not 1 <= level <= len(self._levels):
            raise ValueError(
                f"level must be from 1 to the fitted {len(self._levels)}, not {level!r}. "
                "Fit with a higher level for coarser clusters."
            )
        return self._levels[int(level) - 1].predict(values)

    def _check_state(self) -> None:
        super()._check_state()
        require(self._levels, "there are no levels")
        for level in self._levels:
            self._check_cells(level.lattice, level.cells, level.labels, self._schema.n_columns)
            require_array(level.coefficients, "the coefficients", np.float64, len(level.cells))
        require_array(self.n_bins_, "n_bins_", INTEGERS, self._schema.n_columns)
        require_array(self.labels_, "labels_", INTEGERS, None)

    @property
    def _last(self) -> WaveLevel:
        self._check_fitted()
        return self._levels[-1]

    @property
    def n_clusters_(self) -> int:
        """The number of clusters."""
        return int(self._last.labels.max(initial=-1)) + 1

    @property
    def threshold_(self) -> float:
        """The coefficient at which a cell is in a cluster."""
        return self._last.threshold

    @property
    def cell_centers_(self) -> np.ndarray:
        """The centres of the cells that are in clusters."""
        return self._last.lattice.corners(self._last.cells.coordinates + 0.5)

    @property
    def cell_coefficients_(self) -> np.ndarray:
        """The coefficient of each cell in ``cell_centers_``."""
        return self._last.coefficients

    @property
    def cell_labels_(self) -> np.ndarray:
        """The cluster of each cell in ``cell_centers_``."""
        return self._last.labels
