"""Sorting a node's samples by marking their ranks in a set of bits.

The marks below a rank say how many of the node's values are lower, so nothing is compared.
"""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from bits cimport count_bits
from memory cimport take
from sorting cimport sort_keys

cdef enum:
    LEAST_MARKED = 12  # keys
    MOST_WORDS_PER_KEY = 4

cdef struct Marking:
    uint64_t* words
    uint32_t* n_before  # [word]: the marks in earlier ones
    uint32_t* starts  # [value that occurs]: where its next key goes


cdef inline Marking allocate_marking(list owned, Py_ssize_t n_rows) except *:
    cdef Py_ssize_t n_words = (n_rows >> 6) + 2
    return Marking(
        <uint64_t*>take(owned, 8 * n_words),
        <uint32_t*>take(owned, 4 * n_words),
        <uint32_t*>take(owned, 4 * (n_rows + 1)),
    )


cdef inline Py_ssize_t mark_ranks(
    Marking marking, const uint64_t* keys, Py_ssize_t n, uint32_t lowest, Py_ssize_t n_words
) noexcept nogil:
    """Return how many distinct ones there are."""
    cdef Py_ssize_t i, n_marks = 0
    cdef uint32_t bit
    memset(marking.words, 0, 8 * n_words)
    for i in range(n):
        bit = (keys[i] >> 32) - lowest
        marking.words[bit >> 6] |= 1ULL << (bit & 63)
    for i in range(n_words):
        marking.n_before[i] = n_marks
        n_marks += count_bits(marking.words[i])
    return n_marks


cdef inline Py_ssize_t marks_below(Marking marking, uint64_t key, uint32_t lowest) noexcept nogil:
    cdef uint32_t bit = (key >> 32) - lowest
    return marking.n_before[bit >> 6] + count_bits(
        marking.words[bit >> 6] & ((1ULL << (bit & 63)) - 1)
    )


cdef inline void sort_by_rank(
    Marking marking, uint64_t* keys, uint64_t* spare, Py_ssize_t n, uint32_t lowest,
    uint32_t highest,
) noexcept nogil:
    """As `sort_keys`, for keys of rank << 32 | sample that come in order of sample."""
    cdef Py_ssize_t i, value, n_values, n_words = ((highest - lowest) >> 6) + 1
    cdef uint32_t start = 0
    if n < LEAST_MARKED or n_words > MOST_WORDS_PER_KEY * n:
        sort_keys(keys, spare, n)
        return
    n_values = mark_ranks(marking, keys, n, lowest, n_words)
    memcpy(spare, keys, 8 * n)
    if n_values == n:
        for i in range(n):
            keys[marks_below(marking, spare[i], lowest)] = spare[i]
        return
    memset(marking.starts, 0, 4 * n_values)
    for i in range(n):
        marking.starts[marks_below(marking, spare[i], lowest)] += 1
    for value in range(n_values):
        marking.starts[value], start = start, start + marking.starts[value]
    for i in range(n):
        value = marks_below(marking, spare[i], lowest)
        keys[marking.starts[value]] = spare[i]
        marking.starts[value] += 1
