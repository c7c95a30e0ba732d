"""Where a scan puts what it finds: each query's nearest, or the pairs within a radius."""

from libc.stdint cimport int32_t

from bits cimport lowest_bit
from distance.real cimport real
from neighbors.best cimport Best, offer_members
from neighbors.norm cimport Norm, distance_of


cdef struct Sink:
    Norm norm
    Py_ssize_t start  # The block of queries.
    Py_ssize_t stop
    bint skip_own
    real* limits  # For each query, the greatest total that matters.
    Best* lists  # NULL in a search by radius, which uses the rest.
    real radius
    int32_t* sources
    int32_t* targets
    real* distances
    Py_ssize_t n_pairs


cdef inline void keep(
    Sink* sink, Py_ssize_t row, const real* totals, unsigned bits, const int32_t* targets
) noexcept nogil:
    """Take the totals whose bit is set. A query's targets within a radius must come in order."""
    cdef Py_ssize_t lane, i = row - sink.start, own = row if sink.skip_own else -1
    cdef real distance
    if sink.lists != NULL:
        offer_members(sink.lists + i, sink.norm, totals, bits, targets, own)
        sink.limits[i] = min(sink.limits[i], sink.lists[i].limit)
        return
    while bits:
        lane = lowest_bit(bits)
        bits &= bits - 1
        distance = distance_of(sink.norm, totals[lane])
        sink.sources[sink.n_pairs], sink.targets[sink.n_pairs] = row, targets[lane]
        sink.distances[sink.n_pairs] = distance
        sink.n_pairs += (distance <= sink.radius) & (targets[lane] != own)
