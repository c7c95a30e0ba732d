"""What the clusterers that work on a grid share: their input, their bins and their thresholds."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils._param_validation import Interval, StrOptions

from bitgrove._checks import require, require_indices
from bitgrove._input import Table, TableEstimator, read_weights, require_dense
from bitgrove._input.parameters import read_floats
from bitgrove.cluster._grid import Cells, Lattice, pick_rows
from bitgrove.cluster._placement import Placement, place

AUTO = StrOptions({"auto"})
POSITIVE_OR_AUTO = [Interval(Real, 0, np.inf, closed="neither"), AUTO]
MAX_BINS = 1 << 24
BINS = [Interval(Integral, 1, MAX_BINS, closed="both"), "array-like", AUTO]
# Past this, a grid with three bins a side has more cells than most tables have rows.
MAX_COLUMNS = 10
# Coordinates are clipped at twice this.
FARTHEST_PLACE = 1 << 29
MIN_CELLS = [Interval(Integral, 1, None, closed="left"), AUTO]
# An automatic threshold, as a share of the density at the median row.
THRESHOLD_SHARE = 0.3
# A small cluster is a speck unless it has a cell this many times as dense as the threshold.
_LEAST_PEAK = 3
# A far outlier is this many times the span of the middle 98% of a column away from it.
_OUTLIER_SPANS = 2
_SAMPLED_ROWS = 10_000


class GridModel(ClusterMixin, TableEstimator):
    """A clusterer of dense, finite numbers."""

    def _check_cells(self, lattice: Lattice, cells: Cells, labels: np.ndarray, width: int) -> None:
        """Check restored cells of clusters, which have ``width`` columns."""
        require(
            len(lattice.origin) == cells.coordinates.shape[1] == width, "the grid's columns differ"
        )
        require_indices(labels, "the cells' labels", len(cells), len(cells))

    def _numbers(self, table: Table) -> np.ndarray:
        return dense_numbers(table, type(self).__name__)

    def _require_few_columns(self, n_columns: int) -> None:
        if n_columns > MAX_COLUMNS:
            raise ValueError(
                f"X has {n_columns} columns to place rows by, and {type(self).__name__} serves "
                f"{MAX_COLUMNS} at most, as in more nearly every row has a cell to itself. Use "
                "CLIQUE to search subspaces, use DBSCAN, or reduce the columns first, as with PCA."
            )


def dense_numbers(table: Table, owner: str, finite: bool = True) -> np.ndarray:
    require_dense(table.matrix, owner, "use DBSCAN")
    return table.to_numeric(owner, finite, any_order=True)


def weighted_rows(values: np.ndarray, sample_weight: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The rows whose weight is not 0, and their weights if they have any."""
    weights = read_weights(sample_weight, len(values))
    if weights is None or weights.all():
        return values, weights
    return values[weights > 0], weights[weights > 0]


