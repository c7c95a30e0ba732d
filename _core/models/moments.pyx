"""The M step's sums: each component's weighted moments about a centre near its mean.

A component visits only the rows that it has a share of, which in many columns are few. Short runs
of rows are summed in their own type, and the runs in double precision.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport free, malloc

from aligned cimport CACHE_LINE
from distance.appending cimport append_run_where
from distance.panels cimport Rows, count_vectors, rows_of
from distance.real cimport (
    LANES, less_bits, load, prefetch, real, real_dtype, root, splat, store, vreal,
)
from models.products cimport TILE_COLUMNS, TILE_ROWS, Operands, add_products, padded_width
from models.strips cimport STRIP, STRIP_VECTORS
from task cimport native_task

import numpy as np

cdef enum:
    RUN = 96  # With a strip more, a tile's columns of so many rows fit the L1 cache.
    BLOCK_BYTES = 192 * 1024  # A block of rows stays in the L2 cache while components pass by.
    MAX_BLOCK = 2048
    SQUARED_VECTORS = 4
    SQUARED_COLUMNS = SQUARED_VECTORS * LANES


cdef struct Run:
    Py_ssize_t count
    int32_t indices[RUN + STRIP + LANES]
    const real* rows[RUN + STRIP]
    real weights[RUN + STRIP + LANES]
    real* differences  # For cross products: `width` values for each row.


@cython.final
cdef class Moments:
    """Sums over dense rows, which are cut into `n_parts` that do not depend on the threads.

    `totals[part, component]` has a row of weighted differences from the centre, followed by the
    weight, at index `n_squares`. Before it is a row of their squares or, if `crossed`, the lower
    triangle of their products.
    """

    cdef object points
    cdef Rows rows
    cdef bint crossed
    cdef Py_ssize_t n_columns, n_components, n_strips, n_parts, width, n_safe_rows
    cdef const real[:, :, ::1] responsibilities
    cdef real[:, ::1] centres
    cdef real[::1] last_rows  # A copy with room after it, as rows are read in whole vectors.
    cdef double[:, :, :, ::1] sums
    cdef Py_ssize_t round, n_rounds, group_size, n_groups
    cdef readonly object totals
    cdef readonly Py_ssize_t n_squares

    def __init__(self, points, responsibilities, bint crossed, Py_ssize_t n_parts):
        self.points, self.rows, self.n_columns = points, rows_of(points), points.n_columns
        self.responsibilities, self.crossed, self.n_parts = responsibilities, crossed, n_parts
        self.n_strips, self.n_components = responsibilities.shape[:2]
        self.width = padded_width(self.n_columns + 1)
        self.centres = np.zeros((self.n_components, self.width), real_dtype())
        self.n_safe_rows = max(points.n_rows - LANES, 0)
        self.last_rows = np.append(
            points.values[self.n_safe_rows * self.n_columns:], np.zeros(LANES, real_dtype())
        )
        self.n_squares = self.n_columns if crossed else 1
        height = self.n_squares + (TILE_ROWS if crossed else 1)
        self.sums = self.totals = np.zeros((n_parts, self.n_components, height, self.width))

    def start(self, centres):
        """Take new centres, which the first round sums afresh about."""
        np.asarray(self.centres)[:, :self.n_columns] = centres

    def task(self, Py_ssize_t round, Py_ssize_t n_rounds, Py_ssize_t group_size):
        """The native task for one slice of every part, and how many items it has.

        An item is one part and a group of components. Its size does not affect the sums.
        """
        self.round, self.n_rounds, self.group_size = round, n_rounds, group_size
        self.n_groups = (self.n_components + group_size - 1) // group_size
        return native_task(self, visit), self.n_parts * self.n_groups

    cdef void add_item(self, Py_ssize_t item, Run* run) noexcept nogil:
        cdef Py_ssize_t k, part = item // self.n_groups
        cdef Py_ssize_t first = item % self.n_groups * self.group_size
        cdef Py_ssize_t last = min(first + self.group_size, self.n_components)
        cdef Py_ssize_t piece = part * self.n_rounds + self.round
        cdef Py_ssize_t start = self.n_strips * piece // (self.n_parts * self.n_rounds)
        cdef Py_ssize_t stop = self.n_strips * (piece + 1) // (self.n_parts * self.n_rounds)
        cdef Py_ssize_t block = MAX_BLOCK // STRIP
        if not self.crossed:
            block = min(block, BLOCK_BYTES // (self.width * <Py_ssize_t>sizeof(real) * STRIP) + 1)
        if self.round == 0:
            self.sums[part, first:last] = 0
        while start < stop:
            for k in range(first, last):
                self.add_block(k, start, min(start + block, stop), run, &self.sums[part, k, 0, 0])
            start += block

    cdef void add_block(
        self, Py_ssize_t k, Py_ssize_t start, Py_ssize_t stop, Run* run, double* sums
    ) noexcept nogil:
        while start < stop:
            start = self.list_run(k, start, stop, run)
            if run.count and self.crossed:
                add_crossed(run, &self.centres[k, 0], self.n_columns, self.width, sums)
            elif run.count:
                add_squared(run, &self.centres[k, 0], self.n_columns, self.width, sums)

    cdef Py_ssize_t list_run(
        self, Py_ssize_t k, Py_ssize_t strip, Py_ssize_t stop, Run* run
    ) noexcept nogil:
        """List the next rows that a component has a share of, and say where to go on from."""
        cdef const real* shares = &self.responsibilities[0, k, 0]
        cdef Py_ssize_t i, count = 0, stride = self.n_components * STRIP, d = self.n_columns
        cdef size_t row
        while strip < stop and count < RUN:
            for i in range(STRIP_VECTORS):
                count += append_run_where(
                    run.indices + count,
                    strip * STRIP + i * LANES,
                    less_bits(splat(0), load(shares + strip * stride + i * LANES)),
                )
            strip += 1
        for i in range(count):
            row = run.indices[i]
            run.weights[i] = shares[row // STRIP * stride + row % STRIP]
            run.rows[i] = self.rows.values + row * d
        store(run.weights + count, splat(0))
        run.count = count
        while count and run.indices[count - 1] >= self.n_safe_rows:
            count -= 1
            run.rows[count] = &self.last_rows[(run.indices[count] - self.n_safe_rows) * d]
        return strip


cdef Py_ssize_t visit(void* owner, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Run run
    cdef Py_ssize_t item, size = (<Moments>owner).crossed * (<Moments>owner).width * (RUN + STRIP)
    cdef char* memory = <char*>malloc((size + LANES) * sizeof(real))
    if memory == NULL:
        return -1
    run.differences = <real*>(memory + (-<size_t>memory) % sizeof(vreal))
    for item in range(start, stop):
        (<Moments>owner).add_item(item, &run)
    free(memory)
    return 0


cdef inline void add_crossed(
    Run* run, const real* centre, Py_ssize_t d, Py_ssize_t width, double* sums
) noexcept nogil:
    """Multiply the differences, with a column of ones after them, by their own transpose."""
    cdef Py_ssize_t i, j, n_vectors = count_vectors(d), column = 0
    cdef real* line
    cdef const real* row
    cdef vreal factor
    for i in range(count_vectors(run.count)):
        store(run.weights + i * LANES, root(load(run.weights + i * LANES)))
    for i in range(run.count):
        line, row, factor = run.differences + i * width, run.rows[i], splat(run.weights[i])
        # Spare columns reach no sum that is read, but stray bits there could be slow subnormals.
        store(line + width - LANES, splat(0))
        store(line + d // LANES * LANES, splat(0))
        for j in range(n_vectors):
            store(line + j * LANES, (load(row + j * LANES) - load(centre + j * LANES)) * factor)
        line[d] = run.weights[i]
    while column <= d:
        i = column
        while i <= d:
            add_products(
                Operands(run.differences + i, run.differences + column, width, run.count),
                min(i + TILE_ROWS, d + 1) - column, 1, sums + i * width + column,
            )
            i += TILE_ROWS
        column += TILE_COLUMNS


cdef inline void add_squared(
    const Run* run, const real* centre, Py_ssize_t d, Py_ssize_t width, double* sums
) noexcept nogil:
    cdef Py_ssize_t i, column = 0
    cdef double mass = sums[width + d]
    cdef vreal weights = splat(0)
    while column < d:
        if d - column > SQUARED_COLUMNS - LANES:
            column += add_squares_tile(run, centre, column, SQUARED_VECTORS, width, sums)
        elif d - column > LANES:
            column += add_squares_tile(run, centre, column, 2, width, sums)
        else:
            column += add_squares_tile(run, centre, column, 1, width, sums)
    for i in range(count_vectors(run.count)):
        weights = weights + load(run.weights + i * LANES)
    for i in range(LANES):
        mass += (<real*>&weights)[i]
    sums[width + d] = mass


cdef inline Py_ssize_t add_squares_tile(
    const Run* run, const real* centre, Py_ssize_t column, int n_vectors, Py_ssize_t width,
    double* sums,
) noexcept nogil:
    """Sum the differences and their squares in a few vectors of columns, and count the columns."""
    cdef vreal firsts[SQUARED_VECTORS]
    cdef vreal seconds[SQUARED_VECTORS]
    cdef real lanes[2][SQUARED_COLUMNS]
    cdef vreal difference, weighted
    cdef Py_ssize_t i, j
    for j in range(n_vectors):
        firsts[j] = seconds[j] = splat(0)
    for i in range(run.count):
        for j in range(n_vectors):
            if n_vectors == SQUARED_VECTORS and j * sizeof(vreal) % CACHE_LINE == 0:
                prefetch(run.rows[i] + column + SQUARED_COLUMNS + j * LANES)
            difference = load(run.rows[i] + column + j * LANES) - load(centre + column + j * LANES)
            weighted = difference * splat(run.weights[i])
            firsts[j] = firsts[j] + weighted
            seconds[j] = seconds[j] + weighted * difference
    for j in range(n_vectors):
        store(lanes[0] + j * LANES, seconds[j])
        store(lanes[1] + j * LANES, firsts[j])
    for i in range(2):
        for j in range(n_vectors * LANES):
            sums[i * width + column + j] += lanes[i][j]
    return n_vectors * LANES
