"""Walking a packed tree on a block of numbers with no keys: only the tested values are read."""

from libc.stdint cimport uint32_t

from tree.blocks cimport Block, Source, column_at
from tree.columns cimport FLOATING, Column, read_value
from tree.lanes cimport prefetch
from tree.lists cimport Places, take_out_arrived
from tree.packed cimport PackedTree, column_in, ordered_value, threshold_of
from tree.packed_step cimport stop_bits

# What the rows are stored as. Each is compiled into a walk of its own.
cdef struct Float32Matrix:
    char unused
cdef struct AnyNumbers:
    char unused
ctypedef fused storage:
    Float32Matrix
    AnyNumbers


cdef inline Column column_as(storage* form, const Source* source, Py_ssize_t j) noexcept nogil:
    if storage is Float32Matrix:
        return Column(source.whole.data + j * source.spacing, source.whole.stride, FLOATING + 4)
    else:
        return column_at(source, j)


cdef inline void step_in_place(
    storage* form, PackedTree tree, Source source, Py_ssize_t start, Places walking, uint32_t* stops
) noexcept nogil:
    """Take a step with every row, and start fetching its value for the next."""
    cdef Py_ssize_t i, row
    cdef uint32_t at, link
    cdef double value, limit
    cdef Column column
    for i in range(walking.n):
        at, row = walking.nodes[i], start + walking.rows[i]
        link = tree.nodes[at].link
        column = column_as(form, &source, column_in(&tree, link))
        value = read_value(&column, row)
        if storage is Float32Matrix:  # No float32 lies between the test and the threshold.
            limit = ordered_value(tree.nodes[at].test)
        else:
            limit = threshold_of(&tree, at)
        at = (link >> tree.child_shift) + ((value > limit) | ((value != value) & ~link))
        link = tree.nodes[at].link
        walking.nodes[i], stops[i] = at, stop_bits(&tree, link)
        column = column_as(form, &source, column_in(&tree, link) + (stops[i] == 0))
        prefetch(column.data + row * column.stride)


cdef inline Py_ssize_t walk_in_place(
    const PackedTree* tree, const Block* block, Places walking, Places* arrived, uint32_t* stops
) noexcept nogil:
    """Take the rows from the root to their leaves. Return the number of steps taken."""
    cdef const Source* source = &block.source
    cdef Py_ssize_t i, n_steps = 0
    for i in range(walking.n):
        stops[i] = stop_bits(tree, tree.nodes[0].link)
    while True:
        walking.n = take_out_arrived(walking, stops, arrived)
        if walking.n == 0:
            return n_steps
        if source.columns == NULL and source.whole.type == FLOATING + 4:
            step_in_place(<Float32Matrix*>NULL, tree[0], source[0], block.start, walking, stops)
        else:
            step_in_place(<AnyNumbers*>NULL, tree[0], source[0], block.start, walking, stops)
        n_steps += walking.n
