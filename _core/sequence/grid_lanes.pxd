"""One sequence against a group of others, one in each lane, row by row."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from clock cimport Clock, spend
from distance.real cimport INFINITY, LANES, if_less, load, real, splat, store, vreal
from sequence.cells cimport Band, Grid, Rule, add_channel, band_of, next_cell, outside
from sequence.spans cimport Span

cdef enum:
    # A cell waits for the one to its left, so several vectors go side by side.
    CHAINS = 4
    WIDTH = CHAINS * LANES


cdef struct Group:
    int count
    int64_t lengths[WIDTH]
    int64_t shortest
    int64_t longest
    # By step, channel and lane.
    real* values
    # One row of cells, by column and lane.
    real* cells


cdef inline int64_t group_room(const Grid* grid, int64_t longest) noexcept nogil:
    return (longest * grid.n_channels + longest + 1) * WIDTH


cdef inline void pack_group(
    Group* group, const Grid* grid, const real* y, const Span* spans, const int32_t* members,
    int count, real* room,
) noexcept nogil:
    cdef int64_t i, lane
    cdef const real* values
    group.count, group.shortest, group.longest = count, spans[members[0]].length, 0
    for lane in range(WIDTH):
        group.lengths[lane] = spans[members[lane if lane < count else 0]].length
        group.shortest = min(group.shortest, group.lengths[lane])
        group.longest = max(group.longest, group.lengths[lane])
    group.values, group.cells = room, room + group.longest * grid.n_channels * WIDTH
    memset(room, 0, (group.cells - room) * sizeof(real))
    for lane in range(count):
        values = y + spans[members[lane]].start * grid.n_channels
        for i in range(group.lengths[lane] * grid.n_channels):
            room[i * WIDTH + lane] = values[i]


cdef inline void sweep_row(
    const Rule* rule, Grid grid, const Group* group, const real* x, int64_t i, int64_t first,
    int64_t last, const real* bounds,
) noexcept nogil:
    """Replace row i - 1 with row i. If the lanes' bands differ, `bounds` has their ends."""
    cdef vreal before[CHAINS]
    cdef vreal left[CHAINS]
    cdef vreal up, offset, never = splat(INFINITY), step = splat(x[0])
    cdef real* cells = group.cells + (first - 1) * WIDTH
    cdef const real* y = group.values + (first - 1) * grid.n_channels * WIDTH
    cdef int64_t j, c, k
    for k in range(CHAINS):
        before[k], left[k] = load(cells + k * LANES), splat(outside(&grid, i, first - 1))
        store(cells + k * LANES, left[k])
    for j in range(first, last + 1):
        cells += WIDTH
        for k in range(CHAINS):
            up = load(cells + k * LANES)
            left[k] = next_cell(rule, &grid, before[k], up, left[k], step - load(y + k * LANES))
            before[k] = up
        y += WIDTH
        for c in range(1, grid.n_channels):
            for k in range(CHAINS):
                left[k] = add_channel(left[k], splat(x[c]), y + k * LANES)
            y += WIDTH
        if bounds != NULL:
            offset = splat(j - i)
            for k in range(CHAINS):
                left[k] = if_less(offset, load(bounds + k * LANES), never, left[k])
                left[k] = if_less(load(bounds + WIDTH + k * LANES), offset, never, left[k])
        for k in range(CHAINS):
            store(cells + k * LANES, left[k])


cdef inline int sweep_group(
    const Rule* rule, const Grid* grid, const Group* group, const real* x, int64_t n, Clock* clock
) except -1 nogil:
    """Leave the last row in the group's cells."""
    cdef real bounds[2 * WIDTH]
    cdef int64_t below = band_of(grid, n, group.shortest).below
    cdef int64_t above = band_of(grid, n, group.longest).above
    cdef bint differ = group.shortest < group.longest and grid.window < max(n, group.longest)
    cdef int64_t i, k, first, last
    cdef Band band
    for k in range(WIDTH if differ else 0):
        band = band_of(grid, n, group.lengths[k])
        bounds[k], bounds[WIDTH + k] = -band.below, band.above
    for i in range(group.longest + 1):
        for k in range(CHAINS):
            store(group.cells + i * WIDTH + k * LANES, splat(outside(grid, 0, i)))
    for i in range(1, n + 1):
        first, last = max(1, i - below), min(group.longest, i + above)
        sweep_row(rule, grid[0], group, x, i, first, last, &bounds[0] if differ else NULL)
        x += grid.n_channels
        spend(clock, (last - first + 2) * grid.n_channels)
    return 0
