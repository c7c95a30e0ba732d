"""Graph isomorphism, by colour refinement and individualisation.

Both graphs are coloured together. An isomorphism keeps colours, so each colour needs as many nodes
on both sides. Where refinement stops short, one node is paired with each candidate in turn.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from bitgrove._core.graph.colours import pair_greedily, refine
from bitgrove._docstrings import shares_parameters
from bitgrove.distance.graph._graphs import Arcs, read_graphs
from bitgrove.distance.graph._time_limit import DEFAULT_SECONDS, start_clock

# A long path takes a round for every two nodes, though a guess would succeed after the first.
_ROUNDS_BETWEEN_GUESSES = 16


def find_isomorphism(
    first: Any,
    second: Any,
    *,
    node_label: Hashable = None,
    edge_label: Hashable = None,
    time_limit: float | None = DEFAULT_SECONDS,
) -> dict[Any, Any] | None:
    """Find a renaming of nodes that turns one graph into the other.

    Parameters
    ----------
    first, second : networkx graph
        Both directed or both not. Loops and parallel edges count.
    node_label, edge_label : str, optional
        Attributes that must be equal on matched nodes and edges.
    time_limit : float or None, default=10
        Seconds until `SearchTimeout` is raised.

    Returns
    -------
    dict or None
        The node of ``second`` for each node of ``first``, or None if there is no isomorphism.

    Examples
    --------
    >>> import networkx as nx
    >>> from bitgrove.distance.graph import find_isomorphism
    >>> find_isomorphism(nx.DiGraph([(1, 2), (2, 3)]), nx.DiGraph([("b", "a"), ("c", "b")]))
    {1: 'c', 2: 'b', 3: 'a'}
    """
    check_time = start_clock(time_limit)
    graphs = read_graphs({"first": first, "second": second}, node_label, edge_label)
    size = len(first)
    if size != len(second) or 2 * graphs.arcs.starts[size] != len(graphs.arcs.ends):
        return None
    if not size:
        return {}
    pairs = _search(graphs.both_ways(), graphs.node_kinds, check_time)
    if pairs is None:
        return None
    return graphs.name_pairs(pairs[:size].argsort(), size + pairs[size:].argsort())


@shares_parameters(find_isomorphism)
def is_isomorphic(
    first: Any,
    second: Any,
    *,
    node_label: Hashable = None,
    edge_label: Hashable = None,
    time_limit: float | None = DEFAULT_SECONDS,
) -> bool:
    """Whether two graphs are the same but for the names of their nodes.

    Examples
    --------
    >>> import networkx as nx
    >>> from bitgrove.distance.graph import is_isomorphic
    >>> is_isomorphic(nx.cycle_graph(4), nx.complete_bipartite_graph(2, 2))
    True
    """
    found = find_isomorphism(
        first, second, node_label=node_label, edge_label=edge_label, time_limit=time_limit
    )
    return found is not None


def _search(arcs: Arcs, labels: np.ndarray, check_time: Callable[[], None]) -> np.ndarray | None:
    """The number of each node's pair, depth first."""
    stack = [iter([labels])]
    while stack:
        colours = next(stack[-1], None)
        if colours is None:
            stack.pop()
        elif (refined := _refine_evenly(arcs, colours, check_time)) is not None:
            colours, is_stable = refined
            pairs = _guess(arcs, colours)
            # Pairs are an isomorphism exactly when refinement parts none of them.
            if refine(*arcs, pairs)[1] == len(pairs) // 2:
                return pairs
            if len(stack) == 1:
                colours, is_stable = _mark_components(arcs, colours), False
            stack.append(_individualise(colours) if is_stable else iter([colours]))
    return None


def _refine_evenly(
    arcs: Arcs, colours: np.ndarray, check_time: Callable[[], None]
) -> tuple[np.ndarray, bool] | None:
    """Finer colours and whether they are final, or None if the two graphs' counts differ."""
    size, n_before = len(colours) // 2, 0
    for _ in range(_ROUNDS_BETWEEN_GUESSES):
        check_time()
        colours, n_colours = refine(*arcs, colours)
        counts = np.bincount(colours[:size], minlength=n_colours)
        if (counts != np.bincount(colours[size:], minlength=n_colours)).any():
            return None
        if n_colours == n_before:
            return colours, True
        n_before = n_colours
    return colours, False


def _guess(arcs: Arcs, colours: np.ndarray) -> np.ndarray:
    """Pair nodes greedily, from the rarest colour. With final colours, that solves any forest."""
    size = len(colours) // 2
    rarity = np.bincount(colours)[colours] << 32 | colours
    keys = arcs.kinds << 32 | colours[arcs.ends]
    order = np.lexsort((keys, arcs.sources()))
    lefts, rights = rarity[:size].argsort(kind="stable"), rarity[size:].argsort(kind="stable")
    return pair_greedily(arcs.starts, arcs.ends[order], keys[order], lefts, size + rights)


def _mark_components(arcs: Arcs, colours: np.ndarray) -> np.ndarray:
    """Part nodes whose components differ in size, which refinement cannot see among cycles."""
    matrix = csr_array((np.ones(len(arcs.ends)), arcs.ends, arcs.starts), (len(colours),) * 2)
    _, components = connected_components(matrix, directed=False)
    return np.unique(np.bincount(components)[components] << 32 | colours, return_inverse=True)[1]


def _individualise(colours: np.ndarray) -> Iterator[np.ndarray]:
    """Give a new colour to a node of the smallest open class, and to each candidate in turn."""
    counts = np.bincount(colours)
    members = np.flatnonzero(colours == np.where(counts > 2, counts, len(colours) + 1).argmin())
    for candidate in members[len(members) // 2 :]:
        trial = colours.copy()
        trial[[members[0], candidate]] = len(counts)
        yield trial
