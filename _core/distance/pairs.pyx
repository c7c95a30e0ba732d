"""Euclidean distances from rows to a fixed set of targets: all of them, or the least."""

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from distance.panels cimport Rows, count_vectors, new_panels, pack_targets, panel_offset, rows_of
from distance.real cimport LANES, load, real, real_sqrt, root, splat, store, store_first, vreal
from distance.tile cimport BATCH, PADDING, Nearest, fill_batch, find_nearest, tile


cdef class Targets:
    """Dense points, packed for the tile. Any number of threads may measure against them."""

    cdef real[::1] panels
    cdef Py_ssize_t count

    def __init__(self, const real[:, ::1] targets, bint for_sparse_rows):
        cdef Py_ssize_t i, count, n_columns = targets.shape[1]
        cdef int32_t batch[PADDING]
        cdef real* panel
        self.count = targets.shape[0]
        self.panels = new_panels(self.count, n_columns)
        with nogil:
            for i in range(count_vectors(self.count)):
                panel = &self.panels[panel_offset(i * LANES, n_columns)]
                count = fill_batch(batch, i * LANES, self.count)
                pack_targets(&targets[0, 0], batch, count, n_columns, panel, for_sparse_rows)

    def nearest(
        self, points, int32_t[::1] labels, real[::1] squared, Py_ssize_t start, Py_ssize_t stop
    ):
        """Write each row's nearest target and, unless `squared` is None, its squared distance."""
        cdef Rows rows = rows_of(points)
        cdef int32_t batch[PADDING]
        cdef Nearest nearest
        cdef int i, count
        with nogil:
            while start < stop:
                count = fill_batch(batch, start, stop)
                find_nearest(&rows, batch, count, &self.panels[0], 0, self.count, &nearest)
                for i in range(count):
                    labels[start + i] = <int32_t>nearest.position[i]
                if squared is not None:
                    memcpy(&squared[start], nearest.first, count * sizeof(real))
                start += count

    def distances(self, points, real[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
        """Write each row's distance to every target."""
        cdef Rows rows = rows_of(points)
        cdef int32_t batch[PADDING]
        cdef int count
        with nogil:
            while start < stop:
                count = fill_batch(batch, start, stop)
                self.store_batch(&rows, batch, count, &out[start, 0])
                start += count

    cdef void store_batch(
        self, const Rows* rows, const int32_t* batch, int count, real* out
    ) noexcept nogil:
        cdef vreal squared[2 * BATCH]
        cdef vreal distances
        cdef const real* panel
        cdef Py_ssize_t i, j, target = 0, width = self.count
        while target < width:
            panel = &self.panels[panel_offset(target, rows.n_columns)]
            for j in range(tile(rows, batch, count, panel, width - target, squared)):
                for i in range(count):
                    distances = root(squared[j * BATCH + i])
                    store_first(out + i * width + target, distances, width - target)
                target += LANES


def fold_columns(const real[:, ::1] targets, const int32_t[::1] kept, real[:, ::1] out):
    """Copy the `kept` columns, which ascend, and then the norm of all others as one more.

    Distances to rows that are zero outside the kept columns stay as they were.
    """
    cdef Py_ssize_t target, i, start, n_kept = kept.shape[0], n_columns = targets.shape[1]
    cdef const real* values
    cdef double rest
    with nogil:
        for target in range(targets.shape[0]):
            values, rest, start = &targets[target, 0], 0, 0
            for i in range(n_kept):
                out[target, i] = values[kept[i]]
                rest += squared_norm(values + start, kept[i] - start)
                start = kept[i] + 1
            rest += squared_norm(values + start, n_columns - start)
            out[target, n_kept] = real_sqrt(<real>rest)


cdef inline double squared_norm(const real* values, Py_ssize_t size) noexcept nogil:
    cdef real lanes[LANES]
    cdef vreal sums = splat(0)
    cdef double total = 0
    cdef Py_ssize_t i
    if size >= LANES:
        for i in range(size // LANES):
            sums = sums + load(values + i * LANES) * load(values + i * LANES)
        store(lanes, sums)
        for i in range(LANES):
            total += lanes[i]
    for i in range(size - size % LANES, size):
        total += values[i] * values[i]
    return total
