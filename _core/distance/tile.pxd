"""The tile: squared distances from a batch of rows to a panel of points, held in registers.

Rows are read where they lie, by index, so a subset of them costs no copy. Every distance is summed
in column order, so its bits do not depend on the batch, the lane or the thread.
"""

from libc.stdint cimport int32_t

from distance.panels cimport Norms, Rows, add_square, count_vectors, norms_of, panel_offset
from distance.real cimport (
    EPSILON, INFINITY, LANES, VECTOR_REGISTERS, if_less, less_bits, load, maximum, minimum,
    prefetch, real, splat, store, transpose, vreal,
)

cdef enum:
    TILE_ROWS = 8  # Two multiply-add units with a latency of four need eight sums in flight.
    PAIRED_ROWS = VECTOR_REGISTERS // 4  # Against two panels, their sums take half the registers.
    BATCH = 16  # A multiple of TILE_ROWS and of LANES.
    # A list of rows needs this many spare places: tiles read whole batches, and prefetch the next.
    PADDING = 2 * BATCH
    # A sparse distance this many times smaller than the norm it came from is summed again.
    CANCELLATION_LIMIT = 64
    LONG_ROW = 12  # From this many columns, a call costs little beside a tile.

cdef extern from *:
    """
    static inline void *out_of_sight(void *address) {
        __asm__("" : "+r"(address));
        return address;
    }
    """
    # The same address, of which the compiler knows nothing.
    void* out_of_sight(void* address) noexcept nogil

ctypedef void (*Tiler)(const Rows*, const int32_t*, int, const real*, vreal*) noexcept nogil


cdef struct Nearest:
    # For each row of a batch: the two least squared distances, and the position of the first.
    real first[BATCH]
    real second[BATCH]
    real position[BATCH]


cdef inline void pad(int32_t* indices, Py_ssize_t count) noexcept nogil:
    """Fill the PADDING after a list of rows."""
    cdef Py_ssize_t i
    cdef int32_t last = indices[count - 1] if count else 0
    for i in range(PADDING):
        indices[count + i] = last


