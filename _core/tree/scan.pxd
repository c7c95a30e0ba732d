"""Three ways to list every cut of a column in a node: by comparing, by histogram, by sorting.

The cut after rank r has the key `first_key + 2 * r`.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from simd cimport (
    DOUBLE_LANES, vdouble, vdouble_if_less, vdouble_lane, vdouble_load, vdouble_splat, vdouble_store
)
from tree.criteria cimport limits_leaves
from tree.cuts cimport PADDING, Cuts, add_cut, keys_of, reserve
from tree.gather cimport Span
from tree.histogram cimport add_sample
from tree.lanes cimport lane_numbers
from tree.node cimport (
    FIRST_MOMENT, GINI, N_MOMENTS, SQUARED_ERROR, WEIGHT, Channel, Node, classifies, tie_width
)

cdef enum:
    MOST_COMPARED = 32  # rows; comparing costs their square
    MANY_CLASSES = 16  # from here, a second pass costs less than listing each record score

cdef struct Running:
    # The weight left of a cut, and the sums of squared class weights on its two sides.
    double left
    double left_squares
    double right_squares


cdef inline void sum_up_to(
    const Channel* channel, const double* ranks, const double* limits, double* sums
) noexcept nogil:
    """For two vectors of limits, sum the channel over the samples with no higher rank."""
    cdef vdouble low = vdouble_load(limits), high = vdouble_load(limits + DOUBLE_LANES)
    cdef vdouble low_sum = vdouble_splat(0), high_sum = low_sum, rank, addend
    cdef Py_ssize_t i
    for i in range(channel.start, channel.stop):
        rank = vdouble_splat(ranks[i])
        addend = vdouble_splat(channel.addends[i * channel.step])
        low_sum += vdouble_if_less(low, rank, vdouble_splat(0), addend)
        high_sum += vdouble_if_less(high, rank, vdouble_splat(0), addend)
    vdouble_store(sums, low_sum)
    vdouble_store(sums + DOUBLE_LANES, high_sum)


cdef inline void sum_moments_up_to(
    const Node* node, const double* ranks, const double* limits, double* sums, Py_ssize_t stride
) noexcept nogil:
    """As `sum_up_to`, for the two channels of one numeric output and one vector of limits."""
    cdef vdouble zero = vdouble_splat(0), weight = zero, first = zero
    cdef vdouble limit = vdouble_load(limits), rank
    cdef const double* moments = node.moments
    cdef Py_ssize_t i
    for i in range(node.n):
        rank = vdouble_splat(ranks[i])
        weight += vdouble_if_less(limit, rank, zero, vdouble_splat(moments[WEIGHT]))
        first += vdouble_if_less(limit, rank, zero, vdouble_splat(moments[FIRST_MOMENT]))
        moments += N_MOMENTS
    vdouble_store(sums + WEIGHT * stride, weight)
    vdouble_store(sums + FIRST_MOMENT * stride, first)


cdef inline void compare_with(
    const Node* node, Cuts* cuts, const double* ranks, const double* limits, Py_ssize_t n_cuts,
    double highest, double first_key,
) noexcept nogil:
    """List the cut after each limit below `highest`, by comparing every sample with it."""
    cdef Py_ssize_t i = 0, k, at = reserve(node, cuts, n_cuts), stride = cuts.stride
    cdef double* keys = keys_of(cuts) + at
    cdef double* left = cuts.left + at
    cdef vdouble limit, top = vdouble_splat(highest), endless = vdouble_splat(INFINITY)
    cdef bint two_moments = node.n_channels == 2 and not classifies(node)
    while i < n_cuts:
        if two_moments:
            sum_moments_up_to(node, ranks, limits + i, left + i, stride)
        elif not i & DOUBLE_LANES:
            for k in range(node.n_channels):
                sum_up_to(
                    &node.channels[k], ranks, limits + i, left + node.channels[k].cell * stride + i
                )
        limit = vdouble_load(limits + i)
        vdouble_store(keys + i, vdouble_if_less(limit, top, first_key + 2.0 * limit, endless))
        i += DOUBLE_LANES


cdef inline void list_by_comparing(
    const Node* node, Cuts* cuts, const double* ranks, Span span, double first_key
) noexcept nogil:
    """No sorting, and no branch on the data. The limits are the samples' ranks or, if they are
    fewer, all ranks in the span.
    """
    cdef double steps[MOST_COMPARED + PADDING]
    cdef const double* limits = ranks
    cdef Py_ssize_t n_cuts = node.n
    if n_cuts > DOUBLE_LANES and span.highest - span.lowest < n_cuts:
        n_cuts = span.highest - span.lowest
        count_up(steps, n_cuts + DOUBLE_LANES, span.lowest, 1)
        limits = steps
    compare_with(node, cuts, ranks, limits, n_cuts, span.highest, first_key)


cdef inline void accumulate(
    const double* slots, Py_ssize_t n_cells, Py_ssize_t n, double* left, Py_ssize_t stride,
    Py_ssize_t cell, Py_ssize_t other,
) noexcept nogil:
    """Running sums of two cells, which may be the same. One alone would wait on its additions."""
    cdef Py_ssize_t i
    cdef double total = 0, other_total = 0
    for i in range(n):
        total += slots[i * n_cells + cell]
        other_total += slots[i * n_cells + other]
        left[cell * stride + i] = total
        left[other * stride + i] = other_total


cdef inline void count_up(double* keys, Py_ssize_t n, double first, double step) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i < n:
        vdouble_store(keys + i, (lane_numbers() + <double>i) * step + first)
        i += DOUBLE_LANES


cdef inline void list_slots(
    const Node* node, Cuts* cuts, const double* slots, Span span, double first_key
) noexcept nogil:
    """One slot a rank. A cut after an empty slot ties with the one before, and so never wins."""
    cdef Py_ssize_t n_cuts = span.highest - span.lowest, at = reserve(node, cuts, n_cuts), k = 0
    while k < node.n_channels:
        accumulate(
            slots, node.n_cells, n_cuts, cuts.left + at, cuts.stride,
            node.channels[k].cell, node.channels[min(k + 1, node.n_channels - 1)].cell,
        )
        k += 2
    count_up(keys_of(cuts) + at, n_cuts, first_key + 2.0 * span.lowest, 2)


cdef inline void pack_keys(const uint32_t* ranks, Py_ssize_t n, uint64_t* keys) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        keys[i] = <uint64_t>ranks[i] << 32 | i


cdef inline bint has_running_score(const Node* node) noexcept nogil:
    return node.targets.criterion == GINI and node.targets.n_outputs == 1 and node.n_classes > 4


cdef inline Running start_running(const Node* node, const double* sums) noexcept nogil:
    cdef Running running = Running(0, 0, 0)
    cdef Py_ssize_t cell
    for cell in range(node.n_classes):
        running.left += sums[cell]
        running.left_squares += sums[cell] * sums[cell]
        running.right_squares += (node.totals[cell] - sums[cell]) * (node.totals[cell] - sums[cell])
    return running


cdef inline double run_past(
    const Node* node, Running* running, uint32_t i, double* sums
) noexcept nogil:
    """Move a sample to the left. Return the Gini score times the two sides' weights."""
    cdef Py_ssize_t cell = node.samples[i].cell
    cdef double weight = node.samples[i].weight
    running.left_squares += weight * (2 * sums[cell] + weight)
    running.right_squares -= weight * (2 * (node.totals[cell] - sums[cell]) - weight)
    running.left += weight
    add_sample(node, i, sums)
    return (
        running.left_squares * (node.weight - running.left) + running.right_squares * running.left
    )


