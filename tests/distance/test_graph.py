from collections import Counter
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm

from bitgrove.distance.graph import (
    EditCosts,
    SearchTimeout,
    _netlsd,
    common_subgraph_distance,
    edit_distance,
    edit_distance_bounds,
    find_isomorphism,
    heat_traces,
    is_isomorphic,
    maximum_common_subgraph,
    netlsd_distances,
    shortest_path_kernel,
    weisfeiler_lehman_kernel,
)

LABELS = {"node_label": "atom", "edge_label": "bond"}
PATH = nx.path_graph(3)
seeds = st.integers(0, 2**30)
simple_types = st.sampled_from([nx.Graph, nx.DiGraph])
all_types = st.sampled_from([nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])


def random_graphs(seed, kind, count, most_nodes, least_nodes=0):
    """Labelled graphs, with loops and, where the type allows, parallel edges."""
    rng = np.random.default_rng(seed)
    n_labels = rng.integers(1, 4)
    graphs = [kind() for _ in range(count)]
    for graph in graphs:
        size = int(rng.integers(least_nodes, most_nodes + 1))
        graph.add_nodes_from(
            (node, {"atom": "CNO"[rng.integers(n_labels)]}) for node in range(size)
        )
        for _ in range(rng.integers(2 * size + 1)):
            graph.add_edge(
                *rng.integers(size, size=2).tolist(), bond=int(rng.integers(n_labels)) + 1
            )
    return graphs


def shuffled(graph, seed=0):
    rng = np.random.default_rng(seed)
    names = dict(zip(graph, map(str, rng.permutation(len(graph))), strict=True))
    renamed, copy = nx.relabel_nodes(graph, names), type(graph)()
    copy.add_nodes_from(sorted(renamed.nodes(data=True)))
    edges = list(renamed.edges(data=True))
    copy.add_edges_from(edges[i] for i in rng.permutation(len(edges)))
    return copy


def describe(graph, names):
    """The labelled subgraph that the keys of `names` induce, under its values."""
    ends = tuple if graph.is_directed() else frozenset
    edges = graph.subgraph(names).edges(data="bond")
    nodes = {name: graph.nodes[node].get("atom") for node, name in names.items()}
    return nodes, Counter((ends((names[u], names[v])), bond) for u, v, bond in edges)


def is_faithful(first, second, mapping):
    same = {node: node for node in mapping.values()}
    return len(same) == len(mapping) and describe(first, mapping) == describe(second, same)


def all_matches(first, second):
    for size in range(min(len(first), len(second)) + 1):
        for nodes in combinations(first, size):
            for images in permutations(second, size):
                yield dict(zip(nodes, images, strict=True))


def cost_of(first, second, mapping, costs):
    names = {node: mapping.get(node, -1 - node) for node in first}
    (nodes, edges), (new_nodes, new_edges) = (
        describe(first, names),
        describe(second, {n: n for n in second}),
    )

    def change(old, new, insert, relabel):
        relabelled = sum(old[key] != new[key] for key in old.keys() & new.keys())
        return insert * len(old.keys() ^ new.keys()) + relabel * relabelled

    edge_relabel = min(costs.edge_relabel, 2 * costs.edge)
    return change(nodes, new_nodes, costs.node, costs.node_relabel) + change(
        dict(edges.keys()), dict(new_edges.keys()), costs.edge, edge_relabel
    )


def shrikhande():
    steps = [(0, 1), (1, 0), (1, 1)]
    cells = [(i, j) for i in range(4) for j in range(4)]
    return nx.Graph(((i, j), ((i + a) % 4, (j + b) % 4)) for i, j in cells for a, b in steps)


def rooks():
    return nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))


@pytest.mark.kernel
@given(seeds, all_types)
def test_a_shuffled_graph_is_mapped_back(seed, kind):
    (graph,) = random_graphs(seed, kind, 1, 14)
    mapping = find_isomorphism(graph, other := shuffled(graph, seed), **LABELS)
    assert len(mapping) == len(graph)
    assert is_faithful(graph, other, mapping)


@given(seeds, all_types)
def test_isomorphism_agrees_with_brute_force(seed, kind):
    for first, second in combinations(random_graphs(seed, kind, 4, 3, 3), 2):
        whole = (m for m in all_matches(first, second) if len(m) == 3)
        expected = any(is_faithful(first, second, mapping) for mapping in whole)
        assert is_isomorphic(first, second, **LABELS) == expected


def test_regular_graphs_which_colours_cannot_part_agree_with_networkx():
    graphs = [nx.random_regular_graph(3, 8, seed) for seed in range(12)]
    answers = [(is_isomorphic(*two), nx.is_isomorphic(*two)) for two in combinations(graphs, 2)]
    assert set(answers) == {(True, True), (False, False)}
    assert not is_isomorphic(shrikhande(), rooks())


