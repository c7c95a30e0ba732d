"""The two ways to run a step over many pairs.

*Across*, a tile of rows meets two panels, with a pair in each lane. The sums run in column order,
so their bits do not depend on the tile. *Along*, the lanes hold one pair's columns. That needs no
packing, and suits rows that are read only once.
"""

from aligned cimport CACHE_LINE
from distance.elementary cimport largest_lane, load_every, load_first, magnitude
from distance.panels cimport panel_offset
from distance.real cimport (
    INFINITY, LANES, TINY, VECTOR_REGISTERS, if_less, less_bits, load, maximum, minimum, prefetch,
    real, splat, store, store_first, transpose, vreal,
)
from distance.steps cimport (
    ENTROPIES, JENSEN_SHANNON, LARGEST, POWERS, PRODUCTS, SQUARES, Formula, Step, Sums, add_column,
    finish, has_two_totals, least_entropies, merge, no_sums, reads_logarithms,
)

cdef enum:
    MAX_HEIGHT = 8
    TILE_WIDTH = 2 * LANES
    # Sums restart after this many terms, or float32 would lose its digits on long rows.
    SPAN = 256
    N_CHAINS = 4  # Independent sums along one pair, to hide the latency of an addition.
    AHEAD = 1024  # Values, to prefetch along a row.
    NARROW = 6  # Up to this many columns are gathered value by value.
    # Panels are swept in groups that stay in the second-level cache.
    GROUP_BYTES = 192 * 1024


cdef struct Block:
    # Across: `n_rows` rows against `n_others` points in the panels at `others`.
    # Along: `n_rows` pairs, and a stride of zero repeats one row.
    const real* rows
    const real* others
    real* out
    Py_ssize_t n_rows
    Py_ssize_t n_others
    Py_ssize_t row_stride
    Py_ssize_t other_stride
    Py_ssize_t out_stride
    Py_ssize_t n_terms


cdef inline int tile_height(Step step) noexcept nogil:
    """As many rows as leave the step enough registers."""
    if step == POWERS or step == ENTROPIES:
        return 2
    if has_two_totals(step):
        return 2 if VECTOR_REGISTERS == 16 else 4
    if VECTOR_REGISTERS > 16:
        return MAX_HEIGHT
    return 6 if step == SQUARES or step == PRODUCTS else 4


cdef inline void add_tile(
    Step step, const Formula* formula, const Block* block,
    const real* rows, int height, const real* panels, Sums* sums,
) noexcept nogil:
    cdef Sums earlier[2 * MAX_HEIGHT]
    cdef const real* row
    cdef const real* others
    cdef Py_ssize_t i, j, column, start = 0, n_terms = block.n_terms
    cdef Py_ssize_t logs = n_terms if reads_logarithms(step) else 0
    cdef Py_ssize_t next_panel = panel_offset(LANES, block.other_stride)
    while True:
        for i in range(2 * height):
            sums[i] = no_sums(step, sums[i].extra)
        for column in range(start, min(start + SPAN, n_terms)):
            for i in range(height):
                row = rows + i * block.row_stride + column
                for j in range(2):
                    others = panels + j * next_panel + column * LANES
                    add_column(
                        step, formula, &sums[2 * i + j],
                        splat(row[0]), load(others), splat(row[logs]), load(others + logs * LANES),
                    )
        if start:
            for i in range(2 * height):
                merge(step, &sums[i], earlier[i])
        start += SPAN
        if start >= n_terms:
            return
        for i in range(2 * height):
            earlier[i] = sums[i]


