"""Reading networkx graphs into arrays, side by side as one graph."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bitgrove._extras import import_extra
from bitgrove._input.objects import is_missing


class Arcs(NamedTuple):
    """Arcs by the node that they leave, with the far end and the kind of each."""

    starts: np.ndarray
    ends: np.ndarray
    kinds: np.ndarray

    def sources(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


@dataclass(frozen=True)
class Graphs:
    """Graphs whose nodes are numbered in one sequence. Equal labels have equal *kinds*, from 0.

    Attributes
    ----------
    nodes : list
        The users' own names.
    offsets : ndarray
        Each graph's first node, and then the number of nodes.
    arcs : Arcs
        An undirected edge is two arcs, unless it is a loop.
    """

    nodes: list[Any]
    offsets: np.ndarray
    node_kinds: np.ndarray
    arcs: Arcs
    weights: np.ndarray
    directed: bool

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def span(self, graph: int) -> slice:
        return slice(int(self.offsets[graph]), int(self.offsets[graph + 1]))

    def owners(self) -> np.ndarray:
        """The graph of each node."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def both_ways(self) -> Arcs:
        """The arcs, with each directed edge also seen from its head, as another kind."""
        if not self.directed:
            return self.arcs
        _, ends, kinds = self.arcs
        sources = self.arcs.sources()
        near = np.concatenate([sources, ends])
        order = near.argsort(kind="stable")
        return Arcs(
            np.searchsorted(near[order], np.arange(len(self.nodes) + 1)),
            np.concatenate([ends, sources])[order],
            np.concatenate([2 * kinds, 2 * kinds + 1])[order],
        )

    def adjacency(self) -> csr_array:
        """The weights. Parallel edges stay separate entries."""
        size = len(self.nodes)
        # SciPy 1.13's dijkstra takes no wider indices.
        ends, starts = self.arcs.ends.astype(np.int32), self.arcs.starts.astype(np.int32)
        return csr_array((self.weights, ends, starts), shape=(size, size))

    def links(self, graph: int) -> np.ndarray:
        """One graph as a dense matrix: 0 for no edge, or else one more than its kind."""
        span = self.span(graph)
        arcs = slice(self.arcs.starts[span.start], self.arcs.starts[span.stop])
        links = np.zeros((span.stop - span.start,) * 2, np.int32)
        rows, columns = self.arcs.sources()[arcs] - span.start, self.arcs.ends[arcs] - span.start
        links[rows, columns] = self.arcs.kinds[arcs] + 1
        return links

    def name_pairs(self, first: np.ndarray, second: np.ndarray) -> dict[Any, Any]:
        """Pairs of node numbers, in either order, as a dict from one graph to the next."""
        lower, higher = np.minimum(first, second).tolist(), np.maximum(first, second).tolist()
        return {self.nodes[a]: self.nodes[b] for a, b in sorted(zip(lower, higher, strict=True))}


def name_graphs(X: Any, Y: Any) -> tuple[dict[str, Any], slice, slice]:
    """The graphs of two sequences by their names in errors, and where each sequence lies."""
    named: dict[str, Any] = {}
    spans = []
    for argument, graphs in ({"X": X} if Y is None else {"X": X, "Y": Y}).items():
        if isinstance(graphs, _graph_type() | Mapping) or not isinstance(graphs, Iterable):
            raise TypeError(
                f"{argument} must be a sequence of graphs, not a {type(graphs).__name__}. Put the "
                "graphs in a list."
            )
        start = len(named)
        named.update((f"{argument}[{place}]", graph) for place, graph in enumerate(graphs))
        if len(named) == start:
            raise ValueError(f"{argument} is empty. Pass at least one graph.")
        spans.append(slice(start, len(named)))
    return named, spans[0], spans[-1]


def read_small_pair(
    first: Any, second: Any, node_label: Hashable, edge_label: Hashable, max_nodes: int
) -> Graphs:
    """Two graphs that `Graphs.links` can hold."""
    named = {"first": first, "second": second}
    _check_graphs(named)
    for name, graph in named.items():
        if len(graph) > max_nodes:
            raise ValueError(
                f"{name} has {len(graph):,} nodes, and the limit is {max_nodes:,}. Use "
                "weisfeiler_lehman_kernel or netlsd_distances for large graphs."
            )
        if graph.is_multigraph():
            raise TypeError(
                f"{name} is a multigraph, but this needs at most one edge between two nodes. "
                "Convert it with networkx.Graph or networkx.DiGraph."
            )
    return read_graphs(named, node_label, edge_label)


