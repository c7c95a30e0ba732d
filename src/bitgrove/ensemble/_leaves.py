"""The leaves that the rows of a table reach, found a block of rows at a time."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from scipy.sparse import issparse

from bitgrove._input import Table
from bitgrove._threads import blocks
from bitgrove.tree._model import TreeModel

_LEAVES_PER_BLOCK = 2**21


def leaf_blocks(model: TreeModel, table: Table) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each block's first row and its leaves, as [row, tree]."""
    n_trees = len(model._trees)
    if issparse(table.matrix):
        table = Table(table.schema, table.n_rows, table.matrix.tocsr())
    for start, stop in blocks(table.n_rows, _LEAVES_PER_BLOCK // n_trees + 1):
        leaves = np.empty((stop - start, n_trees), np.int64)
        model._walk(table.take(slice(start, stop)), leaves=leaves)
        yield start, leaves


def leaves_by_tree(
    model: TreeModel,
    table: Table,
    trees: Iterable[int] | None = None,
    wanted: np.ndarray | None = None,
) -> np.ndarray:
    """The leaves as [tree, row], for all trees or for some.

    ``wanted`` has a line of `pack_rows` for each tree. The other rows are left unset.
    """
    grove = model._trees if trees is None else model._trees.take(trees)
    lines = np.empty((len(grove), table.n_rows), np.int32)
    if len(grove):
        walk = partial(grove.walker.walk, lines=lines, wanted=wanted)
        model._in_blocks(table, walk, n_trees=len(grove))
    return lines


def pack_rows(chosen: np.ndarray) -> np.ndarray:
    return np.packbits(chosen, bitorder="little")


def unpack_rows(bits: np.ndarray, n_rows: int) -> np.ndarray:
    return np.unpackbits(bits, count=n_rows, bitorder="little").view(bool)
