"""Fitting an ordinary forest on a cluster: survey the rows, deal shares, grow, join the trees."""

import math
import sys
from dataclasses import replace
from typing import Any

import numpy as np
from distributed import Client, Future

from bitgrove.dask._batch import Batch, Grown
from bitgrove.dask._partitions import Partition
from bitgrove.dask._room import bound_tree_bytes, measure_room, most_shares
from bitgrove.dask._scheduling import grow_batches, plan_batches
from bitgrove.dask._shares import Dealer
from bitgrove.dask._survey import Survey
from bitgrove.dask._workers import find_workers
from bitgrove.ensemble._bootstrap import BootstrapOfShares
from bitgrove.ensemble._forest import BaseForest
from bitgrove.tree._packed import pack
from bitgrove.tree._wide import renumber_cuts, unite_cuts

# Trees with wide columns stay unpacked until their batch is done, which takes this much more room.
_UNPACKED_TIMES = 4


def grow_forest(
    client: Client,
    forest: BaseForest,
    partitions: list[Partition],
    survey: Survey,
    n_shares: int | None,
) -> int:
    """Fit ``forest``, and return the number of shares. None takes the fewest that have room."""
    seeds = forest._draw_seeds()
    room = measure_room(client, forest, survey)
    chooses = n_shares is None
    n_shares = n_shares or room.count_shares()
    while True:
        dealer = Dealer(survey, n_shares, min(n_shares, len(seeds)), int(seeds[0]))
        shares = dict(enumerate(dealer.deal(client, partitions)))
        tree_bytes = bound_tree_bytes(survey, n_shares)
        joins = room.can_join(n_shares)
        if len(seeds) * tree_bytes <= min(2 * room.for_batch, room.for_forest):
            break
        tree_bytes = _try_tree(client, forest, dealer, shares[0], seeds, joins)
        excess = len(seeds) * tree_bytes / room.for_forest
        if not chooses or excess <= 1 or n_shares >= most_shares(survey):
            break
        n_shares = min(math.ceil(1.1 * excess * n_shares), most_shares(survey))
    tree_bytes *= _UNPACKED_TIMES if survey.schema.wide else 1
    most_threads, for_trees = len(seeds), room.for_batch
    if chooses:  # A count that the user chose says that there is room.
        most_threads = room.count_threads(n_shares)
        for_trees = min(for_trees, room.find_left(n_shares, most_threads))
    most_trees = max(int(for_trees / tree_bytes), min(most_threads, room.n_threads))
    batches = plan_batches(seeds, n_shares, len(find_workers(client)), most_trees, most_threads)
    grown = list(grow_batches(client, forest, dealer, shares, batches, joins))
    forest._set_fitted(**_join_batches(grown, survey, seeds))
    return n_shares


def _try_tree(
    client: Client,
    forest: BaseForest,
    dealer: Dealer,
    share: list[Future],
    seeds: np.ndarray,
    joins: bool,
) -> int:
    """The bytes of one tree. They depend on the noise in the data, so no formula tells them."""
    batch = Batch(0, np.array([len(seeds) - 1]), seeds[-1:], 1)
    (grown,) = grow_batches(client, forest, dealer, {0: share}, [batch], joins)
    return sys.getsizeof(grown)


def _join_batches(batches: list[Grown], survey: Survey, seeds: np.ndarray) -> dict[str, Any]:
    """The state of an ordinary forest."""
    cuts = unite_cuts([batch.cuts for batch in batches])
    n_classes = sum(map(len, survey.classes or ()))
    trees: list[Any] = [None] * len(seeds)
    for batch in batches:
        for t, number in enumerate(batch.numbers):
            tree = (
                renumber_cuts(batch.trees[t], batch.cuts, cuts) if cuts else batch.trees.stored[t]
            )
            trees[number] = pack(tree, survey.n_outputs, n_classes)
    unknown = BootstrapOfShares(survey.n_rows, 0, None, seeds)
    bootstrap = next((batch.bootstrap for batch in batches if batch.bootstrap), unknown)
    return {
        "_trees": trees,
        "_schema": survey.schema,
        "_cuts": cuts,
        "_classes": survey.classes,
        "_library": survey.library,
        "n_outputs_": survey.n_outputs,
        "_max_features": batches[0].max_features,
        "_bootstraps": [replace(bootstrap, seeds=seeds)],
    }
