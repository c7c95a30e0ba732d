"""Answering a question with a k-d tree."""

import numpy as np

from bitgrove._threads import TASK_SECONDS, Pool
from bitgrove.distance._kdtree import GROUP, KDTree, spatial_order
from bitgrove.distance._question import BATCH_PAIRS, Consumer, Lists, Pairs, Question

_PROBED_QUERIES = 32
# Fewer queries than this, or a smaller tree, gain nothing from being put in order.
_ORDERED_QUERIES = 2048
_CACHED_BYTES = 1 << 18


class TreeSearch:
    """A tree over the targets of a question that has a norm."""

    def __init__(self, question: Question, pool: Pool) -> None:
        self.question, self.pool = question, pool
        self.queries, targets = question.items.values, question.others.values
        self.tree = KDTree(targets, pool, 2 * GROUP if targets.shape[1] <= 4 else 4 * GROUP)
        self.arguments = self.tree, question.norm, self.queries
        self.group_seconds = 1e-8 + targets[0].nbytes * 1.2e-10
        # Between two looks for Ctrl-C. Out of the cache, a group takes several times as long.
        self.budget = int(TASK_SECONDS / self.group_seconds / 4)

    def is_quicker(self, query_seconds: float, k: int, radius: float) -> bool:
        """Try a few queries, counting work and not time. ``k`` is 0 in a search by radius."""
        count = min(len(self.queries), _PROBED_QUERIES)
        sample = self.queries[np.arange(count) * len(self.queries) // count]
        arguments = self.tree, self.question.norm, sample
        rows = np.arange(count, dtype=np.int32)
        budget = int(count * query_seconds / self.group_seconds)
        lists = np.empty((count, k), sample.dtype), np.empty((count, k), np.int64)
        while len(rows) and budget > 0:
            if k:
                done, budget = self.tree.kernel.nearest(*arguments, rows, False, *lists, budget)
            else:
                done, _, budget = self.tree.kernel.within(
                    *arguments, rows, False, radius, self._new_pairs(), budget
                )
            rows = rows[done:]
        return budget > 0

    def nearest(self, k: int) -> Lists:
        lists, order = self.question.new_lists(k), self._query_order()
        skip_own = self.question.skip_own

        def search(start: int, stop: int) -> None:
            while start < stop:
                self.pool.checkpoint()
                budget = self.budget // (1 + k // 64)
                start += self.tree.kernel.nearest(
                    *self.arguments, order[start:stop], skip_own, *lists, budget + 1
                )[0]

        self.pool.map_ranges(search, len(order), len(order) * (k + 20) * self.group_seconds)
        return lists

    def walk_pairs(self, radius: float, consume: Consumer) -> None:
        order, skip_own = self._query_order(), self.question.skip_own

        def search(start: int, stop: int) -> None:
            pairs = self._new_pairs()
            while start < stop:
                self.pool.checkpoint()
                done, count, _ = self.tree.kernel.within(
                    *self.arguments, order[start:stop], skip_own, radius, pairs, self.budget + 1
                )
                consume(pairs.select(slice(count)))
                start += done

        self.pool.map_ranges(search, len(order), len(order) * 30 * self.group_seconds)

    def _new_pairs(self) -> Pairs:
        return Pairs.empty(len(self.tree.order) + BATCH_PAIRS, self.queries.dtype)

    def _query_order(self) -> np.ndarray:
        """Queries that follow each other in space find the same nodes in the cache."""
        if self.question.items is self.question.others:
            return self.tree.order
        if len(self.queries) < _ORDERED_QUERIES or self.tree.groups.nbytes < _CACHED_BYTES:
            return np.arange(len(self.queries), dtype=np.int32)
        return spatial_order(self.queries, 128, self.pool)
