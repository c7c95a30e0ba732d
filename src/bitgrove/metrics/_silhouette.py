"""Silhouettes: how much nearer each row is to its own cluster than to the next."""

from numbers import Integral
from typing import Any

import numpy as np

from bitgrove._core.metrics import cohesion
from bitgrove._input.parameters import read_random_state
from bitgrove._interrupt import interruptible
from bitgrove._threads import TASK_SECONDS, Pool, blocks
from bitgrove.distance import _given
from bitgrove.distance._blocks import total_seconds, walk_blocks
from bitgrove.distance._given import GivenRows
from bitgrove.distance._metric import TARGET_STEP, Items, Metric
from bitgrove.distance._vocabulary import resolve
from bitgrove.metrics._labelings import read_clusters

# Up to this many clusters, each row may keep a sum for every one. That halves the distances.
_FEW_CLUSTERS = 128
_TILE_ROWS = 1024
_BLOCK_PAIRS = 1 << 16
_SUMMING_SECONDS = 3e-10
_LEAST_TILE_SECONDS = 2.5e-4


@interruptible
def silhouette_samples(
    X: Any, labels: Any, *, metric: Any = "euclidean", n_jobs: int | None = None, **kwds: Any
) -> np.ndarray:
    """Each row's silhouette, in memory that is linear in the rows.

    That is (b − a) / max(a, b), where a is its mean distance to the rest of its cluster, and b
    that to the nearest other cluster. A row alone in its cluster scores 0.

    Parameters
    ----------
    X : table, sparse matrix, strings or series
        Whatever ``metric`` measures. For "precomputed", a square matrix of distances.
    labels : sequence
        Each row's cluster, as labels of any type. There must be 2 to n_samples − 1 clusters.
    metric : str or callable, default="euclidean"
        Any that `bitgrove.distance.pairwise_distances` takes.
    n_jobs : int, optional
        Threads to use; every core by default. The result does not depend on it.
    **kwds
        The metric's parameters.

    Returns
    -------
    ndarray of shape (n_samples,)
        From -1 to 1.

    Examples
    --------
    >>> from bitgrove.metrics import silhouette_samples
    >>> silhouette_samples([[0], [1], [5]], ["a", "a", "b"])
    array([0.8 , 0.75, 0.  ])
    """
    if isinstance(metric, str) and metric == "precomputed":
        # A pass of its own to check the matrix would take as long as adding it up.
        resolved, items, _ = _given.build(metric, kwds, X, None, check=False)
    else:
        resolved, items, _ = resolve(metric, kwds, X)
    return silhouettes(resolved, items, read_clusters(labels, len(items)), n_jobs)


@interruptible
def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    **kwds: Any,
) -> float:
    """The mean of `silhouette_samples`.

    Parameters
    ----------
    X, labels, metric, n_jobs, **kwds
        As for `silhouette_samples`.
    sample_size : int, optional
        Score only this many random rows, among themselves. The time grows with its square.
    random_state : int, RandomState or None
        The source of that sample.

    Returns
    -------
    float
        From -1 to 1. Near 0, the clusters overlap.
    """
    if sample_size is None:
        return float(silhouette_samples(X, labels, metric=metric, n_jobs=n_jobs, **kwds).mean())
    if not (isinstance(sample_size, Integral) and sample_size > 0):
        raise ValueError(f"sample_size must be a positive integer or None, not {sample_size!r}.")
    resolved, items, _ = resolve(metric, kwds, X)
    codes = read_clusters(labels, len(items))
    rows = read_random_state(random_state).permutation(len(items))[:sample_size]
    return float(silhouettes(resolved, items.take(rows), codes[rows], n_jobs).mean())


