"""Cost-complexity and reduced-error pruning, for trees of any kind."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bitgrove._core.tree import pruning
from bitgrove._threads import blocks
from bitgrove.tree._collapse import collapse
from bitgrove.tree._nodes import Nodes

Classes = list[np.ndarray] | None
# Alphas this close are one: another program's, or another sum's, differ by rounding.
_SAME_ALPHA = 1 + 1e-9


@dataclass(frozen=True)
class Links:
    """A tree's weakest-link sequence. Costs are shares of the root's weight.

    Costs and alphas are in the units of ``nodes.impurities``, where they cannot overflow or vanish.
    """

    nodes: Nodes
    # For each node: the alpha from which it is a leaf or gone.
    alphas: np.ndarray
    # For each step of pruning, in order.
    step_alphas: np.ndarray
    step_costs: np.ndarray
    step_leaves: np.ndarray
    full_cost: float

    def prune(self, alpha: float) -> Nodes:
        """The smallest subtree with the least cost + alpha × leaves."""
        return collapse(self.nodes, self.pruned_by(alpha))

    def pruned_by(self, alpha: float) -> np.ndarray:
        """The nodes that are leaves or gone at this alpha."""
        return self.alphas <= alpha * _SAME_ALPHA

    def subtrees(self) -> tuple[np.ndarray, np.ndarray]:
        """The alpha from which each distinct subtree is best, starting at 0, and its leaves."""
        alphas = np.append([0], self.step_alphas)
        leaves = self.nodes.is_leaf.sum() - np.append([0], np.cumsum(self.step_leaves))
        last = np.append(alphas[1:] > alphas[:-1] * _SAME_ALPHA, True)
        return alphas[last], leaves[last]

    def sum_over_leaves(self, values: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        """For each of the sorted alphas, the sum of a value of nodes over that subtree's leaves."""
        is_leaf_from = np.searchsorted(alphas * _SAME_ALPHA, self.alphas)
        is_gone_from = is_leaf_from[self.nodes.parents[1:]]
        changes = np.bincount(is_leaf_from, values, len(alphas) + 1)
        changes -= np.bincount(is_gone_from, values[1:], len(alphas) + 1)
        return np.maximum(np.cumsum(changes[:-1]), 0)


def find_links(nodes: Nodes, classes: Classes, cost: str) -> Links:
    """``cost`` is "impurity" or "error". A regressor's error is its impurity."""
    exponent = -np.frexp(nodes.weights[0])[1]  # So that weights times impurities cannot overflow.
    weights = np.ldexp(nodes.weights, exponent)
    if cost == "error" and classes is not None:
        right = np.ldexp(_majorities(nodes, classes)[1], exponent).mean(axis=1)
        costs = np.maximum(weights - right, 0)
    else:
        costs = weights * nodes.impurities
    costs /= weights[0]
    alphas, added, removed = pruning.find_links(nodes.parents, costs)
    steps = np.flatnonzero(removed)
    steps = steps[np.argsort(alphas[steps], kind="stable")]
    return Links(
        nodes, alphas, alphas[steps], added[steps], removed[steps], costs[nodes.is_leaf].sum()
    )


def in_user_units(scaled: Any, nodes: Nodes) -> Any:
    """Alphas or costs as they are reported, which may be infinite or 0 for extreme targets."""
    with np.errstate(over="ignore"):
        return np.ldexp(scaled, nodes.impurity_exponent)


def last_within(errors: np.ndarray, margin: float = 0.0) -> int:
    """The place of the last, and so smallest, subtree whose error is this near the least."""
    return int(np.flatnonzero(errors <= errors.min() + margin + 1e-12 * errors.max())[-1])


def reduce_errors(nodes: Nodes, losses: np.ndarray) -> Nodes:
    """The smallest subtree with the least loss, given what each node would lose as a leaf."""
    return collapse(nodes, pruning.find_needless(nodes.parents, np.ascontiguousarray(losses)))


def held_out_losses(
    nodes: Nodes,
    classes: Classes,
    criterion: int,
    leaves: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    exponent: int = 0,
    class_order: np.ndarray | None = None,
) -> np.ndarray:
    """What each node would lose as a leaf, on rows that end in these leaves.

    Column 0 sums the rows' losses by weight, and column 1 their squares. A classifier's loss is
    the share of outputs it gets wrong. Numeric targets are the user's times 2**-exponent.
    ``class_order`` lists the classes in the order in which they win ties, if not by number.
    """
    if classes is None:
        predictions = np.ldexp(nodes.values.reshape(len(nodes), -1), -exponent)
    else:
        predictions = _majorities(nodes, classes, class_order)[0]
    targets = targets.astype(np.float64)
    parents, sums = nodes.parents, np.zeros((len(nodes), 2))
    for start, stop in blocks(len(leaves), max(2**26 // (int(nodes.depths.max()) + 1), 1)):
        rows = slice(start, stop)
        pruning.add_losses(
            parents, predictions, criterion, leaves[rows], targets[rows], weights[rows], sums
        )
    return sums


def _majorities(
    nodes: Nodes, classes: list[np.ndarray], order: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """[node, output]: the number of the heaviest class, and its weight."""
    leaves, numbers, shares = nodes.leaf_shares()
    # An empty leaf still has a prediction, which must not sway the nodes above it.
    weights = shares * np.maximum(nodes.weights[leaves], 1e-300)
    # The kernel gives a tie to the class that it meets first.
    places = numbers if order is None else np.argsort(order)[numbers]
    by_class = np.argsort(places, kind="stable")
    ends = np.searchsorted(places[by_class], np.cumsum([len(c) for c in classes[:-1]]))
    parents = nodes.parents
    found = [
        pruning.find_majorities(parents, leaves[output], numbers[output], weights[output])
        for output in np.split(by_class, ends)
    ]
    return np.column_stack([f[0] for f in found]), np.column_stack([f[1] for f in found])