def read_graphs(
    named: dict[str, Any],
    node_label: Hashable = None,
    edge_label: Hashable = None,
    weight: Hashable = None,
) -> Graphs:
    """Read graphs, which errors call by their keys, and the attributes that are named."""
    directed = _check_graphs(named)
    nodes: list[Any] = []
    offsets, degrees, ends, edge_data = [0], [0], [], []
    for graph in named.values():
        adjacency = dict(graph.adjacency())
        numbers = dict(zip(graph, range(len(nodes), len(nodes) + len(graph)), strict=True))
        rows = list(map(adjacency.__getitem__, numbers))
        data = chain.from_iterable(row.values() for row in rows)
        if graph.is_multigraph():
            data = chain.from_iterable(parallel.values() for parallel in data)
            rows = [[end for end, parallel in row.items() for _ in parallel] for row in rows]
        if edge_label is not None or weight is not None:
            edge_data += list(data)
        nodes += numbers
        offsets.append(len(nodes))
        degrees += map(len, rows)
        ends += list(map(numbers.__getitem__, chain.from_iterable(rows)))
    node_data = (data for graph in named.values() for _, data in graph.nodes(data=True))
    return Graphs(
        nodes,
        np.array(offsets, np.int64),
        _number_labels(node_data, len(nodes), node_label, "node_label"),
        Arcs(
            np.cumsum(degrees, dtype=np.int64),
            np.array(ends, np.int64),
            _number_labels(edge_data, len(ends), edge_label, "edge_label"),
        ),
        np.ones(len(ends)) if weight is None else _read_weights(edge_data, weight),
        directed,
    )


def _graph_type() -> Any:
    return import_extra("networkx", "graph").Graph


def _check_graphs(named: dict[str, Any]) -> bool:
    """Whether they are directed."""
    graph_type = _graph_type()
    examples: dict[bool, str] = {}
    for name, graph in named.items():
        if not isinstance(graph, graph_type):
            raise TypeError(
                f"{name} must be a networkx graph, not a {type(graph).__name__}. networkx.Graph "
                "converts adjacency matrices and edge lists."
            )
        examples.setdefault(graph.is_directed(), name)
    if len(examples) > 1:
        raise ValueError(
            f"{examples[True]} is directed and {examples[False]} is not. Convert one with "
            "to_undirected or to_directed."
        )
    return True in examples


def _get_attribute(owners: Iterable[Any], attribute: Hashable, argument: str) -> list[Any]:
    """Each node's or edge's value, or None. A name that none has is taken for a slip."""
    if not isinstance(attribute, Hashable) or callable(attribute):
        raise TypeError(f"{argument} must be the name of an attribute, not {attribute!r:.80}.")
    listed = list(owners)
    if listed and not any(attribute in data for data in listed):
        raise ValueError(
            f"{argument}={attribute!r} is not an attribute in these graphs. The first has "
            f"{list(listed[0])}. Name one of those, or pass None."
        )
    return [data.get(attribute) for data in listed]


def _number_labels(
    owners: Iterable[Any], count: int, attribute: Hashable, argument: str
) -> np.ndarray:
    if attribute is None:
        return np.zeros(count, np.int64)
    labels = _get_attribute(owners, attribute, argument)
    try:
        distinct = dict.fromkeys(labels)
    except TypeError as error:
        raise TypeError(
            f"{argument}={attribute!r} has values that cannot be labels ({error}). Convert them "
            "to tuples or strings."
        ) from None
    numbers = {label: 0 if is_missing(label) else i for i, label in enumerate(distinct, 1)}
    return np.fromiter(map(numbers.__getitem__, labels), np.int64, count)


def _read_weights(edge_data: list[Any], attribute: Hashable) -> np.ndarray:
    values = [1 if x is None else x for x in _get_attribute(edge_data, attribute, "weight")]
    for value in values:
        if not (isinstance(value, float | int | Real) and 0 <= value < 1e300):  # type: ignore[operator]
            raise ValueError(
                f"An edge has {attribute!r} of {value!r:.80}, but weights must be numbers from 0 "
                "to 1e300. Correct it, or pass weight=None."
            )
    return np.array(values, np.float64)
