"""Sending rows down a tree of bisections, with the same distances as the fit that made it."""

from libc.stdint cimport int32_t

from distance.panels cimport Rows, new_panels, pack_targets, rows_of
from distance.real cimport real
from distance.tile cimport BATCH, PADDING, Nearest, find_nearest

import numpy as np


def descend(
    points, const real[:, ::1] halves, const int32_t[:, ::1] children, int32_t[::1] labels,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Label a range of rows.

    Split `i` has the centres `halves[2 * i]` and `halves[2 * i + 1]`. Each of its `children` is a
    later split, or `~label`.
    """
    cdef Rows rows = rows_of(points)
    cdef real[::1] panel = new_panels(2, points.n_columns)
    cdef int32_t[::1] order = np.arange(start, stop + PADDING, dtype=np.int32).clip(max=stop - 1)
    cdef int32_t[::1] spare = np.empty(stop - start, np.int32)
    # Each entry is a child, and the part of `order` that has reached it.
    cdef int32_t[:, ::1] stack = np.empty((children.shape[0] + 1, 3), np.int32)
    cdef int32_t pair[2]
    cdef Py_ssize_t i, child, middle, depth = 1
    stack[0, 0], stack[0, 1], stack[0, 2] = 0, 0, stop - start
    with nogil:
        while depth:
            depth -= 1
            child, start, stop = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            if child < 0 or start == stop:
                for i in range(start, stop):
                    labels[order[i]] = ~child
                continue
            pair[0], pair[1] = 2 * child, 2 * child + 1
            pack_targets(&halves[0, 0], pair, 2, rows.n_columns, &panel[0], rows.starts != NULL)
            middle = start + divide(&rows, &panel[0], &order[start], stop - start, &spare[0])
            for i in range(2):
                stack[depth, 0] = children[child, i]
                stack[depth, 1], stack[depth, 2] = middle if i else start, stop if i else middle
                depth += 1


cdef Py_ssize_t divide(
    const Rows* rows, const real* panel, int32_t* order, Py_ssize_t n_rows, int32_t* spare
) noexcept nogil:
    """Put the rows that are nearer to the first of two centres first, and count them."""
    cdef Nearest nearest
    cdef Py_ssize_t i, count, second, done = 0, n_first = 0, n_second = 0
    while done < n_rows:
        count = min(n_rows - done, <Py_ssize_t>BATCH)
        find_nearest(rows, order + done, count, panel, 0, 2, &nearest)
        for i in range(count):
            second = nearest.position[i] > 0
            spare[n_second] = order[done + i]
            order[n_first] = spare[n_second]
            n_first += 1 - second
            n_second += second
        done += count
    for i in range(n_second):
        order[n_first + i] = spare[i]
    return n_first
