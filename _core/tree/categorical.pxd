"""Split search in an unordered column: which of its levels go together. Missing is a level."""

from libc.math cimport INFINITY, M_LN2, fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from random cimport random_below
from sorting cimport bit_length, sort_keys
from tree.absolute cimport find_level_medians, list_absolute, score_absolute_subsets
from tree.criteria cimport GIVEN_SCORE, limits_leaves
from tree.cuts cimport Best, Cuts, add_cut, judge, keys_of, no_cut, offer, reserve
from tree.gather cimport gather
from tree.histogram cimport Shifted, fill_from_column, fill_histogram
from tree.node cimport (
    ABSOLUTE_ERROR, GINI, SQUARED_ERROR, Node, classifies, counts_rows, slot_weight, tie_width
)
from tree.ranks cimport RankedColumn
from tree.scan cimport count_up
from tree.search cimport MANY_CELLS, Level, Search, can_win, must_stop

cdef enum:
    FEW_LEVELS = 8  # up to here, and missing besides, every subset can be tried
    TEXTBOOK_LEVELS = 16  # the same without the guard, for the criteria that are sums
    TABLE_LEVELS = 8  # whose subsets fill the table of cuts
    POWER_STEPS = 6
    PLACE_BITS = 25


cdef inline const double* slot_at(const Search* search, Py_ssize_t place) noexcept nogil:
    return search.slots + search.levels[place].slot * search.node.n_cells


cdef inline Py_ssize_t list_levels(Search* search, const RankedColumn* column) noexcept nogil:
    """List the levels that occur, given a filled slot for each rank. Return their number."""
    cdef const Node* node = &search.node
    cdef Level* levels = search.levels
    cdef Py_ssize_t i, n_levels = 0
    for i in range(column.n_ranks):
        levels[n_levels] = Level(i, i, i)
        n_levels += slot_weight(node, search.slots + i * node.n_cells) > 0
    return n_levels


cdef inline Py_ssize_t sum_levels(Search* search) noexcept nogil:
    """List the levels in the gathered ranks, and fill a slot for each. Return their number.

    Afterwards `ranks` holds the `number` of each sample's level.
    """
    cdef const Node* node = &search.node
    cdef uint32_t* ranks = search.ranks
    cdef Level* levels = search.levels
    cdef int32_t* slot_of = search.slot_of
    cdef Py_ssize_t i, n_levels = 0
    cdef int32_t slot
    for i in range(node.n):
        slot = slot_of[ranks[i]]
        levels[n_levels] = Level(ranks[i], n_levels, n_levels)
        slot_of[ranks[i]] = n_levels if slot < 0 else slot
        ranks[i] = n_levels if slot < 0 else slot
        n_levels += slot < 0
    for i in range(n_levels):
        slot_of[levels[i].rank] = -1
    if n_levels > 1:
        fill_histogram(node, Shifted(ranks, 0, 0), n_levels, search.slots)
    return n_levels


cdef inline Py_ssize_t count_levels(Search* search, const RankedColumn* column) noexcept nogil:
    """List the levels that occur in the node, each with a slot of its sums."""
    cdef const Node* node = &search.node
    # Absolute error goes on to need each sample's level.
    if column.n_ranks <= max(node.n, <Py_ssize_t>FEW_LEVELS) and column.width <= 2 and (
        node.targets.criterion != ABSOLUTE_ERROR
    ):
        fill_from_column(node, column, search.slots)
        return list_levels(search, column)
    gather(&search.rows, column, node.samples, node.n, search.keys, search.ranks)
    return sum_levels(search)


cdef inline void renumber_samples(Search* search, Py_ssize_t n_levels) noexcept nogil:
    """Replace each sample's number in `ranks` with its level's place in the current order."""
    cdef Py_ssize_t i
    for i in range(n_levels):
        search.slot_of[search.levels[i].number] = i
    for i in range(search.node.n):
        search.ranks[i] = search.slot_of[search.ranks[i]]
    for i in range(n_levels):
        search.slot_of[search.levels[i].number] = -1
        search.levels[i].number = i


cdef inline Py_ssize_t first_response(const Node* node) noexcept nogil:
    """The channels from here to `last_response` say what the target is like."""
    return 0 if classifies(node) else 1


cdef inline Py_ssize_t last_response(const Node* node) noexcept nogil:
    return node.n_channels - 1 - counts_rows(node)


