"""Single linkage from distances alone, in linear memory."""

import numpy

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from clock cimport Clock, PyObject, spend
from distance.real cimport LANES, less_bits, load, minimum, splat, vreal

cdef enum:
    STRETCH = 32

STRETCH_SIZE = STRETCH


def prim(const double[:, ::1] square):
    """The rows in the order that Prim's algorithm reaches them, and how far each was then."""
    cdef Py_ssize_t count = square.shape[0], step, i, row, nearest
    order, heights = numpy.arange(count, dtype=numpy.intp), numpy.full(count, INFINITY)
    cdef Py_ssize_t[::1] rows = order
    cdef double[::1] gaps = heights
    cdef const double* distances
    cdef double least, gap
    with nogil:
        for step in range(1, count):
            distances, nearest, least = &square[rows[step - 1], 0], step, INFINITY
            for i in range(step, count):
                gaps[i] = gap = min(gaps[i], distances[rows[i]])
                if gap < least:
                    nearest, least = i, gap
            row = rows[nearest]
            for i in range(nearest, step, -1):  # The rest stay in order, so the lowest wins a tie.
                rows[i], gaps[i] = rows[i - 1], gaps[i - 1]
            rows[step], gaps[step] = row, least
    return order, heights


def slink(const double[::1] values, const Py_ssize_t[::1] starts, check):
    """Sibson's SLINK, from the last row to the first, so that it reads the distances in order.

    Those from row i to the rows after it begin at `values[starts[i]]`. Gives for each row but the
    first an earlier row that it joins, and the height.
    """
    cdef Py_ssize_t count = starts.shape[0], new, row
    joined, levels = numpy.zeros(count, "i4"), numpy.full(count, INFINITY)
    cdef int32_t[::1] pointers = joined
    cdef double[::1] heights = levels, carried = numpy.full(count, INFINITY)
    cdef const double* distances
    cdef double reach, height
    cdef int32_t pointer
    cdef Clock clock = Clock(<PyObject*>check, 0)
    with nogil:
        for new in range(count - 2, -1, -1):
            distances = &values[starts[new]] - (new + 1)
            for row in range(count - 1, new, -1):
                reach, carried[row] = min(distances[row], carried[row]), INFINITY
                pointer, height = pointers[row], heights[row]
                carried[pointer] = min(carried[pointer], max(reach, height))
                if reach <= height:
                    pointers[row], heights[row] = new, reach
            for row in range(count - 1, new, -1):
                if heights[row] >= heights[pointers[row]]:
                    pointers[row] = new
            spend(&clock, count - new)
    return joined[1:], levels[1:]


def needed_links(const double[:, ::1] block, const double[::1] gaps, const double[::1] widest):
    """The links that each row of a block would have, if it alone joined the columns' spanning tree.

    No other link from it can be in the tree of all the rows. The columns are in dendrogram order,
    so the longest link on the path between two of them is the widest of the `gaps` between them.
    `widest` has that of each stretch. Gives the rows and the columns of the links.
    """
    cdef Py_ssize_t row, n_links = 0, n_new, width = block.shape[1]
    places = numpy.empty((2, block.shape[0] * width), "i4")
    cdef int32_t[::1] rows = places[0], columns = places[1]
    cdef double[::1] barriers = numpy.empty(width)
    with nogil:
        for row in range(block.shape[0]):
            n_new = sift(
                &block[row, 0], &gaps[0], &widest[0], width, &columns[n_links], &barriers[0]
            )
            rows[n_links : n_links + n_new] = row
            n_links += n_new
    return places[:, :n_links].copy()


cdef inline Py_ssize_t sift(
    const double* distances, const double* gaps, const double* widest, Py_ssize_t width,
    int32_t* kept, double* barriers,
) noexcept nogil:
    """Stack the links that no path through another link can replace.

    `reach` is the longest step on the best path to the current column by the links so far, and
    `barriers` has the widest gap between each stacked link and the one below it.
    """
    cdef double reach = INFINITY, barrier = INFINITY, distance, wide
    cdef Py_ssize_t i, start = 0, size = 0
    cdef vreal least
    while start < width:
        if start + STRETCH <= width:
            wide = widest[<size_t>start // STRETCH]
            least = load(distances + start)
            for i in range(1, STRETCH // LANES):
                least = minimum(least, load(distances + start + i * LANES))
            if not less_bits(least, splat(max(reach, wide))):
                reach, barrier = max(reach, wide), max(barrier, wide)
                start += STRETCH
                continue
        for i in range(start, min(start + STRETCH, width)):
            distance, reach, barrier = distances[i], max(reach, gaps[i]), max(barrier, gaps[i])
            if distance < reach:
                while size and max(distance, barrier) <= distances[kept[size - 1]]:
                    size -= 1
                    barrier = max(barrier, barriers[size])
                kept[size], barriers[size] = i, barrier
                reach, barrier = distance, 0
                size += 1
        start += STRETCH
    return size


def are_distances(const double[::1] values):
    """Whether all are finite and none is negative."""
    cdef Py_ssize_t i, n_sound = 0
    with nogil:
        for i in range(values.shape[0]):
            n_sound += (values[i] >= 0) & (values[i] < INFINITY)
    return n_sound == values.shape[0]
