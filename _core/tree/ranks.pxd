"""The rank matrix: each training value replaced by its place among its column's values.

Rank 0 is the missing value in a column that has one. Split search reads nothing but ranks.

Random cuts also need each rank's value. A column of many float32 values spares that table and the
sort: its ranks number all float32 values of its magnitudes, whether they occur or not.
"""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from tree.columns cimport Column

ctypedef fused rank_t:
    uint8_t
    uint16_t
    uint32_t

cdef struct RankedColumn:
    Column values  # what was ranked, in the user's row order
    const void* ranks
    const double* value_of  # [rank], for random cuts only. NULL if the ranks number all floats.
    uint32_t n_ranks
    uint32_t n_levels  # of an unordered categorical column, else 0
    uint8_t width  # bytes a rank, or 0 in a sparse column
    uint8_t has_missing
    # In a sparse column, `values` and `ranks` cover the stored entries only.
    const int32_t* stored_rows
    uint32_t n_stored
    uint32_t zero_rank
    # If the ranks number all floats: how many magnitudes lie between zero and the least one.
    int32_t n_skipped


cdef inline bint is_simple(const RankedColumn* column) noexcept nogil:
    """Whether the column is dense, ordered and without gaps."""
    return (column.width > 0) & (column.n_levels == 0) & (column.has_missing == 0)


cdef inline int32_t magnitude_bits(float value) noexcept nogil:
    cdef int32_t bits
    memcpy(&bits, &value, 4)
    return bits & 0x7FFFFFFF


cdef inline int32_t floats_from_zero(float value, int32_t n_skipped) noexcept nogil:
    cdef int32_t steps = max(magnitude_bits(value) - n_skipped, 0)
    cdef int32_t negative = -<int32_t>(value < 0)
    return (steps ^ negative) - negative


cdef inline double float_of_rank(const RankedColumn* column, int32_t rank) noexcept nogil:
    cdef int32_t steps = rank - <int32_t>column.zero_rank
    cdef uint32_t bits = (max(steps, -steps) + column.n_skipped) & -<int32_t>(steps != 0)
    cdef float value
    bits |= <uint32_t>steps & 0x80000000U
    memcpy(&value, &bits, 4)
    return value


cdef inline int32_t last_float_up_to(const RankedColumn* column, double limit) noexcept nogil:
    """The highest rank whose value is at most a limit within the column's range."""
    cdef int32_t rank = column.zero_rank + floats_from_zero(<float>limit, column.n_skipped)
    return rank - (float_of_rank(column, rank) > limit)


cdef inline double value_of_rank(const RankedColumn* column, uint32_t rank) noexcept nogil:
    return column.value_of[rank] if column.value_of != NULL else float_of_rank(column, rank)
