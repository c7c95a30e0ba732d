"""DBSCAN on a k-d tree, a leaf at a time: mark core points, join them, and attach the borders.

Counting stops as soon as a point is core, and joining skips every node whose core points are
already in the visitor's cluster. So a wide eps makes for less work, not more.
"""

from cython cimport final
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from bits cimport count_bits, lowest_bit
from clock cimport Clock, PyObject, spend
from density.border cimport Nearest, offer_core
from density.leaf_walk cimport (
    MOST_MEMBERS, Visit, enter_leaf, measure_leaf, members_facing, members_near, members_of,
    next_earlier_node, open_node, start_from_root,
)
from density.shared_sets cimport read_shared, shared_root, unite_shared, write_shared
from distance.real cimport INFINITY, real
from memory cimport address_or_null, take
from neighbors.kdtree cimport Node, Tree, next_node, tree_of
from neighbors.norm cimport Norm, distance_of, norm_named, total_limit

cdef enum:
    # What is known of a node's core points, unless it is a position in the cluster of them all.
    NO_CORES = -1
    MIXED = -2

cpdef enum Step:
    MARK, JOIN, ATTACH, PROBE


cdef inline uint64_t bit(int member) noexcept nogil:
    return <uint64_t>1 << member


cdef real greatest_total(Norm norm, real distance) noexcept:
    """The greatest total that gives `distance` or less, by bisection."""
    cdef real middle, low = 0, high = total_limit(norm, distance)
    if high == INFINITY or distance_of(norm, high) <= distance:
        return high
    while True:
        middle = low + (high - low) / <real>2
        if middle == low or middle == high:
            return low
        if distance_of(norm, middle) <= distance:
            low = middle
        else:
            high = middle


