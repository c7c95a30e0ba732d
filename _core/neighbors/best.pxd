"""The k nearest rows seen so far, ordered by distance and then by row number.

A short list is kept sorted, in vectors. A long one gathers up to 2k rows in any order and then
drops the worse half, which takes a third of a heap's time.
"""

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from aligned cimport take_aligned
from bits cimport lowest_bit
from distance.real cimport INFINITY, LANES, real, splat
from memory cimport take
from neighbors.lanes cimport if_before, shift_in, splat_index, vwide, wide_index
from neighbors.norm cimport Norm, distance_of, total_limit
from neighbors.ordering cimport select
from sorting cimport KEY_PADDING, sort_keys

cdef enum:
    SHORT_LIST = 6 * LANES


cdef struct Best:
    real* distances
    wide_index* rows
    Py_ssize_t k
    Py_ssize_t worst  # Where the pair is that a row must beat: past the others in a long list.
    real limit  # A greater total cannot enter.
    # Only for a long list.
    Py_ssize_t count
    Py_ssize_t full
    uint64_t* scratch


cdef inline Best* new_lists(list owned, Py_ssize_t n_lists, Py_ssize_t k) except NULL:
    """Empty lists for one thread, which live as long as `owned`."""
    cdef Py_ssize_t i, room = ((k if k <= SHORT_LIST else 2 * k + 1) + LANES - 1) // LANES * LANES
    cdef Best* lists = <Best*>take(owned, n_lists * sizeof(Best))
    cdef real* memory = <real*>take_aligned(owned, 2 * n_lists * room * sizeof(real))
    cdef uint64_t* scratch = NULL
    if k > SHORT_LIST:
        scratch = <uint64_t*>take(owned, 2 * (room + KEY_PADDING) * sizeof(uint64_t))
    for i in range(n_lists):
        lists[i].distances, lists[i].scratch = memory + 2 * i * room, scratch
        lists[i].rows = <wide_index*>(lists[i].distances + room)
        clear(lists + i, k)
    return lists


