"""STING's hierarchy: layers of occupied cells, each of which halves every column of the last."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from bitgrove._checks import require, require_array
from bitgrove._state import Record
from bitgrove.cluster._cell_statistics import CellStatistics
from bitgrove.cluster._grid import Cells
from bitgrove.cluster._grid_model import reaches
from bitgrove.cluster._placement import Placement


@dataclass(frozen=True, eq=False)
class CellLayer(Record):
    """Cells with their weights of rows, and the statistics of each attribute."""

    cells: Cells
    counts: np.ndarray
    attributes: list[CellStatistics]

    def check(self) -> None:
        arrays = [getattr(each, field.name) for each in self.attributes for field in fields(each)]
        for array in (self.counts, *arrays):
            require_array(array, "a statistic of the cells", np.float64, len(self.cells))
        require(len(self.cells) and (self.counts > 0).all(), "a cell is empty")

    @classmethod
    def of_rows(
        cls, placed: Placement, weights: np.ndarray | None, attributes: list[np.ndarray]
    ) -> Self:
        merged = []
        if attributes:
            parents = placed.to_rows(np.arange(len(placed.cells)))
            merged = [CellStatistics.of_rows(each).merge(weights, parents) for each in attributes]
        return cls(placed.cells, placed.weigh(weights), merged)

    @classmethod
    def gather(
        cls,
        cells: Cells,
        parents: np.ndarray,
        counts: np.ndarray,
        attributes: list[CellStatistics],
    ) -> Self:
        """Merge cells into their parents among ``cells``."""
        merged = [each.merge(counts, parents) for each in attributes]
        return cls(cells, np.bincount(parents, counts), merged)

    def plus(self, other: Self) -> Self:
        pairs = zip(self.attributes, other.attributes, strict=True)
        return self.gather(
            *Cells.of(np.concatenate([self.cells.coordinates, other.cells.coordinates])),
            np.r_[self.counts, other.counts],
            [ours.followed_by(theirs) for ours, theirs in pairs],
        )


class Condition(NamedTuple):
    """What makes a bottom cell relevant. Counts are of the rows whose attribute is in range."""

    min_count: float
    max_count: float = np.inf
    attribute: int | None = None
    low: float = -np.inf
    high: float = np.inf
    min_share: float = 0
    confidence: float = 0


class Hierarchy:
    """The layers from the bottom up, with each cell's parent and distribution types."""

    def __init__(self, bottom: CellLayer) -> None:
        self.layers, self.parents = [bottom], []
        self.distributions = [
            [each.test_distributions(bottom.counts) for each in bottom.attributes]
        ]
        # Cells below the origin end at -1, and so have roots of their own.
        while ((places := self.layers[-1].cells.coordinates) != places >> 1).any():
            below = self.layers[-1]
            cells, parents = Cells.of(places >> 1)
            above = CellLayer.gather(cells, parents, below.counts, below.attributes)
            families = zip(below.attributes, self.distributions[-1], above.attributes, strict=True)
            self.distributions.append(
                [
                    children.pass_distributions_up(below.counts, types, parents, merged)
                    for children, types, merged in families
                ]
            )
            self.layers.append(above)
            self.parents.append(parents)

    def relevant_cells(self, condition: Condition) -> np.ndarray:
        """The bottom cells that meet the condition, found from the top down.

        A cell is dropped only if none below it could be relevant, so a flat scan agrees.
        """
        cells = np.arange(len(self.layers[-1].cells))
        for layer, parents in zip(self.layers[:0:-1], self.parents[::-1], strict=True):
            is_open = np.zeros(len(layer.cells), bool)
            is_open[_promising(layer, cells, condition)] = True
            cells = np.flatnonzero(is_open[parents])
        bottom = self.layers[0]
        cells = _promising(bottom, cells, condition)
        counts = bottom.counts[cells]
        least, most = self._share_limits(cells, condition)
        return cells[
            reaches(most * counts, condition.min_count)
            & reaches(np.array(condition.max_count), least * counts)
            & (most >= condition.min_share)
        ]

    def _share_limits(
        self, cells: np.ndarray, condition: Condition
    ) -> tuple[np.ndarray, np.ndarray]:
        """The confidence interval of the share of each bottom cell's rows that are in range."""
        if condition.attribute is None:
            return np.ones(len(cells)), np.ones(len(cells))
        statistics = self.layers[0].attributes[condition.attribute].take(cells)
        types = self.distributions[0][condition.attribute][cells]
        shares = statistics.share_within(condition.low, condition.high, types)
        errors = np.sqrt(shares * (1 - shares) / self.layers[0].counts[cells])
        margins = ndtri((1 + condition.confidence) / 2) * errors
        return np.maximum(shares - margins, 0), np.minimum(shares + margins, 1)


def _promising(layer: CellLayer, cells: np.ndarray, condition: Condition) -> np.ndarray:
    cells = cells[reaches(layer.counts[cells], condition.min_count)]
    if condition.attribute is None:
        return cells
    statistics = layer.attributes[condition.attribute].take(cells)
    return cells[statistics.overlaps(condition.low, condition.high)]
