"""CLIQUE's passes over the rows.

A *slab* is one bin of one column, and has a bit for each row. A *unit* is a list of slabs, so its
rows are the bits that they all have.
"""

import numpy

from libc.stdint cimport int32_t, uint8_t, uint64_t

from bits cimport lowest_bit
from clock cimport Clock, PyObject, spend


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef enum:
    AHEAD = 12  # Rows are far apart, so each is asked for this many turns early.
    STRIDE = 256  # An item is `column * STRIDE + bin`.
    ROWS_AT_ONCE = 4096

ITEM_STRIDE = STRIDE


def mark_rows(
    const uint8_t[:, ::1] bins, const int32_t[::1] columns, const int32_t[:, ::1] slab_of_bin,
    uint64_t[:, ::1] slabs, Py_ssize_t start, Py_ssize_t stop,
):
    """Set the bits of the words from `start` to `stop`, in each column's slabs that are not -1."""
    cdef Py_ssize_t row, i, slab
    with nogil:
        for row in range(start * 64, min(stop * 64, bins.shape[0])):
            for i in range(columns.shape[0]):
                slab = slab_of_bin[i, bins[row, columns[i]]]
                if slab >= 0:
                    slabs[slab, row >> 6] |= <uint64_t>1 << (row & 63)


cdef inline Py_ssize_t list_rows(
    const uint64_t[:, ::1] slabs, const int32_t* unit, Py_ssize_t size, int32_t* rows
) noexcept nogil:
    cdef Py_ssize_t word, i, count = 0
    cdef uint64_t bits
    for word in range(slabs.shape[1]):
        bits = slabs[unit[0], word]
        for i in range(1, size):
            bits &= slabs[unit[i], word]
        while bits:
            rows[count] = word * 64 + lowest_bit(bits)
            count += 1
            bits &= bits - 1
    return count


def find_rows(const uint64_t[:, ::1] slabs, const int32_t[::1] unit, int32_t[::1] rows):
    """List the unit's rows, ascending, and count them."""
    cdef Py_ssize_t count
    with nogil:
        count = list_rows(slabs, &unit[0], unit.shape[0], &rows[0])
    return count


def weigh_bins(
    const uint8_t[:, ::1] bins, const double[::1] weights, const int32_t[::1] rows,
    const int32_t[::1] columns, double[:, ::1] totals, check,
):
    """Add each of the rows to its bin in each of the columns."""
    cdef Clock clock = Clock(<PyObject*>check, 0)
    with nogil:
        add_rows(bins, weights, &rows[0], len(rows), &columns[0], len(columns), totals, &clock)


def weigh_families(
    const uint8_t[:, ::1] bins, const double[::1] weights, const uint64_t[:, ::1] slabs,
    const int32_t[:, ::1] stems, const int32_t[:] last_items, const Py_ssize_t[::1] edges,
    double[:, ::1] totals, double[::1] out, check,
):
    """Weigh the units from `edges[i]` to the next edge, which add an item to the slabs `stems[i]`.

    A family's last items ascend. `totals` is room to work, with a row for each column.
    """
    cdef int32_t[::1] rows = numpy.empty(bins.shape[0], numpy.int32)
    cdef int32_t[::1] columns = numpy.empty(bins.shape[1], numpy.int32)
    cdef Clock clock = Clock(<PyObject*>check, 0)
    cdef Py_ssize_t family, unit, n_rows, n_columns
    with nogil:
        for family in range(stems.shape[0]):
            n_rows, n_columns = list_rows(slabs, &stems[family, 0], stems.shape[1], &rows[0]), 0
            spend(&clock, slabs.shape[1] * stems.shape[1])
            for unit in range(edges[family], edges[family + 1]):
                if not n_columns or columns[n_columns - 1] != last_items[unit] // STRIDE:
                    columns[n_columns] = last_items[unit] // STRIDE
                    n_columns += 1
                totals[n_columns - 1, last_items[unit] % STRIDE] = 0
            add_rows(bins, weights, &rows[0], n_rows, &columns[0], n_columns, totals, &clock)
            for unit in range(edges[family + 1] - 1, edges[family] - 1, -1):
                n_columns -= columns[n_columns - 1] != last_items[unit] // STRIDE
                out[unit] = totals[n_columns - 1, last_items[unit] % STRIDE]


cdef inline int add_rows(
    const uint8_t[:, ::1] bins, const double[::1] weights, const int32_t* rows, Py_ssize_t n_rows,
    const int32_t* columns, Py_ssize_t n_columns, double[:, ::1] totals, Clock* clock,
) except -1 nogil:
    cdef Py_ssize_t i, j
    cdef double weight
    cdef const uint8_t* row
    for i in range(n_rows):
        if i + AHEAD < n_rows:
            prefetch(&bins[rows[i + AHEAD], columns[0]])
            prefetch(&bins[rows[i + AHEAD], columns[n_columns - 1]])
            prefetch(&weights[rows[i + AHEAD]])
        row, weight = &bins[rows[i], 0], weights[rows[i]]
        for j in range(n_columns):
            totals[j, row[columns[j]]] += weight
        if i % ROWS_AT_ONCE == 0:
            spend(clock, min(n_rows - i, <Py_ssize_t>ROWS_AT_ONCE) * n_columns)
    return 0
