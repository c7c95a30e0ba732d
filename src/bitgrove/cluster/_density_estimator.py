"""The base of DBSCAN and OPTICS, which reads their input as a space."""

from numbers import Integral, Real
from typing import Any, ClassVar

from scipy.sparse import issparse
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions

from bitgrove.cluster._metric_estimator import MetricEstimator
from bitgrove.cluster._spaces import GraphSpace, MeasuredSpace, Space, read_graph
from bitgrove.distance._given import PrecomputedMetric
from bitgrove.distance._metric import check_parameters
from bitgrove.distance._vocabulary import ALIASES


class DensityEstimator(MetricEstimator):
    """A clusterer that takes scikit-learn's parameters of a search for neighbours."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **MetricEstimator._parameter_constraints,
        "p": [Interval(Real, 0, None, closed="right"), None],
        "algorithm": [StrOptions({"auto", "brute", "ball_tree", "kd_tree"})],
        "leaf_size": [Interval(Integral, 1, None, closed="left")],
        "n_jobs": [Integral, None],
    }

    p: float | None
    n_jobs: int | None

    def _read_space(self, X: Any) -> Space:
        name = ALIASES.get(self.metric, self.metric) if isinstance(self.metric, str) else None
        if name != "precomputed" or not issparse(X):
            params = {"p": self.p} if name == "minkowski" and self.p is not None else {}
            return MeasuredSpace(*self._resolve(X, **params), self.n_jobs)
        self._validate_params()
        check_parameters(name, self.metric_params or {})
        graph = read_graph(X)
        if graph.shape[0] != graph.shape[1]:
            raise ValueError(
                f"X has shape {graph.shape}, but metric='precomputed' needs a square matrix."
            )
        return GraphSpace(PrecomputedMetric(graph.shape[0], graph.dtype.name), graph)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse |= tags.input_tags.pairwise
        return tags
