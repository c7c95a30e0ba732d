"""Building the k-d tree, and searching it for the nearest rows or for those within a radius."""

import numpy

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t

from bits cimport lowest_bit
from distance.panels cimport pack_panel
from distance.real cimport INFINITY, LANES, real, real_dtype
from neighbors.best cimport Best, clear, new_lists, offer_members, write_list
from neighbors.kdtree cimport (
    Node, Tree, Walk, box_of, descend, measure_points, next_node, start_walk, tree_of,
)
from neighbors.norm cimport (
    GROUP, Norm, bits_within, distance_of, first_bits, norm_named, total_limit,
)
from neighbors.ordering cimport Ordering, arrange, split
from sorting cimport KEY_PADDING, sort_keys


cdef class Sorter:
    """Permutes `order` into k-d order. Threads may work on ranges that do not overlap."""

    cdef Ordering ordering
    cdef list owned

    def __init__(self, const real[:, ::1] points, int32_t[::1] order, real[:, ::1] scratch):
        self.owned = [points, order, scratch]
        self.ordering = Ordering(
            &points[0, 0], points.shape[1], &order[0],
            &scratch[0, 0], &scratch[1, 0], &scratch[2, 0],
        )

    def split(self, Py_ssize_t start, Py_ssize_t stop):
        cdef Py_ssize_t middle
        with nogil:
            middle = split(&self.ordering, start, stop)
        return middle

    def arrange(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t cell_size):
        with nogil:
            arrange(&self.ordering, start, stop, cell_size)


def fill_leaves(kdtree, const real[:, ::1] points, Py_ssize_t start, Py_ssize_t stop):
    """Pack and enclose the points from `start`, which begins a leaf, to `stop`."""
    cdef Tree tree = tree_of(kdtree)
    cdef Py_ssize_t i, leaf, end, leaf_size = kdtree.leaf_size, n_columns = tree.n_columns
    cdef int32_t lowest
    cdef real* panel
    with nogil:
        while start < stop:
            leaf, end, lowest = start // leaf_size, min(start + leaf_size, stop), INT32_MAX
            for i in range(start, end):
                lowest = min(lowest, tree.rows[i])
            tree.nodes[leaf] = Node(start, end, 0, 0, lowest)
            empty_box(&tree, leaf)
            while start < end:
                panel = tree.points + start * n_columns
                pack_panel(&points[0, 0], tree.rows + start, end - start, n_columns, panel)
                enclose(&tree, leaf, panel, panel, LANES, LANES)
                start += LANES


def fill_parents(kdtree, Py_ssize_t first, Py_ssize_t end, Py_ssize_t parent):
    """Make the level of nodes that starts at `parent` from the nodes from `first` to `end`."""
    cdef Tree tree = tree_of(kdtree)
    cdef Py_ssize_t child
    cdef Node* node
    cdef const real* box
    with nogil:
        while first < end:
            node = tree.nodes + parent
            node[0] = tree.nodes[first]
            node.first_child, node.n_children = first, min(end - first, <Py_ssize_t>GROUP)
            empty_box(&tree, parent)
            for child in range(first, first + node.n_children):
                node.stop = tree.nodes[child].stop
                node.lowest_row = min(node.lowest_row, tree.nodes[child].lowest_row)
                box = box_of(&tree, child)
                enclose(&tree, parent, box, box + LANES, 1, 2 * LANES)
            first += GROUP
            parent += 1


cdef inline void empty_box(const Tree* tree, Py_ssize_t node) noexcept nogil:
    cdef real* box = box_of(tree, node)
    cdef Py_ssize_t column
    for column in range(tree.n_columns):
        box[2 * column * LANES], box[(2 * column + 1) * LANES] = INFINITY, -INFINITY


cdef inline void enclose(
    const Tree* tree, Py_ssize_t node, const real* lows, const real* highs, Py_ssize_t count,
    Py_ssize_t stride,
) noexcept nogil:
    """Widen a node's box to hold `count` intervals in each column."""
    cdef real* box = box_of(tree, node)
    cdef Py_ssize_t column, i
    cdef real low, high
    for column in range(tree.n_columns):
        low, high = box[2 * column * LANES], box[(2 * column + 1) * LANES]
        for i in range(count):
            low, high = min(low, lows[column * stride + i]), max(high, highs[column * stride + i])
        box[2 * column * LANES], box[(2 * column + 1) * LANES] = low, high


