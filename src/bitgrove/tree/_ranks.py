"""The training table as ranks, which every tree of a fit shares."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from bitgrove._core.tree import encoder
from bitgrove._input import Table
from bitgrove._limits import TREE_TABLE, require_shape
from bitgrove._memory import require_memory
from bitgrove._threads import Pool, blocks
from bitgrove.tree._wide import training_source

_SEARCH_BYTES_PER_COLUMN = 44
_VALUES_PER_TASK = 2**22


@dataclass(frozen=True)
class RankedTable:
    n_rows: int
    # A `RankedColumn` struct for each column. They point into `kept`, which ends with the ranks.
    described: np.ndarray
    is_wide: np.ndarray
    # The rows in the order that trees take them, or None for the user's order.
    order: np.ndarray | None
    # Whether the ranks are stored in that order too.
    reordered: bool
    kept: list[Any]


def rank_table(
    table: Table, order: np.ndarray | None, pool: Pool, keep_values: bool
) -> RankedTable:
    """Rank every column. Random cuts need ``keep_values``: the value of each rank."""
    n_rows, n_columns = table.n_rows, table.schema.n_columns
    require_shape((n_rows, n_columns), "X", TREE_TABLE)
    n_bytes = n_columns * (encoder.COLUMN_BYTES + _SEARCH_BYTES_PER_COLUMN)
    require_memory(n_bytes, f"Searching {n_columns:,} columns", "Drop those that no row uses.")
    source = training_source(table)
    described = np.zeros(n_columns * encoder.COLUMN_BYTES, np.uint8)
    is_wide = np.zeros(n_columns, np.uint8)
    is_wide[list(table.ticks)] = True
    if issparse(source):
        source = source.tocsc()
        rows = source.indices.astype(np.int32, copy=False)
        starts = source.indptr.astype(np.int64, copy=False)
        packed = pool.map(
            lambda span: encoder.rank_sparse(
                described, source.data, rows, starts, *span, keep_values
            ),
            _column_blocks(n_columns, source.nnz, pool),
        )
        return RankedTable(n_rows, described, is_wide, order, False, [source, rows, packed])
    n_levels = count_levels(table)
    packed = pool.map(
        lambda span: encoder.rank_dense(
            described, source, n_levels, order, *span, keep_values, pool.checkpoint
        ),
        _column_blocks(n_columns, n_rows * n_columns, pool),
    )
    return RankedTable(n_rows, described, is_wide, order, order is not None, [source, packed])


def rank_in_blocks(parts: Iterable[Table], order: np.ndarray | None, pool: Pool) -> RankedTable:
    """Rank a dense table that comes a few columns at a time, and keep none of its values.

    Every column then counts as wide, so a split holds two rows in place of its threshold.
    """
    described, packed = [], []
    for part in parts:
        ranked = rank_table(part, order, pool, keep_values=False)
        described.append(ranked.described)
        packed.append(ranked.kept.pop())
        ranked.kept.clear()
    joined = np.concatenate(described)
    is_wide = np.ones(len(joined) // encoder.COLUMN_BYTES, np.uint8)
    return replace(ranked, described=joined, is_wide=is_wide, kept=packed)


def count_levels(table: Table) -> np.ndarray:
    """The number of levels in each unordered categorical column, and 0 for the others."""
    n_levels = np.zeros(table.schema.n_columns, np.int32)
    for j, column_type in table.schema.types.items():
        if column_type.kind == "category":
            n_levels[j] = len(column_type.categories)
    return n_levels


def _column_blocks(n_columns: int, n_values: int, pool: Pool) -> list[tuple[int, int]]:
    n_tasks = max(pool.n_threads, n_values // _VALUES_PER_TASK)
    return blocks(n_columns, -(-n_columns // n_tasks))
