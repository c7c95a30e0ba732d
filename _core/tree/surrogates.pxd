"""Surrogate splits: the splits of other columns that best mimic a node's own (Breiman et al.).

They route the rows that the node's column is missing in. The search runs aside, on the rows that
the split does route, with its two sides as their classes.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from tree.buckets cimport settle
from tree.categorical cimport FEW_LEVELS, count_levels, slot_at
from tree.cuts cimport Best
from tree.dispatch cimport search_column
from tree.gather cimport gather
from tree.known_rows cimport copy_known, put_away, study_aside
from tree.node cimport Sample
from tree.output cimport Output, write_levels
from tree.partition cimport find_neighbours
from tree.ranks cimport RankedColumn, is_simple
from tree.scan cimport MOST_COMPARED
from tree.screen cimport can_screen, screen_columns
from tree.search cimport Search, count_work
from tree.store cimport LEVEL_SIDES, THRESHOLD, TreeNode, column_of, make_rule, surrogate_side

cdef enum:
    MOST_SURROGATES = 5
    LEAST_ROWS = 2  # on each side of a surrogate's threshold
    # A sample's mark has its side in the lowest bit, and these flags.
    UNDECIDED = 2
    BY_SURROGATE = 4

cdef struct Rival:
    Py_ssize_t column
    double agreement  # in weight
    uint32_t cut
    bint crossed  # low values go right

cdef struct Surrogates:
    Search routed  # on the rows that the split routes
    Search paired  # on those of them that have a value in the column at hand
    Rival rivals[MOST_SURROGATES + 1]
    Py_ssize_t n_rivals
    bint majority_right


cdef inline bint any_undecided(const uint32_t* marks, Py_ssize_t n) noexcept nogil:
    cdef uint32_t flags = 0
    cdef Py_ssize_t i
    for i in range(n):
        flags |= marks[i]
    return flags & UNDECIDED


cdef inline void study_routed(
    Search* routed, const Sample* samples, const uint32_t* marks, Py_ssize_t n
) noexcept nogil:
    cdef Sample* left = routed.rows.samples
    cdef Sample* right = <Sample*>routed.keys
    cdef Py_ssize_t i, n_left = 0, n_right = 0
    for i in range(n):
        left[n_left] = Sample(samples[i].row, 0, samples[i].weight)
        right[n_right] = Sample(samples[i].row, 1, samples[i].weight)
        n_left += marks[i] == 0
        n_right += marks[i] == 1
    memcpy(left + n_left, right, n_right * sizeof(Sample))
    study_aside(routed, n_left + n_right)


cdef inline Search* search_for(Surrogates* state, const RankedColumn* column) noexcept nogil:
    """The search whose node is the routed rows that have a value in the column."""
    cdef Py_ssize_t n
    if column.n_levels or not column.has_missing:  # a missing level is simply passed over
        return &state.routed
    n = copy_known(&state.routed, column, state.paired.rows.samples)
    if n == state.routed.node.n:
        return &state.routed
    study_aside(&state.paired, n)
    return &state.paired


cdef inline Py_ssize_t count_known_levels(
    Search* search, const RankedColumn* column
) noexcept nogil:
    cdef Py_ssize_t place, n_known = 0
    for place in range(count_levels(search, column)):
        search.levels[n_known] = search.levels[place]
        n_known += search.levels[place].rank >= column.has_missing
    return n_known


cdef inline double agree_by_levels(
    Search* search, const RankedColumn* column, Py_ssize_t n_levels
) noexcept nogil:
    """Each level goes where most of it went.

    A rare level agrees by chance, so under the guard it counts only if its majority would
    survive the loss of an average row.
    """
    cdef double agreement = 0, margin = -1
    cdef const double* slot
    cdef Py_ssize_t place
    if search.guard_levels and column.n_levels > FEW_LEVELS:
        margin = search.node.weight / search.node.n + search.node.tolerance
    for place in range(n_levels):
        slot = slot_at(search, place)
        agreement += max(slot[0], slot[1]) * (fabs(slot[0] - slot[1]) > margin)
    return agreement


cdef inline int search_cuts(Search* search, Py_ssize_t j) except -1 nogil:
    cdef int32_t place = 0
    # The screen compares four columns at once, so one alone gains only in a large node.
    if search.node.n > MOST_COMPARED and can_screen(search) and is_simple(&search.columns[j]):
        search.drawn[place], search.n_constants = j, 0
        screen_columns(search, &place, 1)
    else:
        search_column(search, j, 0)
    return settle(search)


cdef inline int try_rival(Surrogates* state, Py_ssize_t j) except -1 nogil:
    """Rank the column among the best so far, if it beats sending all rows with the majority."""
    cdef const RankedColumn* column = &state.routed.columns[j]
    cdef double tolerance = state.routed.node.tolerance
    cdef double least = tolerance + (
        state.rivals[MOST_SURROGATES - 1].agreement if state.n_rivals == MOST_SURROGATES
        else state.routed.node.totals[state.majority_right]
    )
    cdef Search* search = search_for(state, column)
    cdef Rival rival = Rival(j, 0, 0, False)
    cdef Py_ssize_t place = state.n_rivals, n_levels
    if not search.node.pure and search.node.weight > least:
        if column.n_levels:
            n_levels = count_known_levels(search, column)
            rival.agreement = agree_by_levels(search, column, n_levels) if n_levels > 1 else 0
        elif search.node.n >= 2 * LEAST_ROWS:
            search.best = Best(least + tolerance, INFINITY, 0)
            search_cuts(search, j)
            if search.best.key < INFINITY:
                rival.agreement, rival.cut = search.best.score, <int64_t>search.best.key >> 1
                rival.crossed = 2 * search.best.left_share * search.node.weight < (
                    search.node.totals[0] - search.node.totals[1]
                )
    if search == &state.paired:
        put_away(search)
    if rival.agreement > least:
        while place and rival.agreement > state.rivals[place - 1].agreement + tolerance:
            state.rivals[place] = state.rivals[place - 1]
            place -= 1
        state.rivals[place] = rival
        state.n_rivals = min(state.n_rivals + 1, <Py_ssize_t>MOST_SURROGATES)
    return 0


cdef inline int describe_levels(
    Surrogates* state, Py_ssize_t j, Output* tree, TreeNode* surrogate
) except -1 nogil:
    cdef const RankedColumn* column = &state.routed.columns[j]
    cdef Search* search = &state.routed
    cdef Py_ssize_t place, n_levels = count_known_levels(search, column)
    cdef double excess
    for place in range(n_levels):
        excess = slot_at(search, place)[1] - slot_at(search, place)[0]
        search.keys[place] = (search.levels[place].rank - column.has_missing) << 1 | (
            state.majority_right if fabs(excess) <= search.node.tolerance else excess > 0
        )
    surrogate.rule, surrogate.first_child = make_rule(j, LEVEL_SIDES, False), 0
    return write_levels(tree, surrogate, search, n_levels)


cdef inline uint32_t last_routed(
    const uint32_t* marks, const uint32_t* ranks, Py_ssize_t n, uint32_t cut
) noexcept nogil:
    """The highest rank up to `cut` among the routed rows. The threshold lies just above it."""
    cdef uint32_t last = 0
    cdef Py_ssize_t i
    for i in range(n):
        last = max(last, ranks[i] * ((marks[i] < UNDECIDED) & (ranks[i] <= cut)))
    return last


cdef inline int add_surrogate(
    Surrogates* state, const Rival* rival, Search* search, const Sample* samples, Py_ssize_t n,
    Output* tree,
) except -1 nogil:
    """Write the surrogate, and let it decide what it can of the undecided samples."""
    cdef const RankedColumn* column = &search.columns[rival.column]
    cdef TreeNode* surrogate = &tree.surrogates[tree.n_surrogates]
    cdef uint32_t* marks = search.ranks
    cdef uint32_t* ranks = state.routed.ranks
    cdef bint all_routed = state.routed.node.n == n
    cdef uint32_t cut = 0
    cdef Py_ssize_t i
    cdef int side
    if column.n_levels:
        describe_levels(state, rival.column, tree, surrogate)
    if not (column.n_levels and all_routed):
        gather(&search.rows, column, samples, n, search.keys, ranks)
    if not column.n_levels:
        surrogate.rule = make_rule(rival.column, THRESHOLD, False)
        surrogate.first_child = rival.crossed
        cut = rival.cut if all_routed else last_routed(marks, ranks, n, rival.cut)
        surrogate.test.rows = find_neighbours(ranks, samples, n, cut)
    for i in range(0 if all_routed else n):
        if marks[i] == UNDECIDED and ranks[i] >= column.has_missing:
            if column.n_levels:
                side = surrogate_side(surrogate, tree.levels, ranks[i] - column.has_missing)
            else:
                side = (ranks[i] > cut) ^ surrogate.first_child
            marks[i] = UNDECIDED if side < 0 else BY_SURROGATE | side
    return 0


cdef inline int route_by_surrogates(
    Surrogates* state, Search* search, const Sample* samples, Py_ssize_t n, Output* tree,
    Py_ssize_t at,
) except -1 nogil:
    """Find node `at`'s surrogates. The search's `ranks` hold marks, and end up as 0 or 1."""
    cdef uint32_t* marks = search.ranks
    cdef Search* routed = &state.routed
    cdef Py_ssize_t i, j
    study_routed(routed, samples, marks, n)
    state.majority_right = routed.node.totals[1] > routed.node.totals[0] + routed.node.tolerance
    state.n_rivals = 0
    for j in range(search.n_columns):
        if j != column_of(&tree.nodes[at]):
            try_rival(state, j)
            count_work(search, n)
    for i in range(state.n_rivals):
        add_surrogate(state, &state.rivals[i], search, samples, n, tree)
        tree.agreements[tree.n_surrogates] = state.rivals[i].agreement / routed.node.weight
        tree.surrogate_owners[tree.n_surrogates] = at
        tree.n_surrogates += 1
    put_away(routed)
    tree.nodes[at].rule = tree.nodes[at].rule & ~1U | state.majority_right
    for i in range(n):
        marks[i] = state.majority_right if marks[i] == UNDECIDED else marks[i] & 1
    return 0