@final
cdef class Clustering:
    """Each step must be run on every leaf before the next begins. Threads may share the leaves.

    `weights` are whole numbers in the tree's order, or None for ones. The last step writes for
    each row whether it is core, a number that its cluster shares or -1, and whether it is a border
    point whose nearest core points are in several clusters.
    """

    cdef list owned
    cdef Tree tree
    cdef Norm norm
    cdef real limit
    cdef const int64_t* weights
    cdef int64_t needed
    # For each leaf.
    cdef uint64_t* cores
    cdef uint64_t* fringes  # Points that are not core, but have a neighbour.
    cdef uint64_t* heads  # The first of each part: core points that the leaf alone connects.
    # For each position.
    cdef uint64_t* parts
    cdef int32_t* parents
    # For each node.
    cdef int32_t* summaries
    # For each row.
    cdef uint8_t[::1] is_core, is_tied
    cdef int32_t[::1] owners

    def __init__(
        self, kdtree, str norm_name, real eps, weights, int64_t needed, is_core, owners, is_tied
    ):
        cdef Py_ssize_t node, n_nodes = len(kdtree.nodes), n_rows = len(kdtree.order)
        self.owned = [kdtree, weights]
        self.tree, self.norm = tree_of(kdtree), norm_named(norm_name)
        self.limit = greatest_total(self.norm, eps)
        self.weights, self.needed = <int64_t*>address_or_null(weights), needed
        self.cores = <uint64_t*>take(self.owned, 3 * n_nodes * sizeof(uint64_t))
        self.fringes, self.heads = self.cores + n_nodes, self.cores + 2 * n_nodes
        self.parts = <uint64_t*>take(self.owned, n_rows * sizeof(uint64_t))
        self.parents = <int32_t*>take(self.owned, n_rows * sizeof(int32_t))
        self.summaries = <int32_t*>take(self.owned, n_nodes * sizeof(int32_t))
        self.is_core, self.owners, self.is_tied = is_core, owners, is_tied
        for node in range(n_nodes):
            self.summaries[node] = MIXED

    def run(self, Step step, check, Py_ssize_t first, Py_ssize_t stop):
        """Take a step for a range of leaves, and give how often a leaf was measured."""
        cdef list owned = []
        cdef Clock clock = Clock(<PyObject*>check, 0)
        cdef Py_ssize_t leaf, work, total = 0
        cdef Visit visit
        visit.walk.tree, visit.walk.norm, visit.limit = &self.tree, self.norm, self.limit
        visit.points = <real*>take(owned, MOST_MEMBERS * self.tree.n_columns * sizeof(real))
        with nogil:
            for leaf in range(first, stop):
                enter_leaf(&visit, leaf)
                if step == MARK:
                    work = self.mark_cores(&visit)
                elif step == JOIN:
                    work = self.join_earlier(&visit)
                elif step == ATTACH:
                    work = self.attach_borders(&visit)
                else:
                    work = self.count_meetings(&visit)
                total += work
                spend(&clock, (work + 1) * self.tree.n_columns)
        return total

    cdef inline int64_t weigh(self, const Node* leaf, uint64_t members) noexcept nogil:
        """The members' weight, or enough of it to make a core point."""
        cdef int64_t total = 0
        if self.weights == NULL:
            return count_bits(members)
        while members and total < self.needed:
            total += self.weights[leaf.start + lowest_bit(members)]
            members &= members - 1
        return total

    cdef Py_ssize_t mark_cores(self, Visit* visit) noexcept nogil:
        cdef const Node* leaf = self.tree.nodes + visit.leaf
        cdef const Node* other
        cdef uint64_t beside[MOST_MEMBERS]
        cdef int64_t sums[MOST_MEMBERS]
        cdef uint64_t facing, near, doubtful = 0, touched = 0
        cdef Py_ssize_t work = leaf.stop - leaf.start
        cdef int member
        for member in range(leaf.stop - leaf.start):
            beside[member] = members_near(visit, member, leaf)
            sums[member] = self.weigh(leaf, beside[member])
            doubtful |= <uint64_t>(sums[member] < self.needed) << member
            touched |= <uint64_t>(beside[member] != bit(member)) << member
        if doubtful:
            start_from_root(visit)
        while doubtful and next_node(&visit.walk, self.limit):
            if visit.walk.node == visit.leaf or open_node(visit, visit.walk.node):
                continue
            other = self.tree.nodes + visit.walk.node
            facing = doubtful & members_facing(visit, visit.walk.node)
            work += 1 + count_bits(facing)
            while facing:
                member = lowest_bit(facing)
                facing &= facing - 1
                near = members_near(visit, member, other)
                sums[member] += self.weigh(other, near)
                doubtful ^= <uint64_t>(sums[member] >= self.needed) << member
                touched |= <uint64_t>(near != 0) << member
        self.cores[visit.leaf] = members_of(leaf) & ~doubtful
        self.fringes[visit.leaf] = doubtful & touched
        self.find_parts(visit, beside)
        return work

    cdef inline void find_parts(self, const Visit* visit, const uint64_t* beside) noexcept nogil:
        """Join a leaf's core points among themselves."""
        cdef uint64_t part, waiting, reached, heads = 0, left = self.cores[visit.leaf]
        cdef Py_ssize_t head, position
        while left:
            head = lowest_bit(left)
            part = waiting = bit(head)
            while waiting and part != left:
                reached = beside[lowest_bit(waiting)] & left & ~part
                waiting = (waiting & (waiting - 1)) | reached
                part |= reached
            left, heads, waiting = left ^ part, heads | bit(head), part
            while waiting:
                position = visit.start + lowest_bit(waiting)
                self.parts[position], self.parents[position] = part, visit.start + head
                waiting &= waiting - 1
        self.heads[visit.leaf] = heads

    cdef inline int32_t cluster_of(self, Py_ssize_t node) noexcept nogil:
        """The root that all of a node's core points are known to share, NO_CORES or MIXED."""
        cdef int32_t summary = read_shared(self.summaries + node)
        if summary >= 0:
            return shared_root(self.parents, summary)
        if summary == MIXED:
            summary = self.summarise(node)
            if summary != MIXED:
                write_shared(self.summaries + node, summary)
        return summary

    cdef int32_t summarise(self, Py_ssize_t index) noexcept nogil:
        cdef const Node* node = self.tree.nodes + index
        cdef uint64_t heads = self.heads[index]
        cdef int32_t root, common = NO_CORES
        cdef Py_ssize_t child
        while heads:
            root = shared_root(self.parents, node.start + lowest_bit(heads))
            if common != NO_CORES and root != common:
                return MIXED
            common, heads = root, heads & (heads - 1)
        for child in range(node.first_child, node.first_child + node.n_children):
            root = self.cluster_of(child)
            if root == NO_CORES:
                continue
            if root == MIXED or (common != NO_CORES and root != common):
                return MIXED
            common = root
        return common

    cdef Py_ssize_t join_earlier(self, Visit* visit) noexcept nogil:
        """Join a leaf's core points to those of the leaves before it."""
        cdef Py_ssize_t node, work = 0
        cdef int32_t cluster, own = self.cluster_of(visit.leaf)
        if own == NO_CORES:
            return 0
        start_from_root(visit)
        while next_earlier_node(visit):
            node = visit.walk.node
            # A node that holds the visitor is seldom settled, and asking would cost a search.
            cluster = MIXED if self.tree.nodes[node].stop > visit.start else self.cluster_of(node)
            work += 1
            if cluster == NO_CORES or (cluster >= 0 and cluster == own):
                continue
            if not open_node(visit, node):
                work += self.join_leaf(visit, node, cluster)
                own = self.cluster_of(visit.leaf)
        return work

    cdef inline Py_ssize_t join_leaf(
        self, const Visit* visit, Py_ssize_t leaf, int32_t cluster
    ) noexcept nogil:
        cdef const Node* other = self.tree.nodes + leaf
        cdef uint64_t near, facing = self.cores[visit.leaf] & members_facing(visit, leaf)
        cdef Py_ssize_t own, position, work = 0
        while facing:
            own = visit.start + lowest_bit(facing)
            near = self.cores[leaf] & members_near(visit, lowest_bit(facing), other)
            facing &= facing - 1
            work += 1
            if near and cluster >= 0:
                facing &= ~self.parts[own]
            while near:
                position = other.start + lowest_bit(near)
                unite_shared(self.parents, own, position)
                near &= ~self.parts[position]
        return work

    cdef Py_ssize_t attach_borders(self, Visit* visit) noexcept nogil:
        cdef Nearest nearest[MOST_MEMBERS]
        cdef uint64_t facing, cores = self.cores[visit.leaf], fringe = self.fringes[visit.leaf]
        cdef Py_ssize_t node, row, work = 0, count = self.tree.nodes[visit.leaf].stop - visit.start
        cdef int member
        for member in range(count):
            nearest[member] = Nearest(INFINITY, -1, False)
        if fringe:
            start_from_root(visit)
        while fringe and next_node(&visit.walk, self.limit):
            node = visit.walk.node
            if open_node(visit, node) or not self.cores[node]:
                continue
            facing = fringe & members_facing(visit, node)
            work += 1 + count_bits(facing)
            while facing:
                member = lowest_bit(facing)
                facing &= facing - 1
                self.seek_core(visit, member, node, &nearest[member])
        for member in range(count):
            row = self.tree.rows[visit.start + member]
            if cores & bit(member):
                self.is_core[row] = True
                nearest[member].root = shared_root(self.parents, visit.start + member)
            elif nearest[member].is_tied:
                self.is_tied[row] = True
            self.owners[row] = nearest[member].root
        return work

    cdef inline void seek_core(
        self, const Visit* visit, int member, Py_ssize_t leaf, Nearest* nearest
    ) noexcept nogil:
        cdef real totals[MOST_MEMBERS]
        cdef const Node* other = self.tree.nodes + leaf
        cdef uint64_t near = self.cores[leaf] & measure_leaf(visit, member, other, totals)
        cdef real distance
        while near:
            distance = distance_of(self.norm, totals[lowest_bit(near)])
            if distance <= nearest.distance:
                offer_core(
                    nearest, distance, shared_root(self.parents, other.start + lowest_bit(near))
                )
            near &= near - 1

    cdef Py_ssize_t count_meetings(self, Visit* visit) noexcept nogil:
        """The work of a step that could skip nothing."""
        cdef Py_ssize_t work = 0
        start_from_root(visit)
        while next_node(&visit.walk, self.limit):
            if not open_node(visit, visit.walk.node):
                work += 2 + count_bits(members_facing(visit, visit.walk.node))
        return work
