"""Categories: their levels in fit, and their codes by value afterwards."""

import math
from dataclasses import replace
from decimal import Decimal
from itertools import compress, repeat
from numbers import Real
from typing import Any

import numpy as np

from bitgrove._input.columns import FEW_ROWS, Coded, Column, ColumnError, Exact, RawColumn
from bitgrove._input.objects import factorize, is_missing, is_time, to_numpy_time
from bitgrove._input.schema import TIME_KINDS, ColumnType, object_array
from bitgrove._interrupt import interruptible

MAX_LEVELS = 2**24  # Codes are float32.


def to_coded(column: Column) -> Coded:
    """Treat any column as categories."""
    if isinstance(column, Coded):
        return column
    if isinstance(column, Exact):
        codes = np.full(len(column.values), -1)
        levels, codes[~column.missing] = unique(column.values[~column.missing])
        if column.kind in TIME_KINDS:
            return Coded(codes, list(ColumnType(column.kind, unit=column.unit).to_values(levels)))
    else:
        levels, codes = unique(column)
    check_count(len(levels))
    return Coded(codes, levels.tolist())


def unique(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct numbers and each value's place among them, by counting if possible."""
    if values.dtype.kind in "biuf" and len(values):
        low, high = values.min().item(), values.max().item()
        if low > -(2**31) and high < 2**31 and high - low < 2 * len(values):
            offsets = values.astype(np.intp)
            if values.dtype.kind != "f" or (offsets == values).all():
                offsets -= int(low)
                seen = np.bincount(offsets) > 0
                levels = (np.flatnonzero(seen) + int(low)).astype(values.dtype)
                return levels, offsets if seen.all() else (seen.cumsum() - 1).take(offsets)
    return _unique_by_sorting(values)


@interruptible
def _unique_by_sorting(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.unique(values, return_inverse=True)


def used_levels(column: Coded) -> list[bool]:
    """Whether each level occurs."""
    if not column.categorical:
        return [True] * len(column.levels)
    used = np.zeros(len(column.levels) + 1, bool)
    used[column.codes] = True
    return used[:-1].tolist()


def learn_categories(column: Coded) -> tuple[ColumnType, np.ndarray]:
    """The type of a column in fit, and its codes."""
    # An ordered level has its place among the others even if no row holds it.
    used = [True] * len(column.levels) if column.ordered else used_levels(column)
    check_count(sum(used))
    levels = plain_levels(column.levels)
    seen = _distinct(compress(levels, used))
    column_type = ColumnType(
        "ordered" if column.ordered else "category",
        object_array(seen if column.declared else sort_levels(seen)),
        object_array(_distinct(levels)) if column.declared else None,
    )
    return column_type, _look_up(levels, column_type).take(column.codes)


def match_categories(
    column: RawColumn, column_type: ColumnType, extend: bool
) -> tuple[ColumnType, np.ndarray, list[Any]]:
    """Code a column with fitted levels. Returns the type, the codes and the unseen levels."""
    if isinstance(column, list) and len(column) <= FEW_ROWS:
        try:
            known = map(column_type.codes.__getitem__, column)
            return column_type, np.fromiter(known, np.float32, len(column)), []
        except (KeyError, TypeError):
            pass  # A value is unseen, or not in its plain form.
    coded = factorize(column) if isinstance(column, list) else to_coded(column)
    levels = plain_levels(coded.levels)
    codes = _look_up(levels, column_type)
    uncoded = np.isnan(codes[:-1])
    if coded.categorical and uncoded.any():
        uncoded &= used_levels(coded)
    unseen = sort_levels(_distinct(levels[k] for k in np.flatnonzero(uncoded).tolist()))
    if extend and unseen:
        if column_type.kind == "ordered":
            raise ColumnError(
                f"holds {unseen[0]!r:.80}, which has no place in the order declared in the first "
                "fit. Declare every level, and fit again from the start."
            )
        check_count(len(column_type.categories) + len(unseen))
        categories = object_array([*column_type.categories, *unseen])
        declared = column_type.declared
        if declared is not None:
            declared = object_array(_distinct([*declared, *unseen]))
        column_type, unseen = replace(column_type, categories=categories, declared=declared), []
        codes = _look_up(levels, column_type)
    return column_type, codes.take(coded.codes), unseen


def _look_up(levels: list[Any], column_type: ColumnType) -> np.ndarray:
    """Each level's fitted code or NaN. The extra last entry is the one that the code -1 takes."""
    codes = map(column_type.codes.get, [*levels, None], repeat(np.nan))
    return np.fromiter(codes, np.float32, len(levels) + 1)


def _distinct(levels: Any) -> list[Any]:
    distinct = dict.fromkeys(levels)
    distinct.pop(None, None)
    return list(distinct)


def check_count(n_levels: int) -> None:
    if n_levels > MAX_LEVELS:
        raise ColumnError(
            f"has {n_levels:,} categories, and the limit is {MAX_LEVELS:,}. Drop it, or merge its "
            "rare levels."
        )


def sort_levels(levels: list[Any]) -> list[Any]:
    """Numbers, then text, then bytes, each in their own order."""
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=lambda x: (isinstance(x, bytes), isinstance(x, str), x))


def plain_levels(levels: list[Any]) -> list[Any]:
    """Levels as plain values that are equal in every library, with None for missing."""
    if set(map(type, levels)) <= {str, int, bool, type(None)}:
        return levels
    return list(map(_plain_level, levels))


def _plain_level(value: Any) -> Any:
    if type(value) in (str, int, bool, bytes):
        return value
    if is_missing(value):
        return None
    if is_time(value):
        return _name_time(to_numpy_time(value))
    if isinstance(value, np.generic) and not isinstance(value, np.floating):
        return _plain_level(value.item())
    if isinstance(value, (Real, Decimal)):
        # A gap turns a column of integers into floats, and 3 must stay 3.
        whole = math.isfinite(value) and value == math.floor(value)
        return math.floor(value) if whole else float(value)
    return str.__str__(value) if isinstance(value, str) else str(value)


def _name_time(time: Any) -> str:
    """A name that does not depend on the unit."""
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, unit="auto"))
    return f"{time / np.timedelta64(1, 's')} s"
