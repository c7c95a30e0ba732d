"""The E step: each row's log density under a Gaussian mixture, and each component's share of it.

Rows lie across the lanes, so every step is the same vector code for any number of columns and
components, and a row's bits depend on no other row.
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from distance.elementary cimport exponential, logarithm
from distance.panels cimport Rows, rows_of
from distance.real cimport (
    EPSILON, INFINITY, LANES, TINY, first_lanes, if_less, less_bits, load, maximum, prefetch, real,
    real_dtype, splat, store, transpose, vreal,
)
from models.strips cimport STRIP, STRIP_VECTORS, TILE_SIDE, Strip
from task cimport native_task

import numpy as np

STRIP_ROWS = STRIP

cdef enum:
    # Whitening takes half a strip at a time: a whole one was bound by loads from the L2 cache.
    HALF = STRIP_VECTORS // 2
    TILE_SCORES = 6
    SLICE = 64  # So many columns of a strip stay in the L1 cache while the components pass by.

cdef enum Form:
    FULL
    TIED
    DIAGONAL
    SPHERICAL

FORMS = {"full": FULL, "tied": TIED, "diag": DIAGONAL, "spherical": SPHERICAL}


@cython.final
cdef class Densities:
    """A mixture and some dense rows. Its task fills the outputs that are not None.

    `whiteners` turn a row's difference from a mean into independent standard scores: lower
    triangular matrices, or a factor for each column or component. A tied mixture's rows are
    whitened once, relative to `origin`, and its `means` are given in those terms. `heights` are the
    components' weighted log densities at their means.
    """

    cdef object points
    cdef Rows rows
    cdef Form form
    cdef Py_ssize_t n_rows, n_columns, n_components
    cdef const real[::1] means, whiteners, heights, origin
    cdef real least  # The log of the least share of a row's peak density that counts.
    # The rows, sorted by the guesses that `labels` holds. It saves time, and changes no bit.
    cdef public const int64_t[::1] order
    cdef public double[::1] scores
    cdef public int64_t[::1] labels
    cdef public real[:, ::1] probabilities
    # By strip, component and row: probability times weight, or 0 where it is lost to rounding.
    cdef public real[:, :, ::1] responsibilities
    cdef public const real[::1] weights  # As many as the strips have rows.

    def __init__(self, points, form, means, whiteners, heights, origin):
        self.points, self.rows, self.form = points, rows_of(points), FORMS[form]
        self.n_rows, self.n_columns = points.n_rows, points.n_columns
        self.n_components = len(means)
        self.means, self.whiteners, self.heights, self.origin = [
            np.ascontiguousarray(values, real_dtype()).reshape(-1)
            for values in (means, whiteners, heights, origin)
        ]
        self.scores = self.labels = self.probabilities = self.responsibilities = None
        self.weights = self.order = None

    def task(self):
        """The native task, whose items are strips."""
        self.least = log(EPSILON / 1024 if self.probabilities is None else TINY * 2**24)
        return native_task(self, visit)

    cdef void measure_full(self, Strip* columns, Py_ssize_t likely, Strip* squared) noexcept nogil:
        """Start with a likely component, and give up on others once they are too far behind."""
        cdef Py_ssize_t k, i, turn, d = self.n_columns
        cdef Strip peak, enough
        for i in range(STRIP_VECTORS):
            peak[i] = splat(-INFINITY)
        for turn in range(self.n_components):
            k = likely if turn == 0 else turn - (turn <= likely)
            for i in range(STRIP_VECTORS):
                # The margin covers the rounding of this bound.
                enough[i] = (splat(self.heights[k] - self.least + 1) - peak[i]) * splat(2.001)
            whiten(columns, d, &self.means[k * d], &self.whiteners[k * d * d], enough, squared + k)
            for i in range(STRIP_VECTORS):
                peak[i] = maximum(splat(self.heights[k]) - squared[k][i] * splat(0.5), peak[i])

    cdef void measure(self, const int32_t* rows, Strip* columns, Strip* squared) noexcept nogil:
        """Find the squared Mahalanobis distances. `columns` has room for a whitened copy."""
        cdef Py_ssize_t width, first = 0, d = self.n_columns, count = self.n_components
        cdef const real* means = &self.means[0]
        cdef const real* whiteners = &self.whiteners[0]
        if self.form == FULL or self.form == TIED:
            pack_strip(&self.rows, rows, 0, d, columns)
        if self.form == FULL:
            self.measure_full(columns, 0 if self.order is None else self.labels[rows[0]], squared)
            return
        memset(squared, 0, count * sizeof(Strip))
        if self.form == TIED:
            whiten(columns, d, &self.origin[0], whiteners, NULL, columns + d)
            add_squares(columns + d, d, d, means, means, False, count, squared)
            return
        while first < d:
            width = min(d - first, <Py_ssize_t>SLICE)
            pack_strip(&self.rows, rows, first, width, columns)
            if self.form == DIAGONAL:
                add_squares(
                    columns, width, d, means + first, whiteners + first, True, count, squared
                )
            else:
                add_squares(columns, width, d, means + first, means, False, count, squared)
            first += width

    cdef void find_peaks(self, Strip* values, Strip peak, Strip label) noexcept nogil:
        """Turn squared distances into weighted log densities, and find each row's greatest."""
        cdef Py_ssize_t k, i
        cdef real factor = -0.5
        cdef vreal density
        for i in range(STRIP_VECTORS):
            peak[i], label[i] = splat(-INFINITY), splat(0)
        for k in range(self.n_components):
            if self.form == SPHERICAL:
                factor = -0.5 * self.whiteners[k] * self.whiteners[k]
            for i in range(STRIP_VECTORS):
                # A distance that overflowed, to infinity or NaN, becomes merely huge.
                density = maximum(values[k][i] * splat(factor), splat(-1 / TINY))
                density = density + splat(self.heights[k])
                label[i] = if_less(peak[i], density, splat(k), label[i])
                peak[i] = maximum(peak[i], density)
                values[k][i] = density

    cdef void share_out(
        self, Py_ssize_t strip, const int32_t* rows, Strip* values, Strip peak
    ) noexcept nogil:
        """Add up the densities relative to their peak, and write scores and shares."""
        cdef Py_ssize_t k, i, first = strip * STRIP, count = min(self.n_rows - first, STRIP)
        cdef real least = self.least
        cdef Strip total, factor
        for i in range(STRIP_VECTORS):
            total[i] = splat(0)
        for k in range(self.n_components):
            for i in range(STRIP_VECTORS):
                values[k][i] = exponential(values[k][i] - peak[i], least)
                total[i] = total[i] + values[k][i]
        for i in range(STRIP_VECTORS):
            peak[i] = peak[i] + logarithm(total[i])
            factor[i] = splat(1) / total[i]
        if self.scores is not None:
            for i in range(count):
                self.scores[rows[i]] = (<real*>peak)[i]
        if self.probabilities is not None:
            for i in range(count):
                for k in range(self.n_components):
                    self.probabilities[rows[i], k] = (<real*>values[k])[i] * (<real*>factor)[i]
        if self.responsibilities is not None and self.order is not None:
            for i in range(count):
                for k in range(self.n_components):
                    self.responsibilities[rows[i] // STRIP, k, rows[i] % STRIP] = (
                        (<real*>values[k])[i] * ((<real*>factor)[i] * self.weights[rows[i]])
                    )
        elif self.responsibilities is not None:
            for i in range(STRIP_VECTORS):
                factor[i] = factor[i] * load(&self.weights[first + i * LANES])
            for k in range(self.n_components):
                for i in range(STRIP_VECTORS):
                    store(&self.responsibilities[strip, k, i * LANES], values[k][i] * factor[i])

    cdef void visit_strip(self, Py_ssize_t strip, Strip* values) noexcept nogil:
        cdef Py_ssize_t i, first = strip * STRIP
        cdef Strip* columns = values + self.n_components
        cdef Strip peak, label
        cdef int32_t rows[STRIP]
        for i in range(STRIP):
            rows[i] = min(first + i, self.n_rows - 1)
        if self.order is not None:
            for i in range(STRIP):
                rows[i] = self.order[rows[i]]
        self.measure(rows, columns, values)
        self.find_peaks(values, peak, label)
        if self.labels is not None:
            for i in range(min(self.n_rows - first, STRIP)):
                self.labels[rows[i]] = <int64_t>(<real*>label)[i]
        if self.scores is not None or self.probabilities is not None:
            self.share_out(strip, rows, values, peak)


