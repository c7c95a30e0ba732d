"""The buffers of a split search. They are allocated once a thread, never per node or tree."""

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from aligned cimport CACHE_LINE, on_cache_line, take_aligned
from memory cimport address, take
from sorting cimport KEY_PADDING, bit_length
from tree.cuts cimport EXTRA_ROWS, PADDING, Best, lay_out_cuts
from tree.gather cimport RANK_PADDING
from tree.histogram cimport MOST_COPIED_CELLS
from tree.node cimport ABSOLUTE_ERROR, Channel, Node, Sample, classifies, count_moments
from tree.ranks cimport is_simple
from tree.search cimport (
    MOST_BUCKETS, MOST_PENDING, PANEL_COLUMNS, PANEL_ROWS, SCREEN_ROOM, Ladder, Level, Search
)


cdef inline void* take_scratch(list owned, Py_ssize_t size) except NULL:
    """As `take_aligned`, but not zeroed, which for a small table would outlast the search."""
    import numpy
    owned.append(numpy.empty(size + CACHE_LINE, "u1"))
    return on_cache_line(address(owned[len(owned) - 1]))


cdef inline int32_t* take_unset(list owned, Py_ssize_t n) except NULL:
    return <int32_t*>memset(take(owned, 4 * n), 0xFF, 4 * n)


cdef inline Py_ssize_t allocate_node(
    Node* node, list owned, Py_ssize_t n_rows, Py_ssize_t n_classes
) except -1:
    """Return the most cells that a slot can have."""
    cdef Py_ssize_t n_outputs = node.targets.n_outputs
    cdef Py_ssize_t n_cells = (n_classes if classifies(node) else count_moments(node)) + 1
    node.channels = <Channel*>take(owned, n_cells * sizeof(Channel))
    node.totals = <double*>take(owned, 8 * n_cells)
    if classifies(node):
        node.class_of = <int32_t*>take(owned, 4 * n_cells)
        node.counts = <int32_t*>take(owned, 4 * n_rows)
        node.cell_of = take_unset(owned, n_classes)
        node.cells = <uint32_t*>take(owned, 4 * n_rows * n_outputs if n_outputs > 1 else 0)
    else:
        node.centers = <double*>take(owned, 8 * n_outputs)
        node.moments = <double*>take_aligned(owned, 8 * n_rows * count_moments(node))
    return n_cells


cdef inline int allocate_levels(
    Search* search, list owned, Py_ssize_t n_levels, Py_ssize_t n_cells
) except -1:
    cdef Py_ssize_t capacity = search.cuts.capacity
    search.level_cuts = lay_out_cuts(
        <double*>take(owned, 8 * (n_cells + EXTRA_ROWS) * (capacity + PADDING)),
        capacity,
        <Best*>take(owned, sizeof(Best)),
    )
    search.levels = <Level*>take(owned, (n_levels + 1) * sizeof(Level))
    search.spare_levels = <Level*>take(owned, n_levels * sizeof(Level))
    search.drawn_levels = <Level*>take(owned, n_levels * sizeof(Level))
    search.slot_of = take_unset(owned, n_levels)
    search.level_scores = <double*>take(owned, 16 * n_levels)
    search.axis = <double*>take(owned, 16 * n_cells)
    search.rival_levels = <uint32_t*>take(owned, 4 * n_levels)
    search.best_levels = <uint32_t*>take(owned, 4 * n_levels)
    return 0


cdef inline int allocate_ladders(Search* search, list owned, Py_ssize_t n_rows) except -1:
    cdef Py_ssize_t output, n_outputs = search.node.targets.n_outputs, n = n_rows + 2
    search.ladders = <Ladder*>take(owned, n_outputs * sizeof(Ladder))
    for output in range(n_outputs):
        search.ladders[output] = Ladder(
            <double*>take(owned, 8 * n),
            <double*>take(owned, 8 * n),
            <uint32_t*>take(owned, 4 * n),
            <uint32_t*>take(owned, 4 * n),
        )
    search.links = <int32_t*>take(owned, 8 * n)
    search.deviations = <double*>take(owned, 24 * n)
    return 0


cdef inline int allocate_search(
    Search* search, list owned, Py_ssize_t n_rows, Py_ssize_t n_classes
) except -1:
    """The columns and the targets must be set."""
    cdef Py_ssize_t j, n_ranks = 0, n_levels = 0
    cdef Py_ssize_t n_cells = allocate_node(&search.node, owned, n_rows, n_classes)
    # At least every subset of the few levels, and for few cells as many as stay in the cache.
    cdef Py_ssize_t capacity = MOST_BUCKETS if n_cells <= 8 else 256
    cdef Py_ssize_t table_cells = (n_cells + EXTRA_ROWS) * (capacity + PADDING)
    search.all_simple = True
    for j in range(search.n_columns):
        search.all_simple &= is_simple(&search.columns[j])
        n_ranks = max(n_ranks, search.columns[j].n_ranks)
        if search.columns[j].n_levels:
            n_levels = max(n_levels, search.columns[j].n_ranks)
    search.key_bits = bit_length(n_ranks + 1) + 1
    if search.key_bits + bit_length(search.n_columns) > 53:
        raise ValueError(
            f"{search.n_columns:,} columns with up to {n_ranks:,} distinct values are too many."
        )
    search.rows.samples = <Sample*>take(owned, (n_rows + RANK_PADDING) * sizeof(Sample))
    if not search.columns[0].width:
        search.rows.places = <uint32_t*>take_unset(owned, n_rows)
    search.drawn = <int32_t*>take(owned, 4 * search.n_columns)
    search.candidates = <int32_t*>take(owned, 12 * search.n_columns)
    search.thresholds = <double*>take(owned, 8 * search.n_columns)
    search.constant = <uint8_t*>take(owned, search.n_columns)
    search.constants = <int32_t*>take(owned, 4 * search.n_columns)
    search.cuts = lay_out_cuts(<double*>take(owned, 8 * table_cells), capacity, &search.best)
    search.ranks = <uint32_t*>take(owned, 4 * (n_rows + RANK_PADDING))
    search.keys = <uint64_t*>take(owned, 16 * (n_rows + KEY_PADDING))
    search.spare_keys = search.keys + n_rows + KEY_PADDING
    search.slots = <double*>take_scratch(
        owned, 8 * (max(capacity + 1, n_levels) * n_cells + 2 * MOST_COPIED_CELLS)
    )
    search.sums = <double*>take(owned, 16 * n_cells)
    search.edge_room = max(2 * table_cells, min(MOST_PENDING * table_cells, 1 << 17))
    search.edge_space = <double*>take_scratch(owned, 8 * search.edge_room)
    if search.random_cuts:  # A row of the panel is one cache line.
        search.panel = <double*>take_aligned(owned, 8 * PANEL_COLUMNS * PANEL_ROWS)
    else:
        search.screen.space = <int32_t*>take_scratch(owned, 4 * SCREEN_ROOM)
    if n_levels:
        allocate_levels(search, owned, n_levels, n_cells)
    if search.node.targets.criterion == ABSOLUTE_ERROR:
        allocate_ladders(search, owned, n_rows)
    return 0
