"""Graph kernels that count features of each graph, and take dot products of the counts."""

from collections.abc import Hashable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.sparse.csgraph import dijkstra

from bitgrove._core.graph.colours import refine
from bitgrove._input.categories import unique
from bitgrove._input.sparse import take_rows
from bitgrove._memory import require_memory
from bitgrove._threads import blocks
from bitgrove.distance._blocks import new_matrix
from bitgrove.distance.graph._graphs import Graphs, name_graphs, read_graphs

MAX_ROUNDS = 1000
# A feature is multiplied densely if at least this share of the graphs have it.
_DENSE_SHARE = 1 / 20
_BLOCK_VALUES = 1 << 20
# Small graphs are searched together, to share the cost of a call.
_BLOCK_SOURCES = 256
# Path lengths are compared in this many bits, about ten digits, so that 0.1 + 0.2 equals 0.3.
_LENGTH_BITS = 34


def weisfeiler_lehman_kernel(
    X: Any,
    Y: Any = None,
    *,
    n_iter: int = 3,
    node_label: Hashable = None,
    edge_label: Hashable = None,
    normalize: bool = True,
) -> np.ndarray:
    """The Weisfeiler-Lehman subtree kernel of each graph of X with each graph of Y.

    Each round gives a node a new label for its own and its neighbours'. The kernel counts the pairs
    of nodes with equal labels, at the start and after every round.

    Parameters
    ----------
    X, Y : sequence of networkx graphs
        All directed or all not. Without Y, X is compared with itself.
    n_iter : int, default=3
        The number of rounds, up to 1,000.
    node_label, edge_label : str, optional
        The attributes that hold labels. Without them all nodes, or all edges, start alike.
    normalize : bool, default=True
        Divide by the root of each graph's kernel with itself, which gives values from 0 to 1.

    Returns
    -------
    ndarray of shape (len(X), len(Y))
        A value depends on its two graphs alone, so new graphs can be compared with old ones.

    Examples
    --------
    >>> import networkx as nx
    >>> from bitgrove.distance.graph import weisfeiler_lehman_kernel
    >>> weisfeiler_lehman_kernel([nx.path_graph(3), nx.cycle_graph(3)], n_iter=1, normalize=False)
    array([[14., 12.],
           [12., 18.]])
    """
    if not (isinstance(n_iter, Integral) and 0 <= int(n_iter) <= MAX_ROUNDS):
        raise ValueError(f"n_iter must be a whole number from 0 to {MAX_ROUNDS}, not {n_iter!r}.")
    named, rows, columns = name_graphs(X, Y)
    out = _new_kernel(rows, columns)
    graphs = read_graphs(named, node_label, edge_label)
    arcs, owners, colours = graphs.both_ways(), graphs.owners(), graphs.node_kinds
    require_memory(48 * len(colours) * (n_iter + 1), "The labels", "Lower n_iter.")
    ones = np.ones(len(colours))
    counts = [_count(ones, owners, colours, len(graphs))]
    for _ in range(n_iter):
        colours, _ = refine(*arcs, colours)
        counts.append(_count(ones, owners, colours, len(graphs)))
    return _multiply(hstack(counts, format="csr"), columns, normalize, out)


def shortest_path_kernel(
    X: Any,
    Y: Any = None,
    *,
    node_label: Hashable = None,
    weight: Hashable = None,
    normalize: bool = True,
) -> np.ndarray:
    """The shortest-path kernel of each graph of X with each graph of Y.

    Each ordered pair of connected nodes has a length and two end labels. The kernel counts the
    pairs of one graph and of the other that agree in all three.

    Parameters
    ----------
    X, Y : sequence of networkx graphs
        All directed or all not. Without Y, X is compared with itself.
    node_label : str, optional
        The attribute that holds labels. Without it only lengths count.
    weight : str, optional
        The attribute that holds edge lengths, 1 by default. Path lengths are rounded to about ten
        significant digits and must then be equal, so round measured lengths first.
    normalize : bool, default=True
        Divide by the root of each graph's kernel with itself, which gives values from 0 to 1.

    Returns
    -------
    ndarray of shape (len(X), len(Y))
        A graph without edges has 0 with every graph.

    Examples
    --------
    >>> import networkx as nx
    >>> from bitgrove.distance.graph import shortest_path_kernel
    >>> shortest_path_kernel([nx.path_graph(3)], [nx.cycle_graph(3)], normalize=False)
    array([[24.]])
    """
    named, rows, columns = name_graphs(X, Y)
    out = _new_kernel(rows, columns)
    graphs = read_graphs(named, node_label, weight=weight)
    tallies, n_bytes = [np.empty((4, 0), np.int64)], 0
    for paths in _list_paths(graphs):
        tallies.append(_tally(paths))
        n_bytes += 4 * tallies[-1].nbytes
        require_memory(n_bytes, "The kinds of path", "Use fewer distinct labels or weights.")
    owners, ends, lengths, counts = np.concatenate(tallies, axis=1)
    features = unique(unique(ends)[1] * len(ends) + unique(lengths)[1])[1]
    matrix = _count(counts.astype(np.float64), owners, features, len(graphs))
    return _multiply(matrix, columns, normalize, out)


