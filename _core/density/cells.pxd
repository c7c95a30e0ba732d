"""Searching the occupied cells of a grid, which are distinct rows of coordinates in sorted order.

Cells that agree in their first columns are a range, so the list is a trie. A search for neighbours
follows only the branches that exist, and never tries all 3^d offsets.
"""

from libc.stdint cimport int32_t, int64_t

cdef enum:
    FEW_CELLS = 8  # A range this short is checked cell by cell.


cdef struct Cells:
    const int32_t* coordinates
    Py_ssize_t count
    Py_ssize_t n_columns


cdef struct Around:
    const int32_t* centre
    int32_t* found  # Has room for every cell.
    Py_ssize_t n_found


cdef inline Py_ssize_t first_from(
    const Cells* cells, Py_ssize_t column, int64_t value, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """The first cell whose coordinate is at least `value`, in a range that is sorted by it."""
    cdef const int32_t* values = cells.coordinates + column
    cdef Py_ssize_t half, count = stop - start
    while count > 1:
        half = count >> 1
        start += half if values[(start + half - 1) * cells.n_columns] < value else 0
        count -= half
    return start + 1 if count and values[start * cells.n_columns] < value else start


cdef inline int64_t order_against(
    const Cells* cells, Py_ssize_t cell, const int32_t* place, Py_ssize_t lowered
) noexcept nogil:
    """Its sign compares a cell with a place, less a step in the column `lowered`, if any."""
    cdef Py_ssize_t column
    cdef int64_t gap
    for column in range(cells.n_columns):
        gap = cells.coordinates[cell * cells.n_columns + column] + <int64_t>(column == lowered)
        gap -= place[column]
        if gap:
            return gap
    return 0


cdef inline Py_ssize_t seek_place(
    const Cells* cells, const int32_t* place, Py_ssize_t hint
) noexcept nogil:
    """The first cell that is not before a place. It is quick if that is at or soon after `hint`."""
    cdef Py_ssize_t middle, start = 0, stop = hint, step = 1
    if hint == 0 or order_against(cells, hint - 1, place, -1) < 0:
        start = hint
        while stop < cells.count and order_against(cells, stop, place, -1) < 0:
            start, stop, step = stop + 1, min(stop + step, cells.count), 4 * step
    while start < stop:
        middle = (start + stop) >> 1
        if order_against(cells, middle, place, -1) < 0:
            start = middle + 1
        else:
            stop = middle
    return start


cdef inline void list_around(
    const Cells* cells, Around* around, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop,
    Py_ssize_t n_moves,
) noexcept nogil:
    """Append, ascending, the cells that differ by one step in at most `n_moves` more columns.

    The range agrees before `column`. To search every cell, pass 0, 0 and their count.
    """
    cdef int64_t value, reach
    cdef Py_ssize_t end, cell
    # The last branch is followed in place, so columns in which the range agrees add no depth.
    while stop - start > FEW_CELLS and column < cells.n_columns:
        reach = 1 if n_moves else 0
        start = first_from(cells, column, around.centre[column] - reach, start, stop)
        stop = first_from(cells, column, around.centre[column] + reach + 1, start, stop)
        while stop - start > FEW_CELLS:
            value = cells.coordinates[start * cells.n_columns + column]
            end = first_from(cells, column, value + 1, start, stop)
            if end == stop:
                n_moves -= value != around.centre[column]
                column += 1
                break
            list_around(
                cells, around, column + 1, start, end, n_moves - (value != around.centre[column])
            )
            start = end
    for cell in range(start, stop):
        around.found[around.n_found] = cell
        around.n_found += is_around(cells, around, cell, column, n_moves)


cdef inline bint is_around(
    const Cells* cells, const Around* around, Py_ssize_t cell, Py_ssize_t first_column,
    Py_ssize_t n_moves,
) noexcept nogil:
    cdef Py_ssize_t column
    cdef int64_t gap
    cdef bint near = True
    for column in range(first_column, cells.n_columns):
        gap = <int64_t>cells.coordinates[cell * cells.n_columns + column] - around.centre[column]
        near &= (gap <= 1) & (-gap <= 1)
        n_moves -= gap != 0
    return near & (n_moves >= 0)
