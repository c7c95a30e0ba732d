"""The way back from a ``partial_fit`` that is interrupted while it changes COBWEB's live tree.

Copying the tree for each call would make a stream quadratic. So a model keeps an older copy and the
rows since, and takes a new copy once those rows outnumber its concepts.
"""

from typing import NamedTuple

import numpy as np

from bitgrove._core.models.cobweb import Hierarchy, Visit
from bitgrove._threads import checkpoint
from bitgrove.cluster._cobweb_concepts import Concepts

_FEWEST_ROWS = 256


class Lesson(NamedTuple):
    """The rows of one call, and the tree that they were added to."""

    before: "Lesson | Concepts"
    rows: np.ndarray
    weights: np.ndarray
    sharpness: np.ndarray
    cutoff: float
    room: int  # for further rows, before a new copy is due

    def grow(self) -> Hierarchy:
        """The tree after this lesson."""
        lessons = [self]
        while isinstance(start := lessons[-1].before, Lesson):
            lessons.append(start)
        hierarchy = start.grow()
        for _, rows, weights, sharpness, cutoff, _ in reversed(lessons):
            visit = Visit(rows, sharpness, checkpoint)
            hierarchy.learn(visit, weights, np.arange(len(rows)), cutoff)
        return hierarchy


def room_after(past: Lesson | Concepts) -> int:
    return past.room if isinstance(past, Lesson) else max(len(past.parents), _FEWEST_ROWS)
