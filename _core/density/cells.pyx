"""Placing rows in the cells of a grid, looking cells up, and joining those that touch."""

import numpy

cimport cython
from libc.math cimport floor
from libc.stdint cimport int32_t, int64_t, uint64_t

from bits cimport count_bits
from density.cells cimport Around, Cells, list_around, order_against, seek_place
from hierarchy.union_find cimport flatten, unite

cdef enum:
    FOUND_PER_CALL = 1 << 20
    CELLS_PER_CALL = 1 << 10
    # Rows are read a column at a time, in blocks that stay in the cache whatever their layout.
    BLOCK = 128

ctypedef fused number:
    float
    double
    int32_t


cdef struct Axis:
    double origin
    double width
    double high
    double most_steps  # A value that is not above `high` goes no further.


cdef inline Cells cells_of(const int32_t[:, ::1] coordinates) noexcept:
    return Cells(&coordinates[0, 0], coordinates.shape[0], coordinates.shape[1])


def bound_columns(const number[:, :] values, number[::1] lows, number[::1] highs):
    """Widen the bounds to hold every row."""
    cdef Py_ssize_t i, column, count, start = 0
    cdef number low, high, first, last
    with nogil:
        while start < values.shape[0]:
            count = min(values.shape[0] - start, <Py_ssize_t>BLOCK)
            for column in range(values.shape[1]):
                low, high = lows[column], highs[column]
                for i in range((count + 1) // 2):  # In pairs, as each step waits for the last.
                    first, last = values[start + i, column], values[start + count - 1 - i, column]
                    low, high = min(low, min(first, last)), max(high, max(first, last))
                lows[column], highs[column] = low, high
            start += BLOCK


def place_rows(
    const cython.floating[:, :] values, const double[:, ::1] axes, int32_t farthest,
    int32_t[:, ::1] places,
):
    """`axes` has an `Axis` for each column. Coordinates are clipped at `farthest`."""
    cdef Py_ssize_t i, column, count, start = 0
    cdef int32_t placed[BLOCK]
    cdef const Axis* axis
    with nogil:
        while start < values.shape[0]:
            count = min(values.shape[0] - start, <Py_ssize_t>BLOCK)
            for column in range(values.shape[1]):
                axis = <const Axis*>&axes[column, 0]
                place_values(
                    &values[start, column], values.strides[0], count, axis, -farthest, farthest,
                    placed,
                )
                for i in range(count):
                    places[start + i, column] = placed[i]
            start += BLOCK


def key_rows(
    const cython.floating[:, :] values, const double[:, ::1] axes, const int32_t[:, ::1] bounds,
    int64_t[::1] keys,
):
    """Write the keys that `append_digits` would give the places, which lie within `bounds`."""
    cdef Py_ssize_t i, column, count, start = 0
    cdef int32_t placed[BLOCK]
    cdef const Axis* axis
    cdef int32_t low, high
    cdef int64_t size
    cdef int64_t* block
    with nogil:
        while start < values.shape[0]:
            count, block = min(values.shape[0] - start, <Py_ssize_t>BLOCK), &keys[start]
            for column in range(values.shape[1]):
                axis = <const Axis*>&axes[column, 0]
                low, high = bounds[0, column], bounds[1, column]
                place_values(
                    &values[start, column], values.strides[0], count, axis, low, high, placed
                )
                size = <int64_t>high - low + 1
                for i in range(count):
                    block[i] = (block[i] * size if column else 0) + (<int64_t>placed[i] - low)
            start += BLOCK


cdef inline void place_values(
    const cython.floating* values, Py_ssize_t stride, Py_ssize_t count, const Axis* along,
    double lowest, double highest, int32_t* places,
) noexcept nogil:
    cdef cython.floating gathered[BLOCK]
    cdef Axis axis = along[0]
    cdef Py_ssize_t i
    cdef double steps, value
    if stride != sizeof(cython.floating):
        for i in range(count):
            gathered[i] = (<const cython.floating*>(<const char*>values + i * stride))[0]
        values = &gathered[0]
    for i in range(count):
        value = values[i]
        steps = (value - axis.origin) / axis.width
        steps = axis.most_steps if (steps > axis.most_steps) & (value <= axis.high) else steps
        steps = steps if steps > lowest else lowest  # NaN too.
        places[i] = <int32_t>floor(min(steps, highest))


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


def count_each(const int64_t[::1] keys, int64_t bound):
    """How often each key below `bound` occurs."""
    cdef int32_t[::1] counts = numpy.zeros(bound, numpy.int32)
    cdef Py_ssize_t i
    with nogil:
        for i in range(keys.shape[0]):
            counts[keys[i]] += 1
    return counts.base


def look_up(const int32_t[::1] table, const int64_t[::1] keys):
    """NumPy's `take` checks every key, which takes twice as long as the rest."""
    cdef int64_t[::1] found = numpy.empty(keys.shape[0], numpy.int64)
    cdef Py_ssize_t i
    with nogil:
        for i in range(keys.shape[0]):
            found[i] = table[keys[i]]
    return found.base


def places_of(const Py_ssize_t[::1] keys, const int32_t[:, ::1] bounds):
    """Undo `key_rows`. Keys ascend, so a division is needed only where a digit changes."""
    cdef int32_t[:, ::1] places = numpy.empty((keys.shape[0], bounds.shape[1]), numpy.int32)
    cdef Py_ssize_t i, column
    cdef int64_t size, first, stop, step = 1
    cdef int32_t coordinate = 0
    with nogil:
        for column in range(bounds.shape[1] - 1, -1, -1):
            size, first, stop = <int64_t>bounds[1, column] - bounds[0, column] + 1, 0, 0
            for i in range(keys.shape[0]):
                if keys[i] >= stop:
                    first = keys[i] - keys[i] % (size if step == 1 else step)
                    stop = first + (size if step == 1 else step)
                    coordinate = bounds[0, column] + first // step % size
                places[i, column] = coordinate + (keys[i] - first if step == 1 else 0)
            step *= size
    return places.base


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
    """Places often come in the cells' order, so each search starts where the last one ended."""
    cdef Cells cells = cells_of(coordinates)
    cdef Py_ssize_t row, cell = 0
    with nogil:
        for row in range(places.shape[0]):
            cell, found[row] = seek_place(&cells, &places[row, 0], cell), -1
            if cell < cells.count and not order_against(&cells, cell, &places[row, 0], -1):
                found[row] = cell


def join_faces(const int32_t[:, ::1] coordinates, Py_ssize_t column, int32_t[::1] parents):
    """Join each cell to the one a step below it in a column, and make every parent a root.

    The places a step below are in the same order as the cells, so one pass over both finds them.
    """
    cdef Cells cells = cells_of(coordinates)
    cdef Py_ssize_t cell, below = 0
    cdef int64_t order
    with nogil:
        for cell in range(cells.count):
            order = order_against(&cells, below, &coordinates[cell, 0], column)
            while order < 0:
                below += 1
                order = order_against(&cells, below, &coordinates[cell, 0], column)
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
