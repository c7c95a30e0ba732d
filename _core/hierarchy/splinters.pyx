"""DIANA (Kaufman and Rousseeuw, 1990): each cluster is split by growing a splinter group.

As published, a split costs the square of the cluster's size, and peeling off one row at a time
makes that cubic. Here each row's sum of distances, and its farthest companion, carry over.
"""

import numpy

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from clock cimport Clock, PyObject, spend

cdef enum:
    FEW_ROWS = 16  # Clusters this small are always summed again.
    # Sums that were found by subtraction are not trusted after shrinking this many times.
    MOST_SHRINKAGE = 16


cdef struct Member:
    int32_t row
    int32_t farthest  # `span` is only an upper bound once this row is in another cluster.
    double span
    double total  # Of the distances to the cluster.
    double summed  # What `total` was when it was last summed afresh.
    double to_splinter
    bint moved


cdef class Splitter:
    """Splits a symmetric matrix of finite distances, whose diagonal is zero, down to its rows."""

    cdef const double[:, ::1] square
    cdef Member* members  # Each cluster is a range, with its rows ascending.
    cdef Member* spare
    cdef int32_t[::1] starts  # By row: where its cluster starts.
    cdef Clock clock
    cdef list owned

    def __init__(self, const double[:, ::1] square, check):
        cdef Py_ssize_t row, count = square.shape[0]
        cdef char[::1] memory = numpy.empty(2 * count * sizeof(Member), "i1")
        self.square, self.owned = square, [memory, check]
        self.members = <Member*>&memory[0]
        self.spare = self.members + count
        self.starts, self.clock = numpy.zeros(count, "i4"), Clock(<PyObject*>check, 0)
        for row in range(count):
            self.members[row] = Member(row, row, 0, 0, INFINITY, 0, False)

    def split_all(self):
        """A row of each part and the diameter of every split, parents before their children."""
        cdef Py_ssize_t count = self.square.shape[0], n_found = 1, step, start, middle, stop
        parts, heights = numpy.empty((2, count - 1), "i4"), numpy.empty(count - 1)
        cdef int32_t[:, ::1] rows = parts, ranges = numpy.empty((count + 1, 2), "i4")
        cdef double[::1] diameters = heights
        ranges[0, 0], ranges[0, 1] = 0, count
        with nogil:
            for step in range(count - 1):
                start, stop = ranges[step, 0], ranges[step, 1]
                diameters[step] = self.diameter(self.members + start, stop - start)
                self.grow_splinter(self.members + start, stop - start)
                middle = self.separate(start, stop)
                rows[0, step], rows[1, step] = self.members[start].row, self.members[middle].row
                ranges[n_found, 0], ranges[n_found, 1] = start, middle
                n_found += middle - start > 1
                ranges[n_found, 0], ranges[n_found, 1] = middle, stop
                n_found += stop - middle > 1
        return parts, heights

    cdef int survey(self, Member* member, const Member* cluster, Py_ssize_t size) except -1 nogil:
        """The last of the farthest rows is kept, as tied rows leave a cluster from the front."""
        cdef const double* distances = &self.square[member.row, 0]
        cdef double total = 0, span = 0
        cdef int32_t farthest = member.row
        cdef Py_ssize_t i
        for i in range(size):
            total += distances[cluster[i].row]
            if distances[cluster[i].row] >= span:
                span, farthest = distances[cluster[i].row], cluster[i].row
        member.total = member.summed = total
        member.span, member.farthest = span, farthest
        return spend(&self.clock, size)

    cdef double diameter(self, Member* cluster, Py_ssize_t size) except -1 nogil:
        """Also makes the members' totals accurate."""
        cdef Py_ssize_t i
        cdef double widest = 0
        for i in range(size):
            if size <= FEW_ROWS or cluster[i].total * MOST_SHRINKAGE < cluster[i].summed:
                self.survey(cluster + i, cluster, size)
            if self.starts[cluster[i].farthest] == self.starts[cluster[i].row]:
                widest = max(widest, cluster[i].span)
        for i in range(size):
            if cluster[i].span > widest:
                self.survey(cluster + i, cluster, size)
                widest = max(widest, cluster[i].span)
        return widest

    cdef int grow_splinter(self, Member* cluster, Py_ssize_t size) except -1 nogil:
        """Move the most remote row, then each row that is nearer on average to those moved.

        The row that gains most moves first. Gains within rounding tie, and the lowest row wins.
        """
        cdef Py_ssize_t i, chosen = 0, n_moved = 0
        cdef const double* distances
        cdef double gain, best, own, per_moved, per_left, margin = 1 + 64 * DBL_EPSILON
        for i in range(size):
            cluster[i].to_splinter, cluster[i].moved = 0, False
            if cluster[i].total > cluster[chosen].total * margin:
                chosen = i
        while chosen >= 0:
            cluster[chosen].moved = True
            n_moved += 1
            distances, chosen, best = &self.square[cluster[chosen].row, 0], -1, 0
            per_moved = 1.0 / n_moved
            per_left = 1.0 / (size - n_moved - 1) if n_moved < size - 1 else 0
            for i in range(size):
                cluster[i].to_splinter += distances[cluster[i].row]
                own = (cluster[i].total - cluster[i].to_splinter) * per_left
                gain = own - cluster[i].to_splinter * per_moved
                if gain > best + own * (margin - 1) and not cluster[i].moved:
                    chosen, best = i, gain
            spend(&self.clock, size)
        return 0

    cdef Py_ssize_t separate(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Put the splinter group after the rest, and say where it starts."""
        cdef Py_ssize_t i, middle = start, n_moved = 0
        cdef Member member
        for i in range(start, stop):
            member = self.members[i]
            if member.moved:
                member.total = member.to_splinter
                self.spare[n_moved] = member
                n_moved += 1
            else:
                member.total -= member.to_splinter
                self.members[middle] = member
                middle += 1
        for i in range(n_moved):
            self.members[middle + i] = self.spare[i]
            self.starts[self.spare[i].row] = middle
        return middle
