"""Between the two forms of a binary tree: `store.pxd` and `packed.pxd`."""

from libc.math cimport floor, log2
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from bits cimport count_bits
from memory cimport address
from sorting cimport bit_length
from tree.packed cimport (
    LEVEL_PADDING, LISTS, SHORT_LEVELS, PackedNode, PackedTree, both_halves, column_in,
    float_order, is_mask, ordered_value, share_of, sortable, threshold_of, view_packed,
)
from tree.store cimport (
    LEAF, LEVEL_LIST, LEVEL_MASK, MASK_LEVELS, THRESHOLD, Kind, Slice, TreeNode, column_of,
    kind_of, make_rule,
)

import numpy as np

cdef enum:
    MOST_COUNT = 65535

ctypedef fused size:
    int32_t
    double

# A small tree is packed in the time of a few look-ups and conversions, so those are done once.
cdef object empty = np.empty, UINT8, UINT16, UINT32, UINT64, INT64, FLOAT64
UINT8, UINT16, UINT32, UINT64, INT64, FLOAT64 = map(np.dtype, ["u1", "u2", "u4", "u8", "i8", "f8"])

cdef struct Survey:
    bint fits
    bint has_masks
    bint counted  # every share in a mixed leaf is a count over a total, of 16 bits
    Py_ssize_t last_column
    Py_ssize_t n_entries  # of the mixed leaves
    Py_ssize_t n_levels


cdef inline uint32_t threshold_test(double threshold) noexcept nogil:
    cdef float nearest = <float>threshold
    return float_order(nearest) - (nearest > threshold)


cdef inline uint32_t flip_mask(uint32_t mask) noexcept nogil:
    """Between a mask of the codes that go right and a test, which has code 0 clear on top."""
    cdef uint32_t flipped = 0
    cdef int code
    for code in range(SHORT_LEVELS):
        flipped |= (~mask >> code & 1) << (31 - code)
    return flipped


cdef inline bint lists_levels(const TreeNode* node) noexcept nogil:
    """A full mask is listed too: as a test of 0 it would send later categories right."""
    return kind_of(node) == LEVEL_LIST or (
        kind_of(node) == LEVEL_MASK and node.test.mask >= 0xFFFFFFFFU
    )


cdef inline Py_ssize_t count_listed(const TreeNode* node) noexcept nogil:
    return node.test.listed.size if kind_of(node) == LEVEL_LIST else count_bits(node.test.mask)


cdef inline void list_levels(
    const TreeNode* node, const int32_t* levels, int32_t* codes
) noexcept nogil:
    cdef int32_t code, n = 0
    if kind_of(node) == LEVEL_LIST:
        memcpy(codes, levels + node.test.listed.start, 4 * node.test.listed.size)
        return
    for code in range(MASK_LEVELS):
        codes[n] = code
        n += node.test.mask >> code & 1


