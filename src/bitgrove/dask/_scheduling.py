"""Cutting a forest into batches, and keeping the workers busy with them."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
from distributed import Client, Future, as_completed, wait

from bitgrove.dask._batch import Batch, Grown, Keys, grow_batch
from bitgrove.dask._shares import Dealer
from bitgrove.dask._workers import find_workers
from bitgrove.ensemble._forest import BaseForest

# Dask counts the deaths that a task causes, but each try of a batch is a new task.
_MOST_TRIES = 20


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
    joins: bool,
) -> Iterator[Grown]:
    """Keep each worker on one batch, and take the trees off it as soon as they are grown.

    Unless a worker ``joins`` a share in memory, it fetches one piece at a time. A share is dropped
    from ``shares`` with its last batch, which frees its memory.
    """
    waiting = batches[::-1]
    n_unfinished = Counter(batch.share for batch in batches)
    n_tries: Counter[int] = Counter()
    running: dict[Future, tuple[str, Batch]] = {}
    finished = as_completed(loop=client.loop)

    def occupy_workers() -> None:
        workers = find_workers(client) if waiting else {}
        busy = {address for address, _ in running.values()}
        idle = [address for address in workers if address not in busy]
        # The batch of a worker that died has gone to one of the others.
        for address in idle[: max(min(len(workers) - len(running), len(waiting)), 0)]:
            batch = waiting.pop()
            pieces = shares[batch.share] if joins else _await_pieces(shares[batch.share])
            future = client.submit(
                grow_batch,
                *(forest, dealer, pieces, batch),
                workers=[address],
                allow_other_workers=True,
                priority=2,
                pure=False,
            )
            running[future] = address, batch
            finished.add(future)

    try:
        occupy_workers()
        for future in finished:
            _, batch = running.pop(future)
            if future.status == "finished":  # After a failure there may be no worker to wait for.
                occupy_workers()  # First, so that no worker waits while its trees are fetched.
            grown = future.result()
            future.release()
            if grown is None:
                n_tries[batch.numbers[0]] += 1
                _require_hope(n_tries[batch.numbers[0]])
                waiting.append(batch)
                occupy_workers()
                continue
            n_unfinished[batch.share] -= 1
            if not n_unfinished[batch.share]:
                del shares[batch.share]
            yield grown
    finally:
        client.cancel(list(running))


def _require_hope(n_tries: int) -> None:
    if n_tries >= _MOST_TRIES:
        raise RuntimeError(
            f"A worker failed {n_tries} times to fetch rows from the others. Check that workers "
            "can reach one another. If they run out of memory, use smaller partitions."
        )


def _await_pieces(pieces: list[Future]) -> Keys:
    """A task that fetches its pieces does not depend on them, so Dask would not wait."""
    wait(pieces)
    for piece in pieces:
        if piece.status == "error":
            piece.result()
    return Keys([piece.key for piece in pieces])
