"""How centres are grouped for the bounds. The grouping changes the time, never the labels."""

from typing import NamedTuple

import numpy as np

from bitgrove._core.distance.points import Points

# In so few columns, the distances between centres rule out nearly every group by themselves.
_FEW_COLUMNS = 4
# Searching a group must outweigh keeping its bound, so narrow rows get larger groups.
_GROUP_VALUES, _LARGE_GROUP = 2048, 64
_SPARE_BYTES = 2**20


class Groups(NamedTuple):
    """Centres listed group by group, ascending within each. Only the last group may be short."""

    order: np.ndarray
    size: int
    row_bounds: bool  # Whether each row keeps a lower bound for each group.


def group_centres(points: Points, centres: np.ndarray, sketched: bool) -> Groups:
    """Make compact groups, so few that the rows' bounds take less memory than the rows."""
    kernel = points.kernel("cluster.assignment")
    row_bounds = points.is_sparse or points.n_columns > _FEW_COLUMNS
    n_groups = kernel.GROUP_LIMIT
    if row_bounds:
        room = (points.row_bytes + _SPARE_BYTES // points.n_rows) // points.dtype.itemsize
        n_groups = min(n_groups, max(room - 2, 1))
    worthwhile = min(_GROUP_VALUES * points.dtype.itemsize // points.row_bytes, _LARGE_GROUP)
    worthwhile *= 2 if sketched else 1
    size = max(-(-len(centres) // n_groups), worthwhile)
    size = -(-size // kernel.GROUP_STEP) * kernel.GROUP_STEP
    order = np.arange(len(centres), dtype=np.int32)
    if not points.is_sparse:
        _halve(centres, order, size)
    return Groups(order, size, row_bounds and len(centres) > size)


def _halve(centres: np.ndarray, order: np.ndarray, size: int) -> None:
    """Split across the line between two distant centres, until the parts are groups."""
    if len(order) <= size:
        order.sort()
        return
    offsets = centres[order]
    offsets -= offsets[np.einsum("ij,ij->i", offsets - offsets[0], offsets - offsets[0]).argmax()]
    direction = offsets[np.einsum("ij,ij->i", offsets, offsets).argmax()]
    order[:] = order[np.einsum("ij,j->i", offsets, direction).argsort()]
    middle = -(-len(order) // (2 * size)) * size
    _halve(centres, order[:middle], size)
    _halve(centres, order[middle:], size)
