"""A brute-force splitter, which tries every split and measures each side from scratch."""

from itertools import combinations

import numpy as np
from scipy.special import xlogy

from bitgrove.tree._nodes import Kind


def cost(criterion, y, w):
    """Weight times impurity, averaged over the outputs."""
    return np.mean([_cost(criterion, output, w) for output in y.reshape(len(w), -1).T])


def _cost(criterion, y, w):
    if criterion in ("gini", "entropy"):
        shares = np.bincount(y, w) / w.sum()
        if criterion == "gini":
            return w.sum() * (1 - shares @ shares)
        return -w.sum() * xlogy(shares, shares).sum() / np.log(2)
    if criterion == "absolute_error":
        return (np.abs(y[:, None] - y) @ w).min()
    mean = np.average(y, weights=w)
    if criterion == "squared_error":
        return w @ (y - mean) ** 2
    return w @ xlogy(y, y / mean) if mean > 0 else np.inf


def left_sides(x, categorical):
    """Every way to split a column, as a mask of the rows that go left."""
    missing = np.isnan(x)
    values = np.unique(x[~missing])
    if categorical:
        subsets = (s for size in range(len(values)) for s in combinations(values, size + 1))
        sides = [np.isin(x, subset) for subset in subsets]
    else:
        sides = [x <= value for value in values]
        sides += [side | missing for side in sides] if missing.any() else []
    return [side for side in sides if not side.all()]


def least_cost(criterion, X, y, w, categorical=(), min_rows=1, min_weight=0.0):
    """The cost of the best admissible split, or infinity if there is none."""
    costs = [np.inf]
    for j, x in enumerate(X.T):
        for left in left_sides(x, j in categorical):
            sides = (left, ~left)
            if all(s.sum() >= min_rows and w[s].sum() >= min_weight * (1 - 1e-9) for s in sides):
                costs.append(sum(cost(criterion, y[s], w[s]) for s in sides))
    return min(costs)


def check_every_node(tree, given, X, y, w, categorical=()):
    """Assert that each node holds the best split of its rows, and each leaf has a reason.

    `given` is the table in the form that the tree was fitted on, and X the same as floats.
    """
    criterion, arrays = tree.criterion, tree.tree_
    passes = tree.decision_path(given).toarray().astype(bool).T & (w > 0)
    depths = arrays.compute_node_depths() - 1
    limits = (categorical, tree.min_samples_leaf, tree.min_weight_fraction_leaf * w.sum())
    for node, rows in enumerate(passes):
        assert arrays.n_node_samples[node] == rows.sum()
        np.testing.assert_allclose(arrays.weighted_n_node_samples[node], w[rows].sum())
        own = cost(criterion, y[rows], w[rows])
        margin = 1e-9 * (own + w[rows].sum())
        assert abs(arrays.impurity[node] * w[rows].sum() - own) <= margin
        if depths[node] == tree.max_depth or (y[rows] == y[rows][0]).all():
            assert arrays.children_left[node] == -1
            continue
        least = least_cost(criterion, X[rows], y[rows], w[rows], *limits)
        if arrays.children_left[node] == -1:
            assert least == np.inf
            continue
        children = passes[[arrays.children_left[node], arrays.children_right[node]]]
        assert abs(sum(cost(criterion, y[s], w[s]) for s in children) - least) <= margin


def right_levels(tree, node):
    """The category codes that a categorical split sends right."""
    split = tree.splits[node]
    if split["rule"] >> 1 & 7 == Kind.LEVEL_MASK:
        return np.flatnonzero(split["test"] >> np.arange(64, dtype=np.uint64) & 1)
    start, size = tree.pairs[node]
    return tree.levels[start : start + size]
