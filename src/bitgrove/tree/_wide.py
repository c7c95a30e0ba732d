"""Wide columns: big integers, datetimes and durations, which float64 cannot compare exactly.

Kernels see small stand-ins that keep the order. A model holds each wide column's *cuts*, its
sorted exact thresholds, and a node's threshold is an index into them. A column of plain numbers
may have cuts too: ID3 branches on the interval between them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bitgrove._core.tree import intervals
from bitgrove._input import Table, Ticks
from bitgrove.tree._grove import Grove
from bitgrove.tree._nodes import Nodes, columns_of, pairs_of, thresholds_of

Cuts = dict[int, np.ndarray]
_EXACT_BITS = 52


def training_source(table: Table) -> Any:
    """The table as the kernels read it when they grow trees."""
    stand_ins = {j: _with_gaps(_order_preserving(ticks), ticks) for j, ticks in table.ticks.items()}
    return _with_stand_ins(table, stand_ins)


def prediction_source(table: Table, cuts: Cuts) -> Any:
    """The table as the kernels read it when they walk trees that have these cuts."""
    if table.matrix is not None and not cuts:
        return table.matrix
    return _with_stand_ins(table, {j: _place_column(table, j, cuts[j]) for j in cuts})


def settle_cuts(
    new_trees: list[Nodes], table: Table, old_trees: Sequence[Nodes], old_cuts: Cuts, drawn: bool
) -> tuple[list[Any], Cuts]:
    """Set the wide thresholds of freshly grown trees, and renumber those of earlier ones.

    A fresh node holds the two training rows that its threshold lies between or, if cuts were
    ``drawn``, a threshold among the stand-ins. Surrogates are never drawn.
    """
    if not table.ticks:
        return (old_trees.stored if isinstance(old_trees, Grove) else []) + new_trees, {}
    tests = [part for tree in new_trees for part in (tree.splits, tree.surrogates)]
    cuts = {}
    for j, ticks in table.ticks.items():
        places = [_cutting(part, j) for part in tests]
        to_ticks = _undo_stand_ins(ticks) if drawn else None
        values = []
        for k, (part, where) in enumerate(zip(tests, places, strict=True)):
            if to_ticks and k % 2 == 0:
                values.append(to_ticks(thresholds_of(part)[where]))
            else:
                values.append(integer_midpoints(*ticks.values[pairs_of(part)[where].T]))
        cuts[j] = np.unique(np.concatenate([*values, old_cuts[j]] if old_cuts else values))
        for part, where, exact in zip(tests, places, values, strict=True):
            thresholds_of(part)[where] = _place(exact, cuts[j])
    return [renumber_cuts(tree, old_cuts, cuts) for tree in old_trees] + new_trees, cuts


def unite_cuts(several: Sequence[Cuts]) -> Cuts:
    """Every cut of trees that were grown apart, on tables of one schema."""
    return {j: np.unique(np.concatenate([cuts[j] for cuts in several])) for j in several[0]}


def renumber_cuts(tree: Nodes, own: Cuts, cuts: Cuts) -> Nodes:
    """The same tree, with thresholds that index ``cuts``, which include its ``own``."""
    tree = replace(tree, splits=tree.splits.copy(), surrogates=tree.surrogates.copy())
    for part in tree.splits, tree.surrogates:
        thresholds = thresholds_of(part)
        for j, values in own.items():
            where = _cutting(part, j)
            thresholds[where] = _place(values[thresholds[where].astype(np.intp)], cuts[j])
    return tree


def _cutting(splits: np.ndarray, j: int) -> np.ndarray:
    """An infinite threshold parts the known values from the missing, and needs no cut."""
    return (columns_of(splits) == j) & (thresholds_of(splits) != np.inf)


def _with_stand_ins(table: Table, stand_ins: dict[int, np.ndarray]) -> Any:
    if table.matrix is not None and not stand_ins:
        return table.matrix
    columns = list(table.columns)
    for j, column in stand_ins.items():
        columns[j] = column
    return columns


def _with_gaps(stand_ins: np.ndarray, ticks: Ticks) -> np.ndarray:
    return np.where(ticks.missing, np.nan, stand_ins)


def _place_column(table: Table, j: int, cuts: np.ndarray) -> np.ndarray:
    if j in table.ticks:
        return _with_gaps(_place(table.ticks[j].values, cuts), table.ticks[j])
    return intervals.number_intervals(table.columns[j], cuts)


def _order_preserving(ticks: Ticks) -> np.ndarray:
    """Exact floats in the values' order, and spaced as they are, which random cuts rely on."""
    known = ticks.values[~ticks.missing]
    if not len(known):
        return np.zeros(len(ticks.values))
    values = np.where(ticks.missing, known[0], ticks.values)
    lowest = int(known.min())
    shift = (int(known.max()) - lowest).bit_length() - _EXACT_BITS
    if shift <= 0:
        return (values - lowest).astype(np.float64)
    ranks = np.unique(values, return_inverse=True)[1]  # They part the values that the shift joins.
    return ((values >> shift) - (lowest >> shift) + ranks).astype(np.float64)


def _undo_stand_ins(ticks: Ticks) -> Callable[[np.ndarray], np.ndarray]:
    """A function from thresholds among the stand-ins to exact ones that part the rows alike."""
    values, rows = np.unique(ticks.values[~ticks.missing], return_index=True)
    stand_ins = _order_preserving(ticks)[~ticks.missing][rows]

    def to_ticks(thresholds: np.ndarray) -> np.ndarray:
        below = np.searchsorted(stand_ins, thresholds, side="right") - 1
        above = np.minimum(below + 1, len(values) - 1)
        share = (thresholds - stand_ins[below]) / np.maximum(stand_ins[above] - stand_ins[below], 1)
        steps = np.minimum(share * 2**_EXACT_BITS, 2**_EXACT_BITS - 1).astype(np.int64)
        lows = values[below].astype(object)
        gaps = values[above].astype(object) - lows
        return (lows + (gaps * steps.astype(object) >> _EXACT_BITS)).astype(values.dtype)

    return to_ticks


def integer_midpoints(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Rounded down, without overflow."""
    return (below >> 1) + (above >> 1) + (below & above & 1)


def _place(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """How many cuts lie below each value. So a value is at most cuts[i] if its place is."""
    return np.searchsorted(cuts.astype(object) if values.dtype == object else cuts, values)
