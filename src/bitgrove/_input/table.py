"""The table: input that has been read, in the forms that kernels take."""

from typing import Any, NamedTuple

import numpy as np

from bitgrove._input.columns import (
    ColumnError,
    has_large_integers,
    require_float_exact,
    rounds_harmlessly,
)
from bitgrove._input.schema import CATEGORY_KINDS, TIME_KINDS, Schema

_OR_GOWER = (
    " Or use metric='gower', which measures categories, times and gaps as they are, with an "
    "estimator that takes a metric, such as KMedoids."
)


class Ticks(NamedTuple):
    """Exact integers (int64, or Python ints where that is too narrow), and which are missing."""

    values: np.ndarray
    missing: np.ndarray


class Table:
    """A table that has been read. Its arrays may be the caller's, so never write to them.

    Attributes
    ----------
    matrix : ndarray, CSR, CSC or None
        The whole table, when it came as one block of plain numbers or booleans. One row to
        predict on may come this way too, with the codes of its categories.
    ticks : dict
        The exact values of "integer", "datetime" and "timedelta" columns.
    library : str or None
        The data frame library it came in, for `make_table`.
    """

    __slots__ = ("_columns", "library", "matrix", "n_rows", "schema", "ticks")

    def __init__(
        self,
        schema: Schema,
        n_rows: int,
        matrix: Any = None,
        columns: list[np.ndarray] | None = None,
        ticks: dict[int, Ticks] | None = None,
        library: str | None = None,
    ) -> None:
        self.schema = schema
        self.n_rows = n_rows
        self.matrix = matrix
        self._columns = columns
        self.ticks = ticks or {}
        self.library = library

    @property
    def columns(self) -> list[np.ndarray]:
        """The columns of a dense table. NaN is missing, and categories are codes."""
        if self._columns is None:
            if not isinstance(self.matrix, np.ndarray):
                raise TypeError("A sparse table has no dense columns.")
            self._columns = list(self.matrix.T)
        return self._columns

    def take(self, rows: slice | np.ndarray) -> "Table":
        """Some of the rows: a run of them, or those with the given numbers."""
        n_rows = len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)
        if isinstance(rows, slice) and n_rows == self.n_rows:
            return self
        ticks = {j: Ticks(t.values[rows], t.missing[rows]) for j, t in self.ticks.items()}
        if self.matrix is not None:
            return Table(self.schema, n_rows, self.matrix[rows], None, ticks, self.library)
        columns = [column[rows] for column in self.columns]
        return Table(self.schema, n_rows, None, columns, ticks, self.library)

    def to_numeric(
        self, owner: str, finite: bool = True, exact: bool = True, any_order: bool = False
    ) -> Any:
        """Numbers, as a C-contiguous array or CSR: float32 if they were, else float64.

        With ``any_order``, a table that is stored by columns stays so.
        """
        self._require_numbers(owner)
        if exact:
            self.require_float_exact(owner)
        if self.matrix is None:
            numbers = self._stack_columns(any_order)
        elif isinstance(self.matrix, np.ndarray):
            dtype = np.float32 if self.matrix.dtype == np.float32 else np.float64
            by_columns = any_order and self.matrix.flags.f_contiguous
            numbers = np.asarray(self.matrix, dtype, order="F" if by_columns else "C")
        else:
            numbers = self.matrix.tocsr()
        if finite:
            self.require_finite(numbers, owner)
        return numbers

    def to_averaged(self, owner: str, finite: bool = True) -> Any:
        """`to_numeric`, for fitting centres. They are floats, so a slight rounding is no loss."""
        self._require_numbers(owner)
        self.require_float_exact(owner, unless_harmless=True)
        return self.to_numeric(owner, finite, exact=False)

    def require_float_exact(self, owner: str, unless_harmless: bool = False) -> None:
        """Refuse integers that float64 would round."""
        matrix = self.matrix
        if matrix is None or (isinstance(matrix, np.ndarray) and has_large_integers(matrix)):
            for j, column in enumerate(self.columns):
                values = self.ticks[j].values if j in self.ticks else column
                if unless_harmless and has_large_integers(values) and rounds_harmlessly(values):
                    continue
                try:
                    require_float_exact(values, owner)
                except ColumnError as error:
                    raise error.about(f"Column {self.schema.label(j)!r}") from None

    def _stack_columns(self, by_columns: bool) -> np.ndarray:
        single = all(column.dtype == np.float32 for column in self.columns)
        dtype = np.float32 if single else np.float64
        if by_columns:
            return np.array(self.columns, dtype).T
        numbers = np.empty((self.n_rows, len(self.columns)), dtype)
        # In blocks of rows, so that the strided writes stay in cache.
        for start in range(0, self.n_rows, 4096):
            rows = slice(start, start + 4096)
            numbers[rows] = np.array([column[rows] for column in self.columns], dtype).T
        return numbers

    def _require_numbers(self, owner: str) -> None:
        for j, column in self.schema.types.items():
            if column.kind in CATEGORY_KINDS:
                found = "only missing values (NaN)"
                if len(column.categories):
                    found = f"categories such as {column.categories[0]!r}"
                way_out = "Convert it to numbers, one-hot encode it or drop it"
            elif column.kind in TIME_KINDS:
                found = f"{column.kind}s"
                way_out = "Convert it to numbers in a unit that suits the others, such as days"
            else:
                continue
            raise ValueError(
                f"Column {self.schema.label(j)!r} holds {found}, but {owner} needs numbers. "
                f"{way_out}.{_OR_GOWER}"
            )

    def require_finite(self, numbers: Any, owner: str) -> None:
        """Name the first NaN or infinity in what `to_numeric` gave."""
        dense = isinstance(numbers, np.ndarray)
        if find_non_finite(numbers.ravel("K") if dense else numbers.data) is None:
            return
        values = numbers.reshape(-1) if dense else numbers.data
        position = int(np.isfinite(values).argmin())
        if dense:
            row, j = divmod(position, self.schema.n_columns)
        else:
            row, j = numbers.indptr.searchsorted(position, "right") - 1, numbers.indices[position]
        is_gap = np.isnan(values[position])
        found = "a missing value (NaN)" if is_gap else "infinity"
        raise ValueError(
            f"Column {self.schema.label(j)!r} holds {found} in row {row}, but {owner} needs finite "
            "numbers. Fill in such values (see sklearn.impute), or drop their rows."
            + (_OR_GOWER if is_gap and dense else "")
        )


def find_non_finite(values: np.ndarray) -> int | None:
    """The position of the first NaN or infinity in a 1-D array."""
    block = 1 << 18  # The mask stays in cache, and memory does not grow with the table.
    for start in range(0, len(values), block):
        finite = np.isfinite(values[start : start + block])
        if not finite.all():
            return start + int(finite.argmin())
    return None