@pytest.mark.parametrize(
    "make",
    [
        shrikhande,
        lambda: nx.path_graph(3000),
        lambda: nx.balanced_tree(2, 10),
        lambda: nx.hypercube_graph(7),
        lambda: nx.random_regular_graph(3, 200, 0),
        lambda: nx.disjoint_union_all(nx.cycle_graph(3 + i % 5) for i in range(200)),
    ],
)
def test_large_and_symmetric_graphs_are_mapped(make):
    graph = make()
    other = shuffled(graph)
    assert is_faithful(graph, other, find_isomorphism(graph, other))


@pytest.mark.kernel
@given(seeds, simple_types)
def test_common_subgraph_is_as_large_as_brute_force_finds(seed, kind):
    first, second = random_graphs(seed, kind, 2, 4)
    expected = max(len(m) for m in all_matches(first, second) if is_faithful(first, second, m))
    mapping = maximum_common_subgraph(first, second, **LABELS)
    assert len(mapping) == expected
    assert is_faithful(first, second, mapping)


@pytest.mark.parametrize("seed", range(4))
def test_common_subgraph_is_as_large_as_that_of_ismags(seed):
    first, second = nx.gnm_random_graph(8, 13, seed), nx.gnm_random_graph(7, 8, seed + 9)
    expected = next(nx.isomorphism.ISMAGS(first, second).largest_common_subgraph(symmetry=False))
    assert len(maximum_common_subgraph(first, second)) == len(expected)


@pytest.mark.kernel
@given(seeds, simple_types, st.tuples(*[st.sampled_from([0, 0.3, 1, 2.5, np.pi])] * 4))
def test_edit_distance_is_that_of_brute_force_and_within_its_bounds(seed, kind, prices):
    first, second = random_graphs(seed, kind, 2, 4, 1)
    costs = EditCosts(*prices)
    expected = min(cost_of(first, second, m, costs) for m in all_matches(first, second))
    assert edit_distance(first, second, costs=costs, **LABELS) == pytest.approx(expected)
    lower, upper = edit_distance_bounds(first, second, costs=costs, **LABELS)
    assert lower - 1e-9 <= expected <= upper + 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_edit_distance_is_that_of_networkx(seed):
    first, second = nx.gnm_random_graph(5, 6, seed), nx.gnm_random_graph(6 - seed % 2, 5, seed + 9)
    assert edit_distance(first, second) == nx.graph_edit_distance(first, second)


@given(seeds, simple_types, st.sampled_from([edit_distance, common_subgraph_distance]))
def test_exact_distances_are_metrics(seed, kind, distance):
    a, b, c = random_graphs(seed, kind, 3, 9)
    assert distance(a, shuffled(a), **LABELS) == 0
    assert distance(a, b, **LABELS) == distance(shuffled(b), a, **LABELS)
    assert distance(a, c, **LABELS) <= distance(a, b, **LABELS) + distance(b, c, **LABELS) + 1e-12


def hard_pair(search):
    if search is is_isomorphic:
        return [nx.disjoint_union_all([rooks()] * 8 + [last()]) for last in (rooks, shrikhande)]
    return nx.gnp_random_graph(70, 0.5, 0), nx.gnp_random_graph(75, 0.5, 1)


@pytest.mark.parametrize("search", [is_isomorphic, common_subgraph_distance, edit_distance])
def test_searches_stop_at_the_time_limit_and_on_ctrl_c(search, interrupt_soon):
    pair = hard_pair(search)
    with pytest.raises(SearchTimeout, match="time_limit"):
        search(*pair, time_limit=0.02)
    with pytest.raises(KeyboardInterrupt):
        interrupt_soon(lambda: search(*pair))


def test_a_timeout_holds_the_best_match_so_far():
    second, first = hard_pair(edit_distance)
    with pytest.raises(SearchTimeout) as caught:
        edit_distance(first, second, time_limit=0.05)
    error = caught.value
    assert error.lower < error.upper == cost_of(first, second, error.mapping, EditCosts())
    with pytest.raises(SearchTimeout) as caught:
        common_subgraph_distance(first, second, time_limit=0.05)
    assert is_faithful(first, second, caught.value.mapping)
    assert caught.value.upper == 1 - len(caught.value.mapping) / 75


def subtrees(graph, n_iter):
    labels = dict(graph.nodes(data="atom"))
    counts = Counter(labels.values())
    views = [graph, graph.reverse()] if graph.is_directed() else [graph]
    for _ in range(n_iter):
        labels = {
            node: repr(
                [labels[node]]
                + [sorted((b, labels[v]) for _, v, b in g.edges(node, data="bond")) for g in views]
            )
            for node in graph
        }
        counts.update(labels.values())
    return counts


def paths(graph, weight):
    atoms = dict(graph.nodes(data="atom"))
    lengths = nx.shortest_path_length(graph, weight=weight)
    return Counter((atoms[u], atoms[v], n) for u, row in lengths for v, n in row.items() if u != v)


def dot_products(counts):
    return [[sum(a[key] * b[key] for key in a) for b in counts] for a in counts]


