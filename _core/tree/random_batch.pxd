"""The random cuts of several dense columns at once.

A small node copies its values into a *panel* with a column in each lane, and finds all extremes
and sums together. A large one takes a column at a time, with a sample in each lane.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from random cimport random_bits
from simd cimport DOUBLE_LANES, vdouble, vdouble_if_less, vdouble_load, vdouble_splat, vdouble_store
from tree.categorical cimport count_levels, keep_lighter_side
from tree.columns cimport Column, read_value
from tree.cuts cimport judge, keys_of, reserve
from tree.gather cimport Rows, Span, find_span, gather, rank_at, user_row
from tree.lanes cimport keep_scalar, lane_numbers, larger, load_ranks, smaller
from tree.node cimport (
    ABSOLUTE_ERROR, FIRST_MOMENT, N_MOMENTS, WEIGHT, Channel, Node, Sample, classifies, counts_rows
)
from tree.random_cuts cimport draw_cut, draw_threshold, stream_of
from tree.ranks cimport RankedColumn
from tree.search cimport PANEL_COLUMNS, PANEL_ROWS, Level, Search, count_work, note_variation

cdef enum:
    N_PARTS = 8  # of a long sum, at every vector width, so that all widths round alike


cdef inline bint can_batch(const Search* search) noexcept nogil:
    """Whether cuts are random, channels hold all the node's sums, and one table judges them."""
    cdef const Node* node = &search.node
    if not search.random_cuts or node.by_ratio or node.monotonic:
        return False
    if node.n > PANEL_ROWS and (counts_rows(node) or node.targets.n_outputs > 1):
        return False
    if classifies(node):
        return node.targets.n_outputs == 1
    return node.targets.criterion != ABSOLUTE_ERROR


cdef inline bint joins_batch(const Search* search, const RankedColumn* column) noexcept nogil:
    cdef bint has_levels = column.n_levels > 0
    if search.known != NULL and column.has_missing:
        return False
    return (column.width > 0) & (
        has_levels & (search.node.n <= PANEL_ROWS) | (not has_levels) & (not column.has_missing)
    )


cdef inline double level_value(uint64_t stream, uint32_t rank) noexcept nogil:
    """A random number that stands for a level. A threshold on those draws a subset of levels."""
    stream += rank + 1
    return <int64_t>(random_bits(&stream) >> 11)


cdef inline void copy_values(
    const Search* search, const RankedColumn* column, const Sample* samples, Py_ssize_t n,
    double* lane,
) noexcept nogil:
    """Many values are read from the user's table, where a row's often share cache lines.

    By way of their ranks, each would miss the cache twice.
    """
    cdef const uint8_t* ranks = <const uint8_t*>column.ranks
    cdef const double* value_of = column.value_of
    cdef Column source = column.values
    cdef Rows rows = search.rows
    cdef Py_ssize_t i
    if column.width == 1:
        for i in range(n):
            lane[i * PANEL_COLUMNS] = value_of[ranks[samples[i].row]]
    else:
        for i in range(n):
            lane[i * PANEL_COLUMNS] = read_value(&source, user_row(&rows, samples[i].row))


cdef inline void fill_lane(const Search* search, Py_ssize_t place, double* lane) noexcept nogil:
    cdef const RankedColumn* column = &search.columns[search.drawn[place]]
    cdef const Sample* samples = search.node.samples
    cdef const char* ranks = <const char*>column.ranks
    cdef Py_ssize_t i, n = search.node.n, width = column.width
    cdef uint64_t stream = stream_of(search, place)
    if not column.n_levels:
        copy_values(search, column, samples, n, lane)
        return
    for i in range(n):
        lane[i * PANEL_COLUMNS] = level_value(stream, rank_at(ranks, width, samples[i].row))


cdef inline void mark_above(
    Search* search, const RankedColumn* column, const Sample* samples, Py_ssize_t n,
    double threshold,
) noexcept nogil:
    """Set `ranks` to 0 for left and 1 for right, for as many samples as the panel holds."""
    cdef Py_ssize_t i
    copy_values(search, column, samples, n, search.panel)
    for i in range(n):
        search.ranks[i] = search.panel[i * PANEL_COLUMNS] > threshold
        keep_scalar(i)


cdef inline void find_extremes(
    const double* lanes, Py_ssize_t n, double* lowest, double* highest
) noexcept nogil:
    cdef vdouble low = vdouble_load(lanes), high = low, values
    cdef Py_ssize_t i
    for i in range(1, n):
        values = vdouble_load(lanes + i * PANEL_COLUMNS)
        low, high = smaller(low, values), larger(high, values)
    vdouble_store(lowest, low)
    vdouble_store(highest, high)


cdef inline void sum_lanes(
    const Node* node, const double* lanes, vdouble limits, double* left, Py_ssize_t stride
) noexcept nogil:
    """Sum each channel over the samples at or below each lane's limit."""
    cdef const Channel* channel
    cdef vdouble total
    cdef Py_ssize_t i, k
    for k in range(node.n_channels):
        channel = &node.channels[k]
        total = vdouble_splat(0)
        for i in range(channel.start, channel.stop):
            total += vdouble_if_less(
                limits, vdouble_load(lanes + i * PANEL_COLUMNS),
                vdouble_splat(0), vdouble_splat(channel.addends[i * channel.step]),
            )
        vdouble_store(left + channel.cell * stride, total)


