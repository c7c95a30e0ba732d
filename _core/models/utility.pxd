"""Category utility, and the choice it makes among COBWEB's four operators.

The utility of a partition is the gain in correct guesses over its parent, for each row and class.
"""

from libc.math cimport INFINITY

from models.concepts cimport (
    FEW_LEVELS, Cell, Columns, Concept, add_overlap, bound_overlap, correct_guesses, pool_cells,
)

cdef extern from *:
    const double ROUNDING "1e-13"  # Of a number of correct guesses.

cdef enum Operator:
    INSERT
    CREATE
    MERGE
    SPLIT


cdef struct Visitor:
    # A row on its way down the tree, and room to work.
    Concept* row
    Cell* scratch
    Columns columns
    Py_ssize_t work  # Since the last look for Ctrl-C.


cdef struct Host:
    Concept* concept
    double guesses
    double gain  # In correct guesses, if it took the row.


cdef struct Ranking:
    Host best
    Host second
    double guesses  # Of all the children, without the row.


cdef inline double guesses_with_row(Visitor* visitor, const Concept* concept) noexcept nogil:
    visitor.work += visitor.columns.count + 8
    pool_cells(concept.cells, visitor.row.cells, visitor.columns.count, visitor.scratch)
    add_overlap(concept, visitor.row, visitor.scratch)
    return correct_guesses(visitor.scratch, visitor.columns)


cdef inline double guesses_if_merged(
    Visitor* visitor, const Concept* a, const Concept* b, bint at_most
) noexcept nogil:
    cdef Cell* cells = visitor.scratch
    visitor.work += FEW_LEVELS if at_most else a.n_levels + b.n_levels
    pool_cells(a.cells, b.cells, visitor.columns.count, cells)
    pool_cells(cells, visitor.row.cells, visitor.columns.count, cells)
    if at_most:
        bound_overlap(a, b, cells)
    else:
        add_overlap(a, b, cells)
    add_overlap(a, visitor.row, cells)
    add_overlap(b, visitor.row, cells)
    return correct_guesses(cells, visitor.columns)


cdef inline double guesses_of_children(Visitor* visitor, const Concept* parent) noexcept nogil:
    cdef const Concept* child = parent.first_child
    cdef double total = 0
    visitor.work += parent.n_children * visitor.columns.count
    while child != NULL:
        total += correct_guesses(child.cells, visitor.columns)
        child = child.sibling
    return total


cdef inline bint beats(Host host, Host other, double margin) noexcept nogil:
    """The heavier wins a tie."""
    if other.concept == NULL or host.gain > other.gain + margin:
        return True
    return host.gain >= other.gain - margin and host.concept.weight > other.concept.weight


cdef inline Ranking rank_children(Visitor* visitor, const Concept* parent) noexcept nogil:
    """Find the two children that gain most by taking the row."""
    cdef Ranking ranking = Ranking(Host(NULL, 0, 0), Host(NULL, 0, 0), 0)
    cdef Host host = Host(parent.first_child, 0, 0)
    cdef double margin = ROUNDING * (parent.weight + visitor.row.weight) * visitor.columns.count
    while host.concept != NULL:
        host.guesses = correct_guesses(host.concept.cells, visitor.columns)
        host.gain = guesses_with_row(visitor, host.concept) - host.guesses
        ranking.guesses += host.guesses
        if beats(host, ranking.best, margin):
            ranking.best, ranking.second = host, ranking.best
        elif beats(host, ranking.second, margin):
            ranking.second = host
        host.concept = host.concept.sibling
    return ranking


cdef inline Operator choose_operator(
    Visitor* visitor, const Concept* parent, Ranking ranking
) noexcept nogil:
    """The most useful operator, the earliest on a tie. A split is judged without the row."""
    cdef Host best = ranking.best, second = ranking.second
    cdef Py_ssize_t n_classes = parent.n_children
    cdef double weight = parent.weight + visitor.row.weight
    cdef double gain = ranking.guesses - guesses_with_row(visitor, parent), changed
    cdef double[4] utilities = [0, 0, -INFINITY, -INFINITY]
    utilities[<int>INSERT] = (gain + best.gain) / (weight * n_classes)
    changed = gain + correct_guesses(visitor.row.cells, visitor.columns)
    utilities[<int>CREATE] = changed / (weight * (n_classes + 1))
    if n_classes > 2:
        changed = gain - best.guesses - second.guesses
        # Comparing many levels, such as those of IDs, is slow, and a bound mostly rules it out.
        if min(best.concept.n_levels, second.concept.n_levels) <= 4 * FEW_LEVELS or (
            changed + guesses_if_merged(visitor, best.concept, second.concept, True)
            > max(utilities[<int>INSERT], utilities[<int>CREATE]) * weight * (n_classes - 1)
        ):
            changed += guesses_if_merged(visitor, best.concept, second.concept, False)
            utilities[<int>MERGE] = changed / (weight * (n_classes - 1))
    if best.concept.n_children:
        changed = ranking.guesses - best.guesses + guesses_of_children(visitor, best.concept)
        changed -= correct_guesses(parent.cells, visitor.columns)
        n_classes += best.concept.n_children - 1
        utilities[<int>SPLIT] = changed / (parent.weight * n_classes)
    cdef int other, chosen = INSERT
    for other in range(1, 4):
        if utilities[other] > utilities[chosen] + ROUNDING * visitor.columns.count:
            chosen = other
    return <Operator>chosen


cdef inline bint is_distinct(Visitor* visitor, const Concept* leaf, double cutoff) noexcept nogil:
    """Whether a leaf of its own would gain the row more than `cutoff` guesses a column."""
    cdef double apart = correct_guesses(leaf.cells, visitor.columns)
    apart += correct_guesses(visitor.row.cells, visitor.columns)
    cdef double least = cutoff * visitor.row.weight * visitor.columns.count + ROUNDING * apart
    return apart - guesses_with_row(visitor, leaf) > least