cdef inline void clear(Best* best, Py_ssize_t k) noexcept nogil:
    """Start again, with a `k` no greater than the list was made for."""
    cdef Py_ssize_t vector, lane
    best.k, best.limit = k, INFINITY
    if k > SHORT_LIST:
        best.worst, best.count, best.full = 2 * k, 0, k
        best.distances[2 * k], best.rows[2 * k] = INFINITY, INT32_MAX
        return
    best.worst = k - 1
    for vector in range((k + LANES - 1) // LANES):
        for lane in range(LANES):
            best.distances[vector * LANES + lane] = INFINITY
        for lane in range(LANES):
            best.rows[vector * LANES + lane] = INT32_MAX


cdef inline bint precedes(real distance, int row, real other, int other_row) noexcept nogil:
    return (distance < other) | ((distance == other) & (row < other_row))


cdef inline void drop_worse(Best* best) noexcept nogil:
    """Cut a long list down to k."""
    cdef real* distances = best.distances
    cdef wide_index* rows = best.rows
    cdef uint64_t* tied = best.scratch
    cdef Py_ssize_t i, rank = best.k - 1, n_tied = 0, n_kept = 0, count = best.count
    cdef real distance, last = select(distances, count, &rank, <real*>tied, <real*>(tied + count))
    for i in range(count):
        distance, tied[n_tied] = distances[i], <uint64_t>rows[i] << 32 | i
        distances[n_kept], rows[n_kept] = distance, rows[i]
        n_kept += distance < last
        n_tied += distance == last
    sort_keys(tied, tied + n_tied, n_tied)
    for i in range(rank + 1):
        distances[n_kept + i], rows[n_kept + i] = last, tied[i] >> 32
    distances[best.worst], rows[best.worst] = last, tied[rank] >> 32
    best.count, best.full = best.k, 2 * best.k


cdef inline void insert_sorted(
    vwide* keys, vwide* rows, int size, real distance, int new_row
) noexcept nogil:
    """Insert a pair into a short list, whose last pair drops out."""
    cdef vwide key = <vwide>splat(distance), row = splat_index(new_row)
    cdef vwide own_keys = <vwide>splat(-INFINITY), own_rows = splat_index(0)
    cdef vwide left_keys, left_rows, next_keys, next_rows
    while size > 0:
        left_keys, left_rows = shift_in(own_keys, keys[0]), shift_in(own_rows, rows[0])
        own_keys, own_rows = keys[0], rows[0]
        next_keys = if_before(left_keys, left_rows, key, row, key, left_keys)
        next_rows = if_before(left_keys, left_rows, key, row, row, left_rows)
        keys[0] = if_before(own_keys, own_rows, key, row, own_keys, next_keys)
        rows[0] = if_before(own_keys, own_rows, key, row, own_rows, next_rows)
        keys, rows, size = keys + 1, rows + 1, size - LANES


cdef inline void offer(Best* best, real distance, int row) noexcept nogil:
    if best.k <= SHORT_LIST:
        insert_sorted(<vwide*>best.distances, <vwide*>best.rows, best.k, distance, row)
        return
    best.distances[best.count], best.rows[best.count] = distance, row
    best.count += precedes(distance, row, best.distances[best.worst], best.rows[best.worst])
    if best.count == best.full:
        drop_worse(best)


cdef inline void offer_members(
    Best* best, Norm norm, const real* totals, unsigned bits, const int32_t* rows, int own
) noexcept nogil:
    """Offer the members whose bit is set, except the row `own`."""
    cdef int member
    while bits:
        member = lowest_bit(bits)
        bits &= bits - 1
        if rows[member] != own:
            offer(best, distance_of(norm, totals[member]), rows[member])
    best.limit = total_limit(norm, best.distances[best.worst])


cdef inline uint32_t sorting_word(const Best* best, uint32_t place, size_t word) noexcept nogil:
    """Pairs sort as these words do: the distance's, from the highest, and then the row."""
    cdef double distance = best.distances[place]
    cdef uint64_t bits
    if word == 2:
        return best.rows[place]
    memcpy(&bits, &distance, sizeof(double))
    bits ^= <uint64_t>(<int64_t>bits >> 63) | <uint64_t>1 << 63
    return <uint32_t>(bits if word else bits >> 32)


cdef inline void sort_places(
    const Best* best, uint64_t* keys, uint64_t* spare, Py_ssize_t count, size_t word
) noexcept nogil:
    """Order the places in the keys' lower halves by one word, and then ties by the next."""
    cdef Py_ssize_t i, first = 0
    for i in range(count):
        keys[i] = <uint64_t>sorting_word(best, <uint32_t>keys[i], word) << 32 | <uint32_t>keys[i]
    sort_keys(keys, spare, count)
    for i in range(1, count + 1 if word < 2 else 0):
        if i == count or keys[i] >> 32 != keys[first] >> 32:
            if i - first > 1:
                sort_places(best, keys + first, spare, i - first, word + 1)
            first = i


cdef inline void write_list(Best* best, real* distances, int64_t* rows) noexcept nogil:
    """The nearest first. Places that no row has filled get infinity and INT32_MAX."""
    cdef uint64_t* keys = best.scratch
    cdef Py_ssize_t i
    if best.k <= SHORT_LIST:
        for i in range(best.k):
            distances[i], rows[i] = best.distances[i], best.rows[i]
        return
    if best.count > best.k:
        drop_worse(best)
    for i in range(best.count):
        keys[i] = i
    sort_places(best, keys, keys + best.count, best.count, 0)
    for i in range(best.count):
        distances[i], rows[i] = best.distances[<uint32_t>keys[i]], best.rows[<uint32_t>keys[i]]
    for i in range(best.count, best.k):
        distances[i], rows[i] = INFINITY, INT32_MAX
