"""Reading one column's ranks for the rows of a node, from dense or sparse storage."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from sorting cimport bit_length
from tree.columns cimport read_value
from tree.lanes cimport keep_scalar
from tree.node cimport Sample
from tree.ranks cimport RankedColumn, rank_t


cdef enum:
    # Gathered ranks are followed by copies of the first, so that loops need no remainder.
    RANK_PADDING = 16

cdef enum MissingSide:
    MISSING_RIGHT  # first, as it wins a tie
    MISSING_LEFT

cdef struct Rows:
    # The samples of the whole tree. Each node owns a range of them.
    Sample* samples
    const int32_t* order  # the user's row for each row of the rank matrix, or NULL if the same
    uint32_t* places  # [row]: where its sample is. NULL unless the columns are sparse.

cdef struct Span:
    # The ranks of the known values. If there are none, lowest > highest.
    uint32_t lowest
    uint32_t highest
    bint has_missing


cdef inline bint is_constant(Span span) noexcept nogil:
    return span.lowest > span.highest or (span.lowest == span.highest and not span.has_missing)


cdef inline void gather_dense(
    const rank_t* column, const Sample* samples, Py_ssize_t n, uint32_t* ranks
) noexcept nogil:
    cdef Py_ssize_t group, i
    for group in range((n + 3) >> 2):
        for i in range(4):
            ranks[4 * group + i] = column[samples[4 * group + i].row]


cdef inline uint32_t rank_bytes(const char* ranks, size_t width, size_t row) noexcept nogil:
    """Reading 4 bytes at every width saves a branch that drawn columns make unpredictable."""
    cdef uint32_t bits
    memcpy(&bits, ranks + row * width, 4)
    return bits


cdef inline uint32_t rank_mask(size_t width) noexcept nogil:
    """The bits of `rank_bytes` that are the rank."""
    return 0xFFFFFFFFU >> (32 - 8 * width)


cdef inline uint32_t rank_at(const char* ranks, size_t width, size_t row) noexcept nogil:
    cdef uint32_t rank = rank_bytes(ranks, width, row) & rank_mask(width)
    keep_scalar(rank)
    return rank


cdef inline Span gather_few(
    const RankedColumn* column, const Sample* samples, Py_ssize_t n, double* ranks
) noexcept nogil:
    """For a small node and a dense column with no gaps: all that comparing needs, in one pass."""
    cdef const char* start = <const char*>column.ranks
    cdef Py_ssize_t width = column.width
    cdef uint32_t lowest = 0xFFFFFFFFU, highest = 0, rank
    cdef const Sample* stop = samples + n
    while True:
        rank = rank_at(start, width, samples.row)
        ranks[0] = <int32_t>rank
        lowest = min(lowest, rank)
        highest = max(highest, rank)
        ranks += 1
        samples += 1
        if samples == stop:
            return Span(lowest, highest, False)


cdef inline Py_ssize_t find_entry(const RankedColumn* column, int32_t row) noexcept nogil:
    """The stored entry of a sparse column at this row, or -1."""
    cdef const int32_t* rows = column.stored_rows
    cdef Py_ssize_t first = 0, n = column.n_stored, half
    while n > 1:
        half = n >> 1
        first += half if rows[first + half] <= row else 0
        n -= half
    return first if n and rows[first] == row else -1


cdef inline Py_ssize_t gather_nonzero(
    const Rows* rows, const RankedColumn* column, const Sample* samples, Py_ssize_t n,
    uint64_t* keys,
) noexcept nogil:
    """List the samples that are not zero in a sparse column, as rank << 32 | sample."""
    cdef const uint32_t* ranks = <const uint32_t*>column.ranks
    cdef uint32_t place, first = samples - rows.samples
    cdef Py_ssize_t i, entry, n_keys = 0
    if 2 * n * bit_length(column.n_stored) < column.n_stored:
        for i in range(n):
            entry = find_entry(column, samples[i].row)
            if entry >= 0 and ranks[entry] != column.zero_rank:
                keys[n_keys] = <uint64_t>ranks[entry] << 32 | i
                n_keys += 1
    else:
        for entry in range(column.n_stored):
            place = rows.places[column.stored_rows[entry]] - first
            keys[n_keys] = <uint64_t>ranks[entry] << 32 | place
            n_keys += (place < n) & (ranks[entry] != column.zero_rank)
    return n_keys


cdef inline void spread_nonzero(
    const RankedColumn* column, const uint64_t* keys, Py_ssize_t n_keys, Py_ssize_t n,
    uint32_t* ranks,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t zero_rank = column.zero_rank
    for i in range(n):
        ranks[i] = zero_rank
    for i in range(n_keys):
        ranks[<uint32_t>keys[i]] = keys[i] >> 32


cdef inline void gather(
    const Rows* rows, const RankedColumn* column, const Sample* samples, Py_ssize_t n,
    uint64_t* scratch, uint32_t* ranks,
) noexcept nogil:
    if column.width == 1:
        gather_dense(<const uint8_t*>column.ranks, samples, n, ranks)
    elif column.width == 2:
        gather_dense(<const uint16_t*>column.ranks, samples, n, ranks)
    elif column.width == 4:
        gather_dense(<const uint32_t*>column.ranks, samples, n, ranks)
    else:
        spread_nonzero(column, scratch, gather_nonzero(rows, column, samples, n, scratch), n, ranks)


cdef inline Span find_span(
    const RankedColumn* column, uint32_t* ranks, Py_ssize_t n
) noexcept nogil:
    cdef uint32_t lowest = 0xFFFFFFFFU, highest = 0, known = 0xFFFFFFFEU, first = ranks[0]
    cdef Py_ssize_t i
    for i in range(RANK_PADDING):
        ranks[n + i] = first
    n = (n + RANK_PADDING - 1) & -RANK_PADDING
    for i in range(n):
        lowest = min(lowest, ranks[i])
        highest = max(highest, ranks[i])
    if lowest or not column.has_missing:
        return Span(lowest, highest, False)
    for i in range(n):
        known = min(known, <uint32_t>(ranks[i] - 1U))
    return Span(known + 1, highest, True)


cdef inline Span place_missing(
    uint32_t* ranks, Py_ssize_t n, Span span, MissingSide side, uint32_t missing_rank
) noexcept nogil:
    """Give missing values the rank next to the known ones on one side. Return the new span."""
    cdef Py_ssize_t i
    cdef uint32_t rank = span.lowest - 1 if side == MISSING_LEFT else span.highest + 1
    if not span.has_missing:
        return span
    for i in range(n):
        ranks[i] = rank if ranks[i] == missing_rank else ranks[i]
    return Span(min(span.lowest, rank), max(span.highest, rank), True)


cdef inline Py_ssize_t user_row(const Rows* rows, uint32_t row) noexcept nogil:
    return rows.order[row] if rows.order != NULL else row


cdef inline double value_at(const RankedColumn* column, Py_ssize_t user_row) noexcept nogil:
    cdef Py_ssize_t entry = user_row if column.width else find_entry(column, user_row)
    return read_value(&column.values, entry) if entry >= 0 else 0
