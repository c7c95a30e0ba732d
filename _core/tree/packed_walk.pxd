"""Walking packed trees without branches: many rows down one tree, or one row down many.

Rows that have reached a leaf stay there, and are taken out every few steps. That is a loop of its
own: where a CPU may not guess past a store, one whose place depends on a step holds up the next.
"""

from libc.stdint cimport uint32_t, uint64_t

from tree.blocks cimport Block
from tree.lanes cimport keep_whole, prefetch
from tree.lists cimport (
    LIST_LANES, Places, count_chosen, equal_bits, first_lanes, store_chosen, take_out_arrived,
    vlist_lanes, vlist_load, vlist_splat,
)
from tree.packed cimport LISTS, PackedTree, has_masks, is_close_call, step_from, widen_key
from tree.packed_step cimport keys_for, step_by_list, step_exactly, stop_bits, word_at

cdef extern from "tree/lanes.h" nogil:
    void keep_number "keep_whole"(uint64_t value)

cdef enum:
    WINDOW = 256  # trees that one row is in at once
    GROUP = 8  # rows whose steps are interleaved
    STEPS = 3  # before the rows that have arrived are taken out

# What a walk has to allow for. Each pair is compiled into a walk of its own.
cdef struct Exact:
    char unused
cdef struct Rounded:
    char unused
ctypedef fused exactness:
    Exact
    Rounded
cdef struct Numbers:
    char unused
cdef struct GapsOrMasks:
    char unused
ctypedef fused content:
    Numbers
    GapsOrMasks


cdef inline void step_rows(
    exactness* kind, content* holds, const PackedTree* tree, const Block* block, Places walking,
    uint32_t* stops,
) noexcept nogil:
    """Take a few steps with every row, and note the `stop_bits` of where it gets to."""
    cdef const uint64_t* nodes = <const uint64_t*>tree.nodes
    cdef const uint32_t* end = walking.rows + walking.n
    cdef uint32_t column_mask = tree.column_mask
    cdef int child_shift = tree.child_shift
    cdef uint64_t at[GROUP]
    cdef const uint32_t* keys[GROUP]
    cdef uint64_t node, key, closest
    cdef Py_ssize_t i, _step, stride = block.stride
    while walking.rows < end:
        closest = <uint64_t>-1
        for i in range(GROUP):
            at[i], keys[i] = walking.nodes[i], block.keys + walking.rows[i]
            keep_whole(keys[i])
        for _step in range(STEPS):
            for i in range(GROUP):
                node = nodes[at[i]]
                key = keys_for(keys[i], stride, node, column_mask)[0]
                key = key << 32 if content is Numbers else widen_key(key)
                if exactness is Rounded:
                    closest = min(closest, key - node)
                at[i] = step_from(node, key, child_shift)
                keep_number(at[i])
        if exactness is Rounded and is_close_call(0, closest):
            for i in range(GROUP):
                at[i] = step_exactly(tree, block, walking.nodes[i], walking.rows[i])
        for i in range(GROUP):
            walking.nodes[i], stops[i] = at[i], nodes[at[i]] & (column_mask | LISTS)
            keep_whole(stops)
        walking.rows += GROUP
        walking.nodes += GROUP
        stops += GROUP


cdef inline void settle_lists(
    const PackedTree* tree, const Block* block, Places walking, const uint32_t* stops,
    uint32_t* waiting,
) noexcept nogil:
    """Move on the rows that wait at a listing split."""
    cdef Py_ssize_t i = 0, k, n_waiting = 0
    cdef unsigned bits
    cdef uint32_t at
    while i < walking.n:
        bits = equal_bits(vlist_load(stops + i), vlist_splat(LISTS)) & first_lanes(walking.n - i)
        store_chosen(waiting + n_waiting, vlist_lanes() + vlist_splat(i), bits)
        n_waiting += count_chosen(bits)
        i += LIST_LANES
    for k in range(n_waiting):
        if k + 2 * GROUP < n_waiting:
            at = walking.nodes[waiting[k + 2 * GROUP]]
            prefetch(tree.levels + tree.nodes[at].test)
            prefetch(tree.rests + at)
        i = waiting[k]
        walking.nodes[i] = at = step_by_list(tree, block, walking.nodes[i], walking.rows[i])
        prefetch(tree.nodes + at)


cdef inline Py_ssize_t walk_rows(
    const PackedTree* tree, const Block* block, Places walking, Places* arrived, uint32_t* stops,
    uint32_t* spare,
) noexcept nogil:
    """Take the rows to their leaves. Return the number of steps taken."""
    cdef bint numbers = not (block.has_gaps or has_masks(tree))
    cdef Py_ssize_t i, n_steps = 0
    while walking.n:
        for i in range(walking.n, walking.n + GROUP):  # The last node is a leaf.
            walking.rows[i], walking.nodes[i] = 0, tree.n_nodes - 1
        if numbers and not block.rounded:
            step_rows(<Exact*>NULL, <Numbers*>NULL, tree, block, walking, stops)
        elif numbers:
            step_rows(<Rounded*>NULL, <Numbers*>NULL, tree, block, walking, stops)
        elif not block.rounded:
            step_rows(<Exact*>NULL, <GapsOrMasks*>NULL, tree, block, walking, stops)
        else:
            step_rows(<Rounded*>NULL, <GapsOrMasks*>NULL, tree, block, walking, stops)
        if tree.levels != NULL:
            settle_lists(tree, block, walking, stops, spare)
        n_steps += STEPS * walking.n
        walking.n = take_out_arrived(walking, stops, arrived)
    return n_steps


cdef inline void step_trees(
    const PackedTree* trees, const Block* block, Places walking
) noexcept nogil:
    """Take a step with the block's one row in each of the trees that `walking.rows` lists."""
    cdef const PackedTree* tree
    cdef const uint32_t* keys = block.keys
    cdef uint64_t node, key
    cdef Py_ssize_t i
    if block.has_gaps or block.rounded or block.source.n_categorical:
        for i in range(walking.n):
            walking.nodes[i] = step_exactly(&trees[walking.rows[i]], block, walking.nodes[i], 0)
        return
    for i in range(walking.n):
        tree = &trees[walking.rows[i]]
        node = word_at(tree, walking.nodes[i])
        key = keys_for(keys, 1, node, tree.column_mask)[0]
        walking.nodes[i] = step_from(node, key << 32, tree.child_shift)


cdef inline Py_ssize_t walk_trees(
    const PackedTree* trees, Py_ssize_t n_trees, const Block* block, uint32_t* leaves
) noexcept nogil:
    """Set the leaf of the block's one row in up to `WINDOW` trees. Count the steps taken."""
    cdef uint32_t lists[5][WINDOW + GROUP]
    cdef Places walking = Places(&lists[0][0], &lists[1][0], n_trees)
    cdef Places arrived = Places(&lists[2][0], &lists[3][0], 0)
    cdef uint32_t* stops = lists[4]
    cdef const PackedTree* tree
    cdef Py_ssize_t i, _step, n_steps = 0
    for i in range(n_trees):
        walking.rows[i], walking.nodes[i] = i, 0
    while walking.n:
        for _step in range(STEPS):
            step_trees(trees, block, walking)
        for i in range(walking.n):
            tree = &trees[walking.rows[i]]
            stops[i] = stop_bits(tree, tree.nodes[walking.nodes[i]].link)
        n_steps += STEPS * walking.n
        walking.n = take_out_arrived(walking, stops, &arrived)
    for i in range(n_trees):
        leaves[arrived.rows[i]] = arrived.nodes[i]
    return n_steps
