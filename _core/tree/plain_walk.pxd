"""Walking trees of any kind in their unpacked form."""

from libc.stdint cimport int32_t, int64_t, uint32_t

from memory cimport address, address_or_null
from tree.blocks cimport Block
from tree.lists cimport Places, take_out_arrived
from tree.packed cimport PackedTree, view_packed
from tree.store cimport LEAF, Tree, TreeNode, column_of, count_children, kind_of, step_down


cdef inline int view_tree(object nodes, Tree* tree) except -1:
    tree.nodes = <const TreeNode*>address(nodes.splits)
    tree.levels = <const int32_t*>address(nodes.levels)
    tree.values = <const double*>address(nodes.values)
    tree.classes = <const int32_t*>address_or_null(nodes.classes if len(nodes.classes) else None)
    tree.spread_weights = <const double*>address_or_null(
        nodes.weights if nodes.spreads_missing else None
    )
    tree.surrogates = <const TreeNode*>address(nodes.surrogates)
    tree.surrogate_starts = <const int32_t*>address_or_null(nodes.surrogate_starts)
    return 0


cdef inline int view_either(object tree, PackedTree* packed, Tree* plain) except -1:
    """Fill in the view of the form that the tree is in."""
    return view_packed(tree, packed) if hasattr(tree, "rests") else view_tree(tree, plain)


cdef inline Py_ssize_t find_leaves(
    const Tree* tree, const Block* block, Places walking, Places* arrived, uint32_t* stops
) noexcept nogil:
    """Take the rows one level down at a time, so that their memory reads overlap.

    Return the number of steps taken.
    """
    cdef Py_ssize_t i, n_columns = block.source.n_columns, n_steps = 0
    while walking.n:
        for i in range(walking.n):
            stops[i] = kind_of(&tree.nodes[walking.nodes[i]]) != LEAF
        walking.n = take_out_arrived(walking, stops, arrived)
        for i in range(walking.n):
            walking.nodes[i] = step_down(
                tree, walking.nodes[i], block.values + walking.rows[i] * n_columns
            )
        n_steps += walking.n
    return n_steps


cdef inline Py_ssize_t spread_row(
    const Tree* tree, const double* row, int64_t* leaves, double* shares, Py_ssize_t end
) noexcept nogil:
    """List the leaves that a row reaches, each with its share of the row. Return their number.

    Nodes still to visit are stacked from `end`, which must exceed the number of nodes.
    """
    cdef Py_ssize_t n_leaves = 0, top = end - 1, at, child
    cdef const TreeNode* node
    cdef const double* weights = tree.spread_weights
    cdef double share
    leaves[top], shares[top] = 0, 1
    while top < end:
        at, share = leaves[top], shares[top]
        node = &tree.nodes[at]
        if kind_of(node) == LEAF:
            leaves[n_leaves], shares[n_leaves] = at, share
            n_leaves += 1
            top += 1
        elif weights == NULL or row[column_of(node)] == row[column_of(node)]:
            leaves[top] = step_down(tree, at, row)
        else:
            top += 1
            for child in range(node.first_child, node.first_child + count_children(node)):
                if weights[child] > 0:
                    top -= 1
                    leaves[top], shares[top] = child, share * weights[child] / weights[at]
    return n_leaves
