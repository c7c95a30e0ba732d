"""DENCLUE (Hinneburg and Keim, 1998), with the step size of DENCLUE 2.0."""

import math
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval

from bitgrove._checks import INTEGERS, require_array, require_indices
from bitgrove._docstrings import DENSE_ROWS, NEW_ROWS, shares_parameters
from bitgrove._input import read_table, read_weights
from bitgrove._threads import Pool
from bitgrove.cluster._attractors import MAX_BANDWIDTHS, Seeds, find_attractors, join_attractors
from bitgrove.cluster._basins import Basins, Shortcuts
from bitgrove.cluster._grid import pick_rows, weigh_cells
from bitgrove.cluster._grid_model import (
    POSITIVE_OR_AUTO,
    GridModel,
    label_rows,
    sort_rows,
    weighted_median,
)
from bitgrove.cluster._landscape import Landscape
from bitgrove.distance._neighbors import nearest_neighbors

_SAMPLED_ROWS = 500
# The automatic noise level's place between a lone row's density and the median row's.
_NOISE_SHARE = 0.5


class DENCLUE(GridModel):
    """Clusters of any shape, as the hills of a Gaussian kernel density.

    Each row climbs the density to a summit, its *attractor*. Rows whose attractor is below the
    noise level are noise. Attractors share a cluster if a path between them stays above that level.

    Parameters
    ----------
    bandwidth : float or "auto", default="auto"
        The kernel's standard deviation, σ. "auto" is half the median distance from a row to its
        k-th neighbour, where k is half the square root of the number of distinct rows, 8 at least.
    noise_level : float or "auto", default="auto"
        The least density of a cluster, ξ. Density is in rows: the sum of ``weight * exp(-d**2 /
        (2 * σ**2))``. "auto" is halfway from a lone row's density to the median row's.
    shortcut : float, default=0.5
        Rows within this many bandwidths of the middle of their grid cell climb together, and a
        climb that enters a denser cell shares its attractor. With 0, every row climbs all the way.
        The density comes from the rows themselves in either case.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        -1 is noise. The cluster with the densest attractor is 0.
    n_clusters_ : int
    attractors_ : ndarray of shape (n_attractors, n_features)
        The densest first, with those of noise at the end.
    attractor_densities_, attractor_labels_ : ndarray of shape (n_attractors,)
    attractor_indices_ : ndarray of shape (n_samples,)
        Each row's attractor: the paper's centre-defined clusters. -1 for a row of weight 0 that
        reaches none.
    bandwidth_, noise_level_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import DENCLUE
    >>> X = [[0], [1], [2], [10], [20], [21]]
    >>> model = DENCLUE(bandwidth=1, noise_level=1.5).fit(X)
    >>> model.labels_
    array([ 0,  0,  0, -1,  1,  1])
    >>> model.attractors_.round(3).ravel()
    array([ 1. , 20.5, 10. ])
    >>> model.predict([[3], [11], [19], [50]])
    array([ 0, -1,  1, -1])
    """

    _fitted = (
        *("labels_", "attractors_", "attractor_densities_", "attractor_labels_"),
        *("attractor_indices_", "bandwidth_", "noise_level_", "_basins", "_schema"),
    )
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "bandwidth": POSITIVE_OR_AUTO,
        "noise_level": POSITIVE_OR_AUTO,
        "shortcut": [Interval(Real, 0, 1, closed="both")],
        "n_jobs": [Integral, None],
    }

    labels_: np.ndarray
    attractors_: np.ndarray
    attractor_densities_: np.ndarray
    attractor_labels_: np.ndarray
    attractor_indices_: np.ndarray
    bandwidth_: float
    noise_level_: float
    _basins: Basins

    def __init__(
        self,
        bandwidth: float | str = "auto",
        noise_level: float | str = "auto",
        *,
        shortcut: float = 0.5,
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.noise_level = noise_level
        self.shortcut = shortcut
        self.n_jobs = n_jobs

    @shares_parameters(DENSE_ROWS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``."""
        self._validate_params()
        table = read_table(X)
        values = self._numbers(table)
        given_weights = read_weights(sample_weight, len(values))
        rows, weights, distinct_of_row = _merge_repeats(values, given_weights)
        held = weights > 0
        counted = rows[held]
        bandwidth = self.bandwidth
        if isinstance(bandwidth, str):
            bandwidth = estimate_bandwidth(counted, self.n_jobs)
        origin = np.quantile(counted[:: len(counted) // 99 + 1], 0.5, axis=0, method="lower")
        points, weights = _in_bandwidths(counted, origin, bandwidth), weights[held]
        with Pool(self.n_jobs, len(points) * 1e-6) as pool:
            landscape = Landscape(points, weights, pool)
            seeds = Seeds(landscape, points, weights, self.shortcut, pool)
            level = self.noise_level
            if isinstance(level, str):
                lone = float(np.median(weights))
                typical = weighted_median(seeds.densities, seeds.weights)
                level = lone + _NOISE_SHARE * (typical - lone)
            attractors = find_attractors(landscape, seeds, pool)
            labels = join_attractors(landscape, seeds, attractors, level, pool)
        shortcuts = None
        if seeds.cells is not None:
            shortcuts = Shortcuts(seeds.lattice, seeds.cells, attractors.of_seed)
        basins = Basins(origin, float(bandwidth), points, weights, attractors.points, shortcuts)
        indices = np.empty(len(rows), np.int64)
        indices[held] = attractors.of_seed[seeds.of_row]
        if not held.all():
            indices[~held] = basins.attractors_of(rows[~held], self.n_jobs)
        indices = indices[distinct_of_row]
        self._set_fitted(
            labels_=label_rows(labels, indices),
            attractors_=origin + attractors.points * bandwidth,
            attractor_densities_=attractors.densities,
            attractor_labels_=labels,
            attractor_indices_=indices,
            bandwidth_=float(bandwidth),
            noise_level_=float(level),
            _basins=basins,
            _schema=table.schema,
        )
        return self

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The cluster of the attractor that each row climbs to, or -1.

        New rows add nothing to the density.
        """
        rows = np.ascontiguousarray(self._numbers(self._read(X)))
        return label_rows(self.attractor_labels_, self._basins.attractors_of(rows, self.n_jobs))

    def _check_state(self) -> None:
        super()._check_state()
        count, _ = require_array(
            self.attractors_, "attractors_", np.float64, None, self._schema.n_columns
        )
        require_array(self._basins.summits, "the summits", np.float64, *self.attractors_.shape)
        require_indices(self.attractor_labels_, "attractor_labels_", count, count, low=-1)
        require_indices(self.attractor_indices_, "attractor_indices_", count, None, low=-1)
        require_array(self.attractor_densities_, "attractor_densities_", np.float64, count)
        require_array(self.labels_, "labels_", INTEGERS, len(self.attractor_indices_))

    @property
    def n_clusters_(self) -> int:
        """The number of clusters."""
        self._check_fitted()
        return int(self.attractor_labels_.max(initial=-1)) + 1


def _merge_repeats(
    values: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows, their weights, and which each row is. Sorted, they forget their order."""
    order, is_new = sort_rows(values)
    distinct_of_row = np.empty(len(values), np.int64)
    distinct_of_row[order] = is_new.cumsum() - 1
    rows = np.ascontiguousarray(pick_rows(values, order[is_new]), np.float64)
    return rows, weigh_cells(distinct_of_row, weights), distinct_of_row


def estimate_bandwidth(rows: np.ndarray, n_jobs: int | None) -> float:
    """From distinct rows. Rules that use the variance blur clusters that are far apart."""
    if len(rows) == 1:
        return 1.0
    k = min(max(round(math.sqrt(len(rows)) / 2), 8), len(rows) - 1)
    sample = rows[:: len(rows) // _SAMPLED_ROWS + 1]
    return float(np.median(nearest_neighbors(sample, rows, k + 1, n_jobs=n_jobs)[0][:, -1])) / 2


def _in_bandwidths(rows: np.ndarray, origin: np.ndarray, bandwidth: float) -> np.ndarray:
    with np.errstate(all="ignore"):
        points = (rows - origin) / bandwidth
    if bandwidth == np.inf:
        raise ValueError("The range of X is too wide for float64. Rescale it.")
    if not max(points.max(), -points.min()) <= MAX_BANDWIDTHS:
        raise ValueError(
            f"With bandwidth={bandwidth:g}, some rows are more than {MAX_BANDWIDTHS:,} bandwidths "
            "from the others. Drop such outliers, or raise the bandwidth."
        )
    return points
