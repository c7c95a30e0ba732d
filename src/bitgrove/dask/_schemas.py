"""One schema for all partitions: the one that their rows would have as a single table."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from bitgrove._input import ColumnType, Schema, Table, read_table
from bitgrove._input.categories import check_count, sort_levels
from bitgrove._input.columns import Coded, ColumnError
from bitgrove._input.objects import parse
from bitgrove._input.schema import ATTOSECONDS, CATEGORY_KINDS, TIME_KINDS, object_array
from bitgrove._input.selection import select_categorical
from bitgrove._input.sources import open_table
from bitgrove._input.text import check_separator, check_text, count_codes

_CONTENTS = {
    "category": "categories",
    "ordered": "ordered categories",
    "datetime": "datetimes",
    "timedelta": "durations",
}


@dataclass(frozen=True)
class Description:
    """What one partition's columns hold."""

    number: int
    n_rows: int
    library: str | None
    schema: Schema
    # The columns without a value, whose type may be an accident of the reader.
    blank: set[int]
    # For each column of text that the user has not called categories, the rows at each level.
    text: dict[int, np.ndarray]


def describe_columns(X: Any, categorical_features: Any, number: int) -> tuple[Table, Description]:
    """Read a partition. Whether its text is meant as categories is judged later, on all rows."""
    source = open_table(X)
    listed = select_categorical(categorical_features, source)
    unlisted = set(range(source.n_columns)) - listed if source.matrix is None else set()
    text = {j for j in unlisted if _is_text(source.column, j)}
    table = read_table(X, sorted(listed | text))
    types = table.schema.types
    blank = {*table.schema.empty, *(j for j in types if _is_blank(table, j))}
    counts = {j: count_codes(table.columns[j], len(types[j].categories)) for j in text}
    return table, Description(number, table.n_rows, table.library, table.schema, blank, counts)


def _is_text(read: Any, j: int) -> bool:
    try:
        column = parse(read(j))
    except ColumnError:
        return False  # `read_table` reports it, with the column's name.
    return isinstance(column, Coded) and not column.categorical


def _is_blank(table: Table, j: int) -> bool:
    if table.matrix is not None:
        return False  # Its only type is boolean, which has no gaps.
    return bool(np.isnan(table.columns[j][0]) and np.isnan(table.columns[j]).all())


def agree_schema(parts: list[Description]) -> Schema:
    """The schema of all the rows."""
    schema = parts[0].schema
    for part in parts:
        _require_same_columns(parts[0], part)
    types = {}
    for j in sorted({j for part in parts for j in part.schema.types}):
        try:
            if (column_type := _agree_type(parts, j)) is not None:
                types[j] = column_type
                _check_text(parts, j, column_type)
        except ColumnError as error:
            raise error.about(f"Column {schema.label(j)!r}") from None
    empty = [j for j in sorted(set.intersection(*(p.blank for p in parts))) if j not in types]
    return replace(schema, types=types, empty=empty)


def _require_same_columns(first: Description, other: Description) -> None:
    own, others = (part.schema.name_list or part.schema.n_columns for part in (first, other))
    if own != others:
        raise ValueError(
            f"Partitions {first.number} and {other.number} of X have different columns: "
            f"{own!s:.200} and {others!s:.200}. Select the same ones in each, in the same order."
        )


def _agree_type(parts: list[Description], j: int) -> ColumnType | None:
    """Partitions in which the column is blank have a say only if it is blank in all."""
    typed = [part for part in parts if j in part.schema.types]
    speaking = [part for part in parts if j not in part.blank] or typed[:1]
    types = [part.schema.types.get(j) for part in speaking]
    contents = [_name_contents(column_type) for column_type in types]
    for part, found in zip(speaking, contents, strict=True):
        if found != contents[0]:
            raise ColumnError(
                f"holds {contents[0]} in partition {speaking[0].number} and {found} in partition "
                f"{part.number}. Give it one type, for example with astype or the reader's dtype."
            )
    known = [column_type for column_type in types if column_type is not None]
    if not known:
        return None
    kind = known[0].kind
    if kind in CATEGORY_KINDS:
        # A categorical dtype declares its levels even where no row has one.
        alike = [part.schema.types[j] for part in typed if part.schema.types[j].kind == kind]
        return _unite_levels(_in_finest_unit(known), alike)
    if kind in TIME_KINDS:
        return _in_finest_unit(known)
    if any(column_type.kind == "integer" for column_type in known):
        return ColumnType("integer")
    return known[0] if len(known) == len(types) else None


def _name_contents(column_type: ColumnType | None) -> str:
    if column_type is None:
        return "numbers"
    contents = _CONTENTS.get(column_type.kind, "numbers")
    return f"{contents} with a time zone" if column_type.time_zone else contents


def _in_finest_unit(types: list[ColumnType]) -> ColumnType:
    units = [column_type.unit for column_type in types if column_type.unit]
    return replace(types[0], unit=min(units, key=ATTOSECONDS.__getitem__, default=None))


def _unite_levels(united: ColumnType, types: list[ColumnType]) -> ColumnType:
    seen = dict.fromkeys(chain.from_iterable(each.categories.tolist() for each in types))
    check_count(len(seen))
    lists = [each.declared.tolist() for each in types if each.declared is not None]
    if not lists:
        return replace(united, categories=object_array(sort_levels(list(seen))))
    if united.kind == "ordered":
        declared = _unite_orders(lists)
    else:  # By first appearance, as when Dask joins categoricals of unknown levels.
        declared = list(dict.fromkeys(chain(*lists, seen)))
    categories = [level for level in declared if level in seen]
    return replace(united, categories=object_array(categories), declared=object_array(declared))


def _unite_orders(orders: list[list[Any]]) -> list[Any]:
    """The longest order if it includes the others, or else sorted order if each is sorted."""
    every = sort_levels(list(set().union(*orders)))
    for candidate in max(orders, key=len), every:
        places = {level: place for place, level in enumerate(candidate)}
        if len(places) == len(every) and all(
            o == sorted(o, key=places.__getitem__) for o in orders
        ):
            return candidate
    raise ColumnError(
        "is ordered, but no one order of its levels follows from those of its partitions. Declare "
        "them all: astype(pandas.CategoricalDtype(levels, ordered=True))."
    )


def _check_text(parts: list[Description], j: int, column_type: ColumnType) -> None:
    n_rows: Counter[Any] = Counter()
    for part in parts:
        if j in part.text:
            levels = part.schema.types[j].categories.tolist()
            n_rows.update(dict(zip(levels, part.text[j].tolist(), strict=True)))
    if n_rows:
        levels = column_type.categories.tolist()
        counts = np.array([n_rows[level] for level in levels])
        # Beside the counts, codes only tell whether there are gaps.
        gaps = np.array([np.nan]) if counts.sum() < sum(part.n_rows for part in parts) else None
        check_text(levels, gaps, counts, in_frame=bool(parts[0].library))
        if parts[0].schema.n_columns == 1:
            check_separator(parts[0].schema.label(j), levels)
