"""Losses on the rows that a tree did not draw: of the forest so far, and with a column permuted."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from forest.cells cimport Cells, read_cell, view_cells
from forest.tally cimport Tally, add_up, score
from memory cimport address, address_or_null, take
from tree.leaves cimport Outputs, add_leaves
from tree.lists cimport Places
from tree.packed cimport PackedTree
from tree.plain_walk cimport view_either
from tree.store cimport LEAF, Slice, Tree, TreeNode, column_of, kind_of, next_node

import numpy as np

cdef enum:
    WALKERS = 256  # that go down together, so that their memory reads overlap
    TREES_PER_CHECKPOINT = 64
    STEPS_PER_CHECKPOINT = 1 << 20

cdef struct Walker:
    int32_t node
    int32_t row
    int32_t column  # which reads `stand_in` instead of the row's own value
    double stand_in
    double plain_loss

cdef struct Permuting:
    Cells cells
    const TreeNode* nodes
    const int32_t* levels
    const double* answers  # [node, output]
    const double* truths  # [row, output]
    Py_ssize_t n_outputs
    bint classifies
    double* rises  # [column]
    Walker* walkers
    Py_ssize_t n_walkers
    Py_ssize_t n_steps


cdef inline double loss_of(
    const double* answer, const double* truth, Py_ssize_t n_outputs, bint classifies
) noexcept nogil:
    """Whether any class is wrong, or the mean squared error of the outputs."""
    cdef Py_ssize_t k
    cdef double total = 0
    for k in range(n_outputs):
        total += (answer[k] - truth[k]) * (answer[k] - truth[k])
    return <double>(total > 0) if classifies else total / n_outputs


def find_votes(tree, const int32_t[::1] output_of):
    """[node, output]: the first most probable class in each leaf. `output_of` is by class."""
    cdef const TreeNode* nodes = <const TreeNode*>address(tree.splits)
    cdef const int32_t[::1] classes = tree.classes
    cdef const double[::1] shares = tree.values
    cdef Py_ssize_t n_outputs = output_of[output_of.shape[0] - 1] + 1, at, k, output
    cdef double[:, ::1] votes = np.zeros((len(tree), n_outputs))
    cdef double[::1] best = np.empty(n_outputs)
    cdef Slice listed
    with nogil:
        for at in range(votes.shape[0]):
            if kind_of(&nodes[at]) != LEAF:
                continue
            listed = nodes[at].test.listed
            for output in range(n_outputs):
                best[output] = -1
            for k in range(listed.start, listed.start + listed.size):
                output = output_of[classes[k]]
                if shares[k] > best[output] or (
                    shares[k] == best[output] and classes[k] < votes[at, output]
                ):
                    best[output], votes[at, output] = shares[k], classes[k]
    return np.asarray(votes)


def add_trees(
    grove,
    bint votes,
    const int32_t[:, ::1] leaves,
    const uint8_t[:, ::1] left_out,
    const double[:, ::1] truths,
    class_ends,
    int exponent,
    Py_ssize_t start,
    Py_ssize_t stop,
    checkpoint,
):
    """After each tree, these rows' total loss, and how many of them it is the first to judge.

    `leaves` is [tree, row], and `left_out` has a bit for each of those, lowest bit first.
    """
    cdef Py_ssize_t n_trees = leaves.shape[0], n = stop - start, t, row
    cdef list owned = []
    cdef PackedTree* packed = <PackedTree*>take(owned, n_trees * sizeof(PackedTree))
    cdef Tree* plain = <Tree*>take(owned, n_trees * sizeof(Tree))
    for t, tree in enumerate(grove.stored):
        view_either(tree, &packed[t], &plain[t])
    cdef Outputs outputs = Outputs(grove.width, <int32_t*>address_or_null(grove.output_of), votes)
    cdef Tally tally = Tally(
        &truths[start, 0],
        <int64_t*>address_or_null(class_ends),
        truths.shape[1],
        outputs.width,
        exponent,
        <double*>take(owned, 8 * n * outputs.width),
        <double*>take(owned, 8 * (n + 3)),
        <int32_t*>take(owned, 4 * n),
        <int32_t*>take(owned, 4 * n),
    )
    cdef Places voted = Places(<uint32_t*>take(owned, 4 * n), <uint32_t*>take(owned, 4 * n), 0)
    cdef double[:, ::1] totals = np.empty((2, n_trees))
    with nogil:
        for t in range(n_trees):
            voted.n = 0
            for row in range(start, stop):
                voted.rows[voted.n], voted.nodes[voted.n] = row - start, leaves[t, row]
                voted.n += left_out[t, row >> 3] >> (row & 7) & 1
            add_leaves(&packed[t], &plain[t], voted, &outputs, tally.sums)
            totals[1, t] = score(&tally, voted)
            totals[0, t] = add_up(tally.losses, n)
            if t % TREES_PER_CHECKPOINT == 0:
                with gil:
                    checkpoint()
    return np.asarray(totals)


cdef inline double leaf_loss(const Permuting* job, Py_ssize_t leaf, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t n = job.n_outputs
    return loss_of(job.answers + leaf * n, job.truths + row * n, n, job.classifies)


cdef void finish_walks(Permuting* job) noexcept nogil:
    """Take the waiting walkers to their leaves, and add up how much their losses rose."""
    cdef Py_ssize_t i, n, j
    cdef Walker walker
    cdef const TreeNode* node
    cdef double value
    while job.n_walkers:
        n, job.n_walkers = job.n_walkers, 0
        job.n_steps += n
        for i in range(n):
            walker = job.walkers[i]
            node = &job.nodes[walker.node]
            if kind_of(node) == LEAF:
                value = leaf_loss(job, walker.node, walker.row)
                job.rises[walker.column] += value - walker.plain_loss
                continue
            j = column_of(node)
            value = read_cell(&job.cells, walker.row, j)
            value = walker.stand_in if j == walker.column else value
            walker.node = next_node(node, job.levels, value)
            job.walkers[job.n_walkers] = walker
            job.n_walkers += 1


cdef inline Py_ssize_t trace(const Permuting* job, Py_ssize_t row, int32_t* path) noexcept nogil:
    """List the nodes that a row passes. Return its leaf's depth."""
    cdef Py_ssize_t depth = 0
    cdef const TreeNode* node = job.nodes
    while kind_of(node) != LEAF:
        depth += 1
        path[depth] = next_node(node, job.levels, read_cell(&job.cells, row, column_of(node)))
        node = &job.nodes[path[depth]]
    return depth


