"""Insertion into BIRCH's tree of cluster features (Zhang, Ramakrishnan and Livny, 1996).

A *feature* is a weight, a mean and the mean squared distance from it, so nothing cancels far from
the origin. Node i owns the *entries* from `i * width` on, and their means lie in panels of GROUP.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from clock cimport Clock, PyObject, spend
from distance.real cimport LANES, load, splat, store, vreal
from memory cimport address, take
from neighbors.norm cimport GROUP

cpdef enum:
    # Past so many places in the nodes for each subcluster, splits are made even.
    MOST_PLACES = 16

cdef enum:
    TWINS = 2  # The most points that are measured against a panel at once.


cdef struct Feature:
    double weight
    double variance
    const double* mean


cdef struct Nearest:
    Py_ssize_t entry
    double square


@cython.final
cdef class Grower:
    """Changes the arrays of a `FeatureTree` in place, using the empty nodes at their end."""

    cdef readonly Py_ssize_t n_nodes, n_subclusters
    cdef Py_ssize_t capacity, width, n_columns, branching_factor
    cdef double limit  # The squared threshold.
    cdef double* means
    cdef double* weights
    cdef double* variances
    cdef int32_t* children
    cdef int32_t* counts
    cdef int32_t* levels
    cdef int32_t* successors
    cdef Py_ssize_t* path  # The entry that was followed at each level.
    cdef Py_ssize_t* targets  # The entry that each of a node's entries is about to move to.
    cdef double* mean
    cdef double* squares
    cdef Clock clock
    cdef list owned

    def __init__(self, tree, check):
        self.owned = [tree, check]
        self.capacity, self.width = tree.weights.shape
        self.n_columns, self.branching_factor = tree.means.shape[2], tree.branching_factor
        self.n_nodes, self.n_subclusters = tree.n_nodes, tree.n_subclusters
        self.limit = tree.threshold * tree.threshold
        self.means, self.weights = <double*>address(tree.means), <double*>address(tree.weights)
        self.variances = <double*>address(tree.variances)
        self.children = <int32_t*>address(tree.children)
        self.counts, self.levels = <int32_t*>address(tree.counts), <int32_t*>address(tree.levels)
        self.successors = <int32_t*>address(tree.successors)
        self.path = <Py_ssize_t*>take(self.owned, self.capacity * sizeof(Py_ssize_t))
        self.targets = <Py_ssize_t*>take(self.owned, self.width * sizeof(Py_ssize_t))
        self.mean = <double*>take(self.owned, self.n_columns * sizeof(double))
        self.squares = <double*>take(self.owned, 2 * self.width * sizeof(double))
        self.clock = Clock(<PyObject*>check, 0)

    def insert(
        self, const double[:, ::1] means, const double[::1] weights, const double[::1] variances,
        Py_ssize_t most_subclusters,
    ):
        """Count the features that go in before nodes run short, or subclusters are too many."""
        cdef Py_ssize_t i = 0
        with nogil:
            while i < means.shape[0] and self.n_subclusters <= most_subclusters:
                if self.n_nodes + self.levels[0] + 2 > self.capacity:
                    break
                if weights[i] > 0:
                    self.insert_one(Feature(weights[i], variances[i], &means[i, 0]))
                spend(&self.clock, (self.levels[0] + 1) * self.width * (self.n_columns + 2) // 4)
                i += 1
        return i

    cdef int insert_one(self, Feature feature) except -1 nogil:
        cdef Py_ssize_t level, node = 0
        cdef Nearest found
        for level in range(self.levels[0], 0, -1):
            found = self.nearest(node, feature.mean)
            self.absorb(found, feature)
            self.path[level], node = found.entry, self.children[found.entry]
        found = self.nearest(node, feature.mean)
        if self.counts[node] and self.merged_variance(found, feature) <= self.limit:
            self.absorb(found, feature)
            return 0
        self.put(self.new_entry(node), feature)
        self.n_subclusters += 1
        while self.counts[node] > self.branching_factor:
            if node == 0:
                node = self.deepen()
            node = self.split(node, self.path[self.levels[node] + 1])
        return 0

    cdef inline double* mean_at(self, size_t entry) noexcept nogil:
        """Column j is at `j * GROUP`."""
        return self.means + (entry - entry % GROUP) * self.n_columns + entry % GROUP

    cdef void measure(self, Py_ssize_t node, const double* point, double* out) noexcept nogil:
        """The squared distance to each of the node's entries."""
        cdef const double* panel
        cdef Py_ssize_t first = 0
        while first < self.counts[node]:
            panel = self.mean_at(node * self.width + first)
            measure_panel(panel, self.n_columns, point, 1, 1, out + first, 0)
            first += GROUP

    cdef inline Nearest nearest(self, Py_ssize_t node, const double* point) noexcept nogil:
        """The first on a tie."""
        cdef Py_ssize_t slot, best = 0
        cdef double least = INFINITY
        self.measure(node, point, self.squares)
        for slot in range(self.counts[node]):
            best = slot if self.squares[slot] < least else best
            least = min(least, self.squares[slot])
        return Nearest(node * self.width + best, least)

    cdef inline double merged_variance(self, Nearest found, Feature feature) noexcept nogil:
        cdef double total = self.weights[found.entry] + feature.weight
        cdef double old = self.weights[found.entry] / total, new = feature.weight / total
        return old * self.variances[found.entry] + new * (feature.variance + old * found.square)

    cdef inline void absorb(self, Nearest found, Feature feature) noexcept nogil:
        cdef double* mean = self.mean_at(found.entry)
        cdef double share = feature.weight / (self.weights[found.entry] + feature.weight)
        cdef Py_ssize_t column
        self.variances[found.entry] = self.merged_variance(found, feature)
        self.weights[found.entry] += feature.weight
        for column in range(self.n_columns):
            mean[column * GROUP] += (feature.mean[column] - mean[column * GROUP]) * share

    cdef inline Py_ssize_t new_entry(self, Py_ssize_t node) noexcept nogil:
        self.counts[node] += 1
        return node * self.width + self.counts[node] - 1

    cdef Feature get(self, Py_ssize_t entry) noexcept nogil:
        """Its mean lasts until the next call."""
        cdef const double* mean = self.mean_at(entry)
        cdef Py_ssize_t column
        for column in range(self.n_columns):
            self.mean[column] = mean[column * GROUP]
        return Feature(self.weights[entry], self.variances[entry], self.mean)

    cdef void put(self, Py_ssize_t entry, Feature feature) noexcept nogil:
        cdef double* mean = self.mean_at(entry)
        cdef Py_ssize_t column
        self.weights[entry], self.variances[entry] = feature.weight, feature.variance
        for column in range(self.n_columns):
            mean[column * GROUP] = feature.mean[column]

    cdef void move_entries(self, Py_ssize_t node, Py_ssize_t count) noexcept nogil:
        """Move the first entries to their `targets`. One that stays in the node never moves up."""
        cdef Py_ssize_t slot, entry, target, column, first = 0
        cdef const double* panel
        cdef double* destinations[GROUP]
        for slot in range(count):
            entry, target = node * self.width + slot, self.targets[slot]
            self.weights[target], self.children[target] = self.weights[entry], self.children[entry]
            self.variances[target] = self.variances[entry]
        # One mean at a time would fetch every line of its panel again.
        while first < count:
            panel = self.mean_at(node * self.width + first)
            for slot in range(min(count - first, <Py_ssize_t>GROUP)):
                destinations[slot] = self.mean_at(self.targets[first + slot])
            for column in range(self.n_columns):
                for slot in range(min(count - first, <Py_ssize_t>GROUP)):
                    destinations[slot][column * GROUP] = panel[column * GROUP + slot]
            first += GROUP

    cdef Py_ssize_t new_node_after(self, Py_ssize_t node) noexcept nogil:
        cdef Py_ssize_t new = self.n_nodes
        self.n_nodes += 1
        self.levels[new], self.successors[new] = self.levels[node], self.successors[node]
        self.successors[node] = new
        return new

    cdef Py_ssize_t deepen(self) noexcept nogil:
        """Move the root's entries to a new node, its only child."""
        cdef Py_ssize_t entry, child = self.new_node_after(0)
        for entry in range(self.counts[0]):
            self.targets[entry] = self.new_entry(child)
        self.move_entries(0, self.counts[0])
        self.counts[0], self.children[0] = 1, child
        self.levels[0] += 1
        self.path[self.levels[0]] = 0
        return child

    cdef Py_ssize_t split(self, Py_ssize_t node, Py_ssize_t above) except -1 nogil:
        """Share the entries between the two that are farthest apart, and give the parent node.

        Entries that are about equally far apart all go to one of the two, so that the node stays
        full and every row splits a whole path. Even splits keep the nodes linear in the rows.
        """
        cdef Py_ssize_t slot, start = node * self.width
        cdef Py_ssize_t count = self.counts[node], sibling = self.new_node_after(node)
        cdef double* to_first = self.squares
        cdef double* to_second = self.squares + self.width
        cdef bint even = self.n_nodes > MOST_PLACES * self.n_subclusters // self.branching_factor
        cdef bint stays
        cdef Py_ssize_t first, second
        self.find_farthest(node, &first, &second)
        self.measure(node, self.get(start + first).mean, to_first)
        self.measure(node, self.get(start + second).mean, to_second)
        self.counts[node] = 0
        for slot in range(count):
            if even:
                stays = rank_of(slot, to_first, to_second, count) < count // 2
            else:
                stays = slot == first or (slot != second and to_first[slot] < to_second[slot])
            self.targets[slot] = self.new_entry(node if stays else sibling)
        self.move_entries(node, count)
        self.summarise(node, above)
        self.summarise(sibling, self.new_entry(above // self.width))
        return above // self.width

    cdef int find_farthest(self, Py_ssize_t node, Py_ssize_t* a, Py_ssize_t* b) except -1 nogil:
        """The first pair of slots that are farthest apart."""
        cdef double farthest = 0
        cdef Py_ssize_t slot, other, panel, pair, first = 0, second = 1
        cdef Py_ssize_t count = self.counts[node], start = node * self.width
        cdef double* rows = self.squares
        for pair in range(count // TWINS):
            for panel in range(pair * TWINS // GROUP, (count + GROUP - 1) // GROUP):
                measure_panel(
                    self.mean_at(start + panel * GROUP), self.n_columns,
                    self.mean_at(start + pair * TWINS), GROUP, TWINS,
                    rows + panel * GROUP, self.width,
                )
            for slot in range(pair * TWINS, (pair + 1) * TWINS):
                for other in range(slot + 1, count):
                    if rows[slot % TWINS * self.width + other] > farthest:
                        first, second = slot, other
                        farthest = rows[slot % TWINS * self.width + other]
            spend(&self.clock, count * self.n_columns)
        a[0], b[0] = first, second
        return 0

    cdef void summarise(self, Py_ssize_t node, Py_ssize_t above) noexcept nogil:
        """Make the entry `above` stand for the node."""
        cdef const double* weights = self.weights + node * self.width
        cdef const double* origin = self.mean_at(node * self.width)
        cdef const double* values
        cdef double* shares = self.squares + self.width
        cdef Py_ssize_t slot, column, count = self.counts[node]
        cdef Feature whole = Feature(0, 0, self.mean)
        cdef double step
        for slot in range(count):
            whole.weight += weights[slot]
        for slot in range(count):
            shares[slot] = weights[slot] / whole.weight
        for column in range(self.n_columns):
            values, step = origin + column * GROUP, 0
            for slot in range(1, count):
                step += shares[slot] * (
                    values[(slot - slot % GROUP) * self.n_columns + slot % GROUP] - values[0]
                )
            self.mean[column] = values[0] + step
        self.measure(node, self.mean, self.squares)
        for slot in range(count):
            whole.variance += shares[slot] * (
                self.variances[node * self.width + slot] + self.squares[slot]
            )
        self.children[above] = node
        self.put(above, whole)


cdef inline void measure_panel(
    const double* panel, Py_ssize_t n_columns, const double* points, Py_ssize_t stride,
    int n_points, double* out, Py_ssize_t out_stride,
) noexcept nogil:
    """Squared distances to a panel's means. Points are adjacent, with columns `stride` apart."""
    cdef vreal totals[TWINS][GROUP]
    cdef vreal gap
    cdef Py_ssize_t column, point, i
    for point in range(n_points):
        for i in range(GROUP // LANES):
            totals[point][i] = splat(0)
    for column in range(n_columns):
        for point in range(n_points):
            for i in range(GROUP // LANES):
                gap = load(panel + i * LANES) - splat(points[column * stride + point])
                totals[point][i] = totals[point][i] + gap * gap
        panel += GROUP
    for point in range(n_points):
        for i in range(GROUP // LANES):
            store(out + point * out_stride + i * LANES, totals[point][i])


cdef inline Py_ssize_t rank_of(
    Py_ssize_t slot, const double* to_first, const double* to_second, Py_ssize_t count
) noexcept nogil:
    """How many entries lean more towards the first of the two, or as much and come earlier."""
    cdef Py_ssize_t other, rank = 0
    cdef double lean, own = to_first[slot] - to_second[slot]
    for other in range(count):
        lean = to_first[other] - to_second[other]
        rank += lean < own or (lean == own and other < slot)
    return rank


def chain(const int32_t[::1] successors, int32_t[::1] nodes):
    """List the nodes from the root on, each followed by its successor."""
    cdef Py_ssize_t i
    nodes[0] = 0
    for i in range(1, nodes.shape[0]):
        nodes[i] = successors[nodes[i - 1]]
