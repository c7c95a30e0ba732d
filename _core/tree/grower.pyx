"""Grows binary trees on a rank matrix, depth first or by largest gain."""

from libc.math cimport INFINITY, M_LN2
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from memory cimport address, take
from random cimport random_bits
from tree.absolute cimport study
from tree.frontier cimport Frontier, Task, pop, pop_by_gain, push, push_by_gain
from tree.gather cimport MISSING_RIGHT, gather, user_row
from tree.node cimport (
    AGREEMENT, ENTROPY, Node, Sample, classifies, has_whole_weights, limit_leaves, tie_width
)
from tree.output cimport (
    UNSET_MISSING_SIDE, UNSET_SURROGATES, UNSET_THRESHOLD, Output, finish_splits,
    predicted_value, within_limits, write_leaf, write_node, write_subset,
)
from tree.partition cimport divide, find_neighbours, mark_levels, partition_ordered
from tree.random_batch cimport mark_above
from tree.random_cuts cimport last_rank_up_to
from tree.ranks cimport RankedColumn, is_simple
from tree.search cimport PANEL_ROWS, Search, count_work
from tree.splitter cimport find_best_split, forget_constants
from tree.store cimport THRESHOLD, TreeNode, column_of, kind_of, make_rule
from tree.surrogates cimport (
    LEAST_ROWS, MOST_SURROGATES, UNDECIDED, Surrogates, any_undecided, route_by_surrogates
)
from tree.workspace cimport allocate_search

import numpy as np

# A small tree grows in the time of a few look-ups and conversions, so those are done once.
cdef object empty = np.empty, INT32 = np.dtype(np.int32), FLOAT64 = np.dtype(np.float64)


cdef void* add_array(dict arrays, str name, Py_ssize_t size, dtype) except NULL:
    arrays[name] = array = empty(size + 1, dtype)
    return address(array)


