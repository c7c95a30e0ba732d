"""Colour refinement, the step of the Weisfeiler-Lehman test, and matching nodes by colour.

A graph is its *arcs* by node: `starts`, and for each arc its far end and its kind.
"""

import numpy as np

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t
from libc.stdlib cimport qsort

from clock cimport Clock, spend


cdef enum:
    FEW_ARCS = 24


cdef int compare(const void* a, const void* b) noexcept nogil:
    cdef int64_t left = (<const int64_t*>a)[0], right = (<const int64_t*>b)[0]
    return (left > right) - (left < right)


cdef inline void sort(int64_t* keys, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef int64_t key
    if size > FEW_ARCS:
        qsort(keys, size, sizeof(int64_t), compare)
        return
    for i in range(1, size):
        key = keys[i]
        for j in range(i):
            keys[j], key = min(keys[j], key), max(keys[j], key)
        keys[i] = key


def refine(
    const int64_t[::1] starts, const int64_t[::1] ends, const int64_t[::1] kinds,
    const int64_t[::1] colours,
):
    """New colours from 0, and their number.

    Two nodes share one exactly when they did before, and have as many arcs of each kind to each
    colour. Whole signatures are compared, so no hash can collide.
    """
    cdef Py_ssize_t node, arc, degree, n_nodes = colours.shape[0], most = 0
    for node in range(n_nodes):
        most = max(most, starts[node + 1] - starts[node])
    cdef int64_t[::1] signature = np.empty(most + 2, np.int64)
    cdef int64_t[::1] refined = np.empty(n_nodes, np.int64)
    cdef dict numbers = {}
    cdef Clock clock = Clock(<PyObject*>None, 0)
    for node in range(n_nodes):
        degree = starts[node + 1] - starts[node]
        signature[0] = colours[node]
        for arc in range(starts[node], starts[node + 1]):
            signature[1 + arc - starts[node]] = kinds[arc] << 32 | colours[ends[arc]]
        sort(&signature[1], degree)
        key = PyBytes_FromStringAndSize(<char*>&signature[0], (degree + 1) * sizeof(int64_t))
        refined[node] = numbers.setdefault(key, len(numbers))
        spend(&clock, 16 * (degree + 4))
    return refined.base, len(numbers)


def pair_greedily(
    const int64_t[::1] starts, const int64_t[::1] ends, const int64_t[::1] keys,
    const int64_t[::1] lefts, const int64_t[::1] rights,
):
    """Number the nodes of two graphs in pairs of one colour, spreading from pair to neighbours.

    Each node's arcs are sorted by `keys`, which tell their kind and far colour. `lefts` and
    `rights` list the two graphs' nodes with the same sequence of colours.
    """
    cdef Py_ssize_t i, j, left, right, first = 0, spare = 0, done, size = lefts.shape[0]
    cdef Py_ssize_t n_pairs = 0
    cdef int64_t[::1] numbers = np.full(2 * size, -1, np.int64)
    cdef int64_t[:, ::1] pairs = np.empty((size, 2), np.int64)
    for done in range(size):
        if done == n_pairs:
            while numbers[lefts[first]] >= 0:
                first += 1
            while numbers[rights[spare]] >= 0:
                spare += 1
            n_pairs = join(lefts[first], rights[spare], n_pairs, &numbers[0], &pairs[0, 0])
        left, right = pairs[done, 0], pairs[done, 1]
        i, j = starts[left], starts[right]
        while i < starts[left + 1] and j < starts[right + 1]:
            if numbers[ends[i]] >= 0 or keys[i] < keys[j]:
                i += 1
            elif numbers[ends[j]] >= 0 or keys[j] < keys[i]:
                j += 1
            else:
                n_pairs = join(ends[i], ends[j], n_pairs, &numbers[0], &pairs[0, 0])
    return numbers.base


cdef inline Py_ssize_t join(
    int64_t left, int64_t right, Py_ssize_t n_pairs, int64_t* numbers, int64_t* pairs
) noexcept nogil:
    numbers[left] = numbers[right] = n_pairs
    pairs[2 * n_pairs], pairs[2 * n_pairs + 1] = left, right
    return n_pairs + 1
