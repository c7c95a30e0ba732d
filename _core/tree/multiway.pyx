"""Grows the trees of ID3 and C4.5 on a rank matrix."""

from libc.math cimport log
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from memory cimport address, take
from sorting cimport sort_keys
from tree.categorical cimport sum_levels
from tree.draft cimport (
    Branch, Count, Draft, Fork, Part, Stack, Twig, count_classes, extend, samples_at, twig_at
)
from tree.error_pruning cimport Pruning, prune_by_errors
from tree.forks cimport (
    close_fork, gather_part, make_leaf, mark_places, next_child, open_fork, sum_children, top_fork
)
from tree.gains cimport (
    ADMITTED, BARRED, MOST_SLOT_CELLS, SPENT, Candidate, Limits, split_by_cut, split_by_levels
)
from tree.histogram cimport MOST_COPIED_CELLS
from tree.marking cimport allocate_marking
from tree.node cimport ENTROPY, Sample, has_whole_weights, summarise, tie_width
from tree.ranks cimport RankedColumn
from tree.search cimport Search, count_work
from tree.splitter cimport forget_constants
from tree.workspace cimport allocate_search

import numpy as np

cdef enum:
    MOST_EXPLICIT_LEVELS = 256
    MOST_TABULATED = 1 << 20


cdef class Grower:
    """Grows a draft on the rows that have weight, and prunes it.

    `table`, `targets` and `rules` are the `RankedTable`, `Targets` and `Rules` of `bitgrove.tree`.
    It gives up when one stack passes `most_bytes`, or it has copied `most_parts` samples with gaps.
    """

    cdef Draft draft
    cdef Limits limits
    cdef Part root
    cdef Py_ssize_t max_depth
    cdef double min_gain
    cdef const uint8_t* averaged  # [column]: whether its gain counts towards the average
    cdef Candidate* candidates  # [column]
    cdef list owned

    def __init__(self, table, targets, rules, most_bytes, most_parts, checkpoint):
        cdef Draft* draft = &self.draft
        cdef Search* search = &draft.search
        cdef Py_ssize_t j, n_cells = targets.n_classes + 1, n_levels = 0
        interruptions = []
        self.owned = [table, targets, rules, checkpoint, interruptions]
        search.checkpoint, search.interruptions = <void*>checkpoint, <void*>interruptions
        search.columns = <const RankedColumn*>address(table.described)
        search.n_columns = len(table.is_wide)
        search.node.targets.criterion = ENTROPY
        search.node.targets.n_outputs = 1
        search.node.targets.labels = <const int32_t*>address(targets.values)
        search.node.min_leaf_rows = rules.min_leaf_rows
        draft.spreads_missing = rules.is_c45
        self.limits = Limits(rules.min_cases, rules.n_classes)
        self.max_depth, self.min_gain = rules.max_depth, rules.min_gain
        draft.most_copies = most_parts
        if rules.is_c45:
            self.averaged = <const uint8_t*>address(rules.averaged)
            draft.marking = allocate_marking(self.owned, table.n_rows)
        self.tabulate(table.n_rows + 1)
        allocate_search(search, self.owned, table.n_rows, targets.n_classes)
        if search.rows.places != NULL:
            memset(search.rows.places, 0xFF, 4 * table.n_rows)
        for j in range(search.n_columns):
            n_levels = max(n_levels, search.columns[j].n_levels)
        search.slots = <double*>take(
            self.owned, 8 * ((n_levels + 1) * n_cells + MOST_SLOT_CELLS + 2 * MOST_COPIED_CELLS)
        )
        draft.class_weights = <double*>take(self.owned, 8 * n_cells)
        draft.classes = <int32_t*>take(self.owned, 4 * n_cells)
        self.candidates = <Candidate*>take(self.owned, search.n_columns * sizeof(Candidate))
        draft.twigs = self.new_stack(sizeof(Twig), most_bytes)
        draft.counts = self.new_stack(sizeof(Count), most_bytes)
        draft.levels = self.new_stack(sizeof(int32_t), most_bytes)
        draft.samples = self.new_stack(sizeof(Sample), most_bytes)
        draft.forks = self.new_stack(sizeof(Fork), most_bytes)
        draft.branches = self.new_stack(sizeof(Branch), most_bytes)

    cdef int tabulate(self, Py_ssize_t n) except -1:
        cdef Py_ssize_t x
        self.draft.n_tabulated = n = min(n, <Py_ssize_t>MOST_TABULATED)
        self.draft.xlogx = <double*>take(self.owned, 8 * n)
        for x in range(1, n):
            self.draft.xlogx[x] = x * log(x)
        return 0

    cdef Stack new_stack(self, Py_ssize_t item_size, Py_ssize_t most_bytes):
        array = np.zeros(1, np.uint8)
        self.owned.append(array)
        return Stack(NULL, 0, 0, item_size, most_bytes, <void*>array)

    def arrays(self):
        """Copies of the twigs, counts and levels, as bytes."""
        return [
            used_bytes(&self.draft.twigs),
            used_bytes(&self.draft.counts),
            used_bytes(&self.draft.levels),
        ]

    def grow(self, const int32_t[::1] rows, const double[::1] weights):
        """Grow on these rows of the rank matrix, which are in order of class."""
        cdef Draft* draft = &self.draft
        cdef Part part
        with nogil:
            self.start(rows, weights)
            part = self.root
            while True:
                self.branch_out(part, self.choose_column(part))
                while draft.forks.n and not next_child(draft, &part):
                    self.finish_fork()
                if draft.forks.n == 0:
                    break
                forget_constants(&draft.search, top_fork(draft).n_constants)

    def grow_stump(self, const int32_t[::1] rows, const double[::1] weights, Py_ssize_t j):
        """Split the root on column j, if it has a split, however poor."""
        cdef Draft* draft = &self.draft
        cdef Part part
        with nogil:
            self.start(rows, weights)
            part = self.root
            count_classes(draft, part)
            self.search_columns(part, j, j + 1)
            self.branch_out(part, j if self.candidates[j].standing >= BARRED else -1)
            if draft.forks.n:
                while next_child(draft, &part):
                    count_classes(draft, part)
                sum_children(draft, top_fork(draft))

    def set_cuts(self, const uint32_t[::1] cuts):
        """Move each twig's cut to another rank, below the next one that the node holds."""
        cdef Py_ssize_t node
        for node in range(self.draft.twigs.n):
            twig_at(&self.draft, node).cut = cuts[node]

    def prune(self, double confidence, double deviate, bint raises_subtrees):
        cdef Pruning pruning = Pruning(confidence, deviate, raises_subtrees)
        self.draft.n_copies = 0
        with nogil:
            prune_by_errors(&self.draft, &pruning, self.root)

    def find_reached(self):
        """Which twigs are still part of the tree."""
        reached = np.zeros(self.draft.twigs.n, bool)
        cdef uint8_t* flags = <uint8_t*>address(reached)
        cdef const Twig* twig
        cdef Py_ssize_t node
        flags[0] = True
        for node in range(self.draft.twigs.n):
            twig = twig_at(&self.draft, node)
            if flags[node]:
                memset(flags + twig.first_child, True, twig.n_children)
        return reached

    cdef int start(self, const int32_t[::1] rows, const double[::1] weights) except -1 nogil:
        cdef Draft* draft = &self.draft
        cdef const int32_t* labels = draft.search.node.targets.labels
        cdef Py_ssize_t i, n = rows.shape[0]
        cdef double total = 0
        draft.twigs.n = draft.counts.n = draft.levels.n = draft.n_copies = 0
        draft.samples.n = draft.forks.n = draft.branches.n = 0
        forget_constants(&draft.search, 0)
        extend(&draft.samples, n)
        for i in range(n):
            samples_at(draft, i)[0] = Sample(rows[i], labels[rows[i]], weights[i])
            total += weights[i]
        draft.slack = max(1e-6, tie_width(total)) if draft.spreads_missing else 0
        self.root = Part(self.add_twigs(1), 0, n)
        return 0

    cdef Py_ssize_t add_twigs(self, Py_ssize_t n) except -1 nogil:
        cdef Py_ssize_t first = extend(&self.draft.twigs, n)
        memset(twig_at(&self.draft, first), 0, n * sizeof(Twig))
        return first

    cdef Py_ssize_t choose_column(self, Part part) except -2 nogil:
        """Record the node, and return the column to split it on, or -1."""
        cdef Draft* draft = &self.draft
        cdef const Twig* twig = twig_at(draft, part.node)
        count_classes(draft, part)
        if (
            twig.n_counts < 2
            or twig.errors < draft.slack
            or twig.weight < 2 * self.limits.min_cases - draft.slack
            or draft.forks.n >= self.max_depth
        ):
            return -1
        self.search_columns(part, 0, draft.search.n_columns)
        return self.choose_by_ratio() if draft.spreads_missing else self.choose_by_gain()

    cdef int search_columns(self, Part part, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        cdef Search* search = &self.draft.search
        cdef Sample* samples = samples_at(&self.draft, part.start)
        cdef const RankedColumn* column
        cdef Py_ssize_t j
        search.node.whole_weights = has_whole_weights(samples, part.n)
        summarise(&search.node, samples, part.n)
        mark_places(search, samples, part.n, True)
        count_work(search, stop - start)
        for j in range(start, stop):
            column = &search.columns[j]
            if search.constant[j]:
                self.candidates[j].standing = SPENT
                continue
            if column.n_levels:
                self.candidates[j] = split_by_levels(&self.draft, column, self.limits.min_cases)
            elif self.draft.spreads_missing:
                self.candidates[j] = split_by_cut(&self.draft, column, &self.limits)
            if self.candidates[j].standing == SPENT:
                search.constant[j] = True
                search.constants[search.n_constants] = j
                search.n_constants += 1
            count_work(search, part.n * (1 + search.node.n_classes // 8))
        mark_places(search, samples, part.n, False)
        return 0

    cdef Py_ssize_t choose_by_gain(self) noexcept nogil:
        """ID3: the highest gain, and the first column on a tie."""
        cdef Py_ssize_t j, best = -1
        cdef double to_beat = self.min_gain + tie_width(1)
        for j in range(self.draft.search.n_columns):
            if self.candidates[j].standing == ADMITTED and self.candidates[j].gain > to_beat:
                best, to_beat = j, self.candidates[j].gain + tie_width(1)
        return best

    cdef Py_ssize_t choose_by_ratio(self) noexcept nogil:
        """C4.5: the highest gain ratio among the columns of at least average gain."""
        cdef const Candidate* candidates = self.candidates
        cdef Py_ssize_t j, best = -1, n_averaged = 0, n_columns = self.draft.search.n_columns
        cdef double ratio, total = 0, to_beat = 1e-6
        for j in range(n_columns):
            if candidates[j].standing == ADMITTED and self.averaged[j]:
                total += candidates[j].gain
                n_averaged += 1
        for j in range(n_columns if n_averaged else 0):
            if (
                candidates[j].standing == ADMITTED
                and candidates[j].gain >= total / n_averaged - 1e-3
            ):
                ratio = candidates[j].gain / candidates[j].split_information
                if ratio > to_beat:
                    best, to_beat = j, ratio + 1e-6
        return best

    cdef int branch_out(self, Part part, Py_ssize_t j) except -1 nogil:
        """Split the node that was searched last on column j, or make it a leaf if j is -1."""
        cdef Twig* twig = twig_at(&self.draft, part.node)
        cdef const RankedColumn* column = self.draft.search.columns + j
        cdef Py_ssize_t first_child
        if j < 0:
            make_leaf(twig, twig.errors)
            return 0
        twig.column = j
        if not column.n_levels:
            self.describe_cut(part)
        elif column.n_levels > MOST_EXPLICIT_LEVELS:
            self.list_branches(part)
        else:
            twig.n_children = column.n_levels
        if column.has_missing and not self.draft.spreads_missing:
            twig.n_children += 1
        first_child = self.add_twigs(twig.n_children)
        twig_at(&self.draft, part.node).first_child = first_child
        return open_fork(&self.draft, part, False)

    cdef void describe_cut(self, Part part) noexcept nogil:
        cdef Twig* twig = twig_at(&self.draft, part.node)
        cdef const uint32_t* ranks = gather_part(&self.draft, part)
        cdef uint32_t cut = self.candidates[twig.column].cut, step = 0xFFFFFFFFU
        cdef Py_ssize_t i
        for i in range(part.n):
            step = min(step, <uint32_t>(ranks[i] - cut - 1U))  # lower ranks wrap around
        twig.n_children, twig.cut, twig.above = 2, cut, cut + 1 + step

    cdef int list_branches(self, Part part) except -1 nogil:
        """A child for each level that occurs, and one for all the others."""
        cdef Search* search = &self.draft.search
        cdef Twig* twig = twig_at(&self.draft, part.node)
        cdef uint32_t first = search.columns[twig.column].has_missing
        cdef Py_ssize_t i, n = 0
        gather_part(&self.draft, part)
        for i in range(sum_levels(search)):
            search.keys[n] = search.levels[i].rank - first
            n += search.levels[i].rank >= first
        sort_keys(search.keys, search.spare_keys, n)
        twig.first_level, twig.n_levels, twig.n_children = extend(&self.draft.levels, n), n, n + 1
        for i in range(n):
            (<int32_t*>self.draft.levels.items)[twig.first_level + i] = search.keys[i]
        return 0

    cdef int finish_fork(self) except -1 nogil:
        """C4.5 takes back a subtree that, as grown, makes as many training errors as a leaf."""
        cdef Twig* twig = twig_at(&self.draft, top_fork(&self.draft).part.node)
        sum_children(&self.draft, top_fork(&self.draft))
        close_fork(&self.draft)
        if self.draft.spreads_missing and twig.subtree_errors >= twig.errors - 1e-3:
            make_leaf(twig, twig.subtree_errors)
        return 0


cdef object used_bytes(const Stack* stack):
    return (<object>stack.array)[: stack.n * stack.item_size].copy()
