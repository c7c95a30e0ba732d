"""Reading a block of distances from rows to centres, whatever metric filled it."""

from libc.stdint cimport int32_t, int64_t, uint64_t

from bits cimport lowest_bit
from distance.panels cimport count_vectors
from distance.real cimport (
    INFINITY, LANES, less_bits, load, minimum, real, splat, store, vreal,
)
from distance.tile cimport Nearest, keep_nearest

import numpy as np


cdef inline vreal load_before(const real* values, const real* end) noexcept nogil:
    """A vector in which NaN, and whatever lies from `end` on, is infinite."""
    cdef real lanes[LANES]
    cdef Py_ssize_t lane
    if end - values < LANES:
        for lane in range(LANES):
            lanes[lane] = INFINITY
            if lane < end - values:
                lanes[lane] = values[lane]
        return minimum(load(lanes), splat(INFINITY))
    return minimum(load(values), splat(INFINITY))


def find_least(const real[:, ::1] block, int32_t[::1] labels, real[::1] distances):
    """Write each row's first least value and its place. NaN counts as infinity."""
    cdef Py_ssize_t i, j, lane, row, height = block.shape[0], width = block.shape[1]
    cdef const real* end = &block[0, 0] + height * width
    cdef vreal square[LANES]
    cdef Nearest nearest
    with nogil:
        for i in range(count_vectors(height)):
            row = i * LANES
            store(nearest.first, splat(INFINITY))
            store(nearest.second, splat(INFINITY))
            store(nearest.position, splat(0))
            for j in range(count_vectors(width)):
                for lane in range(LANES):
                    square[lane] = load_before(&block[min(row + lane, height - 1), j * LANES], end)
                keep_nearest(square, j * LANES, width, &nearest, 0)
            for lane in range(min(height - row, <Py_ssize_t>LANES)):
                labels[row + lane] = <int32_t>nearest.position[lane]
                distances[row + lane] = nearest.first[lane]


def list_below(const real[:, ::1] block, real bound, int32_t[::1] columns, int64_t[::1] counts):
    """List, row by row, the columns whose values are below `bound`. Give their number."""
    cdef Py_ssize_t row, word, before, count = 0, width = block.shape[1]
    cdef const real* end = &block[0, 0] + block.shape[0] * width
    cdef uint64_t bits
    with nogil:
        for row in range(block.shape[0]):
            before = count
            for word in range(0, width, 64):
                bits = bits_below(&block[row, word], min(width - word, 64), end, bound)
                while bits:
                    columns[count] = word + lowest_bit(bits)
                    count += 1
                    bits &= bits - 1
            counts[row] = count - before
    return count


cdef inline uint64_t bits_below(
    const real* values, Py_ssize_t size, const real* end, real bound
) noexcept nogil:
    cdef uint64_t bits = 0
    cdef Py_ssize_t i
    for i in range(count_vectors(size)):
        bits |= <uint64_t>less_bits(load_before(values + i * LANES, end), splat(bound)) << i * LANES
    return bits & (~(<uint64_t>0) >> 64 - size)


def choose_apart(const real[:, ::1] square, real bound):
    """The rows, in order, that are not below `bound` in the column of any row chosen before."""
    cdef int64_t[::1] chosen = np.empty(square.shape[0], np.int64)
    cdef Py_ssize_t row, i, count = 0
    cdef bint near
    for row in range(square.shape[0]):
        near = False
        for i in range(count):
            near |= square[row, chosen[i]] < bound
        chosen[count] = row
        count += not near
    return np.asarray(chosen)[:count]