cdef Py_ssize_t visit(void* owner, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t strip, size = (<Densities>owner).n_components + 2 * (<Densities>owner).n_columns
    cdef char* memory = <char*>malloc((size + 1) * sizeof(Strip))
    if memory == NULL:
        return -1
    for strip in range(start, stop):
        (<Densities>owner).visit_strip(strip, <Strip*>(memory + (-<size_t>memory) % sizeof(vreal)))
    free(memory)
    return 0


cdef inline void pack_strip(
    const Rows* rows, const int32_t* batch, Py_ssize_t start, Py_ssize_t d, Strip* columns
) noexcept nogil:
    """Turn `d` values of each row, from `start` on, into columns."""
    cdef Py_ssize_t i, j, first
    cdef const real* row[LANES]
    cdef vreal square[LANES]
    for i in range(STRIP_VECTORS):
        for j in range(LANES):
            row[j] = rows.values + batch[i * LANES + j] * rows.n_columns + start
        first = 0
        while first + LANES <= d:
            for j in range(LANES):
                square[j] = load(row[j] + first)
                prefetch(row[j] + first + SLICE)
            transpose(square, square)
            for j in range(LANES):
                columns[first + j][i] = square[j]
            first += LANES
        while first < d:
            for j in range(LANES):
                (<real*>(columns + first))[i * LANES + j] = row[j][first]
            first += 1


cdef inline void whiten(
    const Strip* columns, Py_ssize_t d, const real* mean, const real* whitener, const vreal* enough,
    Strip* out,
) noexcept nogil:
    """Give the `d` standard scores of each row or, with `enough`, the sum of their squares.

    A sum may stop once it is past `enough`.
    """
    cdef Py_ssize_t i, half, score
    cdef const vreal* given
    cdef vreal* written
    cdef bint summed = enough != NULL
    cdef unsigned past
    for i in range(STRIP_VECTORS):
        out[0][i] = splat(0)
    for half in range(2):
        given, written, score = <vreal*>columns + half * HALF, <vreal*>out + half * HALF, 0
        # The first scores take the fewest columns, so they are the ones to go without a whole tile.
        if d % 2:
            score += whiten_tile(given, d, mean, whitener, score, 1, summed, written)
        while (d - score) % TILE_SCORES:
            score += whiten_tile(given, d, mean, whitener, score, 2, summed, written)
        while score < d:
            score += whiten_tile(given, d, mean, whitener, score, TILE_SCORES, summed, written)
            past = first_lanes(LANES) * summed
            for i in range(HALF * summed):
                past &= less_bits(enough[half * HALF + i], written[i])
            if past == first_lanes(LANES):
                break


cdef inline int whiten_tile(
    const vreal* columns, Py_ssize_t d, const real* mean, const real* whitener, Py_ssize_t first,
    int n_scores, bint summed, vreal* out,
) noexcept nogil:
    cdef vreal scores[TILE_SCORES][HALF]
    cdef vreal difference[HALF]
    cdef Py_ssize_t column, i, j
    whitener += first * d
    for j in range(n_scores):
        for i in range(HALF):
            scores[j][i] = splat(0)
    for column in range(first + n_scores):
        for i in range(HALF):
            difference[i] = columns[column * STRIP_VECTORS + i] - splat(mean[column])
        for j in range(n_scores):
            for i in range(HALF):
                scores[j][i] = scores[j][i] + difference[i] * splat(whitener[j * d + column])
    for j in range(n_scores):
        for i in range(HALF):
            if summed:
                out[i] = out[i] + scores[j][i] * scores[j][i]
            else:
                out[(first + j) * STRIP_VECTORS + i] = scores[j][i]
    return n_scores


cdef inline void add_squares(
    const Strip* columns, Py_ssize_t width, Py_ssize_t d, const real* means, const real* scales,
    bint scaled, Py_ssize_t n_means, Strip* out,
) noexcept nogil:
    """Add `width` columns' squared differences from means that lie `d` apart.

    Each may be `scaled` by the mean's own factor.
    """
    cdef Py_ssize_t offset, k = 0
    while k < n_means:
        offset = k * d if scaled else 0
        if k + TILE_SIDE <= n_means:
            squares_tile(
                columns, width, d, means + k * d, scales + offset, scaled, TILE_SIDE, out + k
            )
            k += TILE_SIDE
        else:
            squares_tile(columns, width, d, means + k * d, scales + offset, scaled, 1, out + k)
            k += 1


cdef inline void squares_tile(
    const Strip* columns, Py_ssize_t width, Py_ssize_t d, const real* means, const real* scales,
    bint scaled, int n_means, Strip* out,
) noexcept nogil:
    cdef Strip sums[TILE_SIDE]
    cdef vreal values, difference
    cdef Py_ssize_t column, i, k
    for k in range(n_means):
        for i in range(STRIP_VECTORS):
            sums[k][i] = out[k][i]
    for column in range(width):
        for i in range(STRIP_VECTORS):
            values = columns[column][i]
            for k in range(n_means):
                difference = values - splat(means[k * d + column])
                if scaled:
                    difference = difference * splat(scales[k * d + column])
                sums[k][i] = sums[k][i] + difference * difference
    for k in range(n_means):
        for i in range(STRIP_VECTORS):
            out[k][i] = sums[k][i]
