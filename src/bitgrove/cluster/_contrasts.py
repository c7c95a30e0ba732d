"""Contrasts: conditions on one column that set a cluster apart from all the other rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bitgrove._input import Table
from bitgrove._threads import checkpoint
from bitgrove.tree._conditions import Condition, round_apart
from bitgrove.tree._nominal import exact_column

# A column sets a cluster apart if a condition on it leads by this share of the rows.
_CLEAR_LEAD = 0.2
# A condition names at most this many levels.
_MAX_LEVELS = 5
# A level joins the best one only if its lead is this many standard errors: an identifier
# would otherwise set every cluster apart.
_STANDARD_ERRORS = 3.0

# A condition, and how many rows meet it: in the cluster, and in all.
_Option = tuple[Condition, int, int]


class Contrast(NamedTuple):
    """A condition, and the shares of a cluster and of all other rows that meet it."""

    condition: Condition
    inside: float
    outside: float

    @property
    def lead(self) -> float:
        return self.inside - self.outside

    @property
    def merit(self) -> tuple[float, int]:
        """The first column wins a tie."""
        return self.lead, -self.condition.column


def is_nominal(table: Table, j: int) -> bool:
    return j in table.schema.types and table.schema.types[j].kind in ("category", "boolean")


class Contraster:
    """Sets the rows in the mask ``members`` against the others."""

    def __init__(self, table: Table, members: np.ndarray, digits: int | None) -> None:
        self.table, self.rows, self.digits = table, members.nonzero()[0], digits
        self.size, self.n_others = len(self.rows), max(table.n_rows - len(self.rows), 1)

    def clearest(self, greatest_leads: np.ndarray, count: int) -> list[Contrast]:
        """Columns are tried in the order of their bounds, until none could be among the best."""
        kept: list[Contrast] = []
        for j in np.argsort(-greatest_leads, kind="stable").tolist() if count else ():
            hope = greatest_leads[j], -j
            if hope[0] < _CLEAR_LEAD or (len(kept) == count and hope < kept[-1].merit):
                break
            checkpoint()
            if (contrast := self._contrast(j)).lead >= _CLEAR_LEAD:
                kept = sorted([*kept, contrast], key=lambda each: each.merit, reverse=True)[:count]
        return kept

    def _contrast(self, j: int) -> Contrast:
        """The condition whose share in the cluster most exceeds its share elsewhere."""
        values, missing = exact_column(self.table, j)
        known, own = values[~missing], values[self.rows][~missing[self.rows]]
        gaps = Condition(j, excluded=False, missing=1.0)
        options = [
            (Condition(j), len(own), len(known)),
            (gaps, self.size - len(own), len(values) - len(known)),
        ]
        if len(own):
            options += (self._levels if is_nominal(self.table, j) else self._tails)(j, own, known)
        scored = [Contrast(asked, *self._shares(*counts)) for asked, *counts in options]
        return max(scored, key=lambda option: option.lead)

    def _shares(self, n_inside: Any, n_all: Any) -> tuple[Any, Any]:
        return n_inside / self.size, (n_all - n_inside) / self.n_others

    def _leads(self, n_inside: np.ndarray, n_all: np.ndarray) -> np.ndarray:
        return np.subtract(*self._shares(n_inside, n_all))

    def _levels(self, j: int, own: np.ndarray, known: np.ndarray) -> Iterator[_Option]:
        codes, counts = np.unique(own.astype(np.intp), return_counts=True)
        totals = np.bincount(known.astype(np.intp))[codes]
        leads, pooled = self._leads(counts, totals), totals / self.table.n_rows
        errors = np.sqrt(pooled * (1 - pooled) * (1 / self.size + 1 / self.n_others))
        order = np.argsort(-leads, kind="stable")[:_MAX_LEVELS]
        clear = (leads > _STANDARD_ERRORS * errors) & (counts > 1)
        chosen = order[clear[order] | (order == order[0])]
        asked = Condition(j, levels=frozenset(codes[chosen].tolist()), excluded=False)
        yield asked, counts[chosen].sum(), totals[chosen].sum()

    def _tails(self, j: int, own: np.ndarray, known: np.ndarray) -> Iterator[_Option]:
        """The two one-sided Kolmogorov–Smirnov statistics, each at its rounded cut."""
        own.sort()
        known.sort()
        counts = np.arange(1, len(own) + 1)
        ends, starts = known.searchsorted(own, "right"), known.searchsorted(own)
        under = ends.item(self._leads(counts, ends).argmax())
        over = starts.item(self._leads(counts[::-1], len(known) - starts).argmax())
        for place, is_upper in (under, False), (over, True):
            if 0 < place < len(known):
                cut = self._cut_before(j, known, place)
                n_inside, n_all = (int(part.searchsorted(cut, "right")) for part in (own, known))
                if is_upper:
                    yield Condition(j, low=cut), len(own) - n_inside, len(known) - n_all
                else:
                    yield Condition(j, high=cut), n_inside, n_all

    def _cut_before(self, j: int, known: np.ndarray, place: int) -> Any:
        value, following = known.item(place - 1) + 0, known.item(place)  # The sum is never -0.0.
        if j in self.table.schema.types or self.digits is None:
            return value
        middle = value / 2 + following / 2
        if value.is_integer() or not value <= middle < following:
            return value
        # Rounding may move the cut past a hundredth of the rows, and no further.
        reach = self.table.n_rows // 100
        low = min(known.item(max(place - reach, 0)), value)
        high = known.item(min(place + reach, len(known) - 1))
        return round_apart(np.array([low, middle, high]), self.digits).item(1)
