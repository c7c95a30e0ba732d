"""Finding xi-clusters in a reachability plot, from its steep areas.

This is section 4.3 of the OPTICS paper, with the inequalities of definitions 9 and 11 turned as
scikit-learn turns them, and the predecessor correction of Schubert and Gertz (2018).
"""

import numpy

from cpython.ref cimport PyObject
from cython cimport final
from libc.math cimport INFINITY

from clock cimport Clock, spend
from memory cimport take


cdef struct Area:
    Py_ssize_t start
    Py_ssize_t end  # Its last point.
    double between  # For a descent, the highest point since it ended.


@final
cdef class Plot:
    """`heights` are the reachabilities in order, and then infinity.

    `sources` has the place in that order of each point's predecessor, or is None for no correction.
    """

    cdef const double[::1] heights
    cdef const Py_ssize_t[::1] sources
    cdef double keep  # One less xi.
    cdef Py_ssize_t n_points, min_samples, min_size
    cdef Clock clock

    def __init__(self, heights, sources, double xi, Py_ssize_t min_samples, Py_ssize_t min_size):
        self.heights, self.sources, self.keep = heights, sources, 1 - xi
        self.n_points, self.min_samples, self.min_size = len(heights) - 1, min_samples, min_size
        self.clock = Clock(<PyObject*>None, 0)

    def clusters(self):
        """The first and last places of each cluster. One that lies in another comes before it."""
        cdef list owned = [], found = []
        cdef Area* descents = <Area*>take(owned, self.n_points * sizeof(Area))
        cdef Py_ssize_t i, place = 0, n_descents = 0
        cdef double between = 0
        cdef bint falls
        cdef Area area, cluster
        while place < self.n_points:
            between, falls = max(between, self.heights[place]), self.is_steep(place, True)
            if not falls and not self.is_steep(place, False):
                place += 1
                continue
            n_descents = self.keep_descents(descents, n_descents, between)
            area = self.steep_area(place, falls)
            if falls:
                descents[n_descents] = area
                n_descents += 1
            else:
                for i in range(n_descents - 1, -1, -1):
                    spend(&self.clock, descents[i].end - descents[i].start + area.end - place + 8)
                    if self.enclose(descents[i], area, &cluster):
                        found.append((cluster.start, cluster.end))
            place, between = area.end + 1, 0
        return numpy.array(found, numpy.intp).reshape(-1, 2)

    cdef inline double ratio(self, Py_ssize_t place) noexcept:
        """NaN between two zeros or two infinities, which is level by every comparison."""
        return self.heights[place] / self.heights[place + 1]

    cdef inline bint is_steep(self, Py_ssize_t place, bint falls) noexcept:
        return self.ratio(place) >= 1 / self.keep if falls else self.ratio(place) <= self.keep

    cdef Area steep_area(self, Py_ssize_t start, bint falls) noexcept:
        """It never turns back, and has no more than `min_samples` gentle points in a row."""
        cdef Py_ssize_t place, end = start
        for place in range(start + 1, self.n_points):
            if self.is_steep(place, falls):
                end = place
            elif self.ratio(place) < 1 if falls else self.ratio(place) > 1:
                break
            elif place - end > self.min_samples:
                break
        return Area(start, end, 0)

    cdef Py_ssize_t keep_descents(
        self, Area* descents, Py_ssize_t count, double between
    ) except -1:
        """Drop those whose start is no longer well above all that followed, and count the rest."""
        cdef Py_ssize_t i, n_kept = 0
        spend(&self.clock, count)
        for i in range(count if between < INFINITY else 0):
            if between <= self.heights[descents[i].start] * self.keep:
                descents[n_kept] = descents[i]
                descents[n_kept].between = max(descents[i].between, between)
                n_kept += 1
        return n_kept

    cdef bint enclose(self, Area descent, Area ascent, Area* cluster) noexcept:
        """Whether the two bound a cluster, once the higher side is trimmed to the lower."""
        cdef Py_ssize_t start = descent.start, end = ascent.end
        cdef double left = self.heights[start], right = self.heights[end + 1]
        if right * self.keep < descent.between:
            return False
        if left * self.keep >= right:
            while start < descent.end and self.heights[start + 1] > right:
                start += 1
        elif right * self.keep >= left:
            while end > ascent.start and self.heights[end - 1] > left:
                end -= 1
        if self.sources is not None:
            while end >= ascent.start and not self.belongs(start, end):
                end -= 1
        cluster.start, cluster.end = start, end
        return end >= ascent.start and end - start + 1 >= self.min_size

    cdef inline bint belongs(self, Py_ssize_t start, Py_ssize_t end) noexcept:
        """A last point that is as high as the first must have been reached from the cluster."""
        return self.heights[start] > self.heights[end] or start <= self.sources[end] < end


def label_innermost(const Py_ssize_t[:, ::1] clusters, Py_ssize_t n_points):
    """Label the places of each cluster that overlaps no earlier one."""
    labels = numpy.full(n_points, -1, numpy.intp)
    cdef Py_ssize_t[::1] out = labels
    cdef Py_ssize_t i, count = 0, last = -1
    for i in range(clusters.shape[0]):
        if clusters[i, 0] > last:
            last = clusters[i, 1]
            out[clusters[i, 0] : last + 1] = count
            count += 1
    return labels
