"""The rows that share a leaf with a given row: how often they do, and their targets' quantiles."""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from forest.marks cimport Marks, drain, expect, make_marks, mark
from memory cimport take

import numpy as np


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* place)

ctypedef fused index:
    int32_t
    int64_t

ctypedef fused weight:
    uint8_t
    double

cdef enum:
    # Mates that are read before any is stored to. Some CPUs do not read past a store until they
    # know its place.
    BATCH = 8

# A cumulative weight within this share of a level has reached it.
cdef double ROUNDING = 1e-12


def group_by_leaf(const int32_t[::1] leaves, Py_ssize_t n_nodes):
    """Return `starts` and `order`: node i has the items `order[starts[i]:starts[i + 1]]`."""
    cdef int32_t[::1] starts = np.zeros(n_nodes + 2, np.int32)
    cdef int32_t[::1] order = np.empty(leaves.shape[0], np.int32)
    cdef Py_ssize_t i
    with nogil:
        for i in range(leaves.shape[0]):
            starts[leaves[i] + 2] += 1
        for i in range(n_nodes):
            starts[i + 2] += starts[i + 1]
        for i in range(leaves.shape[0]):
            order[starts[leaves[i] + 1]] = i
            starts[leaves[i] + 1] += 1
    return np.asarray(starts)[:n_nodes + 1], np.asarray(order)


cdef inline void meet(
    const int32_t* mates, Py_ssize_t size, int32_t* tally, Marks marks, bint expected
) noexcept nogil:
    """Count one more meeting with each mate."""
    cdef int32_t batch[BATCH]
    cdef Py_ssize_t k
    while size >= BATCH:
        for k in range(BATCH):
            batch[k] = mates[k]
        for k in range(BATCH):
            tally[batch[k]] += 1
            mark(marks, batch[k], expected)
        mates, size = mates + BATCH, size - BATCH
    for k in range(size):
        tally[mates[k]] += 1
        mark(marks, mates[k], expected)


cdef inline Py_ssize_t count_new(
    const int32_t* mates, Py_ssize_t size, int32_t* last_met, int32_t now
) noexcept nogil:
    cdef int32_t batch[BATCH]
    cdef Py_ssize_t k, n = 0
    while size >= BATCH:
        for k in range(BATCH):
            batch[k] = mates[k]
        for k in range(BATCH):
            n += last_met[batch[k]] != now
            last_met[batch[k]] = now
        mates, size = mates + BATCH, size - BATCH
    for k in range(size):
        n += last_met[mates[k]] != now
        last_met[mates[k]] = now
    return n


cdef Py_ssize_t keep_nearest(
    int32_t* met,
    Py_ssize_t n_met,
    int32_t* tally,
    Py_ssize_t n_kept,
    Py_ssize_t own,
    int32_t[::1] histogram,
) noexcept nogil:
    """Drop all but the mates met most often. Ties go to the row itself, then to the lowest."""
    cdef Py_ssize_t k, n = 0, least = histogram.shape[0] - 1
    cdef int32_t mate
    memset(&histogram[0], 0, histogram.shape[0] * sizeof(int32_t))
    for k in range(n_met):
        histogram[tally[met[k]]] += 1
    while histogram[least] < n_kept:
        n_kept -= histogram[least]
        least -= 1
    n_kept -= own >= 0 and tally[own] == least
    for k in range(n_met):
        mate = met[k]
        if tally[mate] > least or mate == own:
            met[n] = mate
            n += 1
        elif tally[mate] == least and n_kept:
            met[n] = mate
            n += 1
            n_kept -= 1
        else:
            tally[mate] = 0
    return n


def count_mates(meetings, const int64_t[::1] rows):
    """How many mates `write_shares` lists for each of these rows."""
    cdef const int32_t[:, ::1] members = meetings.members
    cdef const int32_t[:, ::1] starts = meetings.starts, sizes = meetings.sizes
    cdef int32_t[::1] last_met = np.zeros(members.shape[1], np.int32)
    cdef int64_t[::1] lengths = np.empty(rows.shape[0], np.int64)
    cdef Py_ssize_t i, t, n, n_kept = meetings.n_kept
    cdef const int32_t* mates
    with nogil:
        for i in range(rows.shape[0]):
            n = 0
            for t in range(members.shape[0]):
                mates = &members[t, 0] + starts[t, rows[i]]
                n += count_new(mates, sizes[t, rows[i]], &last_met[0], i + 1)
                if n >= n_kept:
                    break
            lengths[i] = min(n, n_kept)
    return np.asarray(lengths)


