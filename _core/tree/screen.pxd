"""The common case at speed: whole weights, one output, and Gini or squared error.

Cuts are tallied in 32-bit integers and estimated in float32, with a bound on the error. Only
those that could still be best are listed and scored in float64, so the tree stays the same.
"""

from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from bits cimport lowest_bit
from simd cimport FLOAT_LANES, vfloat_load
from sorting cimport bit_length
from tree.buckets cimport count_in_bucket, sort_hopeful
from tree.cuts cimport add_cut
from tree.gather cimport Span, find_span, gather
from tree.histogram cimport MOST_STEPS, Shifted
from tree.hopes cimport estimate
from tree.lanes cimport add_quad, keep_scalar
from tree.node cimport (
    AGREEMENT, FIRST_MOMENT, GINI, N_MOMENTS, OWN_SCORE, SQUARED_ERROR, WEIGHT, Node, classifies,
    counts_rows,
)
from tree.ranks cimport RankedColumn, is_simple
from tree.scan cimport list_sorted
from tree.search cimport (
    MOST_BUCKETS, MOST_PENDING, MOST_SCREENED_CLASSES, SCREEN_ROOM, TALLY_ROOM, Screen, Search,
    Tally, count_work, note_variation,
)
from tree.tallies cimport (
    MOST_SET_ROWS, SET, lay_out_tally, round_node, tally_class_buckets, tally_set,
    tally_steps, tally_target_buckets,
)
from tree.whole cimport lanes_reaching

cdef enum:
    MOST_FEW_RANK_ROWS = 256  # in a set
    MOST_PACKED_WEIGHT = 1 << 12  # in a set; more would leave its targets too few bits

cdef struct Passed:
    double sums[N_MOMENTS]
    Py_ssize_t n_buckets


cdef inline bint is_free(const Search* search) noexcept nogil:
    """Whether the best cut is simply the one of highest gain."""
    return not (search.random_cuts | search.node.by_ratio | search.node.monotonic)


cdef inline bint can_screen(const Search* search) noexcept nogil:
    cdef const Node* node = &search.node
    if not (node.whole_weights and is_free(search)):
        return False
    if node.targets.n_outputs > 1 or counts_rows(node):
        return False
    if node.targets.criterion in (GINI, AGREEMENT):
        return node.n_classes <= MOST_SCREENED_CLASSES
    return node.targets.criterion == SQUARED_ERROR and node.totals[OWN_SCORE] > 1e-200 and (
        node.weight < MOST_PACKED_WEIGHT or node.n > MOST_SET_ROWS
    )


cdef inline bint screens_few_ranks(const Node* node) noexcept nogil:
    """With many samples a rank, exact sums of targets cost no more than rounded ones."""
    return classifies(node) | (node.n <= MOST_SET_ROWS)


cdef inline bint joins_screen(const Node* node, const RankedColumn* column) noexcept nogil:
    return is_simple(column) & (screens_few_ranks(node) | (column.n_ranks > node.n >> 2))


cdef inline float bar(const Screen* screen) noexcept nogil:
    """The hope that a cut needs."""
    return max(screen.assured - screen.score_error, <float>0)


cdef inline double first_key_of(const Search* search, Py_ssize_t place) noexcept nogil:
    return place << search.key_bits


cdef inline int32_t read_classes(Search* search, const Tally* tally, Py_ssize_t at) noexcept nogil:
    """Copy a cut's class weights into `sums`, and return their total."""
    cdef Py_ssize_t cell
    cdef int32_t weight = 0
    for cell in range(search.node.n_classes):
        search.sums[cell] = tally.sums[cell * tally.stride + at]
        weight += tally.sums[cell * tally.stride + at]
        keep_scalar(weight)
    return weight


cdef inline void read_targets(
    Search* search, const Tally* tally, Py_ssize_t n_buckets, Passed* passed
) noexcept nogil:
    """Put the exact sums of the first buckets into `sums`, going on from those passed."""
    while passed.n_buckets < n_buckets:
        add_quad(passed.sums, tally.slots + N_MOMENTS * passed.n_buckets)
        passed.n_buckets += 1
    memcpy(search.sums, passed.sums, sizeof(passed.sums))


