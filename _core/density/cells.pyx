"""Placing rows in the cells of a grid, looking cells up, and joining those that touch."""

import numpy

cimport cython
from libc.math cimport floor
from libc.stdint cimport int32_t, int64_t, uint64_t

from bits cimport count_bits
from density.cells cimport Around, Cells, find_cell, list_around, order_against
from hierarchy.union_find cimport flatten, unite

cdef enum:
    FARTHEST = 1 << 30  # Coordinates are clipped here, which leaves room to add an offset.
    FOUND_PER_CALL = 1 << 20
    CELLS_PER_CALL = 1 << 10
    # Rows are read a column at a time, in blocks that stay in the cache whatever their layout.
    BLOCK = 128

ctypedef fused number:
    float
    double
    int32_t


cdef inline Cells cells_of(const int32_t[:, ::1] coordinates) noexcept:
    return Cells(&coordinates[0, 0], coordinates.shape[0], coordinates.shape[1])


def bound_columns(const number[:, :] values, number[::1] lows, number[::1] highs):
    """Widen the bounds to hold every row."""
    cdef Py_ssize_t row, column, start = 0
    cdef number low, high
    with nogil:
        while start < values.shape[0]:
            for column in range(values.shape[1]):
                low, high = lows[column], highs[column]
                for row in range(start, min(start + BLOCK, values.shape[0])):
                    low, high = min(low, values[row, column]), max(high, values[row, column])
                lows[column], highs[column] = low, high
            start += BLOCK


def place_rows(
    const cython.floating[:, :] values, const double[::1] origin, const double[::1] widths,
    const double[::1] highs, const double[::1] most_steps, int32_t[:, ::1] places,
):
    """A value that is not above its column's high goes no further than `most_steps`."""
    cdef Py_ssize_t i, column, count, start = 0
    cdef double block[BLOCK]
    cdef int32_t placed[BLOCK]
    with nogil:
        while start < values.shape[0]:
            count = min(values.shape[0] - start, <Py_ssize_t>BLOCK)
            for column in range(values.shape[1]):
                for i in range(count):
                    block[i] = values[start + i, column]
                for i in range(count):
                    placed[i] = place_value(
                        block[i], origin[column], widths[column], highs[column], most_steps[column]
                    )
                for i in range(count):
                    places[start + i, column] = placed[i]
            start += BLOCK


cdef inline int32_t place_value(
    double value, double origin, double width, double high, double most_steps
) noexcept nogil:
    cdef double steps = (value - origin) / width
    steps = most_steps if (steps > most_steps) & (value <= high) else steps
    steps = steps if steps > -<double>FARTHEST else -<double>FARTHEST  # NaN too.
    return <int32_t>floor(min(steps, <double>FARTHEST))


def append_digits(
    const int32_t[:, :] places, const int32_t[::1] lows, const int64_t[::1] sizes, int64_t[::1] keys
):
    """Append to each key a digit for each column, which counts from its low."""
    cdef Py_ssize_t row, column, start = 0
    cdef int64_t low, size
    with nogil:
        while start < places.shape[0]:
            for column in range(places.shape[1]):
                low, size = lows[column], sizes[column]
                for row in range(start, min(start + BLOCK, places.shape[0])):
                    keys[row] = keys[row] * size + (places[row, column] - low)
            start += BLOCK


def rank_keys(int64_t[::1] keys, int64_t bound):
    """Turn each key into its rank among the distinct ones, and give a row that has each rank.

    There is a bit for each key below `bound`, so a rank is the number of set bits before its own.
    """
    cdef uint64_t[::1] words = numpy.zeros(bound // 64 + 1, numpy.uint64)
    cdef int32_t[::1] before = numpy.empty(len(words), numpy.int32)
    cdef Py_ssize_t i, n_distinct = 0
    cdef uint64_t key, one = 1
    with nogil:
        for i in range(keys.shape[0]):
            key = keys[i]
            words[key // 64] |= one << key % 64
        for i in range(words.shape[0]):
            before[i] = n_distinct
            n_distinct += count_bits(words[i])
    found = numpy.empty(n_distinct, numpy.int32)
    cdef int32_t[::1] rows = found
    with nogil:
        for i in range(keys.shape[0]):
            key = keys[i]
            keys[i] = before[key // 64] + count_bits(words[key // 64] & ((one << key % 64) - 1))
            rows[keys[i]] = i
    return found


def find(const int32_t[:, ::1] coordinates, const int32_t[:, ::1] places, int32_t[::1] found):
    cdef Cells cells = cells_of(coordinates)
    cdef Py_ssize_t row
    with nogil:
        for row in range(places.shape[0]):
            found[row] = find_cell(&cells, &places[row, 0])


def join_faces(const int32_t[:, ::1] coordinates, Py_ssize_t column, int32_t[::1] parents):
    """Join each cell to the one a step below it in a column, and make every parent a root.

    The places a step below are in the same order as the cells, so one pass over both finds them.
    """
    cdef Cells cells = cells_of(coordinates)
    cdef Py_ssize_t cell, below = 0
    cdef int64_t order
    with nogil:
        for cell in range(cells.count):
            order = order_against(&cells, below, cell, column)
            while order < 0:
                below += 1
                order = order_against(&cells, below, cell, column)
            if order == 0:
                unite(&parents[0], cell, below)
        flatten(&parents[0], cells.count)


def join_neighbours(
    const int32_t[:, ::1] coordinates, Py_ssize_t cell, Py_ssize_t n_moves, int32_t[::1] found,
    int32_t[::1] parents,
):
    """Join some cells from `cell` on to their neighbours, and give the next cell.

    After the last one, every parent is a root. `found` has room for every cell.
    """
    cdef Cells cells = cells_of(coordinates)
    cdef Around around = Around(NULL, &found[0], 0)
    cdef Py_ssize_t i, work = 0, stop = min(cells.count, cell + CELLS_PER_CALL)
    with nogil:
        while cell < stop and work < FOUND_PER_CALL:
            around.centre, around.n_found = &coordinates[cell, 0], 0
            list_around(&cells, &around, 0, 0, cell, n_moves)
            for i in range(around.n_found):
                unite(&parents[0], cell, around.found[i])
            work += around.n_found
            cell += 1
        if cell == cells.count:
            flatten(&parents[0], cells.count)
    return cell
