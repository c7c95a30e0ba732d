"""Agglomeration under a connectivity constraint, by scikit-learn's rules."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.utils import check_array

from bitgrove._core.hierarchy import constrained
from bitgrove._input.parameters import read_floats
from bitgrove._limits import require_shape
from bitgrove._memory import require_memory
from bitgrove._threads import TASK_SECONDS, Pool, blocks, checkpoint
from bitgrove._warnings import warn
from bitgrove.cluster._centre_linkage import own_centres
from bitgrove.cluster._dendrogram import CENTRE_METHODS, Links, links_of, new_merges, safe_unit
from bitgrove.cluster._dissimilarities import (
    DOUBLE,
    Dissimilarities,
    Given,
    Measured,
    require_distances,
)
from bitgrove.cluster._nearest import nearest_items
from bitgrove.distance._blocks import total_seconds
from bitgrove.distance._vectors import VectorMetric

_EDGES_AT_ONCE = 4096
_EDGE_BYTES = 80


def read_graph(connectivity: Any, n_rows: int) -> sparse.csr_array:
    """Which rows a user's matrix joins, in either direction."""
    require_shape(getattr(connectivity, "shape", ()), "connectivity")
    if not sparse.issparse(connectivity):
        connectivity = read_floats(connectivity, "connectivity")
    if connectivity.shape != (n_rows, n_rows):
        raise ValueError(
            f"connectivity has shape {connectivity.shape}, but X has {n_rows} rows. It needs a row "
            "and a column for each."
        )
    graph = check_array(connectivity, accept_sparse="csr", input_name="connectivity")
    graph = sparse.csr_array(graph, copy=True) != 0
    return graph + graph.T


def link_within_graph(
    source: Dissimilarities, method: str, weights: np.ndarray, graph: Any, n_jobs: int | None
) -> tuple[np.ndarray, int]:
    """The linkage matrix, and how many components the graph had."""
    n_rows = len(source)
    ends = np.column_stack(sparse.triu(graph, 1, format="coo").coords).astype(np.int32)
    n_components, components = connected_components(graph, directed=False)
    if n_components > 1:
        ends = np.concatenate([ends, _bridges(source, components, n_components, n_jobs)])
    lengths = _measure(source, ends)
    require_distances(source, lengths, n_jobs)
    if method == "single":
        return Links(ends[:, 0], ends[:, 1], lengths).to_matrix(n_rows), n_components
    if method in CENTRE_METHODS:
        if not (isinstance(source, Measured) and isinstance(source.metric, VectorMetric)):
            raise ValueError(
                f"With connectivity, {method} linkage needs dense rows to find the clusters' "
                "centres. Pass those, or choose average, complete, weighted or single linkage."
            )
        centres, unit = own_centres(source.items.values)
        unit *= source.metric.unit
        lengths = (lengths / unit) ** 2
        if method == "ward":
            lengths *= 2 * weights[ends].prod(axis=1) / weights[ends].sum(axis=1)
    else:
        centres, unit = None, safe_unit(lengths.max(initial=0))
        lengths = lengths / unit
    merges = new_merges(n_rows)
    constrained.Graph(ends, lengths, centres, method, weights.copy()).agglomerate(
        merges, checkpoint
    )
    return links_of(merges, method, unit).to_matrix(n_rows, lowest_first=False), n_components


def _measure(source: Dissimilarities, ends: np.ndarray) -> np.ndarray:
    """The length of each edge, whose first end is the lower."""
    if isinstance(source, Given):
        return source.values[ends[:, 0], ends[:, 1]].astype(DOUBLE)
    metric, items, lengths = source.metric, source.items, np.empty(len(ends))
    at_once = min(_EDGES_AT_ONCE, int(TASK_SECONDS / metric.seconds_per_pair(items, items)) + 1)
    for start, stop in blocks(len(ends), at_once):
        lengths[start:stop] = metric.paired(*map(items.take, ends[start:stop].T))
    return lengths


def _bridges(
    source: Dissimilarities, components: np.ndarray, n_components: int, n_jobs: int | None
) -> np.ndarray:
    """An edge between the closest rows of every two components."""
    n_bridges = n_components * (n_components - 1) // 2
    purpose = f"Joining the {n_components:,} components of connectivity"
    require_memory(n_bridges * _EDGE_BYTES, purpose, "Give each row more neighbours.")
    warn(
        f"The number of connected components of the connectivity matrix is {n_components} > 1, so "
        "the closest rows of every two are joined. Give each row more neighbours to avoid this.",
    )
    sizes = np.bincount(components)
    rows = np.lexsort((components, sizes[components]))  # Large ones last, to be measured least.
    starts = np.flatnonzero(np.diff(components[rows], prepend=-1))
    bridges = []
    for index in range(1, n_components):
        earlier, members = rows[: starts[index]], np.split(rows, starts[index : index + 2])[1]
        nearest, distances = _nearest_members(source, earlier, members, n_jobs)
        groups = starts.searchsorted(np.arange(len(earlier)), "right")
        closest = np.lexsort((distances, groups))[starts[:index]]
        bridges.append(np.column_stack([earlier[closest], members[nearest[closest]]]))
    return np.sort(np.concatenate(bridges), axis=1).astype(np.int32)


def _nearest_members(
    source: Dissimilarities, rows: np.ndarray, members: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(source, Given):
        block = source.values[np.ix_(rows, members)]
        return block.argmin(axis=1), block.min(axis=1)
    metric, items, others = source.metric, source.items.take(rows), source.items.take(members)
    with Pool(n_jobs, total_seconds(metric, items, others)) as pool:
        return nearest_items(metric, items, others, pool)
