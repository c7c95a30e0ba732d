"""COBWEB's concept hierarchy: rows are sorted down it, and change it on their way."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from memory cimport address
from models.concepts cimport (
    Cell, Columns, Concept, Level, absorb, attach, describe_row, detach, discard, locate,
    new_concept, pool_cells, reserve,
)
from models.utility cimport (
    CREATE, INSERT, MERGE, SPLIT, Operator, Ranking, Visitor, choose_operator, is_distinct,
    rank_children,
)

import os
import threading

import numpy as np

cdef enum:
    WORK_BETWEEN_CHECKS = 1000000  # About 20 ms.


@cython.final
cdef class Visit:
    """One thread's `Visitor`, and the rows that it stands for in turn."""

    cdef Visitor visitor
    cdef const double[:, ::1] rows
    cdef const double[::1] sharpness
    cdef double[:, ::1] scratch
    cdef object checkpoint

    def __init__(self, rows, sharpness, checkpoint):
        self.rows, self.sharpness, self.checkpoint = rows, sharpness, checkpoint
        cdef Py_ssize_t n_columns = self.sharpness.shape[0]
        self.scratch = np.empty((n_columns, 3))
        self.visitor = Visitor(
            new_concept(n_columns), <Cell*>&self.scratch[0, 0],
            Columns(n_columns, &self.sharpness[0]), 0,
        )
        reserve(self.visitor.row, n_columns)

    def __dealloc__(self):
        discard(self.visitor.row)

    cdef Visitor* take(self, Py_ssize_t row, double weight) except NULL nogil:
        self.visitor.work += self.visitor.columns.count
        if self.visitor.work > WORK_BETWEEN_CHECKS:
            self.visitor.work = 0
            with gil:
                self.checkpoint()
        describe_row(self.visitor.row, &self.rows[row, 0], weight, self.visitor.columns)
        return &self.visitor


