"""Borůvka's minimum spanning tree over a k-d tree whose rows are numbered by position.

In a round, every component but the largest finds its shortest link to another. Most find it in
their points' lists of nearest neighbours. A point that has used up its list walks the tree, but
only if it could still beat its component's best link.
"""

import numpy

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcmp

from bits cimport lowest_bit
from clock cimport Clock, PyObject, spend
from distance.real cimport LANES, real_sqrt
from hierarchy.union_find cimport flatten, make_singletons, unite
from memory cimport take
from neighbors.kdtree cimport (
    Node, Tree, Walk, box_of, descend, mark_nodes, measure_points, next_node, start_walk, tree_of,
)
from neighbors.norm cimport (
    CHEBYSHEV, GROUP, SQEUCLIDEAN, Norm, bits_within, first_bits, norm_named, summing_margin,
)


cdef struct Link:
    double total
    int32_t inner
    int32_t outer


cdef class Forest:
    """The components so far. `neighbours` and `totals` are the sorted lists, which get used up."""

    cdef Tree tree
    cdef Norm norm
    cdef const double[:, ::1] points
    cdef int64_t[:, ::1] neighbours
    cdef double[:, ::1] totals
    cdef Py_ssize_t count, leaf_size
    cdef int32_t* components  # Each point's root.
    cdef int32_t* node_components
    cdef int32_t* cursors  # The first of each point's neighbours that may be outside.
    cdef double* floors  # Once the list is used up, no point outside is nearer than this.
    cdef Link* best  # By root.
    cdef int32_t* sizes
    cdef int32_t* roots
    cdef int32_t* first_doubtful  # By root: a list of the points that may have to walk.
    cdef int32_t* next_doubtful
    cdef Link* links
    cdef readonly Py_ssize_t n_components
    cdef int32_t largest
    cdef list owned

    def __init__(self, kdtree, str norm, points, neighbours, totals):
        cdef Py_ssize_t count = len(points), i
        self.owned = owned = [kdtree]
        self.tree, self.norm, self.leaf_size = tree_of(kdtree), norm_named(norm), kdtree.leaf_size
        self.points, self.neighbours, self.totals = points, neighbours, totals
        self.count = self.n_components = count
        self.components = <int32_t*>take(owned, count * sizeof(int32_t))
        self.node_components = <int32_t*>take(owned, (self.tree.root + 1) * sizeof(int32_t))
        self.cursors = <int32_t*>take(owned, count * sizeof(int32_t))
        self.sizes = <int32_t*>take(owned, count * sizeof(int32_t))
        self.roots = <int32_t*>take(owned, count * sizeof(int32_t))
        self.first_doubtful = <int32_t*>take(owned, count * sizeof(int32_t))
        self.next_doubtful = <int32_t*>take(owned, count * sizeof(int32_t))
        self.floors = <double*>take(owned, count * sizeof(double))
        self.best = <Link*>take(owned, count * sizeof(Link))
        self.links = <Link*>take(owned, count * sizeof(Link))
        make_singletons(self.components, count)
        make_singletons(self.roots, count)
        for i in range(count):
            self.floors[i] = self.totals[i, self.totals.shape[1] - 1]

    def read_lists(self):
        """Start a round with the best listed links, and count the points that may have to walk."""
        cdef Py_ssize_t i, n_doubtful = 0, k = self.neighbours.shape[1]
        cdef int32_t root, cursor
        with nogil:
            for i in range(self.n_components):
                root = self.roots[i]
                self.best[root], self.first_doubtful[root] = Link(INFINITY, root, root), -1
                self.sizes[root] = 0
            for i in range(self.count):
                root, cursor = self.components[i], self.cursors[i]
                while cursor < k and self.components[self.neighbours[i, cursor]] == root:
                    cursor += 1
                self.cursors[i] = cursor
                self.sizes[root] += 1
                if cursor < k and self.totals[i, cursor] < self.best[root].total:
                    self.best[root] = Link(self.totals[i, cursor], i, self.neighbours[i, cursor])
            self.largest = self.roots[0]
            for i in range(self.n_components):
                if self.sizes[self.roots[i]] > self.sizes[self.largest]:
                    self.largest = self.roots[i]
            for i in range(self.count - 1, -1, -1):
                root = self.components[i]
                if self.floors[i] < self.best[root].total and root != self.largest:
                    self.next_doubtful[i], self.first_doubtful[root] = self.first_doubtful[root], i
                    n_doubtful += 1
            if n_doubtful:
                mark_nodes(&self.tree, self.components, self.node_components)
        return n_doubtful

    def search(self, check, Py_ssize_t start, Py_ssize_t stop):
        """Settle some components' best links. Each is one thread's, so ties fall the same way."""
        cdef double[::1] centre = numpy.empty(self.tree.n_columns)
        cdef Clock clock = Clock(<PyObject*>check, 0)
        cdef Py_ssize_t i
        with nogil:
            for i in range(start, stop):
                self.search_component(self.roots[i], &centre[0], &clock)

    cdef int search_component(self, int32_t root, double* centre, Clock* clock) except -1 nogil:
        cdef int32_t point = self.first_doubtful[root], previous = -1
        cdef Py_ssize_t leaf = -1
        cdef Link best = self.best[root]
        cdef double floor = 0
        while point >= 0:
            if point // self.leaf_size != leaf:
                leaf, floor = point // self.leaf_size, 0
                if self.node_components[leaf] == root and best.total < INFINITY:
                    floor = self.leaf_floor(leaf, root, centre)
            self.floors[point] = max(self.floors[point], floor)
            if self.floors[point] < best.total:
                if previous < 0 or not self.coincide(point, previous):
                    spend(clock, self.improve(&best, point, root) * (self.tree.n_columns + 4))
                self.floors[point], previous = best.total, point
            point = self.next_doubtful[point]
        self.best[root] = best
        return 0

    cdef inline bint coincide(self, int32_t point, int32_t other) noexcept nogil:
        """A copy of the point that has just walked can find nothing nearer."""
        cdef size_t n_bytes = self.tree.n_columns * sizeof(double)
        return not memcmp(&self.points[point, 0], &self.points[other, 0], n_bytes)

    cdef double leaf_floor(self, Py_ssize_t leaf, int32_t root, double* centre) noexcept nogil:
        """A total within which no point of a leaf has another component, by one walk for all."""
        cdef const double* box = box_of(&self.tree, leaf)
        cdef double low, high, half, radius = 0, nearest = INFINITY
        cdef double margin = 1 - summing_margin(self.tree.n_columns)
        cdef Py_ssize_t j
        cdef Walk walk
        for j in range(self.tree.n_columns):
            low, high = box[2 * j * LANES], box[(2 * j + 1) * LANES]
            centre[j] = low + (high - low) / 2
            half = max(high - centre[j], centre[j] - low)
            if self.norm == CHEBYSHEV:
                radius = max(radius, half)
            else:
                radius += half * half if self.norm == SQEUCLIDEAN else half
        start_walk(&walk, &self.tree, self.norm, centre)
        while nearest > radius and next_node(&walk, nearest * margin):
            if self.node_components[walk.node] != root and not descend(&walk):
                nearest = walk.total
        if self.norm != SQEUCLIDEAN:
            return max(nearest * margin * margin - radius, 0.0) * margin
        nearest = max(real_sqrt(nearest) * margin * margin - real_sqrt(radius), 0.0)
        return nearest * nearest * margin

    cdef Py_ssize_t improve(self, Link* best, int32_t point, int32_t root) noexcept nogil:
        """Look for a shorter link from a point, and count the points that were measured."""
        cdef double totals[GROUP]
        cdef const Node* node
        cdef Py_ssize_t position, i, work = GROUP
        cdef unsigned bits
        cdef Walk walk
        start_walk(&walk, &self.tree, self.norm, &self.points[point, 0])
        while next_node(&walk, best.total):
            if self.node_components[walk.node] == root or walk.total >= best.total:
                continue
            if descend(&walk):
                continue
            node = self.tree.nodes + walk.node
            position = node.start
            while position < node.stop:
                measure_points(&walk, position, totals)
                bits = bits_within(totals, best.total) & first_bits(node.stop - position)
                while bits:
                    i = lowest_bit(bits)
                    bits &= bits - 1
                    if totals[i] < best.total and self.components[position + i] != root:
                        best[0] = Link(totals[i], point, position + i)
                position += GROUP
                work += GROUP
        return work

    def join(self):
        """End a round. Links that would close a cycle are as long as the rest of it."""
        cdef Py_ssize_t i, n_links = self.count - self.n_components, n_roots = 0
        cdef Link link
        with nogil:
            for i in range(self.n_components):
                link = self.best[self.roots[i]]
                if self.roots[i] != self.largest and unite(self.components, link.inner, link.outer):
                    self.links[n_links] = link
                    n_links += 1
            flatten(self.components, self.count)
            for i in range(self.n_components):
                self.roots[n_roots] = self.roots[i]
                n_roots += self.components[self.roots[i]] == self.roots[i]
            self.n_components = n_roots

    def finished_links(self):
        """The two ends and the total of each link."""
        cdef Py_ssize_t i, n_links = self.count - self.n_components
        ends, lengths = numpy.empty((2, n_links), "i4"), numpy.empty(n_links)
        cdef int32_t[:, ::1] positions = ends
        cdef double[::1] totals = lengths
        for i in range(n_links):
            positions[0, i], positions[1, i] = self.links[i].inner, self.links[i].outer
            totals[i] = self.links[i].total
        return ends, lengths
