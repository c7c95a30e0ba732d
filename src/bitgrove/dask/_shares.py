"""Shares: seeded random parts of all the rows, each small enough for one worker.

Rows are dealt like cards. Each run of ``n_shares`` rows gives one to every share, from a random
first share on. So a share is spread evenly over the table however that is sorted, and a row's
share depends on its number and the seed alone, not on the partitions.

A row that matters too much to be left to one share is dealt with a shorter *period*: it goes to
one of every so many shares, and weighs that much less in each.
"""

from dataclasses import dataclass
from operator import getitem
from typing import Any

import numpy as np
from dask.sizeof import sizeof
from distributed import Client, Future
from scipy.sparse import issparse, vstack

from bitgrove._input import Schema, Table, Ticks, read_like, read_targets
from bitgrove._input.reading import match_numbers
from bitgrove._input.sources import open_table
from bitgrove._input.targets import read_some_weights
from bitgrove.dask._partitions import Partition, Place, locating
from bitgrove.dask._survey import Survey
from bitgrove.tree._targets import held_out_targets

# Every share gets about this many rows of each class, or all that there are.
FEWEST_OF_CLASS = 32
# Rare classes and heavy rows each add at most twice these parts to a share.
_PART_FOR_CLASSES = 1 / 8
_PART_FOR_WEIGHTS = 1 / 16


@dataclass(frozen=True)
class Rows:
    """Rows in the agreed terms: a share, or the piece of it that one partition gives."""

    table: Table
    # [row, output]: class numbers, or numbers.
    targets: np.ndarray
    weights: np.ndarray | None
    # What a draw of each row counts for, where a rare class is in more shares than its due.
    discounts: np.ndarray | None = None

    def __sizeof__(self) -> int:
        """What a worker goes by when it moves data to disk."""
        table = self.table
        arrays = [*(table.columns if table.matrix is None else [table.matrix])]
        arrays += [part for ticks in table.ticks.values() for part in ticks]
        return sum(map(sizeof, [*arrays, self.targets, self.weights, self.discounts]))


@dataclass(frozen=True)
class Dealer:
    survey: Survey
    n_shares: int
    # The first so many shares are wanted. It is less than all if there are fewer trees.
    n_wanted: int
    seed: int

    def deal(self, client: Client, partitions: list[Partition]) -> list[list[Future]]:
        """The pieces of each share, in the order of the rows."""
        arguments = map(list, zip(*partitions, strict=True))
        if self.n_shares == 1:
            return [client.map(_read_rows, *arguments, survey=self.survey, pure=False)]
        dealt = client.map(_deal_rows, *arguments, dealer=self, pure=False)
        shares = list(range(self.n_wanted))
        every = [hands for hands in dealt for _ in shares]
        pieces = client.map(getitem, every, shares * len(dealt), priority=1, pure=False)
        return [pieces[share :: self.n_wanted] for share in shares]

    def split(self, rows: Rows, start: int) -> list[Rows]:
        """The piece of each share among these rows, of which the first has the number ``start``."""
        n_shares, n_rows = self.n_shares, rows.table.n_rows
        by_weight = self._find_weight_periods(rows)
        periods = np.minimum(by_weight, self._find_class_periods(rows))
        rows = Rows(
            rows.table,
            rows.targets,
            None if rows.weights is None else rows.weights * (by_weight / n_shares),
            None if rows.targets.dtype.kind == "f" else periods / by_weight,
        )
        slots = draw_slots(np.arange(start, start + n_rows), periods, self.seed)
        repeated = np.flatnonzero(periods < n_shares)
        own_slots, own_periods = slots[repeated], periods[repeated]
        slots[repeated] = n_shares
        order = np.argsort(slots.astype(np.min_scalar_type(n_shares)), kind="stable")
        edges = np.searchsorted(slots[order], np.arange(self.n_wanted + 1))
        pieces = []
        for share in range(self.n_wanted):
            chosen = order[edges[share] : edges[share + 1]]
            if len(again := repeated[own_slots == share % own_periods]):
                chosen = np.sort(np.concatenate([chosen, again]))
            pieces.append(_take(rows, chosen))
        return pieces

    def _find_weight_periods(self, rows: Rows) -> np.ndarray:
        """A row that holds much of the total weight would sway only the trees of its share."""
        if rows.weights is None:
            return np.full(rows.table.n_rows, self.n_shares)
        n_extra = self.survey.n_rows / self.n_shares * _PART_FOR_WEIGHTS
        with np.errstate(divide="ignore", over="ignore"):
            return self._as_periods(self.survey.total_weight / rows.weights / n_extra)

    def _find_class_periods(self, rows: Rows) -> np.ndarray | int:
        """A class that most trees never saw could not win a vote."""
        if (sizes := self.survey.class_sizes) is None:
            return self.n_shares
        n_extra = self.survey.n_rows / self.n_shares * _PART_FOR_CLASSES
        periods = self._as_periods(sizes / min(FEWEST_OF_CLASS, n_extra / len(sizes)))
        return np.asarray(periods[rows.targets].min(axis=1))

    def _as_periods(self, longest: np.ndarray) -> np.ndarray:
        return np.asarray(np.clip(longest, 1, self.n_shares), np.int64)


