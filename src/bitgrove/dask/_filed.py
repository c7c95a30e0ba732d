"""A dense table in a file, for a share that would crowd its worker's memory.

Split search reads only ranks. Values are read once to rank them, and then two for each threshold.
"""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryFile
from threading import Lock
from typing import BinaryIO, NamedTuple

import numpy as np

from bitgrove._input import Schema, Table
from bitgrove._threads import blocks
from bitgrove.dask._shares import Rows
from bitgrove.tree._nodes import Kind, Nodes
from bitgrove.tree._nominal import midpoints

# Mapped pages count as the worker's memory, so no more than this is mapped or copied at once.
_VALUES_AT_ONCE = 2**20


@contextmanager
def open_scratch(directory: str) -> Iterator[BinaryIO]:
    """A file for this user alone, which the system removes even if the process is killed."""
    try:
        with TemporaryFile(dir=directory) as file:
            yield file
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise OSError(
            error.errno,
            f"A worker has no space in {directory} for the rows that it grows trees on. Start it "
            "with a local directory on a larger disk, or raise n_shares.",
        ) from error


class _Slab(NamedTuple):
    """A run of rows, stored by column."""

    start: int
    stop: int
    dtype: np.dtype
    offset: int


class FiledTable:
    """The values of a table whose rows are added piece by piece."""

    def __init__(self, file: BinaryIO, schema: Schema) -> None:
        self._file, self._schema = file, schema
        self._slabs: list[_Slab] = []
        self._n_rows = 0
        self._mapping = Lock()

    def add(self, piece: Rows) -> Rows:
        """Write the piece's columns, and give the rest of it."""
        table = piece.table
        size = max(_VALUES_AT_ONCE // self._schema.n_columns, 1)
        for span in blocks(table.n_rows, size):
            part = table.take(slice(*span))
            values = np.ascontiguousarray(part.columns if part.matrix is None else part.matrix.T)
            start, self._n_rows = self._n_rows, self._n_rows + part.n_rows
            self._slabs.append(_Slab(start, self._n_rows, values.dtype, self._file.tell()))
            self._file.write(values.data)
        self._file.flush()
        return replace(piece, table=Table(table.schema, table.n_rows, None, [], table.ticks))

    def _map(self, slab: _Slab) -> np.ndarray:
        shape = self._schema.n_columns, slab.stop - slab.start
        return np.memmap(self._file, slab.dtype, "r", slab.offset, shape)

    def read_blocks(self, rest: Table, n_threads: int) -> Iterator[Table]:
        """The table, a few columns at a time. ``rest`` has the ticks."""
        dtype = np.result_type(*{slab.dtype for slab in self._slabs})
        size = max(_VALUES_AT_ONCE // self._n_rows, n_threads)
        for first, last in blocks(self._schema.n_columns, size):
            values = np.empty((last - first, self._n_rows), dtype)
            for slab in self._slabs:
                values[:, slab.start : slab.stop] = self._map(slab)[first:last]
            types = {j - first: t for j, t in self._schema.types.items() if first <= j < last}
            ticks = {j - first: t for j, t in rest.ticks.items() if first <= j < last}
            yield Table(Schema(last - first, None, types), self._n_rows, None, [*values], ticks)

    def set_thresholds(self, tree: Nodes) -> None:
        """Replace the two rows that each split holds. Wide columns are left for `settle_cuts`."""
        is_open = (tree.kinds == Kind.THRESHOLD) & (tree.thresholds != np.inf)
        nodes = np.flatnonzero(is_open)
        columns = tree.columns[nodes]
        plain = ~np.isin(columns, list(self._schema.wide))
        nodes, columns = nodes[plain], columns[plain]
        below, above = (self._look_up(rows, columns) for rows in tree.pairs[nodes].T)
        tree.thresholds[nodes] = midpoints(below, above)

    def _look_up(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        values, order = np.empty(len(rows)), np.argsort(rows)
        runs = np.split(order, rows[order].searchsorted([slab.stop for slab in self._slabs[:-1]]))
        with self._mapping:
            for slab, run in zip(self._slabs, runs, strict=True):
                if len(run):
                    values[run] = self._map(slab)[columns[run], rows[run] - slab.start]
        return values
