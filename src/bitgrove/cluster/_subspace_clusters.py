"""CLIQUE's clusters: connected dense units, and the fewest boxes that describe them."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from bitgrove._state import Record
from bitgrove.cluster._dense_units import STRIDE, Level
from bitgrove.cluster._grid import Cells
from bitgrove.cluster._grid_model import reaches

_LEAST_LIFT = 1.25

# A range of bins for each column.
Box = list[range]


@dataclass(frozen=True, eq=False)
class UnitCluster(Record):
    """A cluster's units, as rows of items, and their share of all rows."""

    units: np.ndarray
    coverage: float

    @property
    def columns(self) -> np.ndarray:
        return self.units[0] // STRIDE


def find_clusters(
    levels: list[Level], n_bins: np.ndarray, total_weight: float, maximal: bool
) -> list[UnitCluster]:
    """Those with the most columns first, and then those with the most rows."""
    clusters: list[UnitCluster] = []
    above = np.empty((0, len(levels) + 1), np.int32)  # The units whose projections are hidden.
    everything = Level(Cells(np.empty((1, 0), np.int32)), np.array([total_weight]))
    for below, level in reversed(list(pairwise([everything, *levels]))):
        units, weights = level
        labels = units.components()
        reported = np.ones(labels.max() + 1, bool)
        if maximal:
            hidden = np.zeros_like(reported)
            for dropped in range(above.shape[1]):
                hidden[labels[units.find(np.delete(above, dropped, axis=1))]] = True
            reported = ~hidden & ~_ignores_a_column(level, below, labels, n_bins)
            above = units.coordinates[(hidden | reported)[labels]]
        coverages = np.bincount(labels, weights) / total_weight
        by_label = units.coordinates[labels.argsort(kind="stable")]
        edges = np.r_[0, np.bincount(labels).cumsum()]
        order = np.argsort(-coverages, kind="stable")
        clusters += [
            UnitCluster(by_label[edges[k] : edges[k + 1]], float(coverages[k]))
            for k in order[reported[order]]
        ]
    return clusters


@np.errstate(over="ignore")
def _ignores_a_column(
    level: Level, below: Level, labels: np.ndarray, n_bins: np.ndarray
) -> np.ndarray:
    """Which clusters hold hardly more rows than an even spread along some column would give."""
    units, weights = level.units.coordinates, np.bincount(labels, level.weights)
    ignores = np.zeros(len(weights), bool)
    for j in range(units.shape[1]):
        projections = below.units.find(np.delete(units, j, axis=1)) if units.shape[1] > 1 else 0
        even = below.weights[projections] / n_bins[units[:, j] // STRIDE]
        ignores |= ~reaches(weights, _LEAST_LIFT * np.bincount(labels, even))
    return ignores


def minimal_cover(bins: np.ndarray) -> list[Box]:
    """Grow a maximal box from each uncovered unit, then drop redundant ones, smallest first."""
    units = list(map(tuple, bins.tolist()))
    members = set(units)
    n_covers: Counter[tuple[int, ...]] = Counter()
    boxes = []
    for unit in units:
        if not n_covers[unit]:
            boxes.append(_grow(unit, members))
            n_covers.update(product(*boxes[-1]))
    for box in sorted(boxes, key=lambda box: np.prod([len(side) for side in box])):
        if all(n_covers[unit] > 1 for unit in product(*box)):
            n_covers.subtract(product(*box))
            boxes.remove(box)
    return boxes


def _grow(unit: tuple[int, ...], members: set[tuple[int, ...]]) -> Box:
    box = [range(place, place + 1) for place in unit]
    for j in range(len(box)):
        while members.issuperset(product(*box[:j], [box[j].start - 1], *box[j + 1 :])):
            box[j] = range(box[j].start - 1, box[j].stop)
        while members.issuperset(product(*box[:j], [box[j].stop], *box[j + 1 :])):
            box[j] = range(box[j].start, box[j].stop + 1)
    return box