@pytest.mark.kernel
@given(seeds, all_types, st.integers(0, 3))
def test_weisfeiler_lehman_counts_subtrees(seed, kind, n_iter):
    graphs = random_graphs(seed, kind, 5, 7)
    kernel = weisfeiler_lehman_kernel(graphs, n_iter=n_iter, normalize=False, **LABELS)
    assert_array_equal(kernel, dot_products([subtrees(graph, n_iter) for graph in graphs]))


@pytest.mark.kernel
@given(seeds, all_types, st.sampled_from([None, "bond"]), st.sampled_from([3, 16]))
def test_shortest_path_kernel_counts_paths(seed, kind, weight, most_nodes):
    graphs = random_graphs(seed, kind, 2 * most_nodes, most_nodes)
    kernel = shortest_path_kernel(graphs, node_label="atom", weight=weight, normalize=False)
    assert_array_equal(kernel, dot_products([paths(graph, weight) for graph in graphs]))


def test_path_lengths_are_equal_but_for_rounding():
    first, second = nx.DiGraph(), nx.DiGraph([(0, 1, {"km": 0.3})])
    first.add_weighted_edges_from([(0, 1, 0.1), (1, 2, 0.2)], "km")
    assert shortest_path_kernel([first], [second], weight="km", normalize=False) == 1


@pytest.mark.parametrize(
    "compare", [weisfeiler_lehman_kernel, shortest_path_kernel, netlsd_distances]
)
def test_a_value_depends_on_its_two_graphs_alone(compare):
    graphs = [nx.gnm_random_graph(6 + seed % 9, 12, seed) for seed in range(60)]
    whole = compare(graphs)
    assert_allclose(compare(map(shuffled, graphs[:7]), graphs[20:]), whole[:7, 20:], atol=1e-12)
    assert_array_equal(whole, whole.T)
    assert_array_equal(whole.diagonal(), compare is not netlsd_distances)


def test_missing_labels_are_one_label():
    first, second = nx.path_graph(2), nx.path_graph(2)
    first.nodes[0]["atom"], first.nodes[1]["atom"], second.nodes[0]["atom"] = np.nan, "C", "C"
    assert find_isomorphism(first, second, node_label="atom") == {0: 1, 1: 0}


@given(seeds, st.sampled_from([nx.Graph, nx.MultiGraph]), st.sampled_from([None, "bond"]))
def test_heat_traces_are_traces_of_the_matrix_exponential(seed, kind, weight):
    graphs, times = random_graphs(seed, kind, 2, 9, 1), [0, 0.1, 30]
    laplacians = [nx.normalized_laplacian_matrix(g, weight=weight).toarray() for g in graphs]
    expected = [[expm(-t * laplacian).trace() for t in times] for laplacian in laplacians]
    assert_allclose(heat_traces(graphs, times=times, weight=weight, normalization=None), expected)


def test_normalisations_flatten_their_own_graphs():
    assert_allclose(heat_traces([nx.empty_graph(5)]), 1)
    assert_allclose(heat_traces(map(nx.complete_graph, [1, 2, 7]), normalization="complete"), 1)


def test_the_series_for_large_graphs_is_exact_and_probes_come_close(monkeypatch):
    graphs = [nx.gnm_random_graph(300, 500, 0)]
    expected = heat_traces(graphs)
    monkeypatch.setattr(_netlsd, "_DENSE_NODES", 10)
    assert_allclose(heat_traces(graphs), expected, rtol=1e-11)
    estimates = [heat_traces(graphs, n_probes=100, random_state=0, n_jobs=n) for n in (1, 3)]
    assert_array_equal(*estimates)
    assert 0 < abs(estimates[0] - expected).max() < 0.01


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: is_isomorphic(PATH, np.eye(3)), TypeError, "second must be a networkx graph"),
        (lambda: is_isomorphic(PATH, nx.DiGraph()), ValueError, "second is directed"),
        (lambda: is_isomorphic(PATH, PATH, node_label="x"), ValueError, "not an attribute"),
        (lambda: is_isomorphic(PATH, PATH, time_limit=np.nan), ValueError, "time_limit"),
        (lambda: edit_distance(nx.MultiGraph(PATH), PATH), TypeError, "first is a multigraph"),
        (lambda: edit_distance(PATH, nx.empty_graph(1001)), ValueError, "limit is 1,000"),
        (lambda: EditCosts(edge=-1), ValueError, "cost edge"),
        (lambda: weisfeiler_lehman_kernel(PATH), TypeError, "sequence of graphs"),
        (lambda: weisfeiler_lehman_kernel([PATH], n_iter=-1), ValueError, "n_iter"),
        (lambda: shortest_path_kernel([PATH], []), ValueError, "Y is empty"),
        (lambda: heat_traces([nx.Graph([(0, 1, {"w": -1})])], weight="w"), ValueError, "of -1"),
        (lambda: heat_traces([PATH, nx.Graph()]), ValueError, r"X\[1\] has no nodes"),
        (lambda: heat_traces([nx.DiGraph(PATH)]), ValueError, "undirected"),
        (lambda: heat_traces([PATH], times=[-1]), ValueError, "times"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