cdef class _Packer:
    cdef const TreeNode* nodes
    cdef const int32_t* levels
    cdef const double* weights
    cdef const double* values
    cdef const int32_t* classes  # NULL in a regressor
    cdef Py_ssize_t n, n_outputs

    def __init__(self, nodes, Py_ssize_t n_outputs):
        self.nodes = <const TreeNode*>address(nodes.splits)
        self.levels = <const int32_t*>address(nodes.levels)
        self.weights = <const double*>address(nodes.weights)
        self.values = <const double*>address(nodes.values)
        if len(nodes.classes):
            self.classes = <const int32_t*>address(nodes.classes)
        self.n, self.n_outputs = len(nodes.splits), n_outputs

    cdef inline bint is_mixed(self, Slice listed) noexcept nogil:
        return self.classes != NULL and (listed.size > 1 or self.values[listed.start] != 1)

    cdef Survey survey(self) noexcept nogil:
        cdef Survey found = Survey(True, False, self.n_outputs == 1, 0, 0, 0)
        cdef const TreeNode* node
        cdef Py_ssize_t at, k
        cdef double total, share
        for at in range(self.n):
            node = &self.nodes[at]
            found.last_column = max(found.last_column, column_of(node))
            found.has_masks |= kind_of(node) == LEVEL_MASK
            if lists_levels(node):
                found.n_levels += 1 + count_listed(node)
            found.fits &= kind_of(node) <= LEVEL_LIST
            if self.classes != NULL and kind_of(node) == LEAF and self.is_mixed(node.test.listed):
                found.n_entries += node.test.listed.size
                total = self.weights[at]
                found.counted &= 1 <= total <= MOST_COUNT and total == floor(total)
                for k in range(node.test.listed.size):
                    share = self.values[node.test.listed.start + k]
                    found.counted &= floor(share * total + 0.5) / total == share
        return found

    cdef bint pack_splits(
        self, PackedNode* packed, uint32_t* rests, int column_bits, int child_shift,
        int64_t* leaves, int32_t* levels,
    ) noexcept nogil:
        """Return whether every threshold fits."""
        cdef Py_ssize_t at, n_leaves = 0, n_levels = 0
        cdef const TreeNode* node
        cdef uint64_t rest, overflow = 0
        cdef uint32_t link, test
        for at in range(self.n):
            node = &self.nodes[at]
            if kind_of(node) == LEAF:
                packed[at].link = <uint32_t>at << child_shift
                leaves[n_leaves] = at
                n_leaves += 1
                continue
            link = <uint32_t>node.first_child << child_shift | (column_of(node) + 1) << 1
            link |= ~node.rule & 1
            if kind_of(node) == THRESHOLD:
                test = threshold_test(node.test.threshold)
                rest = <uint64_t>sortable(node.test.threshold) - sortable(ordered_value(test))
                overflow |= rest >> 32
            elif lists_levels(node):
                test, rest, levels[n_levels] = n_levels, count_listed(node), link
                list_levels(node, self.levels, levels + n_levels + 1)
                n_levels += 1 + rest
                link = <uint32_t>at << child_shift | LISTS
            else:
                test, rest = flip_mask(node.test.mask), 0
                link |= 2U << column_bits
            packed[at], rests[at] = PackedNode(link, test), rest
        return not overflow

    cdef void pack_numbers(
        self, PackedNode* packed, uint32_t* rests, const int64_t* leaves, bint lines_by_node
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef uint64_t bits
        for i in range(self.n // 2 + 1):
            bits = leaves[i] if lines_by_node else i
            if self.n_outputs == 1:
                memcpy(&bits, &self.values[leaves[i]], 8)
            packed[leaves[i]].test, rests[leaves[i]] = bits, bits >> 32

    cdef void pack_classes(
        self, PackedNode* packed, uint32_t* rests, const int64_t* leaves, uint16_t* classes,
        uint16_t* counts, double* shares,
    ) noexcept nogil:
        cdef Py_ssize_t i, k, at, n_entries = 0
        cdef Slice listed
        for i in range(self.n // 2 + 1):
            at = leaves[i]
            listed = self.nodes[at].test.listed
            packed[at].test, rests[at] = self.classes[listed.start], 1
            if not self.is_mixed(listed):
                continue
            packed[at].test, rests[at] = ~n_entries, listed.size
            if counts != NULL:
                rests[at] |= <uint32_t>self.weights[at] << 16
            for k in range(listed.start, listed.start + listed.size):
                classes[n_entries] = self.classes[k]
                if counts != NULL:
                    counts[n_entries] = <uint16_t>(self.values[k] * self.weights[at] + 0.5)
                else:
                    shares[n_entries] = self.values[k]
                n_entries += 1


def pack(nodes, Py_ssize_t n_outputs, bint lines_by_node):
    """Return the leaves' numbers and the fields of `Packed` for walking, or None if they overflow.

    With several numeric outputs, a leaf points at the line of its node, or else of its leaf.
    """
    cdef _Packer packer = _Packer(nodes, n_outputs)
    cdef Survey found
    with nogil:
        found = packer.survey()
    cdef int column_bits = bit_length(found.last_column + 1)
    cdef int child_shift = column_bits + 1 + found.has_masks
    if not found.fits or child_shift + bit_length(packer.n) > 32 or (
        max(found.n_entries, found.n_levels) >> 31
    ):
        return None
    fields = {
        "nodes": empty(packer.n, UINT64),
        "rests": empty(packer.n, UINT32),
        "column_bits": column_bits,
        "child_shift": child_shift,
    }
    cdef PackedNode* packed = <PackedNode*>address(fields["nodes"])
    cdef uint32_t* rests = <uint32_t*>address(fields["rests"])
    cdef uint16_t* classes = NULL
    cdef uint16_t* counts = NULL
    cdef double* shares = NULL
    if found.n_entries:
        fields["classes"] = np.empty(found.n_entries, np.uint16)
        classes = <uint16_t*>address(fields["classes"])
        if found.counted:
            fields["counts"] = np.empty(found.n_entries, np.uint16)
            counts = <uint16_t*>address(fields["counts"])
        else:
            fields["values"] = np.empty(found.n_entries)
            shares = <double*>address(fields["values"])
    cdef int32_t* levels = NULL
    if found.n_levels:
        fields["levels"] = np.zeros(found.n_levels + LEVEL_PADDING, np.int32)
        levels = <int32_t*>address(fields["levels"])
    leaf_array = empty(packer.n // 2 + 1, INT64)
    cdef int64_t* leaves = <int64_t*>address(leaf_array)
    with nogil:
        found.fits = packer.pack_splits(packed, rests, column_bits, child_shift, leaves, levels)
        if packer.classes == NULL:
            packer.pack_numbers(packed, rests, leaves, lines_by_node)
        else:
            packer.pack_classes(packed, rests, leaves, classes, counts, shares)
    return (leaf_array, fields) if found.fits else None


cdef inline object narrowest(double largest):
    return UINT8 if largest < 1 << 8 else UINT16 if largest < 1 << 16 else UINT32


cdef object take_as(const size* sizes, const int64_t* places, Py_ssize_t n, dtype):
    taken = empty(n, dtype)
    cdef void* target = address(taken)
    cdef Py_ssize_t i, width = dtype.itemsize
    for i in range(n):
        if width == 1:
            (<uint8_t*>target)[i] = <uint8_t>sizes[places[i]]
        elif width == 2:
            (<uint16_t*>target)[i] = <uint16_t>sizes[places[i]]
        elif width == 4:
            (<uint32_t*>target)[i] = <uint32_t>sizes[places[i]]
        else:
            (<double*>target)[i] = sizes[places[i]]
    return taken


def pack_sizes(nodes, leaves):
    """The leaves' rows and weights in the narrowest types. Weights equal to the rows are None."""
    cdef const int32_t* n_rows = <const int32_t*>address(nodes.n_rows)
    cdef const double* weights = <const double*>address(nodes.weights)
    cdef const int64_t* places = <const int64_t*>address(leaves)
    cdef double weight, most_weight = 0
    cdef int32_t most_rows = 0
    cdef bint whole = True, differ = False
    cdef Py_ssize_t i
    for i in range(len(leaves)):
        weight = weights[places[i]]
        most_rows, most_weight = max(most_rows, n_rows[places[i]]), max(most_weight, weight)
        differ |= weight != n_rows[places[i]]
        whole &= weight < 1LL << 32 and weight == <int64_t>weight
    kept = None
    if differ:
        kept = take_as(weights, places, len(leaves), narrowest(most_weight) if whole else FLOAT64)
    return take_as(n_rows, places, len(leaves), narrowest(most_rows)), kept


def unpack_splits(packed):
    """The splits as `Nodes` has them. A leaf's test is its two halves."""
    cdef PackedTree tree
    view_packed(packed, &tree)
    splits = np.empty(tree.n_nodes, "V16")
    cdef TreeNode* nodes = <TreeNode*>address(splits)
    cdef Py_ssize_t at
    cdef PackedNode node
    cdef Kind kind
    with nogil:
        for at in range(tree.n_nodes):
            node = tree.nodes[at]
            if column_in(&tree, node.link) >= 0 and is_mask(&tree, node.link):
                kind, nodes[at].test.mask = LEVEL_MASK, flip_mask(node.test)
            elif column_in(&tree, node.link) >= 0:
                kind, nodes[at].test.threshold = THRESHOLD, threshold_of(&tree, at)
            elif node.link & LISTS:
                kind, nodes[at].test.listed = LEVEL_LIST, Slice(node.test + 1, tree.rests[at])
                node.link = tree.levels[node.test]
            else:
                nodes[at].test.mask = both_halves(&tree, at)
                nodes[at].rule, nodes[at].first_child = make_rule(0, LEAF, False), -1
                continue
            nodes[at].first_child = node.link >> tree.child_shift
            nodes[at].rule = make_rule(column_in(&tree, node.link), kind, ~node.link & 1)
    return splits


def unpack_classes(packed, splits, const int64_t[::1] leaves):
    """Return the leaves' classes and shares, and point the splits at them."""
    cdef PackedTree tree
    view_packed(packed, &tree)
    cdef TreeNode* nodes = <TreeNode*>address(splits)
    cdef Py_ssize_t i, k, at, first, n = 0, room = leaves.shape[0]
    room += 0 if packed.classes is None else len(packed.classes)
    class_array, share_array = np.empty(room, np.int32), np.ones(room)
    cdef int32_t[::1] classes = class_array
    cdef double[::1] shares = share_array
    with nogil:
        for i in range(leaves.shape[0]):
            at = leaves[i]
            nodes[at].test.listed = Slice(n, tree.rests[at] & MOST_COUNT)
            classes[n] = first = <int32_t>tree.nodes[at].test
            if first < 0:
                for k in range(nodes[at].test.listed.size):
                    classes[n + k] = tree.classes[~first + k]
                    shares[n + k] = share_of(&tree, at, ~first + k)
            n += nodes[at].test.listed.size
    return class_array[:n], share_array[:n]


def add_up_rows(const int32_t[:] first_children, int32_t[::1] n_rows, double[::1] weights):
    cdef Py_ssize_t at, left
    with nogil:
        for at in range(first_children.shape[0] - 1, -1, -1):
            left = first_children[at]
            if left >= 0:
                n_rows[at] = n_rows[left] + n_rows[left + 1]
                weights[at] = weights[left] + weights[left + 1]


def merge_moments(
    const int32_t[:] first_children,
    const double[::1] weights,
    double[:, ::1] means,
    double[::1] variances,
):
    """Give inner nodes the mean and variance of their two children together."""
    cdef Py_ssize_t at, left, output, n_outputs = means.shape[1]
    cdef double a, b, gap, gaps
    with nogil:
        for at in range(first_children.shape[0] - 1, -1, -1):
            left = first_children[at]
            if left < 0:
                continue
            a, b, gaps = weights[left] / weights[at], weights[left + 1] / weights[at], 0
            for output in range(n_outputs):
                gap = means[left + 1, output] - means[left, output]
                means[at, output] = (
                    means[left, output] + b * gap if b < a else means[left + 1, output] - a * gap
                )
                gaps += gap * gap
            variances[at] = a * variances[left] + b * variances[left + 1] + a * b * gaps / n_outputs


def find_impurities(nodes, Py_ssize_t n_classes, Py_ssize_t n_outputs, bint entropy):
    """Fill in a classifier's impurities, from the class weights that its leaves pass up."""
    cdef const TreeNode* splits = <const TreeNode*>address(nodes.splits)
    cdef const double[::1] weights = nodes.weights, shares = nodes.values
    cdef const int32_t[::1] classes = nodes.classes
    cdef double[::1] impurities = nodes.impurities
    cdef double[:, ::1] totals = np.empty((weights.shape[0], n_classes))
    cdef Py_ssize_t at, left, k
    cdef double impurity
    cdef Slice listed
    with nogil:
        for at in range(weights.shape[0] - 1, -1, -1):
            left, listed, impurity = splits[at].first_child, splits[at].test.listed, 0
            if left < 0:
                memset(&totals[at, 0], 0, n_classes * sizeof(double))
                for k in range(listed.start, listed.start + listed.size):
                    totals[at, classes[k]] = shares[k] * weights[at]
                    impurity += impurity_term(shares[k], entropy)
            else:
                for k in range(n_classes):
                    totals[at, k] = totals[left, k] + totals[left + 1, k]
                for k in range(n_classes):
                    impurity += impurity_term(totals[at, k] / weights[at], entropy)
            impurities[at] = max(impurity / n_outputs, 0.0)


cdef inline double impurity_term(double share, bint entropy) noexcept nogil:
    if entropy:
        return -share * log2(share) if share > 0 else 0
    return share * (1 - share)
