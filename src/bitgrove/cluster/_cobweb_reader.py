"""Sending rows down COBWEB's tree without changing it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bitgrove._core.models.cobweb import Hierarchy, Visit
from bitgrove._threads import Pool, checkpoint

LEAVES = -1  # As a depth.
_TYPICAL_DEPTH = 10
_SECONDS_PER_VALUE = 5e-8  # At one level of the tree.


class Reader(NamedTuple):
    """A tree, and the terms on which rows are tried in it."""

    hierarchy: Hierarchy
    sharpness: np.ndarray
    row_weight: float
    n_jobs: int | None

    def sort(self, rows: np.ndarray, depth: int) -> np.ndarray:
        """Each row's cluster among the concepts at a depth, or the number of its leaf."""
        out = np.empty(len(rows), np.int32)

        def sort(visit: Visit, start: int, stop: int) -> None:
            self.hierarchy.sort(visit, self.row_weight, depth, out, start, stop)

        with self.hierarchy.lock:
            if depth == LEAVES:
                self.hierarchy.number()
            else:
                self.hierarchy.label(depth)
            self._share_rows(sort, rows, depth)
        return out

    def complete(self, rows: np.ndarray, out: np.ndarray, min_rows: float) -> None:
        """Fill the gaps of ``out`` from each row's deepest concept that has enough values."""
        least = min_rows * self.row_weight * (1 - 1e-9)

        def complete(visit: Visit, start: int, stop: int) -> None:
            self.hierarchy.complete(visit, self.row_weight, least, out, start, stop)

        with self.hierarchy.lock:
            self._share_rows(complete, rows, LEAVES)

    def _share_rows(
        self, task: Callable[[Visit, int, int], None], rows: np.ndarray, depth: int
    ) -> None:
        n_levels = _TYPICAL_DEPTH if depth == LEAVES else min(depth, _TYPICAL_DEPTH)
        seconds = rows.size * n_levels * _SECONDS_PER_VALUE

        def visit(start: int, stop: int) -> None:
            task(Visit(rows, self.sharpness, checkpoint), start, stop)

        with Pool(self.n_jobs, seconds) as pool:
            pool.map_ranges(visit, len(rows), seconds)
