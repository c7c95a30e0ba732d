"""Agglomeration in which only clusters that a graph joins may merge.

Edge e has the halves 2e and 2e + 1, each on the list of the cluster at its end. A merge moves one
list to the other, and folds the two edges to a common neighbour into one.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from clock cimport Clock, PyObject, spend
from hierarchy.closest cimport (
    Neighbour, Queue, first_cluster, is_current, merge_first, new_queue, revise_first,
)
from hierarchy.methods cimport (
    WARD, Merge, Method, lance_williams, merge_centres, method_named, ward_factor,
)
from memory cimport address, take

cdef enum:
    NONE = -1


cdef struct Edge:
    int32_t ends[2]  # NONE once the edge is dropped. Lists shed it when they are next walked.
    Py_ssize_t following[2]
    double length


cdef class Graph:
    """A connected graph without loops or repeated edges.

    Ward, centroid and median linkage measure between `centres`, which they change. The others
    combine the edges' `lengths`.
    """

    cdef Edge* edges
    cdef Py_ssize_t* heads
    cdef Py_ssize_t* edge_to  # During a merge, the kept cluster's edge to each neighbour.
    cdef double[:, ::1] centres
    cdef double[::1] sizes
    cdef Method method
    cdef Clock clock
    cdef list owned

    def __init__(
        self, const int32_t[:, ::1] ends, const double[::1] lengths, double[:, ::1] centres,
        str method, double[::1] sizes,
    ):
        cdef Py_ssize_t i, side, count = len(sizes)
        self.owned = []
        self.centres, self.sizes, self.method = centres, sizes, method_named(method)
        self.edges = <Edge*>take(self.owned, len(ends) * sizeof(Edge))
        self.heads = <Py_ssize_t*>take(self.owned, count * sizeof(Py_ssize_t))
        self.edge_to = <Py_ssize_t*>take(self.owned, count * sizeof(Py_ssize_t))
        for i in range(count):
            self.heads[i] = self.edge_to[i] = NONE
        for i in range(ends.shape[0]):
            self.edges[i].length = lengths[i]
            for side in range(2):
                self.attach(2 * i + side, ends[i, side])

    def agglomerate(self, merges, check):
        """Fill `merges`."""
        cdef Queue queue = new_queue(self.owned, len(self.sizes), <Merge*>address(merges))
        cdef int32_t cluster
        self.clock = Clock(<PyObject*>check, 0)
        with nogil:
            while queue.n_merges < self.sizes.shape[0] - 1:
                cluster = first_cluster(&queue)
                if is_current(&queue):
                    self.merge(merge_first(&queue, &self.sizes[0]))
                revise_first(&queue, self.nearest(cluster))
                spend(&self.clock, 50)

    cdef inline void attach(self, Py_ssize_t half, int32_t cluster) noexcept nogil:
        cdef Edge* edge = self.edges + (half >> 1)
        edge.ends[half & 1], edge.following[half & 1] = cluster, self.heads[cluster]
        self.heads[cluster] = half

    cdef void merge(self, Merge merge) noexcept nogil:
        cdef Py_ssize_t half, following, i
        cdef Py_ssize_t[2] lists = [self.heads[merge.kept], self.heads[merge.gone]]
        cdef int32_t other
        cdef Edge* edge
        cdef Edge* twin
        self.heads[merge.kept] = NONE
        for i in range(2):
            following = lists[i]
            while following != NONE:
                half, edge = following, self.edges + (following >> 1)
                following, other = edge.following[half & 1], edge.ends[~half & 1]
                if other == NONE or other == merge.gone:
                    edge.ends[0] = edge.ends[1] = NONE
                elif self.edge_to[other] == NONE:
                    self.edge_to[other] = half >> 1
                    self.attach(half, merge.kept)
                else:
                    twin = self.edges + self.edge_to[other]
                    twin.length = lance_williams(self.method, merge, edge.length, twin.length, 0)
                    edge.ends[0] = edge.ends[1] = NONE
        if self.method >= WARD:
            merge_centres(self.method, merge, self.centres)
        half = self.heads[merge.kept]
        while half != NONE:
            edge = self.edges + (half >> 1)
            half, other = edge.following[half & 1], edge.ends[~half & 1]
            self.edge_to[other] = NONE
            if self.method >= WARD:
                edge.length = self.between_centres(merge.kept, other)

    cdef inline double between_centres(self, int32_t a, int32_t b) noexcept nogil:
        cdef double gap, total = 0
        cdef Py_ssize_t column
        for column in range(self.centres.shape[1]):
            gap = self.centres[a, column] - self.centres[b, column]
            total += gap * gap
        self.clock.steps += self.centres.shape[1]
        return total * ward_factor(self.sizes[a], self.sizes[b]) if self.method == WARD else total

    cdef Neighbour nearest(self, int32_t cluster) noexcept nogil:
        cdef Neighbour best = Neighbour(INFINITY, NONE)
        cdef Py_ssize_t* link = self.heads + cluster
        cdef Py_ssize_t side
        cdef Edge* edge
        while link[0] != NONE:
            edge, side = self.edges + (link[0] >> 1), link[0] & 1
            self.clock.steps += 5
            if edge.ends[0] == NONE:
                link[0] = edge.following[side]
                continue
            if best.cluster == NONE or edge.length < best.distance:
                best = Neighbour(edge.length, edge.ends[1 - side])
            link = &edge.following[side]
        return best