cdef inline void store_tiles(
    Step step, const Formula* formula, const Block* block,
    Py_ssize_t row, int height, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    """Measure `height` rows against the packed points from `start` to `stop`."""
    cdef Sums sums[2 * MAX_HEIGHT]
    cdef vreal results[2]
    cdef const real* rows = block.rows + row * block.row_stride
    cdef const real* panels
    cdef real* out
    cdef Py_ssize_t i
    while start < stop:
        panels = block.others + panel_offset(start, block.other_stride)
        for i in range(2 * height):
            sums[i].extra = splat(0)
        if step == POWERS:
            add_tile(LARGEST, formula, block, rows, height, panels, sums)
            for i in range(2 * height):
                sums[i].extra = maximum(sums[i].total, splat(TINY))
        add_tile(step, formula, block, rows, height, panels, sums)
        if step == ENTROPIES:
            for i in range(height):
                mend_close_pairs(formula, block, rows + i * block.row_stride, panels, sums + 2 * i)
        out = block.out + row * block.out_stride + start
        for i in range(height):
            results[0] = finish(step, formula, sums[2 * i], block.n_terms)
            results[1] = finish(step, formula, sums[2 * i + 1], block.n_terms)
            store_pair(out + i * block.out_stride, results[0], results[1], stop - start)
        start += TILE_WIDTH


cdef inline void mend_close_pairs(
    const Formula* formula, const Block* block, const real* row, const real* panels, Sums* sums
) noexcept nogil:
    """Replace those of a row's totals of ENTROPIES that have cancelled."""
    cdef Sums careful[2]
    cdef vreal least = splat(least_entropies())
    cdef int j
    if less_bits(minimum(sums[0].total, sums[1].total), least):
        careful[0], careful[1] = sums[0], sums[1]
        add_tile(JENSEN_SHANNON, formula, block, row, 1, panels, careful)
        for j in range(2):
            sums[j].total = if_less(sums[j].total, least, careful[j].total, sums[j].total)


cdef inline void store_pair(real* out, vreal first, vreal second, Py_ssize_t count) noexcept nogil:
    if count >= TILE_WIDTH:
        store(out, first)
        store(out + LANES, second)
    elif count > LANES:
        store(out, first)
        store_first(out + LANES, second, count - LANES)
    else:
        store_first(out, first, count)


cdef inline void sweep_across(Step step, const Formula* formula, const Block* block) noexcept nogil:
    cdef Py_ssize_t tile_bytes = panel_offset(TILE_WIDTH, block.other_stride) * sizeof(real)
    cdef Py_ssize_t group = max(GROUP_BYTES // tile_bytes, 1) * TILE_WIDTH
    cdef Py_ssize_t row, stop, start = 0
    cdef int height = tile_height(step)
    while start < block.n_others:
        row, stop = 0, min(start + group, block.n_others)
        # A last tile that overlaps the one before is quicker than two single rows.
        while block.n_rows >= height and row + 1 < block.n_rows:
            row = min(row, block.n_rows - height)
            store_tiles(step, formula, block, row, height, start, stop)
            row += height
        while row < block.n_rows:
            store_tiles(step, formula, block, row, 1, start, stop)
            row += 1
        start = stop


cdef inline Sums add_along(
    Step step, const Formula* formula, const real* x, const real* y, Py_ssize_t n_terms, vreal extra
) noexcept nogil:
    """One pair's sums, spread over the lanes."""
    cdef Sums span[N_CHAINS]
    cdef Sums sums = no_sums(step, extra)
    cdef Py_ssize_t i, stop, count, logs = n_terms if reads_logarithms(step) else 0
    while n_terms >= N_CHAINS * LANES:
        for i in range(N_CHAINS):
            span[i] = no_sums(step, extra)
        stop = max(n_terms - N_CHAINS * LANES * SPAN, N_CHAINS * LANES - 1)
        while n_terms > stop:
            for i in range(N_CHAINS):
                if i * LANES * sizeof(real) % CACHE_LINE == 0:
                    prefetch(x + AHEAD)
                    prefetch(y + AHEAD)
                add_column(
                    step, formula, &span[i], load(x), load(y), load(x + logs), load(y + logs)
                )
                x, y, n_terms = x + LANES, y + LANES, n_terms - LANES
        for i in range(N_CHAINS):
            merge(step, &sums, span[i])
    while n_terms > 0:
        count = min(n_terms, <Py_ssize_t>LANES)
        add_column(
            step, formula, &sums, load_first(x, count), load_first(y, count),
            load_first(x + logs, count), load_first(y + logs, count),
        )
        x, y, n_terms = x + LANES, y + LANES, n_terms - LANES
    return sums


cdef inline Sums add_wide_pairs(
    Step step, const Formula* formula, const Block* block,
    const real* x, const real* y, Py_ssize_t count,
) noexcept nogil:
    """Sum along each of `count` pairs, and turn the sums so that each pair has a lane."""
    cdef vreal totals[LANES]
    cdef vreal extras[LANES]
    cdef Sums sums = Sums(splat(0), splat(0))
    cdef Py_ssize_t lane
    for lane in range(LANES):
        if lane < count:
            if step == POWERS:
                sums = add_along(LARGEST, formula, x, y, block.n_terms, sums.extra)
                sums.extra = splat(max(largest_lane(sums.total), TINY))
            sums = add_along(step, formula, x, y, block.n_terms, sums.extra)
            x, y = x + block.row_stride, y + block.other_stride
        totals[lane], extras[lane] = sums.total, sums.extra
    transpose(totals, totals)
    transpose(extras, extras)
    sums = Sums(totals[0], extras[0])
    for lane in range(1, LANES):
        merge(step, &sums, Sums(totals[lane], extras[lane]))
    return sums


cdef inline Sums add_narrow_pairs(
    Step step, const Formula* formula, const Block* block,
    const real* x, const real* y, vreal extra,
) noexcept nogil:
    """Gather each column of LANES pairs."""
    cdef Sums sums = no_sums(step, extra)
    cdef Py_ssize_t column, logs = block.n_terms if reads_logarithms(step) else 0
    for column in range(block.n_terms):
        add_column(
            step, formula, &sums,
            load_every(x + column, block.row_stride), load_every(y + column, block.other_stride),
            load_every(x + column + logs, block.row_stride),
            load_every(y + column + logs, block.other_stride),
        )
    return sums


cdef inline vreal measure_pairs(
    Step step, const Formula* formula, Block block, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    """Up to LANES pairs, but of narrow ones either LANES or one."""
    cdef const real* x = block.rows + start * block.row_stride
    cdef const real* y = block.others + start * block.other_stride
    cdef Sums sums = Sums(splat(0), splat(0))
    if block.n_terms > NARROW:
        sums = add_wide_pairs(step, formula, &block, x, y, count)
    else:
        if count < LANES:
            block.row_stride = block.other_stride = 0
        if step == POWERS:
            sums = add_narrow_pairs(LARGEST, formula, &block, x, y, sums.extra)
            sums.extra = maximum(sums.total, splat(TINY))
        sums = add_narrow_pairs(step, formula, &block, x, y, sums.extra)
    return finish(step, formula, sums, block.n_terms)


cdef inline real sweep_along(Step step, const Formula* formula, const Block* block) noexcept nogil:
    """Gives the largest magnitude of a result, or infinity if one is NaN."""
    cdef real lanes[LANES]
    cdef vreal results, largest = splat(0)
    cdef Py_ssize_t lane, count, start = 0
    while start < block.n_rows:
        count = min(block.n_rows - start, <Py_ssize_t>LANES)
        if count < LANES and block.n_terms <= NARROW:
            count = 1
        results = measure_pairs(step, formula, block[0], start, count)
        largest = maximum(largest, minimum(magnitude(results), splat(INFINITY)))
        if count == LANES and block.out_stride == 1:
            store(block.out + start, results)
        else:
            store(lanes, results)
            for lane in range(count):
                block.out[(start + lane) * block.out_stride] = lanes[lane]
        start += count
    return largest_lane(largest)


cdef inline real sweep_as(Step step, Formula formula, Block block, bint along) noexcept nogil:
    # By value, so that the compiler knows that no store to `out` changes them.
    if along:
        return sweep_along(JENSEN_SHANNON if step == ENTROPIES else step, &formula, &block)
    sweep_across(step, &formula, &block)
    return 0
