"""``cost_complexity_pruning_path``, for CART trees and for forests."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from bitgrove._docstrings import LABELLED_ROWS, shares_parameters
from bitgrove.tree._model import TreeModel
from bitgrove.tree._pruning import find_links, in_user_units


class PruningPath(TreeModel):
    prune_cost: str

    @shares_parameters(LABELLED_ROWS)
    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow without pruning, and list the steps of weakest-link pruning.

        ``ccp_alphas`` has the alpha of each step, after a first 0. ``impurities`` has the
        leaves' total cost after it, which for a forest is the mean over its trees.
        """
        grown = clone(self).set_params(ccp_alpha=0.0, prune_cost="impurity")
        grown.fit(X, y, sample_weight)
        links = [find_links(tree, grown._classes, self.prune_cost) for tree in grown._trees]
        alphas = np.concatenate([tree.step_alphas for tree in links])
        order = np.argsort(alphas, kind="stable")
        added = np.concatenate([tree.step_costs for tree in links])[order]
        costs = np.cumsum(np.append(sum(tree.full_cost for tree in links), added))
        path = [np.append([0], alphas[order]), costs / len(links)]
        alphas, costs = in_user_units(path, links[0].nodes)
        return Bunch(ccp_alphas=alphas, impurities=costs)