cdef inline double moment_in_set(const Node* node, const Tally* tally, int32_t at) noexcept nogil:
    cdef const int32_t* ranks = tally.ranks + at % SET
    cdef int32_t limit = tally.limits[at]
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(node.n):
        total += node.moments[N_MOMENTS * i + FIRST_MOMENT] * <int32_t>(ranks[SET * i] <= limit)
        keep_scalar(i)
    return total


cdef inline Py_ssize_t find_hopeful(const Tally* tally, float least, int32_t* found) noexcept nogil:
    cdef Py_ssize_t start = 0, at, n_found = 0
    cdef uint64_t flags
    while start < tally.n:
        flags, at = 0, start
        while at < min(start + 64, tally.n):
            flags |= lanes_reaching(vfloat_load(tally.hopes + at), least) << (at - start)
            at += FLOAT_LANES
        while flags:
            found[n_found] = start + lowest_bit(flags)
            n_found += 1
            flags &= flags - 1
        start = at
    return n_found


cdef inline void list_hopeful_cuts(Search* search, const Tally* tally) noexcept nogil:
    """Cuts of one column that leave the same weight on the left are one cut."""
    cdef const Node* node = &search.node
    cdef int32_t hopeful[MOST_BUCKETS]
    cdef int32_t[SET] last_weights = [0, 0, 0, 0]
    cdef int32_t at, lane, weight, rank
    cdef Py_ssize_t i, n_hopeful = find_hopeful(tally, bar(&search.screen), hopeful)
    cdef Passed passed
    memset(&passed, 0, sizeof(Passed))
    for i in range(n_hopeful):
        at = hopeful[i]
        lane = at % SET if tally.ranks != NULL else 0
        if classifies(node):
            weight = read_classes(search, tally, at)
        else:
            weight = tally.sums[at] & search.screen.weight_mask
        if weight == last_weights[lane]:
            continue
        last_weights[lane] = weight
        if not classifies(node) and tally.ranks != NULL:
            search.sums[WEIGHT], search.sums[FIRST_MOMENT] = weight, moment_in_set(node, tally, at)
        elif not classifies(node):
            read_targets(search, tally, at + 1, &passed)
        rank = tally.limits[at] if tally.ranks != NULL else tally.lowest + at
        add_cut(
            node, &search.cuts, search.sums, first_key_of(search, tally.places[lane]) + 2.0 * rank
        )


cdef inline void list_hopeful_buckets(Search* search, const Tally* tally) noexcept nogil:
    """List the cuts in them and after them."""
    cdef const Node* node = &search.node
    cdef const RankedColumn* column = &search.columns[search.drawn[tally.places[0]]]
    cdef uint8_t hopeful[MOST_BUCKETS]
    cdef const uint64_t* keys = search.keys
    cdef Shifted source = Shifted(search.ranks, tally.lowest, tally.shift)
    cdef Py_ssize_t bucket, size, n_keys
    cdef double first_key = first_key_of(search, tally.places[0])
    cdef Passed passed
    cdef float least = bar(&search.screen)
    cdef const float* hopes = tally.hopes
    memset(&passed, 0, sizeof(Passed))
    for bucket in range(tally.n):
        hopeful[bucket] = hopes[bucket] >= least
    gather(&search.rows, column, node.samples, node.n, NULL, search.ranks)
    n_keys = sort_hopeful(search, source, hopeful)
    while n_keys:
        size = count_in_bucket(keys, n_keys, source, &bucket)
        if classifies(node):
            read_classes(search, tally, bucket - 1)
        else:
            read_targets(search, tally, bucket, &passed)
        list_sorted(node, &search.cuts, keys, size, first_key, search.sums)
        if bucket + 1 < tally.n:
            add_cut(node, &search.cuts, search.sums, first_key + 2.0 * (keys[size - 1] >> 32))
        keys += size
        n_keys -= size


cdef inline int list_hopeful(Search* search) except -1 nogil:
    """Put up what is left of the kept tallies' cuts."""
    cdef Screen* screen = &search.screen
    cdef Py_ssize_t i
    for i in range(screen.n_kept):
        if screen.kept[i].highest_hope < bar(screen):
            continue
        if screen.kept[i].has_buckets:
            list_hopeful_buckets(search, &screen.kept[i])
            count_work(search, search.node.n)
        else:
            list_hopeful_cuts(search, &screen.kept[i])
    screen.n_kept = screen.used = 0
    return 0


