"""Writing the tree that is being grown into the arrays of `Nodes`."""

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from memory cimport address
from sorting cimport sort_keys
from tree.columns cimport midpoint
from tree.gather cimport user_row, value_at
from tree.lanes cimport prefetch
from tree.node cimport Node, classifies, tie_width
from tree.ranks cimport RankedColumn
from tree.search cimport Search
from tree.store cimport (
    LEAF, LEVEL_LIST, LEVEL_MASK, MASK_LEVELS, THRESHOLD, Neighbours, Slice, TreeNode, column_of,
    kind_of, make_rule,
)

cdef enum:
    # What a node still lacks when its tree has grown.
    UNSET_THRESHOLD = 1
    UNSET_MISSING_SIDE = 2
    UNSET_SURROGATES = 4
    BATCH_NODES = 128

cdef struct Output:
    TreeNode* nodes
    int32_t* n_rows
    double* weights
    double* impurities
    double* values
    int32_t* classes
    Py_ssize_t n_nodes
    Py_ssize_t n_values
    uint8_t* unset  # [node]
    int32_t* starts  # [node]: of its samples

    int32_t* levels
    void* level_array  # which owns them, and grows
    Py_ssize_t n_levels
    Py_ssize_t level_room

    TreeNode* surrogates
    double* agreements
    int32_t* surrogate_owners
    Py_ssize_t n_surrogates


cdef inline double predicted_value(const Node* node) noexcept nogil:
    """What monotonic constraints apply to: the centre, or the positive class's share."""
    if not classifies(node):
        return node.centers[0]
    return node.class_of[0] if node.pure else node.totals[1] / node.weight


cdef inline double within_limits(const Node* node, double value) noexcept nogil:
    return min(max(value, node.lowest_value), node.highest_value)


cdef inline void write_node(
    Output* tree, Py_ssize_t at, const Node* node, double impurity_unit
) noexcept nogil:
    cdef Py_ssize_t output, n_outputs = node.targets.n_outputs
    tree.n_rows[at] = node.n
    tree.weights[at] = node.weight
    tree.impurities[at] = node.cost / (node.weight * impurity_unit)
    if not classifies(node):
        for output in range(n_outputs):
            tree.values[at * n_outputs + output] = within_limits(node, node.centers[output])
        tree.n_values += n_outputs


cdef inline void write_leaf(Output* tree, Py_ssize_t at, const Node* node) noexcept nogil:
    cdef TreeNode* leaf = &tree.nodes[at]
    cdef Py_ssize_t cell
    cdef double share
    leaf.rule, leaf.first_child, leaf.test.mask = make_rule(0, LEAF, False), -1, 0
    tree.unset[at] = 0
    if not classifies(node):
        return
    leaf.test.listed = Slice(tree.n_values, 2 if node.monotonic else node.n_classes)
    for cell in range(leaf.test.listed.size):
        if node.monotonic:
            share = within_limits(node, predicted_value(node))
            tree.classes[tree.n_values] = cell
            tree.values[tree.n_values] = share if cell else 1 - share
        else:
            tree.classes[tree.n_values] = node.class_of[cell]
            tree.values[tree.n_values] = node.totals[cell] / node.weight
        tree.n_values += 1


cdef inline int write_levels(
    Output* tree, TreeNode* node, Search* search, Py_ssize_t n
) except -1 nogil:
    """List the search's first n keys, sorted, as the node's levels."""
    cdef Py_ssize_t i
    node.test.listed = Slice(tree.n_levels, n)
    if tree.n_levels + n > tree.level_room:
        with gil:
            if tree.n_levels + n >= 1LL << 32:
                raise ValueError("The splits of one tree list over 2**32 categories.")
            tree.level_room = 2 * (tree.n_levels + n) + 1024
            (<object>tree.level_array).resize(tree.level_room, refcheck=False)
            tree.levels = <int32_t*>address(<object>tree.level_array)
    sort_keys(search.keys, search.spare_keys, n)
    for i in range(n):
        tree.levels[tree.n_levels + i] = search.keys[i]
    tree.n_levels += n
    return 0


cdef inline int write_subset(
    Output* tree, TreeNode* node, Search* search, Py_ssize_t j
) except -1 nogil:
    """Describe the search's best subset, which is of column j."""
    cdef uint32_t first = search.columns[j].has_missing
    cdef uint64_t* codes = search.keys
    cdef Py_ssize_t i, n = 0
    for i in range(search.n_best_levels):
        codes[n] = search.best_levels[i] - first
        n += search.best_levels[i] >= first
    if search.columns[j].n_levels > MASK_LEVELS:
        node.rule = make_rule(j, LEVEL_LIST, n < search.n_best_levels)
        return write_levels(tree, node, search, n)
    node.rule = make_rule(j, LEVEL_MASK, n < search.n_best_levels)
    node.test.mask = 0
    for i in range(n):
        node.test.mask |= 1ULL << codes[i]
    return 0


cdef inline void find_user_rows(TreeNode* node, const Search* search) noexcept nogil:
    """Also start fetching the two values."""
    cdef const RankedColumn* column = &search.columns[column_of(node)]
    cdef Py_ssize_t below = user_row(&search.rows, node.test.rows.below)
    cdef Py_ssize_t above = user_row(&search.rows, node.test.rows.above)
    node.test.rows = Neighbours(below, above)
    if column.width:
        prefetch(column.values.data + below * column.values.stride)
        prefetch(column.values.data + above * column.values.stride)


cdef inline void set_threshold(
    TreeNode* node, const Search* search, const uint8_t* is_wide
) noexcept nogil:
    """A wide column's is left to Python, which gets the user's two rows."""
    cdef const RankedColumn* column = &search.columns[column_of(node)]
    if not is_wide[column_of(node)]:
        node.test.threshold = midpoint(
            value_at(column, node.test.rows.below), value_at(column, node.test.rows.above)
        )


cdef inline void finish_batch(
    Output* tree, Py_ssize_t start, Py_ssize_t stop, const Search* search, const uint8_t* is_wide
) noexcept nogil:
    cdef const double* weights = tree.weights
    cdef int32_t unfinished[BATCH_NODES]
    cdef Py_ssize_t i, at, n = 0
    cdef TreeNode* node
    for at in range(start, stop):
        unfinished[n] = at
        n += tree.unset[at] != 0
    for i in range(n):
        at, node = unfinished[i], tree.nodes + unfinished[i]
        if tree.unset[at] & UNSET_MISSING_SIDE:  # no row was missing: take the heavier child
            node.rule = node.rule & ~1U | (
                weights[node.first_child + 1] > weights[node.first_child] + tie_width(weights[at])
            )
        if tree.unset[at] & UNSET_THRESHOLD:
            find_user_rows(node, search)
    for i in range(n):
        if tree.unset[unfinished[i]] & UNSET_THRESHOLD:
            set_threshold(tree.nodes + unfinished[i], search, is_wide)


cdef inline void finish_splits(
    Output* tree, const Search* search, const uint8_t* is_wide
) noexcept nogil:
    """Done in batches at the end, where the scattered reads of the table can overlap."""
    cdef Py_ssize_t i, start = 0
    while start < tree.n_nodes:
        finish_batch(tree, start, min(start + BATCH_NODES, tree.n_nodes), search, is_wide)
        start += BATCH_NODES
    for i in range(tree.n_surrogates):
        if kind_of(&tree.surrogates[i]) == THRESHOLD:
            find_user_rows(&tree.surrogates[i], search)
            set_threshold(&tree.surrogates[i], search, is_wide)