def nearest(
    kdtree, str norm_name, const real[:, ::1] queries, const int32_t[::1] rows, bint skip_own,
    real[:, ::1] distances, int64_t[:, ::1] indices, Py_ssize_t budget,
):
    """Answer the queries in `rows` until `budget` groups are measured.

    Gives the number of queries that are done, and what is left of the budget.
    """
    cdef list owned = []
    cdef Tree tree = tree_of(kdtree)
    cdef Norm norm = norm_named(norm_name)
    cdef Best* best = new_lists(owned, 1, distances.shape[1])
    cdef Py_ssize_t done = 0, row
    cdef Walk walk
    with nogil:
        while done < rows.shape[0] and budget > 0:
            row = rows[done]
            clear(best, best.k)
            start_walk(&walk, &tree, norm, &queries[row, 0])
            budget -= find_nearest(&walk, best, row if skip_own else -1)
            write_list(best, &distances[row, 0], &indices[row, 0])
            done += 1
    return done, budget


cdef inline Py_ssize_t find_nearest(Walk* walk, Best* best, int own) noexcept nogil:
    cdef real totals[GROUP]
    cdef const Node* node
    cdef Py_ssize_t position, work = 0
    cdef unsigned bits
    while next_node(walk, best.limit):
        node = walk.tree.nodes + walk.node
        # A box that can only tie, and would lose. Without this, duplicates take quadratic time.
        if (distance_of(walk.norm, walk.total) >= best.distances[best.worst]) & (
            node.lowest_row > best.rows[best.worst]
        ):
            continue
        if descend(walk):
            work += 2
            continue
        position = node.start
        while position < node.stop:
            measure_points(walk, position, totals)
            bits = bits_within(totals, best.limit) & first_bits(node.stop - position)
            if bits:
                offer_members(best, walk.norm, totals, bits, walk.tree.rows + position, own)
            position += GROUP
            work += 1
    return work


def within(
    kdtree, str norm_name, const real[:, ::1] queries, const int32_t[::1] rows, bint skip_own,
    real radius, pairs, Py_ssize_t budget,
):
    """List the pairs within `radius`, query by query, while `budget` and the room last.

    `pairs` is arrays for queries, targets and distances, with room for at least every target.
    Gives the number of queries that are done, the number of pairs, and what is left of the budget.
    """
    cdef Tree tree = tree_of(kdtree)
    cdef Norm norm = norm_named(norm_name)
    cdef int32_t[::1] sources = pairs[0], targets = pairs[1]
    cdef real[::1] distances = pairs[2]
    cdef Py_ssize_t n_targets = tree.nodes[tree.root].stop, room = distances.shape[0] - n_targets
    cdef uint64_t[::1] keys = numpy.empty(2 * (n_targets + KEY_PADDING), "u8")
    cdef real[::1] found = numpy.empty(n_targets, real_dtype())
    cdef Py_ssize_t i, row, own, count, done = 0, size = 0
    cdef Walk walk
    with nogil:
        while done < rows.shape[0] and budget > 0 and size <= room:
            row = rows[done]
            start_walk(&walk, &tree, norm, &queries[row, 0])
            own = row if skip_own else -1
            count = find_within(&walk, radius, own, &keys[0], &found[0], &budget)
            sort_keys(&keys[0], &keys[count], count)
            for i in range(count):
                sources[size + i], targets[size + i] = row, keys[i] >> 32
                distances[size + i] = found[<int32_t>keys[i]]
            size += count
            budget -= count // 4
            done += 1
    return done, size, budget


cdef inline Py_ssize_t find_within(
    Walk* walk, real radius, int own, uint64_t* keys, real* found, Py_ssize_t* budget
) noexcept nogil:
    """Write each distance, and a key that holds its row above its place."""
    cdef real totals[GROUP]
    cdef real limit = total_limit(walk.norm, radius)
    cdef const Node* node
    cdef Py_ssize_t position, member, count = 0
    cdef unsigned bits
    while next_node(walk, limit):
        if descend(walk):
            budget[0] -= 2
            continue
        node = walk.tree.nodes + walk.node
        position = node.start
        while position < node.stop:
            measure_points(walk, position, totals)
            bits = bits_within(totals, limit) & first_bits(node.stop - position)
            while bits:
                member = lowest_bit(bits)
                bits &= bits - 1
                keys[count] = <uint64_t>walk.tree.rows[position + member] << 32 | count
                found[count] = distance_of(walk.norm, totals[member])
                count += (found[count] <= radius) & (walk.tree.rows[position + member] != own)
            position += GROUP
            budget[0] -= 1
    return count
