"""The BIRCH estimator."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils._param_validation import HasMethods, Interval

from bitgrove._checks import FLOATS, INTEGERS, require, require_array, require_finite
from bitgrove._core.hierarchy import dendrogram
from bitgrove._docstrings import NEW_ROWS, NUMERIC_ROWS, shares_parameters
from bitgrove._input import Schema, TableEstimator, read_table, read_weights
from bitgrove._warnings import warn
from bitgrove.cluster._dendrogram import safe_unit
from bitgrove.cluster._dissimilarities import dissimilarities
from bitgrove.cluster._feature_tree import LARGEST_VALUE, FeatureTree, add_rows
from bitgrove.cluster._linkage import build_hierarchy
from bitgrove.cluster._row_keys import row_keys
from bitgrove.distance._neighbors import nearest_neighbors
from bitgrove.distance._pairwise import pairwise_distances
from bitgrove.distance._vocabulary import resolve

# In so few columns a search costs no more than a look-up.
_TREE_COLUMNS = 8


class Birch(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, TableEstimator):
    """Summarise the rows in one pass as small subclusters, and then cluster those.

    Parameters
    ----------
    threshold : float, default=0.5
        The largest radius of a subcluster: the root mean squared distance from its centre.
    branching_factor : int, default=50
        The most entries in a node of the tree.
    n_clusters : int, clusterer or None, default=3
        How the centres of the subclusters are grouped: into so many clusters by Ward's linkage,
        by a copy of the given estimator, or not at all.
    compute_labels : bool, default=True
        Whether to label the rows of each fit.
    max_subclusters : int, optional
        When there are more subclusters, the tree is rebuilt with a larger threshold. A stream of
        any length then takes constant memory.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.

    Attributes
    ----------
    subcluster_centers_ : ndarray of shape (n_subclusters, n_features)
    subcluster_labels_, subcluster_weights_, subcluster_radii_ : ndarray of shape (n_subclusters,)
        Each subcluster's cluster, the total weight of its rows, and its radius.
    threshold_ : float
        The threshold in use, which rebuilding raises.
    labels_ : ndarray of shape (n_samples,)
        The cluster of the subcluster nearest to each row of the last batch.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import Birch
    >>> model = Birch(n_clusters=None).fit([[0.0], [0.5], [10.0]])
    >>> model.partial_fit([[10.5]]).subcluster_centers_.ravel()
    array([ 0.25, 10.25])
    >>> model.predict([[2.0], [8.0]])
    array([0, 1])
    """

    _fitted = (
        "subcluster_centers_",
        "subcluster_labels_",
        "subcluster_weights_",
        "subcluster_radii_",
        "threshold_",
        "labels_",
        "_schema",
        "_tree",
        "_unit",
    )
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "threshold": [Interval(Real, 0, None, closed="neither")],
        "branching_factor": [Interval(Integral, 2, None, closed="left")],
        "n_clusters": [Interval(Integral, 1, None, closed="left"), HasMethods("fit_predict"), None],
        "compute_labels": ["boolean"],
        "max_subclusters": [Interval(Integral, 1, None, closed="left"), None],
        "n_jobs": [Integral, None],
    }

    subcluster_centers_: np.ndarray
    subcluster_labels_: np.ndarray
    labels_: np.ndarray
    _tree: FeatureTree
    _unit: float  # A power of two that the tree's lengths are multiples of.

    def __init__(
        self,
        *,
        threshold: float = 0.5,
        branching_factor: int = 50,
        n_clusters: Any = 3,
        compute_labels: bool = True,
        max_subclusters: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.branching_factor = branching_factor
        self.n_clusters = n_clusters
        self.compute_labels = compute_labels
        self.max_subclusters = max_subclusters
        self.n_jobs = n_jobs

    def _check_state(self) -> None:
        super()._check_state()
        centres, n_columns = self.subcluster_centers_, self._schema.n_columns
        count = self._tree.n_subclusters
        require_array(centres, "subcluster_centers_", FLOATS, count, n_columns)
        require_finite(centres, "subcluster_centers_")
        require(self.subcluster_labels_.shape == (count,), "subcluster_labels_ has the wrong shape")
        require(self._tree.means.shape[2] == n_columns, "the tree has other columns")
        require(0 < self._unit < np.inf, "the tree has no unit")
        for name in ("subcluster_weights_", "subcluster_radii_"):
            require_array(getattr(self, name), name, FLOATS, count)
        if "labels_" in vars(self):
            require_array(self.labels_, "labels_", INTEGERS, None)

    @shares_parameters(NUMERIC_ROWS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Build a new tree from ``X``: numeric rows without missing values."""
        self._validate_params()
        table = read_table(X)
        matrix = table.to_numeric(type(self).__name__)
        unit = safe_unit(_largest(matrix))
        tree = FeatureTree.empty(0.0, int(self.branching_factor), matrix.shape[1])
        return self._learn(matrix, sample_weight, table.schema, tree, unit, matrix.dtype)

    @shares_parameters(NUMERIC_ROWS)
    def partial_fit(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to the tree and group its subclusters anew. Without ``X``, only group them."""
        if X is not None and not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight)
        self._validate_params()
        self._check_fitted()
        if X is None:
            labels = self._group(self.subcluster_centers_)
            self._set_fitted(**self._get_fitted() | {"subcluster_labels_": labels})
            return self
        matrix = self._numbers(X)
        if (largest := _largest(matrix)) > LARGEST_VALUE * self._unit:
            raise ValueError(
                f"X holds a value of size {largest:g}, too large to measure against the first "
                "batch. Drop that row, or fit afresh with it in the first batch."
            )
        dtype = np.result_type(matrix.dtype, self.subcluster_centers_.dtype)
        return self._learn(matrix, sample_weight, self._schema, self._tree, self._unit, dtype)

    def _learn(
        self,
        matrix: Any,
        sample_weight: Any,
        schema: Schema,
        tree: FeatureTree,
        unit: float,
        dtype: np.dtype,
    ) -> Self:
        weights = read_weights(sample_weight, matrix.shape[0])
        if weights is not None and weights.max() > LARGEST_VALUE:
            raise ValueError(f"sample_weight reaches {weights.max():g}. Scale it below 1e140.")
        tree = replace(tree, threshold=max(tree.threshold, float(self.threshold) / unit))
        scaled = matrix if unit == 1 else matrix.astype(np.float64) / unit
        tree = add_rows(tree, scaled, weights, self.max_subclusters, self.n_jobs)
        features = tree.subclusters()
        centres = (features.means * unit).astype(dtype, copy=False)
        labels = self._group(centres)
        self._set_fitted(
            subcluster_centers_=centres,
            subcluster_labels_=labels,
            subcluster_weights_=features.weights,
            subcluster_radii_=np.sqrt(features.variances) * unit,
            threshold_=tree.threshold * unit,
            _schema=schema,
            _tree=tree,
            _unit=unit,
            **{"labels_": labels[self._locate(matrix, centres)]} if self.compute_labels else {},
        )
        return self

    def _group(self, centres: np.ndarray) -> np.ndarray:
        """The global phase. As in scikit-learn, every centre counts once."""
        if self.n_clusters is None:
            return np.arange(len(centres))
        if not isinstance(self.n_clusters, Integral):
            return np.asarray(clone(self.n_clusters, safe=False).fit_predict(centres))
        if len(centres) < int(self.n_clusters):
            warn(
                f"Number of subclusters found ({len(centres)}) by BIRCH is less than "
                f"({self.n_clusters}). Decrease the threshold, raise any max_subclusters, or ask "
                "for fewer clusters.",
                ConvergenceWarning,
            )
            return np.arange(len(centres))
        source = dissimilarities(*resolve("euclidean", None, centres.astype(np.float64))[:2])
        matrix = build_hierarchy(source, "ward", self.n_jobs)
        tops = dendrogram.top_nodes(matrix, int(self.n_clusters))
        return dendrogram.label_leaves(matrix, tops)[0]

    def _numbers(self, X: Any) -> Any:
        return self._read(X).to_numeric(type(self).__name__)

    def _nearest(self, matrix: Any, centres: np.ndarray) -> np.ndarray:
        return nearest_neighbors(matrix, centres, 1, n_jobs=self.n_jobs)[1][:, 0]

    def _locate(self, matrix: Any, centres: np.ndarray) -> np.ndarray:
        """As `_nearest`. In many columns most rows are centres, and those need no search."""
        likely = centres.shape[1] > _TREE_COLUMNS and len(centres) > matrix.shape[0] / 4
        if not likely or issparse(matrix) or matrix.dtype != centres.dtype:
            return self._nearest(matrix, centres)
        keys, wanted = row_keys(centres), row_keys(matrix)
        order = keys.argsort(kind="stable")
        nearest = order[np.minimum(keys.searchsorted(wanted, sorter=order), len(keys) - 1)]
        if len(others := np.flatnonzero((centres[nearest] != matrix).any(axis=1))):
            nearest[others] = self._nearest(matrix[others], centres)
        return nearest

    @shares_parameters(NUMERIC_ROWS)
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and give the cluster of each row."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    @shares_parameters(NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """The cluster of the subcluster that is nearest to each row."""
        nearest = self._nearest(self._numbers(X), self.subcluster_centers_)
        return self.subcluster_labels_[nearest]

    @shares_parameters(NEW_ROWS)
    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to the centre of each subcluster."""
        return pairwise_distances(self._numbers(X), self.subcluster_centers_, n_jobs=self.n_jobs)

    @property
    def _n_features_out(self) -> int:
        return len(self.subcluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _largest(matrix: Any) -> float:
    values = matrix.data if issparse(matrix) else matrix
    return float(max(values.max(initial=0), -values.min(initial=0)))
