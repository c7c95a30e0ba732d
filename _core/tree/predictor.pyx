"""Walks rows through a list of trees, a block of rows at a time."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport log2
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

from memory cimport address, address_or_null, take
from tree.blocks cimport Block, Source, clear_block, load_block, view_source
from tree.in_place cimport walk_in_place
from tree.leaves cimport Outputs, add_leaf, add_leaves, add_packed_leaf, drop_decided
from tree.lists cimport PADDING, Places, add_rows
from tree.packed cimport PackedTree, column_in
from tree.packed_walk cimport WINDOW, walk_rows, walk_trees
from tree.plain_walk cimport find_leaves, spread_row, view_either
from tree.sifting cimport TABLE_LEVELS, Part, Sieve, sift
from tree.store cimport Tree


import numpy as np

cdef enum:
    # Rows stay in the cache while every tree passes over them. More rows load a tree less often.
    BLOCK_BYTES = 3 << 17
    LEAST_BLOCK_ROWS = 64
    MOST_BLOCK_BYTES = 1 << 22
    FEW_ROWS = 8  # up to here, each row goes down many trees at once
    CHECKPOINT_STEPS = 1 << 24
    VALUES_PER_STEP = 8  # that become keys in the time of one step without keys
    N_LISTS = 11  # of 4 bytes a row, in `_Scratch`

cdef struct Results:
    Outputs outputs
    double* sums  # [row, width], or NULL
    int64_t* leaves  # [row, tree], or NULL
    int32_t* lines  # the leaves as [tree, row], or NULL
    Py_ssize_t n_rows
    bint decides  # only the largest of a row's sums matters
    const uint8_t* wanted  # [tree, row // 8], or NULL
    Py_ssize_t wanted_stride


cdef class _Scratch:
    """One call's block of rows, and its lists of rows and leaves."""

    cdef Block block
    cdef Py_ssize_t capacity, n_steps
    cdef uint32_t* rows  # those that the next tree is wanted for
    cdef uint32_t* stops
    cdef Sieve sieve
    cdef Places walking, arrived
    cdef list owned
    cdef object checkpoint

    def __dealloc__(self):
        free(self.rows)
        free(self.sieve.table)

    cdef int allocate(self, Py_ssize_t n_rows, Py_ssize_t n_lines, Py_ssize_t n_values) except -1:
        """Make room for so many lines of keys, and so many values in a row."""
        cdef Py_ssize_t size = (n_rows + PADDING + 1) & ~1
        # An odd number of cache lines spreads a row's keys over the cache's sets.
        cdef Py_ssize_t stride = n_rows if n_rows < LEAST_BLOCK_ROWS else (n_rows + 15) & ~15 | 16
        cdef uint32_t* lists = <uint32_t*>malloc(
            4 * (N_LISTS * size + n_lines * stride) + 8 * n_values * n_rows
        )
        if lists == NULL:
            raise MemoryError
        memset(lists, 0, 4 * 3 * size)
        self.rows, self.stops = lists, lists + 3 * size
        self.sieve.stacks[0], self.sieve.stacks[1] = lists + size, lists + 2 * size
        self.walking = Places(lists + 4 * size, lists + 5 * size, 0)
        self.arrived = Places(lists + 6 * size, lists + 7 * size, 0)
        self.sieve.parts, self.sieve.sides = <Part*>(lists + 8 * size), self.stops
        if n_rows > PADDING and self.block.source.n_categorical:
            self.sieve.table = <uint8_t*>calloc(TABLE_LEVELS, 1)
            if self.sieve.table == NULL:
                raise MemoryError
        if n_values:
            self.block.values = <double*>(lists + N_LISTS * size)
        if n_lines:
            self.block.keys = lists + N_LISTS * size + 2 * n_values * n_rows
        self.capacity, self.block.stride = n_rows, stride
        clear_block(&self.block, n_rows)
        return 0

    cdef int descend(
        self, const PackedTree* packed, const Tree* plain, Py_ssize_t n_rows
    ) except -1 nogil:
        """Put the first so many of `rows` in `arrived`, each with its leaf in one tree."""
        cdef Block* block = &self.block
        self.walking.n = self.arrived.n = 0
        if packed.nodes == NULL:
            add_rows(&self.walking, self.rows, n_rows, 0)
            return self.count_steps(
                find_leaves(plain, block, self.walking, &self.arrived, self.stops)
            )
        if block.keys == NULL:
            add_rows(&self.walking, self.rows, n_rows, 0)
            return self.count_steps(
                walk_in_place(packed, block, self.walking, &self.arrived, self.stops)
            )
        memcpy(self.sieve.stacks[0], self.rows, 4 * n_rows)
        self.count_steps(sift(packed, block, self.sieve, n_rows, &self.walking, &self.arrived))
        return self.count_steps(
            walk_rows(
                packed, block, self.walking, &self.arrived, self.stops, <uint32_t*>self.sieve.parts
            )
        )

    cdef int count_steps(self, Py_ssize_t n_steps) except -1 nogil:
        self.n_steps += n_steps
        if self.n_steps > CHECKPOINT_STEPS:
            self.n_steps = 0
            with gil:
                self.checkpoint()
        return 0


