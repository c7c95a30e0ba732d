"""Sketches: dense rows as 16-bit codes, which bracket their distances at a fraction of the cost.

A row, less the origin, is scaled to a fixed length and rounded to whole numbers. The length of what
rounding took away is its *error*. The distance between two rounded rows follows from an exact dot
product of their codes, and by the triangle inequality the true one is within both errors of it.
"""

cimport cython
from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport frexp, ldexp, sqrt
from libc.stdint cimport int16_t, int32_t
from libc.stdlib cimport calloc, free

from aligned cimport CACHE_LINE, take_aligned
from cluster.screen cimport TAKER_BITS, Bracket, Claims, Screen
from distance.elementary cimport lane_sum, largest_lane, nearest_whole, store_shorts
from distance.panels cimport count_vectors
from distance.real cimport (
    EPSILON, INFINITY, LANES, first_lanes, less_bits, load, maximum, minimum, prefetch, real,
    real_sqrt, root, splat, store, transpose, vreal,
)
from distance.tile cimport BATCH
from memory cimport address
from task cimport native_task

import numpy as np

cdef extern from "cluster/pair_products.h" nogil:
    ctypedef int vpairs
    const bint NATIVE_PRODUCTS
    vpairs no_products()
    vpairs add_pair_products(vpairs total, int32_t pair, vpairs codes)
    vreal as_floats(vpairs v)
    vreal with_places(vreal v, int32_t mask, int32_t first)
    vreal places_in(vreal v, int32_t mask)

cdef extern from *:
    # In the unit, which is about a column's deviation. The least error also covers underflow.
    const real LEAST_ERROR "1e-6f"
    const real LEAST_NORM "1e-12f"
    const real GREATEST_NORM "1e30f"
    const real OUT_OF_REACH "1e36f"

cdef enum:
    CODE_LENGTH = 32000  # Rounding adds at most 128, so codes fit 16 bits and products 32.
    TILE_ROWS = 4
    LINE_PAIRS = CACHE_LINE // 4

MAX_COLUMNS = 2**16
# Whether a product of codes is faster than one of float32, and not only of float64.
HALVES_FLOAT32 = NATIVE_PRODUCTS


cdef struct Summary:
    real scale
    real norm  # The rounded row's squared length, less the margin.
    real error


cdef struct Panel:
    # LANES targets across the lanes. A vector of codes for each pair of columns follows it.
    vreal factors  # The scales times -2.
    vreal norms
    vreal errors
    vreal spare


