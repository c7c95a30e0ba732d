"""One row's step from any split of a packed tree."""

from libc.stdint cimport int32_t, uint32_t, uint64_t

from tree.blocks cimport Block, codes_of, exact_value
from tree.packed cimport (
    LEVEL_PADDING, LISTS, PackedTree, column_in, is_close_call, is_mask, step_from, threshold_of,
    widen_key,
)


cdef inline uint64_t word_at(const PackedTree* tree, uint32_t at) noexcept nogil:
    return (<const uint64_t*>tree.nodes)[at]


cdef inline uint32_t stop_bits(const PackedTree* tree, uint32_t link) noexcept nogil:
    """0 at a leaf, and LISTS at a split that lists its levels."""
    return link & (tree.column_mask | LISTS)


cdef inline const uint32_t* keys_for(
    const uint32_t* keys, Py_ssize_t stride, uint32_t link, uint32_t column_mask
) noexcept nogil:
    """Move on from column 0 to the column of a link, which holds twice its number."""
    return <const uint32_t*>(<const char*>keys + (link & column_mask) * (2 * stride))


cdef inline uint32_t step_by_list(
    const PackedTree* tree, const Block* block, uint32_t at, Py_ssize_t row
) noexcept nogil:
    cdef const int32_t* levels = tree.levels + tree.nodes[at].test + 1
    cdef uint32_t link = (levels - 1)[0], found = 0
    cdef int32_t code = codes_of(block, column_in(tree, link))[row], n = tree.rests[at], half, k
    while n > LEVEL_PADDING:
        half = n >> 1
        levels += half * (levels[half] <= code)
        n -= half
    for k in range(<int32_t>LEVEL_PADDING):
        found |= (levels[k] == code) & (k < n)
    return (link >> tree.child_shift) + (~link & 1 if code < 0 else found)


cdef inline uint32_t step_exactly(
    const PackedTree* tree, const Block* block, uint32_t at, Py_ssize_t row
) noexcept nogil:
    cdef uint64_t node = word_at(tree, at)
    cdef uint32_t link = node
    cdef uint64_t key = widen_key(keys_for(block.keys, block.stride, link, tree.column_mask)[row])
    cdef double value
    if stop_bits(tree, link) == LISTS:
        return step_by_list(tree, block, at, row)
    if is_close_call(node, key) and column_in(tree, link) >= 0 and not is_mask(tree, link):
        value = exact_value(&block.source, block.start + row, column_in(tree, link))
        if value == value:
            return (link >> tree.child_shift) + (value > threshold_of(tree, at))
    return step_from(node, key, tree.child_shift)
