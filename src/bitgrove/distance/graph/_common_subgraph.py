"""The maximum common induced subgraph, and Bunke and Shearer's distance on it."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from bitgrove._core.graph.common_subgraph import Search
from bitgrove._docstrings import shares_parameters
from bitgrove.distance.graph._graphs import Graphs, read_small_pair
from bitgrove.distance.graph._time_limit import DEFAULT_SECONDS, SearchTimeout, start_clock

# The search recurses once for each matched node.
MAX_NODES = 1000


class _Side(NamedTuple):
    """One graph, with its nodes by falling degree."""

    nodes: np.ndarray
    kinds: np.ndarray
    links: np.ndarray


def maximum_common_subgraph(
    first: Any,
    second: Any,
    *,
    node_label: Hashable = None,
    edge_label: Hashable = None,
    time_limit: float | None = DEFAULT_SECONDS,
) -> dict[Any, Any]:
    """Match as many nodes as possible, so that the subgraphs they induce are isomorphic.

    The subgraph need not be connected. The search is exact, and may take exponential time.

    Parameters
    ----------
    first, second : networkx Graph or DiGraph
        Both directed or both not, with up to 1,000 nodes.
    node_label, edge_label : str, optional
        Attributes that must be equal on matched nodes and edges.
    time_limit : float or None, default=10
        Seconds until `SearchTimeout` is raised. It holds the best match so far.

    Returns
    -------
    dict
        From nodes of ``first`` to nodes of ``second``.

    Examples
    --------
    >>> import networkx as nx
    >>> from bitgrove.distance.graph import maximum_common_subgraph
    >>> len(maximum_common_subgraph(nx.cycle_graph(5), nx.path_graph(5)))
    4
    """
    check_time = start_clock(time_limit)
    graphs = read_small_pair(first, second, node_label, edge_label, MAX_NODES)
    left, right = sorted((_read_side(graphs, 0), _read_side(graphs, 1)), key=lambda s: len(s.nodes))
    if not len(left.nodes):
        return {}
    partners = np.full(len(left.nodes), -1, np.int32)
    search = Search(left.links, right.links, partners)

    def best_match() -> dict[Any, Any]:
        return graphs.name_pairs(left.nodes[partners >= 0], right.nodes[partners[partners >= 0]])

    try:
        search.run(left.kinds, right.kinds, check_time)
    except SearchTimeout as error:
        larger = len(right.nodes)
        error._note_progress(1 - search.most / larger, 1 - search.size / larger, best_match())
        raise
    return best_match()


@shares_parameters(maximum_common_subgraph)
def common_subgraph_distance(
    first: Any,
    second: Any,
    *,
    node_label: Hashable = None,
    edge_label: Hashable = None,
    time_limit: float | None = DEFAULT_SECONDS,
) -> float:
    """The share of the larger graph's nodes that are not in the maximum common subgraph.

    It is a metric from 0, for isomorphic graphs, to 1.

    Examples
    --------
    >>> import networkx as nx
    >>> from bitgrove.distance.graph import common_subgraph_distance
    >>> common_subgraph_distance(nx.cycle_graph(4), nx.path_graph(4))
    0.25
    """
    match = maximum_common_subgraph(
        first, second, node_label=node_label, edge_label=edge_label, time_limit=time_limit
    )
    larger = max(len(first), len(second))
    return 1 - len(match) / larger if larger else 0.0


def _read_side(graphs: Graphs, graph: int) -> _Side:
    """A node's kind takes in its loop, and a link's kind the edges in both directions."""
    span, links = graphs.span(graph), graphs.links(graph).astype(np.int64)
    kinds = graphs.node_kinds[span] << 32 | links.diagonal()
    links = links << 32 | links.T
    order = np.argsort(-np.count_nonzero(links, axis=1), kind="stable")
    return _Side(span.start + order, kinds[order], np.ascontiguousarray(links[order][:, order]))