def _carry_on():
    """The checkpoint of a call on one thread. A Cython function does not deliver Ctrl-C itself."""
    PyErr_CheckSignals()


cdef class Walker:
    """Trees, packed or not, ready to predict. Any number of threads may share it."""

    cdef PackedTree* packed  # [tree], with no nodes where the tree is not packed
    cdef Tree* plain
    cdef Py_ssize_t n_trees, n_packed, n_nodes
    cdef bint reads_few  # a row's walks read so few of its numbers that keys do not pay
    cdef Source layout
    cdef Outputs outputs
    cdef list owned

    def __init__(self, trees, Py_ssize_t n_columns, categorical, Py_ssize_t width, output_of):
        """`categorical` lists columns, in order. `output_of` has each class's, or is None."""
        cdef Py_ssize_t t
        self.owned = [trees, categorical, output_of]
        self.n_trees = len(trees)
        self.packed = <PackedTree*>take(self.owned, self.n_trees * sizeof(PackedTree))
        self.plain = <Tree*>take(self.owned, self.n_trees * sizeof(Tree))
        self.layout.n_columns, self.layout.n_categorical = n_columns, len(categorical)
        self.layout.categorical = <const int64_t*>address(categorical)
        self.outputs = Outputs(width, <const int32_t*>address_or_null(output_of), False)
        for t, tree in enumerate(trees):
            self.n_nodes += len(tree)
            view_either(tree, &self.packed[t], &self.plain[t])
            self.n_packed += self.packed[t].nodes != NULL
        cdef Py_ssize_t n_keys = n_columns
        if self.n_nodes < 16 * n_columns:
            n_keys = min(3 * self.find_used_columns(), n_columns)
        self.reads_few = not len(categorical) and self.n_packed == self.n_trees and (
            VALUES_PER_STEP * self.n_trees * log2(<double>self.n_nodes / self.n_trees) < n_keys
        )

    cdef Py_ssize_t find_used_columns(self) except -1:
        """Count them. If the packed trees use few of the columns, only those need keys."""
        cdef uint8_t* is_used = <uint8_t*>take(self.owned, self.layout.n_columns + 1)
        cdef Py_ssize_t t, at, j, n_used = 0
        for t in range(self.n_trees):
            for at in range(self.packed[t].n_nodes):
                j = column_in(&self.packed[t], self.packed[t].nodes[at].link) + 1
                n_used += j and not is_used[j]
                is_used[j] = True
        if 3 * n_used <= self.layout.n_columns:
            self.layout.is_used = is_used + 1
        return n_used

    cdef Py_ssize_t block_rows(self, Py_ssize_t n_rows, Py_ssize_t row_bytes) noexcept:
        """The size of equal blocks that stay in the cache."""
        cdef Py_ssize_t n
        # Small trees cost little to load again, and then a small block is quicker to fill.
        n = min(<Py_ssize_t>BLOCK_BYTES, 65536 + 8 * self.n_nodes)
        n = max(n, 16 * self.n_nodes // self.n_trees) // row_bytes
        n = max(min(max(n, <Py_ssize_t>LEAST_BLOCK_ROWS), MOST_BLOCK_BYTES // row_bytes), 1)
        return n_rows // ((n_rows - 1) // n + 1) + 1 if n_rows > n else n_rows

    cdef _Scratch prepare(self, source, Py_ssize_t n_rows, checkpoint):
        cdef _Scratch scratch = _Scratch.__new__(_Scratch)
        cdef Py_ssize_t d = self.layout.n_columns, n_lines = 0
        cdef Py_ssize_t n_values = d if self.n_packed < self.n_trees else 0
        scratch.owned, scratch.checkpoint = [], checkpoint or _carry_on
        scratch.block.source = self.layout
        view_source(source, &scratch.block.source, scratch.owned)
        if self.n_packed and (n_rows == 1 or scratch.block.source.sparse or not self.reads_few):
            n_lines = 1 + d
        elif self.n_packed:  # The rows themselves are what stays in the cache.
            n_rows = min(n_rows, <Py_ssize_t>LEAST_BLOCK_ROWS)
        n_rows = self.block_rows(max(n_rows, 1), 20 + 4 * n_lines + 8 * n_values)
        scratch.allocate(n_rows, n_lines * (2 if self.layout.n_categorical else 1), n_values)
        return scratch

    def walk(
        self, source, Py_ssize_t start, Py_ssize_t stop, checkpoint=None, sums=None, leaves=None,
        lines=None, wanted=None, bint votes=False,
    ):
        """For rows start to stop, add each tree's prediction to `sums`, or give its leaf.

        `leaves` is [row, tree], and `lines` is [tree, row] in 32 bits.
        With `wanted`, a tree skips the rows whose bit in its line is clear, lowest bit first.
        """
        cdef Results results = self.no_results(votes)
        results.sums = <double*>address_or_null(sums)
        results.leaves = <int64_t*>address_or_null(leaves)
        if lines is not None:
            results.lines, results.n_rows = <int32_t*>address(lines), lines.shape[1]
        if wanted is not None:
            results.wanted, results.wanted_stride = <uint8_t*>address(wanted), wanted.shape[1]
        self.walk_blocks(source, start, stop, checkpoint, &results)

    def average(
        self, source, Py_ssize_t start, Py_ssize_t stop, checkpoint, sums, bint votes,
        bint to_decide,
    ):
        """Fill these rows of `sums`, which are zero, with the mean of the trees' predictions.

        With `to_decide`, a row may skip the trees that cannot change its most probable class.
        """
        cdef Results results = self.no_results(votes)
        cdef Py_ssize_t k, width = self.outputs.width
        cdef double n_trees = self.n_trees
        results.sums = <double*>address(sums)
        results.decides = to_decide and self.outputs.output_of[width - 1] == 0
        self.walk_blocks(source, start, stop, checkpoint, &results)
        if self.n_trees > 1:
            with nogil:
                for k in range(start * width, stop * width):
                    results.sums[k] /= n_trees

    cdef Results no_results(self, bint votes) noexcept:
        cdef Results results = Results(self.outputs, NULL, NULL, NULL, 0, False, NULL, 0)
        results.outputs.votes = votes
        return results

    cdef int walk_blocks(
        self, source, Py_ssize_t start, Py_ssize_t stop, checkpoint, const Results* results
    ) except -1:
        cdef bint by_row = (
            stop - start <= FEW_ROWS and self.n_packed == self.n_trees
            and results.wanted == NULL and results.lines == NULL
        )
        cdef _Scratch scratch = self.prepare(source, 1 if by_row else stop - start, checkpoint)
        with nogil:
            while start < stop:
                load_block(&scratch.block, start, min(stop - start, scratch.capacity))
                if by_row:
                    self.walk_one_row(scratch, results)
                else:
                    self.walk_each_tree(scratch, results)
                start += scratch.block.n
        return 0

    cdef int walk_one_row(self, _Scratch scratch, const Results* results) except -1 nogil:
        cdef uint32_t leaves[WINDOW]
        cdef Py_ssize_t first = 0, n, t, row = scratch.block.start
        while first < self.n_trees:
            n = min(self.n_trees - first, <Py_ssize_t>WINDOW)
            scratch.count_steps(walk_trees(self.packed + first, n, &scratch.block, leaves))
            for t in range(n):
                if results.leaves != NULL:
                    results.leaves[row * self.n_trees + first + t] = leaves[t]
                else:
                    add_packed_leaf(
                        &self.packed[first + t], leaves[t], &results.outputs,
                        results.sums + row * results.outputs.width,
                    )
            first += n
        return 0

    cdef int walk_each_tree(self, _Scratch scratch, const Results* results) except -1 nogil:
        cdef const Block* block = &scratch.block
        cdef Py_ssize_t t, n = 0, width = results.outputs.width
        # A look at a row's sums must cost much less than the walks since the last.
        cdef Py_ssize_t next_look = self.n_trees // 2 + 1
        cdef Py_ssize_t between_looks = max(self.n_trees // 16, 2 + width // 8)
        for t in range(self.n_trees):
            if t == 0 or results.wanted != NULL:
                n = list_rows(block, results, t, scratch.rows)
            if results.decides and t == next_look and t + between_looks <= self.n_trees:
                n = drop_decided(
                    scratch.rows, n, results.sums + block.start * width, width, self.n_trees - t
                )
                next_look += between_looks
            scratch.descend(&self.packed[t], &self.plain[t], n)
            self.record(t, scratch.arrived, block.start, results[0])
        return 0

    cdef void record(
        self, Py_ssize_t t, Places arrived, Py_ssize_t start, Results results
    ) noexcept nogil:
        """Put one tree's leaves, for the block from `start` on, in the results."""
        cdef Py_ssize_t i, n_trees = self.n_trees, width = results.outputs.width
        if results.leaves != NULL:
            for i in range(arrived.n):
                results.leaves[(start + arrived.rows[i]) * n_trees + t] = arrived.nodes[i]
        elif results.lines != NULL:
            for i in range(arrived.n):
                results.lines[t * results.n_rows + start + arrived.rows[i]] = arrived.nodes[i]
        else:
            add_leaves(
                &self.packed[t], &self.plain[t], arrived, &results.outputs,
                results.sums + start * width,
            )

    def spread(
        self, source, Py_ssize_t start, Py_ssize_t stop, checkpoint=None, double[:, ::1] sums=None
    ):
        """Send rows down the one tree, which is not packed, in parts where a value is missing.

        Add the predictions to `sums` or, without it, return lines of row, leaf and share.
        """
        cdef _Scratch scratch = self.prepare(source, stop - start, checkpoint)
        cdef Block* block = &scratch.block
        cdef Py_ssize_t room = self.n_nodes + 1, i, k, n, n_parts = 0
        cdef int64_t[::1] leaves = np.empty(room, np.int64)
        cdef double[::1] shares = np.empty(room)
        cdef double[:, ::1] parts = np.empty((0, 3))
        with nogil:
            while start < stop:
                load_block(block, start, min(stop - start, scratch.capacity))
                for i in range(block.n):
                    n = spread_row(
                        self.plain, block.values + i * block.source.n_columns, &leaves[0],
                        &shares[0], room,
                    )
                    scratch.count_steps(n + room // 64)
                    if sums is None and n_parts + n > parts.shape[0]:
                        with gil:
                            parts = np.resize(parts, (2 * (n_parts + n) + stop - start, 3))
                    for k in range(n):
                        if sums is not None:
                            add_leaf(
                                self.plain, leaves[k], shares[k], &self.outputs, &sums[start + i, 0]
                            )
                            continue
                        parts[n_parts, 0] = start + i
                        parts[n_parts, 1] = leaves[k]
                        parts[n_parts, 2] = shares[k]
                        n_parts += 1
                start += block.n
        return np.asarray(parts)[:n_parts]


cdef Py_ssize_t list_rows(
    const Block* block, const Results* results, Py_ssize_t tree, uint32_t* rows
) noexcept nogil:
    """List the block's rows that this tree is wanted for. Return their number."""
    cdef const uint8_t* wanted = results.wanted + tree * results.wanted_stride
    cdef Py_ssize_t i, row, n = 0
    for i in range(block.n):
        row = block.start + i
        rows[n] = i
        n += 1 if results.wanted == NULL else wanted[row >> 3] >> (row & 7) & 1
    return n
