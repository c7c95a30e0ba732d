"""Bit-parallel edit distance of one pair of strings.

The longer string is the *pattern*, and the other is the *text*. A word holds a column of the
dynamic program's table as its vertical differences: bits of `plus` where it rises by one, and of
`minus` where it falls. A longer pattern is cut into *stripes* of one word, each of which leaves the
horizontal differences along its bottom as *carries* for the next.

A stripe may skip the columns outside a band. Those before it count as rising all the way down, and
those after it keep their first carry of +1. Both are costs of real paths, so the result is an upper
bound, and is exact when a best path lies in the band.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, llabs, malloc
from libc.string cimport memset

from bits cimport count_bits
from clock cimport Clock, spend
from sequence.words cimport Common, Edits, Recurrence, uint128

ctypedef fused Word:
    uint64_t
    uint128

cdef enum:
    STRIPE = 128
    # A code point has three bytes, each with a table of the places where the pattern has it. The
    # places of a character are in all three, so that no alphabet needs hashing.
    MIDDLE = 256
    HIGH = 512
    TABLE_SIZE = 512 + 17


cdef struct Pair:
    const uint32_t* pattern
    const uint32_t* text
    int64_t n_rows
    int64_t n_columns
    # 1, 2 or 3: the bytes of the highest code point.
    int n_bytes
    uint8_t* carries


cdef inline void mark_places(
    const Pair* pair, Word* table, int64_t top, int64_t bottom, int64_t start, int64_t stop
) noexcept nogil:
    cdef int64_t i
    cdef int byte
    cdef Word bit
    cdef Word* places
    for byte in range(pair.n_bytes):
        places, bit = table + 256 * byte, 1
        if stop - start > 64:
            memset(places, 0, (256 if byte < 2 else TABLE_SIZE - HIGH) * sizeof(Word))
        else:
            # Only the entries that the text reads have to be right.
            for i in range(start, stop):
                places[<uint8_t>(pair.text[i] >> 8 * byte)] = 0
        for i in range(top, bottom):
            places[<uint8_t>(pair.pattern[i] >> 8 * byte)] |= bit
            bit += bit


cdef inline int count_first(Word word, int64_t n_bits) noexcept nogil:
    word <<= 8 * sizeof(Word) - n_bits
    if Word is uint128:
        return count_bits(<uint64_t>word) + count_bits(<uint64_t>(word >> 64))
    else:
        return count_bits(word)


cdef inline int64_t run_stripe(
    const Recurrence* recurrence, const Pair* pair, Word* table,
    int64_t top, int64_t bottom, int64_t start, int64_t stop,
) noexcept nogil:
    """How much the last column rises from top to bottom. Only `uint128` stripes use carries."""
    cdef Word plus = ~(<Word>0), minus = 0, equal, level, across_plus, across_minus
    cdef const uint32_t* text = pair.text
    cdef uint8_t* carries = pair.carries
    cdef uint64_t carry = Recurrence is Edits
    cdef int n_bytes = pair.n_bytes
    cdef uint32_t code
    cdef int64_t j
    mark_places[Word](pair, table, top, bottom, start, stop)
    for j in range(start, stop):
        code = text[j]
        equal = table[<uint8_t>code]
        if n_bytes > 1:
            equal &= table[MIDDLE + <uint8_t>(code >> 8)]
            if n_bytes > 2:
                equal &= table[HIGH + (code >> 16)]
        if Word is uint128:
            carry = carries[j]
        if Recurrence is Common:
            equal &= plus
            level = plus + equal + carry
            if Word is uint128:
                carries[j] = (equal | (plus & ~level)) >> 127
            plus = level | (plus ^ equal)
        else:
            equal |= carry >> 1
            level = (((equal & plus) + plus) ^ plus) | equal | minus
            across_plus = minus | ~(level | plus)
            across_minus = level & plus
            if Word is uint128:
                carries[j] = <uint64_t>(across_plus >> 127) + 2 * <uint64_t>(across_minus >> 127)
            across_plus = (across_plus << 1) | (carry & 1)
            across_minus = (across_minus << 1) | (carry >> 1)
            plus = across_minus | ~(level | across_plus)
            minus = level & across_plus
    return count_first[Word](plus, bottom - top) - count_first[Word](minus, bottom - top)


cdef struct Edge:
    # A cell on a stripe's bottom row.
    int64_t column
    int64_t value


cdef inline int64_t step_of(uint8_t carry) noexcept nogil:
    return (carry & 1) - (carry >> 1)


cdef inline bint is_hopeless(
    const Pair* pair, int64_t row, Edge edge, int64_t limit
) noexcept nogil:
    """Whether every path through the cell ends past the limit."""
    return edge.value + llabs(pair.n_rows - row - pair.n_columns + edge.column) > limit


cdef inline bint trim_band(
    const Pair* pair, int64_t row, Edge* left, Edge* right, int64_t limit
) noexcept nogil:
    """Move the edges inwards past hopeless cells, and say whether any cell is left."""
    while left.column <= right.column and is_hopeless(pair, row, left[0], limit):
        if left.column < right.column:
            left.value += step_of(pair.carries[left.column])
        left.column += 1
    if left.column > right.column:
        return False
    while is_hopeless(pair, row, right[0], limit):
        right.column -= 1
        right.value -= step_of(pair.carries[right.column])
        pair.carries[right.column] = 1
    return True


cdef inline int64_t run_band(
    const Recurrence* recurrence, const Pair* pair, int64_t limit, bint trim, Clock* clock
) except -1 nogil:
    """Edits: their number if it is within `limit`, or else an upper bound on it.

    Common: the characters of the text, and those of the pattern that are not in common.

    With `trim` the band narrows as the edits mount up. It is quicker, and the bound is looser.
    """
    cdef uint128 table[TABLE_SIZE]
    cdef int64_t surplus = pair.n_rows - pair.n_columns, slack = (limit - surplus) // 2
    cdef int64_t top = 0, bottom, stop, rise = 0
    cdef Edge left = Edge(0, 0), right = Edge(slack, slack)
    memset(pair.carries, Recurrence is Edits, pair.n_columns)
    while top < pair.n_rows:
        bottom = min(top + STRIPE, pair.n_rows)
        if not trim:
            left.column = max(top - surplus - slack, 0)
        # A path that reaches a diagonal right of a hopeless cell's is no better than that cell.
        stop = min(right.column + bottom - top, pair.n_columns)
        rise += run_stripe[Recurrence, uint128](
            recurrence, pair, table, top, bottom, left.column, stop
        )
        spend(clock, stop - left.column + STRIPE)
        left.value, right = left.value + bottom - top, Edge(stop, stop + rise)
        if trim and bottom < pair.n_rows:
            if not trim_band(pair, bottom, &left, &right, limit):
                return pair.n_rows + pair.n_columns
            rise = right.value - right.column
        top = bottom
    return pair.n_columns + rise


cdef inline int64_t widen_band(const Pair* pair, int64_t limit, Clock* clock) except -1 nogil:
    """Ukkonen's search: narrow bands first, so that alike strings take nearly linear time.

    The first is not trimmed, because its bound is usually close and narrows the last.
    """
    cdef int64_t found, trial = pair.n_rows - pair.n_columns + STRIPE
    cdef bint trim = False
    while 4 * trial < limit:
        found = run_band(<Edits*>NULL, pair, trial, trim, clock)
        if found <= trial:
            return found
        limit, trial, trim = min(limit, found), 3 * trial, True
    return run_band(<Edits*>NULL, pair, limit, True, clock)


cdef inline int64_t measure_pair(
    const Recurrence* recurrence, const uint32_t* a, int64_t a_length, const uint32_t* b,
    int64_t b_length, int64_t limit, Clock* clock,
) except -1 nogil:
    """The number of edits (or any number past `limit`, if it is), or of characters in common."""
    cdef uint64_t table[TABLE_SIZE]
    cdef uint8_t carries[1024]
    cdef int64_t i, found, shorter = min(a_length, b_length), prefix = 0, suffix = 0, shared
    cdef uint32_t bits = 0
    cdef Pair pair
    if a_length < b_length:
        a, b, a_length, b_length = b, a, b_length, a_length
    if Recurrence is Edits and a_length - b_length > limit:
        return limit + 1
    while prefix < shorter and a[prefix] == b[prefix]:
        prefix += 1
    while prefix + suffix < shorter and a[a_length - 1 - suffix] == b[shorter - 1 - suffix]:
        suffix += 1
    shared = prefix + suffix
    pair.pattern, pair.n_rows = a + prefix, a_length - shared
    pair.text, pair.n_columns = b + prefix, b_length - shared
    if pair.n_columns == 0:
        return pair.n_rows if Recurrence is Edits else shared
    for i in range(pair.n_rows):
        bits |= pair.pattern[i]
    for i in range(pair.n_columns):
        bits |= pair.text[i]
    pair.n_bytes = 1 + (bits > 0xFF) + (bits > 0xFFFF)
    pair.carries = carries
    if pair.n_rows <= 64:
        found = pair.n_columns
        found += run_stripe[Recurrence, uint64_t](
            recurrence, &pair, table, 0, pair.n_rows, 0, pair.n_columns
        )
    else:
        if pair.n_columns > <int64_t>sizeof(carries):
            pair.carries = <uint8_t*>malloc(pair.n_columns)
            if pair.carries == NULL:
                with gil:
                    raise MemoryError
        try:
            if Recurrence is Edits:
                found = widen_band(&pair, min(limit, pair.n_rows), clock)
            else:
                found = run_band(recurrence, &pair, pair.n_rows + pair.n_columns, False, clock)
        finally:
            if pair.carries != carries:
                free(pair.carries)
    return found if Recurrence is Edits else shared + pair.n_rows + pair.n_columns - found