@cython.final
cdef class Hierarchy:
    """The tree, built from checked arrays like those of `export`. Hold `lock` to use it."""

    cdef Concept* root
    cdef Py_ssize_t n_columns, n_concepts
    cdef bint numbered
    cdef dict locks

    def __init__(
        self, const int64_t[::1] parents, const double[::1] weights, const double[:, :, ::1] cells,
        const int64_t[::1] starts, const int64_t[::1] keys, const double[::1] counts,
    ):
        cdef Py_ssize_t i, j
        cdef Concept* concept
        memory = np.empty(parents.shape[0], np.intp)
        cdef Concept** concepts = <Concept**>address(memory)
        self.n_columns, self.n_concepts, self.locks = cells.shape[1], len(memory), {}
        for i in range(self.n_concepts):
            concepts[i] = concept = new_concept(self.n_columns)
            if i:
                attach(concepts[parents[i]], concept)
            else:
                self.root = concept
            concept.weight = weights[i]
            memcpy(concept.cells, &cells[i, 0, 0], self.n_columns * sizeof(Cell))
            reserve(concept, starts[i + 1] - starts[i])
            concept.n_levels = starts[i + 1] - starts[i]
            for j in range(concept.n_levels):
                concept.levels[j] = Level(keys[starts[i] + j], counts[starts[i] + j])

    def __dealloc__(self):
        cdef Concept* concept = self.root
        cdef Concept* following
        while concept != NULL:
            following = concept.first_child
            if following != NULL:
                concept.first_child = following.sibling
            else:
                following = concept.parent
                discard(concept)
            concept = following

    def pool(self, Visit visit, const double[::1] weights):
        """The cells that the root will have once it has taken the rows."""
        cdef Py_ssize_t row
        cdef Cell* cells = visit.visitor.scratch
        with nogil:
            memcpy(cells, self.root.cells, self.n_columns * sizeof(Cell))
            for row in range(weights.shape[0]):
                pool_cells(cells, visit.take(row, weights[row]).row.cells, self.n_columns, cells)
        return np.array(visit.scratch)

    def learn(
        self, Visit visit, const double[::1] weights, const int64_t[::1] order, double cutoff
    ):
        """Add rows in the given order. An interrupt leaves the tree of the rows so far."""
        cdef Py_ssize_t i
        self.numbered = False
        with nogil:
            for i in range(order.shape[0]):
                if weights[order[i]] > 0:
                    self.add(visit.take(order[i], weights[order[i]]), cutoff)

    cdef int add(self, Visitor* visitor, double cutoff) except -1 nogil:
        cdef Concept* concept = self.root
        cdef Ranking ranking
        cdef Operator chosen
        while concept.n_children:
            ranking = rank_children(visitor, concept)
            chosen = choose_operator(visitor, concept, ranking)
            if chosen == SPLIT:
                self.split(ranking.best.concept)
                continue
            absorb(concept, visitor.row, self.n_columns)
            if chosen == CREATE:
                self.create(concept, visitor.row)
                return 0
            if chosen == MERGE:
                concept = self.merge(ranking.best.concept, ranking.second.concept)
            elif chosen == INSERT:
                concept = ranking.best.concept
        if is_distinct(visitor, concept, cutoff):
            self.create(concept, concept)
            self.create(concept, visitor.row)
        return absorb(concept, visitor.row, self.n_columns)

    cdef Concept* create(self, Concept* parent, const Concept* rows) except NULL nogil:
        cdef Concept* child = new_concept(self.n_columns)
        attach(parent, child)
        self.n_concepts += 1
        absorb(child, rows, self.n_columns)
        return child

    cdef Concept* merge(self, Concept* first, Concept* second) except NULL nogil:
        cdef Concept* merged = self.create(first.parent, first)
        absorb(merged, second, self.n_columns)
        detach(first)
        detach(second)
        attach(merged, first)
        attach(merged, second)
        return merged

    cdef void split(self, Concept* concept) noexcept nogil:
        cdef Concept* child
        detach(concept)
        while concept.first_child != NULL:
            child = concept.first_child
            detach(child)
            attach(concept.parent, child)
        discard(concept)
        self.n_concepts -= 1

    cdef list_concepts(self, Py_ssize_t max_depth):
        """Number the concepts down to a depth, level by level, and label those that end there."""
        memory = np.empty(self.n_concepts, np.intp)
        cdef Concept** queue = <Concept**>address(memory)
        cdef Concept* concept
        cdef Concept* child
        cdef Py_ssize_t i, n_done = 0, n_listed = 1, n_labels = 0
        queue[0] = self.root
        while n_done < n_listed:
            concept = queue[n_done]
            concept.number = n_done
            n_done += 1
            if concept.depth == max_depth or not concept.n_children:
                concept.label = n_labels
                n_labels += 1
                continue
            concept.label, child = -1, concept.first_child
            # The newest child is first in its list, and comes last here.
            for i in range(concept.n_children - 1, -1, -1):
                queue[n_listed + i], child.depth = child, concept.depth + 1
                child = child.sibling
            n_listed += concept.n_children
        return memory[:n_listed]

    @property
    def lock(self):
        """One for each process: a fork copies a held lock, but not the thread that holds it."""
        return self.locks.setdefault(os.getpid(), threading.Lock())

    def label(self, Py_ssize_t depth):
        """Get ready to sort rows into the clusters at a depth. Gives their concepts' numbers."""
        listed = self.list_concepts(depth)
        cdef Concept** concepts = <Concept**>address(listed)
        return np.array([i for i in range(len(listed)) if concepts[i].label >= 0], np.int64)

    def number(self):
        """Get ready to sort rows into leaves."""
        if not self.numbered:
            self.list_concepts(-1)
            self.numbered = True

    def export(self):
        """Parents, weights, cells, and the levels' starts, keys and weights, in numbered order."""
        listed = self.list_concepts(-1)
        cdef Concept** concepts = <Concept**>address(listed)
        cdef Py_ssize_t i, j, count = len(listed)
        cdef int64_t[::1] parents = np.full(count, -1), starts = np.zeros(count + 1, np.int64)
        cdef double[::1] weights = np.empty(count)
        cdef double[:, :, ::1] cells = np.empty((count, self.n_columns, 3))
        for i in range(count):
            if i:
                parents[i] = concepts[i].parent.number
            weights[i], starts[i + 1] = concepts[i].weight, starts[i] + concepts[i].n_levels
            memcpy(&cells[i, 0, 0], concepts[i].cells, self.n_columns * sizeof(Cell))
        cdef int64_t[::1] keys = np.empty(starts[count], np.int64)
        cdef double[::1] counts = np.empty(starts[count])
        for i in range(count):
            for j in range(concepts[i].n_levels):
                keys[starts[i] + j] = concepts[i].levels[j].key
                counts[starts[i] + j] = concepts[i].levels[j].weight
        return parents.base, weights.base, cells.base, starts.base, keys.base, counts.base

    def sort(
        self, Visit visit, double weight, Py_ssize_t depth, int32_t[::1] out, Py_ssize_t start,
        Py_ssize_t stop,
    ):
        """Write each row's label at `depth` or, if that is -1, the number of its leaf."""
        cdef Py_ssize_t row
        cdef const Concept* concept
        with nogil:
            for row in range(start, stop):
                concept = descend(visit.take(row, weight), self.root, depth)
                out[row] = concept.number if depth < 0 else concept.label

    def complete(
        self, Visit visit, double weight, double least, double[:, ::1] out, Py_ssize_t start,
        Py_ssize_t stop,
    ):
        """Fill each NaN of `out` from the row's deepest concept that knows `least` such values."""
        cdef Py_ssize_t row, j
        cdef const Concept* leaf
        with nogil:
            for row in range(start, stop):
                leaf = NULL
                for j in range(self.n_columns):
                    if out[row, j] != out[row, j]:
                        if leaf == NULL:
                            leaf = descend(visit.take(row, weight), self.root, -1)
                        out[row, j] = guess(leaf, j, visit.sharpness[j] < 0, least, &visit.visitor)


cdef const Concept* descend(
    Visitor* visitor, const Concept* concept, Py_ssize_t depth
) noexcept nogil:
    while concept.n_children and depth:
        concept = rank_children(visitor, concept).best.concept
        depth -= 1
    return concept


cdef double guess(
    const Concept* concept, int64_t column, bint nominal, double least, Visitor* visitor
) noexcept nogil:
    """The mean, or the code of the commonest level, the first on a tie. NaN if there is none."""
    cdef Level best = Level(0, 0)
    cdef Py_ssize_t i
    while concept.parent != NULL and not concept.cells[column].known >= least:
        concept = concept.parent
    if not concept.cells[column].known > 0:
        return NAN
    if not nominal:
        return concept.cells[column].mean
    for i in range(locate(concept, column << 32), locate(concept, (column + 1) << 32)):
        visitor.work += 1
        if concept.levels[i].weight > best.weight:
            best = concept.levels[i]
    return best.key & 0x7FFFFFFF
