"""The order of a dendrogram's leaves in which neighbours are closest (Bar-Joseph et al., 2001).

Leaves are numbered from left to right, so each subtree is a range. Two leaves are the *ends* of an
order of the least subtree that holds both, and `costs` has the least sum of distances along one.
"""

import numpy

from libc.math cimport INFINITY

from clock cimport Clock, PyObject, spend


cdef struct Span:
    Py_ssize_t start, stop


cdef class Orderer:
    """`children` has the nodes of each merge, and `places` has each row's number as a leaf."""

    cdef const double[:, ::1] square
    cdef double[:, ::1] costs
    cdef const Py_ssize_t[:, ::1] children
    cdef Py_ssize_t[:, ::1] spans  # The range of leaves under each node.
    cdef double[::1] arrivals
    cdef Py_ssize_t count
    cdef Clock clock
    cdef object check

    def __init__(self, square, children, const Py_ssize_t[::1] places, check):
        cdef Py_ssize_t i
        self.square, self.children, self.check = square, children, check
        self.count, self.clock = len(square), Clock(<PyObject*>check, 0)
        self.costs, self.arrivals = numpy.zeros(square.shape), numpy.empty(len(square))
        self.spans = numpy.empty((2 * self.count - 1, 2), numpy.intp)
        for i in range(self.count):
            self.spans[i, 0], self.spans[i, 1] = places[i], places[i] + 1
        for i in range(self.count - 1):
            self.spans[self.count + i, 0] = self.spans[self.children[i, 0], 0]
            self.spans[self.count + i, 1] = self.spans[self.children[i, 1], 1]

    def find_flips(self):
        """Whether each merge's second child comes first in the best order."""
        cdef Py_ssize_t step, end
        cdef Span left
        with nogil:
            for step in range(self.count - 1):
                left = self.span(self.children[step, 0])
                for end in range(left.start, left.stop):
                    self.fill_costs(end, self.children[step, 0], self.children[step, 1])
        return self.trace_back()

    cdef inline Span span(self, Py_ssize_t node) noexcept nogil:
        return Span(self.spans[node, 0], self.spans[node, 1])

    cdef inline Span other_ends(self, Py_ssize_t node, Py_ssize_t end) noexcept nogil:
        """The leaves that can be at the other end of a node's order."""
        if node < self.count:
            return self.span(node)
        cdef const Py_ssize_t* children = &self.children[node - self.count, 0]
        return self.span(children[end < self.spans[children[0], 1]])

    cdef int fill_costs(self, Py_ssize_t end, Py_ssize_t left, Py_ssize_t right) except -1 nogil:
        """From one end, go through the left node, over to the right one, and through that."""
        cdef Span exits = self.other_ends(left, end), entries = self.span(right)
        cdef double* costs = &self.costs[end, 0]
        cdef double* arrivals = &self.arrivals[0]
        cdef Py_ssize_t i, width = entries.stop - entries.start
        for i in range(entries.start, entries.stop):
            arrivals[i] = costs[i] = INFINITY
        for i in range(exits.start, exits.stop):
            relax(arrivals, costs[i], &self.square[i, 0], entries)
        for i in range(entries.start, entries.stop):
            relax(costs, arrivals[i], &self.costs[i, 0], self.other_ends(right, i))
        for i in range(entries.start, entries.stop):
            self.costs[i, end] = costs[i]
        return spend(&self.clock, width * (exits.stop - exits.start + width) // 2)

    cdef trace_back(self):
        """Hand each node its first and last leaf, from the root down."""
        cdef Py_ssize_t step, first, last, front, back, middle
        cdef Py_ssize_t[:, ::1] ends = numpy.empty((2 * self.count - 1, 2), numpy.intp)
        result = numpy.empty(self.count - 1, bool)
        cdef unsigned char[::1] flips = result.view(numpy.uint8)
        middle = self.spans[self.children[self.count - 2, 0], 1]
        first, last = divmod(self.costs.base[:middle, middle:].argmin(), self.count - middle)
        ends[2 * self.count - 2, 0], ends[2 * self.count - 2, 1] = first, middle + last
        with nogil:
            for step in range(self.count - 2, -1, -1):
                first, last = ends[self.count + step, 0], ends[self.count + step, 1]
                flips[step] = last < first
                front, back = self.children[step, flips[step]], self.children[step, 1 - flips[step]]
                ends[front, 0], ends[back, 1] = first, last
                self.find_seam(front, back, ends)
        return result

    cdef int find_seam(
        self, Py_ssize_t front, Py_ssize_t back, Py_ssize_t[:, ::1] ends
    ) except -1 nogil:
        """Given the outer ends of two nodes in a row, find those that meet."""
        cdef Py_ssize_t i, j, first = ends[front, 0], last = ends[back, 1]
        cdef Span exits = self.other_ends(front, first), entries = self.other_ends(back, last)
        cdef double cost, least = INFINITY
        ends[front, 1], ends[back, 0] = exits.start, entries.start
        for i in range(exits.start, exits.stop):
            for j in range(entries.start, entries.stop):
                cost = self.costs[first, i] + self.square[i, j] + self.costs[last, j]
                if cost < least:
                    least, ends[front, 1], ends[back, 0] = cost, i, j
            spend(&self.clock, entries.stop - entries.start)
        return 0


cdef inline void relax(double* least, double cost, const double* further, Span span) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(span.start, span.stop):
        least[i] = min(least[i], cost + further[i])
