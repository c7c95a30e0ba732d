"""Conditions: what each branch of a tree asks of a row, exactly and without words.

They are stated in a column's *exact values*: floats for numbers and booleans, codes for
categories, and integer ticks for big integers and times.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bitgrove._input import Schema
from bitgrove._input.schema import CATEGORY_KINDS
from bitgrove.tree._nodes import (
    COLUMN_SHIFT,
    Kind,
    Nodes,
    columns_of,
    kinds_of,
    pairs_of,
    thresholds_of,
)
from bitgrove.tree._wide import Cuts

_NO_LEVELS: frozenset[int] = frozenset()


class Condition(NamedTuple):
    """A known value passes if it is in the interval and among the levels. By default all do."""

    column: int
    # low < value <= high, and None is no bound.
    low: Any = None
    high: Any = None
    # The codes that pass or, if `excluded`, those that do not.
    levels: frozenset[int] = _NO_LEVELS
    excluded: bool = True
    # The share of a row that passes if its value is missing and no surrogate decides.
    missing: float = 0.0
    # Whether surrogates can let such a row pass.
    by_surrogates: bool = False

    @property
    def admits_known(self) -> bool:
        bounded = self.low is not None and self.high is not None
        return (self.excluded or bool(self.levels)) and not (bounded and self.low >= self.high)

    @property
    def admits_missing(self) -> bool:
        return self.missing > 0 or self.by_surrogates

    def admits(self, value: Any) -> bool:
        """Whether a known value passes."""
        return (
            (self.low is None or value > self.low)
            and (self.high is None or value <= self.high)
            and (value in self.levels) != self.excluded
        )

    def admits_each(self, values: np.ndarray) -> np.ndarray:
        """`admits`, for an array of values."""
        met = np.full(len(values), self.excluded)
        if self.levels:
            met ^= np.isin(values, list(self.levels))
        if self.low is not None:
            met &= values > self.low
        if self.high is not None:
            met &= values <= self.high
        return met

    def with_missing(self, share: float, by_surrogates: bool = False) -> "Condition":
        return Condition(*self[:5], share, by_surrogates)

    def merge(self, other: "Condition") -> "Condition":
        """What passes both conditions, which are on one column."""
        if self.excluded:
            levels = self.levels | other.levels if other.excluded else other.levels - self.levels
        else:
            levels = self.levels - other.levels if other.excluded else self.levels & other.levels
        return Condition(
            self.column,
            other.low if self.low is None else _tighter(max, self.low, other.low),
            other.high if self.high is None else _tighter(min, self.high, other.high),
            levels,
            self.excluded and other.excluded,
            self.missing * other.missing,
            (self.by_surrogates or other.by_surrogates)
            and (self.admits_missing and other.admits_missing),
        )


def _tighter(choose: Any, bound: Any, other: Any) -> Any:
    return bound if other is None else choose(bound, other)


@dataclass(frozen=True)
class Branches:
    """Reads the conditions of a fitted tree's branches from its node store."""

    nodes: Nodes
    schema: Schema
    cuts: Cuts

    def of(self, node: int) -> list[Condition]:
        """The condition of each child of an inner node."""
        nodes = self.nodes
        _, rule, first = nodes.splits.item(node)
        if rule >> 1 & 7 == Kind.BRANCHES:
            start = nodes.pairs[node, 0]
            asked, missing_branch = self._multiway(node, rule >> COLUMN_SHIFT), nodes.levels[start]
        else:
            asked, missing_branch = self._binary(nodes.splits, node), rule & 1
        if nodes.spreads_missing:
            shares = (nodes.weights[first : first + len(asked)] / nodes.weights[node]).tolist()
            return list(map(Condition.with_missing, asked, shares))
        if self.surrogate_places(node):
            asked = [known.with_missing(0.0, True) for known in asked]
        known = asked[missing_branch]
        asked[missing_branch] = known.with_missing(1.0, known.by_surrogates)
        return asked

    def surrogate_places(self, node: int) -> range:
        """Where a node's surrogates are in the store, the best first."""
        starts = self.nodes.surrogate_starts
        return range(0) if starts is None else range(starts[node], starts[node + 1])

    def of_surrogate(self, place: int) -> list[Condition]:
        """What a surrogate sends to the first child, and to the second. It may leave some open."""
        sides = self._binary(self.nodes.surrogates, place)
        _, rule, flipped = self.nodes.surrogates.item(place)
        return sides[::-1] if rule >> 1 & 7 == Kind.THRESHOLD and flipped else sides

    def each(self) -> Iterator[tuple[int, Condition]]:
        """Every node but the root, with the condition that leads to it from its parent."""
        first_children = self.nodes.first_children.tolist()
        for node in np.flatnonzero(~self.nodes.is_leaf).tolist():
            yield from enumerate(self.of(node), first_children[node])

    def merged(self) -> Iterator[tuple[int, dict[int, Condition]]]:
        """Every leaf, with one condition for each column on its path, in order of first use."""
        first_children = self.nodes.first_children.tolist()
        waiting: list[tuple[int, dict[int, Condition]]] = [(0, {})]
        if first_children[0] < 0:
            yield waiting.pop()
        while waiting:
            node, above = waiting.pop()
            for child, asked in enumerate(self.of(node), first_children[node]):
                earlier = above.get(asked.column)
                path = above | {asked.column: asked if earlier is None else earlier.merge(asked)}
                if first_children[child] < 0:
                    yield child, path
                else:
                    waiting.append((child, path))

    def rounded(self, digits: int | None, decimals: int = 1) -> "Branches":
        """The same tree with its cuts on plain numbers rounded for reading, yet kept distinct."""
        if digits is None:
            return self
        tests = np.concatenate([self.nodes.splits, self.nodes.surrogates])
        thresholds, columns = thresholds_of(tests), columns_of(tests)
        places = np.flatnonzero(kinds_of(tests) == Kind.THRESHOLD)
        for j, group in groups(columns[places]):
            if j not in self.schema.types and j not in self.cuts:
                own = thresholds[places[group]]
                distinct = np.array(sorted(set(own.tolist())))
                short = round_apart(distinct, digits, decimals)
                thresholds[places[group]] = short[distinct.searchsorted(own)]
        splits, surrogates = tests[: len(self.nodes)], tests[len(self.nodes) :]
        cuts = {
            j: values if j in self.schema.types else round_apart(values, digits, decimals)
            for j, values in self.cuts.items()
        }
        return Branches(
            replace(self.nodes, splits=splits, surrogates=surrogates), self.schema, cuts
        )

    def _binary(self, splits: np.ndarray, at: int) -> list[Condition]:
        test, rule, _ = splits.item(at)
        j, kind = rule >> COLUMN_SHIFT, rule >> 1 & 7
        if kind == Kind.THRESHOLD:
            cut = thresholds_of(splits).item(at)
            if cut == math.inf:
                return [Condition(j), Condition(j, excluded=False)]
            if j in self.cuts:
                cut = self.cuts[j].item(int(cut))
            return [Condition(j, None, cut), Condition(j, cut)]
        if kind == Kind.LEVEL_MASK:
            codes = [code for code in range(test.bit_length()) if test >> code & 1]
        else:
            start, size = pairs_of(splits)[at].tolist()
            codes = self.nodes.levels[start : start + size].tolist()
        if kind == Kind.LEVEL_SIDES:
            return [_among(j, [c >> 1 for c in codes if c & 1 == side]) for side in (0, 1)]
        return [Condition(j, levels=frozenset(codes)), _among(j, codes)]

    def _multiway(self, node: int, j: int) -> list[Condition]:
        start, n_children = self.nodes.pairs[node].tolist()
        missing_branch, n_listed = self.nodes.levels[start : start + 2].tolist()
        codes = self.nodes.levels[start + 2 : start + 2 + n_listed].tolist()
        if j in self.cuts:
            edges = [None, *self.cuts[j].tolist(), None]
            asked = [Condition(j, low, high) for low, high in pairwise(edges)]
        elif codes:
            asked = [*(_among(j, [code]) for code in codes), Condition(j, levels=frozenset(codes))]
        else:
            n_levels = len(self.schema.types[j].categories) if self.has_levels(j) else 2
            asked = [_among(j, [code]) for code in range(min(n_levels, n_children))]
            if n_levels > n_children:
                asked[missing_branch] = _among(j, [missing_branch, *range(n_children, n_levels)])
        return (asked + [Condition(j, excluded=False)] * (n_children - len(asked)))[:n_children]

    def has_levels(self, j: int) -> bool:
        return j in self.schema.types and self.schema.types[j].kind in CATEGORY_KINDS


def groups(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct key, with the places that hold it."""
    order = keys.argsort(kind="stable")
    ordered = keys[order]
    starts = ((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist()
    for start, stop in pairwise([0, *starts, len(keys)] if len(keys) else ()):
        yield ordered.item(start), order[start:stop]


def _among(column: int, codes: list[int]) -> Condition:
    return Condition(column, levels=frozenset(codes), excluded=False)


def round_apart(cuts: np.ndarray, digits: int, decimals: int = 1) -> np.ndarray:
    """Round sorted cuts, each to less than halfway to its neighbours.

    At least `decimals` stay: with one, a cut between two integers still parts them.
    """
    edges = [-math.inf, *cuts.tolist(), math.inf]
    rounded = cuts.copy()
    for k, cut in enumerate(edges[1:-1]):
        if cut and math.isfinite(cut):
            slack = min(cut - edges[k], edges[k + 2] - cut) / 2
            places = max(digits - 1 - math.floor(math.log10(abs(cut))), decimals)
            while (short := round(cut, places)) != cut and abs(short - cut) >= slack:
                places += 1
            rounded[k] = short
    return rounded
