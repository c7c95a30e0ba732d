"""Finding DBSCAN's core points, their clusters and their borders, without storing neighbourhoods.

Rows under a norm are clustered on a k-d tree if it prunes well. Otherwise pairs are streamed to a
`Tally`. Under a symmetric metric each pair is measured once at most, and not at all if its rows are
already in one cluster.
"""

from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import NamedTuple

import numpy as np

from bitgrove._core.density.tally import Tally, number_clusters
from bitgrove._core.distance.points import load_kernel
from bitgrove._threads import Pool
from bitgrove.cluster._curve import curve_order
from bitgrove.cluster._nearest import nearest_items
from bitgrove.cluster._quorum import Quorum
from bitgrove.cluster._spaces import MeasuredSpace, Space
from bitgrove.distance._kdtree import GROUP, LIKELY_COLUMNS, SURE_COLUMNS, KDTree, build_seconds
from bitgrove.distance._metric import DenseRows
from bitgrove.distance._question import Consumer, Pairs

_PROBED_LEAVES = 8
_FIRST_BAND = 128
_BAND_PER_ROOT = 12
# The room for pairs whose rows are not yet known to be core.
_WAITING_PER_ROW = 16
_LEAST_WAITING = 1 << 21
# More than the rounding error of a distance, relative to it.
_MARGIN = 1e-2


class Findings(NamedTuple):
    """For each row. A tied row is a border point that may be as near to another cluster."""

    is_core: np.ndarray
    labels: np.ndarray
    is_tied: np.ndarray


def find_clusters(space: Space, eps: float, quorum: Quorum) -> Findings:
    is_core, is_tied = np.zeros((2, len(space)), np.uint8)
    if not quorum.is_possible(len(space)):
        return Findings(is_core.view(bool), np.full(len(space), -1, np.intp), is_tied.view(bool))
    out = is_core, np.empty(len(space), np.int32), is_tied
    if not (isinstance(space, MeasuredSpace) and _cluster_on_tree(space, eps, quorum, out)):
        _tally_pairs(space, eps, quorum).write(*out)
    return Findings(is_core.view(bool), number_clusters(is_core, out[1]), is_tied.view(bool))


