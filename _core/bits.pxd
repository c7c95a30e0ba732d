"""The set bits of a word."""

from libc.stdint cimport uint64_t


cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t bits)  # There must be one.
    int count_bits "__builtin_popcountll"(uint64_t bits)