cdef inline bint has_one_axis(const Node* node) noexcept nogil:
    """Then the best subset is a cut of the levels in order of mean (Breiman et al., 1984)."""
    return last_response(node) == 1 and node.targets.n_outputs == 1


cdef inline bint stops_after(Search* search, Py_ssize_t n_levels) noexcept nogil:
    """With many classes, a pass over levels is long enough to look for Ctrl-C."""
    cdef Py_ssize_t n_cells = search.node.n_cells
    return n_cells > MANY_CELLS and must_stop(search, n_levels * n_cells >> 2)


cdef inline void project_on_main_axis(Search* search, Py_ssize_t n_levels) noexcept nogil:
    """Score each level by the first principal component of the levels' mean responses."""
    cdef const Node* node = &search.node
    cdef double* axis = search.axis
    cdef double* next_axis = axis + node.n_cells
    cdef double* scores = search.level_scores
    cdef Py_ssize_t first = first_response(node), stop = last_response(node) + 1
    cdef Py_ssize_t _step, place, k
    cdef const double* slot
    cdef double score, center, size
    for k in range(first, stop):
        axis[k] = 1 / (k + 1.5)  # no two alike, so that no contrast is missed
    for _step in range(POWER_STEPS):
        center = size = 0
        for k in range(first, stop):
            center += axis[k] * node.totals[node.channels[k].cell] / node.weight
            next_axis[k] = 0
        for place in range(n_levels):
            slot = slot_at(search, place)
            score = 0
            for k in range(first, stop):
                score += axis[k] * slot[node.channels[k].cell]
            scores[place] = score = score / slot_weight(node, slot) - center
            for k in range(first, stop):
                next_axis[k] += score * slot[node.channels[k].cell]
        for k in range(first, stop):
            size = max(size, fabs(next_axis[k]))
        if size == 0 or stops_after(search, n_levels):
            return
        for k in range(first, stop):
            axis[k] = next_axis[k] / size


cdef inline void order_by_response(Search* search, Py_ssize_t n_levels) noexcept nogil:
    cdef const Node* node = &search.node
    cdef double* scores = search.level_scores
    cdef double lowest = INFINITY, highest = -INFINITY, scale
    cdef Py_ssize_t place
    cdef uint64_t step
    if node.targets.criterion == ABSOLUTE_ERROR:
        renumber_samples(search, n_levels)
        find_level_medians(search, n_levels, scores)
    elif has_one_axis(node):
        for place in range(n_levels):
            scores[place] = slot_at(search, place)[1] / slot_weight(node, slot_at(search, place))
    else:
        project_on_main_axis(search, n_levels)
    for place in range(n_levels):
        lowest = min(lowest, scores[place])
        highest = max(highest, scores[place])
    scale = (1ULL << (63 - PLACE_BITS)) / max(highest - lowest, 1e-290)
    for place in range(n_levels):
        step = <int64_t>((scores[place] - lowest) * scale + 0.5)
        search.keys[place] = step << PLACE_BITS | place
    sort_keys(search.keys, search.spare_keys, n_levels)
    memcpy(search.spare_levels, search.levels, n_levels * sizeof(Level))
    for place in range(n_levels):
        search.levels[place] = search.spare_levels[search.keys[place] & ((1 << PLACE_BITS) - 1)]


cdef inline void shuffle_levels(Search* search, Py_ssize_t n_levels) noexcept nogil:
    cdef Py_ssize_t place, other
    cdef Level* levels = search.levels
    for place in range(1, n_levels):
        other = random_below(&search.random_state, place + 1)
        levels[place], levels[other] = levels[other], levels[place]


cdef inline Best cut_order(Search* search, Py_ssize_t n_levels) noexcept nogil:
    """The best cut of the levels' current order. Its key is twice the last place on the left."""
    cdef const Node* node = &search.node
    cdef Cuts* cuts = &search.level_cuts
    cdef Py_ssize_t start = 0, n, place, k, cell, at
    cdef double total
    cuts.best[0] = no_cut()
    if node.targets.criterion == ABSOLUTE_ERROR:
        renumber_samples(search, n_levels)
        list_absolute(search, cuts, 0)
        start = n_levels
    while start < n_levels - 1:
        n = min(n_levels - 1 - start, cuts.capacity)
        at = reserve(node, cuts, n) - start
        for k in range(node.n_channels):
            cell = node.channels[k].cell
            total = search.sums[cell] if start else 0
            for place in range(start, start + n):
                total += slot_at(search, place)[cell]
                cuts.left[cell * cuts.stride + at + place] = total
            search.sums[cell] = total
        for place in range(start, start + n):
            keys_of(cuts)[at + place] = 2 * place
        start += n
        if stops_after(search, n):
            break
    judge(node, cuts)
    return cuts.best[0]