def _cluster_on_tree(
    space: MeasuredSpace, eps: float, quorum: Quorum, out: tuple[np.ndarray, ...]
) -> bool:
    """Fill ``out``, unless a tree cannot serve the metric or would be slower than a scan."""
    if space.norm is None:
        return False
    values = space.items.values
    n_rows, n_columns = values.shape
    building, scanning = build_seconds(n_rows, n_columns), _scan_seconds(space)
    if n_columns > LIKELY_COLUMNS and building > 0.15 * scanning:
        return False
    radius = eps if space.metric.squared_factor is None else eps**0.5
    kernel = load_kernel("density.leaves", values.dtype)
    with Pool(space.n_jobs, 3 * building) as pool:
        leaf_size = 2 * GROUP if n_columns <= SURE_COLUMNS else 4 * GROUP
        order = curve_order(values, leaf_size, radius, pool)
        tree = KDTree(values, pool, leaf_size, order)
        n_leaves = -(-n_rows // tree.leaf_size)
        weights = None if quorum.weights is None else quorum.weights.take(tree.order)
        job = kernel.Clustering(tree, space.norm, space.to_norm(eps), weights, quorum.needed, *out)
        seconds = building
        if n_columns > SURE_COLUMNS:
            leaves = np.unique(np.arange(_PROBED_LEAVES) * n_leaves // _PROBED_LEAVES)
            work = [job.run(kernel.Step.PROBE, pool.checkpoint, at, at + 1) for at in leaves]
            seconds += float(np.mean(work)) * n_leaves * (1e-8 + values[0].nbytes * 4e-10)
            if seconds > building + scanning:
                return False
        for step in (kernel.Step.MARK, kernel.Step.JOIN, kernel.Step.ATTACH):
            pool.map_ranges(partial(job.run, step, pool.checkpoint), n_leaves, seconds)
    return True


def _scan_seconds(space: MeasuredSpace) -> float:
    """Roughly how long one thread takes to stream half of all pairs."""
    items = space.items
    seconds = space.metric.seconds_per_pair(items, items) + 2e-10
    if space.norm not in ("manhattan", "chebyshev"):
        seconds = min(seconds, 2.5e-10 + items.values.shape[1] * 8e-12)
    return 5e-4 + len(space) * (1e-6 + len(space) / 2 * seconds)


def _tally_pairs(space: Space, eps: float, quorum: Quorum) -> Tally:
    n_rows, mutual = len(space), space.metric.symmetric
    weights = np.ones(n_rows, np.int64) if quorum.weights is None else quorum.weights
    room = min(max(_WAITING_PER_ROW * n_rows, _LEAST_WAITING), n_rows**2 + 1)
    tally, lock = Tally(weights, quorum.needed, mutual, room), Lock()

    def consume(pairs: Pairs) -> None:
        with lock:
            tally.add(*pairs)

    def stream() -> None:
        if isinstance(space, MeasuredSpace) and mutual:
            _walk_bands(space, eps, tally.roots, consume)
        else:
            space.walk(None, None, eps, consume)

    stream()
    tally.end_counting()
    if tally.overflowed:
        stream()
    return tally


def _walk_bands(
    space: MeasuredSpace, eps: float, find_roots: Callable[[], np.ndarray], consume: Consumer
) -> None:
    """Measure one band of rows after another against the rows that are left.

    The first bands are a random sample, after which most rows of a dense region share a cluster.
    A band that is drawn from a large cluster needs no pair with the rest of it.
    """
    left = np.random.default_rng(0).permutation(len(space)).astype(np.int32)
    height = _FIRST_BAND
    while len(left):
        roots = find_roots().take(left)
        sizes = np.bincount(roots)
        # The pairs inside the cluster must outweigh a step's fixed cost for each row.
        if sizes.max() > _FIRST_BAND + 5 * len(left) ** 0.5:
            inside = roots == sizes.argmax()
            band, others = left[inside], left[~inside]
            band, left = band[:height], np.concatenate([others, band[height:]])
            if len(others := _within_reach(space, band, others, eps)):
                space.walk(band, others, eps, consume)
            height = min(4 * height, len(space))
        else:
            # A band meets itself both ways round, so it stays a small share of the rows.
            # But each one copies and packs the rows that are left, which bands must outweigh.
            count = min(height, max(len(space) // 10, int(_BAND_PER_ROOT * len(space) ** 0.5)))
            space.walk(left[:count], left, eps, consume, overlap=True)
            left, height = left[count:], 4 * count


def _within_reach(
    space: MeasuredSpace, band: np.ndarray, others: np.ndarray, eps: float
) -> np.ndarray:
    """Drop the rows that the triangle inequality puts beyond eps from all of a band."""
    metric = space.metric
    if not len(others) or (metric.minkowski_p is None and metric.squared_factor is None):
        return others
    centre = DenseRows(space.items.values.take(band, axis=0).mean(axis=0, keepdims=True))
    seconds = len(space) * GROUP * metric.seconds_per_pair(space.items, centre)
    with Pool(space.n_jobs, seconds) as pool:
        distances = nearest_items(metric, space.items, centre, pool)[1]
    power = 1 if metric.squared_factor is None else 2
    radius = float(distances.take(band).max())
    with np.errstate(over="ignore"):
        reach = np.float64(radius ** (1 / power) + eps ** (1 / power)) ** power * (1 + _MARGIN)
    return others[distances.take(others) <= reach]


def settle_ties(space: Space, eps: float, findings: Findings) -> np.ndarray:
    """Relabel the tied rows by a rule that does not depend on the order of the rows.

    Gives the core points that were in the running, those that win first.
    """
    tied = np.flatnonzero(findings.is_tied).astype(np.int32)
    if not len(tied):
        return tied
    borders, cores = _nearest_cores(space, eps, tied, np.flatnonzero(findings.is_core))
    rivals, places = np.unique(cores, return_inverse=True)
    ranking = np.lexsort(_marks(space, eps, rivals)[::-1])
    best = np.full(len(space), len(rivals))
    np.minimum.at(best, borders, ranking.argsort()[places])
    findings.labels[borders] = findings.labels[rivals[ranking[best[borders]]]]
    return rivals[ranking]


def _nearest_cores(
    space: Space, eps: float, borders: np.ndarray, cores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a border point and one of the core points that are nearest to it."""
    least, found, lock = np.full(len(space), np.inf), [Pairs.empty(0, space.metric.dtype)], Lock()
    mutual, cores = space.metric.symmetric, cores.astype(np.int32)

    def keep(pairs: Pairs) -> None:
        if not mutual:
            pairs = Pairs(pairs.targets, pairs.sources, pairs.distances)
        with lock:
            np.minimum.at(least, pairs.sources, pairs.distances)
            found.append(pairs.select(pairs.distances == least[pairs.sources]))

    space.walk(*((borders, cores) if mutual else (cores, borders)), eps, keep)
    pairs = Pairs(*map(np.concatenate, zip(*found, strict=True)))
    return pairs.select(pairs.distances == least[pairs.sources])[:2]


def _marks(space: Space, eps: float, rows: np.ndarray) -> np.ndarray:
    """Keys to sort rows by: their values, or else their neighbours' number and distances."""
    if isinstance(space, MeasuredSpace) and isinstance(space.items, DenseRows):
        return space.items.values[rows].T
    marks, lock = np.zeros((2, len(space)), np.int64), Lock()

    def add(pairs: Pairs) -> None:
        # The leading bits of the distances, since integers have the same sum in any order.
        bits = np.abs(pairs.distances, dtype=np.float64).view(np.int64) >> 32
        with lock:
            np.subtract.at(marks[0], pairs.sources, 1)
            np.add.at(marks[1], pairs.sources, bits)

    if len(rows):
        space.walk(rows, None, eps, add)
    return marks[:, rows]
