"""The k-d tree over dense rows, as arrays that any kernel can walk.

``_core/neighbors/kdtree.pxd`` shows the walk. The caller's loop decides which nodes to skip and
what to do with a leaf, so other algorithms need no search of their own:

- Every node is a range of `order`, and parents follow their children. So one forward pass can give
  each node a summary: a total weight (DBSCAN, DENCLUE), a count of rows that are still open
  (OPTICS, CURE), or the component that all its rows share (Boruvka's spanning tree).
- A walk's limit may shrink as it goes, and its point need not be a row of the tree.
- The tree cannot change. Mask rows out by position, and build it again when most are gone.

Totals have the same bits as the metric's own, so the tree and a scan agree on every tie.
"""

import numpy as np

from bitgrove._core.distance.points import Points
from bitgrove._threads import Pool

# The children of a node, and the points that are measured together.
GROUP = 16
# A tree always prunes well in so few columns. In more, it does if the rows lie near a surface.
SURE_COLUMNS = 4
# Beyond this, a tree is tried only if building it costs a small share of a scan.
LIKELY_COLUMNS = 10
_NODE_FIELDS = 5
# Putting so many rows in order is a task of some tens of milliseconds.
_MOST_TASK_ROWS = 1 << 18


class KDTree:
    """A tree over a C-contiguous matrix of finite float32 or float64 values.

    Attributes
    ----------
    order : ndarray of int32
        The row at each position. Rows that are close in it are close in space.
    nodes : ndarray of int32, of shape (n_nodes, 5)
        Each node's first position, last position plus one, first child, number of children and
        lowest row. Leaves come first and the root last. Empty nodes pad each level.
    boxes, groups : ndarray
        The nodes' bounds and a copy of the points, packed in panels.
    """

    def __init__(
        self,
        values: np.ndarray,
        pool: Pool,
        leaf_size: int = 2 * GROUP,
        order: np.ndarray | None = None,
    ) -> None:
        """``leaf_size`` is a power of two, from `GROUP` up.

        Any ``order`` may replace the k-d order. Searches stay exact, though boxes may overlap.
        """
        n_rows, self.n_columns = values.shape
        self.leaf_size = leaf_size
        self.kernel = Points(values).kernel("neighbors.tree")
        self.order = spatial_order(values, leaf_size, pool) if order is None else order
        levels = _count_levels(-(-n_rows // leaf_size))
        n_nodes = sum(map(_whole_groups, levels)) + 1
        self.nodes = np.zeros((n_nodes, _NODE_FIELDS), np.int32)
        self.boxes = aligned_zeros(_whole_groups(n_nodes) * 2 * self.n_columns, values.dtype)
        self.groups = aligned_zeros(_whole_groups(n_rows) * self.n_columns, values.dtype)

        def fill(first: int, last: int) -> None:
            self.kernel.fill_leaves(self, values, first * leaf_size, min(last * leaf_size, n_rows))

        pool.map_ranges(fill, levels[0], n_rows * (self.n_columns + 4) * 1e-9)
        first = 0
        for count in levels:
            self.kernel.fill_parents(self, first, first + count, first + _whole_groups(count))
            first += _whole_groups(count)


def build_seconds(n_rows: int, n_columns: int) -> float:
    """Roughly how long one thread takes to build a tree."""
    return 4e-5 + n_rows * max(n_rows.bit_length() - 4, 1) * (3e-9 + 3e-10 * n_columns)


def spatial_order(values: np.ndarray, cell_size: int, pool: Pool) -> np.ndarray:
    """The rows in k-d order, down to cells of ``cell_size``. Threads do not change it."""
    n_rows = len(values)
    order = np.arange(n_rows, dtype=np.int32)
    scratch = np.empty((3, n_rows), values.dtype)
    sorter = Points(values).kernel("neighbors.tree").Sorter(values, order, scratch)
    share = n_rows if pool.n_threads == 1 else max(n_rows // (4 * pool.n_threads), 4096)
    task_rows = max(min(share, _MOST_TASK_ROWS, 16 * _MOST_TASK_ROWS // values.shape[1]), cell_size)

    def divide(cell: tuple[int, int]) -> list[tuple[int, int]]:
        start, stop = cell
        if stop - start <= task_rows:
            sorter.arrange(start, stop, cell_size)
            return []
        middle = sorter.split(start, stop)
        return [(start, middle), (middle, stop)]

    cells = [(0, n_rows)]
    while cells:
        cells = [half for halves in pool.map(divide, cells) for half in halves]
    return order


def aligned_zeros(size: int, dtype: np.dtype | type) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    memory = np.zeros(size + 64, dtype)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + size]


def _whole_groups(count: int) -> int:
    return -(-count // GROUP) * GROUP


def _count_levels(n_leaves: int) -> list[int]:
    """The nodes in each level below the root."""
    levels = [n_leaves]
    while levels[-1] > GROUP:
        levels.append(-(-levels[-1] // GROUP))
    return levels