cdef inline double look_ahead(
    const Node* node, Running running, const uint64_t* keys, Py_ssize_t n, double drift,
    double* sums,
) noexcept nogil:
    """A score that one of the cuts surely reaches, less the width of a tie."""
    cdef double assured = 0, scaled, product
    cdef Py_ssize_t i
    for i in range(n - 1):
        scaled = run_past(node, &running, <uint32_t>keys[i], sums) - drift
        product = running.left * (node.weight - running.left)
        if scaled > assured * product and product > 0 and (keys[i] ^ keys[i + 1]) >> 32:
            assured = scaled / product
    return assured - node.tolerance


cdef inline void list_promising(
    const Node* node, Cuts* cuts, const uint64_t* keys, Py_ssize_t n, double first_key, double* sums
) noexcept nogil:
    """As `list_sorted`, without the cuts that a running Gini score shows to have no chance.

    Listing a cut takes time in proportion to the classes, and updating that score does not.
    """
    cdef Running running = start_running(node, sums)
    cdef double drift = tie_width(node.weight) * node.weight * node.weight, assured = 0, scaled
    cdef double* spare = sums + node.n_cells
    cdef Py_ssize_t i
    if node.n_classes > MANY_CLASSES and not (limits_leaves(node) or node.monotonic):
        memcpy(spare, sums, node.n_cells * sizeof(double))
        assured = look_ahead(node, running, keys, n, drift, spare)
    for i in range(n):
        scaled = run_past(node, &running, <uint32_t>keys[i], sums) + drift
        if scaled < max(cuts.best.score, assured) * running.left * (node.weight - running.left):
            continue
        if i + 1 < n and (keys[i] ^ keys[i + 1]) >> 32:
            add_cut(node, cuts, sums, first_key + 2.0 * <int32_t>(keys[i] >> 32))


