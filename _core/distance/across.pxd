"""Sweeping across: a tile of rows meets two panels, with a pair in each lane.

The sums run in column order, so their bits do not depend on the tile.
"""

from distance.panels cimport panel_offset
from distance.real cimport (
    LANES, TINY, VECTOR_REGISTERS, if_less, less_bits, load, maximum, minimum, real, splat, store,
    store_first, vreal,
)
from distance.steps cimport (
    ABSOLUTE, ENTROPIES, JENSEN_SHANNON, LARGEST, POWERS, PRODUCTS, SQUARES, Formula, Step, Sums,
    add_column, finish, has_two_totals, least_entropies, merge, no_sums, reads_logarithms,
)
from distance.sweeps cimport SPAN, Block

cdef enum:
    MAX_HEIGHT = 8
    TILE_WIDTH = 2 * LANES
    # Panels are swept in groups that stay in the second-level cache.
    GROUP_BYTES = 192 * 1024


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
    const real* rows, int height, const real* panels, int n_panels, Sums* sums,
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
                for j in range(n_panels):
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
    Py_ssize_t row, int height, int n_panels, Py_ssize_t start, Py_ssize_t stop,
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
            add_tile(LARGEST, formula, block, rows, height, panels, n_panels, sums)
            for i in range(2 * height):
                sums[i].extra = maximum(sums[i].total, splat(TINY))
        add_tile(step, formula, block, rows, height, panels, n_panels, sums)
        if step == ENTROPIES:
            for i in range(height):
                mend_close_pairs(formula, block, rows + i * block.row_stride, panels, sums + 2 * i)
        out = block.out + row * block.out_stride + start
        for i in range(height):
            results[0] = finish(step, formula, sums[2 * i], block.n_terms)
            results[1] = finish(step, formula, sums[2 * i + n_panels - 1], block.n_terms)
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
        add_tile(JENSEN_SHANNON, formula, block, row, 1, panels, 2, careful)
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
        if step == SQUARES or step == ABSOLUTE:  # These often meet a few centres.
            while block.n_others <= LANES and row + MAX_HEIGHT <= block.n_rows:
                store_tiles(step, formula, block, row, MAX_HEIGHT, 1, 0, block.n_others)
                row += MAX_HEIGHT
        # A last tile that overlaps the one before is quicker than two single rows.
        while block.n_rows >= height and row + 1 < block.n_rows:
            row = min(row, block.n_rows - height)
            store_tiles(step, formula, block, row, height, 2, start, stop)
            row += height
        while row < block.n_rows:
            store_tiles(step, formula, block, row, 1, 2, start, stop)
            row += 1
        start = stop