cdef inline void list_subsets(Search* search, Py_ssize_t first, Py_ssize_t n_free) noexcept nogil:
    """List the subsets, as bit masks, that add any of the first `n_free` levels to `first`."""
    cdef const Node* node = &search.node
    cdef Cuts* cuts = &search.level_cuts
    cdef Py_ssize_t k, cell, place, subset
    cdef double* row
    cdef double addend
    for k in range(node.n_channels):
        cell = node.channels[k].cell
        row = cuts.left + cell * cuts.stride
        row[0] = 0
        for place in range(n_free, bit_length(first)):
            row[0] += slot_at(search, place)[cell] * (first >> place & 1)
        for place in range(n_free):
            addend = slot_at(search, place)[cell]
            for subset in range(1 << place):
                row[(1 << place) + subset] = row[subset] + addend
    cuts.n = 1 << n_free
    count_up(keys_of(cuts), cuts.n, first, 1)
    if first == 0:
        keys_of(cuts)[0] = INFINITY


cdef inline Best try_all_subsets(Search* search, Py_ssize_t n_levels) noexcept nogil:
    """Find the best subset, and move it to the front. The key is then as in `cut_order`."""
    cdef Cuts* cuts = &search.level_cuts
    cdef Py_ssize_t group, place, size = 0, n_free = min(n_levels - 1, <Py_ssize_t>TABLE_LEVELS)
    cdef Level* levels = search.levels
    cuts.best[0] = no_cut()
    for group in range(1 << (n_levels - 1 - n_free)):  # the last level stays on the right
        list_subsets(search, group << n_free, n_free)
        if search.node.targets.criterion == ABSOLUTE_ERROR:
            renumber_samples(search, n_levels)
            score_absolute_subsets(search, n_levels, cuts.left + GIVEN_SCORE * cuts.stride)
        judge(&search.node, cuts)
        search.work += cuts.capacity
    if cuts.best.key == INFINITY:
        return no_cut()
    for place in range(n_levels):
        if <Py_ssize_t>cuts.best.key >> place & 1:
            levels[size], levels[place] = levels[place], levels[size]
            size += 1
    return Best(cuts.best.score, 2 * (size - 1), cuts.best.left_share)


cdef inline Best best_subset(
    Search* search, const RankedColumn* column, Py_ssize_t n_levels
) noexcept nogil:
    cdef const Node* node = &search.node
    cdef bint absolute = node.targets.criterion == ABSOLUTE_ERROR
    cdef Py_ssize_t most_tried = FEW_LEVELS if search.guard_levels or absolute else TEXTBOOK_LEVELS
    if n_levels == 2:
        return cut_order(search, n_levels)
    if n_levels <= most_tried + column.has_missing and (
        limits_leaves(node) or absolute or not has_one_axis(node)
    ):
        return try_all_subsets(search, n_levels)
    order_by_response(search, n_levels)
    return cut_order(search, n_levels)


cdef inline double score_apart(const Search* search, Py_ssize_t n_levels) noexcept nogil:
    """No subset scores above this: each level in a child of its own, or else no cost at all."""
    cdef const Node* node = &search.node
    cdef Py_ssize_t place, k
    cdef const double* slot
    cdef double score = 0, squares
    if n_levels == node.n or node.targets.criterion not in (GINI, SQUARED_ERROR):
        return node.unsplit_score + node.cost
    for place in range(n_levels):
        slot = slot_at(search, place)
        squares = 0
        for k in range(first_response(node), last_response(node) + 1):
            squares += slot[node.channels[k].cell] * slot[node.channels[k].cell]
        score += squares / slot_weight(node, slot)
    return score


