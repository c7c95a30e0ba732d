"""Sources: any table, split into named columns that are still in their library's form."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from bitgrove._input.arrays import read_array, read_numbers
from bitgrove._input.columns import LARGEST_PLAIN_INTEGER, RawColumn
from bitgrove._input.frames import is_instance, read_arrow, read_pandas, read_polars
from bitgrove._input.sparse import read_sparse
from bitgrove._limits import ANY_TABLE, Shape, require_shape
from bitgrove._memory import require_memory

_LIBRARIES: dict[Any, str] = {read_pandas: "pandas", read_polars: "polars", read_arrow: "pyarrow"}


class Source(NamedTuple):
    """A table as one `matrix` of numbers, or else as `columns` that `read` understands."""

    n_rows: int
    n_columns: int
    names: list[str] | None = None
    matrix: Any = None
    columns: Sequence[Any] = ()
    read: Callable[[Any], RawColumn] = read_array
    library: str | None = None

    def column(self, j: int) -> RawColumn:
        return self.read(self.columns[j]) if self.matrix is None else self.matrix[:, j]

    def subject(self, j: int, argument: str) -> str:
        """How a message calls a column of an argument other than X."""
        if self.n_columns > 1:
            return f"Column {self.names[j] if self.names else j!r} of {argument}"
        return f"{argument} (column {self.names[0]!r})" if self.names else argument


def open_table(X: Any, argument: str = "X", largest: Shape = ANY_TABLE) -> Source:
    """Split a table into columns, and check its shape."""
    if isinstance(X, np.ndarray) or issparse(X):  # Opening these may copy them.
        check_size(X, argument, largest)
    source = _open(X, argument)
    shape = (source.n_rows, source.n_columns)
    require_shape(shape, argument, largest)
    if 0 in shape:
        what = "feature(s)" if source.n_rows else "sample(s)"
        raise ValueError(
            f"{argument} is empty: it has 0 {what} (shape={shape}) while a minimum of 1 is "
            "required."
        )
    return source


def check_size(X: Any, argument: str, largest: Shape = ANY_TABLE) -> None:
    """Refuse an array or sparse matrix that is too large, without reading a value."""
    require_shape(X.shape, argument, largest)
    # A broadcast array takes no memory until it is copied.
    if isinstance(X, np.ndarray) and X.size > 2**24 and 0 in X.squeeze().strides:
        require_memory(8 * X.size, f"A copy of the broadcast array {argument}", "Pass fewer rows.")


def open_vector(values: Any, argument: str = "The sequence") -> Source | None:
    """A 1-D sequence as a table of one column, or None if it is not such a sequence."""
    read: Callable[[Any], RawColumn]
    name = getattr(values, "name", None)
    if is_instance(values, "pandas", "Series", "Index"):
        plain = isinstance(values.dtype, np.dtype)
        values, read = values.to_numpy() if plain else values.array, read_pandas
    elif is_instance(values, "pandas", "Categorical") or hasattr(values, "__arrow_array__"):
        read = read_pandas
    elif is_instance(values, "polars", "Series"):
        read = read_polars
    elif is_instance(values, "pyarrow", "Array", "ChunkedArray"):
        read = read_arrow
    elif isinstance(values, (list, tuple, range)):
        if values and (isinstance(values[0], (list, tuple, Mapping)) or np.ndim(values[0])):
            return None
        read = list
    elif hasattr(values, "__array__") and not hasattr(values, "columns"):
        values, read = np.asanyarray(values), read_array
        if values.ndim != 1 or values.dtype.names:
            return None
        check_size(values, argument)
    else:
        return None
    require_shape((len(values),), argument)
    names = [name] if isinstance(name, str) and name else None
    return Source(len(values), 1, names, None, [values], read, _LIBRARIES.get(read))


def _open(X: Any, argument: str) -> Source:
    if isinstance(X, np.ndarray):
        return _open_array(X, argument)
    if is_instance(X, "pandas", "DataFrame"):
        return _open_pandas(X)
    if is_instance(X, "polars", "DataFrame"):
        return Source(X.height, X.width, X.columns, None, X.get_columns(), read_polars, "polars")
    if is_instance(X, "pyarrow", "Table", "RecordBatch"):
        names = X.schema.names
        return Source(X.num_rows, len(names), names, None, X.columns, read_arrow, "pyarrow")
    if issparse(X):
        _require_two_dimensions(X.shape, argument)
        return Source(X.shape[0], X.shape[1], matrix=read_sparse(X))
    if isinstance(X, (list, tuple)):
        return _open_rows(X, argument)
    if isinstance(X, Mapping):
        return _open_mapping(X, argument)
    return _open_other(X, argument)


def _open_other(X: Any, argument: str) -> Source:
    import narwhals as nw  # Only here, so that importing bitgrove does not wait for it.

    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        native = frame.to_native()
        return _open(frame.to_arrow() if native is X else native, argument)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{argument} is a lazy frame. Collect it into a data frame first.")
    array = np.asarray(X)
    if not array.ndim:
        raise TypeError(
            f"{argument} must be a table (an array, a data frame, a sparse matrix, or a list of "
            f"rows or of dicts), not the {type(X).__name__} {X!r:.60}."
        )
    return _open_array(array, argument)


def _require_two_dimensions(shape: tuple[int, ...], argument: str) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"{argument} must have rows and columns, but it is {len(shape)}-D with shape {shape}. "
            "Reshape your data: reshape(-1, 1) or frame[[name]] makes one column, and "
            "reshape(1, -1) or frame.iloc[[i]] makes one row."
        )


def _open_array(X: np.ndarray, argument: str) -> Source:
    if X.dtype.names and X.ndim == 1:
        return _open_mapping({name: X[name] for name in X.dtype.names}, argument)
    _require_two_dimensions(X.shape, argument)
    n_rows, n_columns = X.shape
    if np.ma.is_masked(X):
        X = np.ma.MaskedArray(np.asarray(X), np.ma.getmask(X))
    else:
        X = np.asarray(X)
        if X.dtype.kind in "biuf":
            return Source(n_rows, n_columns, matrix=read_numbers(X))
    return Source(n_rows, n_columns, columns=X.T)  # type: ignore[arg-type]


def _open_pandas(X: Any) -> Source:
    n_rows, n_columns = X.shape
    names = _read_names(np.asarray(X.columns).tolist())
    # pandas has no public way to ask whether to_numpy copies, nor to reach a column without
    # building a Series, which costs more than reading it.
    if X._can_fast_transpose:
        matrix = X.to_numpy()
        if matrix.dtype.kind in "biuf":
            return Source(n_rows, n_columns, names, read_numbers(matrix), library="pandas")
    columns = list(X._iter_column_arrays())
    return Source(n_rows, n_columns, names, None, columns, read_pandas, "pandas")


def _read_names(labels: list[Any]) -> list[str] | None:
    """Labels as names. Integers alone are positions, as they are to scikit-learn."""
    types = set(map(type, labels))
    if types == {str}:
        return labels
    return None if types <= {int} else list(map(str, labels))


def _open_mapping(X: Mapping[Any, Any], argument: str) -> Source:
    vectors: list[Source] = []
    for name, values in X.items():
        vector = open_vector(values, f"Column {name!r}")
        if vector is None:
            raise ValueError(
                f"Column {name!r} of {argument} must be a 1-D sequence, not {values!r:.60}. To "
                "pass one row as a dict, put it in a list."
            )
        if vectors and vector.n_rows != vectors[0].n_rows:
            raise ValueError(
                f"Column {name!r} of {argument} has {vector.n_rows} rows, but the first column has "
                f"{vectors[0].n_rows}. Give every column the same length."
            )
        vectors.append(vector)
    n_rows = vectors[0].n_rows if vectors else 0
    return Source(n_rows, len(X), _read_names(list(X)), None, vectors, lambda one: one.column(0))


def _open_rows(rows: Sequence[Any], argument: str) -> Source:
    if not rows:
        return Source(0, 0)
    if all(issubclass(cls, Mapping) for cls in set(map(type, rows))):
        keys = list(dict.fromkeys(chain.from_iterable(rows)))
        columns = [[row.get(key) for row in rows] for key in keys]
        return Source(len(rows), len(keys), list(map(str, keys)), None, columns, list)
    _require_equal_rows(rows, argument)
    types = set(map(type, rows[0]))
    numeric = all(issubclass(cls, (int, float, np.number)) and cls is not bool for cls in types)
    if numeric and not isinstance(rows[0], np.ma.MaskedArray):
        matrix = np.asarray(rows)
        # Large integers are rounded when NumPy finds floats beside them.
        if matrix.dtype.kind in "iu" or (
            matrix.dtype.kind == "f"
            and not (np.abs(matrix) > np.float64(LARGEST_PLAIN_INTEGER)).any()
        ):
            return _open_array(matrix, argument)
    return Source(len(rows), len(rows[0]), columns=list(zip(*rows, strict=True)), read=list)


def _require_equal_rows(rows: Sequence[Any], argument: str) -> None:
    for cls, row in dict(zip(map(type, rows), rows, strict=True)).items():
        if issubclass(cls, (str, bytes, Mapping, set)) or not hasattr(cls, "__len__"):
            raise ValueError(
                f"{argument} must be a list of rows or a list of dicts, but it holds {row!r:.60}. "
                "Reshape your data: [row] makes one row, and [[x] for x in values] one column."
            )
    lengths = list(map(len, rows))
    if len(set(lengths)) > 1:
        usual = Counter(lengths).most_common(1)[0][0]
        i = next(i for i, length in enumerate(lengths) if length != usual)
        raise ValueError(
            f"Row {i} of {argument} has {lengths[i]} values, but most rows have {usual}. Write "
            "None for a missing value."
        )
