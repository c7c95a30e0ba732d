"""Words of bits. Cython takes a vector for an integer, and emits its operators unchanged."""

from libc.stdint cimport uint64_t


cdef extern from "sequence/words.h" nogil:
    enum:
        VECTOR_BYTES

    ctypedef uint64_t vbits
    # Not `long long`, which a fused type could not tell from `uint64_t`.
    ctypedef unsigned long uint128

    vbits repeat(uint64_t word)
    vbits add_lanes(vbits a, vbits b, int lane_bytes)


# Which recurrence a kernel runs. Only the types matter: they make one copy of it for each.
cdef struct Edits:  # Myers' algorithm, for the number of edits
    char unused

cdef struct Common:  # Allison and Dix's, for the longest common subsequence
    char unused

ctypedef fused Recurrence:
    Edits
    Common
