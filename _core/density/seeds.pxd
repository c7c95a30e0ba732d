"""The seed list of OPTICS: the reachability of each point that is still open.

Points lie in groups of sixteen, and the groups' best points play a tournament. The least
reachability wins, and then the lowest row.
"""

from libc.stdint cimport int32_t

from bits cimport lowest_bit
from distance.real cimport (
    INFINITY, LANES, if_less, less_bits, load, maximum, minimum, splat, store, vreal,
)
from neighbors.norm cimport GROUP

cdef enum:
    CLOSED = -1  # In place of a reachability, which nothing can then improve on.


cdef struct Seed:
    double reach
    int32_t row
    int32_t position


cdef struct Seeds:
    # For each position, in whole groups.
    double* reaches
    double* predecessors  # Rows, in lanes as wide as the reaches'.
    const int32_t* rows
    # Group g plays from `n_groups + g`, the winner of 2i and 2i + 1 is at i, and the best is at 1.
    Seed* matches
    Py_ssize_t n_groups


cdef inline bint beats(Seed a, Seed b) noexcept nogil:
    return (a.reach < b.reach) | ((a.reach == b.reach) & (a.row < b.row))


cdef inline void promote(Seeds* seeds, Seed seed) noexcept nogil:
    """Enter a point whose reachability has fallen."""
    cdef Py_ssize_t match = seeds.n_groups + <size_t>seed.position // GROUP
    while match and beats(seed, seeds.matches[match]):
        seeds.matches[match] = seed
        match >>= 1


cdef inline Seed best_of_group(const Seeds* seeds, Py_ssize_t first) noexcept nogil:
    """Its reach is infinite, and its row -1, if no open point of the group has been reached."""
    cdef double lanes[LANES]
    cdef Seed seed, best = Seed(INFINITY, -1, first)
    cdef vreal reaches, least = splat(INFINITY)
    cdef unsigned above = 0
    cdef Py_ssize_t i
    for i in range(GROUP // LANES):
        reaches = load(seeds.reaches + first + i * LANES)
        least = minimum(least, if_less(reaches, splat(0), least, reaches))
    store(lanes, least)
    for i in range(LANES):
        best.reach = min(best.reach, lanes[i])
    if best.reach == INFINITY:
        return best
    for i in range(GROUP // LANES):
        reaches = load(seeds.reaches + first + i * LANES)
        above |= less_bits(splat(best.reach), reaches) << (i * LANES)
        above |= less_bits(reaches, splat(0)) << (i * LANES)
    cdef unsigned tied = above ^ ((1u << GROUP) - 1)
    while tied:
        i = first + lowest_bit(tied)
        seed = Seed(best.reach, seeds.rows[i], i)
        best = seed if best.row < 0 or seed.row < best.row else best
        tied &= tied - 1
    return best


cdef inline void close(Seeds* seeds, size_t position) noexcept nogil:
    cdef Py_ssize_t match = seeds.n_groups + position // GROUP
    cdef Seed* matches = seeds.matches
    seeds.reaches[position] = CLOSED
    matches[match] = best_of_group(seeds, position - position % GROUP)
    while match > 1:
        matches[match >> 1] = matches[match ^ beats(matches[match ^ 1], matches[match])]
        match >>= 1


cdef inline bint lower_group(
    Seeds* seeds, Py_ssize_t first, const double* distances, double core, double max_eps, int row
) noexcept nogil:
    """Update a group with its distances from a core point, and say whether any point gained."""
    cdef double* reaches = seeds.reaches + first
    cdef double* predecessors = seeds.predecessors + first
    cdef vreal old, offered
    cdef unsigned gains = 0
    cdef Py_ssize_t i, at
    for i in range(GROUP // LANES):
        at = i * LANES
        old, offered = load(reaches + at), maximum(load(distances + at), splat(core))
        offered = if_less(splat(max_eps), offered, old, offered)
        gains |= less_bits(offered, old)
        store(predecessors + at, if_less(offered, old, splat(row), load(predecessors + at)))
        store(reaches + at, minimum(offered, old))
    if gains:
        promote(seeds, best_of_group(seeds, first))
    return gains != 0
