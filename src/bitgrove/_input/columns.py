"""The few forms to which a column of any library is reduced."""

import sys
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bitgrove._input.schema import Kind

# Up to here float64 holds every integer, and the midpoint of any two.
LARGEST_PLAIN_INTEGER = 2**52
# Up to this many rows, Python values are cheaper than a library's own factorising.
FEW_ROWS = 64


class Coded(NamedTuple):
    """Values as indices into `levels`, with -1 for missing.

    Levels may repeat or be missing themselves. Only `categorical` columns have unused ones.
    """

    codes: np.ndarray
    levels: list[Any]
    categorical: bool = False  # The user chose a categorical dtype.
    declared: bool = False  # That dtype lists its levels, in an order of its own.
    ordered: bool = False
    distinct_text: bool = False  # The levels are known to be strings that do not repeat.


class Exact(NamedTuple):
    """Booleans, integers or times, beside a mask. Missing rows hold 0."""

    kind: Kind
    values: np.ndarray
    missing: np.ndarray
    unit: str | None = None
    time_zone: str | None = None


# An array holds numbers of a dtype that kernels take.
Column: TypeAlias = np.ndarray | Coded | Exact
# A list holds Python values that have not been looked at yet.
RawColumn: TypeAlias = Column | list[Any]


class ColumnError(Exception):
    """A fault in one column. The message continues a sentence that starts with its name."""

    def __init__(self, message: str, error: type[Exception] = ValueError) -> None:
        super().__init__(message)
        self.error = error

    def about(self, subject: str) -> Exception:
        """The error for the user."""
        return self.error(f"{subject} {self}")


def complex_error() -> ColumnError:
    return ColumnError(
        "holds complex numbers. Complex data not supported: pass the real and imaginary parts as "
        "separate columns."
    )


def has_large_integers(values: np.ndarray) -> bool:
    """Whether an array of numbers, or of Python ints, holds integers too large to be plain."""
    if values.dtype.kind not in "iuO" or values.itemsize < 8 or not values.size:
        return False
    return bool(values.max() > LARGEST_PLAIN_INTEGER or values.min() < -LARGEST_PLAIN_INTEGER)


def rounds_harmlessly(values: np.ndarray) -> bool:
    """Whether float64 keeps big integers to a millionth of their range, as it does clock times."""
    low, high = int(values.min()), int(values.max())
    size = max(-low, high)
    return size <= sys.float_info.max and (low == high or size <= (high - low) * 2**32)


def require_float_exact(values: np.ndarray, owner: str) -> None:
    """Refuse integers that float64 would round, since distinct ones could become equal."""
    if not has_large_integers(values):
        return
    if values.dtype == object:
        rounded = [x for x in values.flat if abs(x) > sys.float_info.max or float(x) != x]
    else:
        floats = values.astype(np.float64)
        floats[floats == float(np.iinfo(values.dtype).max)] = 0  # It would not convert back.
        rounded = values[floats.astype(values.dtype) != values][:1].tolist()
    if rounded:
        raise ColumnError(
            f"holds the integer {rounded[0]!r:.40}, which {owner} would round to a float. Subtract "
            "an origin, such as the least value, or convert to floats to accept the rounding. Drop "
            "it if it is an ID."
        )


def with_gaps(values: np.ndarray, missing: np.ndarray) -> Column:
    """Join an array of numbers and its mask."""
    if not missing.any():
        return values
    if values.dtype.kind == "f":
        return np.where(missing, np.nan, values)
    kind: Kind = "boolean" if values.dtype.kind == "b" else "integer"
    return Exact(kind, np.where(missing, values.dtype.type(0), values), missing)


def to_floats(column: Exact) -> np.ndarray:
    """The nearest floats, with NaN for missing."""
    values = column.values
    if values.dtype == object:
        largest = int(np.finfo(np.float64).max)
        values = np.where(values > largest, np.inf, np.where(values < -largest, -np.inf, values))
    floats = values.astype(np.float32 if column.kind == "boolean" else np.float64)
    floats[column.missing] = np.nan
    return floats
