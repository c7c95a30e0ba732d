"""Sifting many rows through the top of a packed tree: each node parts its list of rows in two.

A node is read once for all its rows, and no row waits for another's step. But each node costs a
mispredicted branch, so short lists are left to `packed_walk.pxd`.
"""

from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from tree.blocks cimport Block, codes_of
from tree.lanes cimport keep_whole
from tree.lists cimport (
    LIST_LANES, PADDING, Places, add_rows, count_chosen, equal_bits, first_lanes, sign_bits,
    signed_above_bits, store_chosen, vlist, vlist_gather, vlist_load, vlist_splat,
)
from tree.packed cimport LISTS, MISSING_KEY, PackedNode, PackedTree, column_in, is_mask
from tree.packed_step cimport keys_for, step_exactly, stop_bits

cdef enum:
    TABLE_LEVELS = 1 << 16

cdef struct Part:
    uint32_t node
    uint32_t n_rows
    uint32_t stack

cdef struct Sieve:
    # A part's rows are the top ones of its stack. Those that go left stay there, and the others
    # move to the other stack and are taken up first. Every entry is some row of this block or of
    # an earlier one, which may have been longer.
    uint32_t* stacks[2]
    Part* parts
    uint32_t* sides  # for each vector of a part's rows, a bit for those that go right
    uint8_t* table  # [1 + code], zero between uses. NULL if no column holds categories.


cdef inline unsigned above_test(PackedNode node, vlist keys) noexcept nogil:
    """Adding 1 wraps the missing key round to the lowest. The top bit makes the order signed."""
    cdef uint32_t offset = 0x80000000U + (node.link & 1)
    return signed_above_bits(keys + vlist_splat(offset), vlist_splat(node.test + offset))


cdef inline unsigned in_mask(PackedNode node, vlist keys) noexcept nogil:
    cdef unsigned missing = equal_bits(keys, vlist_splat(MISSING_KEY))
    cdef unsigned right = sign_bits(keys & ~(vlist_splat(node.test) << (keys & vlist_splat(31))))
    return right & ~missing | (0 if node.link & 1 else missing)


cdef inline unsigned exactly_right(
    const PackedTree* tree, const Block* block, uint32_t at, uint32_t left, const uint32_t* rows
) noexcept nogil:
    cdef unsigned lane, bits = 0
    cdef uint32_t last = block.n - 1  # A list's padding may name rows past the table's end.
    for lane in range(LIST_LANES):
        bits |= (step_exactly(tree, block, at, min(rows[lane], last)) - left) << lane
    return bits


cdef inline void test_rows(
    const PackedTree* tree, const Block* block, uint32_t at, const uint32_t* rows,
    Py_ssize_t n_vectors, uint32_t* sides,
) noexcept nogil:
    """Find the sides at a threshold or a mask."""
    cdef PackedNode node = tree.nodes[at]
    cdef const uint32_t* column = keys_for(block.keys, block.stride, node.link, tree.column_mask)
    cdef Py_ssize_t v
    cdef vlist keys
    keep_whole(column)
    if is_mask(tree, node.link):
        for v in range(n_vectors):
            sides[v] = in_mask(node, vlist_gather(column, rows + v * LIST_LANES))
    elif not block.rounded:
        for v in range(n_vectors):
            sides[v] = above_test(node, vlist_gather(column, rows + v * LIST_LANES))
    else:
        for v in range(n_vectors):
            keys = vlist_gather(column, rows + v * LIST_LANES)
            sides[v] = above_test(node, keys)
            if equal_bits(keys, vlist_splat(node.test + 1)):  # a close call
                sides[v] = exactly_right(
                    tree, block, at, node.link >> tree.child_shift, rows + v * LIST_LANES
                )