cdef inline double chance_gain(const Node* node, Py_ssize_t n_levels) noexcept nogil:
    """What the best subset of meaningless levels can gain: (L - 1) / (n - 1) of the cost.

    Two children part K classes along one axis of K - 1. The cost along an axis is capped, and
    chance picks the best axis as it does the top eigenvalue of a Wishart matrix.
    """
    cdef double gain = node.cost * (n_levels - 1), cap = M_LN2 * node.weight, root
    cdef Py_ssize_t cell
    if classifies(node) and node.targets.n_outputs == 1 and node.n_classes > 2:
        if node.targets.criterion == GINI:
            cap = 0
            for cell in range(node.n_classes):
                cap = max(cap, node.totals[cell])
        root = sqrt(n_levels - 1) + sqrt(node.n_classes - 2)
        gain = min(gain, cap * root * root)
    return gain / (node.n - 1)


cdef inline Best guarded_subset(
    Search* search, const RankedColumn* column, Py_ssize_t n_levels, double bound
) noexcept nogil:
    """Charge the best subset the gain that chance gives. If none is left, cut a random order.

    Finding the best subset takes a sort, which is skipped when neither answer could win.
    """
    cdef const Node* node = &search.node
    cdef double charge = chance_gain(node, n_levels)
    cdef double nothing = node.unsplit_score + node.tolerance
    cdef Best fallback, best
    bound -= charge
    shuffle_levels(search, n_levels)
    fallback = cut_order(search, n_levels)
    if bound <= nothing or not can_win(search, max(fallback.score, bound)):
        return fallback
    memcpy(search.drawn_levels, search.levels, n_levels * sizeof(Level))
    best = best_subset(search, column, n_levels)
    if best.score - charge > nothing:
        return Best(best.score - charge, best.key, best.left_share)
    memcpy(search.levels, search.drawn_levels, n_levels * sizeof(Level))
    return fallback


cdef inline Best random_subset(Search* search, Py_ssize_t n_levels) noexcept nogil:
    """Draw one subset, and move it to the front."""
    cdef const Node* node = &search.node
    cdef Py_ssize_t size = 1 + random_below(&search.random_state, n_levels - 1), place, k, cell
    shuffle_levels(search, n_levels)
    search.level_cuts.best[0] = no_cut()
    if node.targets.criterion == ABSOLUTE_ERROR:
        renumber_samples(search, n_levels)
        for place in range(node.n):
            search.ranks[place] = size - (search.ranks[place] < size)
        list_absolute(search, &search.level_cuts, 0)
    else:
        memset(search.sums, 0, node.n_cells * sizeof(double))
        for place in range(size):
            for k in range(node.n_channels):
                cell = node.channels[k].cell
                search.sums[cell] += slot_at(search, place)[cell]
        add_cut(node, &search.level_cuts, search.sums, 2 * (size - 1))
    judge(node, &search.level_cuts)
    return search.level_cuts.best[0]


cdef inline void keep_lighter_side(
    Search* search, Py_ssize_t n_levels, Py_ssize_t size
) noexcept nogil:
    """Of the first `size` levels and the rest, remember the lighter; on a tie, the later."""
    cdef const Node* node = &search.node
    cdef Py_ssize_t place, first = 0, stop = size
    cdef uint32_t lowest_inside = 0xFFFFFFFFU, lowest_outside = 0xFFFFFFFFU
    cdef double excess = -node.weight / 2
    for place in range(size):
        excess += slot_weight(node, slot_at(search, place))
        lowest_inside = min(lowest_inside, search.levels[place].rank)
    if fabs(excess) <= tie_width(node.weight):
        for place in range(size, n_levels):
            lowest_outside = min(lowest_outside, search.levels[place].rank)
        excess = <double>lowest_outside - <double>lowest_inside
    if excess > 0:
        first, stop = size, n_levels
    for place in range(first, stop):
        search.best_levels[place - first] = search.levels[place].rank
    search.n_best_levels = stop - first


cdef inline bint search_levels(
    Search* search, const RankedColumn* column, Py_ssize_t n_levels, double key
) noexcept nogil:
    """Offer the best subset of the listed levels. Return whether there are several."""
    cdef Best best
    if n_levels == 1:
        return False
    cdef double bound = score_apart(search, n_levels)
    if not can_win(search, bound):
        return True
    if search.random_cuts:
        best = random_subset(search, n_levels)
    elif search.guard_levels and column.n_levels > FEW_LEVELS:
        best = guarded_subset(search, column, n_levels, bound)
    else:
        best = best_subset(search, column, n_levels)
    if best.key < INFINITY:
        offer(&search.node, &search.best, best.score, key)
        if search.best.key == key:
            search.best.left_share = best.left_share
            keep_lighter_side(search, n_levels, <Py_ssize_t>best.key // 2 + 1)
    return True
