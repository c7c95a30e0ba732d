"""Lloyd's update step: what each cluster's rows add up to, in double precision.

A row of totals holds the weighted sum of each column, then the weight, then the number of rows
that have any weight. Dense rows are summed relative to an origin among them, so an offset in the
data costs no digits. For sparse rows the origin is zero.
"""

from cpython.ref cimport PyObject
from libc.math cimport fabs
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from clock cimport Clock, spend
from distance.appending cimport append_run_where
from distance.panels cimport Rows, rows_of, squared_distance
from distance.real cimport LANES, differing_bits, first_lanes, prefetch, real

cdef enum:
    CHUNK = 1024

# Smaller moves are rounding. They would pass identical rows from one twin centre to the next.
cdef extern from *:
    const double SUM_ROUNDING "1e-13"


cdef inline void add_row(
    const Rows* rows, Py_ssize_t row, const double* origin, double weight, double* total
) noexcept nogil:
    """Add a row to one cluster's totals. A negative weight takes it out."""
    cdef Py_ssize_t column, entry, n_columns = rows.n_columns
    if rows.starts == NULL:
        for column in range(n_columns):
            total[column] += weight * (rows.values[row * n_columns + column] - origin[column])
    else:
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            total[rows.columns[entry]] += weight * rows.values[entry]
    total[n_columns] += weight
    total[n_columns + 1] += (weight > 0) - (weight < 0)


def move_rows(
    points, const double[::1] weights, const double[::1] origin, const int32_t[::1] labels,
    int32_t[::1] counted, double[:, ::1] totals, Py_ssize_t start, Py_ssize_t stop,
):
    """Bring the totals up to date for a range of rows, and count those that moved.

    `counted` is the cluster whose totals hold each row, or -1. It and `labels` have a batch of
    spare places at the end.
    """
    cdef Rows rows = rows_of(points)
    cdef int32_t moved[CHUNK + LANES]
    cdef Py_ssize_t i, row, count, n_moved = 0
    cdef double weight
    with nogil:
        while start < stop:
            count = list_moved(&labels[0], &counted[0], start, min(start + CHUNK, stop), moved)
            if rows.starts == NULL:
                for i in range(count):
                    prefetch(rows.values + moved[i] * rows.n_columns)
            for i in range(count):
                row = moved[i]
                weight = 1 if weights is None else weights[row]
                if counted[row] >= 0:
                    add_row(&rows, row, &origin[0], -weight, &totals[counted[row], 0])
                add_row(&rows, row, &origin[0], weight, &totals[labels[row], 0])
                counted[row] = labels[row]
            n_moved += count
            start += CHUNK
    return n_moved


cdef inline Py_ssize_t list_moved(
    const int32_t* labels, const int32_t* counted, Py_ssize_t row, Py_ssize_t stop, int32_t* moved
) noexcept nogil:
    cdef Py_ssize_t count = 0
    cdef unsigned changed
    while row < stop:
        changed = differing_bits(labels + row, counted + row) & first_lanes(stop - row)
        count += append_run_where(moved + count, row, changed)
        row += LANES
    return count


def count_empty(double[:, ::1] totals):
    """Count the clusters that have no rows, and clear the rounding that their rows left behind."""
    cdef Py_ssize_t cluster, n_empty = 0
    for cluster in range(totals.shape[0]):
        if totals[cluster, totals.shape[1] - 1] == 0:
            totals[cluster, :] = 0
            n_empty += 1
    return n_empty


def move_to_means(const double[:, ::1] totals, const double[::1] origin, real[:, ::1] centres):
    """Move each centre that has rows to their mean. Give the sum of the squared moves."""
    cdef Py_ssize_t cluster, column, n_columns = centres.shape[1]
    cdef double weight, offset, shift = 0
    cdef real old, new
    cdef real[::1] mean = centres[0].copy()
    cdef Clock clock = Clock(<PyObject*>None, 0)
    for cluster in range(centres.shape[0]):
        spend(&clock, n_columns)
        weight = totals[cluster, n_columns]
        if weight > 0:
            for column in range(n_columns):
                offset, old = totals[cluster, column] / weight, centres[cluster, column]
                new = <real>(origin[column] + offset)
                mean[column] = old if fabs(new - old) < SUM_ROUNDING * fabs(offset) else new
            shift += squared_distance(&mean[0], &centres[cluster, 0], n_columns)
            memcpy(&centres[cluster, 0], &mean[0], n_columns * sizeof(real))
    return shift


def add_moments(
    points, const double[::1] origin, double[:, ::1] moments, Py_ssize_t start, Py_ssize_t stop
):
    """Add each column's sum to `moments[0]`, and its sum of squares to `moments[1]`.

    For dense rows, `origin` and `moments` may span several rows, which fills the vectors.
    """
    cdef Rows rows = rows_of(points)
    cdef Py_ssize_t i, entry = start * rows.n_columns, end = stop * rows.n_columns
    cdef double value
    with nogil:
        if rows.starts != NULL:
            for entry in range(rows.starts[start], rows.starts[stop]):
                value = rows.values[entry]
                moments[0, rows.columns[entry]] += value
                moments[1, rows.columns[entry]] += value * value
        else:
            while entry < end:
                for i in range(min(origin.shape[0], end - entry)):
                    value = rows.values[entry + i] - origin[i]
                    moments[0, i] += value
                    moments[1, i] += value * value
                entry += origin.shape[0]