cdef inline int fill_batch(int32_t* batch, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """List the first rows of a range in PADDING places, and count those of the first batch."""
    cdef int i, last = min(stop - start, <Py_ssize_t>PADDING) - 1
    for i in range(PADDING):
        batch[i] = start + min(i, last)
    return min(last + 1, <int>BATCH)


cdef inline real rounding_margin(const Rows* rows) noexcept nogil:
    """The relative error to allow a distance. Errors of long sums mostly cancel, hence the cap."""
    cdef Py_ssize_t n_terms = min(rows.n_columns, 1024) if rows.starts == NULL else 2048
    return (n_terms // 2 + 8) * EPSILON


cdef inline vreal step(vreal total, real value, vreal others) noexcept nogil:
    """The metric: what one column adds. A difference, unlike a dot product, cannot cancel."""
    cdef vreal difference = others - splat(value)
    return total + difference * difference


cdef inline void dense_tile(
    const Rows* rows, const int32_t* indices, const real* panel, size_t n_rows, int n_panels,
    vreal* out,
) noexcept nogil:
    cdef const real* row[TILE_ROWS]
    cdef const real* coming[TILE_ROWS]
    cdef vreal totals[2][TILE_ROWS]
    cdef size_t i, j, column, n_columns = rows.n_columns, stride = panel_offset(LANES, n_columns)
    cdef size_t n_coming = 4 if n_rows <= 4 else 8
    for i in range(n_rows):
        row[i] = rows.values + indices[i] * n_columns
        for j in range(n_panels):
            totals[j][i] = splat(0)
    for i in range(n_coming):
        coming[i] = rows.values + indices[min(i, n_rows - 1) + BATCH] * n_columns
    for column in range(n_columns):
        prefetch(coming[column % n_coming] + column)
        for i in range(n_rows):
            for j in range(n_panels):
                totals[j][i] = step(
                    totals[j][i], row[i][column], load(panel + j * stride + column * LANES)
                )
    for j in range(n_panels):
        for i in range(n_rows):
            out[j * BATCH + i] = totals[j][i]


cdef inline void paired_tiles(
    const Rows* rows, const int32_t* batch, int count, const real* panel, vreal* out
) noexcept nogil:
    cdef int i = 0
    while i < count:
        dense_tile(rows, batch + i, panel, PAIRED_ROWS, 2, out + i)
        i += PAIRED_ROWS


cdef inline void tall_tiles(
    const Rows* rows, const int32_t* batch, int count, const real* panel, vreal* out
) noexcept nogil:
    """Two panels in 16 registers. Ten or twelve sums in flight ran a third faster than eight."""
    if count <= 3 * PAIRED_ROWS:
        paired_tiles(rows, batch, count, panel, out)
        return
    dense_tile(rows, batch, panel, 6, 2, out)
    dense_tile(rows, batch + 6, panel, 5, 2, out + 6)
    dense_tile(rows, batch + 11, panel, 5, 2, out + 11)


cdef inline vreal sparse_distances(
    const Rows* rows, Py_ssize_t row, const real* panel
) noexcept nogil:
    """Correct the panel's norms in the columns that the row has."""
    cdef const Norms* norms = norms_of(panel, rows.n_columns)
    cdef vreal others, value, norm = norms.high + norms.low, total = splat(0)
    cdef Py_ssize_t entry
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        others = load(panel + <Py_ssize_t>rows.columns[entry] * LANES)
        value = splat(rows.values[entry])
        total = total + value * (value - others - others)
    total = total + norm
    value = total * splat(CANCELLATION_LIMIT)
    if less_bits(value, norm):
        return if_less(value, norm, close_sparse_distances(rows, row, panel), total)
    return total


cdef inline vreal close_sparse_distances(
    const Rows* rows, Py_ssize_t row, const real* panel
) noexcept nogil:
    """Take differences in the row's columns, and add what is left of the norms without them."""
    cdef const Norms* norms = norms_of(panel, rows.n_columns)
    cdef Norms shared = Norms(norms.grid, splat(0), splat(0))
    cdef vreal others, total = splat(0)
    cdef Py_ssize_t entry
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        others = load(panel + <Py_ssize_t>rows.columns[entry] * LANES)
        total = step(total, rows.values[entry], others)
        add_square(&shared, others)
    return total + maximum((norms.high - shared.high) + (norms.low - shared.low), splat(0))


cdef inline int tile(
    const Rows* rows, const int32_t* batch, int count, const real* panel, Py_ssize_t n_points,
    vreal* out,
) noexcept nogil:
    """Measure a batch against the first one or two panels of `n_points`, and say how many.

    `out[j * BATCH + i]` gets the squared distances from row `batch[i]` to panel `j`.
    """
    cdef int i = 0
    if rows.starts != NULL:
        for i in range(count):
            out[i] = sparse_distances(rows, batch[i], panel)
        return 1
    # One panel is bound by loads, at three quarters of the speed of two.
    if n_points > LANES:
        if VECTOR_REGISTERS == 16 and rows.n_columns >= LONG_ROW:
            # Inlined into a large caller, the loop would lose registers to it.
            (<Tiler>out_of_sight(<void*>tall_tiles))(rows, batch, count, panel, out)
        else:
            paired_tiles(rows, batch, count, panel, out)
        return 2
    while i < count:
        dense_tile(rows, batch + i, panel, TILE_ROWS, 1, out + i)
        i += TILE_ROWS
    return 1


cdef inline void find_nearest(
    const Rows* rows, const int32_t* batch, int count,
    const real* panels, Py_ssize_t start, Py_ssize_t stop, Nearest* nearest,
) noexcept nogil:
    """Search the points from `start`, which begins a panel, to `stop`. The first wins a tie."""
    cdef vreal distances[2 * BATCH]
    cdef const real* panel
    cdef Py_ssize_t i, j
    for i in range(BATCH):
        nearest.first[i] = nearest.second[i] = INFINITY
        nearest.position[i] = start
    for i in range(count, BATCH):
        distances[i] = distances[BATCH + i] = splat(0)
    while start < stop:
        panel = panels + panel_offset(start, rows.n_columns)
        for j in range(tile(rows, batch, count, panel, stop - start, distances)):
            for i in range(count_vectors(count)):
                keep_nearest(distances + j * BATCH + i * LANES, start, stop, nearest, i * LANES)
            start += LANES


cdef inline void keep_nearest(
    const vreal* square, Py_ssize_t start, Py_ssize_t stop, Nearest* nearest, Py_ssize_t row
) noexcept nogil:
    """Turn a square of distances so that each row has a lane, and fold it into `nearest`."""
    cdef vreal first = load(nearest.first + row), second = load(nearest.second + row)
    cdef vreal position = splat(-1)
    cdef vreal by_point[LANES]
    cdef int point
    transpose(square, by_point)
    for point in range(LANES):
        if point < stop - start:
            position = if_less(by_point[point], first, splat(point), position)
            second = minimum(second, maximum(first, by_point[point]))
            first = minimum(first, by_point[point])
    position = if_less(position, splat(0), load(nearest.position + row), position + splat(start))
    store(nearest.first + row, first)
    store(nearest.second + row, second)
    store(nearest.position + row, position)
