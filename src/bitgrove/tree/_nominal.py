"""Columns as ID3 and C4.5 see them: nominal, with every declared level, or numeric."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from bitgrove._core.tree import intervals
from bitgrove._input import ColumnType, Table
from bitgrove._input.categories import MAX_LEVELS
from bitgrove._input.schema import CATEGORY_KINDS, object_array
from bitgrove.tree._wide import integer_midpoints

_BOOLEAN = ColumnType("category", object_array([False, True]))


class Known(NamedTuple):
    """The exact values of a numeric column, without the missing ones."""

    values: np.ndarray
    has_missing: bool


def with_nominal_columns(table: Table) -> Table:
    """Make booleans and ordered categoricals plain categories, with all their declared levels."""
    if issparse(table.matrix) or not table.schema.types:
        return table
    columns, types = list(table.columns), dict(table.schema.types)
    for j, old in table.schema.types.items():
        if old.kind == "boolean":
            types[j], columns[j] = _BOOLEAN, columns[j].astype(np.float32)
        elif old.kind in CATEGORY_KINDS:
            types[j] = replace(old, kind="category")
            if old.declared is not None and len(old.categories) < len(old.declared) <= MAX_LEVELS:
                types[j] = replace(types[j], categories=old.declared)
                codes = [types[j].codes[level] for level in [*old.categories, None]]
                places = np.nan_to_num(columns[j], nan=-1).astype(np.intp)
                columns[j] = np.array(codes, np.float32)[places]
    schema = replace(table.schema, types=types)
    return Table(schema, table.n_rows, None, columns, table.ticks, table.library)


def exact_column(
    table: Table, j: int, rows: slice | np.ndarray = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """A dense numeric column as float64 or as ticks, and where it is missing."""
    if j in table.ticks:
        return table.ticks[j].values[rows], table.ticks[j].missing[rows]
    values = table.columns[j][rows].astype(np.float64, copy=False)
    return values, np.isnan(values)


def known_values(table: Table, j: int, rows: np.ndarray | None = None) -> Known:
    """Of the marked rows, or of all. Like its ranks, all of a sparse column includes a zero."""
    if issparse(table.matrix):
        values = table.matrix[:, [j]].toarray()[:, 0].astype(np.float64)
        values = np.append(values, [0]) if rows is None else values
        missing = np.isnan(values)
    else:
        values, missing = exact_column(table, j)
    return Known(values[~missing if rows is None else rows & ~missing], bool(missing.any()))


def midpoints(below: np.ndarray, above: np.ndarray, rounded_up: bool = False) -> np.ndarray:
    """Values in [below, above), even for adjacent, huge or infinite ones.

    In floats the midpoint of 0.1 and 0.7 falls short of 0.4. ``rounded_up`` makes up for that.
    """
    if below.dtype.kind != "f":
        return integer_midpoints(below, above)
    return intervals.find_midpoints(below, above, rounded_up)
