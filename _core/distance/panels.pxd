"""The two layouts that the tile reads: rows as the user gave them, and points packed in panels.

A panel is LANES points stored across the lanes, one vector for each column. Three more vectors
hold the points' squared norms, for sparse rows to start from.
"""

from libc.stdint cimport int32_t, int64_t

from aligned cimport CACHE_LINE, on_cache_line
from distance.real cimport LANES, load, real, real_dtype, splat, transpose, vreal


cdef struct Rows:
    const real* values
    const int32_t* columns
    const int64_t* starts  # NULL if the rows are dense.
    Py_ssize_t n_columns


cdef struct Norms:
    # Squares are split on a grid so coarse that the high parts add up, and subtract, exactly.
    vreal grid
    vreal high
    vreal low


cdef inline Rows rows_of(points) except *:
    """View a `Points`, which the caller keeps alive."""
    cdef const real[::1] values = points.values
    cdef const int32_t[::1] columns
    cdef const int64_t[::1] starts
    if points.starts is None:
        return Rows(&values[0], NULL, NULL, points.n_columns)
    columns, starts = points.columns, points.starts
    return Rows(&values[0], &columns[0], &starts[0], points.n_columns)


cdef inline Py_ssize_t count_vectors(Py_ssize_t count) noexcept nogil:
    return <size_t>(count + LANES - 1) // LANES


cdef inline Py_ssize_t panel_offset(Py_ssize_t position, Py_ssize_t n_columns) noexcept nogil:
    """Where the panel starts whose first point is at `position`."""
    return position * (n_columns + 3)


cdef inline real[::1] new_vectors(Py_ssize_t count):
    """Zeroed vectors that start on a cache line."""
    import numpy
    cdef real[::1] memory = numpy.zeros(count * LANES + CACHE_LINE, real_dtype())
    return memory[<real*>on_cache_line(&memory[0]) - &memory[0]:]


cdef inline real[::1] new_panels(Py_ssize_t n_points, Py_ssize_t n_columns):
    return new_vectors(panel_offset(count_vectors(n_points), n_columns))


cdef inline void pack(
    const Rows* rows, Py_ssize_t row, real* panels, Py_ssize_t position
) noexcept nogil:
    """Copy a row to a position in the panels."""
    cdef Py_ssize_t column, entry, n_columns = rows.n_columns, lane = position % LANES
    cdef real* target = panels + panel_offset(position - lane, n_columns) + lane
    if rows.starts == NULL:
        for column in range(n_columns):
            target[column * LANES] = rows.values[row * n_columns + column]
        return
    for column in range(n_columns):
        target[column * LANES] = 0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        target[<Py_ssize_t>rows.columns[entry] * LANES] = rows.values[entry]


cdef inline void pack_panel(
    const real* points, const int32_t* indices, Py_ssize_t count, Py_ssize_t n_columns, real* panel
) noexcept nogil:
    """Fill a panel with the first LANES of `count` dense points, a square at a time."""
    cdef vreal square[LANES]
    cdef const real* point[LANES]
    cdef Py_ssize_t lane, column = 0
    for lane in range(LANES):
        point[lane] = points + indices[min(lane, count - 1)] * n_columns
    while column + LANES <= n_columns:
        for lane in range(LANES):
            square[lane] = load(point[lane] + column)
        transpose(square, <vreal*>panel + column)
        column += LANES
    while column < n_columns:
        for lane in range(LANES):
            panel[column * LANES + lane] = point[lane][column]
        column += 1


cdef inline Norms* norms_of(const real* panel, Py_ssize_t n_columns) noexcept nogil:
    return <Norms*>(panel + n_columns * LANES)


cdef inline void add_square(Norms* norms, vreal values) noexcept nogil:
    cdef vreal high = (values * values + norms.grid) - norms.grid
    norms.high = norms.high + high
    norms.low = norms.low + (values * values - high)


cdef inline void find_norms(real* panel, Py_ssize_t n_columns) noexcept nogil:
    """Make a packed panel ready for sparse rows."""
    cdef vreal values, rough = splat(0)
    cdef Py_ssize_t column
    for column in range(n_columns):
        values = load(panel + column * LANES)
        rough = rough + values * values
    cdef Norms norms = Norms(rough * splat(4), splat(0), splat(0))
    for column in range(n_columns):
        add_square(&norms, load(panel + column * LANES))
    norms_of(panel, n_columns)[0] = norms


cdef inline void pack_targets(
    const real* points, const int32_t* indices, Py_ssize_t count, Py_ssize_t n_columns, real* panel,
    bint for_sparse_rows,
) noexcept nogil:
    """As `pack_panel`, with the norms if sparse rows will be measured against the panel."""
    pack_panel(points, indices, count, n_columns, panel)
    if for_sparse_rows:
        find_norms(panel, n_columns)


cdef inline double squared_distance(const real* a, const real* b, Py_ssize_t size) noexcept nogil:
    """One distance in double precision, in eight sums that the compiler can vectorise."""
    cdef double[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef double total = 0
    cdef Py_ssize_t i, j, whole = size - size % 8
    for i in range(0, whole, 8):
        for j in range(8):
            sums[j] += (<double>a[i + j] - b[i + j]) * (<double>a[i + j] - b[i + j])
    for i in range(whole, size):
        total += (<double>a[i] - b[i]) * (<double>a[i] - b[i])
    if whole:
        for j in range(8):
            total += sums[j]
    return total
