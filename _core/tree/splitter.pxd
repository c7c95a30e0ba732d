"""The best split of a node, over its candidate columns."""

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t, uint8_t, uint64_t

from random cimport random_bits, random_below
from tree.buckets cimport make_room, settle
from tree.criteria cimport limits_leaves
from tree.cuts cimport Best, no_cut
from tree.dispatch cimport search_column
from tree.gather cimport Span, gather_few
from tree.known_rows cimport search_known_rows
from tree.node cimport Node
from tree.random_batch cimport can_batch, joins_batch, search_batch
from tree.ranks cimport RankedColumn, is_simple
from tree.screen cimport can_screen, is_free, joins_screen, screen_columns, screens_few_ranks
from tree.search cimport Search, count_work, note_variation


cdef inline void forget_constants(Search* search, Py_ssize_t n_kept) noexcept nogil:
    while search.n_constants > n_kept:
        search.n_constants -= 1
        search.constant[search.constants[search.n_constants]] = False


cdef inline Py_ssize_t draw_columns(
    Search* search, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Steps of a Fisher-Yates shuffle. List the places of those that may vary, and count them."""
    cdef int32_t* drawn = search.drawn
    cdef int32_t* places = search.candidates
    cdef const uint8_t* constant = search.constant
    cdef uint64_t state = search.random_state
    cdef Py_ssize_t place, other, n_columns = search.n_columns, n = 0
    cdef bint shuffles = search.shuffle_columns
    cdef int32_t j
    for place in range(start, stop):
        other = place + random_below(&state, n_columns - place) if shuffles else place
        j = drawn[other]
        drawn[other], drawn[place] = drawn[place], j
        places[n] = place
        n += not constant[j]
    search.random_state = state
    return n


cdef inline int search_by_gain(Search* search, Py_ssize_t j, double first_key) except -1 nogil:
    if search.known != NULL and search.columns[j].has_missing:
        return search_known_rows(search, j, first_key)
    return search_column(search, j, first_key)


cdef inline int search_by_ratio(Search* search, Py_ssize_t j, double first_key) except -1 nogil:
    """Find the column's own best cut by gain. It replaces `best` if its gain ratio is higher."""
    cdef Best leader = search.best
    cdef Py_ssize_t n_levels = search.n_best_levels
    cdef double share, information, ratio, margin
    search.best = no_cut()
    search.best_levels, search.rival_levels = search.rival_levels, search.best_levels
    cdef bint varies = search_by_gain(search, j, first_key)
    settle(search)
    if search.best.key < INFINITY:
        share = min(max(search.best.left_share, 1e-15), 1 - 1e-15)
        information = -share * log(share) - (1 - share) * log(1 - share)
        ratio = (search.best.score - search.node.unsplit_score) / information
        margin = search.node.tolerance / information
        if leader.key == INFINITY or ratio > search.best_ratio + margin or (
            ratio >= search.best_ratio - margin and search.best.key < leader.key
        ):
            search.best_ratio = ratio
            return varies
    search.best, search.n_best_levels = leader, n_levels
    search.best_levels, search.rival_levels = search.rival_levels, search.best_levels
    return varies


cdef inline int search_place(Search* search, Py_ssize_t place) except -1 nogil:
    """Search a drawn column. Return whether it varies, and remember it if not."""
    cdef Py_ssize_t j = search.drawn[place]
    make_room(search)
    count_work(search, search.node.n * (search.node.targets.n_outputs + (search.node.n_cells >> 8)))
    cdef double first_key = place << search.key_bits
    cdef bint varies = (
        search_by_ratio(search, j, first_key) if search.node.by_ratio
        else search_by_gain(search, j, first_key)
    )
    note_variation(search, j, varies)
    return varies


cdef inline int search_candidates(Search* search, Py_ssize_t n) except -1 nogil:
    """Search the n listed columns, and return whether any varies.

    Categorical columns go last, when a good score to beat saves most of their work.
    """
    cdef int32_t* screened = search.candidates
    cdef int32_t* ordered = screened + n
    cdef int32_t* categorical = ordered + n
    cdef const RankedColumn* column
    cdef Py_ssize_t i, n_screened = 0, n_ordered = 0, n_categorical = 0
    cdef bint any_varies = False, screens = can_screen(search), has_levels, joins
    if screens and search.all_simple and screens_few_ranks(&search.node):
        n_screened = n
    for i in range(n_screened, n):
        column = &search.columns[search.drawn[screened[i]]]
        has_levels, joins = column.n_levels > 0, screens & joins_screen(&search.node, column)
        screened[n_screened] = ordered[n_ordered] = categorical[n_categorical] = screened[i]
        n_screened += joins
        n_ordered += not (has_levels | joins)
        n_categorical += has_levels
    if n_screened:
        any_varies = screen_columns(search, screened, n_screened)
    for i in range(n_ordered):
        any_varies |= search_place(search, ordered[i])
    settle(search)
    for i in range(n_categorical):
        any_varies |= search_place(search, categorical[i])
    return any_varies


cdef inline int search_in_batch(Search* search, Py_ssize_t n) except -1 nogil:
    """As `search_candidates`, for random cuts. The columns that can go together do so first."""
    cdef int32_t* together = search.candidates
    cdef int32_t* alone = together + n
    cdef Py_ssize_t i, n_together = 0, n_alone = 0
    cdef bint joins
    for i in range(n):
        joins = joins_batch(search, &search.columns[search.drawn[together[i]]])
        together[n_together] = alone[n_alone] = together[i]
        n_together += joins
        n_alone += not joins
    cdef bint any_varies = n_together and search_batch(search, together, n_together)
    for i in range(n_alone):
        any_varies |= search_place(search, alone[i])
    settle(search)
    return any_varies


cdef inline bint part_pair(Search* search, Py_ssize_t place) noexcept nogil:
    """Any cut between two samples removes the whole cost. Return whether the column has one."""
    cdef const Node* node = &search.node
    cdef const RankedColumn* column = &search.columns[search.drawn[place]]
    cdef Span span = gather_few(column, node.samples, 2, search.few_ranks)
    if span.lowest == span.highest:
        return False
    search.best.score = node.unsplit_score + node.cost
    search.best.key = (place << search.key_bits) + 2 * <Py_ssize_t>span.lowest
    return True


cdef inline int search_one_more(Search* search, int32_t place) except -1 nogil:
    cdef const Node* node = &search.node
    cdef const RankedColumn* column = &search.columns[search.drawn[place]]
    if can_batch(search) and joins_batch(search, column):
        return search_batch(search, &place, 1)
    if node.n == 2 and is_free(search) and not limits_leaves(node) and is_simple(column):
        return part_pair(search, place)
    return search_place(search, place)


cdef inline int find_best_split(Search* search) except -1 nogil:
    """Leave the best split in `best`.

    A constant column counts towards `max_features`, but the draw goes on until one varies.
    """
    cdef Py_ssize_t place = 0, n
    cdef bint any_varies = False
    search.best = no_cut()
    if search.random_cuts:
        search.cut_seed = random_bits(&search.random_state)
    # Two samples split in one way only, so the first column that parts them wins.
    if search.node.n > 2:
        place = search.max_features
        n = draw_columns(search, 0, place)
        count_work(search, place)
        any_varies = (
            search_in_batch(search, n) if can_batch(search) else search_candidates(search, n)
        )
    while place < search.n_columns and (
        search.best.key == INFINITY if place < search.max_features else not any_varies
    ):
        count_work(search, 1)
        if draw_columns(search, place, place + 1) and search_one_more(search, place):
            any_varies = True
            settle(search)
        place += 1
    return 0
