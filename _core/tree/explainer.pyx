"""Shapley values and pairwise partial dependence of trees."""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from aligned cimport take_aligned
from memory cimport address, take
from simd cimport DOUBLE_LANES, vdouble
from tree.dependence cimport Crossing, Factor, add_leaf_pairs
from tree.outline cimport Outline, Pending, Rows, Step, Term, divide, list_leaf, trace
from tree.plain_walk cimport view_tree
from tree.shapley cimport Ledger, Merge, Quadrature, Sweep, add_shapley_values, join_terms

import numpy as np

cdef enum:
    TILE = 4 * DOUBLE_LANES
    # Operations on a vector between looks for Ctrl-C: some tens of milliseconds.
    PATIENCE = 1 << 23

TILE_ROWS = TILE


cdef inline Py_ssize_t whole_vectors(Py_ssize_t n) noexcept nogil:
    return (n + DOUBLE_LANES - 1) // DOUBLE_LANES * DOUBLE_LANES


cdef void* take_unset(list owned, Py_ssize_t size) except NULL:
    """As `take`, without the cost of zeros."""
    owned.append(np.empty(size, np.uint8))
    return address(owned[len(owned) - 1])


cdef double* take_doubles(list owned, Py_ssize_t n) except NULL:
    return <double*>take_aligned(owned, n * sizeof(double))


