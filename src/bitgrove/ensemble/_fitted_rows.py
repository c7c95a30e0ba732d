"""Telling whether X and y are those of the fit, from nothing but the trees and their seeds.

The rows that a tree drew must reproduce the counts and the values of its leaves.
"""

import math
from typing import Any, NoReturn

import numpy as np

from bitgrove._input import Table
from bitgrove.ensemble._bootstrap import Bootstrap, require_known_rows
from bitgrove.tree._class_weights import balancing_weights
from bitgrove.tree._nodes import Nodes
from bitgrove.tree._targets import Targets, held_out_targets

_MOST_WITNESSES = 32
_ROUNDING = 1e-11


def read_fitted_rows(model: Any, X: Any, y: Any) -> tuple[Table, Targets]:
    """Read X and y, and make the checks that need no tree."""
    table = model._read(X)
    require_known_rows(model._bootstraps)
    for bootstrap in model._bootstraps:
        if len(bootstrap.seeds) and not bootstrap.n_draws:
            raise ValueError(
                "No row is out of bag, as trees were grown with bootstrap=False. Fit again with "
                "bootstrap=True."
            )
        if len(bootstrap.seeds) and bootstrap.n_rows != table.n_rows:
            _refuse(f"X has {table.n_rows:,} rows, and the fit had {bootstrap.n_rows:,}")
    targets = held_out_targets(y, table.n_rows, model._classes, model.criterion)
    if targets.values.shape[1] != model.n_outputs_:
        _refuse(f"y has {targets.values.shape[1]} output(s), and the fit had {model.n_outputs_}")
    if model._classes is not None and (targets.values < 0).any():
        row = (targets.values < 0).any(axis=1).argmax()
        _refuse(f"In row {row}, y has a class that the fit did not")
    return table, targets


def choose_witnesses(bootstraps: list[Bootstrap]) -> list[int]:
    """Enough trees of each fit that, 99 times in 100, every row was drawn by one of them."""
    witnesses: list[int] = []
    first = 0
    for fit in bootstraps:
        enough = math.ceil(math.log(100 * fit.n_rows) * fit.n_rows / max(fit.n_draws, 1))
        witnesses += range(first, first + min(enough, _MOST_WITNESSES, len(fit.seeds)))
        first += len(fit.seeds)
    return witnesses


def check_witness(
    fit: Bootstrap, tree: Nodes, leaves: np.ndarray, counts: np.ndarray, targets: Targets
) -> None:
    """Raise unless the rows, drawn ``counts`` times each and ending in ``leaves``, fit the tree."""
    rows = np.flatnonzero(counts > 0)
    nodes = leaves[rows].astype(np.intp)
    if not np.array_equal(np.bincount(nodes, minlength=len(tree)), tree.n_rows * tree.is_leaf):
        _refuse("X has other rows than in the fit, or has them in another order")
    if fit.balanced:
        counts = counts * balancing_weights(targets, counts)
    weights, truths = counts[rows], targets.values[rows]
    if targets.classes is None:
        # Monotonic constraints clip the values of any node but the root.
        nodes = np.zeros_like(nodes) if fit.clipped else nodes
        same = _same_values(tree, nodes, weights, truths, targets.exponent)
    elif fit.clipped:
        same = _same_mixture(tree, nodes, weights, truths[:, 0])
    else:
        same = _same_shares(tree, nodes, weights, truths)
    if not same:
        _refuse("y has other values than in the fit, or the rows are other ones or reordered")


def _same_values(
    tree: Nodes, nodes: np.ndarray, weights: np.ndarray, truths: np.ndarray, exponent: int
) -> bool:
    """Residuals sum to zero about a mean. About a median, their sizes sum to the node's cost."""
    values = tree.values.reshape(len(tree), -1).take(nodes, axis=0)
    with np.errstate(all="ignore"):
        residuals = (truths - np.ldexp(values, -exponent)) * weights[:, None]
        last_places = 4 * np.spacing(np.abs(truths).max())
        allowed = (_ROUNDING * np.ptp(truths, axis=0).max() + last_places) * tree.weights
        if all((np.abs(np.bincount(nodes, r, len(tree))) <= allowed).all() for r in residuals.T):
            return True
        costs = np.bincount(nodes, np.abs(residuals).mean(axis=1), len(tree))
        fitted = np.ldexp(tree.impurities, tree.impurity_exponent - exponent) * tree.weights
        return bool((np.abs(costs - fitted) <= allowed)[nodes].all())


def _same_shares(tree: Nodes, nodes: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> bool:
    """Compare each leaf's mean of an irregular code for the classes, which any change moves."""
    leaves, classes, shares = tree.leaf_shares()
    codes = np.random.default_rng(0).random(max(classes.max(), labels.max()) + 1)
    fitted = np.bincount(leaves, shares * codes[classes], len(tree)) * tree.weights
    found = np.bincount(nodes, weights * codes[labels].sum(axis=1), len(tree))
    return bool((np.abs(found - fitted) <= _ROUNDING * labels.shape[1] * tree.weights).all())


def _same_mixture(tree: Nodes, nodes: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> bool:
    """Clipping two classes' shares spares the impurities. Unclipped leaves tell which is which."""
    share = np.bincount(nodes, weights * labels)[nodes] / tree.weights[nodes]
    both = np.clip([share, 1 - share], 1e-300, 1)
    gini, entropy = 2 * both.prod(axis=0), -(both * np.log2(both)).sum(axis=0)
    if not any(np.allclose(found, tree.impurities[nodes], 0, 1e-9) for found in (gini, entropy)):
        return False
    fitted = tree.all_values(2)[nodes, -1]
    as_given, swapped = (np.isclose(fitted, s, 0, 1e-9).sum() for s in (share, 1 - share))
    return bool(as_given >= swapped)


def _refuse(cause: str) -> NoReturn:
    raise ValueError(
        f"{cause}. Out-of-bag measures need the X and y that every tree was fitted on, in the "
        "same order. For other rows, use score or sklearn.inspection.permutation_importance."
    )
