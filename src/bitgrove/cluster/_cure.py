"""The CURE estimator."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClusterMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval

from bitgrove._checks import (
    FLOATS,
    INTEGERS,
    require,
    require_array,
    require_finite,
    require_indices,
)
from bitgrove._docstrings import NEW_ROWS, NUMERIC_ROWS, shares_parameters
from bitgrove._input import TableEstimator, read_table
from bitgrove._memory import require_memory
from bitgrove._threads import Pool
from bitgrove.cluster._centre_linkage import own_centres
from bitgrove.cluster._centres import warn_of_empty_clusters
from bitgrove.cluster._row_keys import row_keys
from bitgrove.cluster._sample import check_cluster_count
from bitgrove.cluster._scattered import Clusters
from bitgrove.distance._neighbors import nearest_neighbors

# Partial clustering stops, and small clusters are dropped, at so many for each that is wanted.
_SPARE_CLUSTERS = 3
_LEAST_ROWS_PER_CLUSTER = 30
_SECONDS_PER_ROW = 3e-6
_COPIES_OF_SAMPLE = 8


class CURE(ClusterMixin, TableEstimator):
    """Merge clusters by their closest representatives: scattered points, shrunk to the mean.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters.
    n_representatives : int, default=10
        The most points that stand for a cluster. More follow its shape more closely.
    alpha : float, default=0.3
        How far the points move towards the mean, from 0 to 1. More resists noise and chains of
        outliers, and less suits long clusters.
    sample_size : int or None, default=5000
        How many random rows are merged, though at least 30 for each cluster. None takes all.
    n_partitions : int, default=1
        The sample is split at random into so many parts, which are first merged apart.
    reduction : float, default=3
        Each part is merged until it has so many times fewer clusters than rows.
    outlier_size : int, default=1
        Clusters that by then have no more rows than this are dropped. 0 drops none.
    outlier_share : float, default=0.25
        When three times ``n_clusters`` are left, those with no more than this share of their mean
        size are dropped. 0 drops none.
    random_state : int, RandomState or None
        The source of the sample and the parts.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row's nearest representative. If the sample is all of X, rows that
        were not dropped have the cluster that they were merged into.
    representatives_ : ndarray of shape (n_points, n_features)
    representative_labels_ : ndarray of shape (n_points,)
        The cluster of each representative, ascending. Cluster 0 is the largest in the sample.
    outlier_indices_ : ndarray
        The rows of the sample that were dropped.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import CURE
    >>> model = CURE(2, alpha=0.5).fit([[0], [1], [2], [10], [12]])
    >>> model.labels_
    array([0, 0, 0, 1, 1])
    >>> model.predict([[3], [8]])
    array([0, 1])
    """

    _fitted = (
        "labels_",
        "representatives_",
        "representative_labels_",
        "outlier_indices_",
        "_schema",
    )
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "n_representatives": [Interval(Integral, 1, None, closed="left")],
        "alpha": [Interval(Real, 0, 1, closed="both")],
        "sample_size": [Interval(Integral, 1, None, closed="left"), None],
        "n_partitions": [Interval(Integral, 1, None, closed="left")],
        "reduction": [Interval(Real, 1, None, closed="left")],
        "outlier_size": [Interval(Integral, 0, None, closed="left")],
        "outlier_share": [Interval(Real, 0, 1, closed="both")],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }

    labels_: np.ndarray
    representatives_: np.ndarray
    representative_labels_: np.ndarray

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        n_representatives: int = 10,
        alpha: float = 0.3,
        sample_size: int | None = 5000,
        n_partitions: int = 1,
        reduction: float = 3,
        outlier_size: int = 1,
        outlier_share: float = 0.25,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_representatives = n_representatives
        self.alpha = alpha
        self.sample_size = sample_size
        self.n_partitions = n_partitions
        self.reduction = reduction
        self.outlier_size = outlier_size
        self.outlier_share = outlier_share
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_state(self) -> None:
        super()._check_state()
        points, n_columns = self.representatives_, self._schema.n_columns
        count, _ = require_array(points, "representatives_", FLOATS, None, n_columns)
        require(count > 0, "there are no representatives")
        require_finite(points, "representatives_")
        require_indices(self.representative_labels_, "representative_labels_", count, count)
        require_array(self.labels_, "labels_", INTEGERS, None)
        require_indices(self.outlier_indices_, "outlier_indices_", len(self.labels_), None)

    @shares_parameters(NUMERIC_ROWS)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the clusters of ``X``: numeric rows without missing values."""
        self._validate_params()
        table = read_table(X)
        matrix = table.to_numeric(type(self).__name__)
        check_cluster_count(self.n_clusters, table.n_rows)
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        sampled = self._draw_sample(table.n_rows, random)
        distinct, places, counts = _distinct_rows(matrix, sampled)
        values, unit = own_centres(distinct)
        offsets = distinct[0] - values[0] * unit
        clusters = self._cluster(values, counts, random)
        warn_of_empty_clusters(len(clusters), self.n_clusters)

        ranks = np.argsort(-clusters.sizes, kind="stable").argsort()
        order = ranks[clusters.owners].argsort(kind="stable")
        points = clusters.representatives(self.alpha)[order] * unit + offsets
        points, owners = points.astype(matrix.dtype), ranks[clusters.owners[order]]
        merged = np.full(len(distinct), -1)
        merged[clusters.rows] = ranks[clusters.labels]
        labels = merged[places]
        outliers = sampled[labels < 0]
        if len(sampled) < table.n_rows:
            labels = owners[self._nearest(matrix, points)]
        elif len(outliers):
            labels[outliers] = owners[self._nearest(matrix[outliers], points)]
        self._set_fitted(
            labels_=labels,
            representatives_=points,
            representative_labels_=owners,
            outlier_indices_=outliers,
            _schema=table.schema,
        )
        return self

    def _draw_sample(self, n_rows: int, random: np.random.Generator) -> np.ndarray:
        size = max(self.sample_size or n_rows, _LEAST_ROWS_PER_CLUSTER * self.n_clusters)
        if size >= n_rows:
            return np.arange(n_rows)
        return np.sort(random.choice(n_rows, size, replace=False))

    def _cluster(
        self, values: np.ndarray, counts: np.ndarray, random: np.random.Generator
    ) -> Clusters:
        n_spare = _SPARE_CLUSTERS * int(self.n_clusters)
        shape = int(self.n_representatives), float(self.alpha)

        def cluster_part(rows: np.ndarray) -> Clusters:
            n_left = max(int(len(rows) / self.reduction), n_spare)
            return Clusters.singletons(values, counts, np.sort(rows)).merged(n_left, *shape)

        n_parts = min(self.n_partitions, -(-len(values) // n_spare))
        parts = np.array_split(random.permutation(len(values)), n_parts)
        with Pool(self.n_jobs, len(values) * _SECONDS_PER_ROW) as pool:
            clusters = Clusters.join(pool.map(cluster_part, parts))
        clusters = clusters.without_small(self.outlier_size, n_spare).merged(n_spare, *shape)
        small = self.outlier_share * clusters.sizes.mean()
        return clusters.without_small(small, self.n_clusters).merged(self.n_clusters, *shape)

    def _nearest(self, matrix: Any, points: np.ndarray) -> np.ndarray:
        return nearest_neighbors(matrix, points, 1, n_jobs=self.n_jobs)[1][:, 0]

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The cluster of the representative that is nearest to each row."""
        matrix = self._read(X).to_numeric(type(self).__name__)
        return self.representative_labels_[self._nearest(matrix, self.representatives_)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _distinct_rows(matrix: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct ones among some rows, where each row is among them, and their counts.

    Equal rows would be the first to merge, so each set of them can start as one cluster.
    """
    n_bytes = _COPIES_OF_SAMPLE * 8 * len(rows) * matrix.shape[1]
    require_memory(n_bytes, f"Merging {len(rows):,} rows", "Lower sample_size.")
    values = matrix[rows].toarray() if issparse(matrix) else matrix[rows]
    _, firsts, places, counts = np.unique(row_keys(values), True, True, True)
    order = firsts.argsort()  # The order of the bytes would change with the unit of the data.
    return values[firsts[order]].astype(np.float64), order.argsort()[places], counts[order]
