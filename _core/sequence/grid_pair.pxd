"""One pair of sequences, by anti-diagonals: the cells of one do not depend on each other."""

from libc.stdint cimport int64_t, uint16_t
from libc.string cimport memset

from clock cimport Clock, spend
from distance.real cimport LANES, less_bits, load, minimum, real, splat, store, vreal
from sequence.cells cimport Band, Editing, Grid, Rule, add_channel, band_of, next_cell, outside


cdef enum:
    TINY_LENGTH = 16


cdef struct Pair:
    const real* x
    const real* y
    int64_t n
    int64_t m
    # A power of two that all values are multiplied by.
    real scale


cdef inline int64_t pair_room(const Grid* grid, int64_t longest) noexcept nogil:
    """The values of scratch memory that `sweep_pair` needs."""
    return (3 + 2 * grid.n_channels) * (longest + 2 * LANES)


cdef inline int64_t first_row(const Pair* pair, Band band, int64_t diagonal) noexcept nogil:
    return max(1, diagonal - pair.m, (diagonal - band.above + 1) // 2)


cdef inline int64_t moves_per_diagonal(const Pair* pair, Band band) noexcept nogil:
    return min(pair.n, pair.m, (band.below + band.above) // 2 + 1) // LANES + 1


cdef inline real sweep_tiny(const Rule* rule, const Grid* grid, const Pair* pair) noexcept nogil:
    """Row by row in one lane, as short anti-diagonals spend their time waiting for each other."""
    cdef vreal cells[TINY_LENGTH + 1]
    cdef vreal before, up, left
    cdef int64_t i, j
    for j in range(pair.m + 1):
        cells[j] = splat(outside(grid, 0, j))
    for i in range(pair.n):
        before = cells[0]
        cells[0] = left = splat(outside(grid, i + 1, 0))
        for j in range(pair.m):
            up = cells[j + 1]
            left = next_cell(rule, grid, before, up, left, splat(pair.x[i] - pair.y[j]))
            cells[j + 1], before = left, up
    return (<real*>&cells[pair.m])[0]


cdef inline real sweep_pair(
    const Rule* rule, Grid grid, const Pair* pair, real* room, uint16_t* moves, Clock* clock
) except -1 nogil:
    """The last cell. Unless `moves` is NULL, each vector of cells leaves two bytes there: the lanes
    in which the best step is not the diagonal, and those in which left is better than up.
    """
    cdef int64_t n = pair.n, m = pair.m, stride = max(n, m) + 2 * LANES
    cdef int64_t i, c, diagonal, first, last, place
    cdef Band band = band_of(&grid, n, m)
    cdef int64_t n_moves = moves_per_diagonal(pair, band)
    # Three anti-diagonals, indexed by row. Then x by channel, and y by channel and backwards.
    cdef real* older = room
    cdef real* old = room + stride
    cdef real* new = room + 2 * stride
    cdef real* x = room + 3 * stride
    cdef real* y = x + grid.n_channels * stride
    cdef const real* facing
    cdef vreal cell, before, up, left
    if n == 0 or m == 0:
        return outside(&grid, n, m)
    # Not for warping, whose bits would change if the compiler left a multiply and add unfused.
    if Rule is Editing and max(n, m) <= min(grid.window, TINY_LENGTH):
        return sweep_tiny(rule, &grid, pair)
    memset(room, 0, pair_room(&grid, max(n, m)) * sizeof(real))
    for c in range(grid.n_channels):
        for i in range(n):
            x[c * stride + i + 1] = pair.x[i * grid.n_channels + c] * pair.scale
        for i in range(m):
            y[c * stride + m - 1 - i] = pair.y[i * grid.n_channels + c] * pair.scale
    for diagonal in range(1, n + m + 1):
        i = first = first_row(pair, band, diagonal)
        last = min(n, diagonal - 1, (diagonal + band.below) // 2)
        facing, place = y + m - diagonal, (diagonal - 2) * n_moves
        while i <= last:
            before, up, left = load(older + i - 1), load(old + i - 1), load(old + i)
            cell = next_cell(rule, &grid, before, up, left, load(x + i) - load(facing + i))
            for c in range(1, grid.n_channels):
                cell = add_channel(cell, load(x + c * stride + i), facing + c * stride + i)
            store(new + i, cell)
            if moves != NULL:
                moves[place] = less_bits(minimum(up, left), before) | less_bits(left, up) << 8
                place += 1
            i += LANES
        new[first - 1] = outside(&grid, first - 1, diagonal - first + 1)
        new[last + 1] = outside(&grid, last + 1, diagonal - last - 1)
        older, old, new = old, new, older
        spend(clock, (last - first + LANES) * grid.n_channels // LANES + 1)
    return old[n]


cdef inline int64_t trace_back(
    const Pair* pair, Band band, const uint16_t* moves, int64_t* path
) noexcept nogil:
    """Write the best path's (i, j), last step first, and count them."""
    cdef int64_t i = pair.n, j = pair.m, lane, count = 0
    cdef int64_t n_moves = moves_per_diagonal(pair, band)
    cdef unsigned move
    while i > 0 and j > 0:
        path[2 * count], path[2 * count + 1] = i - 1, j - 1
        count += 1
        lane = i - first_row(pair, band, i + j)
        move = moves[(i + j - 2) * n_moves + lane // LANES] >> lane % LANES
        if not move & 1:
            i, j = i - 1, j - 1
        elif move & 256:
            j -= 1
        else:
            i -= 1
    return count
