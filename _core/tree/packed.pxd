"""The packed form of a binary tree: 8 bytes a node to walk it, and 4 more to restore it exactly.

A node is one word: a *test* in its high half and a *link* in its low half. From the low bits up,
the link holds whether missing values go left, the column + 1, whether the test is a mask, and the
first child. Each value of a row becomes a 32-bit *key*. Widened to 64 bits, it makes every kind of
split one step:

    go right if (node << key) < key        (a shift uses the low 6 bits of the key)

- A number's key is its float32 order, rounded up, and widens into the high half; the test is the
  threshold's, rounded down. That is exact, but for a rounded number just above the test: see
  `is_close_call`.
- The key of a missing value, or of one of the first 32 categories, shifts one bit of the node to
  the top, and widens to just under 2**63. So the row goes right if that bit is clear.
- A leaf links to itself through column 0, whose key is 0, so a row that has arrived stays. A split
  that lists its levels looks like a leaf with the lowest bit set, and is settled apart.
"""

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from memory cimport address, address_or_null

cdef enum:
    SHORT_LEVELS = 32
    # A listing split's test is a place in the tree's levels: its real link, then the sorted
    # codes that go right. Its rest is their number.
    LISTS = 1
    LEVEL_PADDING = 16  # readable places after the levels

cdef extern from *:
    # Keys above those of all numbers.
    const uint32_t FIRST_BIT_KEY "0xFFFFFFC0U"
    const uint32_t MISSING_KEY "0xFFFFFFFFU"

cdef struct PackedNode:
    uint32_t link
    uint32_t test

cdef struct PackedTree:
    # A threshold's rest is how many float64 steps above the test it lies.
    # In a regressor's leaf, test and rest are the halves of its one value, or test is its line of
    # `values`. In a classifier's, test is its one class, or else ~test is the first of its
    # `classes`, and rest holds their number and, above 16 bits, the sum of their counts.
    const PackedNode* nodes
    const uint32_t* rests
    const int32_t* levels
    const uint16_t* classes
    const uint16_t* counts  # NULL where `values` holds the classes' shares
    const double* values
    Py_ssize_t n_nodes
    uint32_t column_mask  # of twice the column + 1
    int child_shift


cdef inline int64_t sortable(double value) noexcept nogil:
    """An integer that orders as the value does. Zero has one sign."""
    cdef int64_t bits
    value += 0.0
    memcpy(&bits, &value, 8)
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFFLL)


cdef inline uint32_t float_order(float value) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &value, 4)
    return 0U - bits if bits >> 31 else bits | 0x80000000U


cdef inline double ordered_value(uint32_t order) noexcept nogil:
    cdef uint32_t bits = order & 0x7FFFFFFFU if order >> 31 else 0U - order
    cdef float value
    memcpy(&value, &bits, 4)
    return value


cdef inline uint32_t level_key(int32_t code) noexcept nogil:
    """A missing value's code is -1. A later category goes left at every mask."""
    return MISSING_KEY if code < 0 else FIRST_BIT_KEY + code if code < SHORT_LEVELS else 0


cdef inline uint64_t widen_key(uint64_t key) noexcept nogil:
    cdef uint64_t as_number = key << 32, as_bit = key | 0x7FFFFFFF00000000ULL
    return as_number if key < FIRST_BIT_KEY else as_bit


cdef inline uint64_t step_from(uint64_t node, uint64_t key, int child_shift) noexcept nogil:
    return <uint64_t>(<uint32_t>node >> child_shift) + <uint64_t>(node << (key & 63) < key)


cdef inline bint is_close_call(uint64_t node, uint64_t key) noexcept nogil:
    """Whether the key's high half may be just one above the test."""
    return key - node <= 1ULL << 32


cdef inline double threshold_of(const PackedTree* tree, Py_ssize_t at) noexcept nogil:
    cdef int64_t bits = sortable(ordered_value(tree.nodes[at].test)) + tree.rests[at]
    cdef double threshold
    bits ^= (bits >> 63) & 0x7FFFFFFFFFFFFFFFLL
    memcpy(&threshold, &bits, 8)
    return threshold


cdef inline uint64_t both_halves(const PackedTree* tree, Py_ssize_t at) noexcept nogil:
    return <uint64_t>tree.rests[at] << 32 | tree.nodes[at].test


cdef inline double value_of(const PackedTree* tree, Py_ssize_t leaf) noexcept nogil:
    cdef uint64_t bits = both_halves(tree, leaf)
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline double share_of(const PackedTree* tree, Py_ssize_t leaf, Py_ssize_t k) noexcept nogil:
    if tree.counts == NULL:
        return tree.values[k]
    return <double>tree.counts[k] / <double><int32_t>(tree.rests[leaf] >> 16)


cdef inline Py_ssize_t column_in(const PackedTree* tree, uint32_t link) noexcept nogil:
    """The column, or -1 where a row stops."""
    return <Py_ssize_t>((link & tree.column_mask) >> 1) - 1


cdef inline bint is_mask(const PackedTree* tree, uint32_t link) noexcept nogil:
    """A tree without masks has no bit for this."""
    return link & (tree.column_mask + 2) & ((1U << tree.child_shift) - 1) != 0


cdef inline bint has_masks(const PackedTree* tree) noexcept nogil:
    return is_mask(tree, 0xFFFFFFFFU)


cdef inline int view_packed(object packed, PackedTree* tree) except -1:
    tree.nodes = <const PackedNode*>address(packed.nodes)
    tree.rests = <const uint32_t*>address(packed.rests)
    tree.n_nodes = len(packed.rests)
    tree.child_shift = packed.child_shift
    tree.column_mask = (2U << packed.column_bits) - 2
    tree.levels = <const int32_t*>address_or_null(packed.levels)
    tree.classes = <const uint16_t*>address_or_null(packed.classes)
    tree.counts = <const uint16_t*>address_or_null(packed.counts)
    tree.values = <const double*>address_or_null(packed.values)
    return 0
