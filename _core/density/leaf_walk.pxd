"""Walking a k-d tree on behalf of all the points of one leaf, which are the bits of a word."""

from libc.stdint cimport uint64_t

from distance.real cimport LANES, load, maximum, real, splat, store, vreal
from neighbors.kdtree cimport Node, Siblings, Tree, Walk, box_of, point_at
from neighbors.norm cimport (
    CHEBYSHEV, GROUP, MANHATTAN, SQEUCLIDEAN, Norm, add_gap, bits_within, first_bits, measure_group,
)
from sorting cimport bit_length

cdef enum:
    MOST_MEMBERS = 64


cdef struct Visit:
    Walk walk
    real limit  # The greatest total within eps.
    Py_ssize_t leaf
    Py_ssize_t start
    real* points  # The leaf's, a row each.


cdef inline uint64_t members_of(const Node* leaf) noexcept nogil:
    return <uint64_t>-1 >> (MOST_MEMBERS - (leaf.stop - leaf.start))


cdef inline void enter_leaf(Visit* visit, Py_ssize_t leaf) noexcept nogil:
    cdef const Tree* tree = visit.walk.tree
    cdef size_t member, column, n_columns = tree.n_columns
    cdef const real* lanes
    visit.leaf, visit.start = leaf, tree.nodes[leaf].start
    for member in range(<size_t>(tree.nodes[leaf].stop - visit.start)):
        lanes = point_at(tree, visit.start + member)
        for column in range(n_columns):
            visit.points[member * n_columns + column] = lanes[column * LANES]


cdef inline void sum_box_gaps(
    Norm norm, const real* box, const real* group, bint boxes, Py_ssize_t n_columns, real* out
) noexcept nogil:
    """Like `sum_gaps`, but from a box. No total from a point inside it is less."""
    cdef vreal totals[GROUP]
    cdef vreal low, high, gap
    cdef Py_ssize_t column, i, step = 2 * LANES if boxes else LANES, stride = n_columns * step
    for i in range(GROUP // LANES):
        totals[i] = splat(0)
    for column in range(n_columns):
        low, high = splat(box[2 * column * LANES]), splat(box[(2 * column + 1) * LANES])
        for i in range(GROUP // LANES):
            gap = maximum(
                load(group + i * stride) - high, low - load(group + i * stride + step - LANES)
            )
            totals[i] = add_gap(norm, totals[i], maximum(gap, splat(0)))
        group += step
    for i in range(GROUP // LANES):
        store(out + i * LANES, totals[i])


cdef inline void measure_from_box(
    const Walk* walk, Py_ssize_t node, const real* group, bint boxes, real* out
) noexcept nogil:
    cdef const real* box = box_of(walk.tree, node)
    if walk.norm == MANHATTAN:
        sum_box_gaps(MANHATTAN, box, group, boxes, walk.tree.n_columns, out)
    elif walk.norm == CHEBYSHEV:
        sum_box_gaps(CHEBYSHEV, box, group, boxes, walk.tree.n_columns, out)
    else:
        sum_box_gaps(SQEUCLIDEAN, box, group, boxes, walk.tree.n_columns, out)


cdef inline bint open_node(Visit* visit, Py_ssize_t node) noexcept nogil:
    """Have `next_node` visit a node's children, unless it is a leaf."""
    cdef Walk* walk = &visit.walk
    cdef const Node* parent = walk.tree.nodes + node
    cdef Siblings* siblings = &walk.path[walk.depth]
    if not parent.n_children:
        return False
    measure_from_box(walk, visit.leaf, box_of(walk.tree, parent.first_child), True, siblings.totals)
    siblings.unvisited = first_bits(parent.n_children) & bits_within(siblings.totals, visit.limit)
    siblings.first = parent.first_child
    walk.depth += 1
    return True


cdef inline void start_from_root(Visit* visit) noexcept nogil:
    visit.walk.depth = 0
    open_node(visit, visit.walk.tree.root)


cdef inline bint next_earlier_node(Visit* visit) noexcept nogil:
    """Like `next_node`, for the nodes that start before the visitor, from the last to the first."""
    cdef Walk* walk = &visit.walk
    cdef Siblings* siblings
    cdef int member
    while walk.depth:
        siblings = &walk.path[walk.depth - 1]
        while siblings.unvisited:
            member = bit_length(siblings.unvisited) - 1
            siblings.unvisited ^= 1u << member
            walk.node = siblings.first + member
            if walk.tree.nodes[walk.node].start < visit.start:
                return True
        walk.depth -= 1
    return False


cdef inline uint64_t members_facing(const Visit* visit, Py_ssize_t node) noexcept nogil:
    """The visitor's points that are within eps of a node's box, and any bits past its last."""
    cdef const Tree* tree = visit.walk.tree
    cdef real totals[GROUP]
    cdef uint64_t bits = 0
    cdef Py_ssize_t first = 0
    while visit.start + first < tree.nodes[visit.leaf].stop:
        measure_from_box(
            &visit.walk, node, tree.points + (visit.start + first) * tree.n_columns, False, totals
        )
        bits |= <uint64_t>bits_within(totals, visit.limit) << first
        first += GROUP
    return bits


cdef inline uint64_t measure_leaf(
    const Visit* visit, int member, const Node* leaf, real* totals
) noexcept nogil:
    """Write the totals from one of the visitor's points, and give the leaf's points within eps."""
    cdef Py_ssize_t first = 0, n_columns = visit.walk.tree.n_columns
    cdef const real* point = visit.points + member * n_columns
    cdef const real* group = visit.walk.tree.points + leaf.start * n_columns
    cdef uint64_t bits = 0
    while first < leaf.stop - leaf.start:
        measure_group(visit.walk.norm, point, group, False, n_columns, totals + first)
        bits |= <uint64_t>bits_within(totals + first, visit.limit) << first
        group += GROUP * n_columns
        first += GROUP
    return bits & members_of(leaf)


cdef inline uint64_t members_near(const Visit* visit, int member, const Node* leaf) noexcept nogil:
    cdef real totals[MOST_MEMBERS]
    return measure_leaf(visit, member, leaf, totals)
