"""Trees as ONNX's TreeEnsembleRegressor, which here only names the leaf that a row ends in.

That operator compares in float64 but adds in float32, so the leaves' values are looked up and
added outside it. Each split becomes a chain of its two-way tests.
"""

import math
from collections.abc import Iterable
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from bitgrove._input import Schema
from bitgrove.export._graph import Graph
from bitgrove.tree._conditions import Branches, Condition
from bitgrove.tree._nodes import Nodes
from bitgrove.tree._wide import Cuts

# The largest number that a leaf can name, in float32.
MAX_NAME = 2**24


class Test(NamedTuple):
    """A row that passes goes to the child. One that fails takes the next test."""

    mode: str
    column: int
    value: float
    child: int
    takes_missing: bool = False


class Ensemble:
    def __init__(self, schema: Schema, cuts: Cuts) -> None:
        self.schema = schema
        # The graph replaces a value with its place among its column's cuts.
        self.places = {j: np.arange(len(values)) for j, values in cuts.items()}
        # Tree, node, mode, column, value, the nodes for true and false, and whether NaN is true.
        self.nodes: list[tuple[int, int, str, int, float, int, int, int]] = []
        self.leaves: list[tuple[int, int, float]] = []
        self.n_trees = 0

    def add_tree(
        self, tree: Nodes, inner: Iterable[int], leaves: np.ndarray, names: np.ndarray
    ) -> None:
        """Add the given nodes of a tree, the root first, with a number for each leaf."""
        if names.max() > MAX_NAME:
            raise ValueError(f"A tree has over {MAX_NAME:,} leaves, more than ONNX can tell apart.")
        t, missing_children = self.n_trees, tree.missing_children
        branches = Branches(tree, self.schema, self.places)
        chains = {node: _chain(branches, node, missing_children.item(node)) for node in inner}
        # The operator numbers a tree's nodes from 0 without a gap: here tests, and then leaves.
        sizes = [len(tests) for tests, _ in chains.values()] + [1] * len(leaves)
        *starts, end = accumulate(sizes, initial=0)
        id_of = dict(zip([*chains, *leaves.tolist()], starts, strict=True))
        for node, (tests, last) in chains.items():
            if last is None:  # No row fails every test, but the operator wants a leaf there.
                last_id, end = end, end + 1
            else:
                last_id = id_of[last]
            for i, (mode, j, value, child, takes_missing) in enumerate(tests, id_of[node]):
                failed = i + 1 if i + 1 < id_of[node] + len(tests) else last_id
                self.nodes.append(
                    (t, i, f"BRANCH_{mode}", j, value, id_of[child], failed, int(takes_missing))
                )
        ends = range(starts[len(chains)], end)
        self.nodes += [(t, i, "LEAF", 0, 0.0, 0, 0, 0) for i in ends]
        self.leaves += [(t, i, float(name)) for i, name in zip(ends, names.tolist(), strict=False)]
        self.n_trees += 1

    def add_to(self, graph: Graph, matrix: str) -> str:
        """The number of each row's leaf in each tree."""
        trees, ids, modes, columns, values, trues, falses, missing = zip(*self.nodes, strict=True)
        leaf_trees, leaf_ids, names = zip(*self.leaves, strict=True)
        found = graph.add(
            "TreeEnsembleRegressor",
            matrix,
            n_targets=self.n_trees,
            nodes_treeids=trees,
            nodes_nodeids=ids,
            nodes_modes=modes,
            nodes_featureids=columns,
            nodes_values_as_tensor=np.array(values, np.float64),
            nodes_truenodeids=trues,
            nodes_falsenodeids=falses,
            nodes_missing_value_tracks_true=missing,
            target_treeids=leaf_trees,
            target_nodeids=leaf_ids,
            target_ids=leaf_trees,
            target_weights_as_tensor=np.array(names),
        )
        return graph.cast(found, np.int64)


def _chain(branches: Branches, node: int, missing_child: int) -> tuple[list[Test], int | None]:
    """A node's tests, and the child of the rows that fail them all.

    ONNX Runtime lets tests share the child that they pass to, but not the one that they fail to.
    """
    first, stand_ins = branches.nodes.first_children.item(node), branches.surrogate_places(node)
    asked = branches.of(node)
    children, tests = zip(*_by_child(asked, first), strict=True)
    if len(asked) == 2 and asked[0].excluded and tests[0] and not stand_ins:
        # The second child takes every known value that the first does not.
        takes_missing = missing_child == children[0]
        return [test._replace(takes_missing=takes_missing) for test in tests[0]], children[1]
    for place in stand_ins:
        tests += tuple(own for _, own in _by_child(branches.of_surrogate(place), first))
    last = Test("LEQ", asked[0].column, math.inf, missing_child, True)
    return [*chain.from_iterable(tests), last], None


def _by_child(asked: list[Condition], first: int) -> list[tuple[int, list[Test]]]:
    """Each child with the tests of its known values. One that takes the rest comes last."""
    bounded, rest = [], []
    for child, (j, low, high, levels, excluded, _, _) in enumerate(asked, first):
        if not excluded:
            bounded.append((child, [Test("EQ", j, code, child) for code in sorted(levels)]))
        elif high is not None:  # Intervals come in order.
            bounded.append((child, [Test("LEQ", j, high, child)]))
        elif low is not None:
            rest.append((child, [Test("GT", j, low, child)]))
        else:
            rest.append((child, [Test("LEQ", j, math.inf, child)]))
    return bounded + rest
