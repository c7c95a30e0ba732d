"""CLIQUE (Agrawal, Gehrke, Gunopulos and Raghavan, 1998)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils._param_validation import Interval

from bitgrove._checks import INTEGERS, require, require_array, require_indices
from bitgrove._docstrings import DENSE_ROWS, NEW_ROWS, shares_parameters
from bitgrove._input import read_table
from bitgrove._lazy import cached_property
from bitgrove._memory import require_memory
from bitgrove._threads import Pool
from bitgrove.cluster._dense_units import MAX_BINS, STRIDE, RowIndex, UnitSearch, bin_rows
from bitgrove.cluster._grid import Lattice
from bitgrove.cluster._grid_model import GridModel, read_bins, weighted_rows
from bitgrove.cluster._subspace_clusters import Box, UnitCluster, find_clusters, minimal_cover


@dataclass(frozen=True, eq=False)
class SubspaceCluster:
    """One of `CLIQUE`'s clusters.

    Attributes
    ----------
    columns : tuple of str
        The names of its columns: "x0" and so on for an array.
    coverage : float
        Its share of the fitted rows.
    description : str
        Its boxes as a condition, such as ``20 <= age < 40 and 3 <= visits < 6``.
    boxes : list of dict
        The same with exact limits: ``{column: (low, high)}``. No box can grow or be left out.
    column_indices : tuple of int
    units : ndarray of shape (n_units, n_columns)
        The bins of its dense units.
    """

    columns: tuple[str, ...]
    coverage: float
    description: str
    boxes: list[dict[str, tuple[float, float]]] = field(repr=False)
    column_indices: tuple[int, ...] = field(repr=False)
    units: np.ndarray = field(repr=False)


class CLIQUE(GridModel):
    """Clusters that lie in a few of many columns, each with a short description.

    Every column is cut into equal bins. A *unit* is one bin in each of some columns, and is dense
    if it holds enough rows. Dense units are found bottom-up, a column at a time, and those that
    share a face form a cluster. Clusters in different columns may overlap.

    Parameters
    ----------
    n_bins : int or array-like of int, default=10
        The bins of each column, 254 at most.
    threshold : float, default=0.02
        A dense unit holds more than this share of the rows.
    prune : bool, default=False
        Whether to drop subspaces of low coverage by minimum description length. That makes wide
        searches feasible, and may lose the smaller clusters.
    max_columns : int, optional
        The most columns of a cluster.
    maximal : bool, default=True
        Whether to leave out clusters that add nothing: those that hold less than 1.25 times the
        rows that an even spread along one of their columns would give them, and the projections
        of clusters with more columns.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.

    Attributes
    ----------
    clusters_ : list of SubspaceCluster
        Those with the most columns come first, and among them those with the most rows. Any
        whose rows all belong to earlier clusters are moved to the end.
    labels_ : ndarray of shape (n_samples,)
        The first cluster that each row is in, or -1. `predict_memberships` gives all of them.
    n_clusters_ : int
    n_bins_ : ndarray of shape (n_features,)
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import CLIQUE
    >>> X = [[0, 0, 0], [1, 1, 3], [1, 0, 5], [0, 1, 8], [5, 8, 1], [8, 4, 7]]
    >>> model = CLIQUE(n_bins=4, threshold=0.5).fit(X)
    >>> model.clusters_[0].description
    '0 <= x0 < 2 and 0 <= x1 < 2'
    >>> model.labels_
    array([ 0,  0,  0,  0, -1, -1])
    """

    _fitted = ("labels_", "n_bins_", "_clusters", "_lattice", "_schema")
    _derived = ("clusters_",)
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_bins": [Interval(Integral, 1, MAX_BINS, closed="both"), "array-like"],
        "threshold": [Interval(Real, 0, 1, closed="left")],
        "prune": ["boolean"],
        "max_columns": [Interval(Integral, 1, None, closed="left"), None],
        "maximal": ["boolean"],
        "n_jobs": [Integral, None],
    }

    labels_: np.ndarray
    n_bins_: np.ndarray
    _clusters: list[UnitCluster]
    _lattice: Lattice

    def __init__(
        self,
        n_bins: Any = 10,
        threshold: float = 0.02,
        *,
        prune: bool = False,
        max_columns: int | None = None,
        maximal: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_bins = n_bins
        self.threshold = threshold
        self.prune = prune
        self.max_columns = max_columns
        self.maximal = maximal
        self.n_jobs = n_jobs

    @shares_parameters(DENSE_ROWS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters in all subspaces of ``X``."""
        self._validate_params()
        table = read_table(X)
        values = self._numbers(table)
        rows, weights = weighted_rows(values, sample_weight)
        weights = np.ones(len(rows)) if weights is None else weights
        n_bins = read_bins(self.n_bins, rows.shape[1])
        if n_bins.max() > MAX_BINS:
            raise ValueError(f"n_bins has {n_bins.max()}, and CLIQUE allows {MAX_BINS} at most.")
        lattice = Lattice.dividing(rows, n_bins)
        with self._pool(values) as pool:
            bins = bin_rows(rows, lattice, n_bins, pool)
            search = UnitSearch(bins, weights, self.threshold, pool)
            levels = search.run(self.max_columns or values.shape[1], self.prune)
            clusters = find_clusters(levels, n_bins, weights.sum(), self.maximal)
            labels = _first_clusters(clusters, search.index)
            is_used = np.bincount(labels + 1, minlength=len(clusters) + 1)[1:] > 0
            clusters = [clusters[k] for k in np.argsort(~is_used, kind="stable")]
            labels = np.append(is_used.cumsum() - 1, [-1])[labels]
            if rows is not values:
                index = _index(clusters, bin_rows(values, lattice, n_bins, pool), pool)
                labels = _first_clusters(clusters, index)
        self._set_fitted(
            labels_=labels,
            n_bins_=n_bins,
            _clusters=clusters,
            _lattice=lattice,
            _schema=table.schema,
        )
        return self

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The first cluster that each row is in, or -1."""
        index = self._index_rows(X)
        return _first_clusters(self._clusters, index)

    @shares_parameters(NEW_ROWS)
    def predict_memberships(self, X: Any) -> sparse.csr_array:
        """Which clusters each row is in, as booleans of shape (n_samples, n_clusters)."""
        index = self._index_rows(X)
        members, counts, total = [np.empty(0, np.int32)], np.zeros(self.n_clusters_ + 1, int), 0
        for label, rows in _rows_of_units(self._clusters, index):
            members.append(rows)
            counts[label + 1] += len(rows)
            total += len(rows)
            require_memory(24 * total, "The memberships", "Pass X in batches.")
        by_cluster = np.ones(total, bool), np.concatenate(members), counts.cumsum()
        return sparse.csc_array(by_cluster, (index.n_rows, self.n_clusters_)).tocsr()

    def _check_state(self) -> None:
        super()._check_state()
        n_columns = self._schema.n_columns
        require(len(self._lattice.origin) == n_columns, "the grid does not match the columns")
        require_indices(self.n_bins_, "n_bins_", MAX_BINS + 1, n_columns, low=1)
        for cluster in self._clusters:
            require_indices(cluster.units, "a unit", n_columns * STRIDE, None, None)
            require(cluster.units.size, "a cluster has no units")
        require_array(self.labels_, "labels_", INTEGERS, None)

    def _pool(self, values: np.ndarray) -> Pool:
        return Pool(self.n_jobs, values.size * 1e-8 if len(values) > 5000 else 0)

    def _index_rows(self, X: Any) -> RowIndex:
        values = self._numbers(self._read(X))
        with self._pool(values) as pool:
            return _index(self._clusters, bin_rows(values, self._lattice, self.n_bins_, pool), pool)

    @property
    def n_clusters_(self) -> int:
        """The number of clusters."""
        self._check_fitted()
        return len(self._clusters)

    @cached_property
    def clusters_(self) -> list[SubspaceCluster]:
        """The clusters, each with its columns, boxes and description."""
        self._check_fitted()
        return [self._describe(cluster) for cluster in self._clusters]

    def _describe(self, cluster: UnitCluster) -> SubspaceCluster:
        columns, bins = tuple(cluster.columns.tolist()), cluster.units % STRIDE
        names, cover = tuple(map(self._schema.label, columns)), minimal_cover(bins)
        boxes = [
            {name: self._limits(j, side) for name, j, side in zip(names, columns, box, strict=True)}
            for box in cover
        ]
        terms = [self._word(columns, box) for box in cover]
        description = terms[0] if len(terms) == 1 else " or ".join(f"({term})" for term in terms)
        return SubspaceCluster(names, cluster.coverage, description, boxes, columns, bins)

    def _limits(self, column: int, side: range) -> tuple[float, float]:
        origin, width = self._lattice.origin[column], self._lattice.widths[column]
        high = origin + side.stop * width
        if side.stop == self.n_bins_[column] and self._lattice.highs is not None:
            high = self._lattice.highs[column]
        return float(origin + side.start * width), float(high)

    def _word(self, columns: tuple[int, ...], box: Box) -> str:
        """Limits are rounded to a thousandth of a bin or finer: outwards at a column's ends."""
        conditions = []
        for column, side in zip(columns, box, strict=True):
            n_decimals = 3 - math.floor(math.log10(self._lattice.widths[column]))
            exact, is_last = self._limits(column, side), side.stop == self.n_bins_[column]
            low, high = (round(limit, n_decimals) + 0.0 for limit in exact)
            if side.start == 0 and low > exact[0]:
                low = round(low - 10.0**-n_decimals, n_decimals)
            if is_last and high < exact[1]:
                high = round(high + 10.0**-n_decimals, n_decimals)
            sign = "<=" if is_last else "<"
            conditions.append(f"{low:.15g} <= {self._schema.label(column)} {sign} {high:.15g}")
        return " and ".join(conditions)


def _index(clusters: list[UnitCluster], bins: np.ndarray, pool: Pool) -> RowIndex:
    items = np.concatenate([np.empty(0, np.int32), *(each.units.ravel() for each in clusters)])
    return RowIndex(bins, items, pool)


def _rows_of_units(
    clusters: list[UnitCluster], index: RowIndex
) -> Iterator[tuple[int, np.ndarray]]:
    """Each unit's cluster and rows, in the clusters' order."""
    for label, cluster in enumerate(clusters):
        for unit in cluster.units:
            yield label, index.rows(unit)


def _first_clusters(clusters: list[UnitCluster], index: RowIndex) -> np.ndarray:
    labels = np.full(index.n_rows, -1)
    for label, rows in _rows_of_units(clusters, index):
        labels[rows[labels[rows] < 0]] = label
    return labels
