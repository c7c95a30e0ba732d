"""Columns and matrices from NumPy arrays."""

import numpy as np

from bitgrove._input.columns import ColumnError, Exact, RawColumn, complex_error, with_gaps
from bitgrove._input.schema import Kind

KERNEL_DTYPES = frozenset(
    map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"])
)


def read_numbers(array: np.ndarray) -> np.ndarray:
    """Real numbers of any shape, aligned and in a dtype that kernels take."""
    if array.dtype in KERNEL_DTYPES and array.flags.aligned:
        return array
    if array.dtype.kind == "f":
        return array.astype(np.float32 if array.itemsize <= 4 else np.float64)
    return array.astype(array.dtype.newbyteorder("="))


def read_array(array: np.ndarray) -> RawColumn:
    """Read a 1-D array, which may be masked."""
    if isinstance(array, np.ma.MaskedArray):
        return _read_masked(array)
    kind = array.dtype.kind
    if kind in "biuf":
        return read_numbers(array)
    if kind in "Mm":
        return read_times(array)
    if kind == "c":
        raise complex_error()
    if kind == "V":
        raise ColumnError(f"has the nested dtype {array.dtype}. Give each field its own column.")
    return array.tolist()


def _read_masked(array: np.ma.MaskedArray) -> RawColumn:
    kind = array.dtype.kind
    if kind in "biuf":
        return with_gaps(read_numbers(array.data), np.ma.getmaskarray(array))
    if kind in "Mm":
        return read_times(
            np.where(np.ma.getmaskarray(array), np.array("NaT", array.dtype), array.data)
        )
    return array.tolist()


def read_times(array: np.ndarray, time_zone: str | None = None) -> Exact:
    """Read datetime64 (in UTC) or timedelta64."""
    kind: Kind = "datetime" if array.dtype.kind == "M" else "timedelta"
    unit = np.datetime_data(array.dtype)[0]
    missing = np.isnat(array)
    if unit in ("Y", "M") and kind == "datetime":
        unit = "D"
    elif unit in ("Y", "M", "generic"):
        if not missing.all():
            raise ColumnError(
                f"holds {array.dtype}, whose unit has no fixed length. Convert it to days or to "
                "plain numbers."
            )
        return Exact(kind, np.zeros(len(array), np.int64), missing, "s")
    values = np.require(array, f"{kind}64[{unit}]", "A").view(np.int64)
    if missing.any():
        values = np.where(missing, 0, values)
    return Exact(kind, values, missing, unit, time_zone)
