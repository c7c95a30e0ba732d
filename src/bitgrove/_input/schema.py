"""The schema: what a model remembers about the columns it was fitted on."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from bitgrove._checks import require, require_array, require_type, require_within
from bitgrove._lazy import cached_property
from bitgrove._limits import MAX_COLUMNS
from bitgrove._state import Record

Kind = Literal["boolean", "category", "ordered", "integer", "datetime", "timedelta"]
CATEGORY_KINDS = ("category", "ordered")
TIME_KINDS = ("datetime", "timedelta")
_SECOND = 10**18
ATTOSECONDS = {
    "W": 7 * 86400 * _SECOND,
    "D": 86400 * _SECOND,
    "h": 3600 * _SECOND,
    "m": 60 * _SECOND,
    **{
        unit: _SECOND // 1000**i for i, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])
    },
}
_LEVEL_TYPES = frozenset([str, bytes, bool, int, float])


def object_array(values: Any) -> np.ndarray:
    """A 1-D object array, whatever the values are."""
    return np.fromiter(values, dtype=object, count=len(values))


@dataclass(frozen=True, eq=False)
class ColumnType(Record):
    """The type of a column that is not plain numbers.

    Attributes
    ----------
    kind : str
        "integer" is only for integers too large for float64 to keep their midpoints.
    categories : object array
        The levels seen in fit, as plain Python values: in declared order, or else sorted. An
        ordered column has all its declared levels.
    declared : object array or None
        Every level of a categorical dtype, seen or not.
    unit : str or None
        NumPy's name for one tick of a datetime or timedelta. Times that are categories have
        one too.
    time_zone : str or None
        None if the datetimes were naive. Otherwise their zone, and ticks count in UTC.
    """

    kind: Kind
    categories: np.ndarray = field(default_factory=lambda: object_array(()))
    declared: np.ndarray | None = None
    unit: str | None = None
    time_zone: str | None = None

    @cached_property
    def codes(self) -> dict[Any, float]:
        """Each level's code, and NaN for None."""
        levels = self.categories.tolist()
        return dict(zip(levels, range(len(levels)), strict=True)) | {None: np.nan}

    def to_values(self, ticks: Any) -> np.ndarray:
        """Turn ticks into the user's values: integers, datetime64 (in UTC) or timedelta64."""
        if self.kind in TIME_KINDS:
            return np.asarray(ticks, dtype=np.int64).astype(f"{self.kind}64[{self.unit}]")
        # NumPy would make floats of a list that mixes negative integers with ones past 2**63.
        return ticks if isinstance(ticks, np.ndarray) else np.array(ticks, dtype=object)

    def check(self) -> None:
        for levels in (self.categories, self.declared):
            if levels is not None:
                require_array(levels, "a column's levels", object, None)
                require(set(map(type, levels)) <= _LEVEL_TYPES, "a level is no plain value")
                require(len(set(levels)) == len(levels), "a column has a level twice")
        if self.unit is not None or self.kind in TIME_KINDS:
            require(self.unit in ATTOSECONDS, f"{self.unit!r} is no unit of time")


@dataclass(frozen=True, eq=False)
class Schema(Record):
    """The names and types of a table's columns. Columns absent from `types` are plain numbers.

    Those listed in `empty` held nothing but NaN, which says nothing of their real type.
    """

    n_columns: int
    names: np.ndarray | None = None
    types: dict[int, ColumnType] = field(default_factory=dict)
    empty: list[int] = field(default_factory=list)

    def label(self, j: int) -> str:
        """The name of column ``j`` for messages and tables."""
        return f"x{j}" if self.names is None else self.names[j]

    @cached_property
    def name_list(self) -> list[str] | None:
        return None if self.names is None else self.names.tolist()

    @cached_property
    def row_codes(self) -> list[dict[Any, float] | None] | None:
        """Each column's level codes, or None for numbers. None if any has times or ticks."""
        codes: list[dict[Any, float] | None] = [None] * self.n_columns
        for j, column in self.types.items():
            if column.kind in CATEGORY_KINDS and not column.unit:
                codes[j] = column.codes
            elif column.kind != "boolean":
                return None
        return codes

    @property
    def wide(self) -> set[int]:
        """The columns that are read as ticks."""
        return {j for j, column in self.types.items() if column.kind in ("integer", *TIME_KINDS)}

    @cached_property
    def is_numeric(self) -> bool:
        """Whether a matrix of numbers can stand for such a table as it is."""
        return all(column.kind == "boolean" for column in set(self.types.values()))

    def check(self) -> None:
        require_within(self.n_columns, "the number of columns", 1, MAX_COLUMNS)
        known = all(0 <= j < self.n_columns for j in [*self.types, *self.empty])
        require(known, "a type is of a column that the table lacks")
        if self.names is not None:
            require_array(self.names, "the column names", object, self.n_columns)
            require_type(self.name_list, "a column name", list[str])
            require(len(set(self.names)) == self.n_columns, "two columns have one name")
