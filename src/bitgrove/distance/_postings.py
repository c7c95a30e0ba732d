"""Sparse rows, and targets that measure them through inverted indexes."""

from dataclasses import dataclass, replace
from threading import Lock, local
from typing import Any, NamedTuple, Self

import numpy as np

from bitgrove._checks import require_array, require_sorted_runs, require_within
from bitgrove._core.mixed import FORMULAS
from bitgrove._core.mixed import postings as kernel
from bitgrove._limits import MAX_COLUMNS
from bitgrove._threads import blocks, checkpoint
from bitgrove.distance._metric import Items

# The targets in one index. Longer postings cost fewer look-ups, where blocks are wide enough.
_NARROW_CHUNK = 1024
_WIDE_CHUNK = 4096
# Up to this many items are indexed themselves, rather than many more targets.
_FEW_ITEMS = 16
# So are rows that have this share of the columns, whose postings are added in vectors.
_DENSE_SHARE = 0.25
_BAND = 64
# Rows may all be so close that each pair is merged. Ctrl-C is seen after this many values of that.
_MERGED_VALUES = 1e8


@dataclass(frozen=True, eq=False)
class SparseRows(Items):
    """The arrays of a CSR matrix with ascending columns. They may be the caller's.

    `sizes` has each row's sum of squares, or of magnitudes for the Manhattan distance. The rows
    are `exact` if they hold only integers so small that no sum of their products is rounded.
    """

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    exact: bool = False

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, rows: np.ndarray) -> Self:
        firsts = self.starts[:-1].take(rows)
        lengths = self.starts[1:].take(rows) - firsts
        starts = np.append([0], lengths.cumsum())
        entries = np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(lengths)
        values, columns = self.values.take(entries), self.columns.take(entries)
        return type(self)(values, columns, starts, self.sizes.take(rows), self.exact)

    @property
    def mean_length(self) -> float:
        return len(self.values) / max(len(self), 1)

    def check(self) -> None:
        (n_rows,) = require_array(self.sizes, "the rows' sizes", np.float64, None)
        (n_values,) = require_array(self.values, "the rows' values", np.float64, None)
        require_array(self.columns, "the values' columns", np.int32, n_values)
        require_array(self.starts, "the rows' starts", np.int64, n_rows + 1)
        require_sorted_runs(self.columns, self.starts, "a row's columns")

    def check_width(self, n_columns: int) -> None:
        require_within(n_columns, "the number of columns", 0, MAX_COLUMNS)
        require_within(self.columns, "a value's column", 0, n_columns - 1)


class Measure(NamedTuple):
    """A name in `FORMULAS`, on rows of `n_columns`. Hamming's fraction is of `n_places`."""

    formula: str
    n_columns: int
    n_places: int = 1

    def read(self, matrix: Any, argument: str) -> SparseRows:
        """The rows of a canonical CSR matrix, or of a C-contiguous array of floats."""
        if isinstance(matrix, np.ndarray):
            values, columns, starts = kernel.compress(matrix)
        else:
            values = np.ascontiguousarray(matrix.data, np.float64)
            columns = np.ascontiguousarray(matrix.indices, np.int32)
            starts = np.ascontiguousarray(matrix.indptr, np.int64)
        rows = SparseRows(values, columns, starts, np.zeros(matrix.shape[0]))
        exact = kernel.find_sizes(FORMULAS[self.formula], rows, rows.sizes)
        if self.formula in ("cosine", "cosine_similarity"):
            return replace(rows, values=kernel.normalize(rows, rows.sizes))
        return replace(rows, exact=exact)

    def paired(self, a: SparseRows, b: SparseRows) -> np.ndarray:
        out = np.empty(len(a))
        kernel.paired(FORMULAS[self.formula], self.n_places, a, b, out)
        return out

    def seconds_per_pair(self, a: SparseRows, b: SparseRows) -> float:
        """As if the columns were used evenly, which is the least that they can have in common."""
        n_shared = a.mean_length * b.mean_length / max(self.n_columns, 1)
        n_look_ups = a.mean_length / min(max(len(b), 1), _NARROW_CHUNK)
        n_posted = b.mean_length / max(len(a), 1)
        if b.mean_length >= _DENSE_SHARE * self.n_columns:  # Their postings go in vectors.
            return 8e-10 + 1e-10 * n_shared + 2e-9 * n_look_ups + 1e-9 * n_posted
        return 8e-10 + 4e-10 * n_shared + 5e-9 * (n_look_ups + n_posted)


class SparseTargets:
    """Each chunk is indexed when it is first needed."""

    def __init__(self, measure: Measure, targets: SparseRows) -> None:
        self.measure = measure
        self.targets = targets
        self._indexes: dict[tuple[int, int], Any] = {}
        self._band = local()
        self._lock = Lock()

    def __len__(self) -> int:
        return len(self.targets)

    def fill(
        self, items: SparseRows, start: int, stop: int, out: np.ndarray, first_target: int = 0
    ) -> None:
        exact = items.exact and self.targets.exact
        settings = FORMULAS[self.measure.formula], self.measure.n_places, exact
        first, last = first_target, first_target + out.shape[1]
        if self._prefers_items(items):
            for top, bottom in blocks(stop - start, _BAND):
                index = self._index_band(items, start + top, start + bottom)
                n_merged = (bottom - top) * (items.mean_length + self.targets.mean_length)
                for left, right in blocks(last - first, int(_MERGED_VALUES / (n_merged + 1)) + 1):
                    checkpoint()
                    block = out[top:bottom, left:right].T
                    index.fill(*settings, self.targets, first + left, first + right, block, 0)
            return
        size = _WIDE_CHUNK if out.shape[1] >= _WIDE_CHUNK else _NARROW_CHUNK
        n_merged = min(size, len(self)) * (items.mean_length + self.targets.mean_length)
        height = int(_MERGED_VALUES / (n_merged + 1)) + 1
        while first < last:
            offset = first % size
            end = min(first - offset + size, last)
            block = out[:, first - first_target : end - first_target]
            index = self._index(first - offset, size)
            for top, bottom in blocks(stop - start, height):
                checkpoint()
                index.fill(*settings, items, start + top, start + bottom, block[top:bottom], offset)
            first = end

    def _index(self, first: int, size: int) -> Any:
        chunk = first, min(first + size, len(self))
        if chunk not in self._indexes:
            with self._lock:
                if chunk not in self._indexes:
                    index = kernel.Index(self.targets, *chunk, self.measure.n_columns)
                    self._indexes[chunk] = index
        return self._indexes[chunk]

    def _prefers_items(self, items: SparseRows) -> bool:
        """Whether to index the items instead: if they are very few, or only they are dense."""
        if len(items) <= min(_FEW_ITEMS, len(self) // _FEW_ITEMS):
            return True
        are_dense = (
            self.targets.mean_length < _DENSE_SHARE * self.measure.n_columns <= items.mean_length
        )
        return are_dense and len(self) >= _NARROW_CHUNK

    def _index_band(self, items: SparseRows, start: int, stop: int) -> Any:
        """Each thread keeps its last one, since it goes on to further targets."""
        if getattr(self._band, "key", None) != (items, start, stop):
            self._band.index = kernel.Index(items, start, stop, self.measure.n_columns)
            self._band.key = items, start, stop
        return self._band.index
