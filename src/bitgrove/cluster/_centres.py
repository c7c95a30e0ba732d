"""What models that stand for their clusters by centres have in common."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from bitgrove._checks import (
    FLOATS,
    INTEGERS,
    require,
    require_array,
    require_indices,
    require_within,
)
from bitgrove._core.distance.points import Points
from bitgrove._docstrings import NEW_ROWS, NUMERIC_ROWS, shares_parameters
from bitgrove._input import TableEstimator, read_weights
from bitgrove._memory import require_memory
from bitgrove._threads import Pool
from bitgrove._warnings import warn
from bitgrove.cluster._nearest import Search, weighted_sum
from bitgrove.cluster._sample import rescale


class CentreModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, TableEstimator):
    """A clusterer that measures new rows against its centres. Subclasses say how."""

    cluster_centers_: Any
    labels_: np.ndarray
    n_jobs: int | None

    def _nearest(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest centre, the first on a tie, and its distance."""
        raise NotImplementedError

    def _distances(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The index of the nearest centre to each row."""
        return self._nearest(X)[0]

    @shares_parameters(NEW_ROWS)
    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each centre."""
        return self._distances(X)

    @shares_parameters(NEW_ROWS)
    def score_samples(self, X: Any) -> np.ndarray:
        """Minus the distance from each row to its nearest centre: the lower, the more unusual."""
        return -self._nearest(X)[1]

    @shares_parameters(NEW_ROWS)
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of the distances from the rows to their nearest centres."""
        distances = self._nearest(X)[1]
        return -weighted_sum(distances, read_weights(sample_weight, len(distances)))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)


class NumericCentreModel(CentreModel):
    """Centres that are fitted to weighted rows of numbers, and by default Euclidean distances."""

    _search: ClassVar[type[Search]] = Search
    _power: ClassVar[int] = 2  # A row's cost is its distance to this power.

    n_clusters: int
    _exponent: int | None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        raise NotImplementedError

    @shares_parameters(NUMERIC_ROWS)
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and give the cluster of each row."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    @shares_parameters(NUMERIC_ROWS)
    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and give the distance from each row to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The index of the nearest centre to each row."""
        search = self._search(*self._align(X, finite=False))
        with Pool(self.n_jobs, search.seconds) as pool:
            if (labels := search.nearest_if_finite(pool)) is not None:
                return labels
            self._align(X)  # Names the value, unless the rows are only very large.
            return search.nearest(pool)

    def _align(
        self, X: Any, centres: np.ndarray | None = None, finite: bool = True
    ) -> tuple[Points, np.ndarray]:
        """New rows and the centres, in one type and the units of the fit."""
        matrix = self._read(X).to_numeric(type(self).__name__, finite, exact=False)
        matrix = rescale(matrix, self._exponent)
        # Read on each call, because users do assign to `cluster_centers_`.
        centres = np.asarray(self.cluster_centers_ if centres is None else centres)
        centres = rescale(centres, self._exponent)
        if centres.ndim != 2 or centres.shape[1] != matrix.shape[1] or not len(centres):
            raise ValueError(
                f"cluster_centers_ has shape {centres.shape}, but X has {matrix.shape[1]} columns."
            )
        dtype = matrix.dtype if matrix.dtype == centres.dtype else np.float64
        return Points(matrix.astype(dtype, copy=False)), np.ascontiguousarray(centres, dtype)

    def _costs(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest centre, and what it adds to the inertia in the units of the fit."""
        search = self._search(*self._align(X))
        with Pool(self.n_jobs, search.seconds) as pool:
            return search.costs(pool)

    def _nearest(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        labels, costs = self._costs(X)
        costs **= 1 / self._power
        return labels, self._restore(costs)

    def _distances(self, X: Any) -> np.ndarray:
        points, centres = self._align(X)
        n_bytes = points.n_rows * len(centres) * centres.itemsize
        require_memory(n_bytes, "The distances to all centres", "Pass the rows in batches.")
        out = np.empty((points.n_rows, len(centres)), points.dtype)
        search = self._search(points, centres)
        with Pool(self.n_jobs, search.seconds) as pool:
            search.fill(out, pool)
        return self._restore(out)

    def _restore(self, lengths: np.ndarray) -> np.ndarray:
        if not self._exponent:
            return lengths
        with np.errstate(over="ignore"):
            return np.ldexp(lengths, self._exponent)

    @shares_parameters(NEW_ROWS)
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia that the rows have about their nearest centres."""
        costs = self._costs(X)[1]
        return -self._inertia(costs, read_weights(sample_weight, len(costs)))

    @np.errstate(over="ignore")
    def _inertia(self, costs: np.ndarray, weights: np.ndarray | None) -> float:
        return float(np.ldexp(weighted_sum(costs, weights), self._power * (self._exponent or 0)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _check_state(self) -> None:
        super()._check_state()
        centres = np.asarray(self.cluster_centers_)  # Users do assign to it.
        n_columns = self._schema.n_columns
        require_array(centres, "cluster_centers_", FLOATS + INTEGERS, None, n_columns)
        require(len(centres), "there are no centres")
        require_within(self._exponent or 0, "the exponent", -1100, 1100)
        if "labels_" in vars(self):
            require_indices(self.labels_, "labels_", 2**31, None)


def warn_of_empty_clusters(n_occupied: int, n_clusters: int) -> None:
    """Tell the caller of ``fit`` if there were too few distinct rows to go round."""
    if n_occupied < n_clusters:
        warn(
            f"Number of distinct clusters ({n_occupied}) found smaller than n_clusters "
            f"({n_clusters}). X may have too few distinct rows: ask for fewer clusters.",
            ConvergenceWarning,
        )
