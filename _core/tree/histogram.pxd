"""Adding samples into slots."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from simd cimport FLOAT_LANES
from tree.lanes cimport add_quad
from tree.node cimport N_MOMENTS, Node, Sample, classifies, count_moments, counts_rows
from tree.ranks cimport RankedColumn
from tree.whole cimport if_at_most, vint, vint_splat, vint_store, whole_lane_numbers

cdef enum:
    # Runs of one rank would wait on a single sum, so a small histogram is filled in copies.
    N_COPIES = 8
    MOST_COPIED_CELLS = 2048  # in all copies together
    MOST_STEPS = 16  # a whole number of vectors at every width

cdef struct Shifted:
    # Gathered ranks, whose slot is (rank - lowest) >> shift.
    const uint32_t* ranks
    uint32_t lowest
    int shift

# Where slots come from: gathered ranks, or a whole column in which each rank is its own slot.
ctypedef const uint8_t* byte_column
ctypedef const uint16_t* short_column
ctypedef fused slotting:
    Shifted
    byte_column
    short_column


cdef inline size_t slot_number(slotting source, const Sample* samples, Py_ssize_t i) noexcept nogil:
    if slotting is Shifted:
        return (source.ranks[i] - source.lowest) >> source.shift
    else:
        return source[samples[i].row]


cdef inline void add_sample(const Node* node, Py_ssize_t i, double* slot) noexcept nogil:
    cdef Py_ssize_t output, group, n_outputs = node.targets.n_outputs
    cdef Py_ssize_t n_moments = count_moments(node)
    if not classifies(node):
        for group in range(n_moments >> 2):
            add_quad(slot + 4 * group, node.moments + i * n_moments + 4 * group)
    elif n_outputs == 1:
        slot[node.samples[i].cell] += node.samples[i].weight
    else:
        for output in range(n_outputs):
            slot[node.cells[i * n_outputs + output]] += node.samples[i].weight
    if counts_rows(node):
        slot[node.n_cells - 1] += 1


cdef inline Py_ssize_t add_groups(
    const Node* node, slotting source, double* slots, Py_ssize_t size, Py_ssize_t n_copies
) noexcept nogil:
    """Add whole groups of samples with one output, and return how many samples that was.

    With a place of its own in the code for each copy, the CPU learns that copies never collide.
    """
    cdef const Sample* samples = node.samples
    cdef const double* moments = node.moments
    cdef Py_ssize_t start = 0, i, n_cells = node.n_cells, last = node.n - N_COPIES
    cdef double* copies[N_COPIES]
    for i in range(N_COPIES):
        copies[i] = slots + (i & (n_copies - 1)) * size
    if classifies(node):
        while start <= last:
            for i in range(N_COPIES):
                copies[i][
                    slot_number(source, samples, start + i) * n_cells + samples[start + i].cell
                ] += samples[start + i].weight
            start += N_COPIES
    else:
        while start <= last:
            for i in range(N_COPIES):
                add_quad(
                    copies[i] + slot_number(source, samples, start + i) * n_cells,
                    moments + N_MOMENTS * (start + i),
                )
            start += N_COPIES
    if counts_rows(node):
        for i in range(start):
            copies[i & (N_COPIES - 1)][(slot_number(source, samples, i) + 1) * n_cells - 1] += 1
    return start


cdef inline void fill_histogram(
    const Node* node, slotting source, Py_ssize_t n_slots, double* slots
) noexcept nogil:
    cdef Py_ssize_t i, n_done = 0, size = n_slots * node.n_cells, n_copies = 1
    cdef Py_ssize_t room = min(node.n, <Py_ssize_t>MOST_COPIED_CELLS)
    cdef bint in_groups = node.targets.n_outputs == 1 and node.n >= 2 * N_COPIES
    if in_groups:
        n_copies = N_COPIES if N_COPIES * size <= room else 4 if 2 * size <= room else 1
    memset(slots, 0, n_copies * size * sizeof(double))
    if in_groups:
        n_done = add_groups(node, source, slots, size, n_copies)
    if node.n_cells == N_MOMENTS and not classifies(node):
        for i in range(n_done, node.n):
            add_quad(
                slots + slot_number(source, node.samples, i) * N_MOMENTS,
                node.moments + N_MOMENTS * i,
            )
    else:
        for i in range(n_done, node.n):
            add_sample(node, i, slots + slot_number(source, node.samples, i) * node.n_cells)
    while n_copies > 1:
        n_copies >>= 1
        add_cells(slots, slots + n_copies * size, n_copies * size)


cdef inline void add_cells(double* target, const double* source, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        target[i] += source[i]


cdef inline void compare_with_steps(
    const Node* node, Py_ssize_t cell, const uint8_t* column, int32_t first, bint twice,
    int32_t* sums,
) noexcept nogil:
    """Fill one or two vectors of `count_up_to_steps`."""
    cdef const Sample* samples = node.samples
    cdef const int32_t* counts = node.counts
    cdef vint low = whole_lane_numbers() + first, high = low + <int32_t>FLOAT_LANES
    cdef vint low_sum = vint_splat(0), high_sum = low_sum, rank, addend
    cdef Py_ssize_t i
    for i in range(node.channels[cell].start, node.channels[cell].stop):
        rank, addend = vint_splat(column[samples[i].row]), vint_splat(counts[i])
        low_sum += if_at_most(rank, low, addend)
        if twice:
            high_sum += if_at_most(rank, high, addend)
    vint_store(sums + first, low_sum)
    if twice:
        vint_store(sums + first + FLOAT_LANES, high_sum)


cdef inline void count_up_to_steps(
    const Node* node, Py_ssize_t cell, const RankedColumn* column, int32_t* sums
) noexcept nogil:
    """A class's whole weight up to each of a few ranks but the last, summed in registers."""
    cdef int32_t first = 0, n_steps = column.n_ranks - 1
    while FLOAT_LANES < MOST_STEPS and first + FLOAT_LANES < n_steps:
        compare_with_steps(node, cell, <const uint8_t*>column.ranks, first, True, sums)
        first += 2 * FLOAT_LANES
    if first < n_steps:
        compare_with_steps(node, cell, <const uint8_t*>column.ranks, first, False, sums)


cdef inline bint fills_by_steps(const Node* node, const RankedColumn* column) noexcept nogil:
    """That costs a wrong guess at the end of each class's run, which long runs repay."""
    return (
        node.whole_weights and classifies(node) and node.targets.n_outputs == 1
        and not counts_rows(node) and node.n >= 8 * node.n_classes
        and column.n_ranks <= MOST_STEPS + 1
    )


cdef inline void fill_by_steps(
    const Node* node, const RankedColumn* column, double* slots
) noexcept nogil:
    cdef int32_t sums[MOST_STEPS]
    cdef int32_t below
    cdef Py_ssize_t cell, rank, last = column.n_ranks - 1, n_cells = node.n_cells
    for cell in range(n_cells):
        count_up_to_steps(node, cell, column, sums)
        below = 0
        for rank in range(last):
            slots[rank * n_cells + cell] = sums[rank] - below
            below = sums[rank]
        slots[last * n_cells + cell] = node.totals[cell] - below


cdef inline void fill_from_column(
    const Node* node, const RankedColumn* column, double* slots
) noexcept nogil:
    """One slot for each rank of a dense column, of at most 16 bits."""
    if fills_by_steps(node, column):
        fill_by_steps(node, column, slots)
    elif column.width == 1:
        fill_histogram(node, <byte_column>column.ranks, column.n_ranks, slots)
    else:
        fill_histogram(node, <short_column>column.ranks, column.n_ranks, slots)