def draw_slots(numbers: np.ndarray, periods: np.ndarray, seed: int) -> np.ndarray:
    """Each row's place in its run of ``period`` rows, turned by a hash of the run (SplitMix64)."""
    bits = ((numbers // periods).astype(np.uint64) + np.uint64(seed << 32)) * 0x9E3779B97F4A7C15
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    return np.asarray((numbers + ((bits ^ bits >> 31) >> 2).astype(np.int64)) % periods)


def _deal_rows(place: Place, X: Any, y: Any, sample_weight: Any, dealer: Dealer) -> list[Rows]:
    return dealer.split(_read_rows(place, X, y, sample_weight, dealer.survey), place.start)


def _read_rows(place: Place, X: Any, y: Any, sample_weight: Any, survey: Survey) -> Rows:
    schema = survey.schema
    with locating(place.number, place.start):
        table = read_like(X, schema, "X", extend=True)
        if survey.classes is None:
            targets = read_targets(y, table.n_rows)
        else:
            targets = held_out_targets(y, table.n_rows, survey.classes, "").values
        new_class = survey.classes is not None and targets.min() < 0
        if table.n_rows != place.n_rows or new_class or _count(table.schema) != _count(schema):
            raise ValueError(
                "A partition was lost, and had other rows when it was computed again. Seed "
                "whatever makes X and y, or store them first."
            )
        _require_whole_numbers(X, schema)
    matrix = table.matrix.tocsr() if issparse(table.matrix) else table.matrix
    # The levels may be many, so pieces travel without them.
    columns = table.columns if matrix is None else None
    bare = Table(Schema(schema.n_columns), table.n_rows, matrix, columns, table.ticks)
    return Rows(bare, targets, read_some_weights(sample_weight, table.n_rows))


def _count(schema: Schema) -> int:
    return sum(len(column_type.categories) for column_type in schema.types.values())


def _require_whole_numbers(X: Any, schema: Schema) -> None:
    """Beside big integers a fraction would be rounded."""
    for j, column_type in schema.types.items():
        if column_type.kind == "integer":
            values = match_numbers(open_table(X).column(j))
            if values.dtype.kind == "f" and (np.floor(values) < values).any():
                raise ValueError(
                    f"Column {schema.label(j)!r} holds fractions in one partition, and in another "
                    "integers that no float holds exactly. Convert it all to integers or to floats."
                )


def _take(rows: Rows, chosen: np.ndarray) -> Rows:
    others = rows.weights, rows.discounts
    weights, discounts = (None if values is None else values[chosen] for values in others)
    return Rows(rows.table.take(chosen), rows.targets[chosen], weights, discounts)


def join_pieces(pieces: list[Rows], schema: Schema) -> Rows:
    """A whole share."""
    tables = [piece.table for piece in pieces]
    n_rows = sum(table.n_rows for table in tables)
    matrices = [table.matrix for table in tables]
    if any(map(issparse, matrices)):
        table = read_like(vstack(matrices, format="csr"), schema, "X")
    elif all(matrix is not None for matrix in matrices):
        table = Table(schema, n_rows, np.concatenate(matrices))
    else:
        columns = list(map(np.concatenate, zip(*(t.columns for t in tables), strict=True)))
        ticks = {
            j: Ticks(*map(np.concatenate, zip(*(t.ticks[j] for t in tables), strict=True)))
            for j in tables[0].ticks
        }
        table = Table(schema, n_rows, None, columns, ticks)
    return Rows(
        table,
        np.concatenate([piece.targets for piece in pieces]),
        _join([piece.weights for piece in pieces]),
        _join([piece.discounts for piece in pieces]),
    )


def _join(parts: list[Any]) -> np.ndarray | None:
    return None if parts[0] is None else np.concatenate(parts)
