"""``decision_path``: the nodes that each row passes, as a sparse matrix."""

import numpy as np
from scipy.sparse import csr_matrix

from bitgrove._core.tree import structure
from bitgrove._memory import require_memory
from bitgrove._threads import Pool
from bitgrove.tree._grove import Grove

_SECONDS_PER_ENTRY = 5e-9


def mark_paths(trees: Grove, leaves: np.ndarray, n_jobs: int | None) -> csr_matrix:
    """Rows by all trees' nodes, from ``leaves`` as [row, tree], which is overwritten."""
    firsts = first_nodes(trees)
    parents = np.concatenate(
        [tree.parents + first for tree, first in zip(trees, firsts, strict=False)]
    )
    parents[firsts[:-1]] = -1
    leaves += firsts[:-1]
    lengths = (structure.find_depths(parents) + 1).take(leaves.ravel())
    starts = np.append([0], lengths.cumsum())
    n_entries = int(starts[-1])
    index_type = np.dtype(np.int32 if max(n_entries, len(parents)) < 2**31 else np.int64)
    n_bytes = n_entries * (8 + index_type.itemsize)
    require_memory(n_bytes, f"Paths through {n_entries:,} nodes", "Pass fewer rows at a time.")
    nodes, ones = np.empty(n_entries, index_type), np.empty(n_entries, np.intp)

    def trace(start: int, stop: int) -> None:
        structure.trace_paths(parents, leaves.ravel()[start:stop], starts[start : stop + 1], nodes)
        ones[starts[start] : starts[stop]] = 1

    with Pool(n_jobs, n_entries * _SECONDS_PER_ENTRY) as pool:
        pool.map_ranges(trace, leaves.size, n_entries * _SECONDS_PER_ENTRY)
    row_starts = starts[:: len(trees)].astype(index_type)
    return csr_matrix((ones, nodes, row_starts), (len(leaves), len(parents)))


def first_nodes(trees: Grove) -> np.ndarray:
    """Where each tree's nodes start among those of all, and where the last ones end."""
    return np.cumsum([0, *map(len, trees.stored)])
