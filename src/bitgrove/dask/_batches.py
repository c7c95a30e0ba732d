"""Batches: the trees that one task grows on one share. A tree does not depend on its batch."""

import math
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, fields, replace
from numbers import Integral
from threading import Lock

import numpy as np
from distributed import Client, Future, Reschedule, as_completed, get_worker

from bitgrove._threads import count_threads
from bitgrove.dask._room import find_workers
from bitgrove.dask._shares import Dealer, Rows, join_pieces
from bitgrove.ensemble._bootstrap import MOST_DRAWS, Bootstrap
from bitgrove.ensemble._forest import BaseForest
from bitgrove.tree._grove import Grove
from bitgrove.tree._plan import make_plan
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


def plan_batches(
    seeds: np.ndarray, n_shares: int, n_workers: int, most_trees: int, most_threads: int
) -> list[Batch]:
    """Tree t grows on share t modulo their number.

    Each batch joins and ranks its share anew, so they are as few as keep all workers equally busy.
    """
    n_used = min(n_shares, len(seeds))
    n_trees = math.ceil(len(seeds) / n_used)
    n_cuts = math.ceil(n_trees / most_trees)
    while n_cuts < n_trees and n_cuts * n_used % n_workers and n_cuts * n_used < 4 * n_workers:
        n_cuts += 1
    return [
        Batch(share, numbers, seeds[numbers], most_threads)
        for share in range(n_used)
        for numbers in np.array_split(np.arange(share, len(seeds), n_used), n_cuts)
        if len(numbers)
    ]


def grow_batches(
    client: Client,
    forest: BaseForest,
    dealer: Dealer,
    shares: dict[int, list[Future]],
    batches: list[Batch],
) -> Iterator[Grown]:
    """Keep each worker on one batch, and take the trees off it as soon as they are grown.

    A share is dropped from ``shares`` with its last batch, which frees its memory.
    """
    waiting = batches[::-1]
    running: dict[Future, str] = {}
    finished = as_completed(loop=client.loop)

    def occupy_workers() -> None:
        workers = find_workers(client) if waiting else {}
        idle = [address for address in workers if address not in running.values()]
        # The batch of a worker that died has gone to one of the others.
        for address in idle[: max(min(len(workers) - len(running), len(waiting)), 0)]:
            batch = waiting.pop()
            future = client.submit(
                _grow_batch,
                *(forest, dealer, shares[batch.share], batch),
                workers=[address],
                allow_other_workers=True,
                priority=2,
                pure=False,
            )
            running[future] = address
            finished.add(future)
            if not waiting or waiting[-1].share != batch.share:
                del shares[batch.share]

    try:
        occupy_workers()
        for future in finished:
            del running[future]
            occupy_workers()  # First, so that no worker waits while its trees are fetched.
            yield future.result()
            future.release()
    finally:
        client.cancel(list(running))


def _grow_batch(forest: BaseForest, dealer: Dealer, pieces: list[Rows], batch: Batch) -> Grown:
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    survey = dealer.survey
    with _TURNS[worker.address]:
        rows = join_pieces(pieces, survey.schema)
        table = rows.table
        if not table.n_rows or (rows.weights is not None and not rows.weights.any()):
            raise ValueError(
                f"With n_shares={dealer.n_shares}, a share has no row with any weight. Lower it."
            )
        forest = _adapt(forest, dealer.n_shares, table.n_rows)
        forest.n_jobs = min(
            count_threads(forest.n_jobs or worker.state.nthreads), batch.most_threads
        )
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
            if task.state == "cancelled":  # Dask cannot stop a task, so the task looks.
                raise Reschedule
            return draw(seed) if discounts is None else draw(seed) * discounts

        grown = forest._grow(table, targets, plan, batch.seeds, weigh)
        trees, cuts = settle_cuts(grown, table, [], {}, plan.random_cuts)
        grove = Grove.of(trees, survey.schema, survey.classes, survey.n_outputs)
    tells = dealer.n_shares == 1 and batch.numbers[0] == 0
    return Grown(
        batch.numbers, grove, cuts, plan.max_features, replace(bootstrap) if tells else None
    )


def _adapt(forest: BaseForest, n_shares: int, n_rows: int) -> BaseForest:
    """A tree on a share makes as many draws as it would from all the rows."""
    forest = copy(forest)
    if forest.max_samples is None:
        if n_shares > 1:
            forest.max_samples = min(n_rows * min(n_shares, _MOST_DRAWS_PER_ROW), MOST_DRAWS)
    elif not isinstance(forest.max_samples, Integral):
        forest.max_samples *= n_shares
    return forest
