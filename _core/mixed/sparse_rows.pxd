"""Sparse rows, and the exact measures of one pair of them, by merging their columns."""

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, int64_t

from mixed.formulas cimport COSINE, EUCLIDEAN, MANHATTAN, Formula
from views cimport address_at


cdef struct Row:
    const double* values
    const int32_t* columns  # They ascend.
    Py_ssize_t count
    double size


cdef struct Rows:
    const double* values
    const int32_t* columns
    const int64_t* starts
    const double* sizes
    Py_ssize_t count


cdef inline Rows rows_of(object items, Py_ssize_t start, Py_ssize_t stop) except *:
    """A checked range of `SparseRows`, which must outlive it."""
    cdef const double[::1] values = items.values, sizes = items.sizes
    cdef const int32_t[::1] columns = items.columns
    cdef const int64_t[::1] starts = items.starts
    cdef Py_ssize_t i
    cdef bint fits = (
        0 <= start <= stop <= sizes.shape[0] == starts.shape[0] - 1 and starts[start] >= 0
        and starts[stop] <= values.shape[0] == columns.shape[0]
    )
    for i in range(start, stop if fits else start):
        fits &= starts[i] <= starts[i + 1]
    if not fits:
        raise ValueError("The arrays of the sparse rows do not fit each other.")
    return Rows(
        <double*>address_at(values, 0), <int32_t*>address_at(columns, 0), &starts[start],
        <double*>address_at(sizes, start), stop - start,
    )


cdef inline Row row_at(const Rows* rows, Py_ssize_t i) noexcept nogil:
    cdef int64_t start = rows.starts[i]
    return Row(
        rows.values + start, rows.columns + start, rows.starts[i + 1] - start, rows.sizes[i]
    )


cdef inline double share(double x, double y, bint overlap) noexcept nogil:
    """What a column adds: the product, or the length that 0..x and 0..y have in common."""
    if overlap:
        return fabs(max(min(y, max(x, 0.0)), min(x, 0.0)))
    return x * y


cdef inline double shared_by(Row a, Row b, bint overlap) noexcept nogil:
    cdef Py_ssize_t i = 0, j = 0
    cdef int32_t left, right
    cdef double total = 0
    while i < a.count and j < b.count:
        left, right = a.columns[i], b.columns[j]
        if left == right:
            total += share(a.values[i], b.values[j], overlap)
        i += left <= right
        j += right <= left
    return total


cdef inline double sum_differences(Row a, Row b, bint squared, double scale) noexcept nogil:
    cdef Py_ssize_t i = 0, j = 0
    cdef bint in_a, in_b
    cdef double difference, total = 0
    while i < a.count or j < b.count:
        in_a = j == b.count or (i < a.count and a.columns[i] <= b.columns[j])
        in_b = i == a.count or (j < b.count and b.columns[j] <= a.columns[i])
        difference = ((a.values[i] if in_a else 0) - (b.values[j] if in_b else 0)) * scale
        total += difference * difference if squared else fabs(difference)
        i += in_a
        j += in_b
    return total


cdef inline double measure_directly(Formula formula, Row a, Row b) noexcept nogil:
    """A distance from the differences themselves, which cannot cancel."""
    cdef double scale, total = sum_differences(a, b, formula != MANHATTAN, 1)
    if formula == COSINE:
        return total / 2
    if formula != EUCLIDEAN:
        return total
    if 2.0 ** -900 < total < INFINITY:
        return sqrt(total)
    scale = 2.0 ** -600 if total > 1 else 2.0 ** 600  # The squares overflowed or underflowed.
    return sqrt(sum_differences(a, b, True, scale)) / scale
