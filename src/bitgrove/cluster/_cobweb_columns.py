"""Tables as COBWEB's kernel reads them: float64 rows of numbers and level codes, with NaN gaps."""

from dataclasses import replace
from typing import Any

import numpy as np

from bitgrove._input import Schema, Table, read_like, read_weights, require_dense
from bitgrove._input.schema import CATEGORY_KINDS, TIME_KINDS, object_array
from bitgrove._input.sources import open_table
from bitgrove._input.ticks import narrow
from bitgrove._warnings import warn

# Squares of numbers between 1/limit and limit, and their weighted sums, stay in float64's range.
LIMIT = 1e100
_WEIGHT_LIMIT = 1e40
_MANY_LEVELS = 2000


def nominal_columns(schema: Schema) -> np.ndarray:
    nominal = np.zeros(schema.n_columns, bool)
    for j, column in schema.types.items():
        nominal[j] = column.kind in (*CATEGORY_KINDS, "boolean")
    return nominal


def first_ticks(table: Table) -> dict[int, int]:
    """A value from each column of times or big integers, which the others are measured from."""
    known = {j: ticks.values[~ticks.missing] for j, ticks in table.ticks.items()}
    return {j: int(values[0]) for j, values in known.items() if len(values)}


def read_rows(table: Table, origins: dict[int, int]) -> np.ndarray:
    """A copy of a table's rows."""
    require_dense(table.matrix, "Cobweb")
    given = np.array(table.columns, np.float64).T if table.matrix is None else table.matrix
    rows = np.array(given, np.float64, order="C")
    for j, (values, missing) in table.ticks.items():
        # Each half is subtracted exactly, where the whole could overflow.
        values = values.astype(object) if abs(origins.get(j, 0)) >> 63 else values
        high, low = divmod(origins.get(j, 0), 2**32)
        if (abs(rows[:, j]) <= LIMIT).all(where=~missing):
            offsets = ((values >> 32) - high) * 2.0**32 + ((values & 2**32 - 1) - low)
            rows[:, j] = np.where(missing, np.nan, offsets)
    _refuse(abs(rows) > LIMIT, rows, table.schema, f"numbers up to {LIMIT:.0e} in size")
    if booleans := [j for j, column in table.schema.types.items() if column.kind == "boolean"]:
        wrong = np.zeros(rows.shape, bool)
        wrong[:, booleans] = abs(rows[:, booleans] * (1 - rows[:, booleans])) > 0
        _refuse(wrong, rows, table.schema, "True or False there, as in fit")
    return rows


def read_hiding(X: Any, j: int, schema: Schema, origins: dict[int, int], owner: str) -> np.ndarray:
    """Rows with a gap for column ``j``, which ``X`` need not have."""
    source = open_table(X)
    if source.n_columns != schema.n_columns - 1 or schema.label(j) in (source.names or ()):
        rows = read_rows(read_like(X, schema, owner), origins)
        rows[:, j] = np.nan
        return rows

    def without(by_column: dict[int, Any]) -> dict[int, Any]:
        return {i - (i > j): value for i, value in by_column.items() if i != j}

    others = replace(
        schema,
        n_columns=source.n_columns,
        names=None if schema.names is None else np.delete(schema.names, j),
        types=without(schema.types),
        empty=list(without(dict.fromkeys(schema.empty))),
    )
    return np.insert(read_rows(read_like(X, others, owner), without(origins)), j, np.nan, axis=1)


def warn_of_identifiers(rows: np.ndarray, schema: Schema) -> None:
    """Rows that differ in an id alone become siblings, and each new row is tried in them all."""
    if len(rows) <= _MANY_LEVELS:
        return
    for j in np.flatnonzero(nominal_columns(schema)).tolist():
        n_levels = np.count_nonzero(np.bincount(rows[~np.isnan(rows[:, j]), j].astype(np.intp)))
        if n_levels > max(_MANY_LEVELS, len(rows) / 2):
            warn(
                f"Column {schema.label(j)!r} has {n_levels:,} categories in {len(rows):,} rows. "
                "Like a name or an id, it says little about which rows are alike, and can make "
                "Cobweb's time quadratic in the rows. Drop it.",
            )


def _refuse(wrong: np.ndarray, rows: np.ndarray, schema: Schema, needed: str) -> None:
    if wrong.any():
        row, j = divmod(int(wrong.argmax()), schema.n_columns)
        raise ValueError(
            f"Column {schema.label(j)!r} holds {rows[row, j]} in row {row}, but Cobweb needs "
            f"{needed}. Convert the column, or mark the value as missing with NaN."
        )


def read_row_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = read_weights(sample_weight, n_rows)
    if weights is None:
        return np.ones(n_rows)
    if not 1 / _WEIGHT_LIMIT < weights.max() < _WEIGHT_LIMIT:
        raise ValueError(
            f"The largest sample_weight is {weights.max()}, but Cobweb needs it to be between "
            f"{1 / _WEIGHT_LIMIT:.0e} and {_WEIGHT_LIMIT:.0e}. Scale the weights."
        )
    return weights


def decode(values: np.ndarray, j: int, schema: Schema, origins: dict[int, int]) -> np.ndarray:
    """Turn one column of kernel values into the user's. Gaps become None, NaN or NaT."""
    column, missing = schema.types.get(j), np.isnan(values)
    if column is None:
        return values.copy()
    if column.kind == "boolean":
        return np.where(missing, np.array(None), values > 0) if missing.any() else values > 0
    if column.kind in CATEGORY_KINDS:
        return object_array([*column.categories, None])[np.where(missing, -1, values).astype(int)]
    offsets = np.frompyfunc(round, 1, 1)(np.where(missing, 0, values))
    gap = np.array(np.iinfo(np.int64).min if column.kind in TIME_KINDS else None, object)
    ticks = np.where(missing, gap, offsets + origins.get(j, 0))
    return column.to_values(ticks if missing.any() else narrow(ticks))
