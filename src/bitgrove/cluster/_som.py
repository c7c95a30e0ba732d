"""The self-organising map estimator."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from tqdm import tqdm

from bitgrove._checks import FLOATS, require_array, require_indices, require_within
from bitgrove._core.distance.points import MAX_TARGETS, Points
from bitgrove._docstrings import NEW_ROWS, NUMERIC_ROWS, shares_parameters
from bitgrove._input import read_table, read_weights
from bitgrove._input.sparse import take_rows
from bitgrove._limits import REPEATS
from bitgrove._memory import require_memory
from bitgrove._threads import Pool, blocks
from bitgrove.cluster._centres import NumericCentreModel
from bitgrove.cluster._kmeans import KMeans
from bitgrove.cluster._nearest import Search, weighted_mean, weighted_sum
from bitgrove.cluster._sample import Sample
from bitgrove.cluster._som_lattice import Lattice
from bitgrove.cluster._som_training import (
    epoch_order,
    principal_plane,
    shrink,
    train_batch,
    train_online,
)

_SIGMA = Interval(Real, 1e-3, 1e9, closed="both")
_COPIES_OF_PROTOTYPES = 8
_GROUPING_RUNS = 10
_BLOCK_DISTANCES = 2**20


class SelfOrganizingMap(NumericCentreModel):
    """Kohonen's self-organising map: a lattice of prototypes, on which neighbours are alike.

    Parameters
    ----------
    shape : (int, int), default=(10, 10)
        Rows and columns of units. Units are numbered row by row.
    topology : {"rectangular", "hexagonal"}, default="rectangular"
        A unit has eight neighbours, or six.
    method : {"batch", "online"}, default="batch"
        Move the units once an epoch, to weighted means, or a little after every row.
    n_epochs : int, default=20
        Passes over the rows.
    sigma : float, optional
        The first width of the Gaussian neighbourhood, in units of the lattice. By default a quarter
        of the longer side, or ``final_sigma`` if that is more.
    final_sigma : float, default=0.7
        The last width. Less fits the rows more closely, and more gives a smoother map.
    learning_rate : float, default=0.5
        The online method's first rate, which falls to a tenth of this.
    init : {"pca", "random"} or array, default="pca"
        The first prototypes: a grid on the principal plane, random rows, or an array shaped like
        ``prototypes_``.
    n_clusters : int, optional
        Group the units into so many clusters, by K-means on the prototypes weighted by their hits.
        By default every unit is a cluster.
    shuffle : bool, default=True
        Whether the online method takes the rows in a new random order each epoch.
    random_state : int, RandomState or None
        The source of random starts, orders and groupings. The defaults draw nothing.
    verbose : bool or int, default=0
        Show a progress bar.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.

    Attributes
    ----------
    prototypes_ : ndarray of shape (map rows, map columns, n_features)
    positions_ : ndarray of shape (map rows, map columns, 2)
        Each unit's x and y on the map.
    u_matrix_ : ndarray of shape ``shape``
        The mean distance from each prototype to its neighbours'. Ridges part clusters.
    hits_ : ndarray of shape ``shape``
        The weight of the rows that each unit matches best.
    unit_labels_ : ndarray of shape ``shape``
        Each unit's cluster.
    cluster_centers_ : ndarray of shape (n_clusters or n_units, n_features)
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row's best-matching unit.
    quantization_error_ : float
        The mean distance from the rows to their best-matching units.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import SelfOrganizingMap
    >>> rows = [[0.0], [1.0], [10.0], [11.0], [20.0], [21.0]]
    >>> model = SelfOrganizingMap((1, 3), final_sigma=0.1).fit(rows)
    >>> model.prototypes_.ravel()
    array([ 0.5, 10.5, 20.5])
    >>> model.predict([[2.0], [18.0]])
    array([0, 2], dtype=int32)
    """

    _fitted = (
        *("prototypes_", "hits_", "unit_labels_", "cluster_centers_", "labels_"),
        *("quantization_error_", "_hexagonal", "_schema", "_exponent"),
    )
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "shape": ["array-like"],
        "topology": [StrOptions({"rectangular", "hexagonal"})],
        "method": [StrOptions({"batch", "online"})],
        "n_epochs": [REPEATS],
        "sigma": [_SIGMA, None],
        "final_sigma": [_SIGMA],
        "learning_rate": [Interval(Real, 0, 1, closed="right")],
        "init": [StrOptions({"pca", "random"}), "array-like"],
        "n_clusters": [Interval(Integral, 1, None, closed="left"), None],
        "shuffle": ["boolean"],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
        "n_jobs": [Integral, None],
    }

    n_clusters: Any
    prototypes_: np.ndarray
    hits_: np.ndarray
    unit_labels_: np.ndarray
    quantization_error_: float
    _hexagonal: bool

    def __init__(
        self,
        shape: tuple[int, int] = (10, 10),
        *,
        topology: str = "rectangular",
        method: str = "batch",
        n_epochs: int = 20,
        sigma: float | None = None,
        final_sigma: float = 0.7,
        learning_rate: float = 0.5,
        init: Any = "pca",
        n_clusters: int | None = None,
        shuffle: bool = True,
        random_state: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.shape = shape
        self.topology = topology
        self.method = method
        self.n_epochs = n_epochs
        self.sigma = sigma
        self.final_sigma = final_sigma
        self.learning_rate = learning_rate
        self.init = init
        self.n_clusters = n_clusters
        self.shuffle = shuffle
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @shares_parameters(NUMERIC_ROWS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the map to numeric rows without missing values."""
        self._validate_params()
        table = read_table(X)
        points = Points(table.to_averaged(type(self).__name__))
        lattice = self._plan_lattice(points.n_columns)
        shape, n_units = lattice[:2], lattice.n_rows * lattice.n_columns
        random = check_random_state(self.random_state)
        seconds = self.n_epochs * points.n_rows * points.seconds_per_row(n_units)
        with Pool(self.n_jobs, seconds) as pool:
            sample = Sample(points.matrix, sample_weight, pool)
            prototypes = self._train(sample, lattice, random, pool)
            units, squared = Search(sample.points, prototypes).costs(pool)
        hits = np.bincount(units, sample.weights, n_units).astype(np.float64)
        unit_labels, centres = self._group(prototypes, hits, random)
        error = weighted_sum(np.sqrt(squared), sample.weights) / sample.total_weight
        exponent = sample.exponent or 0
        self._set_fitted(
            prototypes_=np.ldexp(prototypes, exponent).astype(points.dtype).reshape(*shape, -1),
            hits_=np.ldexp(hits, sample.weight_exponent).reshape(shape),
            unit_labels_=unit_labels.reshape(shape),
            cluster_centers_=np.ldexp(centres, exponent).astype(points.dtype),
            labels_=unit_labels[units],
            quantization_error_=float(np.ldexp(error, exponent)),
            _hexagonal=lattice.hexagonal,
            _schema=table.schema,
            _exponent=sample.exponent,
        )
        return self

    def _check_state(self) -> None:
        super()._check_state()
        n_features = self._schema.n_columns
        *shape, _ = require_array(self.prototypes_, "prototypes_", FLOATS, None, None, n_features)
        require_within(shape[0] * shape[1], "the number of units", 1, MAX_TARGETS)
        require_array(self.hits_, "hits_", np.float64, *shape)
        require_indices(self.unit_labels_, "unit_labels_", len(self.cluster_centers_), *shape)

    def _plan_lattice(self, n_columns: int) -> Lattice:
        sides = list(self.shape)
        if len(sides) != 2 or not all(isinstance(side, Integral) and side > 0 for side in sides):
            raise ValueError(f"shape must be two positive whole numbers, not {self.shape!r}.")
        n_units = int(sides[0]) * int(sides[1])
        if n_units > MAX_TARGETS:
            raise ValueError(f"shape={self.shape!r} is above the limit of {MAX_TARGETS:,} units.")
        if self.n_clusters is not None and self.n_clusters > n_units:
            raise ValueError(
                f"n_clusters={self.n_clusters} is more than the {n_units} units of the map. Ask "
                "for fewer clusters, or a larger shape."
            )
        require_memory(
            _COPIES_OF_PROTOTYPES * 8 * n_units * (n_columns + 2),
            f"{n_units:,} prototypes of {n_columns:,} columns",
            "Use a smaller shape.",
        )
        return Lattice(int(sides[0]), int(sides[1]), self.topology == "hexagonal")

    def _train(
        self, sample: Sample, lattice: Lattice, random: np.random.RandomState, pool: Pool
    ) -> np.ndarray:
        start = self._start(sample, lattice, random)
        sigmas = self.sigma or max(max(lattice[:2]) / 4, self.final_sigma), self.final_sigma
        epochs = range(self.n_epochs)
        shown = tqdm(epochs, desc=type(self).__name__) if self.verbose else epochs
        if self.method == "online":
            orders = (epoch_order(sample, self.shuffle, random) for _ in shown)
            rate = self.learning_rate
            return train_online(sample, lattice, start, orders, self.n_epochs, sigmas, rate)
        last = epochs[-1]
        widths = (float(shrink(sigmas, epoch / last if last else 1)) for epoch in shown)
        sample.sketch(len(start), self.n_epochs, pool)
        return train_batch(sample, lattice, start, widths, pool)

    def _start(self, sample: Sample, lattice: Lattice, random: np.random.RandomState) -> np.ndarray:
        points, n_units = sample.points, lattice.n_rows * lattice.n_columns
        if not isinstance(self.init, str):
            given, shape = np.asarray(self.init), (*lattice[:2], points.n_columns)
            if given.shape != shape:
                raise ValueError(
                    f"init has shape {given.shape}, but the map and X call for {shape}."
                )
            if given.dtype.kind not in "biuf" or not np.isfinite(given).all():
                raise ValueError("init must hold finite numbers, without missing values.")
            return sample.adopt(given.reshape(n_units, -1))
        if self.init == "pca":
            return principal_plane(sample, lattice).astype(points.dtype, order="C")
        return points.take(np.resize(epoch_order(sample, True, random), n_units))

    def _group(
        self, prototypes: np.ndarray, hits: np.ndarray, random: np.random.RandomState
    ) -> tuple[np.ndarray, np.ndarray]:
        """The units' clusters and the clusters' centres (Vesanto and Alhoniemi, 2000)."""
        if self.n_clusters is None:
            return np.arange(len(prototypes), dtype=np.int32), prototypes
        kmeans = KMeans(self.n_clusters, n_init=_GROUPING_RUNS, random_state=random)
        kmeans.set_params(n_jobs=self.n_jobs).fit(prototypes, sample_weight=hits)
        return kmeans.labels_, kmeans.cluster_centers_

    @property
    def _lattice(self) -> Lattice:
        self._check_fitted()
        n_rows, n_columns, _ = self.prototypes_.shape
        return Lattice(n_rows, n_columns, self._hexagonal)

    @property
    def _flat_prototypes(self) -> np.ndarray:
        self._check_fitted()
        return self.prototypes_.reshape(-1, self.prototypes_.shape[-1])

    @property
    def positions_(self) -> np.ndarray:
        """Each unit's x and y on the map."""
        return self._lattice.positions().reshape(*self._lattice[:2], 2)

    @property
    def u_matrix_(self) -> np.ndarray:
        """The mean distance from each unit's prototype to those of its neighbours."""
        prototypes = np.ldexp(self._flat_prototypes.astype(np.float64), -(self._exponent or 0))
        return self._restore(self._lattice.u_matrix(prototypes))

    def _match(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        search = Search(*self._align(X, self._flat_prototypes))
        with Pool(self.n_jobs, search.seconds) as pool:
            return search.costs(pool)

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each row's best-matching unit: without ``n_clusters``, its number."""
        units = self._match(X)[0]
        return self.unit_labels_.ravel()[units]

    @shares_parameters(NEW_ROWS)
    def locate(self, X: Any) -> np.ndarray:
        """The row and column on the map of each row's best-matching unit, the first on a tie."""
        return np.column_stack(np.divmod(self._match(X)[0], self._lattice.n_columns))

    @shares_parameters(NEW_ROWS)
    def quantization_error(self, X: Any, sample_weight: Any = None) -> float:
        """The mean distance from the rows to their best-matching units."""
        distances = np.sqrt(self._match(X)[1], dtype=np.float64)
        weights = read_weights(sample_weight, len(distances))
        return float(self._restore(np.asarray(weighted_mean(distances, weights))))

    @shares_parameters(NEW_ROWS)
    def topographic_error(self, X: Any, sample_weight: Any = None) -> float:
        """The share of rows whose best and second-best units are not neighbours on the map."""
        points, prototypes = self._align(X, self._flat_prototypes)
        weights = read_weights(sample_weight, points.n_rows)
        best, second = np.empty((2, points.n_rows), np.intp)
        with Pool(self.n_jobs, points.n_rows * points.seconds_per_row(len(prototypes))) as pool:
            for start, stop in blocks(points.n_rows, _BLOCK_DISTANCES // len(prototypes) + 1):
                distances = np.empty((stop - start, len(prototypes)), points.dtype)
                rows = take_rows(points.matrix, slice(start, stop))
                Search(Points(rows), prototypes).fill(distances, pool)
                best[start:stop] = distances.argmin(axis=1)
                distances[np.arange(stop - start), best[start:stop]] = np.inf
                second[start:stop] = distances.argmin(axis=1)
        return float(np.average(~self._lattice.are_neighbours(best, second), weights=weights))