def permuted_losses(
    source,
    tree,
    const double[:, ::1] answers,
    const double[:, ::1] truths,
    bint classifies,
    const int64_t[::1] ring,
    const int64_t[::1] shifts,
    checkpoint,
):
    """By column, how much the tree's total loss on the rows in `ring` rises when it is permuted.

    In column j, a row takes the value of the row `shifts[j]` places on in the ring. That matters
    only from the first node on the row's path that sends the new value another way.
    """
    cdef list owned = []
    cdef double[::1] rises = np.zeros(shifts.shape[0])
    cdef int32_t* path = <int32_t*>take(owned, 4 * len(tree))
    cdef int32_t[::1] strayed = np.full(shifts.shape[0], -1, np.int32)  # the last row that did
    cdef Py_ssize_t i, j, step, depth, donor, n = ring.shape[0]
    cdef Walker walker
    cdef Permuting job
    view_cells(source, owned, &job.cells)
    job.nodes = <const TreeNode*>address(tree.splits)
    job.levels = <const int32_t*>address(tree.levels)
    job.answers, job.truths, job.rises = &answers[0, 0], &truths[0, 0], &rises[0]
    job.n_outputs, job.classifies = truths.shape[1], classifies
    job.walkers = <Walker*>take(owned, WALKERS * sizeof(Walker))
    job.n_walkers = job.n_steps = 0
    with nogil:
        for i in range(n):
            walker.row = ring[i]
            depth = trace(&job, walker.row, path)
            walker.plain_loss = leaf_loss(&job, path[depth], walker.row)
            for step in range(depth):
                j = walker.column = column_of(&job.nodes[path[step]])
                if strayed[j] == i:
                    continue
                donor = i + shifts[j]
                walker.stand_in = read_cell(&job.cells, ring[donor - n * (donor >= n)], j)
                walker.node = next_node(&job.nodes[path[step]], job.levels, walker.stand_in)
                if walker.node != path[step + 1]:
                    strayed[j] = i
                    job.walkers[job.n_walkers] = walker
                    job.n_walkers += 1
                if job.n_walkers == WALKERS:
                    finish_walks(&job)
            job.n_steps += depth
            if job.n_steps > STEPS_PER_CHECKPOINT:
                job.n_steps = 0
                with gil:
                    checkpoint()
        finish_walks(&job)
    return np.asarray(rises)
