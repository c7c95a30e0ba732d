"""CURE's merging (Guha, Rastogi and Shim, 1998), with the representatives in a k-d tree.

A cluster has a few *scattered* points. Each, shrunk towards the cluster's mean, is one of its
*representatives*. Points are numbered by position in the tree. A representative that moves keeps
its position, and the boxes above it widen, so the caller builds a new tree now and then.
"""

import numpy

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from bits cimport lowest_bit
from clock cimport Clock, PyObject, spend
from distance.real cimport LANES
from hierarchy.closest cimport (
    Neighbour, Queue, first_cluster, is_current, merge_first, new_queue, revise_first,
)
from hierarchy.methods cimport CENTROID, Merge, merge_centres
from memory cimport take
from neighbors.kdtree cimport (
    Node, Tree, Walk, box_of, descend, measure_points, next_node, point_at, start_walk, tree_of,
)
from neighbors.norm cimport GROUP, SQEUCLIDEAN, bits_within, first_bits

cdef enum:
    NONE = -1


@cython.final
cdef class Agglomeration:
    """Clusters that merge, closest pair first. Their owners, means and sizes change in place."""

    cdef const double[:, ::1] points
    cdef int32_t[::1] owners  # Each point's cluster, or NONE once it is no longer chosen.
    cdef double[:, ::1] means
    cdef double[::1] sizes
    cdef Py_ssize_t n_representatives, leaf_size
    cdef double alpha
    cdef Tree tree
    cdef Queue queue
    cdef Clock clock
    cdef int32_t[::1] heads, links  # Each cluster's points, as a linked list.
    cdef int32_t[::1] parents  # Of the tree's nodes.
    cdef int32_t[::1] candidates
    cdef double[::1] gaps, representative
    cdef list owned

    def __init__(self, clusters, kdtree, Py_ssize_t n_representatives, double alpha, check):
        cdef Py_ssize_t i, child, n_points = len(clusters.points), count = len(clusters.sizes)
        cdef const Node* node
        self.owned = [kdtree, check]
        self.points, self.owners = clusters.points, clusters.owners
        self.means, self.sizes = clusters.means, clusters.sizes
        self.n_representatives, self.alpha = n_representatives, alpha
        self.tree, self.leaf_size = tree_of(kdtree), kdtree.leaf_size
        self.queue = new_queue(self.owned, count, <Merge*>take(self.owned, count * sizeof(Merge)))
        self.clock = Clock(<PyObject*>check, 0)
        self.heads, self.parents = numpy.full(count, NONE, "i4"), numpy.empty(self.tree.root, "i4")
        self.links, self.candidates = numpy.empty((2, n_points), "i4")
        self.gaps, self.representative = numpy.empty(n_points), numpy.empty(self.tree.n_columns)
        for i in range(n_points):
            self.enlist(i, self.owners[i])
        for i in range(self.tree.root + 1):
            node = self.tree.nodes + i
            for child in range(node.first_child, node.first_child + node.n_children):
                self.parents[child] = i

    def merge(self, Py_ssize_t n_merges):
        """Merge so many times, and give the cluster that each has become part of."""
        result = numpy.arange(self.sizes.shape[0], dtype="i4")
        cdef int32_t[::1] fates = result
        cdef int32_t cluster
        cdef Py_ssize_t step
        with nogil:
            while self.queue.n_merges < n_merges:
                cluster = first_cluster(&self.queue)
                if is_current(&self.queue):
                    self.combine(merge_first(&self.queue, &self.sizes[0]))
                self.search(cluster)
            for step in range(n_merges - 1, -1, -1):
                fates[self.queue.merges[step].gone] = fates[self.queue.merges[step].kept]
        return result

    cdef inline void enlist(self, int32_t point, int32_t cluster) noexcept nogil:
        self.owners[point], self.links[point] = cluster, self.heads[cluster]
        self.heads[cluster] = point

    cdef Py_ssize_t release(self, int32_t cluster, Py_ssize_t count) noexcept nogil:
        """Add the cluster's points to the `count` candidates, and give their new count."""
        while self.heads[cluster] != NONE:
            self.candidates[count] = self.heads[cluster]
            self.heads[cluster] = self.links[self.heads[cluster]]
            count += 1
        return count

    cdef int combine(self, Merge merge) except -1 nogil:
        """As in the paper's improved merge, the new points are chosen among those of the parts."""
        cdef Py_ssize_t i, count = self.release(merge.gone, self.release(merge.kept, 0))
        cdef int32_t point
        merge_centres(CENTROID, merge, self.means)
        if count > self.n_representatives:
            self.scatter(count, &self.means[merge.kept, 0])
        for i in range(count):
            point = self.candidates[i]
            if i < self.n_representatives:
                self.enlist(point, merge.kept)
                self.place(point, self.shrink(point))
            else:
                self.owners[point] = NONE
                point_at(&self.tree, point)[0] = INFINITY
        return 0

    cdef int scatter(self, Py_ssize_t count, const double* mean) except -1 nogil:
        """Put first the candidate farthest from the mean, then each farthest from those before."""
        cdef int32_t* candidates = &self.candidates[0]
        cdef const double* last = mean
        cdef Py_ssize_t chosen, i, best
        cdef double gap
        for chosen in range(self.n_representatives):
            best = chosen
            for i in range(chosen, count):
                gap = squared_distance(&self.points[candidates[i], 0], last, self.tree.n_columns)
                self.gaps[i] = gap if chosen < 2 else min(gap, self.gaps[i])
                best = i if self.gaps[i] > self.gaps[best] else best
            candidates[chosen], candidates[best] = candidates[best], candidates[chosen]
            self.gaps[best], last = self.gaps[chosen], &self.points[candidates[chosen], 0]
            spend(&self.clock, count * self.tree.n_columns)
        return 0

    cdef inline const double* shrink(self, int32_t point) noexcept nogil:
        """The point's representative, which lasts until the next call."""
        cdef const double* values = &self.points[point, 0]
        cdef const double* mean = &self.means[self.owners[point], 0]
        cdef Py_ssize_t j
        for j in range(self.tree.n_columns):
            self.representative[j] = values[j] + self.alpha * (mean[j] - values[j])
        return &self.representative[0]

    cdef void place(self, int32_t point, const double* values) noexcept nogil:
        cdef Py_ssize_t j, node = point // self.leaf_size
        cdef double* slot = point_at(&self.tree, point)
        cdef double* bounds
        for j in range(self.tree.n_columns):
            slot[j * LANES] = values[j]
        while node != self.tree.root:
            bounds, node = box_of(&self.tree, node), self.parents[node]
            for j in range(self.tree.n_columns):
                bounds[0], bounds[LANES] = min(bounds[0], values[j]), max(bounds[LANES], values[j])
                bounds += 2 * LANES

    cdef int search(self, int32_t cluster) except -1 nogil:
        """Queue the cluster with the representative that is closest to any of this one's."""
        cdef Neighbour best = Neighbour(INFINITY, cluster)
        cdef int32_t point = self.heads[cluster]
        cdef Walk walk
        while point != NONE:
            start_walk(&walk, &self.tree, SQEUCLIDEAN, self.shrink(point))
            while best.distance > 0 and next_node(&walk, best.distance):
                if not descend(&walk):
                    self.search_leaf(&walk, cluster, &best)
            spend(&self.clock, 100)
            point = self.links[point]
        revise_first(&self.queue, best)
        return 0

    cdef void search_leaf(self, const Walk* walk, int32_t own, Neighbour* best) noexcept nogil:
        cdef double totals[GROUP]
        cdef Py_ssize_t i, first = self.tree.nodes[walk.node].start
        cdef Py_ssize_t stop = self.tree.nodes[walk.node].stop
        cdef unsigned bits
        self.clock.steps += self.leaf_size * self.tree.n_columns // 4
        while first < stop:
            measure_points(walk, first, totals)
            bits = bits_within(totals, best.distance) & first_bits(stop - first)
            while bits:
                i = lowest_bit(bits)
                bits &= bits - 1
                if totals[i] < best.distance and self.owners[first + i] != own:
                    best[0] = Neighbour(totals[i], self.owners[first + i])
            first += GROUP


cdef inline double squared_distance(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(n):
        total += (a[j] - b[j]) * (a[j] - b[j])
    return total