cdef inline int choose_shift(const Search* search, Py_ssize_t reach) noexcept nogil:
    """Buckets of a few samples for each row of the tally, or of one rank if that costs little."""
    cdef Py_ssize_t n = search.node.n, n_rows = search.screen.n_rows
    cdef Py_ssize_t most = min(TALLY_ROOM // (n_rows + 1) - 48, <Py_ssize_t>MOST_BUCKETS)
    if reach < most and reach * n_rows <= 4 * n:
        return 0
    most = min(max(3 * n // (2 * n_rows), <Py_ssize_t>2 << bit_length(n) // 2), most)
    cdef int shift = max(bit_length(reach) - bit_length(most), 0)
    return shift + (reach >> shift >= most)


cdef inline int32_t* tally_column(
    Search* search, Tally* tally, int32_t* space, bint* any_varies
) noexcept nogil:
    cdef const Node* node = &search.node
    cdef Py_ssize_t j = search.drawn[tally.places[0]], n_buckets
    cdef const RankedColumn* column = &search.columns[j]
    cdef Span span
    cdef bint varies
    tally.ranks = NULL
    if column.n_ranks <= MOST_STEPS + 1 and classifies(node):
        space = lay_out_tally(&search.screen, tally, column.n_ranks - 1, space)
        varies = tally_steps(node, column, tally)
    else:
        gather(&search.rows, column, node.samples, node.n, NULL, search.ranks)
        span = find_span(column, search.ranks, node.n)
        varies = span.lowest < span.highest
        tally.lowest, tally.shift = span.lowest, choose_shift(search, span.highest - span.lowest)
        tally.has_buckets = tally.shift > 0
        n_buckets = ((span.highest - span.lowest) >> tally.shift) + 1
        if varies and classifies(node):
            space = tally_class_buckets(search, tally, n_buckets, space)
        elif varies:
            space = tally_target_buckets(search, tally, n_buckets, space)
    note_variation(search, j, varies)
    any_varies[0] |= varies
    tally.n *= varies
    return space


cdef inline Py_ssize_t bring_sets_forward(
    const Search* search, int32_t* places, Py_ssize_t n
) noexcept nogil:
    """Move the places of the columns that go in sets to the front, and return their number."""
    cdef Py_ssize_t i, n_in_sets = 0
    if search.node.n <= MOST_SET_ROWS:
        return n
    if search.node.n <= MOST_FEW_RANK_ROWS and classifies(&search.node):
        for i in range(n):
            places[i], places[n_in_sets] = places[n_in_sets], places[i]
            n_in_sets += search.columns[search.drawn[places[n_in_sets]]].n_ranks <= MOST_STEPS + 1
    return n_in_sets - (n_in_sets % SET == 1)


cdef inline int screen_columns(Search* search, int32_t* places, Py_ssize_t n) except -1 nogil:
    """Put up the best cuts of the columns at these places. Return whether any varies."""
    cdef const Node* node = &search.node
    cdef Screen* screen = &search.screen
    cdef Py_ssize_t i = 0, n_columns, n_in_sets = bring_sets_forward(search, places, n)
    cdef bint any_varies = False, hopeful
    cdef Tally* tally
    cdef int32_t* end
    round_node(search)
    screen.n_kept = screen.used = 0
    while i < n:
        if screen.n_kept == MOST_PENDING or screen.used > SCREEN_ROOM - TALLY_ROOM:
            list_hopeful(search)
        tally = &screen.kept[screen.n_kept]
        tally.places, tally.has_buckets = places + i, False
        if i < n_in_sets:
            n_columns = min(n_in_sets - i, <Py_ssize_t>SET)
            end = tally_set(search, tally, n_columns, screen.space + screen.used, &any_varies)
        else:
            n_columns = 1
            end = tally_column(search, tally, screen.space + screen.used, &any_varies)
        estimate(screen, node, tally)
        hopeful = tally.highest_hope >= bar(screen)
        screen.n_kept += hopeful
        screen.used += (end - screen.space - screen.used) * hopeful
        count_work(search, n_columns * node.n)
        i += n_columns
    list_hopeful(search)
    return any_varies
