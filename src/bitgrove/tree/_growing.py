"""Growing any number of trees on one table."""

from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from bitgrove._core.tree import grower
from bitgrove._input import Table
from bitgrove._threads import Pool
from bitgrove.tree._collapse import collapse
from bitgrove.tree._nodes import SPLIT, Nodes
from bitgrove.tree._packed import Packed, pack
from bitgrove.tree._plan import NUMBER_CRITERIA, Plan
from bitgrove.tree._pruning import find_links
from bitgrove.tree._ranks import RankedTable, count_levels, rank_table
from bitgrove.tree._targets import Targets, safe_exponent

MOST_LEVEL_CLASS_PAIRS = 2**28


def grow_trees(
    table: Table,
    targets: Targets,
    plan: Plan,
    seeds: Sequence[int],
    weigh: Callable[[int], np.ndarray],
    pool: Pool,
    progress: str | None = None,
) -> list[Any]:
    """Grow one tree a seed, on the row weights that ``weigh(seed)`` gives.

    Thresholds in wide columns are left for `settle_cuts`. Without those, a forest's trees are
    packed as they come, which keeps its peak memory low.
    """
    check_level_table(table, targets)
    ranked = rank_table(table, targets.class_order(), pool, plan.random_cuts)
    packs = plan.packs and not table.ticks
    n_outputs, n_classes = targets.values.shape[1], targets.n_classes

    def finish(nodes: Nodes) -> Nodes | Packed:
        return pack(nodes, n_outputs, n_classes) if packs else nodes

    return grow_ranked(ranked, targets, plan, seeds, weigh, finish, pool, progress)


def grow_ranked(
    ranked: RankedTable,
    targets: Targets,
    plan: Plan,
    seeds: Sequence[int],
    weigh: Callable[[int], np.ndarray],
    finish: Callable[[Nodes], Nodes | Packed],
    pool: Pool,
    progress: str | None = None,
) -> list[Any]:
    """Grow and prune each tree, and give what ``finish`` makes of it."""
    if ranked.reordered and ranked.order is not None:
        targets = targets.in_order(ranked.order)
    target_ranks = targets.rank() if plan.criterion == NUMBER_CRITERIA["absolute_error"] else None
    idle: SimpleQueue[grower.Grower] = SimpleQueue()

    def find_pruned(nodes: Nodes) -> np.ndarray:
        if plan.ccp_alpha is None:
            return np.zeros(len(nodes), bool)
        return find_links(nodes, targets.classes, plan.prune_cost).pruned_by(plan.scaled_ccp_alpha)

    def grow(seed: int) -> Nodes | Packed:
        try:
            worker = idle.get_nowait()
        except Empty:
            worker = grower.Grower(ranked, targets, target_ranks, plan, SPLIT, pool.checkpoint)
        weights = weigh(seed)
        exponent = safe_exponent(weights[weights.argmax()])  # `max` takes longer to start
        scaled = np.ldexp(weights, -exponent) if exponent else weights
        pruned = None

        def find_lasting(grown: dict[str, Any]) -> np.ndarray:
            nonlocal pruned
            pruned = find_pruned(_as_nodes(grown, plan))
            return ~pruned

        arrays = worker.grow(scaled, seed, find_lasting)
        idle.put(worker)
        for name, power in ("weights", exponent), ("values", targets.exponent):
            if power:
                np.ldexp(arrays[name], power, out=arrays[name])
        nodes = _as_nodes(arrays, plan)
        if plan.ccp_alpha is not None:
            nodes = collapse(nodes, find_pruned(nodes) if pruned is None else pruned)
        return finish(nodes)

    return pool.map(grow, seeds, progress)


def _as_nodes(arrays: dict[str, Any], plan: Plan) -> Nodes:
    if plan.surrogates:  # The grower lists them in the order in which it found them.
        owners = arrays.pop("owners")
        order = np.argsort(owners, kind="stable")
        arrays["surrogates"] = arrays["surrogates"][order]
        arrays["agreements"] = arrays["agreements"][order]
        counts = np.bincount(owners + 1, minlength=len(arrays["splits"]) + 1)
        arrays["surrogate_starts"] = np.cumsum(counts, dtype=np.int32)
    return Nodes(**arrays, impurity_exponent=plan.impurity_exponent, criterion=plan.derived_by)


def check_level_table(table: Table, targets: Targets) -> None:
    """Split search counts every class in every level of a column."""
    n_levels = count_levels(table)
    j = int(n_levels.argmax())
    if int(n_levels[j]) * targets.n_classes > MOST_LEVEL_CLASS_PAIRS:
        raise ValueError(
            f"Column {table.schema.label(j)!r} has {n_levels[j]:,} categories and y has "
            f"{targets.n_classes:,} classes. Their product may be {MOST_LEVEL_CLASS_PAIRS:,} at "
            "most: drop the column, or group its rare values."
        )
