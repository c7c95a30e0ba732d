"""Three ways to fill a tally: a set of four columns, a column of few ranks, a histogram.

A classifier's tally has a row for each class, and is exact. A regressor's holds its targets
rounded to fixed point: in a set they share one row with their weights, and in a histogram the
weights, moments and magnitudes have a row each.
"""

from libc.math cimport ceil, fabs, sqrt
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from simd cimport FLOAT_LANES
from sorting cimport bit_length
from tree.gather cimport rank_bytes, rank_mask
from tree.histogram cimport Shifted, count_up_to_steps, fill_histogram
from tree.lanes cimport keep_scalar
from tree.node cimport (
    FIRST_MOMENT, GINI, MAGNITUDE, N_MOMENTS, OWN_SCORE, WEIGHT, Node, Sample, classifies, tie_width
)
from tree.ranks cimport RankedColumn
from tree.search cimport MOST_BUCKETS, Screen, Search, Tally, note_variation
from tree.whole cimport (
    four, four_lane, four_max, four_min, four_of, four_splat, four_store, if_at_most, last_lane,
    repeat_four, round_four, running_sums, vint, vint_load, vint_splat, vint_store,
    whole_lane_numbers,
)

cdef enum:
    SET = 4
    MOST_SET_ROWS = 80  # comparing costs their square, unless ranks are few
    HISTOGRAM_COPIES = 4  # runs of one rank would wait on a single sum

cdef extern from *:
    # Each row and a few more steps round by 2**-24 of the highest possible score. This is 2**-22.
    const double STEP_ERROR "2.4e-7"


cdef inline void round_targets(
    Screen* screen, const Node* node, int32_t* addends
) noexcept nogil:
    """Scale the moments so that their magnitudes add up to 2**30 at most."""
    cdef double scale = (1 << 30) / sqrt(node.weight * node.totals[OWN_SCORE])
    cdef const double* moments = node.moments
    cdef int32_t mask = (1 << bit_length(<int32_t>node.weight)) - 1
    cdef Py_ssize_t i
    # The moments would add up to zero, but for the rounding of the mean.
    screen.scale, screen.moment_error = scale, fabs(node.totals[FIRST_MOMENT]) * scale
    if node.n > MOST_SET_ROWS:
        screen.n_rows, screen.weight_mask = MAGNITUDE + 1, -1
        screen.moment_error += 2 * MOST_BUCKETS
        return
    for i in range(node.n):
        addends[i] = <int32_t>(moments[FIRST_MOMENT] * scale) & ~mask | <int32_t>moments[WEIGHT]
        moments += N_MOMENTS
        keep_scalar(i)
    screen.addends, screen.n_rows, screen.weight_mask = addends, 1, mask
    screen.moment_error += (node.n + 2) * (mask + 2)


cdef inline void round_two_classes(Screen* screen, const Node* node) noexcept nogil:
    cdef double share = node.totals[0] / node.weight, most_gain = share * node.totals[1]
    screen.shares[0], screen.shares[1] = share, node.totals[1] / node.weight
    screen.moment_error = 2 * STEP_ERROR * most_gain
    screen.score_error = 16 * STEP_ERROR * most_gain + node.tolerance


cdef inline void round_node(Search* search) noexcept nogil:
    """Describe the node in whole numbers and float32."""
    cdef Screen* screen = &search.screen
    cdef const Node* node = &search.node
    cdef Py_ssize_t cell
    screen.weight = node.weight
    screen.least_weight = max(ceil(node.min_leaf_weight - tie_width(node.weight)), 1.0)
    screen.of_two_classes = node.targets.criterion == GINI and node.n_classes == 2
    screen.assured = 0
    if not classifies(node):
        round_targets(screen, node, <int32_t*>search.keys)  # no bucket is sorted in a small node
        screen.score_error = (screen.n_rows + 16) * STEP_ERROR * (1LL << 60) / node.weight
        return
    screen.addends, screen.n_rows = node.counts, node.n_classes
    if screen.of_two_classes:
        round_two_classes(screen, node)
        return
    screen.assured = max(search.best.score, 0.0)
    screen.score_error = (screen.n_rows + 16) * STEP_ERROR * node.weight
    for cell in range(node.n_classes):
        screen.totals[cell] = node.totals[cell]
        keep_scalar(cell)


