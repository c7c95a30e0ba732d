"""Columns of Python objects, whose type is found from their values."""

import datetime as dt
from decimal import Decimal
from numbers import Complex, Integral, Real
from typing import Any

import numpy as np

from bitgrove._core.input import objects as kernel
from bitgrove._input.arrays import read_times
from bitgrove._input.columns import (
    FEW_ROWS,
    LARGEST_PLAIN_INTEGER,
    Coded,
    Column,
    ColumnError,
    Exact,
    RawColumn,
    complex_error,
    with_gaps,
)
from bitgrove._input.schema import ATTOSECONDS, object_array
from bitgrove._input.ticks import change_unit, narrow, round_up
from bitgrove._threads import checkpoint

# By name, so that pandas need not be imported.
_MISSING_TYPES = frozenset(["NoneType", "NAType", "NaTType", "MaskedConstant"])
_MAY_BE_NAN = (float, np.floating, Decimal, np.datetime64, np.timedelta64)


def is_missing(value: Any) -> bool:
    return type(value).__name__ in _MISSING_TYPES or (
        isinstance(value, _MAY_BE_NAN) and bool(value != value)
    )


def parse(column: RawColumn) -> Column:
    """Reduce a list of Python values to a typed column. Other columns pass through."""
    if not isinstance(column, list):
        return column
    if str in map(type, column[:FEW_ROWS]):
        return factorize(column)
    types = set(map(type, column))
    if types <= {float, np.float64}:
        return np.array(column, np.float64)
    if types == {np.float32}:
        return np.array(column, np.float32)
    if types == {int}:
        return Exact("integer", narrow(object_array(column)), np.zeros(len(column), bool))
    sorts = set(map(_sort_of, types))
    if "complex" in sorts:
        raise complex_error()
    if "other" in sorts:
        return factorize(column)
    return _parse_numbers_or_times(column, sorts)


def factorize(values: list[Any]) -> Coded:
    """Number the distinct values."""
    try:
        return Coded(*kernel.factorize(values, checkpoint))
    except TypeError:  # NumPy's masked constant is missing, but cannot be hashed.
        values = [None if is_missing(value) else value for value in values]
        _require_hashable(values)
        return Coded(*kernel.factorize(values, checkpoint))


def _require_hashable(values: list[Any]) -> None:
    for value in values:
        try:
            hash(value)
        except TypeError:
            raise ColumnError(
                f"holds the {type(value).__name__} {value!r:.60}, but each cell of this argument "
                "must be a string, a number, a boolean or a time. Spread it over several columns, "
                "or drop it.",
                TypeError,
            ) from None


def _sort_of(cls: type) -> str:
    if cls.__name__ in _MISSING_TYPES:
        return "missing"
    if issubclass(cls, (dt.date, np.datetime64)) or cls.__name__ == "Period":
        return "datetime"
    if issubclass(cls, (dt.timedelta, dt.time, np.timedelta64)):
        return "timedelta"
    if issubclass(cls, (bool, np.bool_)):
        return "boolean"
    if issubclass(cls, Integral):
        return "integer"
    if issubclass(cls, (Real, Decimal)):
        return "real"
    return "complex" if issubclass(cls, Complex) else "other"


def _parse_numbers_or_times(column: list[Any], sorts: set[str]) -> Column:
    values = object_array(column)
    if sorts <= {"boolean", "integer", "real"}:
        missing = values != values
    else:
        missing = np.fromiter(map(is_missing, column), bool, len(column))
    present = values[~missing]
    examples = dict(zip(map(type, present), present, strict=True))
    sorts = set(map(_sort_of, examples))
    if not sorts:
        return Coded(np.full(len(column), -1), [])
    if sorts <= {"boolean", "integer", "real"}:
        return _parse_numbers(present, missing, sorts)
    if len(sorts) > 1:
        mixed = " and ".join(map(repr, examples.values()))
        raise ColumnError(f"mixes values such as {mixed}. Convert them to one type.")
    return _parse_times(present, missing)


