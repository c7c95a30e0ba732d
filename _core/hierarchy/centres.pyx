"""Ward, centroid and median linkage in linear memory: each cluster is a centre and a size.

The centres lie in a k-d tree. A merged centre takes the place of one of its parts, and the boxes
above it widen to hold it. The caller builds a new tree when these have become loose.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from bits cimport lowest_bit
from clock cimport Clock, PyObject, spend
from distance.real cimport LANES, load, splat, store, vreal
from hierarchy.closest cimport (
    Entry, Neighbour, Queue, first_cluster, is_current, merge_first, new_queue, revise_first,
)
from hierarchy.methods cimport WARD, Merge, Method, merge_centres, method_named, ward_factor
from memory cimport address, take
from neighbors.kdtree cimport (
    Node, Tree, Walk, box_of, descend, measure_points, next_node, start_walk, tree_of,
)
from neighbors.norm cimport GROUP, SQEUCLIDEAN, bits_within, first_bits


cdef struct Summary:
    double least_size  # Clusters only grow, so this stays a bound.
    int32_t n_clusters
    int32_t parent


cdef class Centres:
    """Clusters that merge, closest pair first. The centres and the sizes are changed in place."""

    cdef double[:, ::1] centres
    cdef double[::1] sizes
    cdef Method method
    cdef Queue queue
    cdef Clock clock
    cdef Tree tree
    cdef Py_ssize_t leaf_size
    cdef Summary* summaries
    cdef int32_t* clusters  # By position in the tree, as are the next.
    cdef double* placed_sizes
    cdef int32_t* positions
    cdef list owned, owned_with_tree

    def __init__(self, double[:, ::1] centres, str method, double[::1] sizes, merges, check):
        self.owned = [merges, check]
        self.centres, self.sizes, self.method = centres, sizes, method_named(method)
        self.queue = new_queue(self.owned, len(sizes), <Merge*>address(merges))
        self.positions = <int32_t*>take(self.owned, len(sizes) * sizeof(int32_t))
        self.clock = Clock(<PyObject*>check, 0)

    def start_from(
        self, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] nearest, const double[::1] squares
    ):
        """Take every row's nearest neighbour, in ascending order of squared distance."""
        cdef Py_ssize_t i
        for i in range(rows.shape[0]):
            self.queue.heap[i] = Entry(squares[i], rows[i], nearest[i], 0)

    def merge_until(self, Py_ssize_t n_merges, kdtree, int32_t[::1] clusters):
        """`kdtree` holds the centres that are left, and `clusters` names them by position."""
        cdef int32_t cluster
        self.adopt(kdtree, clusters)
        with nogil:
            while self.queue.n_merges < n_merges:
                cluster = first_cluster(&self.queue)
                if is_current(&self.queue):
                    self.merge(merge_first(&self.queue, &self.sizes[0]))
                revise_first(&self.queue, self.nearest(cluster))
                spend(&self.clock, 100)

    cdef int adopt(self, kdtree, int32_t[::1] clusters) except -1:
        cdef Py_ssize_t i, index, count = clusters.shape[0]
        cdef const Node* node
        cdef Summary* summary
        self.owned_with_tree = owned = [kdtree, clusters]
        self.tree, self.leaf_size, self.clusters = tree_of(kdtree), kdtree.leaf_size, &clusters[0]
        self.summaries = <Summary*>take(owned, (self.tree.root + 1) * sizeof(Summary))
        self.placed_sizes = <double*>take(owned, (count + GROUP) * sizeof(double))
        for i in range(count):
            self.positions[clusters[i]], self.placed_sizes[i] = i, self.sizes[clusters[i]]
        for index in range(self.tree.root + 1):
            node, summary = self.tree.nodes + index, self.summaries + index
            summary[0] = Summary(INFINITY, node.stop - node.start, -1)
            for i in range(node.first_child, node.first_child + node.n_children):
                self.summaries[i].parent = index
                summary.least_size = min(summary.least_size, self.summaries[i].least_size)
            if not node.n_children:
                for i in range(node.start, node.stop):
                    summary.least_size = min(summary.least_size, self.placed_sizes[i])
        return 0

    cdef void merge(self, Merge merge) noexcept nogil:
        """The larger part's place is nearer to the new centre, so the boxes widen less."""
        cdef int32_t kept = self.positions[merge.kept], gone = self.positions[merge.gone]
        cdef Py_ssize_t node
        if merge.gone_size > merge.kept_size:
            kept, gone = gone, kept
        merge_centres(self.method, merge, self.centres)
        self.positions[merge.kept], self.placed_sizes[kept] = kept, self.sizes[merge.kept]
        self.clusters[kept] = merge.kept
        self.place(&self.centres[merge.kept, 0], kept)
        self.point_at(gone)[0] = INFINITY
        node = gone // self.leaf_size
        while node >= 0:
            self.summaries[node].n_clusters -= 1
            node = self.summaries[node].parent

    cdef inline double* point_at(self, size_t position) noexcept nogil:
        cdef size_t lane = position % LANES
        return self.tree.points + (position - lane) * self.tree.n_columns + lane

    cdef void place(self, const double* centre, Py_ssize_t position) noexcept nogil:
        cdef Py_ssize_t j, node = position // self.leaf_size
        cdef double* point = self.point_at(position)
        cdef double* box
        for j in range(self.tree.n_columns):
            point[j * LANES] = centre[j]
        while node != self.tree.root:
            box = box_of(&self.tree, node)
            for j in range(self.tree.n_columns):
                box[2 * j * LANES] = min(box[2 * j * LANES], centre[j])
                box[(2 * j + 1) * LANES] = max(box[(2 * j + 1) * LANES], centre[j])
            node = self.summaries[node].parent

    cdef inline double factor(self, double size, Py_ssize_t node) noexcept nogil:
        """The least by which the squared distance to a centre in the node is multiplied."""
        return ward_factor(size, self.summaries[node].least_size) if self.method == WARD else 1

    cdef Neighbour nearest(self, int32_t cluster) noexcept nogil:
        cdef Neighbour best = Neighbour(INFINITY, self.positions[cluster])
        cdef double size = self.sizes[cluster], least_factor = self.factor(size, self.tree.root)
        cdef double limit = INFINITY
        cdef Walk walk
        start_walk(&walk, &self.tree, SQEUCLIDEAN, &self.centres[cluster, 0])
        while best.distance > 0 and next_node(&walk, limit):
            if not self.summaries[walk.node].n_clusters:
                continue
            if walk.total * self.factor(size, walk.node) >= best.distance or descend(&walk):
                continue
            self.search_leaf(&walk, self.positions[cluster], size, &best)
            limit = best.distance / least_factor
        return Neighbour(best.distance, self.clusters[best.cluster])

    cdef inline void search_leaf(
        self, const Walk* walk, Py_ssize_t own, double size, Neighbour* best
    ) noexcept nogil:
        cdef double totals[GROUP]
        cdef const Node* node = self.tree.nodes + walk.node
        cdef Py_ssize_t i, position = node.start
        cdef unsigned bits
        cdef vreal others, factors
        self.clock.steps += self.leaf_size * self.tree.n_columns // 4
        while position < node.stop:
            measure_points(walk, position, totals)
            if self.method == WARD:
                for i in range(GROUP // LANES):
                    others = load(self.placed_sizes + position + i * LANES)
                    factors = splat(2 * size) * others / (splat(size) + others)
                    store(totals + i * LANES, load(totals + i * LANES) * factors)
            bits = bits_within(totals, best.distance) & first_bits(node.stop - position)
            while bits:
                i = lowest_bit(bits)
                bits &= bits - 1
                if totals[i] < best.distance and position + i != own:
                    best[0] = Neighbour(totals[i], position + i)
            position += GROUP
