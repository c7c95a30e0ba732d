"""Finding columns by name, position or mask."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from bitgrove._input.schema import Schema
from bitgrove._input.sources import Source


def show_some(values: list[Any]) -> str:
    """A list for a message, cut short if it is long."""
    shown = ", ".join(f"{value!r:.80}" for value in values[:5])
    return shown if len(values) <= 5 else f"{shown} and {len(values) - 5} more"


def require_distinct(names: list[str], argument: str = "X") -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(
            f"{argument} has more than one column named {show_some(repeated)}. Rename or drop the "
            "repeats."
        )


def select_categorical(selection: Any, source: Source) -> set[int]:
    """The positions that ``categorical_features`` names."""
    advice = "String and categorical columns need no listing."
    return select_columns(selection, source, "categorical_features", advice)


def select_columns(selection: Any, source: Source, parameter: str, advice: str) -> set[int]:
    """The positions that a parameter names. ``advice`` ends the error for a wrong type."""
    if selection is None:
        return set()
    if isinstance(selection, (str, bytes)) or not isinstance(selection, Iterable):
        raise ValueError(
            f"{parameter} must be None, a list of names or positions, or a boolean mask, "
            f"not {selection!r}. {advice}"
        )
    items = list(selection)
    if items and all(isinstance(item, (bool, np.bool_)) for item in items):
        if len(items) != source.n_columns:
            raise ValueError(
                f"{parameter} is a mask of {len(items)} values, but X has "
                f"{source.n_columns} columns."
            )
        return set(np.flatnonzero(items).tolist())
    positions = {name: j for j, name in enumerate(source.names or ())}
    return {find_column(item, positions, source.n_columns, parameter) for item in items}


def find_column(item: Any, positions: dict[str, int], n_columns: int, parameter: str) -> int:
    """The position that a parameter means by a name or a position."""
    if isinstance(item, str) and item in positions:
        return positions[item]
    if np.issubdtype(type(item), np.integer) and -n_columns <= item < n_columns:
        return int(item) % n_columns
    names = f"the names {show_some(list(positions))}" if positions else "no names"
    raise ValueError(
        f"{parameter} lists {item!r}, which is not a column of X. Its columns have the "
        f"positions 0 to {n_columns - 1}, and {names}."
    )


def find_fitted_column(item: Any, schema: Schema, parameter: str) -> int:
    """`find_column` among the columns of a schema."""
    positions = {name: j for j, name in enumerate(schema.name_list or ())}
    return find_column(item, positions, schema.n_columns, parameter)


def align(source: Source, schema: Schema, owner: str, argument: str) -> Source:
    """Put the columns in fitted order: by name if both sides have names, otherwise as they are."""
    names, fitted = source.names, schema.name_list
    if names is None or fitted is None or names == fitted:
        if source.n_columns != schema.n_columns:
            raise ValueError(
                f"{argument} has {source.n_columns} features, but {owner} is expecting "
                f"{schema.n_columns} features as input."
            )
        return source
    _require_fitted_names(names, fitted, owner, argument)
    positions = {name: j for j, name in enumerate(names)}
    if source.matrix is not None:
        return source._replace(matrix=source.matrix[:, [positions[name] for name in fitted]])
    return source._replace(columns=[source.columns[positions[name]] for name in fitted])


def _require_fitted_names(names: list[str], fitted: list[str], owner: str, argument: str) -> None:
    require_distinct(names, argument)
    given, known = set(names), set(fitted)
    if given == known:
        return
    faults = []
    if absent := [name for name in fitted if name not in given]:
        faults.append(f"lacks {show_some(absent)}")
    if extra := [name for name in names if name not in known]:
        faults.append(f"has {show_some(extra)} in addition")
    columns = f"{owner}.feature_names_in_" if owner.isidentifier() else "X"
    raise ValueError(
        f"The feature names should match those that were passed during fit, but {argument} "
        f"{' and '.join(faults)}. Pass the columns of {columns}, in any order."
    )
