"""Adding a leaf's prediction, or its vote, to a row's sums."""

from libc.stdint cimport int32_t, uint32_t

from tree.lists cimport Places
from tree.packed cimport PackedTree, share_of, value_of
from tree.store cimport Slice, Tree

cdef enum:
    BATCH = 8  # leaves that are read before any is added, so that the reads overlap

cdef struct Outputs:
    Py_ssize_t width
    const int32_t* output_of  # [class], or NULL in a regressor
    bint votes

cdef struct Ballot:
    int32_t label
    double share


cdef inline void consider(
    Ballot* ballot, int32_t label, double share, const Outputs* outputs, double* sums
) noexcept nogil:
    """A leaf lists its classes by output. The vote is cast when the next output's begin."""
    if ballot.label >= 0 and outputs.output_of[label] != outputs.output_of[ballot.label]:
        sums[ballot.label] += 1
        ballot.share = -1
    if share > ballot.share or (share == ballot.share and label < ballot.label):
        ballot[0] = Ballot(label, share)


cdef inline void add_packed_leaf(
    const PackedTree* tree, Py_ssize_t leaf, const Outputs* outputs, double* sums
) noexcept nogil:
    cdef Py_ssize_t k, test = <int32_t>tree.nodes[leaf].test
    cdef Ballot ballot
    if outputs.output_of == NULL:
        if outputs.width == 1:
            sums[0] += value_of(tree, leaf)
        else:
            for k in range(outputs.width):
                sums[k] += tree.values[test * outputs.width + k]
    elif test >= 0:
        sums[test] += 1
    elif outputs.votes:
        ballot = Ballot(-1, 0)
        for k in range(~test, ~test + (tree.rests[leaf] & 0xFFFF)):
            consider(&ballot, tree.classes[k], share_of(tree, leaf, k), outputs, sums)
        sums[ballot.label] += 1
    else:
        for k in range(~test, ~test + (tree.rests[leaf] & 0xFFFF)):
            sums[tree.classes[k]] += share_of(tree, leaf, k)


cdef inline void add_packed_leaves(
    const PackedTree* tree, Places arrived, const Outputs* outputs, double* sums
) noexcept nogil:
    cdef Py_ssize_t i = 0, k, width = outputs.width
    cdef double* lines[BATCH]
    cdef double values[BATCH]
    cdef int32_t labels[BATCH]
    while outputs.output_of == NULL and width == 1 and i + BATCH <= arrived.n:
        for k in range(BATCH):
            lines[k], values[k] = sums + arrived.rows[i + k], value_of(tree, arrived.nodes[i + k])
        for k in range(BATCH):
            lines[k][0] += values[k]
        i += BATCH
    while outputs.output_of != NULL and i + BATCH <= arrived.n:
        for k in range(BATCH):
            labels[k] = tree.nodes[arrived.nodes[i + k]].test
            lines[k] = sums + arrived.rows[i + k] * width
        for k in range(BATCH):
            if labels[k] >= 0:
                lines[k][labels[k]] += 1
            else:
                add_packed_leaf(tree, arrived.nodes[i + k], outputs, lines[k])
        i += BATCH
    for k in range(i, arrived.n):
        add_packed_leaf(tree, arrived.nodes[k], outputs, sums + arrived.rows[k] * width)


cdef inline Py_ssize_t drop_decided(
    uint32_t* rows, Py_ssize_t n, const double* sums, Py_ssize_t width, Py_ssize_t n_trees_left
) noexcept nogil:
    """Keep the rows whose first class the other trees could still overtake. Count them."""
    cdef Py_ssize_t i, k, n_open = 0
    cdef double first, second, lead = n_trees_left + 0.01  # far more than sums are rounded by
    cdef const double* line
    for i in range(n):
        line, first, second = sums + rows[i] * width, 0, 0
        for k in range(width):
            second = max(second, min(first, line[k]))
            first = max(first, line[k])
        rows[n_open] = rows[i]
        n_open += first - second <= lead
    return n_open


cdef inline void add_leaf(
    const Tree* tree, Py_ssize_t leaf, double share, const Outputs* outputs, double* sums
) noexcept nogil:
    cdef Slice listed = tree.nodes[leaf].test.listed
    cdef Ballot ballot = Ballot(-1, 0)
    cdef Py_ssize_t k
    if outputs.output_of == NULL:
        for k in range(outputs.width):
            sums[k] += share * tree.values[leaf * outputs.width + k]
    elif outputs.votes:
        for k in range(listed.start, listed.start + listed.size):
            consider(&ballot, tree.classes[k], tree.values[k], outputs, sums)
        sums[ballot.label] += 1
    else:
        for k in range(listed.start, listed.start + listed.size):
            sums[tree.classes[k]] += share * tree.values[k]


cdef inline void add_leaves(
    const PackedTree* packed, const Tree* plain, Places arrived, const Outputs* outputs,
    double* sums,
) noexcept nogil:
    """Add each row's leaf to its line of `sums`, from the form that the tree is in."""
    cdef PackedTree tree = packed[0]
    cdef Py_ssize_t i
    if tree.nodes != NULL:
        add_packed_leaves(&tree, arrived, outputs, sums)
        return
    for i in range(arrived.n):
        add_leaf(plain, arrived.nodes[i], 1, outputs, sums + arrived.rows[i] * outputs.width)