def _list_paths(graphs: Graphs) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For blocks of shortest paths: their graphs, and codes for their end labels and lengths."""
    adjacency, owners, kinds = graphs.adjacency(), graphs.owners(), graphs.node_kinds
    n_kinds = kinds.max(initial=0) + 1
    code_lengths: Any = np.int64 if (graphs.weights == 1).all() else _round_lengths
    work = np.diff(graphs.offsets) + np.diff(graphs.arcs.starts[graphs.offsets])
    n_sources = int(np.clip(_BLOCK_VALUES // (work.max() + 1), 1, _BLOCK_SOURCES))
    for start, stop in blocks(len(owners), n_sources):
        first, last = graphs.offsets[[owners[start], owners[stop - 1] + 1]]
        sources = np.arange(start, stop) - first
        lengths = dijkstra(adjacency[first:last, first:last], indices=sources)
        lengths[np.arange(len(sources)), sources] = np.inf
        found = np.flatnonzero(lengths < np.inf)
        heads, tails = np.divmod(found, last - first)
        ends = kinds[start + heads] * n_kinds + kinds[first + tails]
        yield owners[start + heads], ends, code_lengths(lengths.take(found))


def _round_lengths(lengths: np.ndarray) -> np.ndarray:
    dropped = 53 - _LENGTH_BITS
    return (lengths.view(np.int64) + (1 << dropped - 1)) >> dropped


def _tally(columns: tuple[np.ndarray, ...]) -> np.ndarray:
    """The distinct rows of some columns, and a last column with the count of each."""
    distinct, codes = zip(*map(unique, columns), strict=True)
    shape = [len(values) or 1 for values in distinct]
    cells, counts = np.unique(np.ravel_multi_index(codes, shape), return_counts=True)
    return np.stack([*map(np.take, distinct, np.unravel_index(cells, shape)), counts])


def _count(
    counts: np.ndarray, owners: np.ndarray, features: np.ndarray, n_graphs: int
) -> csr_array:
    return csr_array((counts, (owners, features)), shape=(n_graphs, features.max(initial=0) + 1))


def _new_kernel(rows: slice, columns: slice) -> np.ndarray:
    shape = rows.stop - rows.start, columns.stop - columns.start
    return new_matrix(shape, np.dtype(float), "Pass the graphs of X in batches.")


def _multiply(counts: csr_array, columns: slice, normalize: bool, out: np.ndarray) -> np.ndarray:
    """The first rows times those in ``columns``. Whole numbers add exactly in any order."""
    n_having = np.bincount(counts.indices, minlength=counts.shape[1])
    is_dense = n_having >= max(_DENSE_SHARE * counts.shape[0], 2)
    dense, sparse = counts[:, is_dense].toarray(), counts[:, ~is_dense]
    by_feature = sparse[columns].T.tocsr()
    squares = np.maximum(counts.power(2).sum(axis=1), 1)
    for start, stop in blocks(len(out), _BLOCK_VALUES // out.shape[1] + 1):
        block = np.matmul(dense[start:stop], dense[columns].T, out=out[start:stop])
        block += (take_rows(sparse, slice(start, stop)) @ by_feature).toarray()
        if normalize:
            scales = np.outer(squares[start:stop], squares[columns])
            block /= np.sqrt(scales, out=scales)
    return out
