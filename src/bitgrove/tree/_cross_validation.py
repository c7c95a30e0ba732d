"""``ccp_alpha="cv"``: choosing among the weakest-link subtrees with one more tree a fold."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.model_selection import check_cv

from bitgrove.tree._grove import find_leaves
from bitgrove.tree._nodes import Nodes
from bitgrove.tree._plan import NUMBER_CRITERIA, Plan
from bitgrove.tree._pruning import Links, find_links, held_out_losses, last_within
from bitgrove.tree._targets import Targets

Fold = tuple[np.ndarray, np.ndarray]


def make_folds(
    cv: Any, X: Any, targets: Targets, weights: np.ndarray, seed: int, plan: Plan
) -> list[Fold]:
    """The training and held-out rows of the folds that can be scored."""
    folds = _split_rows(cv, X, targets, weights, seed)
    if plan.criterion != NUMBER_CRITERIA["poisson"]:
        return folds
    # A tree that saw only zeros has an infinite loss on a positive row, however it is pruned.
    positive = (targets.values > 0) & (weights > 0)[:, None]
    folds = [fold for fold in folds if positive[fold[0]].any(axis=0).all()]
    if not any(weights[test].any() for _, test in folds):
        raise ValueError(
            "Poisson loss needs a fold with a positive y to train on and a row to hold out, and cv "
            "has none. Pass other folds, or a number as ccp_alpha."
        )
    return folds


def _split_rows(cv: Any, X: Any, targets: Targets, weights: np.ndarray, seed: int) -> list[Fold]:
    """A count gives shuffled folds, stratified for one class column."""
    if isinstance(cv, Integral):
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
        if len(rows) < 2:
            raise ValueError('ccp_alpha="cv" needs at least 2 samples, but there is 1 sample.')
        if targets.classes is not None and len(targets.classes) == 1:
            rows = rows[np.argsort(targets.values[rows, 0], kind="stable")]
        n_folds = min(int(cv), len(rows))
        fold_of = np.full(len(weights), -1)
        fold_of[rows] = np.arange(len(rows)) % n_folds
        return [
            (np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in range(n_folds)
        ]
    everything = np.arange(len(weights))
    if isinstance(X, Mapping):  # A splitter would take its columns for rows.
        X = everything[:, None]
    folds = [
        (everything[train], everything[test])
        for train, test in check_cv(cv).split(X, targets.as_given())
    ]
    if not all(weights[train].any() for train, _ in folds):
        raise ValueError("cv has a fold with no weight to train on.")
    if not any(weights[test].any() for _, test in folds):
        raise ValueError("cv holds out no row that has weight.")
    return folds


def cross_validate(
    links: Links,
    fold_trees: list[Nodes],
    folds: list[Fold],
    source: Any,
    targets: Targets,
    weights: np.ndarray,
    plan: Plan,
) -> dict[str, np.ndarray]:
    """The held-out error of each subtree in the full tree's sequence (Breiman et al., 1984).

    Alphas and errors are in the units of `Links`.
    """
    alphas, n_leaves = links.subtrees()
    # A subtree is best over a range of alphas, for which their geometric mean stands.
    typical = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), [np.inf])
    weights = weights / weights.max()
    source = source.tocsr() if issparse(source) else source
    sums, used = np.zeros((2, len(alphas))), []
    for tree, (_, held_out) in zip(fold_trees, folds, strict=True):
        losses = held_out_losses(
            tree,
            targets.classes,
            plan.criterion,
            _leaves_of(tree, source, held_out),
            targets.values[held_out],
            weights[held_out],
            targets.exponent,
        )
        fold_links = find_links(tree, targets.classes, plan.prune_cost)
        sums += [fold_links.sum_over_leaves(moment, typical) for moment in losses.T]
        used.append(weights[held_out])
    weights = np.concatenate(used)
    errors, squares = sums / weights.sum()
    # With unequal weights, the variance of a mean follows the effective number of rows.
    variances = np.maximum(squares - errors**2, 0) * (weights @ weights) / weights.sum() ** 2
    return {
        "alpha": alphas,
        "leaves": n_leaves,
        "error": errors,
        "standard_error": np.sqrt(variances),
    }


def select_alpha(path: dict[str, np.ndarray], selection: str) -> float:
    least = last_within(path["error"])
    margin = path["standard_error"][least] if selection == "1se" else 0
    return float(path["alpha"][last_within(path["error"], margin)])


def _leaves_of(tree: Nodes, source: Any, rows: np.ndarray) -> np.ndarray:
    part = [column[rows] for column in source] if isinstance(source, list) else source[rows]
    return find_leaves(tree, part, len(rows))
