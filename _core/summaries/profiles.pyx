"""How the values of columns fall in each cluster, from one walk over each column in order.

The *lead* of some rows is their share of a cluster less their share of all the other rows.
"""

import numpy as np

cimport cython
from libc.math cimport isnan
from libc.string cimport memset

from memory cimport take

# Leads that are added up may round to less than the lead of their rows together.
cdef double ROUNDING = 1e-9


cdef struct Tally:
    Py_ssize_t n_known
    Py_ssize_t n_passed
    Py_ssize_t n_in_run  # Of the run of equal values that the walk is in.
    Py_ssize_t n_in_mode
    Py_ssize_t lower_row
    Py_ssize_t upper_row
    double lead


@cython.final
cdef class Profiler:
    """Every cluster must have a row."""

    cdef const Py_ssize_t[::1] clusters
    cdef const Py_ssize_t[::1] sizes
    cdef Tally* tallies
    cdef Py_ssize_t* in_run  # The clusters that the run has.
    cdef Py_ssize_t n_known
    cdef list owned

    def __init__(self, clusters, sizes):
        self.clusters, self.sizes, self.owned = clusters, sizes, []
        self.tallies = <Tally*>take(self.owned, len(sizes) * sizeof(Tally))
        self.in_run = <Py_ssize_t*>take(self.owned, (len(sizes) + 1) * sizeof(Py_ssize_t))

    def survey(self, const double[:, ::1] columns, const unsigned char[::1] nominal):
        """By column and cluster: two typical rows, and a lead that no condition exceeds.

        The rows hold the two middle values, or twice the first mode, or else a gap.
        """
        if columns.shape[1] != self.clusters.shape[0] or columns.shape[0] != nominal.shape[0]:
            raise ValueError("The columns and the clusters do not fit each other.")
        cdef const Py_ssize_t[:, ::1] orders = np.argsort(columns)
        cdef Py_ssize_t j, cluster, n_clusters = self.sizes.shape[0]
        cdef Py_ssize_t[:, :, ::1] rows = np.empty((len(columns), n_clusters, 2), np.intp)
        cdef double[:, ::1] leads = np.empty((len(columns), n_clusters))
        cdef Tally tally
        with nogil:
            for j in range(columns.shape[0]):
                self.count_known(&columns[j, 0], &orders[j, 0])
                self.walk(&columns[j, 0], &orders[j, 0], nominal[j])
                for cluster in range(n_clusters):
                    tally = self.tallies[cluster]
                    rows[j, cluster, 0], rows[j, cluster, 1] = tally.lower_row, tally.upper_row
                    leads[j, cluster] = max(tally.lead, self.lead_of_gaps(cluster))
        return rows.base, leads.base

    cdef void count_known(self, const double* values, const Py_ssize_t* order) noexcept nogil:
        """Gaps are last in the order."""
        cdef Py_ssize_t cluster
        cdef Tally* tally
        memset(self.tallies, 0, self.sizes.shape[0] * sizeof(Tally))
        for cluster in range(self.sizes.shape[0]):
            self.tallies[cluster].n_known = self.sizes[cluster]
        self.n_known = self.clusters.shape[0]
        while self.n_known and isnan(values[order[self.n_known - 1]]):
            self.n_known -= 1
            tally = self.tallies + self.clusters[order[self.n_known]]
            tally.n_known -= 1
            tally.lower_row = tally.upper_row = order[self.n_known]

    cdef void walk(
        self, const double* values, const Py_ssize_t* order, bint nominal
    ) noexcept nogil:
        cdef Py_ssize_t i, cluster, n_in_run, start, stop = 0
        while stop < self.n_known:
            start, n_in_run = stop, 0
            while stop < self.n_known and values[order[stop]] == values[order[start]]:
                cluster = self.in_run[n_in_run] = self.clusters[order[stop]]
                n_in_run += self.tallies[cluster].n_in_run == 0
                self.tallies[cluster].n_in_run += 1
                stop += 1
            for i in range(n_in_run):
                if nominal:
                    self.pass_level(self.in_run[i], order[start], stop - start)
                else:
                    self.pass_value(self.in_run[i], order[start], start, stop)
                self.tallies[self.in_run[i]].n_in_run = 0

    cdef inline void pass_level(
        self, Py_ssize_t cluster, Py_ssize_t row, Py_ssize_t n_rows
    ) noexcept nogil:
        cdef Tally* tally = self.tallies + cluster
        tally.lead += max(self.lead(cluster, tally.n_in_run, n_rows) + ROUNDING, 0)
        if tally.n_in_run > tally.n_in_mode:
            tally.n_in_mode, tally.lower_row, tally.upper_row = tally.n_in_run, row, row

    cdef inline void pass_value(
        self, Py_ssize_t cluster, Py_ssize_t row, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef Tally* tally = self.tallies + cluster
        cdef double over = self.lead(cluster, tally.n_known - tally.n_passed, self.n_known - start)
        if 2 * tally.n_passed < tally.n_known:
            tally.lower_row = row
        if 2 * tally.n_passed <= tally.n_known:
            tally.upper_row = row
        tally.n_passed += tally.n_in_run
        tally.lead = max(tally.lead, max(over, self.lead(cluster, tally.n_passed, stop)))

    cdef inline double lead_of_gaps(self, Py_ssize_t cluster) noexcept nogil:
        """That of the rows with a gap, or that of the rest."""
        cdef Py_ssize_t n_known = self.tallies[cluster].n_known, n_rows = self.clusters.shape[0]
        return max(
            self.lead(cluster, self.sizes[cluster] - n_known, n_rows - self.n_known),
            self.lead(cluster, n_known, self.n_known),
        )

    cdef inline double lead(
        self, Py_ssize_t cluster, Py_ssize_t n_inside, Py_ssize_t n_all
    ) noexcept nogil:
        cdef double size = self.sizes[cluster]
        return n_inside / size - (n_all - n_inside) / max(self.clusters.shape[0] - size, 1)