cdef inline int32_t* lay_out_tally(
    Screen* screen, Tally* tally, Py_ssize_t n_cuts, int32_t* space
) noexcept nogil:
    """Each row has room for whole pairs of vectors, and a vector before it. Return the end."""
    tally.n = n_cuts
    tally.stride = ((n_cuts + 2 * FLOAT_LANES - 1) & -2 * FLOAT_LANES) + FLOAT_LANES
    tally.hopes = <float*>space
    tally.sums = space + tally.stride + FLOAT_LANES
    return space + (screen.n_rows + 1) * tally.stride


cdef inline void gather_set(
    const Search* search, const int32_t* places, Py_ssize_t n_columns, int32_t* ranks,
    four* lowest, four* highest,
) noexcept nogil:
    """Gather up to four columns side by side. A lane without a column is constant."""
    cdef const char* starts[SET]
    cdef size_t widths[SET]
    cdef int32_t masks[SET]
    cdef const RankedColumn* column
    cdef const Sample* samples = search.node.samples
    cdef Py_ssize_t i, lane
    cdef size_t row
    for lane in range(SET):
        column = &search.columns[search.drawn[places[min(lane, n_columns - 1)]]]
        starts[lane], widths[lane] = <const char*>column.ranks, column.width
        masks[lane] = rank_mask(column.width) & -<int32_t>(lane < n_columns)
    cdef four mask = four_of(masks[0], masks[1], masks[2], masks[3]), rank
    cdef four low = four_splat(0x7FFFFFFF), high = four_splat(0)
    for i in range(search.node.n):
        row = samples[i].row
        rank = mask & four_of(
            rank_bytes(starts[0], widths[0], row), rank_bytes(starts[1], widths[1], row),
            rank_bytes(starts[2], widths[2], row), rank_bytes(starts[3], widths[3], row),
        )
        four_store(ranks + SET * i, rank)
        low, high = four_min(low, rank), four_max(high, rank)
    lowest[0], highest[0] = low, high


cdef inline void compare_in_set(
    const Screen* screen, const Node* node, const Tally* tally
) noexcept nogil:
    """Compare every sample with every cut. Nothing is sorted, and no branch depends on a rank."""
    cdef const int32_t* ranks = tally.ranks
    cdef const int32_t* addends = screen.addends
    cdef int32_t* sums
    cdef vint low, high, low_sum, high_sum, rank, addend
    cdef Py_ssize_t row, i, at, start, stop
    for row in range(screen.n_rows):
        start, stop = node.channels[row].start, node.channels[row].stop
        sums, at = tally.sums + row * tally.stride, 0
        while at < tally.n:
            low, high = vint_load(tally.limits + at), vint_load(tally.limits + at + FLOAT_LANES)
            low_sum = high_sum = vint_splat(0)
            for i in range(start, stop):
                rank, addend = repeat_four(ranks + SET * i), vint_splat(addends[i])
                low_sum += if_at_most(rank, low, addend)
                high_sum += if_at_most(rank, high, addend)
            vint_store(sums + at, low_sum)
            vint_store(sums + at + FLOAT_LANES, high_sum)
            at += 2 * FLOAT_LANES


