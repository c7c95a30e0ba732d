"""Split search in a column whose values have an order. It picks the cheapest exact method."""

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from simd cimport DOUBLE_LANES
from sorting cimport sort_keys
from tree.absolute cimport list_absolute
from tree.buckets cimport list_keys, most_buckets, search_buckets
from tree.cuts cimport LINE_CUTS, add_cut, judge
from tree.gather cimport (
    MISSING_LEFT, MISSING_RIGHT, MissingSide, Span, gather_few, is_constant, place_missing
)
from tree.histogram cimport Shifted, add_sample, fill_histogram
from tree.lanes cimport keep_scalar
from tree.node cimport ABSOLUTE_ERROR, GINI, Node, Sample, classifies, slot_weight
from tree.ranks cimport RankedColumn
from tree.scan cimport MOST_COMPARED, has_running_score, list_by_comparing, list_slots, pack_keys
from tree.search cimport Search


cdef inline bint compares(const Node* node) noexcept nogil:
    """Whether the node is small. Comparing takes a pass over the samples for each output."""
    if node.targets.n_outputs == 1:
        return node.n <= MOST_COMPARED
    return not classifies(node) and node.n <= (MOST_COMPARED if node.n_channels < 8 else 12)


cdef inline bint fills_slots(const Node* node, Py_ssize_t n_slots) noexcept nogil:
    """Slots cost a cell for each class, and a sort with a running score does not."""
    return not has_running_score(node) or n_slots * node.n_classes <= 32 * node.n


cdef inline bint search_few(
    Search* search, const RankedColumn* column, double first_key
) noexcept nogil:
    """Search a dense column with no gaps by comparing. Return whether it varies."""
    cdef const Node* node = &search.node
    cdef Span span = gather_few(column, node.samples, node.n, search.few_ranks)
    cdef bint varies = span.lowest < span.highest
    # In a tiny node, listing no real cut costs less than guessing wrongly whether there is one.
    if node.n <= DOUBLE_LANES or varies:
        list_by_comparing(node, &search.cuts, search.few_ranks, span, first_key)
    return varies


cdef inline bint search_slots(
    Search* search, const RankedColumn* column, double first_key
) noexcept nogil:
    """Search a column with no gaps and a filled slot for each rank. Return whether it varies."""
    cdef const Node* node = &search.node
    cdef Span span = Span(0, column.n_ranks - 1, False)
    while slot_weight(node, search.slots + span.lowest * node.n_cells) == 0:
        span.lowest += 1
    while slot_weight(node, search.slots + span.highest * node.n_cells) == 0:
        span.highest -= 1
    if is_constant(span):
        return False
    list_slots(node, &search.cuts, search.slots + span.lowest * node.n_cells, span, first_key)
    return True


cdef inline void search_ranks(
    Search* search, const RankedColumn* column, Span span, MissingSide side, double first_key
) noexcept nogil:
    """Search the gathered ranks. Missing values already have theirs."""
    cdef const Node* node = &search.node
    cdef Py_ssize_t i, n = node.n, n_cuts = span.highest - span.lowest
    first_key += side
    if node.targets.criterion == ABSOLUTE_ERROR:
        list_absolute(search, &search.cuts, first_key)
    elif compares(node):
        for i in range(n):
            search.few_ranks[i] = <int32_t>search.ranks[i]
        list_by_comparing(node, &search.cuts, search.few_ranks, span, first_key)
    elif n_cuts <= min(n, search.cuts.capacity) and fills_slots(node, n_cuts):
        fill_histogram(node, Shifted(search.ranks, span.lowest, 0), n_cuts + 1, search.slots)
        list_slots(node, &search.cuts, search.slots, span, first_key)
    elif n > MOST_COMPARED and fills_slots(node, most_buckets(search)):
        search_buckets(search, column, span, side, first_key)
    else:
        pack_keys(search.ranks, n, search.keys)
        sort_keys(search.keys, search.spare_keys, n)
        memset(search.sums, 0, node.n_cells * sizeof(double))
        list_keys(search, search.keys, n, first_key)


cdef inline void search_ordered(
    Search* search, const RankedColumn* column, Span span, double first_key
) noexcept nogil:
    """With missing values, search twice: they rank above all others, then below."""
    cdef Py_ssize_t n = search.node.n
    cdef Span placed = place_missing(search.ranks, n, span, MISSING_RIGHT, 0)
    search_ranks(search, column, placed, MISSING_RIGHT, first_key)
    if span.has_missing:
        placed = place_missing(search.ranks, n, span, MISSING_LEFT, placed.highest)
        search_ranks(search, column, placed, MISSING_LEFT, first_key)


cdef inline void take_the_rest(const Node* node, double* sums) noexcept nogil:
    """Replace the sums of some samples with those of all the others."""
    cdef Py_ssize_t k, cell
    for k in range(node.n_channels):
        cell = node.channels[k].cell
        sums[cell] = node.totals[cell] - sums[cell]


cdef inline bint has_no_chance(const Search* search, Py_ssize_t n_keys) noexcept nogil:
    """Whether no group of the few `keys` can gain enough under Gini by leaving the node.

    Its gain is at most its samples' squared distances from the node's class shares, times the
    node's weight over what stays. The distances round as scores do, however little stays, so
    they have a tolerance of their own.
    """
    cdef const Node* node = &search.node
    cdef const Sample* sample
    cdef double weight = 0, alike = 0, unit = 1 / node.weight
    cdef double wanted = search.best.score - node.unsplit_score - 2 * node.tolerance
    cdef Py_ssize_t i
    if node.targets.criterion != GINI or node.targets.n_outputs > 1:
        return False
    for i in range(n_keys):
        sample = &node.samples[<uint32_t>search.keys[i]]
        weight += sample.weight
        alike += sample.weight * (node.totals[sample.cell] * unit)
        keep_scalar(i)
    cdef double distances = weight * (2 - node.cost * unit) - 2 * alike
    return distances + node.tolerance < wanted * max(1 - weight * unit, 0.0)


cdef inline void search_nonzero(
    Search* search, const RankedColumn* column, Py_ssize_t n_keys, double first_key
) noexcept nogil:
    """Search a sparse column by its few `keys`. The zeros are whatever those leave over."""
    cdef const Node* node = &search.node
    cdef const uint64_t* keys = search.keys
    cdef double* sums = search.sums
    cdef Py_ssize_t i, n_negative = 0
    if has_no_chance(search, n_keys):
        return
    if search.cuts.n >= LINE_CUTS:  # The sooner the best score rises, the more columns it spares.
        judge(node, &search.cuts)
    sort_keys(search.keys, search.spare_keys, n_keys)
    while n_negative < n_keys and keys[n_negative] >> 32 < column.zero_rank:
        n_negative += 1
    if n_negative:
        memset(sums, 0, node.n_cells * sizeof(double))
        list_keys(search, keys, n_negative, first_key)
        add_cut(node, &search.cuts, sums, first_key + 2.0 * (keys[n_negative - 1] >> 32))
    if n_negative < n_keys:
        memset(sums, 0, node.n_cells * sizeof(double))
        for i in range(n_negative, n_keys):
            add_sample(node, <uint32_t>keys[i], sums)
        take_the_rest(node, sums)
        add_cut(node, &search.cuts, sums, first_key + 2.0 * column.zero_rank)
        list_keys(search, keys + n_negative, n_keys - n_negative, first_key)