cdef inline bint list_panel(Search* search, const int32_t* places, Py_ssize_t n) noexcept nogil:
    """List a cut in each of the columns that fit the panel. Return whether any varies."""
    cdef const Node* node = &search.node
    cdef double lowest[PANEL_COLUMNS]
    cdef double highest[PANEL_COLUMNS]
    cdef double limits[PANEL_COLUMNS]
    cdef Py_ssize_t k, vector, at = reserve(node, &search.cuts, n)
    cdef Py_ssize_t n_vectors = (n + DOUBLE_LANES - 1) // DOUBLE_LANES
    cdef double* keys = keys_of(&search.cuts) + at
    cdef bint varies, any_varies = False
    for k in range(n):
        fill_lane(search, places[k], search.panel + k)
    for vector in range(n_vectors):
        k = vector * DOUBLE_LANES
        find_extremes(search.panel + k, node.n, lowest + k, highest + k)
        vdouble_store(limits + k, vdouble_splat(0))
    for k in range(n):
        varies = lowest[k] < highest[k]
        any_varies |= varies
        note_variation(search, search.drawn[places[k]], varies)
        limits[k] = draw_threshold(search, places[k], lowest[k], highest[k])
        keys[k] = <Py_ssize_t>places[k] << search.key_bits
    for vector in range(n_vectors):
        k = vector * DOUBLE_LANES
        sum_lanes(
            node, search.panel + k, vdouble_load(limits + k),
            search.cuts.left + at + k, search.cuts.stride,
        )
        vdouble_store(keys + k, vdouble_if_less(
            vdouble_load(lowest + k), vdouble_load(highest + k),
            vdouble_load(keys + k), vdouble_splat(INFINITY),
        ))
    return any_varies


cdef inline void list_best_levels(Search* search, Py_ssize_t place) noexcept nogil:
    """Turn the winning threshold on a column's `level_value` into its subset."""
    cdef Py_ssize_t n_levels = count_levels(search, &search.columns[search.drawn[place]])
    cdef Py_ssize_t i, size = 0
    cdef Level* levels = search.levels
    cdef uint64_t stream = stream_of(search, place)
    cdef bint inside
    for i in range(n_levels):
        inside = level_value(stream, levels[i].rank) <= search.thresholds[place]
        levels[size], levels[i] = levels[i], levels[size]
        size += inside
    keep_lighter_side(search, n_levels, size)


cdef inline double sum_up_to_cut(
    const uint32_t* ranks, const double* addends, Py_ssize_t n, uint32_t cut
) noexcept nogil:
    """Sum the addends of the ranks up to the cut. It reads, and ignores, a few past the end."""
    cdef vdouble parts[N_PARTS]
    cdef double sums[N_PARTS]
    cdef vdouble limit = vdouble_splat(cut), zero = vdouble_splat(0), addend
    cdef Py_ssize_t start = 0, k, at
    for k in range(N_PARTS // DOUBLE_LANES):
        parts[k] = zero
    while start < n:
        for k in range(N_PARTS // DOUBLE_LANES):
            at = start + k * DOUBLE_LANES
            addend = vdouble_load(addends + at)
            if start + N_PARTS > n:
                addend = vdouble_if_less(lane_numbers(), vdouble_splat(n - at), addend, zero)
            parts[k] += vdouble_if_less(limit, load_ranks(ranks + at), zero, addend)
        start += N_PARTS
    for k in range(N_PARTS // DOUBLE_LANES):
        vdouble_store(sums + k * DOUBLE_LANES, parts[k])
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))


cdef inline void pack_addends(const Node* node, double* packed) noexcept nogil:
    """The samples' weights side by side, and in regression their first moments after them."""
    cdef Py_ssize_t i, n = node.n
    if classifies(node):
        for i in range(n):
            packed[i] = node.samples[i].weight
    else:
        for i in range(n):
            packed[i] = node.moments[N_MOMENTS * i + WEIGHT]
            packed[n + i] = node.moments[N_MOMENTS * i + FIRST_MOMENT]


cdef inline bint list_large(Search* search, Py_ssize_t place, const double* packed) noexcept nogil:
    """List the cut of one column. Return whether it varies."""
    cdef const Node* node = &search.node
    cdef const RankedColumn* column = &search.columns[search.drawn[place]]
    cdef const Channel* channel
    gather(&search.rows, column, node.samples, node.n, NULL, search.ranks)
    cdef Span span = find_span(column, search.ranks, node.n)
    note_variation(search, search.drawn[place], span.lowest < span.highest)
    if span.lowest == span.highest:
        return False
    cdef uint32_t cut = draw_cut(search, column, span, place)
    cdef Py_ssize_t k, at = reserve(node, &search.cuts, 1)
    keys_of(&search.cuts)[at] = place << search.key_bits
    for k in range(node.n_channels):
        channel = &node.channels[k]
        search.cuts.left[channel.cell * search.cuts.stride + at] = sum_up_to_cut(
            search.ranks + channel.start,
            packed + (channel.start if classifies(node) else k * node.n),
            channel.stop - channel.start,
            cut,
        )
    return True


cdef inline int search_batch(Search* search, const int32_t* places, Py_ssize_t n) except -1 nogil:
    """Search the columns at these places, and return whether any varies."""
    cdef bint any_varies = False
    cdef Py_ssize_t i = 0, place
    cdef double leader = search.best.key
    if search.node.n > PANEL_ROWS:
        pack_addends(&search.node, <double*>search.keys)
        for i in range(n):
            count_work(search, search.node.n)
            any_varies |= list_large(search, places[i], <double*>search.keys)
        return any_varies
    while i < n:
        any_varies |= list_panel(search, places + i, min(n - i, <Py_ssize_t>PANEL_COLUMNS))
        i += PANEL_COLUMNS
    count_work(search, n * search.node.n)
    if any_varies and search.level_cuts.capacity:
        judge(&search.node, &search.cuts)
        if search.best.key != leader:
            place = <Py_ssize_t>search.best.key >> search.key_bits
            if search.columns[search.drawn[place]].n_levels:
                list_best_levels(search, place)
    return any_varies
