"""Reading a table: typing its columns in fit, and matching them to those types afterwards."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from scipy.sparse import issparse

from bitgrove._input.arrays import KERNEL_DTYPES
from bitgrove._input.categories import (
    learn_categories,
    match_categories,
    plain_levels,
    to_coded,
    used_levels,
)
from bitgrove._input.columns import (
    Coded,
    Column,
    ColumnError,
    Exact,
    RawColumn,
    has_large_integers,
    to_floats,
)
from bitgrove._input.objects import is_time, parse
from bitgrove._input.rows import read_one_row
from bitgrove._input.schema import CATEGORY_KINDS, TIME_KINDS, ColumnType, Schema, object_array
from bitgrove._input.selection import align, require_distinct, select_categorical, show_some
from bitgrove._input.sources import Source, check_size, open_table
from bitgrove._input.spellings import check_unseen, find_known_spelling
from bitgrove._input.stray_rows import check_rows
from bitgrove._input.table import Table, Ticks
from bitgrove._input.text import check_separator, check_text, find_cause
from bitgrove._input.ticks import change_unit, narrow, round_up
from bitgrove._limits import ANY_TABLE, Shape
from bitgrove._warnings import warn

_BOOLEAN = ColumnType("boolean")
_NO_LEVELS = ColumnType("category")
# A task on a cluster sends its warning to the client. Catching it would not be safe in threads.
WARN_UNSEEN: ContextVar[Callable[..., None]] = ContextVar("warn_unseen", default=warn)


def read_table(X: Any, categorical_features: Any = None, largest: Shape = ANY_TABLE) -> Table:
    """Read a table for fit, and learn its schema."""
    source = open_table(X, "X", largest)
    require_distinct(source.names or [])
    listed = select_categorical(categorical_features, source)
    names = None if source.names is None else object_array(source.names)
    schema = Schema(source.n_columns, names)
    matrix = source.matrix
    if matrix is None or listed or (isinstance(matrix, np.ndarray) and has_large_integers(matrix)):
        _require_dense(source, schema, listed)
        table = _learn_columns(source, schema, listed)
    else:
        if matrix.dtype == bool:
            schema = replace(schema, types=dict.fromkeys(range(source.n_columns), _BOOLEAN))
        table = Table(schema, source.n_rows, matrix, library=source.library)
    if source.library and names is not None:
        check_rows(table, lambda j: _is_categorical(source.column(j)))
    return _note_empty(table)


def _is_categorical(raw: RawColumn) -> bool:
    return isinstance(raw, Coded) and raw.categorical


def _note_empty(table: Table, among: list[int] | None = None) -> Table:
    """Record which columns of numbers are all NaN. One row rules out most of them."""
    matrix, schema = table.matrix, table.schema
    if among is None:
        if matrix is None:
            among = [j for j, column in enumerate(table.columns) if np.isnan(column[0])]
        elif isinstance(matrix, np.ndarray):
            among = (np.isnan(matrix[0]) & np.isnan(matrix[-1])).nonzero()[0].tolist()
    empty = []
    if among and not issparse(matrix):
        empty = [j for j in among if j not in schema.types and np.isnan(table.columns[j]).all()]
    if empty != schema.empty:
        table.schema = replace(schema, empty=empty)
    return table


def read_like(
    X: Any, schema: Schema, owner: str, extend: bool = False, argument: str = "X"
) -> Table:
    """Read a table in the terms of a fitted schema.

    Unseen categories become missing, with a warning. With ``extend`` they are appended to the
    levels instead, in the new schema of the table that is returned.
    """
    if extend:
        return _note_empty(_match_table(X, schema, owner, True, argument), schema.empty)
    if (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.dtype in KERNEL_DTYPES
        and schema.is_numeric
        and X.flags.aligned
    ):
        n_rows, n_columns = X.shape
        if n_rows and n_columns == schema.n_columns:
            if n_rows > 1:
                check_size(X, argument)
            return Table(schema, n_rows, X)
    return read_one_row(X, schema) or _match_table(X, schema, owner, False, argument)


def _match_table(X: Any, schema: Schema, owner: str, extend: bool, argument: str) -> Table:
    source = align(open_table(X, argument), schema, owner, argument)
    if source.matrix is not None and schema.is_numeric:
        return Table(schema, source.n_rows, source.matrix, library=source.library)
    _require_dense(source, schema, {j for j, t in schema.types.items() if t.kind != "boolean"})
    return _match_columns(source, schema, extend)


def read_further(X: Any, schema: Schema, owner: str) -> Table:
    """Read more rows to fit on. Big integers are refused where the model holds floats."""
    table = read_like(X, schema, owner, extend=True)
    if issparse(table.matrix):
        return table
    source = align(open_table(X), schema, owner, "X")
    for j in set(range(schema.n_columns)) - table.schema.types.keys():
        column = _parse_values(source.column(j))
        values = column.values if isinstance(column, Exact) else column
        if isinstance(values, np.ndarray) and has_large_integers(values):
            raise ValueError(
                f"Column {schema.label(j)!r} holds integers too large for a float to tell apart, "
                "and in the first fit it did not. Fit afresh on all the rows."
            )
    return table


def _require_dense(source: Source, schema: Schema, typed: set[int]) -> None:
    if source.matrix is not None and not isinstance(source.matrix, np.ndarray):
        raise ValueError(
            f"X is sparse, but column {schema.label(min(typed))!r} is not a column of plain "
            "numbers to this model. Pass a dense table, or one-hot encode the categories."
        )


def _learn_columns(source: Source, schema: Schema, listed: set[int]) -> Table:
    columns, types, ticks = [], {}, {}
    for j in range(source.n_columns):
        try:
            column_type, column = _learn_column(source.column(j), j in listed, bool(source.library))
            if source.n_columns == 1 and column_type is not None and not listed:
                check_separator(schema.label(j), column_type.categories.tolist())
        except ColumnError as error:
            raise error.about(f"Column {schema.label(j)!r}") from None
        if column_type is not None:
            types[j] = column_type
        if isinstance(column, Exact):
            ticks[j], column = Ticks(column.values, column.missing), to_floats(column)
        columns.append(column)
    return Table(replace(schema, types=types), source.n_rows, None, columns, ticks, source.library)


def _learn_column(
    raw: RawColumn, listed: bool, in_frame: bool
) -> tuple[ColumnType | None, np.ndarray | Exact]:
    column = parse(raw)
    if listed or isinstance(column, Coded):
        coded = to_coded(column)
        column_type, codes = learn_categories(coded)
        if not listed and not coded.categorical:
            check_text(column_type.categories.tolist(), codes, in_frame=in_frame)
        if (times := _as_times(column)) is not None:
            column_type = replace(column_type, unit=times.unit, time_zone=times.time_zone)
        return column_type, codes
    if isinstance(column, np.ndarray):
        if has_large_integers(column):
            return ColumnType("integer"), round_up(column)
        return _BOOLEAN if column.dtype == bool else None, column
    if column.kind in TIME_KINDS:
        if column.values.dtype == object:
            raise ColumnError(f"spans too long a time for its unit, {column.unit}. Round it.")
        return ColumnType(column.kind, unit=column.unit, time_zone=column.time_zone), column
    if has_large_integers(column.values):
        return ColumnType("integer"), column._replace(values=narrow(column.values))
    return _BOOLEAN if column.kind == "boolean" else None, to_floats(column)


def _match_columns(source: Source, schema: Schema, extend: bool) -> Table:
    columns, types, ticks, unseen = [], dict(schema.types), {}, {}
    for j in range(schema.n_columns):
        column_type = types.get(j)
        try:
            raw = source.column(j)
            if j in schema.empty and not _holds_numbers(raw):
                column_type = _NO_LEVELS
            if column_type is None or column_type.kind == "boolean":
                column = raw if isinstance(raw, np.ndarray) else match_numbers(raw)
            elif column_type.kind in CATEGORY_KINDS:
                if column_type.unit and (times := _as_times(parse(raw))) is not None:
                    _require_same_awareness(times, column_type)
                types[j], column, unseen[j] = match_categories(raw, column_type, extend)
                new = types[j].categories[len(column_type.categories) :].tolist()
                if new and source.library and not _is_categorical(raw):
                    check_unseen(new, column_type.codes)
            else:
                exact = _match_ticks(raw, column_type)
                ticks[j], column = Ticks(exact.values, exact.missing), to_floats(exact)
        except ColumnError as error:
            raise error.about(f"Column {schema.label(j)!r}") from None
        columns.append(column)
    if any(unseen.values()):
        _warn_unseen(unseen, schema)
    if extend:
        schema = replace(schema, types=types)
    return Table(schema, source.n_rows, None, columns, ticks, source.library)


def _holds_numbers(raw: RawColumn) -> bool:
    try:
        match_numbers(raw)
    except ColumnError:
        return False
    return True


def _as_times(column: Column) -> Exact | None:
    """A column of categories as datetimes or durations, if that is what its levels are."""
    if isinstance(column, Coded) and any(map(is_time, column.levels[:2])):
        column = _parse_values(column)
    return column if isinstance(column, Exact) and column.kind in TIME_KINDS else None


def _require_same_awareness(column: Exact, column_type: ColumnType) -> None:
    zone, fitted = column.time_zone, column_type.time_zone
    if (zone is None) == (fitted is None) or column.missing.all():
        return
    if zone is None:
        raise ColumnError(
            f"holds times without a time zone, but in fit they had one, {fitted}. Say which zone "
            f"they are in, for example with pandas' .dt.tz_localize({fitted!r})."
        )
    raise ColumnError(
        f"holds times in the time zone {zone}, but in fit they had none. Convert them to the zone "
        "meant in fit and drop it, for example with pandas' .dt.tz_convert(zone).dt."
        "tz_localize(None)."
    )


def _parse_values(raw: RawColumn) -> Column:
    """Parse a column that should not be categories, although its dtype may be categorical."""
    column = parse(raw)
    if not isinstance(column, Coded):
        return column
    values = parse([*compress(column.levels, used := used_levels(column)), None])
    if isinstance(values, Coded):
        return column
    rows = np.append(np.cumsum(used) - 1, [-1]).take(column.codes)
    if isinstance(values, Exact):
        return values._replace(values=values.values[rows], missing=values.missing[rows])
    return values[rows]


def _require_all_missing(column: Column, expected: str) -> int:
    """A column of the wrong type is accepted only if it has no values. Returns its length."""
    coded = to_coded(column)
    levels = plain_levels(list(compress(coded.levels, used_levels(coded))))
    if present := [level for level in levels if level is not None]:
        raise ColumnError(
            f"must hold {expected}, but it holds {find_cause(present)!r:.80}. Convert it to "
            f"{expected}, with None or NaN for missing values."
        )
    return len(coded.codes)


def match_numbers(raw: RawColumn) -> np.ndarray:
    """Read a column that must hold numbers."""
    if isinstance(raw, list) and set(map(type, raw)) <= {int, float}:
        with suppress(OverflowError):
            return np.array(raw, np.float64)
    column = _parse_values(raw)
    if isinstance(column, np.ndarray):
        return column
    if isinstance(column, Exact) and column.kind not in TIME_KINDS:
        return to_floats(column)
    return np.full(_require_all_missing(column, "numbers"), np.nan)


def _match_ticks(raw: RawColumn, column_type: ColumnType) -> Exact:
    column = _parse_values(raw)
    kind = column_type.kind
    if kind == "integer":
        if isinstance(column, np.ndarray):
            return round_up(column)
        if isinstance(column, Exact) and column.kind not in TIME_KINDS:
            return Exact(kind, narrow(column.values), column.missing)
    elif isinstance(column, Exact) and column.kind == kind:
        _require_same_awareness(column, column_type)
        values = change_unit(column.values, str(column.unit), str(column_type.unit))
        return Exact(kind, values, column.missing)
    n_rows = _require_all_missing(column, f"{kind}s")
    return Exact(kind, np.zeros(n_rows, np.int64), np.ones(n_rows, bool))


def _show_unseen(levels: list[Any], column_type: ColumnType) -> str:
    twins = find_known_spelling(levels, column_type.codes)
    return show_some(levels) + (f" (note the spelling: {twins})" if twins else "")


def _warn_unseen(unseen: dict[int, list[Any]], schema: Schema) -> None:
    found = "; ".join(
        f"column {schema.label(j)!r} has {_show_unseen(levels, schema.types.get(j, _NO_LEVELS))}"
        for j, levels in unseen.items()
        if levels
    )
    message = f"Categories not seen in fit are treated as missing: {found}."
    WARN_UNSEEN.get()(message)
