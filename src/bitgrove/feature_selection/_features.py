"""The columns of a table, each as labels or as continuous values."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bitgrove._input.categories import learn_categories
from bitgrove._input.columns import Coded, Column, ColumnError, Exact, has_large_integers, to_floats
from bitgrove._input.objects import parse
from bitgrove._input.selection import select_categorical
from bitgrove._input.sources import Source, open_table
from bitgrove._input.text import check_text
from bitgrove.info._labels import require_countable
from bitgrove.info._wording import rewording


class Features:
    """A table whose columns are `discrete` or not. It is held as `sparse` (CSC) or as `columns`."""

    @rewording("categorical_features", "discrete_features")
    def __init__(self, X: Any, discrete_features: Any) -> None:
        source = open_table(X)
        require_countable(source.n_rows, "X")
        self.n_rows = source.n_rows
        self.names = source.names or range(source.n_columns)
        dense = source.matrix is None or isinstance(source.matrix, np.ndarray)
        self.sparse = None if dense else source.matrix.tocsc()
        self.discrete = _select(discrete_features, source, by_default=not dense)
        if not dense and not self.discrete.all():
            raise ValueError(
                "Sparse matrix `X` can't have continuous features. Pass X.toarray(), or "
                "discrete_features=True."
            )
        self.columns = [self._read(source, j) for j in range(source.n_columns if dense else 0)]

    def _read(self, source: Source, j: int) -> Column:
        with self._blaming(j):
            column = parse(source.column(j))
            if isinstance(column, Coded) and not self.discrete[j]:
                if not column.categorical:
                    learned, codes = learn_categories(column)
                    check_text(learned.categories.tolist(), codes, in_frame=bool(source.library))
                self.discrete[j] = True
        return column

    @contextmanager
    def _blaming(self, j: int) -> Iterator[None]:
        try:
            yield
        except ColumnError as error:
            raise error.about(f"Column {self.names[j]!r}") from None

    def stored(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows and values that a sparse column stores."""
        assert self.sparse is not None
        part = slice(*self.sparse.indptr[j : j + 2])
        return self.sparse.indices[part], self.sparse.data[part]

    def column(self, j: int) -> Column:
        if self.sparse is None:
            return self.columns[j]
        rows, values = self.stored(j)
        column = np.zeros(self.n_rows, values.dtype)
        column[rows] = values
        return column

    def floats(self, j: int) -> np.ndarray:
        """A continuous column up to a shift, with NaN for missing."""
        column = self.columns[j]
        assert not isinstance(column, Coded)
        if isinstance(column, np.ndarray) and has_large_integers(column):
            column = Exact("integer", column, np.zeros(len(column), bool))
        with self._blaming(j):
            values = _shift(column) if isinstance(column, Exact) else column.astype(np.float64)
            if (infinite := np.isinf(values)).any():
                raise ColumnError(
                    f"contains infinity in row {infinite.argmax()}, which is at no distance from "
                    "other values. Clip it, or make it missing."
                )
        return values


def _shift(column: Exact) -> np.ndarray:
    """Count from the lowest value before rounding, so that close large integers stay apart."""
    values = column.values
    if has_large_integers(values):
        values = values - values[~column.missing].min(keepdims=True)
        if values.dtype == np.int64:
            values = values.view(np.uint64)  # Undoes any wrapping around.
    return to_floats(column._replace(values=values)).astype(np.float64, copy=False)


def _select(selection: Any, source: Source, by_default: bool) -> np.ndarray:
    if isinstance(selection, (bool, np.bool_)):
        return np.full(source.n_columns, selection)
    if isinstance(selection, str) and selection == "auto":
        return np.full(source.n_columns, by_default)
    if isinstance(selection, (str, bytes)) or not np.iterable(selection):
        raise ValueError(
            "discrete_features must be 'auto', True, False, a list of names or positions, or a "
            f"boolean mask, not {selection!r}."
        )
    mask = np.zeros(source.n_columns, bool)
    mask[list(select_categorical(selection, source))] = True
    return mask