@cython.final
cdef class Sketches:
    """The codes of dense points, which the `encoding` task fills in.

    `variance` is that of a typical column, and `origin` is a typical point.
    """

    cdef object points, origin
    cdef const char* values
    cdef const void* offsets
    cdef bint is_double
    cdef Py_ssize_t n_columns, n_pairs, width
    cdef double unit
    cdef real margin  # More than the relative rounding of a sum over the columns.
    cdef int16_t[:, ::1] codes
    cdef real[:, ::1] summaries

    def __init__(self, points, origin, double variance):
        cdef int exponent
        self.points, self.origin = points, origin.astype(points.dtype)
        self.values, self.offsets = <char*>address(points.values), address(self.origin)
        self.is_double, self.n_columns = points.dtype == np.float64, points.n_columns
        self.n_pairs, self.width = (self.n_columns + 1) // 2, count_vectors(self.n_columns) * LANES
        frexp(sqrt(variance), &exponent)
        self.unit, self.margin = ldexp(1, exponent), (self.width // LANES + 16) * EPSILON
        self.codes = np.empty((points.n_rows, self.width), np.int16)
        self.summaries = np.empty((points.n_rows, 3), np.float32)

    def encoding(self):
        """The native task that encodes rows."""
        return native_task(self, encode_rows)

    def targets(self, Py_ssize_t count):
        """Room for so many targets."""
        return SketchedTargets(self, count)

    cdef inline Summary* summary(self, Py_ssize_t row) noexcept nogil:
        return <Summary*>&self.summaries[row, 0]

    cdef Summary encode(self, const void* row, real* scratch, int16_t* codes) noexcept nogil:
        """`scratch` has `width` places, and zeros after the columns."""
        cdef Py_ssize_t d = self.n_columns
        if self.is_double:
            centre(<const double*>row, <const double*>self.offsets, 1 / self.unit, d, scratch)
        else:
            centre(<const float*>row, <const float*>self.offsets, 1 / self.unit, d, scratch)
        return round_row(scratch, self.width, self.margin, codes)


cdef Py_ssize_t encode_rows(void* owner, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t row, size = (<Sketches>owner).n_columns * 4 << (<Sketches>owner).is_double
    cdef real* scratch = <real*>calloc((<Sketches>owner).width, sizeof(real))
    if scratch == NULL:
        return -1
    for row in range(start, stop):
        (<Sketches>owner).summary(row)[0] = (<Sketches>owner).encode(
            (<Sketches>owner).values + row * size, scratch, &(<Sketches>owner).codes[row, 0]
        )
    free(scratch)
    return 0


cdef inline void centre(
    const cython.floating* row, const cython.floating* origin, double factor, Py_ssize_t size,
    real* out,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i] = <real>((row[i] - origin[i]) * <cython.floating>factor)


cdef inline Summary round_row(
    const real* row, Py_ssize_t width, real margin, int16_t* codes
) noexcept nogil:
    cdef vreal value, code, lost = splat(0), kept = splat(0), total = splat(0)
    cdef Py_ssize_t i
    for i in range(width // LANES):
        total = total + load(row + i * LANES) * load(row + i * LANES)
    cdef real norm = lane_sum(total)
    if not norm < GREATEST_NORM:
        for i in range(width):
            codes[i] = 0
        return Summary(0, 0, INFINITY)
    cdef real scale = real_sqrt(norm + LEAST_NORM) * <real>(1.0 / CODE_LENGTH)
    for i in range(width // LANES):
        value = load(row + i * LANES) * splat(<real>1 / scale)
        code = nearest_whole(value)
        store_shorts(codes + i * LANES, code)
        lost, kept = lost + (value - code) * (value - code), kept + code * code
    # Centring, narrowing and scaling have each moved a value by half an EPSILON of itself.
    cdef real error = real_sqrt(lane_sum(lost)) * (<real>1 + margin) + 4 * EPSILON * CODE_LENGTH
    return Summary(
        scale, lane_sum(kept) * scale * scale * (<real>1 - margin), error * scale + LEAST_ERROR
    )


@cython.final
cdef class SketchedTargets:
    """Targets' codes in panels. `screen` places them on one thread, and measures on any."""

    cdef Sketches rows
    cdef list owned
    cdef char* panels
    cdef Py_ssize_t count, panel_bytes
    cdef real* scratch
    cdef int16_t* codes
    cdef Screen functions
    cdef readonly object screen

    def __init__(self, Sketches rows, Py_ssize_t count):
        cdef Py_ssize_t i
        self.rows, self.count, self.owned = rows, count, []
        self.panel_bytes = sizeof(Panel) + rows.n_pairs * sizeof(vpairs)
        self.panels = <char*>take_aligned(self.owned, count_vectors(count) * self.panel_bytes)
        self.scratch = <real*>take_aligned(self.owned, rows.width * sizeof(real))
        self.codes = <int16_t*>take_aligned(self.owned, rows.width * sizeof(int16_t))
        for i in range(count_vectors(count)):
            self.panel(i * LANES).norms = splat(OUT_OF_REACH)
        self.functions = Screen(<void*>self, rows.unit * rows.unit, place, search, claim)
        self.screen = PyCapsule_New(&self.functions, "Screen", NULL)

    cdef inline Panel* panel(self, size_t position) noexcept nogil:
        return <Panel*>(self.panels + position // LANES * self.panel_bytes)

    cdef void place(self, const void* target, Py_ssize_t position) noexcept nogil:
        cdef Summary summary = self.rows.encode(target, self.scratch, self.codes)
        cdef Panel* panel = self.panel(position)
        cdef Py_ssize_t pair, lane = position % LANES
        (<real*>&panel.factors)[lane] = -2 * summary.scale
        (<real*>&panel.norms)[lane] = summary.norm
        (<real*>&panel.errors)[lane] = summary.error
        for pair in range(self.rows.n_pairs):
            (<int32_t*>(panel + 1))[pair * LANES + lane] = (<int32_t*>self.codes)[pair]

    cdef inline void tile(
        self, const int32_t* batch, Py_ssize_t position, int n_panels, vreal* out
    ) noexcept nogil:
        """`out[i * n_panels + j]`: from rounded row `batch[i]` to panel j, squared, or a bit less.

        The shortfall is under two margins of both norms.
        """
        cdef const int32_t* row[TILE_ROWS]
        cdef const int32_t* coming[TILE_ROWS]
        cdef const Panel* panel[2]
        cdef vpairs totals[TILE_ROWS][2]
        cdef const Summary* summary
        cdef Py_ssize_t i, j, pair, line = 0, n_pairs = self.rows.n_pairs
        for j in range(n_panels):
            panel[j] = self.panel(position + j * LANES)
        for i in range(TILE_ROWS):
            row[i] = <const int32_t*>&self.rows.codes[batch[i], 0]
            coming[i] = <const int32_t*>&self.rows.codes[batch[i + BATCH], 0]
            for j in range(n_panels):
                totals[i][j] = no_products()
        while line < n_pairs:
            for i in range(TILE_ROWS):
                prefetch(coming[i] + line)
            for pair in range(line, min(line + LINE_PAIRS, n_pairs)):
                for i in range(TILE_ROWS):
                    for j in range(n_panels):
                        totals[i][j] = add_pair_products(
                            totals[i][j], row[i][pair], (<const vpairs*>(panel[j] + 1))[pair]
                        )
            line += LINE_PAIRS
        for i in range(TILE_ROWS):
            summary = self.rows.summary(batch[i])
            for j in range(n_panels):
                out[i * n_panels + j] = (panel[j].norms + splat(summary.norm)) + (
                    as_floats(totals[i][j]) * panel[j].factors * splat(summary.scale)
                )

    cdef inline Py_ssize_t keep_least(
        self, const int32_t* batch, int count, Py_ssize_t position, int n_panels, Least* least
    ) noexcept nogil:
        """Fold some panels into each row's two least values by lane, and count their places."""
        cdef vreal squared[2 * TILE_ROWS]
        cdef vreal key
        cdef int i, j, row = 0
        while row < count:
            self.tile(batch + row, position, n_panels, squared)
            for i in range(TILE_ROWS):
                for j in range(n_panels):
                    key = with_places(
                        squared[i * n_panels + j], least.mask, position - least.start + j * LANES
                    )
                    least.second[row + i] = minimum(
                        least.second[row + i], maximum(least.first[row + i], key)
                    )
                    least.first[row + i] = minimum(least.first[row + i], key)
            row += TILE_ROWS
        for j in range(n_panels):
            least.errors = maximum(least.errors, self.panel(position + j * LANES).errors)
        return n_panels * LANES

    cdef void search(
        self, const int32_t* batch, int count, Py_ssize_t start, Py_ssize_t stop, Bracket* out
    ) noexcept nogil:
        cdef Least least
        cdef int i
        least.start, least.mask, least.errors = start, LANES - 1, splat(0)
        while least.mask < stop - start - 1:
            least.mask += least.mask + 1
        for i in range(BATCH):
            least.first[i] = least.second[i] = splat(OUT_OF_REACH)
        while start + LANES < stop:
            start += self.keep_least(batch, count, start, 2, &least)
        if start < stop:
            self.keep_least(batch, count, start, 1, &least)
        for i in range(count_vectors(count)):
            self.bracket(batch, &least, i * LANES, out)

    cdef inline void bracket(
        self, const int32_t* batch, const Least* least, int row, Bracket* out
    ) noexcept nogil:
        """Turn LANES rows' least values so that each row has a lane, and allow for the errors."""
        cdef vreal firsts[LANES]
        cdef vreal seconds[LANES]
        cdef vreal norm, error
        cdef int i
        transpose(least.first + row, firsts)
        transpose(least.second + row, seconds)
        cdef vreal first = firsts[0], second = seconds[0]
        for i in range(1, LANES):
            second = minimum(minimum(second, seconds[i]), maximum(first, firsts[i]))
            first = minimum(first, firsts[i])
        self.gather_summaries(batch + row, &norm, &error)
        error = error + splat(largest_lane(least.errors))
        cdef real blur = (least.mask + 8) * EPSILON  # The places have replaced the last bits.
        store(<real*>out.position + row, places_in(first, least.mask) + splat(least.start))
        store(<real*>out.first + row, floor_of(first, error, blur))
        store(<real*>out.second + row, floor_of(second, error, blur))
        store(<real*>out.ceiling + row, ceiling_of(first, norm, error, blur, self.rows.margin))

    cdef inline vreal slacks(
        self, const int32_t* rows, const float* squared, real target_error
    ) noexcept nogil:
        """How far off a tile can be, for LANES rows and targets that may be within `squared`."""
        cdef vreal norm, error, now = load(<const real*>squared)
        self.gather_summaries(rows, &norm, &error)
        error = error + splat(target_error)
        cdef vreal reach = root(now) + error
        # The last term covers the rounding of exact distances.
        return (
            splat(<real>8 * self.rows.margin) * (norm + reach * reach)
            + splat(<real>2.001) * error * (reach + error)
            + now * splat((self.rows.n_columns + 16) * EPSILON)
        )

    cdef inline void gather_summaries(
        self, const int32_t* rows, vreal* norms, vreal* errors
    ) noexcept nogil:
        cdef real lanes[2][LANES]
        cdef int i
        for i in range(LANES):
            lanes[0][i] = self.rows.summary(rows[i]).norm
            lanes[1][i] = self.rows.summary(rows[i]).error
        norms[0], errors[0] = load(lanes[0]), load(lanes[1])

    cdef void claim(self, const Claims* claims, Py_ssize_t position) noexcept nogil:
        """Bound the gains of one panel."""
        cdef vreal squared[TILE_ROWS]
        cdef real slacks[LANES]
        cdef vreal gain, slack, weight, least = splat(0), most = splat(0)
        cdef real error = largest_lane(self.panel(position).errors)
        cdef unsigned takers, in_use = first_lanes(self.count - position)
        cdef Py_ssize_t i, done = 0
        while done < claims.count:
            if done % LANES == 0:
                store(slacks, self.slacks(claims.rows + done, claims.squared + done, error))
            self.tile(claims.rows + done, position, 1, squared)
            for i in range(min(claims.count - done, <Py_ssize_t>TILE_ROWS)):
                gain = splat(claims.squared[done + i]) - squared[i]
                slack, weight = splat(slacks[done % LANES + i]), splat(claims.weights[done + i])
                most = most + weight * maximum(gain + slack, splat(0))
                least = least + weight * maximum(gain - slack, splat(0))
                takers = ~less_bits(gain + slack, splat(0)) & in_use
                claims.takers[claims.rows[done + i]] |= takers << position % TAKER_BITS
            done += TILE_ROWS
        for i in range(min(self.count - position, <Py_ssize_t>LANES)):
            claims.least_gains[position + i] += (<real*>&least)[i]
            claims.most_gains[position + i] += (<real*>&most)[i]


cdef struct Least:
    # By row and lane, the two least values so far. The bits of `mask` hold places from `start`.
    vreal first[BATCH]
    vreal second[BATCH]
    vreal errors  # The greatest of the targets'.
    Py_ssize_t start
    int32_t mask


cdef inline vreal floor_of(vreal rounded, vreal error, real blur) noexcept nogil:
    """The least that a squared distance can be, if a tile gave it to within a share `blur`."""
    cdef vreal distance = root(maximum(rounded, splat(0)) * splat(<real>1 - blur))
    distance = maximum(distance - error, splat(0))
    return distance * distance


cdef inline vreal ceiling_of(
    vreal rounded, vreal norm, vreal error, real blur, real margin
) noexcept nogil:
    """The most. A target's norm is no more than twice the row's and twice their distance."""
    rounded = maximum(rounded, splat(0)) * splat(<real>1 + <real>2 * blur + <real>8 * margin)
    cdef vreal distance = root(rounded + norm * splat(<real>8 * margin)) + error
    return distance * distance


cdef void place(void* owner, const void* target, Py_ssize_t position) noexcept nogil:
    (<SketchedTargets>owner).place(target, position)


cdef void search(
    void* owner, const int32_t* batch, int count, Py_ssize_t start, Py_ssize_t stop, Bracket* out
) noexcept nogil:
    (<SketchedTargets>owner).search(batch, count, start, stop, out)


cdef void claim(void* owner, const Claims* claims) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count_vectors((<SketchedTargets>owner).count)):
        (<SketchedTargets>owner).claim(claims, i * LANES)