cdef class Grower:
    """One thread's means to grow any number of trees on the same table.

    `table`, `targets` and `plan` are the `RankedTable`, `Targets` and `Plan` of `bitgrove.tree`.
    `split_type` is NumPy's type for a `TreeNode`.
    """

    cdef Search search
    cdef Surrogates* surrogates  # or NULL
    cdef Output tree
    cdef Frontier frontier
    cdef Py_ssize_t n_rows, max_depth, min_split_rows, min_leaf_rows, max_leaves
    cdef double min_leaf_share, min_impurity, min_decrease, min_gain, impurity_unit
    cdef double ccp_alpha, leaf_price
    cdef bint prunes_by_error
    cdef const uint8_t* is_wide  # [column]
    cdef const int32_t* visit  # the rows in order of class, where the ranks are not
    cdef list owned, interruptions
    cdef object split_type

    def __init__(self, table, targets, target_ranks, plan, split_type, checkpoint):
        cdef Search* search = &self.search
        cdef Node* node = &search.node
        self.owned = [table, targets, target_ranks, plan, checkpoint]
        self.n_rows, self.split_type = table.n_rows, split_type
        self.is_wide = <const uint8_t*>address(table.is_wide)
        self.interruptions = []
        search.checkpoint, search.interruptions = <void*>checkpoint, <void*>self.interruptions
        search.columns = <const RankedColumn*>address(table.described)
        search.n_columns = len(table.is_wide)
        if table.reordered:
            search.rows.order = <const int32_t*>address(table.order)
        elif table.order is not None:
            self.visit = <const int32_t*>address(table.order)
        node.targets.criterion = plan.criterion
        node.targets.n_outputs = targets.values.shape[1]
        node.targets.labels = <const int32_t*>address(targets.values)
        node.targets.values = <const double*>address(targets.values)
        if target_ranks is not None:
            search.target_ranks = <const uint32_t*>address(target_ranks)
        self.read_plan(plan)
        if plan.surrogates:
            self.allocate_asides(targets.n_classes)
        allocate_search(search, self.owned, self.n_rows, targets.n_classes)
        if plan.surrogates:
            search.known.thresholds = search.thresholds
        n_leaves = self.most_leaves(self.n_rows)
        self.frontier.tasks = <Task*>take(self.owned, (n_leaves + 1) * sizeof(Task))
        self.tree.unset = <uint8_t*>take(self.owned, 2 * n_leaves)
        self.tree.starts = <int32_t*>take(self.owned, 8 * n_leaves)

    cdef int read_plan(self, plan) except -1:
        cdef Search* search = &self.search
        if plan.directions is not None:
            search.directions = <const int8_t*>address(plan.directions)
            search.node.monotonic = True
        search.max_features = plan.max_features
        search.shuffle_columns = plan.shuffle_columns
        search.random_cuts = plan.random_cuts
        search.guard_levels = plan.guard_levels
        search.node.by_ratio = plan.by_ratio
        self.min_leaf_rows = plan.min_leaf_rows
        self.min_split_rows = max(plan.min_split_rows, 2 * plan.min_leaf_rows)
        self.min_leaf_share = plan.min_leaf_share
        self.min_impurity = plan.min_impurity * (1 + tie_width(1)) if plan.min_impurity else -1
        self.min_decrease = plan.min_decrease
        # Stopping early must not change other branches, as a leaf budget or a shuffle would.
        independent = not (plan.max_leaves or plan.shuffle_columns)
        self.ccp_alpha = plan.scaled_ccp_alpha if independent and plan.ccp_alpha else -1
        self.prunes_by_error = plan.prune_cost == "error" and classifies(&search.node)
        self.max_depth = plan.max_depth
        self.max_leaves = plan.max_leaves
        self.impurity_unit = search.node.targets.n_outputs * (
            M_LN2 if search.node.targets.criterion == ENTROPY else 1
        )
        return 0

    cdef int allocate_asides(self, Py_ssize_t n_classes) except -1:
        """Three more searches with the settings of the first, which has no buffers yet."""
        cdef Search* known = <Search*>take(self.owned, sizeof(Search))
        self.surrogates = <Surrogates*>take(self.owned, sizeof(Surrogates))
        cdef Search* routed = &self.surrogates.routed
        known[0] = routed[0] = self.search
        routed.node.targets.criterion = AGREEMENT
        routed.node.targets.n_outputs = 1
        routed.node.targets.labels = <const int32_t*>take(self.owned, 4 * self.n_rows)
        routed.node.by_ratio = routed.random_cuts = False
        self.surrogates.paired = routed[0]
        allocate_search(known, self.owned, self.n_rows, n_classes)
        allocate_search(routed, self.owned, self.n_rows, 2)
        allocate_search(&self.surrogates.paired, self.owned, self.n_rows, 2)
        self.search.known = known
        return 0

    cdef Py_ssize_t most_leaves(self, Py_ssize_t n) noexcept:
        n = min(max(n // self.min_leaf_rows, 1), 1LL << min(self.max_depth, 31))
        return min(n, self.max_leaves) if self.max_leaves else n

    def grow(self, const double[::1] weights, uint64_t seed, find_lasting):
        """Grow a tree on the rows that have weight. Return the arrays of `Nodes`, by name.

        Surrogates that growing does not need are found last. Given the arrays so far,
        `find_lasting` can mark the splits that pruning will leave, and so spare the others'.
        """
        cdef Task root
        with nogil:
            root = self.start(&weights[0], seed)
        arrays = self.allocate_tree(root.n)
        with nogil:
            if self.max_leaves:
                self.grow_best_first(&root)
            else:
                self.grow_depth_first(&root)
        if self.surrogates != NULL:
            self.add_surrogates(
                find_lasting({name: arrays[name][:size] for name, size in self.sizes().items()})
            )
        if self.interruptions:
            raise self.interruptions.pop()
        with nogil:
            finish_splits(&self.tree, &self.search, self.is_wide)
        for name, size in self.sizes().items():
            arrays[name].resize(size, refcheck=False)
        return arrays

    cdef dict sizes(self):
        n = self.tree.n_nodes
        sizes = {"splits": n, "n_rows": n, "weights": n, "impurities": n}
        sizes["values"], sizes["levels"] = self.tree.n_values, self.tree.n_levels
        sizes["classes"] = self.tree.n_values if classifies(&self.search.node) else 0
        if self.surrogates != NULL:
            for name in "surrogates", "agreements", "owners":
                sizes[name] = self.tree.n_surrogates
        return sizes

    cdef int add_surrogates(self, const uint8_t[::1] lasting) except -1:
        cdef Search* search = &self.search
        cdef Output* tree = &self.tree
        cdef Py_ssize_t at, i, n_left
        with nogil:
            for at in range(tree.n_nodes):
                if lasting[at] and tree.unset[at] & UNSET_SURROGATES:
                    n_left = tree.n_rows[tree.nodes[at].first_child]
                    for i in range(tree.n_rows[at]):
                        search.ranks[i] = i >= n_left
                    route_by_surrogates(
                        self.surrogates, search, search.rows.samples + tree.starts[at],
                        tree.n_rows[at], tree, at,
                    )
        return 0

    cdef dict allocate_tree(self, Py_ssize_t n):
        """Room for the largest tree that n samples allow. What stays unused is given back."""
        cdef Output* tree = &self.tree
        cdef const Node* node = &self.search.node
        cdef Py_ssize_t n_nodes = 2 * self.most_leaves(n), n_surrogates
        cdef Py_ssize_t n_values = node.targets.n_outputs * (
            n if classifies(node) and not node.monotonic else n_nodes
        )
        arrays = {}
        tree.nodes = <TreeNode*>add_array(arrays, "splits", n_nodes, self.split_type)
        tree.n_rows = <int32_t*>add_array(arrays, "n_rows", n_nodes, INT32)
        tree.weights = <double*>add_array(arrays, "weights", n_nodes, FLOAT64)
        tree.impurities = <double*>add_array(arrays, "impurities", n_nodes, FLOAT64)
        tree.values = <double*>add_array(arrays, "values", n_values, FLOAT64)
        tree.classes = <int32_t*>add_array(arrays, "classes", n_values * classifies(node), INT32)
        tree.levels = <int32_t*>add_array(arrays, "levels", 0, INT32)
        levels = arrays["levels"]
        tree.level_array = <void*>levels
        if self.surrogates != NULL:
            n_surrogates = MOST_SURROGATES * n_nodes // 2
            tree.surrogates = <TreeNode*>add_array(
                arrays, "surrogates", n_surrogates, self.split_type
            )
            tree.agreements = <double*>add_array(arrays, "agreements", n_surrogates, FLOAT64)
            tree.surrogate_owners = <int32_t*>add_array(arrays, "owners", n_surrogates, INT32)
        tree.n_nodes = 1
        tree.n_values = tree.n_levels = tree.level_room = tree.n_surrogates = 0
        return arrays

    cdef Task start(self, const double* weights, uint64_t seed) noexcept nogil:
        """Reset everything that the last tree left, so that this one depends on its seed alone."""
        cdef Search* search = &self.search
        cdef Sample* samples = search.rows.samples
        cdef const int32_t* labels = search.node.targets.labels
        cdef bint by_class = classifies(&search.node) and search.node.targets.n_outputs == 1
        cdef Py_ssize_t i, row, n = 0
        cdef double total = 0, row_weight
        cdef bint differ = False
        cdef Task root
        for i in range(self.n_rows):
            row = self.visit[i] if self.visit != NULL else i
            samples[n] = Sample(
                row, labels[row] if by_class else 0, weights[user_row(&search.rows, row)]
            )
            total += samples[n].weight
            n += samples[n].weight > 0
        if search.rows.places != NULL:
            memset(search.rows.places, 0xFF, sizeof(uint32_t) * <uint32_t>self.n_rows)
            for i in range(n):
                search.rows.places[samples[i].row] = i
        for i in range(search.n_columns):
            search.drawn[i] = i
        forget_constants(search, 0)
        for i in range(n):
            differ |= samples[i].weight != samples[0].weight
        search.node.whole_weights = has_whole_weights(samples, n)
        row_weight = 0 if differ else samples[0].weight
        limit_leaves(&search.node, self.min_leaf_rows, self.min_leaf_share * total, row_weight)
        if self.surrogates != NULL:
            search.known.node.whole_weights = search.node.whole_weights
            self.surrogates.routed.node.whole_weights = search.node.whole_weights
            self.surrogates.paired.node.whole_weights = search.node.whole_weights
            limit_leaves(
                &search.known.node, self.min_leaf_rows, self.min_leaf_share * total, row_weight
            )
            limit_leaves(&self.surrogates.routed.node, LEAST_ROWS, 0, row_weight)
            limit_leaves(&self.surrogates.paired.node, LEAST_ROWS, 0, row_weight)
        self.min_gain = self.min_decrease * total * self.impurity_unit
        self.leaf_price = self.ccp_alpha * total
        self.frontier.n = 0
        memset(&root, 0, sizeof(Task))
        root.n, root.lowest_value, root.highest_value = n, -INFINITY, INFINITY
        root.seed = seed
        return root

    cdef int grow_depth_first(self, Task* root) except -1 nogil:
        cdef Task task
        cdef Task children[2]
        push(&self.frontier, root)
        while self.frontier.n:
            task = pop(&self.frontier)
            if self.examine(&task):
                self.split(&task, children)
                push(&self.frontier, &children[1])
                push(&self.frontier, &children[0])
        return 0

    cdef int grow_best_first(self, Task* root) except -1 nogil:
        cdef Task task
        cdef Task children[2]
        cdef int side
        if self.examine(root):
            push_by_gain(&self.frontier, root)
        while self.frontier.n:
            task = pop_by_gain(&self.frontier)
            if self.tree.n_nodes >= 2 * self.max_leaves - 1:
                self.load(&task)
                write_leaf(&self.tree, task.node, &self.search.node)
                continue
            self.split(&task, children)
            for side in range(2):
                children[side].n_constants = 0  # the stack of constants follows one path only
                if self.examine(&children[side]):
                    push_by_gain(&self.frontier, &children[side])
        return 0

    cdef inline void load(self, const Task* task) noexcept nogil:
        study(&self.search, self.search.rows.samples + task.start, task.n)
        self.search.node.lowest_value = task.lowest_value
        self.search.node.highest_value = task.highest_value

    cdef inline int examine(self, Task* task) except -1 nogil:
        """Record the node. Either find its split and return True, or make it a leaf."""
        cdef Search* search = &self.search
        cdef const Node* node = &search.node
        self.load(task)
        write_node(&self.tree, task.node, node, self.impurity_unit)
        if not (
            node.pure
            or task.n < self.min_split_rows
            or task.depth >= self.max_depth
            or node.weight < 2 * node.min_leaf_weight - tie_width(node.weight)
            or self.tree.impurities[task.node] <= self.min_impurity
            or self.prune_cost() <= self.leaf_price
        ):
            forget_constants(search, task.n_constants)
            search.random_state = task.seed
            find_best_split(search)
            task.gain = max(search.best.score - node.unsplit_score, 0.0)
            task.tolerance = node.tolerance
            if search.best.key < INFINITY and task.gain >= self.min_gain - node.tolerance:
                self.describe_split(task)
                return True
        write_leaf(&self.tree, task.node, node)
        return False

    cdef inline double prune_cost(self) noexcept nogil:
        """No subtree saves more than this, so if one more leaf costs as much, none is grown."""
        cdef const Node* node = &self.search.node
        cdef Py_ssize_t cell
        cdef double majority = 0
        if not self.prunes_by_error:
            return node.cost / self.impurity_unit
        for cell in range(node.n_classes):
            majority = max(majority, node.totals[cell])
        return node.weight - majority / node.targets.n_outputs

    cdef inline int describe_split(self, Task* task) except -1 nogil:
        cdef Search* search = &self.search
        cdef int64_t key = <int64_t>search.best.key
        cdef Py_ssize_t j = search.drawn[key >> search.key_bits]
        task.n_constants = search.n_constants
        if search.columns[j].n_levels:
            return write_subset(&self.tree, &task.split, search, j)
        task.cut = (key & ((1LL << search.key_bits) - 1)) >> 1
        task.split.rule = make_rule(j, THRESHOLD, key & 1 == MISSING_RIGHT)
        if search.random_cuts:
            task.split.test.threshold = search.thresholds[key >> search.key_bits]
        return 0

    cdef inline int split(self, const Task* task, Task* children) except -1 nogil:
        cdef Search* search = &self.search
        cdef TreeNode* node = &self.tree.nodes[task.node]
        cdef Py_ssize_t j = column_of(&task.split), side
        cdef uint64_t lineage = ~task.seed
        node[0] = task.split
        node.first_child = self.tree.n_nodes
        self.tree.n_nodes += 2
        cdef Py_ssize_t n_left = self.partition(task, node, &self.tree.unset[task.node])
        for side in range(2):
            children[side] = task[0]
            children[side].node = node.first_child + side
            children[side].depth += 1
            children[side].seed = random_bits(&lineage)
        children[0].n = n_left
        children[1].start += n_left
        children[1].n -= n_left
        if search.node.monotonic and search.directions[j] and (
            self.tree.unset[task.node] or node.test.threshold != INFINITY
        ):
            self.pass_on_limits(children, search.directions[j])
        return count_work(search, task.n)

    cdef inline Py_ssize_t partition(
        self, const Task* task, TreeNode* node, uint8_t* unset
    ) except -1 nogil:
        """Return the number of samples that go left."""
        cdef Search* search = &self.search
        cdef Sample* samples = search.rows.samples + task.start
        cdef const RankedColumn* column = &search.columns[column_of(node)]
        cdef uint32_t* ranks = search.ranks
        cdef uint32_t cut = task.cut, missing_mark = node.rule & 1
        cdef Py_ssize_t i, n = task.n
        if self.surrogates != NULL:
            missing_mark = UNDECIDED
        elif search.random_cuts and n <= PANEL_ROWS and is_simple(column):
            mark_above(search, column, samples, n, node.test.threshold)
            unset[0] = UNSET_MISSING_SIDE
            return divide(search, samples, n, 0)
        gather(&search.rows, column, samples, n, search.keys, ranks)
        unset[0] = 0
        if kind_of(node) != THRESHOLD:
            mark_levels(search, n, node, self.tree.levels, missing_mark)
        else:
            if search.random_cuts:
                cut = last_rank_up_to(column, ranks, n, node.test.threshold)
            else:
                unset[0] = UNSET_THRESHOLD
            if self.surrogates == NULL:
                unset[0] |= UNSET_MISSING_SIDE
                return partition_ordered(search, samples, n, node, cut, unset)
            if unset[0]:
                node.test.rows = find_neighbours(ranks, samples, n, cut)
            for i in range(n):
                ranks[i] = missing_mark if ranks[i] < column.has_missing else ranks[i] > cut
        if self.surrogates != NULL and column.has_missing and any_undecided(ranks, n):
            route_by_surrogates(self.surrogates, search, samples, n, &self.tree, task.node)
        elif self.surrogates != NULL:
            unset[0] |= UNSET_SURROGATES | UNSET_MISSING_SIDE * (kind_of(node) == THRESHOLD)
            self.tree.starts[task.node] = task.start
        return divide(search, samples, n, 0)

    cdef void pass_on_limits(self, Task* children, int direction) noexcept nogil:
        """Keep one subtree's predictions below the children's middle, and the other's above."""
        cdef double middle = 0
        cdef int side
        for side in range(2):
            self.load(&children[side])
            middle += predicted_value(&self.search.node) / 2
        middle = within_limits(&self.search.node, middle)
        children[direction < 0].highest_value = children[direction > 0].lowest_value = middle
