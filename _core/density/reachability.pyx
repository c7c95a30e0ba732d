"""The main loop of OPTICS (Ankerst, Breunig, Kriegel and Sander, 1999)."""

import numpy

from cython cimport final
from libc.stdint cimport int32_t

from bits cimport lowest_bit
from clock cimport Clock, PyObject, spend
from density.seeds cimport CLOSED, Seed, Seeds, close, lower_group, promote
from distance.elementary cimport largest_lane
from distance.real cimport (
    INFINITY, LANES, less_bits, load, maximum, minimum, root, splat, store, vreal,
)
from memory cimport address, take
from neighbors.kdtree cimport Node, Tree, box_of, tree_of
from neighbors.norm cimport (
    COSINE, EUCLIDEAN, GROUP, Norm, bits_within, first_bits, measure_group, norm_named,
)


cdef inline double greatest_of_group(const double* values) noexcept nogil:
    cdef vreal greatest = load(values)
    cdef int i
    for i in range(1, GROUP // LANES):
        greatest = maximum(greatest, load(values + i * LANES))
    return largest_lane(greatest)


cdef class Expansion:
    """Takes the most reachable point again and again. Subclasses update the others from it."""

    cdef list owned
    cdef object reaches
    cdef Seeds seeds
    cdef const double[::1] core_distances
    cdef double max_eps
    cdef int32_t[::1] positions
    cdef Py_ssize_t work

    def __init__(self, core_distances, double max_eps, rows):
        """`rows` has the row at each position. Core distances beyond `max_eps` are infinite."""
        cdef Py_ssize_t i, n_rows = len(rows), n_groups = (n_rows + GROUP - 1) // GROUP
        cdef Seeds* seeds = &self.seeds
        self.owned, self.core_distances, self.max_eps = [rows], core_distances, max_eps
        self.positions = numpy.empty(n_rows, numpy.int32)
        seeds.rows, seeds.n_groups = <int32_t*>address(rows), n_groups
        self.reaches = numpy.empty(n_groups * GROUP)
        seeds.reaches = <double*>address(self.reaches)
        seeds.predecessors = <double*>take(self.owned, n_groups * GROUP * sizeof(double))
        seeds.matches = <Seed*>take(self.owned, 2 * n_groups * sizeof(Seed))
        for i in range(n_groups * GROUP):
            seeds.reaches[i], seeds.predecessors[i] = INFINITY if i < n_rows else CLOSED, -1
        for i in range(2 * n_groups):
            seeds.matches[i] = Seed(INFINITY, -1, 0)
        for i in range(n_rows):
            self.positions[seeds.rows[i]] = i

    def run(self, check):
        """Give the ordering, and each row's reachability and predecessor."""
        cdef Py_ssize_t step, unreached = 0, n_rows = self.positions.shape[0]
        results = [numpy.empty(n_rows, dtype) for dtype in (numpy.intp, float, numpy.intp)]
        cdef Py_ssize_t[::1] ordering = results[0], predecessors = results[2]
        cdef double[::1] reachability = results[1]
        cdef Clock clock = Clock(<PyObject*>check, 0)
        cdef Seed seed
        with nogil:
            for step in range(n_rows):
                seed = self.seeds.matches[1]
                if seed.reach == INFINITY:
                    while self.seeds.reaches[self.positions[unreached]] == CLOSED:
                        unreached += 1
                    seed = Seed(INFINITY, unreached, self.positions[unreached])
                ordering[step], reachability[seed.row] = seed.row, seed.reach
                predecessors[seed.row] = <Py_ssize_t>self.seeds.predecessors[seed.position]
                close(&self.seeds, seed.position)
                self.work = 100
                if self.core_distances[seed.row] < INFINITY:
                    self.expand(seed.row, self.core_distances[seed.row])
                spend(&clock, self.work)
        return results

    cdef int expand(self, int32_t row, double core) except -1 nogil:
        return 0


@final
cdef class ListedExpansion(Expansion):
    """`measure(row, reaches)` gives int32 rows, and their distances from `row` in float64.

    It may leave out rows that are closed, whose entry in `reaches` is negative.
    """

    cdef object measure

    def __init__(self, core_distances, double max_eps, measure):
        cdef Py_ssize_t n_rows = len(core_distances)
        super().__init__(core_distances, max_eps, numpy.arange(n_rows, dtype=numpy.int32))
        self.measure = measure

    cdef int expand(self, int32_t row, double core) except -1 nogil:
        with gil:
            targets, distances = self.measure(row, self.reaches)
            self.lower_listed(row, core, targets, distances)
        return 0

    cdef lower_listed(
        self, int32_t row, double core, const int32_t[::1] targets, const double[::1] distances
    ):
        cdef Py_ssize_t i
        cdef int32_t target
        cdef double reach
        for i in range(targets.shape[0]):
            target, reach = targets[i], max(distances[i], core)
            if (reach < self.seeds.reaches[target]) & (distances[i] <= self.max_eps):
                self.seeds.reaches[target], self.seeds.predecessors[target] = reach, row
                promote(&self.seeds, Seed(reach, target, target))


@final
cdef class TreeExpansion(Expansion):
    """Skips each node of a k-d tree whose open points are all too well reached to gain."""

    cdef Tree tree
    cdef Norm norm
    cdef const double[:, ::1] points
    cdef double* ceilings  # For each node, no less than the reachability of any of its open points.
    # The point that is being expanded.
    cdef int32_t row
    cdef double core

    def __init__(self, core_distances, double max_eps, kdtree, str norm_name, points):
        cdef Py_ssize_t node, n_nodes = len(kdtree.nodes)
        super().__init__(core_distances, max_eps, kdtree.order)
        self.owned.append(kdtree)
        self.tree, self.norm, self.points = tree_of(kdtree), norm_named(norm_name), points
        self.ceilings = <double*>take(self.owned, n_nodes * sizeof(double))
        for node in range(n_nodes):
            self.ceilings[node] = INFINITY if self.tree.nodes[node].stop else CLOSED

    cdef int expand(self, int32_t row, double core) except -1 nogil:
        self.row, self.core = row, core
        self.lower_children(self.tree.nodes + self.tree.root)
        return 0

    cdef inline void measure(self, const double* group, bint boxes, double* out) noexcept nogil:
        cdef vreal totals
        cdef int i
        measure_group(self.norm, &self.points[self.row, 0], group, boxes, self.tree.n_columns, out)
        self.work += 4 * self.tree.n_columns
        for i in range(GROUP // LANES):
            totals = load(out + i * LANES)
            if self.norm == EUCLIDEAN:
                store(out + i * LANES, root(totals))
            elif self.norm == COSINE:
                store(out + i * LANES, minimum(totals / splat(2), splat(2)))

    cdef double lower_children(self, const Node* parent) noexcept nogil:
        """Update the points under a node, and give its new ceiling."""
        cdef double distances[GROUP]
        cdef double* ceilings = self.ceilings + parent.first_child
        cdef const Node* child
        cdef unsigned hopeful = 0
        cdef int i
        self.measure(box_of(&self.tree, parent.first_child), True, distances)
        for i in range(GROUP // LANES):
            hopeful |= less_bits(
                maximum(load(distances + i * LANES), splat(self.core)), load(ceilings + i * LANES)
            ) << (i * LANES)
        hopeful &= bits_within(distances, self.max_eps) & first_bits(parent.n_children)
        while hopeful:
            i = lowest_bit(hopeful)
            hopeful &= hopeful - 1
            child = self.tree.nodes + parent.first_child + i
            ceilings[i] = self.lower_children(child) if child.n_children else self.lower_leaf(child)
        return greatest_of_group(ceilings)

    cdef inline double lower_leaf(self, const Node* leaf) noexcept nogil:
        cdef double distances[GROUP]
        cdef double greatest, ceiling = CLOSED
        cdef Py_ssize_t first = leaf.start
        while first < leaf.stop:
            greatest = greatest_of_group(self.seeds.reaches + first)
            if self.core < greatest:
                self.measure(self.tree.points + first * self.tree.n_columns, False, distances)
                if lower_group(&self.seeds, first, distances, self.core, self.max_eps, self.row):
                    greatest = greatest_of_group(self.seeds.reaches + first)
            ceiling = max(ceiling, greatest)
            first += GROUP
        return ceiling
