"""How many rows, and how many trees, a worker has room for."""

import math
from dataclasses import dataclass
from typing import Any

from distributed import Client

from bitgrove._limits import TREE_TABLE
from bitgrove._memory import usable_bytes
from bitgrove.dask._survey import Survey

# Python, with NumPy, SciPy, scikit-learn, pandas and Dask.
_PROCESS_BYTES = 256 * 2**20
# Of the rest. Dask lets the data that it stores take 60% of the limit, and stops a worker at 95%.
_PART_FOR_SHARE = 1 / 3
# A worker that has all the rows stores little else.
_PART_FOR_ALL_ROWS = 2 / 3
# A worker that predicts holds the forest three times: as a message, as bytes and as trees.
_PART_FOR_FOREST = 1 / 5

# For each row of a share: its weights and order, and each output's targets in their three forms.
_ROW_BYTES, _OUTPUT_BYTES = 64, 24
# And for each thread: the grower's buffers, and a tree with a leaf for every row.
_THREAD_BYTES, _THREAD_OUTPUT_BYTES = 200, 24
# The most that such a tree takes once it is packed, or if it cannot be.
_TREE_BYTES, _TREE_OUTPUT_BYTES = 80, 16
# Smaller shares would save nothing worth having.
_FEWEST_ROWS = 1000


@dataclass(frozen=True)
class Room:
    """What the smallest worker can spare, in bytes."""

    spare: float
    # The most that any worker would grow trees with.
    n_threads: int

    @property
    def for_forest(self) -> float:
        return self.spare * _PART_FOR_FOREST

    def count_shares(self, survey: Survey) -> int:
        """One if there is any way to hold all rows, or else the fewest that suit every thread."""
        if survey.n_rows <= TREE_TABLE.n_rows and _measure_growth(survey, 1) <= self._for_growing(
            1
        ):
            return 1
        n_shares = math.ceil(_measure_growth(survey, self.n_threads) / self._for_growing(2))
        # Repeated rows make a share less than twice as large.
        return min(max(n_shares, math.ceil(2 * survey.n_rows / TREE_TABLE.n_rows)), survey.n_rows)

    def count_threads(self, survey: Survey, n_shares: int) -> int:
        """How many trees can grow at once on one share."""
        fixed = _measure_growth(survey, 0)
        left = self._for_growing(n_shares) * n_shares - fixed
        return max(int(left / (_measure_growth(survey, 1) - fixed)), 1)

    def _for_growing(self, n_shares: int) -> float:
        return self.spare * (_PART_FOR_ALL_ROWS if n_shares == 1 else _PART_FOR_SHARE)


def _measure_growth(survey: Survey, n_threads: int) -> int:
    """The bytes that growing trees on all the rows would take."""
    per_thread = _THREAD_BYTES + _THREAD_OUTPUT_BYTES * survey.n_outputs
    per_row = _ROW_BYTES + _OUTPUT_BYTES * survey.n_outputs + n_threads * per_thread
    return survey.table_bytes + survey.n_rows * per_row


def most_shares(survey: Survey) -> int:
    """The count past which a forest is not made smaller by growing it on fewer rows."""
    return max(survey.n_rows // _FEWEST_ROWS, 1)


def bound_tree_bytes(survey: Survey, n_shares: int) -> float:
    return survey.n_rows / n_shares * (_TREE_BYTES + _TREE_OUTPUT_BYTES * survey.n_outputs)


def find_workers(client: Client) -> dict[str, dict[str, Any]]:
    """The workers, by address. One that died may be about to be replaced."""
    while not (workers := client.scheduler_info(n_workers=-1)["workers"]):
        client.wait_for_workers(1)
    return dict(workers)


def measure_room(client: Client, n_jobs: int | None) -> Room:
    """Workers without a memory limit are taken to share half of their machine."""
    workers = list(find_workers(client).values())
    limits = [worker["memory_limit"] for worker in workers]
    if not all(limits):
        hosts = [worker["host"] for worker in workers]
        free = min(client.run(usable_bytes).values()) / max(map(hosts.count, hosts))
        limits = [limit or free for limit in limits]
    spare = max(min(limits) - _PROCESS_BYTES, min(limits) / 8)
    n_threads = n_jobs if n_jobs and n_jobs > 0 else max(worker["nthreads"] for worker in workers)
    return Room(spare, n_threads)
