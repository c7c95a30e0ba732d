"""Profiles: how one column's values fall in each cluster, and in all the other rows."""

from typing import Any, NamedTuple

import numpy as np

from bitgrove._input import Table
from bitgrove.tree._conditions import Condition, round_apart
from bitgrove.tree._nominal import exact_column

# A condition names at most this many levels.
_MAX_LEVELS = 5
# A level joins the best one only if its lead is this many standard errors: an identifier
# would otherwise set every cluster apart.
_STANDARD_ERRORS = 3.0


class Contrast(NamedTuple):
    """A condition, and the shares of a cluster and of all other rows that meet it."""

    condition: Condition
    inside: float
    outside: float

    @property
    def lead(self) -> float:
        return self.inside - self.outside


def passes(table: Table, asked: Condition) -> np.ndarray:
    """The mask of the rows that meet a condition."""
    values, missing = exact_column(table, asked.column)
    return np.where(missing, asked.admits_missing, asked.admits_each(values))


class Profile:
    """The occupied cells of the table of clusters by distinct values, sorted by both."""

    def __init__(self, table: Table, j: int, clusters: np.ndarray, sizes: np.ndarray) -> None:
        self.column, self.sizes, self.n_rows = j, sizes, table.n_rows
        self.n_others = np.maximum(self.n_rows - sizes, 1)
        self.kind = table.schema.types[j].kind if j in table.schema.types else "number"
        values, missing = exact_column(table, j)
        self.distinct, ranks, self.totals = np.unique(
            values[~missing], return_inverse=True, return_counts=True
        )
        self.examples = np.empty(len(self.distinct), np.intp)  # A row that holds each value.
        self.examples[ranks] = np.flatnonzero(~missing)
        self.first_gap = int(missing.argmax())
        width = len(self.distinct)
        cells, self.counts = np.unique(clusters[~missing] * width + ranks, return_counts=True)
        self.owners, self.ranks = np.divmod(cells, max(width, 1))
        self.starts = cells.searchsorted(np.arange(len(sizes) + 1) * width)
        self.n_missing = np.bincount(clusters[missing], minlength=len(sizes))
        self.n_below = np.append([0], self.totals.cumsum())
        self.ends = self.counts.cumsum()
        self.n_before = np.append([0], self.ends)[self.starts]  # Known values, by cluster.

    @property
    def is_nominal(self) -> bool:
        return self.kind in ("category", "boolean")

    def cells(self, cluster: int) -> tuple[np.ndarray, np.ndarray]:
        span = slice(self.starts[cluster], self.starts[cluster + 1])
        return self.ranks[span], self.counts[span]

    def typical_rows(self) -> np.ndarray:
        """By cluster: rows that hold the two middle values, or twice the mode, or else a gap."""
        rows = np.full((len(self.sizes), 2), self.first_gap)
        (filled,) = (n_known := self.sizes - self.n_missing).nonzero()
        if self.is_nominal:
            cells = np.lexsort((-self.counts, self.owners))[self.starts[filled], None]
        else:
            middles = (n_known[filled, None] - [1, 0]) // 2
            cells = self.ends.searchsorted(self.n_before[filled, None] + middles, "right")
        rows[filled] = self.examples[self.ranks[cells]]
        return rows

    def greatest_leads(self) -> np.ndarray:
        """By cluster, a lead that `contrast` cannot exceed. It is far quicker to find."""
        if self.is_nominal or self.n_missing.any():
            return np.full(len(self.sizes), np.inf)
        owners, ranks, below = self.owners, self.ranks, self.n_below
        inside, sizes = self.ends - self.n_before[owners], self.sizes[owners]
        under = self._leads(owners, inside, below[ranks + 1])
        over = self._leads(owners, sizes - inside + self.counts, self.n_rows - below[ranks])
        return np.maximum.reduceat(np.maximum(under, over), self.starts[:-1])

    def contrast(self, cluster: int, digits: int | None) -> Contrast:
        """The condition whose share in the cluster most exceeds its share elsewhere."""
        gaps = Condition(self.column, excluded=False, missing=1.0)
        n_inside, n_all = self.n_missing[cluster], self.n_missing.sum()
        options = [
            (Condition(self.column), self.sizes[cluster] - n_inside, self.n_rows - n_all),
            (gaps, n_inside, n_all),
        ]
        if len(self.cells(cluster)[0]):
            options += self._levels(cluster) if self.is_nominal else self._tails(cluster, digits)
        scored = [Contrast(asked, *self._shares(cluster, *counts)) for asked, *counts in options]
        return max(scored, key=lambda option: option.lead)

    def _shares(self, cluster: Any, n_inside: Any, n_all: Any) -> tuple[Any, Any]:
        size = self.sizes[cluster]
        return n_inside / size, (n_all - n_inside) / self.n_others[cluster]

    def _leads(self, cluster: Any, n_inside: np.ndarray, n_all: np.ndarray) -> np.ndarray:
        return np.subtract(*self._shares(cluster, n_inside, n_all))

    def _levels(self, cluster: int) -> list[tuple[Condition, int, int]]:
        ranks, counts = self.cells(cluster)
        totals, size = self.totals[ranks], self.sizes[cluster]
        leads = self._leads(cluster, counts, totals)
        pooled = totals / self.n_rows
        errors = np.sqrt(pooled * (1 - pooled) * (1 / size + 1 / self.n_others[cluster]))
        order = np.argsort(-leads, kind="stable")[:_MAX_LEVELS]
        clear = (leads > _STANDARD_ERRORS * errors) & (counts > 1)
        chosen = order[clear[order] | (order == order[0])]
        levels = frozenset(map(int, self.distinct[ranks[chosen]]))
        asked = Condition(self.column, levels=levels, excluded=False)
        return [(asked, counts[chosen].sum(), totals[chosen].sum())]

    def _tails(self, cluster: int, digits: int | None) -> list[tuple[Condition, int, int]]:
        """The two one-sided Kolmogorov–Smirnov statistics, each at its rounded cut."""
        ranks, counts = self.cells(cluster)
        inside, below = np.append([0], counts.cumsum()), self.n_below
        last = ranks[self._leads(cluster, inside[1:], below[ranks + 1]).argmax()]
        above = self._leads(cluster, inside[-1] - inside[:-1], below[-1] - below[ranks])
        options = []
        for rank, is_upper in (last, False), (ranks[above.argmax()] - 1, True):
            if 0 <= rank < len(self.distinct) - 1:
                cut = self._cut_after(rank, digits)
                n_under = self.distinct.searchsorted(cut, "right")
                n_inside, n_all = inside[ranks.searchsorted(n_under)], below[n_under]
                options.append(
                    (Condition(self.column, low=cut), inside[-1] - n_inside, below[-1] - n_all)
                    if is_upper
                    else (Condition(self.column, high=cut), n_inside, n_all)
                )
        return options

    def _cut_after(self, rank: int, digits: int | None) -> Any:
        value, following = self.distinct[rank : rank + 2].tolist()
        if self.kind != "number" or digits is None:
            return value
        # Rounding may move the cut past a hundredth of the rows, and no further.
        reach = self.n_below[rank + 1] + np.array([-1, 1]) * (self.n_rows // 100)
        first, last = self.n_below.searchsorted(reach, "right") - 1
        low = min(self.distinct.item(max(first, 0)), value)
        high = max(self.distinct.item(min(last, len(self.distinct) - 1)), following)
        middle = value / 2 + following / 2
        if value.is_integer() or not value <= middle < following:
            return value
        return round_apart(np.array([low, middle, high]), digits).item(1)
