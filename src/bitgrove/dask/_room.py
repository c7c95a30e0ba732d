"""How many rows, and how many trees, a worker has room for."""

import math
from dataclasses import dataclass

from distributed import Client

from bitgrove._limits import TREE_TABLE
from bitgrove._memory import usable_bytes
from bitgrove.dask._survey import Survey
from bitgrove.dask._workers import PROCESS_BYTES, find_spare, find_workers
from bitgrove.ensemble._forest import BaseForest

# Of what is spare. Dask stops a worker at 95% of its limit. What it stores goes to disk meanwhile.
_PART_FOR_GROWING = 0.85
# Up to these, a share is joined in memory. A worker with one of several stores others too.
_PART_TO_JOIN_ALL_ROWS, _PART_TO_JOIN_SHARE = 2 / 3, 1 / 3
_PART_FOR_BATCH = 1 / 10
# Of the whole limit. A worker that predicts holds the forest and a partition, and past 80% Dask
# would pause it for good.
_LIMIT_FOR_FOREST = 0.7

# For each row of a share: its order, each output's targets in their three forms, and any weights.
_ROW_BYTES, _OUTPUT_BYTES, _WEIGHT_BYTES = 16, 24, 48
# And for each thread and row drawn: the grower's buffers, and a tree with a leaf for every row.
_THREAD_BYTES, _THREAD_OUTPUT_BYTES, _MEDIAN_BYTES = 184, 40, 64
# A bootstrap reaches 63% of the rows, and a few buffers are for all.
_PART_DRAWN = 0.7
# The most that such a tree takes once it is packed, or if it cannot be.
_TREE_BYTES, _TREE_OUTPUT_BYTES = 80, 16
# Rare classes and heavy rows, which are repeated, make a share at most this much larger.
_MOST_REPEATS = 1.375
# Smaller shares would save nothing worth having.
_FEWEST_ROWS = 1000


@dataclass(frozen=True)
class Room:
    """What the smallest worker can spare, in bytes, to grow this forest on these rows."""

    spare: float
    # The most that any worker would grow trees with.
    n_threads: int
    forest: BaseForest
    survey: Survey

    @property
    def for_forest(self) -> float:
        limit = self.spare + PROCESS_BYTES
        return max(_LIMIT_FOR_FOREST * limit - PROCESS_BYTES, self.for_batch)

    @property
    def for_batch(self) -> float:
        return self.spare * _PART_FOR_BATCH

    def count_shares(self) -> int:
        """One if there is any way to hold all rows, or else the fewest that suit every thread."""
        n_rows = self.survey.n_rows
        if n_rows <= TREE_TABLE.n_rows and self.find_left(1, 1) >= 0:
            return 1
        for_memory = 2 * self._measure_growth(2, self.n_threads) / self._for_growing
        n_shares = max(for_memory, _MOST_REPEATS * n_rows / TREE_TABLE.n_rows)
        return min(math.ceil(n_shares), n_rows)

    def count_threads(self, n_shares: int) -> int:
        """How many trees can grow at once on one share."""
        for_all, for_others = (self.find_left(n_shares, n_threads) for n_threads in (0, 1))
        return min(max(int(for_all / (for_all - for_others)), 1), self.n_threads)

    def find_left(self, n_shares: int, n_threads: int) -> float:
        """The bytes that growing leaves for finished trees."""
        return self._for_growing - self._measure_growth(n_shares, n_threads)

    def can_join(self, n_shares: int) -> bool:
        """Whether a share can be read at once, which is quicker than piece by piece."""
        needed = self.survey.footprint.at_once + self._measure_rows(n_shares, self.n_threads)
        part = _PART_TO_JOIN_ALL_ROWS if n_shares == 1 else _PART_TO_JOIN_SHARE
        return needed / n_shares <= self.spare * part

    @property
    def _for_growing(self) -> float:
        return self.spare * _PART_FOR_GROWING

    def _measure_growth(self, n_shares: int, n_threads: int) -> float:
        """The least bytes in which trees grow on a share, while another worker is sent a piece."""
        footprint = self.survey.footprint
        table = footprint.by_piece + footprint.largest_piece
        part = 1 if n_shares == 1 else _MOST_REPEATS / n_shares
        return part * (table + self._measure_rows(n_shares, n_threads))

    def _measure_rows(self, n_shares: int, n_threads: int) -> float:
        """What all the rows need beside X, if they are dealt into so many shares."""
        forest, survey = self.forest, self.survey
        per_row = _ROW_BYTES + _OUTPUT_BYTES * survey.n_outputs
        if n_shares > 1 or survey.total_weight or getattr(forest, "class_weight", None):
            per_row += _WEIGHT_BYTES
        per_output = _THREAD_OUTPUT_BYTES + _MEDIAN_BYTES * (forest.criterion == "absolute_error")
        per_thread: float = _THREAD_BYTES + per_output * survey.n_outputs
        if n_shares == 1 and forest.bootstrap and forest.max_samples is None:
            per_thread *= _PART_DRAWN
        return survey.n_rows * (per_row + n_threads * per_thread)


def most_shares(survey: Survey) -> int:
    """The count past which a forest is not made smaller by growing it on fewer rows."""
    return max(survey.n_rows // _FEWEST_ROWS, 1)


def bound_tree_bytes(survey: Survey, n_shares: int) -> float:
    return survey.n_rows / n_shares * (_TREE_BYTES + _TREE_OUTPUT_BYTES * survey.n_outputs)


def measure_room(client: Client, forest: BaseForest, survey: Survey) -> Room:
    """Workers without a memory limit are taken to share half of their machine."""
    workers = list(find_workers(client).values())
    limits = [worker["memory_limit"] for worker in workers]
    if not all(limits):
        hosts = [worker["host"] for worker in workers]
        free = min(client.run(usable_bytes).values()) / max(map(hosts.count, hosts))
        limits = [limit or free for limit in limits]
    spare = find_spare(min(limits))
    n_jobs = forest.n_jobs
    n_threads = n_jobs if n_jobs and n_jobs > 0 else max(worker["nthreads"] for worker in workers)
    return Room(spare, n_threads, forest, survey)
