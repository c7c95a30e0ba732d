"""Kohonen's two ways to move the units of a self-organising map, in double precision."""

cimport cython
from libc.math cimport exp, log

from distance.elementary cimport exponential
from distance.panels cimport new_vectors
from distance.real cimport EPSILON, INFINITY, LANES, if_less, less_bits, minimum, splat, vreal
from models.strips cimport STRIP, STRIP_VECTORS, Strip

import numpy as np

# Products of two such influences and a weight are still normal numbers, which are the fast ones.
cdef double FAINTEST = 1e-100


cdef struct Pull:
    # One row's effect on the units about its best match.
    const double* row
    double x, y
    double rate
    double falloff  # -1 / (2 sigma^2)


@cython.final
cdef class OnlineMap:
    """Prototypes that lie across the lanes, and learn from one row at a time."""

    # For each strip of units: their two coordinates on the map, then their prototypes' columns.
    cdef double[::1] memory
    cdef object strips
    cdef const double[:, ::1] positions
    cdef Py_ssize_t n_strips, n_columns

    def __init__(self, prototypes, positions):
        self.positions, self.n_columns = positions, prototypes.shape[1]
        self.n_strips = (len(prototypes) + STRIP - 1) // STRIP
        size = self.n_strips * (self.n_columns + 2) * STRIP
        self.memory = new_vectors(size // LANES)
        self.strips = np.asarray(self.memory)[:size].reshape(self.n_strips, -1, STRIP)
        # Spare lanes repeat the last unit, which wins its ties with them.
        units = np.arange(self.n_strips * STRIP).clip(max=len(prototypes) - 1).reshape(-1, STRIP)
        self.strips[:] = np.hstack([positions, prototypes])[units].swapaxes(1, 2)

    def prototypes(self):
        return self.strips[:, 2:].swapaxes(1, 2).reshape(-1, self.n_columns)[:len(self.positions)]

    def learn(self, const double[:, ::1] rows, const double[::1] rates, const double[::1] sigmas):
        """Pull the units towards each row in turn."""
        cdef Py_ssize_t i, best, last = rows.shape[0] - 1
        cdef Pull pull = Pull(&rows[0, 0], 0, 0, 0, -1)
        with nogil:
            best = self.sweep(pull, pull.row)
            for i in range(last + 1):
                pull.row, pull.rate = &rows[i, 0], rates[i]
                pull.x, pull.y = self.positions[best, 0], self.positions[best, 1]
                pull.falloff = -0.5 / (sigmas[i] * sigmas[i])
                best = self.sweep(pull, &rows[min(i + 1, last), 0])

    cdef Py_ssize_t sweep(self, Pull pull, const double* coming) noexcept nogil:
        """Apply one row's pull and, in the same pass, find the coming row's best match."""
        cdef Strip* units = <Strip*>&self.memory[0]
        cdef Strip shares, squared, least, where
        cdef Py_ssize_t strip, i
        for i in range(STRIP_VECTORS):
            least[i], where[i] = splat(INFINITY), splat(0)
        for strip in range(self.n_strips):
            if find_shares(units, pull, shares):
                move_and_measure(units + 2, self.n_columns, pull.row, shares, coming, squared)
            else:
                move_and_measure(units + 2, self.n_columns, NULL, shares, coming, squared)
            for i in range(STRIP_VECTORS):
                where[i] = if_less(squared[i], least[i], splat(strip * STRIP), where[i])
                least[i] = minimum(squared[i], least[i])
            units += self.n_columns + 2
        return min(first_least(<double*>least, <double*>where), self.positions.shape[0] - 1)


cdef inline bint find_shares(const Strip* place, Pull pull, Strip shares) noexcept nogil:
    """How much of the way to the row each unit goes. False if all of that is lost to rounding."""
    cdef double faintest = log(EPSILON)
    cdef vreal across, down
    cdef unsigned i, reached = 0
    for i in range(STRIP_VECTORS):
        across, down = place[0][i] - splat(pull.x), place[1][i] - splat(pull.y)
        shares[i] = (across * across + down * down) * splat(pull.falloff)
        reached |= less_bits(splat(faintest), shares[i])
    if reached:
        for i in range(STRIP_VECTORS):
            shares[i] = exponential(shares[i], faintest) * splat(pull.rate)
    return reached != 0


cdef inline void move_and_measure(
    Strip* units, Py_ssize_t d, const double* row, const Strip shares, const double* coming,
    Strip out,
) noexcept nogil:
    cdef Strip squared, share
    cdef vreal value, target, other
    cdef Py_ssize_t column, i
    for i in range(STRIP_VECTORS):
        squared[i], share[i] = splat(0), shares[i]
    for column in range(d):
        target, other = splat(0 if row == NULL else row[column]), splat(coming[column])
        for i in range(STRIP_VECTORS):
            value = units[column][i]
            if row != NULL:
                value = value + share[i] * (target - value)
                units[column][i] = value
            squared[i] = squared[i] + (value - other) * (value - other)
    for i in range(STRIP_VECTORS):
        out[i] = squared[i]


cdef inline Py_ssize_t first_least(const double* least, const double* where) noexcept nogil:
    cdef double lowest = INFINITY, first = 2.0**62
    cdef int lane
    for lane in range(STRIP):
        lowest = min(lowest, least[lane])
    for lane in range(STRIP):
        first = min(first, where[lane] + lane if least[lane] == lowest else first)
    return <Py_ssize_t>first


def blur(
    const double[:, :, :] values, double spacing, double stagger, double sigma,
    double[:, :, :] out, Py_ssize_t start, Py_ssize_t stop,
):
    """Add a Gaussian blur along the middle axis to `out`, for a range of the first.

    Places are `spacing` apart, and those of `out` lie `stagger` further on. The last axis must be
    contiguous in both.
    """
    cdef Py_ssize_t line, target, source, j, n_values = values.shape[2]
    cdef Py_ssize_t n_sources = values.shape[1], n_targets = out.shape[1]
    cdef double[::1] influences = np.empty(n_sources + n_targets)
    cdef double influence, distance
    cdef const double* given
    cdef double* total
    with nogil:
        for j in range(n_sources + n_targets):
            distance = ((j - n_sources) * spacing + stagger) / sigma
            influences[j] = exp(-0.5 * distance * distance)
        for line in range(start, stop):
            for target in range(n_targets):
                total = &out[line, target, 0]
                for source in range(n_sources):
                    influence = influences[n_sources + target - source]
                    given = &values[line, source, 0]
                    if influence > FAINTEST:
                        for j in range(n_values):
                            total[j] += influence * given[j]
