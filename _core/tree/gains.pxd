"""Each column's split of a node, with its information gain, as ID3 and C4.5 define them.

Only the samples that have a value count towards a gain, which is in bits per weight of the node.
"""

from libc.math cimport INFINITY, M_LN2, log, log2
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from tree.categorical cimport list_levels, slot_at, sum_levels
from tree.cuts cimport CACHED_CELLS, LINE_CUTS, SCORE_ROW, add_cut, keys_of, score_table
from tree.draft cimport Draft
from tree.gather cimport Span, find_span, gather, gather_nonzero, spread_nonzero
from tree.histogram cimport Shifted, add_cells, add_sample, fill_from_column, fill_histogram
from tree.marking cimport sort_by_rank
from tree.node cimport Node, Sample, counts_rows, slot_weight
from tree.ranks cimport RankedColumn
from tree.scan cimport pack_keys
from tree.search cimport MANY_CELLS, Search, must_stop

cdef enum:
    FEW_RANKS = 64  # so few slots cost less than gathering the ranks first
    MOST_SLOT_CELLS = 1 << 15

cdef enum Standing:
    SPENT  # the column can split neither this node nor any below it
    UNCUT  # it has no admissible cut here
    BARRED  # it has a split, which the rules turn down
    ADMITTED

cdef struct Candidate:
    Standing standing
    uint32_t cut
    double gain
    double split_information

cdef struct Limits:
    double min_cases
    Py_ssize_t n_classes

cdef struct Sweep:
    # A pass over the cuts of a numeric column, from the lowest.
    Node known  # the node without the samples that have no value
    double gap_weight
    double least_side
    double tie
    Py_ssize_t room  # in the table of cuts
    Py_ssize_t n_cuts
    double to_beat
    double best_score
    double best_left_weight
    uint32_t best_cut


cdef inline double information(double part, double whole) noexcept nogil:
    """In nats, times the whole."""
    return -part * log(max(part / whole, 1e-300)) if 0 < part < whole else 0


cdef inline bint is_tabulated(const Draft* draft) noexcept nogil:
    """Whether `xlogx` has every sum of the node's weights."""
    return draft.search.node.whole_weights and draft.search.node.weight < draft.n_tabulated


cdef inline double slot_cost(const Draft* draft, const double* slot, double weight) noexcept nogil:
    cdef const Node* node = &draft.search.node
    cdef double cost = 0
    cdef Py_ssize_t cell
    if is_tabulated(draft):
        for cell in range(node.n_classes):
            cost += draft.xlogx[<Py_ssize_t>slot[cell]]
        return draft.xlogx[<Py_ssize_t>weight] - cost
    for cell in range(node.n_classes):
        cost += information(slot[cell], weight)
    return cost


cdef inline bint has_own_slots(const Node* node, const RankedColumn* column) noexcept nogil:
    return (
        0 < column.width <= 2
        and column.n_ranks <= max(node.n >> 1, <Py_ssize_t>FEW_RANKS)
        and column.n_ranks * node.n_cells <= MOST_SLOT_CELLS
    )


cdef inline Candidate split_by_levels(
    Draft* draft, const RankedColumn* column, double min_cases
) noexcept nogil:
    """A branch for each level. Two must weigh `min_cases`, and none may have too few rows."""
    cdef Search* search = &draft.search
    cdef const Node* node = &search.node
    cdef Py_ssize_t place, n_levels, n_branches = 0, n_heavy = 0
    cdef double weight, known_weight = 0, cost = 0, spread = 0, unit = node.weight * M_LN2
    cdef const double* slot
    cdef bint too_few = False
    cdef uint32_t first_rank = column.has_missing if draft.spreads_missing else 0
    if has_own_slots(node, column):
        fill_from_column(node, column, search.slots)
        n_levels = list_levels(search, column)
    else:
        gather(&search.rows, column, node.samples, node.n, search.keys, search.ranks)
        n_levels = sum_levels(search)
    memset(search.sums, 0, node.n_cells * sizeof(double))
    for place in range(n_levels if n_levels > 1 else 0):
        slot = slot_at(search, place)
        weight = slot_weight(node, slot)
        if draft.spreads_missing:  # ID3 has no use for it.
            spread += information(weight, node.weight)
        if search.levels[place].rank >= first_rank:
            add_cells(search.sums, slot, node.n_classes)
            known_weight += weight
            cost += slot_cost(draft, slot, weight)
            n_branches += 1
            n_heavy += weight > min_cases - draft.slack
            too_few |= counts_rows(node) and slot[node.n_classes] < node.min_leaf_rows
    if n_branches < 2:
        return Candidate(SPENT, 0, 0, 0)
    cost = slot_cost(draft, search.sums, known_weight) - cost
    return Candidate(BARRED if too_few or n_heavy < 2 else ADMITTED, 0, cost / unit, spread / unit)