def write_shares(
    meetings,
    const int64_t[::1] rows,
    const int64_t[::1] firsts,
    index[::1] mates,
    double[::1] shares,
):
    """From `firsts[row]` on, list a row's mates in order, and the share of trees they meet in."""
    cdef const int32_t[:, ::1] members = meetings.members
    cdef const int32_t[:, ::1] starts = meetings.starts, sizes = meetings.sizes
    cdef Py_ssize_t n_trees = members.shape[0], n_mates = members.shape[1]
    cdef Py_ssize_t i, k, t, row, n_met, n_kept = meetings.n_kept
    cdef const int64_t[::1] totals = meetings.totals
    cdef bint same_rows = meetings.same_rows
    cdef list owned = []
    cdef Marks marks = make_marks(owned, n_mates)
    cdef int32_t* tally = <int32_t*>take(owned, 4 * n_mates)
    cdef int32_t* met = <int32_t*>take(owned, 4 * (n_mates + 1))
    cdef int32_t[::1] histogram = np.empty(n_trees + 1, np.int32)
    cdef double[::1] share_of = np.arange(n_trees + 1) / n_trees
    with nogil:
        for i in range(rows.shape[0]):
            row = rows[i]
            for t in range(n_trees):
                prefetch(&members[t, 0] + starts[t, row])
            if expect(marks, totals[row]):
                for t in range(n_trees):
                    meet(&members[t, 0] + starts[t, row], sizes[t, row], tally, marks, True)
            else:
                for t in range(n_trees):
                    meet(&members[t, 0] + starts[t, row], sizes[t, row], tally, marks, False)
            n_met = drain(marks, met)
            if n_met > n_kept:
                n_met = keep_nearest(met, n_met, tally, n_kept, row if same_rows else -1, histogram)
            for k in range(n_met):
                mates[firsts[row] + k], shares[firsts[row] + k] = met[k], share_of[tally[met[k]]]
                tally[met[k]] = 0


cdef inline void spread_leaf(
    const int32_t* rows,
    const weight* weights,
    Py_ssize_t size,
    const int32_t* ranks,
    double* masses,
    Marks marks,
    bint expected,
) noexcept nogil:
    """Share a mass of 1 among the ranks of a leaf's targets."""
    cdef Py_ssize_t k
    cdef int64_t n_draws = 0
    cdef int32_t batch[BATCH]
    cdef double total = 0, unit = 0
    if weight is uint8_t:
        for k in range(size):
            n_draws += weights[k]
        unit = 1.0 / n_draws
    else:  # The inverse of a tiny total could overflow.
        for k in range(size):
            total += weights[k]
    while size >= BATCH:
        for k in range(BATCH):
            batch[k] = ranks[rows[k]]
        for k in range(BATCH):
            masses[batch[k]] += weights[k] * unit if weight is uint8_t else weights[k] / total
            mark(marks, batch[k], expected)
        rows, weights, size = rows + BATCH, weights + BATCH, size - BATCH
    for k in range(size):
        masses[ranks[rows[k]]] += weights[k] * unit if weight is uint8_t else weights[k] / total
        mark(marks, ranks[rows[k]], expected)


cdef inline Py_ssize_t first_to_reach(
    const double* cumulative, Py_ssize_t n, double level
) noexcept nogil:
    cdef Py_ssize_t low = 0, high = n - 1, middle
    cdef double wanted = level * cumulative[high] * (1 - ROUNDING)
    while low < high and level < 1:
        middle = (low + high) >> 1
        if cumulative[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return high


def find_quantiles(
    kept,
    const weight[::1] weights,
    Py_ssize_t output,
    const int64_t[:, ::1] leaves,
    const double[::1] levels,
    double[:, :] quantiles,
):
    """Fill `quantiles[row, level]` for one output, from a `LeafTargets` and its weights."""
    cdef const int64_t[::1] first_starts = kept.first_starts, first_rows = kept.first_rows
    cdef const int32_t[::1] starts = kept.starts, rows = kept.rows, ranks = kept.ranks[output]
    cdef const double[::1] values = kept.values[output]
    cdef Py_ssize_t n_trees = leaves.shape[1], i, t, k, n
    cdef list owned = []
    cdef Marks marks = make_marks(owned, values.shape[0])
    cdef double* masses = <double*>take(owned, 8 * values.shape[0])
    cdef double* cumulative = <double*>take(owned, 8 * values.shape[0])
    cdef int32_t* found = <int32_t*>take(owned, 4 * values.shape[0])
    cdef int64_t* firsts = <int64_t*>take(owned, 16 * n_trees)
    cdef int64_t* sizes = firsts + n_trees
    cdef const int32_t* span
    cdef double total
    cdef bint expected
    with nogil:
        for i in range(leaves.shape[0]):
            n = 0
            for t in range(n_trees):  # a loop of its own, so that the cache misses overlap
                span = &starts[first_starts[t] + leaves[i, t]]
                firsts[t], sizes[t] = first_rows[t] + span[0], span[1] - span[0]
                prefetch(&rows[firsts[t]])
                prefetch(&weights[firsts[t]])
                n += sizes[t]
            expected = expect(marks, n)
            for t in range(n_trees):
                spread_leaf(
                    &rows[firsts[t]], &weights[firsts[t]], sizes[t], &ranks[0], masses, marks,
                    expected,
                )
            n, total = drain(marks, found), 0
            for k in range(n):
                total += masses[found[k]]
                cumulative[k], masses[found[k]] = total, 0
            for k in range(levels.shape[0]):
                quantiles[i, k] = values[found[first_to_reach(cumulative, n, levels[k])]]