cdef inline uint32_t look_up_rows(
    const PackedTree* tree, const Block* block, uint32_t at, const uint32_t* rows,
    Py_ssize_t n_vectors, Sieve sieve,
) noexcept nogil:
    """Find the sides at a split that lists its levels. Return its left child."""
    cdef const int32_t* levels = tree.levels + tree.nodes[at].test + 1
    cdef uint32_t link = (levels - 1)[0], left = link >> tree.child_shift, lane, bits, entry
    cdef const int32_t* codes = codes_of(block, column_in(tree, link))
    cdef Py_ssize_t v, k, n_levels = tree.rests[at]
    cdef uint32_t beyond = 0
    if n_levels <= 8 * LIST_LANES * n_vectors:  # A search costs as much as marking many levels.
        beyond = 1
        for k in range(n_levels):
            beyond = max(beyond, min(<uint32_t>levels[k], <uint32_t>TABLE_LEVELS) + 2)
    if not 0 < beyond < TABLE_LEVELS:
        for v in range(n_vectors):
            sieve.sides[v] = exactly_right(tree, block, at, left, rows + v * LIST_LANES)
        return left
    sieve.table[0] = ~link & 1
    for k in range(n_levels):
        sieve.table[1 + levels[k]] = 1
    for v in range(n_vectors):
        bits = 0
        for lane in range(LIST_LANES):
            entry = 1 + codes[rows[v * LIST_LANES + lane]]
            bits |= sieve.table[min(entry, beyond)] << lane
        sieve.sides[v] = bits
    memset(sieve.table, 0, beyond)
    return left


cdef inline Py_ssize_t part_rows(
    uint32_t* rows, Py_ssize_t n, const uint32_t* sides, uint32_t* rights
) noexcept nogil:
    """Move the rows that go right out of the list. Return their number."""
    cdef Py_ssize_t i = 0, n_right = 0
    cdef unsigned bits = 0
    cdef vlist some
    while i < n:
        some, bits = vlist_load(rows + i), sides[<size_t>i // LIST_LANES]
        store_chosen(rights + n_right, some, bits)
        store_chosen(rows + i - n_right, some, bits ^ first_lanes(LIST_LANES))
        n_right += count_chosen(bits)
        i += LIST_LANES
    return n_right - count_chosen(bits & ~first_lanes(n + LIST_LANES - i))


cdef inline Py_ssize_t sift(
    const PackedTree* tree, const Block* block, Sieve sieve, Py_ssize_t n_rows, Places* walking,
    Places* arrived,
) noexcept nogil:
    """Take the first stack's rows to a leaf, or to a node that few reach. Count their steps."""
    cdef uint32_t* tops[2]
    cdef uint32_t* rows
    cdef uint32_t* rights
    cdef Part part = Part(0, n_rows, 0)
    cdef Py_ssize_t n_parts = 0, n_steps = 0, n, n_vectors, n_right
    cdef uint32_t link, left, stops
    tops[0], tops[1] = sieve.stacks[0] + n_rows, sieve.stacks[1]
    while True:
        n, link = part.n_rows, tree.nodes[part.node].link
        rows, rights, stops = tops[part.stack] - n, tops[1 - part.stack], stop_bits(tree, link)
        if (n <= PADDING) | (stops == 0):
            add_rows(walking if stops else arrived, rows, n, part.node)
            if n_parts == 0:
                return n_steps
            n_parts -= 1
            tops[part.stack] = rows
            part = sieve.parts[n_parts]
            continue
        left, n_vectors = link >> tree.child_shift, <size_t>(n + LIST_LANES - 1) // LIST_LANES
        if stops == LISTS:
            left = look_up_rows(tree, block, part.node, rows, n_vectors, sieve)
        else:
            test_rows(tree, block, part.node, rows, n_vectors, sieve.sides)
        n_right = part_rows(rows, n, sieve.sides, rights)
        tops[part.stack], tops[1 - part.stack] = rows + n - n_right, rights + n_right
        sieve.parts[n_parts] = Part(left, n - n_right, part.stack)
        n_parts += n_right < n
        part = Part(left + 1, n_right, 1 - part.stack)
        n_steps += n