cdef inline void start_sweep(
    Draft* draft, Sweep* sweep, const Limits* limits, const double* gaps
) noexcept nogil:
    """`gaps` is the slot of the samples that have no value, or NULL."""
    cdef Search* search = &draft.search
    cdef const Node* node = &search.node
    cdef Py_ssize_t cell
    sweep.known = node[0]
    sweep.gap_weight = sweep.n_cuts = 0
    if gaps != NULL:
        sweep.gap_weight = slot_weight(node, gaps)
        sweep.known.totals = search.sums + node.n_cells
        for cell in range(node.n_classes):
            sweep.known.totals[cell] = max(node.totals[cell] - gaps[cell], 0.0)
        sweep.known.weight = max(node.weight - sweep.gap_weight, node.least_weight)
        sweep.known.cost = slot_cost(draft, sweep.known.totals, sweep.known.weight)
    sweep.least_side = 0.1 * sweep.known.weight / limits.n_classes
    if sweep.least_side < limits.min_cases + draft.slack:
        sweep.least_side = limits.min_cases
    elif sweep.least_side > 25:
        sweep.least_side = 25
    sweep.least_side -= draft.slack
    sweep.tie = 1e-6 * node.weight * M_LN2
    sweep.best_score = -INFINITY
    sweep.to_beat = sweep.tie - sweep.known.cost
    sweep.room = min(search.cuts.capacity, max(CACHED_CELLS // node.n_cells, 2 * LINE_CUTS))
    memset(search.sums, 0, node.n_cells * sizeof(double))


cdef inline void judge_in_order(Search* search, Sweep* sweep) noexcept nogil:
    """Empty the table of cuts. A cut replaces a lower one only if it gains 1e-6 bits more."""
    cdef const double* scores = search.cuts.left + SCORE_ROW * search.cuts.stride
    cdef Py_ssize_t at, cell, best = -1
    if search.cuts.n and score_table(&sweep.known, &search.cuts) > sweep.to_beat:
        for at in range(search.cuts.n):
            if scores[at] > sweep.to_beat:
                best, sweep.to_beat = at, scores[at] + sweep.tie
        sweep.best_score = scores[best]
        sweep.best_cut = <uint32_t>keys_of(&search.cuts)[best]
        sweep.best_left_weight = 0
        for cell in range(sweep.known.n_classes):
            sweep.best_left_weight += search.cuts.left[cell * search.cuts.stride + best]
    sweep.n_cuts += search.cuts.n
    search.cuts.n = 0


cdef inline void list_cut(Search* search, Sweep* sweep, double left, uint32_t rank) noexcept nogil:
    """List the cut that has `sums` on its left, if it is admissible."""
    if left > sweep.least_side and sweep.known.weight - left > sweep.least_side:
        if search.cuts.n == sweep.room:
            judge_in_order(search, sweep)
            if search.node.n_cells > MANY_CELLS and must_stop(search, 4 * search.node.n_cells):
                sweep.least_side = INFINITY
        add_cut(&sweep.known, &search.cuts, search.sums, rank)


cdef inline bint sweep_slots(
    Draft* draft, Sweep* sweep, const Limits* limits, Span span
) noexcept nogil:
    """Sweep a slot for each rank of the span, and return whether the values vary.

    If the span has missing values, they are its lowest rank.
    """
    cdef Search* search = &draft.search
    cdef const Node* node = &search.node
    cdef const double* slot
    cdef double weight, left = 0
    cdef uint32_t rank, previous = 0, n_values = 0
    start_sweep(draft, sweep, limits, search.slots if span.has_missing else NULL)
    for rank in range(span.lowest + span.has_missing, span.highest + 1):
        slot = search.slots + (rank - span.lowest) * node.n_cells
        weight = slot_weight(node, slot)
        if weight > 0:
            if n_values:
                list_cut(search, sweep, left, previous)
            add_cells(search.sums, slot, node.n_classes)
            left += weight
            previous = rank
            n_values += 1
    return n_values > 1


cdef inline void list_two_classes(Search* search, Sweep* sweep, Py_ssize_t n) noexcept nogil:
    """As `list_any_classes`, with the sums in registers and no branch on the data."""
    cdef const Sample* samples = search.node.samples
    cdef const uint64_t* keys = search.keys
    cdef double* firsts = search.cuts.left
    cdef double* seconds = firsts + search.cuts.stride
    cdef double* ranks = keys_of(&search.cuts)
    cdef double first = 0, second = 0, left = 0, weight, in_second
    cdef double least = sweep.least_side, known = sweep.known.weight
    cdef Py_ssize_t i, at, start = 0, stop
    while start < n - 1:
        at, stop = 0, min(start + sweep.room, n - 1)
        for i in range(start, stop):
            weight = samples[<uint32_t>keys[i]].weight
            in_second = weight * <int32_t>samples[<uint32_t>keys[i]].cell
            first += weight - in_second
            second += in_second
            left += weight
            firsts[at], seconds[at], ranks[at] = first, second, <int32_t>(keys[i] >> 32)
            at += ((keys[i] ^ keys[i + 1]) >> 32 != 0) & (min(left, known - left) > least)
        search.cuts.n, start = at, stop
        judge_in_order(search, sweep)


cdef inline void list_any_classes(Search* search, Sweep* sweep, Py_ssize_t n) noexcept nogil:
    """List the cuts between n sorted keys, which are rank << 32 | sample."""
    cdef const uint64_t* keys = search.keys
    cdef const Sample* sample
    cdef double left = 0
    cdef Py_ssize_t i
    for i in range(n - 1):
        sample = &search.node.samples[<uint32_t>keys[i]]
        search.sums[sample.cell] += sample.weight
        left += sample.weight
        if (keys[i] ^ keys[i + 1]) >> 32:
            list_cut(search, sweep, left, keys[i] >> 32)


cdef inline void judge_whole_weights(Draft* draft, Sweep* sweep, Py_ssize_t n) noexcept nogil:
    """List nothing, but update a score from a table of x log x: a few steps for any classes."""
    cdef const Node* node = &draft.search.node
    cdef const uint64_t* keys = draft.search.keys
    cdef const double* xlogx = draft.xlogx
    cdef int32_t* lefts = <int32_t*>draft.search.slots
    cdef int32_t* rights = lefts + node.n_classes
    cdef Py_ssize_t i, cell, weight, left = 0, right = <Py_ssize_t>sweep.known.weight, n_cuts = 0
    cdef Py_ssize_t least = <Py_ssize_t>max(min(sweep.least_side, sweep.known.weight), 0.0)
    cdef double classes = 0, score, to_beat = sweep.to_beat
    cdef bint admissible
    for cell in range(node.n_classes):
        lefts[cell], rights[cell] = 0, <int32_t>sweep.known.totals[cell]
        classes += xlogx[rights[cell]]
    for i in range(n - 1):
        cell, weight = node.samples[<uint32_t>keys[i]].cell, node.counts[<uint32_t>keys[i]]
        classes += (xlogx[lefts[cell] + weight] - xlogx[lefts[cell]]) + (
            xlogx[rights[cell] - weight] - xlogx[rights[cell]]
        )
        lefts[cell] += weight
        rights[cell] -= weight
        left, right = left + weight, right - weight
        admissible = ((keys[i] ^ keys[i + 1]) >> 32 != 0) & (min(left, right) > least)
        n_cuts += admissible
        score = classes - xlogx[left] - xlogx[right]
        if (score > to_beat) & admissible:
            to_beat = score + sweep.tie
            sweep.best_score, sweep.best_left_weight, sweep.best_cut = score, left, keys[i] >> 32
    sweep.n_cuts = n_cuts


cdef inline void sweep_sorted(
    Draft* draft, Sweep* sweep, const Limits* limits, Span span
) noexcept nogil:
    """Sweep the gathered ranks by sorting them."""
    cdef Search* search = &draft.search
    cdef const Node* node = &search.node
    cdef const uint32_t* ranks = search.ranks
    cdef uint64_t* keys = search.keys
    cdef uint64_t* gaps = search.spare_keys
    cdef Py_ssize_t i, n = 0
    if span.has_missing:
        for i in range(node.n):
            keys[n] = gaps[i - n] = <uint64_t>ranks[i] << 32 | i
            n += ranks[i] != 0
        memset(search.slots, 0, node.n_cells * sizeof(double))
        for i in range(node.n - n):
            add_sample(node, gaps[i], search.slots)
    else:
        n = node.n
        pack_keys(ranks, n, keys)
    sort_by_rank(draft.marking, keys, search.spare_keys, n, span.lowest, span.highest)
    start_sweep(draft, sweep, limits, search.slots if span.has_missing else NULL)
    if is_tabulated(draft):
        judge_whole_weights(draft, sweep, n)
    elif node.n_classes == 2:
        list_two_classes(search, sweep, n)
    else:
        list_any_classes(search, sweep, n)


cdef inline bint sweep_column(
    Draft* draft, Sweep* sweep, const Limits* limits, const RankedColumn* column
) noexcept nogil:
    """List every admissible cut by the cheaper method. Return whether the values vary."""
    cdef Search* search = &draft.search
    cdef const Node* node = &search.node
    cdef Py_ssize_t i, n_keys, n_slots
    cdef Span span
    if has_own_slots(node, column):
        fill_from_column(node, column, search.slots)
        return sweep_slots(draft, sweep, limits, Span(0, column.n_ranks - 1, column.has_missing))
    if column.width:
        gather(&search.rows, column, node.samples, node.n, search.keys, search.ranks)
    else:
        n_keys = gather_nonzero(&search.rows, column, node.samples, node.n, search.keys)
        if n_keys == 0:
            return False
        spread_nonzero(column, search.keys, n_keys, node.n, search.ranks)
    span = find_span(column, search.ranks, node.n)
    if span.lowest >= span.highest:
        return False
    span.lowest -= span.has_missing
    n_slots = span.highest - span.lowest + 1
    if n_slots > node.n >> 1 or n_slots * node.n_cells > MOST_SLOT_CELLS:
        sweep_sorted(draft, sweep, limits, span)
        return True
    for i in range(node.n if span.has_missing else 0):
        search.ranks[i] = max(search.ranks[i], span.lowest)
    fill_histogram(node, Shifted(search.ranks, span.lowest, 0), n_slots, search.slots)
    return sweep_slots(draft, sweep, limits, span)


cdef inline Candidate split_by_cut(
    Draft* draft, const RankedColumn* column, const Limits* limits
) noexcept nogil:
    """The cut of highest gain, charged the bits that it takes to name one of the cuts."""
    cdef const Node* node = &draft.search.node
    cdef double gain, spread, unit = node.weight * M_LN2
    cdef Sweep sweep
    if not sweep_column(draft, &sweep, limits, column):
        return Candidate(SPENT, 0, 0, 0)
    judge_in_order(&draft.search, &sweep)
    if sweep.best_score == -INFINITY:
        return Candidate(UNCUT, 0, 0, 0)
    gain = (sweep.best_score + sweep.known.cost) / unit - log2(sweep.n_cuts) / node.weight
    spread = (
        information(sweep.best_left_weight, node.weight)
        + information(sweep.known.weight - sweep.best_left_weight, node.weight)
        + information(sweep.gap_weight, node.weight)
    )
    return Candidate(ADMITTED if gain >= 1e-6 else BARRED, sweep.best_cut, gain, spread / unit)
