"""The canopy estimator."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils._param_validation import Interval

from bitgrove._checks import require, require_indices, require_starts
from bitgrove._docstrings import ITEMS, NEW_ROWS, shares_parameters
from bitgrove._lazy import cached_property
from bitgrove._threads import Pool
from bitgrove.cluster._covering import choose_centres, estimate_tight, find_members
from bitgrove.cluster._item_centres import ItemCentreModel, require_reachable
from bitgrove.distance._blocks import total_seconds
from bitgrove.distance._metric import Items, Metric

_LOOSE_TO_TIGHT = 1.5
_THRESHOLD = [Interval(Real, 0, None, closed="left"), None]


class Canopy(ItemCentreModel):
    """Overlapping groups, found in one pass and without being told how many.

    Rows are taken in order. One that is further than ``t2`` from every centre so far becomes a
    centre. A centre's canopy holds all rows within ``t1`` of it, so every row is in at least one.

    Parameters
    ----------
    t1 : float, optional
        The loose threshold, at least ``t2``. By default 1.5 times ``t2``.
    t2 : float, optional
        The tight threshold. By default two thirds of ``t1``. If neither is given, it is estimated
        from up to 1,000 rows, to lie between the width of the groups and the gaps among them.
    metric : str or callable, default="euclidean"
        Any metric of `bitgrove.distance.pairwise_distances`.
    metric_params : dict, optional
        Its parameters.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.

    Attributes
    ----------
    cluster_centers_ : array or data frame with one row a cluster
        The rows that are centres. None for ``metric="precomputed"``.
    center_indices_ : ndarray of shape (n_clusters,)
        Their positions in ``X``.
    n_clusters_ : int
    labels_ : ndarray of shape (n_samples,)
        The nearest centre to each row, the first on a tie.
    memberships_ : scipy.sparse.csr_array of bool, of shape (n_samples, n_clusters)
        The canopies that each row is in.
    t1_, t2_ : float
        The thresholds that were used.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns had names.

    Examples
    --------
    >>> from bitgrove.cluster import Canopy
    >>> model = Canopy(t1=3, t2=2).fit([[0], [1], [4], [2], [9]])
    >>> model.center_indices_
    array([0, 2, 4])
    >>> model.memberships_.toarray().astype(int).T
    array([[1, 1, 0, 1, 0],
           [0, 1, 1, 1, 0],
           [0, 0, 0, 0, 1]])
    """

    _fitted = (
        *("labels_", "center_indices_", "t1_", "t2_", "_members", "_member_starts"),
        *ItemCentreModel._fitted,
    )
    _derived = ("memberships_",)
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **ItemCentreModel._parameter_constraints,
        "t1": _THRESHOLD,
        "t2": _THRESHOLD,
        "n_jobs": [Integral, None],
    }

    center_indices_: np.ndarray
    t1_: float
    t2_: float
    _members: np.ndarray
    _member_starts: np.ndarray

    def __init__(
        self,
        t1: float | None = None,
        t2: float | None = None,
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.t1 = t1
        self.t2 = t2
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @shares_parameters(ITEMS)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cover the rows, strings or series in ``X`` with canopies."""
        metric, items = self._resolve(X)
        loose, tight = self._thresholds(metric, items)
        with Pool(self.n_jobs, total_seconds(metric, items, items)) as pool:
            rows = choose_centres(metric, items, tight, pool)
            labels, distances, members = find_members(metric, items, items.take(rows), loose, pool)
        require_reachable(metric, distances)
        self._set_fitted(
            labels_=labels,
            center_indices_=rows,
            t1_=loose,
            t2_=tight,
            _members=members.indices,
            _member_starts=members.indptr,
            **self._centre_state(X, metric, items, rows),
        )
        return self

    def _thresholds(self, metric: Metric, items: Items) -> tuple[float, float]:
        loose, tight = self.t1, self.t2
        if tight is None:
            tight = (
                estimate_tight(metric, items, self.n_jobs)
                if loose is None
                else loose / _LOOSE_TO_TIGHT
            )
        if loose is None:
            loose = tight * _LOOSE_TO_TIGHT
        if loose < tight:
            raise ValueError(
                f"t1={loose} is less than t2={tight}, but t1 is the loose threshold: swap them."
            )
        return float(loose), float(tight)

    @property
    def n_clusters_(self) -> int:
        """The number of clusters."""
        self._check_fitted()
        return len(self._centres)

    @cached_property
    def memberships_(self) -> sparse.csr_array:
        """Sparse flags of the canopies that each row of the fit is in."""
        self._check_fitted()
        shape = len(self.labels_), self.n_clusters_
        flags = np.ones(len(self._members), bool)
        return sparse.csr_array((flags, self._members, self._member_starts), shape)

    @shares_parameters(NEW_ROWS)
    def predict_memberships(self, X: Any) -> sparse.csr_array:
        """The canopies that each row is in, as in ``memberships_``. A new row may be in none."""
        items = self._read_items(X)
        with Pool(self.n_jobs, total_seconds(self._metric, items, self._centres)) as pool:
            return find_members(self._metric, items, self._centres, self.t1_, pool)[2]

    def _check_state(self) -> None:
        super()._check_state()
        n_rows, n_centres = len(self.labels_), len(self._centres)
        require_indices(self.center_indices_, "center_indices_", n_rows, n_centres)
        require_indices(self._members, "the canopies' members", n_centres, None)
        require_starts(self._member_starts, "the members' starts", n_rows, len(self._members))
        require(0 <= self.t2_ <= self.t1_, "the thresholds are out of order")
