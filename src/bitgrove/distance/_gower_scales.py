"""Gower's view of a table: each column's kind, range and weight, and rows scaled by them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bitgrove._checks import require, require_array, require_indices, require_within
from bitgrove._input import Schema, Table, Ticks, read_like, read_table, require_dense
from bitgrove._input.parameters import read_floats
from bitgrove._input.schema import CATEGORY_KINDS, object_array
from bitgrove._input.selection import align, find_column, select_categorical, select_columns
from bitgrove._input.sources import Source, open_table
from bitgrove._state import Record

OWNER = "Gower"
# Values far outside a frozen range are cut off here, so that their differences stay finite.
_FARTHEST = 1e300


@dataclass(frozen=True, eq=False)
class GowerScales(Record):
    """The columns that count, and how to bring each to the scale of its weight.

    Attributes
    ----------
    order : ndarray
        Their positions in the table: first those without gaps in fit, and last the asymmetric.
    half_lows, half_ranges : ndarray
        In that order. Halves, since the range of finite numbers can overflow.
    origins : dict
        By position, the tick from which a column of times or big integers is counted.
    unused : ndarray
        The other positions. With them, a model file cannot claim more columns than it stores.
    """

    schema: Schema
    order: np.ndarray
    n_symmetric: int
    weights: np.ndarray
    half_lows: np.ndarray
    half_ranges: np.ndarray
    origins: dict[int, int]
    unused: np.ndarray

    def scale(self, table: Table) -> np.ndarray:
        """Rows in which a column's whole range, or a change of category, is at least its weight."""
        values = _to_numbers(table, self.origins).take(self.order, axis=1)
        self._require_valid(values)
        constant = self.half_ranges == 0
        values *= 0.5
        values -= self.half_lows
        if constant.any():
            values[:, constant] = np.sign(values[:, constant])
        with np.errstate(over="ignore", invalid="ignore"):  # Y's infinity is refused after X.
            values /= np.where(constant, 1, self.half_ranges)
        values.clip(-_FARTHEST, _FARTHEST, out=values)
        values *= self.weights
        return values

    def _require_valid(self, values: np.ndarray) -> None:
        faults = np.isinf(values)
        if self.n_symmetric < len(self.order):
            flags = values[:, self.n_symmetric :]
            faults[:, self.n_symmetric :] = (flags != 0) & (flags != 1) & ~np.isnan(flags)
        if not faults.any():
            return
        row, place = divmod(int(faults.argmax()), values.shape[1])
        rule = "asymmetric_features need booleans, or 0 and 1. Convert it, or do not list it"
        if place < self.n_symmetric:
            rule = "Gower needs a finite range. Replace it with a number, or with NaN for a gap"
        raise ValueError(
            f"Column {self.schema.label(self.order[place])!r} holds {values[row, place]} in row "
            f"{row}, but {rule}."
        )

    def ranges(self) -> np.ndarray:
        """Each column's range, in the table's order. NaN where no range is used."""
        ranges = np.full(self.schema.n_columns, np.nan)
        with np.errstate(over="ignore"):
            ranges[self.order[: self.n_symmetric]] = 2 * self.half_ranges[: self.n_symmetric]
        ranges[_of_kind(self.schema, "category", "boolean")] = np.nan
        return ranges

    def check(self) -> None:
        require_indices(self.order, "the columns' order", self.schema.n_columns, None)
        n_unused = self.schema.n_columns - len(self.order)
        require_indices(self.unused, "the unused columns", self.schema.n_columns, n_unused)
        require_within(self.n_symmetric, "the number of symmetric columns", 0, len(self.order))
        for name in ("weights", "half_lows", "half_ranges"):
            require_array(getattr(self, name), name, np.float64, len(self.order))
        require(self.origins.keys() == self.schema.wide, "the origins do not fit the columns")


def refuse_sparse(X: Any, argument: str) -> None:
    other_way = "use metric='manhattan' or 'jaccard', which take sparse input"
    require_dense(X, "Gower", other_way, argument)


def learn_scales(
    X: Any,
    Y: Any,
    weights: Any = None,
    categorical_features: Any = None,
    asymmetric_features: Any = None,
) -> tuple[GowerScales, list[Table]]:
    """The scales of X and Y together, and those tables. Parameters refer to the columns of X."""
    refuse_sparse(X, "X")
    refuse_sparse(Y, "Y")
    source = open_table(X)
    column_weights = _read_weights(weights, source)
    categorical = _to_mask(select_categorical(categorical_features, source), source)
    advice = "Put a single name in a list."
    listed = select_columns(asymmetric_features, source, "asymmetric_features", advice)
    tables, places = _read_tables(X, Y, source, categorical)
    return _measure(tables, column_weights[places], _to_mask(listed, source)[places]), tables