cdef void load_rows(Rows* rows, const double* by_row, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j, padded = whole_vectors(n)
    cdef double* by_column = <double*>rows.by_column
    rows.by_row, rows.n, rows.padded = by_row, n, padded
    for i in range(padded):
        (<double*>rows.whole)[i] = i < n
        for j in range(rows.n_columns):
            by_column[j * padded + i] = by_row[i * rows.n_columns + j] if i < n else 0


cdef Rows make_rows(list owned, Py_ssize_t padded, Py_ssize_t n_columns) except *:
    return Rows(
        NULL, take_doubles(owned, padded * n_columns), take_doubles(owned, padded), 0, 0, n_columns
    )


cdef class Outlined:
    """One tree's outline. Only the outputs that are `wanted` are explained."""

    cdef Outline outline
    cdef list owned

    def __init__(self, tree, const uint8_t[::1] wanted, Py_ssize_t n_columns):
        cdef Outline* outline = &self.outline
        cdef list scratch = []
        cdef Py_ssize_t most = 2 * len(tree)
        self.owned = [tree, wanted]
        view_tree(tree, &outline.tree)
        outline.weights = <const double*>address(tree.weights)
        outline.wanted, outline.width = &wanted[0], wanted.shape[0]
        outline.steps = <Step*>take_unset(self.owned, most * sizeof(Step))
        cdef Pending* stack = <Pending*>take_unset(scratch, most * sizeof(Pending))
        cdef Step** path = <Step**>take_unset(scratch, most * sizeof(Step*))
        cdef int32_t* latest = <int32_t*>take(scratch, 4 * n_columns)
        with nogil:
            trace(outline, stack, path, latest)


cdef class Integrand(Outlined):
    """An outline with its merges, and the points that ``rule(most columns on a path)`` gives."""

    cdef Quadrature rule
    cdef Ledger ledger
    cdef object merges
    cdef Py_ssize_t capacity

    def __init__(self, tree, wanted, n_columns, rule):
        Outlined.__init__(self, tree, wanted, n_columns)
        points, weights = rule(self.outline.n_distinct)
        cdef Py_ssize_t n = len(points)
        padded = np.ones(whole_vectors(n))
        padded[:n] = points
        self.owned += [padded, weights]
        self.rule = Quadrature(<double*>address(padded), <double*>address(weights), n, len(padded))
        cdef list scratch = []
        cdef Py_ssize_t depth = self.outline.depth + 2, width = self.outline.width
        self.ledger.terms = <Term*>take_unset(scratch, depth * width * sizeof(Term))
        self.ledger.free_slots = <int32_t*>take_unset(scratch, 4 * depth * width)
        self.ledger.places = <int32_t*>take(scratch, 4 * width)
        cdef Step** path = <Step**>take_unset(scratch, depth * sizeof(Step*))
        cdef Py_ssize_t* starts = <Py_ssize_t*>take_unset(scratch, 8 * depth)
        with nogil:
            self.plan_merges(path, starts)

    cdef int plan_merges(self, Step** path, Py_ssize_t* starts) except -1 nogil:
        """`starts` is, by depth, where the terms of the path's subtree begin."""
        cdef Ledger* ledger = &self.ledger
        cdef Py_ssize_t k, before, end = 0
        cdef Step* step
        for k in range(self.outline.n_steps):
            step = &self.outline.steps[k]
            path[step.depth], starts[step.depth] = step, end
            if step.column >= 0:
                continue
            end += list_leaf(&self.outline, step.node, ledger.terms + end)
            while step.side:
                step, before = path[step.depth - 1], ledger.n_merges
                if before + self.outline.width > self.capacity:
                    self.make_room_for_merges()
                end = join_terms(ledger, starts[step.depth], starts[step.depth + 1], end)
                step.n_merges = ledger.n_merges - before
        return 0

    cdef int make_room_for_merges(self) except -1 with gil:
        self.capacity = 2 * self.capacity + self.outline.n_steps // 2 + self.outline.width
        merges = np.empty(self.capacity * sizeof(Merge), np.uint8)
        if self.merges is not None:
            merges[: len(self.merges)] = self.merges
        self.merges = merges
        self.ledger.merges = <Merge*>address(merges)
        return 0

    @property
    def cost(self):
        """About the operations that one row takes."""
        return (self.outline.n_steps // 2 + self.ledger.n_merges + 1) * (self.rule.n + 2)


cdef class Explainer:
    """Adds up the Shapley values of a list of `Integrand`. Any number of threads may share it."""

    cdef list trees
    cdef Py_ssize_t depth, n_points, n_slots, n_columns, width

    def __init__(self, list trees, Py_ssize_t n_columns):
        cdef Integrand tree
        self.trees, self.n_columns = trees, n_columns
        for tree in trees:
            self.depth = max(self.depth, tree.outline.depth + 1)
            self.n_points = max(self.n_points, tree.rule.padded)
            self.n_slots = max(self.n_slots, tree.ledger.n_slots)
            self.width = tree.outline.width

    def bytes_needed(self, Py_ssize_t n_rows):
        """About the working memory of one call of `add`."""
        return 8 * whole_vectors(min(n_rows, TILE)) * (
            (2 * self.depth + self.n_slots) * (self.n_points + 2)
            + self.n_columns * (self.width + 2)
        )

    cdef Sweep make_sweep(self, list owned, Py_ssize_t padded) except *:
        return Sweep(
            path=<const Step**>take(owned, self.depth * sizeof(Step*)),
            reaches=take_doubles(owned, 2 * self.depth * padded),
            leans=take_doubles(owned, self.depth * padded),
            slopes=take_doubles(owned, self.depth * self.n_points),
            pulls=take_doubles(owned, self.n_points),
            flows=take_doubles(owned, 2 * self.depth * self.n_points * padded),
            means=take_doubles(owned, self.n_slots * self.n_points * padded),
            sums=take_doubles(owned, self.n_columns * self.width * padded),
        )

    def add(self, const double[:, ::1] X, double[:, :, ::1] values, double scale, checkpoint):
        """Add the trees' values times `scale` to [row, column, output]."""
        cdef list owned = []
        cdef Py_ssize_t i, k, t, tile, n_rows = X.shape[0], n_trees = len(self.trees), spent = 0
        cdef Py_ssize_t n_lines = self.n_columns * self.width
        cdef Sweep work = self.make_sweep(owned, whole_vectors(min(n_rows, TILE)))
        cdef Rows rows = make_rows(owned, whole_vectors(min(n_rows, TILE)), self.n_columns)
        cdef void** trees = <void**>take(owned, n_trees * sizeof(void*))
        cdef double* target
        for t in range(n_trees):
            trees[t] = <void*>self.trees[t]
        with nogil:
            for tile in range((n_rows + TILE - 1) // TILE):
                load_rows(&rows, &X[tile * TILE, 0], min(TILE, n_rows - tile * TILE))
                memset(work.sums, 0, 8 * n_lines * rows.padded)
                for t in range(n_trees):
                    spent += sweep(<Integrand>trees[t], &rows, &work)
                    if spent > PATIENCE:
                        spent = 0
                        with gil:
                            checkpoint()
                for i in range(rows.n):
                    target = &values[tile * TILE + i, 0, 0]
                    for k in range(n_lines):
                        target[k] += scale * work.sums[k * rows.padded + i]


cdef Py_ssize_t sweep(Integrand tree, const Rows* rows, Sweep* work) noexcept nogil:
    add_shapley_values(&tree.outline, tree.ledger.merges, &tree.rule, rows, work)
    return (tree.outline.n_steps + tree.ledger.n_merges) * tree.rule.n * (TILE // DOUBLE_LANES)


cdef class PairSums:
    """Over trees, the rows' predictions and what each pair of columns adds to its single effects.

    `numbers` counts the columns to pair from 0, and is -1 for the others. `sums` is [line, output,
    row]: first the predictions, then the pairs in the order (1, 0), (2, 0), (2, 1), (3, 0)...
    """

    cdef readonly object sums
    cdef Rows rows
    cdef Crossing work
    cdef list owned

    def __init__(self, const double[:, ::1] X, const int32_t[::1] numbers, Py_ssize_t width):
        cdef Py_ssize_t padded = whole_vectors(X.shape[0]), n_paired = np.max(numbers) + 1
        cdef Py_ssize_t size = (1 + n_paired * (n_paired - 1) // 2) * width * padded
        self.owned = [X, numbers]
        self.rows = make_rows(self.owned, padded, X.shape[1])
        load_rows(&self.rows, &X[0, 0], X.shape[0])
        room = np.zeros(size + 8)
        room = room[-room.ctypes.data % 64 // 8 :][:size]
        self.sums = room.reshape(-1, width, padded)[:, :, : X.shape[0]]
        self.work = Crossing(
            numbers=&numbers[0],
            path=<Factor*>take(self.owned, X.shape[1] * sizeof(Factor)),
            paired=<Factor*>take(self.owned, (n_paired + 1) * sizeof(Factor)),
            terms=<Term*>take(self.owned, width * sizeof(Term)),
            tails=<vdouble*>take_doubles(self.owned, (n_paired + 1) * padded),
            head=<vdouble*>take_doubles(self.owned, padded),
            between=<vdouble*>take_doubles(self.owned, padded),
            sums=<vdouble*>address(room),
            n_vectors=padded // DOUBLE_LANES,
            n_rows=X.shape[0],
            width=width,
        )

    def add(self, Outlined tree, checkpoint):
        cdef list owned = []
        cdef Outline* outline = &tree.outline
        cdef Crossing* work = &self.work
        cdef Py_ssize_t k, n_terms, spent = PATIENCE, padded = self.rows.padded
        cdef double* reaches = take_doubles(owned, 2 * outline.depth * padded)
        cdef const Step** path = <const Step**>take(owned, outline.depth * sizeof(Step*))
        cdef const Step* step
        with nogil:
            for k in range(outline.n_steps):
                step = &outline.steps[k]
                if step.depth:
                    self.take_branch(path[step.depth - 1], 2 * step.depth - 2 + step.side, reaches)
                if step.column >= 0:
                    path[step.depth] = step
                    divide(&outline.tree, step, &self.rows, reaches)
                    continue
                n_terms = list_leaf(outline, step.node, work.terms)
                if n_terms:
                    add_leaf_pairs(work, step.place, n_terms, <const vdouble*>self.rows.whole)
                spent += work.n_vectors * step.place * step.place * (n_terms + 1)
                while step.side:
                    step = path[step.depth - 1]
                    if step.earlier >= 0:
                        self.take_branch(step, step.earlier, reaches)
                if spent >= PATIENCE:
                    spent = 0
                    with gil:
                        checkpoint()

    cdef void take_branch(
        self, const Step* split, Py_ssize_t branch, const double* reaches
    ) noexcept nogil:
        self.work.path[split.place] = Factor(
            <const vdouble*>(reaches + branch * self.rows.padded),
            self.work.numbers[split.column],
            0,
        )
