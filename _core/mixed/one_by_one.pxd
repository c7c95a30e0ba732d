"""Counting one pair at a time, as the rows lie, for calls that are too small to repay packing."""

from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND, PyUnicode_READ
from libc.math cimport isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from bits cimport count_bits
from distance.real cimport LANES, splat, store
from mixed.formulas cimport HAMMING, HAMMING_COUNT, Formula, measure_sets
from views cimport address_at

ctypedef fused code:
    uint8_t
    int64_t

ctypedef fused number:
    uint8_t
    int32_t
    int64_t
    float
    double


cdef inline double measure_pair(
    Formula formula, double differing, double size, double other_size, double n_places
) noexcept nogil:
    cdef double lanes[LANES]
    store(lanes, measure_sets(formula, splat(differing), splat(size), splat(other_size), n_places))
    return lanes[0]


cdef inline int64_t count_shared(
    const uint8_t* a, const uint8_t* b, Py_ssize_t n_bytes
) noexcept nogil:
    cdef int64_t x, y, total = 0
    cdef Py_ssize_t i
    for i in range(n_bytes // 8):
        memcpy(&x, a + 8 * i, 8)
        memcpy(&y, b + 8 * i, 8)
        total += count_bits(x & y)
    for i in range(n_bytes - n_bytes % 8, n_bytes):
        total += count_bits(a[i] & b[i])
    return total


cdef inline int32_t count_pair(
    const code* a, const code* b, Py_ssize_t n_columns, bint packed
) noexcept nogil:
    cdef int32_t total = 0
    cdef Py_ssize_t i
    if code is uint8_t and packed:
        return count_shared(<const uint8_t*>a, <const uint8_t*>b, n_columns)
    for i in range(n_columns):
        total += a[i] == b[i]
    return total


cdef inline bint measure_plain(
    Formula formula, const number[:, ::1] rows, const number[:, ::1] others, double[:, ::1] out
) noexcept:
    cdef const number* a
    cdef const number* b
    cdef int32_t differing, size, other_size
    cdef Py_ssize_t i, j, column, n_columns = rows.shape[1]
    if not (
        others.shape[1] == n_columns and out.shape[0] == rows.shape[0]
        and out.shape[1] == others.shape[0] and all_finite(rows) and all_finite(others)
    ):
        return False
    for i in range(rows.shape[0]):
        for j in range(others.shape[0]):
            a, b = <number*>address_at(rows, i), <number*>address_at(others, j)
            differing = size = other_size = 0
            if formula == HAMMING or formula == HAMMING_COUNT:
                for column in range(n_columns):
                    differing += a[column] != b[column]
            else:
                for column in range(n_columns):
                    differing += (a[column] != 0) != (b[column] != 0)
                    size += a[column] != 0
                    other_size += b[column] != 0
            out[i, j] = measure_pair(formula, differing, size, other_size, n_columns)
    return True


cdef inline bint all_finite(const number[:, ::1] rows) noexcept:
    cdef Py_ssize_t i
    if number is float or number is double:
        for i in range(rows.shape[0] * rows.shape[1]):
            if not isfinite((&rows[0, 0])[i]):
                return False
    return True


cdef inline Py_ssize_t count_differing_characters(str a, str b) noexcept:
    cdef Py_ssize_t i, count = 0, length = PyUnicode_GET_LENGTH(a)
    cdef const uint8_t* first = <const uint8_t*>PyUnicode_DATA(a)
    cdef const uint8_t* second = <const uint8_t*>PyUnicode_DATA(b)
    cdef int a_kind = PyUnicode_KIND(a), b_kind = PyUnicode_KIND(b)
    if a_kind == b_kind == 1:
        for i in range(length // 8):
            count += count_differing_bytes(first + 8 * i, second + 8 * i)
        for i in range(length - length % 8, length):
            count += first[i] != second[i]
    else:
        for i in range(length):
            count += PyUnicode_READ(a_kind, first, i) != PyUnicode_READ(b_kind, second, i)
    return count


cdef inline int count_differing_bytes(const uint8_t* a, const uint8_t* b) noexcept:
    """Of eight. Adding 0x7F to a byte's low bits carries into its top one unless they are zero."""
    cdef uint64_t x, y, lows = 0x7F7F7F7F7F7F7F7F
    memcpy(&x, a, 8)
    memcpy(&y, b, 8)
    x ^= y
    return count_bits((((x & lows) + lows) | x) & ~lows)
