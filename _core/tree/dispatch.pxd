"""Searching one column of a node, by the method that suits its type and storage."""

from tree.categorical cimport count_levels, search_levels
from tree.cuts cimport constrain
from tree.gather cimport Span, find_span, gather, gather_nonzero, is_constant, spread_nonzero
from tree.histogram cimport fill_from_column
from tree.node cimport ABSOLUTE_ERROR, Node
from tree.ordered cimport compares, search_few, search_nonzero, search_ordered, search_slots
from tree.random_cuts cimport search_at_random, search_nonzero_at_random
from tree.ranks cimport RankedColumn
from tree.search cimport Search


cdef inline bint search_gathered(
    Search* search, const RankedColumn* column, double first_key
) noexcept nogil:
    cdef Span span = find_span(column, search.ranks, search.node.n)
    if is_constant(span):
        return False
    if search.random_cuts:
        search_at_random(search, column, span, first_key)
    else:
        search_ordered(search, column, span, first_key)
    return True


cdef inline bint is_plain(const Search* search, const RankedColumn* column) noexcept nogil:
    """Whether sums alone settle the column, so that its ranks need not be gathered first."""
    return search.node.targets.criterion != ABSOLUTE_ERROR and not column.has_missing


cdef inline bint search_sparse(
    Search* search, const RankedColumn* column, double first_key
) noexcept nogil:
    cdef const Node* node = &search.node
    cdef Py_ssize_t n_keys = gather_nonzero(&search.rows, column, node.samples, node.n, search.keys)
    if n_keys == 0:
        return False
    if 4 * n_keys < node.n and is_plain(search, column):
        if search.random_cuts:
            search_nonzero_at_random(search, column, n_keys, first_key)
        else:
            search_nonzero(search, column, n_keys, first_key)
        return True
    spread_nonzero(column, search.keys, n_keys, node.n, search.ranks)
    return search_gathered(search, column, first_key)


cdef inline bint search_column(Search* search, Py_ssize_t j, double first_key) noexcept nogil:
    """Put up the column's cuts. Return False if it is constant in the node."""
    cdef const Node* node = &search.node
    cdef const RankedColumn* column = &search.columns[j]
    if search.directions != NULL:
        constrain(node, &search.cuts, search.directions[j])
    if not column.width:
        return search_sparse(search, column, first_key)
    if column.n_levels:
        return search_levels(search, column, count_levels(search, column), first_key)
    if is_plain(search, column) and not search.random_cuts:
        if compares(node):
            return search_few(search, column, first_key)
        if column.n_ranks <= min(node.n >> 1, search.cuts.capacity):
            fill_from_column(node, column, search.slots)
            return search_slots(search, column, first_key)
    gather(&search.rows, column, node.samples, node.n, search.keys, search.ranks)
    return search_gathered(search, column, first_key)
