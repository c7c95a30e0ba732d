"""The linear assignment problem, by shortest augmenting paths.

SciPy's solver can be neither stopped nor called without the GIL, and keeps its prices to itself.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from clock cimport Clock, spend


cdef struct Assignment:
    # Each has a place more than the problem's size.
    double* row_prices
    double* column_prices
    double* reach
    int32_t* row_of
    int32_t* came_from
    int32_t* is_reached


cdef inline double assign(
    const double* costs, int size, Assignment* a, double enough, Clock* clock
) except? -1 nogil:
    """The least total of a square of costs that are not negative, with `row_of` and the prices.

    It stops early, with a lower bound, once that exceeds `enough`.
    """
    cdef int row, j, column
    cdef double total = 0
    for j in range(size + 1):
        a.row_prices[j], a.column_prices[j], a.row_of[j] = 0, 0, -1
    for row in range(size):
        a.row_of[size], column = row, size
        for j in range(size + 1):
            a.reach[j], a.is_reached[j] = INFINITY, False
        while a.row_of[column] >= 0:
            spend(clock, 2 * size)
            column = reach_nearest(costs, size, a, column, &total)
        if total > enough:
            break
        while column != size:
            a.row_of[column] = a.row_of[a.came_from[column]]
            column = a.came_from[column]
    return total


cdef inline int reach_nearest(
    const double* costs, int size, Assignment* a, int column, double* total
) noexcept nogil:
    """One step of Dijkstra's search, from the row that holds `column`. A free column wins ties."""
    cdef int j, nearest = 0, row = a.row_of[column]
    cdef double reduced, step = INFINITY
    a.is_reached[column] = True
    for j in range(size):
        if not a.is_reached[j]:
            reduced = costs[row * size + j] - a.row_prices[row] - a.column_prices[j]
            if reduced < a.reach[j]:
                a.reach[j], a.came_from[j] = reduced, column
            if a.reach[j] < step or (a.reach[j] == step and a.row_of[j] < 0):
                step, nearest = a.reach[j], j
    if step != 0:
        total[0] += step
        for j in range(size + 1):
            if a.is_reached[j]:
                a.row_prices[a.row_of[j]] += step
                a.column_prices[j] -= step
            else:
                a.reach[j] -= step
    return nearest
