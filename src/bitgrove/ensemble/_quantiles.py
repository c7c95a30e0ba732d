"""Quantile regression forests (Meinshausen, 2006): the targets in a row's leaves, as weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bitgrove._checks import require, require_array, require_starts, require_within
from bitgrove._core.forest import leaf_mates
from bitgrove._docstrings import NEW_ROWS, shares_parameters
from bitgrove._input import Table
from bitgrove._input.parameters import read_floats
from bitgrove._state import Record
from bitgrove._threads import Pool
from bitgrove.ensemble._forest import BaseForest
from bitgrove.ensemble._leaves import leaf_blocks, leaves_by_tree
from bitgrove.tree._targets import Targets, safe_exponent

_SECONDS_PER_GROUPING = 2e-8  # of one row in one tree
_SECONDS_PER_LEAF = 1e-8
_SECONDS_PER_TARGET = 3e-9
_SECONDS_PER_LEVEL = 2e-8

# One tree's starts, rows and weights.
Listing = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class LeafTargets(Record):
    """The rows that each tree was grown on, by leaf, and their targets.

    Tree t has the `starts` from ``first_starts[t]`` on, which count from ``first_rows[t]``.
    """

    first_starts: np.ndarray
    first_rows: np.ndarray
    starts: np.ndarray
    rows: np.ndarray
    # Beside `rows`. One byte each if they are small whole numbers, as counts of draws are.
    weights: np.ndarray
    # For each output: its distinct values in order, and each row's place among them.
    values: list[np.ndarray]
    ranks: list[np.ndarray]
    # The rows in each tree's largest leaf, summed: the most work that one prediction can take.
    most_met: int

    @property
    def targets(self) -> np.ndarray:
        return np.column_stack([v[r] for v, r in zip(self.values, self.ranks, strict=True)])

    def listings(self) -> list[Listing]:
        starts = np.split(self.starts, self.first_starts[1:])
        rows, weights = (np.split(part, self.first_rows[1:]) for part in (self.rows, self.weights))
        return list(zip(starts, rows, weights, strict=True))

    def check(self) -> None:
        (n_listed,) = require_array(self.rows, "the leaves' rows", np.int32, None)
        require_array(self.weights, "the rows' weights", (np.uint8, np.float64), n_listed)
        require_within(self.weights, "a row's weight", 5e-324, 1e300)
        require_array(self.starts, "the leaves' starts", np.int32, None)
        (n_trees,) = require_array(self.first_rows, "first_rows", np.int64, None)
        require_array(self.first_starts, "first_starts", np.int64, n_trees)
        require_starts(np.append(self.first_rows, [n_listed]), "first_rows", n_trees, n_listed)
        n_starts = len(self.starts)
        require_starts(np.append(self.first_starts, [n_starts]), "first_starts", n_trees, n_starts)
        require_within(self.most_met, "the rows that a prediction meets", 1, n_listed)
        require_within(self.rows, "a leaf's row", 0, len(self.ranks[0]) - 1)
        for values, ranks in zip(self.values, self.ranks, strict=True):
            require_array(values, "the targets", np.float64, None)
            require_array(ranks, "the targets' ranks", np.int32, len(self.ranks[0]))
            require_within(ranks, "a target's rank", 0, len(values) - 1)


class Quantiles(BaseForest):
    _fitted = (*BaseForest._fitted, "_leaf_targets")

    quantiles: bool
    _leaf_targets: LeafTargets

    @shares_parameters(NEW_ROWS)
    def predict_quantiles(self, X: Any, quantiles: Any) -> np.ndarray:
        """Quantiles of the target given each row. The forest needs ``quantiles=True``.

        The result has the shape of `predict`'s, and for a list one more axis at the end.

        Parameters
        ----------
        quantiles : float or list of float
            Each from 0 to 1.
        """
        self._check_fitted()
        if "_leaf_targets" not in vars(self):
            raise ValueError(
                "This forest kept no targets in its leaves. Set quantiles=True and fit it again."
            )
        levels, kept, table = _read_levels(quantiles), self._leaf_targets, self._read(X)
        found = np.empty((table.n_rows, self.n_outputs_, levels.size))
        per_row = self.n_outputs_ * (
            len(self._trees) * _SECONDS_PER_LEAF
            + kept.most_met * _SECONDS_PER_TARGET
            + levels.size * _SECONDS_PER_LEVEL
        )
        for first, leaves in leaf_blocks(self, table):
            with Pool(self.n_jobs, len(leaves) * per_row) as pool:
                task = partial(_fill, kept, levels.ravel(), leaves, found[first:])
                pool.map_ranges(task, len(leaves), len(leaves) * per_row)
        found = found[:, 0] if self.n_outputs_ == 1 else found
        return found if levels.ndim else found[..., 0]

    def _check_warm_start(self, targets: Targets) -> Targets:
        if self.quantiles and "_leaf_targets" not in vars(self):
            raise ValueError(
                "quantiles=True needs the targets of every tree, but the fitted ones kept none. "
                "Set warm_start=False to start afresh."
            )
        return super()._check_warm_start(targets)

    def _keep_targets(
        self,
        table: Table,
        targets: Targets,
        weigh: Callable[[int], np.ndarray],
        old: dict[str, Any],
    ) -> dict[str, Any]:
        if not self.quantiles:
            return {}
        known = given = np.ldexp(targets.values, targets.exponent)
        earlier = old.get("_leaf_targets")
        if earlier and not np.array_equal(earlier.targets[-len(given) :], given):
            known = np.concatenate([earlier.targets, given])
        elif earlier:
            known = earlier.targets
        seeds = self._bootstraps[-1].seeds.tolist()
        n_old = len(self._trees) - len(seeds)
        leaves = leaves_by_tree(self, table, range(n_old, len(self._trees)))
        with Pool(self.n_jobs, leaves.size * _SECONDS_PER_GROUPING) as pool:
            listings = pool.map(
                lambda t: _list_rows(leaves[t], weigh(seeds[t]), len(known) - len(given)),
                range(len(seeds)),
            )
        return {
            "_leaf_targets": _join([*(earlier.listings() if earlier else ()), *listings], known)
        }

    def _check_state(self) -> None:
        super()._check_state()
        if "_leaf_targets" not in vars(self):
            return
        kept = self._leaf_targets
        fits = (len(kept.first_rows), len(kept.values)) == (len(self._trees), self.n_outputs_)
        require(fits, "the leaves' targets do not fit the trees")
        for tree, (starts, rows, _) in zip(self._trees.stored, kept.listings(), strict=True):
            require_starts(starts, "the leaves' starts", len(tree), len(rows))
            require(np.array_equal(np.diff(starts) > 0, tree.is_leaf), "a leaf has no targets")


def _read_levels(quantiles: Any) -> np.ndarray:
    try:
        levels = read_floats(quantiles, "quantiles")
    except ValueError:
        levels = np.empty(0)
    usable = levels.ndim <= 1 and levels.size and not isinstance(quantiles, bool)
    if not usable or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(
            "quantiles must be a number from 0 to 1 or a list of them, such as [0.05, 0.5, 0.95], "
            f"not {quantiles!r}."
        )
    return levels


def _fill(
    kept: LeafTargets,
    levels: np.ndarray,
    leaves: np.ndarray,
    found: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for output in range(found.shape[1]):
        part = found[start:stop, output]
        leaf_mates.find_quantiles(kept, kept.weights, output, leaves[start:stop], levels, part)


def _list_rows(leaves: np.ndarray, weights: np.ndarray, first_row: int) -> Listing:
    if exponent := safe_exponent(weights.max()):  # as the grower scales them
        weights = np.ldexp(weights, -exponent)
    rows = np.flatnonzero(weights > 0)
    starts, order = leaf_mates.group_by_leaf(leaves[rows], leaves.max() + 1)
    rows = rows[order]
    weights = weights[rows]
    if weights.max() < 256 and np.array_equal(small := weights.astype(np.uint8), weights):
        weights = small
    return starts, (rows + first_row).astype(np.int32), weights


def _join(listings: list[Listing], targets: np.ndarray) -> LeafTargets:
    starts, rows, weights = zip(*listings, strict=True)
    ranked = [np.unique(output, return_inverse=True) for output in targets.T]
    return LeafTargets(
        first_starts=np.cumsum([0, *map(len, starts[:-1])]),
        first_rows=np.cumsum([0, *map(len, rows[:-1])]),
        starts=np.concatenate(starts),
        rows=np.concatenate(rows),
        weights=np.concatenate(weights),
        values=[values for values, _ in ranked],
        ranks=[ranks.astype(np.int32) for _, ranks in ranked],
        most_met=sum(int(np.diff(part).max()) for part in starts),
    )
