"""A k-d tree with sixteen children to a node, and a walk over it that the caller steers.

Points lie in k-d order, in groups of sixteen; a *position* is a place in that order. Leaves are
numbered first and parents after their children, so a forward loop can sum anything up the tree.
One vector pass measures a point against all of a node's children. A search reads:

    start_walk(&walk, &tree, norm, point)
    while next_node(&walk, limit):      # A total, which may shrink as the search goes on.
        if ...:                         # Any reason to skip `walk.node`.
            continue
        if not descend(&walk):          # A leaf.
            ...                         # `measure_points` for each of its groups.
"""

from libc.stdint cimport int32_t

from bits cimport lowest_bit
from distance.elementary cimport least_lane
from distance.real cimport INFINITY, LANES, less_bits, load, real, splat, vreal
from memory cimport address
from neighbors.lanes cimport VECTOR_BYTES, minimum_where
from neighbors.norm cimport GROUP, Norm, bits_within, first_bits, measure_group

cdef enum:
    MAX_DEPTH = 8  # Sixteen to this power is more rows than can be numbered.
    MIXED = -1  # The group of a node whose points are in several.


cdef struct Node:
    int32_t start  # The positions of its points.
    int32_t stop
    int32_t first_child  # A multiple of GROUP.
    int32_t n_children  # 0 for a leaf, and for the empty nodes that pad a level.
    int32_t lowest_row


cdef struct Tree:
    Py_ssize_t n_columns
    Py_ssize_t root  # The last node.
    Node* nodes
    real* boxes
    real* points
    const int32_t* rows  # The row at each position.


cdef struct Siblings:
    real totals[GROUP]
    unsigned unvisited
    int32_t first


cdef struct Walk:
    Siblings path[MAX_DEPTH]
    int depth
    const Tree* tree
    const real* point
    Norm norm
    Py_ssize_t node
    real total  # From the point to the node's box.


cdef inline Tree tree_of(tree) except *:
    """View a `KDTree`, which the caller keeps alive."""
    return Tree(
        tree.n_columns, len(tree.nodes) - 1, <Node*>address(tree.nodes),
        <real*>address(tree.boxes), <real*>address(tree.groups), <int32_t*>address(tree.order),
    )


cdef inline real* point_at(const Tree* tree, size_t position) noexcept nogil:
    """Column j is at `point[j * LANES]`."""
    return tree.points + (position - position % LANES) * tree.n_columns + position % LANES


cdef inline real* box_of(const Tree* tree, size_t node) noexcept nogil:
    """Column j runs from `box[2 * j * LANES]` to `box[(2 * j + 1) * LANES]`."""
    return tree.boxes + (node - node % LANES) * 2 * tree.n_columns + node % LANES


cdef inline void mark_nodes(
    const Tree* tree, const int32_t* groups, int32_t* node_groups
) noexcept nogil:
    """Give each node the group that all its points share, or MIXED."""
    cdef Py_ssize_t index, i, count
    cdef const Node* node
    cdef const int32_t* parts
    cdef int32_t differing
    for index in range(tree.root + 1):
        node = tree.nodes + index
        parts, count = groups + node.start, node.stop - node.start
        if node.n_children:
            parts, count = node_groups + node.first_child, node.n_children
        differing = 0
        for i in range(count):
            differing |= parts[i] ^ parts[0]
        node_groups[index] = MIXED if differing else parts[0]


cdef inline void measure_points(const Walk* walk, Py_ssize_t position, real* totals) noexcept nogil:
    """Measure the group that starts at `position`. Mask those past the last point."""
    cdef Py_ssize_t n_columns = walk.tree.n_columns
    cdef const real* group = walk.tree.points + position * n_columns
    measure_group(walk.norm, walk.point, group, False, n_columns, totals)


cdef inline void push(Walk* walk, int32_t first, int32_t count) noexcept nogil:
    cdef Siblings* siblings = &walk.path[walk.depth]
    cdef const real* boxes = box_of(walk.tree, first)
    measure_group(walk.norm, walk.point, boxes, True, walk.tree.n_columns, siblings.totals)
    siblings.unvisited, siblings.first = first_bits(count), first
    walk.depth += 1


cdef inline void start_walk(
    Walk* walk, const Tree* tree, Norm norm, const real* point
) noexcept nogil:
    walk.tree, walk.norm, walk.point, walk.depth = tree, norm, point, 0
    push(walk, tree.nodes[tree.root].first_child, tree.nodes[tree.root].n_children)


cdef inline int least_member(const real* totals, unsigned bits) noexcept nogil:
    """Which of a group's totals is the least of those whose bit is set. The first wins a tie."""
    if VECTOR_BYTES == 64:
        return least_by_masks(totals, bits)
    cdef int member, best = lowest_bit(bits)
    cdef real least = totals[best]
    bits &= bits - 1
    while bits:
        member = lowest_bit(bits)
        best = member if totals[member] < least else best
        least = min(least, totals[member])
        bits &= bits - 1
    return best


cdef inline int least_by_masks(const real* totals, unsigned bits) noexcept nogil:
    """The same without a branch, which pays where instructions can mask lanes."""
    cdef vreal least = splat(INFINITY)
    cdef unsigned above = 0
    cdef int i
    for i in range(GROUP // LANES):
        least = minimum_where(bits >> i * LANES, least, load(totals + i * LANES))
    least = splat(least_lane(least))
    for i in range(GROUP // LANES):
        above |= less_bits(least, load(totals + i * LANES)) << i * LANES
    return lowest_bit(bits & ~above)


cdef inline bint next_node(Walk* walk, real limit) noexcept nogil:
    """Move to the next node whose box is within `limit`: depth first, the nearest sibling first."""
    cdef Siblings* siblings
    cdef unsigned bits
    cdef int member
    while walk.depth:
        siblings = &walk.path[walk.depth - 1]
        bits = siblings.unvisited & bits_within(siblings.totals, limit)
        if bits:
            member = least_member(siblings.totals, bits)
            siblings.unvisited = bits ^ (1u << member)
            walk.node, walk.total = siblings.first + member, siblings.totals[member]
            return True
        walk.depth -= 1
    return False


cdef inline bint descend(Walk* walk) noexcept nogil:
    """Visit the node's children next, unless it is a leaf."""
    cdef const Node* node = walk.tree.nodes + walk.node
    if node.n_children:
        push(walk, node.first_child, node.n_children)
    return node.n_children != 0