def sort_rows(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lexicographic order of the rows, and which in that order differ from the one before."""
    order = values[:, 0].argsort()
    leading = values[:, 0].take(order)
    is_new = np.r_[True, leading[1:] != leading[:-1]]
    # Sorting by several keys is slow, so it is kept for the rows that tie in the first.
    tied = np.flatnonzero(~(is_new & np.r_[is_new[1:], True]))
    rows = pick_rows(values, order[tied])
    among_tied = np.lexsort(rows.T[::-1])
    order[tied], rows = order[tied[among_tied]], rows.take(among_tied, axis=0)
    is_new[tied[1:]] |= (rows[1:] != rows[:-1]).any(axis=1)
    return order, is_new


def lay_grid(
    values: np.ndarray, ends: np.ndarray, n_bins: Any, bounds: Any, scale: int = 1
) -> tuple[np.ndarray, Lattice]:
    """The bins of each column, and their layout over the bounds or else the rows' ``ends``.

    "auto" is ``scale`` times a grid whose cells hold several rows, and leaves out far outliers.
    """
    covered = ends
    if isinstance(n_bins, str):
        # Repeated rows say nothing of how fine a grid the others can fill.
        order, is_new = sort_rows(values)
        distinct = order[is_new]
        covered = _usual_range(values, values[distinct[:: len(distinct) // _SAMPLED_ROWS + 1]])
        n_varying = max(int((covered[0] < covered[1]).sum()), 1)
        exponent = 0.5 if n_varying == 1 else 0.9 / n_varying
        n_bins = min(scale * max(round(len(distinct) ** exponent), 2), MAX_BINS)
    bins = read_bins(n_bins, values.shape[1])
    if bounds is not None:
        covered = _read_bounds(bounds, len(bins)).T
    return bins, Lattice.dividing(covered, bins)


@np.errstate(over="ignore")
def _usual_range(values: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """A row of each column's least value and one of its greatest, far outliers aside."""
    trimmed = min(len(sample) // 100 + 1, len(sample) // 10)
    lows, highs = np.sort(sample.astype(np.float64), axis=0)[[trimmed, -1 - trimmed]]
    margins = np.where(highs > lows, _OUTLIER_SPANS * (highs - lows), np.inf)
    ends = np.empty((2, values.shape[1]))
    for j, column in enumerate(values.T):
        usual = column[(column >= lows[j] - margins[j]) & (column <= highs[j] + margins[j])]
        ends[:, j] = usual.min(), usual.max()
    return ends


def read_bins(n_bins: Any, n_columns: int) -> np.ndarray:
    bins = np.asarray(n_bins)
    if (
        bins.shape not in ((), (n_columns,))
        or bins.dtype.kind not in "iu"
        or not 1 <= bins.min() <= bins.max() <= MAX_BINS
    ):
        raise ValueError(
            f"n_bins must be a whole number from 1 to {MAX_BINS:,}, or one for each of the "
            f"{n_columns} columns, not {n_bins!r:.80}."
        )
    return np.broadcast_to(bins, n_columns).astype(np.int64)


def _read_bounds(bounds: Any, n_columns: int) -> np.ndarray:
    edges = read_floats(bounds, "bounds")
    if (
        edges.shape != (n_columns, 2)
        or not np.isfinite(edges).all()
        or (edges[:, 0] >= edges[:, 1]).any()
    ):
        raise ValueError(
            f"bounds must be a finite pair (low, high) with low < high for each of the "
            f"{n_columns} columns, not {bounds!r:.80}."
        )
    return edges


def place_unclipped(lattice: Lattice, values: np.ndarray, ends: np.ndarray) -> Placement:
    """`place` for rows to learn from, none of which may be clipped."""
    if np.abs(lattice.places(ends)).max() > FARTHEST_PLACE:
        row = np.abs(lattice.places(values)).max(axis=1).argmax()
        raise ValueError(
            f"The row {values[row].tolist()!r:.80} is more than {FARTHEST_PLACE:,} cells from the "
            "grid's origin. Drop such outliers, or widen the bounds."
        )
    return place(lattice, values, ends)


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def reaches(amounts: np.ndarray, least: Any) -> np.ndarray:
    """Which amounts are at least ``least``, or fall short of it only by rounding."""
    return amounts >= least * (1 - 1e-12)


def large_enough(
    labels: np.ndarray, amounts: np.ndarray, min_cells: float | str, automatic: float | None = None
) -> np.ndarray:
    """Which clusters of cells to keep. ``automatic`` is the threshold, unless the user gave one.

    Where a cluster thins out to the threshold, chance lifts a few cells above it. "auto" drops
    such specks, which are both small and faint.
    """
    sizes = np.bincount(labels)
    if not isinstance(min_cells, str):
        return reaches(sizes, min_cells)
    if automatic is None:
        return np.ones(len(sizes), bool)
    has_peak = np.bincount(labels, reaches(amounts, _LEAST_PEAK * automatic)) > 0
    return has_peak | (sizes**2 >= len(labels))


def label_places(
    cells: Cells, cell_labels: np.ndarray, lattice: Lattice, values: np.ndarray
) -> np.ndarray:
    """The label of the cell at each row's place, or -1. Each distinct place is looked up once."""
    if len(values) == 1:
        return label_rows(cell_labels, cells.find(lattice.places(values)))
    placed = place(lattice, values)
    return placed.to_rows(label_rows(cell_labels, cells.find(placed.cells.coordinates)))


def label_rows(cell_labels: np.ndarray, cell_of_row: np.ndarray) -> np.ndarray:
    """The label of each row's cell. Cell -1 is noise."""
    return np.concatenate([cell_labels, [-1]], dtype=np.int64).take(cell_of_row)
