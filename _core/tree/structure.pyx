"""What follows from a tree's shape. Children come after their parent, so loops suffice."""

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t

import numpy as np

ctypedef fused index:
    int32_t
    int64_t


def find_parents(const int32_t[:] first_children, const int64_t[::1] n_children):
    parents = np.full(first_children.shape[0], -1, np.int64)
    cdef int64_t[::1] parent = parents
    cdef Py_ssize_t node, k
    with nogil:
        for node in range(parent.shape[0]):
            for k in range(n_children[node]):
                parent[first_children[node] + k] = node
    return parents


def find_depths(const int64_t[::1] parents):
    """There may be several roots, each with the parent -1."""
    depths = np.zeros(parents.shape[0], np.int64)
    cdef int64_t[::1] depth = depths
    cdef Py_ssize_t node
    with nogil:
        for node in range(1, parents.shape[0]):
            depth[node] = depth[parents[node]] + 1 if parents[node] >= 0 else 0
    return depths


def sum_upwards(const int64_t[::1] parents, double[:, ::1] sums):
    """Add each node's line to its parent's, from the leaves up."""
    cdef Py_ssize_t node, k
    with nogil:
        for node in range(parents.shape[0] - 1, 0, -1):
            for k in range(sums.shape[1]):
                sums[parents[node], k] += sums[node, k]


def find_common(const int64_t[::1] parents, const double[:] leaf_values):
    """The value that all the leaves under each node have, or NaN if they differ."""
    common = np.array(leaf_values)
    cdef double[::1] value = common
    cdef Py_ssize_t node, parent
    with nogil:
        for node in range(parents.shape[0] - 1, 0, -1):
            parent = parents[node]
            if node + 1 == parents.shape[0] or parents[node + 1] != parent:  # Its last child.
                value[parent] = value[node]
            elif value[parent] != value[node]:
                value[parent] = NAN
    return common


def trace_paths(
    const int64_t[::1] parents, const int64_t[::1] leaves, const int64_t[::1] starts,
    index[::1] paths,
):
    """List the nodes from the root to each leaf. Path i fills starts[i] to starts[i + 1]."""
    cdef Py_ssize_t i, at, node
    with nogil:
        for i in range(leaves.shape[0]):
            node = leaves[i]
            for at in range(starts[i + 1] - 1, starts[i] - 1, -1):
                paths[at] = node
                node = parents[node]