def silhouettes(metric: Metric, items: Items, codes: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """`silhouette_samples` of items that have been read, whose clusters are small integers."""
    counts = np.bincount(codes)
    codes, sizes = (np.cumsum(counts > 0, dtype=np.int32) - 1)[codes], counts[counts > 0]
    if not 1 < len(sizes) < len(codes):
        raise ValueError(
            f"Number of labels is {len(sizes)}. Valid values are 2 to n_samples - 1 (inclusive), "
            f"and n_samples is {len(codes)}."
        )
    if isinstance(items, GivenRows):
        _require_zero_diagonal(metric, items)
    add_up = _by_halves if metric.symmetric and len(sizes) <= _FEW_CLUSTERS else _by_rows
    seconds = total_seconds(metric, items, items) + len(items) ** 2 * _SUMMING_SECONDS
    with Pool(n_jobs, seconds) as pool:
        own, nearest = add_up(metric, items, codes, sizes, pool)
    n_others = sizes[codes] - 1
    own /= np.maximum(n_others, 1)
    larger = np.maximum(own, nearest)
    if not np.isfinite(larger).all():
        row = np.isfinite(larger).argmin()
        raise ValueError(
            f"Under metric={metric.name!r}, row {row} has a mean distance of {larger[row]} to a "
            "cluster. Drop the rows that cannot be measured, or choose another metric."
        )
    return np.divide(nearest - own, larger, np.zeros_like(own), where=(larger > 0) & (n_others > 0))


def _require_zero_diagonal(metric: Metric, items: GivenRows) -> None:
    diagonal = metric.paired(items, items)
    row = diagonal.argmax()
    columns = slice(None) if items.ids is None else items.ids
    if diagonal[row] > 1e3 * np.finfo(metric.dtype).eps * items.values[row, columns].max():
        raise ValueError(
            "The precomputed distance matrix contains non-zero elements on the diagonal, such as "
            f"{diagonal[row]}. Use np.fill_diagonal(X, 0)."
        )


def _by_rows(
    metric: Metric, items: Items, codes: np.ndarray, sizes: np.ndarray, pool: Pool
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's summed distance to its own cluster, and its least mean distance to another."""
    own, nearest = np.empty((2, len(items)))
    counts = sizes.astype(np.float64)

    def reduce(start: int, first: int, block: np.ndarray) -> None:
        np.fill_diagonal(block[:, start:], 0)
        cohesion.reduce_rows(block, start, codes, counts, own, nearest)

    if isinstance(items, GivenRows) and items.ids is None:
        matrix = items.values

        def reduce_in_place(start: int, stop: int) -> bool:
            rows = matrix[start:stop]
            return cohesion.reduce_rows(rows, start, codes, counts, own, nearest, check=True)

        if any(pool.map_ranges(reduce_in_place, len(matrix), matrix.size * _SUMMING_SECONDS)):
            metric.read(matrix)  # Raises an error that says which distance is unsound.
    else:
        walk_blocks(metric, items, items, reduce, pool, whole_rows=True)
    return own, nearest


def _by_halves(
    metric: Metric, items: Items, codes: np.ndarray, sizes: np.ndarray, pool: Pool
) -> tuple[np.ndarray, np.ndarray]:
    """Like `_by_rows`, from the square tiles on one side of the diagonal."""
    n_rows, order, ends = len(items), codes.argsort(kind="stable"), sizes.cumsum()
    items, codes = items.take(order), codes[order]
    targets, sums = metric.targets(items), np.zeros((len(sizes), n_rows))
    seconds = metric.seconds_per_pair(items, items)
    n_pairs = int(min(_BLOCK_PAIRS, TASK_SECONDS / seconds))
    # Many strips share out evenly and waste little on the diagonal, but each tile costs a call.
    least_rows = min(_BLOCK_PAIRS, _LEAST_TILE_SECONDS / seconds) ** 0.5
    n_steps = round(min(_TILE_ROWS, n_pairs, max(n_rows / 16, least_rows)) / TARGET_STEP)
    strips = blocks(n_rows, max(n_steps, 1) * TARGET_STEP)

    def add_tile(tile: tuple[tuple[int, int], tuple[int, int]]) -> None:
        (top, bottom), (first, last) = tile
        height = max(n_pairs // (last - first), 1)
        memory = np.empty((min(height, bottom - top), last - first), metric.dtype)
        for start in range(top, bottom, height):
            pool.checkpoint()
            block = memory[: bottom - start]
            targets.fill(items, start, start + len(block), block, first)
            if top == first:
                np.fill_diagonal(block[:, start - first :], 0)
            cohesion.add_sorted(block, start, first, top != first, codes, ends, sums)

    # As in a round-robin tournament, a round's tiles share no strip. So no two threads add to one
    # sum, and its terms come in a fixed order.
    for turn in range(len(strips)):
        pairs = ((i, (turn - i) % len(strips)) for i in range(len(strips)))
        pool.map(add_tile, [(strips[i], strips[j]) for i, j in pairs if i <= j])

    own, nearest = np.empty((2, n_rows))
    at_home = codes, np.arange(n_rows)
    own[order], sums[at_home] = sums[at_home], np.inf
    sums /= sizes[:, None]
    nearest[order] = sums.min(axis=0)
    return own, nearest