cdef inline int32_t* tally_set(
    Search* search, Tally* tally, Py_ssize_t n_columns, int32_t* space, bint* any_varies
) noexcept nogil:
    """Cut after each sample's rank or, if they are fewer, after all ranks in the spans."""
    cdef Py_ssize_t lane, k, n_cuts = search.node.n, reach = 0
    cdef int32_t* limits = space
    cdef four lowest, highest
    gather_set(search, tally.places, n_columns, space, &lowest, &highest)
    tally.ranks = space
    cdef four reaches = highest - lowest
    for lane in range(SET):
        reach = max(reach, four_lane(reaches, lane))
    for lane in range(n_columns):
        note_variation(search, search.drawn[tally.places[lane]], four_lane(reaches, lane) > 0)
    any_varies[0] |= reach > 0
    if reach < n_cuts:
        limits += SET * n_cuts
        n_cuts = reach
        for k in range(n_cuts):
            four_store(limits + SET * k, lowest + <int32_t>k)
    for k in range(2 * FLOAT_LANES // SET):
        four_store(limits + SET * (n_cuts + k), highest)
    tally.limits = limits
    space += (limits + SET * n_cuts - space + 3 * FLOAT_LANES - 1) & -FLOAT_LANES
    space = lay_out_tally(&search.screen, tally, SET * n_cuts, space)
    compare_in_set(&search.screen, &search.node, tally)
    return space


cdef inline bint tally_steps(
    const Node* node, const RankedColumn* column, Tally* tally
) noexcept nogil:
    """Cut a column of few ranks after each of them. Return whether it varies."""
    cdef Py_ssize_t cell, first = (<const uint8_t*>column.ranks)[node.samples[0].row]
    cdef int32_t below = 0, up_to = 0
    tally.lowest = tally.shift = 0
    for cell in range(node.n_classes):
        count_up_to_steps(node, cell, column, tally.sums + cell * tally.stride)
        below += tally.sums[cell * tally.stride + first - 1] if first else 0
        up_to += tally.sums[cell * tally.stride + first] if first < tally.n else 0
    return below > 0 or 0 < up_to < node.weight


cdef inline void accumulate_rows(
    const Tally* tally, Py_ssize_t n_rows, Py_ssize_t n_copies
) noexcept nogil:
    """Turn what each bucket holds, in all copies of the rows, into what lies left of its end."""
    cdef int32_t* sums = tally.sums
    cdef Py_ssize_t _row, copy, at, n = tally.n, stride = tally.stride
    cdef vint total, carried
    for _row in range(n_rows):
        carried, at = vint_splat(0), 0
        while at < n:
            total = vint_load(sums + at)
            for copy in range(1, n_copies):
                total += vint_load(sums + copy * n_rows * stride + at)
            total = running_sums(total)
            vint_store(sums + at, total + carried)
            carried += last_lane(total)
            at += FLOAT_LANES
        sums += stride


cdef inline int32_t* tally_class_buckets(
    Search* search, Tally* tally, Py_ssize_t n_buckets, int32_t* space
) noexcept nogil:
    """Add up the gathered ranks by bucket."""
    cdef Screen* screen = &search.screen
    space = lay_out_tally(screen, tally, n_buckets, space)
    cdef const uint32_t* ranks = search.ranks
    cdef int32_t* slots = <int32_t*>search.keys
    cdef int32_t* sums = tally.sums
    cdef const int32_t* addends = screen.addends
    cdef int32_t stride = tally.stride, size = screen.n_rows * stride, lowest = tally.lowest
    cdef Py_ssize_t i, cell, at, stop, n = search.node.n
    cdef int32_t n_copies = HISTOGRAM_COPIES if 4 * size <= min(n, 4096) else 1
    cdef vint offsets = (whole_lane_numbers() & (n_copies - 1)) * size
    cdef int shift = tally.shift
    memset(sums - FLOAT_LANES, 0, n_copies * size * sizeof(int32_t))
    for cell in range(screen.n_rows):  # Each run overwrites what the last wrote past its end.
        at, stop = search.node.channels[cell].start, search.node.channels[cell].stop
        while at < stop:
            vint_store(slots + at, ((vint_load(ranks + at) - lowest) >> shift) + offsets)
            at += FLOAT_LANES
        offsets += stride
    for i in range(n):
        sums[slots[i]] += addends[i]
    accumulate_rows(tally, screen.n_rows, n_copies)
    return space


cdef inline int32_t* tally_target_buckets(
    Search* search, Tally* tally, Py_ssize_t n_buckets, int32_t* space
) noexcept nogil:
    """Add up the gathered ranks by bucket exactly, and round those sums."""
    cdef double* slots = <double*>space
    cdef double[N_MOMENTS] scales = [1, search.screen.scale, search.screen.scale, 0]
    cdef int32_t rounded[N_MOMENTS * MOST_BUCKETS]
    cdef Py_ssize_t i, cell, n_padded = (n_buckets + FLOAT_LANES - 1) & -FLOAT_LANES
    fill_histogram(&search.node, Shifted(search.ranks, tally.lowest, tally.shift), n_padded, slots)
    tally.slots = slots
    space = lay_out_tally(
        &search.screen, tally, n_buckets, <int32_t*>(slots + N_MOMENTS * n_padded)
    )
    cdef int32_t* sums = tally.sums
    cdef Py_ssize_t stride = tally.stride
    for i in range(n_padded):
        four_store(rounded + N_MOMENTS * i, round_four(slots + N_MOMENTS * i, scales))
    for i in range(n_padded):
        for cell in range(MAGNITUDE + 1):
            sums[cell * stride + i] = rounded[N_MOMENTS * i + cell]
    for cell in range(MAGNITUDE + 1):
        sums[cell * stride - 1] = 0
    accumulate_rows(tally, MAGNITUDE + 1, 1)
    return space