def _spread(present: np.ndarray, missing: np.ndarray) -> np.ndarray:
    values = np.zeros(len(missing), present.dtype)
    values[~missing] = present
    return values


def _parse_numbers(present: np.ndarray, missing: np.ndarray, sorts: set[str]) -> Column:
    if sorts == {"boolean"}:
        return with_gaps(_spread(present.astype(bool), missing), missing)
    if "real" not in sorts:
        integers = narrow(object_array(list(map(int, present))))
        return Exact("integer", _spread(integers, missing), missing)
    try:
        floats = present.astype(np.float64)
    except OverflowError:
        raise ColumnError("mixes floats with a number too large for one. Rescale it.") from None
    large = present[np.abs(floats) > LARGEST_PLAIN_INTEGER]
    if all(isinstance(number, (float, np.floating)) for number in large):
        return with_gaps(_spread(floats, missing), missing)
    return _parse_large_numbers(present, floats, missing)


def _parse_large_numbers(present: np.ndarray, floats: np.ndarray, missing: np.ndarray) -> Column:
    """Large integers or decimals among other numbers: exact if all are whole, else floats."""
    numbers = object_array([x.item() if isinstance(x, np.generic) else x for x in present])
    if np.isfinite(floats).all():
        integers = round_up(numbers).values
        if (integers.astype(object) == numbers).all():
            return Exact("integer", _spread(integers, missing), missing)
    for number, nearest in zip(numbers, floats.tolist(), strict=True):
        if isinstance(number, int) and number != nearest:
            raise ColumnError(
                f"mixes fractions with the integer {number}, which no float holds exactly. "
                "Convert the whole column to integers or to floats."
            )
    return with_gaps(_spread(floats, missing), missing)


def _parse_times(present: np.ndarray, missing: np.ndarray) -> Exact:
    times = list(map(to_numpy_time, present))
    dtypes = np.array([time.dtype.str for time in times])
    # NumPy's own cast to the finest unit would wrap around, so each unit is converted apart.
    groups = [np.flatnonzero(dtypes == dtype) for dtype in np.unique(dtypes)]
    parts = [read_times(np.array([times[i] for i in rows])) for rows in groups]
    unit = min((str(part.unit) for part in parts), key=ATTOSECONDS.__getitem__)
    ticks = np.empty(len(times), object)
    for rows, part in zip(groups, parts, strict=True):
        ticks[rows] = change_unit(part.values, str(part.unit), unit)
    zone = _find_zone(present) if parts[0].kind == "datetime" else None
    return Exact(parts[0].kind, _spread(narrow(ticks), missing), missing, unit, zone)


def _find_zone(times: np.ndarray) -> str | None:
    examples = {getattr(time, "tzinfo", None) is not None: time for time in times[::-1]}
    if len(examples) > 1:
        raise ColumnError(
            f"mixes times with and without a time zone, such as {examples[True]} and "
            f"{examples[False]}. Give them all a zone, or none."
        )
    return str(examples[True].tzinfo) if True in examples else None


def to_numpy_time(value: Any) -> Any:
    """A date, time or duration as a NumPy scalar, in UTC. A time of day counts from midnight."""
    if isinstance(value, np.generic):
        return value
    if type(value).__name__ == "Period":
        value = value.start_time
    if hasattr(value, "to_numpy"):  # pandas' scalars, which have nanoseconds.
        return value.to_numpy()
    if isinstance(value, dt.datetime):
        offset = np.timedelta64(value.utcoffset() or dt.timedelta())
        return np.datetime64(value.replace(tzinfo=None)) - offset
    if isinstance(value, dt.date):
        return np.datetime64(value)
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value, tzinfo=None) - dt.datetime.min
    if abs(value.days) > 10**8:  # Microseconds would wrap around in int64.
        raise ColumnError(f"holds a duration of {value.days} days. Convert it to plain numbers.")
    return np.timedelta64(value)


def is_time(value: Any) -> bool:
    return _sort_of(type(value)) in ("datetime", "timedelta")
