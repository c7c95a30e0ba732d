"""A chunk: the rows that one thread assigns together, and their queues for the groups."""

from libc.stdint cimport int32_t

from distance.real cimport real
from distance.tile cimport PADDING

cdef enum:
    MAX_GROUPS = 128
    MAX_CHUNK = 1024
    MIN_CHUNK = 256
    CHUNK_BYTES = 512 * 1024  # A chunk's rows stay in the L2 cache while the groups pass by.
    QUEUE = MAX_CHUNK + PADDING


cdef struct Chunk:
    Py_ssize_t start
    Py_ssize_t stop
    Py_ssize_t n_open
    int32_t open[QUEUE]  # The rows whose label is in doubt.
    real best[MAX_CHUNK]  # The least squared distance so far, by row minus `start`.
    int32_t lengths[MAX_GROUPS]
    int32_t* queues  # QUEUE places for each group.
    bint screening  # Whether searches are of sketches.
    Py_ssize_t n_searches[2]  # By `screening`.


cdef inline Py_ssize_t rows_in_chunk(Py_ssize_t row_bytes) noexcept:
    return min(max(CHUNK_BYTES // row_bytes, <Py_ssize_t>MIN_CHUNK), <Py_ssize_t>MAX_CHUNK)


cdef inline void enqueue(Chunk* chunk, Py_ssize_t group, int32_t row) noexcept nogil:
    cdef int32_t length = chunk.lengths[group]
    chunk.queues[group * QUEUE + length] = row
    chunk.lengths[group] = length + 1
