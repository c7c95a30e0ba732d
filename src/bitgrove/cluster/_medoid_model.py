"""What K-medoids and CLARANS share: all but the search."""

import math
from contextlib import nullcontext
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval
from tqdm import tqdm

from bitgrove._checks import require_indices
from bitgrove._core.medoids import swaps
from bitgrove._docstrings import ITEMS, shares_parameters
from bitgrove._input import read_weights
from bitgrove._limits import REPEATS
from bitgrove._memory import require_memory
from bitgrove._threads import Pool
from bitgrove.cluster._centres import warn_of_empty_clusters
from bitgrove.cluster._fasterpam import Outcome
from bitgrove.cluster._item_centres import ItemCentreModel, require_reachable
from bitgrove.cluster._metric_estimator import MetricEstimator, counted_rows
from bitgrove.cluster._nearest import least_of, nearest_items, weighted_sum
from bitgrove.cluster._panels import ADDING_SECONDS, Panels, StoredPanels, open_panels
from bitgrove.cluster._sample import check_cluster_count
from bitgrove.cluster._starts import POSITIVE
from bitgrove.distance._metric import Items, Metric


class Run(NamedTuple):
    """A search among the rows in `searched`, judged on all rows."""

    outcome: Outcome
    searched: np.ndarray
    medoids: np.ndarray
    labels: np.ndarray
    distances: np.ndarray
    loss: float


class MedoidModel(ItemCentreModel):
    """Chooses `n_clusters` rows, so as to lower the sum of each row's distance to the nearest."""

    _fitted = ("medoid_indices_", "labels_", "inertia_", "n_iter_", *ItemCentreModel._fitted)
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **MetricEstimator._parameter_constraints,
        "n_clusters": [POSITIVE],
        "n_init": [REPEATS],
        "cache_size": [Interval(Real, 0, None, closed="both")],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }

    n_clusters: int
    n_init: int
    cache_size: float
    verbose: int
    random_state: Any
    medoid_indices_: np.ndarray
    inertia_: float
    n_iter_: int

    def _choose_rows(self, counted: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The rows that one run searches, among those that have weight. Both ascend."""
        return counted

    def _is_worth_storing(self, n_rows: int, seconds_per_pair: float) -> bool:
        """Whether the search would gain by measuring the whole matrix first."""
        raise NotImplementedError

    def _search(
        self, panels: Panels, rows: np.ndarray, random: np.random.Generator, bar: tqdm | None
    ) -> Outcome:
        """One run. ``rows`` says where X has each of the panels' rows."""
        raise NotImplementedError

    def _report(self, best: Run, weights: np.ndarray | None) -> dict[str, Any]:
        """Any further fitted attributes."""
        return {}

    @shares_parameters(ITEMS)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the medoids of ``X``: whatever the metric measures."""
        metric, items = self._resolve(X)
        check_cluster_count(self.n_clusters, len(items))
        weights = read_weights(sample_weight, len(items))
        progress = tqdm(desc=type(self).__name__, unit="row") if self.verbose else nullcontext()
        with progress as bar:
            best = self._best_run(metric, items, weights, bar)
        require_reachable(metric, best.distances)
        if (largest := float(best.distances.max())) >= swaps.DISTANCE_LIMIT:
            raise ValueError(
                f"X has distances of {largest:.3g}, but medoids can only be sought among those "
                f"below {swaps.DISTANCE_LIMIT}. Change its unit."
            )
        warn_of_empty_clusters(int(np.count_nonzero(np.bincount(best.labels))), self.n_clusters)
        self._set_fitted(
            medoid_indices_=best.medoids,
            labels_=best.labels,
            inertia_=best.loss,
            n_iter_=best.outcome.n_iter,
            **self._centre_state(X, metric, items, best.medoids),
            **self._report(best, weights),
        )
        return self

    def _best_run(
        self, metric: Metric, items: Items, weights: np.ndarray | None, bar: tqdm | None
    ) -> Run:
        counted = counted_rows(weights, len(items), self.n_clusters)
        seed = self.random_state
        if not isinstance(seed, Integral):  # Seeding a RandomState would outlast a small search.
            seed = check_random_state(seed).randint(2**31)
        random = np.random.default_rng(seed)
        seconds = len(counted) ** 2 * (metric.seconds_per_pair(items, items) + ADDING_SECONDS)
        best = searched = None
        with Pool(self.n_jobs, self.n_init * seconds) as pool:
            for _ in range(self.n_init):
                if (rows := self._choose_rows(counted, random)) is not searched:
                    searched, panels = rows, self._open(metric, items, rows, weights, pool)
                outcome = self._search(panels, rows, random, bar)
                medoids = np.sort(rows[outcome.rows])
                if isinstance(panels, StoredPanels) and len(rows) == len(items):
                    labels, distances = least_of(np.ascontiguousarray(panels.columns(medoids)))
                else:
                    labels, distances = nearest_items(metric, items, items.take(medoids), pool)
                loss = weighted_sum(distances, weights)
                if best is None or loss < best.loss:
                    best = Run(outcome, rows, medoids, labels, distances, loss)
        assert best is not None
        return best

    def _open(
        self, metric: Metric, items: Items, rows: np.ndarray, weights: Any, pool: Pool
    ) -> Panels:
        n_bytes = 16 * len(rows) * self.n_clusters
        purpose = f"The distances from {len(rows):,} rows to {self.n_clusters:,} medoids"
        require_memory(n_bytes, purpose, "Ask for fewer clusters.")
        if len(rows) < len(items):
            items = items.take(rows)
        if weights is not None:
            weights = np.ldexp(weights[rows], -math.frexp(weights.max())[1])
        stored = self._is_worth_storing(len(items), metric.seconds_per_pair(items, items))
        cache_bytes = self.cache_size * 2**20 if stored else 0
        return open_panels(metric, items, weights, pool, cache_bytes)

    def _random_rows(self, panels: Panels, random: np.random.Generator) -> np.ndarray:
        return random.choice(panels.n_rows, self.n_clusters, replace=False)

    @shares_parameters(ITEMS)
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and give ``labels_``."""
        return self.fit(X, sample_weight=sample_weight).labels_

    @shares_parameters(ITEMS)
    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and give the distance from each row to each medoid."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def _check_state(self) -> None:
        super()._check_state()
        n_rows, n_medoids = len(self.labels_), len(self._centres)
        require_indices(self.medoid_indices_, "medoid_indices_", n_rows, n_medoids)
