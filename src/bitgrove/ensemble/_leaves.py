"""The leaves that the rows of a table reach, found a block of rows at a time."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import issparse

from bitgrove._input import Table
from bitgrove._threads import blocks
from bitgrove.tree._model import TreeModel

_LEAVES_PER_BLOCK = 2**21
_ROWS_PER_COPY = 512  # so that transposing stays in cache


def leaf_blocks(
    model: TreeModel, table: Table, wanted: np.ndarray | None = None
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each block's first row and its leaves, as [row, tree].

    ``wanted`` has a line of `pack_rows` for each tree. The other rows are left unset.
    """
    n_trees = len(model._trees)
    if issparse(table.matrix):
        table = Table(table.schema, table.n_rows, table.matrix.tocsr())
    for start, stop in blocks(table.n_rows, 8 * (_LEAVES_PER_BLOCK // (8 * n_trees) + 1)):
        leaves = np.empty((stop - start, n_trees), np.int64)
        bits = None if wanted is None else wanted[:, start // 8 : -(-stop // 8)].copy()
        model._walk(table.take(slice(start, stop)), leaves=leaves, wanted=bits)
        yield start, leaves


def leaves_by_tree(
    model: TreeModel,
    table: Table,
    wanted: np.ndarray | None = None,
    trees: list[int] | slice = slice(None),
) -> np.ndarray:
    """The leaves as [tree, row], for all trees or for some."""
    lines = np.empty((np.arange(len(model._trees))[trees].size, table.n_rows), np.int32)
    for first, leaves in leaf_blocks(model, table, wanted):
        for start, stop in blocks(len(leaves), _ROWS_PER_COPY):
            lines[:, first + start : first + stop] = leaves[start:stop, trees].T
    return lines


def pack_rows(chosen: np.ndarray) -> np.ndarray:
    return np.packbits(chosen, bitorder="little")


def unpack_rows(bits: np.ndarray, n_rows: int) -> np.ndarray:
    return np.unpackbits(bits, count=n_rows, bitorder="little").view(bool)
