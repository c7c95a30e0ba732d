"""CLIQUE's passes over the rows.

A *slab* is one bin of one column, and has a bit for each row. A *unit* is a list of slabs, so its
rows are the bits that they all have.
"""

from libc.stdint cimport int32_t, uint8_t, uint64_t

from bits cimport lowest_bit


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef enum:
    AHEAD = 12  # Rows are far apart, so each is asked for this many turns early.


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
    const uint64_t[:, ::1] slabs, const int32_t[::1] unit, int32_t* rows
) noexcept nogil:
    cdef Py_ssize_t word, i, count = 0
    cdef uint64_t bits
    for word in range(slabs.shape[1]):
        bits = slabs[unit[0], word]
        for i in range(1, unit.shape[0]):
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
        count = list_rows(slabs, unit, &rows[0])
    return count


def weigh_bins(
    const uint8_t[:, ::1] bins, const double[::1] weights, const int32_t[::1] rows,
    const int32_t[::1] columns, double[:, ::1] totals,
):
    """Add each of the rows to its bin in each of the columns."""
    cdef Py_ssize_t i, j
    cdef double weight
    cdef const uint8_t* row
    with nogil:
        for i in range(rows.shape[0]):
            if i + AHEAD < rows.shape[0]:
                prefetch(&bins[rows[i + AHEAD], columns[0]])
                prefetch(&bins[rows[i + AHEAD], columns[columns.shape[0] - 1]])
                prefetch(&weights[rows[i + AHEAD]])
            row, weight = &bins[rows[i], 0], weights[rows[i]]
            for j in range(columns.shape[0]):
                totals[j, row[columns[j]]] += weight
