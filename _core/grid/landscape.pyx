"""DENCLUE's searches: sums of Gaussian influences, and the nearest point of another group.

Distances are in bandwidths, and `weights` and `groups` are listed in the tree's order.
"""

from libc.math cimport nextafter
from libc.stdint cimport int32_t

from distance.elementary cimport exponential
from distance.real cimport LANES, load, splat, store, vreal
from hierarchy.union_find cimport flatten, unite
from neighbors.kdtree cimport (
    Node, Tree, Walk, descend, mark_nodes, measure_points, next_node, start_walk, tree_of,
)
from neighbors.norm cimport GROUP, SQEUCLIDEAN

cdef enum:
    LEAF = 64

LEAF_SIZE = LEAF


cdef inline void add_leaf(
    const Walk* walk, const double* weights, double limit, double* sums
) noexcept nogil:
    """Add to a vector of pulls for each column, and to one of influences after those."""
    cdef double influences[LEAF]
    cdef const Node* leaf = walk.tree.nodes + walk.node
    cdef Py_ssize_t i, column, n_columns = walk.tree.n_columns
    cdef Py_ssize_t n_panels = (leaf.stop - leaf.start + LANES - 1) // LANES
    cdef const double* panels = walk.tree.points + leaf.start * n_columns
    cdef vreal total = load(sums + n_columns * LANES), influence, gap
    for i in range((leaf.stop - leaf.start + GROUP - 1) // GROUP):
        measure_points(walk, leaf.start + i * GROUP, influences + i * GROUP)
    for i in range(n_panels):
        influence = exponential(load(influences + i * LANES) * splat(-0.5), -0.5 * limit)
        influence = influence * load(weights + leaf.start + i * LANES)
        store(influences + i * LANES, influence)
        total = total + influence
    store(sums + n_columns * LANES, total)
    for column in range(n_columns):
        total = load(sums + column * LANES)
        for i in range(n_panels):
            gap = load(panels + (i * n_columns + column) * LANES) - splat(walk.point[column])
            total = total + gap * load(influences + i * LANES)
        store(sums + column * LANES, total)


def sum_influences(
    kdtree, const double[::1] weights, double limit, const double[:, ::1] points,
    double[:, ::1] sums,
):
    """Write each point's pull along each column, and then its density.

    Rows at a squared distance above `limit` are left out. `weights` is padded with zeros.
    """
    import numpy
    cdef Tree tree = tree_of(kdtree)
    cdef Walk walk
    cdef double[:, ::1] lanes = numpy.zeros((sums.shape[1], LANES))
    cdef Py_ssize_t i, column, lane
    with nogil:
        for i in range(points.shape[0]):
            start_walk(&walk, &tree, SQEUCLIDEAN, &points[i, 0])
            while next_node(&walk, limit):
                if not descend(&walk):
                    add_leaf(&walk, &weights[0], limit, &lanes[0, 0])
            for column in range(sums.shape[1]):
                sums[i, column] = 0
                for lane in range(LANES):
                    sums[i, column] += lanes[column, lane]
                    lanes[column, lane] = 0


def group_nodes(kdtree, const int32_t[::1] groups, int32_t[::1] node_groups):
    """Give each node the group that all its points share, if they do."""
    cdef Tree tree = tree_of(kdtree)
    with nogil:
        mark_nodes(&tree, &groups[0], &node_groups[0])


def find_strangers(
    kdtree, const int32_t[::1] groups, const int32_t[::1] node_groups, double limit,
    const double[:, ::1] points, const int32_t[::1] own_groups, int32_t[::1] found,
):
    """Find each point's nearest row of another group within `limit`, or -1."""
    cdef Tree tree = tree_of(kdtree)
    cdef Walk walk
    cdef double totals[GROUP]
    cdef double best
    cdef Py_ssize_t i, position
    with nogil:
        for i in range(points.shape[0]):
            best, found[i] = limit, -1
            start_walk(&walk, &tree, SQEUCLIDEAN, &points[i, 0])
            while next_node(&walk, best):
                if node_groups[walk.node] == own_groups[i] or descend(&walk):
                    continue
                for position in range(tree.nodes[walk.node].start, tree.nodes[walk.node].stop):
                    if position % GROUP == 0:
                        measure_points(&walk, position, totals)
                    if totals[position % GROUP] <= best and groups[position] != own_groups[i]:
                        best = nextafter(totals[position % GROUP], -1)
                        found[i] = tree.rows[position]


def unite_pairs(int32_t[::1] roots, const int32_t[::1] first, const int32_t[::1] second):
    """Join the sets of each pair, and leave every parent a root."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(first.shape[0]):
            unite(&roots[0], first[i], second[i])
        flatten(&roots[0], roots.shape[0])