cdef inline bint may_win(const Node* node, const Cuts* cuts, const double* sums) noexcept nogil:
    """With many outputs, a look at the squared error along them costs less than listing a cut."""
    cdef vdouble left = vdouble_splat(0), right = left, part
    cdef Py_ssize_t cell = N_MOMENTS, lane, stop = node.targets.n_outputs + N_MOMENTS - 1
    cdef double left_squares = 0, right_squares = 0
    cdef double left_weight = sums[WEIGHT], right_weight = node.weight - left_weight
    while cell + DOUBLE_LANES <= stop:
        part = vdouble_load(sums + cell)
        left += part * part
        part = vdouble_load(node.totals + cell) - part
        right += part * part
        cell += DOUBLE_LANES
    for lane in range(DOUBLE_LANES):
        left_squares += vdouble_lane(left, lane)
        right_squares += vdouble_lane(right, lane)
    for lane in range(cell, stop + 1):
        cell = lane if lane < stop else FIRST_MOMENT
        left_squares += sums[cell] * sums[cell]
        right_squares += (node.totals[cell] - sums[cell]) * (node.totals[cell] - sums[cell])
    return left_squares * right_weight + right_squares * left_weight >= (
        (cuts.best.score - 2 * node.tolerance) * left_weight * right_weight
    )


cdef inline void list_sorted(
    const Node* node, Cuts* cuts, const uint64_t* keys, Py_ssize_t n, double first_key, double* sums
) noexcept nogil:
    """List the cuts between sorted samples, given as rank << 32 | sample.

    `sums` holds what lies left of the first, and takes in each sample.
    """
    cdef Py_ssize_t i
    cdef bint screens = node.targets.criterion == SQUARED_ERROR and node.targets.n_outputs > 12
    if has_running_score(node):
        list_promising(node, cuts, keys, n, first_key, sums)
        return
    for i in range(n):
        add_sample(node, <uint32_t>keys[i], sums)
        if i + 1 < n and (keys[i] ^ keys[i + 1]) >> 32 and (
            not screens or may_win(node, cuts, sums)
        ):
            add_cut(node, cuts, sums, first_key + 2.0 * <int32_t>(keys[i] >> 32))
