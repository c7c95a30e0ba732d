"""Breiman's proximity: the share of trees in which two rows end in the same leaf."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from bitgrove import _memory
from bitgrove._core.forest import leaf_mates
from bitgrove._docstrings import NEW_ROWS, shares_parameters
from bitgrove._threads import TASK_SECONDS, Pool
from bitgrove.ensemble._leaves import leaves_by_tree
from bitgrove.tree._model import TreeModel

_SECONDS_PER_GROUPING = 1e-8  # of one row in one tree
_SECONDS_PER_MEETING = 3e-9
_BYTES_PER_ENTRY = 12
_SAMPLED_ROWS = 256


class Proximity(TreeModel):
    @shares_parameters(NEW_ROWS)
    def proximity(self, X: Any, Y: Any = None, n_neighbors: int | None = None) -> csr_matrix:
        """The share of trees in which a row of X and a row of Y end in the same leaf.

        Parameters
        ----------
        Y : table, optional
            Rows of the same kind. By default X.
        n_neighbors : int, optional
            Keep only this many of the largest entries in each row of the sparse result. Ties go to
            the row itself if Y is None, then to the earlier row.
        """
        if n_neighbors is not None and (
            isinstance(n_neighbors, bool)
            or not isinstance(n_neighbors, Integral)
            or n_neighbors < 1
        ):
            raise ValueError(f"n_neighbors must be a positive int or None, not {n_neighbors!r}.")
        table, others = self._read(X), None if Y is None else self._read(Y)
        n_mates = (others or table).n_rows
        n_leaves = len(self._trees) * (table.n_rows + n_mates)
        _memory.require_memory(8 * n_leaves, "The leaves of all rows", "Pass fewer rows at a time.")
        leaves = leaves_by_tree(self, table)
        mates = leaves if others is None else leaves_by_tree(self, others)
        with Pool(self.n_jobs, n_leaves * _SECONDS_PER_GROUPING) as pool:
            meetings = _group(leaves, mates, min(int(n_neighbors or n_mates), n_mates), pool)
        with Pool(self.n_jobs, meetings.totals.sum() * _SECONDS_PER_MEETING) as pool:
            _check_size(meetings, pool)
            return meetings.to_matrix(pool)


@dataclass(frozen=True)
class _Meetings:
    """In tree t, row i meets the ``sizes[t, i]`` mates from ``members[t, starts[t, i]]`` on."""

    members: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    totals: np.ndarray  # of the sizes, by row
    n_kept: int
    same_rows: bool

    def count(self, rows: np.ndarray, pool: Pool) -> np.ndarray:
        """The number of entries in each of these rows."""
        count_some = partial(leaf_mates.count_mates, self)
        return np.concatenate(pool.map(count_some, self._share_out(rows, pool)))

    def to_matrix(self, pool: Pool) -> csr_matrix:
        """Counting first lets the threads write the result in place."""
        rows = np.arange(len(self.totals))
        firsts = np.append([0], self.count(rows, pool).cumsum())
        _require_entries(firsts[-1])
        index_type = np.int32 if firsts[-1] < 2**31 else np.int64
        mates, shares = np.empty(firsts[-1], index_type), np.empty(firsts[-1])
        pool.map(
            lambda some: leaf_mates.write_shares(self, some, firsts, mates, shares),
            self._share_out(rows, pool),
        )
        shape = len(rows), self.members.shape[1]
        return csr_matrix((shares, mates, firsts.astype(index_type)), shape)

    def _share_out(self, rows: np.ndarray, pool: Pool) -> list[np.ndarray]:
        seconds = np.cumsum(self.totals[rows] + len(self.sizes)) * _SECONDS_PER_MEETING
        tasks = seconds // min(TASK_SECONDS, seconds[-1] / (4 * pool.n_threads))
        return np.split(rows, np.flatnonzero(np.diff(tasks)) + 1)


def _group(leaves: np.ndarray, mates: np.ndarray, n_kept: int, pool: Pool) -> _Meetings:
    """Both arrays of leaves are overwritten, and may be one."""
    same_rows = leaves is mates
    members = np.empty_like(mates) if same_rows else mates
    sizes = np.empty_like(leaves)

    def group(t: int) -> None:
        own = leaves[t].astype(np.intp)
        starts, members[t] = leaf_mates.group_by_leaf(mates[t], max(own.max(), mates[t].max()) + 1)
        leaves[t], sizes[t] = starts[own], np.diff(starts)[own]

    pool.map(group, range(len(leaves)))
    return _Meetings(members, leaves, sizes, sizes.sum(axis=0, dtype=np.int64), n_kept, same_rows)


def _check_size(meetings: _Meetings, pool: Pool) -> None:
    """Refuse without counting every row: by bounds or, between them, by a sample of the rows."""
    if (
        np.minimum(meetings.totals, meetings.n_kept).sum() * _BYTES_PER_ENTRY
        <= _memory.usable_bytes()
    ):
        return
    _require_entries(np.minimum(meetings.sizes.max(axis=0), meetings.n_kept).sum(dtype=np.int64))
    n_rows = len(meetings.totals)
    rows = np.random.default_rng(0).integers(n_rows, size=_SAMPLED_ROWS)
    _require_entries(int(meetings.count(rows, pool).mean() * n_rows))


def _require_entries(n_entries: int) -> None:
    _memory.require_memory(
        n_entries * (_BYTES_PER_ENTRY if n_entries < 2**31 else _BYTES_PER_ENTRY + 4),
        f"Proximities with {n_entries:,} entries or more",
        "Keep each row's nearest with a small n_neighbors, or pass X in parts with the whole as Y.",
    )