def _read_tables(
    X: Any, Y: Any, source: Source, categorical: np.ndarray
) -> tuple[list[Table], np.ndarray]:
    """The tables in one schema, and where X has each of that schema's columns.

    The longer table sets the types: a few rows, written by hand, declare no order of levels.
    """
    places = np.arange(source.n_columns)
    if Y is None:
        return [read_table(X, categorical)], places
    other = open_table(Y, "Y")
    names = None if source.names is None else object_array(source.names)
    align(other, Schema(source.n_columns, names), OWNER, "Y")
    if other.n_rows <= source.n_rows:
        first = read_table(X, categorical)
        second = read_like(Y, first.schema, OWNER, extend=True, argument="Y")
        first.schema = second.schema
        return [first, second], places
    if source.names and other.names:
        positions = {name: j for j, name in enumerate(source.names)}
        places = np.array([positions[name] for name in other.names])
    second = read_table(Y, categorical[places])
    first = read_like(X, second.schema, OWNER, extend=True)
    second.schema = first.schema
    return [first, second], places


def _measure(tables: list[Table], weights: np.ndarray, asymmetric: np.ndarray) -> GowerScales:
    schema = tables[0].schema
    _require_flags(schema, asymmetric)
    origins = {j: _least_tick([table.ticks[j] for table in tables]) for j in tables[0].ticks}
    values = np.concatenate([_to_numbers(table, origins) for table in tables])
    half_lows = np.fmin.reduce(values) / 2
    with np.errstate(invalid="ignore"):  # An infinity is refused when the rows are scaled.
        half_ranges = np.fmax.reduce(values) / 2 - half_lows
    counts = (weights > 0) & ~np.isnan(half_lows)
    used = np.flatnonzero(counts)
    binary = asymmetric | _of_kind(schema, "boolean")
    half_lows[binary], half_ranges[binary] = 0, 0.5
    # Codes are set two weights apart, so that rounding cannot bring them closer than one.
    half_ranges[_of_kind(schema, "category")] = 0.25
    ranks = np.where(asymmetric, 2, np.isnan(values).any(axis=0))
    order = used[ranks[used].argsort(kind="stable")]
    n_symmetric = len(order) - int(asymmetric[order].sum())
    return GowerScales(
        schema,
        order,
        n_symmetric,
        weights[order],
        half_lows[order],
        half_ranges[order],
        origins,
        np.flatnonzero(~counts),
    )


def _require_flags(schema: Schema, asymmetric: np.ndarray) -> None:
    for j, column in schema.types.items():
        blank = column.kind in CATEGORY_KINDS and not len(column.categories)
        if asymmetric[j] and column.kind != "boolean" and not blank:
            raise ValueError(
                f"Column {schema.label(j)!r} is of the kind {column.kind!r}, but "
                "asymmetric_features need booleans, or 0 and 1. Convert it so that True means "
                "present, or do not list it."
            )


def _to_numbers(table: Table, origins: dict[int, int]) -> np.ndarray:
    """The table as float64. It may be the caller's array."""
    if table.matrix is not None:
        return table.matrix.astype(np.float64, copy=False)
    columns = np.array(table.columns, np.float64)
    for j, origin in origins.items():
        finite = np.isfinite(columns[j])
        columns[j, finite] = _count_from(origin, table.ticks[j].values[finite])
    return columns.T


def _least_tick(parts: list[Ticks]) -> int:
    present = [part.values[~part.missing] for part in parts]
    return min((int(values.min()) for values in present if len(values)), default=0)


def _count_from(origin: int, ticks: np.ndarray) -> np.ndarray:
    """Subtract before rounding to floats, so that a large offset costs no digits."""
    if len(ticks) and max(abs(origin), -int(ticks.min()), int(ticks.max())) < 2**62:
        return ticks - origin
    largest = int(np.finfo(np.float64).max)
    return (ticks.astype(object) - origin).clip(-largest, largest)


def _of_kind(schema: Schema, *kinds: str) -> np.ndarray:
    mask = np.zeros(schema.n_columns, bool)
    mask[[j for j, column in schema.types.items() if column.kind in kinds]] = True
    return mask


def _to_mask(positions: set[int], source: Source) -> np.ndarray:
    mask = np.zeros(source.n_columns, bool)
    mask[list(positions)] = True
    return mask


def _read_weights(given: Any, source: Source) -> np.ndarray:
    """A weight for each column, scaled by a power of two so that their sum cannot overflow."""
    weights = np.ones(source.n_columns)
    if given is None:
        return weights
    columns, values = list(range(source.n_columns)), given
    if hasattr(given, "items"):
        positions = {name: j for j, name in enumerate(source.names or ())}
        by_key = dict(given.items())
        columns = [find_column(key, positions, source.n_columns, "weights") for key in by_key]
        values = list(by_key.values())
    try:
        weights[columns] = read_floats(values, "weights").reshape(len(columns))
    except ValueError:
        raise ValueError(
            f"weights must be a number for each of the {source.n_columns} columns, or a dict from "
            f"names to numbers, not {given!r:.80}."
        ) from None
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(
            f"weights must be finite, not negative and not all zero, but they are {given!r:.80}."
        )
    return np.ldexp(weights, -np.frexp(weights.max())[1])
