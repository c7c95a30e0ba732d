"""Sequences as spans of one array, and their order by length."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

cdef enum:
    # Sequences share a vector with those of like length among this many neighbours.
    CHUNK = 1024
    EXACT_LENGTHS = 256
    N_BUCKETS = 1024


cdef struct Span:
    int64_t start
    int64_t length


cdef inline const Span* spans_of(const int64_t[:, ::1] spans) noexcept:
    return <const Span*>&spans[0, 0]


cdef inline int64_t bucket_of(int64_t length) noexcept nogil:
    return length if length < EXACT_LENGTHS else min(EXACT_LENGTHS + length // 32, N_BUCKETS - 1)


cdef inline void order_by_length(const Span* spans, int count, int32_t* order) noexcept nogil:
    """A counting sort: exact below `EXACT_LENGTHS`, and in steps of 32 from there."""
    cdef int32_t places[N_BUCKETS + 1]
    cdef int64_t i, bucket, highest = 0
    memset(places, 0, sizeof(places))
    for i in range(count):
        bucket = bucket_of(spans[i].length)
        places[bucket + 1] += 1
        highest = max(highest, bucket)
    for i in range(highest):
        places[i + 1] += places[i]
    for i in range(count):
        bucket = bucket_of(spans[i].length)
        order[places[bucket]] = i
        places[bucket] += 1
