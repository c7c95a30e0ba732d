"""Gower's distance between rows whose columns are scaled to their weights.

Every kind of column then adds `min(|x - y|, weight)`, since categories lie at least a weight
apart. A gap is NaN. The last columns may be asymmetric: they count only if a row has them set.
"""

from libc.math cimport isnan

from distance.elementary cimport magnitude, unless_nan
from distance.real cimport (
    LANES, less_bits, load, minimum, splat, store, store_first, vreal,
)
from views cimport address_at

cdef enum:
    VECTORS = 4  # Enough sums in flight to hide the latency of an addition.
    WIDTH = VECTORS * LANES
    BATCH = 8  # Rows that pass over a panel while it is in the first-level cache.

PANEL_WIDTH = WIDTH


cdef struct Columns:
    const double* weights
    Py_ssize_t n_complete  # The leading columns, which have no gap on either side.
    Py_ssize_t n_symmetric
    Py_ssize_t count
    double complete_weight


cdef Columns describe(
    const double[::1] weights, Py_ssize_t n_complete, Py_ssize_t n_symmetric
) except *:
    if not 0 <= n_complete <= n_symmetric <= weights.shape[0]:
        raise ValueError("The counts of columns do not fit their weights.")
    cdef Columns columns = Columns(
        <double*>address_at(weights, 0), n_complete, n_symmetric, weights.shape[0], 0
    )
    cdef Py_ssize_t j
    for j in range(n_complete):
        columns.complete_weight += weights[j]
    return columns


cdef inline void add_if_shared(
    vreal x, vreal y, vreal weight, bint asymmetric, vreal* total, vreal* shared
) noexcept nogil:
    """`minimum` gives its second argument if the first is NaN."""
    cdef vreal difference = x - y
    weight = unless_nan(difference, weight)
    if asymmetric:
        weight = minimum(x + y, weight)
    total[0] = total[0] + minimum(magnitude(difference), weight)
    shared[0] = shared[0] + weight


cdef inline void measure_panel(
    const Columns* columns, const double* row, const double* panel, double* out, Py_ssize_t count
) noexcept nogil:
    cdef vreal totals[VECTORS]
    cdef vreal shared[VECTORS]
    cdef vreal x, weight
    cdef Py_ssize_t i, j
    cdef unsigned weighed = 0
    for i in range(VECTORS):
        totals[i], shared[i] = splat(0), splat(columns.complete_weight)
    for j in range(columns.n_complete):
        x, weight = splat(row[j]), splat(columns.weights[j])
        for i in range(VECTORS):
            totals[i] += minimum(magnitude(x - load(panel + j * WIDTH + i * LANES)), weight)
    for j in range(columns.n_complete, columns.count):
        x, weight = splat(row[j]), splat(columns.weights[j])
        for i in range(VECTORS):
            add_if_shared(
                x, load(panel + j * WIDTH + i * LANES), weight, j >= columns.n_symmetric,
                &totals[i], &shared[i],
            )
    for i in range(VECTORS):
        store_first(out + i * LANES, totals[i] / shared[i], max(count - i * LANES, 0))
        weighed |= less_bits(splat(0), shared[i]) << (i * LANES)
    if columns.n_complete == 0:
        for i in range(min(count, <Py_ssize_t>WIDTH)):
            if not (weighed >> i) & 1:
                out[i] = without_weight(columns, row, panel + i, WIDTH)


cdef inline double without_weight(
    const Columns* columns, const double* row, const double* other, Py_ssize_t stride
) noexcept nogil:
    """The distance when no column counts: 0 if the rows share an absence or are both blank."""
    cdef Py_ssize_t j
    for j in range(columns.n_symmetric, columns.count):
        if row[j] == other[j * stride]:
            return 0
    for j in range(columns.count):
        if not (isnan(row[j]) and isnan(other[j * stride])):
            return 1
    return 0


def fill(
    const double[:, ::1] rows, const double[:, :, ::1] panels, double[:, :] out,
    const double[::1] weights, Py_ssize_t n_complete, Py_ssize_t n_symmetric,
):
    """Measure rows against the first targets of `panels`, which has a lane for each."""
    cdef Columns columns = describe(weights, n_complete, n_symmetric)
    cdef Py_ssize_t batch, panel, i, n_rows = rows.shape[0], width = out.shape[1]
    if not (
        rows.shape[1] == panels.shape[1] == columns.count and panels.shape[2] == WIDTH
        and out.shape[0] == n_rows and width <= panels.shape[0] * WIDTH
    ):
        raise ValueError("The rows, the targets and the block do not fit each other.")
    with nogil:
        for batch in range((n_rows + BATCH - 1) // BATCH):
            for panel in range((width + WIDTH - 1) // WIDTH):
                for i in range(batch * BATCH, min(batch * BATCH + BATCH, n_rows)):
                    measure_panel(
                        &columns, <double*>address_at(rows, i), <double*>address_at(panels, panel),
                        &out[i, panel * WIDTH], width - panel * WIDTH,
                    )


def paired(
    const double[:, ::1] rows, const double[:, ::1] others, double[::1] out,
    const double[::1] weights, Py_ssize_t n_symmetric,
):
    """Measure each row against the other in its place."""
    cdef Columns columns = describe(weights, 0, n_symmetric)
    cdef double lanes[LANES]
    cdef vreal total, shared
    cdef Py_ssize_t i, j
    if not (
        rows.shape[1] == others.shape[1] == columns.count
        and rows.shape[0] == others.shape[0] == out.shape[0]
    ):
        raise ValueError("The two tables do not fit each other.")
    with nogil:
        for i in range(rows.shape[0]):
            total = shared = splat(0)
            for j in range(columns.count):
                add_if_shared(
                    splat(rows[i, j]), splat(others[i, j]), splat(weights[j]), j >= n_symmetric,
                    &total, &shared,
                )
            store(lanes, total / shared)
            out[i] = lanes[0]
            if isnan(out[i]):
                out[i] = without_weight(
                    &columns, <double*>address_at(rows, i), <double*>address_at(others, i), 1
                )
