"""A batch: the trees that one task grows on one share. A tree does not depend on its batch."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, fields, replace
from numbers import Integral
from threading import Lock
from typing import Any

import numpy as np
from dask.typing import Key
from distributed import Reschedule, Worker, get_worker

from bitgrove._input import Table
from bitgrove._threads import Pool, count_threads
from bitgrove.dask._fetching import LostPieceError, fetch, make_room
from bitgrove.dask._filed import FiledTable, open_scratch
from bitgrove.dask._shares import Dealer, Rows, join_pieces
from bitgrove.ensemble._bootstrap import MOST_DRAWS, Bootstrap
from bitgrove.ensemble._forest import BaseForest
from bitgrove.tree._grove import Grove
from bitgrove.tree._growing import check_level_table, grow_ranked
from bitgrove.tree._nodes import Nodes
from bitgrove.tree._packed import Packed, pack
from bitgrove.tree._plan import Plan, make_plan
from bitgrove.tree._ranks import rank_in_blocks
from bitgrove.tree._targets import Targets, number_targets
from bitgrove.tree._wide import Cuts, settle_cuts

# So many draws miss one row in 3,000, so more would only cost time.
_MOST_DRAWS_PER_ROW = 8
# A worker has room for one share. It may be sent a second by another fit, or when a worker dies.
_TURNS: defaultdict[str, Lock] = defaultdict(Lock)


@dataclass(frozen=True)
class Batch:
    share: int
    # The trees' places in the forest, and their seeds.
    numbers: np.ndarray
    seeds: np.ndarray
    # Each thread needs memory of its own.
    most_threads: int


@dataclass(frozen=True)
class Grown:
    numbers: np.ndarray
    trees: Grove
    cuts: Cuts
    max_features: int
    # How the rows were drawn, if the share has them all. Only the first batch says.
    bootstrap: Bootstrap | None

    def __sizeof__(self) -> int:
        parts = [getattr(tree, field.name) for tree in self.trees.stored for field in fields(tree)]
        return sum(part.nbytes for part in parts if isinstance(part, np.ndarray))


@dataclass(frozen=True, eq=False)
class Keys:
    """Those of a share's pieces. Dask does not search its field, as it would search a list."""

    keys: list[Key]


def grow_batch(
    forest: BaseForest, dealer: Dealer, pieces: list[Rows] | Keys, batch: Batch
) -> Grown | None:
    """The task. It gives None if a piece that it had to fetch was lost."""
    worker, survey = get_worker(), dealer.survey
    with _TURNS[worker.address]:
        if not isinstance(pieces, Keys):
            return _grow(forest, dealer, join_pieces(pieces, survey.schema), batch, None)
        with open_scratch(worker.local_directory) as file:
            filed = None if survey.footprint.is_sparse else FiledTable(file, survey.schema)
            try:
                rows = join_pieces(list(_fetch_pieces(worker, pieces, filed)), survey.schema)
            except LostPieceError:
                return None
            return _grow(forest, dealer, rows, batch, filed)


def _fetch_pieces(worker: Worker, pieces: Keys, filed: FiledTable | None) -> Iterator[Rows]:
    """A sparse share stays in memory, so it needs its room first."""
    if filed is None:
        make_room(worker)
    for key in pieces.keys:
        _stop_if_cancelled(worker, worker.get_current_task())
        yield filed.add(fetch(worker, key)) if filed else fetch(worker, key)
    make_room(worker)


def _stop_if_cancelled(worker: Worker, key: Key) -> None:
    """Dask cannot stop a task, so the task looks."""
    if worker.state.tasks[key].state == "cancelled":
        raise Reschedule


def _grow(
    forest: BaseForest, dealer: Dealer, rows: Rows, batch: Batch, filed: FiledTable | None
) -> Grown:
    worker, survey, table = get_worker(), dealer.survey, rows.table
    task = worker.get_current_task()
    if not table.n_rows or (rows.weights is not None and not rows.weights.any()):
        raise ValueError(
            f"With n_shares={dealer.n_shares}, a share has no row with any weight. Lower it."
        )
    forest = _adapt(forest, dealer.n_shares, table.n_rows)
    forest.n_jobs = min(count_threads(forest.n_jobs or worker.state.nthreads), batch.most_threads)
    if survey.classes is None:
        targets = number_targets(rows.targets, table.n_rows, forest.criterion, fitting=False)
    else:
        targets = Targets(rows.targets, survey.classes)
    plan = make_plan(forest, survey.schema, targets, in_forest=True)
    bootstrap, draw = forest._plan_samples(targets, rows.weights, plan, batch.seeds)
    # Balancing gives each class its weight, however many rows it has.
    balanced = isinstance(getattr(forest, "class_weight", None), str)
    discounts = None if balanced else rows.discounts

    def weigh(seed: int) -> np.ndarray:
        _stop_if_cancelled(worker, task)
        return draw(seed) if discounts is None else draw(seed) * discounts

    if filed is None:
        grown = forest._grow(table, targets, plan, batch.seeds, weigh)
    else:
        with Pool(forest.n_jobs, math.inf) as pool:
            grown = _grow_from_file(filed, table, targets, plan, batch.seeds, weigh, pool)
    trees, cuts = settle_cuts(grown, table, [], {}, plan.random_cuts)
    grove = Grove.of(trees, survey.schema, survey.classes, survey.n_outputs)
    tells = dealer.n_shares == 1 and batch.numbers[0] == 0
    return Grown(
        batch.numbers, grove, cuts, plan.max_features, replace(bootstrap) if tells else None
    )


def _grow_from_file(
    filed: FiledTable,
    rest: Table,
    targets: Targets,
    plan: Plan,
    seeds: np.ndarray,
    weigh: Callable[[int], np.ndarray],
    pool: Pool,
) -> list[Any]:
    """The trees that `grow_trees` gives for the whole table."""
    check_level_table(rest, targets)
    ranked = rank_in_blocks(filed.read_blocks(rest, pool.n_threads), targets.class_order(), pool)

    def finish(tree: Nodes) -> Nodes | Packed:
        filed.set_thresholds(tree)
        return tree if rest.ticks else pack(tree, targets.values.shape[1], targets.n_classes)

    return grow_ranked(ranked, targets, plan, seeds.tolist(), weigh, finish, pool)


def _adapt(forest: BaseForest, n_shares: int, n_rows: int) -> BaseForest:
    """A tree on a share makes as many draws as it would from all the rows."""
    forest = copy(forest)
    if forest.max_samples is None:
        if n_shares > 1:
            forest.max_samples = min(n_rows * min(n_shares, _MOST_DRAWS_PER_ROW), MOST_DRAWS)
    elif not isinstance(forest.max_samples, Integral):
        forest.max_samples *= n_shares
    return forest
