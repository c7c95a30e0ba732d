"""Graph edit distance, by depth-first branch and bound on assignments.

The graphs are padded with blank nodes to one size, so an edit path is a permutation. Left nodes get
their partners in order. For the others, an assignment problem gives a lower bound: a pair costs its
nodes and its edges to matched nodes exactly, and its other edges as if those could be paired
freely. The same assignment completes the permutation, which gives an upper bound.
"""

from cpython.ref cimport PyObject
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.stdlib cimport abs

from clock cimport Clock, spend
from memory cimport take
from graph.assignment cimport Assignment, assign


cdef struct Tally:
    int32_t label, count


cdef struct Branch:
    double bound
    int32_t partner


cdef class Search:
    """Two square matrices of edge labels, 0 for no edge, and the cost of each pair of nodes.

    Diagonals are 0. An undirected edge is two arcs, each at half the cost. `partners` always holds
    the best permutation so far, `cost` its cost, and `least` a lower bound.
    """

    cdef const int32_t[:, ::1] left, right
    cdef double[:, ::1] anchored
    cdef int32_t[::1] partners
    cdef int size, first_blank
    cdef double arc_cost, relabel_cost, least_gain
    cdef readonly double cost, least
    cdef int32_t* order  # of the right nodes: the partners so far, and then the free ones
    cdef int32_t* trial
    cdef int32_t* degrees
    cdef int32_t* histogram
    cdef int32_t* tally_starts
    cdef Tally* tallies
    cdef Branch* branches
    cdef double* costs
    cdef Assignment assignment
    cdef Clock clock
    cdef list owned

    def __init__(
        self, left, right, node_costs, partners, double arc_cost, double relabel_cost,
        double least_gain,
    ):
        cdef Py_ssize_t i, size = len(left), line = 8 * (size + 1)
        self.left, self.right, self.anchored, self.partners = left, right, node_costs, partners
        self.arc_cost, self.relabel_cost, self.least_gain = arc_cost, relabel_cost, least_gain
        self.size, self.cost, self.owned = size, INFINITY, []
        self.histogram = <int32_t*>take(self.owned, 4 * (int(max(left.max(), right.max())) + 1))
        self.order = <int32_t*>take(self.owned, line)
        self.trial = <int32_t*>take(self.owned, line)
        self.degrees = <int32_t*>take(self.owned, line)
        self.tally_starts = <int32_t*>take(self.owned, line)
        self.tallies = <Tally*>take(self.owned, size * size * sizeof(Tally))
        self.branches = <Branch*>take(self.owned, size * size * sizeof(Branch))
        self.costs = <double*>take(self.owned, size * line)
        self.assignment = Assignment(
            <double*>take(self.owned, line), <double*>take(self.owned, line),
            <double*>take(self.owned, line), <int32_t*>take(self.owned, line),
            <int32_t*>take(self.owned, line), <int32_t*>take(self.owned, line),
        )
        for i in range(size):
            self.order[i] = self.trial[i] = self.partners[i]
        self.offer_trial(0, 0)

    def run(self, int max_depth, int first_blank, check_time):
        """Branch on the first `max_depth` left nodes. With 0, only solve one assignment.

        The right nodes from `first_blank` on are blank, and so all alike.
        """
        self.clock, self.first_blank = Clock(<PyObject*>check_time, 0), first_blank
        with nogil:
            self.explore(0, max_depth, 0)

    cdef inline double arc_edit(self, int32_t a, int32_t b) noexcept nogil:
        return (a != b) * (self.relabel_cost if (a != 0) & (b != 0) else self.arc_cost)

    cdef void offer_trial(self, int depth, double cost) noexcept nogil:
        """Finish the cost of the trial permutation, and keep it if it is the best."""
        cdef int i, j
        for i in range(depth, self.size):
            cost += self.anchored[i, self.trial[i]]
            for j in range(depth, self.size):
                cost += self.arc_edit(self.left[i, j], self.right[self.trial[i], self.trial[j]])
        if cost < self.cost:
            self.cost = cost
            for i in range(self.size):
                self.partners[i] = self.order[i] if i < depth else self.trial[i]

    cdef void tally_right(self, int depth) noexcept nogil:
        """For each free right node, count its arcs to free nodes by label."""
        cdef int i, j, label, end = 0
        for i in range(depth, self.size):
            self.tally_starts[i], self.degrees[i] = end, 0
            for j in range(depth, self.size):
                label = self.right[self.order[i], self.order[j]]
                self.tallies[end].label = label
                end += (label != 0) & (self.histogram[label] == 0)
                self.histogram[label] += 1
            for j in range(self.tally_starts[i], end):
                label = self.tallies[j].label
                self.tallies[j].count, self.histogram[label] = self.histogram[label], 0
                self.degrees[i] += self.tallies[j].count
        self.tally_starts[self.size] = end

    cdef int fill_costs(self, int depth) except -1 nogil:
        cdef int i, j, k, degree, n_shared
        cdef double* out = self.costs
        self.tally_right(depth)
        for i in range(depth, self.size):
            spend(&self.clock, 8 * (self.size - depth) + self.tally_starts[self.size])
            degree = 0
            for j in range(depth, self.size):
                self.histogram[self.left[i, j]] += 1
                degree += self.left[i, j] != 0
            for j in range(depth, self.size):
                n_shared = 0
                for k in range(self.tally_starts[j], self.tally_starts[j + 1]):
                    n_shared += min(self.tallies[k].count, self.histogram[self.tallies[k].label])
                out[0] = (
                    self.anchored[i, self.order[j]]
                    + abs(degree - self.degrees[j]) * self.arc_cost
                    + (min(degree, self.degrees[j]) - n_shared) * self.relabel_cost
                )
                out += 1
            for j in range(depth, self.size):
                self.histogram[self.left[i, j]] = 0
        return 0

    cdef void anchor(self, int node, double sign) noexcept nogil:
        """Add to each free pair, or take back, the cost of its arcs to `node` and its partner."""
        cdef int i, j, other, partner = self.order[node]
        cdef int32_t arc_in, arc_out
        for j in range(node + 1, self.size):
            other = self.order[j]
            arc_in, arc_out = self.right[other, partner], self.right[partner, other]
            for i in range(node + 1, self.size):
                self.anchored[i, other] += sign * (
                    self.arc_edit(self.left[i, node], arc_in)
                    + self.arc_edit(self.left[node, i], arc_out)
                )

    cdef Branch* list_branches(self, int depth, double bound) noexcept nogil:
        """The next node's partners, best first. A pair raises the bound by its reduced cost."""
        cdef Branch* branches = self.branches + depth * self.size
        cdef Branch branch
        cdef int j, place
        for j in range(self.size - depth):
            branch.partner, place = self.order[depth + j], j
            branch.bound = bound + (
                self.costs[j] - self.assignment.row_prices[0] - self.assignment.column_prices[j]
            )
            while place and branches[place - 1].bound > branch.bound:
                branches[place] = branches[place - 1]
                place -= 1
            branches[place] = branch
        return branches

    cdef int explore(self, int depth, int max_depth, double cost) except -1 nogil:
        cdef int i, j, n_free = self.size - depth
        cdef double bound, enough = self.cost - self.least_gain - cost if depth else INFINITY
        cdef Branch* branches
        cdef bint has_tried_blank = False
        self.fill_costs(depth)
        bound = assign(self.costs, n_free, &self.assignment, enough, &self.clock)
        if bound > enough:
            return 0
        if not depth:
            self.least = bound
        for j in range(n_free):
            self.trial[depth + self.assignment.row_of[j]] = self.order[depth + j]
        self.offer_trial(depth, cost)
        if depth == max_depth:
            return 0
        branches = self.list_branches(depth, cost + bound)
        for i in range(n_free):
            if branches[i].bound > self.cost - self.least_gain:
                break
            if branches[i].partner >= self.first_blank:
                if has_tried_blank:
                    continue
                has_tried_blank = True
            j = depth
            while self.order[j] != branches[i].partner:
                j += 1
            self.order[depth], self.order[j] = self.order[j], self.order[depth]
            self.anchor(depth, 1)
            self.explore(depth + 1, max_depth, cost + self.anchored[depth, self.order[depth]])
            spend(&self.clock, 2 * n_free * n_free)
            self.anchor(depth, -1)
        return 0
