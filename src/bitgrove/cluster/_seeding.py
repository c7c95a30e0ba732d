"""Ways to choose the first centres among the rows."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, validate_params
from tqdm import tqdm

from bitgrove._core.distance.points import SPARE_LABELS, Points
from bitgrove._input import read_table
from bitgrove._threads import TASK_SECONDS, Pool
from bitgrove.cluster._sample import Sample, check_cluster_count

_SECONDS_TO_SKIP_ROW = 6e-10
_MAX_TRIALS = 1024
_BLOCKS = 256
_TYPICAL_TRIALS = 8


@validate_params(
    {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
        "n_local_trials": [Interval(Integral, 1, _MAX_TRIALS, closed="both"), None],
        "n_jobs": [Integral, None],
    },
    prefer_skip_nested_validation=True,
)
def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
    n_jobs: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Choose well-spread rows as first centres, by greedy k-means++.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n_samples, n_features)
        Numeric rows, without missing values.
    n_clusters : int
        How many rows to choose.
    sample_weight : array of shape (n_samples,), optional
        A row's chance is proportional to its weight.
    x_squared_norms : array of shape (n_samples,), optional
        A speed hint of scikit-learn's. Distances are found here without it.
    random_state : int, RandomState or None
        The source of the draws.
    n_local_trials : int, optional
        Candidates to try for each centre: ``2 + log(n_clusters)`` by default, and at most 1,024.
        With 1, this is the original k-means++.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
    indices : ndarray of shape (n_clusters,)
        The rows of ``X`` that were chosen.

    Examples
    --------
    >>> from bitgrove.cluster import kmeans_plusplus
    >>> kmeans_plusplus([[0.0], [0.1], [9.0], [9.1]], 2, random_state=0)[1]
    array([2, 1])
    """
    points = Points(read_table(X).to_averaged("kmeans_plusplus"))
    check_cluster_count(n_clusters, points.n_rows)
    with Pool(n_jobs, points.n_rows * n_clusters * points.seconds_per_row(1)) as pool:
        sample = Sample(points.matrix, sample_weight, pool)
        sample.sketch(_TYPICAL_TRIALS, n_clusters - 1, pool)
        random = check_random_state(random_state)
        rows, _ = spread_seeds(sample, n_clusters, random, pool, n_trials=n_local_trials)
    return points.take(rows), rows


def spread_seeds(
    sample: Sample,
    n_seeds: int,
    random: np.random.RandomState,
    pool: Pool,
    *,
    n_trials: int | None = None,
    bar: tqdm | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Run greedy k-means++. Give the rows chosen, and the nearest of them to every row.

    Random numbers are drawn as scikit-learn draws them, so one seed gives the same rows in both.
    """
    points, n_rows = sample.points, sample.points.n_rows
    n_trials = n_trials or 2 + int(math.log(n_seeds))
    kernel = points.kernel("cluster.seeding")
    labels = np.zeros(n_rows + SPARE_LABELS, np.int32)
    first = weighted_row(sample, random.random_sample())
    row_seconds = points.seconds_per_row(n_trials)
    skipping, worst = n_rows * _SECONDS_TO_SKIP_ROW, n_rows * row_seconds
    n_chunks = min(n_rows / _BLOCKS, TASK_SECONDS / row_seconds) / kernel.CHUNK_SIZE
    block_size = math.ceil(n_chunks) * kernel.CHUNK_SIZE
    seeder = kernel.Seeder(
        points, sample.sketches, sample.weights, labels, n_seeds, n_trials, first, block_size
    )
    trying, taking = seeder.trying(), seeder.taking()

    rows, n_tried, n_doubts = np.empty(n_seeds, np.intp), n_rows, 0
    for seed in range(n_seeds):
        if seed:
            seeder.draw(random.random_sample(n_trials))
            seconds = skipping + n_tried * row_seconds
            seeder.screening = sample.sketches is not None and 2 * n_doubts <= seed + 2
            n_tried = pool.sum_ranges(trying, n_rows, seconds, worst, block_size)
            while not seeder.judge():
                seeder.screening, n_doubts = False, n_doubts + 1
                pool.sum_ranges(trying, n_rows, seconds, worst, block_size)
        rows[seed] = seeder.accept()
        pool.sum_ranges(taking, n_rows, skipping + worst / (seed + 1), worst, block_size)
        if bar is not None:
            bar.set_postfix_str(f"seed {seed + 1} of {n_seeds}", refresh=False)
            bar.update(0)
    return rows, labels


def weighted_row(sample: Sample, uniform: float) -> int:
    """The row that a number in [0, 1) stands for, when rows have chances by weight."""
    if sample.weights is None:
        return int(uniform * sample.points.n_rows)
    running = sample.weights.cumsum()
    return int((running / running[-1]).searchsorted(uniform, side="right"))


def random_seeds(
    n_rows: int, weights: np.ndarray | None, n_seeds: int, random: np.random.RandomState
) -> np.ndarray:
    """Draw distinct rows by weight."""
    if weights is None:
        return _distinct_rows(n_rows, n_seeds, random)
    check_weighted_count(int(np.count_nonzero(weights)), n_seeds)
    return random.choice(n_rows, n_seeds, replace=False, p=weights / weights.sum())


def check_weighted_count(n_weighted: int, n_seeds: int) -> None:
    """Refuse to draw more distinct rows than have a chance."""
    if n_weighted < n_seeds:
        raise ValueError(
            f"init='random' needs n_clusters={n_seeds} rows with a positive sample_weight, and "
            f"there are {n_weighted}: ask for fewer clusters."
        )


def _distinct_rows(n_rows: int, count: int, random: np.random.RandomState) -> np.ndarray:
    """The rows that ``random.choice`` draws with equal chances, without a pass over all rows."""
    rows: dict[int, None] = {}
    while len(rows) < count:
        places = (random.random_sample(count - len(rows)) * (n_rows - len(rows))).astype(np.intp)
        if rows:  # Places count only the rows that are still free.
            places += (np.sort(list(rows)) - np.arange(len(rows))).searchsorted(places, "right")
        rows |= dict.fromkeys(places.tolist())
    return np.array(list(rows))
