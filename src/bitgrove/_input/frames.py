"""Columns from pandas, Arrow and polars, and tables for them.

Each library is read by its own calls: going through narwhals costs more
per column than predicting a row does. A library is imported only once its data is here.
"""

import sys
from typing import Any

import numpy as np

from bitgrove._core.input.arrow import factorize_text
from bitgrove._input.arrays import read_array, read_numbers, read_times
from bitgrove._input.columns import FEW_ROWS, Coded, RawColumn, with_gaps


def is_instance(value: Any, library: str, *classes: str) -> bool:
    """``isinstance`` for an optional library, which it does not import."""
    module = sys.modules.get(library)
    if module is not None:
        for name in classes:
            if isinstance(value, getattr(module, name)):
                return True
    return False


def read_pandas(array: Any) -> RawColumn:
    """Read the array behind a pandas column."""
    if isinstance(array, np.ndarray):
        return read_array(array)
    pd = sys.modules["pandas"]
    dtype = array.dtype
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return read_arrow(array.__arrow_array__())
    if isinstance(dtype, pd.CategoricalDtype):
        return Coded(array.codes, dtype.categories.tolist(), True, True, bool(dtype.ordered))
    if isinstance(dtype, pd.DatetimeTZDtype):
        return read_times(array.tz_convert(None).to_numpy(), str(dtype.tz))
    if isinstance(dtype, pd.PeriodDtype):
        return read_times(array.to_timestamp().to_numpy())
    if isinstance(array, (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)):
        return with_gaps(array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna())
    return read_array(np.asarray(array))


def read_arrow(array: Any) -> RawColumn:
    """Read an Arrow array, chunked or not."""
    pa = sys.modules["pyarrow"]
    dtype, types = array.type, pa.types
    if types.is_large_string(dtype) or types.is_string(dtype) or types.is_string_view(dtype):
        if len(array) <= FEW_ROWS:
            return array.to_pylist()
        chunked = pa.chunked_array([array]) if isinstance(array, pa.Array) else array
        return Coded(*factorize_text(chunked), distinct_text=True)
    if types.is_floating(dtype):
        return read_numbers(array.to_numpy(zero_copy_only=False))
    if types.is_integer(dtype) or types.is_boolean(dtype):
        if not array.null_count:
            return read_numbers(array.to_numpy(zero_copy_only=False))
        values = array.fill_null(False if types.is_boolean(dtype) else 0)
        missing = array.is_null().to_numpy(zero_copy_only=False)
        return with_gaps(values.to_numpy(zero_copy_only=False), missing)
    if types.is_dictionary(dtype):
        return Coded(*_read_dictionary(array), True, True, dtype.ordered)
    if types.is_timestamp(dtype) or types.is_date(dtype) or types.is_duration(dtype):
        return read_times(array.to_numpy(zero_copy_only=False), getattr(dtype, "tz", None))
    return array.to_pylist()


def _read_dictionary(array: Any) -> tuple[np.ndarray, list[Any]]:
    chunks = getattr(array, "chunks", [array])
    codes = []
    levels: list[Any] = []
    dictionary, offset = None, 0
    for chunk in chunks:
        # Arrow cannot unify dictionaries that hold nulls. Repeated levels are merged later.
        if dictionary is None or not chunk.dictionary.equals(dictionary):
            dictionary, offset = chunk.dictionary, len(levels)
            levels += dictionary.to_pylist()
        indices = chunk.indices
        if indices.null_count:
            indices = indices.cast("int64").fill_null(-1 - offset)
        codes.append(np.add(indices.to_numpy(), offset, dtype=np.intp, casting="unsafe"))
    return codes[0] if len(codes) == 1 else np.concatenate(codes), levels


def read_polars(series: Any) -> RawColumn:
    """Read a polars series."""
    pl = sys.modules["polars"]
    dtype = series.dtype
    cls = type(dtype)
    if cls is pl.String and len(series) <= FEW_ROWS:
        return series.to_list()
    if dtype.is_float():
        return read_numbers(series.to_numpy())
    if cls is pl.Boolean or (dtype.is_integer() and "128" not in cls.__name__):
        if not series.null_count():
            return read_numbers(series.to_numpy())
        return with_gaps(series.fill_null(strategy="zero").to_numpy(), series.is_null().to_numpy())
    if cls is pl.Enum:
        return Coded(_enum_codes(series), dtype.categories.to_list(), True, True, True)
    if cls is pl.String or cls is pl.Categorical:
        # A Categorical's own codes are shared with other columns, and its order means nothing.
        text = series if cls is pl.String else series.cast(pl.String)
        codes, levels = factorize_text(text)
        return Coded(codes, levels, cls is not pl.String, distinct_text=True)
    if cls in (pl.Datetime, pl.Date, pl.Duration):
        return read_times(series.to_numpy(), getattr(dtype, "time_zone", None))
    return series.to_list()


def _enum_codes(series: Any) -> np.ndarray:
    codes = series.to_physical()
    return (codes.cast(int).fill_null(-1) if codes.null_count() else codes).to_numpy()


def make_table(columns: dict[str, np.ndarray], library: str | None) -> Any:
    """A data frame of the given library, or the dict itself if there is none."""
    if library is None:
        return columns
    import narwhals as nw  # Only here, so that importing bitgrove does not wait for it.

    data: dict[str, Any] = dict(columns)
    if library != "pandas":
        data |= {name: _typed(values) for name, values in columns.items() if values.dtype == object}
    return nw.from_dict(data, backend=library).to_native()  # type: ignore[arg-type]


def _typed(values: np.ndarray) -> list[Any]:
    """Objects for a library whose columns have one type each: as text, if they are mixed."""
    items: list[Any] = [
        x.item() if isinstance(x, (np.number, np.bool_, np.str_)) else x for x in values
    ]
    types = set(map(type, items)) - {type(None)}
    if types == {int, float}:
        return [x if x is None else float(x) for x in items]
    wide = types == {int} and any(x is not None and not -(2**63) <= x < 2**63 for x in items)
    if len(types) > 1 or wide or types & {np.datetime64, np.timedelta64}:
        return [x if x is None else str(x) for x in items]
    return items
