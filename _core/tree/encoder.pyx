"""Builds the rank matrix: by counting where a column holds small integers, else by sorting."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from random cimport random_bits
from simd cimport DOUBLE_LANES, vdouble, vdouble_if_less, vdouble_load, vdouble_splat, vdouble_store
from sorting cimport bit_length, sort_keys
from tree.columns cimport FLOATING, read_values, view_array
from tree.lanes cimport larger, largest_lane, smaller
from tree.ranks cimport RankedColumn, floats_from_zero, magnitude_bits, rank_t
from views cimport address_at

import numpy as np

COLUMN_BYTES = sizeof(RankedColumn)

cdef enum:
    NUMPY_SORT_KEYS = 256  # from here on NumPy's vector sort repays taking the GIL
    SPARE_COUNTERS = 256
    BYTE_RANKS = 256
    SAMPLED_VALUES = 1024
    HASH_BITS = 12
    MOST_FLOAT_RANKS = 1 << 30
    MOST_FLOAT_COLUMNS = 1 << 20  # so that a cut's key has room for the column and such a rank


cdef struct Range:
    double lowest
    double highest
    bint has_missing
    bint whole  # every value is an integer of 32 bits


cdef inline int64_t sortable(double value) noexcept nogil:
    """An integer that orders as the value does. Zero has one sign."""
    cdef int64_t bits
    value += 0.0
    memcpy(&bits, &value, 8)
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFFLL)


cdef Range find_range(double* values, Py_ssize_t n) noexcept nogil:
    cdef vdouble zero = vdouble_splat(0), one = vdouble_splat(1), value, fraction
    cdef vdouble lowest = vdouble_splat(INFINITY), highest = -lowest, missing = zero, error = zero
    cdef double rounder = 6755399441055744.0  # 1.5 * 2**52: adding it drops the fraction
    cdef Py_ssize_t i = 0
    vdouble_store(values + n, vdouble_splat(values[0]))
    while i < n:
        # A comparison with NaN is false, so these pass over missing values.
        value = vdouble_load(values + i)
        lowest = smaller(lowest, value)
        highest = larger(highest, value)
        fraction = (value + rounder) - rounder - value
        error = larger(error, larger(fraction, -fraction))
        missing = vdouble_if_less(smaller(value, zero), one, missing, one)
        i += DOUBLE_LANES
    cdef Range found = Range(-largest_lane(-lowest), largest_lane(highest), False, False)
    found.has_missing = largest_lane(missing) > 0
    found.whole = largest_lane(error) == 0 and -1e9 < found.lowest <= found.highest < 1e9
    return found


cdef void offset_integers(
    const double* values, Py_ssize_t n, double origin, uint32_t* ranks
) noexcept nogil:
    """Subtract `origin`. Missing values become 0."""
    cdef Py_ssize_t i
    cdef double offset
    for i in range(n):
        offset = values[i] - origin
        ranks[i] = <int32_t>(offset if offset > 0 else 0.0)


cdef uint32_t close_gaps(
    uint32_t* ranks, Py_ssize_t n, uint32_t* counters, Py_ssize_t span
) noexcept nogil:
    """Renumber integers below `span` so that every rank occurs. Return how many there are."""
    cdef Py_ssize_t i
    cdef uint32_t n_ranks = 0, occurs
    memset(counters, 0, span * sizeof(uint32_t))
    for i in range(n):
        counters[ranks[i]] = 1
    for i in range(span):
        occurs = counters[i]
        counters[i] = n_ranks
        n_ranks += occurs
    if n_ranks < span:
        for i in range(n):
            ranks[i] = counters[ranks[i]]
    return n_ranks


cdef bint has_many_values(const double* values, Py_ssize_t n) noexcept nogil:
    """Whether the hashes of an even sample show more distinct values than a byte can rank."""
    cdef uint8_t seen[1 << HASH_BITS]
    cdef Py_ssize_t i, n_distinct = 0, step = max(n // SAMPLED_VALUES, 1)
    cdef uint64_t state, slot
    if n <= BYTE_RANKS:
        return False
    memset(seen, 0, sizeof(seen))
    for i in range(n // step):
        state = sortable(values[i * step])
        slot = random_bits(&state) >> (64 - HASH_BITS)
        n_distinct += not seen[slot]
        seen[slot] = True
        if n_distinct > BYTE_RANKS:
            return True
    return False


cdef bint number_floats(
    RankedColumn* column, const double* values, Py_ssize_t n, Range found, uint32_t* ranks
) noexcept nogil:
    """Rank by the bits of float32. Return False if that cannot hold the values."""
    cdef uint32_t least = 0x7F7FFFFF  # less one, so that zero wraps around
    cdef int32_t zero_rank, n_inexact = 0
    cdef Py_ssize_t i
    for i in range(n):
        n_inexact += (<float>values[i] < values[i]) | (<float>values[i] > values[i])
        least = min(least, <uint32_t>(magnitude_bits(<float>values[i]) - 1))
    cdef int64_t n_below = -floats_from_zero(min(found.lowest, 0.0), least)
    cdef int64_t n_above = floats_from_zero(max(found.highest, 0.0), least)
    if n_inexact or n_below + n_above > MOST_FLOAT_RANKS:
        return False
    column.zero_rank = zero_rank = found.has_missing + n_below
    column.n_ranks = zero_rank + n_above + 1
    column.n_skipped = least
    for i in range(n):
        ranks[i] = (<uint32_t>zero_rank + floats_from_zero(values[i], least)) * (
            values[i] == values[i]
        )
    return True


cdef void narrow(
    const uint32_t* ranks, const int32_t* order, Py_ssize_t n, rank_t* target
) noexcept nogil:
    cdef Py_ssize_t i
    if order == NULL:
        for i in range(n):
            target[i] = ranks[i]
    else:
        for i in range(n):
            target[i] = ranks[order[i]]


cdef class _Ranker:
    """Scratch space to rank columns of up to `capacity` values, one after another."""

    cdef double[::1] values
    cdef uint32_t[::1] ranks
    cdef uint64_t[::1] keys
    cdef object key_array
    cdef double[::1] value_of
    cdef Py_ssize_t n_kept
    cdef bint may_number_floats

    def __init__(self, Py_ssize_t capacity, double[::1] value_of):
        self.value_of = value_of
        self.values = np.empty(capacity + DOUBLE_LANES)
        self.ranks = np.empty(capacity, np.uint32)
        self.keys = self.key_array = np.empty(2 * capacity + SPARE_COUNTERS, np.uint64)

    cdef int rank(self, RankedColumn* column, Py_ssize_t n) except -1 nogil:
        """Rank the first n of `values` into `ranks`."""
        cdef Range found = find_range(&self.values[0], n)
        cdef double origin = found.lowest - found.has_missing
        cdef double span = found.highest - origin + 1
        column.has_missing = found.has_missing
        if column.n_levels:
            offset_integers(&self.values[0], n, -found.has_missing, &self.ranks[0])
            column.n_ranks = column.n_levels + found.has_missing
        elif found.whole and span <= 2 * n + SPARE_COUNTERS:
            offset_integers(&self.values[0], n, origin, &self.ranks[0])
            column.n_ranks = <uint32_t>span if span <= 2 else close_gaps(
                &self.ranks[0], n, <uint32_t*>&self.keys[0], <Py_ssize_t>span
            )
        elif (
            self.may_number_floats
            and has_many_values(&self.values[0], n)
            and number_floats(column, &self.values[0], n, found, &self.ranks[0])
        ):
            return 0
        else:
            column.n_ranks = self.rank_by_sorting(n, found, column.values.type == FLOATING + 4)
        if self.value_of is not None and not column.n_levels:
            self.keep_values(column, n)
        return 0

    cdef void keep_values(self, RankedColumn* column, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        column.value_of = &self.value_of[self.n_kept]
        for i in range(n):
            self.value_of[self.n_kept + self.ranks[i]] = self.values[i]
        self.n_kept += column.n_ranks

    cdef int64_t rank_by_sorting(self, Py_ssize_t n, Range found, bint single) except -1 nogil:
        """Sort the leading bits of each value with its row, then settle ties by the rest."""
        cdef const double* values = &self.values[0]
        cdef uint64_t* keys = &self.keys[0]
        cdef uint32_t* ranks = &self.ranks[0]
        cdef uint64_t lowest = sortable(found.lowest), differences, previous
        cdef int row_bits = bit_length(n)
        cdef int n_cut = max(bit_length(sortable(found.highest) - lowest) + row_bits - 64, 0)
        # Distinct float32 values lie at least 2**29 apart.
        cdef bint leading_bits_suffice = n_cut <= (29 if single else 0)
        cdef uint64_t row_mask = (1ULL << row_bits) - 1, cut_mask = (1ULL << n_cut) - 1
        cdef Py_ssize_t i, row, n_known = 0, start = 0, stop
        cdef int64_t rank = found.has_missing - 1
        for row in range(n):
            keys[n_known] = ((sortable(values[row]) - lowest) >> n_cut) << row_bits | row
            n_known += values[row] == values[row]
        if n_known < n:
            memset(ranks, 0, n * sizeof(uint32_t))
        self.sort(n_known)
        while start < n_known:
            stop = n_known
            if not leading_bits_suffice:
                stop = start + 1
                while stop < n_known and keys[stop] ^ keys[start] <= row_mask:
                    stop += 1
                if stop - start > 1:
                    differences = 0
                    for i in range(start, stop):
                        row = keys[i] & row_mask
                        keys[i] = ((sortable(values[row]) - lowest) & cut_mask) << row_bits | row
                        differences |= keys[i] ^ keys[start]
                    if differences > row_mask:
                        sort_keys(keys + start, keys + n, stop - start)
            previous = ~keys[start]
            for i in range(start, stop):
                rank += (keys[i] ^ previous) > row_mask
                previous = keys[i]
                ranks[previous & row_mask] = rank
            start = stop
        return rank + 1

    cdef int sort(self, Py_ssize_t n) except -1 nogil:
        if n < NUMPY_SORT_KEYS:
            sort_keys(&self.keys[0], &self.keys[n], n)
        else:
            with gil:
                self.key_array[:n].sort()
        return 0


def rank_dense(
    uint8_t[::1] described,
    source,
    const int32_t[::1] n_levels,
    const int32_t[::1] order,
    Py_ssize_t start,
    Py_ssize_t stop,
    bint keep_values,
    checkpoint,
):
    """Rank columns start to stop of a matrix or a list of columns, and describe them.

    Row `order[i]` becomes row i of the ranks. With `keep_values`, each rank's value is kept
    too. The returned arrays hold all that: keep them alive.
    """
    cdef RankedColumn* columns = <RankedColumn*>&described[0]
    cdef Py_ssize_t j, spacing = 0, used = 0, room = 0
    cdef Py_ssize_t n = len(source[0] if isinstance(source, list) else source)
    cdef const int32_t* rows = NULL
    if order is not None:
        rows = &order[0]
    for j in range(start, stop):
        if isinstance(source, list):
            view_array(source[j], &columns[j].values)
        elif j == start:
            spacing = view_array(source, &columns[j].values)
            columns[j].values.data += j * spacing
        else:
            columns[j].values = columns[j - 1].values
            columns[j].values.data += spacing
        columns[j].n_levels = n_levels[j]
        room += n * min(columns[j].values.type % 16, 4) + 8
    # Columns are packed from the front, and pages that none reaches are never touched.
    packed = np.empty(room, np.uint8)
    cdef uint8_t[::1] space = packed
    value_of = np.empty(n * (stop - start)) if keep_values else None
    cdef _Ranker ranker = _Ranker(n, value_of)
    ranker.may_number_floats = keep_values and len(n_levels) < MOST_FLOAT_COLUMNS
    with nogil:
        for j in range(start, stop):
            read_values(&columns[j].values, 0, n, &ranker.values[0], 1)
            ranker.rank(&columns[j], n)
            used += store_narrowly(&columns[j], &ranker.ranks[0], rows, n, &space[used])
            if n > 1 << 18:
                with gil:
                    checkpoint()
    return packed, value_of


cdef Py_ssize_t store_narrowly(
    RankedColumn* column, const uint32_t* ranks, const int32_t* order, Py_ssize_t n, uint8_t* space
) noexcept nogil:
    """Store ranks in the narrowest integers that hold them. Return the bytes taken."""
    column.ranks = space
    column.width = 1 if column.n_ranks <= 1 << 8 else 2 if column.n_ranks <= 1 << 16 else 4
    if column.width == 1:
        narrow(ranks, order, n, space)
    elif column.width == 2:
        narrow(ranks, order, n, <uint16_t*>space)
    else:
        narrow(ranks, order, n, <uint32_t*>space)
    return (n * column.width + 3) & ~3


def rank_sparse(
    uint8_t[::1] described,
    data,
    const int32_t[::1] rows,
    const int64_t[::1] starts,
    Py_ssize_t start,
    Py_ssize_t stop,
    bint keep_values,
):
    """As `rank_dense`, for the stored entries of a CSC matrix. Rows keep their order."""
    cdef RankedColumn* columns = <RankedColumn*>&described[0]
    cdef RankedColumn* column
    cdef RankedColumn blank = columns[start]
    cdef Py_ssize_t j, n
    packed = np.empty(starts[stop] - starts[start] + 1, np.uint32)
    cdef uint32_t[::1] space = packed
    value_of = np.empty(len(packed) + stop - start) if keep_values else None
    cdef _Ranker ranker = _Ranker(np.diff(starts[start : stop + 1]).max() + 1, value_of)
    view_array(data, &blank.values)
    with nogil:
        for j in range(start, stop):
            column = &columns[j]
            column[0] = blank
            column.values.data += starts[j] * column.values.stride
            column.stored_rows = <int32_t*>address_at(rows, starts[j])
            column.n_stored = n = starts[j + 1] - starts[j]
            read_values(&column.values, 0, n, &ranker.values[0], 1)
            ranker.values[n] = 0
            ranker.rank(column, n + 1)
            column.zero_rank = ranker.ranks[n]
            column.ranks = &space[starts[j] - starts[start]]
            memcpy(<void*>column.ranks, &ranker.ranks[0], n * sizeof(uint32_t))
    return packed, value_of
