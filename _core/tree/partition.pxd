"""Carrying out a split: reordering a node's samples, left child first, each side in order."""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from simd cimport FLOAT_LANES
from tree.gather cimport MISSING_LEFT, MISSING_RIGHT, MissingSide, Span, find_span, place_missing
from tree.node cimport Sample
from tree.output cimport UNSET_MISSING_SIDE, UNSET_THRESHOLD
from tree.ranks cimport RankedColumn
from tree.search cimport Search
from tree.store cimport LEVEL_MASK, Neighbours, TreeNode, column_of, kind_of
from tree.whole cimport (
    if_at_most, if_below, largest_whole, vint, vint_load, vint_max, vint_min, vint_splat,
    vint_store, whole_lane_numbers, wrapped_difference,
)


cdef inline Py_ssize_t divide(
    Search* search, Sample* samples, Py_ssize_t n, uint32_t cut
) noexcept nogil:
    """Move the samples whose entry of `ranks` is at most `cut` to the front. Count them."""
    cdef const uint32_t* ranks = search.ranks
    cdef char* left = <char*>samples
    cdef char* right = <char*>search.keys
    cdef Py_ssize_t i, n_left
    cdef size_t goes_right  # all ones or none
    cdef uint64_t sample[2]  # copied as bytes, so that it moves in one register
    for i in range(n):
        goes_right = -<size_t>(ranks[i] > cut)
        memcpy(sample, samples + i, sizeof(Sample))
        memcpy(
            <char*>(<size_t>left ^ (<size_t>left ^ <size_t>right) & goes_right), sample,
            sizeof(Sample),
        )
        left += sizeof(Sample) & ~goes_right
        right += sizeof(Sample) & goes_right
    n_left = <Sample*>left - samples
    memcpy(left, search.keys, (n - n_left) * sizeof(Sample))
    if search.rows.places != NULL:
        for i in range(n):
            search.rows.places[samples[i].row] = samples + i - search.rows.samples
    return n_left


cdef inline Py_ssize_t sample_of_largest(vint values, vint numbers, Py_ssize_t n) noexcept nogil:
    """The number in a lane that has the largest value. Those from n on are copies of the first."""
    cdef int32_t number = largest_whole(
        if_at_most(vint_splat(largest_whole(values)), values, numbers)
    )
    return number if number < n else 0


cdef inline Neighbours find_neighbours(
    uint32_t* ranks, const Sample* samples, Py_ssize_t n, uint32_t cut
) noexcept nogil:
    """The rows of the highest rank up to `cut`, and of the lowest above it."""
    cdef vint numbers, distances
    cdef vint nearest = vint_splat(INT32_MAX), farthest = vint_splat(INT32_MIN)
    cdef vint above = whole_lane_numbers(), below = above
    cdef Py_ssize_t at = 0
    vint_store(ranks + n, vint_splat(ranks[0]))
    # Distances wrap around up to the cut, so their extremes are the two neighbours.
    cdef uint32_t origin = cut + 0x80000001U
    while at < n:
        distances = wrapped_difference(vint_load(ranks + at), origin)
        numbers = whole_lane_numbers() + <int32_t>at
        above = vint_max(above, if_below(distances, nearest, numbers))
        below = vint_max(below, if_below(farthest, distances, numbers))
        nearest, farthest = vint_min(nearest, distances), vint_max(farthest, distances)
        at += FLOAT_LANES
    return Neighbours(
        samples[sample_of_largest(farthest, below, n)].row,
        samples[sample_of_largest(~nearest, above, n)].row,
    )


cdef inline Py_ssize_t partition_ordered(
    Search* search, Sample* samples, Py_ssize_t n, TreeNode* node, uint32_t cut, uint8_t* unset
) noexcept nogil:
    """Also find the rows around the threshold, and clear what need not be set later."""
    cdef const RankedColumn* column = &search.columns[column_of(node)]
    cdef MissingSide side = MISSING_RIGHT if node.rule & 1 else MISSING_LEFT
    cdef Span span = Span(0, column.n_ranks, False)
    if column.has_missing:
        span = find_span(column, search.ranks, n)
    if span.has_missing:
        unset[0] &= ~UNSET_MISSING_SIDE
        if not span.lowest <= cut < span.highest:  # known values against missing ones
            side, cut, unset[0] = MISSING_RIGHT, span.highest, 0
            node.test.threshold = INFINITY
            node.rule |= 1
        place_missing(search.ranks, n, span, side, 0)
    if unset[0] & UNSET_THRESHOLD:
        node.test.rows = find_neighbours(search.ranks, samples, n, cut)
    return divide(search, samples, n, cut)


cdef inline void mark_levels(
    Search* search, Py_ssize_t n, const TreeNode* node, const int32_t* levels, uint32_t missing_mark
) noexcept nogil:
    """Replace the gathered ranks of a categorical column with 0 for left and 1 for right."""
    cdef uint32_t* ranks = search.ranks
    cdef uint32_t first = search.columns[column_of(node)].has_missing
    cdef int32_t* stays_left = search.slot_of
    cdef uint64_t mask = node.test.mask
    cdef Py_ssize_t i
    if kind_of(node) == LEVEL_MASK:
        for i in range(n):
            ranks[i] = missing_mark if ranks[i] < first else mask >> ((ranks[i] - first) & 63) & 1
        return
    levels += node.test.listed.start
    stays_left[0] = missing_mark * first - 1
    for i in range(node.test.listed.size):
        stays_left[levels[i] + first] = 0
    for i in range(n):
        ranks[i] = stays_left[ranks[i]] + 1
    stays_left[0] = -1
    for i in range(node.test.listed.size):
        stays_left[levels[i] + first] = -1
