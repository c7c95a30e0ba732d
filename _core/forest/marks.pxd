"""A set of small integers that lists itself in order, without sorting.

Marking only stores bytes: setting bits would make each mark wait for the last one in its word.
"""

from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from bits cimport lowest_bit
from memory cimport take


cdef struct Marks:
    uint8_t* items  # 1 for each integer in the set
    uint8_t* groups  # 1 for each 64 integers that have one in the set
    uint8_t* regions  # likewise for each 64 groups
    size_t n_groups
    size_t n_regions


cdef inline Marks make_marks(list owned, Py_ssize_t limit) except *:
    cdef Py_ssize_t n = (limit >> 12) + 1
    cdef uint8_t* items = <uint8_t*>take(owned, (4096 + 64 + 1) * n)
    return Marks(items, items + 4096 * n, items + (4096 + 64) * n, (limit >> 6) + 1, n)


cdef inline void mark(Marks marks, int32_t item, bint expected) noexcept nogil:
    marks.items[item] = 1
    if not expected:
        marks.groups[item >> 6] = marks.regions[item >> 12] = 1


cdef inline bint expect(Marks marks, Py_ssize_t n_items) noexcept nogil:
    """Whether so many are to come that all groups are now marked, and only the items need be."""
    if <size_t>n_items < 8 * marks.n_groups:
        return False
    memset(marks.groups, 1, marks.n_groups)
    memset(marks.regions, 1, marks.n_regions)
    return True


cdef inline uint64_t take_bits(uint8_t* flags) noexcept nogil:
    """Clear 64 flags, and return them as bits. The product gathers eight in its top byte."""
    cdef uint64_t eight, bits = 0
    cdef Py_ssize_t k
    for k in range(8):
        memcpy(&eight, flags + 8 * k, 8)
        bits |= (eight * 0x0102040810204080ULL >> 56) << 8 * k
    memset(flags, 0, 64)
    return bits


cdef inline Py_ssize_t drain(Marks marks, int32_t* items) noexcept nogil:
    """Empty the set into `items`, lowest first. Return their number."""
    cdef size_t region, group, n = 0
    cdef uint64_t used, bits
    for region in range(marks.n_regions):
        if not marks.regions[region]:
            continue
        marks.regions[region] = 0
        used = take_bits(marks.groups + 64 * region)
        while used:
            group = region << 6 | lowest_bit(used)
            used &= used - 1
            bits = take_bits(marks.items + 64 * group)
            while bits:
                items[n] = group << 6 | lowest_bit(bits)
                bits &= bits - 1
                n += 1
    return n
