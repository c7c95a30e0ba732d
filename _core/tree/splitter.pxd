"""The best split of a node, over its candidate columns."""

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t

from random cimport random_bits, random_below
from tree.buckets cimport make_room, settle
from tree.cuts cimport Best, no_cut
from tree.dispatch cimport search_column
from tree.known_rows cimport search_known_rows
from tree.random_batch cimport can_batch, joins_batch, search_batch
from tree.search cimport Search, count_work, note_variation


cdef inline void forget_constants(Search* search, Py_ssize_t n_kept) noexcept nogil:
    while search.n_constants > n_kept:
        search.n_constants -= 1
        search.constant[search.constants[search.n_constants]] = False


cdef inline Py_ssize_t draw_column(Search* search, Py_ssize_t place) noexcept nogil:
    """One step of a Fisher-Yates shuffle."""
    cdef int32_t* drawn = search.drawn
    cdef Py_ssize_t other
    if search.shuffle_columns:
        other = place + random_below(&search.random_state, search.n_columns - place)
        drawn[place], drawn[other] = drawn[other], drawn[place]
    return drawn[place]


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
    count_work(search, search.node.n * search.node.targets.n_outputs)
    cdef double first_key = place << search.key_bits
    cdef bint varies = (
        search_by_ratio(search, j, first_key) if search.node.by_ratio
        else search_by_gain(search, j, first_key)
    )
    note_variation(search, j, varies)
    return varies


cdef inline int search_candidates(Search* search) except -1 nogil:
    """Search `max_features` columns, and return whether any varies.

    Categorical columns go last, when a good score to beat saves most of their work.
    """
    cdef int32_t* ordered = search.candidates
    cdef int32_t* categorical = ordered + search.max_features
    cdef Py_ssize_t place, j, i, n_ordered = 0, n_categorical = 0
    cdef bint any_varies = False, may_vary, has_levels
    for place in range(search.max_features):
        j = draw_column(search, place)
        may_vary = not search.constant[j]
        has_levels = search.level_cuts.capacity and search.columns[j].n_levels > 0
        ordered[n_ordered] = categorical[n_categorical] = place
        n_ordered += may_vary & (not has_levels)
        n_categorical += may_vary & has_levels
    count_work(search, search.max_features)
    for i in range(n_ordered):
        any_varies |= search_place(search, ordered[i])
    settle(search)
    for i in range(n_categorical):
        any_varies |= search_place(search, categorical[i])
    return any_varies


cdef inline int search_in_batch(Search* search) except -1 nogil:
    """As `search_candidates`, for random cuts. The columns that can go together do so first."""
    cdef int32_t* together = search.candidates
    cdef int32_t* alone = together + search.max_features
    cdef Py_ssize_t place, j, i, n_together = 0, n_alone = 0
    cdef bint may_vary, joins
    for place in range(search.max_features):
        j = draw_column(search, place)
        may_vary = not search.constant[j]
        joins = joins_batch(search, &search.columns[j])
        together[n_together] = alone[n_alone] = place
        n_together += may_vary & joins
        n_alone += may_vary & (not joins)
    count_work(search, search.max_features)
    cdef bint any_varies = n_together and search_batch(search, together, n_together)
    for i in range(n_alone):
        any_varies |= search_place(search, alone[i])
    settle(search)
    return any_varies


cdef inline int search_one_more(Search* search, int32_t place) except -1 nogil:
    if can_batch(search) and joins_batch(search, &search.columns[search.drawn[place]]):
        return search_batch(search, &place, 1)
    return search_place(search, place)


cdef inline int find_best_split(Search* search) except -1 nogil:
    """Leave the best split in `best`.

    A constant column counts towards `max_features`, but the draw goes on until one varies.
    """
    cdef Py_ssize_t place = 0
    cdef bint any_varies = False
    search.best = no_cut()
    if search.random_cuts:
        search.cut_seed = random_bits(&search.random_state)
    # Two samples split in one way only, so the first column that parts them wins.
    if search.node.n > 2:
        any_varies = search_in_batch(search) if can_batch(search) else search_candidates(search)
        place = search.max_features
    while place < search.n_columns and (
        search.best.key == INFINITY if place < search.max_features else not any_varies
    ):
        count_work(search, 1)
        if not search.constant[draw_column(search, place)] and search_one_more(search, place):
            any_varies = True
            settle(search)
        place += 1
    return 0
