"""One cut a column, at a threshold drawn uniformly between the node's extreme values.

A column's draws follow from the node's seed and its place, so columns can go in any order.
"""

from libc.float cimport DBL_MAX
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from random cimport random_bits, random_fraction
from tree.cuts cimport add_cut
from tree.gather cimport MISSING_LEFT, MISSING_RIGHT, MissingSide, Span, place_missing
from tree.histogram cimport add_sample
from tree.node cimport Node
from tree.ordered cimport search_ranks, take_the_rest
from tree.ranks cimport RankedColumn, last_float_up_to, value_of_rank
from tree.search cimport Search

cdef enum:
    MOST_LOOKED_UP = 32  # rows; beyond, one binary search costs less than reading each value


cdef inline uint64_t stream_of(const Search* search, Py_ssize_t place) noexcept nogil:
    return search.cut_seed + (<uint64_t>place << 32)


cdef inline double draw_threshold(
    Search* search, Py_ssize_t place, double lowest, double highest
) noexcept nogil:
    """In [lowest, highest), with an infinite end taken as the largest finite number."""
    cdef uint64_t stream = stream_of(search, place)
    cdef double share = random_fraction(&stream)
    cdef double threshold = (1 - share) * max(lowest, -DBL_MAX) + share * min(highest, DBL_MAX)
    threshold = max(threshold if threshold < highest else lowest, lowest)
    search.thresholds[place] = threshold
    return threshold


cdef inline uint32_t last_rank_up_to(
    const RankedColumn* column, const uint32_t* ranks, Py_ssize_t n, double threshold
) noexcept nogil:
    """A rank that parts the gathered ranks as the threshold does. Missing values are NaN."""
    cdef Py_ssize_t i, rank = column.has_missing, half, eighth, n_passed
    if column.value_of == NULL:
        return last_float_up_to(column, threshold)
    if n <= MOST_LOOKED_UP and n < column.n_ranks >> 4:
        for i in range(n):
            rank = max(rank, ranks[i] * (column.value_of[ranks[i]] <= threshold))
        return rank
    n = column.n_ranks - rank
    while n >= 8:  # Seven probes miss the cache together, where halving would wait for each.
        eighth, n_passed = n >> 3, 0
        for i in range(1, 8):
            n_passed += column.value_of[rank + i * eighth] <= threshold
        rank += n_passed * eighth
        n -= 7 * eighth
    while n > 1:
        half = n >> 1
        rank += half * (column.value_of[rank + half] <= threshold)
        n -= half
    return rank


cdef inline uint32_t draw_cut(
    Search* search, const RankedColumn* column, Span span, Py_ssize_t place
) noexcept nogil:
    """Draw a threshold for the gathered ranks, and return the last rank on its left."""
    cdef double threshold = draw_threshold(
        search, place, value_of_rank(column, span.lowest), value_of_rank(column, span.highest)
    )
    return last_rank_up_to(column, search.ranks, search.node.n, threshold)


cdef inline void search_at_random(
    Search* search, const RankedColumn* column, Span span, double first_key
) noexcept nogil:
    """Search the gathered ranks, with missing values on a drawn side."""
    cdef uint32_t* ranks = search.ranks
    cdef Py_ssize_t i, n = search.node.n, place = <Py_ssize_t>first_key >> search.key_bits
    cdef uint64_t stream = stream_of(search, place)
    cdef uint32_t cut = draw_cut(search, column, span, place)
    cdef MissingSide side = MISSING_RIGHT
    # The threshold took the high bits of this word.
    if span.has_missing and span.lowest < span.highest and random_bits(&stream) & 1:
        side = MISSING_LEFT
    place_missing(ranks, n, span, side, 0)
    for i in range(n):
        ranks[i] = ranks[i] > cut
    search_ranks(search, column, Span(0, 1, False), side, first_key)


cdef inline void search_nonzero_at_random(
    Search* search, const RankedColumn* column, Py_ssize_t n_keys, double first_key
) noexcept nogil:
    """Search a sparse column by its few `keys`. Only the side without the zeros is added up."""
    cdef const Node* node = &search.node
    cdef const uint64_t* keys = search.keys
    cdef Span span = Span(column.zero_rank, column.zero_rank, False)
    cdef Py_ssize_t i
    for i in range(n_keys):
        span.lowest = min(span.lowest, <uint32_t>(keys[i] >> 32))
        span.highest = max(span.highest, <uint32_t>(keys[i] >> 32))
    cdef double threshold = draw_threshold(
        search, <Py_ssize_t>first_key >> search.key_bits,
        column.value_of[span.lowest], column.value_of[span.highest],
    )
    cdef bint zeros_left = threshold >= 0
    memset(search.sums, 0, node.n_cells * sizeof(double))
    for i in range(n_keys):
        if (column.value_of[keys[i] >> 32] > threshold) == zeros_left:
            add_sample(node, <uint32_t>keys[i], search.sums)
    if zeros_left:
        take_the_rest(node, search.sums)
    add_cut(node, &search.cuts, search.sums, first_key)
