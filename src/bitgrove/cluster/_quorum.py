"""What makes a core point, and the least radius at which each row is one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bitgrove._threads import blocks
from bitgrove.cluster._spaces import Space
from bitgrove.distance._question import Lists

# Lists of neighbours are found for so many entries at a time.
_LISTED_NEIGHBOURS = 1 << 23


@dataclass(frozen=True)
class Quorum:
    """Weights, and the sum that makes a core point, as integers, whose sums have no order.

    ``weights`` is None if every row counts as 1.
    """

    weights: np.ndarray | None
    needed: int

    @classmethod
    def of(cls, min_samples: int, weights: np.ndarray | None) -> Self:
        if weights is None:
            return cls(None, int(min_samples))
        # Three times `needed` fits in 63 bits. Its shortfall lets three thirds make a whole.
        shift = 60 - int(min_samples).bit_length()
        units = np.ceil(np.ldexp(np.minimum(weights, float(min_samples)), shift))
        return cls(units.astype(np.int64), int(np.ldexp(float(min_samples), shift)) - (1 << 12))

    def is_possible(self, n_rows: int) -> bool:
        """False if all the rows together clearly fall short."""
        if self.weights is None:
            return n_rows >= self.needed
        return bool(self.weights.sum(dtype=np.float64) >= 0.999 * self.needed)


def core_distances(space: Space, quorum: Quorum) -> np.ndarray:
    """The least radius at which each row is core, or infinity. A row always counts for itself."""
    distances = np.full(len(space), np.inf)
    rows, k = np.arange(len(space), dtype=np.int32), quorum.needed
    if not quorum.is_possible(len(space)):
        return distances
    if quorum.weights is not None:
        k = 2 * int(quorum.needed / quorum.weights.mean()) + 1
    while len(rows):
        k = min(k, len(space))
        for start, stop in blocks(len(rows), _LISTED_NEIGHBOURS // k + 1):
            own = rows[start:stop]
            distances[own] = _radii(space.nearest(own, k), own, quorum)
        if quorum.weights is None or k == len(space):
            break
        rows, k = rows[np.isnan(distances[rows])], 4 * k
    distances[np.isnan(distances)] = np.inf
    return distances


def _radii(lists: Lists, rows: np.ndarray, quorum: Quorum) -> np.ndarray:
    """Where each list of neighbours completes the quorum, or NaN if it ends too soon."""
    distances, indices = lists
    is_own = indices == rows[:, None]
    if quorum.weights is None:
        if quorum.needed == 1:
            return np.zeros(len(rows))
        # A row that is not among its own first neighbours takes the place of the last.
        return np.where(is_own[:, :-1].any(axis=1), distances[:, -1], distances[:, -2])
    sums = np.where(is_own, 0, quorum.weights[indices])
    sums[:, 0] += quorum.weights[rows]
    # A sum may wrap round, but only after it has first been enough.
    enough = sums.cumsum(axis=1) >= quorum.needed
    radii = distances[np.arange(len(rows)), enough.argmax(axis=1)]
    short = ~enough.any(axis=1)
    radii[short] = np.where(distances[short, -1] < np.inf, np.nan, np.inf)
    return np.where(quorum.weights[rows] >= quorum.needed, 0, radii)
