"""Graph edit distance: exactly, or between the bounds that one assignment problem gives."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from bitgrove._core.graph.edit_distance import Search
from bitgrove._lazy import cached_property
from bitgrove.distance.graph._graphs import Graphs, read_small_pair
from bitgrove.distance.graph._time_limit import DEFAULT_SECONDS, SearchTimeout, start_clock

# The exact search recurses once for each node, and both keep several square matrices.
MAX_EXACT_NODES = 1000
MAX_BOUND_NODES = 2000


@dataclass(frozen=True)
class EditCosts:
    """What each edit costs. Deleting a node does not pay for deleting its edges.

    Parameters
    ----------
    node, edge : float, default=1
        Inserting or deleting one.
    node_relabel, edge_relabel : float, default=1
        Changing the label of one.
    """

    node: float = 1.0
    edge: float = 1.0
    node_relabel: float = 1.0
    edge_relabel: float = 1.0

    def __post_init__(self) -> None:
        for name, cost in vars(self).items():
            if not (isinstance(cost, Real) and 0 <= float(cost) <= 1e100):
                raise ValueError(f"The cost {name} must be a number from 0 to 1e100, not {cost!r}.")


class Bounds(NamedTuple):
    """What a distance lies between. It is known exactly only if the two are equal.

    Parameters
    ----------
    lower, upper : float
        The least and the most that it can be.
    """

    lower: float
    upper: float


_UNIT_COSTS = EditCosts()


def edit_distance(
    first: Any,
    second: Any,
    *,
    node_label: Hashable = None,
    edge_label: Hashable = None,
    costs: EditCosts = _UNIT_COSTS,
    time_limit: float | None = DEFAULT_SECONDS,
) -> float:
    """The least cost of insertions, deletions and relabellings that turn one graph into the other.

    The search is exact and takes exponential time. Unrelated graphs of more than about 20 nodes
    need `edit_distance_bounds`.

    Parameters
    ----------
    first, second : networkx Graph or DiGraph
        Both directed or both not, with up to 1,000 nodes.
    node_label, edge_label : str, optional
        Attributes that cost a relabelling where they differ.
    costs : EditCosts, optional
        Every edit costs 1 by default.
    time_limit : float or None, default=10
        Seconds until `SearchTimeout` is raised. It holds the bounds reached.

    Returns
    -------
    float

    Examples
    --------
    >>> import networkx as nx
    >>> from bitgrove.distance.graph import edit_distance
    >>> edit_distance(nx.cycle_graph(6), nx.wheel_graph(7))
    7.0
    """
    check_time = start_clock(time_limit)
    graphs = read_small_pair(first, second, node_label, edge_label, MAX_EXACT_NODES)
    problem = _Problem(graphs, costs)
    if not graphs.nodes:
        return 0.0
    search = problem.start()
    try:
        search.run(len(problem.left.nodes), len(problem.right.nodes), check_time)
    except SearchTimeout as error:
        error._note_progress(min(search.least, search.cost), search.cost, problem.mapping())
        raise
    # The search adds and takes back costs, which leaves rounding in fractional ones.
    return problem.start().cost


def edit_distance_bounds(
    first: Any,
    second: Any,
    *,
    node_label: Hashable = None,
    edge_label: Hashable = None,
    costs: EditCosts = _UNIT_COSTS,
) -> Bounds:
    """Bounds on `edit_distance`, in cubic time. Neither is the distance unless they meet.

    Nodes are assigned to each other by their labels and those of their edges. The cost of that
    assignment is the lower bound, and the cost of the edits that it implies is the upper.

    Parameters
    ----------
    first, second : networkx Graph or DiGraph
        Both directed or both not, with up to 2,000 nodes.
    node_label, edge_label, costs
        As for `edit_distance`.

    Returns
    -------
    Bounds
        The named pair ``(lower, upper)``.

    Examples
    --------
    >>> import networkx as nx
    >>> from bitgrove.distance.graph import edit_distance_bounds
    >>> edit_distance_bounds(nx.path_graph(100), nx.cycle_graph(100))
    Bounds(lower=1.0, upper=5.0)
    """
    graphs = read_small_pair(first, second, node_label, edge_label, MAX_BOUND_NODES)
    problem = _Problem(graphs, costs)
    if not graphs.nodes:
        return Bounds(0.0, 0.0)
    search = problem.start()
    search.run(0, len(problem.right.nodes), start_clock(None))
    return Bounds(min(search.least, search.cost), search.cost)


class _Side(NamedTuple):
    """One graph in the order of the search. All but `nodes` are padded with blanks of kind -1."""

    nodes: np.ndarray
    kinds: np.ndarray
    loops: np.ndarray
    links: np.ndarray


class _Problem:
    """Two graphs of one padded size, the smaller on the left, and their best permutation yet."""

    def __init__(self, graphs: Graphs, costs: EditCosts) -> None:
        if not isinstance(costs, EditCosts):
            raise TypeError(f"costs must be an EditCosts, not {costs!r:.80}.")
        self.graphs, self.costs = graphs, costs
        sizes = np.diff(graphs.offsets)
        # Unless relabelling is dearer, it never pays to delete one node and insert another.
        must_replace = costs.node_relabel > 2 * costs.node and graphs.node_kinds.any()
        size = sizes.sum() if must_replace else sizes.max()
        self.left, self.right = (_read_side(graphs, g, size) for g in sizes.argsort(kind="stable"))
        self.edge_relabel = min(costs.edge_relabel, 2 * costs.edge)
        self.partners = np.arange(size, dtype=np.int32)

    def start(self) -> Search:
        """A search that begins from `partners`, and keeps its best there."""
        costs, left, right = self.costs, self.left, self.right
        node_costs = _edit_each(left.kinds, right.kinds, costs.node, costs.node_relabel)
        node_costs += _edit_each(left.loops, right.loops, costs.edge, self.edge_relabel)
        share = 1 if self.graphs.directed else 0.5
        arc_costs = share * costs.edge, share * self.edge_relabel
        return Search(
            left.links, right.links, node_costs, self.partners, *arc_costs, self._least_gain
        )

    @cached_property
    def _least_gain(self) -> float:
        """Every total is a multiple of the costs' common divisor, so no gain is smaller."""
        costs = [float(cost) for cost in vars(self.costs).values() if cost] or [1.0]
        fractions = [Fraction(repr(cost)) for cost in set(costs)]
        divisor = Fraction(
            math.gcd(*(cost.numerator for cost in fractions)),
            math.lcm(*(cost.denominator for cost in fractions)),
        )
        return max(float(divisor) * (1 - 1e-6), min(costs) * 1e-10)

    def mapping(self) -> dict[Any, Any]:
        partners = self.partners[: len(self.left.nodes)]
        kept = partners < len(self.right.nodes)
        return self.graphs.name_pairs(self.left.nodes[kept], self.right.nodes[partners[kept]])


def _edit_each(left: np.ndarray, right: np.ndarray, insert: float, relabel: float) -> np.ndarray:
    """The cost of turning each left kind into each right one. -1 stands for nothing."""
    left = left[:, None]
    return (left != right) * np.where((left < 0) | (right < 0), float(insert), float(relabel))


def _read_side(graphs: Graphs, graph: int, size: int) -> _Side:
    span, given = graphs.span(graph), graphs.links(graph)
    order = _order_by_connection((given | given.T) != 0)
    count = len(order)
    kinds, links = np.full(size, -1), np.zeros((size, size), np.int32)
    kinds[:count], links[:count, :count] = graphs.node_kinds[span][order], given[order][:, order]
    loops = links.diagonal() - 1
    np.fill_diagonal(links, 0)
    return _Side(span.start + order, kinds, loops, links)


def _order_by_connection(joined: np.ndarray) -> np.ndarray:
    """Each next node has most edges to those before it, so that a wrong partner shows early."""
    urgency = joined.sum(axis=1) / (len(joined) + 1)
    order = np.empty(len(joined), np.int64)
    for place in range(len(joined)):
        node = order[place] = urgency.argmax()
        urgency += joined[node]
        urgency[node] = -np.inf
    return order
